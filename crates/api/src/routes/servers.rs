//! The servers: who they are and who leads, joining and removing them, and autopilot.

use axum::http::StatusCode;
use config::{Endpoint, SERF_PORT};
use server::{MemberStatus, PeerName, RaftPeer, ServerHealth, id_text, parse_id};
use state::{Command, Rejection};
use wire::view::{self, DurationText, Time};

use super::agent::{NOMAD_VERSION, labels};
use crate::access::Level::{Read, Write};
use crate::access::Rule;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Place, Reply, Route, delete, get, put};

/// The only Raft protocol that Nomad's tools accept.
const RAFT_PROTOCOL: &str = "3";
const MAX_JOIN_ADDRESSES: usize = 64;

pub fn routes() -> Vec<Route> {
    vec![
        get("status/leader", Rule::Open, leader),
        get("status/peers", Rule::Open, peers),
        get("agent/members", Rule::Node(Read), members).at(Place::AnyServer),
        put("agent/join", Rule::Agent(Write), join).at(Place::Agent),
        put("agent/force-leave", Rule::Agent(Write), force_leave).at(Place::Leader),
        get("operator/raft/configuration", Rule::Management, raft_configuration),
        delete("operator/raft/peer", Rule::Management, remove_peer).at(Place::Leader),
        put("operator/raft/transfer-leadership", Rule::Management, transfer_leadership).at(Place::Leader),
        get("operator/autopilot/configuration", Rule::Operator(Read), autopilot_configuration),
        put("operator/autopilot/configuration", Rule::Operator(Write), configure_autopilot),
        get("operator/autopilot/health", Rule::Operator(Read), health).at(Place::Leader),
    ]
}

fn status_text(status: MemberStatus) -> &'static str {
    match status {
        MemberStatus::Alive => "alive",
        MemberStatus::Leaving => "leaving",
        MemberStatus::Left => "left",
        MemberStatus::Failed => "failed",
    }
}

fn name_of(peer: &RaftPeer) -> String {
    peer.member.as_ref().map_or_else(|| "(unknown)".to_owned(), |member| member.name.clone())
}

pub(super) fn member(member: server::Member) -> view::Member {
    view::Member {
        name: member.name,
        addr: member.serf.host,
        port: member.serf.port,
        status: status_text(member.status).to_owned(),
        tags: labels([
            ("role", "nomad".to_owned()),
            ("id", id_text(member.id)),
            ("region", member.region),
            ("dc", member.datacenter),
            ("build", NOMAD_VERSION.to_owned()),
            ("berth", member.release),
            ("command_level", member.command_level.to_string()),
            ("expect", member.expect.to_string()),
            ("raft_vsn", RAFT_PROTOCOL.to_owned()),
            ("rpc_addr", member.rpc.host),
            ("port", member.rpc.port.to_string()),
        ]),
    }
}

async fn leader(call: Call) -> Reply {
    call.json(&call.server()?.leader().unwrap_or_default())
}

async fn peers(call: Call) -> Reply {
    call.json(&call.server()?.peers())
}

async fn members(call: Call) -> Reply {
    let agent = &call.api.config.agent;
    call.json(&view::Members {
        server_name: agent.name.clone(),
        server_region: agent.region.clone(),
        server_dc: agent.datacenter.clone(),
        members: call.server()?.members().into_iter().map(member).collect(),
    })
}

/// As in Nomad, it is an error only if no address answers, and even that comes with status 200.
async fn join(call: Call) -> Reply {
    let server = call.server()?;
    let parse = |address| Endpoint::parse(address, SERF_PORT).map_err(Error::invalid);
    let addresses = call.query.all("address").map(parse).collect::<Result<Vec<_>>>()?;
    if addresses.is_empty() {
        return Err(Error::invalid("missing address to join"));
    }
    if addresses.len() > MAX_JOIN_ADDRESSES {
        return Err(Error::invalid(format!("more than {MAX_JOIN_ADDRESSES} addresses to join")));
    }
    let (count, failures) = server.join(&addresses).await;
    call.json(&view::Joined { count, error: if count == 0 { failures.join("; ") } else { String::new() } })
}

async fn force_leave(call: Call) -> Reply {
    let name = call.query.text("node").ok_or_else(|| Error::invalid("missing node to force leave"))?;
    call.server()?.force_leave(name, call.query.flag("prune")?).await?;
    call.done()
}

async fn raft_configuration(call: Call) -> Reply {
    let (index, peers) = call.server()?.raft_peers();
    let servers = peers.into_iter().map(|peer| view::RaftServer {
        id: id_text(peer.id),
        node: name_of(&peer),
        address: peer.address,
        leader: peer.leader,
        voter: peer.voter,
        raft_protocol: RAFT_PROTOCOL.to_owned(),
    });
    call.json(&view::RaftConfiguration { servers: servers.collect(), index })
}

fn named_peer(call: &Call) -> Result<PeerName> {
    match (call.query.text("id"), call.query.text("address")) {
        (Some(id), None) => {
            Ok(PeerName::Id(parse_id(id).ok_or_else(|| server::Error::UnknownPeer(format!("id {id:?}")))?))
        }
        (None, Some(address)) => Ok(PeerName::Address(address.to_owned())),
        (None, None) => Err(Error::invalid("Must specify either ?id with the server's ID or ?address with IP:port")),
        (Some(_), Some(_)) => Err(Error::invalid("Must specify only one of ?id or ?address")),
    }
}

async fn remove_peer(call: Call) -> Reply {
    call.server()?.remove_peer(&named_peer(&call)?).await?;
    call.done()
}

async fn transfer_leadership(call: Call) -> Reply {
    let peers = match async { Ok(call.server()?.transfer_leadership(&named_peer(&call)?).await?) }.await {
        // As in Nomad, where the same mistake in a removal has status 500.
        Err(Error::Server(unknown @ server::Error::UnknownPeer(_))) => return Err(Error::invalid(unknown)),
        result => result?,
    };
    let [from, to] = peers.map(|peer| view::RaftAddress { address: peer.address, id: id_text(peer.id) });
    call.json(&view::LeadershipTransfer { noop: from == to, from, to, error: None })
}

async fn autopilot_configuration(call: Call) -> Reply {
    call.json(&view::AutopilotConfig::from(*call.server()?.state().autopilot()))
}

async fn configure_autopilot(call: Call) -> Reply {
    let asked: view::AutopilotConfig = call.body()?;
    let config = asked.try_into().map_err(|name| Error::invalid(format!("Berth does not have {name}")))?;
    let if_index = call.query.number("cas")?;
    let updated = match call.write(Command::SetAutopilot { config, if_index }).await {
        Err(Error::Server(server::Error::Rejected(Rejection::AutopilotChanged { .. }))) => false,
        result => result.map(|_| true)?,
    };
    call.json(&updated)
}

async fn health(call: Call) -> Reply {
    let servers: Vec<_> = call.server()?.health().into_iter().map(server_health).collect();
    let voters = || servers.iter().filter(|server| server.voter);
    let healthy = servers.iter().all(|server| server.healthy);
    let mut response = call.json(&view::AutopilotHealth {
        healthy,
        failure_tolerance: voters().filter(|voter| voter.healthy).count().saturating_sub(voters().count() / 2 + 1),
        leader: view::id_text(servers.iter().find(|server| server.leader).map(|leader| &leader.id)),
        voters: voters().map(|voter| voter.id.clone()).collect(),
        servers,
    })?;
    if !healthy {
        *response.status_mut() = StatusCode::TOO_MANY_REQUESTS;
    }
    Ok(response)
}

fn server_health(health: ServerHealth) -> view::ServerHealth {
    let ServerHealth { peer, healthy, last_contact, last_term, last_index, stable_since } = health;
    view::ServerHealth {
        id: id_text(peer.id),
        name: name_of(&peer),
        address: peer.address,
        serf_status: status_text(peer.member.map_or(MemberStatus::Failed, |member| member.status)).to_owned(),
        version: NOMAD_VERSION.to_owned(),
        leader: peer.leader,
        last_contact: DurationText(last_contact.unwrap_or_default()),
        last_term,
        last_index,
        healthy,
        voter: peer.voter,
        stable_since: Time(stable_since.unwrap_or_default()),
    }
}
