//! The `berth` binary: the agent, the command line, and each task's supervisor.

#[macro_use]
mod console;

mod agent;
mod argv;
mod certificates;
mod cli;
mod completion;
mod demo;
mod doctor;
mod paint;
mod simulate;
mod up;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::argv::Parsed;

const VERSION: &str = concat!("Berth v", env!("CARGO_PKG_VERSION"));

/// Run Nomad jobs, on one machine or on a cluster
#[derive(Parser)]
#[command(name = "berth")]
struct Berth {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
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
    /// Complete commands, flags and IDs in bash, zsh or fish
    Completion(completion::Args),
    /// Print the version
    Version,
}

fn main() -> ExitCode {
    drivers::branch();
    if completion::answer_shell() {
        return ExitCode::SUCCESS;
    }
    let (parsed, failure) = argv::parse(std::env::args_os().skip(1));
    match parsed {
        Parsed::Run(Berth { command }) => run(command).unwrap_or_else(|error| {
            console::report(&error);
            failure
        }),
        Parsed::Helped => ExitCode::SUCCESS,
        Parsed::Refused => failure,
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Up(args) => return on_every_core(up::run(args)),
        Command::Doctor(args) => return on_one_thread(doctor::run(args)),
        Command::Agent(args) => on_every_core(agent::run(args)).map_err(agent::advise)?,
        Command::Cli(command) => return on_one_thread(command.run()),
        Command::Config(command) => command.run()?,
        Command::Tls(command) => command.run()?,
        Command::Demo(command) => on_one_thread(command.run())?,
        Command::Completion(args) => args.run()?,
        // Scripts take the second word for the version whose features they can count on.
        Command::Version if argv::program() == "nomad" => {
            outln!("Nomad v{}\nServed by Berth; `berth version` gives its own version", api::NOMAD_VERSION);
        }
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
