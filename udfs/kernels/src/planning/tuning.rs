//! Improves a plan's minimums and maximums by replaying small changes to it.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::suspects::Suspects;
use super::{Deadlines, Late, Verdict};
use crate::Result;
use crate::replay::{Quota, Supply};

/// The search's budget, in tasks replayed. It depends on the input alone, so the result is the same on any machine.
const BUDGET_TASKS: usize = 20_000_000;
const LEAST_REPLAYS: usize = 40;
const MOST_REPLAYS: usize = 1500;
/// A change is first tried on the worst days, up to this many tasks.
const FIRST_TRY_TASKS: usize = 200_000;

/// For a group other than the default one, in whole CU. A start outside them may stay there.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub least_min_cu: f64,
    pub most_min_cu: f64,
    pub least_max_cu: f64,
}

/// The first plan's quotas, with the verdicts before and after. The result is worse by no measure,
/// and nothing changes unless that makes a task less late: a maximum protects the other groups.
pub fn tune_quotas(deadlines: &Deadlines, supply: &Supply, bounds: Bounds) -> Result<(Vec<Quota>, Verdict, Verdict)> {
    let supply_of = |quotas: &[Quota]| {
        let mut supply = supply.clone();
        supply.plans[0].quotas = quotas.to_vec();
        supply
    };
    let mut quotas = supply.plans[0].quotas.clone();
    let mut late = deadlines.late_on(supply)?;
    let before = Verdict::of(&late);
    let score = |verdict: &Verdict| (verdict.late_days, verdict.late_tasks, (verdict.late_seconds * 1e3).round());
    let is_no_worse = |verdict: &Verdict| {
        verdict.late_tasks <= before.late_tasks
            && verdict.worst_late_seconds <= before.worst_late_seconds
            && verdict.late_seconds <= before.late_seconds
    };
    // Where the worst days are only some of the late ones, a try must also beat the present verdict on them.
    let worst_days = |late: &[Late], quotas: &[Quota]| -> Result<(Suspects, Option<Verdict>)> {
        let days = Suspects::with_late(deadlines, late, FIRST_TRY_TASKS);
        let verdict = (!days.has_all(late)).then(|| days.verdict(&supply_of(quotas))).transpose()?;
        Ok((days, verdict.filter(|verdict| verdict.late_tasks > 0)))
    };
    let (mut best, (mut late_days, mut to_beat)) = (before, worst_days(&late, &quotas)?);
    let mut replays_left = (BUDGET_TASKS / deadlines.workload.tasks.len().max(1)).clamp(LEAST_REPLAYS, MOST_REPLAYS);
    let mut step_cu = (supply.total_cu / 4.0).ceil();
    while best.late_tasks > 0 && replays_left > 0 {
        let mut tries = neighbours(&quotas, step_cu, supply.total_cu, bounds);
        tries.truncate(replays_left);
        replays_left -= tries.len();
        let least = tries.par_iter().map(|quotas| late_days.verdict(&supply_of(quotas)));
        let mut tries: Vec<(Verdict, &Vec<Quota>)> =
            least.collect::<Result<Vec<_>>>()?.into_iter().zip(&tries).collect();
        // The other days are replayed only for a try that is better on these.
        tries.sort_by(|one, other| score(&one.0).partial_cmp(&score(&other.0)).unwrap_or(Ordering::Equal));
        let score_before = score(&best);
        for (least, tried) in tries {
            let is_better = |verdict: &Verdict| is_no_worse(verdict) && score(verdict) < score(&best);
            if is_better(&least) && to_beat.is_none_or(|verdict| score(&least) < score(&verdict)) {
                let tried_late = deadlines.late_on(&supply_of(tried))?;
                let verdict = Verdict::of(&tried_late);
                if is_better(&verdict) {
                    (quotas, best, late, to_beat) = (tried.clone(), verdict, tried_late, to_beat.and(Some(least)));
                }
            }
        }
        match score(&best) < score_before {
            true if to_beat.is_some() => (late_days, to_beat) = worst_days(&late, &quotas)?,
            true => {}
            false if step_cu > 1.0 => step_cu = (step_cu / 2.0).floor(),
            false => break,
        }
    }
    Ok((quotas, before, best))
}

/// Each maximum up or down, and a part of the minimums moved between two groups.
fn neighbours(quotas: &[Quota], step_cu: f64, total_cu: f64, bounds: Bounds) -> Vec<Vec<Quota>> {
    let least_min_cu = |group: usize| if group == 0 { 1.0 } else { bounds.least_min_cu };
    let most_min_cu = |group: usize| if group == 0 { total_cu } else { bounds.most_min_cu }.min(quotas[group].max_cu);
    let mut found = Vec::new();
    let mut add = |change: &dyn Fn(&mut [Quota])| {
        let mut changed = quotas.to_vec();
        change(&mut changed);
        found.extend((changed != quotas).then_some(changed));
    };
    add(&|all| all.iter_mut().for_each(|quota| quota.max_cu = (quota.max_cu + step_cu).min(total_cu)));
    // The platform keeps the default group's maximum at the whole purchase.
    for (group, quota) in quotas.iter().enumerate().skip(1) {
        add(&|all| all[group].max_cu = (quota.max_cu + step_cu).min(total_cu));
        add(&|all| {
            all[group].max_cu = (quota.max_cu - step_cu).max(bounds.least_max_cu.max(quota.min_cu)).min(quota.max_cu)
        });
    }
    for (to, from) in (0..quotas.len()).flat_map(|to| (0..quotas.len()).map(move |from| (to, from))) {
        let moved_cu = step_cu.min(quotas[from].min_cu - least_min_cu(from)).min(most_min_cu(to) - quotas[to].min_cu);
        if to != from && moved_cu >= 1.0 {
            add(&|all| (all[to].min_cu, all[from].min_cu) = (all[to].min_cu + moved_cu, all[from].min_cu - moved_cu));
        }
    }
    found
}
