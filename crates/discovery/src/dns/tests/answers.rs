//! From the bytes of a question to the bytes of its answer.

use hickory_proto::op::{Edns, MessageType, OpCode};
use hickory_proto::rr::DNSClass;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// `None` if it is ignored or left to another server.
fn exchange(zone: Option<&Zone>, bytes: &[u8], transport: Transport, turn: usize) -> Option<Vec<u8>> {
    let request = Request::read(bytes, transport, false)?;
    let Verdict::Reply(reply) = Authority::new("berth", true).answer(zone, &request, turn) else { return None };
    Some(request.encode(&reply))
}

fn ask(zone: Option<&Zone>, message: &Message) -> Message {
    Message::from_vec(&exchange(zone, &message.to_vec().unwrap(), Transport::Udp, 0).unwrap()).unwrap()
}

/// Each line is `NAME TYPE => SUMMARY`.
fn check(zone: &Zone, table: &str) {
    for line in table.lines() {
        let (asked, expected) = line.trim().split_once(" => ").unwrap();
        assert_eq!(summary(&ask(Some(zone), &question(asked))), expected, "{asked}");
    }
}

#[test]
fn healthy_instances_are_found_by_name_tag_and_namespace() {
    let table = "web.service.berth A => NoError, 192.0.2.1
        WEB.Service.BERTH A => NoError, 192.0.2.1
        web.service.default.ns.berth A => NoError, 192.0.2.1
        web.service.prod.ns.berth A => NoError, 192.0.2.9
        dual.service.berth AAAA => NoError, fd00::1
        dual.service.berth ANY => NoError, fd00::1
        v1.2.web.service.berth A => NoError, 192.0.2.1
        api.v2_x.service.berth A => NoError, 192.0.2.4
        blue.api.v2_x.service.berth A => NoError, 192.0.2.4
        _web._tcp.service.prod.ns.berth A => NoError, 192.0.2.9
        _http._tcp.blue.web.service.berth A => NoError, 192.0.2.1
        _web._udp.berth A => NoError, 192.0.2.1
        _api.v2_x._blue.service.berth A => NoError, 192.0.2.4";
    check(&zone(CATALOG), table);
}

#[test]
fn srv_records_have_weights_and_targets_that_resolve() {
    let table =
        "green.web.service.berth SRV => NoError, 1 65535 81 c0000201.addr.berth., +c0000201.addr.berth. 192.0.2.1
        _web._v1.2.service.berth SRV => NoError, 1 10 80 c0000201.addr.berth., +c0000201.addr.berth. 192.0.2.1
        C0000201.addr.berth A => NoError, 192.0.2.1
        fd000000000000000000000000000001.addr.berth AAAA => NoError, fd00::1
        c0000201.addr.berth AAAA => NoError, SOA
        +0000201.addr.berth A => NXDomain, SOA
        named.service.berth SRV => NoError, 1 1 5432 db.example.test.
        named.service.berth A => NoError, db.example.test.
        alias.service.berth A => NoError, web.service.berth., 192.0.2.1
        alias.service.berth CNAME => NoError, web.service.berth.
        circle.service.berth A => ServFail
        unusable.service.berth SRV => NoError, SOA";
    check(&zone(CATALOG), table);
}

#[test]
fn a_name_without_records_is_told_from_no_name() {
    let zone = zone(CATALOG);
    let names = "web.service sick.service red.web.service service ns prod.ns service.prod.ns addr _tcp.service \
                 v2_x.service 2.web.service";
    for name in names.split_whitespace() {
        check(&zone, &format!("{name}.berth AAAA => NoError, SOA"));
    }
    let names = "nope.service nope.web.service x.blue.web.service web nope.ns dual.service.prod.ns x.addr \
                 _nope._tcp.service _web._nope.service v2_x.service.prod.ns web.service.dc1";
    for name in names.split_whitespace() {
        check(&zone, &format!("{name}.berth A => NXDomain, SOA"));
    }
    check(&zone, "berth A => NoError, SOA\nberth NS => NoError, 7f000001.addr.berth.\nnotberth A => Refused");
    assert_eq!(ask(Some(&zone), &question("berth SOA")).answers.len(), 1);
}

#[test]
fn consuls_names_span_namespaces_and_keep_instances_with_a_warning() {
    let table = "web.service.consul A => NoError, 192.0.2.1, 192.0.2.3, 192.0.2.9
        blue.web.service.dc1.consul A => NoError, 192.0.2.1
        _web._blue.service.consul SRV => NoError, 1 10 80 c0000201.addr.consul., +c0000201.addr.consul. 192.0.2.1
        _dual._tcp.dc1.consul AAAA => NoError, fd00::1
        c0000201.addr.dc1.consul A => NoError, 192.0.2.1
        nope.service.consul A => NXDomain, SOA";
    check(&zone(CATALOG), table);
    let request = Request::read(&question("web.service.consul A").to_vec().unwrap(), Transport::Udp, true).unwrap();
    assert_eq!(Authority::new("berth", false).answer(None, &request, 0), Verdict::Forward);
}

#[test]
fn changes_replace_and_withdraw() {
    let mut zone = zone(CATALOG);
    zone.apply(vec![(0.into(), Some(entry("default db 192.0.2.7 1 passing 1"))), (11.into(), None), (99.into(), None)]);
    let table = "db.service.berth A => NoError, 192.0.2.7
        blue.web.service.berth A => NXDomain, SOA
        green.web.service.berth A => NoError, 192.0.2.1
        prod.ns.berth A => NXDomain, SOA";
    check(&zone, table);
}

#[test]
fn without_a_copy_nothing_is_denied() {
    assert_eq!(summary(&ask(None, &question("web.service.berth A"))), "ServFail");
}

#[test]
fn the_question_comes_back_as_it_was_written() {
    let asked = question("wEb.sErViCe.BeRtH A");
    let reply = ask(Some(&zone(CATALOG)), &asked);
    assert_eq!([&reply.queries[0].name, &reply.answers[0].name].map(Name::to_ascii), ["wEb.sErViCe.BeRtH."; 2]);
    assert_eq!((reply.metadata.id, reply.metadata.authoritative), (asked.metadata.id, true));
}

#[test]
fn each_instance_has_its_turn_to_come_first() {
    let (zone, asked) = (zone(CATALOG), question("web.service.consul A").to_vec().unwrap());
    let reply = |turn| Message::from_vec(&exchange(Some(&zone), &asked, Transport::Udp, turn).unwrap()).unwrap();
    let firsts = [0, 1, 2, 3, 4].map(|turn| reply(turn).answers[0].data.to_string());
    assert_eq!(firsts, ["192.0.2.1", "192.0.2.1", "192.0.2.3", "192.0.2.9", "192.0.2.1"]);
}

#[test]
fn a_reply_is_cut_to_what_the_client_takes() {
    use Transport::{Tcp, Udp};
    let line = |n: u32| format!("default big 10.0.{}.{} 80 passing 1\n", n / 256, n % 256);
    for (count, kind, transport, payload, expected) in [
        (29, "A", Udp, None, (29, false)),
        (30, "A", Udp, None, (29, true)),
        (30, "A", Udp, Some(1), (29, true)),
        (30, "A", Udp, Some(4096), (30, false)),
        (100, "A", Udp, Some(4096), (74, true)),
        (13, "SRV", Udp, None, (12, true)),
        (12, "SRV", Udp, None, (12, false)),
        (100, "SRV", Tcp, None, (100, false)),
    ] {
        let (zone, mut asked) =
            (zone(&(0..count).map(line).collect::<String>()), question(&format!("big.service.berth {kind}")));
        asked.edns = payload.map(|payload| Edns::new().set_max_payload(payload).clone());
        let bytes = exchange(Some(&zone), &asked.to_vec().unwrap(), transport, 0).unwrap();
        let reply = Message::from_vec(&bytes).unwrap();
        assert_eq!((reply.answers.len(), reply.metadata.truncation), expected, "{count} {kind} {payload:?}");
        assert_eq!(reply.edns.is_some(), payload.is_some());
    }
}

#[test]
fn odd_requests_get_the_code_that_says_why() {
    let check = |spoil: fn(&mut Message), expected: Option<u16>| {
        let mut asked = question("web.service.berth A");
        spoil(&mut asked);
        let reply = exchange(Some(&zone(CATALOG)), &asked.to_vec().unwrap(), Transport::Udp, 0);
        assert_eq!(reply.map(|bytes| Message::from_vec(&bytes).unwrap().metadata.response_code.into()), expected);
    };
    check(|asked| asked.metadata.message_type = MessageType::Response, None);
    check(|asked| asked.queries.clear(), Some(1));
    check(|asked| asked.queries.push(asked.queries[0].clone()), Some(1));
    check(|asked| asked.metadata.op_code = OpCode::Update, Some(4));
    check(|asked| asked.queries[0].query_class = DNSClass::CH, Some(5));
    check(|asked| *asked = question("berth AXFR"), Some(5));
    check(|asked| asked.edns = Some(Edns::new().set_version(1).clone()), Some(16));
}

#[test]
fn garbage_never_gets_more_than_it_sent() {
    let (zone, mut rng) = (zone(CATALOG), StdRng::seed_from_u64(1));
    let mut sound = question("_web._tcp.service.berth SRV");
    (sound.metadata.id, sound.edns) = (1, Some(Edns::new()));
    let sound = sound.to_vec().unwrap();
    for _ in 0..20_000 {
        let mut bytes = sound.clone();
        for _ in 0..rng.random_range(1..4) {
            bytes[rng.random_range(0..sound.len())] = rng.random();
        }
        bytes.truncate(rng.random_range(0..sound.len() * 3));
        let Some(reply) = exchange(Some(&zone), &bytes, Transport::Udp, rng.random_range(0..9)) else { continue };
        let is_from_zone = reply[2] & 0b100 != 0;
        assert!(reply.len() <= if is_from_zone { 1232 } else { bytes.len() }, "{bytes:?}");
    }
}
