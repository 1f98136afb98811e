//! Running the cluster: the scheduler's settings and housekeeping.

use state::{Command, Rejection, Table};
use wire::view;

use crate::access::Level::{Read, Write};
use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::route::{Place, Reply, Route, get, put};
use crate::watch::Subject;

pub fn routes() -> Vec<Route> {
    vec![
        get("regions", Rule::Open, |call: Call| async move { call.json(&[&call.api.config.agent.region]) })
            .at(Place::AnyServer),
        get("operator/scheduler/configuration", Rule::Operator(Read), scheduler_configuration),
        put("operator/scheduler/configuration", Rule::Operator(Write), configure_scheduler),
        put("system/gc", Rule::Management, collect_garbage),
        put("system/reconcile/summaries", Rule::Management, rebuild_summaries),
    ]
}

async fn scheduler_configuration(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::SchedulerConfig])).await?;
    let scheduler_config = (*state.scheduler_config()).into();
    call.json(&view::SchedulerConfigResponse { scheduler_config, index: call.index() })
}

async fn configure_scheduler(call: Call) -> Reply {
    let asked: view::SchedulerConfig = call.body()?;
    let config = asked.try_into().map_err(|error| Error::invalid(format!("invalid scheduler algorithm: {error}")))?;
    let updated = match call.write(Command::SetSchedulerConfig { config, if_index: call.query.number("cas")? }).await {
        Err(Error::Server(server::Error::Rejected(Rejection::ConfigChanged { actual, .. }))) => {
            call.set_index(actual);
            false
        }
        result => result.map(|_| true)?,
    };
    call.json(&view::SchedulerConfigUpdate { updated, index: call.index() })
}

async fn collect_garbage(call: Call) -> Reply {
    call.server()?.collect_garbage().await?;
    call.done()
}

async fn rebuild_summaries(call: Call) -> Reply {
    call.write(Command::RebuildSummaries).await?;
    call.done()
}
