//! Holds the process to `--memory-limit` where the engine's pool does not count: in kernels, readers and writers.

use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, get_current_pid};

use super::exit::force_exit;
use super::work::running;
use crate::error::{Error, OUT_OF_MEMORY, SqlFault};
use crate::output::report;

/// On top of the limit: the program's own code, and what its allocator has yet to give back.
const ALLOWANCE_BYTES: u64 = 384 << 20;
/// On top of that, for stopped work to end in.
const GRACE_BYTES: u64 = 256 << 20;
const INTERVAL: Duration = Duration::from_millis(20);

/// The machine's memory, or the container's if that is less.
pub fn machine_memory_bytes() -> Option<usize> {
    let mut system = System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    usize::try_from(total).ok().filter(|bytes| *bytes > 0)
}

/// From now on, work that takes the process past the limit is stopped. If it grows on regardless, the process ends.
/// `give_back` has the allocator return the freed memory that it keeps for later.
pub fn watch_memory(limit_bytes: usize, give_back: fn()) {
    let Ok(pid) = get_current_pid() else { return };
    let most_bytes = limit_bytes as u64 + ALLOWANCE_BYTES;
    std::thread::spawn(move || {
        let (mut system, mut bytes_before) = (System::new(), 0);
        loop {
            std::thread::sleep(INTERVAL);
            let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
            let bytes = system.process(pid).map_or(0, |process| process.memory());
            // What an earlier statement left is not held against the next, unless that adds to it.
            let has_grown = bytes > std::mem::replace(&mut bytes_before, bytes) + (1 << 20);
            if bytes > limit_bytes as u64 && has_grown {
                give_back();
            }
            if bytes > most_bytes && has_grown {
                let error = format!("{OUT_OF_MEMORY} (the process has reached {} MB)", bytes >> 20);
                let error = Error::Sql(SqlFault::OutOfMemory, error);
                if bytes > most_bytes + GRACE_BYTES {
                    report(&error);
                    force_exit(2, Some(&error));
                }
                running().as_ref().inspect(|work| work.stop(error));
            }
        }
    });
}
