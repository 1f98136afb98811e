//! The thread that writes the log. Whatever arrives during one sync shares the next.

use std::io;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use super::contents::Edit;
use super::journal::Journal;
use super::tail::Tail;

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
    while let Ok(first) = queue.recv() {
        let (edits, receipts): (Vec<_>, Vec<_>) = std::iter::once(first).chain(queue.try_iter()).unzip();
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
