//! Finds the files and row groups that a filter on times can skip.

use std::collections::HashSet;
use std::sync::Arc;

use capsql_kernels::calendar::{DAY_US, Zone};
use capsql_planner::converted_value;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{ArrayRef, BooleanArray, TimestampMicrosecondArray, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use datafusion::catalog::Session;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, ident, lit};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;

/// The range of a timestamp column in one file.
#[derive(Debug, Clone)]
pub struct Bounds {
    pub column: &'static str,
    pub min_us: Option<i64>,
    pub max_us: Option<i64>,
    pub nulls: Option<u64>,
}

/// For each file, whether some row of it may pass every filter.
pub fn may_match(
    files: &[&[Bounds]],
    filters: &[Expr],
    schema: &SchemaRef,
    session: &dyn Session,
) -> Result<Vec<bool>> {
    let Some(filter) = conjunction(filters.iter().cloned()) else { return Ok(vec![true; files.len()]) };
    let columns = DFSchema::try_from(Arc::clone(schema))?;
    let ranges = |part: Expr| Ok(as_range(&part, &columns).map_or_else(|| Transformed::no(part), Transformed::yes));
    let filter = session.create_physical_expr(filter.transform_up(ranges)?.data, &columns)?;
    match PruningPredicateBuilder::new().with_file_schema(Arc::clone(schema)).build(filter) {
        Some(predicate) => predicate.prune(&Files { files, schema }),
        None => Ok(vec![true; files.len()]),
    }
}

/// Rewrites a comparison such as `CAST(end_time AS DATE) = '2026-03-02'` to compare the timestamp itself.
fn as_range(comparison: &Expr, columns: &DFSchema) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = comparison else { return None };
    let (Expr::Cast(date), Expr::Literal(ScalarValue::Date32(Some(day)), _)) = (&**left, &**right) else { return None };
    let DataType::Timestamp(TimeUnit::Microsecond, Some(name)) = date.expr.get_type(columns).ok()? else { return None };
    let (zone, instant) = (name.parse::<Tz>().ok()?, || Expr::clone(&date.expr));
    let midnight = |day: i64| lit(ScalarValue::TimestampMicrosecond(Some(zone.at(day, 0)), Some(Arc::clone(&name))));
    let (first, next) = (midnight(i64::from(*day)), midnight(i64::from(*day) + 1));
    Some(match op {
        Operator::Eq => instant().gt_eq(first).and(instant().lt(next)),
        Operator::Lt => instant().lt(first),
        Operator::LtEq => instant().lt(next),
        Operator::Gt => instant().gt_eq(next),
        Operator::GtEq => instant().gt_eq(first),
        _ => return None,
    })
}

/// Turns a filter on instants into a wider filter on the stored local times, which differ by less than a day.
/// This is needed because the statistics of row groups describe the stored times.
pub fn on_local_times(filter: &Expr, schema: &Schema) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return None };
    let sides = || (on_local_times(left, schema), on_local_times(right, schema));
    let beyond = |slack_us: i64, compare: fn(Expr, Expr) -> Expr| {
        let Expr::Literal(ScalarValue::TimestampMicrosecond(Some(instant_us), _), _) = &**right else { return None };
        let Some(Expr::Column(column)) = converted_value(left) else { return None };
        let stored @ DataType::Timestamp(_, None) = schema.field_with_name(&column.name).ok()?.data_type() else {
            return None;
        };
        let bound = ScalarValue::TimestampMicrosecond(Some(instant_us.checked_add(slack_us)?), None).cast_to(stored);
        Some(compare(ident(&column.name), lit(bound.ok().filter(|bound| !bound.is_null())?)))
    };
    match op {
        Operator::And => {
            let (left, right) = sides();
            conjunction(left.into_iter().chain(right))
        }
        Operator::Or => {
            let (left, right) = sides();
            Some(left?.or(right?))
        }
        Operator::Gt | Operator::GtEq => beyond(-DAY_US, Expr::gt_eq),
        Operator::Lt | Operator::LtEq => beyond(DAY_US, Expr::lt_eq),
        Operator::Eq => Some(beyond(-DAY_US, Expr::gt_eq)?.and(beyond(DAY_US, Expr::lt_eq)?)),
        _ => None,
    }
}

struct Files<'a> {
    files: &'a [&'a [Bounds]],
    schema: &'a SchemaRef,
}

impl Files<'_> {
    fn bounds<'a>(&'a self, column: &'a Column) -> impl Iterator<Item = Option<&'a Bounds>> {
        self.files.iter().map(|file| file.iter().find(|bounds| bounds.column == column.name))
    }

    fn instants(&self, column: &Column, bound: fn(&Bounds) -> Option<i64>) -> Option<ArrayRef> {
        let data_type = self.schema.field_with_name(&column.name).ok()?.data_type();
        let DataType::Timestamp(TimeUnit::Microsecond, zone) = data_type else { return None };
        let instants: TimestampMicrosecondArray = self.bounds(column).map(|bounds| bound(bounds?)).collect();
        Some(Arc::new(instants.with_timezone_opt(zone.clone())))
    }
}

impl PruningStatistics for Files<'_> {
    fn num_containers(&self) -> usize {
        self.files.len()
    }

    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.instants(column, |bounds| bounds.min_us)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.instants(column, |bounds| bounds.max_us)
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.bounds(column).map(|bounds| bounds?.nulls).collect::<UInt64Array>()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        None
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

/// A subquery's plan belongs to the outer query, so a filter with one can't move into a table's.
pub fn has_subquery(filter: &Expr) -> bool {
    filter.exists(|part| Ok(matches!(part, Expr::ScalarSubquery(_)))).unwrap_or(true)
}
