//! `operator root keyring` for the keys that encrypt variables and sign identities, and `operator gossip keyring`.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::{ArgGroup, Args, Subcommand};
use model::Timestamp;
use wire::view::{RootKeyMeta, Rotated};

use crate::cli::{Cli, Exit, Style, layout, show};

const KEYS: &[&str] = &["operator", "keyring", "keys"];

#[derive(Subcommand)]
pub enum Family<T: Subcommand> {
    /// Work with the keys
    #[command(subcommand)]
    Keyring(T),
}

#[derive(Subcommand)]
pub enum Gossip {
    /// Print a new key for the servers' `encrypt` setting
    Generate,
}

#[derive(Subcommand)]
pub enum Root {
    /// List the keys, without their secrets
    List,
    /// Make a new key
    Rotate(Rotate),
    /// Remove a key that is not active
    Remove {
        /// Also if variables or identities need it, which makes them useless
        #[arg(long)]
        force: bool,
        /// A prefix of the key's ID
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
}

impl Root {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::List => {
                let keys: Vec<RootKeyMeta> = cli.api.get(KEYS).fetch().await?;
                show(table(&keys, &cli.style))
            }
            Self::Rotate(Rotate { now, prepublish, full }) => {
                let time = prepublish.filter(|_| !now).map(|wait| (Timestamp::from(SystemTime::now()) + wait).0);
                let request = cli.api.put(&["operator", "keyring", "rotate"]).maybe("publish_time", time);
                let Rotated { key, .. } = request.maybe("full", full.then_some(true)).fetch().await?;
                show(table(&[key], &cli.style))
            }
            Self::Remove { force, key } => {
                let table = |keys: &[RootKeyMeta]| table(keys, &cli.style);
                let id =
                    cli.whole_id("root key", KEYS, &key.to_lowercase(), |it: &RootKeyMeta| &it.key_id, table).await?;
                let request = cli.api.delete(&["operator", "keyring", "key", &id]);
                let _: serde_json::Value = request.maybe("force", force.then_some(true)).fetch().await?;
                show(format_args!("Removed encryption key {id}"))
            }
        }
    }
}

impl Gossip {
    pub fn run(self) -> Exit {
        let Self::Generate = self;
        show(STANDARD.encode(rand::random::<[u8; 32]>()))
    }
}

fn table(keys: &[RootKeyMeta], style: &Style) -> String {
    let time = |at: Timestamp| match at.seconds() {
        0 => "<none>".to_owned(),
        seconds => Timestamp(seconds.saturating_mul(1_000_000_000)).to_string(),
    };
    let rows =
        keys.iter().map(|key| row![style.id(&key.key_id), key.state, time(key.create_time), time(key.publish_time)]);
    layout::table("Key|State|Create Time|Publish Time", rows)
}
