//! `capsql check`: its exit status, what it skips, and where its arguments go.

mod webhook;

use serde_json::{Value, json};

use crate::support::{Folder, Outcome};

const TASKS: &str = "task_id,start_time,end_time\nnightly,2026-03-02 05:00:00,2026-03-02 06:10:00\n";
const ON_STANDARD_TABLES: [&str; 6] =
    ["deadlines", "failures", "usage_jumps", "cost_jumps", "storage_growth", "stale_data"];

/// A project with these checks, each as its name and what follows its `tags:` line.
fn project(checks: &[(&str, &str)]) -> Folder {
    let folder = Folder::with_file("capsql.toml", "");
    folder.write("tasks.csv", TASKS);
    for (name, sql) in checks {
        folder.write(&format!("queries/{name}.sql"), format!("-- tags: check\n{sql}"));
    }
    folder
}

fn check(folder: &Folder, arguments: &[&str]) -> Outcome {
    folder.run(&[&["check", "--format", "json"], arguments].concat())
}

fn rows(outcome: &Outcome) -> Vec<Value> {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:#?}"))
}

/// The exit status, and `check severity` for each row.
#[track_caller]
fn assert_found(outcome: &Outcome, status: i32, expected: &[&str]) {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let found: Vec<String> =
        rows(outcome).iter().map(|row| format!("{} {}", text(&row["check"]), text(&row["severity"]))).collect();
    assert!(outcome.status == Some(status) && found == expected, "expected {status} and {expected:?} in {outcome:#?}");
}

const FINE: (&str, &str) = ("fine", "SELECT 'error' AS severity, 'never' AS message WHERE false");
const WARNS: (&str, &str) = ("warns", "SELECT 'Warning' AS severity, 'careful' AS message");
const ERRS: (&str, &str) = ("errs", "SELECT 'error' AS severity, '=1+1' AS message, 'sum' AS rule, 2.5 AS actual");

#[test]
fn only_an_error_gives_1() {
    let folder = project(&[FINE, WARNS, ERRS]);
    assert_found(&check(&folder, &["fine"]).said(&["0 errors, 0 warnings; 1 check: 1 passed"]), 0, &[]);
    assert_found(&check(&folder, &["fine", "warns"]), 0, &["warns warning"]);

    let outcome = check(&folder, &["warns", "errs", "errs"]);
    assert_found(&outcome, 1, &["errs error", "warns warning"]);
    let expected =
        json!({"check": "errs", "severity": "error", "rule": "sum", "message": "=1+1", "details": r#"{"actual":2.5}"#});
    assert_eq!(rows(&outcome)[0], expected);

    assert_eq!(folder.run(&["check", "errs", "-o", "found.csv"]).status, Some(1));
    let written = folder.read("found.csv");
    assert!(written.starts_with("check,severity,rule,message,details\nerrs,error,sum,'=1+1,"), "{written}");
}

#[test]
fn a_check_that_cannot_run_gives_2_and_stops_no_other() {
    let folder = project(&[
        ERRS,
        ("a_typo", "SELEC 1"),
        ("b_column", "-- needs: tasks\nSELECT 'error' AS severity, nothing AS message FROM tasks"),
        ("c_no_message", "SELECT 'error' AS severity WHERE false"),
        ("d_odd_severity", "SELECT 'critical' AS severity, 'x' AS message"),
        ("e_stops", "SELECT 'error' AS severity, 'x' AS message WHERE fail_if(true, 'gave up')"),
        ("f_floods", "SELECT 'info' AS severity, 'x' AS message FROM range(100001)"),
    ]);
    folder.write("queries/g_latin.sql", b"-- caf\xe9\n-- tags: check\nSELECT 1");
    let outcome = check(&folder, &[]).failed_with(&[
        "a_typo.sql is broken",
        "there is no column nothing",
        "needs one column message",
        "row 1 has the severity critical",
        "gave up",
        "over 100000 findings",
        "not UTF-8",
    ]);
    let severities: Vec<Value> = rows(&outcome).iter().map(|row| row["severity"].clone()).collect();
    assert_eq!(severities[..8], ["failed", "failed", "failed", "failed", "failed", "failed", "failed", "error"]);
}

#[test]
fn with_no_data_nothing_passes_and_a_broken_query_is_only_a_warning() {
    let folder = project(&[]);
    folder.write("queries/draft.sql", "SELEC 1");
    folder.write("queries/checks/untagged.sql", ERRS.1);
    let outcome = check(&folder, &[]).said(&["draft.sql is broken", "untagged.sql is not run", "nothing was checked"]);
    assert!(outcome.status == Some(2) && !outcome.stderr.contains("passed"), "{outcome:#?}");
    let rows = rows(&outcome);
    assert!(rows.len() >= 7 && rows.iter().all(|row| row["severity"] == "skipped"), "{outcome:#?}");

    check(&folder, &["quotas", "--fail-on-skip"]).failed_with(&["skipped: check_quotas"]);
}

#[test]
fn a_tag_is_read_however_it_is_typed_and_a_near_miss_is_warned_of() {
    let folder = project(&[]);
    let headers = [
        ("block", "/* Help.\n * tags: check\n */"),
        ("indented", "-- needs: nothing\r\n--   Tags : usage,\u{a0}check\r"),
        ("licensed", "/* Ours. */\n\n--tags:check"),
        ("wide", "-- tags：usage，check"),
        ("x_plural", "-- tags: checks"),
        ("x_singular", "-- tag: check"),
    ];
    for (name, header) in headers {
        folder.write(&format!("queries/{name}.sql"), format!("{header}\n{}", ERRS.1));
    }
    let outcome = check(&folder, &[]).said(&["x_plural.sql is not run", "x_singular.sql is not run"]);
    let errors = rows(&outcome).into_iter().filter(|row| row["severity"] == "error").map(|row| row["check"].clone());
    assert_eq!(Vec::from_iter(errors), ["block", "indented", "licensed", "wide"]);
}

#[test]
fn a_closed_pipe_does_not_hide_the_verdict() {
    let folder = project(&[ERRS, ("typo", "SELEC 1")]);
    for (name, status) in [("errs", 1), ("typo", 2)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Outcome::of(folder.command(&["check", name]).stdout(writer)).status, Some(status));
    }
}

#[test]
fn each_argument_goes_to_the_checks_that_take_it() {
    let echo = |name: &str, parameter: &str| {
        format!(
            "CREATE FUNCTION {name}({parameter} BIGINT) RETURNS TABLE RETURN (SELECT 'info' AS severity, ${parameter} AS message)"
        )
    };
    let folder = project(&[("one", &echo("one", "low")), ("two", &echo("two", "high")), FINE]);
    let messages = |arguments: &[&str]| -> Vec<Value> {
        let outcome = check(&folder, &[&["one", "two", "fine"], arguments].concat()).succeeded();
        rows(&outcome).iter().map(|row| row["message"].clone()).collect()
    };
    assert_eq!(messages(&["--arg", "low=1"]), ["Needs high: give --arg high=VALUE.", "1"]);
    folder.write("capsql.toml", "[args]\nlow = 5\nhigh = 6\n");
    assert_eq!(messages(&["--arg", "high=2"]), ["5", "2"]);

    let stray = check(&folder, &["one", "--arg", "high=2"]).failed_with(&["takes high", "They take low"]);
    assert_eq!(stray.stdout, "");
    // A bad value shows though the check has no data.
    check(&folder, &["quotas", "--arg", "total_cu=plenty"]).failed_with(&["total_cu"]);
    check(&folder, &["quots"]).failed_with(&["there is no check quots. Did you mean quotas?"]);
}

#[test]
fn a_check_is_skipped_without_what_it_declares() {
    let finds = "SELECT 'error' AS severity, 'x' AS message";
    let function = |name: &str, needs: &str, parameter: &str| {
        format!("-- needs: {needs}\nCREATE FUNCTION {name}({parameter}) RETURNS TABLE RETURN ({finds})")
    };
    let folder = project(&[
        ("own_table", &format!("-- needs: owners\n{finds} FROM owners")),
        ("optional", &function("optional", "$budget", "budget DOUBLE DEFAULT NULL")),
        ("renamed", &function("renamed", "runs", "runs TABLE DEFAULT tasks")),
        ("by_default", &function("by_default", "tasks", "runs TABLE DEFAULT tasks")),
    ]);
    let names = ["own_table", "optional", "renamed"];
    assert_found(&check(&folder, &names), 2, &["own_table skipped", "optional skipped", "renamed skipped"]);
    let supplied = ["--table", "owners=tasks.csv", "--arg", "budget=1", "--arg", "runs=owners"];
    let outcome = check(&folder, &[&names[..], &supplied].concat());
    assert_found(&outcome, 1, &["own_table error", "optional error", "renamed error"]);
    assert_found(&check(&folder, &["by_default"]), 2, &["by_default skipped"]);
    assert_found(
        &check(&folder, &["by_default", supplied[0], supplied[1], "--arg", "runs=owners"]),
        1,
        &["by_default error"],
    );
    check(&folder, &["renamed", "--arg", "runs=misspelt"]).failed_with(&["no table misspelt"]);
}

#[test]
fn a_check_that_declares_nothing_does_not_pass_on_an_empty_table() {
    let hidden = "WITH t AS MATERIALIZED (SELECT * FROM finished_tasks())
        SELECT 'error' AS severity, 'x' AS message FROM t WHERE task_id = 'other'";
    let joined = "SELECT 'error' AS severity, 'x' AS message FROM tasks JOIN quotas USING (quota)";
    let folder = project(&[
        ("hidden", &format!("-- needs:\n{hidden}")),
        ("joined", joined),
        ("declared", &format!("-- needs: tasks\n{joined}")),
        ("sizes", "SELECT 'error' AS severity, 'x' AS message FROM cu_sizing() WHERE rule_cu > 1000"),
        ("absence", "SELECT 'error' AS severity, 'no tasks' AS message FROM tasks HAVING count(*) = 0"),
        ("audit", "SELECT 'error' AS severity, problem AS message FROM source_audit"),
    ]);
    let outcome = check(&folder, &["hidden", "sizes", "absence"]);
    assert_found(&outcome, 1, &["absence error", "hidden skipped", "sizes skipped"]);
    let outcome = check(&folder, &["hidden", "joined", "declared", "absence", "audit", "--source", "tasks=tasks.csv"]);
    assert_found(&outcome.said(&["1 skipped, 4 passed"]), 0, &["joined skipped"]);
}

#[test]
fn as_of_is_the_checks_now() {
    let folder = project(&[]);
    let at = |time: &str| check(&folder, &["deadlines", "stale_data", "--source", "tasks=tasks.csv", "--as-of", time]);
    assert_found(&at("2026-03-02 05:10"), 0, &[]);
    assert_found(&at("2026-03-02 05:50"), 0, &["check_deadlines warning"]);
    assert_found(&at("2026-03-02 08:00"), 1, &["check_deadlines error"]);
    assert_found(&at("2026-03-04 08:00"), 1, &["check_deadlines error", "check_stale_data warning"]);
    assert_found(&at("2026-03-09 08:00"), 1, &["check_deadlines error", "check_stale_data error"]);
}

#[test]
fn the_demo_is_sound_until_its_quotas_exceed_the_purchase() {
    let folder = project(&[]);
    let outcome = check(&folder, &["--demo", "--as-of", "2026-03-17 08:00", "--arg", "total_cu=100"]).succeeded();
    // Two projects share each layer's group. All else passes, but for the checks of other platforms.
    let is_expected = |row: &Value| match row["check"].as_str().unwrap() {
        "check_quotas" => row["severity"] == "warning",
        other => !ON_STANDARD_TABLES.iter().any(|own| other.ends_with(own)) && row["severity"] == "skipped",
    };
    assert!(rows(&outcome).iter().all(is_expected) && outcome.stdout.contains("shared_quota"), "{outcome:#?}");

    let outcome = check(&folder, &["quotas", "--demo", "--arg", "total_cu=82"]);
    assert_eq!(outcome.status, Some(1));
    assert!(rows(&outcome).iter().any(|row| row["rule"] == "min_sum_above_total"), "{outcome:#?}");
}

#[test]
fn the_project_can_exclude_a_check() {
    let folder = project(&[ERRS, WARNS, FINE]);
    folder.write("capsql.toml", "[check]\nexclude = ['errs']\n");
    let outcome = check(&folder, &["--exclude", "warns"]).succeeded();
    assert!(rows(&outcome).iter().all(|row| row["severity"] == "skipped"), "{outcome:#?}");
    assert_found(&check(&folder, &["errs"]), 1, &["errs error"]);
}
