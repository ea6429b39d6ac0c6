//! A scenario's few deciding days, on which a change is tried first. Most changes get no further.

use std::collections::HashMap;

use super::suspects::Suspects;
use super::{Change, Promise, Scenario};
use crate::replay::Recorded;

pub(super) struct Screen {
    /// The places in the whole scenario of the records that it has, in order.
    places: Vec<u32>,
    pub records: Vec<Recorded>,
    pub promises: Vec<Option<Promise>>,
    pub priority_weights: Vec<f64>,
    pub edges: Vec<(u32, u32)>,
    pub late_days_allowed: usize,
}

impl Screen {
    pub fn new(whole: &Scenario, suspects: &Suspects) -> Self {
        let mut records: Vec<u32> =
            suspects.tasks().map(|task| suspects.deadlines.workload.tasks[task as usize].record).collect();
        records.sort_unstable();
        let mut places = vec![None; whole.tasks];
        (0..).zip(&records).for_each(|(place, &record)| places[record as usize] = Some(place));
        let edges =
            whole.edges.iter().filter_map(|&(parent, child)| places[parent as usize].zip(places[child as usize]));

        // A pool that reaches beyond these days may spend all its allowance in them.
        let mut weights: HashMap<i64, [f64; 2]> = HashMap::new();
        for (record, place) in places.iter().enumerate() {
            if let Some(allowance) = (whole.promise_at)(record).and_then(|promise| promise.allowance) {
                weights.entry(allowance.pool).or_default()[usize::from(place.is_some())] += allowance.weight;
            }
        }
        let mut promises: Vec<Option<Promise>> =
            records.iter().map(|&record| (whole.promise_at)(record as usize)).collect();
        for allowance in promises.iter_mut().flatten().filter_map(|promise| promise.allowance.as_mut()) {
            let [outside, inside] = weights[&allowance.pool];
            allowance.late_share *= if inside > 0.0 { 1.0 + outside / inside } else { 1.0 };
        }
        Self {
            priority_weights: records.iter().map(|&record| whole.priority_weights[record as usize]).collect(),
            edges: edges.collect(),
            late_days_allowed: suspects.late_days_allowed,
            promises,
            records: records.iter().map(|&record| (whole.record_at)(record as usize)).collect(),
            places: records,
        }
    }

    pub fn change(&self, whole: &Change) -> Change {
        let records = whole.records.iter().filter_map(|record| Some(self.places.binary_search(record).ok()? as u32));
        Change { records: records.collect(), ..*whole }
    }
}
