//! Ending the process from outside its work: on a signal, or for want of memory.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::execution::DiskManager;

use crate::error::Error;

type LastStep = Box<dyn Fn(Option<&Error>) + Send>;

static LAST_STEPS: Mutex<Vec<LastStep>> = Mutex::new(Vec::new());

/// Has `step` called, with the error if there is one, when the process must end without dropping anything. The latest is called first.
pub fn before_forced_exit(step: impl Fn(Option<&Error>) + Send + 'static) {
    LAST_STEPS.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(step));
}

pub(super) fn force_exit(status: i32, cause: Option<&Error>) -> ! {
    // Taken, so that a second signal need not wait for a slow step.
    let steps = std::mem::take(&mut *LAST_STEPS.lock().unwrap_or_else(PoisonError::into_inner));
    steps.iter().rev().for_each(|step| step(cause));
    remove_spills();
    std::process::exit(status)
}

static DISKS: Mutex<Vec<Arc<DiskManager>>> = Mutex::new(Vec::new());

/// Has `remove_spills` cover a session.
pub(super) fn track_spills(disk: &Arc<DiskManager>) {
    let mut disks = DISKS.lock().unwrap_or_else(PoisonError::into_inner);
    disks.retain(|disk| Arc::strong_count(disk) > 1);
    disks.push(Arc::clone(disk));
}

/// For a process that is about to end. It does not wait for work that failed or was stopped, which may still hold its spills.
pub fn remove_spills() {
    DISKS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
        .flat_map(|disk| disk.temp_dir_paths())
        .for_each(|folder| remove_busy_folder(&folder));
}

/// Tries twice, as work that still runs may add a file meanwhile.
pub fn remove_busy_folder(folder: &Path) {
    let _ = std::fs::remove_dir_all(folder).or_else(|_| std::fs::remove_dir_all(folder));
}

/// From now on a hang-up, and SIGTERM if it is asked for, stop the running work and end the process.
#[cfg(unix)]
pub fn watch_for_termination(takes_sigterm: bool) {
    use tokio::signal::unix::{SignalKind, signal};

    /// For stopped work to remove its spills and its unfinished output.
    const GRACE: std::time::Duration = std::time::Duration::from_millis(500);
    let kinds = [(!is_under_nohup()).then(SignalKind::hangup), takes_sigterm.then(SignalKind::terminate)];
    for kind in kinds.into_iter().flatten() {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().build() else { continue };
        let Ok(mut signals) = runtime.block_on(async { signal(kind) }) else { continue };
        std::thread::spawn(move || {
            runtime.block_on(signals.recv());
            let stopped = super::work::running().as_ref().map(|work| work.stop(Error::Interrupted));
            std::thread::sleep(if stopped.is_some() { GRACE } else { Default::default() });
            force_exit(128 + kind.as_raw_value(), None)
        });
    }
}

#[cfg(not(unix))]
pub fn watch_for_termination(_: bool) {}

/// Linux lists the signals that are ignored, of which a hang-up is the lowest bit. Elsewhere, nohup leaves no terminal.
#[cfg(unix)]
pub fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    match status.lines().find_map(|line| line.strip_prefix("SigIgn:")) {
        Some(mask) => u128::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask & 1 == 1),
        None => !std::io::IsTerminal::is_terminal(&std::io::stderr()),
    }
}
