//! The engine as capsql sets it up, before any table is added.

use std::sync::Arc;

use capsql_planner::Library;
use capsql_planner::workarounds::{self, SpillPool};
use datafusion::common::config::ConfigNonZeroUsize;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::error::Result;

/// The rest of `--memory-limit` is for what the engine does not count: readers, writers and the program itself.
const POOL_SHARE_OF_LIMIT: f64 = 0.6;

/// Scans are a little faster with these than with the engine's 8,192.
const LARGE_BATCH_ROWS: usize = 32_768;
const LARGE_BATCH_LIMIT_BYTES: usize = 4 << 30;

pub fn pool_bytes(limit_bytes: usize) -> usize {
    (limit_bytes as f64 * POOL_SHARE_OF_LIMIT) as usize
}

pub fn new(zone: &str, threads: usize, limit_bytes: Option<usize>, library: &Arc<Library>) -> Result<SessionContext> {
    let mut config = SessionConfig::new().with_target_partitions(threads).with_information_schema(true);
    let options = config.options_mut();
    options.execution.time_zone = Some(zone.to_owned());
    if limit_bytes.is_none_or(|bytes| bytes >= LARGE_BATCH_LIMIT_BYTES) {
        options.execution.batch_size = ConfigNonZeroUsize::try_new(LARGE_BATCH_ROWS)?;
    }
    let mut runtime = RuntimeEnvBuilder::new().with_object_list_cache_limit(0);
    if let Some(pool_bytes) = limit_bytes.map(pool_bytes) {
        let reserved = &mut options.execution.sort_spill_reservation_bytes;
        *reserved = (*reserved).min(pool_bytes / 8 / threads);
        runtime = runtime.with_memory_pool(Arc::new(SpillPool::new(pool_bytes)));
    }
    let context = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
    workarounds::correct_sql(&context);
    capsql_udfs::register_with(&context, Arc::clone(library))?;
    Ok(context)
}
