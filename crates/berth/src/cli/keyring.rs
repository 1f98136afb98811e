//! `operator root keyring`: the keys that encrypt variables and sign identities.

use std::time::{Duration, SystemTime};

use anyhow::bail;
use clap::{ArgGroup, Args, Subcommand};
use model::Timestamp;
use wire::view::{RootKeyMeta, Rotated};

use super::{Cli, Exit, layout, show};

const KEYS: &[&str] = &["operator", "keyring", "keys"];

#[derive(Subcommand)]
pub enum Root {
    /// Manage the keys that encrypt variables and sign identities
    #[command(subcommand)]
    Keyring(Command),
}

#[derive(Subcommand)]
pub enum Command {
    /// List the keys, without their secrets
    List {
        /// Show whole IDs
        #[arg(long)]
        verbose: bool,
    },
    /// Make a new key
    Rotate(Rotate),
    /// Remove a key that is not active
    Remove {
        /// Also if variables or identities need it, which makes them useless
        #[arg(long)]
        force: bool,
        /// The key's ID, or the start of it
        key: String,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("when").required(true).args(["now", "prepublish"])))]
pub struct Rotate {
    /// Use the new key at once
    #[arg(long)]
    now: bool,
    /// Publish the new key for this long before it is used
    #[arg(long, value_name = "DURATION", value_parser = text::duration::parse)]
    prepublish: Option<Duration>,
    /// Encrypt every variable with the new key, in the background
    #[arg(long, conflicts_with = "prepublish")]
    full: bool,
    /// Show whole IDs
    #[arg(long)]
    verbose: bool,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::List { verbose } => {
                let keys: Vec<RootKeyMeta> = cli.api.get(KEYS).fetch().await?;
                show(table(&keys, verbose))
            }
            Self::Rotate(Rotate { now, prepublish, full, verbose }) => {
                let time = prepublish.filter(|_| !now).map(|wait| (Timestamp::from(SystemTime::now()) + wait).0);
                let request = cli.api.put(&["operator", "keyring", "rotate"]).maybe("publish_time", time);
                let Rotated { key, .. } = request.maybe("full", full.then_some(true)).fetch().await?;
                show(table(&[key], verbose))
            }
            Self::Remove { force, key } => {
                let id = whole_id(cli, key).await?;
                let request = cli.api.delete(&["operator", "keyring", "key", &id]);
                let _: serde_json::Value = request.maybe("force", force.then_some(true)).fetch().await?;
                show(format_args!("Removed encryption key {id}"))
            }
        }
    }
}

async fn whole_id(cli: &Cli, start: String) -> anyhow::Result<String> {
    if start.parse::<model::KeyId>().is_ok() {
        return Ok(start);
    }
    let mut keys: Vec<RootKeyMeta> = cli.api.get(KEYS).fetch().await?;
    keys.retain(|key| !start.is_empty() && key.key_id.starts_with(&start.to_lowercase()));
    match &keys[..] {
        [only] => Ok(only.key_id.clone()),
        [] => bail!("no root key's ID starts with {start:?}"),
        several => bail!("several root keys match {start:?}\n\n{}", table(several, true)),
    }
}

fn table(keys: &[RootKeyMeta], verbose: bool) -> String {
    let time = |at: Timestamp| match at.seconds() {
        0 => "<none>".to_owned(),
        seconds => Timestamp(seconds.saturating_mul(1_000_000_000)).to_string(),
    };
    let rows = keys.iter().map(|key| {
        let id = key.key_id.get(..8).filter(|_| !verbose).unwrap_or(&key.key_id);
        row![id, key.state, time(key.create_time), time(key.publish_time)]
    });
    layout::table("Key|State|Create Time|Publish Time", rows)
}
