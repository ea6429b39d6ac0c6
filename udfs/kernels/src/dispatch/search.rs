//! A genetic search for the weights that give the best schedule.
//!
//! Every candidate is judged by the scheduler itself. A generation is bred in parallel, each child from a random stream
//! of its own, so the result does not depend on the number of threads.

use std::cmp::Reverse;
use std::sync::atomic::AtomicBool;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Graph, ReadyQueue, Scheduler, Times, least_makespan_us, to_seconds};
use crate::{Result, refuse};

const LEAST_POPULATION: usize = 8;
const MOST_POPULATION: usize = 32;
/// A population that has not improved in this many generations is replaced.
const STALE_GENERATIONS: usize = 80;
const CROSSED_SHARE: f64 = 0.7;
const JUSTIFIED_SHARE: f64 = 0.7;
/// A child's own schedule, and the two that justify it.
const MOST_EVALUATIONS_A_CHILD: usize = 3;
// These three are in mean durations.
const FOUNDER_NOISE: f64 = 10.0;
const MUTATION: f64 = 2.0;
/// Two schedules whose starts differ by less on average are too alike for both to survive.
const LEAST_DISTANCE: f64 = 0.3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objective {
    Makespan,
    Wait,
}

#[derive(Debug, Clone, Copy)]
pub struct Search {
    pub objective: Objective,
    /// The most schedules to simulate, besides those of the starting weights.
    pub evaluations: usize,
    pub seed: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Priorities {
    /// Each of the numbers from 1 to the count of nodes, once.
    pub weights: Vec<u32>,
    pub makespan_us: i64,
}

/// Generous where a schedule is cheap, and about constant in time from some thousands of nodes on.
pub fn default_evaluations(graph: &Graph) -> usize {
    let size = (4 * graph.count() + graph.edge_count()).max(1);
    (150_000_000 / (size * graph.nodes.resources)).min(800_000 / size.isqrt()).min(40_000)
}

#[derive(Clone)]
struct Candidate {
    /// On the scale of seconds, unless they are starting weights.
    weights: Vec<f64>,
    times: Times,
    /// The objective, then the makespan.
    cost: (i128, i64),
}

impl Search {
    /// The result is no worse than any of the `starts`, and is the first of the best of them unless it is better.
    pub fn optimize(
        &self,
        graph: &Graph,
        scheduler: &Scheduler,
        starts: Vec<Vec<f64>>,
        cancelled: &AtomicBool,
    ) -> Result<Priorities> {
        let genetic = GeneticSearch::new(graph, scheduler, self.objective, cancelled);
        let queue = ReadyQueue::new(graph);
        let judged = starts.into_par_iter().map_with(queue.clone(), |queue, weights| genetic.judge(queue, weights));
        let mut born = judged.collect::<Result<Vec<Candidate>>>()?;
        let Some(mut best) = born.iter().min_by_key(|candidate| candidate.cost).cloned() else {
            refuse!("the search needs weights to start from");
        };
        let least_cost = match self.objective {
            Objective::Makespan => least_makespan_us(graph, scheduler).into(),
            Objective::Wait => 0,
        };
        // Small enough to leave many generations, and to fit in memory.
        let size =
            (self.evaluations / 100).min(1_000_000 / graph.count().max(1)).clamp(LEAST_POPULATION, MOST_POPULATION);
        let mut population: Vec<Candidate> = Vec::new();
        let (mut unspent, mut first_stream, mut stale) = (self.evaluations, 0, 0);
        while best.cost.0 > least_cost && unspent >= MOST_EVALUATIONS_A_CHILD {
            let count = size.min(unspent / MOST_EVALUATIONS_A_CHILD);
            let streams = (first_stream..first_stream + count).into_par_iter();
            let children = streams.map_with(queue.clone(), |queue, stream| {
                let mut random = ChaCha8Rng::seed_from_u64(self.seed);
                random.set_stream(stream as u64);
                genetic.child(queue, &population, &mut random)
            });
            for (child, evaluations) in children.collect::<Result<Vec<_>>>()? {
                if child.cost < best.cost {
                    best = child.clone();
                }
                unspent -= evaluations;
                born.push(child);
            }
            first_stream += count;
            let leading = population.first().map(|leader| leader.cost);
            // Children come first and so win ties, which lets the population drift across a plateau.
            born.append(&mut population);
            population = genetic.survivors(std::mem::take(&mut born), size);
            stale = if leading == Some(population[0].cost) { stale + 1 } else { 0 };
            if stale == STALE_GENERATIONS {
                population.clear();
            }
        }
        Ok(Priorities { weights: ranks(&best, scheduler), makespan_us: best.cost.1 })
    }
}

/// Whole weights that keep the order in which the scheduler served the nodes, and so give the same schedule.
fn ranks(candidate: &Candidate, scheduler: &Scheduler) -> Vec<u32> {
    debug_assert!(scheduler.aging == 0.0, "ranks would age differently");
    let weight = |node: usize| candidate.weights[node] + 0.0;
    let lateness = |node: usize| Reverse((candidate.times.ready_us[node], node));
    let mut nodes: Vec<usize> = (0..candidate.weights.len()).collect();
    nodes.sort_unstable_by(|&one, &other| {
        weight(one).total_cmp(&weight(other)).then_with(|| lateness(one).cmp(&lateness(other)))
    });
    let mut ranks = vec![0; nodes.len()];
    for (node, rank) in nodes.into_iter().zip(1..) {
        ranks[node] = rank;
    }
    ranks
}

struct GeneticSearch<'a> {
    graph: &'a Graph,
    reversed: Graph,
    scheduler: &'a Scheduler,
    objective: Objective,
    cancelled: &'a AtomicBool,
    tails_us: Vec<i64>,
    /// Each node's part of the capacity, over the mean node's.
    widths: Vec<f64>,
    mean_seconds: f64,
}

impl<'a> GeneticSearch<'a> {
    fn new(graph: &'a Graph, scheduler: &'a Scheduler, objective: Objective, cancelled: &'a AtomicBool) -> Self {
        let count = graph.count().max(1) as f64;
        let part = |(&demand, &capacity): (&i64, &i64)| demand as f64 / capacity.max(1) as f64;
        let parts: Vec<f64> = (0..graph.count() as u32)
            .map(|node| graph.demand(node).iter().zip(&scheduler.capacity).map(part).sum())
            .collect();
        let mean_part = (parts.iter().sum::<f64>() / count).max(f64::MIN_POSITIVE);
        Self {
            graph,
            reversed: graph.reversed(),
            scheduler,
            objective,
            cancelled,
            tails_us: graph.tails_us(scheduler.lag_us),
            widths: parts.iter().map(|part| part / mean_part).collect(),
            mean_seconds: to_seconds(graph.nodes.duration_us.iter().sum()) / count,
        }
    }

    fn judge(&self, queue: &mut ReadyQueue, weights: Vec<f64>) -> Result<Candidate> {
        let times = self.scheduler.schedule_in(queue, self.graph, &weights, self.cancelled)?;
        let makespan_us = times.makespan_us(self.graph);
        let cost = match self.objective {
            Objective::Makespan => makespan_us.into(),
            Objective::Wait => times.total_wait_us(),
        };
        Ok(Candidate { weights, times, cost: (cost, makespan_us) })
    }

    /// With the number of schedules that it took. The population is in order of cost.
    fn child(
        &self,
        queue: &mut ReadyQueue,
        population: &[Candidate],
        random: &mut ChaCha8Rng,
    ) -> Result<(Candidate, usize)> {
        let weights =
            if population.is_empty() { self.initial_weights(random) } else { self.offspring(population, random) };
        let child = self.judge(queue, weights)?;
        if self.objective == Objective::Wait || !random.random_bool(JUSTIFIED_SHARE) {
            return Ok((child, 1));
        }
        let justified = self.justify(queue, &child, random)?;
        Ok((if justified.cost <= child.cost { justified } else { child }, MOST_EVALUATIONS_A_CHILD))
    }

    /// A random blend of the rules of thumb for the objective.
    fn initial_weights(&self, random: &mut ChaCha8Rng) -> Vec<f64> {
        let [noise, first, second]: [f64; 3] = std::array::from_fn(|_| random.random());
        let weight = |node: usize| {
            let (seconds, width) = (to_seconds(self.graph.nodes.duration_us[node]), self.widths[node]);
            let jitter = self.mean_seconds * noise * noise * (random.random::<f64>() - 0.5);
            match self.objective {
                // Long chains first, and wide nodes while there are still narrow ones to fill the gaps.
                Objective::Makespan => {
                    let width_bonus = 4.0 * second * second * self.mean_seconds * width;
                    to_seconds(self.tails_us[node]) - first * seconds + width_bonus + FOUNDER_NOISE * jitter
                }
                // Little work first, and nodes that add few others to the queue.
                Objective::Wait => {
                    let children = self.graph.children(node as u32).iter();
                    let released: f64 = children.map(|&child| 1.0 / self.graph.parents(child).len() as f64).sum();
                    jitter - seconds * (1.0 - first + first * width) - 2.0 * second * self.mean_seconds * released
                }
            }
        };
        (0..self.graph.count()).map(weight).collect()
    }

    /// One parent's weights, with the other's for the nodes that start in a random period, and a few moved at random.
    fn offspring(&self, population: &[Candidate], random: &mut ChaCha8Rng) -> Vec<f64> {
        let [one, rival, other]: [usize; 3] = std::array::from_fn(|_| random.random_range(0..population.len()));
        let (first, second) = (&population[one.min(rival)], &population[other]);
        // The order of a schedule's starts gives that schedule too, and has other neighbours than its weights have.
        let by_starts = random.random_bool(0.5);
        let gene = |parent: &Candidate, node: usize| {
            if by_starts { -to_seconds(parent.times.start_us[node]) } else { parent.weights[node] }
        };
        let count = self.graph.count();
        let mut weights: Vec<f64> = (0..count).map(|node| gene(first, node)).collect();
        if random.random_bool(CROSSED_SHARE) {
            let [from, to]: [i64; 2] = std::array::from_fn(|_| random.random_range(0..=first.cost.1));
            let period = from.min(to)..=from.max(to);
            let shift = (0..count).map(|node| weights[node] - gene(second, node)).sum::<f64>() / count as f64;
            for node in (0..count).filter(|&node| period.contains(&first.times.start_us[node])) {
                weights[node] = gene(second, node) + shift;
            }
        }
        for _ in 0..random.random_range(1..=3 + count / 500) {
            let node = random.random_range(0..count);
            weights[node] += self.mean_seconds * MUTATION * random.random_range(-1.0..1.0);
        }
        weights
    }

    /// Schedules the graph backwards, the last to finish first. That gives each node a latest start which allows for
    /// the capacity, as the critical path's does not, and the node with the earliest such start then goes first.
    fn justify(&self, queue: &mut ReadyQueue, candidate: &Candidate, random: &mut ChaCha8Rng) -> Result<Candidate> {
        let mut finishes = |times: &Times, origin_us: i64| -> Vec<f64> {
            // Under a microsecond, so that it only breaks ties.
            let jittered =
                |node| to_seconds(times.finish_us(self.graph, node) - origin_us) + random.random_range(0.0..5e-7);
            (0..self.graph.count() as u32).map(jittered).collect()
        };
        let weights = finishes(&candidate.times, 0);
        let backwards = self.scheduler.schedule_in(queue, &self.reversed, &weights, self.cancelled)?;
        self.judge(queue, finishes(&backwards, backwards.makespan_us(self.graph)))
    }

    fn survivors(&self, mut candidates: Vec<Candidate>, size: usize) -> Vec<Candidate> {
        let least_distance_us = LEAST_DISTANCE * self.mean_seconds * 1e6 * self.graph.count() as f64;
        let are_alike = |one: &Candidate, other: &Candidate| {
            let mut distance_us = 0.0;
            one.times.start_us.iter().zip(&other.times.start_us).all(|(one, other)| {
                distance_us += one.abs_diff(*other) as f64;
                distance_us <= least_distance_us
            })
        };
        candidates.sort_by_key(|candidate| candidate.cost);
        let mut kept: Vec<Candidate> = Vec::with_capacity(size);
        for candidate in candidates {
            if kept.len() < size && !kept.iter().any(|better| are_alike(better, &candidate)) {
                kept.push(candidate);
            }
        }
        kept
    }
}
