//! A client has the everyday functions, but can't name a file.

use super::small_server;
use crate::support::{Folder, assert_has};

#[tokio::test]
async fn a_client_reads_no_file_by_any_way() {
    let folder = Folder::with_file("private.csv", "word\nhidden\n");
    let saved = |name: &str, parameters: &str, source: &str| {
        let sql = format!("CREATE FUNCTION {name}({parameters}) RETURNS TABLE RETURN (SELECT * FROM {source})");
        folder.write(&format!("queries/{name}.sql"), sql);
    };
    saved("by_path", "path VARCHAR", "read_csv($path)");
    saved("passed_on", "items TABLE (word VARCHAR)", "items");
    // The same call works for the user, so the refusals below are not for a wrong path.
    let as_argument = "SELECT * FROM passed_on(read_csv('private.csv'))";
    assert_eq!(folder.csv(&["--queries", "queries", "-c", as_argument]), "word\nhidden\n");

    let server = small_server(folder, &["--queries", "queries"]);
    let connection = server.connect().await;
    for sql in [
        "SELECT * FROM read_csv('private.csv')",
        "SELECT * FROM read_json('private.csv', header = true)",
        "EXPLAIN SELECT * FROM read_parquet('private.csv')",
        "SELECT * FROM by_path('private.csv')",
        as_argument,
    ] {
        assert_has(&connection.refusal(sql).await.1, &["reads files only in a statement that you run yourself"]);
    }
    for sql in [
        "SELECT * FROM 'private.csv'",
        "SELECT * FROM passed_on('private.csv')",
        "SUMMARIZE 'private.csv'",
        "SELECT * FROM (PIVOT 'private.csv' ON word)",
    ] {
        assert!(!connection.refusal(sql).await.1.contains("hidden"), "{sql}");
    }

    let everyday = "SELECT project, count_if(hour(start_time) = 1), arg_max(task_id, cpu_seconds) FROM tasks \
                    GROUP BY ALL ORDER BY ALL";
    assert_eq!(connection.rows(everyday).await, "ads|0|c\nweb|2|b");
}
