//! The tasks to replay, and what each waits for. Times are seconds from when the first task was submitted.

use rayon::prelude::*;

use super::Resources;
use super::lags::fit_lags;
use crate::calendar::SECOND_US;

/// A ceiling above any cluster's size, which keeps sums of ceilings in range.
const MAX_CEILING: f64 = 1e12;
/// Rounded times can put a submission this long before the end that caused it.
const ROUNDING_SECONDS: f64 = 1.5;

/// A task as the history has it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Recorded {
    /// Its place in the order of ids, which breaks ties.
    pub id_rank: u32,
    pub start_us: i64,
    pub end_us: i64,
    pub cpu_seconds: f64,
    pub max_cores: Option<f64>,
    /// Its memory over its CPU, both in CU.
    pub memory_ratio: Option<f64>,
    /// A place in each plan's `routes`.
    pub group: u32,
    pub priority_weight: f64,
    pub job: Option<u32>,
    /// When it began to wait. One that is after its start counts as unknown.
    pub submit_us: Option<i64>,
    /// It takes its average cores all at once, keeps its duration, and is never preempted.
    pub is_rigid: bool,
    /// Its duration is that on ample CU, and it has a wide stage and a narrow one. `max_cores` is the wide one's.
    pub has_stages: bool,
    /// Where `max_cores` is unknown: how many times its average cores the wide stage is taken to have.
    pub assumed_width: Option<f64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Assumptions {
    pub growth: f64,
    pub speedup: f64,
    pub max_gap_seconds: f64,
    pub max_job_cu: Option<f64>,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self { growth: 1.0, speedup: 1.0, max_gap_seconds: 60.0, max_job_cu: None }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Task {
    /// Its place among the records that were given.
    pub record: u32,
    pub id_rank: u32,
    pub recorded_start: f64,
    /// One of no length is taken to last a second.
    pub recorded_end: f64,
    /// When it had been submitted and its parents had ended. Without a time of submission, its start.
    pub recorded_ready: f64,
    pub has_submit_time: bool,
    /// The delay from "CU are free" to "it runs". A rigid task spends it holding its cores, and another before it asks for any.
    pub lag: f64,
    pub is_rigid: bool,
    /// It does not ask for CU before this. Minus infinity if it only follows its parents.
    pub release: f64,
    pub work: f64,
    pub ceiling: f64,
    /// Of each CU that it gets.
    pub uses: Resources,
    /// The last part of its work, if that has a lower ceiling.
    pub narrow: Option<Stage>,
    /// Whether the ceiling is its `max_cores`, and so does not follow from its speed.
    pub is_width_known: bool,
    pub group: u32,
    /// 0 is served first.
    pub rank: u32,
    pub parents: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Stage {
    pub work: f64,
    pub ceiling: f64,
}

impl Stage {
    /// The narrow stage of a task that has a wide one. It is as many times narrower than the average as that is wider.
    fn narrow(work: f64, average_cores: f64, wide_cores: f64) -> Option<Self> {
        let ceiling = average_cores * average_cores / wide_cores;
        let share_of_time = (wide_cores - average_cores) / (wide_cores - ceiling);
        (work > 0.0 && wide_cores > average_cores)
            .then_some(Self { work: work * share_of_time * ceiling / average_cores, ceiling })
    }
}

impl Task {
    /// The part of its lag that passes before it asks for CU.
    pub fn lag_before_asking(&self) -> f64 {
        if self.is_rigid { 0.0 } else { self.lag }
    }

    /// What it must do at its own ceiling.
    pub(super) fn first_work(&self) -> f64 {
        match self.is_rigid {
            true => self.work + self.lag * self.ceiling,
            false => self.work - self.narrow.map_or(0.0, |stage| stage.work),
        }
    }

    /// What it does after that, if anything.
    pub(super) fn last_stage(&self) -> Option<Stage> {
        self.narrow.filter(|stage| stage.ceiling < self.ceiling)
    }

    /// The same work at this average rate, with a first stage of this many cores.
    pub(super) fn in_stages(&self, average_cores: f64, wide_cores: f64) -> Self {
        let ceiling = wide_cores.max(average_cores).min(MAX_CEILING);
        Self { ceiling, narrow: Stage::narrow(self.work, average_cores, ceiling), ..*self }
    }
}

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
        let Assumptions { growth, speedup, max_gap_seconds, max_job_cu } = assumptions;
        let mut order: Vec<(i64, bool, u32, u32)> = (0..)
            .zip(records)
            .map(|(place, record)| (record.start_us, record.end_us > record.start_us, record.id_rank, place))
            .collect();
        order.par_sort_unstable();
        let submit_us = |record: &Recorded| record.submit_us.filter(|&at_us| at_us <= record.start_us);
        let ready_us = |record: &Recorded| submit_us(record).unwrap_or(record.start_us);
        let origin_us = records.iter().map(ready_us).min().unwrap_or(0);
        // Where no task ever waited, the column is a copy of the start and says nothing.
        let has_waits = records.iter().any(|record| ready_us(record) < record.start_us);
        let seconds = |us: i64| us as f64 / SECOND_US as f64;
        let end_us = |record: &Recorded| {
            if record.end_us == record.start_us { record.end_us + SECOND_US } else { record.end_us }
        };
        let mut weights: Vec<f64> = records.iter().map(|record| record.priority_weight + 0.0).collect();
        weights.dedup();
        weights.sort_unstable_by(|one, other| other.total_cmp(one));
        weights.dedup();

        let mut places = vec![0_u32; records.len()];
        (0..).zip(&order).for_each(|(place, entry)| places[entry.3 as usize] = place);
        let task = |&(_, _, id_rank, record): &(i64, bool, u32, u32)| {
            let given = &records[record as usize];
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
                rank: weights.partition_point(|&weight| weight > given.priority_weight) as u32,
                parents: 0,
            };
            (task, times)
        };
        let (mut tasks, mut times) = (Vec::new(), Vec::new());
        order.par_iter().map(task).unzip_into_vecs(&mut tasks, &mut times);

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
        for (task, &(parents, last_end_us, follows)) in tasks.iter_mut().zip(&inputs).filter(|(_, input)| input.0 > 0) {
            task.parents = parents;
            task.recorded_ready = task.recorded_ready.max(seconds(last_end_us - origin_us)).min(task.recorded_start);
            task.release = if follows { f64::NEG_INFINITY } else { task.release };
        }
        for place in 1..first_edges.len() {
            first_edges[place] += first_edges[place - 1];
        }
        let backward_edges = pairs.len() - kept.len();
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
        if has_waits {
            let mut tasks = workload.tasks.clone();
            fit_lags(&mut tasks);
            workload.replace_tasks(tasks);
        }
        workload
    }

    /// Each task asks for CU as much later as its lag has grown.
    pub(super) fn replace_tasks(&mut self, mut tasks: Vec<Task>) {
        let later = |task: &Task, place: usize| task.lag_before_asking() - self.tasks[place].lag_before_asking();
        self.edges.iter_mut().for_each(|edge| edge.lag += later(&tasks[edge.child as usize], edge.child as usize));
        tasks.iter_mut().enumerate().for_each(|(place, task)| task.release += later(task, place));
        self.tasks = tasks;
    }

    /// The same tasks without their dependencies, each asking for CU at a given time.
    pub(super) fn released_at(&self, releases: impl Iterator<Item = f64>) -> Self {
        let tasks: Vec<Task> =
            self.tasks.iter().zip(releases).map(|(task, release)| Task { release, parents: 0, ..*task }).collect();
        let (first_edges, first_parent_edges) = (vec![0; tasks.len() + 1], vec![0; tasks.len() + 1]);
        Self { edges: Vec::new(), first_edges, parent_edges: Vec::new(), first_parent_edges, tasks, ..*self }
    }

    pub fn children(&self, parent: usize) -> &[Edge] {
        &self.edges[self.first_edges[parent] as usize..self.first_edges[parent + 1] as usize]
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

/// The nodes of one cycle in order, if there is any.
pub fn find_cycle(nodes: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Option<Vec<u32>> {
    let mut sorted: Vec<(u32, u32)> = edges.collect();
    sorted.sort_unstable();
    let mut parents = vec![0u32; nodes];
    sorted.iter().for_each(|&(_, child)| parents[child as usize] += 1);
    let mut free: Vec<u32> = (0..nodes as u32).filter(|&node| parents[node as usize] == 0).collect();
    while let Some(node) = free.pop() {
        for &(_, child) in
            sorted[sorted.partition_point(|edge| edge.0 < node)..].iter().take_while(|edge| edge.0 == node)
        {
            parents[child as usize] -= 1;
            free.extend((parents[child as usize] == 0).then_some(child));
        }
    }
    // Each node that is left has a parent that is left, so a walk upwards ends in a cycle.
    let mut above = vec![None; nodes];
    sorted
        .iter()
        .filter(|edge| parents[edge.0 as usize] > 0)
        .for_each(|&(parent, child)| above[child as usize] = Some(parent));
    let up = |node: &u32| above[*node as usize];
    let inside = std::iter::successors(above.iter().flatten().next().copied(), up).nth(nodes)?;
    let mut cycle: Vec<u32> =
        std::iter::successors(up(&inside), up).take_while(|&node| node != inside).chain([inside]).collect();
    cycle.reverse();
    Some(cycle)
}
