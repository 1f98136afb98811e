//! The choice of a server, and the move to another when it fails.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use model::calls::Credentials;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::handshake::{Lane, Purpose};
use crate::server_list::ServerList;
use crate::{Body, Dialer, Error, Forwarded, Link, Router, http2, routes};

/// How long one server may take to connect before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);
/// A request that has waited this long is followed by a ping, which tells a slow answer from a silent server.
const DOUBT_AFTER: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_millis(2500);
const FIRST_TUNNEL_DELAY: Duration = Duration::from_millis(100);
const MAX_TUNNEL_DELAY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Remote {
    dialer: Dialer,
    pub(crate) servers: Mutex<ServerList>,
    current: watch::Sender<Option<Link>>,
    /// So that callers share one search for a server.
    searching: tokio::sync::Mutex<()>,
}

impl Remote {
    pub(crate) fn new(dialer: Dialer) -> Self {
        Self { dialer, ..Self::default() }
    }

    pub(crate) fn learn(&self, servers: Vec<String>) {
        let chosen = self.servers.lock().learn(servers, rand::random());
        // Also without a move, this tells the tunnel that the node is registered.
        self.current.send_modify(|current| {
            current.take_if(|link| chosen.is_some_and(|chosen| link.address() != chosen));
        });
    }

    /// Does `work` with the current server, and leaves that server if it turns out to be silent or of no use.
    pub(crate) async fn with_server<T, F>(&self, work: impl FnOnce(Link) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let link = self.link().await?;
        let result = tokio::select! {
            result = work(link.clone()) => result,
            never = self.doubt(&link) => match never {},
        };
        if let Err(Error::Unavailable(_)) = result {
            self.leave(&link);
        }
        result
    }

    async fn doubt(&self, link: &Link) -> Infallible {
        sleep(DOUBT_AFTER).await;
        let ping = link.stream::<()>(Lane::Calls, routes::PING, Body::empty());
        if self.has_choice() && timeout(PING_TIMEOUT, ping).await.is_err() {
            tracing::warn!(server = link.address(), "a server has stopped answering; trying another");
            self.leave(link);
            link.abandon();
        }
        std::future::pending().await
    }

    fn has_choice(&self) -> bool {
        self.servers.lock().has_choice()
    }

    fn leave(&self, link: &Link) {
        if self.has_choice() {
            self.servers.lock().try_last(link.address());
            self.current.send_if_modified(|current| current.take_if(|it| it.address() == link.address()).is_some());
        }
    }

    /// The tunnel goes to the server that takes the calls, since only they find out when one falls silent.
    pub(crate) async fn keep_tunnel(&self, node: Credentials, api: Router) -> Infallible {
        let (mut current, mut delay) = (self.current.subscribe(), FIRST_TUNNEL_DELAY);
        loop {
            let began = Instant::now();
            // The node's calls fail for the same reason, and report it.
            if let Err(error) = self.tunnel(node, &api, &mut current).await {
                tracing::debug!(%error, "cannot open a tunnel to a server");
            } else if began.elapsed() > delay {
                delay = FIRST_TUNNEL_DELAY;
            }
            tokio::select! {
                () = sleep(delay) => delay = MAX_TUNNEL_DELAY.min(delay * 2),
                _ = current.changed() => delay = FIRST_TUNNEL_DELAY,
            }
        }
    }

    async fn tunnel(
        &self,
        node: Credentials,
        api: &Router,
        current: &mut watch::Receiver<Option<Link>>,
    ) -> Result<(), Error> {
        let server = self.link().await?.address().to_owned();
        let serve = async {
            let stream = self.dialer.connect(&server, Purpose::Tunnel(node)).await?;
            http2::serve_api(stream, api.clone(), Forwarded::FromServer).await;
            Ok(())
        };
        tokio::select! {
            result = serve => result,
            _ = current.wait_for(|link| link.as_ref().is_none_or(|link| link.address() != server)) => Ok(()),
        }
    }

    fn usable(&self) -> Option<Link> {
        let link = self.current.borrow().clone()?;
        let is_listed = self.servers.lock().order().iter().any(|server| server == link.address());
        (is_listed && link.is_open(Lane::Calls)).then_some(link)
    }

    async fn link(&self) -> Result<Link, Error> {
        let _searching = self.searching.lock().await;
        if let Some(link) = self.usable() {
            return Ok(link);
        }
        let link = self.search().await?;
        self.servers.lock().try_first(link.address());
        self.current.send_replace(Some(link.clone()));
        Ok(link)
    }

    /// The first server to complete a handshake.
    async fn search(&self) -> Result<Link, Error> {
        let mut untried = self.servers.lock().order().to_vec().into_iter();
        let (mut attempts, mut failures) = (FuturesUnordered::new(), Vec::new());
        loop {
            attempts.extend(untried.next().map(|server| self.attempt(server)));
            match timeout(HEAD_START, attempts.next()).await {
                Ok(Some(Ok(link))) => return Ok(link),
                Ok(Some(Err(failure))) => failures.push(failure),
                Ok(None) if failures.is_empty() => return Err(Error::NoServers),
                Ok(None) => return Err(Error::Unreachable(failures)),
                Err(_) => {}
            }
        }
    }

    async fn attempt(&self, server: String) -> Result<Link, (String, Error)> {
        let link = Link::from_agent(self.dialer.clone(), server.clone());
        link.open(Lane::Calls).await.map(|()| link).map_err(|error| (server, error))
    }
}
