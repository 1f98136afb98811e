//! Tokens.

use std::sync::Arc;
use std::time::Duration;

use model::{ANONYMOUS_POLICY, AccessorId, AclToken, Bearer, RoleId, Timestamp, TokenKind, TokenSecret, TokenTerms};
use server::Server;
use state::{AclCommand, AclRejection, Rejection, State, Table};
use wire::view::{self, RoleLink, Ttl};

use super::{Faults, distinct};
use crate::access::{Rule, demand};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, delete, get, put};
use crate::watch::Subject;

const MAX_NAME_BYTES: usize = 256;
/// A token is shown with the names of its roles.
const TOKENS: Subject = Subject::Tables(&[Table::AclTokens, Table::AclRoles]);

pub fn routes() -> Vec<Route> {
    vec![
        get("acl/tokens", Rule::Management, list),
        get("acl/token/*", Rule::Custom(is_own), read),
        put("acl/token", Rule::Management, write),
        put("acl/token/*", Rule::Management, write),
        delete("acl/token/*", Rule::Management, remove),
    ]
}

pub fn stub(state: &State, token: &AclToken) -> view::AclToken {
    view::AclToken::stub(token, token.terms.roles.iter().filter_map(|id| state.acl().role(id)).map(Arc::as_ref))
}

pub fn whole(state: &State, token: &AclToken) -> view::AclToken {
    stub(state, token).with_secret(token)
}

/// Writes a command that yields a token.
pub async fn issue(call: &Call, command: AclCommand) -> Result<view::AclToken> {
    let token = call.write(command.into()).await?.token.ok_or_else(|| Error::internal("no token was written"))?;
    Ok(whole(&call.server()?.state(), &token))
}

fn is_own(call: &Call) -> Result<()> {
    let is_own = call.caller().principal.bearer.accessor().is_some_and(|own| call.name.parse() == Ok(own));
    demand(is_own, || "a management token, or the token itself".into())
}

async fn list(call: Call) -> Reply {
    let (page, only_global) = (Page::of(&call)?, call.query.flag("global")?);
    let state = call.read(TOKENS).await?;
    call.gather(move |call| {
        // Oldest first, or by accessor if there is a prefix, as in Nomad.
        let order: fn(&&Arc<AclToken>) -> String = match call.query.text("prefix") {
            Some(_) => |token| token.accessor.to_string(),
            None => |token| format!("{:020}.{}", token.create_index, token.accessor),
        };
        let tokens = state.acl().tokens().filter(|token| token.global || !only_global);
        page.answer_whole(page.named(tokens, order)?, |token| stub(&state, token))
    })
    .await
}

/// The path may hold a secret that was given by mistake, so no error repeats it.
fn accessor_in(text: &str) -> Result<AccessorId> {
    text.parse().map_err(|_| Error::invalid("invalid accessor ID: it must be a UUID of 36 characters"))
}

async fn read(call: Call) -> Reply {
    show(&call, accessor_in(&call.name)?).await
}

async fn show(call: &Call, accessor: AccessorId) -> Reply {
    let state = call.read(TOKENS).await?;
    call.json(&whole(&state, state.acl().token(&accessor).ok_or(Error::NotFound("ACL token"))?))
}

pub async fn own(call: Call) -> Reply {
    let bearer = call.caller().principal.bearer.clone();
    let (accessor, name, policies) = match bearer {
        Bearer::Client(accessor) | Bearer::Management(accessor) => return show(&call, accessor).await,
        Bearer::Workload(_) => return Err(Error::NotFound("ACL token")),
        Bearer::Anonymous if !call.api.config.agent.acl.enabled => ("acls-disabled", "ACLs disabled token", Vec::new()),
        Bearer::Anonymous => ("anonymous", "Anonymous Token", vec![ANONYMOUS_POLICY.to_owned()]),
    };
    let terms = TokenTerms { name: name.to_owned(), policies, ..TokenTerms::default() };
    let token = whole(&*call.read(TOKENS).await?, &AclToken { terms, ..AclToken::default() });
    call.json(&view::AclToken { accessor_id: accessor.to_owned(), ..token })
}

async fn write(call: Call) -> Reply {
    let (asked, state) = (call.body::<view::AclToken>()?, call.server()?.state());
    if !call.name.is_empty() && asked.accessor_id != call.name {
        return Err(Error::invalid("ACL token accessor does not match request path"));
    }
    let mut faults = Faults::default();
    let terms = terms(&state, &asked, &mut faults)?;
    let ttl = asked.expiration_ttl.filter(|ttl| ttl.0 != 0);
    // Go's zero time lies before all that Berth can hold.
    let expires = asked.expiration_time.map(|time| time.0).filter(|time| time.0 != i64::MIN);
    let command = if asked.accessor_id.is_empty() {
        let token = AclToken { global: asked.global, ..AclToken::new(TokenSecret::random(), terms, Server::now()) };
        AclCommand::CreateToken(expiring(token, (ttl, expires), &call.api.config.agent.acl, &mut faults))
    } else {
        let accessor = accessor_in(&asked.accessor_id)?;
        let old = state.acl().token(&accessor).ok_or_else(|| missing("token", &asked.accessor_id))?;
        faults.add_if(asked.global != old.global, "cannot toggle global mode");
        faults.add_if(ttl.is_some_and(|ttl| length(ttl) != old.ttl), "cannot update expiration TTL");
        faults.add_if(expires.is_some() && expires != old.expires, "cannot update expiration time");
        AclCommand::UpdateToken { accessor, terms }
    };
    faults.check("token")?;
    call.json(&issue(&call, command).await?)
}

fn missing(what: &'static str, name: &str) -> Error {
    Rejection::from(AclRejection::Missing { what, name: name.to_owned() }).into()
}

fn terms(state: &State, asked: &view::AclToken, faults: &mut Faults) -> Result<TokenTerms> {
    let (policies, links) = (asked.policies.clone().unwrap_or_default(), asked.roles.as_deref().unwrap_or_default());
    let (kind, is_bare) = (asked.kind.parse::<TokenKind>().ok(), policies.is_empty() && links.is_empty());
    faults.add_if(asked.name.len() > MAX_NAME_BYTES, "token name too long");
    faults.add_if(kind.is_none(), "token type must be client or management");
    faults.add_if(kind == Some(TokenKind::Client) && is_bare, "client token missing policies or roles");
    let is_mixed = kind == Some(TokenKind::Management) && !is_bare;
    faults.add_if(is_mixed, "management token cannot be associated with policies or roles");
    faults.limit_links("policies", policies.len());
    faults.limit_links("roles", links.len());
    let roles = links.iter().take(super::MAX_LINKS).map(|link| role_id(state, link)).collect::<Result<Vec<_>>>()?;
    Ok(TokenTerms { name: asked.name.clone(), kind: kind.unwrap_or_default(), policies, roles: distinct(roles) })
}

fn role_id(state: &State, RoleLink { id, name }: &RoleLink) -> Result<RoleId> {
    let (role, given) = match id.is_empty() {
        true => (state.acl().role_named(name), name),
        false => (id.parse().ok().and_then(|id| state.acl().role(&id)), id),
    };
    Ok(role.ok_or_else(|| missing("role", given))?.id)
}

/// `None` if it is negative.
fn length(ttl: Ttl) -> Option<Duration> {
    wire::job::Nanos(ttl.0).duration()
}

/// A time goes before a TTL.
fn expiring(
    token: AclToken,
    (ttl, time): (Option<Ttl>, Option<Timestamp>),
    limits: &config::Acl,
    faults: &mut Faults,
) -> AclToken {
    let now = token.create_time;
    let Some(expires) = time.or(ttl.map(|ttl| Timestamp(now.0.saturating_add(ttl.0)))) else { return token };
    if let Some(ttl) = ttl.filter(|ttl| ttl.0 < 0) {
        faults.0.push(format!("token expiration TTL '{ttl}' should not be negative"));
    }
    faults.add_if(expires < now, "expiration time cannot be before create time");
    let (life, was) = (expires.since(now), Ttl(expires.0.saturating_sub(now.0)));
    let (least, most) = (limits.token_min_expiration_ttl, limits.token_max_expiration_ttl);
    for (is_past, side, limit) in [(life < least, "less", least), (life > most, "more", most)] {
        let limit = text::duration::format(limit);
        faults.add_if(is_past, format!("expiration time cannot be {side} than {limit} in the future (was {was})"));
    }
    AclToken { ttl: ttl.and_then(length), expires: Some(expires), ..token }
}

async fn remove(call: Call) -> Reply {
    call.write(AclCommand::DeleteToken(accessor_in(&call.name)?).into()).await?;
    call.done()
}
