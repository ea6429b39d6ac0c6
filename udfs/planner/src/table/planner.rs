//! Plans each call of a table function, and each table name that the engine did not look up itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use datafusion::catalog::empty::EmptyTable;
use datafusion::catalog::{CatalogProviderList, SchemaProvider, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{SchemaError, TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::planner::{
    ContextProvider, PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    FunctionArg, ObjectName, TableFactor, TableFunctionArgs, TableSample, TableSampleKind, TableSampleModifier,
};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::arguments::bind;
use super::columns::schema_of;
use super::control::plan_control;
use super::definition::{Definition, Parameter, ParameterType};
use super::expand::{expand, parse_query};
use super::library::{Entry, Library};
use super::scope::Scope;
use crate::error::{NameKind, Unknown};
use crate::habits;
use crate::suggest::did_you_mean;
use crate::values::session_zone;
use crate::workarounds::without_false_keys;

const MAX_DEPTH: usize = 32;
/// Thirty queries that each call the next twice would otherwise plan for ever.
const MAX_CALLS: usize = 2000;
/// The engine grows its own stack, but by less than a call within a call takes in a debug build.
const STACK_BYTES_A_CALL: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct CallPlanner {
    pub(super) library: Arc<Library>,
    catalogs: Weak<dyn CatalogProviderList>,
    /// The functions whose bodies are being planned, outermost first.
    callers: Vec<String>,
    /// Made so far under the outermost call.
    calls: Arc<AtomicUsize>,
    /// For the calls that it plans: the library's, if the user wrote them.
    default_args: Arc<BTreeMap<String, String>>,
}

impl RelationPlanner for CallPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        // These two fields mean nothing to the engine here. `as_the_engine_would` marks a relation with them.
        let (plan, alias) = match &relation {
            TableFactor::Table { name, alias, args, with_ordinality: false, .. } => {
                let plan = || self.plan_name(&relation, name, args.as_ref(), context);
                (stacker::maybe_grow(STACK_BYTES_A_CALL, 8 * STACK_BYTES_A_CALL, plan)?, alias.clone())
            }
            TableFactor::Derived { lateral: false, alias, sample: None, .. } => {
                (as_the_engine_would(&relation, context)?, alias.clone())
            }
            _ => return Ok(RelationPlanning::Original(Box::new(relation))),
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(without_false_keys(plan)?, alias))))
    }
}

/// Only the engine knows the CTEs in scope and its own table functions. The alias is left off.
fn as_the_engine_would(relation: &TableFactor, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
    let mut marked = relation.clone();
    match &mut marked {
        TableFactor::Table { with_ordinality, alias, .. } => (*with_ordinality, *alias) = (true, None),
        TableFactor::Derived { sample, alias, .. } => {
            let whole = TableSample {
                modifier: TableSampleModifier::Sample,
                name: None,
                quantity: None,
                seed: None,
                bucket: None,
                offset: None,
            };
            (*sample, *alias) = (Some(TableSampleKind::AfterTableAlias(Box::new(whole))), None);
        }
        _ => {}
    }
    context.plan(marked)
}

impl CallPlanner {
    pub fn new(library: Arc<Library>, catalogs: &Arc<dyn CatalogProviderList>) -> Self {
        let default_args = Arc::new(library.default_args.clone());
        Self { library, catalogs: Arc::downgrade(catalogs), callers: Vec::new(), calls: Arc::default(), default_args }
    }

    /// The table or call that a default argument names. Nothing in it takes that default again, which would be a loop.
    pub(super) fn default_table(
        &self,
        parameter: &str,
        table: &str,
        caller: &dyn ContextProvider,
    ) -> Result<LogicalPlan> {
        let mut default_args = self.library.default_args.clone();
        default_args.retain(|key, value| key != parameter && value != table);
        let callers = self.callers[..self.callers.len() - 1].to_vec();
        let query =
            [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM"), Token::make_word(table, None)];
        let planner = Self { callers, default_args: Arc::new(default_args), ..self.clone() };
        Scope::new(caller, planner).plan(parse_query(query.map(TokenWithSpan::wrap).to_vec())?)
    }

    fn plan_name(
        &self,
        relation: &TableFactor,
        name: &ObjectName,
        args: Option<&TableFunctionArgs>,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let name = context.object_name_to_table_reference(name.clone())?;
        if let Some(plan) =
            args.map(|call| plan_control(name.table(), &call.args, self, context)).transpose()?.flatten()
        {
            return Ok(plan);
        }
        let entry = name.schema().is_none().then(|| self.library.get(name.table())).flatten();
        let plan = match (args.map(|call| &call.args[..]), entry) {
            (Some(arguments), Some(entry)) => self.call(&entry, arguments, context)?,
            (Some(_), None) => {
                let hint = || did_you_mean(name.table(), self.library.names());
                let planned = as_the_engine_would(relation, context);
                return planned.map_err(|error| {
                    // The engine reads the arguments before it looks for the function, and may have failed on those.
                    let without_arguments =
                        context.context_provider().get_table_function_source(name.table(), Vec::new());
                    let is_unknown = |error: &DataFusionError| error.message().ends_with("not found");
                    match is_unknown(&error) || without_arguments.is_err_and(|error| is_unknown(&error)) {
                        true => Unknown { kind: NameKind::TableFunction, name: name.to_string(), hint: hint() }.into(),
                        false => error,
                    }
                });
            }
            (None, entry) => {
                let planned = as_the_engine_would(relation, context);
                if planned.is_ok() {
                    return planned;
                }
                let options = context.context_provider().options();
                match (self.catalogued(&name, options)?, entry) {
                    (Some(table), _) => LogicalPlanBuilder::scan(name, provider_as_source(table), None)?.build()?,
                    (None, Some(entry)) => self.call(&entry, &[], context)?,
                    (None, None) => {
                        let tables =
                            self.schema_of(&name, options).map(|schema| schema.table_names()).unwrap_or_default();
                        let hint = did_you_mean(name.table(), tables.into_iter().chain(self.library.names()));
                        return Err(Unknown { kind: NameKind::Table, name: name.to_string(), hint }.into());
                    }
                }
            }
        };
        Ok(plan)
    }

    fn call(
        &self,
        entry: &Entry,
        arguments: &[FunctionArg],
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let definition = entry.definition()?;
        if definition.returns.is_some() {
            return plan_err!("{0} is a scalar function. Write SELECT {0}(...)", entry.name);
        }
        let planner = self.inside(entry)?;
        // A private function is the product's, and a source's kind is called by the product.
        let is_for_users = !entry.is_private() && definition.help.field("feeds").is_none();
        let mut default_args = match definition.help.field("always takes args") {
            // What the product builds on this function then agrees, without passing each of its parameters on.
            Some(_) => self.library.default_args.clone(),
            None if is_for_users => (*self.default_args).clone(),
            None => BTreeMap::new(),
        };
        // `tasks = "mine"` is for the other calls. Within `mine` itself, `tasks` is the standard table.
        default_args.retain(|key, value| {
            let is_table = |parameter: &Parameter| matches!(parameter.parameter_type, ParameterType::Table(_));
            !(definition.parameter(key).is_some_and(is_table) && planner.callers.contains(&value.to_lowercase()))
        });
        let (tables, values) = bind(&entry.name, definition, arguments, &default_args, context, &planner)?;
        let plan = match done_already(definition, &tables) {
            Some(table) => table.clone(),
            None => {
                let mut scope = Scope::new(context.context_provider(), planner);
                scope.tables = tables;
                let body = expand(&definition.body, &values).map(habits::complete_tokens).and_then(parse_query);
                let planned = body.map_err(DataFusionError::from).and_then(|mut body| {
                    habits::rewrite(&mut body, &self.library)?;
                    scope.plan(body)
                });
                planned.map_err(|error| located(with_dollar_hint(error, definition), entry))?
            }
        };
        LogicalPlanBuilder::from(plan).alias(TableReference::bare(entry.name.as_str()))?.build()
    }

    /// The planner for the entry's body.
    fn inside(&self, entry: &Entry) -> Result<Self> {
        let callee = entry.name.as_str();
        let callers = [&self.callers[..], &[callee.to_owned()]].concat();
        if let Some(first) = self.callers.iter().position(|caller| caller == callee) {
            return plan_err!(
                "queries call each other in a loop: {}. Remove one of these calls",
                callers[first..].join(" -> ")
            );
        }
        if callers.len() > MAX_DEPTH {
            return plan_err!("{} calls queries more than {MAX_DEPTH} deep. Merge some of them", callers[0]);
        }
        let calls = if self.callers.is_empty() { Arc::default() } else { Arc::clone(&self.calls) };
        if calls.fetch_add(1, Ordering::Relaxed) >= MAX_CALLS {
            return plan_err!(
                "{} makes over {MAX_CALLS} calls. Name a repeated call once, in a MATERIALIZED CTE",
                callers[0]
            );
        }
        let default_args = Arc::new(if entry.is_own { self.library.default_args.clone() } else { BTreeMap::new() });
        Ok(Self { callers, calls, default_args, ..self.clone() })
    }

    /// A table of the session. A standard one that the session lacks is empty.
    pub(super) fn catalogued(
        &self,
        name: &TableReference,
        options: &ConfigOptions,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        let registered =
            self.schema_of(name, options).map(|schema| futures::executor::block_on(schema.table(name.table())));
        Ok(registered.transpose()?.flatten().or_else(|| {
            let columns = self.library.known_tables.columns(name.table()).filter(|_| name.schema().is_none())?;
            Some(Arc::new(EmptyTable::new(schema_of(&columns, session_zone(options)))))
        }))
    }

    fn schema_of(&self, name: &TableReference, options: &ConfigOptions) -> Option<Arc<dyn SchemaProvider>> {
        let name = name.clone().resolve(&options.catalog.default_catalog, &options.catalog.default_schema);
        self.catalogs.upgrade()?.catalog(&name.catalog)?.schema(&name.schema)
    }
}

/// The first table argument, if it has the column that the function's help names after `skip if column:`.
fn done_already<'a>(definition: &Definition, tables: &'a HashMap<String, LogicalPlan>) -> Option<&'a LogicalPlan> {
    let column = definition.help.field("skip if column")?;
    tables
        .get(&definition.parameters.first()?.name)
        .filter(|table| table.schema().has_column_with_unqualified_name(column))
}

/// A parameter that is written without its `$` is looked for as a column.
fn with_dollar_hint(error: DataFusionError, definition: &Definition) -> DataFusionError {
    let is_from_a_callee = matches!(&error, DataFusionError::Context(place, _) if place.starts_with("in "));
    if let DataFusionError::SchemaError(cause, _) = error.find_root()
        && let SchemaError::FieldNotFound { field, .. } = cause.as_ref()
        && let Some(parameter) = definition.parameter(&field.name).filter(|_| field.relation.is_none())
        && !is_from_a_callee
        && !matches!(parameter.parameter_type, ParameterType::Table(_))
    {
        return plan_datafusion_err!("there is no column {0}. For the parameter, write ${0}", parameter.name);
    }
    error
}

/// Says in which query, and on which line, planning failed. The innermost query is the one to name.
fn located(error: DataFusionError, entry: &Entry) -> DataFusionError {
    if matches!(&error, DataFusionError::Context(place, _) if place.starts_with("in "))
        || entry.is_private() && entry.path.is_none()
    {
        return error;
    }
    let span = error.iter().find_map(|error| error.diagnostic()?.span).filter(|_| entry.path.is_some());
    let line = span.map(|span| format!(", line {}", span.start.line)).unwrap_or_default();
    error.context(format!("in {}{line}", entry.place()))
}
