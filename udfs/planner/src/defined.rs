//! Scalar functions written in SQL: `CREATE FUNCTION f(x DOUBLE) RETURNS DOUBLE RETURN expression`.
//!
//! The body is evaluated over its arguments, not pasted in, so each argument is computed once.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, DFSchemaRef, ScalarValue, exec_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::create_physical_expr;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::{Expr as SqlExpr, ExprWithAlias};

use crate::error::Unknown;
use crate::scalar::conversion;
use crate::table::{Column, Entry, Library, ParameterType, schema_of};
use crate::values::{Spelling, ValueType, convert, session_zone};

/// Makes the session's SQL scalar functions those of the library. One that can't be planned is marked broken there.
pub fn register_defined(session: &SessionContext, library: &Library) {
    for (name, function) in session.state().scalar_functions() {
        if let Some(Defined { replaced, .. }) = function.inner().downcast_ref() {
            session.deregister_udf(name);
            replaced.iter().for_each(|built_in| session.register_udf(built_in.clone()));
        }
    }
    let is_scalar = |entry: &Arc<Entry>| entry.definition().is_ok_and(|definition| definition.returns.is_some());
    // To parse every built-in file would slow the start.
    let may_be_scalar = |entry: &Arc<Entry>| !entry.is_built_in() || !entry.sql.contains("RETURNS TABLE");
    let mut waiting: Vec<Arc<Entry>> = library.entries().into_iter().filter(may_be_scalar).filter(is_scalar).collect();
    // Those that call others succeed in a later round. A round without a success leaves the broken ones.
    loop {
        let mut failed = Vec::new();
        for entry in &waiting {
            match Defined::plan(entry, &session.state(), library) {
                Ok(function) => session.register_udf(ScalarUDF::new_from_impl(function)),
                Err(error) => failed.push((Arc::clone(entry), error)),
            }
        }
        if failed.len() == waiting.len() {
            for (entry, error) in failed {
                let unknown = Unknown::in_error(&error).map(|unknown| unknown.name);
                let calls = |other: &&Arc<Entry>| unknown.as_ref() == Some(&other.name);
                library.add(
                    entry.broken(match waiting.iter().find(calls) {
                        Some(other) => format!("it calls {}, which is broken or calls it back", other.name),
                        None => Unknown::in_error(&error)
                            .map_or_else(|| error.find_root().message().into_owned(), |unknown| unknown.to_string()),
                    }),
                );
            }
            return;
        }
        waiting = failed.into_iter().map(|(entry, _)| entry).collect();
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Defined {
    name: String,
    parameters: Vec<(String, ValueType, Option<ScalarValue>)>,
    returns: DataType,
    /// Over a column for each parameter.
    body: Expr,
    signature: Signature,
    zone: String,
    /// The built-in function of the same name.
    replaced: Option<ScalarUDF>,
}

impl Defined {
    fn plan(entry: &Entry, state: &SessionState, library: &Library) -> Result<Self> {
        let (name, definition) = (entry.name.clone(), entry.definition()?);
        let replaced = state.scalar_functions().get(&name).map(|function| function.as_ref().clone());
        if replaced.is_some() && !library.replaceable_functions.contains(&name.as_str())
            || state.aggregate_functions().contains_key(&name)
            || state.window_functions().contains_key(&name)
        {
            return plan_err!("the built-in function {name} can't be replaced, as others rely on it. Rename yours");
        }
        let zone = session_zone(state.config_options());
        let planned = |expr: &SqlExpr, schema: DFSchemaRef, value_type: &ValueType, what: &str| {
            let expr = ExprWithAlias { expr: expr.clone(), alias: None };
            let expr = state.create_logical_expr_from_sql_expr(expr, &schema)?;
            if expr.exists(|part| Ok(matches!(part, Expr::AggregateFunction(_) | Expr::WindowFunction(_))))? {
                return plan_err!("a scalar function sees one row. To aggregate, write RETURNS TABLE");
            }
            let context = SimplifyContext::builder().with_config_options(Arc::clone(state.config_options()));
            let simplifier = ExprSimplifier::new(context.with_schema(Arc::clone(&schema)).build());
            simplifier.simplify(simplifier.coerce(conversion(expr, value_type, zone, zone, what)?, &schema)?)
        };
        let mut parameters = Vec::new();
        for parameter in &definition.parameters {
            let (ParameterType::Value(value_type), None) = (&parameter.parameter_type, &parameter.check) else {
                return plan_err!("{} must be a plain value with no CHECK. Use fail_if in the body", parameter.name);
            };
            let default = parameter.default.as_ref().map(|default| {
                let constant = planned(default, Arc::new(DFSchema::empty()), value_type, &parameter.name)?;
                let wrong = || plan_datafusion_err!("the default of {} is not a constant {value_type}", parameter.name);
                constant.as_literal().cloned().ok_or_else(wrong)
            });
            parameters.push((parameter.name.clone(), value_type.clone(), default.transpose()?));
        }
        let returns = definition.returns.clone().unwrap_or(ValueType::Text);
        let schema = schema_of_parameters(&parameters, zone)?;
        let body = planned(&definition.expression()?, schema, &returns, &format!("the result of {name}"))?;
        let signature = signature_of(&body, &parameters)?;
        Ok(Self { name, parameters, returns: returns.arrow(zone), body, signature, zone: zone.to_owned(), replaced })
    }
}

fn schema_of_parameters(parameters: &[(String, ValueType, Option<ScalarValue>)], zone: &str) -> Result<DFSchemaRef> {
    let column = |(name, value_type, _): &(String, ValueType, _)| Column {
        name: name.clone(),
        value_type: value_type.clone(),
        is_required: true,
        aliases: Vec::new(),
    };
    Ok(Arc::new(schema_of(&parameters.iter().map(column).collect::<Vec<_>>(), zone).try_into()?))
}

/// A body that asks the time is stable, whatever else it does, until `simplify` has put the time in.
fn signature_of(body: &Expr, parameters: &[(String, ValueType, Option<ScalarValue>)]) -> Result<Signature> {
    let is_stable = |part: &Expr| matches!(part, Expr::ScalarFunction(call) if call.func.signature().volatility == Volatility::Stable);
    let volatility = match (body.exists(|part| Ok(is_stable(part)))?, body.is_volatile()) {
        (true, _) => Volatility::Stable,
        (false, true) => Volatility::Volatile,
        (false, false) => Volatility::Immutable,
    };
    Signature::user_defined(volatility).with_parameter_names(parameters.iter().map(|(name, ..)| name).collect())
}

impl ScalarUDFImpl for Defined {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let left_out = self.parameters.get(types.len()..);
        if left_out.is_none_or(|left_out| left_out.iter().any(|(_, _, default)| default.is_none())) {
            let names: Vec<&str> = self.parameters.iter().map(|(name, ..)| name.as_str()).collect();
            return plan_err!("wrong number of arguments: the function is {}({})", self.name, names.join(", "));
        }
        Ok(self.returns.clone())
    }

    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        if self.signature.volatility != Volatility::Stable || context.query_execution_start_time().is_none() {
            return Ok(ExprSimplifyResult::Original(arguments));
        }
        let inside = SimplifyContext::builder()
            .with_schema(schema_of_parameters(&self.parameters, &self.zone)?)
            .with_config_options(Arc::clone(context.config_options()))
            .with_query_execution_start_time(context.query_execution_start_time());
        let body = ExprSimplifier::new(inside.build()).simplify(self.body.clone())?;
        let timed = Self { signature: signature_of(&body, &self.parameters)?, body, ..self.clone() };
        Ok(ExprSimplifyResult::Simplified(ScalarUDF::new_from_impl(timed).call(arguments)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (rows, spelling) = (call.number_rows, Spelling::in_zone(&self.zone)?);
        let mut columns = Vec::new();
        for (place, (name, value_type, default)) in self.parameters.iter().enumerate() {
            let default = || ColumnarValue::Scalar(default.clone().unwrap_or(ScalarValue::Null));
            let given = call.args.get(place).cloned().unwrap_or_else(default).into_array(rows)?;
            columns.push(
                convert(&given, value_type, &spelling, &self.zone)
                    .map_err(|error| exec_datafusion_err!("{name} of {}: {}", self.name, error.message()))?,
            );
        }
        let schema = schema_of_parameters(&self.parameters, &self.zone)?;
        let mut properties = ExecutionProps::new();
        properties.mark_start_execution(call.config_options);
        let body = create_physical_expr(&self.body, &schema, &properties, &PhysicalPlanningContext::default())?;
        let counted = RecordBatchOptions::new().with_row_count(Some(rows));
        body.evaluate(&RecordBatch::try_new_with_options(Arc::clone(schema.inner()), columns, &counted)?)
    }
}
