//! Gives each task a wallet, and tells the task when it has new credentials.

use std::sync::Arc;

use model::TaskEvent;

use super::{Run, Runner};
use crate::context::now;
use crate::credentials::{Keeper, Untold, Wallet};
use crate::life::{Step, Then, event};

impl Runner {
    pub(super) fn wallet(&self, task: &str) -> Option<Arc<Wallet>> {
        self.keepers.get(task).map(|keeper| keeper.wallet.clone())
    }

    /// A task keeps its wallet while it stops, since it may need Vault or the API to do so.
    pub(super) fn keep_wallets(&mut self) {
        self.keepers.retain(|name, _| self.life.tasks.get(name).is_some_and(|task| task.step != Step::Dead));
        for spec in self.alloc.task_group().into_iter().flat_map(|group| &group.tasks) {
            let Some(task) = self.life.tasks.get(&spec.name) else { continue };
            if (task.step == Step::Starting || task.has_process()) && !self.keepers.contains_key(&spec.name) {
                let news = self.followers.news.clone();
                let keeper = Keeper::new(&self.context, &self.alloc, spec, task.has_process(), news);
                self.keepers.insert(spec.name.clone(), keeper);
            }
        }
    }

    pub(super) fn hear_wallets(&mut self) {
        for (name, Keeper { wallet, .. }) in &self.keepers {
            let Some(task) = self.life.tasks.get_mut(name) else { continue };
            let mut posts = wallet.posts.lock();
            posts.events.drain(..).for_each(|event| task.record(event));
            let process = self.runs.get(name).and_then(Run::process);
            let Some(process) = process.filter(|_| task.step == Step::Running && !task.state.failed) else { continue };
            let Untold { restart, signals } = std::mem::take(&mut posts.untold);
            if let Some(reason) = restart {
                self.life.restart(|other| other == name, Then::Restart, &event::restart_signaled(reason, now()));
                continue;
            }
            for signal in signals {
                let (wallet, process) = (wallet.clone(), process.clone());
                self.context.spawn(async move {
                    wallet.record(match process.signal(&signal).await {
                        Ok(()) => event::plain(
                            "Signaling",
                            format!("Task being sent signal {signal}: new token acquired"),
                            now(),
                        ),
                        Err(error) => {
                            event::plain("Task hook failed", format!("Failed to send {signal}: {error}"), now())
                        }
                    });
                });
            }
        }
    }
}

/// Takes the task's secrets out of an event that may quote its settings.
pub(super) fn concealed(keeper: Option<&Keeper>, mut event: TaskEvent) -> TaskEvent {
    if let Some(Keeper { wallet, .. }) = keeper {
        for text in event.details.values_mut().chain([&mut event.message]) {
            *text = wallet.conceal(text);
        }
    }
    event
}
