//! What the benchmarks share. `CAPSQL` names another binary to measure. Peak memory needs GNU time.
// Each benchmark uses a part of it.
#![allow(dead_code)]

use std::ffi::OsString;
use std::io::Result;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::time::Instant;

pub struct Run {
    pub stdout: String,
    pub seconds: f64,
    pub peak_mb: f64,
}

impl Run {
    /// Runs a [`measured`] command, which must succeed.
    pub fn of(command: &mut Command) -> Self {
        let started = Instant::now();
        let output = command.output().expect("GNU time is installed");
        Self::ended(command, started, &output)
    }

    pub fn ended(command: &Command, started: Instant, output: &Output) -> Self {
        let (seconds, errors) = (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{command:?}: {errors}");
        let peak_kb: f64 = errors.lines().last().and_then(|line| line.parse().ok()).expect("the peak memory");
        Self { stdout: String::from_utf8_lossy(&output.stdout).into_owned(), seconds, peak_mb: peak_kb / 1024.0 }
    }

    /// A cell of the CSV that it printed. Row 0 is the first below the header.
    pub fn number(&self, row: usize, column: usize) -> f64 {
        let record = csv::Reader::from_reader(self.stdout.as_bytes()).into_records().nth(row);
        record.expect("a row").expect("CSV")[column].parse().expect("a number")
    }

    pub fn show(&self, what: &str, baseline: &Self) {
        let Self { seconds, peak_mb, .. } = self;
        println!("{what}: {seconds:.2} s, {:.2} x the baseline, {peak_mb:.0} MB", seconds / baseline.seconds);
    }
}

/// The program that an environment variable names, or else the default, under GNU time.
pub fn measured(variable: &str, default: &str, folder: &Path) -> Command {
    let mut command = Command::new("time");
    command.args(["-f", "%M"]).arg(std::env::var_os(variable).unwrap_or(default.into())).current_dir(folder);
    command
}

pub fn capsql_binary() -> OsString {
    std::env::var_os("CAPSQL").unwrap_or(env!("CARGO_BIN_EXE_capsql").into())
}

pub fn capsql_command(folder: &Path) -> Command {
    let mut command = measured("CAPSQL", env!("CARGO_BIN_EXE_capsql"), folder);
    command.args(["--timezone", "UTC"]);
    command
}

pub fn capsql(folder: &Path, arguments: &[&str]) -> Run {
    Run::of(capsql_command(folder).args(["--format", "csv"]).args(arguments))
}

pub struct KillOnDrop(pub Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Alibaba's `batch_task.csv` of 2018, with a header, if `ALIBABA_TRACE` names it.
pub fn alibaba_trace() -> Result<Option<PathBuf>> {
    std::env::var_os("ALIBABA_TRACE").map(std::fs::canonicalize).transpose()
}

pub type Part = (&'static str, fn(&Path) -> Result<()>);

/// Runs the parts that the command line names, or all, each in an empty folder.
pub fn run_parts(parts: &[Part]) -> Result<()> {
    let asked: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, measure) in parts.iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|asked| asked == name))
    {
        println!("## {name}");
        measure(tempfile::tempdir()?.path())?;
    }
    Ok(())
}
