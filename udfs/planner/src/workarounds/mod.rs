//! Ways round DataFusion's faults. docs/architecture.md lists them, and tests/capsql/engine_faults.rs shows each fault.

mod casts;
mod guards;
mod keys;
mod memory;
mod nested_loops;
mod offsets;
mod times;
mod totals;

use std::sync::Arc;

use datafusion::prelude::SessionContext;

pub(crate) use self::keys::without_false_keys;
pub use self::memory::SpillPool;
use crate::rebuild::rebuild;
use crate::values::session_zone;

/// Those that table functions need to give right results.
pub(crate) fn register(session: &SessionContext) {
    totals::keep_filters_above(session);
    // The engine's two planners disagree on whether a CASE over a constant NULL can be NULL, and it fails on that.
    session.state_ref().write().config_mut().options_mut().execution.skip_physical_aggregate_schema_check = true;
    session.add_analyzer_rule(Arc::new(guards::PinGuards));
}

/// Those that change what any query of the session means, and so are the application's choice.
pub fn correct_sql(session: &SessionContext) {
    let zone = session_zone(session.state().config_options()).to_owned();
    times::correct_functions(session, &zone);
    rebuild(session, |state| state.with_type_planner(Arc::new(times::Instants { zone })));
    session.add_analyzer_rule(Arc::new(casts::CorrectCasts));
    session.add_analyzer_rule(Arc::new(offsets::LimitOffsets));
    rebuild(session, |state| state.with_physical_optimizer_rule(Arc::new(nested_loops::ReadOnce)));
    let state = session.state_ref();
    let mut state = state.write();
    let options = state.config_mut().options_mut();
    // So that `SELECT * FROM load_profile()` comes in the function's order.
    options.sql_parser.enable_subquery_sort_elimination = false;
    // It makes a column ambiguous when a query both selects and filters on a field of a file's struct.
    options.optimizer.enable_leaf_expression_pushdown = false;
    // It can push a LIMIT into an aggregate that then fails for want of an order.
    options.optimizer.enable_distinct_aggregation_soft_limit = false;
}
