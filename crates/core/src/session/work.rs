//! Runs one piece of work at a time, so that Ctrl-C stops it and a long one shows progress.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use capsql_planner::Statement;
use futures::FutureExt;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

use super::exit::force_exit;
use super::progress::Progress;
use crate::error::{Error, Result, failure};
use crate::output::warn;

/// Planning recurses over nested queries. The memory is only reserved, not used.
pub const STACK_BYTES: usize = 256 << 20;

static RUNNING: Mutex<Option<Work>> = Mutex::new(None);

pub(super) fn running() -> MutexGuard<'static, Option<Work>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on Ctrl-C cancels the running work. With none, or a second time, it ends the process.
pub fn watch_for_interrupts() {
    // This needs its own thread, because a kernel may keep all of the engine's threads busy.
    std::thread::spawn(|| {
        let Ok(runtime) = Builder::new_current_thread().enable_io().build() else { return };
        while runtime.block_on(tokio::signal::ctrl_c()).is_ok() {
            let avoids_exit = |work: &&Work| work.check().is_ok() || work.must_finish.load(Ordering::Relaxed);
            match running().as_ref().filter(avoids_exit) {
                Some(work) => work.stop(Error::Interrupted),
                None => force_exit(2, None),
            }
        }
    });
}

#[derive(Clone)]
pub struct Work {
    pub statement: Statement,
    woken: Arc<Notify>,
    stopped_by: Arc<OnceLock<Error>>,
    progress: Progress,
    must_finish: Arc<AtomicBool>,
}

impl Work {
    /// Work that shows no progress, and that Ctrl-C does not reach.
    pub fn unwatched() -> Self {
        Self {
            statement: Statement::default(),
            woken: Arc::default(),
            stopped_by: Arc::default(),
            progress: Progress::default(),
            must_finish: Arc::default(),
        }
    }

    /// For loops that the runtime can't interrupt.
    pub fn check(&self) -> Result<()> {
        match self.statement.cancelled().load(Ordering::Relaxed) {
            true => Err(self.stopped_by.get().cloned().unwrap_or(Error::Interrupted)),
            false => Ok(()),
        }
    }

    pub(super) fn stop(&self, cause: Error) {
        self.stopped_by.get_or_init(|| cause);
        self.statement.cancel();
        self.woken.notify_one();
    }

    /// While this is set, a second Ctrl-C does not end the process.
    pub fn set_must_finish(&self, must_finish: bool) {
        self.must_finish.store(must_finish, Ordering::Relaxed);
    }

    pub fn doing(&self, what: String) {
        self.progress.set_message(what);
    }

    /// Before anything is written to the terminal.
    pub fn hide_progress(&self) {
        self.progress.finish();
    }
}

pub struct Engine {
    runtime: Option<Runtime>,
    /// Where warnings go in place of standard error.
    pub kept_warnings: Option<Mutex<Vec<String>>>,
    /// Whether `run` leaves out the warnings that were printed before. Jobs that read the same tasks would repeat them.
    pub warns_once: bool,
    printed_warnings: Mutex<HashSet<String>>,
}

/// A runtime whose threads have enough stack to run a plan.
pub fn new_runtime(threads: usize) -> Result<Runtime> {
    Ok(Builder::new_multi_thread().worker_threads(threads).thread_stack_size(STACK_BYTES / 4).enable_all().build()?)
}

impl Engine {
    pub fn new(threads: usize) -> Result<Self> {
        capsql_kernels::use_threads(threads);
        let runtime = Some(new_runtime(threads)?);
        Ok(Self { runtime, kept_warnings: None, warns_once: false, printed_warnings: Mutex::default() })
    }

    /// Prints the warnings that this method has not printed before, and returns them.
    pub fn warn_once(&self, mut warnings: Vec<String>) -> Vec<String> {
        let mut printed = self.printed_warnings.lock().unwrap_or_else(PoisonError::into_inner);
        warnings.retain(|warning| printed.insert(warning.clone()));
        warnings.iter().for_each(|warning| warn(warning));
        warnings
    }

    /// Runs `job` to its end or until Ctrl-C, and then prints its warnings.
    pub fn run<T>(&self, job: impl AsyncFnOnce(&Work) -> Result<T>) -> Result<T> {
        let work = Work { progress: Progress::start(), ..Work::unwatched() };
        *running() = Some(work.clone());
        let outcome = self.runtime.as_ref().ok_or(Error::Interrupted)?.block_on(async {
            tokio::select! {
                outcome = AssertUnwindSafe(job(&work)).catch_unwind() => {
                    outcome.unwrap_or_else(|_| Err(failure!("the engine failed inside. Please report the message above")))
                }
                () = work.woken.notified() => Err(Error::Interrupted),
            }
        });
        *running() = None;
        work.hide_progress();
        let warnings = work.statement.warnings().take();
        // If the work was stopped, the counts in its warnings are incomplete, so they are not shown.
        work.check()?;
        match &self.kept_warnings {
            Some(kept) => *kept.lock().unwrap_or_else(PoisonError::into_inner) = warnings,
            None if self.warns_once => drop(self.warn_once(warnings)),
            None => warnings.iter().for_each(|warning| warn(warning)),
        }
        outcome
    }
}

static BEFORE_STOP: OnceLock<fn()> = OnceLock::new();

/// Has `step` called whenever an engine is dropped, while its tasks can still run.
pub fn before_engine_stops(step: fn()) {
    BEFORE_STOP.get_or_init(|| step);
}

impl Drop for Engine {
    fn drop(&mut self) {
        BEFORE_STOP.get().iter().for_each(|step| step());
        // Work that was interrupted must not hold up the exit.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
