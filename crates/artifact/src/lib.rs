//! Downloads, verifies and unpacks one artifact, in a folder that no task can reach.
//!
//! The caller moves the result to its destination. Symbolic links in it are as the source had them, and none has been
//! followed.

mod archive;
mod checksum;
mod error;
mod git;
mod http;
mod source;
mod stage;
#[cfg(test)]
mod tests;
mod zstd;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub use self::error::Error;
pub use self::source::Source;
use self::source::{Download, Getter};
pub use self::stage::MAX_DEPTH;

/// The client's `artifact` block. `None` sets no limit.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub http_timeout: Option<Duration>,
    pub s3_timeout: Option<Duration>,
    pub git_timeout: Option<Duration>,
    pub max_download_bytes: Option<u64>,
    pub max_unpacked_bytes: Option<u64>,
    pub max_unpacked_files: Option<u64>,
    /// More of the agent's variables for `git` to inherit.
    pub inherited_variables: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub source: Source,
    pub headers: BTreeMap<String, String>,
    /// Accepts any TLS certificate.
    pub insecure: bool,
}

#[derive(Debug, PartialEq)]
pub enum Fetched {
    /// With the name that it should have in a folder.
    File {
        path: PathBuf,
        name: String,
    },
    Folder(PathBuf),
}

/// Works in `staging`, which must be empty and private. Dropping the future ends the work.
pub async fn fetch(request: &Request, settings: &Settings, staging: &Path) -> Result<Fetched, Error> {
    let fetched = match &request.source.getter {
        Getter::Git(repository) => {
            let cloning = git::clone(request, repository, settings, staging);
            Fetched::Folder(within(settings.git_timeout, "git_timeout", cloning).await?)
        }
        Getter::Http(download) => {
            let getting = get(request, download, settings, staging);
            within(settings.http_timeout, "http_read_timeout", getting).await?
        }
        Getter::S3(download) => {
            within(settings.s3_timeout, "s3_timeout", get(request, download, settings, staging)).await?
        }
    };
    match (fetched, request.source.subdir.clone()) {
        (fetched, None) => Ok(fetched),
        (Fetched::Folder(top), Some(subdir)) => blocking(move |_| stage::select(top, &subdir)).await,
        (Fetched::File { .. }, Some(_)) => Err(Error::Source("// selects a part of an archive or a repository".into())),
    }
}

async fn get(request: &Request, download: &Download, settings: &Settings, staging: &Path) -> Result<Fetched, Error> {
    let client = http::Client::new(request).await?;
    let expected = match &download.checksum {
        Some(checksum) => Some(checksum.resolve(&client, &request.source.url).await?),
        None => None,
    };
    let file = staging.join("download");
    client.save(&request.source.url, &file, settings.max_download_bytes).await?;
    let (download, settings, top) = (download.clone(), settings.clone(), staging.join("unpacked"));
    blocking(move |cancel| {
        expected.map_or(Ok(()), |digest| digest.verify(&file))?;
        match download.format {
            Some(format) => format.unpack(&file, download.name, stage::Stage::new(top, &settings, cancel)?),
            None => Ok(Fetched::File { path: file, name: download.name }),
        }
    })
    .await
}

async fn within<T>(
    limit: Option<Duration>,
    setting: &'static str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let Some(limit) = limit else { return work.await };
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Error::TimedOut { setting, limit }))
}

/// The token tells `work` when nobody waits for it any more.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce(CancellationToken) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let cancel = CancellationToken::new();
    let _guard = cancel.clone().drop_guard();
    tokio::task::spawn_blocking(move || work(cancel)).await.map_err(std::io::Error::from)?
}
