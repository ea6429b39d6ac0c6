//! Each kernel against a plain, slow model of it.

mod arrivals;
mod autoscaler;
mod bounds;
mod calendar;
mod dispatch;
mod episodes;
mod executors;
mod forecast;
mod hashes;
mod lineage;
mod planning;
mod replay;
mod rigid;
mod runs;
mod savings;
mod snowflake;
mod sweep;
mod warehouse;
mod workers;

use std::sync::Arc;

use capsql_kernels::replay::{Plan, Policy, Supply};
use proptest::test_runner::{Config, RngSeed};

/// Seeded, so that a failure repeats.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() }
}

/// One pool of CU, without quotas.
fn pool(total_cu: f64, policy: Policy) -> Supply {
    Supply { zone: Arc::new(chrono::Utc), total_cu, plans: vec![Plan::pooled(1, policy)], elastic: Vec::new() }
}

fn micros(rfc3339: &str) -> i64 {
    chrono::DateTime::parse_from_rfc3339(rfc3339).unwrap().timestamp_micros()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{actual} is not {expected}");
}
