//! Real traces, against answers that were computed elsewhere.

use serde_json::Value;

use crate::support::{Folder, Outcome, in_repository};

fn alibaba(arguments: &[&str]) -> Outcome {
    let source = format!("maxcompute={}", in_repository("../shared/data/alibaba-2017/tasks_history.parquet"));
    Folder::new()
        .run(&[&["--timezone", "Asia/Shanghai", "--source", source.as_str()][..], arguments].concat())
        .succeeded()
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64) {
    assert!((actual.as_f64().unwrap() - expected).abs() < 0.001, "{actual} is not {expected}");
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn the_hourly_load_of_alibaba_equals_brute_force() {
    let expected = std::fs::read_to_string(in_repository("../shared/data/alibaba-2017/expected_hourly.csv")).unwrap();
    let outcome = alibaba(&["run", "load_profile", "--format", "csv"]);
    assert_eq!(outcome.stderr.matches("still running: 3567").count(), 1, "{outcome:#?}");
    assert_eq!(outcome.stdout.lines().count(), expected.lines().count());
    // The expected file has six decimals, and lacks the last column, gb_hours.
    for (actual_line, expected_line) in outcome.stdout.lines().zip(expected.lines()) {
        for (actual, expected) in actual_line.split(',').zip(expected_line.split(',')) {
            let is_equal = match (actual.parse::<f64>(), expected.parse::<f64>()) {
                (Ok(actual), Ok(expected)) => (actual - expected).abs() < 1e-6,
                _ => actual == expected,
            };
            assert!(is_equal, "{actual_line}\nis not\n{expected_line}");
        }
    }
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn every_row_of_alibaba_is_a_task_or_audited() {
    let script = "SELECT count(*) AS rows FROM tasks_history;
        SELECT count(*) AS tasks, count(*) - count(end_time) AS running,
          sum(cpu_seconds) FILTER (WHERE end_time IS NOT NULL) / 3600 AS core_hours FROM tasks;
        SELECT * FROM source_audit";
    let rows = alibaba(&["-c", script, "--format", "ndjson"]).json_rows();
    let [export, tasks, audit] = &rows[..] else { panic!("{rows:#?}") };
    assert_eq!(export["rows"], 71_706);
    assert_eq!(tasks["tasks"], 71_705);
    assert_eq!(tasks["running"], 3_567);
    assert_near(&tasks["core_hours"], 1_350_971.035);
    assert_eq!(audit["rows"], 1);
    assert!(audit["problem"].as_str().unwrap().contains("ends before it starts"), "{audit}");
    assert!(audit["example"].as_str().unwrap().contains("task_55241"), "{audit}");
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn the_buckets_of_kth_add_up_across_both_clock_changes() {
    let source = format!("tasks={}", in_repository("../shared/data/kth-sp2/tasks.parquet"));
    let script = "CREATE TABLE daily AS SELECT * FROM load_profile(step => '1 day');
        CREATE TABLE hourly AS SELECT * FROM load_profile(step => '1 hour');
        SELECT sum(tasks_started) AS tasks, sum(core_hours) AS core_hours FROM daily;
        SELECT sum(tasks_started) AS tasks, sum(core_hours) AS core_hours FROM hourly;
        SELECT max(abs(core_hours - work)) AS work_error, max(abs(peak_cores - peak)) AS peak_error,
          max(hours) FILTER (WHERE day = DATE '1996-10-27') AS autumn_hours,
          max(hours) FILTER (WHERE day = DATE '1997-03-30') AS spring_hours
        FROM daily JOIN (
          SELECT CAST(bucket AS DATE) AS day, count(*) AS hours, sum(core_hours) AS work, max(peak_cores) AS peak
          FROM hourly GROUP BY day
        ) AS days ON day = CAST(bucket AS DATE)";
    let arguments = ["--timezone", "Europe/Stockholm", "--source", source.as_str(), "--format", "ndjson", "-c", script];
    let rows = Folder::new().run(&arguments).succeeded().json_rows();
    let [daily, hourly, days] = &rows[..] else { panic!("{rows:#?}") };
    for total in [daily, hourly] {
        assert_eq!(total["tasks"], 28_476);
        assert_near(&total["core_hours"], 560_164.311);
    }
    assert_near(&days["work_error"], 0.0);
    assert_near(&days["peak_error"], 0.0);
    assert_eq!(days["autumn_hours"], 25);
    assert_eq!(days["spring_hours"], 23);
}
