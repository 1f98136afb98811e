//! Keeps the server listening where it should, and tells once of each address where it cannot.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use discovery::dns::{Audience, Listener, Server};

use crate::context::blocking;
use crate::error::StartError;

pub struct Sockets {
    server: Arc<Server>,
    open: BTreeMap<SocketAddr, Listener>,
    failed: BTreeSet<SocketAddr>,
}

impl Sockets {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, open: BTreeMap::new(), failed: BTreeSet::new() }
    }

    pub fn has(&self, address: SocketAddr) -> bool {
        self.open.contains_key(&address)
    }

    /// The addresses that are served, and those that should be and are not.
    pub fn counts(&self) -> (usize, usize) {
        (self.open.len(), self.failed.len())
    }

    pub async fn require(&mut self, address: SocketAddr) -> Result<(), StartError> {
        match self.bind(address, Audience::Anyone).await {
            Err(error) => Err(StartError::Dns { address, cause: explain(address, error).await }),
            Ok(()) => Ok(()),
        }
    }

    pub async fn converge(&mut self, wanted: &BTreeMap<SocketAddr, Audience>) {
        let needless: Vec<_> = self.open.extract_if(.., |address, _| !wanted.contains_key(address)).collect();
        for (_, listener) in needless {
            listener.close().await;
        }
        self.failed.retain(|address| wanted.contains_key(address));
        for (&address, &audience) in wanted {
            if let Err(error) = self.bind(address, audience).await
                && self.failed.insert(address)
            {
                let cause = explain(address, error).await;
                tracing::warn!("DNS is not served on {address} for now: {cause}");
            }
        }
    }

    async fn bind(&mut self, address: SocketAddr, audience: Audience) -> io::Result<()> {
        if !self.has(address) {
            self.open.insert(address, Listener::bind(&self.server, address, audience).await?);
            self.failed.remove(&address);
            tracing::info!(%address, "serving DNS");
        }
        Ok(())
    }
}

async fn explain(address: SocketAddr, error: io::Error) -> String {
    match error.kind() {
        ErrorKind::AddrInUse => {
            let holder = blocking(move || holder(address)).await.unwrap_or_else(|| "another program".to_owned());
            format!("the port is already in use by {holder}; stop that, or set another in dns {{ port = ... }}")
        }
        ErrorKind::AddrNotAvailable => "this machine has no such address".to_owned(),
        ErrorKind::PermissionDenied => format!("{error}; a port below 1024 needs root or CAP_NET_BIND_SERVICE"),
        _ => error.to_string(),
    }
}

fn holder(address: SocketAddr) -> Option<String> {
    let overlaps = |ip: IpAddr| ip == address.ip() || ip.is_unspecified();
    let mut sockets = network::sockets().ok()?;
    sockets.retain(|socket| socket.port == address.port() && overlaps(socket.ip));
    let owner = network::owners(&sockets).into_values().next()?;
    Some(format!("{} (pid {})", owner.program, owner.pid))
}
