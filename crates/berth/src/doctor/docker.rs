//! The Docker engine.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use drivers::Fingerprint;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::Viewer;
use super::finding::{Check, Finding};

const CHECK: Check = Check("docker");

/// Only the engine can keep the drivers from answering at once.
const PATIENCE: Duration = Duration::from_secs(15);

pub type Drivers = BTreeMap<String, Fingerprint>;

pub enum Engine {
    Barred,
    Up {
        version: String,
        endpoint: String,
    },
    /// There is no socket at the default place, and the configuration names no other.
    Absent,
    /// This user may not open its socket.
    Denied(String),
    Down(String),
}

pub async fn within_patience(survey: impl Future<Output = Drivers>) -> Option<Drivers> {
    tokio::time::timeout(PATIENCE, survey).await.ok()
}

pub fn observe(client: &config::Client, drivers: Option<&Drivers>) -> Engine {
    let endpoint = client.drivers.docker.endpoint.clone();
    let refusal = endpoint.strip_prefix("unix://").and_then(|path| access(Path::new(path), AccessFlags::W_OK).err());
    match (drivers.and_then(|all| all.get("docker")), refusal) {
        _ if !client.drivers.allows("docker") => Engine::Barred,
        (Some(found), _) if found.healthy => {
            Engine::Up { version: found.attributes.get("driver.docker.version").cloned().unwrap_or_default(), endpoint }
        }
        (_, Some(Errno::ENOENT)) if endpoint == config::Docker::default().endpoint => Engine::Absent,
        (_, Some(Errno::EACCES)) => Engine::Denied(endpoint),
        (Some(found), _) => Engine::Down(found.description.clone()),
        (None, _) => Engine::Down(format!("the Docker engine at {endpoint} gave no answer in {PATIENCE:?}")),
    }
}

pub fn judge(engine: &Engine, viewer: Viewer) -> Finding {
    match engine {
        Engine::Barred => CHECK.ok("turned off by driver.allowlist or driver.denylist"),
        Engine::Up { version, endpoint } => CHECK.ok(format!("engine {version} at {endpoint}")),
        Engine::Absent => CHECK
            .note("no engine runs, so Docker jobs are not placed here")
            .fix("if they should be, install and start Docker; a running agent finds it by itself"),
        Engine::Denied(endpoint) if viewer == Viewer::Bystander => CHECK.needs_root(format!("open {endpoint}")),
        Engine::Denied(endpoint) => CHECK.warn(
            format!("this user may not open {endpoint}"),
            "run the agent as root, or add its user to the socket's group, which is as powerful as root",
        ),
        Engine::Down(cause) => {
            CHECK.warn(cause, "start Docker, 19.03 or later, or correct endpoint in the plugin \"docker\" block")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::{Status, check};
    use super::*;

    #[test]
    fn an_engine_is_missed_only_where_one_is_expected() {
        let denied = Engine::Denied("unix:///d.sock".into());
        check([judge(&Engine::Absent, Viewer::Root)], &[(Status::Note, "install")]);
        check([judge(&denied, Viewer::User)], &[(Status::Warn, "group")]);
        check([judge(&denied, Viewer::Bystander)], &[(Status::Skipped, "d.sock")]);

        let mut client = config::Client::default();
        client.drivers.docker.endpoint = "unix:///nowhere/docker.sock".into();
        check([judge(&observe(&client, None), Viewer::Root)], &[(Status::Warn, "/nowhere/docker.sock")]);
    }
}
