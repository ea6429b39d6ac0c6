//! How fast each job runs on ample CU, as learnt from some of its runs, to predict others by.

use rayon::prelude::*;

use super::{Task, Workload};
use crate::grouped::Grouped;
use crate::statistics::high_median;

/// A run on ample CU.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub job: u32,
    pub work: f64,
    pub seconds: f64,
}

pub struct JobSpeeds {
    /// A run's duration grows as this power of its work: 0 if jobs get wider, and 1 if they get longer.
    exponent: f64,
    /// By job: the duration of one unit of work.
    unit_seconds: Vec<Option<f64>>,
}

impl JobSpeeds {
    /// The exponent is common to all jobs, as one job has too few runs to show its own.
    pub fn fitted(samples: &[Sample]) -> Self {
        let by_job = Grouped::places(samples.iter().map(|sample| (sample.work > 0.0).then_some(sample.job)));
        let logs = |runs: &[u32]| -> Vec<(f64, f64)> {
            runs.iter().map(|&run| &samples[run as usize]).map(|run| (run.work.ln(), run.seconds.ln())).collect()
        };
        let slopes = |runs: &[u32]| -> Vec<f64> {
            let logs = logs(runs);
            let pairs = logs.windows(2).filter(|pair| (pair[1].0 - pair[0].0).abs() > 0.02);
            pairs.map(|pair| (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0)).collect()
        };
        let exponent = high_median(by_job.each().flat_map_iter(slopes).collect()).unwrap_or(1.0).clamp(0.0, 1.0);
        let unit_seconds =
            |runs: &[u32]| high_median(logs(runs).iter().map(|run| (run.1 - exponent * run.0).exp()).collect());
        Self { exponent, unit_seconds: by_job.each().map(unit_seconds).collect() }
    }

    pub fn seconds(&self, job: u32, work: f64) -> Option<f64> {
        Some((*self.unit_seconds.get(job as usize)?)? * work.powf(self.exponent))
    }
}

impl Workload {
    /// Has some tasks take other durations on ample CU, and the scheduler's usual lag of the others. A rigid one keeps its
    /// duration.
    pub fn retime(&mut self, seconds: &[Option<f64>]) {
        let others = self.tasks.iter().zip(seconds).filter(|(task, seconds)| task.has_submit_time && seconds.is_none());
        let usual_lag = high_median(others.map(|(task, _)| task.lag).collect()).unwrap_or(0.0);
        self.change_tasks(|place, task| {
            let Some(seconds) = seconds[place] else { return *task };
            let speedup = (task.recorded_end - task.recorded_start) / seconds;
            let wide_cores = if task.is_width_known { task.ceiling } else { task.ceiling * speedup };
            let timed = if task.is_rigid { *task } else { task.in_stages(task.work / seconds, wide_cores) };
            Task { lag: if task.has_submit_time { usual_lag } else { 0.0 }, ..timed }
        });
    }
}
