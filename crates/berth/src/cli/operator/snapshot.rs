//! `operator snapshot`: saving the cluster's state in a file, looking into that, and restoring it.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use disk::{Draft, Durability};
use serde_json::json;
use server::Inspection;
use sha2::{Digest, Sha256};

use crate::cli::{Cli, Exit, Format, layout, show, style};

const ROUTE: &[&str] = &["operator", "snapshot"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save the cluster's whole state, secrets included, in a file
    Save {
        /// Let a server answer that is not the leader, as when there is none
        #[arg(long)]
        stale: bool,
        /// The file to write [default: nomad-state-SECONDS.snap]
        file: Option<PathBuf>,
    },
    /// Replace the cluster's whole state with a saved one
    Restore {
        /// A file that `snapshot save` wrote
        file: PathBuf,
    },
    /// Verify a saved state, and show what it holds
    Inspect {
        #[command(flatten)]
        format: Format,
        /// A file that `snapshot save` wrote
        file: PathBuf,
    },
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Save { stale, file } => {
                let dated = || format!("nomad-state-{}.snap", server::Server::now().seconds()).into();
                let path: PathBuf = file.unwrap_or_else(dated);
                save(cli, &path, stale).await.with_context(|| format!("cannot save {}", path.display()))?;
                show(format!("State file written to {}", path.display()))
            }
            Self::Restore { file } => {
                restore(cli, &file).await.with_context(|| format!("cannot restore {}", file.display()))?;
                show("Snapshot Restored")
            }
            Self::Inspect { format, file } => inspect(cli, &file, &format).with_context(|| file.display().to_string()),
        }
    }
}

/// The file gets its name only once it is whole.
async fn save(cli: &Cli, path: &Path, stale: bool) -> Result<()> {
    ensure!(path.symlink_metadata().is_err(), "Destination file already exists");
    let draft = Draft::create(path)?;
    let mut response = cli.api.get(ROUTE).maybe("stale", stale.then_some("")).stream().await?;
    let promised = response.headers().get("digest").context("the answer has no Digest header")?.clone();
    let mut digest = Sha256::new();
    while let Some(chunk) = cli.api.next_chunk(&mut response).await? {
        digest.update(chunk.as_ref());
        draft.file().write_all(chunk.as_ref())?;
    }
    ensure!(promised == format!("sha-256={}", STANDARD.encode(digest.finalize())), "it was damaged on its way here");
    Ok(draft.install(Durability::Lasting)?)
}

/// Verified here first, since a server that refuses a large upload may hang up before its reason is heard.
async fn restore(cli: &Cli, path: &Path) -> Result<()> {
    let mut file = File::open(path)?;
    server::verify_snapshot(&mut file)?;
    io::Seek::rewind(&mut file)?;
    cli.api.put(ROUTE).upload(file).stream().await.map(drop)
}

fn inspect(cli: &Cli, path: &Path, format: &Format) -> Exit {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let Inspection { created, index, term, version, census } = server::inspect_snapshot(file)?;
    let id = format!("{term}-{index}-{}", created.map_or(0, |at| at.0 / 1_000_000));
    let mut kinds = Vec::from_iter(census);
    kinds.sort_by_key(|(_, tally)| Reverse(tally.bytes));
    if format.is_data() {
        let stats = kinds.iter().map(|(name, tally)| json!({"Name": name, "Count": tally.count, "Sum": tally.bytes}));
        let meta = json!({"ID": id, "Size": size, "Index": index, "Term": term, "Version": version});
        return format.show_data(&json!({"Meta": meta, "Stats": Vec::from_iter(stats)}));
    }
    let facts = pairs![
        "Created" => created.map(|at| cli.style.time(at)).unwrap_or_default(),
        "ID" => id,
        "Size" => style::bytes(size),
        "Index" => index,
        "Term" => term,
        "Version" => version,
    ];
    let total = row!["Total", kinds.iter().map(|(_, tally)| tally.count).sum::<usize>(), style::bytes(size)];
    let rows = kinds.iter().map(|(name, tally)| row![name, tally.count, style::bytes(tally.bytes)]);
    show(layout::sections([layout::key_values(facts), layout::table("Type|Count|Size", rows.chain([total]))]))
}
