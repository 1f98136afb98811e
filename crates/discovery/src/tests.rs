//! Probes against real servers on loopback.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use model::ServiceHealth::{Critical, Passing, Warning};
use model::{Check, CheckKind, Provider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};

use crate::*;

fn http(path: &str) -> Check {
    Check { kind: CheckKind::Http, path: path.into(), timeout: Duration::from_secs(30), ..Check::default() }
}

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Answers `/STATUS/LOCATION` as it says, with the request as the body.
async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin) {
    let mut request = String::new();
    while !request.contains("\r\n\r\n") || request.contains("Content-Length") && !request.ends_with('.') {
        request.push(stream.read_u8().await.unwrap().into());
    }
    let target = request.split(' ').nth(1).unwrap();
    let (status, location) =
        if target == "/loop" { ("302", "/loop") } else { (&target[1..4], target.get(5..).unwrap_or("")) };
    let response = format!("HTTP/1.1 {status} X\r\nLocation: {location}\r\n\r\n{request}");
    stream.write_all(response.as_bytes()).await.unwrap();
    let _ = stream.shutdown().await;
}

async fn observe(check: &Check) -> (bool, Option<u16>, String) {
    let (listener, port) = listen().await;
    tokio::spawn(async move {
        loop {
            answer(listener.accept().await.unwrap().0).await;
        }
    });
    let seen = Probe::new(check, "127.0.0.1", port).unwrap().run().await;
    (seen.health == Passing, seen.status_code, seen.output.replace(&port.to_string(), "PORT"))
}

#[tokio::test]
async fn statuses_and_redirects() {
    for (path, passed, status, output) in [
        ("/200", true, Some(200), "nomad: http ok"),
        ("202", true, Some(202), "GET /202 HTTP/1.1\r\nHost: 127.0.0.1:PORT\r\n"),
        ("/429?a=b c#d", false, Some(429), "GET /429?a=b%20c HTTP/1.1\r\n"),
        ("/302//500", false, Some(500), "GET /500 "),
        ("/302/http://127.0.0.2/500", true, Some(302), "nomad: did not follow a redirect to \"http://127.0.0.2/500\""),
        ("/loop", false, None, "nomad: 127.0.0.1:PORT: stopped after 10 redirects"),
    ] {
        let seen = observe(&http(path)).await;
        assert_eq!((seen.0, seen.1), (passed, status), "{path}: {seen:?}");
        assert!(seen.2.starts_with(output), "{path}: {seen:?}");
    }
}

#[tokio::test]
async fn the_method_headers_and_body_are_sent_and_the_output_is_bounded() {
    let headers = [("host".into(), vec!["shop.test".into()]), ("x-a".into(), vec!["1".into(), "2".into()])].into();
    let post = Check { method: "POST".into(), headers, body: "ping.".into(), ..http("/307/http://shop.test/503") };
    let (_, _, echoed) = observe(&post).await;
    assert!(echoed.starts_with("POST /503 HTTP/1.1\r\nHost: shop.test\r\nX-A: 1\r\nX-A: 2\r\n"), "{echoed}");
    assert!(echoed.ends_with("\r\n\r\nping."), "{echoed}");

    let (_, _, echoed) = observe(&Check { path: "/303//503".into(), ..post.clone() }).await;
    assert!(echoed.starts_with("GET /503 ") && echoed.ends_with("\r\n\r\n"), "{echoed}");
    assert_eq!(observe(&Check { body: "x".repeat(9000) + ".", ..post }).await.2.len(), 3072);
}

#[tokio::test]
async fn tcp_passes_when_something_listens_and_silence_times_out() {
    let tcp = Check { kind: CheckKind::Tcp, ..http("") };
    let (_silent, port) = listen().await;
    let report = Monitor::new(&tcp, None).next(Probe::new(&tcp, "127.0.0.1", port).unwrap().run()).await;
    assert_eq!((report.status, report.observation.output.as_str()), (Some(Passing), "nomad: tcp ok"));

    let hasty = Check { timeout: Duration::from_millis(1), ..http("/") };
    let seen = Probe::new(&hasty, "127.0.0.1", port).unwrap().run().await;
    assert_eq!((seen.health, seen.output), (Critical, format!("nomad: 127.0.0.1:{port}: no answer within 1ms")));

    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let seen = Probe::new(&tcp, "127.0.0.1", closed.local_addr().unwrap().port()).unwrap().run().await;
    assert!(seen.health == Critical && seen.output.contains("refused"), "{seen:?}");
}

fn self_signed() -> rustls::ServerConfig {
    let certificate = CertificateDer::from_pem_slice(include_bytes!("../fixtures/test-only.cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_slice(include_bytes!("../fixtures/test-only.key.pem")).unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(::tls::provider());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    builder.with_single_cert(vec![certificate], key).unwrap()
}

#[tokio::test]
async fn a_self_signed_server_passes_only_with_tls_skip_verify() {
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(self_signed()));
    let (listener, port) = listen().await;
    tokio::spawn(async move {
        loop {
            if let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await {
                assert_eq!(stream.get_ref().1.server_name(), Some("checks.test"));
                answer(stream).await;
            }
        }
    });

    let strict = Check { protocol: "https".into(), tls_server_name: "checks.test".into(), ..http("/200") };
    let lenient = Check { tls_skip_verify: true, ..strict.clone() };
    assert_eq!(Probe::new(&lenient, "127.0.0.1", port).unwrap().run().await.output, "nomad: http ok");
    match Probe::new(&strict, "127.0.0.1", port) {
        Ok(probe) => assert!(probe.run().await.output.contains("invalid peer certificate")),
        // A host with no certificate authorities at all.
        Err(error) => assert!(matches!(error, ProbeError::Tls(_))),
    }
}

#[test]
fn text_cannot_break_out_of_its_place_in_the_request() {
    let refusal = |check| Probe::new(&check, "::1", 80).unwrap_err().to_string();
    let headers = [("X-A".into(), vec!["1\r\nX-B: 2".into()])].into();
    assert_eq!(refusal(Check { headers, ..http("/") }), r#"the check's header is not valid: "X-A""#);
    assert_eq!(refusal(Check { method: "GET /".into(), ..http("/") }), r#"the check's method is not valid: "GET /""#);
    assert_eq!(refusal(Check { protocol: "ftp".into(), ..http("/") }), r#"the check's protocol is not valid: "ftp""#);
}

#[tokio::test]
async fn too_many_requests_is_a_warning_only_to_consul() {
    for (provider, health) in [(Provider::Consul, Warning), (Provider::Native, Critical)] {
        let (listener, port) = listen().await;
        tokio::spawn(async move { answer(listener.accept().await.unwrap().0).await });
        assert_eq!(Probe::new(&http("/429"), "127.0.0.1", port).unwrap().of(provider).run().await.health, health);
    }
}

/// Knows the services "" and "down".
async fn answer_grpc(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
    let service = hyper::service::service_fn(|request: ::http::Request<hyper::body::Incoming>| async {
        assert_eq!(request.uri().path(), "/grpc.health.v1.Health/Check");
        let (body, code, message): (&'static [u8], _, _) = match &request.collect().await.unwrap().to_bytes()[7..] {
            b"" => (b"\0\0\0\0\x02\x08\x01", "0", ""),
            b"down" => (b"\0\0\0\0\x02\x08\x02", "0", ""),
            _ => (b"", "5", "unknown%20service"),
        };
        let trailers = [("grpc-status", code), ("grpc-message", message)];
        let trailers = trailers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let trailers = std::future::ready(Some(Ok(::http::HeaderMap::from_iter(trailers))));
        ::http::Response::builder().body(Full::new(Bytes::from_static(body)).with_trailers(trailers))
    });
    let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}

#[tokio::test]
async fn grpc_passes_only_while_serving() {
    for (service, grpc_use_tls, health, output) in [
        ("", false, Passing, "nomad: grpc ok"),
        ("", true, Passing, "nomad: grpc ok"),
        ("down", false, Critical, "its status is NOT_SERVING"),
        ("other", true, Critical, "the health call failed with gRPC status 5: unknown service"),
    ] {
        let (listener, port) = listen().await;
        tokio::spawn(async move {
            let stream = listener.accept().await.unwrap().0;
            if !grpc_use_tls {
                return answer_grpc(stream).await;
            }
            let mut config = self_signed();
            config.alpn_protocols = vec![b"h2".to_vec()];
            let stream = tokio_rustls::TlsAcceptor::from(Arc::new(config)).accept(stream).await.unwrap();
            assert_eq!(stream.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
            answer_grpc(stream).await;
        });
        let (kind, grpc_service) = (CheckKind::Grpc, service.into());
        let check = Check { kind, grpc_service, grpc_use_tls, tls_skip_verify: true, ..http("") };
        let seen = Probe::new(&check, "127.0.0.1", port).unwrap().run().await;
        assert!(seen.health == health && seen.output.ends_with(output), "{seen:?}");
    }
}

#[tokio::test]
async fn a_grpc_check_that_times_out_closes_its_connection() {
    let (listener, port) = listen().await;
    let check = Check { kind: CheckKind::Grpc, ..http("") };
    let probe = Probe::new(&check, "127.0.0.1", port).unwrap();
    let greeted = async {
        let mut stream = listener.accept().await.unwrap().0;
        stream.read_exact(&mut [0; 40]).await.unwrap();
        stream
    };
    let mut silent = tokio::select! {
        seen = probe.run() => panic!("{seen:?}"),
        stream = greeted => stream,
    };
    let closed = tokio::time::timeout(check.timeout, silent.read_to_end(&mut Vec::new())).await.is_ok();
    assert!(closed);
}
