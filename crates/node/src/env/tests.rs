//! The variables that a task gets, and what `${...}` makes of them.

use model::{CoreGrant, JobKind, Network, Parameterized, TaskResources};
use ports::{PortNumber, PortRequest};
use serde_json::json;

use super::*;
use crate::testing::*;

fn with_scope<T>(alloc: &Allocation, read: impl FnOnce(Scope) -> T) -> Result<T, InterpolationError> {
    let (node, host) = (node_info(), labels(&[("PATH", "/bin"), ("NOMAD_DC", "of the host")]));
    let around = Surroundings { node: &node, region: "global", host: &host, alloc_dir: Path::new("/a"), network: None };
    let group = alloc.task_group().unwrap();
    Scope::new(around, alloc, group, group.tasks.first()).map(read)
}

/// Takes every variable whose name has one of the parts.
#[track_caller]
fn check(alloc: &Allocation, parts: &[&str], expected: &str) {
    let vars = with_scope(alloc, |scope| scope.vars).unwrap();
    let chosen = vars.iter().filter(|(name, _)| parts.iter().any(|part| name.contains(part)));
    let found: Vec<_> = chosen.map(|(name, value)| format!("{}={value}", name.trim_start_matches("NOMAD_"))).collect();
    assert_eq!(found, expected.split_whitespace().collect::<Vec<_>>());
}

fn of_task(task: Task) -> Allocation {
    alloc(0xabcd_0001, JobKind::Service, group([task]))
}

#[test]
fn a_task_knows_who_and_where_it_is() {
    let resources = TaskResources { cores: 3, memory_mb: 64, memory_max: Some(MemoryMax::Mb(128)), ..<_>::default() };
    let mut alloc = Allocation { index: 2, ..of_task(Task { resources, ..task("t") }) };
    alloc.grant.oversubscribed = true;
    alloc.grant.cores.push(CoreGrant { task: "t".into(), cores: vec![3, 0, 1] });
    spec_mut(&mut alloc).parent = Some("launcher".into());
    let expected = "ALLOC_DIR=/a/alloc ALLOC_ID=abcd0001-0000-0000-0000-000000000000 ALLOC_INDEX=2 ALLOC_NAME=web.g[2]
        CPU_CORES=0-1,3 CPU_LIMIT=6000 DC=dc1 GROUP_NAME=g JOB_ID=web JOB_NAME=web JOB_PARENT_ID=launcher
        MEMORY_LIMIT=64 MEMORY_MAX_LIMIT=128 NAMESPACE=default REGION=global SECRETS_DIR=/a/t/secrets
        SHORT_ALLOC_ID=abcd0001 TASK_DIR=/a/t/local TASK_NAME=t UNIX_ADDR=unix:///a/t/secrets/api.sock PATH=/bin";
    check(&alloc, &[""], expected);
}

#[test]
fn ports() {
    let old_style = |name| {
        let network = Network { ports: vec![PortRequest::new("old", PortNumber::Dynamic)], ..Network::default() };
        Task { resources: TaskResources { network: Some(network), ..<_>::default() }, ..task(name) }
    };
    let mut alloc = alloc(1, JobKind::Service, group([old_style("t"), old_style("sibling")]));
    add_port(&mut alloc, PortNumber::Dynamic, PortGrant { count: 4, ..grant("a-b", "10.0.0.1:2000") });
    add_port(&mut alloc, PortNumber::Dynamic, PortGrant { to: Some(80), ..grant("six", "[fd00::5]:3000") });
    alloc.grant.ports.extend([grant("old", "10.0.0.1:4000"), grant("old", "10.0.0.1:5000")]);

    let expected = "ADDR_a_b=10.0.0.1:2000 ALLOC_PORT_a_b=2000 HOST_ADDR_a_b=10.0.0.1:2000 HOST_IP_a_b=10.0.0.1
        HOST_PORT_a_b=2000 IP_a_b=10.0.0.1 IPv4_a_b=10.0.0.1 PORT_COUNT_a_b=4 PORT_a_b=2000";
    check(&alloc, &["_a_b"], expected);
    let expected = "ADDR_six=[fd00::5]:3000 ALLOC_PORT_six=80 HOST_ADDR_six=[fd00::5]:3000 HOST_IP_six=fd00::5
        HOST_PORT_six=3000 IP_six=fd00::5 IPv6_six=fd00::5 PORT_six=80";
    check(&alloc, &["_six"], expected);
    check(&alloc, &["NOMAD_PORT_old", "NOMAD_PORT_sibling"], "PORT_old=4000 PORT_sibling_old=5000");
}

#[test]
fn env_can_name_a_secret_and_meta_cannot() {
    let env = labels(&[("OWN", "${secret.db.password} ${VAULT_TOKEN}"), ("GIVEN", "${NOMAD_META_given}")]);
    let alloc = of_task(Task { env, meta: labels(&[("given", "${secret.db.password} ${VAULT_TOKEN}")]), ..task("t") });
    let granted = Granted { env: labels(&[("VAULT_TOKEN", "token")]), secrets: labels(&[("db.password", "word")]) };
    let (node, host, group) = (node_info(), Labels::new(), alloc.task_group().unwrap());
    let around = Surroundings { node: &node, region: "global", host: &host, alloc_dir: Path::new("/a"), network: None };
    let vars = Scope::with_credentials(around, &alloc, group, group.tasks.first(), granted).unwrap().vars;
    assert_eq!([&vars["OWN"], &vars["GIVEN"]], ["word token", "${secret.db.password} ${VAULT_TOKEN}"]);
}

#[test]
fn meta_is_merged_and_also_upper_cased() {
    let mut alloc = of_task(Task { meta: labels(&[("my-key", "${node.class}")]), ..task("t") });
    spec_mut(&mut alloc).meta = labels(&[("my-key", "hidden"), ("a", "small"), ("A", "large")]);
    spec_mut(&mut alloc).parameterized = Some(Parameterized { meta_optional: vec!["OPT".into()], ..<_>::default() });
    check(&alloc, &["META"], "META_A=large META_MY_KEY=big META_OPT= META_a=small META_my_key=big");
}

#[test]
fn env_entries_see_each_other_whatever_their_order() {
    let env =
        [("Z_A", "${Z_B}!"), ("Z_B", "${NOMAD_DC}"), ("PATH", "${PATH}:/opt"), ("Z_C", "${Z_D}"), ("Z_D", "${Z_C}")];
    let alloc = of_task(Task { env: labels(&env), ..task("t") });
    check(&alloc, &["Z_", "PATH"], "PATH=/bin:/opt Z_A=dc1! Z_B=dc1 Z_C=${Z_D} Z_D=${Z_D}");
}

#[test]
fn variables_that_double_each_other_are_refused() {
    let doubling = (1..30).map(|n| (format!("V{n}"), format!("${{V{0}}}${{V{0}}}", n - 1)));
    let alloc = of_task(Task { env: doubling.chain([("V0".into(), "x".into())]).collect(), ..task("t") });
    assert_eq!(with_scope(&alloc, |_| ()), Err(InterpolationError::TooLarge));
}

#[test]
fn unknown_references_stay_in_env_and_services() {
    for (text, expected) in [
        ("${node.unique.name}/${node.region}/${node.datacenter}/${node.pool}", "n1/global/dc1/default"),
        ("${node.unique.id}", "00000000-0000-0000-0000-000000000007"),
        ("${attr.kernel.name} ${meta.rack} ${env.PATH} $PATH", "linux r7 /bin $PATH"),
        ("${attr.nope} ${} ${NOPE:-${NOMAD_DC}} ${", "${attr.nope} ${} ${NOPE:-dc1} ${"),
    ] {
        assert_eq!(with_scope(&of_task(task("t")), |scope| scope.fill(text).unwrap()).unwrap(), expected);
    }
}

#[test]
fn config_is_strict_and_has_escapes() {
    let fill = |config: serde_json::Value| {
        let filled = with_scope(&of_task(task("t")), |scope| scope.fill_config(config.as_object().unwrap())).unwrap();
        filled.map(serde_json::Value::from).map_err(|error| error.to_string())
    };
    let config =
        json!({"args": ["${ NOMAD_DC }", "${env[\"PATH\"]}", "$${X} %%{y} {z} $1", 5], "m": {"${meta.rack}": true}});
    assert_eq!(fill(config), Ok(json!({"args": ["dc1", "/bin", "${X} %{y} {z} $1", 5], "m": {"r7": true}})));
    for (text, cause) in [
        ("${NOMAD_JOB_NAM}", "did you mean ${NOMAD_JOB_NAME}?"),
        ("${meta.rak}", "did you mean ${meta.rack}?"),
        ("${WHO:-me}", "write $$${...} in the jobspec"),
        ("${NOMAD_DC", "without its }"),
    ] {
        let refusal = fill(json!({"command": text})).unwrap_err();
        assert!(refusal.ends_with(cause), "{refusal}");
    }
}
