//! Plain DataFusion in this process. It has threads of its own, so that a busy engine does not hold up the clock.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use capsql_core::error::Result;
use capsql_core::session::{SessionOptions, new_runtime, split};
use datafusion::arrow::array::RecordBatchReader;
use datafusion::common::TableReference;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::MemTable;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use futures::TryStreamExt;
use tokio::runtime::{Handle, Runtime};

use super::{Answer, Connection};
use crate::tables::{self, Table};

pub struct Embedded {
    context: SessionContext,
    threads: usize,
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Embedded {
    pub fn new(threads: usize, session_options: &SessionOptions) -> Result<Self> {
        let mut environment = RuntimeEnvBuilder::new();
        if let Some(bytes) = session_options.memory_limit_bytes {
            environment = environment.with_memory_limit(bytes, 1.0);
        }
        let config = SessionConfig::new().with_target_partitions(threads);
        let context = SessionContext::new_with_config_rt(config, environment.build_arc()?);
        let runtime = new_runtime(threads)?;
        Ok(Self { context, threads, handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    fn spawn(&self, job: impl Future<Output = Result<Answer>> + Send + 'static) -> SpawnedTask<Result<Answer>> {
        let _inside = self.handle.enter();
        SpawnedTask::spawn(job)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

#[async_trait(?Send)]
impl Connection for Rc<Embedded> {
    async fn query(&mut self, sql: &str) -> Result<Answer> {
        self.spawn(run_script(self.context.clone(), sql.to_owned())).await?
    }

    /// Loads the table into memory.
    async fn load(&mut self, table: &Table) -> Result<Answer> {
        let (context, name, batches) = (self.context.clone(), table.name.clone(), tables::read(&table.parquet)?);
        let mut partitions = vec![Vec::new(); self.threads];
        let job = async move {
            let (schema, count, mut rows) = (batches.schema(), partitions.len(), 0);
            for (place, batch) in batches.enumerate() {
                let batch = batch?;
                rows += batch.num_rows() as u64;
                partitions[place % count].push(batch);
                tokio::task::yield_now().await;
            }
            context.register_table(TableReference::bare(name), Arc::new(MemTable::try_new(schema, partitions)?))?;
            Ok(Answer { rows: Some(rows), bytes: 0 })
        };
        self.spawn(job).await?
    }
}

async fn run_script(context: SessionContext, sql: String) -> Result<Answer> {
    let mut answer = Answer::default();
    for statement in split(&sql) {
        let state = context.state();
        let plan = state.create_logical_plan(statement.text).await?;
        let is_definition = matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Statement(_));
        // The engine answers a write with a row of counts, where others give no result.
        let has_result = !is_definition && !matches!(plan, LogicalPlan::Dml(_) | LogicalPlan::Copy(_));
        // The context would copy its state again, which takes as long as a small query.
        let frame = if is_definition { context.execute_logical_plan(plan).await? } else { DataFrame::new(state, plan) };
        let mut batches = frame.execute_stream().await?;
        let mut rows = 0;
        while let Some(batch) = batches.try_next().await? {
            rows += batch.num_rows() as u64;
        }
        answer.rows = has_result.then_some(rows).or(answer.rows);
    }
    Ok(answer)
}
