//! Policies, roles and tokens.

mod policies;
mod roles;
mod secrets;
mod tokens;

use futures_util::FutureExt;

pub use self::policies::view_of as view_of_policy;
pub use self::tokens::stub as token_stub;
use crate::access::Rule;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Handler, Reply, Route, delete, get, put};

const MAX_NAME_BYTES: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 256;
/// The policies of one role or token, and the roles of one token.
const MAX_LINKS: usize = 1024;

pub fn routes() -> Vec<Route> {
    let all = [policies::routes, roles::routes, secrets::routes, tokens::routes, single_sign_on];
    let mut routes: Vec<_> = all.into_iter().flat_map(|routes| routes()).map(only_if_enabled).collect();
    // Clients ask it to find out whether ACLs are on.
    routes.push(get("acl/token/self", Rule::Filtered, tokens::own));
    routes
}

fn only_if_enabled(route: Route) -> Route {
    let inner: Box<dyn Handler> = route.handler;
    let handler = move |call: Call| match call.api.config.agent.acl.enabled {
        true => inner.handle(call),
        false => async { Err(Error::invalid("ACL support disabled")) }.boxed(),
    };
    Route { handler: Box::new(handler), ..route }
}

fn single_sign_on() -> Vec<Route> {
    async fn refuse(_: Call) -> Reply {
        Err(Error::invalid("Berth does not support auth methods, binding rules or logging in: create a token instead"))
    }
    let rule = Rule::Management;
    let mut routes = vec![
        get("acl/auth-methods", Rule::Open, refuse),
        put("acl/login", Rule::Open, refuse),
        put("acl/oidc/*", Rule::Open, refuse),
        put("acl/auth-method", rule, refuse),
        get("acl/binding-rules", rule, refuse),
        put("acl/binding-rule", rule, refuse),
    ];
    for one in ["acl/auth-method/*", "acl/binding-rule/*"] {
        routes.extend([get(one, rule, refuse), put(one, rule, refuse), delete(one, rule, refuse)]);
    }
    routes
}

/// What is wrong with an object, in Nomad's words.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn of_label(name: &str, description: &str) -> Self {
        let mut faults = Self::default();
        faults.add_if(
            !text::is_name(name, "-", MAX_NAME_BYTES),
            format!("invalid name '{}': it must be 1 to {MAX_NAME_BYTES} letters, digits or '-'", name.escape_debug()),
        );
        let is_long = description.len() > MAX_DESCRIPTION_BYTES;
        faults.add_if(is_long, format!("description longer than {MAX_DESCRIPTION_BYTES}"));
        faults
    }

    fn add_if(&mut self, applies: bool, fault: impl Into<String>) {
        self.0.extend(applies.then(|| fault.into()));
    }

    fn limit_links(&mut self, what: &str, count: usize) {
        self.add_if(count > MAX_LINKS, format!("more than {MAX_LINKS} {what}"));
    }

    fn check(self, what: &str) -> Result<()> {
        let count = match self.0.len() {
            0 => return Ok(()),
            1 => "1 error".to_owned(),
            many => format!("{many} errors"),
        };
        Err(Error::invalid(format!("{what} 0 invalid: {count} occurred:\n\t* {}\n\n", self.0.join("\n\t* "))))
    }
}

/// Keeps the first of each.
fn distinct<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}
