//! For each node, the sum of `priority_weight` over itself and its distinct descendants.
//!
//! Nodes are placed in the order in which a depth-first walk leaves them. In chains, trees and most pipelines a node's
//! descendants then lie in a few ranges of places. Where they are scattered, sets of bits take over.

use std::sync::atomic::AtomicBool;

use super::Graph;
use crate::fixed::Fixed;
use crate::{Result, stop_if};

/// How many ranges may be merged for each node and edge, before bits are the faster.
const RANGES_PER_ITEM: usize = 8;
const BLOCK_WORDS: usize = 16;
const BLOCK_BITS: usize = 64 * BLOCK_WORDS;

struct Walk<'a> {
    graph: &'a Graph,
    /// By place. Every node comes after its descendants.
    nodes: Vec<u32>,
    /// By node.
    places: Vec<usize>,
    /// The weight of all the places before each, in fixed point.
    weight_before: Vec<i128>,
}

pub(super) fn descendant_sums(graph: &Graph, cancelled: &AtomicBool) -> Result<Vec<f64>> {
    let walk = Walk::new(graph);
    let sums = match walk.sums_by_ranges() {
        Some(sums) => sums,
        None => walk.sums_by_bits(cancelled)?,
    };
    Ok(walk.places.iter().map(|&place| Fixed(sums[place]).get()).collect())
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph) -> Self {
        let mut walk = Self { graph, nodes: Vec::new(), places: vec![0; graph.count()], weight_before: vec![0] };
        let mut is_seen = vec![false; graph.count()];
        let mut path = Vec::new();
        let mut weight = 0_i128;
        for &root in graph.order().iter().take_while(|&&node| graph.parents(node).is_empty()) {
            path.push((root, graph.children(root).iter()));
            while let Some((node, children)) = path.last_mut() {
                let node = *node;
                if let Some(&child) = children.find(|&&child| !is_seen[child as usize]) {
                    is_seen[child as usize] = true;
                    path.push((child, graph.children(child).iter()));
                    continue;
                }
                path.pop();
                walk.places[node as usize] = walk.nodes.len();
                walk.nodes.push(node);
                // Wrapping leaves every difference right that itself fits.
                weight = weight.wrapping_add(Fixed::new(graph.nodes.priority_weight[node as usize]).0);
                walk.weight_before.push(weight);
            }
        }
        walk
    }

    fn weight_of(&self, from: usize, to: usize) -> i128 {
        self.weight_before[to].wrapping_sub(self.weight_before[from])
    }

    fn children(&self, place: usize) -> impl Iterator<Item = usize> {
        self.graph.children(self.nodes[place]).iter().map(move |&child| self.places[child as usize])
    }

    fn sums_by_ranges(&self) -> Option<Vec<i128>> {
        let mut budget = RANGES_PER_ITEM * (self.nodes.len() + self.graph.edge_count());
        let (mut ranges, mut starts) = (Vec::<(u32, u32)>::new(), vec![0]);
        let (mut gathered, mut sums) = (Vec::new(), Vec::new());
        for place in 0..self.nodes.len() {
            gathered.clear();
            gathered.push((place as u32, place as u32 + 1));
            for child in self.children(place) {
                budget = budget.checked_sub(starts[child + 1] - starts[child])?;
                gathered.extend_from_slice(&ranges[starts[child]..starts[child + 1]]);
            }
            gathered.sort_unstable();
            gathered.dedup_by(|next, kept| {
                let touches = next.0 <= kept.1;
                if touches {
                    kept.1 = kept.1.max(next.1);
                }
                touches
            });
            let weights = gathered.iter().map(|&(from, to)| self.weight_of(from as usize, to as usize));
            sums.push(weights.fold(0, i128::saturating_add));
            ranges.extend_from_slice(&gathered);
            starts.push(ranges.len());
        }
        Some(sums)
    }

    /// A block of descendants at a time, so that memory grows with the nodes and not with their square.
    fn sums_by_bits(&self, cancelled: &AtomicBool) -> Result<Vec<i128>> {
        let count = self.nodes.len();
        let mut lowest: Vec<usize> = Vec::with_capacity(count);
        for place in 0..count {
            lowest.push(self.children(place).map(|child| lowest[child]).min().unwrap_or(place));
        }
        let is_even = self.graph.nodes.priority_weight.windows(2).all(|pair| pair[0] == pair[1]);
        let (mut sums, mut sets) = (vec![0_i128; count], vec![[0_u64; BLOCK_WORDS]; count]);
        for from in (0..count).step_by(BLOCK_BITS) {
            stop_if(cancelled)?;
            let may_reach = |place: &usize| *place >= from && lowest[*place] < from + BLOCK_BITS;
            for place in (from..count).filter(may_reach) {
                let mut set = [0_u64; BLOCK_WORDS];
                if let Some(word) = set.get_mut((place - from) / 64) {
                    *word = 1 << (place % 64);
                }
                for child in self.children(place).filter(may_reach) {
                    for (word, below) in set.iter_mut().zip(&sets[child]) {
                        *word |= below;
                    }
                }
                let weight = if is_even {
                    self.weight_of(0, 1).saturating_mul(set.iter().map(|word| word.count_ones()).sum::<u32>().into())
                } else {
                    self.weight_of_set(&set, from)
                };
                sums[place] = sums[place].saturating_add(weight);
                sets[place] = set;
            }
        }
        Ok(sums)
    }

    fn weight_of_set(&self, set: &[u64], from: usize) -> i128 {
        let mut weight = 0_i128;
        for (index, &word) in set.iter().enumerate() {
            let (mut rest, base) = (word, from + 64 * index);
            while rest != 0 {
                // Adding its lowest bit clears a run of ones, and sets the bit after it.
                let carried = rest.wrapping_add(1 << rest.trailing_zeros());
                let run =
                    self.weight_of(base + rest.trailing_zeros() as usize, base + carried.trailing_zeros() as usize);
                weight = weight.saturating_add(run);
                rest &= carried;
            }
        }
        weight
    }
}
