//! The files of an allocation.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::stream;
use node::{AllocPath, FileEntry, FileNews, FileReader, FileSpan, LogOrigin};
use wire::json::Base64;
use wire::view::{FileInfo, LogFrame, Time};

use super::logs::{HEARTBEAT, as_text, origin};
use crate::access::Capability::ReadFs;
use crate::access::Rule;
use crate::call::{Call, as_json};
use crate::error::{Error, Result};
use crate::route::{Place, Reply, Route, get};

pub fn routes() -> Vec<Route> {
    let routes = [
        get("client/fs/ls/*", Rule::Alloc(&[ReadFs]), list),
        get("client/fs/stat/*", Rule::Alloc(&[ReadFs]), stat),
        get("client/fs/cat/*", Rule::Alloc(&[ReadFs]), cat),
        get("client/fs/readat/*", Rule::Alloc(&[ReadFs]), read_at),
        get("client/fs/stream/*", Rule::Alloc(&[ReadFs]), follow),
        get("client/allocation/*/snapshot", Rule::Handover, snapshot),
    ];
    routes.map(|route| route.at(Place::AllocNode)).into()
}

fn file(call: &Call, default: Option<&str>) -> Result<AllocPath> {
    let path = call.query.text("path").or(default).ok_or_else(|| Error::invalid("must provide a file name"))?;
    Ok(call.node()?.file(call.id("allocation")?, path)?)
}

async fn list(call: Call) -> Reply {
    let entries = file(&call, Some("/"))?.list().await?;
    call.gather(|call| call.json_list(entries.into_iter().map(describe))).await
}

async fn stat(call: Call) -> Reply {
    call.json(&describe(file(&call, None)?.stat().await?))
}

async fn snapshot(call: Call) -> Reply {
    let archive = call.node()?.snapshot(call.id("allocation")?).await?;
    Ok(([(CONTENT_TYPE, "application/x-tar")], archive).into_response())
}

async fn cat(call: Call) -> Reply {
    send(&call, FileSpan { origin: LogOrigin::Start, offset: 0, limit: None, follow: false }, true).await
}

async fn read_at(call: Call) -> Reply {
    send(&call, span(&call, LogOrigin::Start, false)?, true).await
}

async fn follow(call: Call) -> Reply {
    let span = span(&call, origin(&call.query)?, call.query.flag_or("follow", true)?)?;
    send(&call, span, call.query.flag("plain")?).await
}

/// A limit that is not above zero is none, as in Nomad.
fn span(call: &Call, origin: LogOrigin, follow: bool) -> Result<FileSpan> {
    let limit = call.query.number::<i64>("limit")?.and_then(|limit| limit.try_into().ok()).filter(|limit| *limit > 0);
    Ok(FileSpan { origin, offset: call.query.number("offset")?.unwrap_or(0), limit, follow })
}

async fn send(call: &Call, span: FileSpan, plain: bool) -> Reply {
    let reader = file(call, None)?.read(span).await?;
    let body = Body::from_stream(stream::try_unfold(reader, move |mut reader| async move {
        let piece = match next_frame(&mut reader, if plain { Duration::MAX } else { HEARTBEAT }).await? {
            Some(frame) if plain => frame.data.0,
            Some(frame) => serde_json::to_vec(&frame).map_err(Error::internal)?,
            None => return Ok::<_, Error>(None),
        };
        Ok(Some((piece, reader)))
    }));
    Ok(if plain { as_text(body) } else { as_json(body) })
}

async fn next_frame(reader: &mut FileReader, heartbeat: Duration) -> Result<Option<LogFrame>> {
    let Ok(news) = tokio::time::timeout(heartbeat, reader.next()).await else { return Ok(Some(LogFrame::default())) };
    let event = |text: &str| LogFrame { file_event: text.to_owned(), ..LogFrame::default() };
    Ok(news?.map(|news| match news {
        FileNews::Data(read) => LogFrame { data: Base64(read.data), file: read.file, offset: read.offset, ..event("") },
        FileNews::Truncated => event("file truncated"),
        FileNews::Deleted => event("file deleted"),
    }))
}

fn describe(FileEntry { name, metadata, is_text }: FileEntry) -> FileInfo {
    let content_type = match is_text {
        Some(true) => "text/plain; charset=utf-8",
        Some(false) => "application/octet-stream",
        None => "",
    };
    FileInfo {
        name,
        is_dir: metadata.is_dir(),
        size: metadata.len(),
        file_mode: mode_text(metadata.mode()),
        mod_time: Time(metadata.modified().map(Into::into).unwrap_or_default()),
        content_type: content_type.to_owned(),
    }
}

/// As Go writes a mode.
fn mode_text(mode: u32) -> String {
    let kind = match mode >> 12 {
        0o01 => "p",
        0o02 => "Dc",
        0o04 => "d",
        0o06 => "D",
        0o12 => "L",
        0o14 => "S",
        _ => "",
    };
    let letters = |all: &'static str, top: u32| all.chars().zip(0..).map(move |(it, n)| (it, mode & top >> n != 0));
    let special: String = kind.chars().chain(letters("ugt", 0o4000).filter(|it| it.1).map(|it| it.0)).collect();
    let rights: String =
        letters("rwxrwxrwx", 0o400).map(|(letter, is_set)| if is_set { letter } else { '-' }).collect();
    format!("{special:-<1}{rights}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_written_as_nomad_writes_them() {
        let expected = ["-rw-r--r--", "dtrwxrwxrwx", "Srw-rw-rw-", "Lrwxrwxrwx"];
        assert_eq!([0o100_644, 0o041_777, 0o140_666, 0o120_777].map(mode_text), expected);
    }
}
