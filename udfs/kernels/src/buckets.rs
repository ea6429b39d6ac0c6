//! Cuts time into numbered buckets that follow the local calendar.

use chrono::{DateTime, Datelike};

use crate::calendar::{COVERED_DAYS, DAY_US, FIRST_MONDAY, Zone};
use crate::{Result, refuse};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    /// Starts again at each local day's first instant, so a day's last bucket may be short.
    Elapsed {
        us: i64,
    },
    Day,
    /// From Monday.
    Week,
    Month,
}

impl Step {
    /// The step that an SQL interval names.
    pub fn from_interval(months: i32, days: i32, nanoseconds: i64) -> Result<Self> {
        let us = nanoseconds / 1000;
        Ok(match (months, days, nanoseconds) {
            (1, 0, 0) => Self::Month,
            (0, 7, 0) => Self::Week,
            (0, 1, 0) => Self::Day,
            (0, 0, _) if us > 0 && nanoseconds % 1000 == 0 && DAY_US % us == 0 => Self::Elapsed { us },
            _ => refuse!("step must divide 24 hours, as '5 minutes' does, or be '1 day', '1 week' or '1 month'"),
        })
    }

    fn restarts_on(self, day: i64) -> bool {
        match self {
            Self::Elapsed { .. } | Self::Day => true,
            Self::Week => (day - FIRST_MONDAY) % 7 == 0,
            Self::Month => DateTime::from_timestamp_micros(day * DAY_US).is_some_and(|date| date.day() == 1),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bucket {
    /// Consecutive buckets have consecutive numbers.
    pub number: i64,
    pub start_us: i64,
    pub end_us: i64,
}

/// All plausible time as runs of equal buckets, so that finding a bucket needs no time-zone arithmetic.
#[derive(Debug)]
pub struct Buckets {
    runs: Vec<Run>,
}

/// Buckets of one length, one after another.
#[derive(Debug, Clone, Copy, Default)]
pub struct Run {
    start_us: i64,
    length_us: i64,
    first_number: i64,
    step_us: i64,
    /// As a fraction of 2^64, since a division would take as long as all the rest of a task's sweep.
    steps_per_us: u64,
}

impl Buckets {
    pub fn new(zone: &dyn Zone, step: Step) -> Self {
        let period_starts_us: Vec<i64> =
            COVERED_DAYS.filter(|&day| step.restarts_on(day)).map(|day| zone.at(day, 0)).collect();
        let mut buckets = Self { runs: Vec::new() };
        for period in period_starts_us.windows(2).filter(|period| period[0] < period[1]) {
            let length_us = period[1] - period[0];
            let step_us = if let Step::Elapsed { us } = step { us } else { length_us };
            let short_us = length_us % step_us;
            buckets.extend(period[0], length_us - short_us, step_us);
            buckets.extend(period[1] - short_us, short_us, short_us);
        }
        buckets
    }

    fn extend(&mut self, start_us: i64, length_us: i64, step_us: i64) {
        match self.runs.last_mut() {
            _ if length_us == 0 => {}
            Some(last) if last.step_us == step_us => last.length_us += length_us,
            last => {
                let first_number = last.map_or(0, |last| last.first_number + last.length_us / last.step_us);
                let steps_per_us = u64::MAX / step_us as u64;
                self.runs.push(Run { start_us, length_us, first_number, step_us, steps_per_us });
            }
        }
    }

    /// The bucket that holds a plausible instant.
    pub fn at(&self, instant_us: i64) -> Bucket {
        self.near(&mut Run::default(), instant_us)
    }

    /// The same, and quicker when the instant is in `run`, which is left at the instant's.
    #[inline(always)]
    pub fn near(&self, run: &mut Run, instant_us: i64) -> Bucket {
        if (instant_us - run.start_us) as u64 >= run.length_us as u64 {
            *run = self.run_at(instant_us);
        }
        let within_us = instant_us - run.start_us;
        let mut slot = ((u128::from(within_us as u64) * u128::from(run.steps_per_us)) >> u64::BITS) as i64;
        slot += i64::from(within_us - slot * run.step_us >= run.step_us);
        let start_us = run.start_us + slot * run.step_us;
        Bucket { number: run.first_number + slot, start_us, end_us: start_us + run.step_us }
    }

    #[cold]
    fn run_at(&self, instant_us: i64) -> Run {
        self.runs[self.runs.partition_point(|run| run.start_us <= instant_us) - 1]
    }
}
