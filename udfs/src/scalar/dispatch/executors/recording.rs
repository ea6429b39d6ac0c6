//! Unpacks one application's jobs, stages, executors and tasks. Whatever had not ended lasts until the log's end.

use std::collections::{BTreeMap, HashMap};

use capsql_kernels::executors::recording::{Executor, Job, Recording, Stage, Task};
use datafusion::arrow::array::{Array, AsArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::exec_err;
use datafusion::error::Result;

use crate::scalar::rows::{Rows, at};

const MOST_TASKS: usize = 20_000_000;

/// Turns instants into times since the application's start, and keeps them within it.
struct Clock {
    start_us: i64,
    length_us: i64,
}

impl Clock {
    fn times(&self, rows: &Rows, column: &str) -> Result<Vec<Option<i64>>> {
        let since = |instant_us: i64| instant_us.saturating_sub(self.start_us).clamp(0, self.length_us);
        Ok(rows.integers(column)?.iter().map(|instant_us| instant_us.map(since)).collect())
    }
}

/// By a stage's id and attempt, its place.
type StagePlaces = BTreeMap<(i64, i64), u32>;

pub fn unpack(model: &Rows) -> Result<Recording> {
    let instant_us = |column: &str| model.integers(column).map(|instants| number(&instants, 0));
    let start_us = instant_us("start_time")?;
    let clock = Clock { start_us, length_us: instant_us("end_time")?.saturating_sub(start_us).max(0) };
    let mut recording = Recording {
        end_us: clock.length_us,
        driver_ready_us: clock.times(model, "driver_ready_time")?[0].unwrap_or(0),
        ..Recording::default()
    };
    let jobs = add_jobs(&mut recording, &model.table("jobs")?, &clock)?;
    let stages = add_stages(&mut recording, &model.table("stages")?, &clock, &jobs)?;
    let executors = add_executors(&mut recording, &model.table("executors")?, &clock)?;
    add_tasks(&mut recording, &model.table("tasks")?, &clock, &stages, &executors)?;
    Ok(recording)
}

fn number(column: &Int64Array, row: usize) -> i64 {
    at(column, row).unwrap_or_default()
}

fn rows_by<K: Ord>(rows: &Rows, key: impl Fn(usize) -> K) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.count()).collect();
    order.sort_by_cached_key(|&row| key(row));
    order
}

fn add_jobs(recording: &mut Recording, rows: &Rows, clock: &Clock) -> Result<HashMap<i64, u32>> {
    let (ids, submits, ends) = (rows.integers("job_id")?, clock.times(rows, "submit")?, clock.times(rows, "finish")?);
    let mut places = HashMap::new();
    for row in rows_by(rows, |row| number(&ids, row)) {
        places.insert(number(&ids, row), recording.jobs.len() as u32);
        recording.jobs.push(Job { submit_us: submits[row].unwrap_or(0), end_us: ends[row].unwrap_or(clock.length_us) });
    }
    Ok(places)
}

fn add_stages(recording: &mut Recording, rows: &Rows, clock: &Clock, jobs: &HashMap<i64, u32>) -> Result<StagePlaces> {
    let (ids, attempts, job_ids) = (rows.integers("stage_id")?, rows.integers("attempt")?, rows.integers("job_id")?);
    let (submits, ends) = (clock.times(rows, "submit")?, clock.times(rows, "finish")?);
    let (shuffles, caches) = (clock.times(rows, "shuffle_until")?, clock.times(rows, "cached_until")?);
    let lists = cast(&rows.column("parent_ids")?, &DataType::new_list(DataType::Int64, true))?;
    let lists = lists.as_list::<i32>();
    let key = |row: usize| (number(&ids, row), number(&attempts, row));
    let order = rows_by(rows, key);
    let places: StagePlaces = order.iter().map(|&row| key(row)).zip(0..).collect();
    for row in order {
        let mut parents = Vec::new();
        if lists.is_valid(row) {
            for parent in lists.value(row).as_primitive::<Int64Type>().iter().flatten() {
                parents.extend(places.range((parent, i64::MIN)..=(parent, i64::MAX)).map(|(_, &place)| place));
            }
        }
        recording.stages.push(Stage {
            job: at(&job_ids, row).and_then(|id| jobs.get(&id).copied()),
            submit_us: submits[row].unwrap_or(0),
            end_us: ends[row].unwrap_or(clock.length_us),
            is_retry: number(&attempts, row) > 0,
            parents,
            shuffle_until_us: shuffles[row],
            cached_until_us: caches[row],
        });
    }
    Ok(places)
}

fn add_executors(recording: &mut Recording, rows: &Rows, clock: &Clock) -> Result<HashMap<String, u32>> {
    let (ids, released) = (rows.texts("executor_id")?, rows.integers("was_released")?);
    let (requests, arrivals) = (clock.times(rows, "requested")?, clock.times(rows, "added")?);
    let (removals, hosts) = (clock.times(rows, "removed")?, rows.integers("host_number")?);
    let mut places = HashMap::new();
    for row in rows_by(rows, |row| (arrivals[row], at(&ids, row))) {
        let Some(added_us) = arrivals[row] else { continue };
        places.insert(at(&ids, row).unwrap_or_default().to_owned(), recording.executors.len() as u32);
        recording.executors.push(Executor {
            host: at(&hosts, row).map(|host| host as u32),
            requested_us: requests[row],
            added_us,
            // What goes with the application shows no delay.
            removed_us: removals[row].filter(|&removed_us| removed_us < clock.length_us),
            was_released: number(&released, row) == 1,
        });
    }
    Ok(places)
}

fn add_tasks(
    recording: &mut Recording,
    rows: &Rows,
    clock: &Clock,
    stages: &StagePlaces,
    executors: &HashMap<String, u32>,
) -> Result<()> {
    if rows.count() > MOST_TASKS {
        return exec_err!("an application has {} tasks, and at most {MOST_TASKS} are simulated", rows.count());
    }
    let (ids, executor_ids) = (rows.integers("task_id")?, rows.texts("executor_id")?);
    let (stage_ids, stage_attempts) = (rows.integers("stage_id")?, rows.integers("stage_attempt")?);
    let (indexes, attempts) = (rows.integers("task_index")?, rows.integers("attempt")?);
    let (starts, ends) = (clock.times(rows, "launch")?, clock.times(rows, "finish")?);
    let stage_of = |row: usize| (stage_ids.value(row), stage_attempts.value(row));
    let retried = (0..rows.count()).filter(|&row| attempts.value(row) > 0);
    let mut latest_attempts: HashMap<_, Option<u32>> =
        retried.map(|row| ((stage_of(row), indexes.value(row)), None)).collect();
    // By stage, the total time and the number of the tasks whose end is known.
    let mut known = vec![(0_i64, 0_i64); recording.stages.len()];
    let mut endless = Vec::new();
    for row in rows_by(rows, |row| ids.value(row)) {
        let (Some(&stage), Some(start_us)) = (stages.get(&stage_of(row)), starts[row]) else {
            return exec_err!("the task {} has no start, or its stage is not in spark_stages", ids.value(row));
        };
        let place = recording.tasks.len();
        let end_us = ends[row].unwrap_or(clock.length_us).max(start_us);
        let (total_us, count) = &mut known[stage as usize];
        match ends[row] {
            Some(_) => (*total_us, *count) = (total_us.saturating_add(end_us - start_us), *count + 1),
            None => endless.push(place),
        }
        let latest = latest_attempts.get_mut(&(stage_of(row), indexes.value(row)));
        recording.tasks.push(Task {
            stage,
            executor: executors.get(executor_ids.value(row)).copied(),
            earlier_attempt: latest.and_then(|latest| latest.replace(place as u32)),
            start_us,
            end_us,
        });
    }
    // In a stage that ended, such a task's end was lost. It is taken to have lasted as long as the others.
    for place in endless {
        let task = &mut recording.tasks[place];
        let (stage_end_us, (total_us, count)) =
            (recording.stages[task.stage as usize].end_us, known[task.stage as usize]);
        if stage_end_us < clock.length_us {
            let usual_end_us = total_us.checked_div(count).map_or(stage_end_us, |mean_us| task.start_us + mean_us);
            task.end_us = usual_end_us.min(stage_end_us).max(task.start_us);
        }
    }
    Ok(())
}
