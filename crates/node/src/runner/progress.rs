//! What drivers say while they start tasks, and the word to give up.

use drivers::Progress;
use futures_util::future::select_all;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::credentials::concealed;
use super::{Run, Runner};
use crate::context::now;
use crate::life::event;

const MAX_WAITING_MESSAGES: usize = 16;

/// The runner's end of a [`Progress`].
pub struct Launching {
    messages: mpsc::Receiver<String>,
    pub unwanted: CancellationToken,
}

pub fn channel() -> (Progress, Launching) {
    let ((listener, messages), unwanted) = (mpsc::channel(MAX_WAITING_MESSAGES), CancellationToken::new());
    (Progress { listener: Some(listener), unwanted: unwanted.clone() }, Launching { messages, unwanted })
}

/// The next message about any task, with that task's name. Safe to cancel.
pub async fn next<'a>(runs: impl Iterator<Item = (&'a String, &'a mut Run)>) -> Option<(String, String)> {
    let listen = |(name, run): (&'a String, &'a mut Run)| match run {
        Run::Launching(Launching { messages, .. }) if !messages.is_closed() => {
            Some(Box::pin(async move { Some((name.clone(), messages.recv().await?)) }))
        }
        _ => None,
    };
    let listening: Vec<_> = runs.filter_map(listen).collect();
    if listening.is_empty() { None } else { select_all(listening).await.0 }
}

impl Runner {
    pub(super) fn driver_said(&mut self, name: &str, message: &str) {
        if let Some(task) = self.life.tasks.get_mut(name) {
            task.record(concealed(self.keepers.get(name), event::keyed("Driver", "driver_message", message, now())));
        }
    }

    /// So that what was said during a start comes before the start's own event.
    pub(super) fn end_launch(&mut self, name: &str) {
        if let Some(Run::Launching(mut launching)) = self.runs.remove(name) {
            while let Ok(message) = launching.messages.try_recv() {
                self.driver_said(name, &message);
            }
        }
    }
}
