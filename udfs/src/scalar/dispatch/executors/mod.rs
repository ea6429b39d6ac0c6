//! The kernels that simulate Spark's executors. Each takes its settings as a row with the same names.

mod application;
mod recording;
mod stream;

use capsql_kernels::dispatch::{MOST_SECONDS, UNIT, to_microseconds};
use capsql_kernels::executors::{Cluster, MOST_EXECUTORS, NEVER, Settings, Step, simulate};
use datafusion::arrow::array::ArrayRef;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::graph::Model;
use super::seconds;
use crate::scalar::rows::{Rows, at, integers, table_type, table_value};
use crate::scalar::{Call, Function, Purity, Takes, refused};

const MOST_SLOTS: i64 = 100_000;

/// A kernel that gives a table for each row of models.
macro_rules! for_each_model {
    ($syntax:literal, $body:path, $columns:literal) => {
        Function {
            syntax: $syntax,
            description: "A kernel of the saved queries on Spark.",
            takes: Takes(1, 1),
            returns: |types, zone| table_type($columns, &types[0], zone),
            purity: Purity::Effectful,
            body: |call| tables_of(call, $columns, $body),
        }
    };
}

pub static FUNCTIONS: &[Function] = &[
    kernel!(
        "_simulate_executors(model, settings)",
        2,
        simulate_executors,
        "at_seconds DOUBLE, target BIGINT, executors BIGINT, running BIGINT, pending BIGINT"
    ),
    for_each_model!(
        "_spark_outcomes(model)",
        application::outcomes,
        "scenario BIGINT, seconds DOUBLE, executor_seconds DOUBLE, startup_seconds DOUBLE, removal_seconds DOUBLE"
    ),
    for_each_model!(
        "_spark_steps(model)",
        application::steps,
        "at_seconds DOUBLE, target BIGINT, executors BIGINT, running BIGINT, pending BIGINT, run VARCHAR"
    ),
    for_each_model!(
        "_simulate_streaming(model)",
        stream::batches,
        "at_seconds DOUBLE, records DOUBLE, executors BIGINT, wait_seconds DOUBLE, processing_seconds DOUBLE,
         delay_seconds DOUBLE, executor_seconds DOUBLE"
    ),
];

fn tables_of(call: &Call, columns: &str, body: fn(&Call, &Rows) -> Result<Vec<ArrayRef>>) -> Result<ArrayRef> {
    let models = call.raw(0)?;
    let mut tables = Vec::new();
    for row in 0..call.rows() {
        let model = Rows::of(&models.slice(row.min(models.len() - 1), 1))?;
        tables.push(table_value(columns, call, body(call, &model)?)?);
    }
    Ok(datafusion::arrow::compute::concat(&tables.iter().map(|table| table.as_ref()).collect::<Vec<_>>())?)
}

fn simulate_executors(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let given = Rows::of(&call.raw(1)?.slice(0, 1))?;
    let row = Row(&given, 0);
    let settings = row.settings(Settings::with_slots(row.slots()?))?;
    model.capacity(&[(settings.slots_per_executor / UNIT) as f64])?;
    let seed = at(&given.integers("seed")?, 0).map(|seed| seed as u64);
    let steps = simulate(&model.graph, &settings, &row.cluster()?, seed, model.statement.cancelled());
    Ok(step_columns(&steps.map_err(refused)?))
}

fn step_columns(steps: &[Step]) -> Vec<ArrayRef> {
    let counts = |count: fn(&Step) -> u32| integers(steps.iter().map(|step| i64::from(count(step))));
    vec![
        seconds(steps.iter().map(|step| step.at_us)),
        counts(|step| step.target),
        counts(|step| step.executors),
        counts(|step| step.running),
        counts(|step| step.pending),
    ]
}

/// One row of settings.
struct Row<'a>(&'a Rows, usize);

impl Row<'_> {
    fn number(&self, name: &str) -> Result<Option<f64>> {
        Ok(at(&self.0.doubles(name)?, self.1))
    }

    fn count(&self, name: &str) -> Result<Option<u32>> {
        match self.number(name)? {
            Some(count) if !(0.0..=f64::from(MOST_EXECUTORS)).contains(&count) => {
                exec_err!("{name} can't be {count}. Give a number from 0 to {MOST_EXECUTORS}")
            }
            count => Ok(count.map(|count| count as u32)),
        }
    }

    /// Spark takes the largest integer for no limit.
    fn limit(&self, name: &str) -> Result<u32> {
        Ok(self.number(name)?.map_or(MOST_EXECUTORS, |limit| (limit as u32).min(MOST_EXECUTORS)))
    }

    /// Of a column of seconds.
    fn duration_us(&self, name: &str) -> Result<Option<i64>> {
        match self.number(name)? {
            Some(seconds) if seconds >= MOST_SECONDS => Ok(Some(NEVER)),
            Some(seconds) if seconds.is_nan() || seconds < 0.0 => {
                exec_err!("{name} can't be {seconds}. Give 0 or more")
            }
            seconds => Ok(seconds.map(to_microseconds)),
        }
    }

    fn slots(&self) -> Result<i64> {
        match at(&self.0.integers("slots_per_executor")?, self.1) {
            Some(slots @ 1..=MOST_SLOTS) => Ok(slots * UNIT),
            _ => exec_err!("slots_per_executor must be from 1 to {MOST_SLOTS}"),
        }
    }

    /// The allocator's settings, with those of `base` where the row has NULL.
    fn settings(&self, base: Settings) -> Result<Settings> {
        let backlog_timeout_us = self.duration_us("backlog_seconds")?.unwrap_or(base.backlog_timeout_us);
        Ok(Settings {
            min_executors: self.count("min_executors")?.unwrap_or(base.min_executors),
            max_executors: self.limit("max_executors")?,
            initial_executors: self.count("initial_executors")?.unwrap_or(base.initial_executors),
            backlog_timeout_us,
            sustained_timeout_us: self.duration_us("sustained_seconds")?.unwrap_or(backlog_timeout_us),
            idle_timeout_us: self.duration_us("idle_seconds")?.unwrap_or(base.idle_timeout_us),
            ratio: self.number("ratio")?.unwrap_or(base.ratio),
            ..base
        })
    }

    fn cluster(&self) -> Result<Cluster> {
        let delay_us = |name: &str| self.duration_us(name).map(Option::unwrap_or_default);
        Ok(Cluster::steady(delay_us("startup_seconds")?, delay_us("removal_seconds")?))
    }
}
