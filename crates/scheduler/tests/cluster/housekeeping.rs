//! Garbage collection.

use berth_scheduler::gc::{Thresholds, collect};
use model::*;
use state::Command;

use crate::build::*;
use crate::harness::*;

impl Cluster {
    pub fn collect(&mut self, keep: &Thresholds) {
        for command in collect(&self.state, self.now, keep) {
            self.run(command);
        }
    }

    fn rows(&self) -> [usize; 4] {
        [self.state.jobs().len(), self.state.evals().len(), self.state.allocs().len(), self.state.deployments().len()]
    }
}

#[test]
fn a_month_of_batch_jobs_leaves_the_state_flat() {
    let mut cluster = Cluster::with_nodes(1);
    let periodic = Periodic { enabled: true, crons: vec!["@hourly".into()], ..Periodic::default() };
    cluster.deploy(job("tick", 1).kind(JobKind::Batch).edit(|job| job.periodic = Some(periodic)));
    let [eval, job, day] = [3600, 4 * 3600, 24 * 3600].map(secs);
    let mut sizes = Vec::new();
    for _hour in 0..30 * 24 {
        cluster.wait(3600);
        let running: Vec<_> = cluster.state.allocs().filter(|alloc| alloc.is_live()).cloned().collect();
        running.iter().for_each(|alloc| cluster.finish(alloc, ClientStatus::Complete));
        cluster.collect(&Thresholds { job, eval, batch_eval: day, deployment: eval, node: day, token: day });
        sizes.push(cluster.rows());
    }
    assert_eq!(sizes.last(), sizes.get(10));
    assert_eq!(
        cluster.state.summary(&key("tick")).unwrap().children,
        ChildrenSummary { pending: 0, running: 0, dead: 720 }
    );
}

#[test]
fn collecting_does_not_make_work_run_again() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.deploy(job("task", 2).kind(JobKind::Batch));
    let done = cluster.live("task").remove(0);
    cluster.finish(&done, ClientStatus::Complete);
    cluster.deploy(job("web", 2).update(rolling(1)));
    cluster.run(job("web", 2).update(rolling(1)).release("bad"));
    cluster.run(Command::FailDeployment { deployment: cluster.deployment("web").id, cause: Failure::ByOperator });
    cluster.settle();
    cluster.collect(&Thresholds::FORCE);
    for id in ["task", "web"] {
        cluster.run(Command::EvaluateJob { job: key(id), force_reschedule: false });
    }
    assert_eq!((cluster.live("task").len(), cluster.releases("web")), (1, vec!["bad".into(), String::new()]));
}

#[test]
fn what_is_stopped_purged_or_down_goes_entirely() {
    let mut cluster = Cluster::with_nodes(2);
    for id in ["stopped", "purged"] {
        cluster.deploy(job(id, 2).update(rolling(1)));
    }
    for id in ["stopped", "purged"] {
        cluster.run(Command::StopJob {
            job: key(id),
            purge: id == "purged",
            no_shutdown_delay: false,
            eval_priority: None,
        });
    }
    cluster.collect(&Thresholds::FORCE);
    assert_eq!(cluster.state.allocs().len(), 4, "their processes are still there");
    cluster.settle();
    cluster.run(Command::ExpireNodes(vec![node_id(1)]));
    cluster.collect(&Thresholds::FORCE);
    assert_eq!((cluster.rows(), cluster.state.nodes().len()), ([0; 4], 1));
}
