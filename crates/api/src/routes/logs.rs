//! A task's output, as JSON frames or as it is.

use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use node::{LogOrigin, LogQuery, LogReader, LogStream};
use wire::json::Base64;
use wire::view::LogFrame;

use crate::access::Capability::{ReadFs, ReadLogs};
use crate::access::Rule;
use crate::call::{Call, as_json};
use crate::error::{Error, Result};
use crate::query::Query;
use crate::route::{Place, Reply, Route, get};

pub const HEARTBEAT: Duration = Duration::from_secs(1);

pub fn routes() -> Vec<Route> {
    vec![get("client/fs/logs/*", Rule::Alloc(&[ReadLogs, ReadFs]), logs).at(Place::AllocNode)]
}

async fn logs(call: Call) -> Reply {
    let plain = call.query.flag("plain")?;
    let reader = call.node()?.logs(call.id("allocation")?, log_query(&call.query)?).await?;
    let body = Body::from_stream(stream::try_unfold(reader, move |mut reader| async move {
        let piece = if plain { reader.next().await?.map(|frame| frame.data) } else { next_frame(&mut reader).await? };
        Ok::<_, Error>(piece.map(|piece| (piece, reader)))
    }));
    Ok(if plain { as_text(body) } else { as_json(body) })
}

/// Whatever a task has written, no browser takes it for a page.
pub fn as_text(body: Body) -> Response {
    let headers = [(header::CONTENT_TYPE, "text/plain; charset=utf-8"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, body).into_response()
}

pub fn origin(query: &Query) -> Result<LogOrigin> {
    let origin = query.read("origin", "start or end", |name| match name {
        "start" => Some(LogOrigin::Start),
        "end" => Some(LogOrigin::End),
        _ => None,
    })?;
    Ok(origin.unwrap_or(LogOrigin::Start))
}

fn log_query(query: &Query) -> Result<LogQuery> {
    let stream = query.read("type", "stdout or stderr", |name| match name {
        "stdout" => Some(LogStream::Stdout),
        "stderr" => Some(LogStream::Stderr),
        _ => None,
    })?;
    Ok(LogQuery {
        task: query.text("task").ok_or_else(|| Error::invalid("must provide task name"))?.to_owned(),
        stream: stream.ok_or_else(|| Error::invalid("must provide log type (stdout/stderr)"))?,
        origin: origin(query)?,
        offset: query.number("offset")?.unwrap_or(0),
        follow: query.flag("follow")?,
    })
}

async fn next_frame(reader: &mut LogReader) -> Result<Option<Vec<u8>>> {
    let frame = match tokio::time::timeout(HEARTBEAT, reader.next()).await {
        Ok(read) => read?.map(|read| LogFrame {
            data: Base64(read.data),
            file: read.file,
            offset: read.offset,
            ..Default::default()
        }),
        Err(_) => Some(LogFrame::default()),
    };
    frame.map(|frame| serde_json::to_vec(&frame).map_err(Error::internal)).transpose()
}
