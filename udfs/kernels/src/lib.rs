//! The algorithms behind capsql's SQL functions, free of any query engine.
//!
//! This crate is internal to capsql: its items may change in any release. Use `capsql-udfs`.
#![doc(hidden)]

pub mod arrivals;
pub mod autoscaler;
pub mod bins;
pub mod bloom;
pub mod buckets;
pub mod calendar;
pub mod dispatch;
pub mod executors;
mod fixed;
pub mod forecast;
mod grouped;
pub mod hashes;
pub mod lineage;
pub mod planning;
pub mod replay;
pub mod runs;
pub mod statistics;
pub mod sweep;
pub mod warehouses;

use std::sync::atomic::{AtomicBool, Ordering};

/// Why a kernel refused its input. The text is written for the user.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

pub type Result<T> = std::result::Result<T, Refusal>;

macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Refusal(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Limits the threads that the kernels use together. Only the first call in a process counts.
pub fn use_threads(threads: usize) {
    let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
}

fn stop_if(cancelled: &AtomicBool) -> Result<()> {
    if cancelled.load(Ordering::Relaxed) {
        refuse!("cancelled");
    }
    Ok(())
}
