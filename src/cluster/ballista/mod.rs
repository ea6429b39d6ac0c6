//! The client plans a statement as it would alone, and sends the parts that read only buckets to Ballista as jobs.

mod codec;
mod functions;
mod job;
mod nodes;
mod operator;
mod scheduler;
mod split;
mod stores;
mod task;

use std::sync::Arc;

use capsql_udfs::internal::{Library, rebuild};
use datafusion::prelude::SessionContext;

pub use self::job::leave;
pub use self::nodes::run;
use self::scheduler::Scheduler;
use self::split::Split;
use super::Address;
use crate::error::Result;

/// Makes the session use the cluster, which must be up.
pub async fn join(context: &SessionContext, address: &Address, library: &Arc<Library>) -> Result<()> {
    let scheduler = Arc::new(Scheduler::at(address)?);
    let executors = scheduler.executors().await?;
    let state = context.state();
    // After the rule that puts the sweep in, and before the engine's own.
    let (sweeps, engines) = state.physical_optimizers().split_at(1);
    let split = Split::new(scheduler, executors, Arc::clone(library), engines.to_vec());
    let rules = [sweeps, &[Arc::new(split) as _], engines].concat();
    rebuild(context, |state| state.with_physical_optimizer_rules(rules));
    Ok(())
}
