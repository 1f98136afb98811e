//! What a task is given to prove who it is: identities, a Vault token, its `secret` blocks and the Task API.
//!
//! Each task has a [`Wallet`] that outlasts its restarts. Loops in `identities` and `login` keep what it has `held`
//! fresh, and post what the runner must record or do. A task that declares none of this gets only the `socket`.

mod blocks;
mod files;
mod held;
mod identities;
mod login;
mod socket;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Once};
use std::time::Duration;

use model::{Allocation, ChangeMode, Labels, Task, TaskEvent, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::held::Granted;
use self::held::Held;
pub use self::login::follow_health;
pub use self::socket::{SOCKET, TaskConnection};
use crate::backoff::Backoff;
use crate::context::{Context, now};
use crate::error::FileError;
use crate::life::event;

/// A wait shorter than this is not worth an event.
const TELL_OF_WAIT_AFTER: Duration = Duration::from_secs(3);
/// A task keeps ten events, and one spell of trouble must not push out the rest.
const MAX_EVENTS_OF_TROUBLE: usize = 3;
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// Timers stand still while a machine is suspended, and leases do not.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

/// What all of a node's wallets share.
pub struct Wallets {
    pub vault: Option<vault::Client>,
    /// The node's attributes that describe Vault.
    pub attributes: watch::Sender<Labels>,
    pub lobby: socket::Lobby,
}

impl Wallets {
    pub fn new(settings: &config::Vault, uplinks: &discovery::Uplinks) -> Self {
        let client = || vault::Client::new(settings.clone(), uplinks.link("vault", &settings.address));
        Self { vault: settings.is_usable().then(client), attributes: <_>::default(), lobby: <_>::default() }
    }
}

pub struct Wallet {
    pub context: Arc<Context>,
    /// As it was at the task's start. A change to anything that is used here replaces the allocation.
    alloc: Arc<Allocation>,
    task: String,
    held: watch::Sender<Held>,
    /// The values that each of the task's `env` templates was rendered from.
    rendered: Mutex<BTreeMap<usize, Vec<String>>>,
    pub posts: Mutex<Posts>,
    runner: Arc<Notify>,
    /// A turn to write the files.
    writing: Mutex<()>,
    /// Dropping it closes the socket.
    listening: Mutex<Option<DropGuard>>,
    begun: Once,
    end: CancellationToken,
}

#[derive(Default)]
pub struct Posts {
    /// Not yet recorded.
    pub events: Vec<TaskEvent>,
    pub untold: Untold,
    /// An event has said why the coming run waits.
    is_explained: bool,
}

/// How the task is yet to hear that it has new credentials.
#[derive(Default)]
pub struct Untold {
    /// With the reason.
    pub restart: Option<String>,
    pub signals: BTreeSet<String>,
}

/// Dropping it ends the wallet's loops and closes its socket.
pub struct Keeper {
    pub wallet: Arc<Wallet>,
    _end: DropGuard,
}

impl Keeper {
    /// Unless the task `is_running`, nothing happens before a run asks for it.
    pub fn new(
        context: &Arc<Context>,
        alloc: &Arc<Allocation>,
        spec: &Task,
        is_running: bool,
        runner: Arc<Notify>,
    ) -> Self {
        // Read here and now, or else a template could be rendered without them.
        let held = needs_credentials(spec).then(|| files::load(&context.alloc_dir(alloc.id), &spec.name));
        let wallet = Arc::new(Wallet {
            context: context.clone(),
            alloc: alloc.clone(),
            task: spec.name.clone(),
            held: watch::Sender::new(held.unwrap_or_default()),
            rendered: Mutex::default(),
            posts: Mutex::default(),
            runner,
            writing: <_>::default(),
            listening: Mutex::default(),
            begun: Once::new(),
            end: CancellationToken::new(),
        });
        if is_running {
            let listener = wallet.clone();
            wallet.spawn(async move { listener.listen().await });
            wallet.begin(spec);
        }
        Self { _end: wallet.end.clone().drop_guard(), wallet }
    }
}

fn needs_credentials(spec: &Task) -> bool {
    spec.has_identities() || !spec.secrets.is_empty()
}

impl Wallet {
    fn spec(&self) -> Option<&Task> {
        self.alloc.task_group()?.task(&self.task)
    }

    /// Runs `work` until the task is dead.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let work = self.end.clone().run_until_cancelled_owned(work);
        self.context.spawn(async move { _ = work.await });
    }

    fn begin(self: &Arc<Self>, spec: &Task) {
        self.begun.call_once(|| {
            for name in identities::wanted(spec) {
                self.spawn(identities::keep(self.clone(), name.to_owned()));
            }
            if let Some(block) = &spec.vault {
                self.spawn(login::keep(self.clone(), block.clone()));
            }
        });
    }

    /// Waits until a run has all that it needs. What an earlier run had will do, so that a task can restart while
    /// the servers or Vault are away.
    pub async fn prepare(self: &Arc<Self>, spec: &Task, secret_paths: &[String]) -> Result<(), FileError> {
        self.listen().await;
        if !needs_credentials(spec) {
            return Ok(());
        }
        if spec.vault.as_ref().is_some_and(|block| block.allow_token_expiration) {
            self.held.send_if_modified(|held| held.vault.take_if(|token| token.term.end <= now()).is_some());
        }
        self.posts.lock().is_explained = false;
        self.begin(spec);
        let mut held = self.held.subscribe();
        let mut complete = async || held.wait_for(|held| held.lack(spec).is_none()).await.is_ok();
        if tokio::time::timeout(TELL_OF_WAIT_AFTER, complete()).await.is_err() {
            let lack = self.held.borrow().lack(spec);
            if let Some(lack) = lack.filter(|_| !self.posts.lock().is_explained) {
                self.record(event::plain("Task Setup", format_args!("Waiting for {lack}"), now()));
            }
            complete().await;
        }
        for (block, path) in spec.secrets.iter().zip(secret_paths) {
            blocks::fetch(self, block, path).await;
        }
        self.write_files().await
    }

    pub fn granted(&self) -> Granted {
        self.spec().map(|spec| self.held.borrow().granted(spec)).unwrap_or_default()
    }

    /// For a run that starts now, and so need not hear of any change so far.
    pub fn hand_over(&self) -> Granted {
        self.posts.lock().untold = Untold::default();
        self.granted()
    }

    /// For what a driver or a download says, which may quote the task's settings.
    pub fn conceal(&self, message: &str) -> String {
        let (held, rendered) = (self.held.borrow(), self.rendered.lock());
        text::conceal(message, held.secrets().chain(rendered.values().flatten().map(String::as_str)))
    }

    /// Has [`Self::conceal`] look for these too, in place of that template's earlier ones.
    pub fn keep_secret(&self, template: usize, values: Vec<&str>) {
        self.rendered.lock().insert(template, values.into_iter().map(str::to_owned).collect());
    }

    pub fn record(&self, event: TaskEvent) {
        self.posts.lock().events.push(event);
        self.runner.notify_one();
    }

    /// Tells the task that it has something new.
    fn announce(&self, mode: ChangeMode, signal: &str, reason: String) {
        let untold = &mut self.posts.lock().untold;
        match mode {
            ChangeMode::Restart => untold.restart = Some(reason),
            ChangeMode::Signal => _ = untold.signals.insert(signal.to_owned()),
            ChangeMode::Noop | ChangeMode::Script => return,
        }
        self.runner.notify_one();
    }

    /// The task goes on if the files cannot be written: what it has may still be good.
    async fn change(self: &Arc<Self>, change: impl FnOnce(&mut Held)) {
        self.held.send_modify(change);
        if let Err(error) = self.write_files().await {
            tracing::warn!(alloc = %self.alloc.id.short(), task = self.task, %error, "cannot store a task's credentials");
        }
    }
}

/// One spell of failures.
#[derive(Default)]
pub struct Trouble {
    backoff: Backoff,
    told: BTreeSet<String>,
}

impl Trouble {
    /// Records the first few different messages as the task's events.
    pub fn tell(&mut self, wallet: &Wallet, kind: &str, message: String) {
        if self.told.len() < MAX_EVENTS_OF_TROUBLE && self.told.insert(message.clone()) {
            tracing::warn!(alloc = %wallet.alloc.id.short(), task = wallet.task, "{message}");
            wallet.posts.lock().is_explained = true;
            wallet.record(event::plain(kind, message, now()));
        }
    }

    /// Waits before the next try, but no longer than until the servers are back.
    pub async fn pause(&mut self, context: &Context) {
        let mut reunions = context.reunions.subscribe();
        _ = tokio::time::timeout(self.backoff.up_to(LONGEST_RETRY), reunions.changed()).await;
    }
}

pub async fn sleep_until(due: Timestamp) {
    while now() < due {
        tokio::time::sleep(due.since(now()).min(LONGEST_SLEEP)).await;
    }
}
