//! `ui` and `-ui`: the web UI's page for a thing, in the user's browser.

use std::process::{Command, ExitCode, Stdio};

use anyhow::{Result, ensure};
use reqwest::Url;
use wire::view::OneTimeTokenResponse;

use super::status::{Kind, kind_of};
use super::{Api, Cli, Exit, show};
use crate::console;

pub enum Page<'a> {
    Overview,
    Jobs,
    Job { id: &'a str, namespace: &'a str },
    Allocation(&'a str),
    Nodes,
    Node(&'a str),
    Variables,
}

impl Page<'_> {
    fn url(&self, api: &Api) -> Result<Url> {
        ensure!(api.socket().is_none(), "a browser cannot reach a unix:// address; name another with -address");
        let mut url = match *self {
            Self::Overview => api.url(&["ui"]),
            Self::Jobs => api.url(&["ui", "jobs"]),
            Self::Job { id, namespace } => api.url(&["ui", "jobs", &format!("{id}@{namespace}")]),
            Self::Allocation(id) => api.url(&["ui", "allocations", id]),
            Self::Nodes => api.url(&["ui", "clients"]),
            Self::Node(id) => api.url(&["ui", "clients", id]),
            Self::Variables => api.url(&["ui", "variables"]),
        }?;
        // It is printed, and shows in the list of processes. Only a URL without a host can refuse.
        _ = url.set_password(None);
        Ok(url)
    }
}

#[derive(clap::Args, Default, Clone, Copy)]
#[group(skip)]
pub struct Visit {
    /// Open the page for this in a browser too
    #[arg(long)]
    ui: bool,
}

impl Visit {
    /// The command has its own work to do, so a failure is only a warning.
    pub fn open(self, cli: &Cli, page: Page) {
        if self.ui {
            page.url(&cli.api).map_or_else(console::warn, |url| browse(&url));
        }
    }
}

fn browse(url: &Url) {
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or("xdg-open".into());
    // It is not waited for, since it may run for as long as its window is open.
    let mut command = Command::new(&browser);
    match command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        Ok(_) => errln!("Opening {url}"),
        Err(error) => console::warn(format!("cannot start {}: {error}; set BROWSER, or open {url}", browser.display())),
    }
}

#[derive(clap::Args)]
pub struct Ui {
    /// Sign the browser in as the token in use, through a token that works once
    #[arg(long)]
    authenticate: bool,
    /// Print the address, and open nothing
    #[arg(long)]
    show_url: bool,
    /// A prefix of the ID of a job, allocation, node, evaluation or deployment
    identifier: Option<String>,
}

impl Ui {
    pub async fn run(self, cli: &Cli) -> Exit {
        let mut url = match &self.identifier {
            Some(prefix) => url_of(cli, prefix).await?,
            None => Page::Overview.url(&cli.api)?,
        };
        if self.authenticate {
            let made: OneTimeTokenResponse = cli.api.put(&["acl", "token", "onetime"]).fetch().await?;
            url.query_pairs_mut().append_pair("ott", &made.one_time_token.secret.0);
        }
        if self.show_url {
            return show(format!("URL for web UI: {url}"));
        }
        browse(&url);
        Ok(ExitCode::SUCCESS)
    }
}

/// Evaluations and deployments show on the page of their job.
async fn url_of(cli: &Cli, prefix: &str) -> Result<Url> {
    let (id, namespace) = match kind_of(cli, prefix).await? {
        Kind::Allocation => return Page::Allocation(&cli.find_alloc(prefix).await?.id).url(&cli.api),
        Kind::Node => return Page::Node(&cli.find_node(prefix).await?.id).url(&cli.api),
        Kind::Namespace => return Page::Jobs.url(&cli.api),
        Kind::Job => cli.find_job(prefix).await.map(|job| (job.stub.id, job.stub.namespace))?,
        Kind::Evaluation => cli.find_eval(prefix).await.map(|it| (it.job_id, it.namespace))?,
        Kind::Deployment => cli.find_deployment(prefix).await.map(|it| (it.job_id, it.namespace))?,
    };
    Page::Job { id: &id, namespace: &namespace }.url(&cli.api)
}
