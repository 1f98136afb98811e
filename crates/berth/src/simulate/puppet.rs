//! One simulated node. It makes the calls that a real one does, and runs nothing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::anyhow;
use model::calls::{Assignments, Call, Credentials, Denied, Heartbeat, Register, ReportAllocs, WatchAllocs};
use model::*;
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::time::sleep;

const RETRY_AFTER: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(15);
const WATCH_FOR: Duration = Duration::from_mins(5);

pub enum News {
    Joined,
    /// How long its answer took.
    Heartbeat(Duration),
    Trouble(String),
}

pub struct Puppet {
    register: Register,
    from: Credentials,
    servers: rpc::Client,
    writes: Arc<Semaphore>,
    news: mpsc::Sender<News>,
    joined: Notify,
}

impl Puppet {
    pub fn new(
        info: NodeInfo,
        region: &str,
        servers: rpc::Client,
        writes: Arc<Semaphore>,
        news: mpsc::Sender<News>,
    ) -> Self {
        // The same in every run, so that the fleet can be started again. A real node's is random, so none is taken over.
        let from = Credentials { node: info.id, secret: (!info.id.0.as_u128()).into() };
        let register = Register { info, secret: from.secret, region: region.to_owned() };
        Self { register, from, servers, writes, news, joined: Notify::new() }
    }

    /// Ends only if the servers refuse the node.
    pub async fn play(self, runs_allocations: bool) -> anyhow::Error {
        let Err(refusal) = tokio::select! {
            end = self.keep_lease() => end,
            end = self.run_allocations(), if runs_allocations => end,
        };
        anyhow!("the servers refuse the node {}: {refusal}", self.register.info.name)
    }

    async fn keep_lease(&self) -> Result<Infallible, Denied> {
        let mut lease = self.write(&self.register).await?;
        self.joined.notify_one();
        self.tell(News::Joined).await;
        loop {
            self.servers.learn_servers(lease.servers);
            sleep(lease.ttl.mul_f64(rand::random_range(0.4..0.5))).await;
            let began = Instant::now();
            lease = match self.call(&Heartbeat { from: self.from }, TIMEOUT).await {
                Err(Denied::MustRegister) => self.write(&self.register).await?,
                answer => answer?,
            };
            self.tell(News::Heartbeat(began.elapsed())).await;
        }
    }

    async fn run_allocations(&self) -> Result<Infallible, Denied> {
        self.joined.notified().await;
        let mut after = 0;
        loop {
            match self.follow_once(after).await {
                Ok(index) => after = index.max(1),
                Err(Denied::MustRegister) => sleep(RETRY_AFTER).await,
                Err(refusal) => return Err(refusal),
            }
        }
    }

    async fn follow_once(&self, after: Index) -> Result<Index, Denied> {
        let watch = WatchAllocs { from: self.from, after, wait: WATCH_FOR };
        let Assignments { index, changed, .. } = self.call(&watch, WATCH_FOR + TIMEOUT).await?;
        let allocs = changed.unpack().map_err(|error| Denied::Invalid(error.to_string()))?;
        let reports: Vec<_> = allocs.iter().filter(|it| !it.has_ended()).map(|it| (it.id, all_goes_well(it))).collect();
        if !reports.is_empty() {
            self.write(&ReportAllocs { from: self.from, reports }).await?;
        }
        Ok(index)
    }

    async fn write<T>(&self, call: &impl Call<Reply = Result<T, Denied>>) -> Result<T, Denied> {
        let _turn = self.writes.acquire().await;
        self.call(call, TIMEOUT).await
    }

    /// Tries until a server gives a verdict.
    async fn call<T>(&self, call: &impl Call<Reply = Result<T, Denied>>, limit: Duration) -> Result<T, Denied> {
        loop {
            let trouble = match self.servers.call_within(call, limit).await {
                Ok(Err(Denied::Unavailable(cause))) => cause,
                Ok(verdict) => return verdict,
                Err(error) => error.to_string(),
            };
            self.tell(News::Trouble(trouble)).await;
            sleep(RETRY_AFTER).await;
        }
    }

    async fn tell(&self, news: News) {
        // Nobody listens once the command is ending.
        let _ = self.news.send(news).await;
    }
}

/// Batch work is done at once.
fn all_goes_well(alloc: &Allocation) -> Report {
    let (ends, now) = (alloc.stop.is_some() || alloc.job.spec.kind.is_batch(), Some(SystemTime::now().into()));
    let task = TaskState {
        phase: if ends { TaskPhase::Dead } else { TaskPhase::Running },
        started: now,
        finished: now.filter(|_| ends),
        ..TaskState::default()
    };
    let tasks = alloc.task_group().into_iter().flat_map(|group| &group.tasks);
    Report {
        status: if ends { ClientStatus::Complete } else { ClientStatus::Running },
        tasks: tasks.map(|it| (it.name.clone(), task.clone())).collect(),
        verdict: Some(Verdict { deployment: alloc.deployment, healthy: true }),
        ..Report::default()
    }
}
