//! The events that planning needs, and of each only the fields that it needs. Times are epoch milliseconds.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, from_slice};

pub enum Event {
    LogStart(LogStart),
    Environment(Environment),
    ProfileAdded(Profile),
    ApplicationStart(ApplicationStart),
    ApplicationEnd(ApplicationEnd),
    BlockManagerAdded(BlockManagerAdded),
    ExecutorAdded(ExecutorChange),
    ExecutorRemoved(ExecutorChange),
    JobStart(JobStart),
    JobEnd(JobEnd),
    StageSubmitted(StageChange),
    StageCompleted(StageChange),
    TaskStart(TaskChange),
    TaskEnd(TaskChange),
    Unpersist(Unpersist),
}

pub type Parser = fn(&[u8]) -> serde_json::Result<Event>;

/// None for an event that is skipped.
pub fn parser_of(name: &[u8]) -> Option<Parser> {
    if name == b"DBCEventLoggingListenerMetadata" {
        return Some(|line| from_slice(line).map(Event::LogStart));
    }
    let parser: Parser = match name.strip_prefix(b"SparkListener")? {
        b"TaskStart" => |line| from_slice(line).map(Event::TaskStart),
        b"TaskEnd" => |line| from_slice(line).map(Event::TaskEnd),
        b"LogStart" => |line| from_slice(line).map(Event::LogStart),
        b"EnvironmentUpdate" => |line| from_slice(line).map(Event::Environment),
        b"ResourceProfileAdded" => |line| from_slice(line).map(Event::ProfileAdded),
        b"ApplicationStart" => |line| from_slice(line).map(Event::ApplicationStart),
        b"ApplicationEnd" => |line| from_slice(line).map(Event::ApplicationEnd),
        b"BlockManagerAdded" => |line| from_slice(line).map(Event::BlockManagerAdded),
        b"ExecutorAdded" => |line| from_slice(line).map(Event::ExecutorAdded),
        b"ExecutorRemoved" => |line| from_slice(line).map(Event::ExecutorRemoved),
        b"JobStart" => |line| from_slice(line).map(Event::JobStart),
        b"JobEnd" => |line| from_slice(line).map(Event::JobEnd),
        b"StageSubmitted" => |line| from_slice(line).map(Event::StageSubmitted),
        b"StageCompleted" => |line| from_slice(line).map(Event::StageCompleted),
        b"UnpersistRDD" => |line| from_slice(line).map(Event::Unpersist),
        _ => return None,
    };
    Some(parser)
}

/// Declares structs whose fields have the names that Spark gives them.
macro_rules! records {
    ($($record:ident { $($field:ident: $kind:ty = $key:literal,)* })*) => {$(
        #[derive(Deserialize)]
        pub struct $record {
            $(#[serde(rename = $key)] pub $field: $kind,)*
        }
    )*};
}

records! {
    Named {
        event: String = "Event",
    }
    LogStart {
        version: Option<String> = "Spark Version",
        context_id: Option<i64> = "SparkContext Id",
        rollover: Option<u32> = "Rollover Number",
    }
    Profile {
        id: i64 = "Resource Profile Id",
        executor: Option<BTreeMap<String, Request>> = "Executor Resource Requests",
        task: Option<BTreeMap<String, Request>> = "Task Resource Requests",
    }
    Request {
        amount: f64 = "Amount",
    }
    Environment {
        properties: Option<BTreeMap<String, Value>> = "Spark Properties",
    }
    ApplicationStart {
        id: Option<String> = "App ID",
        attempt: Option<String> = "App Attempt ID",
        name: Option<String> = "App Name",
        user: Option<String> = "User",
        at_ms: i64 = "Timestamp",
    }
    ApplicationEnd {
        at_ms: i64 = "Timestamp",
    }
    BlockManagerAdded {
        manager: Option<BlockManager> = "Block Manager ID",
        at_ms: Option<i64> = "Timestamp",
    }
    BlockManager {
        executor_id: Option<String> = "Executor ID",
    }
    ExecutorChange {
        id: String = "Executor ID",
        at_ms: i64 = "Timestamp",
        info: Option<ExecutorInfo> = "Executor Info",
        reason: Option<String> = "Removed Reason",
    }
    ExecutorInfo {
        host: Option<String> = "Host",
        cores: Option<i64> = "Total Cores",
        profile: Option<i64> = "Resource Profile Id",
        request_ms: Option<i64> = "Request Time",
    }
    JobStart {
        id: i64 = "Job ID",
        at_ms: Option<i64> = "Submission Time",
        stage_ids: Option<Vec<i64>> = "Stage IDs",
        stages: Option<Vec<StageInfo>> = "Stage Infos",
    }
    JobEnd {
        id: i64 = "Job ID",
        at_ms: Option<i64> = "Completion Time",
        result: Option<JobResult> = "Job Result",
    }
    JobResult {
        name: Option<String> = "Result",
    }
    StageChange {
        info: StageInfo = "Stage Info",
    }
    StageInfo {
        id: i64 = "Stage ID",
        attempt: Option<i64> = "Stage Attempt ID",
        name: Option<String> = "Stage Name",
        tasks: Option<i64> = "Number of Tasks",
        profile: Option<i64> = "Resource Profile Id",
        parent_ids: Option<Vec<i64>> = "Parent IDs",
        rdds: Option<Vec<RddInfo>> = "RDD Info",
        submit_ms: Option<i64> = "Submission Time",
        end_ms: Option<i64> = "Completion Time",
        failure: Option<IgnoredAny> = "Failure Reason",
    }
    RddInfo {
        id: i64 = "RDD ID",
        partitions: Option<i64> = "Number of Partitions",
        storage: Option<StorageLevel> = "Storage Level",
    }
    StorageLevel {
        disk: Option<bool> = "Use Disk",
        memory: Option<bool> = "Use Memory",
    }
    TaskChange {
        stage_id: i64 = "Stage ID",
        stage_attempt: Option<i64> = "Stage Attempt ID",
        task_type: Option<String> = "Task Type",
        ending: Option<TaskEnding> = "Task End Reason",
        info: TaskInfo = "Task Info",
        metrics: Option<TaskMetrics> = "Task Metrics",
    }
    TaskEnding {
        reason: Option<String> = "Reason",
    }
    TaskInfo {
        id: i64 = "Task ID",
        index: Option<i64> = "Index",
        attempt: Option<i64> = "Attempt",
        executor_id: Option<String> = "Executor ID",
        launch_ms: i64 = "Launch Time",
        finish_ms: Option<i64> = "Finish Time",
        is_speculative: Option<bool> = "Speculative",
    }
    TaskMetrics {
        cpu_ns: Option<f64> = "Executor CPU Time",
        input: Option<InputMetrics> = "Input Metrics",
    }
    InputMetrics {
        bytes: Option<i64> = "Bytes Read",
    }
    Unpersist {
        rdd_id: i64 = "RDD ID",
    }
}

impl StageInfo {
    /// The RDD that it computes. A later job that reuses its shuffle lists a new stage with the same one.
    pub fn last_rdd(&self) -> Option<i64> {
        self.rdds.iter().flatten().map(|rdd| rdd.id).max()
    }
}
