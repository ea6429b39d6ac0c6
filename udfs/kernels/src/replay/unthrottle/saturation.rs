//! When each group was saturated, and which task was then on the margin.

use crate::replay::{Cluster, Policy};

/// A group that uses this share of what it could get is saturated. Rounded times blur the rest.
const SATURATED: f64 = 0.96;
/// A lull this short does not end a stretch of saturation.
const LULL_SECONDS: f64 = 5.0;
/// How many times its fitted ceiling the last task under `fifo` may have taken, for too short a while to show.
const HIDDEN_SHARE: f64 = 20.0;

/// A group of tasks from an instant until its next moment.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub at: f64,
    /// When the stretch of saturation began, if it is in one.
    pub saturated_since: Option<f64>,
    /// Whether the fitted ceilings alone fill the group.
    pub is_full: bool,
    /// The last task that got CU, with how many.
    pub last_served: Option<(u32, f64)>,
    pub policy: Policy,
}

pub fn note_moment(cluster: &mut Cluster, group: u32, now: f64, found_free: bool, moments: &mut Vec<Moment>) {
    let place = cluster.queue_of_group(group);
    let available_cu = cluster.available_cu(place);
    let queue = &cluster.queues[place];
    let last_served = queue.last_served(&cluster.slots);
    // Under `fifo` the last task takes whatever is left, so a stretch goes on while that task could have filled it.
    let goes_on = queue.policy != Policy::Fair
        && !found_free
        && moments.last().is_some_and(|last| last.saturated_since.is_some());
    let hidden_cu = last_served.filter(|_| goes_on).map_or(0.0, |(_, cu)| cu * HIDDEN_SHARE);
    let is_full = queue.used_cu() >= SATURATED * available_cu;
    let is_saturated = queue.used_cu() + hidden_cu >= SATURATED * available_cu;
    // Each moment lasts until the one after it.
    let mut until = now;
    let mut recent =
        moments.iter().rev().take_while(|moment| std::mem::replace(&mut until, moment.at) >= now - LULL_SECONDS);
    let saturated_since = is_saturated.then(|| recent.find_map(|moment| moment.saturated_since).unwrap_or(now));
    if is_saturated || moments.last().is_some_and(|last| last.saturated_since.is_some()) {
        moments.push(Moment { at: now, saturated_since, is_full, last_served, policy: queue.policy });
    }
}

pub fn moment_at(moments: &[Moment], at: f64) -> Option<&Moment> {
    moments[..moments.partition_point(|moment| moment.at <= at)].last()
}
