//! How an executor's warnings and errors reach the client, for which Ballista has no way of its own.
//!
//! Warnings ride as the name of one of a task's metrics. An error is encoded, as Ballista wraps and escapes it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::{JobStageMetrics, ShuffleWritePartition, operator_metric};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use capsql_core::error::{Error, describe, describe_arrow, fail, failure};
use capsql_planner::Statement;
use datafusion::arrow::error::ArrowError;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{Count, Metric, MetricValue, MetricsSet};
use datafusion::prelude::SessionConfig;

const WARNINGS_MARK: &str = "capsql-warnings:";
const ERROR_MARK: &str = "#capsql-error#";

/// Gives the statement the warnings of every task of a job that has succeeded.
pub fn add_warnings(stages: &[JobStageMetrics], statement: &Statement) -> Result<(), Error> {
    for stage in stages {
        let metrics = stage.operators.iter().flat_map(|operator| &operator.metrics);
        let tasks: Vec<&str> = metrics
            .filter_map(|metric| match &metric.metric {
                Some(operator_metric::Metric::Count(count)) => count.name.strip_prefix(WARNINGS_MARK),
                _ => None,
            })
            .collect();
        if tasks.is_empty() {
            fail!("an executor did not say what it left out. Start each with `capsql cluster executor`");
        }
        tasks.into_iter().try_for_each(|task| statement.add_notices(task)).map_err(|error| failure!("{error}"))?;
    }
    Ok(())
}

/// The query's own error, if that is why a job failed.
pub fn error_in(report: &str) -> Option<Error> {
    let message = STANDARD.decode(report.split(ERROR_MARK).nth(1)?).ok()?;
    String::from_utf8(message).ok().map(Error::Failed)
}

/// None for Ballista's own errors, which the scheduler may answer by computing a lost input again.
fn query_error_message(error: &DataFusionError) -> Option<String> {
    let DataFusionError::External(inner) = error.find_root() else { return Some(describe(error)) };
    match inner.downcast_ref::<BallistaError>() {
        Some(BallistaError::DataFusionError(wrapped)) => query_error_message(wrapped),
        Some(BallistaError::ArrowError(wrapped)) => match wrapped.as_ref() {
            ArrowError::IoError(..) | ArrowError::IpcError(_) | ArrowError::ExternalError(_) => None,
            own => Some(describe_arrow(own)),
        },
        Some(_) => None,
        None => Some(describe(error)),
    }
}

/// Each task's configuration must have a [`Statement`] of its own.
#[derive(Default)]
pub struct Tasks(DefaultExecutionEngine);

impl ExecutionEngine for Tasks {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let inner = self.0.create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?;
        Ok(Arc::new(Task { inner, statement: Statement::of(config.options()) }))
    }
}

#[derive(Debug)]
struct Task {
    inner: Arc<dyn QueryStageExecutor>,
    statement: Statement,
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(&self, task: usize, context: Arc<TaskContext>) -> Result<Vec<ShuffleWritePartition>> {
        self.inner.execute_query_stage(task, context).await.map_err(|error| match query_error_message(&error) {
            Some(message) => {
                DataFusionError::Execution(format!("{ERROR_MARK}{}{ERROR_MARK}", STANDARD.encode(message)))
            }
            None => error,
        })
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        let mut operators = self.inner.collect_plan_metrics();
        let name = format!("{WARNINGS_MARK}{}", self.statement.take_notices()).into();
        if let Some(writer) = operators.first_mut() {
            writer.push(Arc::new(Metric::new(MetricValue::Count { name, count: Count::new() }, Some(0))));
        }
        operators
    }
}

impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.inner, out)
    }
}

/// Cancels the statement, so that the kernels of a cancelled job stop.
impl Drop for Task {
    fn drop(&mut self) {
        self.statement.cancel();
    }
}
