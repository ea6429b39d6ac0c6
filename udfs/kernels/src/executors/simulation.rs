//! One run of a graph on executors that an allocator adds and removes.

use std::sync::atomic::AtomicBool;

use super::pool::{Data, Pool};
use super::target::{Load, Target};
use super::{Cluster, NEVER, Settings};
use crate::dispatch::{Event, Graph, Progress, ReadyQueue, Times};
use crate::{Result, refuse, stop_if};

/// Nothing is simulated past this, which leaves room to add any duration.
const HORIZON_US: i64 = NEVER / 2;

/// The state from an instant on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Step {
    pub at_us: i64,
    pub target: u32,
    pub executors: u32,
    pub running: u32,
    pub pending: u32,
}

/// Adds a step unless it changes nothing.
pub(super) fn note(steps: &mut Vec<Step>, step: Step) {
    if steps.last().is_none_or(|last| Step { at_us: step.at_us, ..*last } != step) {
        steps.push(step);
    }
}

/// Runs a graph under dynamic allocation, until its nodes have ended and every executor that may go has gone.
///
/// A node without demand runs on the driver. With a seed, executors are offered work in random order.
pub fn simulate(
    graph: &Graph,
    settings: &Settings,
    cluster: &Cluster,
    seed: Option<u64>,
    cancelled: &AtomicBool,
) -> Result<Vec<Step>> {
    let work = Work { drains: true, ..Work::new(graph, cancelled) };
    let mut steps = Vec::new();
    work.run(settings, cluster, seed, &mut Target::new(settings), |step| note(&mut steps, step))?;
    Ok(steps)
}

pub(super) trait Allocator {
    /// Removes the executors that are to go, and gives the target.
    fn decide(&mut self, now_us: i64, load: Load, pool: &mut Pool, times: &Times) -> u32;

    /// When it next acts without being prompted.
    fn wakes_us(&self, now_us: i64) -> i64;
}

impl Allocator for Target {
    fn decide(&mut self, now_us: i64, load: Load, pool: &mut Pool, _: &Times) -> u32 {
        self.is_initial &= !pool.has_idle_by(now_us);
        self.update(now_us, load, pool.live());
        while pool.kept() > self.executors && pool.has_idle_by(now_us) {
            pool.remove_idle(now_us);
        }
        self.executors
    }

    fn wakes_us(&self, now_us: i64) -> i64 {
        self.next_us(now_us)
    }
}

/// What the runs of one graph share.
pub(super) struct Work<'a> {
    graph: &'a Graph,
    cancelled: &'a AtomicBool,
    empty_queue: ReadyQueue,
    least_demand: i64,
    largest_demand: i64,
    /// By node: what a task leaves on its executor, and what is needed no more once a node of the driver has ended.
    pub data: &'a [Data],
    /// Whether a run goes on after the last node.
    pub drains: bool,
}

pub(super) struct Run {
    pub times: Times,
    pub end_us: i64,
    pub executor_us: i128,
}

impl<'a> Work<'a> {
    pub fn new(graph: &'a Graph, cancelled: &'a AtomicBool) -> Self {
        let demands = || graph.nodes.demands.iter().copied().filter(|&demand| demand > 0);
        Self {
            graph,
            cancelled,
            empty_queue: ReadyQueue::new(graph),
            least_demand: demands().min().unwrap_or(1),
            largest_demand: demands().max().unwrap_or(0),
            data: &[],
            drains: false,
        }
    }

    pub fn run(
        &self,
        settings: &Settings,
        cluster: &Cluster,
        seed: Option<u64>,
        allocator: &mut impl Allocator,
        mut observe: impl FnMut(Step),
    ) -> Result<Run> {
        settings.check()?;
        if self.graph.nodes.resources != 1 || self.largest_demand > settings.slots_per_executor {
            refuse!("a node's demand must be one number, and no more than an executor's slots");
        }
        let mut state = State {
            work: self,
            progress: Progress::new(self.graph, 0),
            queue: self.empty_queue.clone(),
            pool: Pool::new(settings, cluster, self.least_demand, seed),
            load: Load::default(),
            executor_of: vec![0; self.graph.count()],
            served: Vec::new(),
            passed_over: Vec::new(),
        };
        let (mut now_us, mut executor_us) = (0, 0);
        loop {
            stop_if(self.cancelled)?;
            state.advance(now_us);
            let State { progress, pool, load, .. } = &mut state;
            let target = allocator.decide(now_us, *load, pool, &progress.times);
            pool.supply(target, now_us);
            let next_us = progress.next_us().unwrap_or(NEVER).min(pool.next_us(now_us)).min(allocator.wakes_us(now_us));
            if next_us <= now_us {
                continue;
            }
            let executors = pool.live();
            observe(Step { at_us: now_us, target, executors, running: load.running, pending: load.pending });
            let has_ended = load.pending == 0 && progress.next_us().is_none();
            if has_ended && (!self.drains || next_us > HORIZON_US) {
                return Ok(Run { times: state.progress.times, end_us: now_us, executor_us });
            }
            if next_us > HORIZON_US {
                refuse!("the tasks would never all get an executor. Shorten the timeouts and the start-up");
            }
            executor_us += i128::from(next_us - now_us) * i128::from(executors);
            now_us = next_us;
        }
    }
}

struct State<'a> {
    work: &'a Work<'a>,
    progress: Progress<'a>,
    queue: ReadyQueue,
    pool: Pool,
    load: Load,
    executor_of: Vec<u32>,
    /// The executors that got a task in this round of offers, and those that no task fitted.
    served: Vec<u32>,
    passed_over: Vec<u32>,
}

impl State<'_> {
    fn advance(&mut self, now_us: i64) {
        let graph = self.work.graph;
        while let Some(event) = self.progress.pop(now_us) {
            let (Event::Ready(node) | Event::Ended(node)) = event;
            let demand = graph.demand(node)[0];
            let data = self.work.data.get(node as usize).copied().unwrap_or_default();
            match (event, demand) {
                (Event::Ready(_), 0) => self.progress.start(node, now_us),
                (Event::Ended(_), 0) if data.shuffle_until.or(data.cache_until).is_none() => {}
                (Event::Ended(_), 0) => self.pool.review_timeouts(),
                (Event::Ready(_), _) => {
                    self.queue.push(node, graph.nodes.priority_weight[node as usize], now_us);
                    self.load.pending += 1;
                    self.load.slots += demand;
                }
                (Event::Ended(_), _) => {
                    self.pool.end_task(self.executor_of[node as usize], demand, data, now_us);
                    self.load.running -= 1;
                    self.load.slots -= demand;
                }
            }
        }
        self.pool.advance(now_us);
        self.assign_tasks(now_us);
        let times = &self.progress.times;
        self.pool.settle(|node| {
            let has_started = times.start_us[node as usize] >= 0;
            has_started.then(|| times.finish_us(graph, node)).filter(|&end_us| end_us <= now_us)
        });
    }

    /// Spark spreads tasks: each round gives every executor with room one task.
    fn assign_tasks(&mut self, now_us: i64) {
        while self.load.pending > 0 {
            match self.pool.take_offer() {
                Some((executor, free_slots)) => match self.queue.pop_fitting(&[free_slots]) {
                    Some(node) => {
                        let start_us = self.pool.start_task(executor, self.work.graph.demand(node)[0], now_us);
                        self.progress.start(node, start_us);
                        self.executor_of[node as usize] = executor;
                        self.load.pending -= 1;
                        self.load.running += 1;
                        self.served.push(executor);
                    }
                    None => self.passed_over.push(executor),
                },
                None if self.served.is_empty() => break,
                None => self.served.drain(..).for_each(|executor| self.pool.offer(executor)),
            }
        }
        for executor in self.served.drain(..).chain(self.passed_over.drain(..)) {
            self.pool.offer(executor);
        }
    }
}
