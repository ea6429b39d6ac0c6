//! The least total that is on time.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::suspects::Suspects;
use super::{Deadlines, Late};
use crate::Result;
use crate::replay::Supply;

/// Past this, what keeps a task late is not the total.
const MOST_CU: u64 = 1 << 40;
/// So few numbers are bisected as quickly as they are searched in any other way.
const QUICK_RANGE: u64 = 1000;
/// A total must also pass when it is raised by each whole percentage up to this.
const STEADY_PERCENT: u64 = 20;
/// The days that set the total are tried on each of those. The others are tried on as many as replay this many tasks.
const STEADY_BUDGET_TASKS: usize = 2_000_000;

#[derive(Debug, Clone, Copy)]
pub struct LeastCapacity {
    /// None if no total is enough.
    pub total_cu: Option<u64>,
    pub late_days: usize,
    /// The latest task of the days that one CU fewer makes late, or on the largest total if none is enough.
    pub binding: Option<Late>,
}

/// A total that passes, as do those a little above it, while one CU fewer fails.
pub fn least_capacity(deadlines: &Deadlines, supply: &Supply, late_days_allowed: usize) -> Result<LeastCapacity> {
    let supply_of = |total: u64| supply.scaled_to(total as f64);
    let late = |total: u64| deadlines.late_on(&supply_of(total));
    let work: f64 = (0..deadlines.timetable.parts()).map(|part| deadlines.timetable.work_of(part)).sum();
    let span = deadlines.timetable.unlimited.end.iter().copied().filter(|end| end.is_finite()).fold(1.0, f64::max);
    let mut suspects = Suspects::new(deadlines, late_days_allowed);
    loop {
        let least = least_confirmed(&mut suspects, 0, (work / span) as u64, supply_of)?;
        let total_cu = least.map_or(Ok(None), |total| steady_from(&mut suspects, total, supply_of))?;
        let below = late(total_cu.map_or(MOST_CU, |total| total - 1))?;
        let late_days = match total_cu {
            Some(_) if late_days_allowed == 0 => HashSet::new(),
            Some(total) => Late::days(&late(total)?),
            None => Late::days(&below),
        };
        if Late::days(&below).len() > late_days_allowed || suspects.are_all() {
            let binding =
                Late::worst(below.into_iter().filter(|late| total_cu.is_none() || !late_days.contains(&late.day)));
            return Ok(LeastCapacity { total_cu, late_days: late_days.len(), binding });
        }
        // A day that is late alone may be on time after a backlog, which changes who comes first.
        suspects.add_all();
    }
}

/// The least total that passes, to about a hundredth of `near_cu`, where it is expected. None if no total is enough.
pub fn rough_capacity(
    deadlines: &Deadlines,
    supply: &Supply,
    late_days_allowed: usize,
    near_cu: u64,
) -> Result<Option<u64>> {
    let (step_cu, mut suspects) = ((near_cu / 100).max(1), Suspects::new(deadlines, late_days_allowed));
    let supply_of = |steps: u64| supply.scaled_to((steps * step_cu) as f64);
    Ok(least_confirmed(&mut suspects, 0, near_cu / step_cu, supply_of)?.map(|steps| steps * step_cu))
}

/// More CU can make a task later, by letting others get ahead of it. A total that passes below one that fails is luck,
/// which a lighter night would undo, so this goes on from a `total` that passes, past each failure that it finds a little above.
pub(super) fn steady_from(
    suspects: &mut Suspects,
    mut total: u64,
    supply_of: impl Fn(u64) -> Supply + Sync,
) -> Result<Option<u64>> {
    let stride = (suspects.deadlines.workload.tasks.len() * STEADY_PERCENT as usize).div_ceil(STEADY_BUDGET_TASKS);
    loop {
        let mut above: Vec<u64> = (1..=STEADY_PERCENT).map(|percent| total + (total * percent).div_ceil(100)).collect();
        above.dedup();
        let mut passed = above.par_iter().map(|&total| suspects.pass(&supply_of(total))).collect::<Result<Vec<_>>>()?;
        if !suspects.are_all() && !passed.contains(&false) {
            let supplies: Vec<Supply> = above.iter().step_by(stride).map(|&total| supply_of(total)).collect();
            passed.iter_mut().step_by(stride).zip(suspects.confirm_each(&supplies)?).for_each(|(old, new)| *old = new);
        }
        let Some(last) = passed.iter().rposition(|passed| !passed) else { return Ok(Some(total)) };
        let (failing, guess) = (above[last], above.get(last + 1).copied().unwrap_or(above[last] + 1));
        let next = (failing < MOST_CU).then(|| least_confirmed(suspects, failing, guess, &supply_of)).transpose()?;
        let Some(next) = next.flatten() else { return Ok(None) };
        total = next;
    }
}

/// The least number whose supply is on time on all days.
fn least_confirmed(
    suspects: &mut Suspects,
    mut failing: u64,
    mut guess: u64,
    supply_of: impl Fn(u64) -> Supply + Sync,
) -> Result<Option<u64>> {
    while let Some(found) = least_passing(failing, guess, |number| suspects.pass(&supply_of(number)))? {
        if suspects.confirm(&supply_of(found))? {
            return Ok(Some(found));
        }
        if found >= MOST_CU {
            break;
        }
        (failing, guess) = (found, found + found / 8);
    }
    Ok(None)
}

/// As `least_passing`, for an answer that is expected just below `guess`.
pub(super) fn least_near(
    mut failing: u64,
    guess: u64,
    passes: impl Fn(u64) -> Result<bool> + Sync,
) -> Result<Option<u64>> {
    if guess <= failing + QUICK_RANGE || !passes(guess)? {
        return least_passing(failing, guess, passes);
    }
    let (mut passing, mut step) = (guess, 1);
    while passing > failing + step {
        if passes(passing - step)? { (passing, step) = (passing - step, 8 * step) } else { failing = passing - step }
    }
    bisect(failing, passing, passes).map(Some)
}

/// Doubles from `guess` until a number passes, then bisects down towards `failing`, which is never tried.
pub(super) fn least_passing(
    mut failing: u64,
    guess: u64,
    passes: impl Fn(u64) -> Result<bool> + Sync,
) -> Result<Option<u64>> {
    let mut passing = guess.clamp(failing + 1, MOST_CU);
    while !passes(passing)? {
        if passing >= MOST_CU {
            return Ok(None);
        }
        (failing, passing) = (passing, passing * 2);
    }
    bisect(failing, passing, passes).map(Some)
}

fn bisect(mut failing: u64, mut passing: u64, passes: impl Fn(u64) -> Result<bool> + Sync) -> Result<u64> {
    while passing - failing > 1 {
        let middle = failing.midpoint(passing);
        // An idle thread tries the next number, in case this one fails. The result is the same without it.
        let (next, is_known) = (middle.midpoint(passing), AtomicBool::new(false));
        let (passed, next_passed) = rayon::join(
            || passes(middle).inspect(|_| is_known.store(true, Ordering::Relaxed)),
            || (next > middle && !is_known.load(Ordering::Relaxed)).then(|| passes(next)).transpose(),
        );
        (failing, passing) = match (passed?, next_passed?) {
            (true, _) => (failing, middle),
            (false, None) => (middle, passing),
            (false, Some(true)) => (middle, next),
            (false, Some(false)) => (next, passing),
        };
    }
    Ok(passing)
}
