//! Guesses from the order of a partition's tasks which times it has finished with.

use std::ops::Range;

use crate::calendar::HOUR_US;

/// How far out of order the ends of an ordered export may be.
const SLACK_US: i64 = HOUR_US / 6;
/// A longer gap may hold another partition's file. An archive has one a day.
const LONGEST_GAP_US: i64 = 12 * HOUR_US;
/// With more, the tasks are in no order.
const MOST_STRETCHES: usize = 8192;

#[derive(Debug, Default)]
pub struct Order {
    /// The first and the latest end of each series of tasks that came in order of their ends.
    stretches: Vec<Range<i64>>,
    longest_task_us: i64,
}

impl Order {
    pub fn note(&mut self, starts_us: &[i64], ends_us: &[i64]) {
        let Some(&first_us) = ends_us.first().filter(|_| self.stretches.len() <= MOST_STRETCHES) else { return };
        let mut stretch = self.stretches.pop().unwrap_or(first_us..first_us);
        for (&start_us, &end_us) in starts_us.iter().zip(ends_us) {
            self.longest_task_us = self.longest_task_us.max(end_us - start_us);
            if (stretch.end - SLACK_US..stretch.end + LONGEST_GAP_US).contains(&end_us) {
                stretch.end = stretch.end.max(end_us);
            } else {
                self.stretches.push(std::mem::replace(&mut stretch, end_us..end_us));
            }
        }
        self.stretches.push(stretch);
    }

    /// Where no further task should start or end, in any partition, unless it is twice as long as any so far.
    pub fn quiet_times(&self) -> impl Iterator<Item = Range<i64>> {
        let known = if self.stretches.len() > MOST_STRETCHES { &[][..] } else { &self.stretches };
        // At its start too, as files that are cut by their tasks' starts overlap in their ends.
        let margin_us = SLACK_US + 2 * self.longest_task_us;
        let inner = move |stretch: &Range<i64>| stretch.start + margin_us..stretch.end - margin_us;
        known.iter().map(inner).filter(|times| !times.is_empty())
    }
}
