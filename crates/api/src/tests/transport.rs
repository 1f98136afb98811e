//! Real connections on loopback: their limits, and forwarding between agents.

use futures_util::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::route::MAX_JOB_BYTES;

async fn status_line(stream: &mut TcpStream, request: &str) -> String {
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut start = [0; 12];
    tokio::time::timeout(PATIENCE, stream.read_exact(&mut start)).await.unwrap().unwrap();
    String::from_utf8(start.into()).unwrap()
}

#[tokio::test]
async fn connections_and_bodies_are_limited() {
    let agent = Agent::with(|config| config.agent.limits.http_max_conns_per_client = Some(1)).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(agent.api.clone().serve(listener, <_>::default()));
    let (mut first, mut second) =
        (TcpStream::connect(address).await.unwrap(), TcpStream::connect(address).await.unwrap());
    assert_eq!(status_line(&mut second, "GET /v1/jobs HTTP/1.1\r\n\r\n").await, "HTTP/1.1 429");
    let huge = format!("PUT /v1/jobs HTTP/1.1\r\nContent-Length: {}\r\n\r\n", MAX_JOB_BYTES + 1);
    assert_eq!(status_line(&mut first, &huge).await, "HTTP/1.1 413");

    let endless = futures_util::stream::iter(0..17).map(|_| Ok::<_, std::io::Error>(vec![b' '; 1 << 20]));
    assert_eq!(ask(&agent.api, "PUT jobs", Body::from_stream(endless)).await.status, 413);
    assert_eq!(ask(&agent.api, "PUT namespace", " ".repeat(2 << 20)).await.status, 413);
}

#[tokio::test]
async fn an_agent_that_is_no_server_forwards() {
    let agent = Agent::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let servers = rpc::Client::remote([listener.local_addr().unwrap()]);
    agent.server.serve_rpc(listener, None, agent.api.router());
    let http_api_response_headers = [("X-Team".to_owned(), "blue".to_owned())].into();
    let own = config::Agent { name: "edge".into(), http_api_response_headers, ..Default::default() };
    let edge = Api::new(Arc::new(Config { agent: own, server: None, client: None }), None, None, servers);

    let index = ask(&edge, "POST jobs", json!({"Job": job("web", 0)}).to_string()).await.index();
    let answer = ask(&edge, "GET job/web", "").await;
    check(&answer.json(), json!({"JobModifyIndex": index}));
    assert_eq!(answer.header("x-team"), Some("blue"));
    check(&ask(&edge, "GET agent/self", "").await.json(), json!({"config/NodeName": "edge"}));
    let unreachable = ask(&edge, &format!("GET client/stats?node_id={NODE}"), "").await;
    assert!(unreachable.status == 502 && unreachable.text.contains(NODE), "{unreachable:?}");
}
