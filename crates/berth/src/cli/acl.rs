//! `acl`: policies, roles and tokens.

mod policy;
mod role;
mod token;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use model::TokenSecret;
use wire::view::BootstrapRequest;

use super::{Cli, Exit, job};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make the first management token
    Bootstrap {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// A file that holds the UUID to use as its secret, or - for standard input
        path: Option<PathBuf>,
    },
    /// Manage policies, which grant rights
    #[command(subcommand)]
    Policy(policy::Command),
    /// Manage roles, which are sets of policies
    #[command(subcommand)]
    Role(role::Command),
    /// Manage tokens
    #[command(subcommand)]
    Token(token::Command),
    #[command(hide = true, alias = "binding-rule")]
    AuthMethod {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Bootstrap { json, path } => bootstrap(cli, path, json).await,
            Self::Policy(command) => command.run(cli).await,
            Self::Role(command) => command.run(cli).await,
            Self::Token(command) => command.run(cli).await,
            Self::AuthMethod { .. } => {
                bail!("acl auth-method and acl binding-rule are not supported: Berth has no single sign-on")
            }
        }
    }
}

async fn bootstrap(cli: &Cli, path: Option<PathBuf>, json: bool) -> Exit {
    let mut request = BootstrapRequest::default();
    if let Some(path) = path {
        let source = job::read(&path)?;
        request.bootstrap_secret = TokenSecret(source.text().trim().to_owned());
        // An empty secret would get a random one, which a script would never learn.
        ensure!(!request.bootstrap_secret.0.is_empty(), "{} holds no secret", source.name());
    }
    token::print(&cli.api.put(&["acl", "bootstrap"]).body(&request).fetch().await?, json)
}
