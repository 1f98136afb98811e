//! Namespaces and node pools.

use state::{Command, State, Table};
use wire::view;

use crate::access::{PoolCapability, Rule, demand};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, delete, get, put};
use crate::watch::Subject;

const MAX_NAME_BYTES: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 256;

pub fn routes() -> Vec<Route> {
    vec![
        get("namespaces", Rule::Filtered, list_namespaces),
        get("namespace/*", Rule::Custom(sees_namespace), read_namespace),
        put("namespace", Rule::Management, put_namespace),
        put("namespace/*", Rule::Management, put_namespace),
        delete("namespace/*", Rule::Management, |call| remove(call, Command::DeleteNamespace)),
        get("node/pools", Rule::Filtered, list_pools),
        get("node/pool/*", Rule::Pool(PoolCapability::Read), read_pool),
        put("node/pools", Rule::Custom(may_put_pool), put_pool),
        put("node/pool/*", Rule::Pool(PoolCapability::Write), put_pool),
        delete("node/pool/*", Rule::Pool(PoolCapability::Delete), |call| remove(call, Command::DeleteNodePool)),
    ]
}

fn sees_namespace(call: &Call) -> Result<()> {
    demand(call.caller().sees_namespace(&call.name), || format!("a capability in namespace {:?}", call.name))
}

fn may_put_pool(call: &Call) -> Result<()> {
    call.require_pool(&call.body::<view::NodePool>()?.name, PoolCapability::Write)
}

async fn list_namespaces(call: Call) -> Reply {
    let page = Page::<view::Namespace>::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::Namespaces])).await?;
    let shown = state.namespaces().filter(|row| call.caller().sees_namespace(&row.name));
    page.answer_whole(page.named(shown, |row| row.name.clone())?, |row| (&***row).into())
}

async fn read_namespace(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::Namespaces])).await?;
    call.json(&view::Namespace::from(&**state.namespace(&call.name).ok_or(Error::NotFound("Namespace"))?))
}

async fn put_namespace(call: Call) -> Reply {
    let mut namespace: view::Namespace = call.body()?;
    namespace.name = checked_name(&call, namespace.name, &namespace.description, "-")?;
    let unsupported = [
        ("Quota", !namespace.quota.is_empty()),
        ("NodePoolConfiguration", namespace.node_pool_configuration.is_some()),
        ("VaultConfiguration", namespace.vault_configuration.is_some()),
        ("ConsulConfiguration", namespace.consul_configuration.is_some()),
    ];
    if let Some((key, _)) = unsupported.iter().find(|(_, is_set)| *is_set) {
        return Err(Error::invalid(format!("Berth does not support a namespace's {key}")));
    }
    call.write(Command::PutNamespace(namespace.into())).await?;
    call.done()
}

async fn list_pools(call: Call) -> Reply {
    let page = Page::<view::NodePool>::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::NodePools])).await?;
    let shown = state.pools().filter(|row| call.sees_pool(&row.name));
    page.answer_whole(page.named(shown, |row| row.name.clone())?, |row| (&***row).into())
}

async fn read_pool(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::NodePools])).await?;
    call.json(&view::NodePool::from(&**state.pool(&call.name).ok_or(Error::NotFound("node pool"))?))
}

async fn put_pool(call: Call) -> Reply {
    let mut pool: view::NodePool = call.body()?;
    pool.name = checked_name(&call, pool.name, &pool.description, "-_")?;
    let pool = pool.try_into().map_err(|error| Error::invalid(format!("invalid scheduler algorithm: {error}")))?;
    call.write(Command::PutNodePool(pool)).await?;
    call.done()
}

async fn remove(call: Call, command: fn(String) -> Command) -> Reply {
    call.write(command(call.name.clone())).await?;
    call.done()
}

/// The pool whose jobs or nodes are listed must exist.
pub fn pool_to_list(state: &State, name: Option<String>) -> Result<Option<String>> {
    match name {
        Some(name) if state.pool(&name).is_none() => Err(Error::NotFound("node pool")),
        name => Ok(name),
    }
}

/// The name from the path or the body. Beside letters and digits it may have the characters of `marks`.
fn checked_name(call: &Call, in_body: String, description: &str, marks: &str) -> Result<String> {
    let name =
        if call.name.is_empty() { in_body } else { call.check_name("Name", &in_body).map(|()| call.name.clone())? };
    if !text::is_name(&name, marks, MAX_NAME_BYTES) {
        let rule = format!("1 to {MAX_NAME_BYTES} letters, digits or any of {marks:?}");
        return Err(Error::invalid(format!("invalid name {name:?}: it must be {rule}")));
    }
    if description.len() > MAX_DESCRIPTION_BYTES {
        return Err(Error::invalid(format!("description longer than {MAX_DESCRIPTION_BYTES} bytes")));
    }
    Ok(name)
}
