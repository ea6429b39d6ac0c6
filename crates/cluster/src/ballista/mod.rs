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

use capsql_core::error::Result;
use capsql_core::session::{Extension, before_engine_stops};
use capsql_planner::{Library, rebuild};
use datafusion::prelude::SessionContext;

use self::codec::Codec;
pub use self::nodes::run;
use self::scheduler::Scheduler;
use self::split::Split;
use super::Client;

#[async_trait::async_trait(?Send)]
impl Extension for Client {
    /// The cluster must be up.
    async fn apply(&self, context: &SessionContext, library: &Arc<Library>) -> Result<()> {
        before_engine_stops(job::wait_for_cleanup);
        let scheduler = Arc::new(Scheduler::at(&self.scheduler)?);
        let executors = scheduler.executors().await?;
        let state = context.state();
        // After the rule that puts the sweep in, and before the engine's own.
        let (sweeps, engines) = state.physical_optimizers().split_at(1);
        let codec = Codec::new(self.built_in_queries);
        let split = Split { scheduler, executors, library: Arc::clone(library), rules: engines.to_vec(), codec };
        let rules = [sweeps, &[Arc::new(split) as _], engines].concat();
        rebuild(context, |state| state.with_physical_optimizer_rules(rules));
        Ok(())
    }
}
