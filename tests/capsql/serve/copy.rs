//! `COPY ... TO STDOUT`, which psql's `\copy` and the ADBC driver send.

use std::path::Path;
use std::process::Command;

use futures::TryStreamExt;
use tokio_postgres::Error;
use tokio_postgres::binary_copy::BinaryCopyOutStream;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::{Connection, Server, refusal, small_server};
use crate::support::{Folder, Outcome};

async fn copied(connection: &Connection, sql: &str) -> Result<Vec<u8>, Error> {
    let messages: Vec<bytes::Bytes> = connection.client.copy_out(sql).await?.try_collect().await?;
    Ok(messages.concat())
}

#[tokio::test]
async fn text_and_csv_keep_null_apart_from_every_value() {
    let server = small_server(Folder::new(), &[]);
    let connection = server.connect().await;
    let odd = r#"(SELECT 'a,"b"' AS x, '' AS y, NULL AS z, 'c\' || chr(9) || chr(10) AS "w,")"#;
    let two = "(SELECT task_id, 1 AS one FROM tasks WHERE project = 'web' ORDER BY 1)";
    for (source, options, expected) in [
        (odd, "", "a,\"b\"\t\t\\N\tc\\\\\\t\\n\n"),
        (odd, "(DELIMITER ',', NULL 'none')", "a\\,\"b\",,none,c\\\\\\t\\n\n"),
        (odd, "(FORMAT csv, HEADER)", "x,y,z,\"w,\"\n\"a,\"\"b\"\"\",\"\",,\"c\\\t\n\"\n"),
        (odd, "WITH CSV DELIMITER AS ';' NULL AS '-' QUOTE AS '|'", "a,\"b\";;-;|c\\\t\n|\n"),
        (two, "csv header", "task_id,one\na,1\nb,1\n"),
        (two, r"(FORMAT 'csv', HEADER false, DELIMITER E'\t', FORCE_QUOTE *)", "\"a\"\t\"1\"\n\"b\"\t\"1\"\n"),
        ("(SELECT 1 AS one WHERE false)", "(HEADER true)", "one\n"),
    ] {
        let sql = format!("COPY {source} TO STDOUT {options}");
        assert_eq!(String::from_utf8(copied(&connection, &sql).await.unwrap()).unwrap(), expected, "{sql}");
    }
    let table = copied(&connection, "COPY public.tasks (project, \"task_id\") TO STDOUT").await.unwrap();
    let mut lines: Vec<&str> = std::str::from_utf8(&table).unwrap().lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["ads\tc", "web\ta", "web\tb"]);
}

#[tokio::test]
async fn the_binary_format_has_one_header_for_any_number_of_rows() {
    let server = Server::start(Folder::new(), &[]);
    let connection = server.connect().await;
    let header = b"PGCOPY\n\xff\r\n\0".iter().copied().chain([0; 8]);
    let none = copied(&connection, "COPY (SELECT 1 WHERE false) TO STDOUT (FORMAT binary)").await.unwrap();
    assert_eq!(none, header.chain([0xff, 0xff]).collect::<Vec<u8>>());

    // These rows come in several batches.
    let sql = "COPY (SELECT value, NULL::VARCHAR AS nothing FROM range(20000)) TO STDOUT BINARY";
    let stream = BinaryCopyOutStream::new(connection.client.copy_out(sql).await.unwrap(), &[Type::INT8, Type::TEXT]);
    let rows: Vec<_> = stream.try_collect().await.unwrap();
    assert_eq!(rows.iter().map(|row| row.get::<i64>(0)).sum::<i64>(), 19_999 * 20_000 / 2);
    assert!(rows.len() == 20_000 && rows.iter().all(|row| row.get::<Option<&str>>(1).is_none()));
}

#[tokio::test]
async fn a_copy_has_the_rules_and_the_time_limit_of_a_query() {
    let server = small_server(Folder::new(), &[]);
    let connection = server.connect().await;
    for (sql, code) in [
        ("COPY tasks TO 'stdout'", SqlState::READ_ONLY_SQL_TRANSACTION),
        ("COPY tasks TO PROGRAM 'true'", SqlState::READ_ONLY_SQL_TRANSACTION),
        ("COPY tasks FROM 'data/one.csv'", SqlState::READ_ONLY_SQL_TRANSACTION),
        ("COPY (DELETE FROM tasks) TO STDOUT", SqlState::READ_ONLY_SQL_TRANSACTION),
        ("COPY (SELECT 1 AS x INTO made) TO STDOUT", SqlState::READ_ONLY_SQL_TRANSACTION),
        ("COPY (COPY tasks TO 'out.csv') TO STDOUT", SqlState::READ_ONLY_SQL_TRANSACTION),
        ("COPY 'data/one.csv' TO STDOUT", SqlState::SYNTAX_ERROR),
        ("COPY taks TO STDOUT", SqlState::UNDEFINED_TABLE),
        ("COPY tasks TO STDOUT (COLOUR 'red')", SqlState::SYNTAX_ERROR),
        ("COPY tasks TO STDOUT (FORMAT parquet)", SqlState::INVALID_PARAMETER_VALUE),
        ("COPY tasks TO STDOUT (FORMAT binary, HEADER)", SqlState::INVALID_PARAMETER_VALUE),
        ("COPY tasks TO STDOUT (FORMAT csv, DELIMITER '\"')", SqlState::INVALID_PARAMETER_VALUE),
    ] {
        assert_eq!(refusal(copied(&connection, sql).await).0, code, "{sql}");
    }
    connection.rows("SET statement_timeout = 300").await;
    let endless = "COPY (SELECT count(*) FROM range(1000000000000000) WHERE value % 7 = 3) TO STDOUT";
    assert_eq!(refusal(copied(&connection, endless).await).0, SqlState::QUERY_CANCELED);
    assert_eq!(connection.rows("RESET ALL; SELECT count(*) FROM tasks").await, "3");
}

#[tokio::test]
async fn adbc_learns_which_types_have_a_binary_form() {
    let server = Server::start(Folder::new(), &[]);
    let asked = "SELECT typname, typreceive FROM pg_catalog.pg_type WHERE (typreceive != 0 OR typsend != 0) \
                 AND typreceive::TEXT != 'array_recv' AND typname IN ('aclitem', 'int8', '_int8')";
    assert_eq!(server.connect().await.rows(asked).await, "int8|int8recv");
}

#[test]
#[ignore = "needs psql, in the folder that CAPSQL_TEST_POSTGRES names"]
fn psql_copies_the_tasks_of_the_demo_to_a_file() {
    let programs = std::env::var("CAPSQL_TEST_POSTGRES").expect("set CAPSQL_TEST_POSTGRES to PostgreSQL's bin folder");
    let (server, folder) = (Server::start(Folder::new(), &["--demo"]), Folder::new());
    let psql = |command: &str| {
        let mut psql = Command::new(Path::new(&programs).join("psql"));
        let address = format!("host=127.0.0.1 port={} user=anyone", server.port);
        psql.env_clear().current_dir(folder.path());
        Outcome::of(psql.args(["--no-psqlrc", "--no-align", "--tuples-only", "-c", command, &address]))
    };
    let count: usize = psql("SELECT count(*) FROM tasks").succeeded().stdout.trim().parse().unwrap();
    assert_eq!(psql(r"\copy tasks to 'tasks.csv' csv header").succeeded().stdout, format!("COPY {count}\n"));
    let written = folder.read("tasks.csv");
    assert!(written.starts_with("task_id,start_time,end_time,"));
    assert_eq!(csv::Reader::from_reader(written.as_bytes()).into_records().map(Result::unwrap).count(), count);

    assert_eq!(psql(r"\copy (SELECT 6 * 7, NULL) to stdout").succeeded().stdout, "42\t\\N\n");
    psql(r"\copy tasks from 'tasks.csv' csv header").said(&["read-only"]);
}
