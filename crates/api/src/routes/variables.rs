//! Variables.

use std::sync::Arc;

use acl::Word;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use model::{SealedVariable, VariableKey};
use state::{Command, Rejection, Table};
use wire::view::{Variable, VariableStub};

use crate::access::VariableCapability::{Destroy, Read, Write};
use crate::access::{Rule, VariableCapability, demand};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, delete, get, put};
use crate::sieve::Sieve;
use crate::watch::Subject;

const LOCK_VERBS: [&str; 3] = ["lock-acquire", "lock-release", "lock-renew"];

pub fn routes() -> Vec<Route> {
    vec![
        get("vars", Rule::Filtered, list),
        get("var/*", Rule::Custom(|call| may(call, "", Read)), read),
        put("var/*", Rule::Custom(|call| may(call, &call.body::<Variable>()?.namespace, Write)), write),
        delete("var/*", Rule::Custom(|call| may(call, "", Destroy)), remove),
    ]
}

fn may(call: &Call, namespace_in_body: &str, capability: VariableCapability) -> Result<()> {
    let VariableKey { namespace, path } = key(call, namespace_in_body)?;
    demand(call.caller().allows_variable(&namespace, &path, capability), || {
        format!("{} for the variable path {path:?} in namespace {namespace:?}", capability.as_str())
    })
}

async fn list(call: Call) -> Reply {
    let (page, sieve) = (Page::of(&call)?, Sieve::of(&call, &[])?);
    let state = call.read(Subject::Tables(&[Table::Variables])).await?;
    call.gather(move |_| {
        let rows = page.variables(&state)?.keep(|row| sieve.passes(|_| true, || row.meta.path.clone()));
        page.answer_whole(rows, |row| VariableStub::from(row.meta.clone()))
    })
    .await
}

async fn read(call: Call) -> Reply {
    let key = key(&call, "")?;
    let state = call.read(Subject::Variable(key.clone())).await?;
    let sealed = state.variable(&key).ok_or(Error::NotFound("variable"))?;
    call.json(&Variable::from(call.server()?.open(sealed)?))
}

async fn write(call: Call) -> Reply {
    let Variable { namespace, items, lock, .. } = call.body()?;
    if lock.is_some() || LOCK_VERBS.iter().any(|verb| call.query.all(verb).next().is_some()) {
        return Err(Error::invalid("variable locks are not supported"));
    }
    let key = key(&call, &namespace)?;
    key.check().and_then(|()| items.check()).map_err(Error::invalid)?;
    call.server()?.await_key(|_| true).await?;
    let sealed = call.server()?.seal(&key, &items)?;
    let command = Command::PutVariable { key: key.clone(), items: sealed, if_index: call.query.number("cas")? };
    match call.write(command).await {
        Ok(outcome) => {
            let meta = outcome.variable.ok_or_else(|| Error::internal("no variable was written"))?.meta.clone();
            call.json(&Variable::from(model::Variable { meta, items }))
        }
        Err(error) => refusal(&call, key, error),
    }
}

async fn remove(call: Call) -> Reply {
    let key = key(&call, "")?;
    match call.write(Command::DeleteVariable { key: key.clone(), if_index: call.query.number("cas")? }).await {
        Ok(_) => Ok(StatusCode::NO_CONTENT.into_response()),
        Err(error) => refusal(&call, key, error),
    }
}

/// The query's namespace wins over the body's.
fn key(call: &Call, in_body: &str) -> Result<VariableKey> {
    let is_in_body = call.query.text("namespace").is_none() && !in_body.is_empty();
    match if is_in_body { in_body } else { call.namespace() } {
        "*" => Err(Error::invalid("can not target wildcard (\"*\") namespace")),
        namespace => Ok(VariableKey::new(namespace, &call.name)),
    }
}

/// A failed check-and-set is answered with the variable that it met, or with a blank one. Its items are only for
/// those who may read them.
fn refusal(call: &Call, key: VariableKey, error: Error) -> Reply {
    let Error::Server(server::Error::Rejected(Rejection::VariableChanged(met))) = error else { return Err(error) };
    let may_read = call.caller().allows_variable(&key.namespace, &key.path, Read);
    let open = |met: Arc<SealedVariable>| -> Result<Variable> {
        let unopened = model::Variable { meta: met.meta.clone(), items: Default::default() };
        Ok(if may_read { call.server()?.open(&met)? } else { unopened }.into())
    };
    let blank = Variable { namespace: key.namespace, path: key.path, ..Variable::default() };
    call.set_index(call.server()?.state().index());
    Ok((StatusCode::CONFLICT, call.json(&met.map_or(Ok(blank), open)?)?).into_response())
}
