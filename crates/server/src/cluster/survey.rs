//! Greetings, by which servers learn of each other, of their releases and of who is alive.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use model::calls::Call;
use rpc::Lane;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::Cluster;
use super::directory::{MAX_SERVERS, Profile};

pub(super) const GREETING_TIMEOUT: Duration = Duration::from_secs(2);
/// A silent server that is no member is greeted for this long. Its address may then be given to another's machine.
const GREET_FORMER_FOR: Duration = Duration::from_secs(30);
const REMEMBER_FORMER_FOR: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    from: Profile,
    /// The addresses of the servers that answer it.
    others: Vec<String>,
    /// The members that it has met and that have failed, for a server that has started since.
    #[serde(default)]
    failed: Vec<Profile>,
}

impl Call for Hello {
    const NAME: &'static str = "server.hello";
    type Reply = Result<Hello, String>;
}

impl Cluster {
    pub(super) fn profile(&self) -> Profile {
        let role = self.consensus.role();
        Profile {
            id: self.directory.id,
            name: self.agent.name.clone(),
            datacenter: self.agent.datacenter.clone(),
            rpc: self.directory.address.clone(),
            serf: self.agent.advertise.serf.to_string(),
            release: self.directory.release.name.to_owned(),
            level: self.directory.release.level,
            expect: self.expect,
            cluster: self.directory.pledges.cluster(),
            formed: role.membership_config.nodes().next().is_some(),
            members: role.committed_membership_config.nodes().map(|(id, _)| *id).collect(),
            leaving: self.leaving.load(Ordering::Relaxed),
        }
    }

    fn hello(&self) -> Hello {
        let known = self.directory.all();
        let others = known.iter().filter(|it| it.answers).map(|it| it.profile.rpc.clone()).collect();
        let failed = known.into_iter().filter(|it| !it.is_alive()).map(|it| it.profile);
        Hello { from: self.profile(), others, failed: failed.filter(|it| self.is_another_member(it)).collect() }
    }

    fn is_another_member(&self, Profile { id, rpc, .. }: &Profile) -> bool {
        let members = self.consensus.role().membership_config;
        *id != self.directory.id && members.get_node(id).is_some_and(|node| node.addr == *rpc)
    }

    pub(super) fn welcome(&self, Hello { from, .. }: Hello) -> Result<Hello, String> {
        let hello = self.hello();
        let ours = &hello.from;
        if from.id == ours.id && from.rpc != ours.rpc {
            return Err("it has the same ID; was the data folder copied?".into());
        }
        if from.formed && ours.formed && from.cluster.zip(ours.cluster).is_some_and(|(theirs, ours)| theirs != ours) {
            self.directory.forget(from.id);
            self.warn_now_and_then(format!("refused the server at {}, which belongs to another cluster", from.rpc));
            return Err("it belongs to another cluster; only a server with an empty data folder can join".into());
        }
        if from.id != ours.id && self.directory.introduce(from)? {
            self.news.notify_one();
        }
        Ok(hello)
    }

    /// Returns the addresses of the server that answered and of those it knows. None, if it is this one.
    pub(super) async fn greet(&self, address: &str) -> Result<Vec<String>, String> {
        let (link, hello) = (self.directory.link(address), self.hello());
        let answer = match timeout(GREETING_TIMEOUT, link.call(Lane::Calls, &hello)).await {
            Ok(Ok(Ok(answer))) => Ok(answer),
            Ok(Ok(Err(reason))) => Err(rpc::Error::Refused(reason)),
            Ok(Err(error)) => Err(error),
            Err(_) => Err(rpc::Error::Timeout(GREETING_TIMEOUT)),
        };
        let Hello { from, mut others, failed } = answer.map_err(|error| self.note_silence(address, &error))?;
        if from.id == self.directory.id {
            self.directory.miss(address);
            return Ok(Vec::new());
        }
        failed.into_iter().filter(|it| self.is_another_member(it)).for_each(|it| self.directory.hear_of_failed(it));
        others.truncate(MAX_SERVERS);
        others.push(from.rpc.clone());
        if from.rpc != address {
            self.directory.miss(address);
            self.directory.introduce(from)?;
        } else if self.directory.confirm(from.clone()) {
            tracing::info!(name = from.name, address, release = from.release, "a server answers");
        }
        Ok(others)
    }

    fn note_silence(&self, address: &str, error: &rpc::Error) -> String {
        if let Some(Profile { name, leaving: false, .. }) = self.directory.miss(address) {
            tracing::warn!(name, address, %error, "a server does not answer");
        }
        if !matches!(error, rpc::Error::Io(_) | rpc::Error::Timeout(_) | rpc::Error::Broken(_)) {
            self.warn_now_and_then(format!("cannot join the server at {address}: {error}"));
        }
        error.to_string()
    }

    /// Greets every server that is known or that these `leads` lead to.
    pub(super) async fn survey(&self, leads: Vec<String>) {
        let mut greeted = BTreeSet::from([self.directory.address.clone()]);
        let mut next: BTreeSet<_> = self.worth_greeting().into_iter().chain(leads).collect();
        while greeted.len() < MAX_SERVERS {
            next.retain(|address| greeted.insert(address.clone()));
            if next.is_empty() {
                break;
            }
            let answers = join_all(next.iter().map(|address| self.greet(address))).await;
            next = answers.into_iter().flatten().flatten().collect();
        }
        self.directory.keep_links(&greeted);
    }

    fn worth_greeting(&self) -> Vec<String> {
        let members = self.consensus.role().membership_config;
        let unmet = members.nodes().filter(|(id, _)| **id != self.directory.id && self.directory.get(**id).is_none());
        let mut addresses: Vec<_> = unmet.map(|(_, node)| node.addr.clone()).collect();
        for it in self.directory.all() {
            let is_wanted = members.nodes().next().is_none() || members.get_node(&it.profile.id).is_some();
            if is_wanted || it.answers || it.heard.elapsed() < GREET_FORMER_FOR {
                addresses.push(it.profile.rpc);
            } else if it.heard.elapsed() > REMEMBER_FORMER_FOR {
                self.directory.forget(it.profile.id);
            }
        }
        addresses
    }
}
