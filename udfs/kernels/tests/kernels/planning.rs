use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use capsql_kernels::calendar::{DAY_US, DailyWindow, HOUR_US, SECOND_US};
use capsql_kernels::planning::{
    Allowance, Baseline, Bounds, Change, Deadlines, Effect, ElasticRules, Found, Offer, Promise, SLOT_US, Scenario,
    cheapest_elastic, find_savings, least_capacity, tune_quotas,
};
use capsql_kernels::replay::{Assumptions, Plan, Policy, Quota, Recorded, Supply, Workload, replay, unthrottle};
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
        let promises = self.promises();
        let deadlines = Deadlines::of(&workload, &|record| promises[record], MAX_DELAY_SECONDS, &GO_ON);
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
        let estimate = unthrottle(&mut workload.clone(), supply, &jobs, &vec![f64::MAX; jobs.len()], &GO_ON).unwrap();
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
        // Large enough for each day to be searched alone.
        let made = warehouse(seed, 6, 4);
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
        let deadlines = Deadlines::of(&workload, &|record| promises[record], MAX_DELAY_SECONDS, &GO_ON);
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

        // A trial keeps only a part of a replay, which must be enough.
        let short = pool(least.total_cu.unwrap() as f64 * 0.8, Policy::Fifo);
        let whole = replay(&workload, &short, &GO_ON, &mut ()).unwrap();
        let ((verdict, mut waits), mut whole_waits) =
            (deadlines.trial(&short).unwrap(), deadlines.pooled_waits(&whole));
        [&mut waits, &mut whole_waits].into_iter().for_each(|waits| waits.sort_by(f64::total_cmp));
        assert!(verdict.late_tasks > 0 && verdict.late_tasks == deadlines.verdict(&whole).late_tasks);
        assert_eq!(waits.len(), whole_waits.len());
        assert!(waits.iter().zip(whole_waits).all(|(wait, whole)| (wait - whole).abs() < 1e-3));
    }
}

#[test]
fn an_elastic_schedule_is_on_time_within_the_rules_and_cheaper() {
    let rules = ElasticRules { least_reserved_cu: 50, step_cu: 50, most_elastic_cu: 10_000, daily_hour_price: 0.063 };
    for seed in 0..4 {
        let made = warehouse(seed, 4, 2 + seed as usize);
        let (workload, supply, flat_cu) = (made.workload(), pool(1.0, Policy::Fifo), made.need(Policy::Fifo));
        let promises = made.promises();
        let deadlines = Deadlines::of(&workload, &|record| promises[record], MAX_DELAY_SECONDS, &GO_ON);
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

#[test]
fn a_change_that_is_first_tried_on_a_few_days_saves_what_it_does_on_all() {
    let made = warehouse(2, 6, 4);
    // Half the work of every fourth job: on all days, and on each day alone, of which at most one sets the need.
    let change = |day: Option<i64>| {
        let is_chosen = |task: &Recorded| {
            let own_day = (task.start_us - made.tasks[0].start_us + HOUR_US) / DAY_US;
            task.job.is_some_and(|job| job % 4 == 0) && day.is_none_or(|day| day == own_day)
        };
        let records = (0..).zip(&made.tasks).filter(|(_, task)| is_chosen(task)).map(|(place, _)| place).collect();
        Change { records, effect: Effect { work_factor: Some(0.5), ..Effect::default() }, ..Change::default() }
    };
    let changes: Vec<Change> = (0..6).map(Some).chain([None]).map(change).collect();
    let promises = made.promises();
    let scenario = Scenario {
        tasks: made.tasks.len(),
        record_at: &|place| made.tasks[place],
        promise_at: &|place| promises[place],
        supply: pool(1.0, Policy::Fifo),
        priority_weights: &vec![1.0; made.tasks.len()],
        edges: &made.edges,
        assumptions: Assumptions::default(),
        max_delay_seconds: MAX_DELAY_SECONDS,
        cancelled: &GO_ON,
    };
    let rules = ElasticRules { least_reserved_cu: 1, step_cu: 0, most_elastic_cu: 0, daily_hour_price: 0.0 };
    let before = made.need(Policy::Fifo) as u64;
    let planned = Found { needed_cu: before, with_elastic: None };
    let offer = Offer { rules, reserved_step_cu: 1, on_time: 1.0 };
    let workload = Workload::new(&made.tasks, &made.edges, scenario.assumptions);
    let deadlines = Deadlines::of(&workload, scenario.promise_at, scenario.max_delay_seconds, &GO_ON);
    let baseline = Baseline::new(&scenario, &deadlines, planned, offer).unwrap();
    let savings = find_savings(&scenario, baseline, &changes, offer).unwrap();

    let need_after = |change: &Change| {
        let mut tasks = made.tasks.clone();
        change.records.iter().for_each(|&place| tasks[place as usize].cpu_seconds /= 2.0);
        Warehouse { tasks, edges: made.edges.clone() }.need(Policy::Fifo) as u64
    };
    let expected: Vec<(usize, u64)> =
        changes.iter().map(need_after).enumerate().filter(|(_, cu)| *cu <= before - before / 100).collect();
    assert!((1..=2).contains(&expected.len()), "{expected:?}");
    assert_eq!(savings.iter().map(|it| (it.changes[0], it.priced.needed_cu)).collect::<Vec<_>>(), expected);
}

#[test]
fn tuning_goes_on_to_another_day_once_the_worst_is_on_time() {
    // A group of at most 20 CU needs 40 for two tasks on one day, and 90 for one on the next. Markers make each day so large
    // that changes are first tried on it alone.
    let task = |day: i64, second: i64, cores: f64| Recorded {
        start_us: day * DAY_US + second * SECOND_US,
        end_us: day * DAY_US + (second + 100) * SECOND_US,
        cpu_seconds: 100.0 * cores,
        group: 1,
        ..Recorded::default()
    };
    let markers = (0..220_000).map(|number| task(number % 2, 1 + number / 20, 0.0));
    let mut tasks: Vec<Recorded> =
        [task(0, 0, 20.0), task(0, 0, 20.0), task(1, 0, 90.0)].into_iter().chain(markers).collect();
    (0..).zip(&mut tasks).for_each(|(rank, task)| task.id_rank = rank);
    let promise = |task: &Recorded| {
        let due_us = task.end_us + SECOND_US;
        Some(Promise { promised_us: due_us, due_us, day: due_us / DAY_US, allowance: None })
    };
    let workload = Workload::new(&tasks, &[], Assumptions::default());
    let promises = tasks.iter().map(promise).collect::<Vec<_>>();
    let deadlines = Deadlines::of(&workload, &|record| promises[record], 0.0, &GO_ON);
    let quota =
        |min_cu, max_cu| Quota { min_cu, max_cu, is_exclusive: false, elastic_weight: None, policy: Policy::Fair };
    let plans = vec![Plan { from_time_us: 0, quotas: vec![quota(90.0, 100.0), quota(10.0, 20.0)], routes: vec![0, 1] }];
    let bounds = Bounds { least_min_cu: 5.0, most_min_cu: 20.0, least_max_cu: 20.0 };
    let (quotas, before, after) =
        tune_quotas(&deadlines, &Supply { plans, ..pool(100.0, Policy::Fair) }, bounds).unwrap();
    assert_eq!((deadlines.timetable.parts(), before.late_tasks, after.late_tasks, quotas[1].max_cu), (2, 3, 0, 95.0));
}

#[test]
fn the_searches_give_the_same_on_any_number_of_threads() {
    let made = warehouse(1, 5, 4);
    let (workload, supply) = (made.workload(), pool(1.0, Policy::Fifo));
    let rules = ElasticRules { least_reserved_cu: 50, step_cu: 50, most_elastic_cu: 10_000, daily_hour_price: 0.063 };
    let search = || {
        let promises = made.promises();
        let deadlines = Deadlines::of(&workload, &|record| promises[record], MAX_DELAY_SECONDS, &GO_ON);
        let flat_cu = least_capacity(&deadlines, &supply, 0).unwrap().total_cu.unwrap();
        (flat_cu, cheapest_elastic(&deadlines, &supply, flat_cu, rules, 0).unwrap())
    };
    let on = |threads: usize| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(search);
    assert_eq!(on(1), on(5));
}

#[test]
fn a_load_that_only_touches_the_total_still_has_stages() {
    // Their rates vary from night to night, so they are taken to have stages.
    let made = warehouse(5, 3, 40);
    let workload = made.workload();
    let changes = workload
        .tasks
        .iter()
        .flat_map(|task| [(task.recorded_end, -task.ceiling), (task.recorded_start, task.ceiling)]);
    let mut changes: Vec<(f64, f64)> = changes.collect();
    changes.sort_by(|one, other| one.partial_cmp(other).unwrap());
    let loads = changes.iter().scan(0.0, |load, change| Some(*load + change.1).inspect(|sum| *load = *sum));
    let supply = pool(loads.fold(0.0, f64::max).ceil(), Policy::Fifo);
    let jobs: Vec<Option<u32>> = workload.tasks.iter().map(|task| made.tasks[task.record as usize].job).collect();
    let estimate = unthrottle(&mut workload.clone(), &supply, &jobs, &vec![f64::MAX; jobs.len()], &GO_ON).unwrap();
    assert!(estimate.assumed_width.iter().flatten().count() > jobs.len() / 2);
}
