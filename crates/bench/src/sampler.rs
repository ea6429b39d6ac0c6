//! Samples the CPU and memory of an engine's processes on this machine.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::clock::Clock;
use super::process::process_tree;
use super::records::{Record, Recorder};

/// The unit of CPU time in Linux's /proc files.
const TICKS_PER_SECOND: f64 = 100.0;

/// Which processes are the engine.
#[derive(Clone, Copy)]
pub struct Processes {
    pub is_this_one: bool,
    /// Whether the client programs that this process starts are counted.
    pub are_clients: bool,
    /// The server's process. Its descendants are counted too.
    pub server: Option<Pid>,
}

/// It samples until it is dropped, and once more then, so that the samples cover a stage exactly.
pub struct Sampler(Option<(Sender<()>, JoinHandle<()>)>);

impl Sampler {
    pub fn start(processes: Processes, every: Duration, stage: Record, clock: Clock, recorder: Recorder) -> Self {
        let mut system = System::new();
        let Some((mut most_cpu_seconds, _)) = usage(&mut system, processes) else { return Self(None) };
        system.refresh_memory();
        let node_memory_bytes = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
        let node_cores = std::thread::available_parallelism().ok().map(usize::from);
        let (stop, stopped) = channel::<()>();
        let mut since = Instant::now();
        let sample_until_stopped = move || {
            let mut is_last = false;
            while !is_last {
                is_last = stopped.recv_timeout(every) != Err(RecvTimeoutError::Timeout);
                let Some((cpu_seconds, memory_bytes)) = usage(&mut system, processes) else { return };
                let now = Instant::now();
                recorder.add(Record {
                    record: "sample",
                    start_time: Some(clock.microseconds(since)),
                    seconds: Some((now - since).as_secs_f64()),
                    // A process that ends while the others are read can be missed once, or counted twice.
                    cpu_seconds: Some((cpu_seconds - most_cpu_seconds).max(0.0)),
                    memory_bytes: Some(memory_bytes),
                    node_cores,
                    node_memory_bytes: Some(node_memory_bytes),
                    ..stage.clone()
                });
                (since, most_cpu_seconds) = (now, most_cpu_seconds.max(cpu_seconds));
            }
        };
        Self(Some((stop, std::thread::spawn(sample_until_stopped))))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // A panic has printed its own message.
            let _ = thread.join();
        }
    }
}

/// The CPU seconds so far and the bytes of memory now, unless there is nothing to measure.
fn usage(system: &mut System, processes: Processes) -> Option<(f64, u64)> {
    if !processes.is_this_one && !processes.are_clients && processes.server.is_none() {
        return None;
    }
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let own_id = Pid::from_u32(std::process::id());
    let mut members: Vec<&Process> = Vec::new();
    if let Some(server) = processes.server {
        members = process_tree(system, system.process(server)?.pid());
    }
    if processes.is_this_one || processes.are_clients {
        members.extend(process_tree(system, own_id));
    }
    members.sort_by_key(|process| process.pid());
    members.dedup_by_key(|process| process.pid());
    let ended_seconds: f64 = members.iter().filter_map(|process| ended_children_seconds(process.pid())).sum();
    members.retain(|process| processes.is_this_one || process.pid() != own_id);
    let live_seconds: f64 = members.iter().map(|process| process.accumulated_cpu_time() as f64 / 1000.0).sum();
    let memory_bytes = match members[..] {
        [only] => only.memory(),
        _ => members.iter().map(|process| own_share_of_memory(process.pid()).unwrap_or(process.memory())).sum(),
    };
    Some((live_seconds + ended_seconds, memory_bytes))
}

/// Most clients end between two samples. Linux adds their time to their parent's cutime and cstime.
fn ended_children_seconds(id: Pid) -> Option<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().ok().map(|ticks| ticks / TICKS_PER_SECOND)).sum()
}

/// Pages that processes share, such as a server's buffers, must count once.
fn own_share_of_memory(id: Pid) -> Option<u64> {
    let totals = std::fs::read_to_string(format!("/proc/{id}/smaps_rollup")).ok()?;
    let kilobytes = totals.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? * 1024)
}
