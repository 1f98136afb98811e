//! The ways to a token for those who have none: the bootstrap, and one-time tokens.

use std::io;
use std::time::Duration;

use model::{AclToken, Index, OneTimeToken, TokenKind, TokenSecret, TokenTerms};
use server::Server;
use state::{AclCommand, AclRejection, Rejection};
use wire::view::{self, Time};

use super::tokens::issue;
use crate::access::{Rule, demand};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Place, Reply, Route, put};

/// In the leader's folder. It holds the index of the last bootstrap, and so allows one more.
const RESET_FILE: &str = "acl-bootstrap-reset";
const ONE_TIME_LIFE: Duration = Duration::from_mins(10);

pub fn routes() -> Vec<Route> {
    vec![
        put("acl/bootstrap", Rule::Open, bootstrap).at(Place::Leader),
        put("acl/token/onetime", Rule::Custom(has_own_token), make_one_time),
        put("acl/token/onetime/exchange", Rule::Open, exchange),
    ]
}

async fn bootstrap(call: Call) -> Reply {
    let secret = match call.body::<view::BootstrapRequest>()?.bootstrap_secret {
        given if given.0.is_empty() => TokenSecret::random(),
        given if given.is_uuid() => given,
        _ => return Err(Error::invalid("invalid acl token: the secret must be a UUID of 36 characters")),
    };
    let reset = reset_index(&call).await?;
    // Anybody may ask, so a refusal must not cost a write.
    call.server()?.state().acl().check_bootstrap(reset).map_err(Rejection::from)?;
    let terms = TokenTerms { name: "Bootstrap Token".into(), kind: TokenKind::Management, ..TokenTerms::default() };
    let token = AclToken { global: true, ..AclToken::new(secret, terms, Server::now()) };
    let token = issue(&call, AclCommand::Bootstrap { token, reset }).await?;
    tracing::info!(accessor = token.accessor_id, "ACLs were bootstrapped");
    call.json(&token)
}

async fn reset_index(call: &Call) -> Result<Option<Index>> {
    let bytes = match tokio::fs::read(call.server_config()?.data_dir.join(RESET_FILE)).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| Error::internal(format!("cannot read {RESET_FILE}: {error}")))?,
    };
    let index = text::decode(&bytes).ok().and_then(|text| text.trim().parse().ok());
    // The refusal then tells the number that the file should hold.
    Ok(index.or(Some(0)))
}

fn has_own_token(call: &Call) -> Result<()> {
    demand(call.caller().principal.bearer.accessor().is_some(), || "a token".into())
}

async fn make_one_time(call: Call) -> Reply {
    let accessor = call.caller().principal.bearer.accessor().ok_or(Error::NotFound("ACL token"))?;
    let (secret, expires) = (TokenSecret::random(), Server::now() + ONE_TIME_LIFE);
    call.write(AclCommand::PutOneTimeToken(OneTimeToken { secret: secret.digest(), accessor, expires }).into()).await?;
    let index = call.index();
    let (accessor_id, expires_at) = (accessor.to_string(), Time(expires));
    let one_time_token =
        view::OneTimeToken { secret, accessor_id, expires_at, create_index: index, modify_index: index };
    call.json(&view::OneTimeTokenResponse { one_time_token, index })
}

async fn exchange(call: Call) -> Reply {
    let secret = call.body::<view::OneTimeToken>()?.secret.digest();
    let spent = || Error::Denied(AclRejection::NoOneTimeToken.to_string());
    call.server()?.state().acl().exchange(&secret, Server::now()).ok_or_else(spent)?;
    let token = match issue(&call, AclCommand::SpendOneTimeToken(secret)).await {
        Err(Error::Server(server::Error::Rejected(_))) => return Err(spent()),
        issued => issued?,
    };
    call.json(&view::ExchangeResponse { token, index: call.index() })
}
