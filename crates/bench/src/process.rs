//! Runs programs, never through a shell, and ends those that are given up on.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use capsql_core::error::{Result, fail, failure};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::process::{Child, Command};

/// How much is kept of the end of a program's messages.
pub const TAIL_BYTES: usize = 64 << 10;

/// A running program. If this is dropped early, the program and all its descendants are killed.
pub struct Running {
    pub child: Child,
    program: String,
}

impl Running {
    pub fn start(words: &[String], folder: &Path, [stdin, stdout, stderr]: [Stdio; 3]) -> Result<Self> {
        let Some((program, arguments)) = words.split_first() else { fail!("the command is empty") };
        let is_path = program.contains(std::path::is_separator);
        let mut command = if is_path { Command::new(folder.join(program)) } else { Command::new(program) };
        command.args(arguments).current_dir(folder).stdin(stdin).stdout(stdout).stderr(stderr).kill_on_drop(true);
        // Without a group of its own, it would also get the terminal's Ctrl-C. A query would then seem to fail, and a
        // tear-down would be cut short.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.spawn().map_err(|error| failure!("{program} can't be started: {error}"))?;
        Ok(Self { child, program: program.clone() })
    }

    pub fn check(&self, status: ExitStatus, messages: &[u8]) -> Result<()> {
        match (status.success(), String::from_utf8_lossy(messages).trim()) {
            (true, _) => Ok(()),
            (false, "") => fail!("{} ended with {status}", self.program),
            (false, said) => fail!("{} ended with {status}: {said}", self.program),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // A child has an id only until it has been waited for, so no other process can have this id yet.
        let Some(id) = self.child.id() else { return };
        let mut system = System::new();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
        for process in process_tree(&system, Pid::from_u32(id)) {
            process.kill();
        }
    }
}

pub fn is_running(id: Pid) -> bool {
    System::new().refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, ProcessRefreshKind::nothing()) > 0
}

/// A process and its descendants, parents first.
pub fn process_tree(system: &System, root: Pid) -> Vec<&Process> {
    let mut children: HashMap<Option<Pid>, Vec<&Process>> = HashMap::new();
    for process in system.processes().values() {
        children.entry(process.parent()).or_default().push(process);
    }
    let mut members = Vec::from_iter(system.process(root));
    let mut place = 0;
    while let Some(id) = members.get(place).map(|member| member.pid()) {
        members.extend(children.remove(&Some(id)).unwrap_or_default());
        place += 1;
    }
    members
}

/// Its output goes to a file, since a server that it leaves running would hold a pipe open.
pub async fn run(words: &[String], folder: &Path) -> Result<()> {
    let mut output = tempfile::tempfile()?;
    let streams = [Stdio::null(), output.try_clone()?.into(), output.try_clone()?.into()];
    let mut running = Running::start(words, folder, streams)?;
    let status = running.child.wait().await?;
    let mut tail = Vec::new();
    if !status.success() {
        let start = output.metadata()?.len().saturating_sub(TAIL_BYTES as u64);
        output.seek(SeekFrom::Start(start))?;
        output.take(TAIL_BYTES as u64).read_to_end(&mut tail)?;
    }
    running.check(status, &tail)
}
