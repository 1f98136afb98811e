//! Runs a template's `change_script`, or a `script` check, inside its task.

use std::time::Duration;

use discovery::{MAX_OUTPUT_BYTES, Observation};
use drivers::{DriverError, Input, Output, Visit};
use futures_util::FutureExt;
use model::{ChangeScript, ServiceHealth};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::{Process, View};
use crate::services::Target;
use crate::templates::{Subject, TemplateError};

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("exit code {0}")]
    Exit(i32),
    #[error("it did not end within {}", text::duration::format(*.0))]
    Timeout(Duration),
    #[error("the task ended first")]
    TaskEnded,
    #[error(transparent)]
    Command(#[from] TemplateError),
    #[error(transparent)]
    Driver(#[from] DriverError),
}

/// Its output is dropped, since it may show what the template holds.
pub async fn run(subject: &Subject, process: &Process, script: &ChangeScript) -> Result<(), ScriptError> {
    let argv = subject.fill(&[std::slice::from_ref(&script.command), &script.args].concat())?;
    let result = timeout(script.timeout, execute(process, argv)).await.or(Err(ScriptError::Timeout(script.timeout)))?;
    match result.map(|(code, _)| code) {
        Ok(0) => Ok(()),
        _ if process.wait().now_or_never().is_some() => Err(ScriptError::TaskEnded),
        Ok(code) => Err(ScriptError::Exit(code)),
        Err(error) => Err(error.into()),
    }
}

/// The exit code is the verdict, as with Nagios' plugins.
pub async fn check(Target { check, task, .. }: &Target, mut view: watch::Receiver<View>) -> Observation {
    // A task that has just started shows in the view a moment later.
    let process_in = |view: &View| view.tasks.get(task)?.process.clone();
    let _ = timeout(check.timeout, view.wait_for(|view| process_in(view).is_some())).await;
    let process = process_in(&view.borrow());
    let Some(process) = process else { return Observation::failure(format_args!("task {task:?} is not running")) };
    let argv = [std::slice::from_ref(&check.command), &check.args].concat();
    let (code, output) = match timeout(check.timeout, execute(&process, argv)).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => return Observation::failure(format_args!("cannot run the script: {error}")),
        Err(_) => {
            return Observation::failure(format!("the script was killed: {}", ScriptError::Timeout(check.timeout)));
        }
    };
    let health = match code {
        0 => ServiceHealth::Passing,
        1 => ServiceHealth::Warning,
        _ => ServiceHealth::Critical,
    };
    let output = if output.is_empty() { format!("nomad: script ended with exit code {code}") } else { output };
    Observation::new(health, output)
}

/// The exit code, and the start of what it printed. Dropping the future kills the command.
async fn execute(process: &Process, argv: Vec<String>) -> Result<(i32, String), DriverError> {
    let ((typed, input), (output, mut printed)) = (mpsc::channel(1), mpsc::channel(1));
    let _ = typed.try_send(Input::Close);
    let mut kept = Vec::new();
    let collect = async {
        while let Some(Output::Stdout(bytes) | Output::Stderr(bytes)) = printed.recv().await {
            kept.extend(bytes.into_iter().take(MAX_OUTPUT_BYTES - kept.len()));
        }
    };
    // The visit is dropped as it ends, and with it the sender that `collect` waits on.
    let visit = async { process.visit(Visit { argv, has_terminal: false, input, output }).await };
    let (code, ()) = tokio::join!(visit, collect);
    Ok((code?, String::from_utf8_lossy(&kept).into()))
}
