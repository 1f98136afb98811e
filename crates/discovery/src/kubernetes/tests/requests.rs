//! Lists, watches and refusals, against a server that follows a script.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::kubernetes::Client;
use crate::kubernetes::mirror::Mirror;
use crate::kubernetes::objects::Service;

/// Each step is a part that the request must have, and the answer's status and lines. Any other request gets a 500.
async fn server(script: Vec<(&'static str, u16, Vec<Value>)>) -> (Client, NamedTempFile) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}/k8s/", listener.local_addr().unwrap())}}],
    });
    tokio::spawn(async move {
        for (part, status, lines) in script {
            let (mut stream, mut request) = (listener.accept().await.unwrap().0, String::new());
            while !request.ends_with("\r\n\r\n") {
                request.push(stream.read_u8().await.unwrap().into());
            }
            let status =
                if request.starts_with("GET /k8s/api/v1/services?") && request.contains(part) { status } else { 500 };
            let body: String = lines.iter().map(|line| format!("{line}\n")).collect();
            let answer = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nRetry-After: 7\r\n\r\n{body}");
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    (Client::new(file.path().into(), None).unwrap(), file)
}

fn object(name: &str, version: &str) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": version}})
}

fn page(names: &[&str], version: &str, next: &str) -> Vec<Value> {
    let items: Vec<_> = names.iter().map(|name| object(name, "1")).collect();
    vec![json!({"metadata": {"resourceVersion": version, "continue": next}, "items": items})]
}

#[tokio::test]
async fn a_mirror_pages_resumes_and_lists_again_only_when_it_must() {
    let event = |kind: &str, object: Value| json!({"type": kind, "object": object});
    let changes = [("ADDED", "c", "6"), ("DELETED", "a", "7"), ("MODIFIED", "other", "8"), ("BOOKMARK", "", "9")];
    let (client, _file) = server(vec![
        ("continue= ", 200, page(&["a", "other"], "5", "p/2")),
        ("continue=p%2F2", 200, page(&["b"], "5", "")),
        ("resourceVersion=5", 200, changes.map(|(kind, name, at)| event(kind, object(name, at))).into()),
        ("resourceVersion=9", 429, vec![json!({"message": "slow down"})]),
        ("resourceVersion=9", 200, vec![event("ERROR", json!({"code": 410, "message": "too old"}))]),
        ("continue= ", 200, page(&["d"], "20", "")),
        ("resourceVersion=20", 200, vec![json!("<html>")]),
    ])
    .await;
    let mirror = Mirror::new(String::new(), |service: &Service| service.metadata.name != "other");
    let mut version = None;
    for (failure, pause, names, is_live) in [
        ("", 0, "bc", true),
        ("HTTP 429: slow down", 7000, "bc", false),
        ("HTTP 410: too old", 250, "bc", false),
        ("its answer is not that of a Kubernetes API server", 250, "d", false),
    ] {
        let error = mirror.step(&client, &mut version).await.err();
        let (told, asked) = error.map(|error| (error.to_string(), error.pause(0))).unwrap_or_default();
        assert!(told.starts_with(failure) && asked == Duration::from_millis(pause), "{told}, {asked:?}");
        let copy = mirror.copy.lock();
        let found: String = copy.objects.keys().map(|key| key.1.as_str()).collect();
        assert_eq!((found.as_str(), copy.is_live), (names, is_live), "{told}");
    }
}
