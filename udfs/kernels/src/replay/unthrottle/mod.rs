//! Estimates how a history that was recorded on a full cluster would have run on an ample one.
//!
//! The history says which tasks ran at each instant, and the policy says how they shared the CU. So
//! the ceilings can be fitted: those at which each task, held to its recorded start and end, does
//! its recorded work. The fit also shows when each group was saturated, and only there is a start
//! taken for the end of a wait.

mod bounds;
mod pinned;
mod saturation;
mod stages;
mod waits;
mod widths;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

pub use self::bounds::{Excess, excess, full_cluster_cu, least_fitting_cu};
use self::pinned::Span;
use self::saturation::{Moment, moment_at};
use super::{Policy, Supply, Workload};
use crate::Result;

const FITTING_ROUNDS: usize = 24;
/// No task is taken to have run this many times slower than it could.
const MOST_STRETCH: f64 = 16.0;
/// Recorded times this close are one instant, as they are often whole seconds.
const BLUR_SECONDS: f64 = 1.5;
/// For a task that was held all its life, as were its job's other runs: its ceiling over the most that it got.
const UNSEEN_STRETCH: f64 = 1.6;
/// A task that leaves CU idle for this long is at its ceiling.
const SHOWING_SECONDS: f64 = 60.0;
const SAMPLES_A_TASK: usize = 16;

/// By task, in the workload's order.
#[derive(Debug, Default)]
pub struct Unthrottled {
    pub ready: Vec<f64>,
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    /// How long it stood in the queue before its recorded start.
    pub waited: Vec<f64>,
    /// Its recorded duration over its duration on ample CU.
    pub stretch: Vec<f64>,
    /// The part of that which is only assumed, as no run of its job shows how fast it can go.
    pub assumed_stretch: Vec<f64>,
    /// For one that is taken to run in stages, although its width is unknown: that width over its average.
    pub assumed_width: Vec<Option<f64>>,
}

/// `jobs`, `most_cores` and the result are in the workload's order. Its ceilings are the recorded averages.
pub fn unthrottle(
    workload: &Workload,
    supply: &Supply,
    jobs: &[Option<u32>],
    most_cores: &[f64],
    cancelled: &AtomicBool,
) -> Result<Unthrottled> {
    let mut ends: Vec<f64> = workload.tasks.iter().map(|task| task.recorded_end).collect();
    ends.par_sort_unstable_by(f64::total_cmp);
    let limits: Vec<f64> = workload
        .tasks
        .iter()
        .zip(most_cores)
        .map(
            |(task, most)| {
                if task.is_rigid { task.ceiling } else { most.clamp(task.ceiling, task.ceiling * MOST_STRETCH) }
            },
        )
        .collect();
    let history = History { workload, supply, jobs, ends, cancelled };

    let mut ceilings: Vec<f64> = workload.tasks.iter().map(|task| task.ceiling).collect();
    let (mut spans, whole) = rayon::join(|| Span::all(&workload.tasks), || Span::whole(&workload.tasks));
    for _ in 0..FITTING_ROUNDS {
        let done = history.work_done(&mut spans, &ceilings)?;
        let mut is_settled = true;
        for (place, task) in workload.tasks.iter().enumerate().filter(|(_, task)| task.work > 0.0) {
            let shortfall = (task.work / done[place].max(task.work / 2.0)).max(0.5);
            // A held task gains little from a higher ceiling, so it takes a longer step.
            let step = if shortfall > 1.0 { shortfall * shortfall } else { shortfall };
            let fitted = (ceilings[place] * step).clamp(task.ceiling, limits[place]);
            let change = (fitted / ceilings[place] - 1.0).abs();
            is_settled &= change < 1e-4;
            // Rounding error must not have a span done again.
            if change > 1e-10 {
                ceilings[place] = fitted;
            }
        }
        if is_settled {
            break;
        }
    }
    let (moments, done) =
        rayon::join(|| history.moments(&whole, &ceilings), || history.work_done(&mut spans, &ceilings));
    let (mut moments, done) = (moments?, done?);
    drop(spans);
    let fitted = ceilings.clone();
    let is_steadily_full = history.is_steadily_full(&moments, &done);
    let assumed_stretch = history.fill_unseen_ceilings(&mut ceilings, &limits, &moments);
    history.fill_from_widths(&mut ceilings, most_cores);
    // With those, the lulls that a too-low ceiling showed are gone.
    if ceilings != fitted {
        moments = history.moments(&whole, &ceilings)?;
    }
    let ready = history.ready_times(&moments);
    // Stages matter by the CU that they leave idle, and a cluster that stayed full shows that they left none.
    let has_hidden_stages =
        if is_steadily_full { vec![false; ceilings.len()] } else { history.hidden_stages(most_cores) };
    let assumed_width = history.fit_stages(&mut ceilings, &has_hidden_stages, &ready)?;
    Ok(Unthrottled { assumed_stretch, assumed_width, ..history.on_ample_cu(&ceilings, &ready) })
}

struct History<'a> {
    workload: &'a Workload,
    supply: &'a Supply,
    jobs: &'a [Option<u32>],
    /// As recorded, in order.
    ends: Vec<f64>,
    cancelled: &'a AtomicBool,
}

impl History<'_> {
    /// The fit gives only a lower bound for a task that was on the margin all its life. Its job's other runs may show more.
    /// Gives the factor by which each ceiling was raised with nothing to go by.
    fn fill_unseen_ceilings(&self, ceilings: &mut [f64], limits: &[f64], moments: &[Vec<Moment>]) -> Vec<f64> {
        let tasks = &self.workload.tasks;
        let was_seen_free = |place: usize| {
            let task = &tasks[place];
            let free = (0..SAMPLES_A_TASK).filter(|&sample| {
                let at = task.recorded_start
                    + (task.recorded_end - task.recorded_start) * (sample as f64 + 0.5) / SAMPLES_A_TASK as f64;
                match moment_at(&moments[task.group as usize], at) {
                    Some(moment) if !moment.is_full && at - moment.at > SHOWING_SECONDS => true,
                    Some(Moment { saturated_since: Some(_), last_served: Some((last, rate)), policy, .. }) => {
                        let is_ahead =
                            if *policy == Policy::Fair { ceilings[place] < 0.9 * rate } else { (place as u32) < *last };
                        task.rank < tasks[*last as usize].rank || (task.rank == tasks[*last as usize].rank && is_ahead)
                    }
                    _ => true,
                }
            });
            free.take(2).count() == 2
        };
        let is_seen: Vec<bool> =
            (0..tasks.len()).into_par_iter().map(|place| tasks[place].work == 0.0 || was_seen_free(place)).collect();
        let typical =
            self.median_by_job((0..tasks.len()).filter(|&place| is_seen[place]).map(|place| (place, ceilings[place])));
        let mut assumed = vec![1.0; tasks.len()];
        for place in (0..tasks.len()).filter(|&place| !is_seen[place]) {
            let of_job = self.jobs[place].and_then(|job| typical.get(&job));
            let guess = of_job.map_or(ceilings[place] * UNSEEN_STRETCH, |typical| typical.max(ceilings[place]));
            assumed[place] = if of_job.is_none() { guess.min(limits[place]) / ceilings[place] } else { 1.0 };
            ceilings[place] = guess.min(limits[place]);
        }
        assumed
    }

    /// For each task, when its last parent ends.
    fn inputs_done(&self, end_of: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut done = vec![f64::NEG_INFINITY; self.workload.tasks.len()];
        for parent in 0..done.len() {
            for edge in self.workload.children(parent) {
                done[edge.child as usize] = done[edge.child as usize].max(end_of(parent));
            }
        }
        done
    }

    fn on_ample_cu(&self, ceilings: &[f64], ready: &[f64]) -> Unthrottled {
        let tasks = &self.workload.tasks;
        let recorded_inputs = self.inputs_done(|parent| tasks[parent].recorded_end);
        let mut inputs_done = vec![f64::NEG_INFINITY; tasks.len()];
        let mut result = Unthrottled::default();
        for (place, task) in tasks.iter().enumerate() {
            let gap = ready[place] - recorded_inputs[place];
            let ample_ready = match task.has_submit_time {
                true if task.release.is_finite() => (task.release - task.lag_before_asking()).max(inputs_done[place]),
                _ if gap <= self.workload.max_gap_seconds + 1e-6 => inputs_done[place] + gap,
                _ => ready[place].max(inputs_done[place]),
            };
            let start = ample_ready + task.lag;
            let recorded_seconds = task.recorded_end - task.recorded_start;
            let stretch = if task.work > 0.0 { (ceilings[place] * recorded_seconds / task.work).max(1.0) } else { 1.0 };
            let stretch = if stretch < 1.0 + 1e-9 { 1.0 } else { stretch };
            let end = start + (recorded_seconds / stretch).max(1e-3);
            for edge in self.workload.children(place) {
                inputs_done[edge.child as usize] = inputs_done[edge.child as usize].max(end);
            }
            result.ready.push(ample_ready);
            result.start.push(start);
            result.end.push(end);
            result.waited.push(task.recorded_start - ready[place] - task.lag);
            result.stretch.push(stretch);
        }
        result
    }

    fn median_by_job(&self, values: impl Iterator<Item = (usize, f64)>) -> HashMap<u32, f64> {
        let mut by_job: HashMap<u32, Vec<f64>> = HashMap::new();
        for (job, value) in values.filter_map(|(place, value)| Some((self.jobs[place]?, value))) {
            by_job.entry(job).or_default().push(value);
        }
        by_job.into_iter().filter_map(|(job, values)| Some((job, median(values)?))).collect()
    }
}

pub(super) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
