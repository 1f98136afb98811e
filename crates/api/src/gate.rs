//! The one way in: limits, routing, the origin, the region, access, forwarding and the headers of every answer.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use rpc::Forwarded;

use crate::call::Call;
use crate::error::Error;
use crate::forward::{self, Hop};
use crate::query::{Query, unescape};
use crate::route::{self, Reply, Route};
use crate::upgrade::Upgrade;
use crate::upload::Upload;
use crate::{Api, access, origin};

pub async fn pass(api: Arc<Api>, request: Request) -> Response {
    let page = api.pages.answer(&request);
    let is_page = page.is_some();
    let mut response = match page {
        Some(page) => page.map(Body::from),
        None => answer(&api, request).await.into_response(),
    };
    for (name, value) in &api.config.agent.http_api_response_headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.as_bytes()))
            // Headers that were meant for the API must not loosen the pages' own.
            && !(is_page && response.headers().contains_key(&name))
        {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

async fn answer(api: &Arc<Api>, request: Request) -> Reply {
    let (mut head, body) = request.into_parts();
    let mut upload = Upload::new(body);
    let (route, name) = route::find(&api.routes, &head.method, head.uri.path())?;
    origin::check(&api.config.agent, route, &head)?;
    let mut query = Query::parse(head.uri.query().unwrap_or_default())?;
    // Or a server that lags would let a deleted token write.
    if route.is_write {
        query.remove("stale");
    }
    let name = unescape(name)?;
    if !route.is_streamed && upload.may_be_large() {
        access::screen(&Call::new(api.clone(), name.clone(), query.clone(), Bytes::new()), route, &head).await?;
    }
    let body = if route.is_streamed { Bytes::new() } else { upload.read(route.max_body_bytes, &api.budget).await? };
    let call = Call::new(api.clone(), name, query, body);
    call.check_region(call.query.text("region"))?;
    if !route.is_streamed {
        return dispatch(route, call, head).await;
    }
    // Of a WebSocket, the agent that the client reached has made the handshake.
    if !route.is_websocket || head.extensions.get::<Forwarded>().is_some() {
        *call.stream.lock() = Some(upload.into_stream());
        return dispatch(route, call, head).await;
    }
    let (upgrade, incoming) = Upgrade::of(&mut head)?;
    *call.stream.lock() = Some(incoming);
    Ok(upgrade.carry(dispatch(route, call, head).await?))
}

async fn dispatch(route: &Route, call: Call, head: Parts) -> Reply {
    let hop = forward::next_hop(&call, route.place, &head).await;
    // On the way to a server it is for that server to judge.
    let pass = match &hop {
        // Without a leader, a good token may be one that this server has yet to hear of.
        Err(Error::Server(_)) => None,
        Ok(None) | Err(_) => access::admit(&call, route, &head, false).await?,
        Ok(Some(Hop::Node(_))) => access::admit(&call, route, &head, true).await?,
        Ok(Some(_)) => None,
    };
    let answer = respond(route, call, head, hop?);
    match pass {
        Some(pass) => pass.oversee(answer).await,
        None => answer.await,
    }
}

async fn respond(route: &Route, call: Call, head: Parts, hop: Option<Hop>) -> Reply {
    if let Some(hop) = hop {
        return hop.send(&call, head).await;
    }
    let mut response = route.handler.handle(call.clone()).await.map_err(|error| call.discreet(error)).into_response();
    call.add_index_headers(response.headers_mut());
    Ok(response)
}
