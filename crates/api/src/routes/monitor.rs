//! The agent's own log as it is written, at a level that each reader chooses.
//!
//! A process has one log, so its readers are kept here and not in an [`Api`](crate::Api).

use std::convert::Infallible;
use std::fmt::{Debug, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use axum::body::Body;
use futures_util::stream;
use model::Timestamp;
use serde_json::json;
use server::Server;
use tokio::sync::broadcast::{self, error::RecvError};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Filter, Layer};
use tracing_subscriber::registry::LookupSpan;
use wire::json::Base64;
use wire::view::LogFrame;

use super::logs::{HEARTBEAT, as_text};
use crate::access::Level::Read;
use crate::access::Rule;
use crate::call::{Call, as_json};
use crate::error::{Error, Result};
use crate::route::{Place, Reply, Route, get};

/// A reader that is further behind than this loses lines, and is told how many.
const QUEUED_LINES: usize = 1024;
const LEVELS: [Level; 5] = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];

static LINES: LazyLock<broadcast::Sender<Arc<Line>>> = LazyLock::new(|| broadcast::Sender::new(QUEUED_LINES));
/// How many read at each of [`LEVELS`].
static READERS: [AtomicUsize; LEVELS.len()] = [const { AtomicUsize::new(0) }; LEVELS.len()];

pub fn routes() -> Vec<Route> {
    vec![get("agent/monitor", Rule::Agent(Read), monitor).at(Place::Node)]
}

/// The part of the process's logger that feeds the readers. While there are none, it costs nothing.
pub fn log_tap<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    Tap.with_filter(Wanted)
}

struct Tap;

impl<S: Subscriber> Layer<S> for Tap {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let about = event.metadata();
        let place = about.file().zip(about.line());
        let mut line = Line { level: *about.level(), module: about.target(), place, ..Line::warning(String::new()) };
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => line.message = format!("{value:?}"),
            name => line.fields.push((name, format!("{value:?}"))),
        });
        // The last reader may have just left.
        let _ = LINES.send(Arc::new(line));
    }
}

/// Berth's own messages, down to the finest level that is being read.
struct Wanted;

impl Wanted {
    fn level() -> LevelFilter {
        let finest = LEVELS.into_iter().zip(&READERS).find(|(_, count)| count.load(Ordering::SeqCst) > 0);
        finest.map(|(level, _)| level).into()
    }

    fn includes(about: &Metadata) -> bool {
        *about.level() <= Self::level() && about.target().starts_with("berth")
    }
}

impl<S> Filter<S> for Wanted {
    fn enabled(&self, about: &Metadata<'_>, _: &Context<'_, S>) -> bool {
        Self::includes(about)
    }

    fn callsite_enabled(&self, about: &'static Metadata<'static>) -> Interest {
        if Self::includes(about) { Interest::always() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(Self::level())
    }
}

struct Line {
    time: Timestamp,
    level: Level,
    module: &'static str,
    place: Option<(&'static str, u32)>,
    message: String,
    fields: Vec<(&'static str, String)>,
}

impl Line {
    fn warning(message: String) -> Self {
        Self { time: Server::now(), level: Level::WARN, module: module_path!(), place: None, message, fields: vec![] }
    }

    /// One line, whatever the message holds.
    fn text(&self, caller: Option<String>) -> String {
        let level = format!("[{}]", self.level);
        let caller = caller.map(|caller| caller + ": ").unwrap_or_default();
        let mut text = format!("{} {level:7} {caller}{}: {}", self.time, self.module, self.message);
        self.fields.iter().for_each(|(name, value)| _ = write!(text, " {name}={value}"));
        text.chars().map(|it| if it.is_control() { it.escape_default().collect() } else { it.to_string() }).collect()
    }

    fn json(&self, caller: Option<String>) -> String {
        let (time, level) = (self.time.to_string(), self.level.as_str().to_lowercase());
        let mut line = json!({"@timestamp": time, "@level": level, "@module": self.module, "@message": self.message});
        for (name, value) in self.fields.iter().cloned().chain(caller.map(|caller| ("@caller", caller))) {
            line[name] = serde_json::from_str(&value).unwrap_or_else(|_| json!(value));
        }
        line.to_string()
    }
}

struct Reader {
    /// Its position in [`LEVELS`].
    rank: usize,
    lines: broadcast::Receiver<Arc<Line>>,
    as_json: bool,
    with_caller: bool,
}

impl Reader {
    fn join(rank: usize, as_json: bool, with_caller: bool) -> Self {
        let reader = Self { rank, lines: LINES.subscribe(), as_json, with_caller };
        READERS[rank].fetch_add(1, Ordering::SeqCst);
        tracing::callsite::rebuild_interest_cache();
        reader
    }

    async fn next(&mut self) -> Vec<u8> {
        let line = loop {
            match self.lines.recv().await {
                Ok(line) if line.level > LEVELS[self.rank] => {}
                Ok(line) => break line,
                Err(RecvError::Lagged(lost)) => break Line::warning(format!("{lost} lines came too fast")).into(),
                Err(RecvError::Closed) => std::future::pending().await,
            }
        };
        let caller = line.place.filter(|_| self.with_caller).map(|(file, number)| format!("{file}:{number}"));
        (if self.as_json { line.json(caller) } else { line.text(caller) } + "\n").into_bytes()
    }

    /// An empty frame shows that the stream is alive.
    async fn next_frame(&mut self) -> Vec<u8> {
        let data = Base64(tokio::time::timeout(HEARTBEAT, self.next()).await.unwrap_or_default());
        json!(LogFrame { data, ..LogFrame::default() }).to_string().into_bytes()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        READERS[self.rank].fetch_sub(1, Ordering::SeqCst);
        tracing::callsite::rebuild_interest_cache();
    }
}

async fn monitor(call: Call) -> Reply {
    check_server(&call).await?;
    let query = &call.query;
    let name = query.text("log_level").unwrap_or("info");
    let rank = LEVELS.iter().position(|level| level.as_str().eq_ignore_ascii_case(name)).ok_or_else(|| {
        Error::Parameter { name: "log_level", value: name.to_owned(), expected: "trace, debug, info, warn or error" }
    })?;
    let plain = query.flag("plain")?;
    let reader = Reader::join(rank, query.flag("log_json")?, query.flag("log_include_location")?);
    let body = Body::from_stream(stream::unfold(reader, move |mut reader| async move {
        let piece = if plain { reader.next().await } else { reader.next_frame().await };
        Some((Ok::<_, Infallible>(piece), reader))
    }));
    Ok(if plain { as_text(body) } else { as_json(body) })
}

/// Requests go from one server to another only on their way to the leader, so a server is asked for its own log.
async fn check_server(call: &Call) -> Result<()> {
    let Some(wanted) = call.query.text("server_id") else { return Ok(()) };
    let server = call.server()?;
    let mut own = server.members().into_iter().filter(|it| it.id == server.id()).map(super::servers::member);
    let is_own = match wanted {
        "leader" => server.link_to_leader().await?.is_none(),
        _ => own.any(|own| own.name == wanted || own.tags.get("id").is_some_and(|id| id == wanted)),
    };
    if is_own { Ok(()) } else { Err(Error::invalid(format!("this server is not {wanted:?}: ask that one itself"))) }
}
