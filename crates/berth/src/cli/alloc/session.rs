//! Joins this process's streams and terminal to a command in a task.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use api::websocket::{Message, Reader};
use nix::sys::termios::{self, SetArg, Termios};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use wire::json::Base64;
use wire::view::{ExecData, ExecInput, ExecOutput, TerminalSize};

use crate::cli::Exit;
use crate::cli::api::Request;
use crate::cli::layout::clean;
use crate::console;

const HEARTBEAT: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 32 << 10;

#[derive(clap::Args)]
#[group(skip)]
pub struct Session {
    /// Pass standard input on [default: true]
    #[arg(short = 'i', value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    stdin: Option<bool>,
    /// Give the command a terminal [default: true on a terminal]
    #[arg(short = 't', long = "tty", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    terminal: Option<bool>,
    /// On a terminal, this and a dot at the start of a line disconnect; `none` turns that off
    #[arg(short = 'e', value_name = "CHARACTER", default_value = "~")]
    escape: String,
}

impl Session {
    /// Exits as the command does.
    pub async fn run(&self, request: Request<'_>) -> Exit {
        let has_input = self.stdin.unwrap_or(true);
        let on_terminal = has_input && io::stdin().is_terminal();
        let has_terminal = self.terminal.unwrap_or(on_terminal && io::stdout().is_terminal());
        ensure!(has_input || !has_terminal, "-t needs -i");
        let escape = match self.escape.as_bytes() {
            b"none" => None,
            &[key] => (has_terminal && on_terminal).then(|| Escape::new(key)),
            _ => bail!("-e takes one character, or none"),
        };
        let (reader, mut writer) = tokio::io::split(request.with("tty", has_terminal).websocket().await?);
        let (mut terminated, mut hung_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let _raw = (has_terminal && on_terminal).then(RawMode::enter).transpose()?;
        let input: Box<dyn AsyncRead + Unpin> =
            if has_input { Box::new(tokio::io::stdin()) } else { Box::new(tokio::io::empty()) };
        let sending = async {
            match send(&mut writer, input, has_terminal, escape).await {
                // The command may have ended, and then its exit code is yet to be read.
                Err(error) if error.is::<io::Error>() => std::future::pending().await,
                ended => ended,
            }
        };
        // Signals are caught so that the terminal is restored.
        tokio::select! {
            code = receive(Reader::new(BufReader::new(reader))) => code,
            ended = sending => ended,
            _ = terminated.recv() => bail!("terminated"),
            _ = hung_up.recv() => bail!("hung up"),
        }
    }
}

async fn receive(mut reader: Reader<impl AsyncRead + Unpin>) -> Exit {
    loop {
        let output: ExecOutput = match reader.next().await.context("the connection ended before the command did")? {
            Message::Data(text) => serde_json::from_slice(&text).context("the agent sent no exec message")?,
            Message::Close { reason, .. } => bail!("the agent ended the session: {}", clean(&reason)),
            Message::Ping(_) | Message::Pong(_) => continue,
        };
        // The process must not just exit, with the terminal still raw.
        match console::try_write(&output.stdout.unwrap_or_default().data.0) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(console::CLOSED_PIPE.into()),
            written => written.context("cannot write the output")?,
        }
        // Standard error cannot report that it was not written.
        _ = io::stderr().write_all(&output.stderr.unwrap_or_default().data.0);
        if output.exited {
            return Ok(output.result.unwrap_or_default().exit_code.try_into().unwrap_or(u8::MAX).into());
        }
    }
}

/// Returns only for the escape sequence, or a failure.
async fn send(
    writer: &mut (impl AsyncWrite + Unpin),
    mut input: impl AsyncRead + Unpin,
    has_terminal: bool,
    mut escape: Option<Escape>,
) -> Result<ExitCode> {
    let (mut resized, mut is_open) = (signal(SignalKind::window_change())?, true);
    let mut next = if has_terminal { size() } else { ExecInput::default() };
    loop {
        writer.write_all(&Message::Data(serde_json::to_vec(&next)?).encode(Some(rand::random()))).await?;
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        next = tokio::select! {
            _ = input.read_buf(&mut chunk), if is_open => {
                is_open = !chunk.is_empty();
                let data = match &mut escape {
                    Some(escape) => escape.filter(&chunk).context("disconnected")?,
                    None => chunk,
                };
                ExecInput { stdin: Some(ExecData { data: Base64(data), close: !is_open }), tty_size: None }
            }
            _ = resized.recv(), if has_terminal => size(),
            () = tokio::time::sleep(HEARTBEAT) => ExecInput::default(),
        };
    }
}

fn size() -> ExecInput {
    let size = supervisor::terminal::size(io::stdin().as_fd()).ok();
    ExecInput { stdin: None, tty_size: size.map(|size| TerminalSize { height: size.rows, width: size.columns }) }
}

/// Passes every key on as it is typed, until it is dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> nix::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        termios::cfmakeraw(&mut raw);
        termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &raw).map(|()| Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // It fails only for a terminal that has gone.
        _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &self.0);
    }
}

/// As in ssh: at the start of a line, the key and a dot disconnect, and the key twice stands for itself.
struct Escape {
    key: u8,
    at_line_start: bool,
    is_armed: bool,
}

impl Escape {
    fn new(key: u8) -> Self {
        Self { key, at_line_start: true, is_armed: false }
    }

    /// What to send; `None` to disconnect.
    fn filter(&mut self, typed: &[u8]) -> Option<Vec<u8>> {
        let mut passed = Vec::new();
        for &byte in typed {
            match (std::mem::take(&mut self.is_armed), byte == self.key) {
                (true, _) if byte == b'.' => return None,
                (true, false) => passed.extend([self.key, byte]),
                (false, true) if self.at_line_start => self.is_armed = true,
                _ => passed.push(byte),
            }
            self.at_line_start = matches!(byte, b'\r' | b'\n');
        }
        Some(passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_escape_counts_only_at_the_start_of_a_line() {
        for (typed, sent) in [("a~.", Some("a~.")), ("~~.", Some("~.")), ("~/x", Some("~/x")), ("a\r~.", None)] {
            assert_eq!(Escape::new(b'~').filter(typed.as_bytes()).as_deref(), sent.map(str::as_bytes), "{typed:?}");
        }
    }
}
