//! From an Airflow export to a cluster policy, and predictions against a recorded Airflow.

use serde_json::Value;

use crate::support::{Folder, in_repository};

/// In two slots, the long task waited behind two short ones.
const EXPORT: &str = "dag_id,task_id,run_id,try_number,state,priority_weight,start_date,end_date
etl,left,r1,1,success,2,2026-03-02 01:00:00,2026-03-02 01:00:10
etl,right,r1,1,success,2,2026-03-02 01:00:00,2026-03-02 01:00:10
etl,join,r1,1,success,1,2026-03-02 01:00:11,2026-03-02 01:00:16
etl,\"l\"\"ong\\\",r1,1,success,1,2026-03-02 01:00:11,2026-03-02 01:00:41
";
const EDGES: &str = "parent_job,child_job\netl.left,etl.join\netl.right,etl.join\n";
const SOURCES: [&str; 4] = ["--source", "airflow=task_instance.csv", "--source", "job_dependencies=edges.csv"];

fn folder_with(export: &str, edges: &str) -> Folder {
    let folder = Folder::with_file("task_instance.csv", export);
    folder.write("edges.csv", edges);
    folder
}

#[test]
fn an_export_becomes_a_policy_file() {
    let folder = folder_with(EXPORT, EDGES);
    folder.run(&[&SOURCES[..], &["run", "airflow_policy", "-o", "airflow_local_settings.py"]].concat()).succeeded();
    let policy = folder.read("airflow_local_settings.py");
    let weights = r#"
CAPSQL_WEIGHTS: dict[str, int] = {
    "etl.join": 1,
    "etl.l\"ong\\": 3,
    "etl.left": 2,
    "etl.right": 2,
}
"#;
    assert!(policy.starts_with("\"\"\"Priorities") && policy.contains(weights), "{policy}");
    assert!(policy.contains("\ndef task_policy(task: Any) -> None:\n    weight ="), "{policy}");
}

#[test]
fn only_one_column_can_be_written_as_lines() {
    let folder = Folder::new();
    folder.run(&["-c", "SELECT 1 AS a, 2 AS b", "-o", "two.py"]).failed_with(&["one column"]);
    assert!(!folder.path().join("two.py").exists());
    let outcome = folder.run(&["-c", "SELECT unnest(['a,\"b\"', NULL, 'c'])", "--format", "lines"]).succeeded();
    assert_eq!(outcome.stdout, "a,\"b\"\n\nc\n");
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn both_outside_runs_are_predicted_from_the_default_one() {
    let of_default_run = |name: &str| {
        let text = std::fs::read_to_string(in_repository(&format!("../shared/data/airflow/v3.3/{name}"))).unwrap();
        let kept = text.lines().enumerate().filter(|(place, line)| *place == 0 || line.contains("etl_default"));
        kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n")
    };
    let folder = folder_with(&of_default_run("task_instance.csv"), &of_default_run("edges.csv"));
    let outcome = folder.run(&[&SOURCES[..], &["run", "airflow_backtest", "--format", "ndjson"]].concat()).succeeded();
    let row: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let number = |column: &str| row[column].as_f64().unwrap();
    assert_eq!((number("tasks"), number("capacity")), (24.0, 3.0));
    assert!((0.3..0.9).contains(&number("lag_seconds")), "{row}");
    for (column, recorded_seconds) in [("simulated_seconds", 108.2), ("critical_path_seconds", 72.6)] {
        assert!((number(column) / recorded_seconds - 1.0).abs() < 0.06, "{column} in {row}");
    }
}

#[test]
fn the_reports_open_with_what_the_demo_would_save() {
    let report = |name: &str, settings: [&str; 2]| {
        let mut arguments = vec!["--demo=airflow", "report", name];
        for argument in ["price_per_worker_hour=2", "currency=EUR"].into_iter().chain(settings) {
            arguments.extend(["--arg", argument]);
        }
        Folder::new().run(&arguments).succeeded().stdout
    };
    // The peak of 48 tasks takes two workers of 24. Today's three never grow, and cost 3 * 720 * 2.
    let workers = report("airflow", ["min_workers=3", "max_workers=6"]);
    assert!(workers.contains("Run 1 to 2 workers") && workers.contains("% of today's 4,320."), "{workers}");
    // The longest chain no longer waits 24 minutes for the extracts, so one worker stops that much sooner on 30 nights.
    let order = report("priorities", ["min_workers=1", "worker_concurrency=24"]);
    assert!(order.contains("24 minutes sooner") && order.contains("up to 24 EUR a month"), "{order}");
}
