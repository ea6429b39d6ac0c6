//! The recorded load over time, with each task at its average rate.

use rayon::prelude::*;

use super::Task;

pub(super) struct Load {
    /// From each time on: the load.
    steps: Vec<(f64, f64)>,
}

/// How long the load was at or above a level.
pub(super) struct BusyClock {
    /// From each time on: the busy seconds before it, and whether it is busy.
    steps: Vec<(f64, f64, bool)>,
}

pub(super) fn average_cu(task: &Task) -> f64 {
    task.work / (task.recorded_end - task.recorded_start)
}

impl Load {
    pub fn of(tasks: &[Task]) -> Self {
        let changes = |task: &Task| [(task.recorded_start, average_cu(task)), (task.recorded_end, -average_cu(task))];
        let mut steps = vec![[(0.0, 0.0); 2]; tasks.len()];
        steps.par_iter_mut().zip(tasks).for_each(|(steps, task)| *steps = changes(task));
        let mut steps = steps.into_flattened();
        steps.par_sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        steps.dedup_by(|next, first| {
            first.1 += if next.0 == first.0 { next.1 } else { 0.0 };
            next.0 == first.0
        });
        (1..steps.len()).for_each(|step| steps[step].1 += steps[step - 1].1);
        Self { steps }
    }

    pub fn peak_cu(&self) -> f64 {
        self.steps.iter().map(|step| step.1).fold(0.0, f64::max)
    }

    pub fn clock_above(&self, level_cu: impl Fn(f64) -> f64) -> BusyClock {
        let mut clock = BusyClock { steps: Vec::new() };
        for (at, is_busy) in self.steps.iter().map(|&(at, load_cu)| (at, load_cu >= level_cu(at))) {
            if clock.steps.last().is_none_or(|last| last.2 != is_busy) {
                clock.steps.push((at, clock.until(at), is_busy));
            }
        }
        clock
    }
}

impl BusyClock {
    fn until(&self, at: f64) -> f64 {
        let step = self.steps[..self.steps.partition_point(|step| step.0 <= at)].last();
        step.map_or(0.0, |&(since, before, is_busy)| if is_busy { before + (at - since) } else { before })
    }

    pub fn seconds_between(&self, from: f64, to: f64) -> f64 {
        self.until(to) - self.until(from)
    }
}
