//! Plans a client's query, on a copy of the session's state that no other statement sees.
//!
//! It must never go through `Session::plan`, which reads the files that a statement names.

use std::ops::ControlFlow;
use std::sync::Arc;

use capsql_planner::{ParameterType, Statement, expand_materialized, habits, is_keyword};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::dataframe::DataFrame;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::SQLOptions;
use datafusion::sql::parser::{DFParserBuilder, Statement as Parsed};
use datafusion::sql::sqlparser::ast::{
    Expr as SqlExpr, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName, Statement as Sql, TableFactor, Value,
    Visit, Visitor,
};
use datafusion::sql::sqlparser::keywords::Keyword;
use tokio_postgres::types::Type;

use super::catalog;
use super::command::Tokens;
use super::cursor::Cursor;
use super::encode::{Column, array_of, wire_type};
use super::limits::CancelOnDrop;
use super::names::shown_name;
use super::parameters::{place_at, place_of, with_items_for_lists, with_typed_placeholders};
use super::refusal::{Outcome, Refusal, refuse};
use super::variables::Variables;
use super::warehouse::Snapshot;

/// The protocol counts columns in 16 bits.
const MAX_COLUMNS: usize = i16::MAX as usize;

/// These declare no types, as they convert what they are given, but all their arguments are numbers.
const FUNCTIONS_OF_NUMBERS: [&str; 6] = [
    "cost_cpu_to_core_hours",
    "cost_cpu_to_core_seconds",
    "cost_mem_to_gb_hours",
    "cu_hours",
    "required_cu",
    "round_up",
];

pub struct Planner {
    snapshot: Snapshot,
    variables: Variables,
    state: SessionState,
    cancel_on_drop: CancelOnDrop,
}

impl Planner {
    pub fn new(snapshot: Snapshot, variables: Variables, statement: Statement) -> Self {
        let mut state = snapshot.session.context.state();
        statement.attach(&mut state);
        // Functions that are evaluated while planning take their options from here.
        state.mark_start_execution();
        Self { snapshot, variables, state, cancel_on_drop: CancelOnDrop(Some(statement)) }
    }

    pub async fn open(mut self, query: Tokens) -> Outcome<Cursor> {
        let mut parsed = parse(query)?;
        self.adapt(&mut parsed).await?;
        let plan = self.plan(parsed).await?;
        // Until its types are coerced, a union claims those of its first branch.
        let coerced = TypeCoercion::new().analyze(plan.clone(), self.state.config_options());
        let fields = coerced.as_ref().unwrap_or(&plan).schema().fields();
        if fields.len() > MAX_COLUMNS {
            refuse!(TOO_MANY_COLUMNS, "a result may have {MAX_COLUMNS} columns. Select fewer");
        }
        let columns = fields.iter().map(|field| Column {
            name: shown_name(field.name()).to_owned(),
            data_type: field.data_type().clone(),
            wire_type: wire_type(field.data_type()),
        });
        let columns = columns.collect();
        Ok(Cursor::new(DataFrame::new(self.state, plan), columns, self.snapshot.session, self.cancel_on_drop))
    }

    /// Fills in the types that the client left open, where the query shows them.
    pub async fn infer_types(self, query: Tokens, declared: Vec<Option<Type>>) -> Outcome<Vec<Option<Type>>> {
        let (query, mut lists) = with_items_for_lists(&query);
        let mut types = declared.clone();
        lists.sort_unstable();
        lists.dedup();
        lists.iter().for_each(|place| types[*place] = None);
        let mut types = self.infer_from_uses(query, types).await?;
        for place in lists {
            let item = types[place].take().unwrap_or(Type::TEXT);
            types[place] = declared[place].clone().or_else(|| array_of(&item)).or(Some(item));
        }
        Ok(types)
    }

    async fn infer_from_uses(mut self, query: Tokens, mut types: Vec<Option<Type>>) -> Outcome<Vec<Option<Type>>> {
        for pair in query.windows(2) {
            if is_keyword(&pair[0].token, Keyword::LIMIT) || is_keyword(&pair[0].token, Keyword::OFFSET) {
                learn(&mut types, place_at(&pair[1]), &DataType::Int64);
            }
        }
        let mut parsed = parse(query.clone())?;
        self.adapt(&mut parsed).await?;
        let _ = inner(&mut parsed)?.visit(&mut Uses { planner: &self, types: &mut types });
        if !types.contains(&None) {
            return Ok(types);
        }
        let mut parsed = parse(with_typed_placeholders(&query, &types, &self.snapshot.session.options.zone))?;
        self.adapt(&mut parsed).await?;
        // A query such as `by => $1` can be planned only with its values.
        let Ok(plan) = self.plan(parsed).await else { return Ok(types) };
        plan.apply_with_subqueries(|node| {
            node.apply_expressions(|expr| {
                expr.apply(|part| {
                    if let Expr::Placeholder(placeholder) = part
                        && let Some(field) = &placeholder.field
                    {
                        learn(&mut types, place_of(&placeholder.id), field.data_type());
                    }
                    Ok(TreeNodeRecursion::Continue)
                })
            })
        })?;
        Ok(types)
    }

    async fn adapt(&mut self, parsed: &mut Parsed) -> Outcome<()> {
        let session = Arc::clone(&self.snapshot.session);
        let reads_data = catalog::adapt(inner(parsed)?, &mut self.state, &session, &self.variables).await?;
        habits::rewrite(inner(parsed)?, &session.library)?;
        match self.snapshot.fault.as_ref().filter(|_| reads_data) {
            Some(fault) => refuse!(IO_ERROR, "the server's files have changed, and can't be read: {fault}"),
            None => Ok(()),
        }
    }

    async fn plan(&self, parsed: Parsed) -> Outcome<LogicalPlan> {
        let planned = self.state.statement_to_plan(parsed).await;
        let plan = planned.map_err(|error| self.snapshot.session.explain(error.into()))?;
        // A query may still write: `SELECT ... INTO`, or a CTE that inserts.
        let only_queries = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        only_queries.verify_plan(&plan).map_err(|_| Refusal::not_a_query())?;
        Ok(plan)
    }
}

fn parse(query: Tokens) -> Outcome<Parsed> {
    let tokens = habits::complete_tokens(expand_materialized(query));
    let parsed = DFParserBuilder::new(tokens).build()?.parse_statements()?.pop_front();
    parsed.ok_or_else(Refusal::not_a_query)
}

/// The statement, or the one that it explains. Only the kinds named here are let through.
fn inner(parsed: &mut Parsed) -> Outcome<&mut Sql> {
    match parsed {
        Parsed::Explain(explain) => inner(&mut explain.statement),
        Parsed::Statement(statement) => match statement.as_mut() {
            allowed @ (Sql::Query(_)
            | Sql::ExplainTable { .. }
            | Sql::ShowColumns { .. }
            | Sql::ShowFunctions { .. }
            | Sql::ShowTables { .. }
            | Sql::ShowVariable { .. }) => Ok(allowed),
            _ => Err(Refusal::not_a_query()),
        },
        _ => Err(Refusal::not_a_query()),
    }
}

/// The first use of a parameter decides.
fn learn(types: &mut [Option<Type>], place: Option<usize>, data_type: &DataType) {
    if let Some(known) = place.and_then(|place| types.get_mut(place)).filter(|_| !data_type.is_null()) {
        known.get_or_insert_with(|| wire_type(data_type));
    }
}

/// Learns types from casts and from the library's parameters, which a plan hides.
struct Uses<'a> {
    planner: &'a Planner,
    types: &'a mut [Option<Type>],
}

impl Uses<'_> {
    fn call(&mut self, function: &ObjectName, arguments: &[FunctionArg]) {
        let (function, session) =
            (function.to_string().replace('"', "").to_lowercase(), &self.planner.snapshot.session);
        let entry = session.library.get(&function);
        let parameters = entry.as_ref().and_then(|entry| entry.definition().ok()).map(|found| &found.parameters[..]);
        let parameters = parameters.unwrap_or_default();
        for (position, argument) in arguments.iter().enumerate() {
            let (parameter, value) = match argument {
                FunctionArg::Named { name, arg, .. }
                | FunctionArg::ExprNamed { name: SqlExpr::Identifier(name), arg, .. } => {
                    (parameters.iter().find(|parameter| parameter.name.eq_ignore_ascii_case(&name.value)), arg)
                }
                FunctionArg::Unnamed(value) | FunctionArg::ExprNamed { arg: value, .. } => {
                    (parameters.get(position), value)
                }
            };
            let data_type = match parameter.map(|parameter| &parameter.parameter_type) {
                Some(ParameterType::Value(value_type)) => value_type.arrow(&session.options.zone),
                None if FUNCTIONS_OF_NUMBERS.contains(&function.as_str()) => DataType::Float64,
                _ => continue,
            };
            if let FunctionArgExpr::Expr(value) = value {
                learn(self.types, place_in(value), &data_type);
            }
        }
    }
}

impl Visitor for Uses<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, relation: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: Some(call), .. } = relation {
            self.call(name, &call.args);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &SqlExpr) -> ControlFlow<()> {
        match expr {
            SqlExpr::Function(function) => {
                if let FunctionArguments::List(list) = &function.args {
                    self.call(&function.name, &list.args);
                }
            }
            SqlExpr::Cast { expr: value, data_type, .. } if place_in(value).is_some() => {
                let schema = DFSchema::empty();
                let null = self.planner.state.create_logical_expr(&format!("CAST(NULL AS {data_type})"), &schema);
                if let Ok(data_type) = null.and_then(|null| null.get_type(&schema)) {
                    learn(self.types, place_in(value), &data_type);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn place_in(expr: &SqlExpr) -> Option<usize> {
    match expr {
        SqlExpr::Nested(inner) => place_in(inner),
        SqlExpr::Value(value) => match &value.value {
            Value::Placeholder(placeholder) => place_of(placeholder),
            _ => None,
        },
        _ => None,
    }
}
