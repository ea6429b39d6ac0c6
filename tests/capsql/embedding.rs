//! The example of `capsql-udfs` in a plain DataFusion session.

#[allow(dead_code)]
#[path = "../../udfs/examples/embed.rs"]
mod example;

use datafusion::arrow::util::display::array_value_to_string;
use datafusion::prelude::{DataFrame, ParquetReadOptions, SessionConfig, SessionContext};

use crate::support::Folder;

#[tokio::test]
async fn one_call_adds_the_functions_to_a_plain_session() {
    let (sizing, warnings) = example::size().await.unwrap();
    let batches = sizing.collect().await.unwrap();
    let batch = batches.iter().find(|batch| batch.num_rows() == 1).unwrap();
    let row: Vec<String> = batch.columns().iter().map(|column| array_value_to_string(column, 0).unwrap()).collect();
    // 202 core-hours in 5 hours take 41 CU, and the rule doubles that.
    assert_eq!(row, ["202.0", "1.0", "82"]);
    assert!(matches!(&warnings[..], [only] if only.ends_with(": 1")), "{warnings:?}");
}

/// The binary corrects some of the engine's ways with times, and no function may depend on that.
#[tokio::test]
async fn a_plain_session_gives_the_answers_of_the_binary() {
    const ZONE: &str = "Asia/Kolkata";
    let folder = Folder::with_file(
        "tasks.csv",
        "task_id,start_time,end_time,cpu_seconds,project,job\n\
         a,2026-03-02 01:00:00,2026-03-02 02:00:00,360000,web,load\n\
         b,2026-03-02 23:30:00,2026-03-03 00:30:00,72000,web,score\n\
         c,2026-03-03 04:00:00,2026-03-03 05:00:00,180000,ads,bill\n",
    );
    let path = |name: &str| folder.path().join(name).display().to_string();
    let export = |sql: &str, name: &str| {
        folder.run(&["--timezone", ZONE, "--source", "tasks=tasks.csv", "-c", sql, "-o", name]).succeeded();
    };
    export("SELECT * FROM tasks", "tasks.parquet");
    let session = SessionContext::new_with_config(SessionConfig::new().set_str("datafusion.execution.time_zone", ZONE));
    let _warnings = capsql_udfs::register_all(&session).unwrap();
    session.register_parquet("tasks", path("tasks.parquet"), ParquetReadOptions::default()).await.unwrap();

    let calls = [
        "cu_sizing(by => [project])",
        "load_profile(step => '1 day', since => '2026-03-02 01:30')",
        "stagger_profile(step => '6 hours')",
        "recommend_quotas(total_cu => 100)",
        "replay(total_cu => 50)",
        "min_capacity(with_deadlines())",
        "schedule(job_nodes(), capacity => 1)",
    ];
    for (number, call) in calls.into_iter().enumerate() {
        let (sql, name) = (format!("SELECT * FROM {call}"), format!("{number}.parquet"));
        export(&sql, &name);
        let expected =
            sorted_rows(session.read_parquet(path(&name), ParquetReadOptions::default()).await.unwrap()).await;
        assert!(!expected.is_empty(), "{call}");
        assert_eq!(sorted_rows(session.sql(&sql).await.expect(call)).await, expected, "{call}");
    }
}

async fn sorted_rows(result: DataFrame) -> Vec<Vec<String>> {
    let mut rows: Vec<Vec<String>> = Vec::new();
    for batch in result.collect().await.unwrap() {
        let cells = |row| batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()).collect();
        rows.extend((0..batch.num_rows()).map(cells));
    }
    rows.sort();
    rows
}
