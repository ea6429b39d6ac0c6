//! What a client can't do: write, read other files, affect others, or hold the server up.

use tokio_postgres::NoTls;
use tokio_postgres::error::SqlState;

use super::{Server, eventually, refusal, small_server};
use crate::support::Folder;

/// It would take days.
const ENDLESS: &str = "SELECT count(*) FROM range(1000000000000000) WHERE value % 7 = 3";

#[tokio::test]
async fn nothing_is_written_and_no_other_file_is_read() {
    let server = small_server(Folder::new(), &[]);
    let connection = server.connect().await;
    let other = server.folder.write("other.csv", "word\nprivate\n");
    for sql in [
        "COPY tasks TO 'out.csv'",
        "/* first */ copy (SELECT 1) TO 'out.csv'",
        "COPY tasks FROM STDIN",
        "EXPLAIN ANALYZE COPY tasks TO 'out.csv'",
        "CREATE EXTERNAL TABLE made STORED AS CSV LOCATION 'other.csv'",
        "EXPLAIN CREATE EXTERNAL TABLE made STORED AS CSV LOCATION 'other.csv'",
        "CREATE TABLE made AS SELECT 1",
        "CREATE VIEW made AS SELECT 1",
        "CREATE FUNCTION made() RETURNS TABLE RETURN (SELECT 1)",
        "SELECT 1 AS x INTO made",
        "DROP TABLE tasks",
        "DROP FUNCTION cu_sizing",
        "INSERT INTO tasks SELECT * FROM tasks",
        "WITH x AS (SELECT 1) INSERT INTO tasks SELECT * FROM tasks",
        "UPDATE tasks SET project = 'x'",
        "DELETE FROM tasks",
        "DECLARE c CURSOR FOR COPY tasks TO 'out.csv'",
    ] {
        assert_eq!(connection.refusal(sql).await.0, SqlState::READ_ONLY_SQL_TRANSACTION, "{sql}");
        assert_eq!(refusal(connection.client.execute(sql, &[]).await).0, SqlState::READ_ONLY_SQL_TRANSACTION, "{sql}");
    }
    connection.refusal("SELECT 1; DROP TABLE tasks").await;
    for table in ["made", "'other.csv'", &format!("\"{}\"", other.display())] {
        assert_eq!(connection.refusal(&format!("SELECT * FROM {table}")).await.0, SqlState::UNDEFINED_TABLE);
    }
    assert!(!server.folder.path().join("out.csv").exists());
    assert_eq!(connection.rows("SELECT count(*) FROM tasks").await, "3");
}

#[tokio::test]
async fn a_setting_belongs_to_one_connection() {
    let server = small_server(Folder::new(), &["--timezone", "Asia/Shanghai", "--statement-timeout", "10 minutes"]);
    let (mut one, other) = (server.connect().await, server.connect().await);
    one.rows("SET application_name = 'Mine'; SET statement_timeout TO '9min'; SET DateStyle = ISO").await;
    assert_eq!(one.notices(), "");
    let shown = "SHOW application_name; SELECT current_setting('statement_timeout')";
    assert_eq!(one.rows(shown).await, "Mine\n540000ms");
    assert_eq!(other.rows(shown).await, "\n600000ms");

    one.rows("BEGIN READ ONLY; SAVEPOINT s; SET LOCAL application_name = 'brief'; RELEASE s").await;
    assert_eq!(one.rows("SHOW application_name; COMMIT; SHOW application_name").await, "brief\nMine");
    assert_eq!(one.rows("SET statement_timeout = '1h'; SHOW statement_timeout").await, "600000ms");
    assert_eq!(one.rows("SET TIME ZONE 'UTC'; SHOW TIME ZONE").await, "Asia/Shanghai");
    assert!(one.notices().contains("timezone stays Asia/Shanghai"));
    for name in ["datafusion.execution.time_zone", "datafusion.runtime.memory_limit"] {
        assert_eq!(one.refusal(&format!("SET {name} = '1'")).await.0, SqlState::INSUFFICIENT_PRIVILEGE);
    }
    assert_eq!(one.rows(&format!("DISCARD ALL; {shown}")).await, "\n600000ms");
}

#[tokio::test]
async fn a_statement_ends_at_the_time_limit() {
    let folder = Folder::with_file("capsql.toml", "[serve]\nstatement_timeout = '300 milliseconds'\n");
    let server = Server::start(folder, &[]);
    let connection = server.connect().await;
    let (code, message) = connection.refusal(&format!("SET statement_timeout = 0; {ENDLESS}")).await;
    assert!(code == SqlState::QUERY_CANCELED && message.contains("0.3 s"), "{message}");
    let (_, message) = connection.refusal(&format!("SET statement_timeout = 100; {ENDLESS}")).await;
    assert!(message.contains("0.1 s"), "{message}");
}

#[tokio::test]
async fn a_statement_that_is_too_large_fails_alone() {
    let server = Server::start(Folder::new(), &["--memory-limit", "16M"]);
    let connection = server.connect().await;
    let hungry = "SELECT cardinality(array_agg(value)) FROM range(100000000)";
    assert_eq!(connection.refusal(hungry).await.0, SqlState::OUT_OF_MEMORY);
    // Each is of 40 MB or more.
    for value in [
        "range(5000000)",
        "unnest(generate_series(5000000, 0, -1))",
        "range(TIMESTAMP '2026-01-01 00:00:00', TIMESTAMP '2026-04-01 00:00:00', INTERVAL '1 second')",
        "repeat('word', 10000000)",
        "lpad('x', 40000000)",
        "list_repeat(1, 5000000)",
        "array_resize([1], 5000000)",
        "range(value) FROM range(5000)",
    ] {
        assert_eq!(connection.refusal(&format!("SELECT {value}")).await.0, SqlState::OUT_OF_MEMORY, "{value}");
    }
    let small = "SELECT range(3), range(9, 0), range(NULL), repeat('ab', 2), rpad('a', 2, '-'), \
                 generate_series(DATE '2026-01-01', DATE '2026-02-01', INTERVAL '1 month')";
    assert_eq!(connection.rows(small).await, "{0,1,2}|{}|NULL|abab|a-|{2026-01-01,2026-02-01}");
    for (part, times) in [(" + 1", 200_000), (" + 1", 9000), (" UNION SELECT 1", 600)] {
        let long = format!("SELECT 1{}", part.repeat(times));
        assert_eq!(connection.refusal(&long).await.0, SqlState::STATEMENT_TOO_COMPLEX);
    }
    assert_eq!(connection.rows("SELECT cardinality(array_agg(value)) FROM range(1000)").await, "1000");
}

#[tokio::test]
async fn a_cancel_request_stops_the_statement_even_on_a_full_server() {
    let server = Server::start(Folder::new(), &["--max-connections", "1"]);
    let connection = server.connect().await;
    assert_eq!(refusal(server.config().connect(NoTls).await.map(drop)).0, SqlState::TOO_MANY_CONNECTIONS);
    // One that comes before the statement has begun is rightly ignored.
    let cancelling = eventually("the statement was cancelled", async || {
        connection.client.cancel_token().cancel_query(NoTls).await.unwrap();
        false
    });
    tokio::select! {
        (code, _) = connection.refusal(ENDLESS) => assert_eq!(code, SqlState::QUERY_CANCELED),
        () = cancelling => {}
    }
    eventually("the connection went on", async || connection.client.simple_query("SELECT 1").await.is_ok()).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_client_that_vanishes_frees_its_query_and_its_seat() {
    let server = Server::start(Folder::new(), &["--max-connections", "1"]);
    let cpu_ticks = || {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", server.process.0.id())).unwrap();
        status.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>()
    };
    let (connection, at_rest) = (server.connect().await, cpu_ticks());
    tokio::select! {
        rows = connection.rows(ENDLESS) => panic!("it ended, with {rows}"),
        () = eventually("the query ran", async || cpu_ticks() > at_rest + 50) => connection.task.abort(),
    }
    eventually("the server came to rest", async || {
        let before = cpu_ticks();
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        cpu_ticks() == before
    })
    .await;
    assert_eq!(server.connect().await.rows("SELECT 1").await, "1");
}

#[cfg(unix)]
#[test]
fn a_signal_stops_the_server_and_its_temporary_files_go() {
    for signal in ["TERM", "INT"] {
        let mut server = small_server(Folder::new(), &[]);
        let entries = || server.folder.path().read_dir().unwrap().count();
        assert_eq!(entries(), 2);
        crate::support::send_signal(&server.process.0, signal);
        assert_eq!(server.process.0.wait().unwrap().code(), Some(0));
        assert_eq!(entries(), 1);
    }
}
