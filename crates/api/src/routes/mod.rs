//! The routes, one subject to a file.

mod acl;
mod agent;
mod allocs;
mod client;
mod cluster;
mod contexts;
mod deployments;
mod evals;
mod events;
mod exec;
mod files;
mod fuzzy;
mod job_control;
mod jobs;
mod keyring;
mod logs;
mod metrics;
mod monitor;
mod net;
mod nodes;
mod operator;
mod overview;
mod ports;
mod scaling;
mod search;
mod servers;
mod services;
mod snapshot;
mod stats;
mod submit;
mod variables;
mod versions;

use state::Outcome;
use wire::view::{WriteResponse, id_text};

pub use self::agent::NOMAD_VERSION;
pub use self::monitor::log_tap;
use crate::call::Call;
use crate::route::Route;

pub fn table() -> Vec<Route> {
    let subjects = [
        acl::routes,
        agent::routes,
        allocs::routes,
        client::routes,
        net::routes,
        cluster::routes,
        deployments::routes,
        evals::routes,
        events::routes,
        exec::routes,
        files::routes,
        fuzzy::routes,
        job_control::routes,
        jobs::routes,
        keyring::routes,
        logs::routes,
        metrics::routes,
        monitor::routes,
        nodes::routes,
        operator::routes,
        overview::routes,
        ports::routes,
        scaling::routes,
        search::routes,
        servers::routes,
        services::routes,
        snapshot::routes,
        stats::routes,
        submit::routes,
        variables::routes,
        versions::routes,
    ];
    subjects.into_iter().flat_map(|routes| routes()).collect()
}

/// What most writes answer with.
fn written(call: &Call, outcome: &Outcome) -> WriteResponse {
    WriteResponse {
        eval_id: id_text(outcome.evals.first()),
        eval_create_index: outcome.evals.first().map_or(0, |_| call.index()),
        job_modify_index: outcome.job.as_ref().map_or(0, |job| job.submitted.index),
        warnings: String::new(),
        index: call.index(),
        known_leader: true,
        last_contact: 0,
    }
}
