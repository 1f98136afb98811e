//! Saving and restoring the cluster's state.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::IntoResponse;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{StreamExt, stream};
use server::Backup;

use crate::access::OperatorCapability::SnapshotSave;
use crate::access::Rule;
use crate::call::Call;
use crate::route::{Reply, Route, get, put};
use crate::upload::Upload;

pub fn routes() -> Vec<Route> {
    vec![
        get("operator/snapshot", Rule::OperatorMay(SnapshotSave), save),
        put("operator/snapshot", Rule::Management, restore).streaming(),
    ]
}

async fn save(call: Call) -> Reply {
    let Backup { index, bytes, sha256, mut parts } = call.server()?.backup().await?;
    call.set_index(index);
    let headers = [
        ("digest", format!("sha-256={}", STANDARD.encode(sha256))),
        ("content-length", bytes.to_string()),
        ("content-type", "application/octet-stream".to_owned()),
    ];
    let parts = stream::poll_fn(move |context| parts.poll_recv(context));
    Ok((headers, Body::from_stream(parts.map(Ok::<_, Infallible>))).into_response())
}

async fn restore(call: Call) -> Reply {
    let mut upload = call.take_stream().unwrap_or_default().into_data_stream();
    let restored = call.server()?.restore(&mut upload).await;
    // Reads what a refusal has left, so that the client gets to see it.
    drop(Upload::new(Body::from_stream(upload)));
    call.set_index(restored?);
    call.done()
}
