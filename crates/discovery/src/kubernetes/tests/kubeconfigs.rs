//! Kubeconfigs as tools write them, and as people edit them.

use std::fs;
use std::path::Path;

use tls::Pem;

use crate::kubernetes::kubeconfig::{load, parse};

fn file(cluster: &str, user: &str) -> String {
    format!(
        "current-context: a\n\
         contexts:\n- {{name: a, context: {{cluster: a, user: u}}}}\n- {{name: b, context: {{cluster: b}}}}\n\
         clusters:\n- {{name: b, cluster: {{server: 'http://b/k8s'}}}}\n- {{name: a, cluster: {{{cluster}}}}}\n\
         users:\n- {{name: other, user: {{exec: {{command: aws}}}}}}\n- {{name: u, user: {{{user}}}}}\n"
    )
}

const SERVER: &str = "server: 'https://a:6443'";

#[test]
fn a_context_chooses_the_server_and_the_user() {
    let text = file(SERVER, "token: secret, exec: null");
    let [a, b] = [None, Some("b")].map(|context| parse(&text, Path::new("/k"), context).unwrap());
    assert!(!format!("{a:?}").contains("secret"));
    assert_eq!((a.server.as_str(), a.authorization.unwrap().as_bytes()), ("https://a:6443/", &b"Bearer secret"[..]));
    assert_eq!((b.server.as_str(), b.authorization), ("http://b/k8s", None));
}

#[test]
fn certificates_are_inline_or_beside_the_file() {
    let cluster =
        format!("{SERVER}, certificate-authority: ca.pem, tls-server-name: k8s, insecure-skip-tls-verify: true");
    let text = file(&cluster, "client-certificate: /c.pem, client-key: unused, client-key-data: 'a2 V5'");
    let key = Pem::Inline { name: "client-key-data".into(), bytes: b"key".into() };
    let expected = tls::Outbound {
        authorities: vec![Pem::Path("/k/ca.pem".into())],
        identity: Some((Pem::Path("/c.pem".into()), key)),
        server_name: Some("k8s".into()),
        skip_verify: true,
    };
    assert_eq!(parse(&text, Path::new("/k"), None).unwrap().tls, expected);
}

#[test]
fn files_from_windows_are_read_and_the_token_file_wins() {
    let folder = tempfile::tempdir().unwrap();
    let text = format!("\u{feff}{}", file(SERVER, "token: old, tokenFile: token").replace('\n', "\r\n"));
    fs::write(folder.path().join("config"), text).unwrap();
    fs::write(folder.path().join("token"), "\u{feff}new\r\n").unwrap();
    assert_eq!(load(&folder.path().join("config"), None).unwrap().authorization.unwrap(), "Bearer new");
}

#[test]
fn refusals_name_the_cause() {
    for (text, expected) in [
        (String::new(), "it has no current-context"),
        ("a: [".into(), "it is not valid YAML"),
        ("- ".repeat(10_000), "it is not valid YAML: it nests too deeply"),
        ("a: &a [x]\nb: &b [*a, *a]".into(), "it is not valid YAML: an anchor holds an alias"),
        ("a: &a [x]\nb: *a\ncurrent-context: z".into(), "it has no context \"z\""),
        (file(SERVER, "").replace("user: u", "user: v"), "it has no user \"v\""),
        (file(SERVER, "exec: {command: aws}"), "Berth does not support `exec`"),
        (file(SERVER, "auth-provider: {name: oidc}"), "Berth does not support `auth-provider`"),
        (file("proxy-url: 'http://p'", ""), "Berth does not support `proxy-url`"),
        (file("server: 'a:6443'", ""), "`server` must be an https://"),
        (file("server: 'https://u:p@a'", ""), "`server` must be an https://"),
        (file(SERVER, "client-key: k"), "`client-certificate` and `client-key` go together"),
        (file(SERVER, "client-key-data: '%'"), "`client-key-data` is not base64"),
        (file(SERVER, "token: \"a\\nb\""), "`token` must be one line"),
        (file(SERVER, "token: 123"), "`token` must be text"),
        (file(SERVER, "tokenFile: gone"), "cannot read /nowhere/gone"),
    ] {
        let found = parse(&text, Path::new("/nowhere"), None).unwrap_err().to_string();
        assert!(found.starts_with(expected), "{found}");
    }
}
