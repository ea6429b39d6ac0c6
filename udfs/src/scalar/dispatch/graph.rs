//! Unpacks the value that `_graph_model` builds, and checks it.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use capsql_kernels::dispatch::{Cycle, Graph, MOST_SECONDS, Nodes, UNIT, WeightRule, to_microseconds, to_units};
use capsql_planner::Statement;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringViewArray, UInt32Array};
use datafusion::arrow::compute::{cast, sort_to_indices, take};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::{DataFusionError, Result};

use crate::scalar::rows::{Rows, at};
use crate::scalar::{Call, refused};

/// How many nodes a message names.
const NAMED_NODES: usize = 8;
const NAMED_IN_CYCLE: usize = 40;
const MOST_NODES: usize = 20_000_000;
const MOST_RESOURCES: usize = 64;
const MOST_DEMAND: f64 = 1e12;
const MOST_WEIGHT: f64 = 1e18;

/// The graph's nodes are numbered in the order of their ids.
pub struct Model {
    pub graph: Graph,
    pub statement: Statement,
    ids: ArrayRef,
    names: StringViewArray,
    rows: Rows,
    /// By node, its place in `rows`.
    order: UInt32Array,
}

impl Model {
    pub fn of(call: &Call) -> Result<Self> {
        let model = Rows::of(&call.raw(0)?)?;
        let rows = model.table("nodes")?;
        if rows.count() > MOST_NODES {
            return exec_err!("there are {} nodes, and the most is {MOST_NODES}. Take a shorter period", rows.count());
        }
        let unnamed = rows.column("id")?.logical_null_count();
        if unnamed > 0 {
            return exec_err!("nodes whose id is NULL: {unnamed}. Give each node an id of its own");
        }
        let order = sort_to_indices(&rows.column("id")?, None, None)?;
        let ids = take(&rows.column("id")?, &order, None)?;
        let names = texts_of(&ids)?;
        let repeated = (1..names.len()).filter(|&node| {
            names.value(node) == names.value(node - 1) && (node < 2 || names.value(node) != names.value(node - 2))
        });
        refuse_any(
            "ids that are repeated",
            repeated.map(|node| names.value(node).to_owned()),
            "Give each node an id of its own",
        )?;
        let nodes = nodes(&rows, &order, &names)?;
        let edges = edges(&model.table("edges")?, ids.data_type(), &names)?;
        let graph = Graph::new(nodes, &edges).map_err(|cycle| cycle_error(&cycle, &names))?;
        Ok(Self { graph, statement: call.statement(), ids, names, rows, order })
    }

    /// The rule absolute takes a node's `recorded_weight` where it has no `priority_weight`.
    pub fn weights(&self, rule: WeightRule) -> Result<Vec<f64>> {
        if rule != WeightRule::Absolute {
            return rule.weights(&self.graph, self.statement.cancelled()).map_err(refused);
        }
        numbers((&self.rows, &self.order, &self.names), "recorded_weight", Some(1.0), -MOST_WEIGHT..=MOST_WEIGHT)
    }

    pub fn stddev_seconds(&self) -> Result<Vec<f64>> {
        numbers((&self.rows, &self.order, &self.names), "stddev_seconds", Some(0.0), 0.0..=MOST_SECONDS)
    }

    /// Every node's id, in order.
    pub fn ids(&self) -> ArrayRef {
        Arc::clone(&self.ids)
    }

    pub fn ids_of(&self, nodes: impl IntoIterator<Item = impl Into<Option<u32>>>) -> Result<ArrayRef> {
        let nodes: UInt32Array = nodes.into_iter().map(Into::<Option<u32>>::into).collect();
        Ok(take(&self.ids, &nodes, None)?)
    }

    /// Checks that every node can run in a capacity, and gives that in the kernels' units.
    pub fn capacity(&self, amounts: &[f64]) -> Result<Vec<i64>> {
        if amounts.is_empty() || amounts.iter().any(|amount| amount.is_nan() || *amount < 0.0) {
            return exec_err!("the capacity must be a number of 0 or more, or a list of such numbers");
        }
        let (graph, resources) = (&self.graph, self.graph.nodes.resources);
        if amounts.len() != resources && graph.count() > 0 {
            return exec_err!(
                "the capacity is of length {}, and the demand of the node {} of length {resources}. Give both an amount for each resource",
                amounts.len(),
                self.names.value(0)
            );
        }
        let capacity: Vec<i64> = amounts.iter().map(|&amount| to_units(amount)).collect();
        let nodes = 0..graph.count() as u32;
        for resource in (0..capacity.len()).filter(|&resource| capacity[resource] == i64::MAX) {
            if nodes.clone().try_fold(0_i64, |sum, node| sum.checked_add(graph.demand(node)[resource])).is_none() {
                return exec_err!("the capacity and the demands are too large to count. Give them in a larger unit");
            }
        }
        let oversized = nodes.filter(|&node| graph.demand(node).iter().zip(&capacity).any(|(need, have)| need > have));
        refuse_any(
            &format!("nodes whose demand is above the capacity of {}", shown(&capacity)),
            oversized.map(|node| format!("{} ({})", self.names.value(node as usize), shown(graph.demand(node)))),
            "Raise the capacity, or lower their demand",
        )?;
        Ok(capacity)
    }
}

fn shown(units: &[i64]) -> String {
    let amounts: Vec<String> = units.iter().map(|&units| (units as f64 / UNIT as f64).to_string()).collect();
    if amounts.len() == 1 { amounts.concat() } else { format!("[{}]", amounts.join(", ")) }
}

fn texts_of(column: &ArrayRef) -> Result<StringViewArray> {
    Ok(cast(column, &DataType::Utf8View)?.as_string_view().clone())
}

/// An error that names the first few culprits, if there are any.
fn refuse_any(what: &str, mut culprits: impl Iterator<Item = String>, advice: &str) -> Result<()> {
    let first: Vec<String> = culprits.by_ref().take(NAMED_NODES).collect();
    if first.is_empty() {
        return Ok(());
    }
    match culprits.count() {
        0 => exec_err!("{what}: {}. {advice}", first.join(", ")),
        more => exec_err!("{what}: {} and {more} more. {advice}", first.join(", ")),
    }
}

fn cycle_error(Cycle(path): &Cycle, names: &StringViewArray) -> DataFusionError {
    let name = |node: &u32| names.value(*node as usize).to_owned();
    let mut steps: Vec<String> = path.iter().take(NAMED_IN_CYCLE).map(name).collect();
    if path.len() > NAMED_IN_CYCLE {
        steps.push(format!("({} more)", path.len() - NAMED_IN_CYCLE));
    }
    steps.extend(path.first().map(name));
    exec_datafusion_err!("the edges have a cycle: {}. Remove one of its edges", steps.join(" -> "))
}

/// A column of the nodes' rows, in the order of their ids.
fn numbers(
    (rows, order, names): (&Rows, &UInt32Array, &StringViewArray),
    column: &str,
    default: Option<f64>,
    allowed: RangeInclusive<f64>,
) -> Result<Vec<f64>> {
    let given = rows.doubles(column)?;
    let value = |node: usize| at(&given, order.value(node) as usize).or(default);
    let faulty = (0..order.len()).filter_map(|node| match value(node) {
        Some(value) if allowed.contains(&value) => None,
        Some(value) => Some(format!("{} ({value})", names.value(node))),
        None => Some(format!("{} (NULL)", names.value(node))),
    });
    let least = if *allowed.start() < 0.0 { format!("{:e}", allowed.start()) } else { "0".to_owned() };
    let advice = format!("Give each a number from {least} to {:e}", allowed.end());
    refuse_any(&format!("nodes whose {column} can't be used"), faulty, &advice)?;
    Ok((0..order.len()).filter_map(value).collect())
}

fn nodes(rows: &Rows, order: &UInt32Array, names: &StringViewArray) -> Result<Nodes> {
    let table = (rows, order, names);
    let seconds = numbers(table, "seconds", None, 0.0..=MOST_SECONDS)?;
    let releases = numbers(table, "release_seconds", Some(0.0), 0.0..=MOST_SECONDS)?;
    if seconds.iter().sum::<f64>() + releases.iter().copied().fold(0.0, f64::max) > MOST_SECONDS {
        return exec_err!("the nodes' times add up to over {MOST_SECONDS:e} seconds. Check that they are in seconds");
    }
    let (resources, demands) = demands(&rows.column("demand")?, order, names)?;
    Ok(Nodes {
        duration_us: seconds.into_iter().map(to_microseconds).collect(),
        release_us: releases.into_iter().map(to_microseconds).collect(),
        priority_weight: numbers(table, "priority_weight", Some(1.0), -MOST_WEIGHT..=MOST_WEIGHT)?,
        resources,
        demands,
    })
}

/// How many resources there are, and each node's amounts. A NULL demand is 1 of each.
fn demands(column: &ArrayRef, order: &UInt32Array, names: &StringViewArray) -> Result<(usize, Vec<i64>)> {
    let column = cast(column, &DataType::new_list(DataType::Float64, true))?;
    let lists = column.as_list::<i32>();
    let amounts: &Float64Array = lists.values().as_primitive::<Float64Type>();
    let places = |node: usize| {
        let row = order.value(node) as usize;
        lists.is_valid(row).then(|| lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize)
    };
    let resources = (0..order.len()).find_map(places).map_or(1, |places| places.len().clamp(1, MOST_RESOURCES));
    let is_sound = |place: usize| at(amounts, place).is_some_and(|amount| (0.0..=MOST_DEMAND).contains(&amount));
    let faulty = (0..order.len())
        .filter(|&node| places(node).is_some_and(|mut places| places.len() != resources || !places.all(is_sound)));
    refuse_any(
        "nodes whose demand can't be used",
        faulty.map(|node| names.value(node).to_owned()),
        &format!(
            "Give each a number from 0 to {MOST_DEMAND:e}, or lists of one length with up to {MOST_RESOURCES} such numbers"
        ),
    )?;
    let mut demands = Vec::with_capacity(order.len() * resources);
    for node in 0..order.len() {
        match places(node) {
            Some(places) => demands.extend(places.map(|place| to_units(amounts.value(place)))),
            None => demands.extend(std::iter::repeat_n(UNIT, resources)),
        }
    }
    Ok((resources, demands))
}

fn edges(rows: &Rows, id_type: &DataType, names: &StringViewArray) -> Result<Vec<(u32, u32)>> {
    if rows.count() == 0 {
        return Ok(Vec::new());
    }
    let numbers: HashMap<&str, u32> = names.iter().flatten().zip(0..).collect();
    let ends = |column: &str| -> Result<Vec<Option<u32>>> {
        let given = rows.texts(column)?;
        let mut ends: Vec<Option<u32>> = given.iter().map(|name| numbers.get(name?).copied()).collect();
        if id_type.is_numeric() && ends.contains(&None) {
            // The edges may spell a number as another type does: 1.0 for 1.
            let values: HashMap<&str, u32> = numbers.iter().map(|(&name, &node)| (bare_number(name), node)).collect();
            ends = given.iter().map(|name| values.get(bare_number(name?)).copied()).collect();
        }
        Ok(ends)
    };
    let (parents, children) = (ends("parent_id")?, ends("child_id")?);
    let (parent_names, child_names) = (rows.texts("parent_id")?, rows.texts("child_id")?);
    let unknown = (0..rows.count()).filter(|&row| parents[row].is_none() || children[row].is_none()).map(|row| {
        let (parent, child) = (at(&parent_names, row).unwrap_or("NULL"), at(&child_names, row).unwrap_or("NULL"));
        format!("{} (in {parent} -> {child})", if parents[row].is_none() { parent } else { child })
    });
    let advice =
        "Remove their edges, or add them to the nodes, as job_nodes(edges => ...) does for jobs that never succeeded";
    refuse_any("unknown ids in the edges", unknown, advice)?;
    Ok(parents.into_iter().flatten().zip(children.into_iter().flatten()).collect())
}

fn bare_number(text: &str) -> &str {
    if text.contains('.') && !text.contains(['e', 'E']) {
        text.trim_end_matches('0').trim_end_matches('.')
    } else {
        text
    }
}
