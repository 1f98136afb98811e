//! What the tests of the DNS server share.

mod answers;
mod sockets;

use std::sync::Arc;

use hickory_proto::op::{Message, Query};
use hickory_proto::rr::{Name, RData, Record};
use model::{DirectoryEntry, DirectoryService, ServiceHealth};

use super::*;

/// `NAMESPACE NAME ADDRESS PORT HEALTH WEIGHT TAG...`, each of an allocation of its own.
const CATALOG: &str = "\
    default web 192.0.2.1 80 passing 10 blue v1.2
    default web 192.0.2.1 81 passing 70000 Green
    default web 192.0.2.2 80 critical 1 red
    default web 192.0.2.3 80 warning 2
    default dual fd00::1 80 passing 1
    default Api.V2_x 192.0.2.4 443 passing 1 blue
    default sick 192.0.2.5 80 critical 1
    default named db.example.test 5432 passing 1
    default alias web.service.berth 80 passing 1
    default circle circle.service.berth 80 passing 1
    default unusable a..b 80 passing 1
    Prod web 192.0.2.9 80 passing 1";

fn entry(line: &str) -> Arc<DirectoryEntry> {
    let words: Vec<_> = line.split_whitespace().collect();
    let service = DirectoryService {
        name: words[1].into(),
        address: words[2].into(),
        port: words[3].parse().unwrap(),
        health: words[4].parse::<ServiceHealth>().unwrap(),
        weight: words[5].parse().unwrap(),
        tags: words[6..].iter().map(|tag| (*tag).to_owned()).collect(),
    };
    Arc::new(DirectoryEntry { namespace: words[0].into(), services: vec![service] })
}

fn zone(catalog: &str) -> Zone {
    let mut zone = Zone::default();
    zone.apply((0_u128..).zip(catalog.lines()).map(|(id, line)| (id.into(), Some(entry(line)))).collect());
    zone
}

/// From `NAME TYPE`.
fn question(text: &str) -> Message {
    let (name, kind) = text.split_once(' ').unwrap();
    let name = Name::from_labels(name.split('.').map(str::as_bytes)).unwrap();
    let mut message = Message::query();
    message.add_query(Query::query(name, kind.parse().unwrap()));
    message
}

/// The code, the answers, `SOA` if there is one for a negative answer, and after `+` the additional records.
fn summary(reply: &Message) -> String {
    let data = |record: &Record| match record.data {
        RData::SOA(_) => "SOA".to_owned(),
        ref data => data.to_string(),
    };
    let additionals = reply.additionals.iter().map(|record| format!("+{} {}", record.name, data(record)));
    let records = reply.answers.iter().chain(&reply.authorities).map(data).chain(additionals);
    [format!("{:?}", reply.metadata.response_code)].into_iter().chain(records).collect::<Vec<_>>().join(", ")
}
