//! Planning and applying 20 jobs of 100 allocations, on a fleet that already holds five for each node.

use berth_scheduler::Planner;
use divan::Bencher;
use divan::counter::ItemsCount;
use model::*;
use ports::{DEFAULT_NETWORK, HostAddress, HostNetwork, PortNumber, PortOffer, PortRequest};
use state::{Applied, Command, Entry, State};

const NODES: [u32; 2] = [1_000, 10_000];
const JOBS: u32 = 20;
const COUNT: u32 = 100;

fn main() {
    divan::main();
}

#[divan::bench(args = NODES, sample_count = 20, counter = ItemsCount::new(JOBS * COUNT))]
fn plan(bencher: Bencher, nodes: u32) {
    let state = with_jobs_waiting(nodes);
    let mut planner = Planner::new(&state);
    let mut turn = || planner.turn(&state, Timestamp(0), 0);
    // The first turn also surveys the fleet. Plans that are never applied are made again in each later one.
    turn();
    bencher.bench_local(|| assert!(!turn().is_empty()));
}

#[divan::bench(args = NODES, sample_count = 20, counter = ItemsCount::new(JOBS * COUNT))]
fn apply(bencher: Bencher, nodes: u32) {
    let state = with_jobs_waiting(nodes);
    let plans = Planner::new(&state).turn(&state, Timestamp(0), 0).remove(0);
    bencher.with_inputs(|| (state.clone(), plans.clone())).bench_local_values(|(mut state, plans)| {
        let applied = write(&mut state, plans);
        (state, applied)
    });
}

fn with_jobs_waiting(nodes: u32) -> State {
    let mut state = State::default();
    for number in 0..nodes {
        write(&mut state, Command::RegisterNode { info: Box::new(node(number)), secret: NodeSecret::default() });
    }
    let (mut planner, settled) = (Planner::new(&state), 5 * nodes / COUNT);
    for number in 0..settled + JOBS {
        let mut commands = vec![job(number).into()];
        while let Some(command) = commands.pop() {
            let applied = write(&mut state, command);
            planner.observe(&state, &applied.changes);
            if number < settled {
                commands.extend(planner.turn(&state, Timestamp(0), number.into()));
            }
        }
    }
    state
}

fn write(state: &mut State, command: Command) -> Applied {
    let index = state.index() + 1;
    let applied = state.apply(index, Entry { at: Timestamp(0), seed: index, command });
    assert!(applied.result.is_ok());
    applied
}

fn node(number: u32) -> NodeInfo {
    let addresses = vec![HostAddress { ip: (10 << 24 | number).to_be_bytes().into(), interface: "eth0".into() }];
    let network = HostNetwork { name: DEFAULT_NETWORK.into(), addresses, ..HostNetwork::default() };
    NodeInfo {
        id: u128::from(number).into(),
        datacenter: format!("dc{}", number % 3),
        pool: DEFAULT_POOL.into(),
        meta: [("rack".to_owned(), (number % 20).to_string())].into(),
        total: Resources { cpu_mhz: 20_000, memory_mb: 32_000, disk_mb: 100_000 },
        ports: PortOffer { networks: vec![network], dynamic: (20000..=32000).into(), ..PortOffer::default() },
        drivers: [("exec".to_owned(), DriverInfo { detected: true, healthy: true, ..DriverInfo::default() })].into(),
        ..NodeInfo::default()
    }
}

fn job(number: u32) -> JobSpec {
    let resources = TaskResources { cpu_mhz: 400 + u64::from(number), memory_mb: 1024, ..TaskResources::default() };
    let task = Task { name: "web".into(), driver: "exec".into(), resources, ..Task::default() };
    let mut group = TaskGroup { name: "web".into(), count: COUNT, tasks: vec![task], ..TaskGroup::default() };
    let ports = ["http", "admin"].map(|label| PortRequest::new(label, PortNumber::Dynamic));
    group.network.get_or_insert_default().ports.extend(ports);
    JobSpec {
        key: JobKey::new(DEFAULT_NAMESPACE, &format!("web-{number}")),
        datacenters: vec!["*".into()],
        node_pool: DEFAULT_POOL.into(),
        groups: vec![group],
        ..JobSpec::default()
    }
}
