//! DuckDB's functions that are a short way to write one of the engine's.

use std::ops::ControlFlow;

use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{
    Array, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Value,
    visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use crate::table::Library;

/// The aggregates that exist only as rewrites.
pub const AGGREGATES: [&str; 7] = ["arg_max", "arg_min", "count_if", "countif", "list", "max_by", "min_by"];
const SCALARS: [&str; 2] = ["if", "regexp_matches"];

/// Some rewrites repeat an argument, so nested calls could double a statement again and again.
const MAX_REPEATED_BYTES: usize = 1 << 20;

pub struct Calls<'a> {
    library: &'a Library,
    repeated_bytes: usize,
}

impl<'a> Calls<'a> {
    pub fn new(library: &'a Library) -> Self {
        Self { library, repeated_bytes: 0 }
    }

    /// Whether the expression is a call that becomes something of another name.
    pub fn is_replaced(&self, expr: &Expr) -> bool {
        let Expr::Function(call) = expr else { return false };
        name_of(call).is_some_and(|name| self.replaces(&name) || name == "quantile_cont" && fractions(call).is_some())
    }

    fn replaces(&self, name: &str) -> bool {
        (AGGREGATES.contains(&name) || SCALARS.contains(&name)) && self.library.get(name).is_none()
    }

    pub fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        let Expr::Function(call) = expr else { return Ok(()) };
        let Some(name) = name_of(call) else { return Ok(()) };
        match name.as_str() {
            "datediff" if starts_with_a_unit(call) => rename(call, "date_diff"),
            "quantile_cont" => {
                if let Some(quantiles) = self.quantiles(call)? {
                    *expr = quantiles;
                }
            }
            other if !self.replaces(other) => {}
            "list" => rename(call, "array_agg"),
            "regexp_matches" => rename(call, "regexp_like"),
            "if" => {
                let [condition, then, otherwise] = exactly::<3>(call, "if(condition, then, otherwise)")?;
                *expr = filled("CASE WHEN $1 THEN $2 ELSE $3 END", &[condition, then, otherwise])?;
            }
            "count_if" | "countif" => {
                let [condition] = exactly::<1>(call, "count_if(condition)")?;
                let counted = filled("nullif($1, false)", &[condition])?;
                set_argument(call, 0, counted);
                rename(call, "count");
            }
            "arg_max" | "max_by" => *expr = self.first_by(call, &name, "DESC")?,
            "arg_min" | "min_by" => *expr = self.first_by(call, &name, "ASC")?,
            _ => {}
        }
        Ok(())
    }

    /// As in DuckDB, a row counts only if it has both the value and the key.
    fn first_by(&mut self, call: &Function, name: &str, direction: &str) -> Result<Expr> {
        if call.over.is_some() {
            return plan_err!("{name} takes no OVER. Write first_value(value) OVER (... ORDER BY key {direction})");
        }
        let [value, key] = exactly::<2>(call, &format!("{name}(value, key)"))?;
        self.repeat(call, 1)?;
        let first = format!("first_value($1 ORDER BY $2 {direction})");
        let is_complete = "($1) IS NOT NULL AND ($2) IS NOT NULL";
        match call.filter.as_deref() {
            Some(filter) => filled(&format!("{first} FILTER (WHERE {is_complete} AND ($3))"), &[value, key, filter]),
            None => filled(&format!("{first} FILTER (WHERE {is_complete})"), &[value, key]),
        }
    }

    /// A list of calls, for a call with a list of fractions.
    fn quantiles(&mut self, call: &Function) -> Result<Option<Expr>> {
        let Some(fractions) = fractions(call) else { return Ok(None) };
        self.repeat(call, fractions.len())?;
        let quantile = |fraction: &Expr| {
            let mut single = call.clone();
            set_argument(&mut single, 1, fraction.clone());
            Expr::Function(single)
        };
        Ok(Some(Expr::Array(Array { elem: fractions.iter().map(quantile).collect(), named: false })))
    }

    fn repeat(&mut self, call: &Function, times: usize) -> Result<()> {
        self.repeated_bytes = self.repeated_bytes.saturating_add(call.to_string().len().saturating_mul(times));
        if self.repeated_bytes > MAX_REPEATED_BYTES {
            return plan_err!("the calls of {} are too large. Compute their arguments in a CTE", call.name);
        }
        Ok(())
    }
}

fn name_of(call: &Function) -> Option<String> {
    let [part] = call.name.0.as_slice() else { return None };
    Some(part.as_ident()?.value.to_lowercase())
}

fn rename(call: &mut Function, name: &str) {
    call.name = ObjectName::from(vec![Ident::new(name)]);
}

/// None unless all are plain expressions.
fn arguments(call: &Function) -> Option<Vec<&Expr>> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let plain = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    plain.collect()
}

fn exactly<'a, const COUNT: usize>(call: &'a Function, syntax: &str) -> Result<[&'a Expr; COUNT]> {
    let given = arguments(call).and_then(|given| <[&Expr; COUNT]>::try_from(given).ok());
    given.ok_or_else(|| plan_datafusion_err!("wrong number of arguments: the function is {syntax}"))
}

fn set_argument(call: &mut Function, position: usize, value: Expr) {
    if let FunctionArguments::List(list) = &mut call.args {
        list.args[position] = FunctionArg::Unnamed(FunctionArgExpr::Expr(value));
    }
}

fn fractions(call: &Function) -> Option<&[Expr]> {
    match arguments(call)?[..] {
        [_, Expr::Array(list)] => Some(&list.elem),
        _ => None,
    }
}

/// MaxCompute's `datediff` has the unit last. No time is spelt in letters alone, so the two can't be confused.
fn starts_with_a_unit(call: &Function) -> bool {
    let given = arguments(call).unwrap_or_default();
    let [Expr::Value(first), _, _] = given[..] else { return false };
    matches!(&first.value, Value::SingleQuotedString(text)
        if !text.is_empty() && text.chars().all(|next| next.is_ascii_alphabetic()))
}

/// The template's expression, with the parts in place of `$1`, `$2` and so on.
fn filled(template: &str, parts: &[&Expr]) -> Result<Expr> {
    let mut expr = Parser::new(&GenericDialect).try_with_sql(template)?.parse_expr()?;
    // It visits children first, so it never looks into a part, where a client's own `$1` may stand.
    let _ = visit_expressions_mut(&mut expr, |node| {
        if let Expr::Value(value) = node
            && let Value::Placeholder(name) = &value.value
            && let Ok(number) = name[1..].parse::<usize>()
        {
            *node = parts[number - 1].clone();
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(expr)
}
