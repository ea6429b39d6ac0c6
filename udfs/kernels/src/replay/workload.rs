//! The tasks to replay, and what each waits for. Times are seconds from when the first task was submitted.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;

use super::agenda::sortable;
use super::lags::fit_lags;
use super::task::MAX_CEILING;
use super::{Assumptions, Recorded, Resources, Stage, Task};
use crate::calendar::SECOND_US;

/// Rounded times can put a submission this long before the end that caused it.
const ROUNDING_SECONDS: f64 = 1.5;

/// Gives the record at a place. A large history is read from its columns, as a list of records would take more memory.
pub type RecordAt<'a> = dyn Fn(usize) -> Recorded + Sync + 'a;

#[derive(Debug, Clone, Copy)]
pub struct Edge {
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
    weights: BTreeSet<Reverse<i64>>,
}

impl Survey {
    fn none() -> Self {
        Self { origin_us: i64::MAX, has_waits: false, weights: BTreeSet::new() }
    }

    fn merged(mut self, other: Self) -> Self {
        self.weights.extend(other.weights);
        Self { origin_us: self.origin_us.min(other.origin_us), has_waits: self.has_waits || other.has_waits, ..self }
    }
}

#[derive(Debug, Clone)]
pub struct Workload {
    origin_us: i64,
    /// In order of recorded start, so parents come before their children.
    pub tasks: Vec<Task>,
    /// In order of parent.
    edges: Vec<Edge>,
    first_edges: Vec<u32>,
    /// In order of child: each parent, and the edge's place.
    parent_edges: Vec<(u32, u32)>,
    first_parent_edges: Vec<u32>,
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
        let Assumptions { growth, speedup, max_gap_seconds, max_job_cu } = assumptions;
        let submit_us = |record: &Recorded| record.submit_us.filter(|&at_us| at_us <= record.start_us);
        let ready_us = |record: &Recorded| submit_us(record).unwrap_or(record.start_us);
        let mut order = vec![(0, false, 0, 0); count];
        let survey = |mut survey: Survey, (place, entry): (usize, &mut (i64, bool, u32, u32))| {
            let record = record_at(place);
            *entry = (record.start_us, record.end_us > record.start_us, record.id_rank, place as u32);
            survey.origin_us = survey.origin_us.min(ready_us(&record));
            survey.has_waits |= ready_us(&record) < record.start_us;
            survey.weights.insert(Reverse(sortable(record.priority_weight + 0.0)));
            survey
        };
        let surveys = order.par_iter_mut().enumerate().fold(Survey::none, survey);
        let Survey { origin_us, has_waits, weights } = surveys.reduce(Survey::none, Survey::merged);
        let (origin_us, weights) = (if count == 0 { 0 } else { origin_us }, Vec::from_iter(weights));
        order.par_sort_unstable();
        let seconds = |us: i64| us as f64 / SECOND_US as f64;
        let end_us = |record: &Recorded| {
            if record.end_us == record.start_us { record.end_us + SECOND_US } else { record.end_us }
        };

        let mut places = vec![0_u32; count];
        (0..).zip(&order).for_each(|(place, entry)| places[entry.3 as usize] = place);
        let task = |&(_, _, id_rank, record): &(i64, bool, u32, u32)| {
            let given = &record_at(record as usize);
            let average_cores = given.cpu_seconds / seconds(end_us(given) - given.start_us);
            let is_rigid = given.is_rigid && given.cpu_seconds > 0.0;
            let scaled =
                |cores: f64| (cores * growth * speedup).min(max_job_cu.unwrap_or(MAX_CEILING)).clamp(0.0, MAX_CEILING);
            let stated_cores = given
                .max_cores
                .unwrap_or(average_cores * given.assumed_width.filter(|_| given.has_stages).unwrap_or(1.0));
            let most_cores = if given.has_stages { stated_cores.max(average_cores) } else { stated_cores };
            let ceiling = if is_rigid { (average_cores * growth).min(MAX_CEILING) } else { scaled(most_cores) };
            let narrow = Stage::narrow(given.cpu_seconds * growth, average_cores, most_cores)
                .map(|stage| Stage { ceiling: scaled(stage.ceiling), ..stage })
                .filter(|stage| given.has_stages && !is_rigid && stage.ceiling > 0.0 && stage.ceiling < ceiling);
            // A scheduler's marker takes no time, and must not cut the chain that runs through it.
            let is_marker = given.cpu_seconds == 0.0 && given.end_us == given.start_us;
            let times = Times { ready_us: ready_us(given), start_us: given.start_us, end_us: end_us(given), is_marker };
            let task = Task {
                record,
                id_rank,
                recorded_start: seconds(given.start_us - origin_us),
                recorded_end: seconds(end_us(given) - origin_us),
                recorded_ready: seconds(ready_us(given) - origin_us),
                has_submit_time: has_waits && submit_us(given).is_some(),
                lag: 0.0,
                is_rigid,
                release: seconds(ready_us(given) - origin_us),
                work: given.cpu_seconds * growth,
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
        let (mut kept, mut first_edges) = (Vec::with_capacity(pairs.len()), vec![0; tasks.len() + 1]);
        // By child: how many parents it has, when the last ended, and whether it only follows them.
        let mut inputs = vec![(0, i64::MIN, false); tasks.len()];
        for (parent, child) in pairs.iter().map(|&pair| ((pair >> 32) as u32, pair as u32)) {
            let (before, after) = (&times[parent as usize], &times[child as usize]);
            let [gap, submit_gap] = [after.start_us, after.ready_us].map(|at_us| seconds(at_us - before.end_us));
            if gap >= 0.0 || (before.is_marker && parent < child) {
                let (parents, last_end_us, follows) = &mut inputs[child as usize];
                (*parents, *last_end_us) = (*parents + 1, before.end_us.max(*last_end_us));
                // One that was submitted while its parent ran follows it at once, and is never ready before that submission.
                *follows |= (-ROUNDING_SECONDS..=max_gap_seconds).contains(&submit_gap);
                kept.push(Edge { child, lag: submit_gap.max(gap.min(0.0)).min(max_gap_seconds) });
                first_edges[parent as usize + 1] += 1;
            }
        }
        let backward_edges = pairs.len() - kept.len();
        drop((times, pairs));
        let children = tasks.par_iter_mut().zip(&inputs).filter(|(_, input)| input.0 > 0);
        children.for_each(|(task, &(_, last_end_us, follows))| {
            task.recorded_ready = task.recorded_ready.max(seconds(last_end_us - origin_us)).min(task.recorded_start);
            task.release = if follows { f64::NEG_INFINITY } else { task.release };
        });
        for place in 1..first_edges.len() {
            first_edges[place] += first_edges[place - 1];
        }
        let (parent_edges, first_parent_edges) = by_child(inputs.iter().map(|input| input.0), &kept, &first_edges);
        let mut workload = Self {
            origin_us,
            tasks,
            edges: kept,
            first_edges,
            parent_edges,
            first_parent_edges,
            max_gap_seconds,
            backward_edges,
        };
        drop(inputs);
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
        self.edges.par_iter_mut().for_each(|edge| edge.lag += later[edge.child as usize]);
    }

    /// Lends the same tasks without their dependencies, each asking for CU when it is `ready`. Their ceilings may be changed.
    pub(super) fn while_unlinked<T>(&mut self, ready: &[f64], borrower: impl FnOnce(&mut Self) -> T) -> T {
        let mut tasks = std::mem::take(&mut self.tasks);
        let release = |(task, at): (&mut Task, &f64)| {
            let release = at + task.lag_before_asking();
            std::mem::replace(&mut task.release, release)
        };
        let releases: Vec<f64> = tasks.par_iter_mut().zip(ready).map(release).collect();
        let (first_edges, first_parent_edges) = (vec![0; tasks.len() + 1], vec![0; tasks.len() + 1]);
        let mut unlinked =
            Self { edges: Vec::new(), first_edges, parent_edges: Vec::new(), first_parent_edges, tasks, ..*self };
        let result = borrower(&mut unlinked);
        self.tasks = unlinked.tasks;
        self.tasks.par_iter_mut().zip(releases).for_each(|(task, release)| task.release = release);
        result
    }

    /// Whether the task waits for another, or another for it.
    pub(super) fn is_linked(&self, task: usize) -> bool {
        self.parents(task).next().is_some() || !self.children(task).is_empty()
    }

    pub(super) fn most_lag_seconds(&self) -> f64 {
        self.edges.iter().map(|edge| edge.lag).fold(0.0, f64::max)
    }

    pub fn children(&self, parent: usize) -> &[Edge] {
        self.edges(self.edges_from(parent))
    }

    /// Where the edges to its children begin and end.
    pub(super) fn edges_from(&self, parent: usize) -> [u32; 2] {
        [self.first_edges[parent], self.first_edges[parent + 1]]
    }

    pub(super) fn edges(&self, [first, end]: [u32; 2]) -> &[Edge] {
        &self.edges[first as usize..end as usize]
    }

    pub(super) fn parents(&self, child: usize) -> impl Iterator<Item = (u32, &Edge)> {
        let places = self.first_parent_edges[child] as usize..self.first_parent_edges[child + 1] as usize;
        self.parent_edges[places].iter().map(|&(parent, edge)| (parent, &self.edges[edge as usize]))
    }

    pub fn instant_us(&self, seconds: f64) -> i64 {
        self.origin_us.saturating_add((seconds * SECOND_US as f64).round() as i64)
    }

    pub fn seconds(&self, instant_us: i64) -> f64 {
        instant_us.saturating_sub(self.origin_us) as f64 / SECOND_US as f64
    }
}

/// Each edge's parent and place, in order of child, and where each child's begin.
fn by_child(
    parent_counts: impl Iterator<Item = u32>,
    edges: &[Edge],
    first_edges: &[u32],
) -> (Vec<(u32, u32)>, Vec<u32>) {
    let mut firsts = vec![0];
    parent_counts.enumerate().for_each(|(child, parents)| firsts.push(firsts[child] + parents));
    let (mut parent_edges, mut next) = (vec![(0, 0); edges.len()], firsts.clone());
    for (parent, places) in (0..).zip(first_edges.windows(2)) {
        for place in places[0]..places[1] {
            let next = &mut next[edges[place as usize].child as usize];
            (parent_edges[*next as usize], *next) = ((parent, place), *next + 1);
        }
    }
    (parent_edges, firsts)
}
