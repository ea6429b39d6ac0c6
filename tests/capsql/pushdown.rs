//! Filters and the choice of columns reach the Parquet scan, and never change which duplicate is kept.

use crate::support::Folder;

/// Tasks t0 to t999, a minute apart, in projects p0 to p2 by turns. Task n does n core-seconds.
const HISTORY: &str = "SELECT concat('t', value) AS task_id, concat('p', value % 3) AS project, 'ann' AS owner,
    add_seconds('2026-03-02', value * 60) AS start_time, add_seconds('2026-03-02', value * 60 + 30) AS end_time,
    CAST(value AS DOUBLE) AS cpu_seconds
    FROM range(1000)";

/// A later export's row of t1, which differs in all that a filter could ask for.
const LATER: &str = "task_id,project,start_time,end_time,cpu_seconds
t1,moved,2026-03-02 00:01:10,2026-03-05 01:00:00,5000
";

const FILTERED: &str = "SELECT cpu_seconds FROM tasks WHERE project = 'p1' AND end_time >= '2026-03-02 10:00:00'";

fn with_history() -> Folder {
    let folder = Folder::new();
    folder.write_result("history.parquet", HISTORY);
    folder.write("later.csv", LATER);
    folder
}

/// The lines of the physical plan that scan `file`.
fn scans(folder: &Folder, flags: &[&str], sql: &str, file: &str) -> Vec<String> {
    let explain = format!("EXPLAIN {sql}");
    let plan = folder.csv(&[flags, &["-c", explain.as_str()][..]].concat());
    let is_scan = |line: &&str| line.contains("DataSourceExec") && line.contains(file);
    let lines: Vec<String> = plan.lines().filter(is_scan).map(str::to_owned).collect();
    assert!(!lines.is_empty(), "no scan of {file} in {plan}");
    lines
}

/// The columns that a scan reads, sorted.
fn columns(scan: &str) -> Vec<&str> {
    let list = scan.split_once("projection=[").unwrap().1.split_once(']').unwrap().0;
    let mut names: Vec<&str> = list.split(", ").filter(|name| !name.starts_with("NULL")).collect();
    names.sort_unstable();
    names
}

/// Whether the scan skips row groups by their statistics of `column`.
fn prunes_by(scan: &str, column: &str) -> bool {
    scan.split_once("pruning_predicate=").is_some_and(|(_, predicate)| predicate.contains(&format!("{column}_max")))
}

#[test]
fn a_filter_and_the_columns_reach_a_source_and_a_table() {
    let folder = with_history();
    for (flag, table) in [("--source", "tasks"), ("--table", "plain")] {
        let input = format!("{table}=history.parquet");
        let scans = scans(&folder, &[flag, &input], &FILTERED.replace("tasks", table), "history.parquet");
        assert_eq!(scans.len(), 1, "{scans:#?}");
        assert_eq!(columns(&scans[0]), ["cpu_seconds", "end_time", "project"]);
        assert!(prunes_by(&scans[0], "project") && prunes_by(&scans[0], "end_time"), "{scans:#?}");
    }
}

#[test]
fn they_pass_through_the_maxcompute_mapping() {
    let folder = Folder::new();
    let export = format!(
        "SELECT task_id AS inst_id, 'sql' AS task_name, project AS task_catalog, start_time, end_time,
         cpu_seconds * 100 AS cost_cpu, owner AS owner_name, '{{}}' AS settings, 'SELECT 1' AS operation_text
         FROM ({HISTORY})"
    );
    folder.write_result("export.parquet", &export);
    let scans = scans(&folder, &["--source", "maxcompute=export.parquet"], FILTERED, "export.parquet");
    assert_eq!(columns(&scans[0]), ["cost_cpu", "end_time", "task_catalog"]);
    assert!(prunes_by(&scans[0], "end_time"), "{scans:#?}");
}

#[test]
fn they_pass_through_a_table_argument() {
    let sql = "SELECT * FROM load_profile((SELECT * FROM tasks WHERE project = 'p1'))";
    let scans = scans(&with_history(), &["--source", "tasks=history.parquet"], sql, "history.parquet");
    assert_eq!(scans.len(), 1, "{scans:#?}");
    assert_eq!(columns(&scans[0]), ["cpu_seconds", "end_time", "project", "start_time"]);
    assert!(prunes_by(&scans[0], "project"), "{scans:#?}");
}

#[test]
fn duplicates_do_not_keep_a_filter_from_the_other_tasks() {
    let flags = ["--source", "tasks=history.parquet", "--source", "tasks=later.csv"];
    let scans = scans(&with_history(), &flags, FILTERED, "history.parquet");
    assert!(scans.iter().any(|scan| prunes_by(scan, "project") && prunes_by(scan, "end_time")), "{scans:#?}");
    assert!(scans.iter().all(|scan| !columns(scan).contains(&"owner")), "{scans:#?}");
}

#[test]
fn a_filter_never_brings_back_a_dropped_duplicate() {
    // Each condition but the last two holds of the dropped t1, and not of the kept one. Project p1 had 333 tasks.
    let cases = [
        ("project = 'p1'", 332),
        ("cpu_seconds = 1", 0),
        ("owner = 'ann'", 999),
        ("end_time < '2026-03-03 00:00:00'", 999),
        ("task_id = 't1' AND project <> 'moved'", 0),
        ("task_id = 't1'", 1),
        ("project = 'moved'", 1),
    ];
    let script = cases.map(|(condition, _)| format!("SELECT count(*) AS n FROM tasks WHERE {condition};")).concat();
    let flags = ["--source", "tasks=history.parquet", "--source", "tasks=later.csv", "-c", script.as_str()];
    assert_eq!(with_history().csv(&flags), cases.map(|(_, count)| format!("n\n{count}\n")).concat());
}

#[test]
fn a_field_of_a_struct_can_be_both_selected_and_filtered_on() {
    let folder = Folder::new();
    let rows = "SELECT value AS id, named_struct('a', value % 3) AS pair FROM range(5)";
    folder.write_result("t.parquet", rows);
    let sql = "SELECT pair['a'] AS a, id FROM t WHERE pair['a'] = 1 ORDER BY id";
    assert_eq!(folder.csv(&["--table", "t=t.parquet", "-c", sql]), "a,id\n1,1\n1,4\n");
}

#[test]
fn times_without_a_zone_skip_row_groups_and_no_row() {
    let folder = Folder::new();
    // A file for each of ten days from 1 March 2026, with a task an hour.
    for day in 0..10 {
        let clock =
            format!("arrow_cast((1772323200 + (value + 24 * {day}) * 3600) * 1000, 'Timestamp(Millisecond, None)')");
        let sql =
            format!("SELECT value + 24 * {day} AS task_id, {clock} AS start_time, {clock} AS end_time FROM range(24)");
        folder.write_result(&format!("day_{day}.parquet"), &sql);
    }
    let sql = "SELECT count(*) AS n, min(CAST(task_id AS BIGINT)) AS first FROM tasks
        WHERE end_time >= '2026-03-04 20:00' AND end_time < '2026-03-05 03:00' OR end_time > '2026-03-10 21:00'";
    for zone in ["Pacific/Kiritimati", "Pacific/Pago_Pago"] {
        let flags = ["--source", "tasks=day_*.parquet", "--timezone", zone];
        assert_eq!(folder.csv(&[&flags[..], &["-c", sql]].concat()), "n,first\n9,92\n");
        assert!(prunes_by(&scans(&folder, &flags, sql, "day_0")[0], "end_time"));
    }
}

#[test]
fn a_repeated_id_is_found_whatever_the_dates_of_its_rows() {
    // Task n starts on day 3n. Each of the first `repeated` has a second attempt 1,024 days and a second later.
    for repeated in [1, 3, 20] {
        let sql = format!(
            "SELECT n AS task_id, add_seconds('2020-03-02', at) AS start_time, add_seconds('2020-03-02', at) AS end_time, cpu_seconds
             FROM (SELECT value AS n, value * 3 * 86400 - 1 AS at, 1.0 AS cpu_seconds FROM range(400)
               UNION ALL SELECT value, (value * 3 + 1024) * 86400, 1000.0 FROM range({repeated}))"
        );
        let folder = Folder::new();
        folder.write_result("history.parquet", &sql);
        let totals = "SELECT count(DISTINCT task_id) AS n, CAST(sum(cpu_seconds) AS BIGINT) AS work FROM tasks";
        let outcome = folder.query("tasks=history.parquet", totals).succeeded();
        assert_eq!(outcome.stdout, format!("n,work\n{},{}\n", 400 + repeated, 400 + 1000 * repeated));
    }
}
