//! The replay kernels. Each takes the one value that `_replay_model` builds from its tables, and gives
//! a list of rows that its table function unnests.

mod autoscaling;
mod backtest;
mod groups;
mod model;
mod periods;
mod records;
mod savings;
mod searches;
mod throttling;

use std::collections::HashMap;

use capsql_kernels::planning::who_blocked;
use capsql_kernels::replay::{Task, Timetable};
use capsql_kernels::statistics;
use capsql_planner::{Purity, Takes};
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;

use self::model::Model;
use self::records::Scope;
use super::rows::{doubles, integers, table_kernel, texts};
use super::{Call, Function, refused};

macro_rules! kernel {
    ($syntax:literal, $arguments:literal, $body:path, $columns:literal) => {
        table_kernel!($syntax, $arguments, $columns, |call| {
            let model = Model::of(call)?;
            let _turn = model.take_turn();
            $body(call, &model)
        })
    };
}

pub static FUNCTIONS: &[Function] = &[
    Function {
        syntax: "_keep_model(model)",
        description: "A number that stands for the model, so that several kernels share what is unpacked and searched.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::UInt64,
        purity: Purity::Effectful,
        body: Model::keep,
    },
    kernel!(
        "_replay(model)",
        1,
        replay_rows,
        "task_id VARCHAR, project VARCHAR, job VARCHAR, quota VARCHAR, ready_time TIMESTAMP, start_time TIMESTAMP,
         end_time TIMESTAMP, delay_seconds DOUBLE"
    ),
    kernel!(
        "_unthrottle(model, capacity_history)",
        2,
        throttling::unthrottled_rows,
        "task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, ready_time TIMESTAMP, waited_seconds DOUBLE,
         stretch DOUBLE, assumed_stretch DOUBLE, has_stages BOOLEAN, assumed_width DOUBLE"
    ),
    kernel!(
        "_backtest(model, elastic, capacity_history)",
        3,
        backtest::backtest,
        "median_seconds DOUBLE, p95_seconds DOUBLE, days BIGINT, has_predictions BOOLEAN, too_early_share DOUBLE, too_late_share DOUBLE,
         worst_task VARCHAR"
    ),
    kernel!(
        "_capacity_range(model, on_time, needed_cu, speed_error, work_error)",
        5,
        searches::capacity_range,
        "cu_low BIGINT, cu_high BIGINT"
    ),
    kernel!(
        "_try_purchases(model, purchases, on_time)",
        3,
        searches::try_purchases,
        "place BIGINT, days BIGINT, days_on_time BIGINT, is_on_time BOOLEAN, p95_wait_seconds DOUBLE, late_task VARCHAR,
         late_day DATE, late_job VARCHAR"
    ),
    table_kernel!("_quota_periods(quotas_and_elastic)", 1, periods::COLUMNS, periods::quota_periods),
    kernel!(
        "_who_blocked(model, task_id, late_tasks)",
        3,
        blame_rows,
        "task_id VARCHAR, late_seconds DOUBLE, waiting_task VARCHAR, short_seconds DOUBLE, blocking_task VARCHAR,
         blocking_project VARCHAR, blocking_job VARCHAR, blocking_quota VARCHAR, held_cu_seconds DOUBLE"
    ),
    kernel!(
        "_min_capacity(model, on_time)",
        2,
        searches::min_capacity,
        "total_cu BIGINT, days BIGINT, days_on_time BIGINT, unfixable_tasks BIGINT, binding_task VARCHAR,
         binding_day DATE, binding_job VARCHAR"
    ),
    kernel!("_min_capacity_without(model, on_time, kinds)", 3, searches::min_capacity_without, "total_cu BIGINT"),
    kernel!("_waits(model, reserved_cu, elastic)", 3, wait_rows, "project VARCHAR, kind BIGINT, seconds DOUBLE"),
    kernel!(
        "_capacity_curve(model, totals)",
        2,
        searches::capacity_curve,
        "total_cu DOUBLE, days BIGINT, days_on_time BIGINT, late_tasks BIGINT, worst_late_seconds DOUBLE,
         utilization DOUBLE, unfixable_tasks BIGINT"
    ),
    kernel!(
        "_elastic_schedule(model, least_reserved_cu, step_cu, most_elastic_cu, daily_hour_price, on_time)",
        6,
        searches::elastic_schedule,
        "from_time TIME, cu BIGINT, hours DOUBLE, reserved_cu BIGINT"
    ),
    kernel!(
        "_tune_quotas(model, least_min_cu, most_min_cu, least_max_cu)",
        4,
        searches::tuned_quotas,
        "quota VARCHAR, min_cu BIGINT, max_cu BIGINT, late_tasks_before BIGINT, late_tasks BIGINT"
    ),
    kernel!(
        "_capacity_by_growth(model, on_time, growths)",
        3,
        searches::capacity_by_growth,
        "growth DOUBLE, total_cu BIGINT"
    ),
    kernel!(
        "_pressure(model, on_time, shares, needed_cu)",
        4,
        savings::pressures,
        "share DOUBLE, kind BIGINT, is_starved BOOLEAN, cu_seconds DOUBLE"
    ),
    kernel!(
        "_try_changes(model, changes, terms, elastic)",
        4,
        savings::try_changes,
        "change BIGINT, is_in_set BOOLEAN, needed_cu DOUBLE, reserved_cu DOUBLE, elastic_cu_hours DOUBLE"
    ),
    kernel!("_billed_levels(model, rules)", 2, autoscaling::billed_levels, "at_time TIMESTAMP, cu DOUBLE"),
    kernel!(
        "_try_autoscaling(model, options, on_time)",
        3,
        autoscaling::try_autoscaling,
        "option BIGINT, days BIGINT, days_on_time BIGINT, is_on_time BOOLEAN, max_cu DOUBLE, needed_cu DOUBLE,
         p95_wait_seconds DOUBLE, late_task VARCHAR, late_day DATE, late_job VARCHAR, level_cu DOUBLE, seconds DOUBLE"
    ),
];

fn replay_rows(_: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.planned()?;
    let replayed = Timetable::new(&workload).replay(&model.supply, model.statement.cancelled()).map_err(refused)?;
    model.check_all_end(&workload, &replayed.end)?;
    let column = |name: &str| model.column(name, &workload, (0..workload.tasks.len() as u32).map(Some));
    let instants = |times: &[f64]| integers(times.iter().map(|&at| workload.instant_us(at)));
    let shifted = |times: &[f64], by: fn(&Task) -> f64| -> Vec<f64> {
        times.iter().zip(&workload.tasks).map(|(at, task)| at + by(task)).collect()
    };
    let ends = model.tasks.integers("end_time")?;
    let delays = workload
        .tasks
        .iter()
        .zip(&replayed.end)
        .map(|(task, &end)| (workload.instant_us(end) - ends.value(task.record as usize)) as f64 / 1e6);
    Ok(vec![
        column("task_id")?,
        column("project")?,
        column("job")?,
        texts(workload.tasks.iter().map(|task| model.groups.names[task.group as usize].as_str())),
        instants(&shifted(&replayed.ready, |task| -task.lag_before_asking())),
        instants(&shifted(&replayed.start, |task| task.lag - task.lag_before_asking())),
        instants(&replayed.end),
        doubles(delays),
    ])
}

/// A row for each task that a new purchase must serve.
fn wait_rows(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (workload, supply) = (model.planned()?, model.supply_of(call.doubles(1)?.value(0), &call.raw(2)?, 0)?);
    let timetable = Timetable::new(&workload);
    let replayed = timetable.replay(&supply, model.statement.cancelled()).map_err(refused)?;
    model.check_all_end(&workload, &replayed.end)?;
    let works = model.tasks.doubles(Scope::Planned.column())?;
    let is_served = |task: &u32| works.is_valid(workload.tasks[*task as usize].record as usize);
    let served: Vec<u32> = (0..workload.tasks.len() as u32).filter(is_served).collect();
    let column = |name: &str| model.column(name, &workload, served.iter().copied().map(Some));
    let waits = doubles(served.iter().map(|&task| timetable.wait_seconds(&replayed, task as usize)));
    Ok(vec![column("project")?, column("kind")?, waits])
}

/// To the millisecond. None if there are no values.
fn quantile(seconds: &[f64], share: f64) -> Option<f64> {
    (!seconds.is_empty()).then(|| (statistics::quantile(seconds.iter().copied(), share) * 1e3).round() / 1e3)
}

fn blame_rows(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.planned()?;
    let deadlines = model.deadlines(&workload)?;
    let replayed = deadlines.replay(&model.supply).map_err(refused)?;
    model.check_all_end(&workload, &replayed.end)?;
    let mut late = deadlines.late(&replayed);
    late.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    let ids = model.tasks.texts("task_id")?;
    let tasks: Vec<u32> = match call.texts(1)?.iter().next().flatten() {
        None => late.iter().map(|late| late.task).take(call.integers(2)?.value(0) as usize).collect(),
        Some(id) => match workload.tasks.iter().position(|task| ids.value(task.record as usize) == id) {
            Some(task) => vec![task as u32],
            None => return exec_err!("there is no finished task {id}"),
        },
    };
    if late.is_empty() {
        model.statement.warn(format!("no task is late for want of CU on {} CU", model.supply.total_cu));
    }
    let blames = who_blocked(&deadlines, &model.supply, &replayed, &tasks).map_err(refused)?;
    let due_times: HashMap<u32, f64> = deadlines.due_times().collect();
    let lateness = |task: u32| Some(replayed.end[task as usize] - due_times.get(&task)?);
    let of_blocker = |name: &str| model.column(name, &workload, blames.iter().map(|blame| blame.blocker));
    Ok(vec![
        model.column("task_id", &workload, blames.iter().map(|blame| Some(blame.task)))?,
        doubles(blames.iter().map(|blame| lateness(blame.task))),
        model.column("task_id", &workload, blames.iter().map(|blame| Some(blame.waiter)))?,
        doubles(blames.iter().map(|blame| blame.short_seconds)),
        of_blocker("task_id")?,
        of_blocker("project")?,
        of_blocker("job")?,
        texts(
            blames
                .iter()
                .map(|blame| Some(model.groups.names[workload.tasks[blame.blocker? as usize].group as usize].as_str())),
        ),
        doubles(blames.iter().map(|blame| blame.held_cu_seconds)),
    ])
}
