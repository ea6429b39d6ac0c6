//! Corrects the casts and comparisons that the engine gets wrong.

use chrono::NaiveDateTime;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::functions::datetime::{date_part, to_local_time};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Between, BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, binary_expr, cast, lit,
};
use datafusion::optimizer::AnalyzerRule;

use crate::scalar::opaque;

/// It runs after the engine has added its own casts, so it covers those too.
#[derive(Debug)]
pub struct CorrectCasts;

impl AnalyzerRule for CorrectCasts {
    fn name(&self) -> &str {
        "correct_casts"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        let zone = options.execution.time_zone.as_deref().unwrap_or("UTC");
        let correct = |part: &Expr, schema: &DFSchema| {
            with_seconds(part)
                .or_else(|| by_local_clock(part, schema, zone))
                .or_else(|| unordered(part, schema))
                .or_else(|| by_length(part, schema))
        };
        let corrected = plan.transform_up_with_subqueries(|plan| {
            let (names, schema) = (NamePreserver::new(&plan), merge_schema(&plan.inputs()));
            plan.map_expressions(|expr| {
                if !expr.exists(|part| Ok(correct(part, &schema).is_some()))? {
                    return Ok(Transformed::no(expr));
                }
                let name = names.save(&expr);
                let corrected = expr.transform_up(|part| {
                    Ok(correct(&part, &schema).map_or_else(|| Transformed::no(part), Transformed::yes))
                })?;
                Ok(corrected.update_data(|expr| name.restore(expr)))
            })
        });
        Ok(corrected?.data)
    }
}

/// SQL may spell a time without its seconds, as files and arguments may.
fn with_seconds(expr: &Expr) -> Option<Expr> {
    let (Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field })) = expr else {
        return None;
    };
    let is_instant = matches!(field.data_type(), DataType::Timestamp(..));
    let text = value.as_literal().filter(|_| is_instant)?.try_as_str()??;
    let time = NaiveDateTime::parse_from_str(&text.replace('T', " "), "%Y-%m-%d %H:%M").ok()?;
    Some(Expr::Cast(Cast { expr: Box::new(lit(time.to_string())), field: field.clone() }))
}

/// Where a date meets an instant, both become times without a zone. The engine would read the instant's clock in UTC.
fn by_local_clock(expr: &Expr, schema: &DFSchema, zone: &str) -> Option<Expr> {
    let Expr::Cast(Cast { expr: value, field }) = expr else { return None };
    let DataType::Timestamp(_, None) = field.data_type() else { return None };
    let DataType::Timestamp(unit, Some(_)) = value.get_type(schema).ok()? else { return None };
    let clock = to_local_time().call(vec![cast((**value).clone(), DataType::Timestamp(unit, Some(zone.into())))]);
    Some(Expr::Cast(Cast { expr: Box::new(clock), field: field.clone() }))
}

/// The engine takes these casts to keep order. It would skip files by their least and greatest value, and skip sorts.
fn unordered(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let (Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field })) = expr else {
        return None;
    };
    let loses_order = match (value.get_type(schema).ok()?, field.data_type()) {
        (DataType::Timestamp(..), DataType::Time32(_) | DataType::Time64(_)) => true,
        (from, to) => from.is_numeric() && *to == DataType::Boolean,
    };
    loses_order.then(|| opaque(expr.clone()))
}

/// The engine compares intervals field by field, so 48 hours would be less than a day. Here a month has 30 days.
fn by_length(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    let seconds = |length: &Expr| {
        let is_interval = matches!(length.get_type(schema), Ok(DataType::Interval(_)));
        is_interval.then(|| date_part().call(vec![lit("epoch"), length.clone()]))
    };
    match expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom),
            right,
        }) => {
            // The right side is most often a constant, whose type is quicker to find.
            let right = seconds(right)?;
            Some(binary_expr(seconds(left)?, *op, right))
        }
        Expr::Between(Between { expr, negated, low, high }) => Some(Expr::Between(Between::new(
            seconds(expr)?.into(),
            *negated,
            seconds(low)?.into(),
            seconds(high)?.into(),
        ))),
        _ => None,
    }
}
