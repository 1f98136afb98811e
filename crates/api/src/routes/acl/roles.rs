//! Roles: named sets of policies. A caller that is no manager sees only those that it has.

use std::sync::Arc;

use model::{AclRole, RoleId};
use state::{AclCommand, AclRejection, AclTables, Rejection, Table};
use wire::view;

use super::{Faults, distinct};
use crate::access::{Rule, demand};
use crate::call::Call;
use crate::error::Error;
use crate::page::Page;
use crate::route::{Reply, Route, delete, get, put};
use crate::watch::Subject;

const ROLES: Subject = Subject::Tables(&[Table::AclRoles]);

pub fn routes() -> Vec<Route> {
    vec![
        get("acl/roles", Rule::Filtered, list),
        get("acl/role/*", Rule::Filtered, |call| read(call, |acl, id| acl.role(&id.parse().ok()?))),
        get("acl/role/name/*", Rule::Filtered, |call| read(call, |acl, name| acl.role_named(name))),
        put("acl/role", Rule::Management, write),
        put("acl/role/*", Rule::Management, write),
        delete("acl/role/*", Rule::Management, remove),
    ]
}

fn is_shown(call: &Call, tables: &AclTables, role: &AclRole) -> bool {
    let caller = call.caller();
    let token = caller.principal.bearer.accessor().and_then(|accessor| tables.token(&accessor));
    caller.is_unlimited() || token.is_some_and(|token| token.terms.roles.contains(&role.id))
}

async fn list(call: Call) -> Reply {
    let page = Page::<view::AclRole>::of(&call)?;
    let state = call.read(ROLES).await?;
    let shown = state.acl().roles().filter(|role| is_shown(&call, state.acl(), role));
    page.answer_whole(page.named(shown, |role| role.id.to_string())?, |role| (&***role).into())
}

async fn read(call: Call, find: for<'a> fn(&'a AclTables, &str) -> Option<&'a Arc<AclRole>>) -> Reply {
    let state = call.read(ROLES).await?;
    let role = find(state.acl(), &call.name).filter(|role| is_shown(&call, state.acl(), role));
    demand(role.is_some() || call.caller().is_unlimited(), || "a management token, or one that has the role".into())?;
    call.json(&view::AclRole::from(&**role.ok_or(Error::NotFound("ACL role"))?))
}

async fn write(call: Call) -> Reply {
    let view::AclRole { id, name, description, policies, .. } = call.body()?;
    if !call.name.is_empty() && id != call.name {
        return Err(Error::invalid("ACL role ID does not match request path"));
    }
    let mut faults = Faults::of_label(&name, &description);
    faults.add_if(policies.is_empty(), "at least one policy should be specified");
    faults.limit_links("policies", policies.len());
    faults.check("role")?;
    let policies = distinct(policies.into_iter().map(|link| link.name));
    let role = AclRole { name, description, policies, ..AclRole::default() };
    let command = match id.parse() {
        Ok(id) => AclCommand::UpdateRole(AclRole { id, ..role }),
        Err(_) if id.is_empty() => AclCommand::CreateRole(role),
        Err(_) => return Err(Rejection::from(AclRejection::Missing { what: "role", name: id }).into()),
    };
    let written = call.write(command.into()).await?.role.ok_or_else(|| Error::internal("no role was written"))?;
    call.json(&view::AclRole::from(&*written))
}

async fn remove(call: Call) -> Reply {
    let id: RoleId = call.name.parse().map_err(|_| Error::NotFound("ACL role"))?;
    call.write(AclCommand::DeleteRole(id).into()).await?;
    call.done()
}
