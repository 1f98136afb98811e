//! A command or a job's action inside a task, over a WebSocket of JSON messages.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use drivers::{Input, Output, Task, TerminalSize, Visit};
use futures_util::stream;
use model::AllocId;
use tokio::io::AsyncRead;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use wire::json::Base64;
use wire::view::{ExecData, ExecInput, ExecOutput, ExecResult};

use crate::access::Capability::{AllocExec, AllocNodeExec};
use crate::access::{LastWords, Rule};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Place, Reply, Route, get};
use crate::upgrade::as_reader;
use crate::websocket::{FAILED_CLOSE, Message, NORMAL_CLOSE, Reader};

/// On one node.
const MAX_SESSIONS: usize = 256;
/// Messages that wait in each direction.
const QUEUE_LENGTH: usize = 4;
/// A client that has gone is noticed by writing to it.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// For the client to close its side. A socket that is closed with input unread can lose its last output.
const FAREWELL: Duration = Duration::from_secs(2);

const ISOLATING_DRIVERS: [&str; 2] = ["docker", "exec"];

static SESSIONS: Semaphore = Semaphore::const_new(MAX_SESSIONS);

pub fn routes() -> Vec<Route> {
    vec![
        get("client/allocation/*/exec", Rule::Custom(|call| may_exec(call, || call.id("allocation"))), exec)
            .at(Place::AllocNode)
            .over_websocket(),
        get("job/*/action", Rule::Custom(|call| may_exec(call, || call.alloc_in_query())), action)
            .at(Place::AllocNodeInQuery)
            .over_websocket(),
    ]
}

/// A command in a task without isolation is a command on the node.
fn may_exec(call: &Call, id: impl Fn() -> Result<AllocId>) -> Result<()> {
    let job = || Ok(call.alloc(id()?)?.job_key().clone());
    call.require_of("allocation", &[AllocExec], job)?;
    let (alloc, name) = (call.alloc(id()?)?, task_name(call)?);
    let task = alloc.task_group().and_then(|group| group.task(name));
    match task.is_some_and(|task| !ISOLATING_DRIVERS.contains(&task.driver.as_str())) {
        true => call.require_of("allocation", &[AllocNodeExec], job),
        false => Ok(()),
    }
}

async fn exec(call: Call) -> Reply {
    let words = |text: &str| serde_json::from_str::<Vec<String>>(text).ok().filter(|words| !words.is_empty());
    let argv = call.query.read("command", "a JSON list of a program and its arguments", words)?;
    start(&call, call.id("allocation")?, argv.ok_or_else(|| Error::invalid("command is not present"))?)
}

async fn action(call: Call) -> Reply {
    let alloc = call.node()?.resident(call.alloc_in_query()?)?;
    if *alloc.job_key() != call.job() {
        return Err(Error::invalid(format!("allocation {} does not belong to job {:?}", alloc.id, call.name)));
    }
    let (task, name) = (task_name(&call)?, call.query.text("action").unwrap_or_default());
    let actions = alloc.task_group().and_then(|group| group.task(task)).into_iter().flat_map(|task| &task.actions);
    let action = actions.into_iter().find(|action| action.name == name);
    let action = action.ok_or_else(|| Error::invalid(format!("action {name:?} not found in task {task:?}")))?;
    start(&call, alloc.id, std::iter::once(&action.command).chain(&action.args).cloned().collect())
}

fn task_name(call: &Call) -> Result<&str> {
    call.query.text("task").ok_or_else(|| Error::invalid("task name must be specified"))
}

fn start(call: &Call, alloc: AllocId, argv: Vec<String>) -> Reply {
    let (name, has_terminal) = (task_name(call)?, call.query.flag("tty")?);
    let task = call.node()?.task_to_visit(alloc, name)?;
    let seat = SESSIONS.try_acquire().map_err(|_| Error::TooManySessions(MAX_SESSIONS))?;
    // The arguments may hold secrets.
    tracing::info!(%alloc, task = name, program = argv.first(), "running a command in a task");
    let client = Reader::new(as_reader(call.take_stream().unwrap_or_default()));
    let (to_client, messages) = mpsc::channel(QUEUE_LENGTH);
    tokio::spawn(async move {
        session(task, argv, has_terminal, client, to_client).await;
        drop(seat);
    });
    let frames = stream::unfold(messages, |mut messages| async move {
        let message = timeout(HEARTBEAT, messages.recv()).await.unwrap_or_else(|_| Some(json(&ExecOutput::default())));
        Some((Ok::<_, Infallible>(message?.encode(None)), messages))
    });
    let mut response = Body::from_stream(frames).into_response();
    let close = |error: &Error| Message::Close { code: FAILED_CLOSE, reason: error.to_string() }.encode(None);
    response.extensions_mut().insert(LastWords(close));
    Ok(response)
}

/// Returning ends the command. A message to a client that has gone is dropped.
async fn session(
    task: Arc<dyn Task>,
    argv: Vec<String>,
    has_terminal: bool,
    client: Reader<impl AsyncRead + Unpin>,
    to_client: mpsc::Sender<Message>,
) {
    let ((to_command, input), (output, mut from_command)) = (mpsc::channel(QUEUE_LENGTH), mpsc::channel(QUEUE_LENGTH));
    let run = async {
        let relay = async {
            while let Some(output) = from_command.recv().await {
                _ = to_client.send(json(&describe(output))).await;
            }
        };
        let (exit, ()) = tokio::join!(task.visit(Visit { argv, has_terminal, input, output }), relay);
        let result = Some(ExecResult { exit_code: exit.map_err(|error| error.to_string())? });
        _ = to_client.send(json(&ExecOutput { exited: true, result, ..ExecOutput::default() })).await;
        Ok(())
    };
    let mut listen = std::pin::pin!(listen(client, to_command, &to_client));
    let (ending, is_listening) = tokio::select! {
        ran = run => (ran, true),
        heard = &mut listen => (heard.map_err(|error| error.to_string()), false),
        () = to_client.closed() => return,
    };
    let (code, reason) = ending.map_or_else(|reason| (FAILED_CLOSE, reason), |()| (NORMAL_CLOSE, String::new()));
    _ = to_client.send(Message::Close { code, reason }).await;
    if is_listening {
        _ = timeout(FAREWELL, listen).await;
    }
}

/// Returns when the client closes.
async fn listen(
    mut client: Reader<impl AsyncRead + Unpin>,
    to_command: mpsc::Sender<Input>,
    to_client: &mpsc::Sender<Message>,
) -> io::Result<()> {
    loop {
        match client.next().await? {
            Message::Close { .. } => return Ok(()),
            Message::Ping(bytes) => _ = to_client.send(Message::Pong(bytes)).await,
            Message::Pong(_) => {}
            Message::Data(text) => {
                for input in inputs(serde_json::from_slice(&text)?) {
                    // It fails only once the command has ended.
                    _ = to_command.send(input).await;
                }
            }
        }
    }
}

fn inputs(ExecInput { stdin, tty_size }: ExecInput) -> impl Iterator<Item = Input> {
    let ExecData { data: Base64(data), close } = stdin.unwrap_or_default();
    let resize = tty_size.map(|size| Input::Resize(TerminalSize { rows: size.height, columns: size.width }));
    [resize, (!data.is_empty()).then_some(Input::Data(data)), close.then_some(Input::Close)].into_iter().flatten()
}

fn describe(output: Output) -> ExecOutput {
    let data = |bytes| Some(ExecData { data: Base64(bytes), close: false });
    match output {
        Output::Stdout(bytes) => ExecOutput { stdout: data(bytes), ..ExecOutput::default() },
        Output::Stderr(bytes) => ExecOutput { stderr: data(bytes), ..ExecOutput::default() },
    }
}

fn json(output: &ExecOutput) -> Message {
    Message::Data(serde_json::to_vec(output).unwrap_or_default())
}
