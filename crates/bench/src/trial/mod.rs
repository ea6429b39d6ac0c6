//! One engine's pass through a plan: set-up, the stages, and a tear-down that runs whatever happened.

mod driver;

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal};
use std::net::TcpListener;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::time::{Duration, Instant};

use capsql_core::error::{At, Result, fail, failure};
use capsql_core::library::read_text;
use capsql_core::output::{note, without_controls};
use capsql_core::session::{SessionOptions, Work};
use futures::FutureExt;
use sysinfo::Pid;

use self::driver::Driver;
use super::clock::Clock;
use super::engines::{Answer, Target};
use super::halt::Halt;
use super::placeholders::Placeholders;
use super::plan::{EnginePlan, Kind, Plan};
use super::prepared::Tables;
use super::process;
use super::records::{Record, Recorder};
use super::sampler::Processes;
use super::secrets::Secrets;
use super::timeline::Timelines;

/// What the trials of a run share.
pub struct Run<'a> {
    pub id: String,
    pub plan: &'a Plan,
    pub timelines: &'a Timelines,
    pub session_options: &'a SessionOptions,
    pub work: &'a Work,
    pub tables: Tables,
    pub secrets: Secrets,
    pub recorder: Recorder,
    pub clock: Clock,
}

pub struct Trial<'a> {
    pub run: &'a Run<'a>,
    pub engine: &'a EnginePlan,
    pub places: Placeholders,
    pub halt: Halt,
    /// What all its records share.
    pub record: Record,
    label: String,
    failures: Cell<usize>,
    first_failure: RefCell<Option<String>>,
}

/// How one event went.
pub struct Attempt {
    pub started: Instant,
    pub ended: Instant,
    pub status: &'static str,
    /// The error message, or None if it succeeded.
    pub message: Option<String>,
    answer: Option<Answer>,
}

impl<'a> Trial<'a> {
    /// `scratch` is an empty folder for its own use.
    pub fn new(run: &'a Run<'a>, engine: &'a EnginePlan, number: usize, scratch: &Path) -> Result<Self> {
        let port = match &engine.kind {
            Kind::Postgres(server) if server.port != 0 => server.port,
            _ => TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).at("no free port")?.port(),
        };
        let places = Placeholders::default()
            .with("engine", &engine.name)
            .with("plan", run.plan.folder.display())
            .with("scratch", scratch.display())
            .with("tpch", run.tables.tpch_folder().display())
            .with("port", port);
        let repeats = run.plan.repeats;
        Ok(Self {
            run,
            engine,
            places,
            halt: Halt::default(),
            record: Record::of_trial(&run.id, &engine.name, number),
            label: if repeats == 1 { engine.name.clone() } else { format!("{} ({number} of {repeats})", engine.name) },
            failures: Cell::new(0),
            first_failure: RefCell::new(None),
        })
    }

    /// Runs the trial, and returns its problems. Failed queries are not among them.
    pub async fn execute(&self) -> Vec<String> {
        let (run, started) = (self.run, Instant::now());
        // A second Ctrl-C must not skip the tear-down and leave a cluster running.
        run.work.set_must_finish(!self.engine.tear_down.is_empty());
        let measured = AssertUnwindSafe(self.measure()).catch_unwind().await;
        if let Err(error) = measured.unwrap_or_else(|_| Err(failure!("capsql failed inside. Please report it"))) {
            self.halt.raise(run.secrets.message_of(&error));
        }
        let reason = self.halt.reason();
        run.recorder.add(Record {
            record: "outcome",
            status: Some(if reason.is_none() { "complete" } else { "incomplete" }),
            message: reason.clone(),
            start_time: Some(run.clock.microseconds(started)),
            seconds: Some(started.elapsed().as_secs_f64()),
            ..self.record.clone()
        });
        run.recorder.flush_soon();
        if let Some(first) = self.first_failure.take() {
            let count = self.failures.get();
            run.work.statement.warn(format!("{}: {count} failed or timed out. The first was {first}", self.label));
        }

        let mut problems = Vec::from_iter(reason.map(|reason| format!("{} is incomplete: {reason}", self.label)));
        // The tear-down can't be stopped, and each command runs even if the one before has failed.
        let never = Halt::default();
        for (place, words) in self.engine.tear_down.iter().enumerate() {
            if let Some(message) = self.run_command("tear_down", place, words, &never).await {
                problems.push(format!("the tear-down of {} failed, so it may still be running: {message}", self.label));
            }
        }
        run.work.set_must_finish(false);
        problems
    }

    async fn measure(&self) -> Result<()> {
        for (place, words) in self.engine.set_up.iter().enumerate() {
            if let Some(message) = self.run_command("set_up", place, words, &self.halt).await {
                fail!("its set-up did not succeed: {message}");
            }
        }
        let target = Target::new(&self.engine.kind, &self.places, &self.run.plan.folder, self.run.session_options)?;
        for stage in self.run.plan.stages_of(self.engine) {
            if self.halt.reason().is_some() {
                break;
            }
            self.announce(format!("{}: {} events", stage.name, self.run.timelines[&stage.name].len()));
            Driver::new(self, stage)?.run(&target).await?;
        }
        Ok(())
    }

    /// Returns the error message if the command failed. The command line is not recorded, as it may hold a password.
    async fn run_command(&self, phase: &'static str, place: usize, words: &[String], halt: &Halt) -> Option<String> {
        let name = format!("{phase}_{}", place + 1);
        self.announce(if phase == "tear_down" { format!("{name}, which Ctrl-C does not stop") } else { name.clone() });
        let words = self.places.fill_all(words);
        let attempt = self.attempt(self.command(&words), self.engine.set_up_timeout, halt).await;
        let record = Record { phase: Some(phase), sequence: Some(place + 1), query: Some(name), ..self.record.clone() };
        self.add_event(&attempt, None, record);
        attempt.message
    }

    async fn command(&self, words: &[String]) -> Result<Answer> {
        process::run(words, &self.run.plan.folder).await.map(|()| Answer::default())
    }

    pub async fn attempt(&self, job: impl Future<Output = Result<Answer>>, limit: Duration, halt: &Halt) -> Attempt {
        let started = Instant::now();
        let outcome = halt.unless_raised(tokio::time::timeout(limit, job)).await;
        let ended = Instant::now();
        let (status, message, answer) = match outcome {
            Some(Ok(Ok(answer))) => ("succeeded", None, Some(answer)),
            Some(Ok(Err(error))) => ("failed", Some(self.run.secrets.message_of(&error)), None),
            Some(Err(_)) => ("timed_out", Some(format!("it did not end in {limit:?}")), None),
            None => ("cancelled", Some("the trial was stopped".to_owned()), None),
        };
        Attempt { started, ended, status, message, answer }
    }

    /// `timing` is when it was due, and how much of its wait was the driver's own.
    pub fn add_event(&self, attempt: &Attempt, timing: Option<(Instant, Duration)>, record: Record) {
        if record.phase == Some("online") && matches!(attempt.status, "failed" | "timed_out") {
            self.failures.set(self.failures.get() + 1);
            let (query, message) = (record.query.as_deref(), attempt.message.as_deref());
            let described = || format!("{}: {}", query.unwrap_or_default(), message.unwrap_or_default());
            self.first_failure.borrow_mut().get_or_insert_with(described);
        }
        self.run.recorder.add(Record {
            record: "event",
            status: Some(attempt.status),
            message: attempt.message.clone(),
            start_time: Some(self.run.clock.microseconds(attempt.started)),
            seconds: Some((attempt.ended - attempt.started).as_secs_f64()),
            wait_seconds: timing.map(|(due, _)| attempt.started.saturating_duration_since(due).as_secs_f64()),
            late_seconds: timing.map(|(_, late)| late.as_secs_f64()),
            result_rows: attempt.answer.as_ref().and_then(|answer| answer.rows),
            result_bytes: attempt.answer.as_ref().map(|answer| answer.bytes),
            ..record
        });
    }

    /// The server's id is read anew for each stage, as an earlier one may have started or restarted it.
    pub fn processes(&self) -> Processes {
        let server = self.engine.pid_file.as_ref().and_then(|path| {
            let text = read_text(&self.run.plan.folder.join(self.places.fill(path))).unwrap_or_default();
            let id = text.split_whitespace().next().and_then(|id| id.parse().ok()).map(Pid::from_u32);
            let id = id.filter(|id| process::is_running(*id));
            if id.is_none() {
                let warning = format!("{}: {path} named no running process, so a stage has no samples", self.label);
                self.run.work.statement.warn(warning);
            }
            id
        });
        let is_known = server.is_some() || self.engine.pid_file.is_none();
        Processes {
            is_this_one: matches!(self.engine.kind, Kind::Embedded { .. }),
            are_clients: is_known && matches!(self.engine.kind, Kind::Client(_)),
            server,
        }
    }

    /// Shows the text on the terminal's progress line.
    pub fn show(&self, what: String) {
        let failed = if self.failures.get() == 0 { String::new() } else { format!(", {} failed", self.failures.get()) };
        self.run.work.doing(format!("{}: {what}{failed}", self.label));
    }

    /// Like `show`, but also prints the text when standard error is not a terminal.
    fn announce(&self, what: String) {
        if !io::stderr().is_terminal() {
            note(&without_controls(&format!("{}: {what}", self.label)));
        }
        self.show(what);
    }
}
