//! A cluster gives one machine's results, warnings and errors, also when it loses an executor.

use std::process::Stdio;

use super::harness::{Cluster, assert_same, results};
use crate::support::{Outcome, send_signal, wait_until};

#[test]
#[ignore = "needs MinIO"]
fn the_executors_do_the_reading_and_send_back_warnings_and_errors() {
    let mut cluster = Cluster::start().with_history();
    let profile = "SELECT * FROM load_profile(tasks, '6 hours', [project])";
    let plan = Outcome::of(&mut cluster.spread(&["-c", &format!("EXPLAIN {profile}")])).succeeded().stdout;
    let is_here =
        |line: &&str| !line.starts_with('>') && (line.contains("SweepExec") || line.contains("DataSourceExec"));
    assert!(plan.contains("SweepExec") && plan.split("\\n").find(is_here).is_none(), "{plan}");
    cluster.assert_same(&["-c", profile]).succeeded().said(&["still running: 1", "duplicate tasks left out"]);

    let refusal = "SELECT count(*) FROM tasks WHERE fail_if(cpu_seconds > 0, 'a \"quoted\" 原因')";
    cluster.assert_same(&["-c", refusal]).failed_with(&["a \"quoted\" 原因"]);
    cluster.assert_same(&["-c", "SELECT 1 / (length(project) * 0) FROM tasks"]).failed_with(&["Divide by zero"]);
    cluster.assert_same(&["--as-of", "2026-03-10", "-c", profile]).succeeded();
    for sql in [
        "CREATE FUNCTION hour_of(t TIMESTAMP) RETURNS VARCHAR RETURN to_char(t, 'hh');
         SELECT hour_of(end_time) AS hour, count(*) AS n FROM tasks GROUP BY 1 ORDER BY 1",
        "SELECT day, min(from_unixtime(to_unixtime(start_time))) AS first, count(DISTINCT job) AS jobs,
           median(cpu_seconds) FILTER (WHERE project > 'c') AS work
         FROM (SELECT *, CAST(end_time AS DATE) AS day FROM tasks) GROUP BY ROLLUP (day) ORDER BY 1",
        "SELECT task_id, count(*) FILTER (WHERE cpu_seconds > 100) OVER (PARTITION BY project ORDER BY task_id) AS large
         FROM tasks ORDER BY 1 DESC LIMIT 300 OFFSET 5",
        "SELECT task_id, lag(nullif(project, 'ods_user')) IGNORE NULLS OVER (ORDER BY task_id) AS before FROM tasks ORDER BY 1",
        "SELECT task_id, lag(job) OVER (PARTITION BY project ORDER BY task_id) AS before,
           lag(job, 2) OVER (PARTITION BY project ORDER BY task_id DESC) AS later FROM tasks ORDER BY 1",
        "SELECT a.project, count(*) AS n, count(b.job) AS m FROM tasks a LEFT JOIN tasks b ON a.end_time = b.start_time GROUP BY 1 ORDER BY 1",
        "SELECT count(*) AS n FROM tasks WHERE job NOT IN (SELECT job FROM tasks WHERE cpu_seconds > 9000 AND job IS NOT NULL)",
        "SELECT count(*) AS n FROM tasks WHERE cpu_seconds > (SELECT avg(cpu_seconds) FROM tasks)",
        "SELECT * FROM load_profile((SELECT * FROM tasks WHERE project = 'none'), since => '2026-03-03', until => '2026-03-03 02:00')",
        "SELECT part, count(*) AS n FROM tasks_history GROUP BY 1 ORDER BY 1",
    ] {
        cluster.assert_same(&["-c", sql]).succeeded();
    }

    cluster.executors.clear();
    Outcome::of(&mut cluster.spread(&["-c", profile])).failed_with(&["no executors"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_join_whose_order_is_relied_on_keeps_it() {
    let mut cluster = Cluster::start();
    for (name, rows) in [("large", 30000), ("small", 150)] {
        for part in 0..2 {
            let sql = format!("SELECT value % 50 AS k, value AS n FROM range({part}, {rows}, 2)");
            cluster.upload(&format!("{name}/{part}"), &[], &sql);
        }
        cluster.add_input("--table", name);
    }
    // The first 600 rows are those of the least k, each joined with its first n.
    let sql = "SELECT sum(nth) AS n FROM (SELECT nth FROM large
        JOIN (SELECT *, row_number() OVER (PARTITION BY k ORDER BY n) AS nth FROM small) AS ranked ON large.k = ranked.k
        ORDER BY ranked.k, ranked.n LIMIT 600)";
    assert_eq!(results(&cluster.assert_same(&["--threads", "2", "-c", sql]))[0][0]["n"], 600);
}

#[test]
#[ignore = "needs MinIO"]
fn a_killed_executor_changes_neither_the_result_nor_its_warnings() {
    let mut cluster = Cluster::start();
    for part in 0..8 {
        // Every thousandth is still running.
        let tasks = format!(
            "SELECT value % 5 AS project, add_seconds('2026-03-02', value) AS start_time, value % 7 * 100.0 AS cpu_seconds,
               add_seconds('2026-03-02', CASE WHEN value % 1000 > 0 THEN value + value % 900 END) AS end_time
             FROM range({part}, 1200000, 8)"
        );
        cluster.upload(&format!("made/{part}"), &[], &tasks);
    }
    cluster.add_input("--table", "made");
    let arguments = ["--threads", "4", "-c", "SELECT * FROM load_profile(made, '1 day', [project])"];
    let alone = Outcome::of(&mut cluster.alone(&arguments)).succeeded().said(&["still running: 1200"]);

    let mut client = cluster.spread(&arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    cluster.wait_until_at_work(&mut client);
    cluster.executors.pop();
    assert_same(&alone, &Outcome::from(client.wait_with_output().unwrap()), &arguments);
}

#[test]
#[ignore = "needs MinIO"]
fn ctrl_c_stops_the_job_and_frees_the_executors() {
    let mut cluster = Cluster::start();
    for part in 0..4 {
        let sql = format!("SELECT value % 50 AS k, value AS n FROM range({part}, 2000000, 4)");
        cluster.upload(&format!("made/{part}"), &[], &sql);
    }
    cluster.add_input("--table", "made");
    let start = |sql: &str| cluster.spread(&["-c", sql]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It would take hours.
    let mut client = start("SELECT sum(a.n - b.n) FROM made a JOIN made b USING (k)");
    cluster.wait_until_at_work(&mut client);
    send_signal(&client, "INT");
    assert_eq!(client.wait().unwrap().code(), Some(2));

    let mut next = start("SELECT count(DISTINCT k) AS n FROM made");
    wait_until("the next query ended", || next.try_wait().unwrap().is_some());
    assert_eq!(results(&Outcome::from(next.wait_with_output().unwrap()).succeeded())[0][0]["n"], 50);
}
