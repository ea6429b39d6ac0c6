//! Guesses from the order of a partition's tasks which buckets it has finished with.

use std::ops::Range;

use crate::buckets::Buckets;
use crate::calendar::HOUR_US;

/// How far out of order the ends of an ordered export may be.
const SLACK_US: i64 = HOUR_US / 6;
/// A longer gap may hold another partition's file. An archive has one a day.
const LONGEST_GAP_US: i64 = 12 * HOUR_US;
/// With more, the tasks are in no order.
const MOST_STRETCHES: usize = 8192;

#[derive(Debug, Default)]
pub struct Order {
    stretches: Vec<Stretch>,
    longest_task_us: i64,
}

/// A series of tasks that came in order of their ends.
#[derive(Debug)]
struct Stretch {
    first_end_us: i64,
    latest_end_us: i64,
    /// The number of its first bucket that is not yet taken.
    next_bucket: i64,
}

impl Stretch {
    fn from(end_us: i64) -> Self {
        Self { first_end_us: end_us, latest_end_us: end_us, next_bucket: 0 }
    }
}

impl Order {
    /// The times must be plausible.
    pub fn note(&mut self, starts_us: &[i64], ends_us: &[i64]) {
        let Some(&first_us) = ends_us.first().filter(|_| self.stretches.len() <= MOST_STRETCHES) else { return };
        let mut stretch = self.stretches.pop().unwrap_or(Stretch::from(first_us));
        for (&start_us, &end_us) in starts_us.iter().zip(ends_us) {
            self.longest_task_us = self.longest_task_us.max(end_us - start_us);
            if (-SLACK_US..LONGEST_GAP_US).contains(&(end_us - stretch.latest_end_us)) {
                stretch.latest_end_us = stretch.latest_end_us.max(end_us);
            } else {
                self.stretches.push(std::mem::replace(&mut stretch, Stretch::from(end_us)));
            }
        }
        self.stretches.push(stretch);
    }

    /// The numbers of those in which no further task should start or end, in any partition, unless it is twice as
    /// long as any so far. A stretch gives each only once.
    pub(super) fn take_quiet_buckets(&mut self, buckets: &Buckets) -> impl Iterator<Item = Range<i64>> {
        let is_ordered = self.stretches.len() <= MOST_STRETCHES;
        // At its start too, as files that are cut by their tasks' starts overlap in their ends.
        let margin_us = SLACK_US + 2 * self.longest_task_us;
        self.stretches.iter_mut().take_while(move |_| is_ordered).filter_map(move |stretch| {
            let quiet_us = stretch.first_end_us + margin_us..stretch.latest_end_us - margin_us;
            if quiet_us.is_empty() {
                return None;
            }
            let first = stretch.next_bucket.max(buckets.at(quiet_us.start).number + 1);
            stretch.next_bucket = first.max(buckets.at(quiet_us.end).number);
            (first < stretch.next_bucket).then_some(first..stretch.next_bucket)
        })
    }
}
