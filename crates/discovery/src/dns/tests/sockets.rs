//! A whole server on loopback, with recursors that a test plays.

use std::net::SocketAddr;

use hickory_proto::op::ResponseCode;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, UdpSocket};

use super::*;
use crate::dns::forward::HostResolvers;
use crate::dns::message::{framed, read_framed};
use crate::dns::server::Handling;

fn server(domain: &str, recursors: &[SocketAddr]) -> Arc<Server> {
    let server = Server::new(Authority::new(domain, false), recursors.to_vec());
    *server.zone.write() = Some(zone(CATALOG));
    Arc::new(server)
}

/// A port that is free for TCP may be taken for UDP.
async fn listen(server: &Arc<Server>) -> Listener {
    loop {
        if let Ok(listener) = Listener::bind(server, ([127, 0, 0, 1], 0).into(), Audience::Anyone).await {
            return listener;
        }
    }
}

async fn ask(server: &Arc<Server>, asked: &str, client: [u8; 4], audience: Audience) -> String {
    let asked = question(asked);
    let bytes = match server.handle(&asked.to_vec().unwrap(), client.into(), Transport::Udp, audience) {
        Handling::Now(reply) => reply,
        Handling::Later(reply) => reply.await,
        Handling::Silence => Vec::new(),
    };
    let reply = Message::from_vec(&bytes).unwrap();
    assert_eq!(reply.metadata.id, asked.metadata.id);
    summary(&reply)
}

/// Takes one question, and sends what `replies` makes of the right reply.
async fn recursor(replies: fn(Message) -> Vec<Message>) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let mut bytes = Vec::with_capacity(512);
        let (_, client) = socket.recv_buf_from(&mut bytes).await.unwrap();
        let mut reply = Message::from_vec(&bytes).unwrap().into_response();
        let address = RData::from(std::net::IpAddr::from([198, 51, 100, 1]));
        reply.answers.push(Record::from_rdata(reply.queries[0].name.clone(), 60, address));
        for reply in replies(reply) {
            socket.send_to(&reply.to_vec().unwrap(), client).await.unwrap();
        }
    });
    address
}

#[tokio::test]
async fn only_the_node_and_its_tasks_get_other_names() {
    let outside = listen(&server("test", &[])).await;
    let server = server("berth", &[outside.address()]);
    server.set_surroundings(vec!["10.9.0.1/24".parse().unwrap()], [].into());
    let (task, stranger) = ([10, 9, 0, 2], [192, 0, 2, 77]);
    for (asked, client, audience, expected) in [
        ("web.service.test A", [127, 0, 0, 1], Audience::Anyone, "NoError, 192.0.2.1"),
        ("nope.test A", task, Audience::Tasks, "NXDomain, SOA"),
        ("web.service.test A", stranger, Audience::Anyone, "Refused"),
        ("web.service.berth A", stranger, Audience::Anyone, "NoError, 192.0.2.1"),
        ("web.service.berth A", stranger, Audience::Tasks, "Refused"),
        ("named.service.berth A", stranger, Audience::Anyone, "NoError, db.example.test."),
    ] {
        assert_eq!(ask(&server, asked, client, audience).await, expected, "{asked} from {client:?}");
    }
    let counted: Vec<_> = server.counters.totals().filter(|(_, count)| *count > 0).collect();
    assert_eq!(counted, [("answered", 2), ("forwarded", 2), ("refused", 2)]);

    server.set_surroundings(Vec::new(), [outside.address()].into());
    assert_eq!(ask(&server, "web.service.test A", [127, 0, 0, 1], Audience::Anyone).await, "ServFail");
}

#[tokio::test]
async fn an_alias_is_followed_past_a_failing_recursor_and_replies_to_other_questions() {
    let failing = recursor(|mut reply| {
        reply.metadata.response_code = ResponseCode::ServFail;
        vec![reply]
    });
    let noisy = recursor(|right| {
        let mut empty = right.clone();
        empty.answers.clear();
        let (mut other_id, mut other_name) = (empty.clone(), empty);
        other_id.metadata.id ^= 1;
        other_name.queries[0].name = Name::root();
        vec![other_id, other_name, right]
    });
    let server = server("berth", &[failing.await, noisy.await]);
    let reply = ask(&server, "named.service.berth A", [127, 0, 0, 1], Audience::Anyone).await;
    assert_eq!(reply, "NoError, db.example.test., 198.51.100.1");
}

#[tokio::test]
async fn requests_that_come_together_over_tcp_are_all_answered() {
    let outside = listen(&server("test", &[])).await;
    let listener = listen(&server("berth", &[outside.address()])).await;
    let mut stream = TcpStream::connect(listener.address()).await.unwrap();
    let asked = ["dual.service.test AAAA", "web.service.berth A", "nope.berth A"];
    stream.write_all(&asked.map(|text| framed(&question(text).to_vec().unwrap())).concat()).await.unwrap();
    stream.shutdown().await.unwrap();
    let mut replies = Vec::new();
    while let Ok(reply) = read_framed(&mut stream).await {
        replies.push(summary(&Message::from_vec(&reply).unwrap()));
    }
    replies.sort();
    assert_eq!(replies, ["NXDomain, SOA", "NoError, 192.0.2.1", "NoError, fd00::1"]);
}

#[test]
fn what_may_have_come_from_the_stub_goes_to_the_servers_behind_it() {
    let check = |listed: &str, avoids_stub, expected: &[&str]| {
        let read = |path: &str| if path == resolv_conf::PATH { listed } else { "nameserver 192.0.2.99" }.to_owned();
        let servers: Vec<_> = HostResolvers::read(read).servers(avoids_stub).map(|it| it.to_string()).collect();
        assert_eq!(servers, expected);
    };
    check("nameserver 127.0.0.53", true, &["192.0.2.99:53"]);
    check("nameserver 127.0.0.53", false, &["127.0.0.53:53"]);
    check("\u{feff}nameserver 127.0.0.1\r\nnameserver ::1 # own\r\nnameserver x", true, &["127.0.0.1:53", "[::1]:53"]);
}
