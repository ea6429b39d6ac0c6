//! Nodes as processes of their own on loopback, and what a client says when they are missing.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Folder, KillOnDrop, Outcome, files_under, send_signal, wait_until};

/// It is killed when dropped.
pub struct Node {
    process: KillOnDrop,
    /// The first that it listens on.
    pub address: String,
    /// Its temporary folder too.
    folder: Folder,
}

impl Node {
    pub fn scheduler() -> Self {
        Self::start(&["cluster", "scheduler", "--listen", "127.0.0.1:0"], Vec::new())
    }

    pub fn executor(scheduler: &Self, environment: Vec<(&str, String)>) -> Self {
        Self::start(&["cluster", "executor", "--cluster", &scheduler.address, "--threads", "1"], environment)
    }

    /// Whether it holds some rows of a job.
    pub fn is_at_work(&self) -> bool {
        !files_under(self.folder.path()).is_empty()
    }

    fn start(arguments: &[&str], environment: Vec<(&str, String)>) -> Self {
        let folder = Folder::new();
        let mut command = folder.command(arguments);
        command.envs(environment).env("TMPDIR", folder.path()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        let address = first.strip_prefix("listening on ").and_then(|rest| rest.split(' ').next());
        let node = Self { process: KillOnDrop(process), address: address.unwrap_or_default().to_owned(), folder };
        assert!(node.address.starts_with("127.0.0.1:"), "{first}");
        std::thread::spawn(|| lines.for_each(|line| eprintln!("a node said: {line}")));
        node
    }
}

fn select_one(scheduler: &str) -> Outcome {
    Folder::new().run(&["--cluster", &format!("df://{scheduler}"), "-c", "SELECT 1"])
}

#[test]
fn a_dead_scheduler_is_an_error_for_a_client_and_for_an_executor() {
    let address = Node::scheduler().address.clone();
    select_one(&address).failed_with(&[&address, "does not answer"]);
    Folder::new().run(&["cluster", "executor", "--cluster", &address]).failed_with(&[&address, "does not answer"]);
}

#[test]
fn a_scheduler_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    select_one(&silent.local_addr().unwrap().to_string()).failed_with(&["does not answer"]);
}

#[test]
fn a_scheduler_needs_an_executor_and_local_files_stay_local() {
    let scheduler = Node::scheduler();
    select_one(&scheduler.address).failed_with(&["no executors"]);

    let _executor = Node::executor(&scheduler, Vec::new());
    let folder = Folder::with_file("t.csv", "n\n3\n4\n");
    folder.write("capsql.toml", format!("cluster = 'df://{}'\nformat = 'csv'", scheduler.address));
    let outcome = folder.run(&["--table", "t=t.csv", "-c", "SELECT sum(n) AS n FROM t"]).succeeded();
    assert_eq!(outcome.said(&["t=t.csv is read on this machine"]).stdout, "n\n7\n");
}

#[test]
fn a_taken_port_is_named() {
    let scheduler = Node::scheduler();
    Folder::new().run(&["cluster", "scheduler", "--listen", &scheduler.address]).failed_with(&["can't listen"]);
}

#[test]
fn an_executor_that_was_taken_for_lost_joins_again_or_exits_with_an_error() {
    let scheduler = Node::scheduler();
    let mut executor = Node::executor(&scheduler, Vec::new());
    send_signal(&executor.process.0, "STOP");
    wait_until("the scheduler gave it up", || {
        std::thread::sleep(Duration::from_secs(2));
        select_one(&scheduler.address).stderr.contains("no executors")
    });
    send_signal(&executor.process.0, "CONT");
    // Which it is depends on whether the scheduler's order to stop is still waiting for it.
    let mut exit = None;
    wait_until("it exited or joined", || {
        std::thread::sleep(Duration::from_secs(2));
        exit = executor.process.0.try_wait().unwrap();
        exit.is_some() || select_one(&scheduler.address).stderr.is_empty()
    });
    assert!(exit.is_none_or(|exit| exit.code() == Some(2)), "{exit:?}");
}
