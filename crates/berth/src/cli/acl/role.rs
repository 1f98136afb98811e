//! `acl role`.

use anyhow::{Result, ensure};
use wire::view::{AclRole, PolicyLink};

use crate::cli::layout::{self, join, key_values};
use crate::cli::list::List;
use crate::cli::{Cli, Exit, Format, show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a role
    Create(Fields),
    /// Change a role
    Update {
        #[command(flatten)]
        fields: Fields,
        /// Keep nothing but the ID; otherwise what is not given stays, and policies are added
        #[arg(long)]
        no_merge: bool,
        /// The role's ID, or a prefix
        role: String,
    },
    /// Show a role
    Info {
        /// The argument is the role's name
        #[arg(long)]
        by_name: bool,
        #[command(flatten)]
        format: Format,
        /// The role's ID, or a prefix
        role: String,
    },
    /// List roles
    List(List),
    /// Delete a role
    Delete {
        /// The role's ID, or a prefix
        role: String,
    },
}

#[derive(clap::Args)]
pub struct Fields {
    /// The role's name
    #[arg(long)]
    name: Option<String>,
    /// What the role is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A policy of the role; repeatable
    #[arg(long, value_name = "POLICY")]
    policy: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Create(fields) => fields.write(cli, AclRole::default()).await,
            Self::Update { fields, no_merge, role } => {
                let is_bare = fields.name.is_none() && fields.description.is_none() && fields.policy.is_empty();
                ensure!(!is_bare, "give at least one of -name, -description and -policy");
                let id = whole_id(cli, &role).await?;
                let old: AclRole = cli.api.get(&["acl", "role", &id]).fetch().await?;
                fields.write(cli, if no_merge { AclRole { id: old.id, ..AclRole::default() } } else { old }).await
            }
            Self::Info { by_name, format, role } => {
                let id = if by_name { role } else { whole_id(cli, &role).await? };
                let path: &[&str] = if by_name { &["acl", "role", "name", &id] } else { &["acl", "role", &id] };
                format.show(&cli.api.get(path).fetch::<AclRole>().await?, describe)
            }
            Self::List(list) => list.show(cli.api.get(&["acl", "roles"]), table).await,
            Self::Delete { role } => {
                let id = whole_id(cli, &role).await?;
                cli.api.delete(&["acl", "role", &id]).send().await?;
                show(format!("ACL role {id} successfully deleted"))
            }
        }
    }
}

impl Fields {
    async fn write(self, cli: &Cli, mut role: AclRole) -> Exit {
        role.name = self.name.unwrap_or(role.name);
        role.description = self.description.unwrap_or(role.description);
        role.policies.extend(self.policy.into_iter().map(|name| PolicyLink { name }));
        ensure!(!role.name.is_empty(), "ACL role name must be specified using the -name flag");
        ensure!(!role.policies.is_empty(), "at least one policy name must be specified using the -policy flag");
        let path: &[&str] = if role.id.is_empty() { &["acl", "role"] } else { &["acl", "role", &role.id] };
        self.format.show(&cli.api.put(path).body(&role).fetch::<AclRole>().await?, describe)
    }
}

pub async fn whole_id(cli: &Cli, prefix: &str) -> Result<String> {
    cli.whole_id("role", &["acl", "roles"], prefix, |role: &AclRole| &role.id, table).await
}

fn policies(role: &AclRole) -> String {
    let mut names: Vec<_> = role.policies.iter().map(|link| &link.name).collect();
    names.sort();
    join(names, ",")
}

fn describe(role: &AclRole) -> String {
    key_values(pairs![
        "ID" => role.id,
        "Name" => role.name,
        "Description" => role.description,
        "Policies" => policies(role),
        "Create Index" => role.create_index,
        "Modify Index" => role.modify_index,
    ])
}

fn table(all: &[AclRole]) -> String {
    let rows = all.iter().map(|role| row![role.id, role.name, role.description, policies(role)]);
    layout::table_or("No ACL roles found", "ID|Name|Description|Policies", rows)
}
