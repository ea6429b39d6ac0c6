//! SQL as a user of DuckDB types it.

use serde_json::Value;

use crate::support::{Folder, assert_has, in_repository};

/// `/` truncates whole numbers here, and there is no `COLUMNS(...)`.
const KNOWN_FAILURES: [&str; 2] = ["share_of_counts", "columns"];

/// The engine interpolates a quantile with a weight of six decimals.
const TOLERANCE: f64 = 1e-6;

const JOBS: &str = "job,team,cores\nload,web,4\nclean,web,2\nrank,ads,8\n";

fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(ours), Value::Number(theirs)) => {
            let (ours, theirs) = (ours.as_f64().unwrap(), theirs.as_f64().unwrap());
            (ours - theirs).abs() <= TOLERANCE * theirs.abs()
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| is_same(ours, theirs))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.keys().eq(theirs.keys())
                && ours.values().zip(theirs.values()).all(|(ours, theirs)| is_same(ours, theirs))
        }
        _ => ours == theirs,
    }
}

#[test]
fn fifty_queries_give_the_answers_of_duckdb() {
    let read = |name: &str| std::fs::read_to_string(in_repository(&format!("testdata/everyday/{name}"))).unwrap();
    let (text, answers) = (read("queries.sql"), serde_json::from_str::<Value>(&read("answers.json")).unwrap());
    let queries: Vec<(&str, &str)> = text.split("-- name: ").filter_map(|block| block.split_once('\n')).collect();
    assert_eq!(queries.len(), 50);

    let (folder, mut failures, mut next) = (Folder::new(), Vec::new(), 0);
    // A script stops at its first error, so another then takes the queries after it.
    while next < queries.len() {
        let script: Vec<String> =
            queries[next..].iter().map(|(_, sql)| format!("{sql}SELECT true AS is_end;")).collect();
        let outcome = folder.run(&["--demo", "--format", "ndjson", "-c", &script.join("\n")]);
        let mut rows = Vec::new();
        for row in outcome.json_rows() {
            if row.get("is_end").is_none() {
                rows.push(row);
                continue;
            }
            let (name, ours) = (queries[next].0, Value::Array(std::mem::take(&mut rows)));
            if !is_same(&ours, &answers[name]) {
                failures.push((name, format!("{ours} is not {}", answers[name])));
            }
            next += 1;
        }
        if next < queries.len() {
            failures.push((queries[next].0, outcome.stderr));
            next += 1;
        }
    }
    assert_eq!(failures.iter().map(|(name, _)| *name).collect::<Vec<_>>(), KNOWN_FAILURES, "{failures:#?}");
}

/// The lines of the statements' results, in a folder that has `jobs.csv`.
#[track_caller]
fn lines_of(statements: &[&str]) -> Vec<String> {
    let folder = Folder::with_file("jobs.csv", JOBS);
    folder.write("parts/1.json", "{\"n\": 1}\n");
    folder.write("parts/2.json", "{\"n\": 2}\n");
    folder.write("bare.csv", "a;1,5\nb;none\n");
    folder.csv(&["--timezone", "America/New_York", "-c", &statements.join(";\n")]).lines().map(str::to_owned).collect()
}

#[test]
fn files_are_read_in_statements_views_and_table_arguments() {
    let lines = lines_of(&[
        "FROM 'jobs.csv' WHERE jobs.cores > 4",
        "SELECT sum(n) AS n FROM read_json('parts/*.json')",
        "SELECT sum(x) AS x FROM read_csv(['bare.csv'], header = false, names = ['k', 'x'], delim = ';',
            decimal_separator = ',', nullstr = 'none')",
        "CREATE VIEW web AS SELECT * FROM read_csv('jobs.csv') WHERE team = 'web'",
        "SELECT sum(cores) AS web FROM web",
        "CREATE FUNCTION widest(items TABLE (job VARCHAR, cores BIGINT)) RETURNS TABLE
            RETURN (SELECT arg_max(job, cores) AS job, count_if(cores < 8) AS small FROM items)",
        "SELECT * FROM widest(items => read_csv('jobs.csv'))",
        "COPY (FROM 'jobs.csv') TO 'jobs.parquet'",
        "SELECT count() AS copied FROM read_parquet('jobs.parquet')",
    ]);
    assert_eq!(lines.join(" "), "job,team,cores rank,ads,8 n 3 x 1.5 web 6 job,small rank,2 copied 3");
}

#[test]
fn an_output_never_replaces_a_file_that_is_read() {
    let folder = Folder::with_file("jobs.csv", JOBS);
    for arguments in [
        &["-c", "FROM 'jobs.csv' LIMIT 1", "-o", "./jobs.csv"][..],
        &["-c", "SELECT 1; CREATE VIEW later AS FROM read_csv('*.csv')", "-o", "jobs.csv"],
        &["-c", "COPY (FROM 'jobs.csv' LIMIT 1) TO 'jobs.csv'"],
    ] {
        folder.run(arguments).failed_with(&["is an input"]);
        assert_eq!(folder.read("jobs.csv"), JOBS);
    }
}

#[test]
fn pivot_sees_ctes_and_keeps_values_out_of_sql() {
    let lines = lines_of(&[
        "WITH big AS (FROM 'jobs.csv' WHERE cores > 2) PIVOT big ON team USING sum(cores) AS cores, count(*) AS n ORDER BY job",
        "PIVOT 'jobs.csv' ON cores IN (2, 3 AS three) GROUP BY team ORDER BY team",
        "PIVOT (SELECT 'x'') AS \"y' AS label) ON label",
    ]);
    let by_job = ["job,ads_cores,ads_n,web_cores,web_n", "load,,0,4,1", "rank,8,1,,0"];
    assert_eq!(
        lines,
        [by_job.as_slice(), &["team,2,three", "ads,0,0", "web,1,0"], &["\"x') AS \"\"y\"", "1"]].concat()
    );
    Folder::new().run(&["-c", "PIVOT range(201) ON value"]).failed_with(&["over 200 columns"]);
}

#[test]
fn from_may_come_first_in_a_subquery() {
    let sql = "FROM range(5) SELECT value WHERE value > (FROM range(5) SELECT avg(value) + 1)";
    assert_eq!(Folder::new().csv(&["-c", sql]), "value\n4\n");
}

#[test]
fn a_column_comes_before_an_alias() {
    let lines =
        lines_of(&["SELECT cores * 10 AS cores, cores + 1 AS more, more * 2 AS most FROM 'jobs.csv' WHERE most = 6"]);
    assert_eq!(lines, ["cores,more,most", "20,3,6"]);
}

/// New York skips 02:00 to 03:00 on 8 March 2026, and repeats 01:00 to 02:00 on 1 November.
#[test]
fn date_functions_are_right_across_clock_changes() {
    let cases = [
        ("hour(TIMESTAMP '2026-03-08T07:30:00Z')", "3"),
        ("date_diff('hours', TIMESTAMP '2026-03-08 01:30:00', TIMESTAMP '2026-03-08 03:30:00')", "1"),
        ("date_diff('day', TIMESTAMP '2026-03-08 00:00:00', TIMESTAMP '2026-03-09 00:00:00')", "1"),
        ("date_diff('week', DATE '2026-03-01', DATE '2026-03-02')", "0"),
        ("strftime(TIMESTAMP '2026-11-01T06:30:00.5Z', '%H:%M %g %z')", "01:30 500 -0500"),
        ("time_bucket(INTERVAL 1 HOUR, TIMESTAMP '2026-11-01T05:30:00Z')", "2026-11-01T01:00:00-04:00"),
        ("time_bucket(INTERVAL 1 HOUR, TIMESTAMP '2026-11-01T06:30:00Z')", "2026-11-01T01:00:00-05:00"),
        ("time_bucket(INTERVAL 2 HOUR, TIMESTAMP '2026-03-08 03:30:00')", "2026-03-08T03:00:00-04:00"),
        ("time_bucket(INTERVAL 1 DAY, TIMESTAMP '2026-11-01 23:30:00')", "2026-11-01T00:00:00-04:00"),
        ("time_bucket(INTERVAL 7 DAY, DATE '2026-03-08')", "2026-03-02"),
        ("time_bucket(INTERVAL 3 MONTH, DATE '2026-06-30')", "2026-04-01"),
    ];
    let columns: Vec<String> = cases.iter().enumerate().map(|(place, (sql, _))| format!("{sql} AS c{place}")).collect();
    let lines = lines_of(&[&format!("SELECT {}", columns.join(", "))]);
    assert_eq!(lines[1].split(',').collect::<Vec<_>>(), cases.map(|(_, expected)| expected));
}

#[test]
fn an_unknown_function_is_named_with_a_suggestion_only_if_one_is_near() {
    for (sql, message) in [
        ("FROM top_job(top_n => 3)", "there is no table function top_job. Did you mean top_jobs?\n"),
        ("SELECT arg_mx(1, 2)", "there is no function arg_mx. Did you mean arg_max?\n"),
        ("SELECT frobnicate(1)", "there is no function frobnicate.\n"),
    ] {
        Folder::new().run(&["-c", sql]).failed_with(&[message]);
    }
}

#[test]
fn durations_are_readable_in_tables_only_and_intervals_go_to_parquet() {
    let folder = Folder::new();
    let sql = "SELECT TIMESTAMP '2026-03-02 01:07:07' - TIMESTAMP '2026-03-02 01:00:00' AS took";
    assert_has(&folder.run(&["-c", sql]).succeeded().stdout, &["7m 07s"]);
    assert_eq!(folder.csv(&["-c", sql]), "took\nPT427S\n");

    folder.write_result("delays.parquet", "SELECT INTERVAL '1 day 90 seconds' AS delay");
    assert_eq!(folder.csv(&["-c", "SELECT epoch(delay) AS seconds FROM 'delays.parquet'"]), "seconds\n86490\n");
    folder.run(&["-c", "SELECT INTERVAL '1 month' AS term", "-o", "terms.parquet"]).failed_with(&["term", "VARCHAR"]);
}
