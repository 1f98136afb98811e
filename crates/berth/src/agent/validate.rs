//! `berth config validate`.

use std::path::PathBuf;

use hcl::{Diagnostic, Severity};

use crate::console;

#[derive(clap::Subcommand)]
pub enum ConfigCommand {
    /// Check configuration files, merged as an agent would merge them
    Validate {
        /// Files, and folders of .hcl and .json files
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
}

impl ConfigCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Validate { paths } = self;
        let settings = config::load(&config::Inputs { paths, ..Default::default() })?;
        for warning in settings.warnings.iter() {
            console::warn(warning.summary());
        }
        for obstacle in settings.obstacles.iter() {
            errln!("{}", Diagnostic { severity: Severity::Warning, ..obstacle.clone() });
        }
        outln!("Configuration is valid!");
        if !settings.obstacles.is_empty() {
            console::warn("an agent will refuse to start until the settings marked above are changed");
        }
        Ok(())
    }
}
