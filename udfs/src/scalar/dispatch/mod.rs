//! The scheduling kernels. Each takes the one value that `_graph_model` builds from nodes and edges, and gives a list
//! of rows that its table function unnests.

mod graph;
mod questions;

use capsql_kernels::dispatch::{Scheduler, Times, WeightRule, to_microseconds, to_seconds};
use capsql_planner::ValueType;
use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::common::exec_err;
use datafusion::error::Result;

use self::graph::Model;
use super::rows::doubles;
use super::{Call, Function, refused};

const MOST_LAG_SECONDS: f64 = 86_400.0;
const MOST_AGING: f64 = 1e12;

/// A kernel whose first argument is a graph. Its ids keep the type that they came with.
macro_rules! kernel {
    ($syntax:literal, $arguments:literal, $body:path, $columns:literal) => {
        $crate::scalar::rows::table_kernel!($syntax, $arguments, $columns, |call| $body(call, &Model::of(call)?))
    };
}

// After the macro, which they use.
pub mod executors;
pub mod workers;

/// The arguments that several kernels take are at the same positions in each.
pub static FUNCTIONS: &[Function] = &[
    kernel!(
        "_critical_path(model)",
        1,
        critical_path,
        "id VARCHAR, earliest_start_seconds DOUBLE, latest_start_seconds DOUBLE, slack_seconds DOUBLE,
         tail_seconds DOUBLE, critical BOOLEAN"
    ),
    kernel!(
        "_schedule(model, capacity, lag_seconds, weight_rule, aging)",
        5,
        schedule,
        "id VARCHAR, ready_seconds DOUBLE, start_seconds DOUBLE, finish_seconds DOUBLE, wait_seconds DOUBLE"
    ),
    kernel!(
        "_optimize_priorities(model, capacity, lag_seconds, objective, evaluations, seed)",
        6,
        questions::optimize_priorities,
        "id VARCHAR, priority_weight BIGINT"
    ),
    kernel!("_least_makespan(model, capacity, lag_seconds)", 3, questions::least_makespan, "seconds DOUBLE"),
    kernel!(
        "_least_slots(model, unit, lag_seconds, weight_rule, deadline_seconds)",
        5,
        questions::least_slots,
        "units BIGINT, makespan_seconds DOUBLE, longest_chain_seconds DOUBLE"
    ),
    kernel!(
        "_varied_makespans(model, capacity, lag_seconds, weight_rule, correlation, trials, seed)",
        7,
        questions::varied_makespans,
        "seconds DOUBLE"
    ),
    kernel!(
        "_edge_gains(model, capacity, lag_seconds, weight_rule, trials)",
        5,
        questions::edge_gains,
        "parent_id VARCHAR, child_id VARCHAR, via_id VARCHAR, gain_seconds DOUBLE"
    ),
    kernel!(
        "_overtaken(model, capacity, lag_seconds, weight_rule, aging)",
        5,
        questions::overtaken,
        "id VARCHAR, weight DOUBLE, ready_seconds DOUBLE, start_seconds DOUBLE, overtaken_by BIGINT"
    ),
];

/// A NULL in the list is NaN, which no check passes.
fn amounts(call: &Call) -> Result<Vec<f64>> {
    let lists = call.column(1, &ValueType::List(Box::new(ValueType::Double)))?;
    let Some(list) = lists.as_list::<i32>().iter().next().flatten() else { return Ok(Vec::new()) };
    Ok(list.as_primitive::<Float64Type>().iter().map(|amount| amount.unwrap_or(f64::NAN)).collect())
}

fn lag_us(call: &Call) -> Result<i64> {
    match call.doubles(2)?.iter().next().flatten() {
        Some(seconds) if (0.0..=MOST_LAG_SECONDS).contains(&seconds) => Ok(to_microseconds(seconds)),
        _ => exec_err!("the lag must be from '0 seconds' to '1 day'"),
    }
}

fn scheduler(call: &Call, model: &Model) -> Result<Scheduler> {
    Ok(Scheduler { capacity: model.capacity(&amounts(call)?)?, lag_us: lag_us(call)?, aging: 0.0 })
}

fn weights(call: &Call, model: &Model) -> Result<Vec<f64>> {
    model.weights(WeightRule::named(&call.text_at(3, 0)?).map_err(refused)?)
}

/// The weights, and the schedule that they give.
fn scheduled(call: &Call, model: &Model) -> Result<(Vec<f64>, Times)> {
    let Some(aging) = call.doubles(4)?.iter().next().flatten().filter(|rate| (0.0..=MOST_AGING).contains(rate)) else {
        return exec_err!("the aging must be a number from 0 to {MOST_AGING:e}");
    };
    let (scheduler, weights) = (Scheduler { aging, ..scheduler(call, model)? }, weights(call, model)?);
    let times = scheduler.schedule(&model.graph, &weights, model.statement.cancelled()).map_err(refused)?;
    Ok((weights, times))
}

fn seconds(microseconds: impl IntoIterator<Item = i64>) -> ArrayRef {
    doubles(microseconds.into_iter().map(to_seconds))
}

fn critical_path(_: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (earliest, tails) = (model.graph.earliest_starts_us(0), model.graph.tails_us(0));
    let length = earliest.iter().zip(&tails).map(|(start, tail)| start + tail).max().unwrap_or(0);
    let slack: Vec<i64> = earliest.iter().zip(&tails).map(|(start, tail)| length - start - tail).collect();
    let critical: BooleanArray = slack.iter().map(|&slack| Some(slack == 0)).collect();
    Ok(vec![
        model.ids(),
        seconds(earliest),
        seconds(tails.iter().map(|tail| length - tail)),
        seconds(slack),
        seconds(tails),
        std::sync::Arc::new(critical),
    ])
}

fn schedule(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (_, times) = scheduled(call, model)?;
    let finishes = seconds((0..model.graph.count() as u32).map(|node| times.finish_us(&model.graph, node)));
    let waits = seconds(times.start_us.iter().zip(&times.ready_us).map(|(start, ready)| start - ready));
    Ok(vec![model.ids(), seconds(times.ready_us), seconds(times.start_us), finishes, waits])
}
