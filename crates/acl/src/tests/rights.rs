//! What merged policies allow.

use model::{Bearer, Workload};

use super::{acl, principal};
use crate::{Acl, Capability, Compiler, Level, OperatorCapability, PoolCapability, VariableCapability, Word};

fn allowed<W: Word>(allows: impl Fn(W) -> bool) -> String {
    W::ALL.iter().filter(|word| allows(**word)).map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
}

fn variables(namespace: &str, path: &str, capability: &str) -> String {
    format!("namespace {namespace:?} {{ variables {{ path {path:?} {{ capabilities = [{capability:?}] }} }} }}")
}

#[test]
fn levels_stand_for_capabilities_that_add_up_unless_denied() {
    let scaling = "list-scaling-policies read-scaling-policy read-job-scaling";
    let write = "list-jobs parse-job read-job submit-job dispatch-job read-logs read-fs alloc-exec alloc-lifecycle";
    let volumes = "csi-write-volume csi-read-volume csi-list-volume csi-mount-volume host-volume-create";
    for (bodies, expected) in [
        (
            &["policy = \"read\""][..],
            format!("list-jobs parse-job read-job {scaling} csi-read-volume csi-list-volume host-volume-read"),
        ),
        (&["policy = \"scale\""], format!("read-job {scaling} scale-job submit-recommendation")),
        (
            &["policy = \"write\""],
            format!("{write} {scaling} scale-job {volumes} host-volume-read submit-recommendation"),
        ),
        (&["capabilities = [\"read-fs\"]", "capabilities = [\"plan-job\"]"], "read-fs plan-job".into()),
        (&["policy = \"write\"", "policy = \"deny\""], String::new()),
        (&["capabilities = [\"deny\"]", "policy = \"write\""], String::new()),
    ] {
        let policies: Vec<_> = bodies.iter().map(|body| format!("namespace a {{ {body} }}")).collect();
        let acl = acl(&policies.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(allowed(|capability: Capability| acl.allows("a", &[capability])), expected, "{bodies:?}");
        assert_eq!((acl.sees_namespace("a"), acl.sees_namespace("b")), (!expected.is_empty(), false));
    }
}

#[test]
fn only_the_closest_namespace_rule_counts() {
    for (winner, loser) in
        [("default", "default*"), ("de*", "*"), ("def*", "*l*t*"), ("d*", "*t"), ("de*", "d*l*"), ("*", "prod-*")]
    {
        for (granted, denied, expected) in [(winner, loser, true), (loser, winner, false)] {
            let text =
                format!(r#"namespace {granted:?} {{ policy = "read" }} namespace {denied:?} {{ policy = "deny" }}"#);
            assert_eq!(acl(&[&text]).allows("default", &[Capability::ListJobs]), expected, "{text}");
        }
    }
    let hidden = acl(&[r#"namespace "*" { policy = "read" }"#, r#"namespace "default" {}"#]);
    assert_eq!(["default", "other"].map(|name| hidden.allows(name, &[Capability::ListJobs])), [false, true]);
}

#[test]
fn a_variable_is_judged_by_namespace_and_path_together() {
    let denied = r#"namespace "default" { policy = "deny" }"#.to_owned();
    for (policies, expected) in [
        ([variables("default", "*", "read"), denied], "list read"),
        ([variables("*", "*", "write"), r#"namespace "default" { policy = "write" }"#.into()], "write"),
        ([variables("default", "*", "deny"), variables("*", "nomad/jobs/web", "read")], "list read"),
        ([variables("default", "nomad/*", "deny"), variables("*", "nomad/jobs/we*", "read")], ""),
        ([variables("default", "nomad/*", "destroy"), variables("default", "nomad/*", "list")], "list destroy"),
        ([variables("other", "*", "read"), variables("default", "nomad/jobs", "read")], ""),
    ] {
        let acl = acl(&[&policies[0], &policies[1]]);
        assert_eq!(allowed(|it| acl.allows_variable("default", "nomad/jobs/web", it)), expected, "{policies:?}");
    }
}

#[test]
fn a_workload_reads_its_own_variables_and_all_services() {
    let (namespace, job, group, task) = ("default".into(), "web".into(), "g".into(), "t".into());
    let bearer = Bearer::Workload(Workload { namespace, job, group, task, alloc: 1.into() });
    let with = |policy: &str| Compiler::default().compile(&principal(bearer.clone(), &[policy])).unwrap();
    let may = |acl: &Acl, path: &str| allowed(|it: VariableCapability| acl.allows_variable("default", path, it));
    let bare = with("");
    for path in ["nomad/jobs", "nomad/jobs/web", "nomad/jobs/web/g", "nomad/jobs/web/g/t"] {
        assert_eq!(may(&bare, path), "list read", "{path}");
        assert!(!bare.allows_variable("other", path, VariableCapability::Read));
    }
    for path in ["", "nomad", "nomad/jobs/", "nomad/jobsweb", "nomad/jobs/web2", "nomad/jobs/g", "nomad/jobs/web/g/t/x"]
    {
        assert_eq!(may(&bare, path), "", "{path}");
    }
    assert!(bare.sees_services("other") && !bare.allows_somewhere(Capability::ALL));
    assert_eq!(may(&with(&variables("default", "*", "deny")), "nomad/jobs/web"), "list read");
    assert_eq!(may(&with(&variables("default", "nomad/jobs/web", "deny")), "nomad/jobs/web"), "");
    assert_eq!(may(&with(&variables("default", "shared/*", "read")), "shared/db"), "list read");
}

#[test]
fn the_highest_level_wins_and_deny_is_the_highest() {
    for (levels, expected) in
        [(["read", "read"], [true, false]), (["write", "read"], [true, true]), (["deny", "write"], [false, false])]
    {
        let [a, b] = levels.map(|it| ["agent", "node", "operator"].map(|key| format!("{key} {{ policy = {it:?} }}\n")));
        let acl = acl(&[&a.concat(), &b.concat()]);
        for ask in [Acl::allows_agent, Acl::allows_node, Acl::allows_operator] {
            assert_eq!([Level::Read, Level::Write].map(|level| ask(&acl, level)), expected, "{levels:?}");
        }
        let operations = [OperatorCapability::KeyringRead, OperatorCapability::SnapshotSave];
        assert_eq!(operations.map(|it| acl.allows_operation(it)), expected, "{levels:?}");
    }
}

#[test]
fn pools_and_host_volumes_have_patterns_too() {
    let acl = acl(&[
        r#"node_pool "*" { policy = "read" }  node_pool "gpu*" { policy = "write" }  node_pool "gpu-x" { policy = "deny" }"#,
        r#"host_volume "*" { policy = "read" }  host_volume "db*" { capabilities = ["mount-readwrite"] }"#,
    ]);
    let pools = ["a", "gpu-1", "gpu-x"].map(|pool| allowed(|it: PoolCapability| acl.allows_pool(pool, it)));
    assert_eq!(pools, ["read", "read write delete", ""]);
    let mounts = ["certs", "db-1"].map(|volume| [true, false].map(|read_only| acl.allows_mount(volume, read_only)));
    assert_eq!(mounts, [[true, false], [true, true]]);
}
