//! Gives each task with templates a follower, and tells the task when its files have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{ChangeMode, ChangeScript, Task, Template, Timestamp};
use tokio::sync::Notify;

use super::script::{self, ScriptError};
use super::{Process, Run, Runner};
use crate::context::now;
use crate::life::{Step, TaskLife, event};
use crate::templates::{Board, Follower, Renderer, Subject};

#[derive(Default)]
pub struct Followers {
    by_task: BTreeMap<String, Follower>,
    /// One of them has posted something.
    pub news: Arc<Notify>,
}

impl Runner {
    fn subject(&self, spec: &Task) -> Subject {
        let (context, alloc, network) = (self.context.clone(), self.alloc.clone(), self.tether.attachment.clone());
        Subject { context, alloc, network, task: spec.name.clone(), wallet: self.wallet(&spec.name) }
    }

    pub(super) fn renderer(&self, spec: &Task) -> Option<Renderer> {
        Some(self.followers.by_task.get(&spec.name)?.renderer(self.subject(spec)))
    }

    /// Takes in what the followers have posted. Returns when the next change is due to be told.
    pub(super) fn hear_templates(&mut self) -> Option<Timestamp> {
        let alloc = self.alloc.clone();
        alloc.task_group()?.tasks.iter().filter_map(|spec| self.hear(spec)).min()
    }

    fn hear(&mut self, spec: &Task) -> Option<Timestamp> {
        let board = self.followers.by_task.get(&spec.name)?.board.clone();
        let (mut posts, task) = (board.posts.lock(), self.life.tasks.get_mut(&spec.name)?);
        posts.events.drain(..).for_each(|event| task.record(event));
        if let Some(failure) = posts.failure.take() {
            task.condemn(failure);
        }
        let can_hear = task.step == Step::Running && !task.state.failed && !posts.is_telling;
        let due = posts.rendered.untold.take_if(|untold| can_hear && untold.due <= now());
        task.rendered.clone_from(&posts.rendered);
        let Some(due) = due else {
            return posts.rendered.untold.as_ref().filter(|_| can_hear).map(|untold| untold.due);
        };

        let changed: Vec<_> = due.templates.iter().filter_map(|&index| spec.templates.get(index).cloned()).collect();
        if changed.iter().any(|template| template.change_mode == ChangeMode::Restart) {
            let event = event::restart_signaled("Template with change_mode restart re-rendered", now());
            self.life.rerendered(&spec.name, event);
        } else {
            let process = self.runs.get(&spec.name).and_then(Run::process)?;
            posts.is_telling = true;
            self.context.spawn(tell(self.subject(spec), process, changed, board.clone()));
        }
        None
    }

    /// Ending a follower also lets go of a run that waits for its files.
    pub(super) fn follow_templates(&mut self) {
        let alloc = self.alloc.clone();
        let is_needed = |task: &TaskLife| task.step != Step::Dead && !self.life.must_go(task, self.abandoned);
        self.followers.by_task.retain(|name, _| self.life.tasks.get(name).is_some_and(is_needed));
        for spec in alloc.task_group().into_iter().flat_map(|group| &group.tasks) {
            let Some(task) = self.life.tasks.get(&spec.name) else { continue };
            let is_due = (task.step == Step::Starting || task.has_process()) && !self.tether.is_busy();
            let lacks_one = !spec.templates.is_empty() && !self.followers.by_task.contains_key(&spec.name);
            if is_due && lacks_one && is_needed(task) {
                let subject = self.subject(spec);
                let news = self.followers.news.clone();
                let follower = Follower::spawn(subject, spec, task.rendered.clone(), task.has_process(), news);
                self.followers.by_task.insert(spec.name.clone(), follower);
            }
        }
    }
}

/// Sends each signal once, then runs the scripts one after the other.
async fn tell(subject: Subject, process: Process, changed: Vec<Template>, board: Arc<Board>) {
    let of_mode = |mode| changed.iter().filter(move |template| template.change_mode == mode);
    let signals: BTreeSet<_> = of_mode(ChangeMode::Signal).map(|template| template.change_signal.as_str()).collect();
    for signal in signals {
        let event = match process.signal(signal).await {
            Ok(()) => event::template_signaling(signal, now()),
            Err(error) => {
                event::plain("Task hook failed", format_args!("Template failed to send {signal}: {error}"), now())
            }
        };
        board.post(|posts| posts.events.push(event));
    }
    let scripts: Vec<_> = of_mode(ChangeMode::Script).filter_map(|template| template.change_script.as_ref()).collect();
    for script in scripts {
        run_script(&subject, &process, script, &board).await;
    }
    board.post(|posts| posts.is_telling = false);
}

async fn run_script(subject: &Subject, process: &Process, script: &ChangeScript, board: &Board) {
    let result = script::run(subject, process, script).await;
    let what = format!("script {} with arguments [{}]", script.command, script.args.join(" "));
    board.post(|posts| match result {
        Ok(()) => {
            let message = format!("Template successfully ran {what}. Exit code: 0");
            posts.events.push(event::plain("Task hook message", message, now()));
        }
        Err(error) => {
            posts.events.push(event::plain(
                "Task hook failed",
                format_args!("Template failed to run {what}: {error}"),
                now(),
            ));
            // A task's next run reads the new files anyway.
            if script.fail_on_error && !matches!(error, ScriptError::TaskEnded) {
                posts.failure =
                    Some(event::keyed("Killing", "kill_reason", "Template script failed, task is being killed", now()));
            }
        }
    });
}
