//! Rigid tasks, recorded waits and stages.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::replay::{
    Assumptions, Cluster, Observer, Plan, Policy, Quota, Recorded, Replayed, Supply, Workload, replay,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::warehouse::FIRST_MIDNIGHT_US;
use crate::{assert_close, pool, seeded};

/// When it is submitted, how long it runs, and its cores. Times are in ticks.
type Job = (i64, i64, i64);

const TICK_US: i64 = 60 * SECOND_US;

fn record(id_rank: usize, (start, length, cores): Job) -> Recorded {
    Recorded {
        id_rank: id_rank as u32,
        start_us: FIRST_MIDNIGHT_US + start * TICK_US,
        end_us: FIRST_MIDNIGHT_US + (start + length) * TICK_US,
        cpu_seconds: (cores * length * 60) as f64,
        is_rigid: true,
        ..Recorded::default()
    }
}

fn run(records: &[Recorded], supply: &Supply, observer: &mut impl Observer) -> (Workload, Replayed) {
    let workload = Workload::new(records, &[], Assumptions::default());
    let replayed = replay(&workload, supply, &AtomicBool::new(false), observer).unwrap();
    (workload, replayed)
}

/// In ticks, by record.
fn ends(records: &[Recorded], supply: &Supply) -> Vec<i64> {
    let ((workload, replayed), mut ends) = (run(records, supply, &mut ()), vec![0; records.len()]);
    for (task, end) in workload.tasks.iter().zip(&replayed.end) {
        ends[task.record as usize] = (workload.instant_us(*end) - FIRST_MIDNIGHT_US + TICK_US / 2) / TICK_US;
    }
    ends
}

/// Tick by tick. A job holds its cores for `lag` ticks before it runs. Gives the ends.
fn model(jobs: &[Job], total: i64, lag: i64, policy: Policy) -> Vec<i64> {
    let mut ends: Vec<Option<i64>> = vec![None; jobs.len()];
    let free = |ends: &[Option<i64>], at: i64| {
        total
            - jobs
                .iter()
                .zip(ends)
                .filter(|(_, end)| end.is_some_and(|end| end > at))
                .map(|(job, _)| job.2)
                .sum::<i64>()
    };
    let first_room = |ends: &[Option<i64>], job: usize, now: i64| (now..).find(|&at| free(ends, at) >= jobs[job].2);
    for now in 0..1000 {
        let mut line: Vec<usize> = (0..jobs.len()).filter(|&job| ends[job].is_none() && jobs[job].0 <= now).collect();
        line.sort_by_key(|&job| jobs[job].0);
        let mut blocked = None;
        for job in line {
            let mut with_it = ends.clone();
            with_it[job] = Some(now + lag + jobs[job].1);
            let is_harmless = |head| match policy {
                Policy::Backfill => first_room(&with_it, head, now) == first_room(&ends, head, now),
                Policy::StrictBackfill => with_it[job] <= first_room(&ends, head, now),
                _ => false,
            };
            if free(&ends, now) >= jobs[job].2 && blocked.is_none_or(is_harmless) {
                ends = with_it;
            } else {
                blocked = blocked.or(Some(job));
            }
        }
    }
    ends.into_iter().map(Option::unwrap).collect()
}

fn jobs() -> impl Strategy<Value = Vec<Job>> {
    vec((0..12i64, 1..12i64, 1..=8i64), 1..16)
}

/// Checks that the total holds.
struct Auditor(f64);

impl Observer for Auditor {
    fn interval(&mut self, _: f64, _: f64, cluster: &Cluster) -> ControlFlow<()> {
        assert!(cluster.rates().map(|(_, cu)| cu).sum::<f64>() <= self.0 + 1e-6);
        ControlFlow::Continue(())
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn rigid_tasks_run_as_in_the_plain_model(jobs in jobs(), total in 8..16i64, policy in prop::sample::select(&[Policy::Fifo, Policy::Backfill, Policy::StrictBackfill][..])) {
        let records: Vec<Recorded> = jobs.iter().enumerate().map(|(place, job)| record(place, *job)).collect();
        prop_assert_eq!(ends(&records, &pool(total as f64, policy)), model(&jobs, total, 0, policy));
    }

    #[test]
    fn a_history_with_waits_and_a_lag_predicts_another_size(more in jobs(), lag in 0..3i64, other_total in 8..20i64) {
        // Three jobs fill the cluster in turn, which shows both its size and the lag.
        let jobs: Vec<Job> = [(0, 2, 8); 3].into_iter().chain(more.into_iter().map(|job| (job.0 + 20, job.1, job.2))).collect();
        let recorded = jobs.iter().zip(model(&jobs, 8, lag, Policy::Fifo)).enumerate().map(|(place, (job, end))| Recorded {
            submit_us: Some(FIRST_MIDNIGHT_US + job.0 * TICK_US),
            ..record(place, (end - job.1, job.1, job.2))
        });
        let predicted = ends(&recorded.collect::<Vec<_>>(), &pool(other_total as f64, Policy::Fifo));
        prop_assert_eq!(predicted, model(&jobs, other_total, lag, Policy::Fifo));
    }

    #[test]
    fn among_groups_and_other_tasks_a_rigid_one_keeps_its_duration_and_all_end(
        jobs in jobs(),
        kinds in vec((0..3u32, any::<bool>()), 16),
        policy in prop::sample::select(&[Policy::Fifo, Policy::Fair, Policy::Backfill][..]),
    ) {
        let mixed = jobs.iter().zip(kinds).enumerate();
        let records: Vec<Recorded> = mixed.map(|(place, (job, (group, is_rigid)))| Recorded { group, is_rigid, ..record(place, *job) }).collect();
        let quotas = vec![Quota { min_cu: 3.0, max_cu: 9.0, is_exclusive: false, elastic_weight: None, policy }; 3];
        let plans = vec![Plan { from_time_us: 0, quotas, routes: vec![0, 1, 2] }];
        let supply = Supply { plans, ..pool(9.0, policy) };
        let (workload, replayed) = run(&records, &supply, &mut Auditor(9.0));
        for (place, task) in workload.tasks.iter().enumerate() {
            let stretch = (replayed.end[place] - replayed.start[place]) / (task.recorded_end - task.recorded_start);
            prop_assert!(stretch.is_finite() && stretch > 1.0 - 1e-6 && (!task.is_rigid || stretch < 1.0 + 1e-6), "{task:?}");
        }
    }
}

#[test]
fn a_task_with_stages_is_slowed_by_a_total_between_its_average_and_its_width() {
    // It averages 10 cores for an hour: 20 for a third of it, and then 5.
    let task = Recorded { is_rigid: false, has_stages: true, max_cores: Some(20.0), ..record(0, (0, 60, 10)) };
    for (total_cu, minutes) in [(40.0, 60.0), (10.0, 80.0), (4.0, 150.0)] {
        assert_close(run(&[task], &pool(total_cu, Policy::Fifo), &mut ()).1.end[0], minutes * 60.0);
    }
}
