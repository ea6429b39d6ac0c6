//! Runs the real binary in a folder of its own, with nothing from the machine's environment.

pub mod http;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_capsql");

/// A path from the repository's root.
pub fn in_repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The result for each item, in no set order, worked out on all the machine's cores.
pub fn in_parallel<Item: Send, Answer: Send>(items: Vec<Item>, work: impl Fn(Item) -> Answer + Sync) -> Vec<Answer> {
    let (queue, answers) = (Mutex::new(items), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                for answer in std::iter::from_fn(|| queue.lock().unwrap().pop()).map(&work) {
                    answers.lock().unwrap().push(answer);
                }
            });
        }
    });
    answers.into_inner().unwrap()
}

/// The files in a folder and its subfolders.
pub fn files_under(root: impl AsRef<Path>) -> Vec<PathBuf> {
    WalkDir::new(root).into_iter().flatten().map(|item| item.into_path()).filter(|path| path.is_file()).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in\n{text}");
    }
}

/// The time limit only keeps a failure from hanging the tests.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(300), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// `name` is a signal's, such as INT.
pub fn send_signal(process: &Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {}", process.id())]).status().unwrap().success());
}

/// A server's process, which must not outlive its test.
pub struct KillOnDrop(pub Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_file(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Writes a query's result to a file, in the format of the file's extension.
    #[track_caller]
    pub fn write_result(&self, name: &str, sql: &str) {
        self.run(&["-c", sql, "-o", name]).succeeded();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// The machine's zone is UTC, and its locale is C, so reports are in English.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(self.path()).env_clear().env("TZ", "UTC").env("HOME", self.path());
        command.env("LANG", "C");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs SQL on one source, and prints the result as CSV.
    pub fn query(&self, source: &str, sql: &str) -> Outcome {
        self.run(&["--source", source, "--format", "csv", "-c", sql])
    }

    /// Standard output as CSV, of a run that must succeed.
    #[track_caller]
    pub fn csv(&self, arguments: &[&str]) -> String {
        self.run(&[arguments, &["--format", "csv"]].concat()).succeeded().stdout
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    /// The lines below the CSV header, of a run that must succeed.
    #[track_caller]
    pub fn rows(self) -> Vec<String> {
        self.succeeded().stdout.lines().skip(1).map(str::to_owned).collect()
    }

    /// The rows that `--format ndjson` printed.
    pub fn json_rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Exit status 2, no panic, and every one of `parts` in the message.
    #[track_caller]
    pub fn failed_with(self, parts: &[&str]) -> Self {
        assert!(self.status == Some(2) && !self.stderr.contains("panicked"), "{self:#?}");
        self.said(parts)
    }

    /// Every one of `parts` is on standard error.
    #[track_caller]
    pub fn said(self, parts: &[&str]) -> Self {
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "expected {parts:?} in {self:#?}");
        self
    }
}
