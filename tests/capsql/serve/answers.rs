//! The port gives the answers that the command line does.

use std::path::Path;

use bytes::BytesMut;
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use futures::future::join_all;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};

use super::{HEADER, Server, eventually, refusal, small_server};
use crate::support::Folder;

#[tokio::test]
async fn the_demo_needs_82_cu_with_or_without_bound_parameters() {
    let server = Server::start(Folder::new(), &["--demo"]);
    let connection = server.connect().await;
    assert_eq!(connection.rows("SELECT rule_cu FROM cu_sizing()").await, "82");

    let one = NaiveTime::from_hms_opt(1, 0, 0).unwrap();
    let cases: [(&str, &[&(dyn ToSql + Sync)]); 3] = [
        ("SELECT rule_cu FROM cu_sizing(tasks, $1, window_end => $2::text, factor => $3)", &[&one, &"06:00", &2.0]),
        ("SELECT required_cu($1, $2)", &[&202.0, &5.0]),
        (
            "SELECT required_cu(daily_core_hours, $1::int) FROM cu_sizing() WHERE days > $2 LIMIT $3",
            &[&5, &0i64, &1i64],
        ),
    ];
    for (sql, values) in cases {
        assert_eq!(connection.client.query_one(sql, values).await.unwrap().get::<_, i64>(0), 82, "{sql}");
    }
}

#[tokio::test]
async fn twenty_clients_at_once_each_get_their_own_answer_and_warnings() {
    let server = small_server(Folder::new(), &[]);
    let ask = async |factor: i64| {
        let mut connection = server.connect().await;
        let sql = "SELECT rule_cu FROM cu_sizing(window_start => $1::text, factor => $2)";
        // From 05:30 the window holds none of the work, which is a warning.
        let (start, floor_cu) = if factor % 2 == 0 { ("01:00", 2) } else { ("05:30", 12) };
        let row = connection.client.query_one(sql, &[&start, &(factor as f64)]).await.unwrap();
        assert_eq!(row.get::<_, i64>(0), floor_cu * factor);
        assert_eq!(connection.notices().contains("window"), factor % 2 == 1);
    };
    join_all((1..=20).map(ask)).await;
}

#[tokio::test]
async fn select_list_subqueries_and_repeated_names_are_answered() {
    let server = small_server(Folder::new(), &[]);
    let connection = server.connect().await;
    let shares = "SELECT task_id, (SELECT sum(cpu_seconds) FROM tasks WHERE project = t.project), \
                  (SELECT count(*) FROM tasks) FROM tasks AS t ORDER BY 1";
    assert_eq!(connection.rows(shares).await, "a|10800|3\nb|10800|3\nc|10800|3");
    // Its first row would be a wrong answer.
    connection.refusal("SELECT (SELECT task_id FROM tasks)").await;

    let repeats = "SELECT 1, 1, project, project, count(*) FROM tasks GROUP BY project ORDER BY count(*), project";
    assert_eq!(connection.rows(repeats).await, "1|1|ads|ads|1\n1|1|web|web|2");
    let prepared = connection.client.prepare(repeats).await.unwrap();
    let names: Vec<&str> = prepared.columns().iter().map(|column| column.name()).collect();
    assert_eq!(names, ["?column?", "?column?", "project", "project", "count"]);
    for (sorted, expected) in [
        ("SELECT project, count(*) FROM tasks GROUP BY 1 ORDER BY count DESC", "web|2\nads|1"),
        ("SELECT count(*) FROM tasks UNION ALL SELECT 1 ORDER BY count", "1\n3"),
        ("SELECT DISTINCT upper(project) FROM tasks ORDER BY upper(project) DESC", "WEB\nADS"),
        ("SELECT 2, task_id FROM tasks ORDER BY 2 DESC", "2|c\n2|b\n2|a"),
    ] {
        assert_eq!(connection.rows(sorted).await, expected, "{sorted}");
    }
    let (_, message) = connection.refusal("SELECT count(*) FROM tasks UNION ALL SELECT 1 ORDER BY total").await;
    assert!(message.ends_with("The columns are count"), "{message}");
    let mixed = connection.client.query("SELECT 1 AS x UNION ALL SELECT 2.5 ORDER BY x", &[]).await.unwrap();
    assert_eq!(mixed.iter().map(|row| row.get(0)).collect::<Vec<f64>>(), [1.0, 2.5]);
}

/// A binary value as it came.
struct Raw(Vec<u8>);

impl FromSql<'_> for Raw {
    fn from_sql(_: &Type, bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes.to_vec()))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[tokio::test]
async fn values_keep_their_meaning_as_text_and_in_binary() {
    let server = small_server(Folder::new(), &["--timezone", "Asia/Kolkata"]);
    let connection = server.connect().await;
    let sql = r#"SELECT start_time, CAST(start_time AS DATE), TIME '01:02:03.5', ['a b', '', NULL, 'q"', 'NULL'],
                        [1.5, 1.0 / 0], CAST('-12345.067' AS DECIMAL(10, 3)), start_time - end_time, {n: [1]}, true,
                        row_number() OVER (), CAST(NULL AS INT)
                 FROM tasks WHERE task_id = 'a'"#;
    let texts = r#"2026-03-02 01:00:00+05:30|2026-03-02|01:02:03.5|{"a b","",NULL,"q\"","NULL"}|{1.5,Infinity}|-12345.067|-01:00:00|{"n":[1]}|t|1|NULL"#;
    assert_eq!(connection.rows(sql).await, texts);

    let row = connection.client.query_one(sql, &[]).await.unwrap();
    let start: DateTime<Utc> = "2026-03-01T19:30:00Z".parse().unwrap();
    assert_eq!(row.get::<_, DateTime<Utc>>(0), start);
    assert_eq!(row.get::<_, NaiveDate>(1), NaiveDate::from_ymd_opt(2026, 3, 2).unwrap());
    assert_eq!(row.get::<_, NaiveTime>(2), NaiveTime::from_hms_milli_opt(1, 2, 3, 500).unwrap());
    assert_eq!(row.get::<_, Vec<Option<&str>>>(3), [Some("a b"), Some(""), None, Some("q\""), Some("NULL")]);
    assert_eq!(row.get::<_, Vec<f64>>(4), [1.5, f64::INFINITY]);
    // Three groups, the first of 10,000s; negative; three decimals; then 1, 2345 and 0670.
    assert_eq!(row.get::<_, Raw>(5).0, [3, 1, 0x4000, 3, 1, 2345, 670].map(u16::to_be_bytes).concat());
    assert_eq!(row.get::<_, Raw>(6).0, [(-3_600_000_000i64).to_be_bytes(), [0; 8]].concat());
    assert_eq!((row.get(8), row.get(9), row.get(10)), (true, 1i64, None::<i32>));

    let later = "SELECT task_id FROM tasks WHERE start_time > $1 AND project = ANY($2::text[])";
    let row = connection.client.query_one(later, &[&start, &vec!["web", "x"]]).await.unwrap();
    assert_eq!(row.get::<_, &str>(0), "b");
}

#[tokio::test]
async fn a_bound_value_is_checked_and_stays_a_value() {
    let server = small_server(Folder::new(), &[]);
    let client = server.connect().await.client;
    let text = "web' OR '1' = '1; $2 \\";
    let sql = "SELECT $1, count(*) FROM tasks WHERE project = $1";
    let row = client.query_one(sql, &[&text]).await.unwrap();
    assert_eq!((row.get(0), row.get(1)), (text, 0i64));

    // The result's columns would depend on the value.
    assert!(refusal(client.prepare("SELECT * FROM cu_sizing(by => $1)").await).1.contains("names columns"));
    let (_, message) = refusal(client.query("SELECT * FROM cu_sizing(factor => $1)", &[&-1.0]).await);
    assert!(message.contains("factor of cu_sizing"), "{message}");
    assert_eq!(refusal(client.query("SELECT * FROM task", &[]).await).0, SqlState::UNDEFINED_TABLE);
    assert_eq!(client.query_one("SELECT $1::int * $1::int", &[&300]).await.unwrap().get::<_, i32>(0), 90_000);
}

#[tokio::test]
async fn a_list_takes_its_type_from_what_it_is_compared_with() {
    let server = small_server(Folder::new(), &[]);
    let client = server.connect().await.client;
    let sql = "SELECT task_id FROM tasks WHERE project = ANY($1) AND cpu_seconds <> ALL($2)";
    let row = client.query_one(sql, &[&vec!["web", "x"], &vec![3600.0]]).await.unwrap();
    assert_eq!(row.get::<_, &str>(0), "b");
    assert!(client.query(sql, &[&Vec::<&str>::new(), &Vec::<f64>::new()]).await.unwrap().is_empty());
    assert!(refusal(client.prepare("SELECT round(1.25, $1)").await).1.contains("$1::bigint"));
}

/// A value in a driver's own spelling.
#[derive(Debug)]
struct Spelt(&'static str);

impl ToSql for Spelt {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

#[tokio::test]
async fn dates_and_times_of_day_are_the_servers_own() {
    let server = small_server(Folder::new(), &["--timezone", "Asia/Shanghai"]);
    let connection = server.connect().await;
    // All three start on March 2 in Shanghai, and on March 1 in UTC.
    let since = "SELECT count(*) FROM tasks WHERE start_time >= $1";
    let row = connection.client.query_typed_one(since, &[(&Spelt("2026-03-02 -05"), Type::DATE)]).await.unwrap();
    assert_eq!(row.get::<_, i64>(0), 3);
    let mixed = "SELECT coalesce(start_time, day), greatest(start_time, day), start_time - day, \
                 start_time BETWEEN day AND day + 1 FROM (SELECT *, DATE '2026-03-02' AS day FROM tasks) \
                 WHERE task_id = 'a'";
    assert_eq!(connection.rows(mixed).await, "2026-03-02 01:00:00+08|2026-03-02 01:00:00+08|01:00:00|t");

    // As JDBC sends it. 6 core-hours in 2 hours take 3 CU.
    let sizing = "SELECT floor_cu FROM cu_sizing(window_end => $1)";
    let row = connection.client.query_one(sizing, &[&Spelt("03:00:00-05")]).await.unwrap();
    assert_eq!(row.get::<_, i64>(0), 3);
}

#[tokio::test]
async fn a_result_can_be_read_in_parts() {
    let server = Server::start(Folder::new(), &[]);
    let mut connection = server.connect().await;
    let script = "BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT * FROM range(5); FETCH FORWARD 2 FROM c";
    assert_eq!(connection.rows(script).await, "0\n1");
    assert_eq!(connection.rows("FETCH c; FETCH ALL IN c; FETCH c; COMMIT").await, "2\n3\n4");
    assert_eq!(connection.refusal("FETCH c").await.0, SqlState::INVALID_CURSOR_NAME);

    let transaction = connection.client.transaction().await.unwrap();
    let portal = transaction.bind("SELECT * FROM range(20000)", &[]).await.unwrap();
    let mut numbers: Vec<i64> = Vec::new();
    for size in [9000, 9000, 2000, 0] {
        let rows = transaction.query_portal(&portal, 9000).await.unwrap();
        assert_eq!(rows.len(), size);
        numbers.extend(rows.iter().map(|row| row.get::<_, i64>(0)));
    }
    assert!(numbers.into_iter().eq(0..20_000));
}

#[tokio::test]
async fn new_files_appear_and_a_bad_one_is_named() {
    let folder = Folder::with_file("queries/one.sql", "SELECT 1");
    let server = small_server(folder, &["--queries", "queries"]);
    let mut connection = server.connect().await;
    let count = connection.client.prepare("SELECT count(*) FROM tasks").await.unwrap();
    let counted = async || connection.client.query_one(&count, &[]).await.map(|row| row.get::<_, i64>(0));
    assert_eq!(counted().await.unwrap(), 3);

    server.folder.write("data/two.csv", [HEADER, "d,2026-03-03 01:00:00,2026-03-03 02:00:00,lots,web\n"].concat());
    eventually("the bad file was noticed", async || counted().await.is_err()).await;
    assert!(refusal(counted().await).1.contains("two.csv"));
    assert_eq!(connection.rows("SELECT 1").await, "1");

    server.folder.write("queries/two.sql", "SELECT 2");
    let rows =
        "d,2026-03-03 01:00:00,2026-03-03 02:00:00,1,web\nbackwards,2026-03-03 02:00:00,2026-03-03 01:00:00,1,web\n";
    server.folder.write("data/two.csv", [HEADER, rows].concat());
    eventually("the mended file was read", async || counted().await.ok() == Some(4)).await;
    assert_eq!(connection.rows("SELECT * FROM two()").await, "2");

    // Each client hears of the row that is left out, and not only the first.
    let mut other = server.connect().await;
    other.rows("SELECT count(*) FROM tasks").await;
    let told = other.notices();
    assert!(told.contains("left out") && connection.notices().contains(&told), "{told}");
}

/// Keeps the file's time of change, as `rsync` and `cp -p` do. At the same size, the server does not load it again.
fn replace_unnoticed(path: &Path, content: impl AsRef<[u8]>) {
    let replacement = path.with_extension("part");
    std::fs::write(&replacement, content).unwrap();
    let modified = path.metadata().unwrap().modified().unwrap();
    std::fs::File::options().write(true).open(&replacement).unwrap().set_modified(modified).unwrap();
    std::fs::rename(replacement, path).unwrap();
}

#[tokio::test]
async fn a_long_text_comes_from_the_same_reading_of_its_file_as_the_rest() {
    let export = "inst_id,task_name,task_catalog,start_time,end_time,cost_cpu,signature\n\
                  i,t,p,2026-03-02 01:00:00,2026-03-02 02:00:00,100,old\n";
    let folder = Folder::new();
    let path = folder.write("t.csv", export);
    let server = Server::start(folder, &["--source", "maxcompute=t.csv"]);
    replace_unnoticed(&path, export.replace("old", "new"));
    assert_eq!(server.connect().await.rows("SELECT job FROM tasks").await, "old");
}

#[tokio::test]
async fn a_file_with_duplicates_is_still_read_when_its_copy_takes_its_place() {
    let folder = Folder::new();
    let tasks = "SELECT concat('t', value % 2) AS task_id, TIMESTAMP '2026-03-02' AS start_time,
        add_seconds('2026-03-02', value) AS end_time, value AS cpu_seconds FROM range(3)";
    folder.write_result("t.parquet", tasks);
    let server = Server::start(folder, &["--source", "tasks=t.parquet"]);
    let path = server.folder.path().join("t.parquet");
    replace_unnoticed(&path, std::fs::read(&path).unwrap());
    assert_eq!(server.connect().await.rows("SELECT task_id, cpu_seconds FROM tasks ORDER BY 1").await, "t0|2\nt1|1");
}
