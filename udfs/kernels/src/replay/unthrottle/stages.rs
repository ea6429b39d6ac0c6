//! The rate on ample CU of a task that runs in stages, wide and then narrow, and whose width is unknown.
//!
//! Such a task loses time whenever its wide stage meets a busy cluster, even one that is not full on average. So its rate
//! is fitted by replaying it in stages, from when it was ready, until it ends when it did.

use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::saturation::Moment;
use super::{History, MOST_STRETCH};
use crate::Result;
use crate::replay::load::{Load, average_cu};
use crate::replay::{Policy, Supply, Task, Timetable, Workload};
use crate::statistics::high_median;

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
    pub(super) fn hidden_stages(&self) -> Vec<bool> {
        let is_fixed: Vec<bool> = self.runs.each().map(|places| self.holds_fixed_cores(places)).collect();
        let has_stages = |(place, task): (usize, &Task)| {
            let may_have = task.work > 0.0 && !task.is_rigid && self.most_cores[place] == f64::MAX;
            may_have
                && self.workload.is_linked(place)
                && !self.jobs[place]
                    .map_or_else(|| self.holds_fixed_cores(&[place as u32]), |job| is_fixed[job as usize])
        };
        self.workload.tasks.par_iter().enumerate().map(has_stages).collect()
    }

    /// Whether half of a job's runs average the same cores although their lengths differ, or average whole cores.
    fn holds_fixed_cores(&self, places: &[u32]) -> bool {
        let runs = || places.iter().map(|&place| &self.workload.tasks[place as usize]).filter(|task| task.work > 0.0);
        let usual_cu = high_median(runs().map(average_cu).collect()).unwrap_or_default();
        let usual = || runs().filter(|task| (average_cu(task) / usual_cu - 1.0).abs() < SAME_RATE);
        let first_work = usual().next().map_or(0.0, |task| task.work);
        let sizes_differ = usual().any(|task| (task.work / first_work - 1.0).abs() > 100.0 * SAME_RATE);
        let whole = runs().filter(|task| (average_cu(task) - average_cu(task).round()).abs() < SAME_RATE).count();
        2 * whole.max(if sizes_differ { usual().count() } else { 0 }) >= runs().count()
    }
}

/// Sets the ceilings of the tasks that have stages to their average rates on ample CU. Gives how many times that their
/// wide stages are, which are never wider than all the tasks were together. The tasks of `model` have no dependencies.
pub(super) fn fit_stages(
    model: &mut Workload,
    supply: &Supply,
    ceilings: &mut [f64],
    has_stages: &[bool],
    cancelled: &AtomicBool,
) -> Result<Vec<Option<f64>>> {
    if !has_stages.contains(&true) {
        return Ok(vec![None; has_stages.len()]);
    }
    let widest_cu = Load::of(&model.tasks).peak_cu();
    let width = |rate: f64| (widest_cu / rate).clamp(1.0, USUAL_WIDTH);
    let at_rate = |task: &Task, rate: f64| task.in_stages(rate, rate * width(rate));
    model.tasks.par_iter_mut().zip(&mut *ceilings).zip(has_stages).for_each(|((task, ceiling), has_stages)| {
        if *has_stages {
            *ceiling = average_cu(task);
            *task = at_rate(task, *ceiling);
        } else {
            task.ceiling = *ceiling;
        }
    });
    for _ in 0..FITTING_ROUNDS {
        let ends = Timetable::new(model).into_ends(supply, cancelled)?;
        let refit = |(((task, rate), end), _): (((&mut Task, &mut f64), f64), &bool)| {
            let (too_slow, least) = ((end - task.release) / (task.recorded_end - task.release), average_cu(task));
            let fitted = (*rate * too_slow).clamp(least, least * MOST_STRETCH);
            *task = at_rate(task, fitted);
            (fitted / std::mem::replace(rate, fitted) - 1.0).abs() < 1e-4
        };
        let tasks = model.tasks.par_iter_mut().zip(&mut *ceilings).zip(ends).zip(has_stages);
        if tasks.filter(|(_, has_stages)| **has_stages).map(refit).reduce(|| true, |one, other| one && other) {
            break;
        }
    }
    Ok(has_stages.iter().zip(ceilings).map(|(has_stages, rate)| has_stages.then(|| width(*rate))).collect())
}
