//! Matches a call's arguments to a function's parameters, and gives each its declared type.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::catalog::empty::EmptyTable;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ContextProvider, RelationPlannerContext};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::planner::{IdentNormalizer, PlannerContext};
use datafusion::sql::sqlparser::ast::{
    Expr as SqlExpr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, TableFactor,
    TableFunctionArgs, Value,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Tokenizer;

use super::columns::{Column, conform, schema_of};
use super::definition::{Definition, Parameter, ParameterType};
use super::expand::{Substitution, Substitutions, expand, parse_query};
use super::materialize::materialize;
use super::planner::CallPlanner;
use super::scope::Scope;
use crate::scalar::conversion;
use crate::suggest::did_you_mean;
use crate::values::{Spelling, ValueType, convert, session_zone, split_list};

/// The tables that the body sees, and what replaces each `$name` in it.
pub fn bind(
    function: &str,
    definition: &Definition,
    arguments: &[FunctionArg],
    default_args: &BTreeMap<String, String>,
    caller: &mut dyn RelationPlannerContext,
    planner: &CallPlanner,
) -> Result<(HashMap<String, LogicalPlan>, Substitutions)> {
    let given = match_up(function, &definition.parameters, arguments)?;
    let (mut tables, mut values) = (HashMap::new(), Substitutions::new());
    for (parameter, given) in definition.parameters.iter().zip(given) {
        let name = &parameter.name;
        let of_project = default_args.get(name).filter(|_| given.is_none());
        let of_project = of_project
            .map(|text| Parser::new(&GenericDialect).with_tokens(vec![parameter.token_for(text)]).parse_expr());
        let of_project = of_project.transpose()?;
        let Some(argument) = given.or(of_project.as_ref()).or(parameter.default.as_ref()) else {
            return plan_err!(
                "{function} needs {name}, a {}: give it as {name} => ..., or --arg {name}=...",
                parameter.parameter_type
            );
        };
        let what = format!("{name} of {function}");
        match &parameter.parameter_type {
            ParameterType::Table(columns) => {
                let table = if is_null(argument) {
                    empty_table(planner, name, columns, caller.context_provider().options())?
                } else if let Some(table) = of_project.as_ref().and_then(text_of) {
                    planner.default_table(name, table, caller.context_provider())?
                } else {
                    table_argument(argument, caller)?
                };
                let zone = session_zone(caller.context_provider().options());
                tables.insert(name.clone(), conform(table, columns, zone, &format!("the table {what}"))?);
            }
            ParameterType::Columns => {
                values.insert(name.clone(), Substitution::Columns(column_names(argument, &what)?));
            }
            ParameterType::Value(value_type) => {
                if let SqlExpr::Identifier(word) = argument {
                    return plan_err!(
                        "{what} is a {value_type}, not a table or column. Did you mean '{}', in single quotes?",
                        word.value
                    );
                }
                let value = caller.sql_to_expr(argument.clone(), &DFSchema::empty())?;
                let options = caller.context_provider().options();
                let substitution = match constant(&value, options)? {
                    Some(constant) => Substitution::Constant(typed(&constant, value_type, options, &what)?),
                    None => {
                        tables.insert(format!("${name}"), deferred(value, value_type, options, &what)?);
                        Substitution::Deferred
                    }
                };
                values.insert(name.clone(), substitution);
                let mut scope = Scope::new(caller.context_provider(), planner.clone());
                scope.tables = tables;
                check(parameter, argument, &values, &mut scope, &what)?;
                tables = scope.tables;
            }
        }
    }
    Ok((tables, values))
}

/// The argument, if any, for each parameter in turn.
fn match_up<'a>(
    function: &str,
    parameters: &[Parameter],
    arguments: &'a [FunctionArg],
) -> Result<Vec<Option<&'a SqlExpr>>> {
    let names = || parameters.iter().map(|parameter| parameter.name.as_str());
    let listed = || {
        if parameters.is_empty() {
            "It has none".to_owned()
        } else {
            format!("It takes {}", names().collect::<Vec<_>>().join(", "))
        }
    };
    let mut given = vec![None; parameters.len()];
    let mut is_past_named = false;
    for (position, argument) in arguments.iter().enumerate() {
        let (place, value) = match argument {
            FunctionArg::Named { name, arg, .. }
            | FunctionArg::ExprNamed { name: SqlExpr::Identifier(name), arg, .. } => {
                let name = normalized(name);
                is_past_named = true;
                let unknown = || {
                    plan_datafusion_err!(
                        "{function} has no parameter {name}.{} {}",
                        did_you_mean(&name, names()),
                        listed()
                    )
                };
                (names().position(|known| known == name).ok_or_else(unknown)?, arg)
            }
            FunctionArg::Unnamed(_) if is_past_named => {
                return plan_err!("in the call of {function}, {argument} follows a named argument: name it too");
            }
            FunctionArg::Unnamed(value) if position < parameters.len() => (position, value),
            _ => return plan_err!("{function} has no parameter for the argument {argument}. {}", listed()),
        };
        let FunctionArgExpr::Expr(value) = value else {
            return plan_err!("{value} can't be an argument of {function}");
        };
        if given[place].replace(value).is_some() {
            return plan_err!("{} of {function} is given twice", parameters[place].name);
        }
    }
    Ok(given)
}

/// Plans a table, view, CTE, call or parenthesised query in the caller's scope.
pub fn table_argument(argument: &SqlExpr, caller: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
    let (name, arguments) = match argument {
        SqlExpr::Nested(inner) => return table_argument(inner, caller),
        SqlExpr::Subquery(query) => {
            return caller.plan(TableFactor::Derived {
                lateral: false,
                subquery: query.clone(),
                alias: None,
                sample: None,
            });
        }
        SqlExpr::Identifier(name) => (ObjectName::from(vec![name.clone()]), None),
        SqlExpr::CompoundIdentifier(parts) => (ObjectName::from(parts.clone()), None),
        SqlExpr::Function(call) => match &call.args {
            FunctionArguments::List(list) => (call.name.clone(), Some(list.args.clone())),
            _ => (call.name.clone(), None),
        },
        _ => match text_of(argument) {
            Some(name) => (ObjectName::from(vec![Ident::new(name)]), None),
            None => return plan_err!("{argument} is not a table: give a name, a call or a query in parentheses"),
        },
    };
    caller.plan(TableFactor::Table {
        name,
        alias: None,
        args: arguments.map(|args| TableFunctionArgs { args, settings: None }),
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    })
}

/// A scan rather than an empty relation, which would let the optimiser drop the body's checks.
fn empty_table(planner: &CallPlanner, name: &str, declared: &[Column], options: &ConfigOptions) -> Result<LogicalPlan> {
    let mut columns = planner.library.known_tables.columns(name).unwrap_or_default();
    columns.retain(|standard| declared.iter().all(|column| column.name != standard.name));
    columns.extend_from_slice(declared);
    let table = EmptyTable::new(schema_of(&columns, session_zone(options)));
    LogicalPlanBuilder::scan(format!("no_{name}"), provider_as_source(Arc::new(table)), None)?.build()
}

fn column_names(argument: &SqlExpr, what: &str) -> Result<Vec<String>> {
    let mut names = match (argument, text_of(argument)) {
        _ if is_null(argument) => Vec::new(),
        (SqlExpr::Identifier(name), _) => vec![normalized(name)],
        (SqlExpr::Array(list), _) => {
            list.elem.iter().map(|item| column_names(item, what)).collect::<Result<Vec<_>>>()?.concat()
        }
        (_, Some(text)) => {
            let is_quoted = |name: &str| text.contains(&format!("\"{name}\""));
            split_list(text)
                .into_iter()
                .map(|name| if is_quoted(name) { name.to_owned() } else { name.to_lowercase() })
                .collect()
        }
        _ => return plan_err!("{what} names columns, as [project, job] or 'project, job'; {argument} is not a column"),
    };
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

/// The expression's value, unless it depends on data or on when it runs.
fn constant(value: &Expr, options: &ConfigOptions) -> Result<Option<ScalarValue>> {
    if let Expr::Literal(literal, _) = value {
        return Ok(Some(literal.clone()));
    }
    let is_open = |part: &Expr| match part {
        Expr::ScalarFunction(call) => {
            call.func.signature().volatility != datafusion::logical_expr::Volatility::Immutable
        }
        other => matches!(other, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)),
    };
    if value.exists(|part| Ok(is_open(part)))? {
        return Ok(None);
    }
    let simplifier =
        ExprSimplifier::new(SimplifyContext::builder().with_config_options(Arc::new(options.clone())).build());
    Ok(simplifier.simplify(simplifier.coerce(value.clone(), &DFSchema::empty())?)?.as_literal().cloned())
}

fn typed(value: &ScalarValue, value_type: &ValueType, options: &ConfigOptions, what: &str) -> Result<ScalarValue> {
    let converted = convert(&value.to_array()?, value_type, &Spelling::of_session(options)?, session_zone(options));
    ScalarValue::try_from_array(&converted.map_err(|error| plan_datafusion_err!("{what}: {}", error.message()))?, 0)
}

/// A table of the one value, computed once however often the body uses it.
fn deferred(value: Expr, value_type: &ValueType, options: &ConfigOptions, what: &str) -> Result<LogicalPlan> {
    let zone = session_zone(options);
    let value = conversion(value, value_type, zone, zone, what)?.alias("value");
    materialize(LogicalPlanBuilder::empty(true).project([value])?.build()?, options)
}

/// Refuses an argument that fails its parameter's `CHECK`, which may also use earlier parameters.
fn check(
    parameter: &Parameter,
    argument: &SqlExpr,
    values: &Substitutions,
    scope: &mut Scope,
    what: &str,
) -> Result<()> {
    let Some(condition) = parameter.check.as_ref().map(SqlExpr::to_string) else { return Ok(()) };
    let expanded = |sql: &str| expand(&Tokenizer::new(&GenericDialect, sql).tokenize_with_location()?, values);
    let is_deferred = |name: &String| matches!(values.get(name), Some(Substitution::Deferred));
    if is_deferred(&parameter.name) {
        let table = format!("${}", parameter.name);
        let message = format!("{what} must satisfy {}", condition.replace('$', "")).replace('\'', "''");
        let checked = format!("SELECT * FROM \"{table}\" WHERE fail_if(({condition}) IS NOT TRUE, '{message}')");
        let checked = materialize(scope.plan(expanded(&checked).and_then(parse_query)?)?, scope.options())?;
        scope.tables.insert(table, checked);
    }
    if values.keys().any(|name| is_deferred(name) && condition.contains(&format!("${name}"))) {
        return Ok(());
    }
    let parsed = Parser::new(&GenericDialect).with_tokens_with_locations(expanded(&condition)?).parse_expr()?;
    let planned = scope.sql_planner().sql_to_expr(parsed, &DFSchema::empty(), &mut PlannerContext::new())?;
    if constant(&planned, scope.options())? == Some(ScalarValue::Boolean(Some(true))) {
        return Ok(());
    }
    let shown = match values.get(&parameter.name) {
        Some(Substitution::Constant(value)) if value.is_null() || !value.data_type().is_temporal() => value.to_string(),
        _ => argument.to_string(),
    };
    plan_err!("{what} can't be {shown}: it must satisfy {}", condition.replace('$', ""))
}

fn normalized(name: &Ident) -> String {
    IdentNormalizer::new(true).normalize(name.clone())
}

fn is_null(argument: &SqlExpr) -> bool {
    matches!(argument, SqlExpr::Value(value) if value.value == Value::Null)
}

fn text_of(argument: &SqlExpr) -> Option<&str> {
    match argument {
        SqlExpr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) => Some(text),
            _ => None,
        },
        _ => None,
    }
}
