//! What a function's body can see: its own table arguments, the catalogue, and the caller's functions.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{TableReference, plan_datafusion_err};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, RelationPlanner, TypePlanner};
use datafusion::logical_expr::{AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF};
use datafusion::sql::planner::{ParserOptions, SqlToRel};
use datafusion::sql::sqlparser::ast::{Query, Statement};

use super::planner::CallPlanner;

pub struct Scope<'a> {
    caller: &'a dyn ContextProvider,
    planner: Arc<CallPlanner>,
    relation_planners: Vec<Arc<dyn RelationPlanner>>,
    /// Offered as views rather than CTEs, so that a CTE in the body may take the same name.
    pub tables: HashMap<String, LogicalPlan>,
}

impl<'a> Scope<'a> {
    pub fn new(caller: &'a dyn ContextProvider, planner: CallPlanner) -> Self {
        let planner = Arc::new(planner);
        Self { caller, relation_planners: vec![Arc::clone(&planner) as _], planner, tables: HashMap::new() }
    }

    pub fn sql_planner(&self) -> SqlToRel<'_, Self> {
        // Spans let an error name its line in the file.
        SqlToRel::new_with_options(self, ParserOptions::from(&self.options().sql_parser).with_collect_spans(true))
    }

    pub fn plan(&self, query: Box<Query>) -> Result<LogicalPlan> {
        self.sql_planner().sql_statement_to_plan(Statement::Query(query))
    }
}

macro_rules! delegate_to_caller {
    ($(fn $name:ident($($argument:ident: $argument_type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $argument_type),*) -> $result {
            self.caller.$name($($argument),*)
        }
    )*};
}

impl ContextProvider for Scope<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let argument = self.tables.get(name.table()).filter(|_| name.schema().is_none());
        let table = match argument {
            Some(plan) => Arc::new(ViewTable::new(plan.clone(), None)),
            None => self
                .planner
                .catalogued(&name, self.options())?
                .ok_or_else(|| plan_datafusion_err!("there is no table {name}"))?,
        };
        Ok(provider_as_source(table))
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relation_planners
    }

    delegate_to_caller! {
        fn get_table_function_source(name: &str, arguments: Vec<Expr>) -> Result<Arc<dyn TableSource>>;
        fn create_cte_work_table(name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>>;
        fn get_expr_planners() -> &[Arc<dyn ExprPlanner>];
        fn get_type_planner() -> Option<Arc<dyn TypePlanner>>;
        fn get_function_meta(name: &str) -> Option<Arc<ScalarUDF>>;
        fn get_higher_order_meta(name: &str) -> Option<Arc<HigherOrderUDF>>;
        fn get_aggregate_meta(name: &str) -> Option<Arc<AggregateUDF>>;
        fn get_window_meta(name: &str) -> Option<Arc<WindowUDF>>;
        fn get_variable_type(names: &[String]) -> Option<DataType>;
        fn options() -> &ConfigOptions;
        fn udf_names() -> Vec<String>;
        fn higher_order_function_names() -> Vec<String>;
        fn udaf_names() -> Vec<String>;
        fn udwf_names() -> Vec<String>;
    }
}
