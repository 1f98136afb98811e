//! The leader's care of the membership: it gathers what autopilot needs to know, and does what that decides.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use model::Autopilot;
use state::Command;

use super::Cluster;
use super::autopilot::{Presence, Seat, Step, next_step};
use super::directory::Acquaintance;
use super::pledge::Pledge;
use crate::Error;
use crate::feed::Feed;
use crate::raft::{Consensus, Progress, ServerId};

const INTERVAL: Duration = Duration::from_millis(250);
/// How long a live server stays out after an operator has removed it.
const EXILE: Duration = Duration::from_mins(1);
/// A member that has taken an entry this lately is there, even if it is too busy for greetings.
const RECENTLY: Duration = Duration::from_secs(2);

impl Cluster {
    /// For a leader that has lost its pledge. The others take the new one if they have lost theirs too.
    pub(crate) async fn name_cluster(&self) -> Result<(), Error> {
        self.directory.pledges.make(Pledge::to(rand::random())).await.map(drop)
    }

    pub(crate) async fn steer(&self, leader: &Consensus, feed: &Feed) -> Infallible {
        let mut missing = BTreeMap::new();
        loop {
            match self.take_step(leader, feed, &mut missing).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => self.warn_now_and_then(format!("cannot change the set of servers: {error}")),
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Returns whether there was one to take.
    async fn take_step(
        &self,
        leader: &Consensus,
        feed: &Feed,
        missing: &mut BTreeMap<ServerId, Instant>,
    ) -> Result<bool, Error> {
        let mut exiled = self.changing.lock().await;
        exiled.retain(|_, since| since.elapsed() < EXILE);
        leader.finish_change().await?;
        let (config, level) = {
            let state = feed.state();
            (*state.autopilot(), state.command_level())
        };
        let mut seats = self.seats(&config, missing);
        seats.retain(|seat| seat.logged_address.is_some() || !exiled.contains_key(&seat.id));
        for Presence { address, .. } in seats.iter().flat_map(|seat| &seat.presence).filter(|it| it.level < level) {
            self.warn_now_and_then(format!("the server at {address} is too old for command level {level}; upgrade it"));
        }
        let Some(step) = next_step(&seats, &config, level) else { return Ok(false) };
        match step {
            Step::Record(id, address) => {
                tracing::info!(server = self.name_of(id), address, "recording a server");
                leader.record(id, address).await?;
            }
            Step::Promote(id) => {
                tracing::info!(server = self.name_of(id), "giving a server the vote");
                leader.promote(id).await?;
            }
            Step::Remove(id, reason) => {
                tracing::info!(server = self.name_of(id), "removing a server: {reason}");
                leader.remove(id).await?;
            }
            Step::RaiseLevel(level) => {
                tracing::info!("all servers know command level {level}");
                leader.write(Command::RaiseLevel(level)).await?;
            }
        }
        Ok(true)
    }

    /// `missing` holds since when each member has been missed, and is kept up to date.
    pub(super) fn seats(&self, config: &Autopilot, missing: &mut BTreeMap<ServerId, Instant>) -> Vec<Seat> {
        let (members, progress) = (self.consensus.role().membership_config, self.consensus.progress());
        let (known, cluster) = (self.everyone(), self.directory.pledges.cluster());
        let pledged = known.iter().filter(|it| it.answers && it.profile.cluster == cluster);
        let present: BTreeMap<_, _> = pledged.map(|it| (it.profile.id, presence(it))).collect();
        let is_missed = |id: &ServerId| {
            !present.contains_key(id) && progress.get(id).and_then(|it| it.silence).is_none_or(|it| it > RECENTLY)
        };
        let missed = members.nodes().map(|(id, _)| *id).filter(is_missed);
        *missing = missed.map(|id| (id, missing.get(&id).copied().unwrap_or_else(Instant::now))).collect();

        let ids: BTreeSet<_> = members.nodes().map(|(id, _)| id).chain(present.keys()).copied().collect();
        let seat = |id| Seat {
            id,
            logged_address: members.get_node(&id).map(|node| node.addr.clone()),
            is_voter: members.voter_ids().any(|voter| voter == id),
            is_leader: id == self.directory.id,
            presence: present.get(&id).cloned(),
            missing_for: missing.get(&id).map(Instant::elapsed).unwrap_or_default(),
            is_healthy: present.contains_key(&id) && progress.get(&id).is_some_and(|it| keeps_up(it, config)),
        };
        ids.into_iter().map(seat).collect()
    }
}

fn presence(Acquaintance { profile, since, .. }: &Acquaintance) -> Presence {
    Presence {
        address: profile.rpc.clone(),
        level: profile.level,
        leaving: profile.leaving,
        steady_for: since.elapsed(),
    }
}

fn keeps_up(progress: &Progress, config: &Autopilot) -> bool {
    let is_prompt = progress.silence.is_some_and(|silence| silence <= config.last_contact_threshold);
    is_prompt && progress.matched.is_some() && progress.behind <= config.max_trailing_logs
}
