//! The agent's own log: to standard output and, if configured, to a file.

use std::io;
use std::sync::Mutex;

use anyhow::Context;
use config::{Log, LogLevel};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::{BoxMakeWriter, MakeWriterExt};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

use super::log_file::RotatingFile;

pub struct Logger(reload::Handle<Targets, Registry>);

impl Logger {
    pub fn start(log: &Log) -> anyhow::Result<Self> {
        let writer = match &log.file {
            Some(file) => {
                let cannot = || format!("cannot open the log file {}", file.path.display());
                BoxMakeWriter::new(Mutex::new(RotatingFile::open(file.clone()).with_context(cannot)?).and(io::stdout))
            }
            None => BoxMakeWriter::new(io::stdout),
        };
        let lines = fmt::layer()
            .with_writer(writer)
            .with_ansi(false)
            .with_file(log.include_location)
            .with_line_number(log.include_location)
            .log_internal_errors(false);
        let lines = if log.json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
        let (filter, handle) = reload::Layer::new(targets(log.level));
        tracing_subscriber::registry().with(lines.with_filter(filter)).with(api::log_tap()).try_init()?;
        Ok(Self(handle))
    }

    pub fn set_level(&self, level: LogLevel) -> anyhow::Result<()> {
        Ok(self.0.reload(targets(level))?)
    }
}

/// Libraries speak of their insides, so they are heard only for errors, or when tracing.
fn targets(level: LogLevel) -> Targets {
    let (own, libraries) = match level {
        LogLevel::Trace => (LevelFilter::TRACE, LevelFilter::INFO),
        LogLevel::Debug => (LevelFilter::DEBUG, LevelFilter::ERROR),
        LogLevel::Info => (LevelFilter::INFO, LevelFilter::ERROR),
        LogLevel::Warn => (LevelFilter::WARN, LevelFilter::ERROR),
        LogLevel::Error => (LevelFilter::ERROR, LevelFilter::ERROR),
        LogLevel::Off => (LevelFilter::OFF, LevelFilter::OFF),
    };
    Targets::new().with_target("berth", own).with_default(libraries)
}
