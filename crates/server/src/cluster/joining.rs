//! The addresses that a server is given to join, and the rounds in which it looks after its place in the cluster.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use config::Endpoint;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::Cluster;
use super::directory::MAX_SERVERS;
use super::survey::GREETING_TIMEOUT;
use crate::Error;

const ROUND: Duration = Duration::from_secs(1);
/// The least time between two rounds, however much news there is.
const MIN_GAP: Duration = Duration::from_millis(50);
const LEAVE_PATIENCE: Duration = Duration::from_secs(5);

/// What came of greeting some addresses.
#[derive(Default)]
struct Attempt {
    /// How many of them answered.
    answered: usize,
    leads: Vec<String>,
    failures: Vec<String>,
}

impl Cluster {
    /// Ends only if the server is to give up, as `start_join` and `retry_max` have it.
    pub(crate) async fn run(self: Arc<Self>) -> Error {
        let Attempt { answered, mut leads, failures } = self.attempt(&self.join.start).await;
        if answered == 0 && !failures.is_empty() {
            return Error::CannotJoin(failures.join("; "));
        }
        let (began, mut has_answer) = (Instant::now(), self.join.retry.is_empty());
        let limit = self.join.retry_max.map(|count| self.join.retry_interval.saturating_mul(count));
        loop {
            // Without a leader, the others may have new addresses.
            if !has_answer || self.consensus.leader().is_none() {
                let attempt = self.attempt(&self.join.retry).await;
                has_answer |= attempt.answered > 0 || !self.directory.peers().is_empty();
                if attempt.answered == 0 && !attempt.failures.is_empty() {
                    let failures = attempt.failures.join("; ");
                    if !has_answer && limit.is_some_and(|limit| began.elapsed() >= limit) {
                        return Error::CannotJoin(format!("retry_max is used up: {failures}"));
                    }
                    self.warn_now_and_then(format!("no address of retry_join answers: {failures}"));
                }
                leads.extend(attempt.leads);
            }
            let pledge = self.directory.pledges.current();
            self.survey(std::mem::take(&mut leads)).await;
            if let Err(error) = self.seek_cluster(pledge).await {
                self.warn_now_and_then(format!("cannot form a cluster: {error}"));
            }
            sleep(MIN_GAP).await;
            timeout(ROUND, self.news.notified()).await.ok();
        }
    }

    /// Returns how many of the addresses answered, and why the others did not.
    pub(crate) async fn join(&self, addresses: &[Endpoint]) -> (usize, Vec<String>) {
        let Attempt { answered, leads, failures } = self.attempt(addresses).await;
        self.survey(leads).await;
        self.news.notify_one();
        (answered, failures)
    }

    async fn attempt(&self, addresses: &[Endpoint]) -> Attempt {
        let mut attempt = Attempt::default();
        for (address, answer) in addresses.iter().zip(join_all(addresses.iter().map(|it| self.greet_all(it))).await) {
            match answer {
                Ok(leads) => {
                    attempt.answered += 1;
                    attempt.leads.extend(leads);
                }
                Err(reason) => attempt.failures.push(format!("{address}: {reason}")),
            }
        }
        attempt
    }

    /// One name may stand for all servers.
    async fn greet_all(&self, name: &Endpoint) -> Result<Vec<String>, String> {
        let found = timeout(GREETING_TIMEOUT, tokio::net::lookup_host(name.to_string())).await;
        let found = found.map_err(|_| "the name's lookup timed out")?.map_err(|error| error.to_string())?;
        let addresses: Vec<_> = found.take(MAX_SERVERS).map(|address| address.to_string()).collect();
        let answers = join_all(addresses.iter().map(|address| self.greet(address))).await;
        if let Some(Err(reason)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
            return Err(reason.clone());
        }
        Ok(answers.into_iter().flatten().flatten().collect())
    }

    /// Asks to be removed, and waits until another server says that it has been. The last voter stays.
    pub(crate) async fn leave(&self) {
        let (id, members) = (self.directory.id, self.consensus.role().membership_config);
        if members.get_node(&id).is_none() || members.voter_ids().all(|voter| voter == id) {
            return;
        }
        self.leaving.store(true, Ordering::Relaxed);
        self.consensus.hand_over().await;
        let is_out = |members: &std::collections::BTreeSet<_>| !members.is_empty() && !members.contains(&id);
        let removed = async {
            while !self.directory.all().iter().any(|it| it.answers && is_out(&it.profile.members)) {
                self.news.notify_one();
                sleep(MIN_GAP).await;
            }
        };
        match timeout(LEAVE_PATIENCE, removed).await {
            Ok(()) => tracing::info!("this server has left the cluster"),
            Err(_) => tracing::warn!("the leader has not removed this server, which will be shown as failed"),
        }
    }
}
