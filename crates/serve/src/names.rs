//! Names a result's columns as PostgreSQL would. It lets names repeat, and the engine does not.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, ObjectName, OrderBy, OrderByKind, Query, Select, SelectItem, SetExpr, SetQuantifier,
};

/// Between a name and the number that makes it unique. It is a character for private use.
const MARK: char = '\u{f8ff}';
const NAMELESS: &str = "?column?";
/// The aggregates that `ORDER BY` may refer to by name. Another function's name, such as `day`, may mean a column
/// instead.
const AGGREGATES: [&str; 5] = ["avg", "count", "max", "min", "sum"];

pub fn shown_name(name: &str) -> &str {
    name.split(MARK).next().unwrap_or(name)
}

/// Removes the added numbers from a message that lists columns.
pub fn without_marks(message: &str) -> String {
    let mut parts = message.split(MARK);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + part.trim_start_matches(|sign: char| sign.is_ascii_digit()))
}

pub fn normalized(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

pub fn parts_of(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| part.as_ident()).map(normalized).collect()
}

pub fn name_query(query: &mut Query) {
    name_results(&mut query.body);
    let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &mut query.order_by else { return };
    let Some(select) = first_select(&query.body) else { return };
    for key in keys {
        if let Some(alias) = numbered_for(&key.expr, select) {
            key.expr = Expr::Identifier(alias.clone());
        }
    }
}

fn first_select(body: &SetExpr) -> Option<&Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::Query(query) => first_select(&query.body),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

/// The numbered name of the column that a sort key means: by its expression, or as in `ORDER BY count`.
fn numbered_for<'a>(key: &Expr, select: &'a Select) -> Option<&'a Ident> {
    let name = if let Expr::Identifier(name) = key { Some(normalized(name)) } else { None };
    let mut meant = select.projection.iter().filter(|item| match (item, &name) {
        (SelectItem::ExprWithAlias { alias, .. }, Some(name)) => shown_name(&normalized(alias)) == name,
        (SelectItem::UnnamedExpr(expr), Some(name)) => name_of(expr) == *name,
        (SelectItem::ExprWithAlias { expr, .. }, None) => expr == key && !matches!(key, Expr::Value(_)),
        _ => false,
    });
    let (Some(SelectItem::ExprWithAlias { expr, alias }), None) = (meant.next(), meant.next()) else { return None };
    let is_aggregate = |name: String| matches!(expr, Expr::Function(_)) && AGGREGATES.contains(&name.as_str());
    (alias.value.contains(MARK) && name.is_none_or(is_aggregate)).then_some(alias)
}

fn name_results(body: &mut SetExpr) {
    match body {
        SetExpr::Select(select) => name_items(select),
        SetExpr::Query(query) => name_query(query),
        // These match columns by the engine's own names.
        SetExpr::SetOperation {
            set_quantifier: SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName,
            ..
        } => {}
        SetExpr::SetOperation { left, right, .. } => [left, right].into_iter().for_each(|side| name_results(side)),
        _ => {}
    }
}

pub fn is_wildcard(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
}

/// A name that `ORDER BY` may use is left as it is. Any other gets a number, so it can hide no column.
pub fn name_items(select: &mut Select) {
    let is_whole = |item: &SelectItem| match item {
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => options.to_string().is_empty(),
        _ => false,
    };
    let has_wildcard = select.projection.iter().any(is_whole);
    let (mut names, mut columns) = (HashSet::new(), HashSet::new());
    for (place, item) in select.projection.iter_mut().enumerate() {
        let numbered = |name: &str| Ident::with_quote('"', format!("{name}{MARK}{place}"));
        match item {
            SelectItem::ExprWithAlias { alias, .. } if !names.insert(normalized(alias)) => {
                *alias = numbered(&normalized(alias));
            }
            SelectItem::UnnamedExpr(expr) => {
                let name = name_of(expr);
                let is_column = matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
                let keeps_its_name = is_column && !has_wildcard && columns.insert(expr.to_string().to_lowercase());
                // `unnest` gets no alias, because it may give several columns.
                if !keeps_its_name && name != "unnest" {
                    *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: numbered(&name) };
                }
            }
            _ => {}
        }
    }
}

pub fn name_of(expr: &Expr) -> String {
    let name = match expr {
        Expr::Identifier(name) => Some(normalized(name)),
        Expr::CompoundIdentifier(parts) => parts.last().map(normalized),
        Expr::Function(function) => parts_of(&function.name).pop(),
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => Some(name_of(inner)),
        Expr::Subquery(query) => query.body.as_select().and_then(|select| match select.projection.first()? {
            SelectItem::UnnamedExpr(expr) => Some(name_of(expr)),
            SelectItem::ExprWithAlias { alias, .. } => Some(normalized(alias)),
            _ => None,
        }),
        _ => None,
    };
    // A bound parameter has become a call of `arrow_cast`, which must not name the column.
    name.filter(|name| name != "arrow_cast").unwrap_or_else(|| NAMELESS.to_owned())
}
