//! Splits each recorded wait into the time in the queue, which depends on the supply, and the scheduler's lag, which doesn't.
//!
//! The history's peak load stands in for its supply, so that a replay needs to be told nothing about that.

use super::Task;
use super::agenda::{Agenda, sortable};
use super::load::{Load, average_cu};
use super::supply::DUST;

/// With fewer tasks to go by, the whole of each wait is put down to the queue.
const LEAST_SAMPLES: usize = 3;
/// No scheduler takes longer to start a task that has room. A longer wait has a cause that the history doesn't show.
const MOST_LAG_SECONDS: f64 = 300.0;
/// A task's own lag is believed up to this many times the usual one.
const USUAL_LAGS: f64 = 4.0;
/// Below this share of the peak, a task that can run on any number of cores finds some. Average rates hide bursts.
const ROOMY_SHARE: f64 = 0.5;

/// A task whose own lag can't be told gets the usual one, or its whole wait if that is less.
pub(super) fn fit_lags(tasks: &[Task]) -> Option<Vec<f64>> {
    let load = Load::of(tasks);
    let peak_cu = load.peak_cu();
    // Rounding must not decide for a load of just that share, or the lags would change with the growth.
    let busy = load.clock_above(|_| ROOMY_SHARE * peak_cu * (1.0 - 1e3 * DUST));
    drop(load);
    let wait = |task: &Task| task.recorded_start - task.recorded_ready;
    let own_lag = |(task, room_since): (&Task, f64)| match task.is_rigid {
        _ if !task.has_submit_time => None,
        true => Some(task.recorded_start - task.recorded_ready.max(room_since)).filter(|lag| *lag >= 0.0),
        false => (busy.seconds_between(task.recorded_ready - 1.0, task.recorded_start) == 0.0).then(|| wait(task)),
    };
    let own_lags: Vec<Option<f64>> = tasks.iter().zip(room_times(tasks, peak_cu)).map(own_lag).collect();
    let mut samples: Vec<f64> = own_lags.iter().flatten().copied().filter(|lag| *lag <= MOST_LAG_SECONDS).collect();
    if samples.len() < LEAST_SAMPLES {
        return None;
    }
    samples.sort_unstable_by(f64::total_cmp);
    // Unless tasks are rigid, a burst that the load doesn't show may have made any sample longer.
    let usual = samples[(samples.len() - 1) / if tasks.iter().any(|task| task.is_rigid) { 2 } else { 4 }];
    let lag = |(task, own): (&Task, Option<f64>)| {
        own.filter(|own| *own <= USUAL_LAGS * usual).unwrap_or(usual).min(wait(task))
    };
    Some(tasks.iter().zip(own_lags).map(lag).collect())
}

/// For each task, since when its cores were free, if the tasks that started before it were served first.
fn room_times(tasks: &[Task], total_cu: f64) -> Vec<f64> {
    let mut running = Agenda::default();
    let (mut used_cu, mut room_since) = (0.0, f64::NEG_INFINITY);
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    order.sort_by_key(|&place| (sortable(tasks[place].recorded_start), sortable(tasks[place].recorded_ready)));
    let mut times = vec![room_since; tasks.len()];
    for place in order {
        used_cu += average_cu(&tasks[place]);
        while used_cu > total_cu * (1.0 + 1e3 * DUST)
            && let Some(first) = running.pop()
        {
            used_cu -= average_cu(&tasks[first as usize]);
            room_since = room_since.max(tasks[first as usize].recorded_end);
        }
        running.push(tasks[place].recorded_end, place as u32);
        times[place] = room_since;
    }
    times
}
