//! Searches for a cheap mix of reserved CU and a daily schedule of elastic ones.

use std::ops::Range;

use rayon::prelude::*;

use super::Deadlines;
use super::capacity::{least_near, least_passing, steady_from};
use super::suspects::Suspects;
use crate::Result;
use crate::calendar::{DAY_US, HOUR_US};
use crate::replay::Supply;

pub const SLOT_US: i64 = HOUR_US / 2;
const SLOTS: usize = (DAY_US / SLOT_US) as usize;
/// Not the number of threads, on which the result must not depend.
const SEARCHES_AT_ONCE: usize = 2;

/// What the vendor sells. There are never more elastic CU than reserved ones.
#[derive(Debug, Clone, Copy)]
pub struct ElasticRules {
    pub least_reserved_cu: u64,
    pub step_cu: u64,
    pub most_elastic_cu: u64,
    /// The price of an elastic CU-hour every day, in reserved CU.
    pub daily_hour_price: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Purchase {
    pub reserved_cu: u64,
    /// For each half hour of the day.
    pub elastic_cu: [u64; SLOTS],
}

impl Purchase {
    pub fn reserving(reserved_cu: u64) -> Self {
        Self { reserved_cu, elastic_cu: [0; SLOTS] }
    }

    /// From each time of day, in order, with the elastic CU from then on.
    pub fn scheduled(reserved_cu: u64, periods: &[(i64, f64)]) -> Self {
        let period_of =
            |slot: usize| periods.iter().rfind(|period| period.0 <= slot as i64 * SLOT_US).or(periods.last());
        Self {
            reserved_cu,
            elastic_cu: std::array::from_fn(|slot| period_of(slot).map_or(0, |period| period.1 as u64)),
        }
    }

    /// A day.
    pub fn elastic_cu_hours(&self) -> f64 {
        self.elastic_cu.iter().sum::<u64>() as f64 / 2.0
    }

    /// In reserved CU.
    pub(super) fn price(&self, rules: &ElasticRules) -> f64 {
        self.reserved_cu as f64 + self.elastic_cu_hours() * rules.daily_hour_price
    }

    /// The groups of `supply`, on this purchase.
    pub(super) fn supply(&self, supply: &Supply) -> Supply {
        let elastic = (0..).zip(self.elastic_cu).map(|(slot, cu)| (slot * SLOT_US, cu as f64)).collect();
        Supply { elastic, ..supply.scaled_to(self.reserved_cu as f64) }
    }

    /// This purchase with so many CU fewer in a half hour, for each first and last half hour of an elastic period.
    pub(super) fn with_less_elastic(&self, less_cu: u64) -> impl Iterator<Item = Self> {
        let cu = &self.elastic_cu;
        let is_edge = |slot: &usize| cu[*slot] > cu[(slot + 1) % SLOTS].min(cu[(slot + SLOTS - 1) % SLOTS]);
        (0..SLOTS).filter(is_edge).map(move |slot| self.with(slot..slot + 1, cu[slot].saturating_sub(less_cu)))
    }

    fn with(&self, slots: Range<usize>, cu: u64) -> Self {
        let mut changed = self.clone();
        changed.elastic_cu[slots].iter_mut().for_each(|slot| *slot = cu.min(*slot));
        changed
    }
}

/// Never more expensive than reserving `flat_cu`, which must be on time. The search is greedy: the result is on time,
/// but not proven the cheapest.
pub fn cheapest_elastic(
    deadlines: &Deadlines,
    supply: &Supply,
    flat_cu: u64,
    rules: ElasticRules,
    late_days_allowed: usize,
) -> Result<Purchase> {
    let flat = Purchase::reserving(flat_cu.max(rules.least_reserved_cu));
    // Half the peak is the most that can be elastic. Less suits a load that is high by day too.
    let half_steps = flat_cu as f64 / 2.0 / rules.step_cu as f64;
    let steps = [half_steps.ceil(), half_steps.floor(), (half_steps * 0.6).round(), (half_steps * 0.25).round()];
    let mut peaks: Vec<u64> =
        steps.iter().map(|steps| (*steps as u64 * rules.step_cu).min(rules.most_elastic_cu)).collect();
    peaks.dedup();
    peaks.retain(|&peak| peak > 0 && peak.max(rules.least_reserved_cu) < flat_cu);
    if peaks.is_empty() {
        return Ok(flat);
    }
    // This finds the day that sets the total.
    let mut suspects = Suspects::new(deadlines, late_days_allowed);
    suspects.judge(&supply.scaled_to(flat_cu as f64 - 1.0))?;
    let Some(best) = cheapest_of(&peaks, flat_cu, &mut suspects, supply, rules)? else { return Ok(flat) };
    let reserving = |reserved_cu: u64| Purchase { reserved_cu, ..best.clone() };
    let steady = steady_from(&mut suspects, best.reserved_cu, |cu| reserving(cu).supply(supply))?;
    Ok(steady.map(reserving).filter(|steady| steady.price(&rules) < flat.price(&rules)).unwrap_or(flat))
}

/// A peak is searched only while it may be the cheapest. What it reserves with elastic CU all day is a floor to its price,
/// and so is its price on fewer days.
fn cheapest_of(
    peaks: &[u64],
    flat_cu: u64,
    suspects: &mut Suspects,
    supply: &Supply,
    rules: ElasticRules,
) -> Result<Option<Purchase>> {
    struct Candidate {
        all_day: Purchase,
        least_price: f64,
        /// On the present suspects.
        found: Option<Purchase>,
    }
    let candidate = |&peak_cu: &u64| {
        let all_day = Purchase { reserved_cu: flat_cu - peak_cu, elastic_cu: [peak_cu; SLOTS] };
        let least = Search { suspects, supply, rules }.with_least_reserved(all_day)?;
        Ok(least.map(|all_day| Candidate { least_price: all_day.reserved_cu as f64, all_day, found: None }))
    };
    let mut candidates: Vec<Candidate> =
        peaks.par_iter().filter_map(|peak| candidate(peak).transpose()).collect::<Result<_>>()?;
    loop {
        let mut order: Vec<&mut Candidate> = candidates.iter_mut().collect();
        order.sort_by(|one, other| one.least_price.total_cmp(&other.least_price));
        match order.first().map(|best| best.found.clone()) {
            None => return Ok(None),
            Some(Some(best)) if suspects.confirm(&best.supply(supply))? => return Ok(Some(best)),
            Some(Some(_)) => candidates.iter_mut().for_each(|candidate| candidate.found = None),
            Some(None) => {
                let unsearched = order.iter().take(SEARCHES_AT_ONCE).take_while(|it| it.found.is_none()).count();
                order[..unsearched].par_iter_mut().try_for_each(|candidate| {
                    candidate.found = Search { suspects, supply, rules }.trimmed(&candidate.all_day)?;
                    candidate.least_price = candidate.found.as_ref().map_or(f64::INFINITY, |found| found.price(&rules));
                    Ok(())
                })?;
                candidates.retain(|candidate| candidate.least_price.is_finite());
            }
        }
    }
}

struct Search<'a> {
    suspects: &'a Suspects<'a>,
    supply: &'a Supply,
    rules: ElasticRules,
}

impl Search<'_> {
    fn passes(&self, purchase: &Purchase) -> Result<bool> {
        self.suspects.pass(&purchase.supply(self.supply))
    }

    fn trimmed(&self, all_day: &Purchase) -> Result<Option<Purchase>> {
        // Days may have been added since its reserved CU were found.
        let enough =
            if self.passes(all_day)? { Some(all_day.clone()) } else { self.with_least_reserved(all_day.clone())? };
        let Some(mut purchase) = enough else { return Ok(None) };
        // Whole hours and half hours are switched off first, then what is left is lowered.
        self.switch_off(&mut purchase, 0..SLOTS, true)?;
        let mut start = 0;
        for length in purchase.elastic_cu.clone().chunk_by(|one, next| one == next).map(<[u64]>::len) {
            let (slots, steps) = (start..start + length, purchase.elastic_cu[start] / self.rules.step_cu);
            start = slots.end;
            if steps > 1 {
                let lowered = |steps: u64| purchase.with(slots.clone(), steps * self.rules.step_cu);
                purchase = lowered(least_passing(0, steps, |steps| self.passes(&lowered(steps)))?.unwrap_or(steps));
            }
        }
        self.with_least_reserved(purchase)
    }

    /// Gives whether all these slots are off. It `may_pass` without them, unless that has been tried.
    fn switch_off(&self, purchase: &mut Purchase, slots: Range<usize>, may_pass: bool) -> Result<bool> {
        let without = purchase.with(slots.clone(), 0);
        if may_pass && self.passes(&without)? {
            *purchase = without;
            return Ok(true);
        }
        if slots.len() > 1 {
            let middle = slots.start.midpoint(slots.end);
            let is_later_half_off = self.switch_off(purchase, middle..slots.end, true)?;
            self.switch_off(purchase, slots.start..middle, !is_later_half_off)?;
        }
        Ok(false)
    }

    fn with_least_reserved(&self, purchase: Purchase) -> Result<Option<Purchase>> {
        let least_cu = purchase.elastic_cu.iter().copied().fold(self.rules.least_reserved_cu.max(1), u64::max);
        let reserving = |reserved_cu: u64| Purchase { reserved_cu, ..purchase.clone() };
        Ok(least_near(least_cu - 1, purchase.reserved_cu, |cu| self.passes(&reserving(cu)))?.map(reserving))
    }
}
