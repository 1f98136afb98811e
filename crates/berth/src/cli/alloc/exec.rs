//! `alloc exec` and `job action`: a command inside a task.

use anyhow::{Context, Result, ensure};
use wire::view::JobAction;

use super::session::Session;
use super::target::{Target, of_job, task_of};
use crate::cli::{Cli, Exit};

#[derive(clap::Args)]
pub struct Exec {
    /// The task [default: the only one]
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    session: Session,
    #[command(flatten)]
    target: Target,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub struct Action {
    /// The job
    #[arg(long)]
    job: String,
    /// A prefix of the allocation's ID [default: the newest that runs]
    #[arg(long, value_name = "ALLOCATION")]
    alloc: Option<String>,
    /// The group, if several have the action
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// The task, if several have the action
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    session: Session,
    /// The action's name
    action: String,
}

impl Exec {
    pub async fn run(self, cli: &Cli) -> Exit {
        let id = self.target.find(cli, self.task.as_deref()).await?;
        // Flags end at the allocation, so a `--` after it arrives as a word.
        let command = self.command.split_first().filter(|(first, _)| *first == "--").map_or(&*self.command, |it| it.1);
        let request = cli.api.get(&["client", "allocation", &id, "exec"]);
        let request = request.with("task", task_of(cli, &id, self.task.as_deref()).await?);
        self.session.run(request.with("command", serde_json::to_string(command)?)).await
    }
}

impl Action {
    pub async fn run(mut self, cli: &Cli) -> Exit {
        let job = cli.find_job(&self.job).await?;
        let named = match &self.alloc {
            Some(prefix) => Some(cli.find_alloc(prefix).await?),
            None => None,
        };
        self.group = named.as_ref().map(|alloc| alloc.task_group.clone()).or(self.group);
        let JobAction { task_name, task_group_name, .. } = self.choose(job.get(&["actions"]).fetch().await?)?;
        let alloc = match named {
            Some(alloc) => alloc,
            None => of_job(cli, &self.job, Some(&task_group_name), Some(&task_name)).await?,
        };
        let request = job.get(&["action"]).with("action", &self.action).with("allocID", alloc.id);
        self.session.run(request.with("group", task_group_name).with("task", task_name)).await
    }

    fn choose(&self, mut actions: Vec<JobAction>) -> Result<JobAction> {
        let fits = |wanted: &Option<String>, name: &String| wanted.as_ref().is_none_or(|wanted| wanted == name);
        actions.retain(|it| fits(&self.group, &it.task_group_name) && fits(&self.task, &it.task_name));
        let names: Vec<_> = actions.iter().map(|it| it.name.clone()).collect();
        actions.retain(|it| it.name == self.action);
        ensure!(actions.len() <= 1, "several tasks have the action {:?}: give -group and -task", self.action);
        actions.pop().with_context(|| format!("there is no action {:?}; the actions there are {names:?}", self.action))
    }
}
