//! A running node, as the agent and the API see it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use model::calls::{Credentials, DrainSelf};
use model::{AllocId, NodeId, NodeInfo, Timestamp};
use tokio::time::timeout;

use crate::context::Context;
use crate::error::{Error, StartError};
use crate::logs::{LogQuery, LogReader};
use crate::meta::{DynamicMeta, NodeMeta, Overrides};
use crate::networking::trace::{self, NetTrace};
use crate::runner::{CheckReport, Handle, Restart};
use crate::stats::{self, AllocStats, HostStats};
use crate::{gc, session, start};

/// How long an agent that exits waits for its last reports to be stored.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

const DRAIN_CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Node {
    pub(crate) context: Arc<Context>,
    meta: Arc<DynamicMeta>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status {
    pub last_heartbeat: Option<Timestamp>,
    pub heartbeat_ttl: Duration,
    /// Those that have not ended.
    pub allocations: usize,
}

impl Node {
    /// Takes up the tasks of an earlier agent, and registers in the background. `own` are the agent's TCP listeners.
    pub async fn start(
        agent: &config::Agent,
        client: &config::Client,
        rpc: rpc::Client,
        own: Vec<SocketAddr>,
    ) -> Result<Self, StartError> {
        let (context, meta) = start::start(agent, client, rpc, own).await?;
        Ok(Self { context, meta: Arc::new(meta) })
    }

    /// How its dealings with Consul and Vault go.
    pub fn uplinks(&self) -> discovery::Uplinks {
        self.context.uplinks.clone()
    }

    /// Returns once the servers have accepted the node.
    pub async fn registered(&self) {
        self.context.registered().await;
    }

    /// Takes new settings, but for the folders and the drivers'.
    pub fn reload(&self, client: &config::Client) {
        if self.context.config.send_replace(Arc::new(client.clone())).servers != client.servers {
            self.context.rpc.set_servers(&client.servers);
        }
    }

    /// With `drain_on_shutdown`: has the servers move this node's work, and waits until it has gone.
    pub async fn drain(&self) {
        let config = self.context.config();
        let Some(drain) = &config.drain_on_shutdown else { return };
        let call = DrainSelf {
            from: self.context.credentials,
            deadline: if drain.force { Duration::ZERO } else { drain.deadline },
            ignore_system_jobs: drain.ignore_system_jobs,
        };
        if let Err(error) = session::call(&self.context, &call, DRAIN_CALL_TIMEOUT).await {
            return tracing::warn!(%error, "cannot drain this node; its tasks go on");
        }
        tracing::info!("draining this node");
        let leaves = |handle: &Handle| !(drain.ignore_system_jobs && handle.alloc().job.spec.kind.is_system());
        let leaving = self.context.roster.all().into_iter().filter(leaves);
        // What is stopped at the deadline still has its kill_timeout.
        let limit = drain.deadline.saturating_add(config.max_kill_timeout);
        if timeout(limit, join_all(leaving.map(Handle::ended))).await.is_err() {
            tracing::warn!("the drain did not finish by its deadline");
        }
    }

    /// With `stop_tasks` every task is ended and every folder removed. Otherwise they wait for the next agent.
    pub async fn shutdown(&self, stop_tasks: bool) {
        let context = &self.context;
        if stop_tasks {
            context.roster.close();
            join_all(context.roster.all().into_iter().map(Handle::settled)).await;
        }
        if *context.reunions.borrow() > 0 {
            let _ = timeout(FLUSH_TIMEOUT, context.outbox.emptied()).await;
        }
        context.consul.flush().await;
        if stop_tasks {
            gc::collect_all(context).await;
        }
        context.exiting.cancel();
        context.tracker.close();
        context.tracker.wait().await;
        context.dns.close(context).await;
        context.store.close().await;
    }

    pub fn id(&self) -> NodeId {
        self.context.credentials.node
    }

    pub fn credentials(&self) -> Credentials {
        self.context.credentials
    }

    pub fn info(&self) -> Arc<NodeInfo> {
        self.context.info()
    }

    pub fn servers(&self) -> Vec<String> {
        self.context.rpc.servers()
    }

    pub fn status(&self) -> Status {
        let contact = *self.context.contact.lock();
        Status {
            last_heartbeat: (*self.context.reunions.borrow() > 0).then_some(contact.at),
            heartbeat_ttl: contact.ttl,
            allocations: self.context.roster.all().iter().filter(|handle| !handle.view.borrow().ended).count(),
        }
    }

    /// `None` if DNS is turned off.
    pub async fn dns_stats(&self) -> Option<crate::DnsStats> {
        self.context.dns.stats().await
    }

    pub fn has_alloc(&self, id: AllocId) -> bool {
        self.context.roster.get(id).is_ok()
    }

    pub async fn host_stats(&self) -> Result<HostStats, Error> {
        Ok(stats::of_host(self.context.alloc_root.clone(), self.info().mhz_per_core()).await?)
    }

    pub async fn alloc_stats(&self, id: AllocId) -> Result<AllocStats, Error> {
        let running = self.context.roster.get(id)?.processes();
        Ok(stats::of_alloc(running, self.info().mhz_per_core()).await)
    }

    pub fn checks(&self, id: AllocId) -> Result<Vec<CheckReport>, Error> {
        Ok(self.context.roster.get(id)?.view.borrow().checks.iter().map(|board| board.lock().report.clone()).collect())
    }

    pub async fn trace(&self, id: AllocId) -> Result<NetTrace, Error> {
        trace::trace(&self.context, &self.context.roster.get(id)?).await
    }

    pub async fn logs(&self, id: AllocId, query: LogQuery) -> Result<LogReader, Error> {
        let handle = self.context.roster.get(id)?;
        match handle.alloc().task_group().and_then(|group| group.task(&query.task)).map(|task| task.logs) {
            None => Err(Error::UnknownTask(query.task)),
            Some(logs) if logs.disabled => Err(Error::LogsDisabled(query.task)),
            Some(_) => LogReader::open(self.context.alloc_dir(id), query, handle.view).await,
        }
    }

    /// Returns once the tasks have exited. They start again right after.
    pub async fn restart(&self, id: AllocId, what: Restart) -> Result<(), Error> {
        self.context.roster.get(id)?.restart(what).await
    }

    /// Without a task, every running one gets the signal. An empty signal is `SIGKILL`, as in Nomad.
    pub async fn signal(&self, id: AllocId, task: Option<&str>, signal: &str) -> Result<(), Error> {
        self.context.roster.get(id)?.signal(task, if signal.is_empty() { "SIGKILL" } else { signal }).await
    }

    pub fn meta(&self) -> NodeMeta {
        NodeMeta::new(&self.context.config().meta, &self.meta.current.borrow())
    }

    /// `None` unsets a key. The change is on disk when this returns, and the servers hear of it right after.
    pub async fn apply_meta(&self, changes: Overrides) -> Result<NodeMeta, Error> {
        self.meta.apply(&self.context.config().meta, changes).await?;
        Ok(self.meta())
    }

    pub async fn gc(&self, id: AllocId) -> Result<(), Error> {
        gc::collect_one(&self.context, id).await
    }

    pub async fn gc_all(&self) {
        gc::collect_all(&self.context).await;
    }
}
