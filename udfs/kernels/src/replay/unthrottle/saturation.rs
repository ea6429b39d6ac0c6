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

/// A group's state at the instants of one span at which it may be saturated, or has just ceased to be. Whether it is
/// depends on the spans before.
#[derive(Clone, Default)]
pub struct Readings {
    /// Each with whether a stretch of saturation would go on.
    taken: Vec<(Moment, bool)>,
    is_surely_unsaturated: bool,
}

impl Readings {
    pub fn take(&mut self, cluster: &mut Cluster, group: u32, now: f64, found_free: bool) {
        let place = cluster.queue_of_group(group);
        let saturated_cu = SATURATED * cluster.available_cu(place);
        let queue = &cluster.queues[place];
        let is_full = queue.used_cu() >= saturated_cu;
        if self.is_surely_unsaturated && !is_full {
            return;
        }
        let last_served = queue.last_served(&cluster.slots);
        // Under `fifo` the last task takes whatever is left, so a stretch goes on while that task could have filled it.
        let hidden_cu = last_served.map_or(0.0, |(_, cu)| cu * HIDDEN_SHARE);
        let goes_on = queue.policy != Policy::Fair && !found_free && queue.used_cu() + hidden_cu >= saturated_cu;
        self.taken
            .push((Moment { at: now, saturated_since: None, is_full, last_served, policy: queue.policy }, goes_on));
        self.is_surely_unsaturated = !is_full && !goes_on;
    }

    /// `tasks` are those of the span's slots.
    pub fn add_to(self, moments: &mut Vec<Moment>, tasks: &[u32]) {
        for (moment, goes_on) in self.taken {
            let was_saturated = moments.last().is_some_and(|last| last.saturated_since.is_some());
            // Each moment lasts until the one after it.
            let (now, mut until) = (moment.at, moment.at);
            let mut recent = moments
                .iter()
                .rev()
                .take_while(|moment| std::mem::replace(&mut until, moment.at) >= now - LULL_SECONDS);
            let saturated_since = (moment.is_full || (goes_on && was_saturated))
                .then(|| recent.find_map(|moment| moment.saturated_since).unwrap_or(now));
            if saturated_since.is_some() || was_saturated {
                let last_served = moment.last_served.map(|(slot, cu)| (tasks[slot as usize], cu));
                moments.push(Moment { saturated_since, last_served, ..moment });
            }
        }
    }
}

pub fn moment_at(moments: &[Moment], at: f64) -> Option<&Moment> {
    moments[..moments.partition_point(|moment| moment.at <= at)].last()
}
