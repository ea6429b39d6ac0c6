//! Runs a job to its end, and brings its rows and warnings to the client.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use ballista_core::client::BallistaClient;
use ballista_core::config::{
    BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS,
    BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK,
};
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobMetricsParams, GetJobStatusParams, KeyValuePair,
    PartitionLocation, execute_query_result,
};
use ballista_core::version::insert_version_header;
use bytes::Bytes;
use capsql_core::error::{At, Error, Result, fail, failure};
use capsql_planner::Statement;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use super::scheduler::{Connection, MAX_MESSAGE_BYTES, Scheduler, short_timeouts};
use super::task;

const ATTEMPTS: usize = 3;
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const MAX_CLEANUP_WAIT: Duration = Duration::from_secs(1);
const EXECUTOR_CHECK_INTERVAL: Duration = Duration::from_secs(2);
const SPOOL: &str = "the cluster's rows can't be kept in the temporary folder (see TMPDIR)";

const BALLISTA_OPTIONS: [(&str, &str); 3] = [
    // A task's warnings are filed under its partition, so that those of a second try replace them.
    (BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, "1"),
    // Joins stay partitioned.
    (BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, "0"),
    (BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, "200"),
];

#[derive(Debug)]
pub struct Job {
    scheduler: Arc<Scheduler>,
    plan: Bytes,
    settings: Vec<KeyValuePair>,
}

/// Why an attempt gave no rows.
enum AttemptError {
    /// A fault of the cluster, such as a lost executor. Another attempt may succeed.
    Retryable(String),
    Permanent(Error),
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Permanent(error)
    }
}

impl Job {
    pub fn new(scheduler: Arc<Scheduler>, plan: Bytes, options: &ConfigOptions) -> Self {
        let engines = options.entries().into_iter().map(|entry| KeyValuePair { key: entry.key, value: entry.value });
        let ballistas =
            BALLISTA_OPTIONS.map(|(key, value)| KeyValuePair { key: key.into(), value: Some(value.into()) });
        Self { scheduler, plan, settings: engines.chain(ballistas).collect() }
    }

    /// All the rows are fetched before the first is given, so that a lost executor never cuts a result short.
    pub async fn run(&self, schema: &SchemaRef, statement: &Statement) -> Result<StreamReader<BufReader<File>>> {
        let mut last_cause = String::new();
        for _ in 0..ATTEMPTS {
            match self.attempt(schema, statement).await {
                Ok(rows) => return Ok(StreamReader::try_new_buffered(rows, None)?),
                Err(AttemptError::Permanent(error)) => return Err(error),
                Err(AttemptError::Retryable(cause)) => last_cause = cause,
            }
        }
        fail!(
            "the cluster failed {ATTEMPTS} times to run the query ({last_cause}). See what its executors have printed"
        )
    }

    async fn attempt(&self, schema: &SchemaRef, statement: &Statement) -> Result<File, AttemptError> {
        let mut submitted = self.submit().await?;
        let locations = self.wait_for(&mut submitted).await?;
        let request = GetJobMetricsParams { job_id: submitted.id.clone() };
        let metrics = submitted.connection.get_job_metrics(request).await.map_err(|error| self.request_error(error))?;
        let rows = spool(locations, schema).await?;
        task::add_warnings(&metrics.into_inner().stages, statement)?;
        Ok(rows)
    }

    async fn submit(&self) -> Result<Submitted> {
        let mut connection = self.scheduler.connect().await?;
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(self.plan.to_vec())),
            settings: self.settings.clone(),
            session_id: self.scheduler.session_id.clone(),
            operation_id: String::new(),
        });
        insert_version_header(request.metadata_mut());
        match connection.execute_query(request).await.map_err(|error| self.request_error(error))?.into_inner().result {
            Some(execute_query_result::Result::Success(job)) => {
                OPEN_JOBS.fetch_add(1, Ordering::Relaxed);
                Ok(Submitted { connection, id: job.job_id, has_ended: false })
            }
            refusal => fail!("the scheduler refused the query ({refusal:?}). Is it this version of capsql?"),
        }
    }

    async fn wait_for(&self, job: &mut Submitted) -> Result<Vec<PartitionLocation>, AttemptError> {
        let (started, mut last_executor_check) = (Instant::now(), Instant::now());
        loop {
            tokio::time::sleep(LONGEST_PAUSE.min(started.elapsed() / 4)).await;
            let answer = job.connection.get_job_status(GetJobStatusParams { job_id: job.id.clone() }).await;
            let status =
                answer.map_err(|error| self.request_error(error))?.into_inner().status.and_then(|job| job.status);
            job.has_ended = matches!(status, Some(Status::Successful(_) | Status::Failed(_)));
            match status {
                Some(Status::Successful(ended)) => return Ok(ended.partition_location),
                Some(Status::Failed(ended)) => {
                    return Err(task::error_in(&ended.error)
                        .map_or(AttemptError::Retryable(ended.error), AttemptError::Permanent));
                }
                // This happens when the scheduler has been restarted.
                None if started.elapsed() > EXECUTOR_CHECK_INTERVAL => {
                    return Err(AttemptError::Retryable("the scheduler has forgotten the job".to_owned()));
                }
                _ if last_executor_check.elapsed() > EXECUTOR_CHECK_INTERVAL => {
                    self.scheduler.executors().await?;
                    last_executor_check = Instant::now();
                }
                _ => {}
            }
        }
    }

    fn request_error(&self, status: tonic::Status) -> Error {
        match std::error::Error::source(&status) {
            Some(cause) => self.scheduler.unreachable_error(cause),
            None => failure!("the scheduler refused a request: {}", status.message()),
        }
    }
}

/// When it is dropped, the job is stopped and the executors delete its files.
struct Submitted {
    connection: Connection,
    id: String,
    has_ended: bool,
}

impl Drop for Submitted {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (mut connection, job_id, has_ended) = (self.connection.clone(), self.id.clone(), self.has_ended);
        // If this does not arrive, the job ends by itself, and the scheduler has its files deleted later.
        runtime.spawn(async move {
            match has_ended {
                true => drop(connection.clean_job_data(CleanJobDataParams { job_id, ..Default::default() }).await),
                false => drop(connection.cancel_job(CancelJobParams { job_id }).await),
            }
            OPEN_JOBS.fetch_sub(1, Ordering::Relaxed);
        });
    }
}

/// The number of jobs that the scheduler has not yet been told to cancel or to clean up.
static OPEN_JOBS: AtomicUsize = AtomicUsize::new(0);

/// Waits a moment before the process ends, so that the requests to cancel or clean up reach the scheduler.
pub fn wait_for_cleanup() {
    let started = Instant::now();
    while OPEN_JOBS.load(Ordering::Relaxed) > 0 && started.elapsed() < MAX_CLEANUP_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
}

async fn spool(mut locations: Vec<PartitionLocation>, schema: &SchemaRef) -> Result<File, AttemptError> {
    let lost = |cause: Error| AttemptError::Retryable(format!("an executor's rows could not be fetched: {cause}"));
    let mut file = tempfile::tempfile().at(SPOOL)?;
    let mut writer = StreamWriter::try_new_buffered(&mut file, schema).at(SPOOL)?;
    locations.sort_by_key(|location| location.partition_id.as_ref().map(|id| id.partition_id));
    for location in locations {
        let (mut batches, mut rows) = (fetch(&location).await.map_err(lost)?, 0);
        while let Some(batch) = batches.try_next().await.map_err(|error| lost(error.into()))? {
            let counted = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let batch = RecordBatch::try_new_with_options(Arc::clone(schema), batch.columns().to_vec(), &counted);
            let batch = batch.map_err(Error::from)?;
            writer.write(&batch).at(SPOOL)?;
            rows += batch.num_rows() as i64;
        }
        if location.partition_stats.is_none_or(|written| written.num_rows != rows) {
            return Err(lost(failure!("they were cut short")));
        }
    }
    writer.finish().and_then(|()| writer.flush()).at(SPOOL)?;
    drop(writer);
    file.rewind().at(SPOOL)?;
    Ok(file)
}

async fn fetch(location: &PartitionLocation) -> Result<SendableRecordBatchStream> {
    let (Some(executor), Some(partition)) = (&location.executor_meta, location.partition_id.clone()) else {
        fail!("the scheduler did not say where they are")
    };
    let endpoint = Some(Arc::new(BallistaConfigGrpcEndpoint::new(short_timeouts())));
    let batches = async {
        let port = executor.port as u16;
        let mut client =
            BallistaClient::try_new(&executor.host, port, MAX_MESSAGE_BYTES, false, endpoint, 1, 0, 0, 0).await?;
        client.fetch_partition(&executor.id, &partition.into(), location.file_id, location.layout(), false).await
    };
    batches.await.map_err(|error| failure!("{error}"))
}
