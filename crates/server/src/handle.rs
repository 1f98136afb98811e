//! The running server, as the rest of the agent uses it.

mod forwarding;
mod servers;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use model::{Index, NodeId, Timestamp};
use openraft::LogIdOptionExt;
use scheduler::gc::Thresholds;
use state::{Command, Outcome, State, WatchKey};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Cluster, Directory, Pledges, Release};
use crate::feed::Feed;
use crate::identity::Issuer;
use crate::leader::{self, Leader};
use crate::nodes::{Nodes, ReportQueue};
use crate::raft::{Compactor, Consensus, Machine};
use crate::storage::Storage;
use crate::{Error, StartError, Subscription, Watch};

/// For each step of a shutdown. Cutting one short loses nothing, since the log has every write.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);

/// Clones share one server, which runs until [`Server::shutdown`].
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    agent: config::Agent,
    events_enabled: bool,
    consensus: Consensus,
    cluster: Arc<Cluster>,
    leading: watch::Sender<bool>,
    /// Why the server has given up joining a cluster.
    gave_up: Mutex<mpsc::Receiver<Error>>,
    feed: Arc<Feed>,
    nodes: Arc<Nodes>,
    tunnels: rpc::Tunnels,
    own_node: OnceLock<NodeId>,
    turns: crate::backup::Turns,
    stopping: CancellationToken,
    storage_closed: Option<CancellationToken>,
}

impl Server {
    /// A server that needs no other's vote returns once it leads, with every acknowledged write recovered. Any other
    /// returns at once, and finds its leader while it serves.
    pub async fn start(agent: &config::Agent, settings: &config::Server) -> Result<Self, StartError> {
        Self::start_as(Release::THIS, agent, settings).await
    }

    pub(crate) async fn start_as(
        release: Release,
        agent: &config::Agent,
        settings: &config::Server,
    ) -> Result<Self, StartError> {
        let folder = (!agent.dev).then(|| settings.data_dir.clone());
        let open = move || match folder {
            Some(folder) => Ok::<_, crate::StorageError>((Storage::open(&folder)?, Pledges::open(&folder)?)),
            None => Ok((Storage::in_memory(), Pledges::default())),
        };
        let (storage, pledges) = tokio::task::spawn_blocking(open).await.map_err(Error::internal)??;
        Ok(Self::recover(release, agent, settings, storage, pledges).await?)
    }

    pub(crate) async fn recover(
        release: Release,
        agent: &config::Agent,
        settings: &config::Server,
        storage: Storage,
        pledges: Pledges,
    ) -> Result<Self, Error> {
        let Storage { server: id, log, snapshots, restored: (position, state), closed } = storage;
        let directory = Directory::new(id, agent.advertise.rpc.to_string(), release, pledges, dialer(agent, settings)?);
        let feed =
            Arc::new(Feed::new(state, if settings.enable_event_broker { settings.event_buffer_size } else { 0 }));
        let machine = Machine::new(position, feed.clone(), snapshots.clone());
        let compactor = Compactor::new(settings.raft.clone(), snapshots, &machine);
        let consensus = Consensus::start(Arc::new(directory), &settings.raft, log, machine).await?;
        let cluster = Arc::new(Cluster::new(agent, settings, consensus.clone()));
        let (reports, report_writer) = ReportQueue::new(consensus.clone());
        let nodes = Arc::new(Nodes::new(agent, consensus.clone(), feed.clone(), reports, Issuer::new(agent, settings)));
        let (leading, (give_up, gave_up)) = (watch::Sender::new(false), mpsc::channel(1));
        let server = Self(Arc::new(Inner {
            agent: agent.clone(),
            events_enabled: settings.enable_event_broker,
            consensus: consensus.clone(),
            cluster: cluster.clone(),
            leading: leading.clone(),
            gave_up: gave_up.into(),
            feed: feed.clone(),
            nodes: nodes.clone(),
            tunnels: rpc::Tunnels::default(),
            own_node: OnceLock::new(),
            turns: <_>::default(),
            stopping: CancellationToken::new(),
            storage_closed: closed,
        }));

        let leader = Leader { settings: settings.clone(), feed, nodes, cluster: cluster.clone(), leading };
        server.spawn(report_writer);
        server.spawn(compactor.run(consensus.clone()));
        server.spawn(leader.run(consensus));
        if let Err(error) = server.lead_if_alone().await {
            server.shutdown().await;
            return Err(error);
        }
        server.spawn(async move { give_up.send(cluster.run().await).await.ok() });
        Ok(server)
    }

    async fn lead_if_alone(&self) -> Result<(), Error> {
        self.0.cluster.prepare().await?;
        let mut leading = self.leading();
        tokio::select! {
            _ = leading.wait_for(|leads| *leads || !self.0.consensus.votes_alone()) => Ok(()),
            error = self.0.consensus.stopped() => Err(error),
        }
    }

    /// Serves other agents until the shutdown. `api` answers the requests that they forward.
    pub fn serve_rpc(&self, socket: TcpListener, serf_socket: Option<TcpListener>, api: rpc::Router) {
        let Inner { agent, consensus, cluster, nodes, .. } = &*self.0;
        let for_servers = rpc::ForServers {
            circle: consensus.directory.dialer.circle.clone(),
            calls: self.forwarding_routes(nodes.relayed_routes(cluster.routes(consensus.routes()))),
        };
        let (nodes, limits) = (nodes.clone(), &agent.limits);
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
            for_servers,
        };
        self.spawn(listener.serve(socket, serf_socket));
    }

    /// What all its connections go through.
    pub fn transport(&self) -> tls::Transport {
        self.0.consensus.directory.dialer.transport.clone()
    }

    /// For a node in this process.
    pub fn local_client(&self) -> rpc::Client {
        let client = rpc::Client::local(self.0.nodes.routes());
        client.set_servers([&self.0.agent.advertise.rpc]);
        client
    }

    /// Hands the leadership over. Ends with a snapshot, so that the next start, perhaps of a newer release, has nothing to replay.
    pub async fn shutdown(&self) {
        let Inner { consensus, stopping, storage_closed, .. } = &*self.0;
        consensus.hand_over().await;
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

    /// Waits until the log has failed for good, as on a full disk, or joining has. The agent should then exit.
    pub async fn failed(&self) -> Error {
        let gave_up = async { self.0.gave_up.lock().await.recv().await };
        let error = tokio::select! {
            error = self.0.consensus.stopped() => error,
            Some(error) = gave_up => error,
        };
        if self.0.stopping.is_cancelled() { std::future::pending().await } else { error }
    }

    pub fn now() -> Timestamp {
        crate::now()
    }

    /// Holds every write that this server has acknowledged. See [`Server::catch_up`] for those of the others.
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

    /// Under the names that Nomad gives them in `/v1/agent/self`.
    pub fn stats(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        let log = self.0.consensus.metrics();
        let nomad = [
            ("server", true.to_string()),
            ("bootstrap", self.0.consensus.votes_alone().to_string()),
            ("known_regions", 1.to_string()),
            ("leader", self.0.consensus.is_leader().to_string()),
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
        // One that has lost its quorum keeps its title in openraft, but does not act on it.
        let is_stranded = log.state.is_leader() && !self.0.consensus.is_leader();
        let state = if is_stranded { openraft::ServerState::Follower } else { log.state };
        let raft = raft.into_iter().chain([("state", format!("{state:?}"))]);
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

fn dialer(agent: &config::Agent, settings: &config::Server) -> Result<rpc::Dialer, Error> {
    let policy = tls::Policy::load(agent, true).map_err(|error| Error::Certificates(error.to_string()))?;
    let circle = rpc::Circle::new(&agent.region, settings.join.key.as_ref().map(|key| key.0.as_bytes()));
    Ok(rpc::Dialer { circle: Arc::new(circle), transport: tls::Transport::new(policy) })
}
