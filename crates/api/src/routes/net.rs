//! The trace of an allocation's ports, from its node.

use std::net::SocketAddr;

use node::{Condition, Finding, NetTrace, PortTrace};
use wire::view::{self, id_text};

use crate::access::Capability::ReadJob;
use crate::access::Rule;
use crate::call::Call;
use crate::route::{Place, Reply, Route, get};

pub fn routes() -> Vec<Route> {
    vec![get("client/allocation/*/net", Rule::Alloc(&[ReadJob]), trace).at(Place::AllocNode)]
}

async fn trace(call: Call) -> Reply {
    let NetTrace { mode, attachment, ports } = call.node()?.trace(call.id("allocation")?).await?;
    let attachment = attachment.unwrap_or_default();
    call.json(&view::NetTrace {
        mode,
        namespace: attachment.namespace.display().to_string(),
        address: id_text(attachment.ipv4),
        address_ipv6: id_text(attachment.ipv6),
        ports: ports.into_iter().map(port_trace).collect(),
    })
}

fn port_trace(PortTrace { port, inside, findings }: PortTrace) -> view::PortTrace {
    let broken = findings.iter().find(|finding| finding.condition == Condition::Broken).map(|finding| finding.link);
    view::PortTrace {
        protocol: port.protocol.to_string(),
        count: port.count,
        outside: SocketAddr::new(port.ip, port.port).to_string(),
        inside: id_text(inside),
        label: port.label,
        links: findings.into_iter().map(link).collect(),
        broken: id_text(broken),
    }
}

fn link(Finding { link, condition, detail }: Finding) -> view::TraceLink {
    let status = match condition {
        Condition::Sound => "ok",
        Condition::Broken => "broken",
        Condition::Unknown => "unknown",
    };
    view::TraceLink { name: link.to_owned(), status: status.to_owned(), detail }
}
