//! What an analyst adds to a project: queries, scalar functions and their tests.

use crate::support::{Folder, in_repository};

const TASKS: &str = "task_id,start_time,end_time,cpu_seconds,status
done,2026-03-02 01:00,2026-03-02 02:00,3600,succeeded
going,2026-03-02 02:30,2026-03-02 04:00,7200,failed
later,2026-03-02 05:00,2026-03-02 06:00,60,succeeded
";

#[test]
fn init_makes_a_project_that_works() {
    let folder = Folder::with_file("my tasks.csv", TASKS);
    folder.run(&["init", "--timezone", "Asia/Tokyo", "--source", "tasks=my tasks.csv"]).succeeded();

    assert!(folder.run(&["test"]).succeeded().stdout.contains("ok, 5 passed"));
    assert_eq!(
        folder.csv(&["run", "long_tasks", "--arg", "at_least=61 minutes"]),
        "project,task_id,minutes\n,going,90\n"
    );
    assert_eq!(folder.csv(&["-c", "SELECT min(start_time) AS t FROM tasks"]), "t\n2026-03-02T01:00:00+09:00\n");
    assert!(folder.csv(&["check", "check_long_tasks", "--arg", "too_long=80 minutes"]).contains("going ran for 90"));
    assert!(folder.run(&["report", "weekly"]).succeeded().stdout.contains("going"));
    folder.run(&["init"]).failed_with(&["capsql.toml already"]);
}

#[test]
fn init_drafts_deadlines_that_the_project_plans_with() {
    let (folder, history) = (Folder::new(), in_repository("testdata/cases/plan/plain.csv"));
    folder.run(&["init", "--timezone", "Asia/Shanghai", "--source", &format!("maxcompute={history}")]).succeeded();
    let draft = folder.read("deadlines.csv");
    assert!(draft.contains("\ndw,night,06:00,,,\"Ran on 14 days, usually from 01:00 to 03:00.\""), "{draft}");
    let need = ["-c", "SELECT total_cu FROM min_capacity(demand())"];
    // 300 core-hours in 5 hours, and then in 10.
    assert_eq!(folder.csv(&need), "total_cu\n60\n");
    folder.write("deadlines.csv", draft.replace("06:00", "11:00"));
    assert_eq!(folder.csv(&need), "total_cu\n30\n");
    folder.write("deadlines.csv", "projct,due\nfinance,11:00\n");
    folder.run(&need).failed_with(&["deadlines.csv", "projct", "Did you mean project?"]);
}

#[test]
fn the_projects_args_reach_every_call_that_the_user_writes() {
    let (folder, history) = (Folder::new(), in_repository("testdata/cases/plan/plain.csv"));
    let settings =
        format!("timezone = 'Asia/Shanghai'\nsource = ['maxcompute={history}']\n[args]\nwindow_end = '04:00'\n");
    folder.write("capsql.toml", settings);
    folder.write("queries/hours.sql", "SELECT window_hours FROM cu_sizing()");
    assert_eq!(folder.csv(&["run", "hours"]), "window_hours\n3\n");
    assert_eq!(folder.csv(&["-c", "SELECT window_hours FROM cu_sizing(window_end => '05:00')"]), "window_hours\n4\n");
    // 300 core-hours in 3 hours, and then in 4.
    let need = |more: &[&str]| folder.csv(&[&["run", "min_capacity", "--arg", "tasks=demand"], more].concat());
    assert!(need(&[]).contains("\n100,14,14,"));
    assert!(need(&["--arg", "window_end=05:00"]).contains("\n75,14,14,"));
}

#[test]
fn init_writes_down_the_flags_that_the_project_cannot_do_without() {
    let folder = Folder::with_file("owners.csv", "owner\nli\n");
    folder
        .write("team/staff.sql", "SELECT minutes_between('2026-03-02 01:00', '2026-03-02 01:05') AS m, * FROM owners");
    folder.run(&["init", "--table", "owners=owners.csv", "--queries", "team", "--store-auth", "anonymous"]).succeeded();
    assert_eq!(folder.csv(&["run", "staff"]), "m,owner\n5,li\n");
    let written = folder.read("capsql.toml");
    assert!(written.contains("\nstore_auth = \"anonymous\"\n"), "{written}");
}

#[test]
fn a_newcomers_slips_are_forgiven_or_explained() {
    let folder = Folder::with_file("capsql.toml", "timezone = 'Asia/Tokyo'");
    folder.write("queries/draft.sql", "SELEC 1");
    folder.write(
        "queries/after.sql",
        "CREATE FUNCTION after(since DATE DEFAULT NULL) RETURNS TABLE RETURN (SELECT since)",
    );
    folder.write(
        "tests/times.slt",
        "statement ok\nCREATE TABLE t (began TIMESTAMP) AS VALUES ('2026-01-01 01:00'), ('2026-01-01T02:30')\n\n\
         query\nSELECT began, TIMESTAMP '2026-01-01 03:00' FROM t WHERE began > '2026-01-01 02:29'\n----\n\
         2026-01-01T02:30:00+09:00 2026-01-01T03:00:00+09:00\n",
    );
    folder.run(&["test", "times"]).succeeded().said(&["draft.sql is broken"]);
    folder.run(&["run", "after"]).failed_with(&["write $since", "after.sql"]);

    let shadowed =
        "CREATE FUNCTION slip(project VARCHAR) RETURNS TABLE RETURN (SELECT * FROM tasks WHERE project = project)";
    let undeclared = "SELECT * FROM tasks WHERE project = $project";
    for (sql, cure) in [(shadowed, "write $project"), (undeclared, "CREATE FUNCTION"), ("-- To do.", "holds no query")]
    {
        folder.write("queries/slip.sql", sql);
        folder.run(&["run", "slip", "--arg", "project=ods"]).failed_with(&["slip.sql", cure]);
    }
    folder.write("capsql.toml", "[args]\nfail_on_skip = true");
    folder.run(&["check"]).failed_with(&["move it under [check]"]);
}

#[test]
fn init_keeps_files_and_writes_no_secret() {
    let folder = Folder::new();
    let own = folder.write("queries/long_tasks.sql", "SELECT 1");
    let refused = folder.run(&["init", "--source", "tasks=https://127.0.0.1/t.csv?signature=hush"]);
    assert!(!refused.failed_with(&["secret"]).stderr.contains("hush"));
    assert!(!folder.path().join("capsql.toml").exists());

    folder.run(&["init"]).succeeded().said(&["kept queries/long_tasks.sql"]);
    assert_eq!(std::fs::read_to_string(own).unwrap(), "SELECT 1");
}

#[test]
fn a_failed_test_names_its_line_and_the_others_run() {
    let folder = Folder::with_file("tests/a.slt", "query\nSELECT 1\n----\n1\n\nquery\nSELECT 1 + 1\n----\n3\n");
    folder.write("tests/b.slt", "query\nSELECT 0.1 + 0.2, NULL, ''\n----\n0.3 NULL (empty)\n");
    let outcome = folder.run(&["test"]).failed_with(&["a.slt:6", "1 of 2 test files failed"]);
    assert_eq!(outcome.stdout, "tests/a.slt: FAILED, 1 of 2\ntests/b.slt: ok, 1 passed\n");
}

#[test]
fn a_test_takes_quoted_flags_on_any_number_of_lines_and_forgives_stray_spaces() {
    let folder = Folder::with_file("tests/my tasks.csv", TASKS);
    folder.write(
        "tests/a.slt",
        "# capsql: --as-of '2026-03-02 03:00'\n#capsql: --source \"tasks=tests/my tasks.csv\"\n\n\
         query rowsort \r\nSELECT status FROM tasks ORDER BY 1 DESC\n---- \nrunning\nsucceeded\n  \n\
         query\nSELECT current_date\n----\n2026-03-02\n",
    );
    assert_eq!(folder.run(&["test"]).succeeded().stdout, "tests/a.slt: ok, 2 passed\n");
    folder.write("tests/a.slt", "# capsql: --arg top_n=1\n\nstatement ok\nSELECT 1\n");
    folder.run(&["test"]).failed_with(&["name => value"]);
}

#[test]
fn tests_that_check_nothing_or_run_commands_fail() {
    let folder = Folder::new();
    folder.run(&["test"]).failed_with(&["no .slt files"]);
    folder.write("empty.slt", "# Nothing yet.\n");
    folder.run(&["test", "empty.slt"]).failed_with(&["no statement or query"]);
    folder.write("shell.slt", "system ok\ntouch made\n");
    folder.run(&["test", "shell.slt"]).failed_with(&["only statement and query"]);
    assert!(!folder.path().join("made").exists());
}

#[test]
fn scalar_functions_come_from_files_and_a_broken_one_breaks_no_other() {
    let folder = Folder::with_file("capsql.toml", "");
    let define =
        |name: &str, rest: &str| folder.write(&format!("queries/{name}.sql"), format!("CREATE FUNCTION {name}{rest}"));
    define("a_day", "(cu DOUBLE) RETURNS DOUBLE RETURN priced($cu) * 24");
    define("priced", "(cu DOUBLE, price DOUBLE DEFAULT 0.5) RETURNS DOUBLE RETURN $cu * $price");
    define("endless", "(x DOUBLE) RETURNS DOUBLE RETURN endless($x)");
    define("cut", "(x DOUBLE) RETURNS");

    let sql = "SELECT a_day(cu) AS a, priced(cu, 3) AS b FROM (VALUES (2), (NULL)) AS t (cu)";
    assert_eq!(folder.csv(&["-c", sql]), "a,b\n24,6\n,\n");
    folder.run(&["-c", "SELECT endless(1)"]).failed_with(&["endless.sql", "calls it back"]);
    folder.run(&["-c", "SELECT priced('much')"]).failed_with(&["cu of priced", "much"]);
    folder.run(&["-c", "SELECT 1"]).succeeded().said(&["cut.sql"]);
}

#[cfg(unix)]
#[test]
fn a_link_to_nothing_breaks_no_other_query() {
    let folder = Folder::with_file("capsql.toml", "");
    folder.write("queries/good.sql", "SELECT 1 AS one");
    for (link, target) in
        [(".#good.sql", "editor.123"), ("moved.sql", "gone.sql"), ("notes.md", "gone.md"), ("up", ".")]
    {
        std::os::unix::fs::symlink(target, folder.path().join("queries").join(link)).unwrap();
    }
    let outcome = folder.run(&["run", "good", "--format", "csv"]).succeeded().said(&["moved.sql is broken"]);
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.lines().count()), ("one\n1\n", 1));
    folder.run(&["run", "moved"]).failed_with(&["moved.sql is broken"]);
    assert!(folder.run(&["reference"]).succeeded().said(&["moved.sql is broken"]).stdout.contains("### good"));
}

#[test]
fn as_of_fixes_now_and_hides_what_came_later() {
    let folder = Folder::with_file("tasks.csv", TASKS);
    let at_three = |sql: &str| folder.csv(&["--source", "tasks=tasks.csv", "--as-of", "2026-03-02 03:00", "-c", sql]);
    assert_eq!(
        at_three("SELECT now() AS a, current_date AS b, getdate() = now() AS c"),
        "a,b,c\n2026-03-02T03:00:00+00:00,2026-03-02,true\n"
    );
    assert_eq!(
        at_three("SELECT task_id, status, cpu_seconds, end_time IS NULL AS open FROM tasks ORDER BY 1"),
        "task_id,status,cpu_seconds,open\ndone,succeeded,3600,false\ngoing,running,,true\n"
    );
    assert_eq!(at_three("SELECT rows FROM source_audit WHERE source = '--as-of'"), "rows\n1\n");
    folder.run(&["--as-of", "soon", "-c", "SELECT 1"]).failed_with(&["--as-of", "soon"]);
    folder.run(&["--source", "tasks=tasks.csv", "--as-of", "2026-03-02", "collect", "kept"]).failed_with(&["--as-of"]);
}

#[test]
fn completions_hold_the_projects_queries_but_no_shell_code() {
    let folder = Folder::with_file("capsql.toml", "");
    folder.write("queries/our_own.sql", "SELECT 1");
    folder.write("queries/$(echo odd).sql", "SELECT 1");
    folder.write("queries/reports/our_report.md", "# Ours");
    for shell in ["bash", "zsh"] {
        let script = folder.run(&["completions", shell]).succeeded().stdout;
        assert!(["--timezone", "cu_sizing", "our_own"].iter().all(|word| script.contains(word)), "{script}");
        assert!(!script.contains("echo odd"));
        // After `run` and `show`, and after `check`.
        assert_eq!(["our_own", "check_quotas", "our_report"].map(|name| script.matches(name).count()), [2, 3, 1]);
    }
}

#[test]
fn the_manuals_function_reference_is_current() {
    let written = Folder::new().run(&["reference"]).succeeded().stdout;
    let kept = std::fs::read_to_string(in_repository("docs/functions.md")).unwrap();
    assert!(written == kept, "run `cargo run -- reference -o docs/functions.md`");
}
