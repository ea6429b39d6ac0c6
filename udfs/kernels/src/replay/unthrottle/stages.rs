//! The rate on ample CU of a task that runs in stages, wide and then narrow, and whose width is unknown.
//!
//! Such a task loses time whenever its wide stage meets a busy cluster, even one that is not full on average. So its rate
//! is fitted by replaying it in stages, from when it was ready, until it ends when it did.

use std::collections::HashMap;

use rayon::prelude::*;

use super::saturation::Moment;
use super::{History, MOST_STRETCH, median};
use crate::Result;
use crate::replay::load::{Load, average_cu};
use crate::replay::{Policy, Timetable};

/// A wide stage is this many times its task's average. It is fitted to the stages of real jobs.
const USUAL_WIDTH: f64 = 5.0;
const FITTING_ROUNDS: usize = 12;
/// Average rates this close are the same.
const SAME_RATE: f64 = 1e-4;
/// In a cluster that is steadily full, there are at least this many moments for each lull.
const MOMENTS_A_LULL: usize = 20;
/// A large cluster has many moments in the minute that its load touches the top, which shows nothing about stages.
const LEAST_FULL_SHARE: f64 = 0.02;
/// Under `fair`, constant rates that are right account for all the work but this share. Under `fifo` they fit more loosely.
const FAIR_MISFIT: f64 = 0.0015;

impl History<'_> {
    /// Whether, at constant rates, the cluster was full at times and then seldom ceased to be. `done` is by those rates.
    pub(super) fn is_steadily_full(&self, groups: &[Vec<Moment>], done: &[f64]) -> bool {
        let moments = || groups.iter().flatten();
        let pairs = groups.iter().flat_map(|moments| moments.windows(2));
        let full_seconds: f64 = pairs.clone().filter(|pair| pair[0].is_full).map(|pair| pair[1].at - pair[0].at).sum();
        let lulls = pairs.filter(|pair| pair[0].is_full && !pair[1].is_full).count();
        let works = || self.workload.tasks.iter().map(|task| task.work);
        let misfit = works().zip(done).map(|(work, done)| (work - done).abs()).sum::<f64>() / works().sum::<f64>();
        full_seconds * self.supply.total_cu >= LEAST_FULL_SHARE * works().sum::<f64>()
            && (1..=moments().count() / MOMENTS_A_LULL).contains(&lulls)
            && (misfit <= FAIR_MISFIT || moments().all(|moment| moment.policy != Policy::Fair))
    }

    /// Which tasks of unknown width are taken to have stages: the steps of a pipeline, unless their job holds fixed cores.
    pub(super) fn hidden_stages(&self, widths: &[f64]) -> Vec<bool> {
        let tasks = &self.workload.tasks;
        let mut runs: HashMap<(Option<u32>, usize), Vec<usize>> = HashMap::new();
        for place in (0..tasks.len()).filter(|&place| tasks[place].work > 0.0) {
            runs.entry((self.jobs[place], if self.jobs[place].is_some() { 0 } else { place })).or_default().push(place);
        }
        let mut has_stages = vec![false; tasks.len()];
        for place in runs.into_values().filter(|places| !self.holds_fixed_cores(places)).flatten() {
            let is_linked = tasks[place].parents > 0 || !self.workload.children(place).is_empty();
            has_stages[place] = is_linked && !tasks[place].is_rigid && widths[place] == f64::MAX;
        }
        has_stages
    }

    /// Whether half of a job's runs average the same cores although their lengths differ, or average whole cores.
    fn holds_fixed_cores(&self, places: &[usize]) -> bool {
        let runs = || places.iter().map(|&place| &self.workload.tasks[place]);
        let usual_cu = median(runs().map(average_cu).collect()).unwrap_or_default();
        let usual = || runs().filter(|task| (average_cu(task) / usual_cu - 1.0).abs() < SAME_RATE);
        let first_work = usual().next().map_or(0.0, |task| task.work);
        let sizes_differ = usual().any(|task| (task.work / first_work - 1.0).abs() > 100.0 * SAME_RATE);
        let whole = runs().filter(|task| (average_cu(task) - average_cu(task).round()).abs() < SAME_RATE).count();
        2 * whole.max(if sizes_differ { usual().count() } else { 0 }) >= places.len()
    }

    /// Sets the ceilings of the tasks that have stages to their average rates on ample CU. Gives how many times that their
    /// wide stages are, which are never wider than all the tasks were together.
    pub(super) fn fit_stages(
        &self,
        ceilings: &mut [f64],
        has_stages: &[bool],
        ready: &[f64],
    ) -> Result<Vec<Option<f64>>> {
        let tasks = &self.workload.tasks;
        let staged: Vec<usize> = (0..tasks.len()).filter(|&place| has_stages[place]).collect();
        if staged.is_empty() {
            return Ok(vec![None; tasks.len()]);
        }
        let widest_cu = Load::of(tasks).peak_cu();
        let width = |rate: f64| (widest_cu / rate).clamp(1.0, USUAL_WIDTH);
        let mut model =
            self.workload.released_at(tasks.iter().zip(ready).map(|(task, at)| at + task.lag_before_asking()));
        model.tasks.iter_mut().zip(&*ceilings).for_each(|(task, ceiling)| task.ceiling = *ceiling);
        staged.iter().for_each(|&place| ceilings[place] = average_cu(&tasks[place]));
        for _ in 0..FITTING_ROUNDS {
            let rates =
                model.tasks.par_iter_mut().zip(&*ceilings).zip(has_stages).filter(|(_, has_stages)| **has_stages);
            rates.for_each(|((task, &rate), _)| *task = task.in_stages(rate, rate * width(rate)));
            let replayed = Timetable::new(&model).replay(self.supply, self.cancelled)?;
            let refit = |(place, ceiling): (usize, &mut f64)| {
                let (task, least) = (&model.tasks[place], average_cu(&model.tasks[place]));
                let too_slow = (replayed.end[place] - task.release) / (task.recorded_end - task.release);
                let fitted = (*ceiling * too_slow).clamp(least, least * MOST_STRETCH);
                (fitted / std::mem::replace(ceiling, fitted) - 1.0).abs() < 1e-4
            };
            let refits = ceilings.par_iter_mut().enumerate().filter(|(place, _)| has_stages[*place]).map(refit);
            let is_settled = refits.reduce(|| true, |one, other| one && other);
            if is_settled {
                break;
            }
        }
        Ok(has_stages.iter().zip(ceilings).map(|(has_stages, rate)| has_stages.then(|| width(*rate))).collect())
    }
}
