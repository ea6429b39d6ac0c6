//! The tasks to replay, and what each waits for. Times are seconds from when the first task was submitted.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;

use super::agenda::sortable;
use super::lags::fit_lags;
use super::task::seconds;
use super::{Assumptions, Recorded, Resources, Task};
use crate::calendar::SECOND_US;
use crate::grouped::Grouped;

/// Rounded times can put a submission this long before the end that caused it.
const ROUNDING_SECONDS: f64 = 1.5;

/// Gives the record at a place. A large history is read from its columns, as a list of records would take more memory.
pub type RecordAt<'a> = dyn Fn(usize) -> Recorded + Sync + 'a;

#[derive(Debug, Clone, Copy, Default)]
pub struct Edge {
    pub parent: u32,
    pub child: u32,
    /// How long after the parent's end the child may ask for CU. It is negative only within a marker's one second.
    pub lag: f64,
}

/// What a task's edges depend on. It is small, as they are looked up in no order.
struct Times {
    ready_us: i64,
    start_us: i64,
    end_us: i64,
    is_marker: bool,
}

/// What must be known of all the records before any becomes a task.
struct Survey {
    origin_us: i64,
    /// Where no task ever waited, the time of submission is a copy of the start and says nothing.
    has_waits: bool,
    last_group: u32,
    weights: BTreeSet<Reverse<i64>>,
}

impl Survey {
    fn none() -> Self {
        Self { origin_us: i64::MAX, has_waits: false, last_group: 0, weights: BTreeSet::new() }
    }

    fn merged(mut self, other: Self) -> Self {
        self.weights.extend(other.weights);
        Self {
            origin_us: self.origin_us.min(other.origin_us),
            has_waits: self.has_waits || other.has_waits,
            last_group: self.last_group.max(other.last_group),
            ..self
        }
    }
}

#[derive(Debug, Clone)]
pub struct Workload {
    origin_us: i64,
    /// In order of recorded start, so parents come before their children.
    pub tasks: Vec<Task>,
    /// Each edge stands in both, so that a replay reads either in order.
    pub(super) by_parent: Grouped<Edge>,
    by_child: Grouped<Edge>,
    /// The tasks' groups are below this.
    pub(super) groups: usize,
    pub max_gap_seconds: f64,
    /// Edges whose child started before its parent ended.
    pub backward_edges: usize,
}

impl Workload {
    /// `edges` are pairs of places in `records`, parent first.
    pub fn new(records: &[Recorded], edges: &[(u32, u32)], assumptions: Assumptions) -> Self {
        Self::of(records.len(), &|place| records[place], edges, assumptions)
    }

    pub fn of(count: usize, record_at: &RecordAt, edges: &[(u32, u32)], assumptions: Assumptions) -> Self {
        let max_gap_seconds = assumptions.max_gap_seconds;
        let submit_us = |record: &Recorded| record.submit_us.filter(|&at_us| at_us <= record.start_us);
        let ready_us = |record: &Recorded| submit_us(record).unwrap_or(record.start_us);
        let mut order = vec![(0, false, 0, 0); count];
        let survey = |mut survey: Survey, (place, entry): (usize, &mut (i64, bool, u32, u32))| {
            let record = record_at(place);
            *entry = (record.start_us, record.end_us > record.start_us, record.id_rank, place as u32);
            survey.origin_us = survey.origin_us.min(ready_us(&record));
            survey.has_waits |= ready_us(&record) < record.start_us;
            survey.last_group = survey.last_group.max(record.group);
            survey.weights.insert(Reverse(sortable(record.priority_weight + 0.0)));
            survey
        };
        let surveys = order.par_iter_mut().enumerate().fold(Survey::none, survey);
        let Survey { origin_us, has_waits, last_group, weights } = surveys.reduce(Survey::none, Survey::merged);
        let (origin_us, weights) = (if count == 0 { 0 } else { origin_us }, Vec::from_iter(weights));
        order.par_sort_unstable();

        let mut places = vec![0_u32; count];
        (0..).zip(&order).for_each(|(place, entry)| places[entry.3 as usize] = place);
        let task = |&(_, _, id_rank, record): &(i64, bool, u32, u32)| {
            let given = &record_at(record as usize);
            let (work, ceiling, narrow) = given.sized(assumptions);
            // A scheduler's marker takes no time, and must not cut the chain that runs through it.
            let is_marker = given.cpu_seconds == 0.0 && given.end_us == given.start_us;
            let times =
                Times { ready_us: ready_us(given), start_us: given.start_us, end_us: given.least_end_us(), is_marker };
            let task = Task {
                record,
                id_rank,
                recorded_start: seconds(given.start_us - origin_us),
                recorded_end: seconds(given.least_end_us() - origin_us),
                recorded_ready: seconds(ready_us(given) - origin_us),
                has_submit_time: has_waits && submit_us(given).is_some(),
                lag: 0.0,
                is_rigid: given.holds_cores(),
                release: seconds(ready_us(given) - origin_us),
                work,
                ceiling,
                uses: Resources::of_one_cu(given.memory_ratio),
                narrow,
                is_width_known: given.max_cores.is_some(),
                group: given.group,
                rank: weights.partition_point(|weight| weight.0 > sortable(given.priority_weight + 0.0)) as u32,
            };
            (task, times)
        };
        let (mut tasks, mut times) = (Vec::new(), Vec::new());
        order.par_iter().map(task).unzip_into_vecs(&mut tasks, &mut times);
        drop(order);

        let mut pairs: Vec<u64> = edges
            .par_iter()
            .map(|&(parent, child)| u64::from(places[parent as usize]) << 32 | u64::from(places[child as usize]))
            .collect();
        pairs.par_sort_unstable();
        pairs.dedup();
        let edge = |pair: &u64| {
            let (parent, child) = ((pair >> 32) as u32, *pair as u32);
            let (before, after) = (&times[parent as usize], &times[child as usize]);
            let [gap, submit_gap] = [after.start_us, after.ready_us].map(|at_us| seconds(at_us - before.end_us));
            let is_forward = gap >= 0.0 || (before.is_marker && parent < child);
            Edge {
                parent,
                child,
                lag: if is_forward { submit_gap.max(gap.min(0.0)).min(max_gap_seconds) } else { f64::NAN },
            }
        };
        let all: Vec<Edge> = pairs.par_iter().map(edge).collect();
        drop((pairs, places));
        let forward = || all.iter().filter(|edge| !edge.lag.is_nan());
        let (by_parent, by_child) = rayon::join(
            || Grouped::new(count, forward().map(|edge| (edge.parent, *edge))),
            || Grouped::new(count, forward().map(|edge| (edge.child, *edge))),
        );
        let backward_edges = all.len() - by_child.items.len();
        drop(all);
        tasks.par_iter_mut().zip(&times).zip(by_child.each()).for_each(|((task, own), inputs)| {
            for end_us in inputs.iter().map(|edge| times[edge.parent as usize].end_us) {
                task.recorded_ready = task.recorded_ready.max(seconds(end_us - origin_us)).min(task.recorded_start);
                // One that was submitted while its parent ran follows it at once, and is never ready before that submission.
                if (-ROUNDING_SECONDS..=max_gap_seconds).contains(&seconds(own.ready_us - end_us)) {
                    task.release = f64::NEG_INFINITY;
                }
            }
        });
        drop(times);
        let groups = last_group as usize + 1;
        let mut workload = Self { origin_us, tasks, by_parent, by_child, groups, max_gap_seconds, backward_edges };
        if let Some(lags) = has_waits.then(|| fit_lags(&workload.tasks)).flatten() {
            workload.change_tasks(|place, task| Task { lag: lags[place], ..*task });
        }
        workload
    }

    /// Each task asks for CU as much later as its lag has grown.
    pub(super) fn change_tasks(&mut self, changed: impl Fn(usize, &Task) -> Task + Sync) {
        let change = |(place, task): (usize, &mut Task)| {
            let new = changed(place, task);
            let later = new.lag_before_asking() - task.lag_before_asking();
            *task = Task { release: new.release + later, ..new };
            later
        };
        let later: Vec<f64> = self.tasks.par_iter_mut().enumerate().map(change).collect();
        let edges = self.by_parent.items.par_iter_mut().chain(&mut self.by_child.items);
        edges.for_each(|edge| edge.lag += later[edge.child as usize]);
    }

    /// Gives the tasks of the same records another growth and speedup. That is quicker than a new workload.
    pub fn resize(&mut self, record_at: &RecordAt, assumptions: Assumptions) {
        self.tasks.par_iter_mut().for_each(|task| {
            (task.work, task.ceiling, task.narrow) = record_at(task.record as usize).sized(assumptions);
        });
    }

    /// Lends the same tasks without their dependencies, each asking for CU when it is `ready`. Their ceilings may be changed.
    pub(super) fn while_unlinked<T>(&mut self, ready: &[f64], borrower: impl FnOnce(&mut Self) -> T) -> T {
        let mut tasks = std::mem::take(&mut self.tasks);
        let release = |(task, at): (&mut Task, &f64)| {
            let release = at + task.lag_before_asking();
            std::mem::replace(&mut task.release, release)
        };
        let releases: Vec<f64> = tasks.par_iter_mut().zip(ready).map(release).collect();
        let [by_parent, by_child] = [(); 2].map(|()| Grouped::new(tasks.len(), std::iter::empty()));
        let mut unlinked = Self { by_parent, by_child, tasks, ..*self };
        let result = borrower(&mut unlinked);
        self.tasks = unlinked.tasks;
        self.tasks.par_iter_mut().zip(releases).for_each(|(task, release)| task.release = release);
        result
    }

    /// Whether the task waits for another, or another for it.
    pub(super) fn is_linked(&self, task: usize) -> bool {
        !(self.parents(task).is_empty() && self.by_parent.of(task).is_empty())
    }

    pub(super) fn most_lag_seconds(&self) -> f64 {
        self.by_child.items.iter().map(|edge| edge.lag).fold(0.0, f64::max)
    }

    /// In order of parent.
    pub fn parents(&self, child: usize) -> &[Edge] {
        self.by_child.of(child)
    }

    pub fn instant_us(&self, seconds: f64) -> i64 {
        self.origin_us.saturating_add((seconds * SECOND_US as f64).round() as i64)
    }

    pub fn seconds(&self, instant_us: i64) -> f64 {
        seconds(instant_us.saturating_sub(self.origin_us))
    }
}
