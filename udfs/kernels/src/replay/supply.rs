//! The CU on offer: a total, its split among groups by time of day, and elastic CU.

use std::sync::Arc;

use crate::calendar::Zone;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Fifo,
    Fair,
    /// As `Fifo`, but a rigid task may pass one that doesn't fit, if it does not delay that one.
    Backfill,
    /// As `Backfill`, but only if it ends before that one could start. Slurm does so, as it reserves whole nodes.
    StrictBackfill,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quota {
    pub min_cu: f64,
    /// Infinite for a default group that is not listed.
    pub max_cu: f64,
    pub is_exclusive: bool,
    /// Its part in the elastic CU, against the other groups'. Where no group has one, the minimums are the parts.
    pub elastic_weight: Option<f64>,
    pub policy: Policy,
}

/// The groups in force from a time of day.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub from_time_us: i64,
    /// The first is the default group, which also holds what the minimums leave of the total.
    pub quotas: Vec<Quota>,
    /// For each group of tasks, its place in `quotas`.
    pub routes: Vec<u32>,
}

impl Plan {
    /// Every group in one pool.
    pub fn pooled(groups: usize, policy: Policy) -> Self {
        Self {
            from_time_us: 0,
            quotas: vec![Quota {
                min_cu: 0.0,
                max_cu: f64::INFINITY,
                is_exclusive: false,
                elastic_weight: None,
                policy,
            }],
            routes: vec![0; groups],
        }
    }
}

#[derive(Debug, Clone)]
pub struct Supply {
    pub zone: Arc<dyn Zone>,
    pub total_cu: f64,
    /// In order of time, and at least one.
    pub plans: Vec<Plan>,
    /// Extra CU from each time of day, in order of time.
    pub elastic: Vec<(i64, f64)>,
}

/// A part of the day in which nothing about the supply changes.
pub struct Period<'a> {
    pub from_time_us: i64,
    pub total_cu: f64,
    /// A place among the supply's plans.
    pub plan: usize,
    /// Each minimum and maximum includes the group's elastic CU.
    pub quotas: Vec<Quota>,
    pub elastic_cu: Vec<f64>,
    pub routes: &'a [u32],
}

impl Supply {
    /// The same split of another total. A whole total is split into whole CU, as a platform would take it, and the
    /// default group gets what the rounding leaves.
    pub fn scaled_to(&self, total_cu: f64) -> Self {
        let mut scaled = Self { total_cu, ..self.clone() };
        if total_cu == self.total_cu {
            return scaled;
        }
        let scale = |cu: f64| if cu.is_finite() && cu > 0.0 { cu * total_cu / self.total_cu } else { cu };
        let whole = |cu: f64| if cu > 0.0 { (cu * (1.0 + DUST)).floor().max(1.0) } else { cu };
        for Plan { quotas, .. } in &mut scaled.plans {
            quotas
                .iter_mut()
                .for_each(|quota| (quota.min_cu, quota.max_cu) = (scale(quota.min_cu), scale(quota.max_cu)));
            let others_cu: f64 = quotas[1..].iter().map(|quota| whole(quota.min_cu)).sum();
            if total_cu.fract() == 0.0 && others_cu <= total_cu {
                quotas
                    .iter_mut()
                    .for_each(|quota| (quota.min_cu, quota.max_cu) = (whole(quota.min_cu), whole(quota.max_cu)));
                quotas[0].min_cu = quotas[0].min_cu.min(total_cu - others_cu);
            }
        }
        scaled
    }

    pub fn unlimited(&self) -> Self {
        let plans = vec![Plan::pooled(self.plans[0].routes.len(), Policy::Fifo)];
        Self { zone: Arc::clone(&self.zone), total_cu: f64::INFINITY, plans, elastic: Vec::new() }
    }

    pub fn periods(&self) -> Vec<Period<'_>> {
        let mut times: Vec<i64> =
            self.plans.iter().map(|plan| plan.from_time_us).chain(self.elastic.iter().map(|step| step.0)).collect();
        times.sort_unstable();
        times.dedup();
        let period = |from_time_us: i64| {
            // Before a day's first entry, the last of the day before still holds.
            let plan =
                self.plans.iter().rposition(|plan| plan.from_time_us <= from_time_us).unwrap_or(self.plans.len() - 1);
            let added_cu = self
                .elastic
                .iter()
                .rfind(|step| step.0 <= from_time_us)
                .or(self.elastic.last())
                .map_or(0.0, |step| step.1);
            let mut quotas = self.plans[plan].quotas.clone();
            let unassigned_cu = self.total_cu - quotas.iter().map(|quota| quota.min_cu).sum::<f64>();
            quotas[0].min_cu += if unassigned_cu > self.total_cu * DUST { unassigned_cu } else { 0.0 };
            let elastic_cu = split_elastic(added_cu, &quotas);
            for (quota, cu) in quotas.iter_mut().zip(&elastic_cu) {
                (quota.min_cu, quota.max_cu) = (quota.min_cu + cu, quota.max_cu + cu);
            }
            let (total_cu, routes) = (self.total_cu + added_cu, &self.plans[plan].routes);
            Period { from_time_us, total_cu, plan, quotas, elastic_cu, routes }
        };
        let mut periods: Vec<Period> = times.into_iter().map(period).collect();
        periods.dedup_by(|next, last| (next.plan, next.total_cu) == (last.plan, last.total_cu));
        periods
    }

    /// The period in force at an instant, and when it ends.
    pub(super) fn period_at(&self, periods: &[Period], instant_us: i64) -> (usize, Option<i64>) {
        if periods.len() == 1 {
            return (0, None);
        }
        // Going backwards, so that a time that the clock skipped can't outlast the one after it.
        let today = self.zone.day(instant_us);
        let mut end_us = i64::MAX;
        for day in (today - 2..=today + 1).rev() {
            for (place, period) in periods.iter().enumerate().rev() {
                let start_us = self.zone.at(day, period.from_time_us);
                if start_us <= instant_us {
                    return (place, Some(end_us));
                }
                end_us = end_us.min(start_us);
            }
        }
        (0, Some(end_us))
    }

    /// The CU-seconds on offer between two instants.
    pub(crate) fn cu_seconds(&self, mut from_us: i64, to_us: i64) -> f64 {
        let periods = self.periods();
        let mut offered = 0.0;
        while from_us < to_us {
            let (place, end_us) = self.period_at(&periods, from_us);
            let end_us = end_us.map_or(to_us, |end_us| end_us.min(to_us));
            offered += periods[place].total_cu * (end_us - from_us) as f64 / 1e6;
            from_us = end_us;
        }
        offered
    }
}

/// Into whole CU that add up: the running sum is rounded down, and the default group, which comes last, gets the rest.
fn split_elastic(elastic_cu: f64, quotas: &[Quota]) -> Vec<f64> {
    let has_weights = quotas.iter().any(|quota| quota.elastic_weight.is_some());
    let weight = |quota: &Quota| if has_weights { quota.elastic_weight.unwrap_or(0.0) } else { quota.min_cu };
    let all_weights = quotas.iter().map(weight).sum::<f64>().max(f64::MIN_POSITIVE);
    let (mut parts, mut weights, mut given_cu) = (vec![0.0], 0.0, 0.0);
    for quota in &quotas[1..] {
        weights += weight(quota);
        let so_far_cu = (elastic_cu * weights / all_weights * (1.0 + DUST)).floor();
        parts.push(so_far_cu - std::mem::replace(&mut given_cu, so_far_cu));
    }
    parts[0] = elastic_cu - given_cu;
    parts
}

/// A share of a number of CU that is rounding error, not capacity.
pub(super) const DUST: f64 = 1e-10;

impl Period<'_> {
    /// Turns each group's demand into its CU: `min(cap, max(min_cu, level))` at the highest level that fits.
    pub(super) fn share_out(&self, cu: &mut [f64], bends: &mut Vec<(f64, f64)>) {
        let (mut spare_cu, mut wanted_cu) = (self.total_cu, 0.0);
        for (cap, quota) in cu.iter_mut().zip(&self.quotas) {
            *cap = cap.min(quota.max_cu);
            spare_cu -= if quota.is_exclusive { quota.min_cu } else { cap.min(quota.min_cu) };
            wanted_cu += (*cap - quota.min_cu).max(0.0);
        }
        if wanted_cu <= spare_cu || wanted_cu == 0.0 {
            return;
        }
        if spare_cu <= self.total_cu * DUST {
            return cu.iter_mut().zip(&self.quotas).for_each(|(cap, quota)| *cap = cap.min(quota.min_cu));
        }
        // As the level rises, a group starts to borrow at its minimum and stops at its cap.
        bends.clear();
        bends.extend(
            cu.iter()
                .zip(&self.quotas)
                .filter(|(cap, quota)| **cap > quota.min_cu)
                .flat_map(|(cap, quota)| [(quota.min_cu, 1.0), (*cap, -1.0)]),
        );
        bends.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let (mut level, mut borrowers) = (0.0, 0.0);
        for &(bend, change) in bends.iter() {
            if borrowers > 0.0 && (bend - level) * borrowers >= spare_cu {
                level += spare_cu / borrowers;
                break;
            }
            spare_cu -= (bend - level) * borrowers;
            (level, borrowers) = (bend, borrowers + change);
        }
        for (cap, quota) in cu.iter_mut().zip(&self.quotas) {
            *cap = cap.min(quota.min_cu.max(level));
        }
    }
}
