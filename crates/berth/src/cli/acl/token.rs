//! `acl token`.

use anyhow::ensure;
use model::Timestamp;
use wire::view::{AclToken, RoleLink, Time, Ttl};

use crate::cli::layout::{self, key_values, sections, titled};
use crate::cli::list::List;
use crate::cli::{Cli, Exit, show, show_json};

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
        /// The token's accessor ID
        accessor: String,
    },
    /// Show a token
    Info {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// The token's accessor ID
        accessor: String,
    },
    /// Show the token in use
    #[command(name = "self")]
    Own {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List tokens
    List(List),
    /// Delete a token
    Delete {
        /// The token's accessor ID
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
    #[arg(long, value_name = "NAME")]
    policy: Vec<String>,
    /// A role of a client token; repeatable
    #[arg(long, value_name = "ID")]
    role_id: Vec<String>,
    /// A role by its name; repeatable
    #[arg(long, value_name = "NAME")]
    role_name: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        let api = &cli.api;
        match self {
            Self::Create { terms, global, ttl } => {
                let blank =
                    AclToken { kind: "client".into(), global, expiration_ttl: ttl.map(Ttl), ..Default::default() };
                terms.write(cli, &["acl", "token"], blank).await
            }
            Self::Update { terms, accessor } => {
                let path = ["acl", "token", &accessor];
                terms.write(cli, &path, api.get(&path).fetch().await?).await
            }
            Self::Info { json, accessor } => print(&api.get(&["acl", "token", &accessor]).fetch().await?, json),
            Self::Own { json } => {
                ensure!(api.has_token(), "No token present in the environment or set via the CLI flag");
                print(&api.get(&["acl", "token", "self"]).fetch().await?, json)
            }
            Self::List(list) => {
                list.show(api.get(&["acl", "tokens"]), |all: &[AclToken]| table(all, cli.style.now)).await
            }
            Self::Delete { accessor } => {
                api.delete(&["acl", "token", &accessor]).send().await?;
                show(format!("Token {accessor} successfully deleted"))
            }
        }
    }
}

impl Terms {
    async fn write(self, cli: &Cli, path: &[&str], mut token: AclToken) -> Exit {
        let by_id = self.role_id.into_iter().map(|id| RoleLink { id, ..RoleLink::default() });
        let by_name = self.role_name.into_iter().map(|name| RoleLink { name, ..RoleLink::default() });
        let roles: Vec<_> = by_id.chain(by_name).collect();
        token.name = self.name.unwrap_or(token.name);
        token.kind = self.kind.unwrap_or(token.kind);
        token.policies = (!self.policy.is_empty()).then_some(self.policy).or(token.policies);
        token.roles = (!roles.is_empty()).then_some(roles).or(token.roles);
        print(&cli.api.put(path).body(&token).fetch().await?, self.json)
    }
}

pub fn print(token: &AclToken, json: bool) -> Exit {
    if json { show_json(token) } else { show(describe(token)) }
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
