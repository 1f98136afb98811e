//! `operator scheduler`: the scheduler's settings.

use anyhow::ensure;
use clap::{Args, Subcommand};
use model::Index;
use wire::view::{SchedulerConfig, SchedulerConfigResponse, SchedulerConfigUpdate};

use super::switch;
use crate::cli::layout::key_values;
use crate::cli::{Cli, Exit, Format, show};

const SCHEDULER: &[&str] = &["operator", "scheduler", "configuration"];

#[derive(Subcommand)]
pub enum Command {
    /// Show the scheduler's settings
    GetConfig {
        #[command(flatten)]
        format: Format,
    },
    /// Change some of the scheduler's settings
    SetConfig(Changes),
}

#[derive(Args)]
#[command(mut_args = switch)]
pub struct Changes {
    /// Change nothing unless the settings' modify index is still this
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    /// Fill nodes, or spread work over them
    #[arg(long, value_name = "NAME", value_parser = ["binpack", "spread"])]
    scheduler_algorithm: Option<String>,
    /// Let tasks use memory up to memory_max
    #[arg(long, value_name = "BOOL")]
    memory_oversubscription: Option<bool>,
    /// Refuse new jobs, dispatches and scaling
    #[arg(long, value_name = "BOOL")]
    reject_job_registration: Option<bool>,
    /// Schedule nothing
    #[arg(long, value_name = "BOOL")]
    pause_eval_broker: Option<bool>,
    /// Let batch jobs evict work of lower priority
    #[arg(long, value_name = "BOOL")]
    preempt_batch_scheduler: Option<bool>,
    /// Let service jobs evict work of lower priority
    #[arg(long, value_name = "BOOL")]
    preempt_service_scheduler: Option<bool>,
    /// Let sysbatch jobs evict work of lower priority
    #[arg(long, value_name = "BOOL")]
    preempt_sysbatch_scheduler: Option<bool>,
    /// Let system jobs evict work of lower priority
    #[arg(long, value_name = "BOOL")]
    preempt_system_scheduler: Option<bool>,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::GetConfig { format } => {
                let answer: SchedulerConfigResponse = cli.api.get(SCHEDULER).fetch().await?;
                format.show(&answer, |answer| describe(&answer.scheduler_config))
            }
            Self::SetConfig(changes) => changes.run(cli).await,
        }
    }
}

impl Changes {
    async fn run(self, cli: &Cli) -> Exit {
        let SchedulerConfigResponse { scheduler_config: mut config, .. } = cli.api.get(SCHEDULER).fetch().await?;
        config.scheduler_algorithm = self.scheduler_algorithm.unwrap_or(config.scheduler_algorithm);
        for (setting, given) in [
            (&mut config.memory_oversubscription_enabled, self.memory_oversubscription),
            (&mut config.reject_job_registration, self.reject_job_registration),
            (&mut config.pause_eval_broker, self.pause_eval_broker),
            (&mut config.preemption_config.batch, self.preempt_batch_scheduler),
            (&mut config.preemption_config.service, self.preempt_service_scheduler),
            (&mut config.preemption_config.sysbatch, self.preempt_sysbatch_scheduler),
            (&mut config.preemption_config.system, self.preempt_system_scheduler),
        ] {
            *setting = given.unwrap_or(*setting);
        }
        // Always a compare-and-set, so that another operator's change in between is not undone.
        let expected = self.check_index.unwrap_or(config.modify_index);
        let answer: SchedulerConfigUpdate = cli.api.put(SCHEDULER).with("cas", expected).body(&config).fetch().await?;
        ensure!(answer.updated, "nothing was changed: the settings' modify index is {}, not {expected}", answer.index);
        show("Scheduler configuration updated!")
    }
}

fn describe(config: &SchedulerConfig) -> String {
    key_values(pairs![
        "Scheduler Algorithm" => config.scheduler_algorithm,
        "Memory Oversubscription" => config.memory_oversubscription_enabled,
        "Reject Job Registration" => config.reject_job_registration,
        "Pause Eval Broker" => config.pause_eval_broker,
        "Preemption System Scheduler" => config.preemption_config.system,
        "Preemption Service Scheduler" => config.preemption_config.service,
        "Preemption Batch Scheduler" => config.preemption_config.batch,
        "Preemption SysBatch Scheduler" => config.preemption_config.sysbatch,
        "Modify Index" => config.modify_index,
    ])
}
