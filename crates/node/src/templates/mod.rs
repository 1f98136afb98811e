//! Renders a task's templates before it starts, and again whenever their data changes.
//!
//! Each task with templates has a `follower` that outlasts its restarts. It gets data from the node's `feeds`, works on
//! each `file`, and posts what the runner must record or do on a [`Board`].

mod consul;
mod feeds;
mod file;
mod follower;
mod peers;
mod queries;
mod vault;

use std::sync::Arc;

use model::{Allocation, Labels, Task, TaskEvent};
use network::Attachment;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::feeds::Feeds;
use crate::context::Context;
use crate::credentials::Wallet;
use crate::env::InterpolationError;
use crate::error::FileError;
use crate::life::Rendered;

#[derive(Debug, thiserror::Error)]
pub enum TemplateError {
    #[error(transparent)]
    Template(#[from] template::Error),
    /// With secrets taken out of the message.
    #[error("{0}")]
    Rendering(String),
    #[error("cannot read it as environment variables: {0}")]
    Env(#[from] template::env_file::Error),
    #[error("its source is not UTF-8 text")]
    Binary,
    #[error("this node's templates are at the limit of {} different queries", feeds::MAX_FEEDS)]
    TooManyQueries,
    #[error("the node has no user {0:?} to own it")]
    NoOwner(String),
    #[error("the job has no such task")]
    NoSuchTask,
    #[error(transparent)]
    Interpolation(#[from] InterpolationError),
    #[error(transparent)]
    File(#[from] FileError),
}

/// The task whose templates these are, and what its variables are made from.
#[derive(Clone)]
pub struct Subject {
    pub context: Arc<Context>,
    pub alloc: Arc<Allocation>,
    pub network: Option<Arc<Attachment>>,
    pub task: String,
    pub wallet: Option<Arc<Wallet>>,
}

#[derive(Default)]
pub struct Posts {
    pub rendered: Rendered,
    /// Not yet recorded.
    pub events: Vec<TaskEvent>,
    /// Why the task cannot go on.
    pub failure: Option<TaskEvent>,
    /// Signals or scripts are under way, and the next change must wait for them.
    pub is_telling: bool,
}

pub struct Board {
    pub posts: Mutex<Posts>,
    runner: Arc<Notify>,
}

impl Board {
    pub fn post(&self, change: impl FnOnce(&mut Posts)) {
        change(&mut self.posts.lock());
        self.runner.notify_one();
    }
}

/// A run is about to start. It is answered with the variables of the `env` templates.
struct Start {
    subject: Subject,
    /// Files from before will not do.
    afresh: bool,
    ready: oneshot::Sender<Labels>,
}

/// Dropping it ends the follower.
pub struct Follower {
    pub board: Arc<Board>,
    starts: mpsc::Sender<Start>,
    _end: DropGuard,
}

/// Lets one run ask for its files.
pub struct Renderer {
    subject: Subject,
    starts: mpsc::Sender<Start>,
}

impl Follower {
    /// Unless the task `is_running`, nothing is rendered before a run asks for it.
    pub fn spawn(subject: Subject, spec: &Task, rendered: Rendered, is_running: bool, runner: Arc<Notify>) -> Self {
        let board = Arc::new(Board { posts: Mutex::new(Posts { rendered, ..Posts::default() }), runner });
        let (end, (starts, asked)) = (CancellationToken::new(), mpsc::channel(1));
        let context = subject.context.clone();
        let work =
            end.clone().run_until_cancelled_owned(follower::run(subject, spec, board.clone(), asked, is_running));
        context.spawn(async move { _ = work.await });
        Self { board, starts, _end: end.drop_guard() }
    }

    pub fn renderer(&self, subject: Subject) -> Renderer {
        Renderer { subject, starts: self.starts.clone() }
    }
}

impl Renderer {
    /// Waits until every file is in place, and returns the variables that they set. `None` if the follower ends first.
    pub async fn prepare(&self, afresh: bool) -> Option<Labels> {
        let (ready, answer) = oneshot::channel();
        self.starts.send(Start { subject: self.subject.clone(), afresh, ready }).await.ok()?;
        answer.await.ok()
    }
}
