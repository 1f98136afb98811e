//! How a server without a log comes by a cluster.
//!
//! It joins one if any server that it can reach has one. Otherwise the server with the lowest ID founds one, once
//! `bootstrap_expect` are there and every one of them has pledged itself to it. Since a server makes one pledge, two
//! founders with a server in common cannot both succeed.

use std::sync::Arc;

use futures_util::future::join_all;
use model::calls::Call;
use rpc::Lane;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::directory::Profile;
use super::pledge::Pledge;
use super::survey::GREETING_TIMEOUT;
use super::{Cluster, ClusterId};
use crate::Error;
use crate::raft::ServerId;

#[derive(Serialize, Deserialize)]
pub(super) struct AskPledge {
    of: ServerId,
    pledge: Pledge,
}

impl Call for AskPledge {
    const NAME: &'static str = "server.pledge";
    type Reply = bool;
}

#[derive(Debug, PartialEq)]
enum Choice {
    Join(ClusterId),
    Found,
    /// Until another server acts.
    Defer,
    Wait(String),
}

/// For a server without a pledge. `others` are those that answer.
fn choose(own: &Profile, others: &[Profile]) -> Choice {
    if let Some(formed) = others.iter().find(|other| other.formed) {
        return formed.cluster.map_or(Choice::Defer, Choice::Join);
    }
    if own.expect == 0 {
        return Choice::Wait("bootstrap_expect is not set, so this server waits to join a cluster".into());
    }
    // A server that needs no other founds its cluster, and the rest then join it.
    let differs = |other: &&Profile| own.expect > 1 && ![0, own.expect].contains(&other.expect);
    if let Some(Profile { name, expect, .. }) = others.iter().find(differs) {
        return Choice::Wait(format!("bootstrap_expect is {} here, but {expect} on server {name}", own.expect));
    }
    if others.len() + 1 < own.expect as usize {
        return Choice::Wait(format!("{} of {} expected servers are there", others.len() + 1, own.expect));
    }
    let goes_first = |other: &Profile| other.cluster.is_some() || (other.expect == own.expect && other.id < own.id);
    if others.iter().any(goes_first) { Choice::Defer } else { Choice::Found }
}

/// For a server without a log. `known` are all that it has met, and `answering` those of them that answer.
fn is_void(pledge: &Pledge, known: &[Profile], answering: &[Profile]) -> bool {
    let is_of_it = |other: &Profile| other.cluster == Some(pledge.cluster);
    match &pledge.founder {
        Some(founder) => answering.iter().any(|other| other.rpc == *founder && !is_of_it(other)),
        // A silent server may come back with its log. One that an empty server has replaced is no longer known.
        None => !known.iter().any(|other| other.formed && is_of_it(other)),
    }
}

impl Cluster {
    /// Before anything is served. A server that expects no other and looks for none founds its cluster at once.
    pub(crate) async fn prepare(&self) -> Result<(), Error> {
        if self.profile().formed {
            return Ok(());
        }
        // No other server depends on a pledge that none has asked for.
        if let Some(pledge) = self.directory.pledges.current().filter(|pledge| pledge.founder.is_none()) {
            self.directory.pledges.withdraw(pledge).await?;
        }
        let is_alone = self.expect == 1 && !self.join.has_addresses();
        if is_alone { self.found(&[]).await } else { Ok(()) }
    }

    /// `pledge` is from before the survey, so that what its founder has said since is about this very pledge.
    pub(super) async fn seek_cluster(&self, pledge: Option<Pledge>) -> Result<(), Error> {
        let (own, pledges) = (self.profile(), &self.directory.pledges);
        if own.formed {
            return Ok(());
        }
        let met = self.directory.all();
        let others: Vec<_> = met.iter().filter(|it| it.answers).map(|it| it.profile.clone()).collect();
        if let Some(pledge) = pledge {
            let known: Vec<_> = met.into_iter().map(|it| it.profile).collect();
            return if is_void(&pledge, &known, &others) { pledges.withdraw(pledge).await } else { Ok(()) };
        }
        match choose(&own, &others) {
            Choice::Join(cluster) => {
                pledges.make(Pledge::to(cluster)).await?;
                self.news.notify_one();
            }
            Choice::Found => self.found(&others).await?,
            Choice::Defer => {}
            Choice::Wait(reason) => self.warn_now_and_then(format!("no cluster yet: {reason}")),
        }
        Ok(())
    }

    async fn found(&self, others: &[Profile]) -> Result<(), Error> {
        let (own, pledges) = (Pledge::to(rand::random()), &self.directory.pledges);
        if !pledges.make(own.clone()).await? {
            return Ok(());
        }
        let theirs = Pledge { founder: Some(self.directory.address.clone()), ..own.clone() };
        if join_all(others.iter().map(|other| self.ask_pledge(other, theirs.clone()))).await.contains(&false) {
            return pledges.withdraw(own).await;
        }
        tracing::info!(servers = others.len() + 1, "founding a cluster");
        let mut founders = vec![(self.directory.id, self.directory.address.clone())];
        founders.extend(others.iter().map(|other| (other.id, other.rpc.clone())));
        self.consensus.found(founders).await
    }

    async fn ask_pledge(&self, of: &Profile, pledge: Pledge) -> bool {
        let (link, call) = (self.directory.link(&of.rpc), AskPledge { of: of.id, pledge });
        matches!(timeout(GREETING_TIMEOUT, link.call(Lane::Calls, &call)).await, Ok(Ok(true)))
    }

    pub(super) async fn answer_founder(self: Arc<Self>, AskPledge { of, pledge }: AskPledge) -> bool {
        let own = self.profile();
        // The founder may not be able to see the cluster that this server is about to join.
        if of != own.id || own.formed || self.directory.all().iter().any(|it| it.answers && it.profile.formed) {
            return false;
        }
        let made = self.directory.pledges.make(pledge).await;
        made.inspect_err(|error| self.warn_now_and_then(format!("cannot form a cluster: {error}"))).unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fresh(id: ServerId, expect: u32) -> Profile {
        Profile { id, name: format!("s{id}"), expect, ..Profile::default() }
    }

    #[test]
    fn a_pledge_ends_only_when_its_cluster_is_known_to_be_gone() {
        let at_a = |cluster, formed| vec![Profile { rpc: "a".into(), cluster, formed, ..fresh(1, 3) }];
        for (founder, known, answers, expected) in [
            (None, at_a(Some(7), true), true, false),
            (None, at_a(Some(7), true), false, false),
            (None, at_a(Some(7), false), true, true),
            (None, at_a(None, false), true, true),
            (Some("a"), at_a(Some(7), false), true, false),
            (Some("a"), at_a(None, false), false, false),
            (Some("a"), at_a(None, false), true, true),
            (Some("b"), at_a(None, false), true, false),
        ] {
            let pledge = Pledge { cluster: 7, founder: founder.map(Into::into) };
            let answering = if answers { known.as_slice() } else { &[] };
            assert_eq!(is_void(&pledge, &known, answering), expected, "{pledge:?} among {known:?}");
        }
    }

    #[test]
    fn only_the_lowest_of_enough_like_minded_servers_founds() {
        let wait = |reason: &str| Choice::Wait(reason.into());
        let pledged = |id| Profile { cluster: Some(7), ..fresh(id, 3) };
        let formed = |id| Profile { formed: true, ..pledged(id) };
        for (own, others, expected) in [
            (fresh(1, 3), vec![fresh(2, 3), fresh(3, 3)], Choice::Found),
            (fresh(1, 3), vec![fresh(2, 3), fresh(3, 3), fresh(4, 3)], Choice::Found),
            (fresh(2, 3), vec![fresh(1, 3), fresh(3, 3)], Choice::Defer),
            (fresh(2, 3), vec![fresh(1, 0), fresh(3, 3)], Choice::Found),
            (fresh(1, 3), vec![fresh(2, 3)], wait("2 of 3 expected servers are there")),
            (fresh(1, 3), vec![fresh(2, 3), fresh(3, 5)], wait("bootstrap_expect is 3 here, but 5 on server s3")),
            (fresh(1, 3), vec![fresh(2, 3), pledged(3)], Choice::Defer),
            (fresh(1, 3), vec![fresh(2, 3), fresh(3, 3), formed(4)], Choice::Join(7)),
            (fresh(1, 1), vec![formed(2)], Choice::Join(7)),
            (fresh(2, 1), vec![fresh(1, 3)], Choice::Found),
            (fresh(2, 1), vec![fresh(1, 1)], Choice::Defer),
            (fresh(1, 0), vec![], wait("bootstrap_expect is not set, so this server waits to join a cluster")),
        ] {
            assert_eq!(choose(&own, &others), expected, "{own:?} among {others:?}");
        }
    }
}
