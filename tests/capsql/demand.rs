//! Properties of the purchase, on seeded warehouses.

mod troubled;
#[path = "../../udfs/kernels/tests/kernels/warehouse.rs"]
mod warehouse;

use capsql_kernels::calendar::{HOUR_US, SECOND_US};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::troubled::Troubled;
use crate::support::{Folder, in_parallel};

/// The cells of the one row.
fn ask(made: &Troubled, sql: &str) -> Vec<f64> {
    let (folder, [tasks, edges]) = (Folder::new(), made.csv());
    folder.write("tasks.csv", tasks);
    folder.write("edges.csv", edges);
    let rows = folder.csv(&["--source", "tasks=tasks.csv", "--source", "dependencies=edges.csv", "-c", sql]);
    rows.lines().nth(1).unwrap().split(',').map(|cell| cell.parse().unwrap()).collect()
}

/// What the replay row of `plan` has, in half the time.
fn need(made: &Troubled, one_offs: &str) -> f64 {
    ask(made, &format!("SELECT total_cu FROM min_capacity(demand(one_offs => '{one_offs}'), growth => 1.2)"))[0]
}

#[test]
fn a_troubled_history_gives_the_need_of_its_labels() {
    let mut errors = in_parallel((100..120).collect(), |seed| {
        let made = Troubled::new(seed, 14);
        (
            seed,
            ask(&made, "SELECT reserved_cu FROM plan(current_cu => 5000) WHERE method = 'replay'")[0] / made.need(1.2)
                - 1.0,
        )
    });
    println!("{errors:.3?}");
    errors.retain(|(_, error)| !(-0.03..=0.10).contains(error));
    assert!(errors.is_empty(), "{errors:.3?}");
}

#[test]
fn the_row_of_plan_is_min_capacity_on_demand() {
    in_parallel(vec![(0, "NULL"), (1, "5000"), (2, "1500")], |(seed, current_cu)| {
        let sql = format!(
            "SELECT reserved_cu, total_cu FROM plan(current_cu => {current_cu}),
             min_capacity(demand(tasks, {current_cu}), current_cu => {current_cu}, growth => 1.2) WHERE method = 'replay'"
        );
        let row = ask(&Troubled::new(seed, 8), &sql);
        assert_eq!(row[0], row[1], "seed {seed}");
    });
}

#[test]
fn a_small_change_of_the_history_is_a_small_change_of_the_purchase() {
    let changes = in_parallel((0..4).collect(), |seed| {
        let (made, random) = (Troubled::new(seed, 7), &mut ChaCha8Rng::seed_from_u64(seed));
        let before = need(&made, "set_aside");
        // The largest tasks are the likeliest to matter, so they get most of the trials.
        let mut by_work: Vec<usize> = (0..made.tasks.len()).collect();
        by_work.sort_by_key(|&task| -made.tasks[task].cpu_seconds as i64);
        let change = |trial: usize| {
            let mut changed = made.clone();
            let task = &mut changed.tasks[by_work[random.random_range(0..[20, 200, by_work.len()][trial % 3])]];
            let shift_us = [60, -60, 0, 0][trial % 4] * SECOND_US;
            (task.start_us, task.end_us) = (task.start_us + shift_us, task.end_us + shift_us);
            task.cpu_seconds *= if shift_us == 0 { 1.01 } else { 1.0 };
            (seed, trial, need(&changed, "set_aside") / before - 1.0)
        };
        (0..25).map(change).collect::<Vec<_>>()
    });
    let large: Vec<_> = changes.into_iter().flatten().filter(|change| change.2.abs() >= 0.05).collect();
    assert!(large.len() <= 1, "{large:.3?}");
}

#[test]
fn one_more_batch_job_never_lowers_the_purchase() {
    in_parallel((4..8).collect(), |seed| {
        let (mut made, random) = (Troubled::new(seed, 7), &mut ChaCha8Rng::seed_from_u64(seed));
        // The backfill would set the purchase whatever the batch did.
        made.tasks.truncate(made.tasks.len() - 12);
        let before = need(&made, "count");
        for _ in 0..4 {
            let (mut more, start_us) = (made.clone(), random.random_range(0..21_000) * SECOND_US);
            more.add_batch_job(start_us, random.random_range(SECOND_US..3 * HOUR_US), random.random_range(1.0..60.0));
            let after = need(&more, "count");
            assert!(after >= 0.99 * before, "seed {seed}: {before} became {after}");
        }
    });
}
