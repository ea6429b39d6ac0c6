//! Histories are built from known runs, which the kernel must find again.

use std::collections::HashSet;

use capsql_kernels::calendar::{DAY_US, HOUR_US, SECOND_US};
use capsql_kernels::replay::Recorded;
use capsql_kernels::runs::{Attempt, by_attempt, late_starts, runs_by_job, timed_edges};
use chrono::Utc;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::seeded;
use crate::warehouse::{FIRST_MIDNIGHT_US, warehouse};

const MINUTE_US: i64 = 60 * SECOND_US;
const PAUSE_US: i64 = 5 * MINUTE_US;

fn attempt(job: u32, start_us: i64, length_us: i64) -> Attempt {
    let start_us = FIRST_MIDNIGHT_US + start_us;
    Attempt { job: Some(job), start_us, end_us: start_us + length_us, has_succeeded: true, ..Attempt::default() }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_daily_script_is_one_run_a_day_at_its_usual_time_even_around_midnight(
        usual_minute in prop_oneof![0..1440i64, 1430..1440i64],
        days in vec((-10..=10i64, vec((1..900i64, 0..299i64), 1..6)), 5..15),
    ) {
        let (mut attempts, mut expected) = (Vec::new(), Vec::new());
        for (day, (off_minutes, statements)) in (1..).zip(&days) {
            let mut at_us = day * DAY_US + (usual_minute + off_minutes) * MINUTE_US;
            expected.push((attempts.len() as u32..).take(statements.len()).collect::<Vec<_>>());
            for (seconds, pause_seconds) in statements {
                attempts.push(attempt(0, at_us, seconds * SECOND_US));
                at_us += (seconds + pause_seconds) * SECOND_US;
            }
        }
        let runs = runs_by_job(&attempts, PAUSE_US, &Utc).concat();
        prop_assert_eq!(runs.iter().map(|run| run.tasks.clone()).collect::<Vec<_>>(), expected);
        let mut offsets: Vec<i64> = days.iter().map(|day| day.0).collect();
        offsets.sort_unstable();
        let usual_us = FIRST_MIDNIGHT_US + (usual_minute + offsets[(offsets.len() - 1) / 2]) * MINUTE_US;
        let starts_a_date = |date: i64| runs.iter().filter(|run| run.start_us / DAY_US == date).count();
        let crowded_dates = runs.iter().filter(|run| starts_a_date(run.start_us / DAY_US) > 1).count();
        for (day, run) in (1..).zip(&runs) {
            prop_assert!(!run.is_extra && run.habit.runs_a_day < 3);
            prop_assert!(crowded_dates > 0 || run.usual_start_us == Some(usual_us + day * DAY_US), "{run:?}");
            prop_assert!(run.usual_start_us.is_some_and(|at_us| (at_us - usual_us - day * DAY_US).abs() <= 20 * MINUTE_US));
        }
    }

    #[test]
    fn each_tick_of_a_clock_is_a_run(period_minutes in prop::sample::select(&[2i64, 5, 10, 30, 60][..]), shares in vec(5..95i64, 40)) {
        let (period_us, ticks) = (period_minutes * MINUTE_US, 3 * 1440 / period_minutes);
        let tick = |tick: i64| attempt(0, tick * period_us, period_us * shares[tick as usize % 40] / 100);
        let runs = runs_by_job(&(0..ticks).map(tick).collect::<Vec<_>>(), PAUSE_US, &Utc).concat();
        prop_assert_eq!(runs.len() as i64, ticks);
        prop_assert!(runs.iter().all(|run| run.habit.runs_a_day as i64 == ticks / 3));
        prop_assert!(runs.windows(2).all(|pair| pair[0].next_start_us == Some(pair[1].start_us)));
    }

    #[test]
    fn a_backfill_at_any_hour_is_extra_and_nothing_else_is(usual_hour in 0..24i64, backfill_minute in 0..1440i64, dates in 1..30i64) {
        let dated = |day: i64, made: Attempt| Attempt { cycle: Some((day + 100) as u32), business_day: Some(20_514 + day), ..made };
        let regular = (0..14).map(|day| dated(day - 1, attempt(0, day * DAY_US + usual_hour * HOUR_US, HOUR_US)));
        let start_us = |date: i64| 7 * DAY_US + (backfill_minute + date / 4 * 20) * MINUTE_US;
        let attempts: Vec<Attempt> = regular.chain((0..dates).map(|date| dated(date - 40, attempt(0, start_us(date), PAUSE_US)))).collect();
        for run in runs_by_job(&attempts, PAUSE_US, &Utc).concat() {
            let is_backfill = run.tasks[0] >= 14;
            prop_assert_eq!((run.tasks.len(), run.is_extra, run.is_for_other_date), (1, is_backfill, is_backfill));
        }
    }

    #[test]
    fn a_late_source_delays_all_that_follow_it_and_a_slow_parent_delays_nothing(
        minutes in vec(10..60i64, 2..6),
        (late_minutes, slow_minutes) in (15..600i64, 15..200i64),
        has_lineage in any::<bool>(),
    ) {
        let (mut attempts, mut edges, mut expected) = (Vec::new(), Vec::new(), Vec::new());
        for day in 0..9 {
            let late_us = if day == 3 { late_minutes * MINUTE_US } else { 0 };
            let mut at_us = day * DAY_US + HOUR_US + late_us;
            for (job, minutes) in (0..).zip(&minutes) {
                let length_us = (minutes + if (day, job) == (6, 0) { slow_minutes } else { 0 }) * MINUTE_US;
                edges.extend((job > 0 && has_lineage).then(|| (attempts.len() as u32 - 1, attempts.len() as u32)));
                attempts.push(attempt(job, at_us, length_us));
                expected.push(late_us);
                at_us += length_us + 10 * SECOND_US;
            }
        }
        let jobs = runs_by_job(&attempts, PAUSE_US, &Utc);
        prop_assert_eq!(late_starts(&attempts, &by_attempt(&jobs, attempts.len()), &edges, PAUSE_US), expected);
    }
}

#[test]
fn timing_finds_most_of_the_parents_that_a_job_waited_for_and_few_others() {
    for seed in 0..6 {
        let made = warehouse(seed, 14, 1);
        let timed = |task: &Recorded| Attempt {
            job: task.job,
            start_us: task.start_us,
            end_us: task.end_us,
            has_succeeded: true,
            ..Attempt::default()
        };
        let attempts: Vec<Attempt> = made.tasks.iter().map(timed).collect();
        let found = timed_edges(&attempts, &runs_by_job(&attempts, PAUSE_US, &Utc), MINUTE_US, &Utc);
        let found: HashSet<(u32, u32)> = found.iter().map(|edge| (edge.parent, edge.child)).collect();
        let real: HashSet<(u32, u32)> = made.edges.iter().copied().collect();
        let waited = || {
            real.iter().filter(|(parent, child)| {
                attempts[*child as usize].start_us - attempts[*parent as usize].end_us < 20 * SECOND_US
            })
        };
        let recall = waited().filter(|edge| found.contains(edge)).count() as f64 / waited().count() as f64;
        let precision = found.intersection(&real).count() as f64 / found.len() as f64;
        println!("seed {seed}: recall {recall:.2}, precision {precision:.2}");
        assert!(recall > 0.85 && precision > 0.8, "seed {seed}: recall {recall:.2}, precision {precision:.2}");
    }
}
