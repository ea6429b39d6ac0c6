//! What holds a schedule up: edges that it could do without, and nodes that others pass in the queue.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::{Graph, ReadyQueue, Scheduler, Times};
use crate::{Result, stop_if};

/// For each edge that a longer path implies, the node that follows its parent on such a path.
pub fn implied_edges(graph: &Graph, cancelled: &AtomicBool) -> Result<HashMap<(u32, u32), u32>> {
    let order = graph.order();
    let mut places = vec![0; graph.count()];
    for (place, &node) in order.iter().enumerate() {
        places[node as usize] = place;
    }
    let joins: Vec<u32> = order.iter().copied().filter(|&node| graph.parents(node).len() > 1).collect();
    // A block of joins at a time, a bit for each: a node's own, and those of the joins below it.
    let (mut own, mut below) = (vec![0_u128; graph.count()], vec![0_u128; graph.count()]);
    let mut implied = HashMap::new();
    for block in joins.chunks(u128::BITS as usize) {
        stop_if(cancelled)?;
        let parents = block.iter().flat_map(|&join| graph.parents(join));
        let first = parents.map(|&parent| places[parent as usize]).min().unwrap_or(0);
        let span = &order[first..=places[block[block.len() - 1] as usize]];
        for (bit, &join) in block.iter().enumerate() {
            own[join as usize] = 1 << bit;
        }
        for &node in span.iter().rev() {
            let direct = graph.children(node).iter().fold(0_u128, |bits, &child| bits | own[child as usize]);
            let mut indirect = 0_u128;
            for &child in graph.children(node) {
                let mut found = below[child as usize] & direct & !indirect;
                while found != 0 {
                    implied.insert((node, block[found.trailing_zeros() as usize]), child);
                    found &= found - 1;
                }
                indirect |= below[child as usize];
            }
            below[node as usize] = direct | indirect;
        }
        for &node in span {
            (own[node as usize], below[node as usize]) = (0, 0);
        }
    }
    Ok(implied)
}

/// For each of `graph.edges()`, how much sooner the schedule finishes without it, under the same weights.
///
/// Only an edge that alone decides when its child is ready can change anything. Up to `trials` of those are simulated,
/// the ones on the latest chains first, and the rest are None.
pub fn edge_gains_us(
    graph: &Graph,
    scheduler: &Scheduler,
    weights: &[f64],
    trials: usize,
    cancelled: &AtomicBool,
) -> Result<Vec<Option<i64>>> {
    let times = scheduler.schedule(graph, weights, cancelled)?;
    let (makespan_us, tails) = (times.makespan_us(graph), graph.tails_us(scheduler.lag_us));
    let decider = |child: u32| {
        let ready_us = times.ready_us[child as usize];
        let is_last = |parent: &&u32| times.finish_us(graph, **parent) + scheduler.lag_us == ready_us;
        let mut last = graph.parents(child).iter().filter(is_last);
        last.next().copied().filter(|_| last.next().is_none() && ready_us > graph.nodes.release_us[child as usize])
    };
    let deciders: Vec<Option<u32>> = (0..graph.count() as u32).map(decider).collect();
    let decides = |(parent, child): (u32, u32)| deciders[child as usize] == Some(parent);
    let mut gains: Vec<Option<i64>> = graph.edges().map(|edge| (!decides(edge)).then_some(0)).collect();
    let mut tried: Vec<(usize, (u32, u32))> = graph.edges().enumerate().filter(|(_, edge)| decides(*edge)).collect();
    tried.sort_by_key(|&(_, (_, child))| Reverse(times.start_us[child as usize] + tails[child as usize]));
    tried.truncate(trials);
    let simulated = tried.par_iter().map_with(ReadyQueue::new(graph), |queue, &(place, (parent, child))| {
        let freed = scheduler.schedule_in(queue, &graph.without_edge(parent, child), weights, cancelled)?;
        Ok((place, makespan_us - freed.makespan_us(graph)))
    });
    for (place, gain_us) in simulated.collect::<Result<Vec<_>>>()? {
        gains[place] = Some(gain_us);
    }
    Ok(gains)
}

/// For each node, how many others became ready after it and yet started before it. Those of no length don't count.
pub fn overtakers(graph: &Graph, times: &Times) -> Vec<u32> {
    let mut nodes: Vec<usize> = (0..graph.count()).filter(|&node| graph.nodes.duration_us[node] > 0).collect();
    let mut starts: Vec<i64> = nodes.iter().map(|&node| times.start_us[node]).collect();
    starts.sort_unstable();
    // Of those that became ready together, the last to start comes first, so that none counts another.
    nodes.sort_unstable_by_key(|&node| Reverse((times.ready_us[node], times.start_us[node])));
    // A Fenwick tree over the starts, of the nodes seen so far.
    let mut tree = vec![0_u32; nodes.len() + 1];
    let mut counts = vec![0; graph.count()];
    for node in nodes {
        let earlier = starts.partition_point(|&start| start < times.start_us[node]);
        let mut place = earlier;
        while place > 0 {
            counts[node] += tree[place];
            place &= place - 1;
        }
        place = earlier + 1;
        while place < tree.len() {
            tree[place] += 1;
            place += 1 << place.trailing_zeros();
        }
    }
    counts
}
