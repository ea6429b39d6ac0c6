//! An alias that is used in the `SELECT` that gives it: later in the list, or in `WHERE`.

use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Select, SelectItem, VisitorMut, visit_expressions, visit_expressions_mut,
};

use super::statement::visit;

/// Aliases that each use the one before twice would double the statement again and again.
const MAX_EXPRESSION_BYTES: usize = 10_000;
/// A copy of these would give another value.
const VOLATILE_FUNCTIONS: [&str; 3] = ["rand", "random", "uuid"];

/// Puts the alias's expression in place of its uses, and says whether it did.
///
/// The engine has found no column of this name, but doesn't say where. If two queries of the statement
/// could be meant, the name may be a real column in one of them, so nothing is replaced.
pub fn replace(statement: &mut Statement, name: &str) -> bool {
    let mut replacer = Replacer { name, selects: 0 };
    let mut changed = statement.clone();
    let _ = visit(&mut changed, &mut replacer);
    if replacer.selects == 1 {
        *statement = changed;
    }
    replacer.selects == 1
}

struct Replacer<'a> {
    name: &'a str,
    /// How many it has changed.
    selects: usize,
}

impl Replacer<'_> {
    fn is_name(&self, ident: &Ident) -> bool {
        IdentNormalizer::new(true).normalize(ident.clone()) == self.name
    }
}

impl VisitorMut for Replacer<'_> {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let definition = select.projection.iter().enumerate().find_map(|(place, item)| match item {
            SelectItem::ExprWithAlias { expr, alias } if self.is_name(alias) => Some((place, expr.clone())),
            _ => None,
        });
        let is_use = |expr: &Expr| matches!(expr, Expr::Identifier(ident) if self.is_name(ident));
        let definition = definition.filter(|(_, meaning)| can_be_copied(meaning) && !contains(meaning, is_use));
        let Some((place, meaning)) = definition else {
            return ControlFlow::Continue(());
        };
        let later = select.projection[place + 1..].iter_mut().filter_map(|item| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
            _ => None,
        });
        let mut is_used = false;
        // In a subquery the name may be a column of another table.
        for user in later.chain(select.selection.as_mut()).filter(|user| !has_subquery(user)) {
            let _ = visit_expressions_mut(user, |expr| {
                if is_use(&*expr) {
                    *expr = Expr::Nested(Box::new(meaning.clone()));
                    is_used = true;
                }
                ControlFlow::<()>::Continue(())
            });
        }
        self.selects += usize::from(is_used);
        ControlFlow::Continue(())
    }
}

fn can_be_copied(expr: &Expr) -> bool {
    let is_volatile = |part: &Expr| matches!(part, Expr::Function(call) if VOLATILE_FUNCTIONS.contains(&call.name.to_string().to_lowercase().as_str()));
    !contains(expr, is_volatile) && expr.to_string().len() <= MAX_EXPRESSION_BYTES
}

fn has_subquery(expr: &Expr) -> bool {
    contains(expr, |part| matches!(part, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. }))
}

fn contains(expr: &Expr, is_wanted: impl Fn(&Expr) -> bool) -> bool {
    let search = |part: &Expr| if is_wanted(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    visit_expressions(expr, search).is_break()
}
