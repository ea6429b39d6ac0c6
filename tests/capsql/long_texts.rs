//! A CSV file's long texts, which are copied only when a statement reads them.

use crate::support::Folder;

const HEADER: &str = "inst_id,task_name,task_catalog,start_time,end_time,cost_cpu,settings,operation_text,ds\n";

fn row(id: usize, cost_cpu: &str, node: usize) -> String {
    let settings = format!(r#""{{""SKYNET_ID"":""{node}"",""more"":""{}""}}""#, "x".repeat(60));
    format!("i{id},t,p,2026-03-02 01:00:00,2026-03-02 02:00:00,{cost_cpu},{settings},\"SELECT\n{id}\",20260302\n")
}

#[test]
fn they_belong_to_the_same_rows_in_whatever_order_they_are_asked_for() {
    let folder = Folder::new();
    let rows = [row(1, "lots", 10), row(2, "100", 20), row(3, "100", 30), row(2, "200", 21)];
    folder.write("t.csv", format!("{HEADER}{}", rows.concat()));
    let questions = [
        ("SELECT sum(cpu_seconds) AS n FROM tasks", "n\n3\n"),
        ("SELECT task_id, job FROM tasks ORDER BY 1", "task_id,job\ni2/t,21\ni3/t,30\n"),
        ("SELECT count(*) AS n FROM tasks WHERE job = '21'", "n\n1\n"),
        ("SELECT count(*) AS n FROM tasks_history WHERE operation_text LIKE '%2' AND ds = '20260302'", "n\n2\n"),
    ];
    for order in [[0, 1, 3, 2], [2, 0, 3, 1], [3, 2, 1, 0]] {
        let statements = order.map(|nth| questions[nth].0).join(";");
        let flags = ["--source", "maxcompute=t.csv", "--skip-bad-rows", "--format", "csv", "-c", &statements];
        let outcome = folder.run(&flags).succeeded().said(&["can't be read: 1 ", "ended last: 1 "]);
        assert_eq!(outcome.stdout.replace("\n\n", "\n"), order.map(|nth| questions[nth].1).concat());
    }
}

#[test]
fn a_file_that_has_changed_meanwhile_is_not_mixed_with_its_first_reading() {
    let overwrite = "COPY (SELECT 1 AS n) TO 't.csv'";
    let run = |sql: &str| {
        let folder = Folder::new();
        folder.write("t.csv", format!("{HEADER}{}", row(1, "100", 10)));
        folder.run(&["--source", "maxcompute=t.csv", "--format", "csv", "-c", overwrite, "-c", sql])
    };
    assert!(run("SELECT task_id FROM tasks").succeeded().stdout.ends_with("task_id\ni1/t\n"));
    run("SELECT job FROM tasks").failed_with(&["t.csv: a file has changed", ".reload"]);
}

#[test]
fn a_kind_can_put_off_only_its_own_texts() {
    let folder = Folder::new();
    folder.write("t.csv", "task_id,start_time,end_time\na,2026-03-02,\n");
    let body = "CREATE FUNCTION mine(export TABLE (task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP))
        RETURNS TABLE RETURN (SELECT * FROM export)";
    for name in ["end_time", "script"] {
        folder.write("own/mine.sql", format!("-- feeds: tasks\n-- on demand: {name}\n{body}"));
        let outcome = folder.run(&["--queries", "own", "--source", "mine=t.csv", "-c", "SELECT 1"]);
        outcome.failed_with(&["mine.sql", &format!("names {name}, which is not a VARCHAR column")]);
    }
}
