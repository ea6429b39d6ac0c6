//! Questions that are answered by replaying many times.

mod blame;
mod capacity;
mod changes;
mod deadlines;
mod elastic;
mod pressure;
mod screen;
mod suspects;
mod tuning;

pub use self::blame::{Blame, who_blocked};
pub use self::capacity::{LeastCapacity, least_capacity, rough_capacity};
pub use self::changes::{Baseline, Change, Effect, Found, Offer, Priced, Saving, Scenario, find_savings};
pub use self::deadlines::{Allowance, Deadlines, Late, Promise, PromiseAt, Verdict};
pub use self::elastic::{ElasticRules, Purchase, SLOT_US, cheapest_elastic};
pub use self::pressure::{Pressure, pressure};
pub use self::tuning::{Bounds, tune_quotas};
