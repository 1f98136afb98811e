//! Agents with certificates made on the spot, talking over loopback.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::issue::{self, Signatory, Subject};
use crate::*;

const DAY: Duration = Duration::from_hours(24);
const SERVER: &str = "server.global.nomad";
const CLIENT: &str = "client.global.nomad";

/// An authority, and a folder for what it signs.
struct Authority(TempDir);

impl Authority {
    fn new() -> Self {
        let (folder, zones) = (TempDir::new().unwrap(), ["nomad".to_owned()]);
        let made = issue::authority(Subject::default(), &zones, Timestamp::now(), 1000 * DAY).unwrap();
        fs::write(folder.path().join("ca"), made.certificate).unwrap();
        fs::write(folder.path().join("ca-key"), made.key).unwrap();
        Self(folder)
    }

    fn signatory(&self) -> Signatory {
        let [certificate, key] = ["ca", "ca-key"].map(|name| Pem::Path(self.0.path().join(name)));
        Signatory::read(&certificate, &key, Timestamp::now()).unwrap()
    }

    /// With a certificate for 90 days, made so many days ago.
    fn aged_agent(&self, name: &str, age: u32) -> config::Agent {
        let made = self.signatory().sign(&[name.to_owned()], &[], Timestamp::now() - age * DAY, 90 * DAY).unwrap();
        let file = self.0.path().join(format!("{name}-{age}"));
        fs::write(&file, made.certificate + &made.key).unwrap();
        let tls = config::Tls {
            rpc: true,
            verify_server_hostname: true,
            ca_file: Some(self.0.path().join("ca")),
            cert_file: Some(file.clone()),
            key_file: Some(file),
            ..<_>::default()
        };
        config::Agent { tls, ..<_>::default() }
    }

    fn agent(&self, name: &str) -> config::Agent {
        self.aged_agent(name, 0)
    }
}

fn with(mut config: config::Agent, change: impl FnOnce(&mut config::Tls)) -> config::Agent {
    change(&mut config.tls);
    config
}

fn transport(config: &config::Agent) -> Transport {
    Transport::new(Policy::load(config, false).unwrap())
}

/// The server's end and the caller's, or what the caller hears.
async fn connect(server: &Transport, caller: &Transport, role: Role) -> Result<(Stream, Stream), String> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, server) = (listener.local_addr().unwrap().to_string(), server.clone());
    let accepted = tokio::spawn(async move {
        loop {
            let tcp = listener.accept().await.unwrap().0;
            let Some(mut stream) = server.accept(Port::Rpc, tcp, |why| format!("{why}.").into()).await else {
                continue;
            };
            let verdict = stream.require(role).err().unwrap_or_else(|| "welcome".to_owned());
            _ = stream.write_all(verdict.as_bytes()).await;
            return stream;
        }
    });
    let (mut stream, mut answer) = (caller.dial(&address).await.map_err(|error| error.to_string())?, Vec::new());
    _ = stream.write_all(b"!").await;
    answer.reserve(1024);
    stream.read_buf(&mut answer).await.map_err(|error| error.to_string())?;
    if answer == b"welcome" { Ok((accepted.await.unwrap(), stream)) } else { Err(String::from_utf8(answer).unwrap()) }
}

#[tokio::test]
async fn a_caller_hears_why_it_is_refused() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let [server, client, cli] = [SERVER, CLIENT, "cli.global.nomad"].map(|name| ours.agent(name));
    let plain = with(client.clone(), |tls| tls.rpc = false);
    let upgrading = with(server.clone(), |tls| tls.rpc_upgrade_mode = true);
    let stranger = with(theirs.agent(CLIENT), |tls| tls.ca_file.clone_from(&server.tls.ca_file));
    let lax = with(server.clone(), |tls| tls.verify_server_hostname = false);
    for (server, caller, role, expected) in [
        (&server, &client, Role::Client, "welcome"),
        (&server, &server, Role::Server, "welcome"),
        (&upgrading, &plain, Role::Server, "welcome"),
        (&plain, &upgrading, Role::Server, "welcome"),
        (&server, &client, Role::Server, "is for client.global.nomad, and a server needs server.global.nomad"),
        (&lax, &client, Role::Server, "a server needs"),
        (&server, &cli, Role::Client, "is for cli.global.nomad, and a client needs client.global.nomad"),
        (&server, &ours.agent("client.eu.nomad"), Role::Client, "is for client.eu.nomad"),
        (&client, &client, Role::Client, "it is no server: the certificate is for client.global.nomad"),
        (&server, &stranger, Role::Client, "it does not trust the authority that signed our certificate"),
        (&theirs.agent(SERVER), &client, Role::Client, "its certificate is signed by an unknown authority"),
        (&server, &ours.aged_agent(CLIENT, 91), Role::Client, "it finds our certificate expired"),
        (&ours.aged_agent(SERVER, 91), &client, Role::Client, "its certificate expired at 2"),
        (&server, &plain, Role::Client, "the caller speaks plain text, and the server requires TLS"),
        (&plain, &client, Role::Client, "it answered in plain text"),
    ] {
        let heard = connect(&transport(server), &transport(caller), role).await.err().unwrap_or("welcome".into());
        assert!(heard.contains(expected), "{heard:?} lacks {expected:?}");
    }
}

#[tokio::test]
async fn a_reload_ends_only_the_connections_that_it_would_refuse() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let lax = with(ours.agent(SERVER), |tls| (tls.verify_server_hostname, tls.rpc_upgrade_mode) = (false, true));
    let plain = with(lax.clone(), |tls| tls.rpc = false);
    for (caller, next, expected) in [
        (ours.agent(CLIENT), ours.aged_agent(SERVER, 1), None),
        (ours.agent(CLIENT), theirs.agent(SERVER), Some("signed by an unknown authority")),
        (ours.agent("client.eu.nomad"), ours.aged_agent(SERVER, 2), Some("is for client.eu.nomad")),
        (plain, ours.aged_agent(SERVER, 3), Some("plain text is no longer allowed")),
    ] {
        let server = transport(&lax);
        let (mut accepted, _dialled) = connect(&server, &transport(&caller), Role::Client).await.unwrap();
        server.adopt(Policy::load(&next, true).unwrap());
        match (accepted.read_u8().await, expected) {
            (Ok(b'!'), None) => {}
            (Err(error), Some(expected)) if error.to_string().contains(expected) => {}
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn an_agent_is_told_what_is_wrong_with_its_own_files() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let foreign = theirs.agent(CLIENT).tls;
    for (config, expected) in [
        (ours.aged_agent(CLIENT, 59), ""),
        (ours.aged_agent(CLIENT, 61), r#"the certificate "CN=client.global.nomad" in tls.cert_file expires at"#),
        (ours.aged_agent(CLIENT, 91), "the certificate expired at"),
        (ours.agent("cli.global.nomad"), "a client needs client.global.nomad"),
        (
            with(ours.agent(CLIENT), |tls| tls.ca_file = foreign.ca_file),
            "will refuse this one: its certificate is signed",
        ),
        (with(ours.agent(CLIENT), |tls| tls.key_file = foreign.key_file), "the key does not match the certificate"),
        (with(ours.agent(CLIENT), |tls| tls.key_file = tls.ca_file.clone()), "no unencrypted PEM private key"),
    ] {
        let told = Policy::load(&config, false)
            .map_or_else(|it| it.to_string(), |it| it.concerns(Timestamp::now()).join("\n"));
        assert!(told.contains(expected) && told.is_empty() == expected.is_empty(), "{told:?} lacks {expected:?}");
    }
}

#[test]
fn an_authority_signs_only_proper_names_in_its_zones() {
    let signatory = Authority::new().signatory();
    let sign =
        |name: &str| signatory.sign(&[name.to_owned()], &[[10, 0, 0, 1].into()], Timestamp::UNIX_EPOCH + DAY, DAY);
    let refusal = |name| sign(name).err().unwrap().to_string();
    assert_eq!(refusal("a b.nomad"), r#""a b.nomad" is no valid server name"#);
    assert_eq!(refusal("xnomad"), r#"the authority may sign only names within nomad, and not "xnomad""#);
    let bytes = sign("*.a.nomad").unwrap().certificate.into();
    let read = Certificate::read(&Pem::Inline { name: String::new(), bytes }).unwrap();
    let seen = format!("{} {:?} {:?} {}", read.subject, read.dns_names, read.ip_addresses, read.not_after);
    assert_eq!(seen, r#"CN=*.a.nomad ["*.a.nomad"] [10.0.0.1] 1970-01-03T00:00:00Z"#);
}
