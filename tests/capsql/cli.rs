//! The commands, the project's file, the output formats and the exit status.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Folder, Outcome, assert_has};

/// Three core-hours in one night.
const TASKS: &str = "task_id,project,start_time,end_time,cpu_seconds
a,ads,2026-03-02 01:00:00,2026-03-02 02:00:00,7200
b,ods,2026-03-02 02:00:00,2026-03-02 03:00:00,3600
";

const GREET: &str = "-- Greets someone. It is polite.
-- tags: manners
-- who: the one to greet
CREATE FUNCTION greet(who VARCHAR DEFAULT 'world', times BIGINT DEFAULT 1) RETURNS TABLE RETURN (
  SELECT $who AS who, $times AS times
);
";

const ROW: &str = "SELECT '数据, a|b' AS name, 1.0 / 3 AS share, 7 AS n, NULL AS missing, \
    at_local_time('2026-03-02', '01:00') AS moment";

fn with_greet() -> Folder {
    Folder::with_file("mine/greet.sql", GREET)
}

#[test]
fn the_demo_gives_the_worked_example() {
    let outcome = Folder::new().run(&["--demo", "run", "cu_sizing", "--format", "ndjson"]).succeeded();
    let row: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert!((row["daily_core_hours"].as_f64().unwrap() - 202.0).abs() < 0.001, "{row}");
    assert_eq!((row["floor_cu"].as_i64(), row["purchase_cu"].as_i64()), (Some(41), Some(82)));
    assert_eq!(outcome.stderr, "");
}

#[test]
fn the_demo_is_never_a_fallback() {
    let outcome = Folder::new().run(&["run", "cu_sizing"]).failed_with(&["no finished tasks", "--source", "--demo"]);
    assert_eq!(outcome.stdout, "");
}

#[test]
fn the_demo_is_in_shanghai_unless_a_zone_is_given() {
    let folder = Folder::new();
    let sql = "SELECT min(start_time) AS first FROM tasks";
    assert!(folder.csv(&["--demo", "-c", sql]).ends_with("+08:00\n"));
    assert!(folder.csv(&["--demo", "--timezone", "Asia/Tokyo", "-c", sql]).ends_with("+09:00\n"));
}

#[test]
fn statements_come_from_a_flag_a_file_or_standard_input() {
    let folder = Folder::new();
    let script = "CREATE TABLE t AS SELECT ';' AS a; -- not; split\nSELECT a FROM t;\nSELECT 2 AS b";
    let path = folder.write("script.sql", script);
    let piped = Outcome::of(folder.command(&["--format", "csv"]).stdin(File::open(path).unwrap())).succeeded();
    for printed in [folder.csv(&["-c", script]), folder.csv(&["-f", "script.sql"]), piped.stdout] {
        assert_eq!(printed, "a\n;\nb\n2\n");
    }
}

#[test]
fn a_script_stops_at_its_first_error_and_says_where() {
    let folder = Folder::with_file("script.sql", "SELECT 1 AS a;\n\nSELECT nope;\nSELECT 2 AS b;\n");
    let outcome = folder.run(&["-f", "script.sql", "--format", "csv"]).failed_with(&["script.sql", "line 3", "nope"]);
    assert_eq!(outcome.stdout, "a\n1\n");
}

#[test]
fn warnings_stay_out_of_the_result() {
    let folder = Folder::with_file("tasks.csv", format!("{TASKS}c,ads,2026-03-02 02:00:00,,\n"));
    let sql = "SELECT sum(core_hours) AS work FROM load_profile()";
    let outcome = folder.query("tasks=tasks.csv", sql).succeeded();
    assert_eq!(outcome.stdout, "work\n3\n");
    assert_eq!(outcome.stderr.matches("still running: 1").count(), 1, "{outcome:#?}");
}

#[test]
fn flags_before_and_after_the_command_add_up() {
    let before = ["--queries", "mine", "--arg", "who=Ann", "--format", "json"];
    let printed = with_greet().csv(&[&before[..], &["run", "greet", "--arg", "times=2"][..]].concat());
    assert_eq!(printed, "who,times\nAnn,2\n");
}

#[test]
fn an_argument_is_a_value_and_never_sql() {
    let folder = with_greet();
    let printed = folder.csv(&["--queries", "mine", "run", "greet", "--arg", "who=x' OR 1=1); -- $times"]);
    assert_eq!(printed, "who,times\nx' OR 1=1); -- $times,1\n");
    folder.run(&["--queries", "mine", "run", "greet", "--arg", "times=1+1"]).failed_with(&["times", "'1+1'"]);
}

#[test]
fn an_argument_can_name_a_table_and_columns() {
    let folder = Folder::with_file("tasks.csv", TASKS);
    let arguments = ["--table", "mine=tasks.csv", "run", "load_profile", "--arg", "tasks=mine", "--arg", "by=project"];
    let printed = folder.csv(&arguments);
    let rows: Vec<&str> = printed.lines().skip(1).collect();
    assert_eq!(
        rows,
        ["ads,2026-03-02T01:00:00+00:00,1,1,1,1,2,2,2,0", "ods,2026-03-02T02:00:00+00:00,1,1,1,1,1,1,1,0"]
    );
}

#[test]
fn run_keeps_the_order_of_a_plain_query() {
    let folder = Folder::with_file(
        "mine/topic/countdown.sql",
        "SELECT value % 30000 AS n FROM range(60000) GROUP BY n ORDER BY n DESC",
    );
    let printed = folder.csv(&["--queries", "mine", "--threads", "4", "run", "countdown"]);
    assert!(printed.lines().skip(1).map(|line| line.parse::<i32>().unwrap()).eq((0..30000).rev()));
}

#[test]
fn a_query_file_replaces_a_built_in_one_and_can_be_called() {
    let folder = with_greet();
    folder.write("mine/top_jobs.sql", "SELECT who FROM greet('mine')");
    assert_eq!(folder.csv(&["--queries", "mine", "-c", "SELECT * FROM top_jobs"]), "who\nmine\n");
}

#[test]
fn list_gives_the_public_queries_with_their_summaries() {
    let folder = with_greet();
    let all = folder.csv(&["list", "--queries", "mine"]);
    assert!(all.contains("\ncu_sizing,") && all.contains("\ngreet,") && !all.contains("\n_"), "{all}");
    let tagged = folder.csv(&["list", "--queries", "mine", "--tag", "manners"]);
    assert_eq!(tagged, "name,tags,summary\ngreet,manners,Greets someone.\n");
}

#[test]
fn list_goes_by_topic_with_the_main_questions_first() {
    let folder = Folder::new();
    assert!(folder.csv(&["list"]).starts_with("name,tags,summary\nplan,"));
    let table = folder.run(&["list"]).succeeded().stdout;
    let mut topics: Vec<&str> = table.lines().filter_map(|line| line.split('│').nth(1)).map(str::trim).collect();
    topics.dedup();
    assert_eq!(topics[..5], ["topic", "main", "report", "check", "sizing"]);
    assert_eq!(topics.iter().collect::<std::collections::BTreeSet<_>>().len(), topics.len(), "{topics:?}");
}

#[test]
fn the_commands_of_psql_work_in_a_script() {
    let folder = Folder::new();
    let script = "\\dt quota_p*\n\\d storage\n\\echo it's here\nSELECT '\n\\q' AS a \\g\n\\q\nSELECT 1 / 0";
    let printed = folder.csv(&["-c", script]);
    assert!(printed.starts_with("table\nquota_projects\ncolumn,type\nday,DATE\n"), "{printed}");
    assert!(printed.ends_with("it's here\na\n\"\n\\q\"\n"), "{printed}");
}

#[test]
fn an_unknown_backslash_command_fails_only_its_own_line() {
    let folder = Folder::new();
    let outcome = folder.run(&["--format", "csv", "-c", "SELECT 1 AS a;\n\\nope it's\nSELECT 2 AS b;"]);
    assert_eq!(outcome.failed_with(&["line 2", "no command \\nope"]).stdout, "a\n1\nb\n2\n");

    // Half a statement must not run, because it would give an answer without its filter.
    let outcome = folder.run(&["-c", "SELECT 1 AS a\n\\x\nWHERE false;"]);
    assert_eq!(outcome.failed_with(&["line 2", "semicolon"]).stdout, "");
}

#[test]
fn piped_rows_are_vertical_only_when_that_is_asked_for() {
    let folder = Folder::new();
    let sql = "SELECT value AS n, repeat('x', 500) AS wide FROM range(2) ORDER BY n";
    let printed = |arguments: &[&str]| folder.run(arguments).succeeded().stdout;
    assert!(!printed(&["-c", sql]).contains("row 1"));
    assert_has(&printed(&["--format", "vertical", "-c", sql]), &["│ column │ row 2 of 2 ", "│ n      │ 1 "]);
    let script = format!("\\x\n{sql};\n\\x\n{sql};\n{sql} \\gx\n{sql};");
    assert_eq!(printed(&["-c", &script]).matches("row 1 of 2").count(), 2);
}

#[test]
fn chart_draws_every_series() {
    let rows = "(VALUES (DATE '2026-03-01', 1000, 'big', 5), (DATE '2026-03-02', 500, 'big', 6), \
                (DATE '2026-03-01', 1, 'small', 7), (DATE '2026-03-02', 2, 'small', 8))";
    let chart = Folder::new().csv(&["-c", &format!("SELECT * FROM {rows} AS t (day, cores, team, runs);\n.chart")]);
    assert_has(&chart, &["\ncores\nbig   1000 │█", "\nsmall    2 │▄", "\nruns\nbig   6 │", "\nsmall 8 │"]);
}

#[test]
fn save_does_not_replace_a_built_in_query() {
    let folder = Folder::with_file("capsql.toml", "");
    folder.run(&["-c", "SELECT 1 AS one;\n.save plan"]).failed_with(&["plan is built in", "my_plan"]);
    assert!(!folder.path().join("queries/plan.sql").exists());
}

#[test]
fn show_gives_the_help_the_parameters_and_the_sql() {
    let folder = with_greet();
    let shown = folder.run(&["show", "greet", "--queries", "mine"]).succeeded().stdout;
    assert_has(
        &shown,
        &["greet.sql", "It is polite.", "who VARCHAR, default 'world'", "the one to greet", "SELECT $who AS"],
    );
    assert!(folder.run(&["show", "required_cu"]).succeeded().stdout.contains("required_cu(core_hours, window_hours"));
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let folder = Folder::new();
    let cases: [(&[&str], &str); 8] = [
        (&["run", "cu_sizng"], "Did you mean cu_sizing?"),
        (&["show", "load_profil"], "Did you mean load_profile?"),
        (&["run", "cu_sizing", "--arg", "factr=3"], "Did you mean factor?"),
        (&["list", "--tag", "sizng"], "Did you mean sizing?"),
        (&["--timezone", "Asia/Shanghi", "-c", "SELECT 1"], "Did you mean Asia/Shanghai?"),
        (&["--source", "maxcompte=x.csv", "-c", "SELECT 1"], "Did you mean maxcompute?"),
        (&["-c", "SELECT * FROM taks"], "Did you mean tasks?"),
        (&["-c", "SELECT cpu_second FROM tasks"], "Did you mean cpu_seconds?"),
    ];
    for (arguments, suggestion) in cases {
        folder.run(arguments).failed_with(&[suggestion]);
    }
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let folder = Folder::new();
    let cases: [(&[&str], &str); 10] = [
        (&["--sorce", "x"], "--source"),
        (&["--source", "exports", "list"], "maxcompute=exports/"),
        (&["--queries", "nope", "list"], "nope is not a folder"),
        (&["--config", "nope.toml", "list"], "nope.toml"),
        (&["-f", "nope.sql"], "nope.sql"),
        (&["--threads", "0", "list"], "--threads"),
        (&["--memory-limit", "lots", "list"], "512M"),
        (&["run", "cu_sizing", "--arg", "factor"], "factor=VALUE"),
        (&["run", "recommend_quotas"], "--arg total_cu="),
        (&["--arg", "factor=3", "-c", "SELECT 1"], "--arg goes with"),
    ];
    for (arguments, part) in cases {
        assert_eq!(folder.run(arguments).failed_with(&[part]).stdout, "");
    }
}

#[test]
fn a_broken_query_file_is_named_and_spoils_no_other() {
    let folder = with_greet();
    folder.write("mine/broken.sql", "-- Broken.\nSELECT 1\nFROM tasks WHERE x y z;\n");
    folder.write("mine/unknown.sql", "SELECT nope FROM tasks");
    folder.run(&["--queries", "mine", "run", "broken"]).failed_with(&["broken.sql", "Line: 3"]);
    folder.run(&["--queries", "mine", "run", "unknown"]).failed_with(&["unknown.sql", "no column nope"]);
    assert!(folder.run(&["--queries", "mine", "list"]).failed_with(&["broken.sql"]).stdout.contains("greet"));
    folder.run(&["--queries", "mine", "run", "greet"]).succeeded().said(&["warning", "broken.sql"]);
}

#[test]
fn query_files_that_call_each_other_in_a_loop_are_an_error() {
    let folder = Folder::with_file("mine/ping.sql", "SELECT * FROM pong");
    folder.write("mine/pong.sql", "SELECT * FROM ping()");
    folder.run(&["--queries", "mine", "run", "ping"]).failed_with(&["ping -> pong -> ping"]);
}

#[test]
fn a_projects_paths_start_at_its_file() {
    let folder =
        Folder::with_file("project/capsql.toml", "source = \"tasks=data/tasks.csv\"\ntimezone = \"Asia/Shanghai\"\n");
    folder.write("project/data/tasks.csv", TASKS);
    folder.write("project/queries/first_start.sql", "SELECT min(start_time) AS first FROM tasks");
    let printed = folder.csv(&["--config", "project/capsql.toml", "run", "first_start"]);
    assert_eq!(printed, "first\n2026-03-02T01:00:00+08:00\n");
}

#[test]
fn flags_win_over_the_projects_defaults() {
    let folder = Folder::new();
    // Only other queries take a factor.
    folder.write("capsql.toml", "format = \"ndjson\"\n[args]\nwho = \"Ann\"\ntimes = 3\nfactor = 1.5\n");
    folder.write("queries/greet.sql", GREET);
    assert_eq!(folder.run(&["run", "greet"]).succeeded().stdout, "{\"who\":\"Ann\",\"times\":3}\n");
    assert_eq!(folder.csv(&["run", "greet", "--arg", "times=5"]), "who,times\nAnn,5\n");
}

#[test]
fn a_misspelt_key_of_the_project_is_an_error_with_its_line() {
    let folder = Folder::with_file("capsql.toml", "threads = 1\ntimezon = \"UTC\"\n");
    folder.run(&["list"]).failed_with(&["capsql.toml, line 2", "Did you mean timezone?"]);
}

#[test]
fn a_project_argument_that_no_query_takes_gets_a_suggestion() {
    let folder = Folder::with_file("tasks.csv", TASKS);
    folder.write("capsql.toml", "source = \"tasks=tasks.csv\"\n[args]\nwindow_strat = \"02:00\"\n");
    folder.run(&["run", "cu_sizing"]).said(&["window_strat", "window_start"]);
}

#[test]
fn text_formats_are_chosen_by_flag_or_by_extension() {
    let object =
        r#"{"name":"数据, a|b","share":0.3333333333333333,"n":7,"missing":null,"moment":"2026-03-02T01:00:00+08:00"}"#;
    let table = [
        "┌───────────┬────────┬───┬─────────┬─────────────────────┐",
        "│ name      │  share │ n │ missing │ moment              │",
        "╞═══════════╪════════╪═══╪═════════╪═════════════════════╡",
        "│ 数据, a|b │ 0.3333 │ 7 │ NULL    │ 2026-03-02 01:00:00 │",
        "└───────────┴────────┴───┴─────────┴─────────────────────┘",
    ];
    let csv = ["name,share,n,missing,moment", "\"数据, a|b\",0.3333333333333333,7,,2026-03-02T01:00:00+08:00"];
    let markdown = [
        "| name | share | n | missing | moment |",
        "| --- | ---: | ---: | --- | --- |",
        r"| 数据, a\|b | 0.3333 | 7 | NULL | 2026-03-02 01:00:00 |",
    ];
    let cases: [(&str, &str, &[&str]); 5] = [
        ("table", "out.txt", &table),
        ("csv", "out.csv", &csv),
        ("json", "out.json", &["[", object, "]"]),
        ("ndjson", "out.ndjson", &[object]),
        ("markdown", "out.md", &markdown),
    ];
    let folder = Folder::new();
    for (format, file, lines) in cases {
        let expected = lines.join("\n") + "\n";
        let printed = folder.run(&["--timezone", "Asia/Shanghai", "-c", ROW, "--format", format]).succeeded();
        assert_eq!(printed.stdout, expected);
        assert_eq!(folder.run(&["--timezone", "Asia/Shanghai", "-c", ROW, "-o", file]).succeeded().stdout, "");
        assert_eq!(folder.read(file), expected);
    }
}

#[test]
fn parquet_and_xlsx_can_be_read_back() {
    let folder = Folder::new();
    for (file, magic) in [("out.parquet", "PAR1"), ("out.xlsx", "PK")] {
        folder.write_result(file, ROW);
        assert!(fs::read(folder.path().join(file)).unwrap().starts_with(magic.as_bytes()));
        let table = format!("t={file}");
        let printed = folder.csv(&["--table", &table, "-c", "SELECT name, share, n, moment FROM t"]);
        assert_eq!(printed, "name,share,n,moment\n\"数据, a|b\",0.3333333333333333,7,2026-03-02T01:00:00+00:00\n");
    }
}

#[test]
fn an_empty_result_is_still_well_formed() {
    let folder = Folder::new();
    let sql = "SELECT task_id FROM tasks";
    assert_eq!(folder.csv(&["-c", sql]), "task_id\n");
    assert_eq!(folder.run(&["-c", sql, "--format", "json"]).succeeded().stdout, "[]\n");
}

#[test]
fn csv_defuses_text_that_a_spreadsheet_would_run() {
    let folder = Folder::new();
    let sql = "SELECT '=1+1' AS \"=a\", '@x' AS b, '+1' AS c, '-2' AS d, -2 AS number, 'a=b' AS plain";
    assert_eq!(folder.csv(&["-c", sql]), "'=a,b,c,d,number,plain\n'=1+1,'@x,'+1,'-2,-2,a=b\n");
    assert_eq!(folder.csv(&["-c", sql, "--raw"]), "=a,b,c,d,number,plain\n=1+1,@x,+1,-2,-2,a=b\n");
}

#[test]
fn a_file_that_cannot_be_written_is_an_error() {
    let folder = Folder::new();
    folder.run(&["-c", "SELECT 1", "-o", "out.doc"]).failed_with(&["out.doc", "--format"]);
    folder.run(&["-c", "SELECT 1", "-o", "nope/out.csv"]).failed_with(&["nope/out.csv", "folder does not exist"]);
}

#[test]
fn a_failed_run_leaves_the_old_file_whole() {
    let folder = Folder::with_file("out.csv", "old\n");
    let fails_after_some_rows = "SELECT value FROM range(100000) WHERE fail_if(value = 99999, 'too late')";
    let fails_after_a_result = "SELECT 1 AS a; SELECT fail_if(true, 'too late')";
    for sql in [fails_after_some_rows, fails_after_a_result] {
        folder.run(&["-c", sql, "-o", "out.csv"]).failed_with(&["too late"]);
        assert_eq!(folder.read("out.csv"), "old\n");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "a temporary file is left");
    }
}

#[test]
fn the_output_never_replaces_an_input() {
    let folder = Folder::with_file("tasks.csv", TASKS);
    folder.run(&["--source", "tasks=tasks.csv", "-c", "SELECT 1", "-o", "tasks.csv"]).failed_with(&["tasks.csv"]);
    assert_eq!(folder.read("tasks.csv"), TASKS);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    let mut command = folder.command(&["--format", "csv", "-c", "SELECT value FROM range(1000000000000)"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut reader = BufReader::new(child.stdout.take().unwrap());
    let mut header = String::new();
    reader.read_line(&mut header).unwrap();
    drop(reader);
    let output = child.wait_with_output().unwrap();
    assert_eq!(header, "value\n");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(output.status.code(), Some(0));
}
