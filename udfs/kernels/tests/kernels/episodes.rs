use std::sync::atomic::AtomicBool;

use capsql_kernels::calendar::{HOUR_US, SECOND_US};
use capsql_kernels::replay::{
    Assumptions, Policy, Quota, Recorded, Supply, Timetable, Workload, on_unlimited_cu, replay,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::pool;
use crate::warehouse::warehouse;

static GO_ON: AtomicBool = AtomicBool::new(false);

/// A warehouse with every kind of task, some of which last for days.
fn mixed_workload(seed: u64, random: &mut ChaCha8Rng) -> Workload {
    let mut made = warehouse(seed, 8, 2);
    for task in &mut made.tasks {
        (task.group, task.priority_weight) =
            (random.random_range(0..3), f64::from(random.random_range(0..2 + seed as u32 % 2)));
        match random.random_range(0..1000) {
            0..2 if task.job.is_none() => task.end_us += random.random_range(1..60) * HOUR_US,
            2..50 => task.cpu_seconds = 0.0,
            50..100 => task.is_rigid = seed.is_multiple_of(3),
            100..500 => (task.has_stages, task.assumed_width) = (true, Some(3.0)),
            500..600 => task.memory_ratio = Some(random.random_range(0.2..3.0)),
            600..700 if seed % 4 == 1 => task.submit_us = Some(task.start_us - random.random_range(0..40) * SECOND_US),
            700.. => task.is_rigid = seed.is_multiple_of(6),
            _ => {}
        }
    }
    Workload::new(
        &made.tasks,
        &made.edges,
        Assumptions { speedup: [1.0, 0.9][seed as usize % 2], ..Assumptions::default() },
    )
}

fn random_supply(total_cu: f64, random: &mut ChaCha8Rng) -> Supply {
    let policy = [Policy::Fifo, Policy::Fair, Policy::Backfill][random.random_range(0..3)];
    let mut supply = pool(total_cu, policy);
    supply.plans[0].routes = vec![0; 3];
    if random.random_bool(0.5) {
        let (min_cu, is_exclusive) = ((total_cu / 4.0).floor(), random.random_bool(0.3));
        supply.plans[0].quotas.push(Quota { min_cu, max_cu: 3.0 * min_cu, is_exclusive, elastic_weight: None, policy });
        supply.plans[0].routes[2] = 1;
    }
    if random.random_bool(0.5) {
        supply.elastic = vec![(HOUR_US, total_cu), (random.random_range(2..20) * HOUR_US, 0.0)];
    }
    supply
}

#[track_caller]
fn assert_same_times(actual: &[f64], expected: &[f64], what: &str) {
    let differs = |(actual, expected): (&f64, &f64)| actual != expected && (actual - expected).abs() > 1e-3;
    assert_eq!(actual.iter().zip(expected).position(differs), None, "{what}");
}

#[test]
fn replaying_only_the_episodes_of_shortage_equals_replaying_everything() {
    for seed in 0..12 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let workload = mixed_workload(seed, random);
        let timetable = Timetable::new(&workload);
        assert!(timetable.parts() > 1);
        let mean_cu = workload.tasks.iter().map(|task| task.work).sum::<f64>() / (8.0 * 86_400.0);
        // From a backlog that never clears to room for all.
        for times_the_mean in [0.7, 1.1, 1.5, 2.5, 4.0, 8.0, 15.0, 30.0, 200.0] {
            let supply = random_supply((times_the_mean * mean_cu).ceil(), random);
            let whole = replay(&workload, &supply, &GO_ON, &mut ()).unwrap();
            let pieced = timetable.replay(&supply, &GO_ON).unwrap();
            let what = format!("seed {seed} on {supply:?}");
            assert_same_times(&pieced.end, &whole.end, &what);
            assert_same_times(&pieced.start, &whole.start, &what);
            assert_same_times(&pieced.ready, &whole.ready, &what);
        }
    }
}

#[test]
fn one_pass_gives_the_times_on_unlimited_cu() {
    for seed in 0..6 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let workload = mixed_workload(seed, random);
        let whole = replay(&workload, &random_supply(1e12, random), &GO_ON, &mut ()).unwrap();
        assert_same_times(&on_unlimited_cu(&workload).end, &whole.end, &format!("seed {seed}"));
    }
}

/// A rigid task that starts changes the next split between the groups, so a pause must not split the CU again.
#[test]
fn the_edge_of_a_block_changes_no_split_between_groups() {
    for seed in 0..200 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let record = |id_rank: u32| {
            let (start_seconds, seconds) = (random.random_range(0..40_000), random.random_range(100..4000));
            Recorded {
                id_rank,
                start_us: start_seconds * SECOND_US,
                end_us: (start_seconds + seconds) * SECOND_US,
                cpu_seconds: (seconds * random.random_range(1..20)) as f64,
                group: random.random_range(0..3),
                is_rigid: random.random_bool(0.5),
                ..Recorded::default()
            }
        };
        let workload = Workload::new(&(0..60).map(record).collect::<Vec<_>>(), &[], Assumptions::default());
        let mut supply = pool(30.0, Policy::Fifo);
        let quota = Quota { min_cu: 10.0, max_cu: 30.0, ..supply.plans[0].quotas[0] };
        (supply.plans[0].quotas, supply.plans[0].routes) = (vec![quota; 3], vec![0, 1, 2]);
        let whole = replay(&workload, &supply, &GO_ON, &mut ()).unwrap();
        let pieced = Timetable::new(&workload).replay(&supply, &GO_ON).unwrap();
        assert_same_times(&pieced.end, &whole.end, &format!("seed {seed}"));
    }
}

#[test]
fn a_resized_workload_runs_as_one_that_was_built_at_that_size() {
    for seed in 0..20 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        // Whole cores and round times make loads of just half the peak, which decide how a wait is split.
        let record = |id_rank: u32| {
            let (start_us, cores) = (random.random_range(1..40) * 1000 * SECOND_US, random.random_range(1..4));
            Recorded {
                id_rank,
                submit_us: Some(start_us - random.random_range(1..30) * SECOND_US),
                start_us,
                end_us: start_us + 1000 * SECOND_US,
                cpu_seconds: f64::from(cores * 1000),
                is_rigid: seed % 2 == 1 && random.random_bool(0.3),
                has_stages: random.random_bool(0.3),
                assumed_width: Some(3.0),
                ..Recorded::default()
            }
        };
        let records: Vec<Recorded> = (0..30).map(record).collect();
        let edges: Vec<(u32, u32)> =
            (0..20).map(|_| (random.random_range(0..30), random.random_range(0..30))).collect();
        let (mut resized, supply) = (Workload::new(&records, &edges, Assumptions::default()), pool(5.0, Policy::Fifo));
        for (growth, speedup) in [(1.2, 1.0), (1.26, 0.9), (1.1, 1.1), (0.7, 1.0), (1.0, 1.0)] {
            let assumptions = Assumptions { growth, speedup, ..Assumptions::default() };
            resized.resize(&|place| records[place], assumptions);
            let [actual, expected] = [&resized, &Workload::new(&records, &edges, assumptions)]
                .map(|workload| replay(workload, &supply, &GO_ON, &mut ()).unwrap().end);
            assert_same_times(&actual, &expected, &format!("seed {seed} at {growth}"));
        }
    }
}
