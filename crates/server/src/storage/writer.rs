//! The thread that writes the log. Whatever arrives during one sync shares the next.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;

use super::contents::Edit;
use super::journal::Journal;
use super::tail::Tail;

/// The note of what is committed goes with the next edit, or after this long. Waking the thread for it would slow each write.
const NOTE_DELAY: Duration = Duration::from_millis(10);

/// Told the result once the edit is on disk.
pub(super) type Receipt = Box<dyn FnOnce(io::Result<()>) + Send>;

/// The queue has no bound of its own, since writes are limited before they reach Raft.
pub(super) fn spawn(journal: Arc<Journal>, tail: Arc<Mutex<Tail>>) -> io::Result<mpsc::Sender<(Edit, Receipt)>> {
    let (sender, queue) = mpsc::channel();
    std::thread::Builder::new().name("log-writer".into()).spawn(move || run(&journal, &tail, &queue))?;
    Ok(sender)
}

fn run(journal: &Journal, tail: &Mutex<Tail>, queue: &mpsc::Receiver<(Edit, Receipt)>) {
    // After one failure every later edit fails too, so that the log never has a gap.
    let mut health: Result<(), String> = Ok(());
    let (mut noted, mut is_open) = (tail.lock().committed, true);
    while is_open {
        let awaits_commit = noted < tail.lock().bounds.last_log_id;
        let first = queue.recv_timeout(if awaits_commit { NOTE_DELAY } else { Duration::MAX });
        is_open = !matches!(first, Err(RecvTimeoutError::Disconnected));
        // Before the queue is emptied, so that the note names no entry that is yet to be written.
        let committed = tail.lock().committed;
        let (mut edits, receipts): (Vec<_>, Vec<_>) = first.into_iter().chain(queue.try_iter()).unzip();
        edits.extend(committed.filter(|_| committed != noted).map(Edit::Committed));
        noted = committed;
        health = health.and_then(|()| journal.commit(&edits).map_err(|error| error.to_string()));
        if let (Ok(()), Some(last)) = (&health, edits.iter().rev().find_map(last_appended)) {
            tail.lock().synced_through(last);
        }
        for receipt in receipts {
            receipt(health.clone().map_err(io::Error::other));
        }
    }
}

fn last_appended(edit: &Edit) -> Option<u64> {
    match edit {
        Edit::Append(entries) => entries.last().map(|entry| entry.log_id.index),
        Edit::Vote(_) | Edit::RemoveFrom(_) | Edit::PurgeThrough(_) | Edit::Committed(_) => None,
    }
}
