//! Under `--memory-limit`, a query spills, or says what it lacks.

use crate::support::{Folder, Outcome};

/// A task starts each second and lasts 100, on 2 cores, in 3 projects by turns. Their starts and ends take 10 MB.
const TASKS: &str = "(SELECT value % 3 AS project, add_seconds('2026-03-02', value) AS start_time,
    add_seconds('2026-03-02', value + 100) AS end_time, 200.0 AS cpu_seconds FROM range(300000))";

/// Runs with a temporary folder that does not exist, so that any spill fails.
fn run_without_spilling(folder: &Folder, arguments: &[&str]) -> Outcome {
    Outcome::of(folder.command(arguments).env("TMPDIR", folder.path().join("missing")))
}

fn peaks(step: &str) -> String {
    format!(
        "SELECT min(peak_tasks), max(peak_cores), sum(tasks_started) FROM load_profile({TASKS}, '{step}', [project])"
    )
}

#[test]
fn spilled_peaks_are_exact() {
    for threads in ["1", "3"] {
        let printed = Folder::new().csv(&["--memory-limit", "6M", "--threads", threads, "-c", &peaks("1 hour")]);
        assert_eq!(printed.lines().last(), Some("34,68,300000"));
    }
}

#[test]
fn a_spill_that_cannot_be_written_is_an_error() {
    let folder = Folder::new();
    let flags = ["--memory-limit", "6M", "-c", &peaks("1 hour"), "-o", "peaks.csv"];
    run_without_spilling(&folder, &flags).failed_with(&["temporary folder", "TMPDIR"]);
    assert!(!folder.path().join("peaks.csv").exists());
}

#[test]
fn a_failed_statement_leaves_no_spill_behind() {
    // One branch has spilled, and is still at work, when the other fails.
    let sql = "SELECT count(*) FROM (SELECT DISTINCT concat(value, repeat('x', 40)) FROM range(30000000))
        UNION ALL SELECT count(*) FROM range(1500000) WHERE fail_if(md5(concat(value)) = md5('1400000'), 'enough')";
    let (folder, temporary) = (Folder::new(), Folder::new());
    let mut command = folder.command(&["--memory-limit", "40M", "--threads", "2", "-c", sql]);
    Outcome::of(command.env("TMPDIR", temporary.path())).failed_with(&["enough"]);
    assert_eq!(std::fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn too_many_buckets_name_the_limit() {
    Folder::new().run(&["--memory-limit", "6M", "-c", &peaks("1 second")]).failed_with(&["--memory-limit", "buckets"]);
}

#[test]
fn the_search_for_duplicates_spills() {
    let folder = Folder::new();
    let tasks = "SELECT concat('t', value % 399990) AS task_id, TIMESTAMP '2026-03-02' AS start_time,
        add_seconds('2026-03-02', value) AS end_time FROM range(400000)";
    folder.write_result("tasks.parquet", tasks);
    let flags = ["--memory-limit", "4M", "--threads", "1", "--source", "tasks=tasks.parquet", "--format", "csv"];
    let arguments = [&flags[..], &["-c", "SELECT count(*) AS n FROM tasks"]].concat();
    assert_eq!(folder.run(&arguments).succeeded().said(&["ended last: 10 "]).stdout, "n\n399990\n");
    run_without_spilling(&folder, &arguments).failed_with(&["ids can't spill", "TMPDIR"]);
}

#[test]
fn the_choice_among_duplicates_spills() {
    let folder = Folder::new();
    // Their ids fit the limit, and what they are chosen by does not.
    let tasks = "SELECT concat('t', value % 100000) AS task_id, TIMESTAMP '2026-03-02' AS start_time,
        add_seconds('2026-03-02', value) AS end_time, value / 100000 AS cpu_seconds FROM range(300000)";
    folder.write_result("tasks.parquet", tasks);
    let flags = ["--memory-limit", "16M", "--threads", "1", "--source", "tasks=tasks.parquet", "--format", "csv"];
    let arguments = [&flags[..], &["-c", "SELECT sum(cpu_seconds) AS n FROM tasks"]].concat();
    assert_eq!(folder.run(&arguments).succeeded().said(&["ended last: 200000 "]).stdout, "n\n200000\n");
    run_without_spilling(&folder, &arguments).failed_with(&["can't spill", "TMPDIR"]);
}

#[test]
fn memory_that_the_engine_does_not_count_is_limited_too() {
    // A table is laid out in memory, which would take 2 GB here.
    let sql = "SELECT repeat('x', 2000) FROM range(1000000)";
    let folder = Folder::new();
    folder.run(&["--memory-limit", "50M", "-c", sql, "-o", "rows.txt"]).failed_with(&["--memory-limit", "reached"]);
    assert!(!folder.path().join("rows.txt").exists());
}

/// A limit on the size of files stands in for a disk that fills up.
#[cfg(unix)]
#[test]
fn a_full_disk_says_so_and_leaves_no_half_file() {
    let sorted = "SELECT value, random() AS r FROM range(1000000) ORDER BY r";
    for (sql, file, said) in [
        (peaks("1 hour").as_str(), "rows.csv", "temporary folder"),
        (sorted, "rows.csv", "temporary folder"),
        ("SELECT random() FROM range(100000)", "rows.csv", "rows.csv"),
        ("SELECT random() FROM range(100000)", "rows.parquet", "rows.parquet"),
    ] {
        let folder = Folder::new();
        let old = folder.write(file, "old");
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "trap '' XFSZ; ulimit -f 100; exec \"$@\"", "sh", crate::support::BINARY]);
        command.args(["--timezone", "UTC", "--memory-limit", "12M", "--threads", "1", "-c", sql, "-o", file]);
        Outcome::of(command.current_dir(folder.path()).env("TMPDIR", folder.path())).failed_with(&[said, "too large"]);
        assert_eq!(std::fs::read_to_string(old).unwrap(), "old");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn tasks_in_order_of_their_ends_need_no_spill_and_a_stray_one_changes_nothing() {
    // Task n ends at 10n seconds and lasts a minute, so six overlap. The last of every 100,000 is still running.
    let ordered = "SELECT add_seconds('2026-03-02', value * 10 - 60) AS start_time,
        add_seconds('2026-03-02', CASE WHEN value % 100000 < 99999 THEN value * 10 END) AS end_time FROM range(300000)";
    let stray = "SELECT TIMESTAMP '2026-03-03 00:30' AS start_time, TIMESTAMP '2026-03-03 00:31' AS end_time";
    let folder = Folder::new();
    folder.write_result("0.parquet", ordered);
    let sql = "SELECT max(peak_tasks) AS most FROM load_profile(made)";
    let flags = ["--memory-limit", "8M", "--threads", "1", "--table", "made=*.parquet", "--format", "csv", "-c", sql];
    let outcome = run_without_spilling(&folder, &flags).succeeded();
    assert_eq!(outcome.said(&["still running: 3\n"]).stdout, "most\n6\n");

    folder.write_result("1.parquet", stray);
    assert_eq!(folder.run(&flags).succeeded().said(&["still running: 3\n"]).stdout, "most\n7\n");
}

#[test]
fn duplicates_stay_out_of_peaks_that_spill() {
    // Task n ends at 10n seconds and lasts a minute, so six overlap. Both files hold 100 of them.
    let folder = Folder::new();
    for (file, numbers) in [("0.parquet", "0, 150100"), ("1.parquet", "150000, 300000")] {
        let tasks = format!(
            "SELECT concat('t', value) AS task_id, add_seconds('2026-03-02', value * 10 - 60) AS start_time,
                add_seconds('2026-03-02', value * 10) AS end_time FROM range({numbers})"
        );
        folder.write_result(file, &tasks);
    }
    let sql = "SELECT max(peak_tasks) AS most, sum(tasks_started) AS tasks FROM load_profile(tasks)";
    // Enough for the ids, and too little for all of the tasks' starts and ends.
    let flags = ["--memory-limit=20M", "--threads", "1", "--source", "tasks=*.parquet", "--format", "csv", "-c", sql];
    assert_eq!(folder.run(&flags).succeeded().said(&["ended last: 100 "]).stdout, "most,tasks\n6,300000\n");

    let stray = "SELECT 'stray' AS task_id, TIMESTAMP '2026-03-03 00:30' AS start_time,
        TIMESTAMP '2026-03-03 00:31' AS end_time";
    folder.write_result("2.parquet", stray);
    run_without_spilling(&folder, &flags).failed_with(&["load_profile can't spill"]);
    assert_eq!(folder.run(&flags).succeeded().stdout, "most,tasks\n7,300001\n");
}

/// Of each kind that is kept in its own way: constant, constant for a while, a copy of another, with NULLs, and nested.
const KEPT_ROWS: &str = "SELECT value, 'the same in every row' AS constant, value / 20000 AS step, value AS copy,
    CASE WHEN value % 3 > 0 THEN concat('a text too long for a view ', value) END AS text, [value, NULL] AS list,
    arrow_cast(concat('k', value % 5), 'Dictionary(Int32, Utf8)') AS key, NULL AS nothing FROM range(100000)";

#[test]
fn a_materialized_query_spills_and_gives_the_same_rows() {
    let (folder, sql) = (Folder::new(), format!("WITH kept AS MATERIALIZED ({KEPT_ROWS}) SELECT * FROM kept"));
    let flags = ["--memory-limit", "2M", "--threads", "1", "--format", "json", "-c"];
    let rows = |sql: &str| folder.run(&[&flags[..], &[sql]].concat()).succeeded().stdout;
    assert!(rows(&sql) == rows(KEPT_ROWS));
    run_without_spilling(&folder, &[&flags[..], &[&sql]].concat()).failed_with(&["temporary folder", "TMPDIR"]);
}

#[test]
fn a_materialized_query_may_pick_from_another() {
    let sql = format!(
        "WITH kept AS MATERIALIZED ({KEPT_ROWS}), picked AS MATERIALIZED (SELECT value, step FROM kept),
           few AS MATERIALIZED (SELECT * FROM picked LIMIT 7)
         SELECT max(step) AS step, sum(value) AS total, (SELECT count(*) FROM few) AS few FROM picked"
    );
    assert_eq!(Folder::new().csv(&["--memory-limit", "2M", "-c", &sql]), "step,total,few\n4,4999950000,7\n");
}

#[test]
fn a_replay_takes_spilled_tasks_and_counts_against_the_limit() {
    // On 100 CU each of these tasks runs as recorded but the last, which needs twice as long.
    let tasks = "SELECT concat(repeat('long ', 60), value) AS task_id, add_seconds('2026-03-02', 10 * value) AS start_time,
        add_seconds('2026-03-02', 10 * value + 5) AS end_time, CASE WHEN value = 59999 THEN 1000.0 ELSE value % 7 END AS cpu_seconds
        FROM range(60000)";
    let sql = format!(
        "SELECT right(task_id, 5) AS id, delay_seconds FROM replay(({tasks}), 100) WHERE abs(delay_seconds) > 0.001"
    );
    let within = |limit| ["--memory-limit", limit, "--threads", "1", "-c", &sql];
    assert_eq!(Folder::new().csv(&within("128M")), "id,delay_seconds\n59999,5\n");
    run_without_spilling(&Folder::new(), &within("128M")).failed_with(&["temporary folder"]);
    Folder::new().run(&within("8M")).failed_with(&["--memory-limit", "a replay"]);
}
