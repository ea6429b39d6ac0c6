//! Runs the real binary in a folder of its own, with nothing from the machine's environment.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;

use tempfile::TempDir;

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

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// The machine's zone is UTC.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(self.path()).env_clear().env("TZ", "UTC").env("HOME", self.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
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
