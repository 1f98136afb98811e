//! The running server, as the rest of the agent uses it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use config::Endpoint;
use model::{Index, NodeId, NodeStatus, Timestamp};
use openraft::LogIdOptionExt;
use scheduler::gc::Thresholds;
use state::{Command, Outcome, State, WatchKey};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::feed::Feed;
use crate::identity::Issuer;
use crate::leader::{self, Leader};
use crate::nodes::{Nodes, ReportQueue};
use crate::raft::{Compactor, Consensus, Machine};
use crate::storage::Storage;
use crate::{Error, StartError, Subscription, Watch};

/// How long a request for a node waits for that node to connect.
const TUNNEL_PATIENCE: Duration = Duration::from_secs(3);
/// For each step of a shutdown. Cutting one short loses nothing, since the log has every write.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);

/// Clones share one server, which runs until [`Server::shutdown`].
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    agent: config::Agent,
    events_enabled: bool,
    consensus: Consensus,
    feed: Arc<Feed>,
    nodes: Arc<Nodes>,
    tunnels: rpc::Tunnels,
    turns: crate::backup::Turns,
    transport: tls::Transport,
    stopping: CancellationToken,
    storage_closed: Option<CancellationToken>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub id: u64,
    pub name: String,
    pub region: String,
    pub datacenter: String,
    pub rpc: Endpoint,
    pub serf: Endpoint,
    pub leader: bool,
    pub voter: bool,
}

impl Server {
    /// Returns once every acknowledged write has been recovered and this server leads.
    pub async fn start(agent: &config::Agent, settings: &config::Server) -> Result<Self, StartError> {
        if settings.bootstrap_expect > 1 {
            return Err(StartError::ManyServers(settings.bootstrap_expect));
        }
        let folder = (!agent.dev).then(|| settings.data_dir.clone());
        let open = move || folder.map_or_else(Storage::in_memory, |folder| Storage::open(&folder));
        let storage = tokio::task::spawn_blocking(open).await.map_err(Error::internal)??;
        Ok(Self::recover(agent, settings, storage).await?)
    }

    pub(crate) async fn recover(
        agent: &config::Agent,
        settings: &config::Server,
        storage: Storage,
    ) -> Result<Self, Error> {
        let policy = tls::Policy::load(agent, true).map_err(|error| Error::Certificates(error.to_string()))?;
        let Storage { server: id, log, snapshots, restored: (position, state), closed } = storage;
        let feed =
            Arc::new(Feed::new(state, if settings.enable_event_broker { settings.event_buffer_size } else { 0 }));
        let machine = Machine::new(position, feed.clone(), snapshots.clone());
        let compactor = Compactor::new(settings.raft.clone(), snapshots, &machine);
        let consensus = Consensus::start((id, agent.advertise.rpc.to_string()), &settings.raft, log, machine).await?;
        let (reports, report_writer) = ReportQueue::new(consensus.clone());
        let nodes = Arc::new(Nodes::new(agent, consensus.clone(), feed.clone(), reports, Issuer::new(agent, settings)));
        let server = Self(Arc::new(Inner {
            agent: agent.clone(),
            events_enabled: settings.enable_event_broker,
            consensus: consensus.clone(),
            feed: feed.clone(),
            nodes: nodes.clone(),
            tunnels: rpc::Tunnels::default(),
            turns: <_>::default(),
            transport: tls::Transport::new(policy),
            stopping: CancellationToken::new(),
            storage_closed: closed,
        }));

        let established = CancellationToken::new();
        let leader = Leader { settings: settings.clone(), feed, nodes, established: established.clone() };
        server.spawn(report_writer);
        server.spawn(compactor.run(consensus.clone()));
        server.spawn(leader.run(consensus.clone()));
        tokio::select! {
            () = established.cancelled() => Ok(server),
            error = consensus.stopped() => {
                server.shutdown().await;
                Err(error)
            }
        }
    }

    /// Serves other agents until the shutdown. `api` answers the requests that they forward.
    pub fn serve_rpc(&self, socket: TcpListener, api: rpc::Router) {
        let (nodes, limits) = (self.0.nodes.clone(), &self.0.agent.limits);
        let listener = rpc::Listener {
            calls: nodes.routes(),
            api,
            tunnels: self.0.tunnels.clone(),
            authenticate: Box::new(move |from| nodes.state_for(from).is_ok()),
            limits: rpc::Limits {
                connections_per_address: limits.rpc_max_conns_per_client,
                handshake_timeout: limits.rpc_handshake_timeout,
            },
            transport: self.transport(),
            for_servers: rpc::ForServers::default(),
        };
        self.spawn(listener.serve(socket, None));
    }

    /// What all its connections go through.
    pub fn transport(&self) -> tls::Transport {
        self.0.transport.clone()
    }

    /// For a node in this process.
    pub fn local_client(&self) -> rpc::Client {
        let client = rpc::Client::local(self.0.nodes.routes());
        client.set_servers([&self.0.agent.advertise.rpc]);
        client
    }

    /// Ends with a snapshot, so that the next start, perhaps of a newer release, has nothing to replay.
    pub async fn shutdown(&self) {
        let Inner { consensus, stopping, storage_closed, .. } = &*self.0;
        stopping.cancel();
        let Some(closed) = storage_closed else { return consensus.shutdown().await };
        if !matches!(timeout(SHUTDOWN_PATIENCE, consensus.snapshot()).await, Ok(Ok(()))) {
            tracing::warn!("stopping without a last snapshot; the next start will replay the log");
        }
        consensus.shutdown().await;
        if timeout(SHUTDOWN_PATIENCE, closed.cancelled()).await.is_err() {
            tracing::warn!("stopping with the log still open; the next start will recover it");
        }
    }

    /// Waits until the log has failed for good, as on a full disk. The agent should then exit.
    pub async fn failed(&self) -> Error {
        let error = self.0.consensus.stopped().await;
        if self.0.stopping.is_cancelled() { std::future::pending().await } else { error }
    }

    pub fn now() -> Timestamp {
        crate::now()
    }

    /// Holds every write that has been acknowledged.
    pub fn state(&self) -> Arc<State> {
        self.0.feed.state()
    }

    /// Returns once the command is on disk and [`Server::state`] shows it. Cancelling does not undo it.
    pub async fn write(&self, command: Command) -> Result<(Index, Outcome), Error> {
        self.0.consensus.write(command).await
    }

    /// The current state, if the credentials are a node's.
    pub fn state_for(&self, from: model::calls::Credentials) -> Result<Arc<State>, model::calls::Denied> {
        self.0.nodes.state_for(from)
    }

    pub fn watch(&self, keys: impl IntoIterator<Item = WatchKey>) -> Watch {
        self.0.feed.watches.watch(keys)
    }

    /// The changes from index `from` on, starting with those that are still remembered.
    pub fn events(&self, from: Index) -> Result<Subscription, Error> {
        if self.0.events_enabled { Ok(self.0.feed.events.subscribe(from)) } else { Err(Error::EventsDisabled) }
    }

    /// Removes everything that is finished, however recent.
    pub async fn collect_garbage(&self) -> Result<(), Error> {
        leader::collect(&self.0.consensus, &self.0.feed, Thresholds::FORCE).await
    }

    /// Hands an API request to a node in another process.
    pub async fn forward_to_node(&self, node: NodeId, request: rpc::Request) -> Result<rpc::Response, Error> {
        let unreachable = |cause| Error::NodeUnreachable { node, cause };
        // Its tunnel may still look open, and would take many seconds to fail.
        if let Some(status) = self.state().node(&node).map(|node| node.status).filter(|s| *s != NodeStatus::Ready) {
            return Err(unreachable(format!("it is {status}")));
        }
        self.0.tunnels.forward(node, request, TUNNEL_PATIENCE).await.map_err(|error| unreachable(error.to_string()))
    }

    /// The leader's RPC address.
    pub fn leader(&self) -> Option<String> {
        self.members().into_iter().find(|member| member.leader).map(|member| member.rpc.to_string())
    }

    /// The RPC address of each server.
    pub fn peers(&self) -> Vec<String> {
        self.members().into_iter().map(|member| member.rpc.to_string()).collect()
    }

    pub fn members(&self) -> Vec<Member> {
        let Inner { agent, consensus, .. } = &*self.0;
        vec![Member {
            id: consensus.id(),
            name: agent.name.clone(),
            region: agent.region.clone(),
            datacenter: agent.datacenter.clone(),
            rpc: agent.advertise.rpc.clone(),
            serf: agent.advertise.serf.clone(),
            leader: consensus.is_leader(),
            voter: true,
        }]
    }

    /// Under the names that Nomad gives them in `/v1/agent/self`.
    pub fn stats(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        let log = self.0.consensus.metrics();
        let nomad = [
            ("server", true.to_string()),
            ("bootstrap", true.to_string()),
            ("known_regions", 1.to_string()),
            ("leader", log.state.is_leader().to_string()),
            ("leader_addr", self.leader().unwrap_or_default()),
        ];
        let raft = [
            ("term", log.current_term),
            ("num_peers", log.membership_config.voter_ids().filter(|id| *id != log.id).count() as u64),
            ("last_log_index", log.last_log_index.unwrap_or(0)),
            ("commit_index", log.cluster_committed.index().unwrap_or(0)),
            ("applied_index", log.last_applied.index().unwrap_or(0)),
            ("last_snapshot_index", log.snapshot.index().unwrap_or(0)),
            ("last_snapshot_term", log.snapshot.map_or(0, |last| last.leader_id.term)),
            ("first_log_index", log.purged.next_index()),
        ];
        let raft = raft.map(|(name, count)| (name, count.to_string()));
        let raft = raft.into_iter().chain([("state", format!("{:?}", log.state))]);
        let owned = |(name, value): (&str, String)| (name.to_owned(), value);
        [("nomad".into(), nomad.map(owned).into()), ("raft".into(), raft.map(owned).collect())].into()
    }

    pub(crate) fn term(&self) -> u64 {
        self.0.consensus.metrics().current_term
    }

    pub(crate) fn turns(&self) -> &crate::backup::Turns {
        &self.0.turns
    }

    fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.0.stopping.clone().run_until_cancelled_owned(task));
    }
}
