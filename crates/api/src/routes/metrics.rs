//! The metrics of the agent that is asked.

use axum::http::header;
use axum::response::IntoResponse;
use server::Server;

use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::metrics::{Metrics, measure_node, measure_server};
use crate::route::{Place, Reply, Route, get};

pub fn routes() -> Vec<Route> {
    vec![get("metrics", Rule::Open, metrics).at(Place::Agent)]
}

async fn metrics(call: Call) -> Reply {
    let settings = &call.api.config.agent.telemetry;
    let for_prometheus = call.query.text("format") == Some("prometheus");
    if for_prometheus && !settings.prometheus_metrics {
        return Err(Error::PrometheusDisabled);
    }
    let mut metrics = Metrics::new(settings.host.clone());
    metrics.measure_uplinks(&call.api.uplinks);
    if let Ok(node) = call.node() {
        measure_node(&mut metrics, node, settings).await?;
    }
    call.gather(move |call| {
        let settings = &call.api.config.agent.telemetry;
        if let Ok(server) = call.server() {
            measure_server(&mut metrics, server, settings);
        }
        metrics.filter(settings);
        if !for_prometheus {
            return call.json(&metrics.to_json(Server::now()));
        }
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.to_prometheus())
            .into_response())
    })
    .await
}
