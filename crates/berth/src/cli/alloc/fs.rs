//! `alloc fs`: the files of an allocation.

use std::process::ExitCode;

use wire::view::FileInfo;

use super::tail::Tail;
use super::target::Target;
use crate::cli::{Cli, Exit, layout, show, style};
use crate::console;

#[derive(clap::Args)]
pub struct Fs {
    /// Describe the file or folder, in place of showing what it holds
    #[arg(long)]
    stat: bool,
    /// Give sizes in bytes
    #[arg(short = 'H')]
    exact: bool,
    #[command(flatten)]
    tail: Tail,
    #[command(flatten)]
    target: Target,
    /// From the allocation's folder
    #[arg(default_value = "/")]
    path: String,
}

impl Fs {
    pub async fn run(self, cli: &Cli) -> Exit {
        let id = self.target.find(cli, None).await?;
        let request = |verb| cli.api.get(&["client", "fs", verb, &id]).with("path", &self.path);
        let file: FileInfo = request("stat").fetch().await?;
        if self.stat {
            return show(self.table(cli, &[file]));
        }
        if file.is_dir {
            return show(self.table(cli, &request("ls").fetch::<Vec<_>>().await?));
        }
        self.tail.copy(&cli.api, || request("stream"), console::write).await?;
        Ok(ExitCode::SUCCESS)
    }

    fn table(&self, cli: &Cli, files: &[FileInfo]) -> String {
        let rows = files.iter().map(|it| {
            let size = if self.exact { it.size.to_string() } else { style::bytes(it.size) };
            let name = format!("{}{}", it.name, if it.is_dir { "/" } else { "" });
            row![it.file_mode, size, cli.style.time(it.mod_time.0), it.content_type, name]
        });
        let columns = ["Mode", "Size", "Modified Time", "Content Type", "Name"];
        layout::table_of_some(&columns.map(|name| (name, self.stat || name != "Content Type")), rows)
    }
}
