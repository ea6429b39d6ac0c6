//! The table functions that decide when another table is planned or computed.

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr};

use super::arguments::table_argument;
use super::deferred::Deferred;
use super::materialize::{MATERIALIZE, hand_over, materialize_if};
use super::planner::CallPlanner;

/// None if the call is of another function.
pub fn plan_control(
    name: &str,
    arguments: &[FunctionArg],
    planner: &CallPlanner,
    context: &mut dyn RelationPlannerContext,
) -> Result<Option<LogicalPlan>> {
    let unnamed = arguments.iter().map_while(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    let (condition, rows, deferred) = match (name, &unnamed.collect::<Vec<&Expr>>()[..]) {
        (MATERIALIZE, [rows]) => (None, table_argument(rows, context)?, None),
        // A large table for a kernel. As one value, it would have to be in memory.
        ("_handed_over", [rows]) => {
            return hand_over(table_argument(rows, context)?, context.context_provider().options()).map(Some);
        }
        // The rows, if the condition has any. If not, they are never computed, and can't fail.
        ("_only_if", [condition, rows]) => {
            (Some(table_argument(condition, context)?), table_argument(rows, context)?, None)
        }
        // The same, with the columns of a third table. The query is then not even planned unless it is needed.
        ("_only_if", [condition, Expr::Subquery(rows), columns]) => {
            let deferred = Deferred::new(rows, planner, context);
            (Some(table_argument(condition, context)?), table_argument(columns, context)?, Some(deferred))
        }
        _ => return Ok(None),
    };
    materialize_if(condition, rows, deferred, context.context_provider().options()).map(Some)
}
