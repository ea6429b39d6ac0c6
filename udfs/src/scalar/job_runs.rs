//! The kernels that group tasks into their jobs' runs, and find which runs follow which.

use capsql_kernels::calendar::{COVERED_DAYS, SECOND_US, Tabled};
use capsql_kernels::replay::{Assumptions, Recorded, Workload, on_unlimited_cu};
use capsql_kernels::runs::{Attempt, Run, by_attempt, late_starts, runs_by_job, timed_edges};
use chrono::NaiveDate;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::HashMap;
use datafusion::error::Result;
use rayon::prelude::*;

use super::names::{edges, job_numbers, numbered};
use super::rows::{EDGE_BYTES, Rows, at, doubles, integers, table_kernel, texts};
use super::{Call, Function};

const COLUMNS: &str = "row_number BIGINT, job_number BIGINT, run_start TIMESTAMP,
    next_run_start TIMESTAMP, usual_start TIMESTAMP, is_extra BOOLEAN, is_for_other_date BOOLEAN, job_days BIGINT,
    job_span_days BIGINT, runs_a_day BIGINT, late_start_seconds DOUBLE, earliest_end_time TIMESTAMP";

const EDGE_COLUMNS: &str = "parent_id VARCHAR, child_id VARCHAR, confidence DOUBLE";

/// A pause this long ends a run.
const PAUSE_US: i64 = 300 * SECOND_US;

pub static FUNCTIONS: &[Function] = &[
    table_kernel!("_describe_runs(tasks_and_dependencies)", 1, COLUMNS, job_runs),
    table_kernel!("_timed_dependencies(tasks, max_gap_seconds)", 2, EDGE_COLUMNS, timed_dependencies),
];

fn timed_dependencies(call: &Call) -> Result<Vec<ArrayRef>> {
    // Ties between parents go by this order, which must not be that of the file.
    let (tasks, zone) = (Rows::listed(&call.raw(0)?, 0)?.sorted(["end_time", "task_id"])?, call.zone()?);
    let (attempts, ids) = (attempts(&tasks)?, tasks.texts("task_id")?);
    let zone = Tabled::around(&zone, tasks.integers("start_time")?.values());
    let max_gap_us = (call.doubles(1)?.value(0) * SECOND_US as f64) as i64;
    let edges = timed_edges(&attempts, &runs_by_job(&attempts, PAUSE_US, &zone), max_gap_us, &zone);
    Ok(vec![
        texts(edges.iter().map(|edge| at(&ids, edge.parent as usize))),
        texts(edges.iter().map(|edge| at(&ids, edge.child as usize))),
        doubles(edges.iter().map(|edge| edge.confidence)),
    ])
}

fn job_runs(call: &Call) -> Result<Vec<ArrayRef>> {
    let given = Rows::of(&call.raw(0)?)?;
    let table = |name: &str, bytes_a_row: usize| Rows::given(&given.column(name)?, bytes_a_row, &call.statement());
    let (tasks, dependencies, zone) =
        (table("tasks", size_of::<Attempt>())?, table("dependencies", EDGE_BYTES)?, call.zone()?);
    let (attempts, edges) = rayon::join(|| attempts(&tasks), || edges(&dependencies, &tasks));
    let (attempts, edges) = (attempts?, edges?);
    let jobs = runs_by_job(&attempts, PAUSE_US, &Tabled::around(&zone, tasks.integers("start_time")?.values()));
    let (runs, job_numbers) = rayon::join(
        || by_attempt(&jobs, attempts.len()),
        || integers(attempts.iter().map(|attempt| attempt.job.map(i64::from))),
    );
    let late_starts_us = late_starts(&attempts, &runs, &edges, PAUSE_US);
    drop(attempts);
    let of_runs: [fn(&Run) -> Option<i64>; 8] = [
        |run| Some(run.start_us),
        |run| run.next_start_us,
        |run| run.usual_start_us,
        |run| Some(run.is_extra.into()),
        |run| Some(run.is_for_other_date.into()),
        |run| Some(run.habit.days as i64),
        |run| Some(run.habit.span_days as i64),
        |run| Some(run.habit.runs_a_day as i64),
    ];
    // In the order of the tasks, so that the join with those reads memory in order.
    let mut columns = vec![tasks.column("row_number")?, job_numbers];
    columns.par_extend(of_runs.into_par_iter().map(|value| integers(runs.iter().copied().map(value))));
    columns.push(doubles(late_starts_us.into_iter().map(|late_us| late_us as f64 / SECOND_US as f64)));
    jobs.into_par_iter().for_each(drop);
    columns.push(integers(earliest_ends_us(&tasks, &edges)?));
    Ok(columns)
}

fn attempts(tasks: &Rows) -> Result<Vec<Attempt>> {
    let (jobs, instances) = (job_numbers(tasks)?, numbered(tasks, "instance")?);
    let (cycles, cycle_names) = (numbered(tasks, "run")?, tasks.texts("run")?);
    let (starts, ends) = (tasks.integers("start_time")?, tasks.integers("end_time")?);
    let [submits, successes] = tasks.cells::<Int64Type, 2>(["submit_time", "has_succeeded"])?;
    let mut dates = HashMap::new();
    let attempt = |row: usize| Attempt {
        job: jobs[row],
        instance: instances[row],
        cycle: cycles[row],
        business_day: cycles[row]
            .and_then(|cycle| *dates.entry(cycle).or_insert_with(|| date_in(cycle_names.value(row)))),
        submit_us: submits.at(row),
        start_us: starts.value(row),
        end_us: ends.value(row),
        has_succeeded: successes.at(row) != Some(0),
    };
    Ok((0..tasks.count()).map(attempt).collect())
}

/// The date that a cycle's name holds, as `20260301` and `scheduled__2026-03-01T00:00` do.
fn date_in(cycle: &str) -> Option<i64> {
    let digits: String = cycle[cycle.find(|next: char| next.is_ascii_digit())?..].replace(['-', '/'], "");
    let date = NaiveDate::parse_from_str(digits.get(..8)?, "%Y%m%d").ok()?;
    Some(i64::from(date.to_epoch_days())).filter(|day| COVERED_DAYS.contains(day))
}

/// When each task would end on unlimited CU. That is when it did, unless some task could use other cores than it did.
fn earliest_ends_us(tasks: &Rows, edges: &[(u32, u32)]) -> Result<Vec<i64>> {
    let (starts, ends) = (tasks.integers("start_time")?, tasks.integers("end_time")?);
    let (work, max_cores) = (tasks.doubles("cpu_seconds")?, tasks.doubles("max_cores")?);
    let mut ends_us = ends.values().to_vec();
    if max_cores.iter().all(|cores| cores.is_none()) {
        return Ok(ends_us);
    }
    let record = |row: usize| Recorded {
        id_rank: row as u32,
        start_us: starts.value(row),
        end_us: ends.value(row),
        cpu_seconds: at(&work, row).unwrap_or(0.0),
        max_cores: at(&max_cores, row).filter(|cores| *cores > 0.0),
        ..Recorded::default()
    };
    let workload = Workload::of(tasks.count(), &record, edges, Assumptions::default());
    for (task, &end) in workload.tasks.iter().zip(&on_unlimited_cu(&workload).end).filter(|(_, end)| end.is_finite()) {
        ends_us[task.record as usize] = workload.instant_us(end);
    }
    Ok(ends_us)
}
