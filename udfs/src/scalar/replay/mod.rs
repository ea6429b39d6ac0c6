//! The replay kernels. Each takes the one value that `_replay_model` builds from its tables, and gives
//! a list of rows that its table function unnests.

mod groups;
mod model;
mod searches;

use capsql_kernels::planning::who_blocked;
use capsql_kernels::replay::{Recorded, replay, unthrottle};
use datafusion::arrow::array::ArrayRef;
use datafusion::common::exec_err;
use datafusion::error::Result;

use self::model::Model;
use super::rows::{doubles, integers, table_type, table_value, texts};
use super::{Call, Function, Purity, Takes, refused};

macro_rules! kernel {
    ($syntax:literal, $arguments:literal, $body:path, $columns:literal) => {
        Function {
            syntax: $syntax,
            description: "The kernel of the table function of this name.",
            takes: Takes($arguments, $arguments),
            returns: |_, zone| table_type($columns, zone),
            purity: Purity::Effectful,
            body: |call| table_value($columns, &call.zone_name, $body(call, &Model::of(call)?)?),
        }
    };
}

pub static FUNCTIONS: &[Function] = &[
    kernel!(
        "_replay(model)",
        1,
        replay_rows,
        "task_id VARCHAR, project VARCHAR, job VARCHAR, quota VARCHAR, ready_time TIMESTAMP, start_time TIMESTAMP,
         end_time TIMESTAMP, delay_seconds DOUBLE"
    ),
    kernel!(
        "_unthrottle(model)",
        1,
        unthrottled_rows,
        "task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, waited_seconds DOUBLE, stretch DOUBLE"
    ),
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
        "total_cu BIGINT, days BIGINT, days_on_time BIGINT, unfixable_tasks BIGINT, binding_task VARCHAR"
    ),
    kernel!(
        "_capacity_curve(model, totals)",
        2,
        searches::capacity_curve,
        "total_cu DOUBLE, days BIGINT, days_on_time BIGINT, late_tasks BIGINT, worst_late_seconds DOUBLE,
         utilization DOUBLE, unfixable_tasks BIGINT"
    ),
    kernel!(
        "_elastic_schedule(model, least_reserved_cu, step_cu, most_elastic_cu, daily_hour_price)",
        5,
        searches::elastic_schedule,
        "from_time TIME, cu BIGINT, hours DOUBLE, reserved_cu BIGINT"
    ),
    kernel!(
        "_tune_quotas(model, least_min_cu, most_min_cu, least_max_cu)",
        4,
        searches::tuned_quotas,
        "quota VARCHAR, min_cu BIGINT, max_cu BIGINT, late_tasks_before BIGINT, late_tasks BIGINT"
    ),
];

fn replay_rows(_: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.workload()?;
    let replayed = replay(&workload, &model.supply, model.statement.cancelled(), &mut ()).map_err(refused)?;
    model.check_all_end(&workload, &replayed.end)?;
    let column = |name: &str| model.column(name, &workload, (0..workload.tasks.len() as u32).map(Some));
    let instants = |times: &[f64]| integers(times.iter().map(|&at| workload.instant_us(at)));
    let delays = workload
        .tasks
        .iter()
        .zip(&replayed.end)
        .map(|(task, &end)| (workload.instant_us(end) - model.records[task.record as usize].end_us) as f64 / 1e6);
    Ok(vec![
        column("task_id")?,
        column("project")?,
        column("job")?,
        texts(workload.tasks.iter().map(|task| model.groups.names[task.group as usize].as_str())),
        instants(&replayed.ready),
        instants(&replayed.start),
        instants(&replayed.end),
        doubles(delays),
    ])
}

/// Past this share of the work, the history was not recorded on the given supply, and a correction would be invention.
const MOST_UNEXPLAINED: f64 = 0.05;

/// Only the tasks that change.
fn unthrottled_rows(_: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let averaged: Vec<Recorded> = model.records.iter().map(|record| Recorded { max_cores: None, ..*record }).collect();
    let workload = model.workload_of(&averaged)?;
    let records = || workload.tasks.iter().map(|task| &model.records[task.record as usize]);
    let jobs: Vec<Option<u32>> = records().map(|record| record.job).collect();
    let most_cores: Vec<f64> = records().map(|record| record.max_cores.unwrap_or(f64::MAX)).collect();
    let mut changed = Vec::new();
    if model.has_total {
        let estimate =
            unthrottle(&workload, &model.supply, &jobs, &most_cores, model.statement.cancelled()).map_err(refused)?;
        for (place, record) in records().enumerate() {
            let (start_us, end_us) =
                (workload.instant_us(estimate.start[place]), workload.instant_us(estimate.end[place]));
            if start_us != record.start_us || estimate.stretch[place] > 1.0 {
                changed.push((place as u32, start_us, end_us, estimate.waited[place], estimate.stretch[place]));
            }
        }
        if estimate.unexplained_share > MOST_UNEXPLAINED {
            changed.clear();
            model.statement.warn(format!(
                "the history is not corrected for throttling: {:.0}% of its work does not fit in {} CU and these quotas. Check current_cu",
                estimate.unexplained_share * 100.0,
                model.supply.total_cu
            ));
        }
    }
    Ok(vec![
        model.column("task_id", &workload, changed.iter().map(|task| Some(task.0)))?,
        integers(changed.iter().map(|task| task.1)),
        integers(changed.iter().map(|task| task.2)),
        doubles(changed.iter().map(|task| task.3)),
        doubles(changed.iter().map(|task| task.4)),
    ])
}

fn blame_rows(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let workload = model.workload()?;
    let deadlines = model.deadlines(&workload)?;
    let replayed = deadlines.replay(&model.supply).map_err(refused)?;
    model.check_all_end(&workload, &replayed.end)?;
    let mut late: Vec<(u32, u32, f64)> = deadlines.late(&replayed).collect();
    late.sort_by(|one, other| other.2.total_cmp(&one.2));
    let tasks: Vec<u32> = match call.texts(1)?.iter().next().flatten() {
        None => late.iter().map(|late| late.0).take(call.integers(2)?.value(0) as usize).collect(),
        Some(id) => match (0..workload.tasks.len() as u32).find(|&task| model.id(&workload, task) == id) {
            Some(task) => vec![task],
            None => return exec_err!("there is no finished task {id}"),
        },
    };
    if late.is_empty() {
        model.statement.warn(format!("no task is late for want of CU on {} CU", model.supply.total_cu));
    }
    let blames = who_blocked(&deadlines, &model.supply, &replayed, &tasks).map_err(refused)?;
    let lateness = |task: u32| {
        Some(
            replayed.end[task as usize]
                - workload.seconds(model.records[workload.tasks[task as usize].record as usize].due_us?),
        )
    };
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
