use std::sync::atomic::AtomicBool;

use capsql_kernels::calendar::{HOUR_US, SECOND_US};
use capsql_kernels::planning::{
    Baseline, Change, Deadlines, Effect, ElasticRules, Found, Offer, Promise, Scenario, find_savings, pressure,
};
use capsql_kernels::replay::{Assumptions, Policy, Recorded, Workload};
use proptest::prelude::*;

use crate::{pool, seeded};

static GO_ON: AtomicBool = AtomicBool::new(false);

/// Each task's start, duration and slack in hours, and its cores.
type Task = (i64, i64, i64, u32);

fn tasks() -> impl Strategy<Value = Vec<Task>> {
    prop::collection::vec((0..6i64, 1..4i64, 0..5i64, 5..40u32), 2..7)
}

fn recorded(tasks: &[Task]) -> (Vec<Recorded>, Vec<Option<Promise>>) {
    let pair = |(id_rank, &(start, hours, slack, cores)): (u32, &Task)| {
        let (start_us, end_us, due_us) =
            (start * HOUR_US, (start + hours) * HOUR_US, (start + hours + slack) * HOUR_US);
        let cpu_seconds = f64::from(cores) * (hours * HOUR_US / SECOND_US) as f64;
        let promise = Promise { promised_us: due_us, due_us, ..Promise::default() };
        (
            Recorded { id_rank, start_us, end_us, cpu_seconds, priority_weight: 1.0, ..Recorded::default() },
            Some(promise),
        )
    };
    (0..).zip(tasks).map(pair).unzip()
}

/// The least total from which every larger one is on time too.
fn need(records: &[Recorded], promises: &[Option<Promise>]) -> u64 {
    let workload = Workload::new(records, &[], Assumptions::default());
    let deadlines = Deadlines::of(&workload, &|record| promises[record], 0.0, &GO_ON);
    let is_late = |cu: &u64| !deadlines.late(&deadlines.replay(&pool(*cu as f64, Policy::Fifo)).unwrap()).is_empty();
    (1..=240).rfind(is_late).unwrap_or(0) + 1
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn each_saving_is_what_the_changed_history_needs(tasks in tasks()) {
        let effects = [
            Effect { goes_first: true, ..Effect::default() },
            Effect { work_factor: Some(0.5), ..Effect::default() },
            Effect { due_later_us: 2 * HOUR_US, ..Effect::default() },
        ];
        let change = |place: usize| Change {
            records: vec![(place / 3) as u32],
            effect: effects[place % 3],
            added_price: 0.0,
            may_combine: true,
        };
        let changes: Vec<Change> = (0..3 * tasks.len()).map(change).collect();
        let need_after = |places: &[usize]| {
            let (mut records, mut promises) = recorded(&tasks);
            for place in places {
                let (record, promise) = (&mut records[place / 3], promises[place / 3].as_mut().unwrap());
                match place % 3 {
                    0 => record.priority_weight = 2.0,
                    1 => record.cpu_seconds /= 2.0,
                    _ => (promise.promised_us, promise.due_us) = (promise.due_us + 2 * HOUR_US, promise.due_us + 2 * HOUR_US),
                }
            }
            need(&records, &promises)
        };
        let (records, promises) = recorded(&tasks);
        let scenario = Scenario {
            tasks: tasks.len(),
            record_at: &|place| records[place],
            promise_at: &|place| promises[place],
            supply: pool(1.0, Policy::Fifo),
            priority_weights: &vec![1.0; tasks.len()],
            edges: &[],
            assumptions: Assumptions::default(),
            max_delay_seconds: 0.0,
            cancelled: &GO_ON,
        };
        let rules = ElasticRules { least_reserved_cu: 1, step_cu: 0, most_elastic_cu: 0, daily_hour_price: 0.0 };
        let planned = Found { needed_cu: need_after(&[]), with_elastic: None };
        let (workload, offer) = (Workload::new(&records, &[], Assumptions::default()), Offer { rules, reserved_step_cu: 1, on_time: 1.0 });
        let baseline = Baseline::new(&scenario, &Deadlines::of(&workload, &|record| promises[record], 0.0, &GO_ON), planned, offer).unwrap();
        let savings = find_savings(&scenario, baseline, &changes, offer).unwrap();
        for saving in &savings {
            prop_assert_eq!(saving.priced.purchase.reserved_cu, need_after(&saving.changes));
        }
        let (sets, singles): (Vec<_>, Vec<_>) = savings.iter().partition(|saving| saving.changes.len() > 1);
        let expected: Vec<usize> = (0..changes.len()).filter(|place| need_after(&[*place]) < need_after(&[])).collect();
        prop_assert_eq!(singles.iter().map(|saving| saving.changes[0]).collect::<Vec<_>>(), expected);
        prop_assert!(sets.iter().all(|set| singles.iter().all(|single| set.priced.price < single.priced.price)));
    }

    #[test]
    fn pressure_is_the_work_beside_late_tasks(tasks in tasks(), total_cu in 5..60u32) {
        let (records, promises) = recorded(&tasks);
        let (workload, supply) = (Workload::new(&records, &[], Assumptions::default()), pool(total_cu.into(), Policy::Fifo));
        let deadlines = Deadlines::of(&workload, &|record| promises[record], 0.0, &GO_ON);
        let replayed = deadlines.replay(&supply).unwrap();
        let late: Vec<usize> = deadlines.late(&replayed).iter().map(|late| late.task as usize).collect();
        for (task, found) in pressure(&deadlines, &supply).unwrap().into_iter().enumerate() {
            let moments = (0..1000).map(|step| replayed.start[task] + (replayed.end[task] - replayed.start[task]) * (f64::from(step) + 0.5) / 1000.0);
            let is_short = |at: &f64| late.iter().any(|&late| (replayed.ready[late]..replayed.end[late]).contains(at));
            let share = moments.filter(is_short).count() as f64 / 1000.0;
            prop_assert!((found.cu_seconds / workload.tasks[task].work - share).abs() < 0.01);
            prop_assert_eq!(found.is_starved, late.contains(&task));
        }
    }
}
