//! What a history proves about the CU that it ran on, whatever the scheduler did.
//!
//! Each task did its work between its recorded start and end. Serving first the task that ends first does the most
//! work that any schedule can, so what it leaves undone can't have run on that supply.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use rayon::prelude::*;

use super::BLUR_SECONDS;
use crate::replay::agenda::Agenda;
use crate::replay::{Period, Supply, Task, Workload};

/// Rounded times make this share of the work look impossible on the CU that it did run on.
const ROUNDING_SHARE: f64 = 5e-4;
/// A load is at its top within this share of it.
const TOP_WIDTH: f64 = 0.04;
/// A cluster counts as full if this share of the work ran at the top. In few days, the heaviest one alone has more.
const FULL_SHARE: f64 = 0.3;
/// A few jobs that always take the same cores also give a flat top. Only a limit stops this many mixes at one level.
const LEAST_MIXES: usize = 20;

/// The work that can't have been done.
#[derive(Debug, Clone, Copy, Default)]
pub struct Excess {
    pub share: f64,
    /// The task with the most of it, as a place in the workload.
    pub task: Option<u32>,
    /// The group whose maximum is too low, if the total is not the cause.
    pub group: Option<u32>,
}

/// The share of the work that does not fit in the total, or else in its group's maximum.
pub fn excess(workload: &Workload, supply: &Supply) -> Excess {
    let work: f64 = workload.tasks.iter().map(|task| task.work).sum();
    let undone = |group: Option<u32>| {
        let offered = Offered::new(workload, supply, |period| match group {
            Some(group) => period.total_cu.min(period.quotas[period.routes[group as usize] as usize].max_cu),
            None => period.total_cu,
        });
        let is_member = |task: &Task| group.is_none_or(|group| task.group == group);
        let undone = work_left_undone(&windows(workload, is_member), |at| offered.until(at));
        Excess { share: undone.work / work.max(f64::MIN_POSITIVE), task: undone.worst.map(|worst| worst.0), group }
    };
    let mut groups = BTreeSet::new();
    groups.extend(workload.tasks.iter().map(|task| task.group));
    let is_pooled = supply.plans.iter().flat_map(|plan| &plan.quotas).all(|quota| quota.max_cu >= supply.total_cu);
    let by_group: Vec<Excess> = groups.into_iter().filter(|_| !is_pooled).map(|group| undone(Some(group))).collect();
    let (of_total, groups_share) = (undone(None), by_group.iter().map(|excess| excess.share).sum());
    match by_group.into_iter().max_by(|one, other| one.share.total_cmp(&other.share)) {
        Some(worst) if groups_share > of_total.share => Excess { share: groups_share, ..worst },
        _ => of_total,
    }
}

/// The least constant number of CU on which the history can have run.
pub fn least_fitting_cu(workload: &Workload) -> f64 {
    least_fit(&windows(workload, |_| true), workload)
}

fn least_fit(windows: &[Window], workload: &Workload) -> f64 {
    let work: f64 = windows.iter().map(|window| window.work).sum();
    let span_seconds = workload.tasks.par_iter().map(|task| task.recorded_end + BLUR_SECONDS).reduce(|| 1.0, f64::max);
    let mut runs = apart(windows);
    // Only more CU are tried after some that are too few.
    let mut fits = |cu: f64| {
        let undone: Vec<Undone> = runs.par_iter().map(|run| work_left_undone(run, |at| cu * at)).collect();
        let fits = undone.iter().map(|undone| undone.work).sum::<f64>() <= ROUNDING_SHARE * work;
        if !fits {
            let parts =
                runs.iter().zip(undone).flat_map(|(run, undone)| undone.strained.into_iter().map(|part| &run[part]));
            runs = parts.collect();
        }
        fits
    };
    // Ample CU are quick to try, as nothing queues, so the search comes from above.
    let mean_cu = (work / span_seconds).max(f64::MIN_POSITIVE);
    let (mut too_few, mut enough) = (8.0 * mean_cu, 16.0 * mean_cu);
    while enough > 2.0 * mean_cu && fits(too_few) {
        (too_few, enough) = (if too_few > 2.0 * mean_cu { too_few / 2.0 } else { mean_cu / 2.0 }, too_few);
    }
    while enough >= 16.0 * mean_cu && !fits(enough) {
        (too_few, enough) = (enough, 2.0 * enough);
    }
    while enough - too_few > 1e-3 * enough {
        let middle = too_few.midpoint(enough);
        if fits(middle) { enough = middle } else { too_few = middle }
    }
    enough
}

/// The CU of a cluster that was plainly full: much of the work ran at one level, which many mixes of tasks reached
/// and none passed.
pub fn full_cluster_cu(workload: &Workload) -> Option<f64> {
    let windows = windows(workload, |_| true);
    let (work, top_cu): (f64, _) = (windows.iter().map(|window| window.work).sum(), least_fit(&windows, workload));
    let undone = |run: &[Window]| work_left_undone(run, |at| top_cu * (1.0 - TOP_WIDTH) * at).work;
    let undone: f64 = apart(&windows).into_par_iter().map(undone).collect::<Vec<_>>().iter().sum();
    let days = (workload.tasks.par_iter().map(|task| task.recorded_end).reduce(|| 1.0, f64::max) / 86_400.0).ceil();
    let full_share = FULL_SHARE.max(days.sqrt().recip());
    (work > 0.0 && undone >= full_share * TOP_WIDTH * work && mixes_near(workload, top_cu) >= LEAST_MIXES)
        .then_some(top_cu)
}

/// How many different mixes of tasks come near a level. A mix is known by its effective number of tasks, to a fiftieth,
/// which small tasks hardly change.
fn mixes_near(workload: &Workload, top_cu: f64) -> usize {
    let changes = workload.tasks.iter().flat_map(|task| {
        let cu = task.work / (task.recorded_end - task.recorded_start);
        [(task.recorded_start, cu), (task.recorded_end, -cu)]
    });
    let mut changes: Vec<(f64, f64)> = changes.collect();
    changes.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
    let (mut load_cu, mut squares, mut mixes) = (0.0, 0.0, HashSet::new());
    for together in changes.chunk_by(|one, next| one.0 == next.0) {
        for (_, change_cu) in together {
            load_cu += change_cu;
            squares += change_cu * change_cu.abs();
        }
        if (load_cu / top_cu - 1.0).abs() <= 2.0 * TOP_WIDTH {
            mixes.insert(((load_cu * load_cu / squares).ln() * 50.0).round() as i64);
        }
    }
    mixes.len()
}

/// Work that was done between two times.
#[derive(Clone, Copy)]
struct Window {
    task: u32,
    start: f64,
    end: f64,
    work: f64,
}

/// In order of start.
fn windows(workload: &Workload, is_member: impl Fn(&Task) -> bool) -> Vec<Window> {
    let members = (0..).zip(&workload.tasks).filter(|(_, task)| task.work != 0.0 && is_member(task));
    let window = |(task, it): (u32, &Task)| Window {
        task,
        start: it.recorded_start,
        end: it.recorded_end + BLUR_SECONDS,
        work: it.work,
    };
    let mut windows = Vec::with_capacity(workload.tasks.len());
    windows.extend(members.map(window));
    windows
}

/// Runs of windows that have no time in common.
fn apart(windows: &[Window]) -> Vec<&[Window]> {
    let mut last_end = f64::NEG_INFINITY;
    let overlaps = |one: &Window, next: &Window| {
        last_end = last_end.max(one.end);
        next.start < last_end
    };
    windows.chunk_by(overlaps).collect()
}

#[derive(Default)]
struct Undone {
    work: f64,
    /// The task that has the most of it, with how much.
    worst: Option<(u32, f64)>,
    /// The runs of windows without a pause that have any of it. On more CU, no others can.
    strained: Vec<Range<usize>>,
}

/// `offered` gives the CU-seconds on offer up to a time.
fn work_left_undone(windows: &[Window], offered: impl Fn(f64) -> f64) -> Undone {
    let mut left: Vec<f64> = windows.iter().map(|window| window.work).collect();
    let (mut waiting, mut undone) = (Agenda::default(), Undone::default());
    // Time is counted in CU-seconds on offer, so that a supply that varies needs no case of its own.
    let (mut now, mut run_start) = (0.0, 0);
    for place in 0..=windows.len() {
        let arrival = windows.get(place).map_or(f64::INFINITY, |window| offered(window.start));
        while let Some((deadline, first)) = waiting.first() {
            let left = &mut left[first as usize];
            let served = left.min((deadline.min(arrival) - now).max(0.0));
            (*left, now) = (*left - served, now + served);
            if *left > 0.0 && deadline > arrival {
                break;
            }
            waiting.pop();
        }
        if waiting.len() == 0 {
            let run = std::mem::replace(&mut run_start, place)..place;
            undone.strained.extend(left[run.clone()].iter().any(|left| *left > 0.0).then_some(run));
        }
        now = arrival;
        if let Some(window) = windows.get(place) {
            waiting.push(offered(window.end), place as u32);
        }
    }
    let unfinished =
        windows.iter().zip(&left).filter(|(_, left)| **left > 0.0).map(|(window, left)| (window.task, *left));
    Undone { work: left.iter().sum(), worst: unfinished.max_by(|one, other| one.1.total_cmp(&other.1)), ..undone }
}

/// The CU-seconds on offer since the first task's start.
struct Offered {
    /// From each time on: what was offered before it, and the CU.
    steps: Vec<(f64, f64, f64)>,
}

impl Offered {
    fn new(workload: &Workload, supply: &Supply, cu_of: impl Fn(&Period) -> f64) -> Self {
        let periods = supply.periods();
        let last_end = workload.tasks.iter().map(|task| task.recorded_end).fold(0.0, f64::max);
        let (mut steps, mut at, mut before) = (Vec::new(), 0.0, 0.0);
        while at <= last_end {
            let (period, end_us) = supply.period_at(&periods, workload.instant_us(at));
            let (cu, end) = (cu_of(&periods[period]), end_us.map_or(f64::INFINITY, |end_us| workload.seconds(end_us)));
            steps.push((at, before, cu));
            (before, at) = (before + cu * (end - at), end);
        }
        Self { steps }
    }

    fn until(&self, at: f64) -> f64 {
        let (since, before, cu) = self.steps[self.steps.partition_point(|step| step.0 <= at).saturating_sub(1)];
        before + cu * (at - since)
    }
}
