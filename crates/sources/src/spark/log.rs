//! Folds one application's events. Its tasks, which may be millions, go to a file as they end.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;

use capsql_core::error::{At, Result, fail};
use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;

use super::databricks::ClusterTags;
use super::events::{ApplicationStart, Event, ExecutorChange, TaskChange};
use super::plan::Plan;
use super::problems::{Problem, Problems};
use super::resources::{Holding, Profiles};
use super::settings::Settings;
use super::tables::{self, Application, Executor, Task};

const BATCH_ROWS: usize = 8192;
const ROW_GROUP_BYTES: usize = 16 << 20;
const DRIVER: &str = "driver";
const STAGING: &str = "the temporary copy (see TMPDIR)";

pub struct Log {
    /// Stands in for an id that the log lacks.
    file_name: String,
    /// Distinguishes it from another application with the same id.
    id_suffix: String,
    context_id: Option<i64>,
    next_rollover: u32,
    tags: ClusterTags,
    profiles: Profiles,
    /// By profile, as worked out so far.
    holdings: HashMap<i64, Holding>,
    host_numbers: HashMap<String, i64>,
    start: Option<ApplicationStart>,
    end_ms: Option<i64>,
    driver_ready_ms: Option<i64>,
    /// The earliest and the latest time so far.
    span_ms: Option<(i64, i64)>,
    settings: Settings,
    plan: Plan,
    executors: BTreeMap<String, Executor>,
    unknown_executors: BTreeSet<String>,
    /// Those that were logged before their executor was added.
    early_removals: HashMap<String, ExecutorChange>,
    running: HashMap<i64, TaskChange>,
    /// A bit for each task that has ended, 64 ids to an entry.
    ended: HashMap<i64, u64>,
    unwritten: Vec<Task>,
    /// What the tasks that have been written are filed under.
    written_id: Option<String>,
    writer: ArrowWriter<File>,
}

/// Everything in a log except its tasks.
pub struct Summary {
    pub application: Application,
    /// What differs between two applications that have one id: the cluster and the start. None if the start was lost.
    pub identity: Option<String>,
    /// The rows of each of [`super::TABLES`] but the last.
    pub batches: Vec<RecordBatch>,
}

impl Log {
    pub fn new(file_name: &str, id_suffix: String, tasks_path: &Path) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::LZ4_RAW)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .build();
        let schema = tables::tasks(&Application::default(), &[])?.schema();
        Ok(Self {
            file_name: file_name.to_owned(),
            id_suffix,
            context_id: None,
            next_rollover: 0,
            tags: ClusterTags::default(),
            profiles: Profiles::default(),
            holdings: HashMap::new(),
            host_numbers: HashMap::new(),
            start: None,
            end_ms: None,
            driver_ready_ms: None,
            span_ms: None,
            settings: Settings::default(),
            plan: Plan::default(),
            executors: BTreeMap::new(),
            unknown_executors: BTreeSet::new(),
            early_removals: HashMap::new(),
            running: HashMap::new(),
            ended: HashMap::new(),
            unwritten: Vec::new(),
            written_id: None,
            writer: ArrowWriter::try_new(File::create(tasks_path).at(STAGING)?, schema, Some(properties))?,
        })
    }

    pub fn add(&mut self, event: Event, problems: &mut Problems) -> Result<()> {
        for at_ms in times_ms(&event).into_iter().flatten().filter(|&at_ms| at_ms > 0) {
            let (first_ms, last_ms) = self.span_ms.unwrap_or((at_ms, at_ms));
            self.span_ms = Some((first_ms.min(at_ms), last_ms.max(at_ms)));
        }
        // For the events that have no time of their own.
        let now_ms = self.span_ms.map_or(0, |span| span.1);
        match event {
            Event::LogStart(start) => {
                self.settings.0.extend(start.version.map(|text| ("spark.version".into(), text)));
                self.context_id = self.context_id.or(start.context_id);
                if let Some(rollover) = start.rollover {
                    let missing = rollover.saturating_sub(self.next_rollover);
                    problems.note(Problem::MissingPart, missing as usize, || "before it".to_owned());
                    self.next_rollover = rollover.saturating_add(1);
                }
            }
            Event::Environment(environment) => {
                let properties = environment.properties.unwrap_or_default();
                if self.tags.job.is_none() {
                    self.tags = ClusterTags::of(&properties);
                }
                self.settings.keep(properties);
                self.holdings.clear();
            }
            Event::ProfileAdded(profile) => {
                self.holdings.remove(&profile.id);
                self.profiles.add(profile);
            }
            Event::ApplicationStart(start) => match &self.start {
                None => self.start = Some(start),
                Some(first) if (&first.id, &first.attempt, first.at_ms) == (&start.id, &start.attempt, start.at_ms) => {
                    problems.note(Problem::RepeatedEvent, 1, || "its start".to_owned());
                }
                Some(_) => fail!("it holds more than one application. Give each log a file of its own, in one folder"),
            },
            Event::ApplicationEnd(end) => self.end_ms = self.end_ms.or(Some(end.at_ms)),
            Event::BlockManagerAdded(added) => {
                if added.manager.and_then(|manager| manager.executor_id).is_some_and(|id| id == DRIVER) {
                    self.driver_ready_ms = self.driver_ready_ms.or(added.at_ms);
                }
            }
            Event::ExecutorAdded(change) | Event::ExecutorRemoved(change) if change.id == DRIVER => {}
            Event::ExecutorAdded(change) => self.add_executor(change, problems),
            Event::ExecutorRemoved(change) => self.remove_executor(change, problems),
            Event::JobStart(start) => self.plan.start_job(start, now_ms, problems),
            Event::JobEnd(end) => self.plan.end_job(end, now_ms, problems),
            Event::StageSubmitted(change) | Event::StageCompleted(change) => self.plan.describe_stage(change.info),
            Event::Unpersist(unpersist) => self.plan.unpersist(unpersist.rdd_id, now_ms),
            Event::TaskStart(task) => {
                self.plan.stage(task.stage_id, task.stage_attempt.unwrap_or(0));
                self.running.insert(task.info.id, task);
            }
            Event::TaskEnd(task) => {
                self.running.remove(&task.info.id);
                self.add_task(task, problems)?;
            }
        }
        Ok(())
    }

    fn add_executor(&mut self, added: ExecutorChange, problems: &mut Problems) {
        if self.executors.contains_key(&added.id) {
            return problems.note(Problem::RepeatedEvent, 1, || format!("executor {}", added.id));
        }
        let (host, hosts) = (added.info.as_ref().and_then(|info| info.host.clone()), self.host_numbers.len() as i64);
        let executor = Executor {
            id: added.id.clone(),
            host_number: host.map(|host| *self.host_numbers.entry(host).or_insert(hosts)),
            cores: added.info.as_ref().and_then(|info| info.cores),
            profile: added.info.as_ref().and_then(|info| info.profile),
            request_ms: added.info.and_then(|info| info.request_ms).map(|request_ms| request_ms.min(added.at_ms)),
            added_ms: added.at_ms,
            removed_ms: None,
            was_released: false,
        };
        let removed = self.early_removals.remove(&added.id);
        self.executors.insert(added.id, executor);
        if let Some(removed) = removed {
            self.remove_executor(removed, problems);
        }
    }

    fn remove_executor(&mut self, removed: ExecutorChange, problems: &mut Problems) {
        let Some(executor) = self.executors.get_mut(&removed.id) else {
            self.unknown_executors.insert(removed.id.clone());
            self.early_removals.entry(removed.id.clone()).or_insert(removed);
            return;
        };
        let example = || format!("executor {}", removed.id);
        if executor.removed_ms.is_some() {
            return problems.note(Problem::RepeatedEvent, 1, example);
        }
        problems.note(Problem::BackwardTime, usize::from(removed.at_ms < executor.added_ms), example);
        executor.removed_ms = Some(removed.at_ms.max(executor.added_ms));
        // The reason itself may quote the executor's output.
        let reason = removed.reason.as_deref().unwrap_or_default();
        executor.was_released = reason.contains("killed by driver") || reason.contains("spark scale down");
    }

    /// From its end, or from its start if it has none.
    fn add_task(&mut self, change: TaskChange, problems: &mut Problems) -> Result<()> {
        let TaskChange { stage_id, stage_attempt, task_type, ending, info, metrics } = change;
        let (id, stage_attempt) = (info.id, stage_attempt.unwrap_or(0));
        let example = || format!("task {id}");
        // Spark ends a task a second time when its output is lost with its executor.
        let (ended, bit) = (self.ended.entry(id >> 6).or_default(), 1_u64 << (id & 63));
        if std::mem::replace(ended, *ended | bit) & bit != 0 {
            problems.note(Problem::RepeatedEvent, 1, example);
            return Ok(());
        }
        let end_ms = info.finish_ms.filter(|&finish_ms| finish_ms > 0);
        let reason = ending.and_then(|ending| ending.reason);
        let has_succeeded = end_ms.is_some() && reason.as_deref().is_none_or(|reason| reason == "Success");
        let stage = self.plan.stage(stage_id, stage_attempt);
        stage.tasks_accounted += i64::from(has_succeeded || end_ms.is_none());
        if end_ms.is_some_and(|end_ms| end_ms < info.launch_ms) {
            problems.note(Problem::BackwardTask, 1, example);
            return Ok(());
        }
        stage.writes_shuffle |= has_succeeded && task_type.as_deref() == Some("ShuffleMapTask");
        stage.first_launch_ms = Some(stage.first_launch_ms.unwrap_or(i64::MAX).min(info.launch_ms));
        stage.last_finish_ms = stage.last_finish_ms.max(end_ms);
        problems.note(Problem::LostTaskEnd, usize::from(end_ms.is_none() && stage.end_ms.is_some()), example);
        let is_speculative = info.is_speculative == Some(true);
        problems.note(Problem::SpeculativeTask, usize::from(is_speculative), example);
        let executor = info.executor_id.as_ref().and_then(|executor_id| self.executors.get(executor_id));
        if executor.is_none() {
            self.unknown_executors.extend(info.executor_id.clone().filter(|executor_id| executor_id != DRIVER));
        }
        let profile = stage.profile.unwrap_or(0);
        let holding = *self.holdings.entry(profile).or_insert_with(|| self.profiles.holding(profile, &self.settings));
        self.unwritten.push(Task {
            holding,
            id,
            stage_id,
            stage_attempt,
            index: info.index,
            attempt: info.attempt.unwrap_or(0),
            executor_cores: executor.and_then(|executor| executor.cores),
            executor_id: info.executor_id,
            submit_ms: stage.submit_ms.map(|submit_ms| submit_ms.min(info.launch_ms)),
            start_ms: info.launch_ms,
            end_ms,
            status: match reason.as_deref() {
                _ if end_ms.is_none() => "running",
                _ if has_succeeded => "succeeded",
                Some("TaskKilled" | "TaskCommitDenied") => "cancelled",
                _ => "failed",
            },
            task_type,
            is_speculative,
            cpu_ns: metrics.as_ref().and_then(|metrics| metrics.cpu_ns),
            input_bytes: metrics.and_then(|metrics| metrics.input?.bytes),
        });
        if self.unwritten.len() == BATCH_ROWS { self.write_tasks() } else { Ok(()) }
    }

    fn write_tasks(&mut self) -> Result<()> {
        let application = self.application();
        self.writer.write(&tables::tasks(&application, &self.unwritten)?).at(STAGING)?;
        self.unwritten.clear();
        self.written_id = Some(application.id);
        Ok(())
    }

    fn application(&self) -> Application {
        let (start, setting) = (self.start.as_ref(), |name: &str| self.settings.get(name).map(str::to_owned));
        let mut id = start.and_then(|start| start.id.clone()).or_else(|| setting("spark.app.id"));
        // YARN's further attempts at an application share its id.
        if let Some(attempt) = start.and_then(|start| start.attempt.as_deref()).filter(|attempt| *attempt != "1") {
            id = id.map(|id| format!("{id}_{attempt}"));
        }
        let (first_ms, last_ms) = self.span_ms.unwrap_or_default();
        let start_ms = start.map_or(first_ms, |start| start.at_ms);
        Application {
            id: self
                .written_id
                .clone()
                .unwrap_or_else(|| id.unwrap_or_else(|| self.file_name.clone()) + &self.id_suffix),
            name: start.and_then(|start| start.name.clone()),
            owner: start.and_then(|start| start.user.clone()),
            queue: setting("spark.yarn.queue").or_else(|| setting("spark.kubernetes.namespace")),
            version: setting("spark.version"),
            tags: self.tags.clone(),
            start_ms,
            end_ms: self.end_ms.unwrap_or(last_ms).max(start_ms),
            driver_ready_ms: self.driver_ready_ms.map(|ready_ms| ready_ms.max(start_ms)),
            is_finished: self.end_ms.is_some(),
            losses: 0,
        }
    }

    /// None if no event of the log has a time.
    pub fn finish(mut self, problems: &mut Problems) -> Result<Option<Summary>> {
        if self.span_ms.is_none() {
            return Ok(None);
        }
        for task in std::mem::take(&mut self.running).into_iter().collect::<BTreeMap<_, _>>().into_values() {
            self.add_task(task, problems)?;
        }
        self.write_tasks()?;
        let mut application = self.application();
        self.writer.close().at(STAGING)?;
        self.plan.finish(application.end_ms, problems);
        let example = || application.id.clone();
        problems.note(Problem::Unfinished, usize::from(!application.is_finished), example);
        problems.note(Problem::NoStart, usize::from(self.start.is_none()), example);
        let ends_early = self.end_ms.is_some_and(|end_ms| end_ms < application.start_ms);
        problems.note(Problem::BackwardTime, usize::from(ends_early), example);
        for id in self.unknown_executors.iter().filter(|id| !self.executors.contains_key(*id)) {
            problems.note(Problem::LostExecutor, 1, || format!("executor {id}"));
        }
        application.losses = problems.losses();
        let batches = tables::of(&application, &self.settings, &self.plan, &self.executors)?;
        let cluster = self.tags.cluster_id.or(self.context_id.map(|id| id.to_string()));
        let has_own_id = application.id != self.file_name;
        let identity = (self.start.is_some() || !has_own_id)
            .then(|| cluster.into_iter().chain([application.start_ms.to_string()]).collect::<Vec<_>>().join("-"));
        Ok(Some(Summary { application, identity, batches }))
    }
}

fn times_ms(event: &Event) -> [Option<i64>; 2] {
    match event {
        Event::ApplicationStart(start) => [Some(start.at_ms), None],
        Event::ApplicationEnd(end) => [Some(end.at_ms), None],
        Event::BlockManagerAdded(added) => [added.at_ms, None],
        Event::ExecutorAdded(change) | Event::ExecutorRemoved(change) => [Some(change.at_ms), None],
        Event::JobStart(start) => [start.at_ms, None],
        Event::JobEnd(end) => [end.at_ms, None],
        Event::StageSubmitted(change) | Event::StageCompleted(change) => [change.info.submit_ms, change.info.end_ms],
        Event::TaskStart(task) | Event::TaskEnd(task) => [Some(task.info.launch_ms), task.info.finish_ms],
        Event::LogStart(_) | Event::Environment(_) | Event::ProfileAdded(_) | Event::Unpersist(_) => [None, None],
    }
}
