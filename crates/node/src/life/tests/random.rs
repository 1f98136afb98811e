//! Whatever befalls an allocation, its tasks keep their order, and it ends once it is stopped.

use model::Hook::{Poststart, Poststop, Prestart};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

fn random_play(rng: &mut StdRng) -> Play {
    let mut tasks = vec![Task { leader: rng.random(), ..task("main") }];
    for (index, when) in [Prestart, Prestart, Poststart, Poststop].into_iter().enumerate() {
        tasks.extend(rng.random::<bool>().then(|| hook(&format!("hook{index}"), when, rng.random())));
    }
    tasks.extend(rng.random::<bool>().then(|| task("second")));
    tasks.iter_mut().for_each(|task| task.shutdown_delay = secs(rng.random_range(0..3)));
    let group = TaskGroup { shutdown_delay: Some(secs(rng.random_range(0..3))), ..group(tasks) };
    Play::new(if rng.random() { JobKind::Service } else { JobKind::Batch }, group)
}

fn with_process(play: &Play, test: impl Fn(&TaskLife) -> bool) -> Vec<String> {
    play.life.tasks.iter().filter(|(_, task)| task.has_process() && test(task)).map(|(name, _)| name.clone()).collect()
}

fn disturb(play: &mut Play, rng: &mut StdRng) {
    let victim = with_process(play, |_| true).choose(rng).cloned();
    let asked = event::restart_signaled("asked", play.now);
    match (rng.random_range(0..12), victim) {
        (0..=3, Some(task)) => _ = play.exit(&task, rng.random_range(0..3) / 2),
        (4, Some(task)) if !play.life.is_ending() => _ = play.life.restart(|name| name == task, Then::Restart, &asked),
        (5, _) if !play.life.is_ending() => play.life.rewind(&asked),
        (6, _) => play.listed = ["main".to_owned()].into_iter().filter(|_| rng.random()).collect(),
        (7, _) => play.life = msgpack::decode(&msgpack::encode(&play.life).unwrap()).unwrap(),
        _ => _ = play.until(play.now.seconds() as u64 + rng.random_range(1..8)),
    }
    play.settle();
}

fn check_order(play: &Play, seed: u64) {
    let runs = |role| !with_process(play, |task| task.role == role).is_empty();
    assert!(!(runs(Role::Prestart) && runs(Role::Main)), "seed {seed}");
    assert!(!runs(Role::Poststop) || with_process(play, |task| task.role != Role::Poststop).is_empty(), "seed {seed}");
    assert!(!play.report().status.is_final() || with_process(play, |_| true).is_empty(), "seed {seed}");
    for name in with_process(play, TaskLife::is_leaving) {
        assert!(!play.life.offers(&name) && !play.life.offers(GROUP), "seed {seed}");
    }
}

#[test]
fn order_holds_and_a_stop_ends_it() {
    for seed in 0..300 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut play = random_play(rng);
        for _ in 0..rng.random_range(0..30) {
            disturb(&mut play, rng);
            check_order(&play, seed);
        }
        play.stop();
        for _ in 0..8 {
            play.until(play.now.seconds() as u64 + 20);
            let goes = |task: &TaskLife| {
                task.role == Role::Poststop || matches!(task.step, Step::Leaving(Stage::Signalled, _))
            };
            for name in with_process(&play, goes) {
                check_order(play.exit(&name, 0), seed);
            }
        }
        assert!(play.report().status.is_final(), "seed {seed}: {:?}", play.life.position());
    }
}
