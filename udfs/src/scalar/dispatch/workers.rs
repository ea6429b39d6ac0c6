//! The kernels of autoscaling workers: every change, or only the totals.

use capsql_kernels::dispatch::workers::{Autoscaler, Counts, Scaling};
use capsql_kernels::dispatch::{WeightRule, to_microseconds};
use datafusion::arrow::array::ArrayRef;
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;

use super::graph::Model;
use super::seconds;
use crate::scalar::rows::{at, doubles, integers};
use crate::scalar::{Call, Function, refused};

pub static FUNCTIONS: &[Function] = &[
    kernel!(
        "_simulate_workers(model, worker_concurrency, min_workers, max_workers, weight_rule, startup, cooldown)",
        7,
        changes,
        "at_seconds DOUBLE, target BIGINT, workers BIGINT, running BIGINT, pending BIGINT, starting BIGINT"
    ),
    kernel!(
        "_worker_totals(model, worker_concurrency, min_workers, max_workers, weight_rule, startup, cooldown, timeout)",
        8,
        totals,
        "seconds DOUBLE, worker_seconds DOUBLE, peak_workers BIGINT, added_workers BIGINT, unused_workers BIGINT,
         mean_wait_seconds DOUBLE, longest_wait_seconds DOUBLE, timed_out BIGINT"
    ),
];

fn required<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| exec_datafusion_err!("{name} can't be NULL"))
}

fn duration_us(call: &Call, position: usize, name: &str) -> Result<i64> {
    required(at(&call.doubles(position)?, 0), name).map(to_microseconds)
}

fn simulate(call: &Call, model: &Model) -> Result<Scaling> {
    let count = |position: usize| call.integers(position).map(|values| at(&values, 0));
    let autoscaler = Autoscaler {
        concurrency: required(count(1)?, "worker_concurrency")?,
        min_workers: required(count(2)?, "min_workers")?,
        max_workers: count(3)?.unwrap_or(i64::MAX),
        startup_us: duration_us(call, 5, "startup")?,
        cooldown_us: duration_us(call, 6, "cooldown")?,
    };
    autoscaler.check().map_err(refused)?;
    if model.graph.nodes.resources > 1 {
        return exec_err!("a worker has only slots, so each node's demand must be one number");
    }
    model.capacity(&[autoscaler.concurrency as f64])?;
    let cancelled = model.statement.cancelled();
    let rule = WeightRule::named(&call.text_at(4, 0)?).map_err(refused)?;
    let weights = model.weights(rule)?;
    autoscaler.run(&model.graph, &weights, cancelled).map_err(refused)
}

fn changes(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let changes = simulate(call, model)?.changes;
    let column = |count: fn(&Counts) -> i64| integers(changes.iter().map(|change| count(&change.1)));
    Ok(vec![
        seconds(changes.iter().map(|change| change.0)),
        column(|counts| counts.target),
        column(|counts| counts.workers),
        column(|counts| counts.running),
        column(|counts| counts.pending),
        column(|counts| counts.starting),
    ])
}

fn totals(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let timeout_us = duration_us(call, 7, "queue_timeout")?;
    let scaling = simulate(call, model)?;
    let waits_us = || scaling.times.start_us.iter().zip(&scaling.times.ready_us).map(|(start, ready)| start - ready);
    Ok(vec![
        seconds([scaling.end_us()]),
        doubles([scaling.worker_us() as f64 / 1e6]),
        integers([scaling.changes.iter().map(|change| change.1.workers + change.1.starting).max()]),
        integers([scaling.added_workers]),
        integers([scaling.unused_workers]),
        doubles([scaling.times.total_wait_us() as f64 / 1e6 / model.graph.count() as f64]),
        seconds([waits_us().max().unwrap_or(0)]),
        integers([waits_us().filter(|&wait_us| wait_us > timeout_us).count() as i64]),
    ])
}
