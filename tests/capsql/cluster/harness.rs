//! A scheduler and two executors over MinIO, and the comparison of what they give with one machine's.

use std::process::Command;

use serde_json::Value;

use super::nodes::Node;
use crate::minio::Minio;
use crate::support::{Folder, Outcome, wait_until};

pub struct Cluster {
    pub executors: Vec<Node>,
    scheduler: Node,
    pub minio: Minio,
    pub folder: Folder,
    inputs: Vec<String>,
}

impl Cluster {
    pub fn start() -> Self {
        let (minio, scheduler) = (Minio::start(), Node::scheduler());
        let executors = (0..2).map(|_| Node::executor(&scheduler, minio.environment())).collect();
        Self { executors, scheduler, minio, folder: Folder::new(), inputs: Vec::new() }
    }

    /// Puts a query's result in the bucket. `flags` say what it reads.
    pub fn upload(&self, key: &str, flags: &[&str], sql: &str) {
        self.folder.run(&[flags, &["-c", sql, "-o", "upload.parquet"]].concat()).succeeded();
        self.minio.put(key, std::fs::read(self.folder.path().join("upload.parquet")).unwrap());
    }

    pub fn add_input(&mut self, flag: &str, name: &str) {
        self.inputs.extend([flag.to_owned(), format!("{name}=s3://plans/{name}")]);
    }

    /// The demo's history, as two exports that overlap and hold a task that is still running.
    pub fn with_history(mut self) -> Self {
        for (key, days) in [("maxcompute/part=一 a/0", "< '2026-03-11'"), ("maxcompute/part=b%/1", ">= '2026-03-09'")]
        {
            let running =
                "nullif(end_time, last_end) AS end_time, CASE WHEN end_time < last_end THEN cost_cpu END AS cost_cpu,
                CASE WHEN end_time < last_end THEN status ELSE 'Running' END AS status";
            let rows = "tasks_history, (SELECT max(end_time) AS last_end FROM tasks_history)";
            self.upload(
                key,
                &["--demo"],
                &format!("SELECT * EXCEPT (last_end) REPLACE ({running}) FROM {rows} WHERE start_time {days}"),
            );
        }
        self.add_input("--source", "maxcompute");
        self
    }

    pub fn alone(&self, arguments: &[&str]) -> Command {
        let mut command = self.folder.command(&["--timezone", "Asia/Shanghai", "--format", "json"]);
        command.args(&self.inputs).args(arguments).envs(self.minio.environment());
        command
    }

    pub fn spread(&self, arguments: &[&str]) -> Command {
        self.alone(&[arguments, &["--cluster", &self.scheduler.address]].concat())
    }

    #[track_caller]
    pub fn assert_same(&self, arguments: &[&str]) -> Outcome {
        let alone = Outcome::of(&mut self.alone(arguments));
        assert_same(&alone, &Outcome::of(&mut self.spread(arguments)), arguments);
        alone
    }

    /// Each has written some of a job's rows, and the job's last stage has not begun.
    pub fn wait_until_at_work(&self, client: &mut std::process::Child) {
        wait_until("both executors worked", || {
            assert!(client.try_wait().unwrap().is_none(), "the query ended before both executors had worked on it");
            self.executors.iter().all(Node::is_at_work)
        });
    }

    /// Runs a client. Up to `most` times, it kills an executor that is at work, and starts another.
    pub fn with_kills(&mut self, arguments: &[&str], most: usize) -> Outcome {
        let mut command = self.spread(arguments);
        let (client, mut kills) = (std::thread::spawn(move || Outcome::of(&mut command)), 0);
        while kills < most && !client.is_finished() {
            // So that one job does not meet every kill.
            for is_at_work in [false, true] {
                wait_until("a job ended or began", || {
                    client.is_finished() || self.executors[0].is_at_work() == is_at_work
                });
            }
            kills += usize::from(!client.is_finished());
            self.executors.remove(0);
            self.executors.push(Node::executor(&self.scheduler, self.minio.environment()));
        }
        assert!(kills > 0, "the client ended before an executor worked");
        client.join().unwrap()
    }
}

#[track_caller]
pub fn assert_same(alone: &Outcome, spread: &Outcome, what: &[&str]) {
    assert_said_alike(alone, spread, what);
    assert_close(&Value::Array(results(alone)), &Value::Array(results(spread)), &format!("{what:?}"));
}

#[track_caller]
pub fn assert_said_alike(alone: &Outcome, spread: &Outcome, what: &[&str]) {
    let is_of_place = |line: &&str| line.contains("is read on this machine");
    let said: Vec<&str> = spread.stderr.lines().filter(|line| !is_of_place(line)).collect();
    assert_eq!((spread.status, said), (alone.status, alone.stderr.lines().collect()), "{what:?}");
}

/// A list of rows for each statement.
pub fn results(outcome: &Outcome) -> Vec<Value> {
    serde_json::Deserializer::from_str(&outcome.stdout).into_iter().map(Result::unwrap).collect()
}

/// Sums of doubles depend, in their last digits, on how the rows were split.
#[track_caller]
pub fn assert_close(alone: &Value, spread: &Value, place: &str) {
    match (alone, spread) {
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => ours
            .iter()
            .zip(theirs)
            .enumerate()
            .for_each(|(nth, (one, other))| assert_close(one, other, &format!("{place} {nth}"))),
        (Value::Object(ours), Value::Object(theirs)) if ours.keys().eq(theirs.keys()) => {
            ours.iter().for_each(|(key, one)| assert_close(one, &theirs[key], &format!("{place} {key}")))
        }
        (Value::Number(one), Value::Number(other)) => {
            let (one, other) = (one.as_f64().unwrap(), other.as_f64().unwrap());
            assert!((one - other).abs() <= 1e-9 * one.abs().max(1.0), "{place}: {one} alone, {other} on the cluster");
        }
        _ => assert_eq!(alone, spread, "{place}"),
    }
}
