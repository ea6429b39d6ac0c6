//! A table that is computed once in a statement, however often it is read. It is optimised only when it is first read.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::plan_datafusion_err;
use datafusion::datasource::provider_as_source;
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
    latest: Mutex<(Option<DateTime<Utc>>, Pending)>,
}

/// Shared, so that it goes on when the reader that began it is dropped.
type Pending = Arc<OnceLock<Shared<Filling>>>;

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
        let started = session.execution_props().query_execution_start_time;
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.0 != started {
            *latest = (started, Arc::default());
        }
        let (query, rows) = (Arc::clone(&self.query), Arc::clone(&latest.1));
        let computation = Arc::new(Computation { query, state: state.clone(), rows });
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
    rows: Pending,
}

impl PartitionStream for Computation {
    fn schema(&self) -> &SchemaRef {
        &self.query.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let begin = || compute(Arc::clone(&self.query), self.state.clone(), context).map_err(Arc::new).boxed().shared();
        let rows = self.rows.get_or_init(begin).clone().map_err(DataFusionError::Shared);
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
    let mut batches = Vec::new();
    while let Some(batch) = stream.try_next().await? {
        let columns =
            batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch =
            RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_, _>>()?, &options)?;
        for column in batch.columns() {
            reservation.try_grow(column.to_data().get_slice_memory_size()?)?;
        }
        batches.push(batch);
    }
    Ok(Arc::new((batches, reservation)))
}
