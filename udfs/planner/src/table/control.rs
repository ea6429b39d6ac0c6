//! The table functions that decide when another table is planned or computed.

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr};

use super::arguments::{is_always_true, table_argument};
use super::materialize::{MATERIALIZE, materialize_if};

/// None if the call is of another function.
pub fn plan_control(
    name: &str,
    arguments: &[FunctionArg],
    context: &mut dyn RelationPlannerContext,
) -> Result<Option<LogicalPlan>> {
    let unnamed = arguments.iter().map_while(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    let (condition, rows) = match (name, &unnamed.collect::<Vec<&Expr>>()[..]) {
        (MATERIALIZE, [rows]) => (None, table_argument(rows, context)?),
        // The rows, if the condition has any. If not, they are never computed, and can't fail.
        ("_only_if", [condition, rows]) => (Some(table_argument(condition, context)?), table_argument(rows, context)?),
        // Where constant arguments make the condition true, the second table stands in, and the first is not even planned.
        ("_unless", [condition, rows, instead]) => {
            let chosen = if is_always_true(condition, context)? { instead } else { rows };
            return table_argument(chosen, context).map(Some);
        }
        _ => return Ok(None),
    };
    materialize_if(condition, rows, context.context_provider().options()).map(Some)
}
