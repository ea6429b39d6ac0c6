//! Load by bucket, in time that grows with tasks plus buckets.
//!
//! Each partition of the input has a [`Sweep`], in which a task adds to the cells of its first and last bucket. A
//! [`Group`] then unites the partitions' cells, and carries the long tasks across the buckets between.

mod cell;
mod cells;
mod events;
mod group;
mod order;
mod partial;
mod peak;

use std::ops::Range;

pub use self::cells::Cells;
pub use self::events::ReadSpilled;
pub use self::group::{Group, Profile};
pub use self::order::Order;
pub use self::partial::{Sweep, Tasks};
use crate::buckets::Buckets;
use crate::calendar::PLAUSIBLE_US;
use crate::{Result, refuse};

const MAX_BUCKETS: i64 = 10_000_000;

/// One task's core-seconds or GB-seconds. It leaves the fixed-point sums room for many such tasks.
pub const MAX_WORK: f64 = 1e15;

/// What all the groups of one profile share.
#[derive(Debug)]
pub struct Settings {
    buckets: Buckets,
    since_us: Option<i64>,
    until_us: Option<i64>,
    peaks: bool,
}

impl Settings {
    pub fn new(buckets: Buckets, since_us: Option<i64>, until_us: Option<i64>, peaks: bool) -> Result<Self> {
        if since_us.iter().chain(&until_us).any(|bound| !PLAUSIBLE_US.contains(bound)) {
            refuse!("since and until must lie between 1980 and 2100");
        }
        if since_us.zip(until_us).is_some_and(|(since, until)| since >= until) {
            refuse!("until must be after since");
        }
        Ok(Self { buckets, since_us, until_us, peaks })
    }

    pub fn peaks(&self) -> bool {
        self.peaks
    }

    #[inline]
    fn clip(&self, span: Range<i64>) -> Range<i64> {
        span.start.max(self.since_us.unwrap_or(i64::MIN))..span.end.min(self.until_us.unwrap_or(i64::MAX))
    }
}

fn check_bucket_count(buckets: i64) -> Result<()> {
    if buckets > MAX_BUCKETS {
        refuse!("a group spans over 10 million buckets: use a longer step, or narrow it with since and until");
    }
    Ok(())
}
