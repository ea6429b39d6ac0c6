//! Forms of SQL that users of DuckDB type from habit, rewritten into those that the engine knows.
//!
//! These rewrites read nothing but the statement, so they are safe for any client.

mod calls;
mod tokens;

use std::ops::ControlFlow;

use datafusion::error::{DataFusionError, Result};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, OrderByExpr, OrderByKind, Query, Select, SelectFlavor, SelectItem, SetExpr, Value,
    VisitMut, VisitorMut, WildcardAdditionalOptions,
};

pub use self::calls::AGGREGATES;
use self::calls::Calls;
pub use self::tokens::complete_tokens;
use crate::table::Library;

/// Rewrites a parsed statement or query. A function of the library keeps its name.
pub fn rewrite(parsed: &mut impl VisitMut, library: &Library) -> Result<()> {
    match parsed.visit(&mut Rewriter { calls: Calls::new(library) }) {
        ControlFlow::Break(error) => Err(error),
        ControlFlow::Continue(()) => Ok(()),
    }
}

struct Rewriter<'a> {
    calls: Calls<'a>,
}

impl VisitorMut for Rewriter<'_> {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        // The engine would give the rows with no columns.
        if matches!(select.flavor, SelectFlavor::FromFirstNoSelect) {
            select.projection = vec![SelectItem::Wildcard(WildcardAdditionalOptions::default())];
            select.flavor = SelectFlavor::Standard;
        }
        // The column is named for what the user wrote.
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item
                && self.calls.is_replaced(expr)
            {
                *item =
                    SelectItem::ExprWithAlias { alias: Ident::with_quote('"', expr.to_string()), expr: expr.clone() };
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<DataFusionError> {
        order_by_all(query);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        // The engine's `/` already truncates whole numbers, and no others.
        if let Expr::BinaryOp { op, .. } = expr
            && *op == BinaryOperator::DuckIntegerDivide
        {
            *op = BinaryOperator::Divide;
        }
        self.calls.rewrite(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

/// The parser takes the `ALL` for a column.
fn order_by_all(query: &mut Query) {
    let Some(order_by) = &mut query.order_by else { return };
    let OrderByKind::Expressions(keys) = &order_by.kind else { return };
    let [OrderByExpr { expr: Expr::Identifier(key), options, .. }] = keys.as_slice() else { return };
    let is_all = |name: &Ident| name.value.eq_ignore_ascii_case("all");
    let Some(items) = first_select_list(&query.body).filter(|_| key.quote_style.is_none() && is_all(key)) else {
        return;
    };
    let is_named_all = |item: &SelectItem| match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => is_all(name),
        _ => false,
    };
    if items.iter().any(is_named_all) {
        return;
    }
    let options = *options;
    if items.iter().all(|item| matches!(item, SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. })) {
        let by_position = |position: usize| OrderByExpr {
            expr: Expr::value(Value::Number(position.to_string(), false)),
            options,
            with_fill: None,
        };
        order_by.kind = OrderByKind::Expressions((1..=items.len()).map(by_position).collect());
    } else if matches!(*query.body, SetExpr::Select(_)) {
        // Only the engine knows what `*` stands for. After a union it would ignore this form.
        order_by.kind = OrderByKind::All(options);
    }
}

fn first_select_list(body: &SetExpr) -> Option<&[SelectItem]> {
    match body {
        SetExpr::Select(select) => Some(&select.projection),
        SetExpr::Query(query) => first_select_list(&query.body),
        // `BY NAME` may add columns.
        SetExpr::SetOperation { left, set_quantifier, .. } if !set_quantifier.to_string().ends_with("NAME") => {
            first_select_list(left)
        }
        _ => None,
    }
}
