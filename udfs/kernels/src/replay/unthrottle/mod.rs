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

use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

pub use self::bounds::{Excess, excess, full_cluster_cu, least_fitting_cu};
use self::pinned::Span;
use self::saturation::{Moment, moment_at};
use self::stages::fit_stages;
use super::unlimited::after_parents;
use super::{Edge, Policy, Replayed, Supply, Task, Workload};
use crate::Result;
use crate::grouped::Grouped;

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

/// `jobs`, `most_cores` and the result are in the workload's order. Its ceilings are the recorded averages, and are changed.
pub fn unthrottle(
    workload: &mut Workload,
    supply: &Supply,
    jobs: &[Option<u32>],
    most_cores: &[f64],
    cancelled: &AtomicBool,
) -> Result<Unthrottled> {
    let (mut spans, runs) = rayon::join(|| Span::all(&workload.tasks), || Grouped::places(jobs.iter().copied()));
    let history = History { workload, supply, jobs, runs, most_cores, cancelled };
    let mut ceilings = history.fit_ceilings(&mut spans)?;
    let mut moments = history.moments(&mut spans, &ceilings)?;
    let is_steadily_full = history.is_steadily_full(&moments, &history.work_done(&mut spans, &ceilings, false)?);
    let fitted = ceilings.clone();
    let assumed_stretch = history.fill_unseen_ceilings(&mut ceilings, &moments);
    history.fill_from_widths(&mut ceilings);
    // With those, the lulls that a too-low ceiling showed are gone.
    if ceilings != fitted {
        moments.clear();
        moments = history.moments(&mut spans, &ceilings)?;
    }
    drop((spans, fitted));
    // Stages matter by the CU that they leave idle, and a cluster that stayed full shows that they left none.
    let (ready, has_stages) = rayon::join(
        || history.ready_times(moments),
        || if is_steadily_full { vec![false; ceilings.len()] } else { history.hidden_stages() },
    );
    drop(history);
    let assumed_width = workload
        .while_unlinked(&ready, |unlinked| fit_stages(unlinked, supply, &mut ceilings, &has_stages, cancelled))?;
    Ok(Unthrottled { assumed_stretch, assumed_width, ..on_ample_cu(workload, &ceilings, &ready) })
}

struct History<'a> {
    workload: &'a Workload,
    supply: &'a Supply,
    jobs: &'a [Option<u32>],
    /// The places of each job.
    runs: Grouped<u32>,
    /// `f64::MAX` where it is unknown.
    most_cores: &'a [f64],
    cancelled: &'a AtomicBool,
}

impl History<'_> {
    /// The highest ceiling that a task may be given.
    fn limit(&self, place: usize) -> f64 {
        let (task, most) = (&self.workload.tasks[place], self.most_cores[place]);
        if task.is_rigid { task.ceiling } else { most.clamp(task.ceiling, task.ceiling * MOST_STRETCH) }
    }

    fn fit_ceilings(&self, spans: &mut [Span]) -> Result<Vec<f64>> {
        let tasks = &self.workload.tasks;
        let mut ceilings: Vec<f64> = tasks.par_iter().map(|task| task.ceiling).collect();
        for round in 0..FITTING_ROUNDS {
            // Where nothing was throttled, the first round is the last.
            let done = self.work_done(spans, &ceilings, round == 0)?;
            let refit = |(place, ceiling): (usize, &mut f64)| {
                let task = &tasks[place];
                let shortfall = (task.work / done[place].max(task.work / 2.0)).max(0.5);
                // A held task gains little from a higher ceiling, so it takes a longer step.
                let step = if shortfall > 1.0 { shortfall * shortfall } else { shortfall };
                let fitted = (*ceiling * step).clamp(task.ceiling, self.limit(place));
                let change = (fitted / *ceiling - 1.0).abs();
                // Rounding error must not have a span done again.
                if change > 1e-10 {
                    *ceiling = fitted;
                }
                change < 1e-4
            };
            let refits = ceilings.par_iter_mut().enumerate().filter(|(place, _)| tasks[*place].work > 0.0).map(refit);
            if refits.reduce(|| true, |one, other| one && other) {
                break;
            }
        }
        Ok(ceilings)
    }

    /// The fit gives only a lower bound for a task that was on the margin all its life. Its job's other runs may show more.
    /// Gives the factor by which each ceiling was raised with nothing to go by.
    fn fill_unseen_ceilings(&self, ceilings: &mut [f64], moments: &[Vec<Moment>]) -> Vec<f64> {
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
        let typical = self.runs.medians(|place| is_seen[place].then(|| ceilings[place]));
        let mut assumed = vec![1.0; tasks.len()];
        for place in (0..tasks.len()).filter(|&place| !is_seen[place]) {
            let of_job = self.jobs[place].and_then(|job| typical[job as usize]);
            let guess = of_job.map_or(ceilings[place] * UNSEEN_STRETCH, |typical| typical.max(ceilings[place]));
            assumed[place] = if of_job.is_none() { guess.min(self.limit(place)) / ceilings[place] } else { 1.0 };
            ceilings[place] = guess.min(self.limit(place));
        }
        assumed
    }
}

/// For each task, when its last parent ended as recorded.
fn recorded_inputs_done(workload: &Workload) -> Vec<f64> {
    let end_of = |edge: &Edge| workload.tasks[edge.parent as usize].recorded_end;
    let done = |task: usize| workload.parents(task).iter().map(end_of).fold(f64::NEG_INFINITY, f64::max);
    (0..workload.tasks.len()).into_par_iter().map(done).collect()
}

fn on_ample_cu(workload: &Workload, ceilings: &[f64], ready: &[f64]) -> Unthrottled {
    let (tasks, recorded_inputs) = (&workload.tasks, recorded_inputs_done(workload));
    let stretch = |(task, ceiling): (&Task, &f64)| {
        let stretch = ceiling * (task.recorded_end - task.recorded_start) / task.work;
        let is_stretched = task.work > 0.0 && stretch >= 1.0 + 1e-9;
        if is_stretched { stretch } else { 1.0 }
    };
    let stretch: Vec<f64> = tasks.par_iter().zip(ceilings).map(stretch).collect();
    let run = |place: usize, inputs_done: f64| {
        let (task, gap) = (&tasks[place], ready[place] - recorded_inputs[place]);
        let ample_ready = match task.has_submit_time {
            true if task.release.is_finite() => (task.release - task.lag_before_asking()).max(inputs_done),
            _ if gap <= workload.max_gap_seconds + 1e-6 => inputs_done + gap,
            _ => ready[place].max(inputs_done),
        };
        let start = ample_ready + task.lag;
        [ample_ready, start, start + ((task.recorded_end - task.recorded_start) / stretch[place]).max(1e-3)]
    };
    let waited = tasks.par_iter().zip(ready).map(|(task, ready)| task.recorded_start - ready - task.lag).collect();
    let Replayed { ready, start, end } = after_parents(workload, |_| 0.0, run);
    Unthrottled { ready, start, end, waited, stretch, ..Unthrottled::default() }
}
