//! A query that is planned only when it is first read. Planning a large one costs more than running it on little data.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident, lit};
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{Expr, Query, TableFactor, visit_expressions, visit_relations};

use super::arguments::table_argument;
use super::planner::CallPlanner;
use super::scope::Scope;

#[derive(Debug, Clone)]
pub struct Deferred {
    query: Box<Query>,
    /// Those of the caller's scope that it names.
    tables: HashMap<String, LogicalPlan>,
    planner: CallPlanner,
}

impl Deferred {
    pub fn new(query: &Query, planner: &CallPlanner, caller: &mut dyn RelationPlannerContext) -> Self {
        // A table argument is a bare name, as a column is. A name that is no table here is taken for a column.
        let mut names = BTreeSet::new();
        let _ = visit_relations(query, |name| {
            names.extend(name.0.last().and_then(|part| part.as_ident().cloned()));
            ControlFlow::<()>::Continue(())
        });
        let _ = visit_expressions(query, |expr| {
            if let Expr::Identifier(name) = expr {
                names.insert(name.clone());
            }
            ControlFlow::<()>::Continue(())
        });
        let mut tables = HashMap::new();
        for name in names {
            let key = IdentNormalizer::new(true).normalize(name.clone());
            // A function is called when the query is planned, so it is no table to keep.
            if planner.library.get(&key).is_none() {
                tables.extend(table_argument(&Expr::Identifier(name), caller).ok().map(|table| (key, table)));
            }
        }
        Self { query: Box::new(query.clone()), tables, planner: planner.clone() }
    }

    pub fn tables(&self) -> impl Iterator<Item = &LogicalPlan> {
        self.tables.values()
    }

    /// With the columns of `schema`. One that the query lacks is NULL.
    pub async fn plan(&self, state: &SessionState, schema: &Schema) -> Result<LogicalPlan> {
        // The engine lends its functions and options only to a relation planner.
        let lender = SessionStateBuilder::new_from_existing(state.clone());
        let lender = lender.with_relation_planners(vec![Arc::new(self.clone())]).build();
        let plan = lender.create_logical_plan("SELECT * FROM deferred").await?;
        let mut columns = Vec::new();
        for field in schema.fields() {
            columns.push(match plan.schema().has_column_with_unqualified_name(field.name()) {
                true => ident(field.name()),
                false => lit(ScalarValue::try_from(field.data_type())?).alias(field.name()),
            });
        }
        LogicalPlanBuilder::from(plan).project(columns)?.build()
    }
}

impl RelationPlanner for Deferred {
    fn plan_relation(&self, _: TableFactor, context: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        let mut scope = Scope::new(context.context_provider(), self.planner.clone());
        scope.tables = self.tables.clone();
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(scope.plan(self.query.clone())?, None))))
    }
}
