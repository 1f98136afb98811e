//! `operator raft`: the servers that hold the log.

use anyhow::Result;
use clap::{Args, Subcommand};
use wire::view::{LeadershipTransfer, RaftConfiguration, RaftServer};

use crate::cli::api::Request;
use crate::cli::find::by_prefix;
use crate::cli::layout::{self, clean};
use crate::cli::{Cli, Exit, show};

const CONFIGURATION: &[&str] = &["operator", "raft", "configuration"];

#[derive(Subcommand)]
pub enum Command {
    /// List the servers that hold the log
    ListPeers {
        /// Let a server answer that has no leader
        #[arg(long)]
        stale: bool,
    },
    /// Remove a server from those that hold the log
    RemovePeer(Peer),
    /// Make another server the leader
    TransferLeadership(Peer),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Peer {
    /// The server's ID, as `list-peers` shows it, or a prefix
    #[arg(long, value_name = "ID")]
    peer_id: Option<String>,
    /// The server's RPC address, as `list-peers` shows it
    #[arg(long, value_name = "IP:PORT")]
    peer_address: Option<String>,
}

impl Peer {
    async fn with_whole_id(self, cli: &Cli) -> Result<Self> {
        let Some(prefix) = self.peer_id.as_ref().filter(|id| id.parse::<model::NodeId>().is_err()) else {
            return Ok(self);
        };
        let RaftConfiguration { servers, .. } = cli.api.get(CONFIGURATION).fetch().await?;
        let found = by_prefix("peer", prefix, servers, |server| &server.id, table)?;
        Ok(Self { peer_id: Some(found.id), ..self })
    }

    fn name_in<'a>(&self, request: Request<'a>) -> Request<'a> {
        request.maybe("id", self.peer_id.as_ref()).maybe("address", self.peer_address.as_ref())
    }
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::ListPeers { stale } => {
                let request = cli.api.get(CONFIGURATION).maybe("stale", stale.then_some(""));
                let RaftConfiguration { servers, .. } = request.fetch().await?;
                show(table(&servers))
            }
            Self::RemovePeer(peer) => {
                let peer = peer.with_whole_id(cli).await?;
                peer.name_in(cli.api.delete(&["operator", "raft", "peer"])).send().await?;
                match peer.peer_id {
                    Some(id) => show(format!("Removed peer with id {id:?}")),
                    None => show(format!("Removed peer with address {:?}", peer.peer_address.unwrap_or_default())),
                }
            }
            Self::TransferLeadership(peer) => {
                let peer = peer.with_whole_id(cli).await?;
                let request = peer.name_in(cli.api.put(&["operator", "raft", "transfer-leadership"]));
                let LeadershipTransfer { to, .. } = request.fetch().await?;
                show(format!("Transferred leadership to peer {} at {}", clean(&to.id), clean(&to.address)))
            }
        }
    }
}

fn table(servers: &[RaftServer]) -> String {
    let rows = servers.iter().map(|it| {
        let state = if it.leader { "leader" } else { "follower" };
        row![it.node, it.id, it.address, state, it.voter, it.raft_protocol]
    });
    layout::table("Node|ID|Address|State|Voter|RaftProtocol", rows)
}
