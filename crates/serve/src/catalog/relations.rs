//! Finds the catalogue's tables in a query, and spares the engine the parts that can have no rows.
//!
//! Clients ask after indexes, constraints, defaults and policies in SQL that only PostgreSQL can plan.
//! There are none of those here, so the answer is known without a plan.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Ident, JoinOperator, ObjectName, Query, Select, SelectItem, SetExpr, TableFactor,
    TableWithJoins, Value, Visit, Visitor,
};

use super::Adapter;
use super::expressions::parser;
use super::tables::{self, CATALOG, NOTHING, SCHEMA};
use crate::names::{is_wildcard, name_items, name_of, normalized, parts_of};
use crate::refusal::{Outcome, refusal};

/// Table functions that read none of the user's files.
const GENERATORS: [&str; 3] = ["generate_series", "range", "unnest"];

/// The table's own name, once it has been resolved to the catalogue.
pub fn in_catalog(name: &ObjectName) -> Option<String> {
    match &parts_of(name)[..] {
        [catalog, _, table] if catalog == CATALOG => Some(table.clone()),
        _ => None,
    }
}

impl Adapter<'_> {
    pub(super) fn resolve(&mut self, relation: &mut TableFactor) {
        let TableFactor::Table { name, args, .. } = relation else { return };
        if parts_of(name).len() == 3 && parts_of(name)[0] == self.variables.database {
            name.0.remove(0);
        }
        let parts = parts_of(name);
        let (schema, table) = match &parts[..] {
            [table] => (None, table.as_str()),
            [schema, table] => (Some(schema.as_str()), table.as_str()),
            _ => (Some(""), ""),
        };
        let is_in_catalog = match schema {
            Some("information_schema") => !table.starts_with("pg_"),
            Some("pg_catalog") => table.starts_with("pg_"),
            None => table.starts_with("pg_") && !self.own_tables.iter().any(|own| own == table),
            Some(_) => false,
        };
        if is_in_catalog && tables::exists(table) {
            *name = ObjectName::from([CATALOG, SCHEMA, table].map(Ident::new).to_vec());
            *args = None;
            return;
        }
        if args.is_some() && matches!(schema, Some("pg_catalog" | "public")) {
            name.0.remove(0);
        }
        self.reads_data |= args.is_none() || !GENERATORS.contains(&table);
    }

    /// If a select can have no rows, replaces it with one that has only the names of its columns.
    pub(super) fn skip_if_empty(&self, select: &mut Select) -> Outcome<()> {
        let is_grouped = matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if !keys.is_empty());
        let gives_a_row_anyway = !is_grouped && self.aggregates(select);
        let needs_the_schema = select.projection.iter().all(is_wildcard) && !select.from.iter().any(is_over_skipped);
        if !select.from.iter().any(has_no_rows) || gives_a_row_anyway || needs_the_schema || select.into.is_some() {
            return Ok(());
        }
        let named = select.projection.iter().filter_map(|item| match item {
            SelectItem::UnnamedExpr(expr) => Some(name_of(expr)),
            SelectItem::ExprWithAlias { alias, .. } => Some(normalized(alias)),
            _ => None,
        });
        let mut skipped = parser(&format!("SELECT * FROM {CATALOG}.{SCHEMA}.{NOTHING}"))
            .and_then(|mut parser| parser.parse_select())
            .map_err(|error| refusal!(INTERNAL_ERROR, "{error}"))?;
        let items: Vec<SelectItem> = named
            .map(|name| SelectItem::ExprWithAlias {
                expr: Expr::value(Value::Null),
                alias: Ident::with_quote('"', name),
            })
            .collect();
        if !items.is_empty() {
            skipped.projection = items;
        }
        name_items(&mut skipped);
        *select = skipped;
        Ok(())
    }

    pub(super) fn aggregates(&self, select: &Select) -> bool {
        select.having.is_some() || select.projection.visit(&mut Aggregates { state: self.state, depth: 0 }).is_break()
    }
}

/// Stops at an aggregate that is not a subquery's.
struct Aggregates<'a> {
    state: &'a SessionState,
    depth: usize,
}

impl Visitor for Aggregates<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let is_call = matches!(expr, Expr::Function(function) if function.over.is_none());
        if is_call && self.depth == 0 && self.state.aggregate_functions().contains_key(&name_of(expr)) {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}

/// Whether `skip_if_empty` has left nothing of it.
pub fn is_skipped(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(select) => {
            select.from.iter().any(|from| catalog_table(&from.relation).is_some_and(|name| name == NOTHING))
        }
        SetExpr::Query(query) => is_skipped(&query.body),
        SetExpr::SetOperation { left, right, .. } => is_skipped(left) && is_skipped(right),
        _ => false,
    }
}

pub fn reads_only_the_catalog(select: &Select) -> bool {
    let mut relations = select.from.iter().flat_map(relations_of).peekable();
    relations.peek().is_some() && relations.all(|relation| catalog_table(relation).is_some())
}

fn relations_of(from: &TableWithJoins) -> impl Iterator<Item = &TableFactor> {
    [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation))
}

fn catalog_table(relation: &TableFactor) -> Option<String> {
    if let TableFactor::Table { name, .. } = relation { in_catalog(name) } else { None }
}

fn is_over_skipped(from: &TableWithJoins) -> bool {
    relations_of(from)
        .any(|relation| matches!(relation, TableFactor::Derived { subquery, .. } if is_skipped(&subquery.body)))
}

fn has_no_rows(from: &TableWithJoins) -> bool {
    let is_empty = |relation: &TableFactor| match relation {
        TableFactor::Derived { subquery, .. } => is_skipped(&subquery.body),
        TableFactor::NestedJoin { table_with_joins, .. } => has_no_rows(table_with_joins),
        other => catalog_table(other).is_some_and(|name| tables::is_empty(&name)),
    };
    from.joins.iter().fold(is_empty(&from.relation), |so_far, join| match join.join_operator {
        JoinOperator::Join(_) | JoinOperator::Inner(_) | JoinOperator::CrossJoin(_) => {
            so_far || is_empty(&join.relation)
        }
        JoinOperator::Left(_) | JoinOperator::LeftOuter(_) => so_far,
        _ => false,
    })
}
