//! PostgreSQL's functions, casts and operators, in the engine's SQL.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    ArrayElemTypeDef, BinaryOperator, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    ObjectName, Query, SelectItem, SetExpr, Value, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};

use super::Adapter;
use super::relations::{is_skipped, reads_only_the_catalog};
use super::tables::{oid_of, type_names};
use crate::names::{normalized, parts_of};
use crate::parameters::{list_items, place_of};
use crate::refusal::{Outcome, refusal, refuse};
use crate::variables::POSTGRES_VERSION;

const NO_TEXT: &str = "CAST(NULL AS VARCHAR)";
const NO_TEXTS: &str = "CAST([] AS VARCHAR[])";
const TYPE_OID: &str = "(SELECT max(oid) FROM _catalog.pg.pg_type WHERE typname = $1)";

/// Subqueries that are recognised whole, before their parts are looked at.
pub fn replace_idiom(expr: &mut Expr) -> Outcome<()> {
    *expr = match &*expr {
        // Grafana takes the search path apart with set-returning functions.
        Expr::InSubquery { expr: schema, subquery, negated: false }
            if subquery.to_string().contains("array_lower(string_to_array(current_setting('search_path')") =>
        {
            filled("$1 = 'public'", &[schema])?
        }
        // psql lists a table's storage options and its columns' privileges, and there are none.
        Expr::Function(Function { args: FunctionArguments::Subquery(query), .. })
            if ["pg_catalog.unnest(tc.reloptions)", "pg_catalog.array_to_string(attacl"]
                .iter()
                .any(|idiom| query.to_string().contains(idiom)) =>
        {
            filled(NO_TEXTS, &[])?
        }
        _ => return Ok(()),
    };
    Ok(())
}

impl Adapter<'_> {
    /// The expression's parts have been translated already.
    pub(super) fn translate(&self, expr: &mut Expr) -> Outcome<()> {
        let replacement = match expr {
            Expr::Function(function) => self.function(function)?,
            Expr::Cast { expr: value, data_type, .. } => cast(value, data_type)?,
            Expr::Identifier(name) if name.quote_style.is_none() && normalized(name) == "current_schema" => {
                Some(text("public"))
            }
            Expr::CompoundIdentifier(parts) if parts.len() == 3 => {
                if matches!(normalized(&parts[0]).as_str(), "pg_catalog" | "information_schema") {
                    parts.remove(0);
                }
                None
            }
            // The engine compares bytes, as the database's own collation does.
            Expr::Collate { expr: value, collation } => {
                matches!(parts_of(collation).pop().as_deref(), Some("default" | "C")).then(|| (**value).clone())
            }
            Expr::BinaryOp { left, op, right } => {
                // ADBC compares a type's functions with the OID 0. The catalogue holds them by name, and `-` for none.
                if !self.reads_data
                    && matches!(&**left, Expr::Identifier(name) if matches!(name.value.as_str(), "typreceive" | "typsend"))
                    && right.to_string() == "0"
                {
                    **right = text("-");
                }
                if matches!(op, BinaryOperator::PGCustomBinaryOperator(name) if name == &["pg_catalog", "~"]) {
                    *op = BinaryOperator::PGRegexMatch;
                }
                None
            }
            // The engine knows no escape but the backslash, and SQLAlchemy uses a slash.
            Expr::Like { pattern, escape_char, .. } | Expr::ILike { pattern, escape_char, .. } => {
                if escape_char.take_if(|sign| sign.value == Value::SingleQuotedString("/".to_owned())).is_some() {
                    **pattern = filled(r"regexp_replace(replace($1, '\', '\\'), '/(.)', '\${1}', 'g')", &[pattern])?;
                }
                None
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => membership(left, right, false),
            Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => membership(left, right, true),
            Expr::Subquery(query) if is_skipped(&query.body) => Some(Expr::value(Value::Null)),
            Expr::Exists { subquery, negated } | Expr::InSubquery { subquery, negated, .. } => {
                is_skipped(&subquery.body).then(|| Expr::value(Value::Boolean(*negated)))
            }
            Expr::Subquery(query) => self.aggregate_lookup(query).map(|()| None)?,
            _ => None,
        };
        if let Some(replacement) = replacement {
            *expr = replacement;
        }
        Ok(())
    }

    /// The engine takes a correlated subquery only if it aggregates. A lookup in the catalogue finds one row at most.
    fn aggregate_lookup(&self, query: &mut Query) -> Outcome<()> {
        if let (SetExpr::Select(select), None, None) = (query.body.as_mut(), &query.order_by, &query.limit_clause)
            && reads_only_the_catalog(select)
            && select.selection.is_some()
            && !self.aggregates(select)
            && let [SelectItem::UnnamedExpr(value) | SelectItem::ExprWithAlias { expr: value, .. }] =
                &mut select.projection[..]
        {
            *value = filled("max($1)", &[value])?;
        }
        Ok(())
    }

    fn function(&self, function: &mut Function) -> Outcome<Option<Expr>> {
        if matches!(&parts_of(&function.name)[..], [schema, _] if schema == "pg_catalog" || schema == "public") {
            function.name.0.remove(0);
        }
        let name = parts_of(&function.name).join(".");
        if name != "version" && self.state.scalar_functions().contains_key(&name) {
            return Ok(None);
        }
        if name == "array" && matches!(&function.args, FunctionArguments::Subquery(query) if is_skipped(&query.body)) {
            return filled(NO_TEXTS, &[]).map(Some);
        }
        let given = if let FunctionArguments::List(list) = &function.args { &list.args[..] } else { &[] };
        let arguments = given.iter().filter_map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
            _ => None,
        });
        let arguments: Vec<&Expr> = arguments.collect();
        let of_function = |column: &str| {
            format!("(SELECT max({column}) FROM _catalog.pg._functions WHERE CAST(function_oid AS INT) = $1)")
        };
        let template = match (name.as_str(), &arguments[..]) {
            ("version", []) => format!("'PostgreSQL {POSTGRES_VERSION} (capsql {})'", env!("CARGO_PKG_VERSION")),
            ("current_user" | "session_user", []) | ("pg_get_userbyid", [_]) => {
                return Ok(Some(text(&self.variables.user)));
            }
            ("current_database" | "current_catalog", []) => return Ok(Some(text(&self.variables.database))),
            ("current_setting", [name, rest @ ..]) => return self.setting(name, !rest.is_empty()).map(Some),
            ("current_schema", []) => "'public'".to_owned(),
            ("current_schemas", [_]) => "CASE WHEN $1 THEN ['pg_catalog', 'public'] ELSE ['public'] END".to_owned(),
            ("pg_backend_pid", []) => format!("CAST({} AS INT)", self.variables.client_number),
            ("pg_is_in_recovery" | "pg_is_other_temp_schema", _) => "false".to_owned(),
            ("pg_my_temp_schema", []) => "0".to_owned(),
            ("pg_advisory_unlock_all", []) => NO_TEXT.to_owned(),
            ("pg_encoding_to_char", [_]) => "'UTF8'".to_owned(),
            (
                "pg_relation_size"
                | "pg_table_size"
                | "pg_total_relation_size"
                | "pg_database_size"
                | "pg_tablespace_size",
                _,
            ) => "CAST(NULL AS BIGINT)".to_owned(),
            ("pg_size_pretty", [_]) => "$1 || ' bytes'".to_owned(),
            ("pg_get_function_arguments" | "pg_get_function_identity_arguments", [_]) => of_function("arguments"),
            ("pg_get_function_result", [_]) => of_function("result"),
            ("obj_description", [_, ..]) => of_function("description"),
            ("format_type", [_, _]) => type_name(),
            ("to_regtype", [_]) => TYPE_OID.to_owned(),
            ("to_regclass", [table]) => table_oid(table, true),
            ("array_upper", [_, _]) => "CAST(nullif(array_length($1, $2), 0) AS BIGINT)".to_owned(),
            ("col_description" | "shobj_description" | "pg_tablespace_location", _) => NO_TEXT.to_owned(),
            // The definitions of defaults, indexes, constraints, views and the like.
            (name, _) if name.starts_with("pg_get_") => NO_TEXT.to_owned(),
            (name, [_]) if name.starts_with("pg_") && name.ends_with("_is_visible") => "true".to_owned(),
            (name, [_, ..]) if name.starts_with("has_") && name.ends_with("_privilege") => {
                format!("${} ~* 'select|usage|connect|execute'", arguments.len())
            }
            _ => return Ok(None),
        };
        filled(&template, &arguments).map(Some)
    }

    fn setting(&self, name: &Expr, may_be_missing: bool) -> Outcome<Expr> {
        let all = self.variables.all();
        let Some(known) = text_in(name) else {
            let cases: Vec<String> =
                all.iter().map(|(name, value)| format!("WHEN '{}' THEN '{}'", quoted(name), quoted(value))).collect();
            return filled(&format!("CASE lower($1) {} END", cases.join(" ")), &[name]);
        };
        match all.get(&known.to_lowercase()) {
            Some(value) => Ok(text(value)),
            None if may_be_missing => filled(NO_TEXT, &[]),
            None => refuse!(UNDEFINED_OBJECT, "there is no setting {known}. SHOW ALL lists them"),
        }
    }
}

fn cast(value: &Expr, data_type: &mut DataType) -> Outcome<Option<Expr>> {
    let name = match data_type {
        DataType::Regclass => "regclass".to_owned(),
        DataType::Custom(name, _) => own_name(name),
        DataType::Array(ArrayElemTypeDef::SquareBracket(item, _)) if item.to_string() == "oid" => "oid[]".to_owned(),
        _ => return Ok(None),
    };
    let is_column = matches!(value, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    let template = match name.as_str() {
        "regclass" if is_column => {
            "(SELECT max(table_name) FROM _catalog.pg._columns WHERE CAST(table_oid AS INT) = $1)".to_owned()
        }
        "regclass" => table_oid(value, false),
        "regtype" if is_column => type_name(),
        "regtype" => TYPE_OID.to_owned(),
        "regnamespace" if is_column => "CASE $1 WHEN 11 THEN 'pg_catalog' WHEN 2200 THEN 'public' END".to_owned(),
        "regnamespace" => "CASE $1 WHEN 'pg_catalog' THEN 11 WHEN 'public' THEN 2200 END".to_owned(),
        // The catalogue holds such functions by name.
        "regproc" => "replace($1, 'pg_catalog.', '')".to_owned(),
        "oid" => "CAST($1 AS BIGINT)".to_owned(),
        "oid[]" => "CAST($1 AS BIGINT[])".to_owned(),
        "name" | "char" | "bpchar" => "CAST($1 AS VARCHAR)".to_owned(),
        _ => {
            if let Ok(plain) = parser(&name).and_then(|mut parser| parser.parse_data_type()) {
                *data_type = plain;
            }
            return Ok(None);
        }
    };
    filled(&template, &[value]).map(Some)
}

fn own_name(name: &ObjectName) -> String {
    parts_of(name).join(".").trim_start_matches("pg_catalog.").to_owned()
}

fn table_oid(table: &Expr, must_exist: bool) -> String {
    match text_in(table).filter(|_| !must_exist) {
        Some(name) => {
            let name = if name.contains('"') { name.replace('"', "") } else { name.to_lowercase() };
            name.parse().unwrap_or_else(|_| oid_of(name.trim_start_matches("public."))).to_string()
        }
        None => "(SELECT max(CAST(table_oid AS INT)) FROM _catalog.pg._columns \
                 WHERE replace($1, '\"', '') IN (table_name, 'public.' || table_name))"
            .to_owned(),
    }
}

fn type_name() -> String {
    let cases: Vec<String> = type_names().map(|(known, name)| format!("WHEN {} THEN '{name}'", known.oid())).collect();
    format!("CASE $1 {} END", cases.join(" "))
}

/// `= ANY` or `<> ALL` of a list that is written as text, such as `'{r,v}'`.
fn membership(value: &Expr, list: &Expr, negated: bool) -> Option<Expr> {
    let items = list_items(text_in(list)?)?;
    let list: Vec<Expr> = items.iter().map(|item| item.as_deref().map_or(Expr::value(Value::Null), text)).collect();
    if list.is_empty() {
        return Some(Expr::value(Value::Boolean(negated)));
    }
    Some(Expr::InList { expr: Box::new(value.clone()), list, negated })
}

fn text(value: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(value.to_owned()))
}

fn quoted(text: &str) -> String {
    text.replace('\'', "''")
}

fn text_in(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => text_in(inner),
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) => Some(text),
            _ => None,
        },
        _ => None,
    }
}

pub fn parser(sql: &str) -> Result<Parser<'static>, ParserError> {
    Parser::new(&GenericDialect).try_with_sql(sql)
}

/// The template, with an argument for each `$1`, `$2` and so on.
fn filled(template: &str, arguments: &[&Expr]) -> Outcome<Expr> {
    let parsed = parser(template).and_then(|mut parser| parser.parse_expr());
    let mut expr = parsed.map_err(|error| refusal!(INTERNAL_ERROR, "{error}"))?;
    let _ = visit_expressions_mut(&mut expr, |part| {
        if let Expr::Value(value) = part
            && let Value::Placeholder(placeholder) = &value.value
            && let Some(argument) = place_of(placeholder).and_then(|place| arguments.get(place))
        {
            *part = Expr::Nested(Box::new((*argument).clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(Expr::Nested(Box::new(expr)))
}
