//! Temporary files, signals, limits, and the engine's own ways to write files.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::support::{Folder, send_signal};

const TASKS: &str = "task_id,start_time,end_time\n=a,2026-03-02 01:00,2026-03-02 02:00\n";

#[test]
fn the_temporary_copy_is_private_and_goes_with_the_process() {
    for signal in ["TERM", "HUP"] {
        let (folder, temporary) = (Folder::new(), Folder::new());
        folder.write("t.csv", TASKS);
        let sql = "SELECT count(*) FROM tasks; SELECT sum(value % 7) FROM range(1000000000000000)";
        let mut command = folder.command(&["--source", "tasks=t.csv", "--format", "ndjson", "-c", sql]);
        let mut child =
            command.env("TMPDIR", temporary.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let modes = || {
            temporary
                .path()
                .read_dir()
                .unwrap()
                .map(|item| item.unwrap().metadata().unwrap().permissions().mode() & 0o777)
        };
        assert_eq!(modes().collect::<Vec<_>>(), [0o700]);
        send_signal(&child, signal);
        assert!(!child.wait().unwrap().success());
        assert_eq!(modes().count(), 0, "{signal}");
    }
}

#[test]
fn copy_replaces_no_input_and_writes_no_formula() {
    let folder = Folder::new();
    let input = folder.write("t.csv", TASKS);
    folder.run(&["--source", "tasks=t.csv", "-c", "COPY (SELECT 1) TO './t.csv'"]).failed_with(&["is an input"]);
    let external = "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 't.csv'; COPY (SELECT 1) TO 't.csv'";
    folder.run(&["-c", external]).failed_with(&["is an input"]);
    assert_eq!(std::fs::read_to_string(input).unwrap(), TASKS);
    folder
        .run(&["--source", "tasks=t.csv", "-c", "COPY (SELECT task_id, -1 AS n FROM tasks) TO 'out.csv'"])
        .succeeded();
    assert_eq!(folder.read("out.csv"), "task_id,n\n'=a,-1\n");
}

#[test]
fn a_statement_past_the_limits_is_refused() {
    let folder = Folder::new();
    let run = |sql: String| folder.run(&["-f", folder.write("long.sql", sql).to_str().unwrap()]);
    run(format!("SELECT '{}'", "x".repeat(5 << 20))).failed_with(&["4 MiB"]);
    run(format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000))).failed_with(&["nested too deeply"]);
    run(format!("SELECT 1{}", " + 1".repeat(100_000))).failed_with(&["1000 operators"]);
    run(format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(100_000))).failed_with(&["1000 operators"]);
    run(format!("SELECT 5 IN (0{})", ", -1".repeat(5000))).succeeded();
}

#[test]
fn an_export_of_10000_rows_is_refused_unless_it_goes_on_or_is_trusted() {
    let folder = Folder::new();
    let rows: String = (0..10_000).map(|id| format!("{id},2026-03-02 01:00,2026-03-02 02:00\n")).collect();
    folder.write("pages/part_1.csv", format!("task_id,start_time,end_time\n{rows}"));
    let count = ["--source", "tasks=pages", "-c", "SELECT count(*) AS n FROM tasks"];
    folder.run(&count).failed_with(&["10,000 rows", "part_1.csv", "--trust-export"]);
    assert_eq!(folder.csv(&[&count[..], &["--trust-export"]].concat()), "n\n10000\n");
    folder.write("pages/part_2.csv", TASKS);
    assert_eq!(folder.csv(&count), "n\n10001\n");
}

#[test]
fn check_gives_its_verdict_when_nobody_reads_it() {
    let folder = Folder::with_file("t.csv", TASKS);
    for format in ["table", "csv", "json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(&[
            "--source",
            "tasks=t.csv",
            "check",
            "stale_data",
            "--as-of",
            "2026-06-01",
            "--format",
            format,
        ]);
        assert_eq!(
            command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code(),
            Some(1),
            "{format}"
        );
    }
}
