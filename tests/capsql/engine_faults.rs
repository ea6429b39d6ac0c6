//! The faults of a plain DataFusion session that capsql works round. When one of these fails after an upgrade, the workaround
//! that docs/architecture.md lists for it can go.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryPool};
use datafusion::prelude::{SessionConfig, SessionContext, col};
use object_store::http::HttpBuilder;
use object_store::{ClientOptions, ObjectStoreExt};

use crate::support::{Folder, in_repository};

/// The rows of the last statement, a line each.
async fn try_rows(script: &str) -> Result<String> {
    let mut config = SessionConfig::new().with_target_partitions(1);
    config.options_mut().execution.time_zone = Some("+08:00".to_owned());
    let (session, mut batches) = (SessionContext::new_with_config(config), Vec::new());
    for sql in script.split(';') {
        batches = session.sql(sql).await?.collect().await?;
    }
    let mut lines = Vec::new();
    for (batch, row) in batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row))) {
        let cells = batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap());
        lines.push(cells.collect::<Vec<_>>().join(","));
    }
    Ok(lines.join("\n"))
}

async fn rows(script: &str) -> String {
    try_rows(script).await.unwrap()
}

async fn fails_with(script: &str, words: &str) {
    let error = try_rows(script).await.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[tokio::test]
async fn table_functions_take_neither_tables_nor_named_arguments() {
    assert_eq!(rows("SELECT * FROM range(1)").await, "0");
    assert!(try_rows("SELECT * FROM range(stop => 1)").await.is_err());
    assert!(try_rows("CREATE TABLE t AS SELECT 1; SELECT * FROM range(t)").await.is_err());
}

#[tokio::test]
async fn a_condition_sees_rows_that_a_join_would_have_dropped() {
    let sql = "SELECT * FROM range(3) AS a JOIN range(1, 3) AS b USING (value) WHERE 1 / a.value > 0";
    fails_with(sql, "Divide by zero").await;
}

#[tokio::test]
async fn a_group_is_taken_to_be_unique_after_unnest() {
    let unnested = "SELECT value, unnest(items) FROM (SELECT value, array_agg(n) AS items FROM range(1), (VALUES (1), (2)) AS v(n) GROUP BY value)";
    assert_eq!(rows(&format!("SELECT DISTINCT value FROM ({unnested})")).await, "0\n0");
}

#[tokio::test]
async fn a_cte_is_computed_each_time_that_it_is_named() {
    assert_eq!(rows("WITH t AS (SELECT random() AS r) SELECT a.r = b.r FROM t AS a, t AS b").await, "false");
}

#[tokio::test]
async fn a_union_claims_the_types_of_its_first_branch() {
    let union = SessionContext::new().sql("SELECT 1 AS x UNION ALL SELECT 2.5").await.unwrap();
    assert!(union.schema().field(0).data_type().is_integer());
}

#[tokio::test]
async fn a_check_beside_an_empty_relation_is_dropped() {
    let sql = "SELECT * FROM (SELECT * FROM range(1) WHERE 1 / value > 0), (SELECT 1 WHERE false)";
    assert_eq!(rows(sql).await, "");
}

#[tokio::test]
async fn a_filter_on_a_label_leaves_the_row_of_a_total() {
    let sql = "SELECT * FROM (SELECT 'a' AS label, count(*) FROM (SELECT * FROM range(3) WHERE random() < 2)) WHERE label = 'b'";
    assert_eq!(rows(sql).await, "a,0");
}

#[tokio::test]
async fn a_timestamp_has_no_zone() {
    let sql = "SELECT arrow_typeof(CAST('2026-03-02 01:00:00' AS TIMESTAMP)) LIKE '%+08:00%'";
    assert_eq!(rows(sql).await, "false");
}

#[tokio::test]
async fn a_cast_to_a_time_of_day_skips_row_groups() {
    let folder = Folder::new();
    let file = folder.path().join("t.parquet").display().to_string();
    let times = "VALUES (TIMESTAMP '2026-03-02 01:00:00'), (TIMESTAMP '2026-03-02 12:00:00'), (TIMESTAMP '2026-03-03 02:00:00')";
    let script = format!(
        "COPY ({times}) TO '{file}'; CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{file}';
         SELECT count(*) FROM t WHERE CAST(column1 AS TIME) > TIME '11:00'"
    );
    assert_eq!(rows(&script).await, "0");
}

#[tokio::test]
async fn a_subquery_loses_its_order() {
    assert_eq!(rows("SELECT * FROM (SELECT * FROM range(2) ORDER BY value DESC)").await, "0\n1");
}

#[tokio::test]
async fn a_listing_skips_subfolders() {
    let folder = Folder::new();
    folder.write("t/a.csv", "x\n1\n");
    folder.write("t/more/b.csv", "x\n2\n");
    let location = folder.path().join("t").display().to_string();
    let script = format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{location}/'; SELECT sum(x) FROM t");
    assert_eq!(rows(&script).await, "1");
}

#[tokio::test]
async fn the_planners_disagree_on_a_case_over_a_constant_null() {
    let cases = "SELECT CASE WHEN value > n THEN n ELSE value END AS x FROM (SELECT value, CAST(NULL AS BIGINT) AS n FROM range(3))";
    fails_with(&format!("SELECT x FROM ({cases}) GROUP BY x"), "nullability").await;
}

#[tokio::test]
async fn a_limit_in_an_ordered_aggregate_fails() {
    let counted = "SELECT a, count(*) OVER (ORDER BY a) AS n FROM (VALUES ('a'), ('b')) AS t(a)";
    fails_with(&format!("SELECT DISTINCT a FROM ({counted}) WHERE n > 0 LIMIT 1"), "Ordering direction").await;
}

#[tokio::test]
async fn a_filter_on_a_field_makes_its_struct_ambiguous() {
    let (session, folder) = (SessionContext::new(), Folder::new());
    let file = folder.path().join("t.parquet").display().to_string();
    rows(&format!("COPY (SELECT {{a: 1}} AS s) TO '{file}'")).await;
    session.register_parquet("files", &file, Default::default()).await.unwrap();
    let renamed = session.table("files").await.unwrap().select([col("s").alias("s")]).unwrap();
    session.register_table("t", renamed.into_view()).unwrap();
    let error = session.sql("SELECT s['a'] FROM t WHERE s['a'] > 0").await.unwrap().collect().await.unwrap_err();
    assert!(error.to_string().contains("ambiguous"), "{error}");
}

#[test]
fn a_sort_can_take_the_whole_fair_pool() {
    let pool: Arc<dyn MemoryPool> = Arc::new(FairSpillPool::new(100));
    let sort = MemoryConsumer::new("sort").with_can_spill(true).register(&pool);
    sort.try_grow(100).unwrap();
    assert!(MemoryConsumer::new("its merge").register(&pool).try_grow(1).is_err());
}

#[tokio::test]
async fn an_aggregate_spills_no_part_of_a_group() {
    let sql = "SELECT cardinality(array_agg(value)) FROM range(500000) GROUP BY value < 0";
    fails_with(&format!("SET datafusion.runtime.memory_limit = '1M'; {sql}"), "Resources exhausted").await;
}

#[tokio::test]
async fn one_scan_needs_one_schema() {
    let folder = Folder::new();
    let at = folder.path().display();
    let files = format!("COPY (SELECT 1 AS x) TO '{at}/a.parquet'; COPY (SELECT 1.5 AS x) TO '{at}/b.parquet'");
    fails_with(&format!("{files}; CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{at}/'"), "merge schema").await;
}

#[tokio::test]
async fn an_embedded_schema_takes_the_zone_from_int96_times() {
    let file = in_repository("testdata/exports/forms/int96_with_arrow_schema.parquet");
    let script = format!(
        "SET datafusion.execution.parquet.skip_metadata = false; CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{file}';
         SELECT DISTINCT arrow_typeof(start_time) LIKE '%UTC%' FROM t"
    );
    let script = format!("SET datafusion.execution.parquet.coerce_int96_tz = 'UTC'; {script}");
    assert_eq!(rows(&format!("SET datafusion.execution.parquet.coerce_int96 = 'us'; {script}")).await, "false");
}

#[tokio::test]
async fn the_http_store_refuses_an_answer_of_unstated_length() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let store = HttpBuilder::new().with_url(format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nx\n1\n").unwrap();
    });
    let store = store.with_client_options(ClientOptions::new().with_allow_http(true)).build().unwrap();
    let error = store.get(&"t.csv".into()).await.unwrap_err().to_string();
    assert!(error.contains("Content-Length"), "{error}");
}

#[tokio::test]
async fn intervals_are_compared_field_by_field() {
    assert_eq!(rows("SELECT INTERVAL '48 hours' > INTERVAL '1 day'").await, "false");
}

#[tokio::test]
async fn the_sort_below_an_inner_offset_is_dropped() {
    let sql = "SELECT sum(w) FROM (SELECT value AS v, value + 0 AS w FROM range(10) ORDER BY v DESC OFFSET 3) AS rest";
    assert_eq!(rows(sql).await, "42");
    assert_eq!(Folder::new().csv(&["-c", sql]), "sum(rest.w)\n21\n");
}

#[tokio::test]
async fn a_nested_loop_join_without_memory_runs_its_input_again() {
    let sql = "SELECT count(*) FROM (SELECT value * value AS a FROM range(400000) WHERE value % 7 > 0) JOIN range(800000) ON a + value < 0";
    let settings = "SET datafusion.execution.target_partitions = 2; SET datafusion.runtime.memory_limit = '1M'";
    let outcome = tokio::spawn(async move { try_rows(&format!("{settings}; {sql}")).await }).await;
    assert!(format!("{outcome:?}").contains("partition not used yet"), "{outcome:?}");
    Folder::new()
        .run(&["--threads", "2", "--memory-limit", "1M", "-c", sql])
        .failed_with(&["--memory-limit", "a join"]);
}
