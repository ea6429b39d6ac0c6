//! Lets each row of a plan tell where it lies in the files.

use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident};

use crate::error::Result;
use crate::sources::parquet_files::{PLACE, scan_with_places};
use crate::sources::scan::union;

/// Adds the columns of [`PLACE`], numbering the files from `files` on, and counting them there.
/// None if a row is not made from one row of a file, as after a join.
pub fn with_places(plan: &LogicalPlan, files: &mut usize) -> Result<Option<LogicalPlan>> {
    if PLACE.iter().any(|name| plan.schema().has_column_with_unqualified_name(name)) {
        return Ok(None);
    }
    if let LogicalPlan::TableScan(scan) = plan {
        return scan_with_places(scan, files);
    }
    let inputs = plan.inputs().into_iter().map(|input| with_places(input, files));
    let Some(inputs) = inputs.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
    let placed = match (plan, &inputs[..]) {
        (LogicalPlan::Union(_), _) => return union(inputs).map(Some),
        (LogicalPlan::Projection(projection), [input]) => {
            LogicalPlanBuilder::from(input.clone()).project(projection.expr.iter().cloned().chain(PLACE.map(ident)))?
        }
        (LogicalPlan::Filter(filter), [input]) => {
            LogicalPlanBuilder::from(input.clone()).filter(filter.predicate.clone())?
        }
        (LogicalPlan::SubqueryAlias(aliased), [input]) => {
            LogicalPlanBuilder::from(input.clone()).alias(aliased.alias.clone())?
        }
        _ => return Ok(None),
    };
    Ok(Some(placed.build()?))
}
