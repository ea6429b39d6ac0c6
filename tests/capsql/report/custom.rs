//! An analyst's own report: its parameters, its blocks, and the errors for mistakes in it.

use std::fs;

use super::{own, project_with};
use crate::docs::blocks;
use crate::support::{assert_has, in_repository};

#[test]
fn the_manuals_report_runs_with_its_parameters() {
    let manual = fs::read_to_string(in_repository("docs/reports.md")).unwrap();
    let folder = project_with(&blocks(&manual, "markdown")[0]);
    let task = |id: &str, rest: &str| format!("{id},2026-03-02 01:00:00,2026-03-02 02:00:00,{rest}\n");
    let rows = [task("1", "7200,ann,SQL"), task("2", "3600,bo,SQL"), task("3", "36000,bo,LOT")].concat();
    folder.write("tasks.csv", format!("task_id,start_time,end_time,cpu_seconds,owner,task_type\n{rows}"));
    folder.write("queries/reports/broken.md", "```sql\nSELECT FROM WHERE (\n```\n");

    let report = own(&folder, &["--arg", "top_n=1"]).succeeded().stdout;
    assert_has(
        &report,
        &["# Work by owner", "**Core-hours of SQL tasks**", "| 2026-03-02 | 2 | 1 |", "| ann | 2 |\n\n"],
    );
    assert_has(
        &own(&folder, &["--arg", "kind=x' OR '1'='1"]).succeeded().stdout,
        &["Nobody ran a task of the type x'"],
    );
    own(&folder, &["--arg", "top_n=0"]).failed_with(&["top_n"]);
    own(&folder, &["--arg", "topn=1"]).failed_with(&["no parameter topn", "Did you mean top_n?"]);
    assert_has(&folder.csv(&["list", "--tag", "report"]), &["capacity", "Work by owner", "broken.md, line 1"]);
}

#[test]
fn a_block_is_skipped_with_what_it_reads_and_another_may_stand_in() {
    let folder = project_with(
        "```sql parameters\ncap DOUBLE DEFAULT NULL\n```\n
```sql\n-- name: plan\n-- needs: $cap\n-- show: none\nSELECT $cap AS cu\n```\n
## First\n\n```sql\nSELECT cu + 1 AS more FROM plan\n```\n
```sql\n-- name: plan\n-- unless: $cap\n-- show: none\nSELECT 7 AS cu\n```\n
## Second\n\n```sql\nSELECT cu + 2 AS most FROM plan\n```\n",
    );
    assert_has(
        &own(&folder, &[]).succeeded().stdout,
        &["## First\n\n> This needs cap: give --arg cap=VALUE.", "| 9 |"],
    );
    assert_has(&own(&folder, &["--arg", "cap=20"]).succeeded().stdout, &["| 21 |", "| 22 |", "SELECT $cap AS cu"]);
}

#[test]
fn a_named_result_that_is_too_large_for_memory_is_whole() {
    let folder = project_with(
        "```sql\n-- name: big\n-- show: none\nSELECT value, concat(repeat('x', 500), value) AS text FROM range(50000)\n```\n
```sql\nSELECT count(*) AS tasks, sum(value) AS total, count(*) FILTER (WHERE substr(text, 501) = concat(value)) AS alike FROM big\n```\n",
    );
    assert_has(&own(&folder, &[]).succeeded().stdout, &["| 50,000 | 1,249,975,000 | 50,000 |"]);
}

#[test]
fn mistakes_are_named_with_their_place() {
    let folder = project_with("");
    for (block, parts) in [
        ("-- show: bras\nSELECT 1", &["line 3", "Did you mean bars?"][..]),
        ("-- titel: A\nSELECT 1", &["line 3", "Did you mean title?"]),
        ("-- show: lines\n-- x: a\nSELECT 1 AS a", &["needs the setting y"]),
        ("-- show: lines\n-- x: a\n-- y: cost\nSELECT 1 AS a, 2 AS costs", &["no column cost", "Did you mean costs?"]),
        ("-- show: lines\n-- x: a\n-- y: b\nSELECT 1 AS a, 'text' AS b", &["y must be numbers"]),
        ("-- name: tasks\nSELECT 1", &["already a table"]),
        ("SELECT\n  projekt FROM tasks", &["no column projekt", "own.md, line 5"]),
        ("DROP TABLE tasks", &["line 3", "bad SQL"]),
    ] {
        folder.write("queries/reports/own.md", format!("# Own\n\n```sql\n{block}\n```\n"));
        own(&folder, &[]).failed_with(parts);
    }
    let forgetful =
        "```sql parameters\njob VARCHAR DEFAULT 'a'\n```\n```sql\nSELECT 1 FROM tasks WHERE job = job\n```\n";
    folder.write("queries/reports/own.md", forgetful);
    own(&folder, &[]).failed_with(&["own.md, line 1", "Write it as $job"]);
    folder.run(&["report", "capacty"]).failed_with(&["Did you mean capacity?"]);
    own(&folder, &["-o", "own.pdf"]).failed_with(&[".html, .md or .xlsx"]);
    own(&folder, &["-o", "queries/reports/own.md"]).failed_with(&["is not replaced"]);
}
