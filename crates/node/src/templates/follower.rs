//! Keeps one task's files in step with their data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use model::{ChangeMode, Labels, Task, TaskEvent, TemplateWait, Timestamp};
use template::Query;
use tokio::sync::{mpsc, oneshot, watch};

use super::feeds::{self, Fed};
use super::file::{Answers, Attempt, File};
use super::{Board, Start, Subject, TemplateError, consul, peers, vault};
use crate::context::{blocking, now};
use crate::life::{Digests, event};

/// A wait shorter than this is not worth an event.
const TELL_OF_WAIT_AFTER: Duration = Duration::from_secs(1);

/// The event that fails the task.
type Result<T> = std::result::Result<T, TaskEvent>;

struct Follower {
    subject: Subject,
    board: Arc<Board>,
    entries: Vec<Entry>,
    feeds: BTreeMap<Query, watch::Receiver<Fed>>,
    /// The run that waits for its files.
    starting: Option<oneshot::Sender<Labels>>,
    /// What was last said about waiting, and when to look at that again.
    told: String,
    tell_at: Option<Timestamp>,
}

struct Entry {
    file: Arc<File>,
    queries: BTreeSet<Query>,
    missing: BTreeSet<Query>,
    stale: Option<Stale>,
}

/// The first and the last change since a file was rendered.
#[derive(Clone, Copy)]
struct Stale {
    first: Timestamp,
    last: Timestamp,
}

impl Stale {
    /// After `min` without a change, or `max` in all.
    fn due(self, wait: Option<TemplateWait>) -> Timestamp {
        let min = wait.and_then(|wait| wait.min).unwrap_or_default();
        let max = wait.and_then(|wait| wait.max).unwrap_or(min.saturating_mul(4));
        (self.last + min).min(self.first + max)
    }
}

impl Entry {
    fn touch(&mut self) {
        let last = now();
        self.stale = Some(Stale { first: self.stale.map_or(last, |stale| stale.first), last });
    }
}

pub fn run(
    subject: Subject,
    spec: &Task,
    board: Arc<Board>,
    mut starts: mpsc::Receiver<Start>,
    is_running: bool,
) -> impl Future<Output = ()> + use<> {
    let entry = |spec: &model::Template| Entry {
        file: Arc::new(File::new(spec.clone())),
        queries: BTreeSet::new(),
        missing: BTreeSet::new(),
        stale: is_running.then(|| Stale { first: Timestamp::default(), last: Timestamp::default() }),
    };
    let mut follower = Follower {
        subject,
        board,
        entries: spec.templates.iter().map(entry).collect(),
        feeds: BTreeMap::new(),
        starting: None,
        told: String::new(),
        tell_at: None,
    };
    async move {
        loop {
            if let Err(failure) = follower.turn(&mut starts).await {
                // Before the run that waits is let go, so that the runner knows why it was.
                return follower.board.post(|posts| posts.failure = Some(failure));
            }
        }
    }
}

impl Follower {
    async fn turn(&mut self, starts: &mut mpsc::Receiver<Start>) -> Result<()> {
        for index in 0..self.entries.len() {
            if self.due(index).is_some_and(|due| due <= now()) {
                self.render(index).await?;
            }
        }
        self.drop_unused_feeds();
        self.let_start().await?;
        self.tell_of_waiting();

        let wake = (0..self.entries.len()).filter_map(|index| self.due(index)).chain(self.tell_at).min();
        tokio::select! {
            Some(start) = starts.recv() => self.expect(start).await?,
            Some(query) = next_change(&mut self.feeds) => self.take_changes(query),
            () = tokio::time::sleep(wake.unwrap_or_default().since(now())), if wake.is_some() => {}
            else => std::future::pending().await,
        }
        Ok(())
    }

    fn digests(&self, index: usize) -> Option<Digests> {
        self.board.posts.lock().rendered.files.get(&index).copied()
    }

    /// `wait` holds back only changes, and never a start.
    fn due(&self, index: usize) -> Option<Timestamp> {
        let Entry { file, stale, .. } = &self.entries[index];
        let is_written = self.digests(index).is_some();
        let stale = stale.filter(|_| !(is_written && file.spec.once))?;
        Some(stale.due(file.spec.wait.filter(|_| is_written && self.starting.is_none())))
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        index: usize,
        work: impl FnOnce(&File, &Subject) -> std::result::Result<T, TemplateError> + Send + 'static,
    ) -> Result<T> {
        let (file, subject) = (self.entries[index].file.clone(), self.subject.clone());
        let _turn = self.subject.context.feeds.renderings.acquire().await;
        blocking(move || work(&file, &subject)).await.map_err(|error| self.entries[index].file.failure(error))
    }

    /// A file from an earlier run will do, so that a task can restart while the servers are away.
    async fn expect(&mut self, Start { subject, afresh, ready }: Start) -> Result<()> {
        (self.subject, self.starting) = (subject, Some(ready));
        for index in 0..self.entries.len() {
            if self.digests(index).is_some() && (afresh || !self.on_disk(index, File::exists).await?) {
                self.board.post(|posts| _ = posts.rendered.files.remove(&index));
            }
            self.entries[index].touch();
        }
        Ok(())
    }

    async fn let_start(&mut self) -> Result<()> {
        if self.starting.is_none() || (0..self.entries.len()).any(|index| self.digests(index).is_none()) {
            return Ok(());
        }
        let mut variables = Labels::new();
        for index in 0..self.entries.len() {
            if self.entries[index].file.spec.env {
                variables.extend(self.on_disk(index, File::variables).await?);
            }
        }
        // The new run finds every change so far.
        self.board.post(|posts| posts.rendered.untold = None);
        let _ = self.starting.take().map(|ready| ready.send(variables));
        Ok(())
    }

    async fn render(&mut self, index: usize) -> Result<()> {
        let (Subject { alloc, task, .. }, before) = (&self.subject, self.digests(index));
        let known = |(query, feed): (&Query, &watch::Receiver<Fed>)| match &*feed.borrow() {
            Fed::Known(answer) if before.is_none() && peers::lacks_own_instance(alloc, task, query, answer) => None,
            Fed::Known(answer) => Some((query.clone(), answer.clone())),
            Fed::Unknown(_) => None,
        };
        let answers: Answers = self.feeds.iter().filter_map(known).collect();
        // The task's settings may refer to these variables, and a driver may quote its settings.
        if let Some(wallet) = self.subject.wallet.as_ref().filter(|_| self.entries[index].file.spec.env) {
            wallet.keep_secret(index, vault::secrets_in(&answers));
        }
        let Attempt { mut queries, result } =
            self.on_disk(index, move |file, subject| file.render(subject, &answers, before)).await?;
        if queries.iter().any(Query::is_of_services) {
            self.board.post(|posts| posts.rendered.follows_services = true);
        }

        let entry = &mut self.entries[index];
        let spec = &entry.file.spec;
        if let Ok(digests) = result {
            let has_changed = before.is_some_and(|before| before.content != digests.content);
            self.board.post(|posts| {
                posts.rendered.files.insert(index, digests);
                if has_changed && spec.change_mode != ChangeMode::Noop {
                    posts.rendered.announce(index, now() + spec.splay.mul_f64(rand::random()));
                }
            });
            queries.retain(|_| !spec.once);
        }
        for query in &queries {
            if !self.feeds.contains_key(query) {
                let feed = feeds::subscribe(&self.subject, query);
                self.feeds.insert(query.clone(), feed.map_err(|error| entry.file.failure(error))?);
            }
        }
        (entry.queries, entry.missing, entry.stale) = (queries, result.err().unwrap_or_default(), None);
        Ok(())
    }

    fn drop_unused_feeds(&mut self) {
        self.feeds.retain(|query, _| self.entries.iter().any(|entry| entry.queries.contains(query)));
    }

    fn take_changes(&mut self, first: Query) {
        let mut changed = BTreeSet::from([first]);
        for (query, feed) in &mut self.feeds {
            if feed.borrow_and_update().has_changed() {
                changed.insert(query.clone());
            }
        }
        self.entries.iter_mut().filter(|entry| !entry.queries.is_disjoint(&changed)).for_each(Entry::touch);
    }

    fn tell_of_waiting(&mut self) {
        let explain = |query: &Query| match self.feeds.get(query).map(|feed| feed.borrow().clone()) {
            Some(Fed::Unknown(reason)) => format!("{query} ({reason})"),
            _ => match query {
                Query::Consul(asked) => format!("{query} ({})", consul::lack(&self.subject.context, asked)),
                Query::Service(_) => format!("{query} (this allocation is not listed yet)"),
                _ => format!("{query} (no such variable)"),
            },
        };
        let missing: BTreeSet<_> = self.entries.iter().flat_map(|entry| &entry.missing).collect();
        let waits = missing.into_iter().map(explain).collect::<Vec<_>>().join(", ");
        if waits.is_empty() || waits == self.told {
            (self.told, self.tell_at) = (waits, None);
        } else if *self.tell_at.get_or_insert(now() + TELL_OF_WAIT_AFTER) <= now() {
            self.board.post(|posts| posts.events.push(event::template_waits(&waits, now())));
            (self.told, self.tell_at) = (waits, None);
        }
    }
}

/// `None` if there are no feeds.
async fn next_change(feeds: &mut BTreeMap<Query, watch::Receiver<Fed>>) -> Option<Query> {
    let mut changes = FuturesUnordered::new();
    for (query, feed) in feeds {
        changes.push(async move { feed.changed().await.ok().map(|()| query.clone()) });
    }
    changes.next().await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_due_after_a_quiet_spell_or_at_the_limit() {
        let (secs, first) = (Duration::from_secs, Timestamp::default());
        for (min, max, last, expected) in [
            (None, None, 3, 0),
            (Some(5), None, 3, 8),
            (Some(5), None, 18, 20),
            (Some(5), Some(6), 3, 6),
            (None, Some(6), 3, 3),
        ] {
            let wait = TemplateWait { min: min.map(secs), max: max.map(secs) };
            assert_eq!(Stale { first, last: first + secs(last) }.due(Some(wait)), first + secs(expected));
        }
    }
}
