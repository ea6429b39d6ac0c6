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
        let mut changes: Vec<(f64, f64)> = tasks.iter().flat_map(changes).collect();
        changes.par_sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let steps = changes.chunk_by(|one, next| one.0 == next.0).scan(0.0, |load_cu, together| {
            *load_cu += together.iter().map(|change| change.1).sum::<f64>();
            Some((together[0].0, *load_cu))
        });
        Self { steps: steps.collect() }
    }

    pub fn peak_cu(&self) -> f64 {
        self.steps.iter().map(|step| step.1).fold(0.0, f64::max)
    }

    pub fn clock_above(&self, level_cu: impl Fn(f64) -> f64) -> BusyClock {
        let mut clock = BusyClock { steps: Vec::with_capacity(self.steps.len()) };
        for &(at, load_cu) in &self.steps {
            clock.steps.push((at, clock.until(at), load_cu >= level_cu(at)));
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
