//! How the rest of the node reaches a runner.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::{Allocation, TaskPhase, Timestamp};
use tokio::sync::{mpsc, oneshot, watch};

use super::Offer;
use super::checks::Board;
use crate::error::Error;

pub type Process = Arc<dyn drivers::Task>;

#[derive(Clone)]
pub struct Handle {
    pub(super) wanted: watch::Sender<Wanted>,
    pub(super) requests: mpsc::Sender<Request>,
    /// Keeps its last value after the runner has finished.
    pub view: watch::Receiver<View>,
}

/// What the servers want.
#[derive(Clone)]
pub struct Wanted {
    pub alloc: Arc<Allocation>,
    /// The servers have said so since the agent started.
    pub confirmed: bool,
    pub abandoned: bool,
}

/// How far the runner has come.
#[derive(Default)]
pub struct View {
    pub admitted: bool,
    pub ending: bool,
    /// Its processes have gone, and nothing works in its folders.
    pub ended: bool,
    /// When it ended, once the servers have stored that or have no use for it.
    pub settled: Option<Timestamp>,
    pub tasks: BTreeMap<String, TaskView>,
    pub checks: Vec<Arc<Board>>,
    /// What it offers now, of either provider; `None` until that is known.
    pub services: Option<Vec<Offer>>,
    pub attachment: Option<Arc<network::Attachment>>,
}

pub struct TaskView {
    pub phase: TaskPhase,
    pub tally: Tally,
    pub process: Option<Process>,
}

/// What has happened to a task so far.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub started: bool,
    pub restarts: u32,
    pub oom_kills: u32,
    pub failed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Restart {
    Task(String),
    Running,
    /// Also the tasks that have finished, in the order of their lifecycle.
    All,
}

pub type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub enum Request {
    Restart(Restart, Reply<()>),
    /// Answered with the processes to signal.
    Signal {
        task: Option<String>,
        signal: String,
        reply: Reply<Vec<Process>>,
    },
}

impl Handle {
    pub fn alloc(&self) -> Arc<Allocation> {
        self.wanted.borrow().alloc.clone()
    }

    pub fn is_abandoned(&self) -> bool {
        self.wanted.borrow().abandoned
    }

    /// Those of the running tasks, by name.
    pub fn processes(&self) -> Vec<(String, Process)> {
        self.view.borrow().tasks.iter().filter_map(|(name, task)| Some((name.clone(), task.process.clone()?))).collect()
    }

    pub fn update(&self, mut alloc: Allocation) {
        self.wanted.send_modify(|wanted| {
            // The tasks that are here can only be ended by a job that has them.
            let has_task = |name: &String| alloc.task_group().is_some_and(|group| group.task(name).is_some());
            if !wanted.alloc.task_group().into_iter().flat_map(|group| &group.tasks).all(|task| has_task(&task.name)) {
                alloc.job = wanted.alloc.job.clone();
            }
            // Servers that had forgotten it may know it again after a restore, and must then hear of its end.
            *wanted = Wanted { alloc: Arc::new(alloc), confirmed: true, abandoned: false };
        });
    }

    /// Returns whether that is news.
    pub fn abandon(&self) -> bool {
        self.wanted.send_if_modified(|wanted| !std::mem::replace(&mut wanted.abandoned, true))
    }

    /// Also returns when the agent exits.
    pub async fn ended(mut self) {
        let _ = self.view.wait_for(|view| view.ended).await;
    }

    /// Also returns when the agent exits.
    pub async fn settled(mut self) {
        let _ = self.view.wait_for(|view| view.settled.is_some()).await;
    }

    /// Returns once the tasks have exited. They start again right after.
    pub async fn restart(&self, what: Restart) -> Result<(), Error> {
        self.ask(|reply| Request::Restart(what, reply)).await
    }

    pub async fn signal(&self, task: Option<&str>, signal: &str) -> Result<(), Error> {
        drivers::parse_signal(signal)?;
        let request = |reply| Request::Signal { task: task.map(str::to_owned), signal: signal.to_owned(), reply };
        for process in self.ask(request).await? {
            process.signal(signal).await?;
        }
        Ok(())
    }

    async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.requests.send(request(reply)).await.map_err(|_| Error::Ending)?;
        answer.await.map_err(|_| Error::Ending)?
    }
}
