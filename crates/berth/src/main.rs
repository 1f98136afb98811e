//! The `berth` binary: the agent, the command line, and each task's supervisor.

#[macro_use]
mod console;

mod agent;
mod argv;
mod certificates;
mod cli;
mod demo;
mod doctor;
mod simulate;
mod up;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const VERSION: &str = concat!("Berth v", env!("CARGO_PKG_VERSION"));

/// Runs Nomad jobs. Flags take one dash or two.
#[derive(Parser)]
#[command(name = "berth", bin_name = "berth", args_override_self = true)]
struct Berth {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run jobs on a throwaway agent, and show their addresses and logs
    Up(up::Args),
    /// Run a server, a client or both
    Agent(agent::Args),
    /// Check this host for an agent, and say how to fix what is wrong
    Doctor(doctor::Args),
    #[command(flatten)]
    Cli(Box<cli::Command>),
    /// Work with agent configuration
    #[command(subcommand)]
    Config(agent::ConfigCommand),
    /// Create and inspect certificates
    #[command(subcommand)]
    Tls(Box<certificates::Command>),
    /// Small programs for example jobs to run
    #[command(subcommand)]
    Demo(demo::Command),
    /// Print the version
    #[command(short_flag = 'v', long_flag = "version")]
    Version,
}

fn main() -> ExitCode {
    drivers::branch();
    let result = argv::parse::<Berth>(std::env::args_os()).map(|Berth { command }| run(command));
    match result {
        Err(code) if code != ExitCode::SUCCESS => cli::failure(),
        Ok(Ok(code)) | Err(code) => code,
        Ok(Err(error)) => {
            console::report(&error);
            cli::failure()
        }
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Up(args) => return on_every_core(up::run(args)),
        Command::Agent(args) => on_every_core(agent::run(args))?,
        Command::Doctor(args) => return on_one_thread(doctor::run(args)),
        Command::Cli(command) => return on_one_thread(command.run()),
        Command::Config(command) => command.run()?,
        Command::Tls(command) => command.run()?,
        Command::Demo(command) => on_one_thread(command.run())?,
        Command::Version => outln!("{VERSION}"),
    }
    Ok(ExitCode::SUCCESS)
}

fn on_one_thread<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    block_on(tokio::runtime::Builder::new_current_thread(), work)
}

fn on_every_core<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    block_on(tokio::runtime::Builder::new_multi_thread(), work)
}

fn block_on<T>(
    mut builder: tokio::runtime::Builder,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(work);
    // A thread that is stuck in a name lookup or a read must not hold up the exit.
    runtime.shutdown_background();
    result
}
