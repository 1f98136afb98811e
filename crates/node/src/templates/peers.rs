//! A member of a cluster is among the peers in its own first rendering, as in Nomad.

use model::{Allocation, Hook, Provider};
use template::{Answer, Query};

/// Whether this answer about a service of the task's own group is from before the allocation was listed.
pub fn lacks_own_instance(alloc: &Allocation, task: &str, query: &Query, answer: &Answer) -> bool {
    let (Query::Service(name), Answer::Instances(found), Some(group)) = (query, answer, alloc.task_group()) else {
        return false;
    };
    let is_own = group.services.iter().any(|service| service.provider == Provider::Native && service.name == *name);
    let comes_after = group.task(task).and_then(|task| task.lifecycle).is_some_and(|it| it.hook == Hook::Poststop);
    let id = alloc.id.to_string();
    is_own && !comes_after && found.iter().all(|instance| instance.alloc != id)
}

#[cfg(test)]
mod tests {
    use model::{JobKind, Service, TaskGroup};
    use template::Instance;

    use super::*;
    use crate::testing::*;

    #[test]
    fn only_a_listing_that_is_on_its_way_is_waited_for() {
        let of = |name: &str, provider| Service { provider, ..service(name, "") };
        let last = hook("last", Hook::Poststop, false);
        let services = vec![of("db", Provider::Native), of("elsewhere", Provider::Consul)];
        let alloc = alloc(1, JobKind::Service, TaskGroup { services, ..group([task("t"), last]) });
        let own = alloc.id.to_string();
        for (task, name, listed, expected) in [
            ("t", "db", "a peer", true),
            ("t", "db", own.as_str(), false),
            ("t", "web", "a peer", false),
            ("t", "elsewhere", "a peer", false),
            ("last", "db", "a peer", false),
        ] {
            let answer = Answer::Instances(vec![Instance { alloc: listed.into(), ..Instance::default() }]);
            let query = Query::Service(name.into());
            assert_eq!(lacks_own_instance(&alloc, task, &query, &answer), expected, "{task} {name} {listed}");
        }
    }
}
