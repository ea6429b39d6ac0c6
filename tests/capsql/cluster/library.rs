//! A cluster gives one machine's results for every function and saved query, while executors are killed.

use serde_json::Value;

use super::harness::{Cluster, assert_close, assert_said_alike, results};
use crate::support::{Outcome, files_under, in_repository};

/// For the functions that take them and have no default.
const ARGUMENTS: &str = "[args]
nodes = 'job_nodes'
edges = 'job_edges'
capacity = 8
total_cu = 100
current_cu = 100
load_multiple = 2
worker_concurrency = 8
deadline = '5 hours'
shape = 'poisson'
rate = 1
duration = '1 minute'
rates = 'rates'
slots_per_executor = 8
";

/// They promise no order of rows.
const UNORDERED: [&str; 6] =
    ["demand", "finished_tasks", "infer_dependencies", "timed_dependencies", "unthrottle", "with_deadlines"];

impl Cluster {
    fn upload_folder(&self, name: &str, path: &str) {
        let root = in_repository(path);
        for file in files_under(&root) {
            let key = format!("{name}/{}", file.strip_prefix(&root).unwrap().display());
            self.minio.put(&key, std::fs::read(&file).unwrap());
        }
    }

    /// Runs each table function and saved query that `is_chosen` picks by its tags. All must succeed.
    fn assert_library_same(&mut self, kills: usize, is_chosen: impl Fn(&[&str]) -> bool) {
        self.folder.write("capsql.toml", ARGUMENTS);
        let listing = self.folder.csv(&["list"]);
        let entries = csv::Reader::from_reader(listing.as_bytes()).into_records().map(Result::unwrap);
        let is_run =
            |tags: Vec<&str>| is_chosen(&tags) && !tags.iter().any(|tag| ["source", "scalar", "report"].contains(tag));
        let mut names: Vec<String> =
            entries.filter(|entry| is_run(entry[1].split(", ").collect())).map(|entry| entry[0].to_owned()).collect();
        // It reads nothing but the result of `plan`, which is slow and is run anyway.
        names.retain(|name| name != "purchase_json");
        let line = |name: &String| match name.as_str() {
            "capacity_curve" | "elastic_schedule" | "min_capacity" => format!(".run {name} tasks=with_deadlines\n"),
            "airflow_costs" | "bigquery_projects" => format!(".run {name} tasks=billed_tasks\n"),
            "simulate_slots" => format!(".run {name} tasks=billed_tasks baseline=50 max_slots=200\n"),
            "forecast" => format!(".run {name} series=stored_bytes\n"),
            "plan_review" => format!(".run {name} plan=saved_plan\n"),
            "purchase_ladder" => format!(".run {name} term_months=2 monthly_growth=0.03\n"),
            _ => format!(".run {name}\n"),
        };
        self.folder.write("library.sql", names.iter().map(line).collect::<String>());

        let arguments = ["--as-of", "2027-01-01", "-f", "library.sql"];
        let alone = Outcome::of(&mut self.alone(&arguments)).succeeded();
        let spread =
            if kills > 0 { self.with_kills(&arguments, kills) } else { Outcome::of(&mut self.spread(&arguments)) };
        assert_said_alike(&alone, &spread, &arguments);
        let (alone, spread) = (results(&alone), results(&spread));
        assert!(names.len() > 5 && [alone.len(), spread.len()] == [names.len(); 2], "{names:?}");
        for (name, (mut alone, mut spread)) in names.iter().zip(alone.into_iter().zip(spread)) {
            if UNORDERED.contains(&name.as_str()) {
                for rows in [&mut alone, &mut spread] {
                    rows.as_array_mut().unwrap().sort_by_cached_key(Value::to_string);
                }
            }
            assert_close(&alone, &spread, name);
        }
    }
}

#[test]
#[ignore = "needs MinIO"]
fn the_library_gives_one_machines_results_on_a_warehouse() {
    let mut cluster = Cluster::start().with_history();
    for table in ["dependencies", "job_dependencies", "quotas", "quota_projects", "storage", "costs"] {
        cluster.upload(&format!("{table}/0"), &["--demo"], &format!("SELECT * FROM {table}"));
        cluster.add_input("--source", table);
    }
    let billed_tasks = "SELECT task_id, project, start_time, end_time, cpu_seconds, input_bytes AS billed_bytes
        FROM tasks ORDER BY start_time, task_id LIMIT 200";
    let stored_bytes = "SELECT day, sum(bytes) AS value FROM storage GROUP BY day";
    let saved_plan = "SELECT 'replay' AS method, true AS recommended, 100.0 AS reserved_cu,
        TIMESTAMP '2026-03-09' AS history_end, 1.2 AS growth, 190.0 AS daily_cu_hours";
    for (table, sql) in [("billed_tasks", billed_tasks), ("stored_bytes", stored_bytes), ("saved_plan", saved_plan)] {
        cluster.upload(&format!("{table}/0"), &["--demo"], sql);
        cluster.add_input("--table", table);
    }
    cluster.assert_library_same(3, |tags| !tags.contains(&"spark") && !tags.contains(&"bench"));
}

#[test]
#[ignore = "needs MinIO"]
fn the_library_gives_one_machines_results_on_spark_logs_and_benchmarks() {
    let mut cluster = Cluster::start();
    cluster.upload_folder("spark", "testdata/exports/spark");
    cluster.upload_folder("bench", "testdata/bench/format_1");
    cluster.upload(
        "rates/0",
        &[],
        "SELECT value * 600.0 AS from_seconds, value * 900.0 AS records_per_second FROM range(4)",
    );
    let timings = "SELECT concat('e', value % 2) AS engine, concat('q', value / 2) AS query, value + 1.0 AS seconds FROM range(6)";
    cluster.upload("timings/0", &[], timings);
    for (flag, name) in [("--source", "spark"), ("--source", "bench"), ("--table", "rates"), ("--table", "timings")] {
        cluster.add_input(flag, name);
    }
    cluster.assert_library_same(0, |tags| tags.contains(&"spark") || tags.contains(&"bench"));
}
