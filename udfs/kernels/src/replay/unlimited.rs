//! When tasks run if they wait for nothing but their parents.

use rayon::prelude::*;

use super::{Edge, HORIZON_SECONDS, Replayed, Workload};

/// Fewer are not worth a thread.
const LEAST_SLICE_TASKS: usize = 1000;

pub fn on_unlimited_cu(workload: &Workload) -> Replayed {
    let run = |place: usize, inputs_done: f64| {
        let task = &workload.tasks[place];
        let ready = task.release.max(inputs_done);
        let start = if task.work > 0.0 && task.ceiling <= 0.0 { f64::INFINITY } else { ready.max(0.0) };
        let last_stage_seconds = task.last_stage().map_or(0.0, |stage| stage.work / stage.ceiling);
        let end = match task.work > 0.0 {
            true => start + task.first_work() / task.ceiling + last_stage_seconds,
            false => ready + (task.recorded_end - task.recorded_start),
        };
        [ready, start, if end <= HORIZON_SECONDS { end } else { f64::INFINITY }]
    };
    after_parents(workload, |edge| edge.lag, run)
}

/// `run` gives a task's ready time, start and end from the last of its parents' ends, each with its edge's `lag`.
///
/// Parents come before their children, so each thread goes once through a slice of the tasks. It leaves for later the few
/// that follow a task of an earlier slice.
pub(super) fn after_parents(
    workload: &Workload,
    lag: impl Fn(&Edge) -> f64 + Sync,
    run: impl Fn(usize, f64) -> [f64; 3] + Sync,
) -> Replayed {
    // `ends` begin with that of the task `first`, and are NaN where they are not known yet.
    let times_of = |place: usize, first: usize, ends: &[f64]| {
        let input = |edge: &Edge| Some(ends[(edge.parent as usize).checked_sub(first)?] + lag(edge));
        let later = |last: f64, edge: &Edge| input(edge).filter(|at| !at.is_nan()).map(|at| last.max(at));
        workload.parents(place).iter().try_fold(f64::NEG_INFINITY, later).map_or([f64::NAN; 3], |done| run(place, done))
    };
    let count = workload.tasks.len();
    let [mut ready, mut start, mut end] = [(); 3].map(|()| rayon::iter::repeat_n(f64::NAN, count).collect::<Vec<_>>());
    let length = count.div_ceil(rayon::current_num_threads()).max(LEAST_SLICE_TASKS);
    let slices = (ready.par_chunks_mut(length), start.par_chunks_mut(length), end.par_chunks_mut(length));
    slices.into_par_iter().enumerate().for_each(|(slice, (ready, start, end))| {
        for own in 0..end.len() {
            [ready[own], start[own], end[own]] = times_of(slice * length + own, slice * length, end);
        }
    });
    for place in 0..count {
        if end[place].is_nan() {
            [ready[place], start[place], end[place]] = times_of(place, 0, &end);
        }
    }
    Replayed { ready, start, end }
}
