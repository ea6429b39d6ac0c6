//! How much later than usual each task could begin, for a cause outside the cluster such as a late source.
//!
//! A delay starts at a daily job that began late although no other task held it up, and passes on to the tasks that
//! follow it. A task that is late because its parent ran long has no delay: more CU would have helped.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Attempt, LEAST_DAYS, Run};
use crate::calendar::SECOND_US;

/// A start within this many times its job's spread is not late.
const USUAL_SPREADS: i64 = 4;
/// A task that starts this soon after another ends may have been waiting for its CU.
const HANDOVER_US: i64 = 2 * SECOND_US;

/// By attempt. A task follows another if it starts less than `pause_us` after that one ends.
pub(super) fn late_starts(attempts: &[Attempt], runs: &[Run], edges: &[(u32, u32)], pause_us: i64) -> Vec<i64> {
    let mut run_of = vec![0; attempts.len()];
    for (place, run) in runs.iter().enumerate() {
        run.tasks.iter().for_each(|&task| run_of[task as usize] = place);
    }
    let mut has_lineage = vec![false; attempts.len()];
    let mut by_child: Vec<(u32, u32)> = edges.iter().map(|&(parent, child)| (child, parent)).collect();
    by_child.par_sort_unstable();
    let mut first_edges = vec![0; attempts.len() + 1];
    by_child.iter().for_each(|edge| first_edges[edge.0 as usize + 1] += 1);
    (1..first_edges.len()).for_each(|task| first_edges[task] += first_edges[task - 1]);
    by_child.iter().flat_map(|&(child, parent)| [child, parent]).for_each(|task| has_lineage[task as usize] = true);
    let mut order: Vec<u32> = (0..attempts.len() as u32).collect();
    order.par_sort_by_cached_key(|&task| (attempts[task as usize].start_us, attempts[task as usize].end_us));

    let mut delays_us = vec![0; attempts.len()];
    let mut delays_by_run_us = vec![0; runs.len()];
    // Of the daily jobs' tasks so far: the largest delay among those that end at each instant.
    let mut delays_by_end_us: BTreeMap<i64, i64> = BTreeMap::new();
    for task in order {
        let (attempt, run) = (&attempts[task as usize], &runs[run_of[task as usize]]);
        if run.is_extra {
            continue;
        }
        let parents = &by_child[first_edges[task as usize]..first_edges[task as usize + 1]];
        let (mut delay_us, mut follows_a_parent) = (0, false);
        for &(_, parent) in parents {
            let idle_us = attempt.start_us - attempts[parent as usize].end_us - pause_us;
            delay_us = delay_us.max(delays_us[parent as usize] - idle_us.max(0));
            follows_a_parent |= idle_us < 0;
        }
        let begins_the_day = run.regular == run_of[task as usize] && run.tasks[0] == task;
        let usual_start_us = run.usual_start_us.filter(|_| run.habit.days >= LEAST_DAYS);
        if let Some(usual_us) = usual_start_us.filter(|_| begins_the_day) {
            let late_us = attempt.start_us.min(attempt.submit_us.unwrap_or(i64::MAX)) - usual_us;
            let usual_late_us = pause_us.max(USUAL_SPREADS * run.habit.spread_us);
            // It rises from nothing to the whole, so that a small change of a start is a small change of the delay.
            let own_us = late_us.min(2 * (late_us - usual_late_us));
            if own_us > delay_us && !follows_a_parent && !run.has_moved {
                let reach_us = match (has_lineage[task as usize], attempt.submit_us) {
                    (false, _) => Some(pause_us),
                    (true, None) => Some(HANDOVER_US),
                    (true, Some(_)) => None,
                };
                let just_ended = reach_us.and_then(|reach_us| {
                    delays_by_end_us.range(attempt.start_us - reach_us..=attempt.start_us).map(|ended| *ended.1).max()
                });
                delay_us = delay_us.max(own_us.min(just_ended.unwrap_or(own_us)));
            }
            delay_us = delay_us.min(attempt.start_us - usual_us + usual_late_us);
        }
        let of_run_us = &mut delays_by_run_us[run.regular];
        *of_run_us = delay_us.max(*of_run_us);
        delays_us[task as usize] = *of_run_us;
        // No later task looks back as far as that.
        while delays_by_end_us
            .first_key_value()
            .is_some_and(|(end_us, _)| *end_us < attempt.start_us - pause_us.max(HANDOVER_US))
        {
            delays_by_end_us.pop_first();
        }
        if usual_start_us.is_some() {
            let at_end_us = delays_by_end_us.entry(attempt.end_us).or_default();
            *at_end_us = delays_us[task as usize].max(*at_end_us);
        }
    }
    delays_us
}
