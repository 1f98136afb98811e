//! `acl token`.

use anyhow::{Result, ensure};
use model::Timestamp;
use wire::view::{AclToken, RoleLink, Time, Ttl};

use crate::cli::layout::{self, key_values, sections, titled};
use crate::cli::list::List;
use crate::cli::{Cli, Exit, Format, show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token
    Create {
        #[command(flatten)]
        terms: Terms,
        /// Mark it as valid in all regions
        #[arg(long)]
        global: bool,
        /// How long it is valid, such as 8h [default: for ever]
        #[arg(long, value_name = "DURATION", value_parser = text::duration::parse_nanos)]
        ttl: Option<i64>,
    },
    /// Change a token; the policies or roles that are given replace its own
    Update {
        #[command(flatten)]
        terms: Terms,
        /// The token's accessor ID, or a prefix
        accessor: String,
    },
    /// Show a token
    Info {
        #[command(flatten)]
        format: Format,
        /// The token's accessor ID, or a prefix
        accessor: String,
    },
    /// Show the token in use
    #[command(name = "self")]
    Own {
        #[command(flatten)]
        format: Format,
    },
    /// List tokens
    List(List),
    /// Delete a token
    Delete {
        /// The token's accessor ID, or a prefix
        accessor: String,
    },
}

#[derive(clap::Args)]
pub struct Terms {
    /// What the token is for
    #[arg(long)]
    name: Option<String>,
    /// client, or management for all rights [default: client]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// A policy of a client token; repeatable
    #[arg(long, value_name = "POLICY")]
    policy: Vec<String>,
    /// A role of a client token, by its ID or a prefix; repeatable
    #[arg(long, value_name = "ROLE")]
    role_id: Vec<String>,
    /// A role by its name; repeatable
    #[arg(long, value_name = "NAME")]
    role_name: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        let api = &cli.api;
        match self {
            Self::Create { terms, global, ttl } => {
                let blank =
                    AclToken { kind: "client".into(), global, expiration_ttl: ttl.map(Ttl), ..Default::default() };
                print_new(&terms.write(cli, &["acl", "token"], blank).await?, &terms.format)
            }
            Self::Update { terms, accessor } => {
                let accessor = whole_id(cli, &accessor).await?;
                let path = ["acl", "token", &accessor];
                terms.format.show(&terms.write(cli, &path, api.get(&path).fetch().await?).await?, describe)
            }
            Self::Info { format, accessor } => {
                let request = api.get(&["acl", "token", &whole_id(cli, &accessor).await?]);
                format.show(&request.fetch::<AclToken>().await?, describe)
            }
            Self::Own { format } => {
                ensure!(
                    api.token.is_some(),
                    "No token present in the environment or set via the CLI flag; give one with -token, BERTH_TOKEN or NOMAD_TOKEN"
                );
                format.show(&api.get(&["acl", "token", "self"]).fetch::<AclToken>().await?, describe)
            }
            Self::List(list) => {
                list.show(api.get(&["acl", "tokens"]), |all: &[AclToken]| table(all, cli.style.now)).await
            }
            Self::Delete { accessor } => {
                let accessor = whole_id(cli, &accessor).await?;
                api.delete(&["acl", "token", &accessor]).send().await?;
                show(format!("Token {accessor} successfully deleted"))
            }
        }
    }
}

impl Terms {
    async fn write(&self, cli: &Cli, path: &[&str], mut token: AclToken) -> Result<AclToken> {
        let mut roles = Vec::new();
        for prefix in &self.role_id {
            roles.push(RoleLink { id: super::role::whole_id(cli, prefix).await?, ..RoleLink::default() });
        }
        roles.extend(self.role_name.iter().map(|name| RoleLink { name: name.clone(), ..RoleLink::default() }));
        token.name = self.name.clone().unwrap_or(token.name);
        token.kind = self.kind.clone().unwrap_or(token.kind);
        token.policies = (!self.policy.is_empty()).then(|| self.policy.clone()).or(token.policies);
        token.roles = (!roles.is_empty()).then_some(roles).or(token.roles);
        cli.api.put(path).body(&token).fetch().await
    }
}

async fn whole_id(cli: &Cli, prefix: &str) -> Result<String> {
    let table = |all: &[AclToken]| table(all, cli.style.now);
    cli.whole_id("token", &["acl", "tokens"], prefix, |token: &AclToken| &token.accessor_id, table).await
}

/// A template that fails must not lose the secret, which may be the only management token's.
pub fn print_new(token: &AclToken, format: &Format) -> Exit {
    format.show(token, describe).inspect_err(|_| errln!("{}", crate::paint::strip(&describe(token))))
}

fn describe(token: &AclToken) -> String {
    let mut facts = pairs![
        "Accessor ID" => token.accessor_id,
        "Secret ID" => token.secret_id.clone().unwrap_or_default().0,
        "Name" => token.name,
        "Type" => token.kind,
        "Global" => token.global,
        "Create Time" => go_time(token.create_time),
        "Expiry Time" => token.expiration_time.map(go_time).unwrap_or_default(),
        "Create Index" => token.create_index,
        "Modify Index" => token.modify_index,
    ];
    if token.kind == "management" {
        facts.extend(pairs!["Policies" => "n/a", "Roles" => "n/a"]);
        return key_values(facts);
    }
    facts.extend(pairs!["Policies" => format!("[{}]", token.policies.as_deref().unwrap_or_default().join(" "))]);
    let roles = token.roles.iter().flatten().map(|role| row![role.id, role.name]);
    sections([key_values(facts), titled("Roles", layout::table_or("<none>", "ID|Name", roles))])
}

/// As Go prints a time.
fn go_time(time: Time) -> String {
    format!("{} +0000 UTC", time.0.to_string().trim_end_matches('Z').replace('T', " "))
}

fn table(all: &[AclToken], now: Timestamp) -> String {
    let has_expired = |token: &AclToken| token.expiration_time.is_some_and(|time| time.0 <= now);
    let rows = all.iter().map(|it| row![it.name, it.kind, it.global, it.accessor_id, has_expired(it)]);
    layout::table_or("No tokens found", "Name|Type|Global|Accessor ID|Expired", rows)
}
