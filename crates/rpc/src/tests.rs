//! A client and a listener, over loopback.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::routing::{get, post};
use futures_util::stream;
use http_body_util::BodyExt;
use model::calls::{Call, Credentials};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::handshake::{self, Purpose};
use crate::*;

const PATIENCE: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
struct Greet(String);

impl Call for Greet {
    const NAME: &'static str = "test.greet";
    type Reply = String;
}

#[derive(Serialize, Deserialize)]
struct Hang;

impl Call for Hang {
    const NAME: &'static str = "test.hang";
    type Reply = ();
}

fn node() -> Credentials {
    Credentials { node: 1.into(), secret: 2.into() }
}

fn routes(name: &'static str) -> Routes {
    Routes::default().on(move |Greet(who)| async move { format!("{name} greets {who}") })
}

struct NotifyOnDrop(Arc<Notify>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

/// `/echo` describes its request, and `/endless` streams until it is cancelled.
fn api(cancelled: &Arc<Notify>) -> Router {
    let echo = async |Extension(origin): Extension<Forwarded>, uri: http::Uri, body: String| {
        format!("{origin:?} {uri} {body}")
    };
    let cancelled = cancelled.clone();
    let endless = move || {
        let chunk = async |guard| Some((Ok::<_, Infallible>(vec![0; 64 << 10]), guard));
        std::future::ready(Body::from_stream(stream::unfold(NotifyOnDrop(cancelled.clone()), chunk)))
    };
    Router::new().route("/echo", post(echo)).route("/endless", get(endless))
}

struct Server {
    address: SocketAddr,
    tunnels: Tunnels,
    cancelled: Arc<Notify>,
    task: AbortOnDropHandle<Infallible>,
}

impl Server {
    async fn start(name: &'static str) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, tunnels, cancelled) = (socket.local_addr().unwrap(), Tunnels::default(), Arc::default());
        let listener = Listener {
            transport: <_>::default(),
            calls: routes(name),
            api: api(&cancelled),
            tunnels: tunnels.clone(),
            authenticate: Box::new(|from| from == node()),
            limits: Limits::default(),
            for_servers: ForServers { calls: routes("a peer"), ..ForServers::default() },
        };
        Self { address, tunnels, cancelled, task: AbortOnDropHandle::new(tokio::spawn(listener.serve(socket, None))) }
    }
}

/// A port that is taken but refuses connections.
fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

async fn greet(client: &Client) -> Result<String, Error> {
    client.call(&Greet("you".into())).await
}

async fn text(response: Result<Response, Error>) -> String {
    String::from_utf8(message::read(response.unwrap().into_body(), 100).await.unwrap()).unwrap()
}

fn echo() -> Request {
    http::Request::post("/echo?a=%2F").body("hi".into()).unwrap()
}

fn endless() -> Request {
    http::Request::get("/endless").body(Body::empty()).unwrap()
}

#[tokio::test]
async fn calls_in_process_and_by_host_name() {
    let server = Server::start("a").await;
    for client in [Client::local(routes("a")), Client::remote([format!("localhost:{}", server.address.port())])] {
        assert_eq!(greet(&client).await.unwrap(), "a greets you");
        let unknown = client.call(&Hang).await.unwrap_err();
        assert_eq!(unknown.to_string(), r#"the other agent refused: it does not know the call "test.hang""#);
    }
}

#[tokio::test]
async fn a_call_times_out() {
    let client = Client::local(Routes::default().on(|Hang| std::future::pending()));
    let error = client.call_within(&Hang, Duration::from_millis(1)).await.unwrap_err();
    assert_eq!(error.to_string(), "no answer came within 1ms");
}

#[tokio::test]
async fn says_why_no_server_answers() {
    assert!(matches!(greet(&Client::remote([""; 0])).await, Err(Error::NoServers)));
    let (_socket, address) = closed_port();
    let error = greet(&Client::remote([address])).await.unwrap_err().to_string();
    assert!(error.starts_with(&format!("no server can be reached: {address}: Connection refused")), "{error}");
}

#[tokio::test]
async fn fails_over() {
    let ((_socket, closed), a, b) = (closed_port(), Server::start("a").await, Server::start("b").await);
    let client = Client::remote([closed, a.address]);
    client.learn_servers(vec![b.address.to_string()]);
    assert_eq!(greet(&client).await.unwrap(), "a greets you");

    a.task.abort();
    a.task.await.unwrap_err();
    // The first call may be the one that finds the connection broken.
    let mut replies = Vec::new();
    for _ in 0..3 {
        replies.push(greet(&client).await.ok());
    }
    assert_eq!(replies.pop().unwrap().unwrap(), "b greets you");
}

#[tokio::test]
async fn passes_over_a_silent_server() {
    let (silent, a) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Server::start("a").await);
    assert_eq!(greet(&Client::remote([silent.local_addr().unwrap(), a.address])).await.unwrap(), "a greets you");
}

#[tokio::test]
async fn a_guard_refuses_or_ends_a_call() {
    let hanging = || Routes::default().on(|Hang| std::future::pending());
    let refused = hanging().guarded(|| async { Err::<std::future::Pending<String>, _>("not ready".to_owned()) });
    let ended = hanging().guarded(|| async { Ok(async { "cut off".to_owned() }) });
    for (routes, reason) in [(refused, "not ready"), (ended, "cut off")] {
        assert!(matches!(Client::local(routes).call(&Hang).await, Err(Error::Unavailable(it)) if it == reason));
    }
}

#[tokio::test]
async fn servers_have_calls_of_their_own_and_notice_each_others_end() {
    let server = Server::start("a").await;
    let link = Link::between_servers(Dialer::default(), server.address.to_string());
    assert_eq!(link.call(Lane::Raft, &Greet("you".into())).await.unwrap(), "a peer greets you");
    assert_eq!(text(link.forward(echo()).await).await, "FromPeer /echo?a=%2F hi");
    let (hung_up, ()) = tokio::join!(biased; link.hung_up(Lane::Raft), async { server.task.abort() });
    hung_up.unwrap();
}

#[tokio::test]
async fn leaves_a_server_that_is_no_longer_configured() {
    let (a, b) = (Server::start("a").await, Server::start("b").await);
    let client = Client::remote([a.address]);
    assert_eq!(greet(&client).await.unwrap(), "a greets you");
    client.set_servers([b.address]);
    assert_eq!(greet(&client).await.unwrap(), "b greets you");
}

#[tokio::test]
async fn forwards_to_a_server_past_stalled_streams() {
    let server = Server::start("a").await;
    let client = Client::remote([server.address]);
    let mut stalled = Vec::new();
    for _ in 0..24 {
        let mut response = client.forward(endless()).await.unwrap();
        response.frame().await.unwrap().unwrap();
        stalled.push(response);
    }
    assert_eq!(text(client.forward(echo()).await).await, "FromAgent /echo?a=%2F hi");
    assert_eq!(greet(&client).await.unwrap(), "a greets you");
    stalled.pop();
    server.cancelled.notified().await;
}

#[tokio::test]
async fn reaches_a_node_through_its_tunnel() {
    let (server, cancelled) = (Server::start("a").await, Arc::default());
    let (client, api) = (Client::remote([server.address]), api(&cancelled));
    let _node = AbortOnDropHandle::new(tokio::spawn(async move { client.answer_servers(node(), api).await }));

    let mut stalled = server.tunnels.forward(node().node, endless(), PATIENCE).await.unwrap();
    stalled.frame().await.unwrap().unwrap();
    assert_eq!(text(server.tunnels.forward(node().node, echo(), PATIENCE).await).await, "FromServer /echo?a=%2F hi");
    drop(stalled);
    cancelled.notified().await;
}

#[tokio::test]
async fn a_tunnel_needs_the_nodes_secret() {
    let server = Server::start("a").await;
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    let result = handshake::greet(&mut stream, Purpose::Tunnel(Credentials { secret: 3.into(), ..node() })).await;
    assert!(result.unwrap_err().to_string().ends_with("is not registered with that secret"));
    assert!(matches!(server.tunnels.forward(node().node, echo(), Duration::ZERO).await, Err(Error::NoTunnel)));
}
