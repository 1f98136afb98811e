//! Orderly stops: services first, then the delays, then the signal.

use model::DisconnectPolicy;
use model::Hook::{Poststop, Prestart};
use model::JobKind::Service;

use super::*;

/// The group waits 2 s and the task 3 s, and both have services in the catalog.
fn serving() -> Play {
    let task = Task { shutdown_delay: secs(3), ..task("t") };
    let group = TaskGroup { shutdown_delay: Some(secs(2)), services: vec![service("s", "")], ..group([task]) };
    let mut play = Play::new(Service, group);
    assert!(play.life.offers("t") && play.life.offers(GROUP));
    play.listed = ["t".into(), GROUP.into()].into();
    play
}

#[test]
fn a_stop_waits_for_the_withdrawal_and_both_delays() {
    let mut play = serving();
    play.stop();
    assert!(!play.life.offers("t") && !play.life.offers(GROUP));
    play.until(1).change(|play| play.listed.clear());
    play.until(2).is("running: t=running").until(3).is("running: t=delayed");
    play.until(5).is("running: t=delayed").until(6).is("running: t=signalled");
    play.exit("t", 130).told("t", &["Exit Code: 130", "Task successfully killed"]).is("complete: t=dead");
}

#[test]
fn a_restart_does_so_too() {
    let mut play = serving();
    play.restart("t", Then::Restart).until(1).is("running: t=withdrawing");
    assert!(!play.life.offers("t") && !play.life.offers(GROUP));
    play.change(|play| play.listed.clear()).until(5).is("running: t=delayed").until(6).is("running: t=signalled");
    play.exit("t", 130).is("running: t=running");
    assert!(play.life.offers("t") && play.life.offers(GROUP));
}

fn seeking_peers() -> Play {
    let mut play = serving();
    play.life.tasks.get_mut("t").unwrap().rendered.follows_services = true;
    play
}

fn rerender(play: &mut Play) {
    play.life.rerendered("t", event::restart_signaled("changed", play.now));
}

#[test]
fn a_restart_for_a_list_of_peers_withdraws_only_the_tasks_own_services() {
    let mut play = seeking_peers();
    play.change(rerender).is("running: t=withdrawing");
    assert!(!play.life.lists("t") && play.life.offers(GROUP));
    play.change(|play| _ = play.listed.remove("t")).until(2).is("running: t=delayed");
    play.until(3).is("running: t=signalled");
    let spec = play.alloc.task_group().unwrap().tasks[0].clone();
    play.life.tasks.get_mut("t").unwrap().exited(&Exit::lost(), &spec, Service, false, at(3), 0.0);
    assert!(play.life.offers(GROUP));
    play.advance();
    assert!(play.is("pending: t=starting").life.offers(GROUP));

    assert!(!play.settle().restart("t", Then::Restart).life.lists(GROUP));
    assert!(!serving().change(rerender).life.lists(GROUP));
}

#[test]
fn a_peer_stays_listed_while_it_is_down_and_until_it_is_stopped() {
    let mut play = seeking_peers();
    play.exit("t", 1).is("pending: t=backoff");
    assert!(play.life.lists(GROUP) && !play.life.offers(GROUP) && !play.life.lists("t"));
    assert!(!seeking_peers().change(rerender).stop().life.lists(GROUP));
    assert!(!serving().exit("t", 1).life.lists(GROUP));
}

#[test]
fn servers_that_do_not_answer_hold_a_restart_only_so_long() {
    serving().restart("t", Then::Restart).until(4).is("running: t=withdrawing").until(5).is("running: t=delayed");
}

#[test]
fn no_shutdown_delay_cuts_a_delay_short() {
    let mut play = serving();
    play.listed.clear();
    play.stop().until(1).change(|play| play.alloc.requests.no_shutdown_delay = true).is("running: t=signalled");
}

#[test]
fn a_stop_overtakes_a_restart() {
    let mut play = serving();
    play.listed.clear();
    play.restart("t", Then::Restart).until(1).stop().until(4).is("running: t=delayed");
    play.until(5).is("running: t=signalled").exit("t", 130).is("complete: t=dead");
}

#[test]
fn the_leader_goes_first_and_sidecars_last() {
    let tasks = [Task { leader: true, kill_timeout: secs(99), ..task("a") }, task("b"), hook("c", Prestart, true)];
    Play::new(Service, group(tasks))
        .stop()
        .is("running: a=signalled b=running c=running")
        .told("a", &["Sent interrupt. Waiting 30s before force killing"])
        .exit("a", 130)
        .is("running: a=dead b=signalled c=running")
        .exit("b", 130)
        .is("running: a=dead b=dead c=signalled");
}

#[test]
fn poststop_tasks_run_after_a_stop_but_not_when_abandoned() {
    let play = || Play::new(Service, group([task("t"), hook("z", Poststop, false)]));
    play().stop().exit("t", 130).is("running: t=dead z=running").exit("z", 0).is("complete: t=dead z=dead");
    play().change(|play| play.abandoned = true).exit("t", 130).is("complete: t=dead z=dead");
    play().stop().exit("t", 130).change(|play| play.abandoned = true).is("running: t=dead z=signalled");
}

#[test]
fn stop_on_client_after_counts_only_once_the_lease_is_over() {
    for (after, stops_at) in [(2, 10), (40, 40)] {
        let disconnect = Some(DisconnectPolicy { stop_on_client_after: Some(secs(after)), ..<_>::default() });
        Play::new(Service, TaskGroup { disconnect, ..group([task("t")]) })
            .change(|play| play.lease_end = at(10))
            .until(stops_at - 1)
            .is("running: t=running")
            .until(stops_at)
            .exit("t", 130)
            .is("failed: t=dead");
    }
}
