//! The node's dealings with Consul: whether it has one, and the services that it keeps there.
//!
//! A runner only asks for a pass when its services change. The `keeper` reads what every runner offers, and compares.

mod keeper;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use discovery::consul::{Client, Refusals};
use model::{Feature, Labels, NodeInfo};
use tokio::sync::watch;

use self::keeper::Keeper;
use crate::context::Context;
use crate::error::StartError;
use crate::store::format;

/// Jobs ask for a recent Consul by a constraint, and are to run unchanged where Berth stands in for it.
const BUILTIN_VERSION: &str = "1.22.0";

/// How long an agent that starts or exits waits for Consul.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Consul {
    pub builtin: bool,
    /// For templates. They have connections of their own, so that none takes the one that keeps the services.
    pub reader: Option<Client>,
    writer: Option<Client>,
    is_expected: bool,
    /// `None` until Consul has answered. They are kept in `file`, so no outage takes them away.
    pub attributes: watch::Sender<Option<Labels>>,
    file: PathBuf,
    /// Counts the requests for a pass.
    asked: watch::Sender<u64>,
    pub progress: watch::Sender<Progress>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Progress {
    /// The last request for which a pass has been tried.
    pub served: u64,
    pub refusals: Refusals,
}

impl Consul {
    pub fn new(agent: &config::Agent, state_dir: &Path) -> Result<Self, StartError> {
        let (settings, file) = (&agent.consul, state_dir.join("consul"));
        let anonymous = config::Consul { token: None, token_file: None, ..settings.clone() };
        let attributes = if settings.builtin { Some(builtin_attributes(agent)) } else { format::read(&file)? };
        Ok(Self {
            builtin: settings.builtin,
            reader: Client::new(if settings.templates_use_token { settings } else { &anonymous })?,
            writer: Client::new(settings)?,
            is_expected: settings.is_expected,
            attributes: watch::Sender::new(attributes),
            file,
            asked: <_>::default(),
            progress: <_>::default(),
        })
    }

    pub fn describe(&self, info: &mut NodeInfo) {
        if let Some(attributes) = &*self.attributes.borrow() {
            info.attributes.extend(attributes.clone());
            info.features.insert(Feature::Consul.to_string());
        }
    }

    /// Returns what [`Progress::served`] will reach.
    pub fn ask_for_pass(&self) -> u64 {
        self.asked.send_modify(|count| *count += 1);
        *self.asked.borrow()
    }

    /// Gives the last changes a moment to reach Consul.
    pub async fn flush(&self) {
        if self.writer.is_some() && self.attributes.borrow().is_some() {
            let (ticket, mut progress) = (self.ask_for_pass(), self.progress.subscribe());
            let _ = tokio::time::timeout(PATIENCE, progress.wait_for(|progress| progress.served >= ticket)).await;
        }
    }
}

/// Looks for Consul before the node first describes itself. What it returns is to run once the roster is restored.
pub async fn find(context: &Arc<Context>) -> impl Future<Output = ()> + use<> {
    let mut keeper = context.consul.writer.clone().map(|client| Keeper::new(context.clone(), client));
    if let Some(keeper) = &mut keeper {
        // The first pass tries again, and tells of a failure.
        let _ = tokio::time::timeout(PATIENCE, keeper.identify()).await;
    }
    async move {
        if let Some(keeper) = keeper {
            keeper.run().await;
        }
    }
}

fn builtin_attributes(agent: &config::Agent) -> Labels {
    let attributes = [
        ("consul.version", BUILTIN_VERSION),
        ("consul.sku", "berth"),
        ("consul.server", "false"),
        ("consul.connect", "false"),
        ("consul.datacenter", &agent.datacenter),
        (discovery::consul::NAME_ATTRIBUTE, &agent.name),
    ];
    attributes.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Never written again.
    const FIXTURE: &[u8] = b"\x82\xa7version\x01\xa4body\x81\xaeconsul.version\xa51.7.3";

    #[test]
    fn a_node_has_consul_if_it_ever_answered_or_is_built_in() {
        let (folder, mut agent) = (tempfile::tempdir().unwrap(), config::Agent::default());
        let version = |agent: &config::Agent| {
            let mut info = NodeInfo::default();
            Consul::new(agent, folder.path()).unwrap().describe(&mut info);
            info.features.contains("consul").then(|| info.attributes["consul.version"].clone())
        };
        assert_eq!(version(&agent), None);
        std::fs::write(folder.path().join("consul"), FIXTURE).unwrap();
        assert_eq!(version(&agent).as_deref(), Some("1.7.3"));
        agent.consul.builtin = true;
        assert_eq!(version(&agent).as_deref(), Some(BUILTIN_VERSION));
    }
}
