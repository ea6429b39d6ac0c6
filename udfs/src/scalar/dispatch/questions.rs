//! The kernels that schedule a graph many times, or explain a schedule.

use capsql_kernels::dispatch::{
    Objective, Scheduler, Search, Sizing, Variation, WeightRule, default_evaluations, edge_gains_us, implied_edges,
    least_makespan_us, longest_chain_us, overtakers, to_microseconds, to_seconds, to_units,
};
use datafusion::arrow::array::ArrayRef;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::graph::Model;
use super::{amounts, lag_us, scheduled, scheduler, seconds, weights};
use crate::scalar::rows::{doubles, integers};
use crate::scalar::{Call, refused};

const OPTIMIZED: &str = "optimized";
const SINGLE_STEPS: usize = 256;

/// Every rule's weights. The critical path's are first, to win a tie: they stand up best to a change of durations.
fn starts(model: &Model) -> Result<Vec<Vec<f64>>> {
    let mut rules = WeightRule::ALL;
    rules.sort_by_key(|rule| *rule != WeightRule::CriticalPath);
    rules.into_iter().map(|rule| model.weights(rule)).collect()
}

pub fn optimize_priorities(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let given = call.integers(4)?.iter().next().flatten();
    let search = Search {
        objective: if call.text_at(3, 0)?.eq_ignore_ascii_case("wait") { Objective::Wait } else { Objective::Makespan },
        evaluations: given.map_or_else(|| default_evaluations(&model.graph), |count| count as usize),
        seed: call.integers(5)?.value(0) as u64,
    };
    let found = search.optimize(&model.graph, &scheduler(call, model)?, starts(model)?, model.statement.cancelled());
    Ok(vec![model.ids(), integers(found.map_err(refused)?.weights.into_iter().map(i64::from))])
}

pub fn least_makespan(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    Ok(vec![seconds([least_makespan_us(&model.graph, &scheduler(call, model)?)])])
}

pub fn least_slots(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (graph, cancelled) = (&model.graph, model.statement.cancelled());
    let unit: Vec<i64> = amounts(call)?.into_iter().map(to_units).collect();
    if unit.len() != graph.nodes.resources || unit.iter().any(|&amount| amount <= 0) {
        let resources = graph.nodes.resources;
        return exec_err!(
            "the unit must have an amount above 0 for each resource, of which the nodes have {resources}"
        );
    }
    let is_optimized = call.text_at(3, 0)?.eq_ignore_ascii_case(OPTIMIZED);
    let sizing = Sizing {
        unit,
        lag_us: lag_us(call)?,
        deadline_us: to_microseconds(call.doubles(4)?.value(0)),
        single_steps: if is_optimized { 0 } else { SINGLE_STEPS },
    };
    let weights = if is_optimized { starts(model)? } else { vec![weights(call, model)?] };
    let search = Search { objective: Objective::Makespan, evaluations: default_evaluations(graph), seed: 0 };
    let makespan_us = |scheduler: &Scheduler| {
        if is_optimized {
            search.optimize(graph, scheduler, weights.clone(), cancelled).map(|found| found.makespan_us)
        } else {
            scheduler.schedule(graph, &weights[0], cancelled).map(|times| times.makespan_us(graph))
        }
    };
    let least = sizing.least_units(graph, makespan_us).map_err(refused)?;
    Ok(vec![
        integers([least.map(|(units, _)| units)]),
        doubles([least.map(|(_, makespan_us)| to_seconds(makespan_us))]),
        seconds([longest_chain_us(graph, sizing.lag_us)]),
    ])
}

pub fn varied_makespans(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let variation = Variation {
        stddev_seconds: model.stddev_seconds()?,
        correlation: call.doubles(4)?.value(0),
        trials: call.integers(5)?.value(0) as usize,
        seed: call.integers(6)?.value(0) as u64,
    };
    let (scheduler, weights) = (scheduler(call, model)?, weights(call, model)?);
    let makespans = variation.makespans_us(&model.graph, &scheduler, &weights, model.statement.cancelled());
    Ok(vec![seconds(makespans.map_err(refused)?)])
}

pub fn edge_gains(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (graph, cancelled) = (&model.graph, model.statement.cancelled());
    let trials = call.integers(4)?.value(0) as usize;
    let gains = edge_gains_us(graph, &scheduler(call, model)?, &weights(call, model)?, trials, cancelled);
    let implied = implied_edges(graph, cancelled).map_err(refused)?;
    Ok(vec![
        model.ids_of(graph.edges().map(|(parent, _)| parent))?,
        model.ids_of(graph.edges().map(|(_, child)| child))?,
        model.ids_of(graph.edges().map(|edge| implied.get(&edge).copied()))?,
        doubles(gains.map_err(refused)?.into_iter().map(|gain_us| gain_us.map(to_seconds))),
    ])
}

pub fn overtaken(call: &Call, model: &Model) -> Result<Vec<ArrayRef>> {
    let (weights, times) = scheduled(call, model)?;
    let counts = integers(overtakers(&model.graph, &times).into_iter().map(i64::from));
    Ok(vec![model.ids(), doubles(weights), seconds(times.ready_us), seconds(times.start_us), counts])
}
