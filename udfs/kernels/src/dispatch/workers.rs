//! Workers that are added as the queue grows, and removed when they have been idle.
//!
//! The target is the running and waiting demand over one worker's slots, as on MWAA. A node runs on one worker, the
//! fullest that has room, so that spare ones fall idle.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::AtomicBool;

use super::{Event, Graph, Progress, ReadyQueue, Times, UNIT};
use crate::{Result, refuse, stop_if};

/// The most for `concurrency` and `min_workers`.
const MOST_COUNT: i64 = 1_000_000;
const LONGEST_DELAY_US: i64 = 366 * 86_400 * 1_000_000;

#[derive(Debug, Clone, Copy)]
pub struct Autoscaler {
    /// One worker's slots.
    pub concurrency: i64,
    pub min_workers: i64,
    pub max_workers: i64,
    pub startup_us: i64,
    pub cooldown_us: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub target: i64,
    pub workers: i64,
    pub running: i64,
    pub pending: i64,
    /// Workers that were asked for and are not yet there.
    pub starting: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scaling {
    /// The counts at 0, and from each instant at which they change.
    pub changes: Vec<(i64, Counts)>,
    pub times: Times,
    /// Beyond the first `min_workers`.
    pub added_workers: i64,
    /// Those of them that never ran a node.
    pub unused_workers: i64,
}

impl Scaling {
    pub fn end_us(&self) -> i64 {
        self.changes.last().map_or(0, |change| change.0)
    }

    /// A worker counts from when it is asked for.
    pub fn worker_us(&self) -> i128 {
        let area = |from: &(i64, Counts), until_us: i64| {
            i128::from(until_us - from.0) * i128::from(from.1.workers + from.1.starting)
        };
        self.changes.windows(2).map(|pair| area(&pair[0], pair[1].0)).sum()
    }
}

impl Autoscaler {
    pub fn check(&self) -> Result<()> {
        if !(1..=MOST_COUNT).contains(&self.concurrency) {
            refuse!("worker_concurrency must be from 1 to {MOST_COUNT}, not {}", self.concurrency);
        }
        if !(0..=MOST_COUNT).contains(&self.min_workers) {
            refuse!("min_workers must be from 0 to {MOST_COUNT}, not {}", self.min_workers);
        }
        let least = self.min_workers.max(1);
        if self.max_workers < least {
            refuse!(
                "max_workers must be at least min_workers and at least 1: {least} or more, not {}",
                self.max_workers
            );
        }
        if [self.startup_us, self.cooldown_us].iter().any(|delay_us| !(0..=LONGEST_DELAY_US).contains(delay_us)) {
            refuse!("startup and cooldown must be from 0 seconds to 366 days");
        }
        Ok(())
    }

    /// The graph has one resource, and no demand above `concurrency`.
    pub fn run(&self, graph: &Graph, weights: &[f64], cancelled: &AtomicBool) -> Result<Scaling> {
        self.check()?;
        let demand_of = |node: u32| graph.demand(node)[0];
        let (mut progress, mut queue) = (Progress::new(graph, 0), ReadyQueue::new(graph));
        let mut fleet = Fleet { slots: self.concurrency * UNIT, ..Fleet::default() };
        fleet.add(self.min_workers, 0);
        let mut worker_of = vec![0; graph.count()];
        // When each batch of starting workers comes, and its size.
        let mut arrivals: VecDeque<(i64, i64)> = VecDeque::new();
        let (mut counts, mut demand) = (Counts::default(), 0_i128);
        let mut changes: Vec<(i64, Counts)> = Vec::new();
        let mut next_us = Some(0);
        while let Some(now_us) = next_us {
            stop_if(cancelled)?;
            while let Some(event) = progress.pop(now_us) {
                match event {
                    Event::Ended(node) => {
                        fleet.release(worker_of[node as usize], demand_of(node), now_us);
                        demand -= i128::from(demand_of(node));
                        counts.running -= 1;
                    }
                    Event::Ready(node) => {
                        queue.push(node, weights[node as usize], now_us);
                        demand += i128::from(demand_of(node));
                    }
                }
            }
            counts.target = self.target(demand, counts.running > 0 || queue.waiting() > 0);
            let missing = counts.target - fleet.count() - counts.starting;
            if missing > 0 {
                arrivals.push_back((now_us + self.startup_us, missing));
                counts.starting += missing;
            }
            while let Some((_, count)) = arrivals.pop_front_if(|arrival| arrival.0 <= now_us) {
                fleet.add(count, now_us);
                counts.starting -= count;
            }
            while let Some(node) = fleet.most_free().and_then(|free| queue.pop_fitting(&[free])) {
                worker_of[node as usize] = fleet.place(demand_of(node));
                progress.start(node, now_us);
                counts.running += 1;
            }
            let next_removal_us = |fleet: &Fleet, target: i64| {
                fleet.idle.first().filter(|_| fleet.count() > target).map(|idle| idle.0 + self.cooldown_us)
            };
            while next_removal_us(&fleet, counts.target).is_some_and(|at_us| at_us <= now_us) {
                fleet.remove_longest_idle();
            }
            (counts.workers, counts.pending) = (fleet.count(), queue.waiting() as i64);
            if changes.last().is_none_or(|last| last.1 != counts) {
                changes.push((now_us, counts));
            }
            let next_arrival_us = arrivals.front().map(|arrival| arrival.0);
            next_us = [progress.next_us(), next_arrival_us, next_removal_us(&fleet, counts.target)]
                .into_iter()
                .flatten()
                .min();
            if next_us.is_some_and(|at_us| at_us > i64::MAX / 2) {
                refuse!("the simulation runs for over 100,000 years. Check startup and cooldown");
            }
        }
        let added = &fleet.workers[self.min_workers as usize..];
        Ok(Scaling {
            changes,
            times: progress.times,
            added_workers: added.len() as i64,
            unused_workers: added.iter().filter(|worker| !worker.was_used).count() as i64,
        })
    }

    /// Even nodes that take no slot need a worker.
    fn target(&self, demand: i128, has_nodes: bool) -> i64 {
        let needed = (demand as u128).div_ceil((self.concurrency * UNIT) as u128) as i64;
        needed.max(i64::from(has_nodes)).clamp(self.min_workers, self.max_workers)
    }
}

#[derive(Debug)]
struct Worker {
    free: i64,
    nodes: usize,
    idle_since_us: i64,
    was_used: bool,
}

/// Workers are numbered as they come, and the lower number wins a tie.
#[derive(Debug, Default)]
struct Fleet {
    slots: i64,
    /// Also those that were removed.
    workers: Vec<Worker>,
    by_free: BTreeSet<(i64, usize)>,
    /// By when they fell idle.
    idle: BTreeSet<(i64, usize)>,
}

impl Fleet {
    fn count(&self) -> i64 {
        self.by_free.len() as i64
    }

    fn most_free(&self) -> Option<i64> {
        self.by_free.last().map(|roomiest| roomiest.0)
    }

    fn add(&mut self, count: i64, now_us: i64) {
        for _ in 0..count {
            self.by_free.insert((self.slots, self.workers.len()));
            self.idle.insert((now_us, self.workers.len()));
            self.workers.push(Worker { free: self.slots, nodes: 0, idle_since_us: now_us, was_used: false });
        }
    }

    fn remove_longest_idle(&mut self) {
        if let Some((_, number)) = self.idle.pop_first() {
            self.by_free.remove(&(self.slots, number));
        }
    }

    /// The demand is at most `most_free`.
    fn place(&mut self, demand: i64) -> usize {
        let &(_, number) = self.by_free.range((demand, 0)..).next().expect("a worker has room");
        self.add_free(number, -demand);
        let worker = &mut self.workers[number];
        self.idle.remove(&(worker.idle_since_us, number));
        worker.nodes += 1;
        worker.was_used = true;
        number
    }

    fn release(&mut self, number: usize, demand: i64, now_us: i64) {
        self.add_free(number, demand);
        let worker = &mut self.workers[number];
        worker.nodes -= 1;
        if worker.nodes == 0 {
            worker.idle_since_us = now_us;
            self.idle.insert((now_us, number));
        }
    }

    fn add_free(&mut self, number: usize, amount: i64) {
        let free = &mut self.workers[number].free;
        self.by_free.remove(&(*free, number));
        *free += amount;
        self.by_free.insert((*free, number));
    }
}
