//! `berth agent`: runs a server, a client or both until a signal ends it.

mod args;
mod consul;
mod exposure;
mod kubernetes;
mod listen;
mod log;
mod log_file;
pub mod machine;
mod manager;
mod running;
mod signals;
mod validate;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Context;
use config::{Changes, Config, Inputs, Settings};
use nix::errno::Errno;
use tempfile::TempDir;
use tracing::{error, info, warn};

pub use args::Args;
pub use exposure::warnings as exposures;
pub use listen::{Listeners, WhenBusy, bind, holder, needs_serf};
pub use log::Logger;
pub use running::Running;
pub use signals::{Signal, Signals};
pub use validate::ConfigCommand;

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    let folder = args.is_dev().then(temporary_folder).transpose()?;
    let inputs = args.inputs(folder.as_ref().map(|folder| folder.path().to_owned()));
    let mut settings = config::load(&inputs)?;
    let mut config = resolve(&settings)?;
    let logger = Logger::start(&config.agent.log)?;
    log_warnings(&settings);
    let listeners = Listeners::bind(&mut config, WhenBusy::Fail)?;
    let mut agent = Running::start(config, listeners).await?;
    announce(agent.config());
    manager::ready();

    let ended_by = loop {
        let signal = tokio::select! {
            signal = signals.next() => signal,
            error = agent.failed() => break Err(error),
        };
        match signal {
            Signal::Hangup => {
                manager::reloading();
                match reload(&inputs, &settings, &mut agent, &logger) {
                    Ok(reloaded) => settings = reloaded,
                    Err(why) => log_refusal(&why),
                }
                manager::ready();
            }
            signal => break Ok(signal),
        }
    };
    info!("shutting down");
    manager::stopping();
    let leave = match ended_by {
        Ok(Signal::Interrupt) => agent.config().agent.leave_on_interrupt,
        Ok(Signal::Terminate) => agent.config().agent.leave_on_terminate,
        Ok(Signal::Hangup) | Err(_) => false,
    };
    if leave {
        tokio::select! {
            () = agent.leave() => {}
            () = signals.end_now() => warn!("no longer waiting for the drain"),
        }
    }
    stop(agent, folder, &mut signals).await?;
    ended_by.map(drop)
}

/// Says what to do about a failure that root would not have had.
pub fn advise(error: anyhow::Error) -> anyhow::Error {
    let text = crate::console::with_causes(&error);
    // Some of the errors in the chain only quote their cause.
    let is_forbidden = [Errno::EACCES, Errno::EPERM].iter().any(|errno| text.contains(errno.desc()));
    if !is_forbidden || nix::unistd::geteuid().is_root() {
        return error;
    }
    let text = text.trim_start_matches("error: ");
    anyhow::anyhow!(
        "{text}\nThe agent is not root: start it with sudo, or with files and ports that this user may use."
    )
}

/// The data folder of a development agent.
pub fn temporary_folder() -> anyhow::Result<TempDir> {
    let folder = TempDir::with_prefix("berth-").context("cannot make a temporary folder")?;
    // A task that runs as another user must reach its own folder.
    fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
    Ok(folder)
}

pub fn resolve(settings: &Settings) -> anyhow::Result<Config> {
    Ok(settings.resolve(&machine::read().context("cannot read this machine's name and addresses")?)?)
}

pub fn log_warnings(settings: &Settings) {
    settings.warnings.iter().for_each(|warning| warn!("{}", warning.summary()));
}

/// Stops the agent and removes its temporary folder, unless another signal says not to wait.
pub async fn stop(agent: Running, folder: Option<TempDir>, signals: &mut Signals) -> anyhow::Result<()> {
    tokio::select! {
        () = agent.stop() => {}
        () = signals.end_now() => {
            let kept = folder.map(|folder| format!("; their files are in {}", folder.keep().display()));
            anyhow::bail!("stopped in a hurry, so tasks may still run{}", kept.unwrap_or_default());
        }
    }
    folder.map_or(Ok(()), TempDir::close).context("cannot remove the temporary folder")
}

/// Changes nothing unless the whole of the new configuration is good.
fn reload(inputs: &Inputs, now: &Settings, agent: &mut Running, logger: &Logger) -> anyhow::Result<Settings> {
    let (settings, Changes { applied, need_restart }) = now.reloaded(config::load(inputs)?);
    let config = resolve(&settings)?;
    let policy = tls::Policy::load(&config.agent, config.server.is_some())?;
    policy.check_own(jiff::Timestamp::now())?;
    logger.set_level(config.agent.log.level)?;
    agent.reload(config, policy);
    log_warnings(&settings);
    if !need_restart.is_empty() {
        warn!("these changes need a restart: {}", need_restart.join(", "));
    }
    let applied = if applied.is_empty() { "none".to_owned() } else { applied.join(", ") };
    info!("configuration reloaded; changes applied: {applied}");
    Ok(settings)
}

/// Leaves out the excerpts, since a log is no place for whatever else is on those lines.
fn log_refusal(why: &anyhow::Error) {
    match why.downcast_ref::<hcl::Diagnostics>() {
        Some(mistakes) => mistakes.errors().for_each(|mistake| error!("{}", mistake.summary())),
        None => error!("{why:#}"),
    }
    error!("the configuration was not reloaded, and the old one stays");
}

fn announce(Config { agent, server, client }: &Config) {
    agent.files.iter().for_each(|file| info!("read {}", file.display()));
    info!(
        name = agent.name,
        region = agent.region,
        datacenter = agent.datacenter,
        server = server.is_some(),
        client = client.is_some(),
        data_dir = %agent.data_dir.display(),
        "{} agent started, with its API at {}",
        crate::VERSION,
        agent.api_url(),
    );
    agent.ui_url().inspect(|url| info!("the web UI is at {url}"));
}
