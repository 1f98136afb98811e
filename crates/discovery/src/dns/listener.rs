//! The UDP and TCP sockets on one address.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::message::{Transport, framed, read_framed};
use super::server::{Audience, Handling, Server};

/// Far more than a question with every option takes.
const MAX_DATAGRAM_BYTES: usize = 4096;

/// On one address. A connection past these is closed at once.
const MAX_CONNECTIONS: usize = 1024;
const MAX_CONNECTIONS_PER_CLIENT: usize = 128;

/// The requests of one connection that are worked on together. More wait unread.
const MAX_PIPELINED: usize = 32;

/// For a whole request to come, and for a reply to be taken.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// After a failure to accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// It serves until it is closed or dropped.
pub struct Listener {
    address: SocketAddr,
    loops: JoinSet<()>,
}

impl Listener {
    pub async fn bind(server: &Arc<Server>, address: SocketAddr, audience: Audience) -> io::Result<Self> {
        let tcp = TcpListener::bind(address).await?;
        let address = tcp.local_addr()?;
        let udp = UdpSocket::bind(address).await?;
        let mut loops = JoinSet::new();
        loops.spawn(receive(server.clone(), Arc::new(udp), audience));
        loops.spawn(accept(server.clone(), tcp, audience));
        Ok(Self { address, loops })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns once the port is given up.
    pub async fn close(mut self) {
        self.loops.shutdown().await;
    }
}

/// A reply that cannot be sent is lost like any other datagram, and the client asks again.
async fn receive(server: Arc<Server>, socket: Arc<UdpSocket>, audience: Audience) {
    let (mut buffer, mut forwarding) = (vec![0; MAX_DATAGRAM_BYTES], JoinSet::new());
    loop {
        let Ok((length, client)) = socket.recv_from(&mut buffer).await else { continue };
        match server.handle(&buffer[..length], client.ip(), Transport::Udp, audience) {
            Handling::Silence => {}
            Handling::Now(reply) => drop(socket.send_to(&reply, client).await),
            Handling::Later(reply) => {
                while forwarding.try_join_next().is_some() {}
                let socket = socket.clone();
                forwarding.spawn(async move { drop(socket.send_to(&reply.await, client).await) });
            }
        }
    }
}

async fn accept(server: Arc<Server>, listener: TcpListener, audience: Audience) {
    let (mut connections, mut counts) = (JoinSet::new(), HashMap::<IpAddr, usize>::new());
    loop {
        let Ok((stream, client)) = listener.accept().await.map(|(stream, client)| (stream, client.ip())) else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while let Some(ended) = connections.try_join_next() {
            if let Some((client, count)) = ended.ok().and_then(|client| counts.remove_entry(&client)) {
                counts.extend((count > 1).then(|| (client, count - 1)));
            }
        }
        // Strangers can never take all the room from the node's own tasks.
        let room = if server.is_local(client) { MAX_CONNECTIONS } else { MAX_CONNECTIONS / 2 };
        if connections.len() < room && counts.get(&client).is_none_or(|&count| count < MAX_CONNECTIONS_PER_CLIENT) {
            *counts.entry(client).or_default() += 1;
            let server = server.clone();
            connections.spawn(async move {
                converse(server, stream, client, audience).await;
                client
            });
        }
    }
}

/// Replies go out as they are ready, so one that is forwarded holds up no other (RFC 7766).
async fn converse(server: Arc<Server>, stream: TcpStream, client: IpAddr, audience: Audience) {
    let _ = stream.set_nodelay(true);
    let (reader, mut writer) = stream.into_split();
    let requests = stream::unfold(reader, |mut reader| async move {
        let request = timeout(IDLE_TIMEOUT, read_framed(&mut reader)).await.ok()?.ok()?;
        Some((request, reader))
    });
    let replies = requests.map(move |request| reply(server.handle(&request, client, Transport::Tcp, audience)));
    let mut replies = pin!(replies.buffer_unordered(MAX_PIPELINED));
    while let Some(Some(reply)) = replies.next().await {
        if !matches!(timeout(IDLE_TIMEOUT, writer.write_all(&framed(&reply))).await, Ok(Ok(()))) {
            return;
        }
    }
}

async fn reply(handling: Handling) -> Option<Vec<u8>> {
    match handling {
        Handling::Silence => None,
        Handling::Now(reply) => Some(reply),
        Handling::Later(reply) => Some(reply.await),
    }
}
