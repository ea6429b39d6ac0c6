//! A recorded application as a graph: its tasks, and between them the driver's steps, which take no slot.
//!
//! Each step lasts as long as the driver took after the last thing that it waited for. A job waits for every job that
//! had ended before it was submitted, so jobs that overlapped still do.

use std::collections::{BTreeMap, HashMap};

use super::pool::Data;
use super::recording::Recording;
use crate::dispatch::Nodes;

/// A first task that was launched this soon after its stage's submission waited for the driver, not for an executor.
const LAUNCH_US: i64 = 250_000;
/// A task's end is logged when its result has been fetched, which may be up to this long after its slot was reused.
const RESULT_US: i64 = 1_000_000;
const NO_JOB: u32 = u32::MAX;

/// The order settles which of two steps at one instant comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DriverAction {
    SubmitJob,
    Stage {
        place: u32,
        ends: bool,
    },
    EndJob,
    /// Some data is needed no more, or the application ends.
    Release,
}

/// The steps, in recorded order, are the first nodes. Every edge between them leads forward, so there is no cycle
/// however garbled the log.
pub fn graph_of(recording: &Recording, slots_per_executor: usize) -> (Nodes, Vec<(u32, u32)>, Vec<Data>) {
    let Recording { stages, tasks, .. } = recording;
    let steps = steps_of(recording);
    let node_of = |step: (i64, u32, DriverAction)| steps.partition_point(|other| *other < step) as u32;
    let mut bounds = vec![[0, 0]; stages.len()];
    for (node, step) in steps.iter().enumerate() {
        if let DriverAction::Stage { place, ends } = step.2 {
            bounds[place as usize][usize::from(ends)] = node as u32;
        }
    }

    let mut nodes = Nodes::lasting(vec![0; steps.len() + tasks.len()]);
    let mut data = vec![Data::default(); steps.len() + tasks.len()];
    let release = |at_us: i64| node_of((at_us, NO_JOB, DriverAction::Release));
    let left: Vec<Data> = stages
        .iter()
        .map(|stage| Data {
            shuffle_until: stage.shuffle_until_us.map(release),
            cache_until: stage.cached_until_us.map(release),
        })
        .collect();
    for left in &left {
        left.shuffle_until.into_iter().for_each(|node| data[node as usize].shuffle_until = Some(node));
        left.cache_until.into_iter().for_each(|node| data[node as usize].cache_until = Some(node));
    }

    let mut edges = edges_between(&steps, &bounds, recording);
    let mut waited_until_us = vec![0; steps.len()];
    for &(parent, child) in &edges {
        waited_until_us[child as usize] = waited_until_us[child as usize].max(steps[parent as usize].0);
    }
    for (place, (task, freed_us)) in tasks.iter().zip(slots_freed_us(recording, slots_per_executor)).enumerate() {
        let (node, [submit, end]) = (steps.len() + place, bounds[task.stage as usize]);
        // A task that was killed, or whose stage failed, may linger. Nothing waited for that.
        let freed_us = freed_us.min(steps[end as usize].0);
        nodes.duration_us[node] = (freed_us - task.start_us).max(1);
        // First in, first out by job and stage, and in a stage a retry comes first.
        let rank =
            f64::from(stages[task.stage as usize].job.unwrap_or(0)) * stages.len() as f64 + f64::from(task.stage);
        nodes.priority_weight[node] = if task.earlier_attempt.is_some() { 0.5 - rank } else { -rank };
        data[node] = left[task.stage as usize];
        let parent = task.earlier_attempt.map_or(submit, |earlier| steps.len() as u32 + earlier);
        edges.extend([(parent, node as u32), (node as u32, end)]);
        waited_until_us[end as usize] = waited_until_us[end as usize].max(freed_us);
    }
    for (node, step) in steps.iter().enumerate() {
        nodes.duration_us[node] = (step.0 - waited_until_us[node]).max(1);
        nodes.demands[node] = 0;
    }
    (nodes, edges, data)
}

/// Each step's recorded time, job and act, in order.
fn steps_of(recording: &Recording) -> Vec<(i64, u32, DriverAction)> {
    let mut first_launch_us = vec![i64::MAX; recording.stages.len()];
    for task in &recording.tasks {
        first_launch_us[task.stage as usize] = first_launch_us[task.stage as usize].min(task.start_us);
    }
    let mut steps = vec![(recording.end_us, NO_JOB, DriverAction::Release)];
    for (job, number) in recording.jobs.iter().zip(0..) {
        steps.extend([
            (job.submit_us, number, DriverAction::SubmitJob),
            (job.end_us.max(job.submit_us), number, DriverAction::EndJob),
        ]);
    }
    for ((stage, launch_us), place) in recording.stages.iter().zip(first_launch_us).zip(0..) {
        let job = stage.job.unwrap_or(NO_JOB);
        let submit_us = if launch_us - stage.submit_us < LAUNCH_US { launch_us } else { stage.submit_us };
        steps.push((submit_us, job, DriverAction::Stage { place, ends: false }));
        steps.push((stage.end_us.max(submit_us), job, DriverAction::Stage { place, ends: true }));
        let releases = stage.shuffle_until_us.into_iter().chain(stage.cached_until_us);
        steps.extend(releases.map(|at_us| (at_us, NO_JOB, DriverAction::Release)));
    }
    steps.sort_unstable();
    steps.dedup();
    steps
}

/// `bounds` are each stage's two steps.
fn edges_between(steps: &[(i64, u32, DriverAction)], bounds: &[[u32; 2]], recording: &Recording) -> Vec<(u32, u32)> {
    let mut edges = Vec::new();
    // What the driver's next submission waits for.
    let mut behind: Vec<u32> = Vec::new();
    // For each running job, its submission and the ends of its stages so far.
    let mut running: HashMap<u32, Vec<u32>> = HashMap::new();
    for (&(_, job, act), node) in steps.iter().zip(0..) {
        let mut wait_for = |parents: &[u32]| edges.extend(parents.iter().map(|&parent| (parent, node)));
        match (act, running.get_mut(&job)) {
            (DriverAction::Stage { place, ends: false }, Some(so_far)) => {
                let stage = &recording.stages[place as usize];
                let parents = stage.parents.iter().map(|&parent| bounds[parent as usize][1]);
                wait_for(&parents.filter(|&end| end < node).collect::<Vec<_>>());
                wait_for(&so_far[..1]);
                if stage.is_retry {
                    wait_for(&so_far[so_far.len() - 1..]);
                }
            }
            (DriverAction::Stage { place, ends: true }, so_far) => {
                wait_for(&bounds[place as usize][..1]);
                so_far.unwrap_or(&mut behind).push(node);
            }
            (DriverAction::EndJob, _) => {
                wait_for(&running.remove(&job).unwrap_or_default());
                behind.push(node);
            }
            (DriverAction::SubmitJob | DriverAction::Release | DriverAction::Stage { .. }, _) => {
                wait_for(&std::mem::replace(&mut behind, vec![node]));
                if act == DriverAction::SubmitJob {
                    running.insert(job, vec![node]);
                }
            }
        }
    }
    edges
}

/// When each task gave up its slot: at its end, or at the launch that shows that the slot was free before that.
fn slots_freed_us(recording: &Recording, slots_per_executor: usize) -> Vec<i64> {
    let tasks = &recording.tasks;
    let mut by_executor: BTreeMap<u32, Vec<(i64, u32)>> = BTreeMap::new();
    for (task, place) in tasks.iter().zip(0..) {
        if let Some(executor) = task.executor {
            by_executor.entry(executor).or_default().push((task.end_us, place));
        }
    }
    let mut freed_us: Vec<i64> = tasks.iter().map(|task| task.end_us).collect();
    for ends in by_executor.values_mut() {
        let mut launches_us: Vec<i64> = ends.iter().map(|end| tasks[end.1 as usize].start_us).collect();
        launches_us.sort_unstable();
        ends.sort_unstable();
        for (&(end_us, place), &launch_us) in ends.iter().zip(launches_us.iter().skip(slots_per_executor)) {
            if (0..=RESULT_US).contains(&(end_us - launch_us)) && launch_us > tasks[place as usize].start_us {
                freed_us[place as usize] = launch_us;
            }
        }
    }
    freed_us
}
