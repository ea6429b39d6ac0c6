use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use capsql_kernels::calendar::{DAY_US, DailyWindow, HOUR_US, SECOND_US};
use capsql_kernels::planning::{
    Allowance, Deadlines, ElasticRules, Promise, SLOT_US, cheapest_elastic, least_capacity,
};
use capsql_kernels::replay::{Assumptions, Policy, Recorded, Supply, Workload, replay, unthrottle};
use chrono::Utc;

use crate::pool;
use crate::warehouse::{Warehouse, warehouse};

const MAX_DELAY_SECONDS: f64 = 1800.0;

static GO_ON: AtomicBool = AtomicBool::new(false);

impl Warehouse {
    fn workload(&self) -> Workload {
        Workload::new(&self.tasks, &self.edges, Assumptions::default())
    }

    /// Due at 06:00, or half an hour after the recorded end.
    fn promises(&self) -> Vec<Option<Promise>> {
        let window = DailyWindow { start_us: HOUR_US, end_us: 6 * HOUR_US };
        let due_us =
            |task: &Recorded| window.around(&Utc, task.start_us).map_or(task.end_us + HOUR_US / 2, |open| open.end);
        let promise =
            |due_us: i64| Some(Promise { promised_us: due_us, due_us, day: due_us / DAY_US, allowance: None });
        self.tasks.iter().map(due_us).map(promise).collect()
    }

    fn need(&self, policy: Policy) -> f64 {
        let (workload, supply) = (self.workload(), pool(1.0, policy));
        let deadlines = Deadlines::new(&workload, &self.promises(), MAX_DELAY_SECONDS, &supply, &GO_ON).unwrap();
        least_capacity(&deadlines, &supply, 0).unwrap().total_cu.unwrap() as f64
    }

    fn with_times(&self, workload: &Workload, start: &[f64], end: &[f64], grain_us: i64) -> Self {
        let mut tasks = self.tasks.clone();
        for (place, task) in workload.tasks.iter().enumerate() {
            let record = &mut tasks[task.record as usize];
            [record.start_us, record.end_us] =
                [start, end].map(|times| workload.instant_us(times[place]) / grain_us * grain_us);
        }
        Self { tasks, edges: self.edges.clone() }
    }

    fn recorded_on(&self, supply: &Supply, grain_us: i64) -> Self {
        let workload = self.workload();
        let replayed = replay(&workload, supply, &GO_ON, &mut ()).unwrap();
        self.with_times(&workload, &replayed.start, &replayed.end, grain_us)
    }

    fn unthrottled(&self, supply: &Supply) -> Self {
        let workload = self.workload();
        let jobs: Vec<Option<u32>> = workload.tasks.iter().map(|task| self.tasks[task.record as usize].job).collect();
        let estimate = unthrottle(&workload, supply, &jobs, &vec![f64::MAX; jobs.len()], &GO_ON).unwrap();
        self.with_times(&workload, &estimate.start, &estimate.end, 1)
    }
}

#[test]
fn a_throttled_history_gives_nearly_the_true_need() {
    let mut errors = Vec::new();
    for seed in 0..6 {
        let truth = warehouse(seed, 15, 1);
        for policy in [Policy::Fifo, Policy::Fair] {
            let need = truth.need(policy);
            for share in [0.8, 0.9, 1.0, 1.1] {
                let supply = pool((need * share).round(), policy);
                let history = truth.recorded_on(&supply, if seed % 2 == 0 { SECOND_US } else { 1 });
                errors.push((history.unthrottled(&supply).need(policy) / need - 1.0, seed, policy, share, need));
            }
        }
    }
    errors.retain(|(error, ..)| !(-0.05..=0.05).contains(error));
    assert!(errors.is_empty(), "{errors:.3?}");
}

#[test]
fn a_history_with_room_to_spare_is_left_alone() {
    let truth = warehouse(1, 3, 1);
    let times =
        |warehouse: &Warehouse| warehouse.tasks.iter().map(|task| (task.start_us, task.end_us)).collect::<Vec<_>>();
    assert_eq!(times(&truth.unthrottled(&pool(20_000.0, Policy::Fifo))), times(&truth));
}

#[test]
fn the_least_capacity_passes_and_one_cu_fewer_fails() {
    for (seed, late_days_allowed, late_share) in [(0, 0, 0.0), (1, 1, 0.05), (2, 3, 0.3), (3, 0, 0.05)] {
        let made = warehouse(seed, 6, 1);
        let (workload, mut promises, supply) = (made.workload(), made.promises(), pool(1.0, Policy::Fifo));
        // Some can't be kept, and a day's ad-hoc tasks must be quick but may fail in part.
        for (task, promise) in made.tasks.iter().zip(promises.iter_mut().flatten()) {
            if task.job.is_none() {
                promise.due_us = task.end_us + 30 * SECOND_US;
                promise.allowance = Some(Allowance { pool: promise.day, weight: task.cpu_seconds, late_share });
            } else if task.id_rank % 97 == 0 {
                promise.due_us = task.end_us - i64::from(task.id_rank % 3 + 1) * 1000 * SECOND_US;
            }
        }
        let deadlines = Deadlines::new(&workload, &promises, MAX_DELAY_SECONDS, &supply, &GO_ON).unwrap();
        let least = least_capacity(&deadlines, &supply, late_days_allowed).unwrap();
        let late_dates = |total_cu: u64| {
            let replayed = replay(&workload, &pool(total_cu as f64, Policy::Fifo), &GO_ON, &mut ()).unwrap();
            let mut spare_work_by_day: BTreeMap<i64, f64> = BTreeMap::new();
            for (task, end) in workload.tasks.iter().zip(&replayed.end) {
                let (record, promise) = (&made.tasks[task.record as usize], promises[task.record as usize].unwrap());
                let overrun_us = record.end_us - promise.due_us;
                let due_us = if overrun_us > 0 { record.end_us + overrun_us.min(HOUR_US / 2) } else { promise.due_us };
                let (is_late, spare) =
                    (workload.instant_us(*end) > due_us + 1000, spare_work_by_day.entry(promise.day).or_default());
                *spare += match promise.allowance {
                    Some(_) => record.cpu_seconds * (late_share - f64::from(is_late)),
                    None if is_late => f64::NEG_INFINITY,
                    None => 0.0,
                };
            }
            spare_work_by_day.values().filter(|spare| **spare < 0.0).count()
        };
        assert!(least.late_days <= late_days_allowed);
        let above = |percent: u64| (least.total_cu.unwrap() * (100 + percent)).div_ceil(100);
        assert!((1..=20).all(|percent| late_dates(above(percent)) <= late_days_allowed));
        assert_eq!(late_dates(least.total_cu.unwrap()), least.late_days);
        assert!(late_dates(least.total_cu.unwrap() - 1) > late_days_allowed);
    }
}

#[test]
fn an_elastic_schedule_is_on_time_within_the_rules_and_cheaper() {
    let rules = ElasticRules { least_reserved_cu: 50, step_cu: 50, most_elastic_cu: 10_000, daily_hour_price: 0.063 };
    for seed in 0..4 {
        let made = warehouse(seed, 4, 2);
        let (workload, supply, flat_cu) = (made.workload(), pool(1.0, Policy::Fifo), made.need(Policy::Fifo));
        let deadlines = Deadlines::new(&workload, &made.promises(), MAX_DELAY_SECONDS, &supply, &GO_ON).unwrap();
        let found = cheapest_elastic(&deadlines, &supply, flat_cu as u64, rules, 0).unwrap();
        assert!(
            found.reserved_cu >= 50 && found.elastic_cu.iter().all(|cu| cu % 50 == 0 && *cu <= found.reserved_cu),
            "{found:?}"
        );
        assert!(
            found.reserved_cu as f64 + found.elastic_cu.iter().sum::<u64>() as f64 / 2.0 * 0.063 < flat_cu,
            "{found:?}"
        );
        let elastic = (0..).zip(found.elastic_cu).map(|(slot, cu)| (slot * SLOT_US, cu as f64)).collect();
        let bought = Supply { elastic, ..pool(found.reserved_cu as f64, Policy::Fifo) };
        assert_eq!(deadlines.verdict(&deadlines.replay(&bought).unwrap()).late_tasks, 0);
    }
}
