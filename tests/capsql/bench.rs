//! `capsql bench`, on engines that the tests make of small programs. No test depends on how fast the machine is.
#![cfg(unix)]

mod plans;
mod postgres;
mod stopping;

use crate::minio::Minio;
use crate::support::{Folder, Outcome, assert_has, in_repository};

/// Where records go unless a test says otherwise.
const RECORDS: &str = "bench=bench-records";

fn bench(folder: &Folder, plan: &str) -> Outcome {
    folder.write("plan.toml", plan);
    folder.run(&["bench", "plan.toml", "--format", "csv"])
}

/// The rows of a query on the records, as CSV without the header.
#[track_caller]
fn rows(folder: &Folder, sql: &str) -> Vec<String> {
    folder.run(&["--source", RECORDS, "--raw", "--format", "csv", "-c", sql]).rows()
}

#[test]
fn the_quick_example_runs_and_its_records_load_and_make_a_report() {
    let folder = Folder::new();
    let summary = folder.csv(&["bench", &in_repository("examples/bench/quick.toml")]);
    assert!(summary.contains("\nplain,true,") && summary.contains("\nprecomputed,true,"), "{summary}");

    // TPC-H has 60,175 line items at this scale. Its queries 1, 6 and 12 give 4 rows, 1 and 2.
    let answers = "SELECT query, result_rows, count(DISTINCT engine) FROM bench_events()
        WHERE status = 'succeeded' AND (phase = 'online' OR query = 'lineitem') GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(rows(&folder, answers), ["lineitem,60175,2", "q01,4,2", "q06,1,2", "q12,2,2"]);
    let as_planned = "SELECT count(*) = 2 * (SELECT count(*) FROM workload('poisson', 5, '3 seconds')),
          bool_and(abs(due_seconds - arrival_seconds) < 1e-6)
        FROM bench_events() JOIN (
          SELECT *, row_number() OVER (ORDER BY arrival_seconds) AS nth FROM workload('poisson', 5, '3 seconds')
        ) AS planned ON nth = sequence WHERE phase = 'online'";
    assert_eq!(rows(&folder, as_planned), ["true,true"]);
    let work = "SELECT sum(core_hours) > 0,
          abs(sum(core_hours) * 3600 - (SELECT sum(cpu_seconds) FROM bench_records)) < 0.001 FROM load_profile()";
    assert_eq!(rows(&folder, work), ["true,true"]);

    folder.write(
        "queries/own_bench_models.sql",
        "CREATE FUNCTION own_bench_models(metrics TABLE) RETURNS TABLE RETURN
         SELECT 'tail_cubed' AS model, engine, pow(p95_seconds, 3) AS overhead FROM metrics",
    );
    folder.run(&["--source", RECORDS, "--queries", "queries", "report", "engines", "-o", "r.html"]).succeeded();
    let page = folder.read("r.html");
    assert_has(&page, &["Latency over time", "<svg", "precomputed", "time_by_resource", "tail_cubed"]);
}

#[test]
fn records_of_format_1_still_open() {
    let source = format!("bench={}", in_repository("testdata/bench/format_1"));
    let script = "SELECT engine, complete, events FROM bench_trials() ORDER BY engine;
        SELECT engine, status, count(*) AS events FROM bench_events() WHERE phase = 'online' GROUP BY 1, 2 ORDER BY 1, 2;
        SELECT engine, call_cost, recommended FROM cheapest_engine() JOIN (SELECT engine, call_cost FROM bench_metrics()) AS m
          USING (engine) ORDER BY engine;
        SELECT count(*) AS tasks FROM tasks";
    let expected = "engine,complete,events\nbroken,false,0\nembedded,true,5\nwrong,true,4\n\
        engine,status,events\nembedded,succeeded,4\nwrong,succeeded,2\nwrong,wrong,2\n\
        engine,call_cost,recommended\nbroken,,false\nembedded,2.5,true\nwrong,1,false\n\
        tasks\n9\n";
    let outcome = Folder::new().run(&["--source", &source, "--format", "csv", "-c", script]).succeeded();
    assert_eq!(outcome.said(&["incomplete trials"]).stdout.replace(".0,", ","), expected);
}

#[test]
fn queue_waits_agree_with_schedule() {
    let folder = Folder::new();
    let plan = r#"
        engine = [{ name = "fixed", kind = "command", command = ["sleep", "0.2"] }]
        [[stage]]
        name = "burst"
        kind = "online"
        shape = "unimodal"
        rate = 25
        duration = "2 seconds"
        concurrency = 2
        events = [{ sql = "SELECT 1" }]"#;
    bench(&folder, plan).succeeded();
    // On a slow machine a slot is held for longer than the sleep, so waits can only be longer than the model's.
    // Given the time that each really held its slot, the model must give the same waits.
    let compared = "WITH measured AS MATERIALIZED (SELECT * FROM bench_events()),
        fixed AS (SELECT sequence AS id, 0.2 AS seconds, due_seconds AS release_seconds FROM measured),
        held AS (SELECT sequence AS id, seconds + late_seconds AS seconds, due_seconds AS release_seconds FROM measured)
        SELECT count(*) > 20, max(by_fixed.wait_seconds) > 0.5, bool_and(measured.wait_seconds > by_fixed.wait_seconds - 0.001),
          max(abs(measured.wait_seconds - late_seconds - by_held.wait_seconds)) < 0.001
        FROM measured
        JOIN schedule(fixed, capacity => 2, weight_rule => 'fifo') AS by_fixed ON by_fixed.id = sequence
        JOIN schedule(held, capacity => 2, weight_rule => 'fifo') AS by_held ON by_held.id = sequence";
    assert_eq!(rows(&folder, compared), ["true,true,true,true"]);
}

#[test]
fn a_client_gets_the_query_as_it_is_written() {
    let folder = Folder::new();
    let query = "-- $(touch a) `touch b`\nSELECT '{scratch}', \"$HOME\"; touch c";
    folder.write("queries/odd.sql", query);
    folder.write("own/odd.sql", "SELECT 2");
    let plan = r#"
        stage = [{ name = "s", kind = "online", events = [{ folder = "queries" }] }]
        [[engine]]
        name = "argument"
        kind = "command"
        command = ["sh", "-c", 'printf %s "$1" | tee {engine}.txt', "sh", "{query}"]
        [[engine]]
        name = "input"
        kind = "command"
        command = ["tee", "input.txt"]
        [[engine]]
        name = "own"
        kind = "command"
        command = ["tee", "own.txt"]
        header_lines = 1
        overrides = "own""#;
    bench(&folder, plan).succeeded().said(&["own gave row counts that differ"]);
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).ok();
    assert_eq!(read("argument.txt"), Some(format!(" {query}")));
    assert_eq!(read("input.txt"), Some(format!("{query}\n")));
    assert_eq!(read("own.txt").as_deref(), Some("SELECT 2\n"));
    assert_eq!(["a", "b", "c"].map(read), [None, None, None]);
    let judged = rows(&folder, "SELECT engine, result_rows, status FROM bench_events()");
    assert_eq!(judged, ["argument,2,succeeded", "input,2,succeeded", "own,0,wrong"]);
}

#[test]
fn repeats_warm_up_weights_and_timed_commands_follow_the_plan() {
    let folder = Folder::new();
    let plan = r#"
        repeats = 2
        engine = [{ name = "a", kind = "datafusion" }, { name = "b", kind = "command", command = ["echo"] }]
        [[stage]]
        name = "s"
        kind = "online"
        shape = "uniform"
        rate = 80
        duration = "100 ms"
        warm_up = 2
        events = [
          { name = "often", sql = "SELECT 1", weight = 3 },
          { name = "seldom", sql = "SELECT 2" },
          { name = "grow", command = ["sh", "-c", "echo {engine} >> order"], at = "50 ms" },
        ]"#;
    bench(&folder, plan).succeeded();
    assert_eq!(folder.read("order"), "a\nb\na\nb\n");
    let counts =
        "SELECT phase, query, count(*) / 4 FROM bench_events() WHERE status = 'succeeded' GROUP BY 1, 2 ORDER BY 1, 2";
    let expected = ["control,grow,1", "online,often,6", "online,seldom,2", "warm_up,often,2", "warm_up,seldom,2"];
    assert_eq!(rows(&folder, counts), expected);
    let timelines = "SELECT count(*) FROM (SELECT DISTINCT sequence, query, due_seconds FROM bench_events() WHERE phase = 'online')";
    assert_eq!(rows(&folder, timelines), ["8"]);
}

#[test]
fn another_set_is_a_folder_of_queries_and_a_loading_stage() {
    let folder = Folder::new();
    let sales = "SELECT * FROM (VALUES (1, 'a,b'), (2, NULL), (3, '')) AS t (id, \"the note\")";
    folder.write_result("sales.parquet", sales);
    folder.write("queries/q1.1.sql", "SELECT * FROM sales WHERE id > 1;");
    let plan = r#"
        stage = [
          { name = "load", kind = "offline", events = [{ load = "sales.parquet" }] },
          { name = "ask", kind = "online", arrivals = "SELECT 0 AS arrival_seconds, 'q1.1' AS query", events = [{ folder = "queries" }] },
        ]
        [[engine]]
        name = "memory"
        kind = "datafusion"
        [[engine]]
        name = "in_place"
        kind = "datafusion"
        load = "CREATE EXTERNAL TABLE {table} STORED AS PARQUET LOCATION '{parquet}'"
        [[engine]]
        name = "client"
        kind = "command"
        count_rows = false
        command = ["sh", "-c", 'read -r file rest; if [ -f "$file" ]; then (echo "$rest"; cat "$file") > loaded; fi']
        load = "{csv} {table} ({columns})""#;
    bench(&folder, plan).succeeded();
    let loaded = folder.read("loaded");
    assert_eq!(loaded, "sales (id BIGINT, \"the note\" TEXT)\nid,the note\n1,\"a,b\"\n2,\\N\n3,\n");
    let answers = "SELECT engine, query, status, result_rows FROM bench_events() WHERE phase = 'online'";
    assert_eq!(
        rows(&folder, answers),
        ["memory,q1.1,succeeded,2", "in_place,q1.1,succeeded,2", "client,q1.1,succeeded,"]
    );
}

/// A client that ends between two samples still counts, and one that sleeps does not.
#[test]
#[cfg(target_os = "linux")]
fn the_cpu_of_short_lived_clients_is_sampled() {
    let folder = Folder::new();
    // Fields 14 and 15 are the shell's own CPU time, in hundredths of a second.
    let burn = r#"until read -r stat < /proc/$$/stat; set -- $stat; [ $((${14} + ${15})) -ge 30 ]; do :; done"#;
    let plan = format!(
        r#"sample_every = "1 hour"
        stage = [{{ name = "s", kind = "online", events = [{{ sql = "SELECT 1" }}] }}]
        engine = [
          {{ name = "busy", kind = "command", command = ["sh", "-c", '{burn}'] }},
          {{ name = "idle", kind = "command", command = ["sleep", "0.3"] }},
        ]"#
    );
    bench(&folder, &plan).succeeded();
    let sampled = "SELECT project, cpu_seconds BETWEEN 0.28 AND 0.5, cpu_seconds < 0.1 FROM tasks ORDER BY project";
    assert_eq!(rows(&folder, sampled), ["busy,true,false", "idle,false,true"]);
}

#[test]
#[ignore = "needs MinIO"]
fn records_go_to_a_bucket() {
    let (folder, minio) = (Folder::new(), Minio::start());
    folder.write(
        "plan.toml",
        r#"engine = [{ name = "e", kind = "datafusion" }]
        stage = [{ name = "s", kind = "online", events = [{ sql = "VALUES (1), (2)" }] }]"#,
    );
    let run = |arguments: &[&str]| Outcome::of(folder.command(arguments).envs(minio.environment()));
    run(&["bench", "plan.toml", "--records", "s3://plans/records"]).succeeded();
    let query = "SELECT result_rows FROM bench_events()";
    let read = run(&["--source", "bench=s3://plans/records/", "--format", "csv", "-c", query]);
    assert_eq!(read.succeeded().stdout, "result_rows\n2\n");
    run(&["bench", "plan.toml", "--records", "s3://absent/records"]).failed_with(&["s3://absent/records"]);
}
