//! `operator metrics`: what an agent measures.

use std::process::ExitCode;

use serde_json::Value;

use crate::cli::{Cli, Exit, Format, show};

#[derive(clap::Args)]
pub struct Metrics {
    /// Print this form in place of JSON
    #[arg(long = "format", value_name = "FORMAT", value_parser = ["prometheus"], conflicts_with_all = ["json", "go_template"])]
    form: Option<String>,
    /// Indent the JSON
    #[arg(long)]
    pretty: bool,
    #[command(flatten)]
    format: Format,
}

impl Metrics {
    pub async fn run(self, cli: &Cli) -> Exit {
        let request = cli.api.get(&["metrics"]);
        if let Some(form) = self.form {
            return cli.api.print(request.with("format", form).stream().await?).await.map(|()| ExitCode::SUCCESS);
        }
        let metrics: Value = request.fetch().await?;
        if self.pretty || self.format.is_data() { self.format.show_data(&metrics) } else { show(metrics) }
    }
}
