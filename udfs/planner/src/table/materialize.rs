//! A table that is computed once in a statement, however often it is read. It is optimised only when it is first read.
//!
//! Its rows are kept by the plans that scan it, and by the tables that are yet to be computed from it. They go with the last.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::{ConfigNonZeroUsize, ConfigOptions};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{internal_datafusion_err, plan_datafusion_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, collect, execute_stream};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};

use super::deferred::Deferred;
use super::kept::only_scanned;
use super::stored::{Store, Stored, nullable_schema};
use crate::statement::Statement;

/// The table function that `AS MATERIALIZED` becomes.
pub const MATERIALIZE: &str = "_materialize";
/// These tables are often wide, and several are computed at once. Larger batches would only take more memory.
const MOST_BATCH_ROWS: usize = 8192;

pub fn materialize(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
    materialize_if(None, plan, None, options)
}

/// With `deferred`, the rows are those of that query, and `plan` only gives the columns.
pub fn materialize_if(
    condition: Option<LogicalPlan>,
    plan: LogicalPlan,
    deferred: Option<Deferred>,
    options: &ConfigOptions,
) -> Result<LogicalPlan> {
    scan_of(Materialized::new(condition, plan, deferred, options)?)
}

/// One row with a `number`, by which one call of a kernel takes the rows from the statement as a [`Stored`].
pub fn hand_over(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
    scan_of(Materialized { is_handed_over: true, ..Materialized::new(None, plan, None, options)? })
}

fn scan_of(table: Materialized) -> Result<LogicalPlan> {
    // The optimiser tells scans apart by name alone.
    static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
    let name = format!("materialized_{}", NEXT_NUMBER.fetch_add(1, Ordering::Relaxed));
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?.build()
}

#[derive(Debug)]
struct Query {
    condition: Option<LogicalPlan>,
    plan: LogicalPlan,
    deferred: Option<Deferred>,
    schema: SchemaRef,
}

struct Materialized {
    query: Arc<Query>,
    is_handed_over: bool,
    /// With the start time of its statement, as a view must be computed afresh in each.
    latest: Mutex<(Option<DateTime<Utc>>, Weak<Pending>)>,
}

type Filling = Shared<BoxFuture<'static, Result<Arc<Stored>, Arc<DataFusionError>>>>;

#[derive(Debug)]
struct Pending {
    query: Arc<Query>,
    /// Shared, so that it goes on when the reader that began it is dropped.
    rows: OnceLock<Filling>,
    /// The tables that it reads, until it is begun. Its computation then keeps them.
    inputs: Mutex<Vec<Arc<Pending>>>,
    /// That of its first reader, until it is begun.
    state: Mutex<Option<SessionState>>,
}

impl Materialized {
    fn new(
        condition: Option<LogicalPlan>,
        plan: LogicalPlan,
        deferred: Option<Deferred>,
        options: &ConfigOptions,
    ) -> Result<Self> {
        // Until its types are coerced, a union claims those of its first branch.
        let plan = TypeCoercion::new().analyze(plan, options)?;
        let schema = nullable_schema(plan.schema().fields());
        let query = Arc::new(Query { condition, plan, deferred, schema });
        Ok(Self { query, is_handed_over: false, latest: Mutex::default() })
    }

    /// Its rows in this statement, ready to be begun.
    fn read_in(&self, state: &SessionState) -> Result<Arc<Pending>> {
        let pending = self.pending(state.execution_props().query_execution_start_time)?;
        if pending.rows.get().is_none() {
            pending.state.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| state.clone());
        }
        Ok(pending)
    }

    fn pending(&self, started: Option<DateTime<Utc>>) -> Result<Arc<Pending>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pending) = latest.1.upgrade().filter(|_| latest.0 == started) {
            return Ok(pending);
        }
        let Query { condition, plan, deferred, .. } = &*self.query;
        let mut inputs = Vec::new();
        for plan in condition.iter().chain([plan]).chain(deferred.iter().flat_map(Deferred::tables)) {
            add_inputs(plan, started, &mut inputs)?;
        }
        let pending = Arc::new(Pending {
            query: Arc::clone(&self.query),
            rows: OnceLock::new(),
            inputs: Mutex::new(inputs),
            state: Mutex::default(),
        });
        *latest = (started, Arc::downgrade(&pending));
        Ok(pending)
    }
}

fn add_inputs(plan: &LogicalPlan, started: Option<DateTime<Utc>>, inputs: &mut Vec<Arc<Pending>>) -> Result<()> {
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            if let Some(view) = scan.source.get_logical_plan() {
                add_inputs(&view, started, inputs)?;
            } else if let Ok(provider) = source_as_provider(&scan.source)
                && let Some(table) = provider.downcast_ref::<Materialized>()
            {
                inputs.push(table.pending(started)?);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(())
}

impl fmt::Debug for Materialized {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Materialized")
    }
}

#[async_trait]
impl TableProvider for Materialized {
    fn schema(&self) -> SchemaRef {
        match self.is_handed_over {
            true => Arc::new(Schema::new(vec![Field::new("number", DataType::UInt64, true)])),
            false => Arc::clone(&self.query.schema),
        }
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let state: &SessionState =
            session.as_any().downcast_ref().ok_or_else(|| plan_datafusion_err!("MATERIALIZED needs a SessionState"))?;
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        let schema = Arc::new(self.schema().project(&columns)?);
        let keeper = self.is_handed_over.then(|| Statement::of(state.config_options()));
        let reader = Arc::new(Reader { pending: self.read_in(state)?, columns, schema: Arc::clone(&schema), keeper });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![reader], None, [], false, limit)?))
    }
}

#[derive(Debug, Clone)]
struct Reader {
    pending: Arc<Pending>,
    columns: Vec<usize>,
    schema: SchemaRef,
    /// If the rows are handed over.
    keeper: Option<Statement>,
}

impl PartitionStream for Reader {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self { pending, columns, schema, keeper } = self.clone();
        let batches = pending.rows().map_err(DataFusionError::Shared).map_ok(move |rows| match keeper {
            None => rows.select(&columns, schema).into_batches().left_stream(),
            Some(statement) => {
                let number = Arc::new(UInt64Array::from(vec![statement.keep(rows)]));
                let row = RecordBatch::try_from_iter_with_nullable([("number", number as _, true)]);
                stream::iter([row.and_then(|row| row.project(&columns)).map_err(Into::into)]).right_stream()
            }
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches.try_flatten_stream()))
    }
}

impl Pending {
    fn rows(&self) -> Filling {
        let begin = || {
            let inputs = std::mem::take(&mut *self.inputs.lock().unwrap_or_else(PoisonError::into_inner));
            let state = self.state.lock().unwrap_or_else(PoisonError::into_inner).take();
            let query = Arc::clone(&self.query);
            let rows = async move {
                let mut state = state.ok_or_else(|| internal_datafusion_err!("a kept table has no reader"))?;
                let options = state.config_mut().options_mut();
                // To spread kept rows by a join's key would only copy them, and lose their order.
                options.optimizer.repartition_joins = inputs.is_empty();
                options.execution.batch_size =
                    ConfigNonZeroUsize::try_new(options.execution.batch_size.get().min(MOST_BATCH_ROWS))?;
                let rows = compute(&query, state).await;
                drop(inputs);
                rows.map(Arc::new)
            };
            rows.map_err(Arc::new).boxed().shared()
        };
        self.rows.get_or_init(begin).clone()
    }
}

async fn compute(query: &Query, state: SessionState) -> Result<Stored> {
    let context = state.task_ctx();
    let mut store = Store::new(Arc::clone(&query.schema), &context, context.memory_pool());
    if let Some(condition) = &query.condition {
        let batches = collect(state.create_physical_plan(condition).await?, Arc::clone(&context)).await?;
        if batches.iter().all(|batch| batch.num_rows() == 0) {
            return Ok(store.finish());
        }
    }
    let plan = match &query.deferred {
        Some(deferred) => state.optimize(&deferred.plan(&state, &query.schema).await?)?,
        None => state.optimize(&query.plan)?,
    };
    if let Some((source, columns)) = kept_columns(&plan, &query.schema, &state)? {
        drop(state);
        let rows = source.rows().await.map_err(DataFusionError::Shared)?;
        return Ok(rows.select(&columns, Arc::clone(&query.schema)));
    }
    let physical = state.query_planner().create_physical_plan(&plan, &state).await?;
    drop((plan, state));
    if let Some(rows) = only_scanned(&physical).filter(|rows| has_types(rows.schema.fields(), &query.schema)) {
        return Ok(store.finish_with(rows));
    }
    let mut stream = execute_stream(physical, context)?;
    while let Some(batch) = stream.try_next().await? {
        store.push(&batch)?;
    }
    Ok(store.finish())
}

fn has_types(fields: &Fields, schema: &Schema) -> bool {
    fields.iter().map(|it| it.data_type()).eq(schema.fields().iter().map(|it| it.data_type()))
}

/// Another kept table and some of its columns, if those are all that the plan gives. They need no second copy.
fn kept_columns(
    mut plan: &LogicalPlan,
    schema: &Schema,
    state: &SessionState,
) -> Result<Option<(Arc<Pending>, Vec<usize>)>> {
    while let LogicalPlan::SubqueryAlias(alias) = plan {
        plan = &alias.input;
    }
    let LogicalPlan::TableScan(scan) = plan else { return Ok(None) };
    let is_whole = scan.filters.is_empty() && scan.fetch.is_none();
    let provider =
        source_as_provider(&scan.source).ok().filter(|_| is_whole && has_types(plan.schema().fields(), schema));
    let table = provider.as_ref().and_then(|provider| provider.downcast_ref::<Materialized>());
    let Some(table) = table.filter(|table| !table.is_handed_over) else { return Ok(None) };
    let columns = scan.projection.clone().unwrap_or_else(|| (0..schema.fields().len()).collect());
    Ok(Some((table.read_in(state)?, columns)))
}
