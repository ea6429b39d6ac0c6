//! capsql's whole process beside DuckDB's query, on the same files.
//!
//! `cargo bench --bench duckdb -- [plan] [months] [profile] [years] [sizing] [start]`. `DUCKDB` names DuckDB's command line, which
//! `pip install duckdb-cli` installs.

#[path = "../../tests/capsql/minio.rs"]
mod minio;
#[path = "../support/mod.rs"]
mod support;

mod months;
mod plan;
mod sizing;

use std::io::Result;
use std::path::Path;

use self::support::{Run, capsql, capsql_command, measured, run_parts};

/// Each a query on the generated tasks.
const SHAPES: [(&str, &str); 5] = [
    ("whole seconds", "FROM made"),
    (
        "microseconds",
        "SELECT * REPLACE (start_time - to_microseconds(CAST(hash(task_id) % 1000000 AS BIGINT)) AS start_time,
           end_time + to_microseconds(CAST(hash(task_id, 1) % 1000000 AS BIGINT)) AS end_time) FROM made",
    ),
    ("shuffled", "FROM made ORDER BY hash(task_id)"),
    ("one project", "SELECT * REPLACE ('all' AS project) FROM made"),
    (
        "10,000 groups on one day",
        "SELECT * REPLACE ('project_' || hash(task_id) % 10000 AS project, start_time - back AS start_time, end_time - back AS end_time)
         FROM (SELECT *, to_days(CAST(start_time AS DATE) - DATE '2026-01-01') AS back FROM made) ORDER BY end_time",
    ),
];

fn duckdb(folder: &Path, commands: &[&str]) -> Run {
    let mut command = measured("DUCKDB", "duckdb", folder);
    command.args(["-csv", "-bail", "-c", "SET TimeZone = 'UTC'"]);
    Run::of(command.args(commands.iter().flat_map(|sql| ["-c", sql])))
}

/// The result is left in theirs.parquet.
fn duckdb_query(folder: &Path, sql: &str) -> Run {
    duckdb_time(folder, sql, &["COPY result TO 'theirs.parquet'"])
}

/// Its time is that of the query alone, into the table `result`.
fn duckdb_time(folder: &Path, sql: &str, afterwards: &[&str]) -> Run {
    let keep = format!("CREATE TEMP TABLE result AS\n{sql}");
    let run = duckdb(folder, &[&[".timer on", &keep, ".timer off"], afterwards].concat());
    let seconds = run.stdout.split_whitespace().skip_while(|word| *word != "real").nth(1);
    Run { seconds: seconds.and_then(|word| word.parse().ok()).expect("DuckDB's timer"), ..run }
}

fn median_of(times: usize, run: impl Fn() -> Run) -> Run {
    median((0..times).map(|_| run()).collect())
}

fn median(mut runs: Vec<Run>) -> Run {
    runs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    runs.swap_remove(runs.len() / 2)
}

fn compare(what: &str, ours: &Run, theirs: &Run) {
    println!(
        "{what}: {:.2} s and {:.0} MB; DuckDB {:.2} s and {:.0} MB; {:.2} times as fast",
        ours.seconds,
        ours.peak_mb,
        theirs.seconds,
        theirs.peak_mb,
        theirs.seconds / ours.seconds
    );
}

fn load_profile(folder: &Path, flags: &[&str], columns: &str, peaks: bool) -> Run {
    let sql =
        format!("SELECT project, bucket, {columns} FROM load_profile(tasks, '5 minutes', [project], peaks => {peaks})");
    Run::of(capsql_command(folder).args(flags).args(["-c", &sql, "-o", "ours.parquet"]))
}

/// A bucket that only one of them lists must be empty.
fn assert_agreement(folder: &Path, columns: &str) {
    let differs = |column: &str| {
        let [ours, theirs] = ["ours", "theirs"].map(|table| format!("coalesce({table}.{column}, 0)"));
        format!("abs({ours} - {theirs}) > 1e-4 + 1e-9 * {ours}")
    };
    let sql = format!(
        "SELECT count(*), count_if({}) FROM (SELECT *, epoch(bucket)::BIGINT // 300 AS b FROM 'ours.parquet') AS ours
         FULL JOIN 'theirs.parquet' AS theirs USING (project, b)",
        columns.split(", ").map(differs).collect::<Vec<_>>().join(" OR ")
    );
    let counts = duckdb(folder, &[&sql]);
    assert!(counts.number(0, 0) > 0.0 && counts.number(0, 1) == 0.0, "{columns} differ: {}", counts.stdout);
}

const AS_TABLE: [&str; 2] = ["--table", "tasks=tasks.parquet"];
const PEAKS: &str = "peak_tasks, peak_cores";

/// Writes made.parquet.
fn generate(folder: &Path) {
    duckdb(folder, &[include_str!("tasks.sql")]);
}

fn save_tasks(folder: &Path, query: &str) {
    duckdb(folder, &["CREATE VIEW made AS FROM 'made.parquet'", &format!("COPY ({query}) TO 'tasks.parquet'")]);
}

fn profile(folder: &Path) -> Result<()> {
    generate(folder);
    for (shape, query) in SHAPES {
        save_tasks(folder, query);
        let scan = "SELECT count(DISTINCT project), min(start_time), max(end_time), sum(cpu_seconds) FROM";
        let scanned = median_of(3, || capsql(folder, &[&AS_TABLE[..], &["-c", &format!("{scan} tasks")]].concat()));
        let theirs = median_of(3, || duckdb_query(folder, &format!("{scan} 'tasks.parquet'")));
        compare(&format!("{shape}, a bare scan"), &scanned, &theirs);
        let rivals =
            [("averages", "core_hours", include_str!("averages.sql")), ("peaks", PEAKS, include_str!("peaks.sql"))];
        for (name, columns, rival) in rivals {
            // Averages take under a second, which needs more runs. The two take turns, so that both meet a slow minute.
            let peaks = columns == PEAKS;
            let turn = |_| (duckdb_query(folder, rival), load_profile(folder, &AS_TABLE, columns, peaks));
            let (theirs, ours) = (0..if peaks { 3 } else { 9 }).map(turn).unzip();
            let [theirs, ours] = [theirs, ours].map(median);
            compare(&format!("{shape}, {name}, {:.1} x the scan", ours.seconds / scanned.seconds), &ours, &theirs);
            assert_agreement(folder, columns);
            if shape == SHAPES[0].0 {
                let cleaned =
                    median_of(3, || load_profile(folder, &["--source", "tasks=tasks.parquet"], columns, peaks));
                compare(&format!("{shape}, {name}, through --source"), &cleaned, &theirs);
            }
        }
    }
    Ok(())
}

fn years(folder: &Path) -> Result<()> {
    generate(folder);
    std::fs::create_dir(folder.join("quarters"))?;
    for nth in 0..10 {
        let later = |column: &str| format!("to_timestamp(epoch({column}) + {nth} * 90 * 86400) AS {column}");
        let moved = format!("'q{nth}' || task_id AS task_id, {}, {}", later("start_time"), later("end_time"));
        duckdb(
            folder,
            &[&format!("COPY (SELECT * REPLACE ({moved}) FROM 'made.parquet') TO 'quarters/{nth}.parquet'")],
        );
    }
    for flag in ["--table", "--source"] {
        let limited = |files: &str| {
            let run = load_profile(
                folder,
                &["--memory-limit", "2G", flag, &format!("tasks={files}")],
                "tasks_started, peak_cores",
                true,
            );
            (run, duckdb(folder, &["SELECT sum(tasks_started) FROM 'ours.parquet'"]).number(0, 0))
        };
        let quarter = median_of(3, || limited("quarters/0.parquet").0);
        quarter.show(&format!("{flag}, baseline, 20 million tasks over 90 days"), &quarter);
        let years = median_of(3, || {
            let (run, tasks) = limited("quarters");
            assert_eq!(tasks, 200e6);
            run
        });
        years.show(&format!("{flag}, 200 million over 900 days"), &quarter);
    }
    Ok(())
}

fn start(folder: &Path) -> Result<()> {
    let theirs = median_of(9, || duckdb(folder, &["SELECT 1"]));
    theirs.show("baseline, SELECT 1 in DuckDB's whole process", &theirs);
    median_of(9, || capsql(folder, &["-c", "SELECT 1"])).show("SELECT 1", &theirs);
    let report = ["--demo", "report", "--timezone", "Asia/Shanghai", "--arg", "current_cu=100", "-o", "report.html"];
    median_of(3, || Run::of(capsql_command(folder).args(report))).show("the demo's report", &theirs);
    Ok(())
}

fn main() -> Result<()> {
    run_parts(&[
        ("plan", plan::run),
        ("months", months::run),
        ("profile", profile),
        ("years", years),
        ("sizing", sizing::run),
        ("start", start),
    ])
}
