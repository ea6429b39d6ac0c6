//! A table that is computed once in a statement, however often it is read. It is optimised only when it is first read.
//!
//! Its rows are kept by the plans that scan it, and by the tables that are yet to be computed from it. They go with the last.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::plan_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, collect, execute_stream};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt, TryStreamExt, stream};

use super::deferred::Deferred;
use super::sharing::LastKept;

/// The table function that `AS MATERIALIZED` becomes.
pub const MATERIALIZE: &str = "_materialize";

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
    // The optimiser tells scans apart by name alone.
    static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
    let name = format!("materialized_{}", NEXT_NUMBER.fetch_add(1, Ordering::Relaxed));
    // Until its types are coerced, a union claims those of its first branch.
    let plan = TypeCoercion::new().analyze(plan, options)?;
    let fields = plan.schema().fields().iter().map(|field| Field::new(field.name(), field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let table = Materialized { query: Arc::new(Query { condition, plan, deferred, schema }), latest: Mutex::default() };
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
    /// With the start time of its statement, as a view must be computed afresh in each.
    latest: Mutex<(Option<DateTime<Utc>>, Weak<Pending>)>,
}

#[derive(Debug)]
struct Pending {
    /// Shared, so that it goes on when the reader that began it is dropped.
    rows: OnceLock<Shared<Filling>>,
    /// The tables that it reads, until it is begun. Its computation then keeps them.
    inputs: Mutex<Vec<Arc<Pending>>>,
}

impl Materialized {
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
        let pending = Arc::new(Pending { rows: OnceLock::new(), inputs: Mutex::new(inputs) });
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
        Arc::clone(&self.query.schema)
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
        let pending = self.pending(session.execution_props().query_execution_start_time)?;
        let computation = Arc::new(Computation { query: Arc::clone(&self.query), state: state.clone(), pending });
        Ok(Arc::new(StreamingTableExec::try_new(self.schema(), vec![computation], projection, [], false, limit)?))
    }
}

/// The reservation lives as long as the batches.
type Rows = Arc<(Vec<RecordBatch>, MemoryReservation)>;
type Filling = BoxFuture<'static, Result<Rows, Arc<DataFusionError>>>;

#[derive(Debug)]
struct Computation {
    query: Arc<Query>,
    state: SessionState,
    pending: Arc<Pending>,
}

impl PartitionStream for Computation {
    fn schema(&self) -> &SchemaRef {
        &self.query.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let begin = || {
            let inputs = std::mem::take(&mut *self.pending.inputs.lock().unwrap_or_else(PoisonError::into_inner));
            // To spread rows that are in memory by a join's key would only copy them, and lose their order.
            let mut state = self.state.clone();
            state.config_mut().options_mut().optimizer.repartition_joins = inputs.is_empty();
            let rows = compute(Arc::clone(&self.query), state, context);
            rows.inspect(|_| drop(inputs)).map_err(Arc::new).boxed().shared()
        };
        let rows = self.pending.rows.get_or_init(begin).clone().map_err(DataFusionError::Shared);
        let batches = rows.map_ok(|rows| stream::iter(rows.0.clone().into_iter().map(Ok))).try_flatten_stream();
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(self.schema()), batches))
    }
}

async fn compute(query: Arc<Query>, state: SessionState, context: Arc<TaskContext>) -> Result<Rows> {
    let reservation = MemoryConsumer::new("a MATERIALIZED query").register(context.memory_pool());
    if let Some(condition) = &query.condition {
        let batches = collect(state.create_physical_plan(condition).await?, Arc::clone(&context)).await?;
        if batches.iter().all(|batch| batch.num_rows() == 0) {
            return Ok(Arc::new((Vec::new(), reservation)));
        }
    }
    let schema = &query.schema;
    let plan = match &query.deferred {
        Some(deferred) => state.create_physical_plan(&deferred.plan(&state, schema).await?).await?,
        None => state.create_physical_plan(&query.plan).await?,
    };
    let mut stream = execute_stream(plan, context)?;
    let (mut batches, mut kept) = (Vec::new(), vec![LastKept::default(); schema.fields().len()]);
    while let Some(batch) = stream.try_next().await? {
        let mut columns = Vec::new();
        for ((column, field), kept) in batch.columns().iter().zip(schema.fields()).zip(&mut kept) {
            let (column, bytes) = kept.share(cast(column, field.data_type())?)?;
            reservation.try_grow(bytes)?;
            columns.push(column);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        batches.push(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?);
    }
    Ok(Arc::new((batches, reservation)))
}
