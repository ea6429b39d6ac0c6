//! Gives an inner `OFFSET` a `LIMIT` that no table reaches. Without one, the engine may drop the sort below it.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{FetchType, Limit, LogicalPlan, lit};
use datafusion::optimizer::AnalyzerRule;

/// The engine adds the offset to it.
const NO_LIMIT: i64 = i64::MAX / 2;

#[derive(Debug)]
pub struct LimitOffsets;

impl AnalyzerRule for LimitOffsets {
    fn name(&self) -> &str {
        "limit_offsets"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        // The outermost sort is safe, and one with a limit can't spill.
        let mut is_outermost = true;
        let limited = plan.transform_down_with_subqueries(|plan| match (std::mem::take(&mut is_outermost), plan) {
            (false, LogicalPlan::Limit(limit)) if limit.skip.is_some() && is_unlimited(&limit) => {
                Ok(Transformed::yes(LogicalPlan::Limit(Limit { fetch: Some(Box::new(lit(NO_LIMIT))), ..limit })))
            }
            (_, plan) => Ok(Transformed::no(plan)),
        });
        Ok(limited?.data)
    }
}

fn is_unlimited(limit: &Limit) -> bool {
    matches!(limit.get_fetch_type(), Ok(FetchType::Literal(None)))
}
