//! The next change to the set of servers. No clock and no I/O.

use std::time::Duration;

use model::Autopilot;

use crate::raft::ServerId;

/// A member that neither answers greetings nor takes entries for this long is dead.
const DEAD_AFTER: Duration = Duration::from_secs(15);

/// A member, or a server that has pledged itself to the cluster, as the leader sees it.
#[derive(Debug, Clone, Default)]
pub(super) struct Seat {
    pub(super) id: ServerId,
    /// Its address in the log, if it is a member.
    pub(super) logged_address: Option<String>,
    pub(super) is_voter: bool,
    pub(super) is_leader: bool,
    /// `None` while it does not answer.
    pub(super) presence: Option<Presence>,
    pub(super) missing_for: Duration,
    pub(super) is_healthy: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Presence {
    pub(super) address: String,
    pub(super) level: u32,
    pub(super) leaving: bool,
    pub(super) steady_for: Duration,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// As a learner, or with its new address.
    Record(ServerId, String),
    Promote(ServerId),
    Remove(ServerId, &'static str),
    RaiseLevel(u32),
}

/// `level` is the cluster's command level.
pub(super) fn next_step(seats: &[Seat], config: &Autopilot, level: u32) -> Option<Step> {
    let each = |step: &dyn Fn(&Seat) -> Option<Step>| seats.iter().find_map(step);
    each(&|seat| reason_to_remove(seat, seats, config).map(|reason| Step::Remove(seat.id, reason)))
        .or_else(|| each(&|seat| address_to_record(seat, level).map(|address| Step::Record(seat.id, address))))
        .or_else(|| each(&|seat| may_vote(seat, seats, config).then_some(Step::Promote(seat.id))))
        .or_else(|| common_level(seats).filter(|common| *common > level).map(Step::RaiseLevel))
}

/// Whether most of the other voters answer.
pub(super) fn can_spare(id: ServerId, seats: &[Seat]) -> bool {
    let rest = || seats.iter().filter(|seat| seat.is_voter && seat.id != id);
    2 * rest().filter(|seat| seat.presence.is_some()).count() > rest().count()
}

fn voters(seats: &[Seat]) -> usize {
    seats.iter().filter(|seat| seat.is_voter).count()
}

fn reason_to_remove(seat: &Seat, seats: &[Seat], config: &Autopilot) -> Option<&'static str> {
    let address = seat.logged_address.as_ref().filter(|_| !seat.is_leader && can_spare(seat.id, seats))?;
    let is_successor =
        |other: &Seat| !other.is_voter && other.presence.as_ref().is_some_and(|it| it.address == *address);
    let keeps_enough = !seat.is_voter || voters(seats) > config.min_quorum as usize;
    match &seat.presence {
        Some(presence) => presence.leaving.then_some("it is leaving"),
        None if seats.iter().any(is_successor) => Some("a server with another ID has its address"),
        None => (config.cleanup_dead_servers && seat.missing_for >= DEAD_AFTER && keeps_enough).then_some("it is dead"),
    }
}

fn address_to_record(seat: &Seat, level: u32) -> Option<String> {
    let presence = seat.presence.as_ref().filter(|it| !it.leaving && it.level >= level)?;
    (seat.logged_address.as_ref() != Some(&presence.address)).then(|| presence.address.clone())
}

fn may_vote(seat: &Seat, seats: &[Seat], config: &Autopilot) -> bool {
    // Two voters survive no failure, so a third can only help.
    let wait = if voters(seats) == 2 { Duration::ZERO } else { config.server_stabilization_time };
    let is_steady = seat.presence.as_ref().is_some_and(|it| !it.leaving && it.steady_for >= wait);
    seat.logged_address.is_some() && !seat.is_voter && seat.is_healthy && is_steady
}

/// `None` while a member is silent, since it may come back with any release.
fn common_level(seats: &[Seat]) -> Option<u32> {
    let members = seats.iter().filter(|seat| seat.logged_address.is_some());
    members.map(|seat| seat.presence.as_ref().map(|it| it.level)).min()?
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each server is a few words. Its ID is its place, from 1, and the first one leads.
    fn seat(id: ServerId, words: &str) -> Seat {
        let has = |word| words.split(' ').any(|it| it == word);
        let presence = Presence {
            address: if has("at-3") { "3".into() } else { id.to_string() },
            level: if has("level-0") { 0 } else { 1 + u32::from(has("level-2")) },
            leaving: has("leaving"),
            steady_for: Duration::from_secs(if has("recent") { 1 } else { 60 }),
        };
        Seat {
            id,
            logged_address: (!has("new")).then(|| if has("moved") { "old".into() } else { id.to_string() }),
            is_voter: has("voter"),
            is_leader: id == 1,
            presence: (!has("silent") && !has("dead")).then_some(presence),
            missing_for: if has("dead") { DEAD_AFTER } else { Duration::ZERO },
            is_healthy: !has("behind"),
        }
    }

    fn check(config: Autopilot, servers: &str, expected: Option<Step>) {
        let seats: Vec<_> = (1..).zip(servers.split(", ")).map(|(id, words)| seat(id, words)).collect();
        assert_eq!(next_step(&seats, &config, 1), expected, "{servers}");
    }

    fn usual() -> Autopilot {
        let server_stabilization_time = Duration::from_secs(10);
        Autopilot { cleanup_dead_servers: true, server_stabilization_time, ..Autopilot::default() }
    }

    #[test]
    fn a_server_learns_before_it_votes() {
        check(usual(), "voter, new", Some(Step::Record(2, "2".into())));
        check(usual(), "voter, new silent", None);
        check(usual(), "voter, new leaving", None);
        check(usual(), "voter, learner recent", None);
        check(usual(), "voter, learner behind", None);
        check(usual(), "voter, learner", Some(Step::Promote(2)));
        check(usual(), "voter, voter, learner recent", Some(Step::Promote(3)));
        check(usual(), "voter moved", Some(Step::Record(1, "1".into())));
    }

    #[test]
    fn removal_never_costs_the_quorum() {
        check(usual(), "voter, voter, voter silent", None);
        check(usual(), "voter, voter, voter dead", Some(Step::Remove(3, "it is dead")));
        check(Autopilot { min_quorum: 3, ..usual() }, "voter, voter, voter dead", None);
        check(Autopilot { min_quorum: 3, ..usual() }, "voter, learner dead", Some(Step::Remove(2, "it is dead")));
        check(Autopilot { cleanup_dead_servers: false, ..usual() }, "voter, voter, voter dead", None);
        check(usual(), "voter, voter leaving", Some(Step::Remove(2, "it is leaving")));
        check(usual(), "voter, voter leaving, voter silent", None);
        check(usual(), "voter leaving, voter, voter", None);
        let replaced = || Some(Step::Remove(3, "a server with another ID has its address"));
        check(Autopilot::default(), "voter, voter, voter silent, new at-3", replaced());
        check(Autopilot::default(), "voter, voter, voter silent, learner at-3", replaced());
    }

    #[test]
    fn the_level_waits_for_the_oldest_member() {
        check(usual(), "voter level-2, voter level-2, voter", None);
        check(usual(), "voter level-2, voter level-2, voter silent", None);
        check(usual(), "voter level-2, learner recent", None);
        check(usual(), "voter level-2, voter level-2", Some(Step::RaiseLevel(2)));
        check(usual(), "voter, new level-0", None);
    }
}
