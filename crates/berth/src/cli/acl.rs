//! `acl`: policies, roles and tokens.

mod policy;
mod role;
mod token;

use std::path::PathBuf;

use anyhow::ensure;
use model::TokenSecret;
use wire::view::BootstrapRequest;

use super::{Cli, Exit, Format, job};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make the first management token
    Bootstrap {
        #[command(flatten)]
        format: Format,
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
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Bootstrap { format, path } => bootstrap(cli, path, &format).await,
            Self::Policy(command) => command.run(cli).await,
            Self::Role(command) => command.run(cli).await,
            Self::Token(command) => command.run(cli).await,
        }
    }
}

async fn bootstrap(cli: &Cli, path: Option<PathBuf>, format: &Format) -> Exit {
    let mut request = BootstrapRequest::default();
    if let Some(path) = path {
        let source = job::read(&path)?;
        request.bootstrap_secret = TokenSecret(source.text().trim().to_owned());
        // An empty secret would get a random one, which a script would never learn.
        ensure!(!request.bootstrap_secret.0.is_empty(), "{} holds no secret", source.name());
    }
    token::print_new(&cli.api.put(&["acl", "bootstrap"]).body(&request).fetch().await?, format)
}
