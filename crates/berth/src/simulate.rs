//! `operator simulate-nodes`: a fleet that exists only towards the servers, for benchmarks and capacity plans.

mod description;
mod puppet;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use self::puppet::{News, Puppet};

/// Each node has up to three calls open, and a connection carries 8,000.
const NODES_PER_CONNECTION: usize = 2000;
const MAX_WRITES_AT_ONCE: usize = 128;

#[derive(clap::Args)]
pub struct Args {
    /// A server's RPC address; repeat it for several
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:4647")]
    server: Vec<String>,
    /// Also fetch the nodes' allocations, and report each as running and healthy until it is stopped
    #[arg(long)]
    run: bool,
    /// A client's configuration, for its region and its tls block
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
    /// A JSON list of nodes, each in the shape of GET /v1/node/:id
    file: PathBuf,
}

impl Args {
    /// Goes on until it is killed, or the servers refuse a node.
    pub async fn run(self) -> anyhow::Result<Infallible> {
        let nodes = description::read(&self.file).with_context(|| format!("cannot use {}", self.file.display()))?;
        let (total, writes) = (nodes.len(), Arc::new(Semaphore::new(MAX_WRITES_AT_ONCE)));
        let (news, mut heard) = mpsc::channel(MAX_WRITES_AT_ONCE);
        let agent = match self.config.is_empty() {
            true => config::Agent::default(),
            false => config::load(&config::Inputs { paths: self.config, ..<_>::default() })?.preview().agent,
        };
        let dialer =
            rpc::Dialer { transport: tls::Transport::new(tls::Policy::load(&agent, false)?), ..<_>::default() };
        let connect = |_| rpc::Client::remote_with(dialer.clone(), &self.server);
        let connections: Vec<_> = (0..total.div_ceil(NODES_PER_CONNECTION)).map(connect).collect();
        let mut puppets = JoinSet::new();
        for (info, servers) in nodes.into_iter().zip(connections.iter().cycle()) {
            let puppet = Puppet::new(info, &agent.region, servers.clone(), writes.clone(), news.clone());
            puppets.spawn(puppet.play(self.run));
        }
        let (mut ready, mut slowest, mut complaint) = (0, Duration::ZERO, String::new());
        loop {
            let news = tokio::select! {
                Some(refusal) = puppets.join_next() => return Err(refusal?),
                Some(news) = heard.recv() => news,
            };
            match news {
                News::Joined => {
                    ready += 1;
                    if ready == total {
                        outln!("{total} nodes are ready");
                    }
                }
                News::Heartbeat(took) if took > slowest => {
                    slowest = took;
                    outln!("slowest heartbeat so far: {:.1} ms", took.as_secs_f64() * 1e3);
                }
                News::Trouble(error) if error != complaint => {
                    crate::console::report(&anyhow::anyhow!("{error}; trying again"));
                    complaint = error;
                }
                News::Heartbeat(_) | News::Trouble(_) => {}
            }
        }
    }
}
