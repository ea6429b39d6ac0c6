//! How much later than usual each task could begin, for a cause outside the cluster such as a late source.
//!
//! A delay starts at a daily job that began late although no other task held it up, and passes on to the tasks that
//! follow it. A task that is late because its parent ran long has no delay: more CU would have helped.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Attempt, LEAST_DAYS, Run};
use crate::calendar::SECOND_US;
use crate::grouped::Grouped;

/// A start within this many times its job's spread is not late.
const USUAL_SPREADS: i64 = 4;
/// A task that starts this soon after another ends may have been waiting for its CU.
const HANDOVER_US: i64 = 2 * SECOND_US;
/// The steps of so many tasks are worked out together.
const TASKS_AT_ONCE: usize = 1 << 17;

/// What is known of a task's delay before those of the earlier tasks are.
struct Step {
    task: u32,
    regular_task: u32,
    start_us: i64,
    /// Only that of a daily job, as no other passes on a delay by its timing.
    end_us: Option<i64>,
    /// How late it was for a cause of its own.
    own_us: i64,
    most_us: i64,
}

/// By attempt, as `runs` are. `edges` are pairs of places among the attempts, parent first. A task follows another if it starts less
/// than `pause_us` after that one ends.
pub fn late_starts(attempts: &[Attempt], runs: &[&Run], edges: &[(u32, u32)], pause_us: i64) -> Vec<i64> {
    let (mut has_lineage, mut order) = (vec![false; attempts.len()], Vec::from_iter(0..attempts.len() as u32));
    let (parents, ()) = rayon::join(
        || {
            edges
                .iter()
                .flat_map(|&(parent, child)| [parent, child])
                .for_each(|task| has_lineage[task as usize] = true);
            Grouped::new(attempts.len(), edges.iter().map(|&(parent, child)| (child, parent)))
        },
        || order.par_sort_by_cached_key(|&task| (attempts[task as usize].start_us, attempts[task as usize].end_us)),
    );
    let idle_us = |start_us: i64, parent: u32| start_us - attempts[parent as usize].end_us - pause_us;
    let step = |&task: &u32| {
        let (&Attempt { submit_us, start_us, end_us, .. }, run) = (&attempts[task as usize], runs[task as usize]);
        let usual_start_us = run.usual_start_us.filter(|_| run.habit.days >= LEAST_DAYS);
        let (mut own_us, mut most_us) = (0, i64::MAX);
        if let Some(usual_us) = usual_start_us.filter(|_| run.regular_task == task) {
            let late_us = start_us.min(submit_us.unwrap_or(i64::MAX)) - usual_us;
            let usual_late_us = pause_us.max(USUAL_SPREADS * run.habit.spread_us);
            // It rises from nothing to the whole, so that a small change of a start is a small change of the delay.
            (own_us, most_us) = (late_us.min(2 * (late_us - usual_late_us)), start_us - usual_us + usual_late_us);
        }
        let follows_a_parent = || parents.of(task as usize).iter().any(|&parent| idle_us(start_us, parent) < 0);
        let own_us = if own_us > 0 && !run.has_moved && !follows_a_parent() { own_us } else { 0 };
        let end_us = usual_start_us.and(Some(end_us));
        (!run.is_extra).then_some(Step { task, regular_task: run.regular_task, start_us, end_us, own_us, most_us })
    };

    // A run's stands at its regular task.
    let (mut delays_us, mut delays_by_run_us) = (vec![0; attempts.len()], vec![0; attempts.len()]);
    // Of the daily jobs' tasks so far: the largest delay among those that end at each instant.
    let mut delays_by_end_us: BTreeMap<i64, i64> = BTreeMap::new();
    let steps = order.chunks(TASKS_AT_ONCE).flat_map(|tasks| tasks.par_iter().map(step).collect::<Vec<_>>());
    for Step { task, regular_task, start_us, end_us, own_us, most_us } in steps.flatten() {
        let delayed = parents.of(task as usize).iter().filter(|&&parent| delays_us[parent as usize] > 0);
        let passed_on_us = delayed.map(|&parent| delays_us[parent as usize] - idle_us(start_us, parent).max(0));
        let mut delay_us = passed_on_us.fold(0, i64::max);
        if own_us > delay_us {
            let reach_us = match (has_lineage[task as usize], attempts[task as usize].submit_us) {
                (false, _) => Some(pause_us),
                (true, None) => Some(HANDOVER_US),
                (true, Some(_)) => None,
            };
            let just_ended = reach_us.and_then(|reach_us| {
                delays_by_end_us.range(start_us - reach_us..=start_us).map(|ended| *ended.1).max()
            });
            delay_us = delay_us.max(own_us.min(just_ended.unwrap_or(own_us)));
        }
        let of_run_us = &mut delays_by_run_us[regular_task as usize];
        *of_run_us = delay_us.min(most_us).max(*of_run_us);
        delays_us[task as usize] = *of_run_us;
        // No later task looks back as far as that.
        while delays_by_end_us
            .first_key_value()
            .is_some_and(|(end_us, _)| *end_us < start_us - pause_us.max(HANDOVER_US))
        {
            delays_by_end_us.pop_first();
        }
        if let Some(end_us) = end_us {
            let at_end_us = delays_by_end_us.entry(end_us).or_default();
            *at_end_us = delays_us[task as usize].max(*at_end_us);
        }
    }
    delays_us
}
