//! Spark's event logs: their forms and faults, and simulations whose answers were worked out by hand.

mod log;

use std::io::Write;

use serde_json::json;

use self::log::{Log, stage};
use crate::support::{Folder, assert_has, gzip, in_repository};

const DYNAMIC: [&str; 4] = [
    "master=spark://someone:hunter2@master:7077",
    "executor.cores=1",
    "dynamicAllocation.enabled=true",
    "dynamicAllocation.executorIdleTimeout=10s",
];
const COUNTS: &str = "SELECT app_id, count(*) AS tasks FROM spark_tasks GROUP BY app_id ORDER BY app_id";

#[derive(Clone, Copy, PartialEq)]
enum Leaves {
    Nothing,
    Shuffle,
    Cache,
    CacheThenDropsIt,
}

/// Three tasks of 10 s come at 1 s. One executor is asked for at 2 s and two at 3 s, and each takes 2 s to come. The job
/// ends at 15 s and the application at 45 s. An executor that holds no data is gone 10 + 5 s after its task.
fn ramp(id: &str, leaves: Leaves) -> Log {
    let mut log = Log::new(id, &[&DYNAMIC[..], &["hadoop.fs.s3a.secret.key=hunter2"]].concat());
    let only = stage(0, 0, 3, &[], matches!(leaves, Leaves::Cache | Leaves::CacheThenDropsIt));
    log.start_job(0, 1, &[&only]);
    [(0, 4), (1, 5), (2, 5)].into_iter().for_each(|(executor, at)| log.add_executor(executor, at));
    let tasks = [[0, 0, 0, 0, 4, 14], [1, 1, 0, 1, 5, 15], [2, 2, 0, 2, 5, 15]].map(|task| (task, "Success"));
    log.run_stage(&only, [1, 15], if leaves == Leaves::Shuffle { "ShuffleMapTask" } else { "ResultTask" }, &tasks);
    log.end_job(0, 15);
    if leaves == Leaves::CacheThenDropsIt {
        log.add("UnpersistRDD", json!({"RDD ID": 0}));
    }
    if matches!(leaves, Leaves::Nothing | Leaves::CacheThenDropsIt) {
        [(0, 29), (1, 30), (2, 30)].into_iter().for_each(|(executor, at)| log.remove_executor(executor, at));
    }
    log.end(45)
}

/// On two fixed executors: two jobs that overlap, and a second later one with a failed task, a speculative copy and a
/// retried stage.
fn tangled() -> Log {
    let mut log =
        Log::new("tangled", &["master=yarn", "executor.instances=2", "executor.memory=2048m", "yarn.queue=etl"]);
    (0..2).for_each(|executor| log.add_executor(executor, 1));
    let [long, short, map] = [0, 1, 2].map(|id| stage(id, 0, 1, &[], false));
    let [reduce, retry] = [0, 1].map(|attempt| stage(3, attempt, 1, &[2], false));
    log.start_job(0, 2, &[&long]);
    log.start_job(1, 3, &[&short]);
    log.run_stage(&short, [3, 7], "ResultTask", &[([1, 0, 0, 1, 3, 7], "Success")]);
    log.end_job(1, 7);
    log.run_stage(&long, [2, 12], "ResultTask", &[([0, 0, 0, 0, 2, 12], "Success")]);
    log.end_job(0, 12);
    log.start_job(2, 13, &[&map, &reduce]);
    let attempts = [
        ([2, 0, 0, 0, 13, 15], "ExceptionFailure"),
        ([3, 0, 1, 0, 15, 18], "Success"),
        ([4, 0, 2, 1, 17, 18], "TaskKilled"),
    ];
    log.run_stage(&map, [13, 18], "ShuffleMapTask", &attempts);
    let mut failing = reduce;
    failing["Failure Reason"] = json!("a fetch failed");
    log.run_stage(&failing, [18, 19], "ResultTask", &[([5, 0, 0, 0, 18, 19], "FetchFailed")]);
    log.run_stage(&retry, [20, 22], "ResultTask", &[([6, 0, 0, 1, 20, 22], "Success")]);
    log.end_job(2, 22);
    log.end(23)
}

fn folder_of_cases() -> Folder {
    let folder = Folder::new();
    let cases = [
        ("cache", Leaves::Cache),
        ("dropped", Leaves::CacheThenDropsIt),
        ("plain", Leaves::Nothing),
        ("shuffle", Leaves::Shuffle),
    ];
    for (id, leaves) in cases {
        folder.write(&format!("logs/{id}"), ramp(id, leaves).text());
    }
    folder.write("logs/tangled", tangled().text());
    folder.write("logs/unsized", Log::new("unsized", &["master=spark://master:7077"]).end(9).text());
    folder
}

/// The rows as CSV, without the header.
#[track_caller]
fn rows(folder: &Folder, location: &str, sql: &str) -> Vec<String> {
    folder.query(&format!("spark={location}"), sql).rows()
}

#[test]
fn a_backtest_reproduces_runs_that_follow_the_rules() {
    let sql =
        "SELECT app_id, recorded_seconds, simulated_seconds, recorded_executor_seconds, simulated_executor_seconds,
        left(note, 33) FROM spark_backtest()";
    let expected = [
        "cache,45,45,121,121,",
        "dropped,45,45,75,75,",
        "plain,45,45,75,75,",
        "shuffle,45,45,121,121,",
        "tangled,23,23,44,44,",
        "unsized,9,,0,,not simulated: it took every core",
    ];
    assert_eq!(rows(&folder_of_cases(), "logs", sql), expected);
}

#[test]
fn an_application_without_settings_keeps_its_id_and_its_recorded_figures() {
    let (folder, mut log) = (Folder::new(), ramp("bare", Leaves::Nothing));
    ["LogStart", "EnvironmentUpdate"].into_iter().for_each(|name| log.lose(name));
    folder.write("log", log.text());
    let sql = "SELECT app_id, recorded_executor_seconds, simulated_seconds, note FROM spark_backtest()";
    assert_eq!(rows(&folder, "log", sql), ["bare,75,,not simulated: the log lacks its settings"]);
}

#[test]
fn the_simulation_goes_by_the_settings_and_not_by_the_recorded_count() {
    // The same tasks and delays, but the executors are never removed, and five that nothing asked for come at 20 s.
    let (folder, mut log) = (Folder::new(), ramp("padded", Leaves::Nothing));
    (0..3).for_each(|_| log.lose("ExecutorRemoved"));
    (3..8).for_each(|executor| log.add_executor(executor, 20));
    folder.write("log", log.text());
    let sql = "SELECT recorded_executor_seconds, simulated_seconds, simulated_executor_seconds FROM spark_backtest()";
    assert_eq!(rows(&folder, "log", sql), ["246,45,75"]);
}

#[test]
fn executors_that_start_together_on_a_standalone_cluster_slow_each_other_down() {
    // Alone a start-up takes 3 s. Two that are asked for at 21 s, once the first has work, take 6 s each.
    let mut log =
        Log::new("shared", &[&DYNAMIC[..3], &["dynamicAllocation.sustainedSchedulerBacklogTimeout=19s"]].concat());
    let only = stage(0, 0, 3, &[], false);
    log.start_job(0, 1, &[&only]);
    [(0, 5), (1, 27), (2, 27)].into_iter().for_each(|(executor, at)| log.add_executor(executor, at));
    let tasks = [[0, 0, 0, 0, 5, 45], [1, 1, 0, 1, 27, 37], [2, 2, 0, 2, 27, 37]].map(|task| (task, "Success"));
    log.run_stage(&only, [1, 45], "ResultTask", &tasks);
    log.end_job(0, 45);
    let folder = Folder::with_file("log", log.end(45).text());
    let figures = |settings: &str| {
        rows(
            &folder,
            "log",
            &format!("SELECT simulated_seconds, simulated_executor_seconds FROM spark_whatif({settings})"),
        )
    };
    assert_eq!(figures(""), ["45,76"]);
    // The second now starts alone, and is there from 24 s.
    assert_eq!(figures("max_executors => 2"), ["45,61"]);
}

#[test]
fn a_fixed_count_keeps_the_order_of_jobs_and_the_gaps() {
    let sql = "SELECT simulated_seconds, simulated_executor_seconds, backtest_seconds_error, spark_submit
        FROM spark_whatif(executors => 1) WHERE app_id IN ('plain', 'tangled')";
    let expected = [
        // The executor comes at 2 s, the tasks end at 32 s, and the driver goes on for 30 s.
        "62,60,0,spark-submit --conf spark.dynamicAllocation.enabled=false --conf spark.cores.max=1",
        // The short job now waits for the long one, which puts all that follows 4 s later.
        "27,26,0,spark-submit --conf spark.dynamicAllocation.enabled=false --conf spark.executor.instances=1",
    ];
    assert_eq!(rows(&folder_of_cases(), "logs", sql), expected);
}

#[test]
fn a_fixed_count_on_a_standalone_cluster_also_fixes_the_executors_size() {
    let folder =
        Folder::with_file("log", ramp("plain", Leaves::Nothing).text().replace("spark.executor.cores", "spark.other"));
    let line = rows(&folder, "log", "SELECT spark_submit FROM spark_whatif(executors => 2)").concat();
    assert!(line.ends_with("--conf spark.executor.cores=1 --conf spark.cores.max=2"), "{line}");
}

#[test]
fn each_kind_of_data_keeps_an_executor_for_its_own_timeout() {
    let sql = "SELECT app_id, simulated_executor_seconds
        FROM spark_whatif(idle_timeout => '2 seconds', shuffle_timeout => '20 seconds', cached_idle_timeout => '6 seconds')
        WHERE app_id IN ('cache', 'plain', 'shuffle')";
    // Three executors, each for its task of 10 s, its timeout and a removal of 5 s.
    assert_eq!(rows(&folder_of_cases(), "logs", sql), ["cache,63", "plain,51", "shuffle,105"]);
}

#[test]
fn attempts_feed_tasks_and_what_is_unusual_is_audited() {
    let folder = Folder::with_file("log", tangled().text());
    let sql = "SELECT task_id, status, cpu_seconds, memory_gb_seconds, project, job, owner FROM tasks
        WHERE task_id IN ('tangled/0', 'tangled/2', 'tangled/4') ORDER BY task_id;
        SELECT problem, rows FROM source_audit ORDER BY problem";
    let found = rows(&folder, "log", sql).join("\n");
    let expected = [
        "tangled/0,succeeded,10,23.75,etl,nightly,etl",
        "tangled/2,failed,2,4.75,etl,nightly,etl",
        "tangled/4,cancelled,1,2.375,etl,nightly,etl",
        "submitted while another ran\",1",
        "retried stages,1",
        "speculative tasks,1",
    ];
    assert_has(&found, &expected);
}

#[test]
fn every_form_of_a_log_is_read_once() {
    let (folder, text) = (Folder::new(), |id: &str| ramp(id, Leaves::Nothing).text());
    let frames = |text: &str| -> Vec<u8> {
        text.as_bytes().chunks(300).flat_map(|chunk| zstd::encode_all(chunk, 1).unwrap()).collect()
    };
    folder.write("logs/gzip.gz", gzip(text("gzip").as_bytes()));
    folder.write("logs/frames.zstd", frames(&text("frames")));
    let unknown = format!("{{\"Event\":\"org.example.Plan\",\"Timestamp\":\"{}\"}}\n", "x".repeat(2 << 20));
    folder.write("logs/windows", format!("\u{feff}{unknown}{}", text("windows").replace('\n', "\r\n")));
    // More than nine files, so that their order by number is not their order by name.
    for (line, number) in text("rolling").split_inclusive('\n').zip(1..) {
        folder.write(&format!("logs/eventlog_v2_rolling/events_{number}_rolling.zstd"), frames(line));
    }
    folder.write("logs/eventlog_v2_rolling/appstatus_rolling", "");
    folder.write("logs/.gzip.gz.crc", "crc");
    folder.write("logs/gzip.inprogress", text("gzip").split_inclusive('\n').take(11).collect::<String>());
    let outcome = folder.query("spark=logs", COUNTS).succeeded();
    assert_eq!(outcome.stdout, "app_id,tasks\nframes,3\ngzip,3\nrolling,3\nwindows,3\n");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:#?}");
    outcome.said(&["another holds the same application: 1", "gzip.inprogress"]);
}

#[test]
fn a_log_that_is_cut_or_has_lost_events_is_audited() {
    let folder = Folder::new();
    let cut = ramp("cut", Leaves::Nothing).text();
    folder.write("logs/cut.inprogress", &cut[..cut.len() - 20]);
    // As a running application leaves it: flushed, but with its frame still open.
    let mut open = zstd::Encoder::new(Vec::new(), 1).unwrap();
    open.write_all(ramp("open", Leaves::Nothing).text().split_inclusive('\n').take(11).collect::<String>().as_bytes())
        .unwrap();
    open.flush().unwrap();
    folder.write("logs/open.zstd.inprogress", open.get_ref());
    let mut lossy = ramp("lossy", Leaves::Nothing);
    ["TaskStart", "TaskEnd", "TaskEnd", "ExecutorAdded", "JobStart"].into_iter().for_each(|name| lossy.lose(name));
    lossy.0.iter_mut().rfind(|event| event["Event"] == "SparkListenerExecutorRemoved").unwrap()["Timestamp"] = json!(1);
    folder.write("logs/lossy", lossy.text());
    let sql = "SELECT app_id, recorded_seconds, recorded_executor_seconds, simulated_seconds > 0, note IS NOT NULL
        FROM spark_backtest()";
    let outcome = folder.query("spark=logs", sql).succeeded();
    let figures: Vec<&str> = outcome.stdout.lines().skip(1).collect();
    assert_eq!(figures, ["cut,30,75,true,true", "lossy,45,25,true,true", "open,14,28,true,true"]);
    outcome.said(&[
        "cut last lines left out: 2",
        "taken to end at their last event: 2",
        "tasks whose end was lost, kept as running: 1",
        "tasks of finished stages whose events were lost: 1",
        "ExecutorAdded was lost or never came: 1",
        "jobs whose start or end was lost: 1",
        "ends before their start, moved to it: 1",
    ]);
}

#[test]
fn a_removal_counts_even_if_it_is_logged_before_the_arrival() {
    let (folder, mut log) = (Folder::new(), Log::new("swapped", &DYNAMIC));
    log.remove_executor(0, 7);
    log.add_executor(0, 4);
    folder.write("log", log.end(45).text());
    assert_eq!(rows(&folder, "log", "SELECT recorded_executor_seconds FROM spark_backtest()"), ["3"]);
}

#[test]
fn what_cannot_be_read_is_named_and_no_secret_is_kept() {
    let folder = Folder::new();
    let whole = ramp("app", Leaves::Nothing).text();
    let read = |name: &str, content: &[u8], more: &[&str]| {
        folder.write(name, content);
        folder.run(&[&["--source", &format!("spark={name}"), "-c", "SELECT * FROM spark_settings"][..], more].concat())
    };
    read("a.snappy", b"\x82SNAPPY\0\0\0\0\x01", &[]).failed_with(&["a.snappy", "compressed with snappy"]);
    read("b.lzf", b"ZV\x01\0\x10", &[]).failed_with(&["compressed with lzf"]);
    read("c.csv", b"task_id,start_time\n1,2\n", &[]).failed_with(&["c.csv", "not a Spark event log"]);
    read("d", (whole.clone() + &ramp("other", Leaves::Nothing).text()).as_bytes(), &[])
        .failed_with(&["more than one application"]);
    let mut damaged = std::fs::read(in_repository("testdata/exports/spark/fixed.lz4")).unwrap();
    damaged[600] ^= 1;
    read("e.lz4", &damaged, &[]).failed_with(&["e.lz4", "damaged"]);

    let garbled = whole.replacen("\"Job ID\":0", "\"Job ID\":\"hunter2\"", 1);
    let refused = read("f", garbled.as_bytes(), &[]).failed_with(&["f: line 4", "--skip-bad-rows"]);
    let passed = read("f", garbled.as_bytes(), &["--skip-bad-rows"]).succeeded().said(&["can't be read: 1"]);
    assert!(passed.stdout.contains("executorIdleTimeout"), "{passed:#?}");
    assert!(!format!("{refused:?}{passed:?}").contains("hunter2"), "{refused:#?}{passed:#?}");
}

#[test]
fn a_ramp_that_outlasts_the_peak_is_a_finding() {
    let folder = Folder::new();
    for (id, timeout) in [("quick", "2s"), ("slow", "2min")] {
        let setting = format!("\"spark.dynamicAllocation.schedulerBacklogTimeout\":\"{timeout}\",\"spark.master\"");
        folder.write(&format!("logs/{id}"), ramp(id, Leaves::Nothing).text().replace("\"spark.master\"", &setting));
    }
    // From 0 to 3 takes two rises.
    let sql = "SELECT app_id, severity, ramp_seconds, peak_seconds FROM check_spark_ramp()";
    assert_eq!(rows(&folder, "logs", sql), ["slow,warning,240,10"]);
}

#[test]
fn the_report_charts_the_costliest_and_recommends_a_cheaper_line() {
    let folder = Folder::with_file("logs/plain", ramp("plain", Leaves::Nothing).text());
    folder.write("logs/tangled", tangled().text());
    folder.run(&["--source", "spark=logs", "report", "spark", "-o", "spark.html"]).succeeded();
    let page = folder.read("spark.html");
    assert_has(&page, &["are for plain", "<svg", "simulated", "spark-submit --conf"]);
    assert_has(&page, &["core-hours were idle", "price_per_core_hour=PRICE"]);
}

#[test]
fn the_report_opens_with_what_the_demo_would_save() {
    // 8 executors hold the 32 tasks of sessions, so 12 of its 20 go. They have 4 cores, and stay 1,843 s on the mean night.
    let arguments = [
        "--arg",
        "max_slowdown=0.05",
        "--arg",
        "app=sessions",
        "--arg",
        "price_per_core_hour=0.5",
        "--arg",
        "currency=EUR",
    ];
    let printed = Folder::new().run(&[&["--demo=spark", "report", "spark"][..], &arguments].concat()).succeeded();
    assert_has(&printed.stdout, &["Change the settings of sessions. That saves 369 EUR a month, or 60% of the 614"]);
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn outside_logs_match_their_figures_and_backtest_closely() {
    let source = format!("spark={}", in_repository("../shared/data/spark"));
    let printed = Folder::new().run(&["--source", &source, "run", "spark_backtest", "--format", "ndjson"]).succeeded();
    let found = printed.json_rows();
    let expected = [(125.4, 636.0, 0.05), (107.3, 285.8, 0.05), (205.3, 498.4, 0.15)];
    assert_eq!(found.len(), expected.len());
    for (row, (seconds, executor_seconds, tolerance)) in found.iter().zip(expected) {
        for (figure, recorded) in [("seconds", seconds), ("executor_seconds", executor_seconds)] {
            let value = |kind: &str| row[format!("{kind}_{figure}")].as_f64().unwrap();
            assert!((value("recorded") - recorded).abs() < 0.051, "{row}");
            assert!((value("simulated") / recorded - 1.0).abs() < tolerance, "{row}");
        }
    }
}
