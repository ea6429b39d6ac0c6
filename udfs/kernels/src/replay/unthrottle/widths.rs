//! The rate on ample CU of a task whose widest stage is known.
//!
//! Such a task runs in stages, so it seldom averages its width, and it loses time whenever a wide stage meets a busy
//! cluster, even one that is not full on average. Its rate lies between the best that its job has reached and a
//! usual share of its width. The constants are fitted to recorded runs of Spark.

use std::collections::HashMap;

use super::History;
use crate::replay::load::{Load, average_cu};

/// From this share of the supply on, an average load has bursts that fill it.
const BUSY_SHARE: f64 = 0.7;
/// The share of its width that a task usually averages on ample CU.
const USUAL_SHARE: f64 = 0.75;
/// For a task that ran wholly in a busy cluster: the weight of that against its job's best share, on a log scale.
const USUAL_WEIGHT: f64 = 0.7;

impl History<'_> {
    pub(super) fn fill_from_widths(&self, ceilings: &mut [f64]) {
        let (tasks, widths) = (&self.workload.tasks, self.most_cores);
        let is_staged =
            |place: &usize| widths[*place] < f64::MAX && tasks[*place].work > 0.0 && !tasks[*place].is_rigid;
        let staged: Vec<usize> = (0..tasks.len()).filter(is_staged).collect();
        if staged.is_empty() {
            return;
        }
        let share_of_width = |place: usize| (average_cu(&tasks[place]) / widths[place]).min(1.0);
        let mut best_shares: HashMap<u32, f64> = HashMap::new();
        for (job, &place) in staged.iter().filter_map(|place| Some((self.jobs[*place]?, place))) {
            let best = best_shares.entry(job).or_default();
            *best = best.max(share_of_width(place));
        }
        let periods = self.supply.periods();
        let total_cu = |at: f64| periods[self.supply.period_at(&periods, self.workload.instant_us(at)).0].total_cu;
        let busy = Load::of(tasks).clock_above(|at| BUSY_SHARE * total_cu(at));
        for place in staged {
            let (task, own) = (&tasks[place], share_of_width(place));
            let best = self.jobs[place].map_or(own, |job| best_shares[&job]);
            let busy_share = busy.seconds_between(task.recorded_start, task.recorded_end)
                / (task.recorded_end - task.recorded_start);
            let unhindered = best.max(best * (USUAL_SHARE / best).powf(USUAL_WEIGHT));
            let rate = average_cu(task) * (unhindered / own).powf(busy_share);
            // The fit stands where it shows more, as when a group's maximum held the task and the total was not busy.
            ceilings[place] = if busy_share < 0.5 { ceilings[place].max(rate) } else { rate };
        }
    }
}
