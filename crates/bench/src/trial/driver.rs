//! Fires a stage's events on time.
//!
//! Each connection is a slot. A free slot takes the next event of the timeline, waits until that is due, and runs it.
//! That is one queue, served in order. The times are fixed beforehand, so a slow engine can't put off its own work.

use std::cell::Cell;
use std::time::{Duration, Instant};

use capsql_core::error::{Result, fail};
use futures::future::{join, join_all};
use tokio::time::sleep_until;

use super::{Attempt, Trial};
use crate::engines::{Answer, Connection, Target};
use crate::plan::{Action, Stage};
use crate::records::Record;
use crate::sampler::Sampler;
use crate::tables::{Table, quoted_if_needed};
use crate::timeline::Due;

/// An event as one engine runs it.
enum Step<'a> {
    Query(String),
    Command(Vec<String>),
    Load(&'a Table),
}

pub struct Driver<'a> {
    trial: &'a Trial<'a>,
    stage: &'a Stage,
    steps: Vec<Step<'a>>,
    failures_in_a_row: Cell<usize>,
}

/// One pass through a timeline.
struct Queue<'a> {
    phase: &'static str,
    timeline: &'a [Due],
    origin: Instant,
    taken: Cell<usize>,
}

impl<'a> Driver<'a> {
    pub fn new(trial: &'a Trial<'a>, stage: &'a Stage) -> Result<Self> {
        let in_sql = trial.places.quoted();
        let mut steps = Vec::new();
        for event in &stage.events {
            steps.push(match (&event.action, &trial.engine.load) {
                (Action::Command(words), _) => Step::Command(trial.places.fill_all(words)),
                (Action::Query(sql), _) => {
                    let sql = trial.engine.overrides.get(&event.name).unwrap_or(sql);
                    Step::Query(if stage.is_online { sql.clone() } else { in_sql.fill(sql) })
                }
                (Action::Load(origin), None) => Step::Load(trial.run.tables.get(origin)),
                (Action::Load(origin), Some(sql)) => {
                    let table = trial.run.tables.get(origin);
                    let files =
                        trial.places.clone().with("parquet", table.parquet.display()).with("csv", table.csv.display());
                    let columns =
                        if sql.contains("{columns}") { table.columns(quoted_if_needed)? } else { String::new() };
                    Step::Query(files.quoted().with("table", &table.name).with("columns", columns).fill(sql))
                }
            });
        }
        Ok(Self { trial, stage, steps, failures_in_a_row: Cell::new(0) })
    }

    pub async fn run(&self, target: &Target) -> Result<()> {
        let (trial, stage) = (self.trial, self.stage);
        let timeline = &trial.run.timelines[&stage.name];
        let mut connections: Vec<_> = (0..stage.concurrency.min(timeline.len())).map(|_| target.connection()).collect();
        // A stage that has only commands does not connect, because those commands may start the server.
        if self.steps.iter().any(|step| !matches!(step, Step::Command(_))) {
            trial.show(format!("{}: connecting", stage.name));
            for connection in &mut connections {
                let Some(opened) = trial.halt.unless_raised(connection.open()).await else { return Ok(()) };
                opened?;
            }
        }

        let queries = (0..self.steps.len()).filter(|event| matches!(self.steps[*event], Step::Query(_)));
        let warm_up = queries.map(|event| Due { event, at: None }).collect::<Vec<_>>().repeat(stage.warm_up);
        self.serve(&Queue::new("warm_up", &warm_up), &mut connections).await;
        if trial.halt.reason().is_some() {
            return Ok(());
        }

        let record = self.record(stage.kind());
        let (run, processes) = (trial.run, trial.processes());
        let sampler = Sampler::start(processes, run.plan.sample_every, record.clone(), run.clock, run.recorder.clone());
        let queue = Queue::new(stage.kind(), timeline);
        let controls = (0..self.steps.len()).filter(|event| stage.events[*event].is_control());
        let controls = join_all(controls.map(|event| self.control(event, queue.origin)));
        join(self.serve(&queue, &mut connections), controls).await;
        run.recorder.add(Record {
            record: "stage",
            start_time: Some(run.clock.microseconds(queue.origin)),
            seconds: Some(queue.origin.elapsed().as_secs_f64()),
            concurrency: Some(stage.concurrency),
            ..record
        });
        drop(sampler);
        Ok(())
    }

    fn record(&self, phase: &'static str) -> Record {
        Record { stage: Some(self.stage.name.clone()), phase: Some(phase), ..self.trial.record.clone() }
    }

    async fn serve(&self, queue: &Queue<'_>, connections: &mut [Box<dyn Connection>]) {
        join_all(connections.iter_mut().map(|connection| self.serve_on(queue, connection.as_mut()))).await;
    }

    async fn serve_on(&self, queue: &Queue<'_>, connection: &mut dyn Connection) {
        let (halt, mut free_since) = (&self.trial.halt, queue.origin);
        while let Some(&Due { event, at }) = queue.timeline.get(queue.taken.get()) {
            let sequence = queue.taken.get() + 1;
            queue.taken.set(sequence);
            let due = at.map(|at| queue.origin + at);
            if halt.unless_raised(until(due)).await.is_none() {
                return;
            }
            self.show_progress(queue, sequence, due);
            let step = &self.steps[event];
            let attempt = self.trial.attempt(self.perform(step, connection), self.stage.timeout, halt).await;
            let due = due.unwrap_or(attempt.started);
            let late = attempt.started.saturating_duration_since(due.max(free_since));
            let compare_rows = Some(self.stage.compares_rows && queue.phase == "online");
            let record = Record { compare_rows, ..self.timed(queue.phase, sequence, event, due - queue.origin) };
            self.trial.add_event(&attempt, Some((due, late)), record);
            free_since = attempt.ended;

            if let Err(error) = self.judge(&attempt, event) {
                halt.raise(error.to_string());
            }
            if attempt.status != "succeeded" && !matches!(step, Step::Command(_)) {
                if attempt.status != "failed" {
                    connection.cancel().await;
                }
                if let Some(Err(error)) = halt.unless_raised(connection.open()).await {
                    halt.raise(format!("the engine is gone: {}", self.trial.run.secrets.message_of(&error)));
                }
                free_since = Instant::now();
            }
        }
    }

    /// Runs a control command. It needs no connection, so a long queue does not delay it.
    async fn control(&self, event: usize, origin: Instant) {
        let (Step::Command(words), Some(at)) = (&self.steps[event], self.stage.events[event].at) else { return };
        let trial = self.trial;
        if trial.halt.unless_raised(until(Some(origin + at))).await.is_none() {
            return;
        }
        let attempt = trial.attempt(trial.command(words), self.stage.timeout, &trial.halt).await;
        let late = attempt.started.saturating_duration_since(origin + at);
        trial.add_event(&attempt, Some((origin + at, late)), self.timed("control", event + 1, event, at));
        if let Some(message) = &attempt.message {
            trial.halt.raise(format!("{} did not succeed: {message}", self.stage.events[event].name));
        }
    }

    fn timed(&self, phase: &'static str, sequence: usize, event: usize, due: Duration) -> Record {
        Record {
            sequence: Some(sequence),
            query: Some(self.stage.events[event].name.clone()),
            due_seconds: Some(due.as_secs_f64()),
            ..self.record(phase)
        }
    }

    async fn perform(&self, step: &Step<'_>, connection: &mut dyn Connection) -> Result<Answer> {
        match step {
            Step::Query(sql) => connection.query(sql).await,
            Step::Load(table) => connection.load(table).await,
            Step::Command(words) => self.trial.command(words).await,
        }
    }

    /// An error if the trial can't go on.
    fn judge(&self, attempt: &Attempt, event: usize) -> Result<()> {
        let failures = if attempt.message.is_some() { self.failures_in_a_row.get() + 1 } else { 0 };
        self.failures_in_a_row.set(failures);
        let (Some(message), name) = (&attempt.message, &self.stage.events[event].name) else { return Ok(()) };
        if !self.stage.is_online {
            fail!("{name}, in the stage {}, did not succeed: {message}", self.stage.name);
        }
        if failures >= self.trial.engine.give_up_after {
            fail!("it was given up after {failures} failures in a row, the last of {name}: {message}");
        }
        Ok(())
    }

    fn show_progress(&self, queue: &Queue<'_>, sequence: usize, due: Option<Instant>) {
        let warming = if queue.phase == "warm_up" { "warm-up, " } else { "" };
        let behind_seconds = due.map_or(0.0, |due| due.elapsed().as_secs_f64());
        let behind = if behind_seconds < 0.1 { String::new() } else { format!(", {behind_seconds:.1} s behind") };
        self.trial.show(format!("{}: {warming}{sequence} of {}{behind}", self.stage.name, queue.timeline.len()));
    }
}

impl<'a> Queue<'a> {
    fn new(phase: &'static str, timeline: &'a [Due]) -> Self {
        Self { phase, timeline, origin: Instant::now(), taken: Cell::new(0) }
    }
}

/// A timer would round a time that has just passed up to the next millisecond.
async fn until(due: Option<Instant>) {
    if let Some(due) = due.filter(|due| *due > Instant::now()) {
        sleep_until(due.into()).await;
    }
}
