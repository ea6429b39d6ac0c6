//! Replays changes to the work, and finds those that lower what it costs.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::screen::Screen;
use super::suspects::Suspects;
use super::{Deadlines, ElasticRules, Promise, PromiseAt, Purchase, cheapest_elastic, least_capacity};
use crate::Result;
use crate::replay::{Assumptions, Quota, RecordAt, Recorded, Supply, Workload};

/// What a change does to each of its tasks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Effect {
    /// Multiplies its work and its cores. At 0 it has no deadline, but others still wait for it.
    pub work_factor: Option<f64>,
    pub start_later_us: i64,
    pub due_later_us: i64,
    /// It is due this long after its end, in place of its deadline.
    pub max_delay_us: Option<i64>,
    /// Priorities are switched on, and it gets one above all others.
    pub goes_first: bool,
    /// The tasks get a group of their own, whose minimum of this share of the total comes from the group with the largest.
    pub own_group_share: Option<f64>,
}

#[derive(Debug, Clone, Default)]
pub struct Change {
    /// Places among the records.
    pub records: Vec<u32>,
    pub effect: Effect,
    /// What it adds to the bill beside the subscription, in reserved CU.
    pub added_price: f64,
    pub may_combine: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Aspect {
    Work,
    Time,
    Order,
}

impl Change {
    /// What it changes about each record. Of work that is taken away, nothing else can be changed.
    fn aspects(&self) -> impl Iterator<Item = (u32, Aspect)> {
        let aspects: &[Aspect] = match self.effect {
            Effect { work_factor: Some(0.0), .. } => &[Aspect::Work, Aspect::Time, Aspect::Order],
            Effect { work_factor: Some(_), .. } => &[Aspect::Work],
            Effect { goes_first: true, .. } | Effect { own_group_share: Some(_), .. } => &[Aspect::Order],
            _ => &[Aspect::Time],
        };
        self.records.iter().flat_map(move |&record| aspects.iter().map(move |&aspect| (record, aspect)))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Offer {
    /// A step of 0 means that no elastic CU are sold.
    pub rules: ElasticRules,
    pub reserved_step_cu: u64,
    pub on_time: f64,
}

/// All that a purchase depends on.
pub struct Scenario<'a> {
    pub tasks: usize,
    pub record_at: &'a RecordAt<'a>,
    pub promise_at: &'a PromiseAt<'a>,
    pub supply: Supply,
    /// By record: what its priority would be if priorities were on.
    pub priority_weights: &'a [f64],
    pub edges: &'a [(u32, u32)],
    pub assumptions: Assumptions,
    pub max_delay_seconds: f64,
    pub cancelled: &'a AtomicBool,
}

/// What the searches for a purchase find.
#[derive(Debug, Clone)]
pub struct Found {
    /// The least reserved CU that are enough alone.
    pub needed_cu: u64,
    pub with_elastic: Option<Purchase>,
}

#[derive(Debug, Clone)]
pub struct Priced {
    /// The least reserved CU that are enough alone.
    pub needed_cu: u64,
    /// The cheapest, with or without elastic CU.
    pub purchase: Purchase,
    /// In reserved CU, with what the changes add.
    pub price: f64,
    added_price: f64,
    unfixable_tasks: usize,
}

#[derive(Debug, Clone)]
pub struct Saving {
    /// Places among the changes: one, or those of the best set.
    pub changes: Vec<usize>,
    pub priced: Priced,
}

/// Each change that is cheaper than none, and then a set that is cheaper than any of its changes alone, if one is found.
/// The set is built greedily, from changes that do not change the same thing about a task.
pub fn find_savings(scenario: &Scenario, baseline: Baseline, changes: &[Change], offer: Offer) -> Result<Vec<Saving>> {
    let Baseline { priced: unchanged, screen } = baseline;
    let try_set = |set: &[usize], rival: &Priced| {
        let set: Vec<Change> = set.iter().map(|&place| changes[place].clone()).collect();
        if let Some(screen) = &screen {
            let days = Scenario {
                tasks: screen.records.len(),
                record_at: &|place| screen.records[place],
                promise_at: &|place| screen.promises[place],
                supply: scenario.supply.clone(),
                priority_weights: &screen.priority_weights,
                edges: &screen.edges,
                ..*scenario
            };
            let changed = days.with(&set.iter().map(|change| screen.change(change)).collect::<Vec<_>>());
            let (workload, allowed) = (changed.workload(), screen.late_days_allowed);
            if !rival.may_lose_to(&set, &changed.deadlines(&workload), &changed.supply, offer, allowed)? {
                return Ok(None);
            }
        }
        scenario.cheaper_with(&set, offer, rival)
    };
    let alone = (0..changes.len()).into_par_iter().map(|place| try_set(&[place], &unchanged));
    let alone: Vec<Option<Priced>> = alone.collect::<Result<_>>()?;
    let price_of = |place: &usize| alone[*place].as_ref().map_or(f64::INFINITY, |priced| priced.price);
    let mut order: Vec<usize> = (0..changes.len()).filter(|&place| changes[place].may_combine).collect();
    order.sort_by(|one, other| price_of(one).total_cmp(&price_of(other)));

    // A change that saves nothing alone is tried too, as it may once another has made room.
    let (mut set, mut best, mut changed) = (Vec::new(), unchanged, HashSet::new());
    for place in order {
        if changes[place].aspects().any(|aspect| changed.contains(&aspect)) {
            continue;
        }
        let tried = [&set[..], &[place]].concat();
        if let Some(priced) = if set.is_empty() { alone[place].clone() } else { try_set(&tried, &best)? } {
            changed.extend(changes[place].aspects());
            (set, best) = (tried, priced);
        }
    }
    let singles = alone.into_iter().enumerate();
    let singles = singles.filter_map(|(place, priced)| Some(Saving { changes: vec![place], priced: priced? }));
    Ok(singles.chain((set.len() > 1).then_some(Saving { changes: set, priced: best })).collect())
}

fn added_price(changes: &[Change]) -> f64 {
    changes.iter().map(|change| change.added_price).sum()
}

impl Priced {
    /// Purchases that are cheaper by a hundredth, or by `added_price` if that is more.
    fn cheaper(&self, added_price: f64, rules: ElasticRules) -> Vec<Purchase> {
        let spare_cu = (added_price.ceil() as u64).max(self.needed_cu / 100).max(1);
        let less = |cu: u64| cu.saturating_sub(spare_cu).max(1);
        let mut cheaper = vec![Purchase::reserving(less(self.needed_cu))];
        if self.purchase.elastic_cu_hours() > 0.0 {
            let steps = (self.needed_cu / 100) as f64 / (rules.step_cu as f64 * rules.daily_hour_price / 2.0);
            cheaper.push(Purchase { reserved_cu: less(self.purchase.reserved_cu), ..self.purchase });
            // What even all the elastic CU can't pay for must come from the reserved ones.
            let unpaid_cu = (added_price - self.purchase.elastic_cu_hours() * rules.daily_hour_price).max(0.0) as u64;
            let paid =
                Purchase { reserved_cu: self.purchase.reserved_cu.saturating_sub(unpaid_cu).max(1), ..self.purchase };
            cheaper.extend(paid.with_less_elastic(rules.step_cu.saturating_mul((steps as u64).max(1))));
        }
        cheaper
    }

    /// A whole search is worth it only if one of these purchases has room for what the changes cost.
    fn may_lose_to(
        &self,
        changes: &[Change],
        deadlines: &Deadlines,
        supply: &Supply,
        offer: Offer,
        late_days_allowed: usize,
    ) -> Result<bool> {
        let (added_price, mut suspects) = (added_price(changes), Suspects::new(deadlines, late_days_allowed));
        let cheaper = self.cheaper(added_price - self.added_price, offer.rules);
        let mut verdicts = cheaper.iter().map(|purchase| suspects.judge(&purchase.supply(supply)));
        Ok(added_price < self.added_price
            || self.price - added_price > offer.rules.least_reserved_cu as f64
                && verdicts.find(|passed| *passed != Ok(false)).transpose()?.is_some())
    }
}

/// What the changes must beat.
pub struct Baseline {
    priced: Priced,
    /// The days that rule out anything cheaper, unless those are all.
    screen: Option<Screen>,
}

impl Baseline {
    /// `deadlines` are those of the scenario as it is.
    pub fn new(scenario: &Scenario, deadlines: &Deadlines, planned: Found, offer: Offer) -> Result<Self> {
        let priced = planned.priced(deadlines, offer, 0.0);
        let mut suspects = Suspects::new(deadlines, deadlines.late_days_allowed(offer.on_time));
        for purchase in priced.cheaper(0.0, offer.rules) {
            suspects.judge(&purchase.supply(&scenario.supply))?;
        }
        Ok(Self { priced, screen: (!suspects.are_all()).then(|| Screen::new(scenario, &suspects)) })
    }
}

impl<'a> Scenario<'a> {
    /// None if no purchase is on time, or if none is cheaper than the rival's.
    fn cheaper_with(&self, changes: &[Change], offer: Offer, rival: &Priced) -> Result<Option<Priced>> {
        let changed = self.with(changes);
        let workload = changed.workload();
        let (deadlines, supply) = (changed.deadlines(&workload), &changed.supply);
        // A task that can't be on time gets a later due time, which must not pass for a saving.
        if deadlines.unfixable.len() > rival.unfixable_tasks
            || !rival.may_lose_to(changes, &deadlines, supply, offer, deadlines.late_days_allowed(offer.on_time))?
        {
            return Ok(None);
        }
        let priced =
            Found::search(&deadlines, supply, offer)?.map(|it| it.priced(&deadlines, offer, added_price(changes)));
        Ok(priced.filter(|priced| priced.price < rival.price - 1e-9))
    }

    fn with(&'a self, changes: &[Change]) -> Changed<'a> {
        let mut supply = self.supply.clone();
        let applied = |Change { records, effect, .. }: &Change| {
            let mut is_changed = vec![false; self.tasks];
            records.iter().for_each(|&record| is_changed[record as usize] = true);
            (is_changed, *effect, effect.own_group_share.map(|share| add_group(&mut supply, share)))
        };
        let effects = changes.iter().map(applied).collect();
        let has_priorities = changes.iter().any(|change| change.effect.goes_first);
        let first_weight = has_priorities.then(|| self.priority_weights.iter().copied().fold(0.0, f64::max) + 1.0);
        Changed { scenario: self, supply, effects, first_weight }
    }
}

/// A scenario after some changes. Its records are changed as they are read, as a copy would be large.
struct Changed<'a> {
    scenario: &'a Scenario<'a>,
    supply: Supply,
    /// For each change: by record whether it applies, its effect, and the group that it adds.
    effects: Vec<(Vec<bool>, Effect, Option<u32>)>,
    /// Above all others, if a change switches priorities on.
    first_weight: Option<f64>,
}

impl<'a> Changed<'a> {
    fn effects_on(&self, place: usize) -> impl Iterator<Item = (&Effect, Option<u32>)> {
        self.effects.iter().filter(move |(is_changed, ..)| is_changed[place]).map(|(_, effect, group)| (effect, *group))
    }

    fn record_at(&self, place: usize) -> Recorded {
        let mut record = (self.scenario.record_at)(place);
        if self.first_weight.is_some() {
            record.priority_weight = self.scenario.priority_weights[place];
        }
        for (effect, group) in self.effects_on(place) {
            record.group = group.unwrap_or(record.group);
            record.priority_weight = self.first_weight.filter(|_| effect.goes_first).unwrap_or(record.priority_weight);
            effect.apply(&mut record);
        }
        record
    }

    fn promise_at(&self, place: usize) -> Option<Promise> {
        let changed =
            |promise: Promise, (effect, _): (&Effect, _)| effect.promise(promise, || self.record_at(place).end_us);
        self.effects_on(place).try_fold((self.scenario.promise_at)(place)?, changed)
    }

    fn workload(&self) -> Workload {
        let Scenario { tasks, edges, assumptions, .. } = self.scenario;
        Workload::of(*tasks, &|place| self.record_at(place), edges, *assumptions)
    }

    fn deadlines(&self, workload: &'a Workload) -> Deadlines<'a> {
        Deadlines::of(
            workload,
            &|place| self.promise_at(place),
            self.scenario.max_delay_seconds,
            self.scenario.cancelled,
        )
    }
}

impl Found {
    /// None if no purchase is on time.
    fn search(deadlines: &Deadlines, supply: &Supply, offer: Offer) -> Result<Option<Self>> {
        let (late_days_allowed, rules) = (deadlines.late_days_allowed(offer.on_time), offer.rules);
        let Some(needed_cu) = least_capacity(deadlines, supply, late_days_allowed)?.total_cu else { return Ok(None) };
        let with_elastic =
            (rules.step_cu > 0).then(|| cheapest_elastic(deadlines, supply, needed_cu, rules, late_days_allowed));
        Ok(Some(Self { needed_cu, with_elastic: with_elastic.transpose()? }))
    }

    fn priced(self, deadlines: &Deadlines, offer: Offer, added_price: f64) -> Priced {
        let priced = |mut purchase: Purchase| {
            purchase.reserved_cu = purchase.reserved_cu.next_multiple_of(offer.reserved_step_cu);
            let price = purchase.price(&offer.rules) + added_price;
            Priced {
                needed_cu: self.needed_cu,
                purchase,
                price,
                added_price,
                unfixable_tasks: deadlines.unfixable.len(),
            }
        };
        let flat = priced(Purchase::reserving(self.needed_cu.max(offer.rules.least_reserved_cu)));
        self.with_elastic.map(priced).filter(|elastic| elastic.price < flat.price).unwrap_or(flat)
    }
}

impl Effect {
    fn apply(&self, record: &mut Recorded) {
        if let Some(factor) = self.work_factor {
            record.cpu_seconds *= factor;
            record.max_cores = record.max_cores.map(|cores| cores * factor);
        }
        let times_us = [&mut record.start_us, &mut record.end_us].into_iter().chain(&mut record.submit_us);
        times_us.for_each(|at_us| *at_us += self.start_later_us);
    }

    /// `end_us` gives the task's end after the changes.
    fn promise(&self, promise: Promise, end_us: impl Fn() -> i64) -> Option<Promise> {
        let Promise { promised_us, due_us, .. } = promise;
        let changed = match self.max_delay_us.map(|delay_us| end_us() + delay_us) {
            Some(due_us) => Promise { promised_us: due_us, due_us, allowance: None, ..promise },
            None => {
                Promise { promised_us: promised_us + self.due_later_us, due_us: due_us + self.due_later_us, ..promise }
            }
        };
        self.work_factor.is_none_or(|factor| factor > 0.0).then_some(changed)
    }
}

/// Gives the new group's number.
fn add_group(supply: &mut Supply, share: f64) -> u32 {
    let total_cu = supply.total_cu;
    for plan in &mut supply.plans {
        plan.quotas[0].min_cu += total_cu - plan.quotas.iter().map(|quota| quota.min_cu).sum::<f64>();
        let by_minimum = |one: &&mut Quota, other: &&mut Quota| one.min_cu.total_cmp(&other.min_cu);
        let Some(largest) = plan.quotas.iter_mut().rev().max_by(by_minimum) else { continue };
        let min_cu = (share * total_cu).ceil().min(largest.min_cu / 2.0);
        largest.min_cu -= min_cu;
        plan.routes.push(plan.quotas.len() as u32);
        let policy = plan.quotas[0].policy;
        plan.quotas.push(Quota { min_cu, max_cu: total_cu, is_exclusive: false, elastic_weight: None, policy });
    }
    supply.plans[0].routes.len() as u32 - 1
}
