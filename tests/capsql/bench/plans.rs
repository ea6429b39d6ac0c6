//! A plan is checked whole before anything runs.

use super::bench;
use crate::support::Folder;

const SOUND: &str = r#"currency = "USD"
[[engine]]
name = "e"
kind = "command"
command = ["cat"]
set_up = [["touch", "started"]]
prices = { per_call = 1 }
[[stage]]
name = "s"
kind = "online"
shape = "uniform"
rate = 10
duration = "1 second"
events = [
  { sql = "SELECT 1" },
]
"#;

#[test]
fn an_error_gives_its_line_and_nothing_runs() {
    let folder = Folder::with_file("own/q9.sql", "SELECT 9");
    folder.write_result("lists.parquet", "SELECT [1] AS list");
    let loads_lists =
        "load = '{columns}'\n[[stage]]\nname = 'l'\nkind = 'offline'\nevents = [{ load = 'lists.parquet' }]\n[[stage]]";
    let shape = "shape = \"uniform\"\nrate = 10";
    for (sound, wrong, line, said) in [
        ("rate = 10", "rate = = 10", 12, ""),
        ("rate = 10", "rat = 10", 12, "no key rat here. Did you mean rate?"),
        ("rate = 10", "rate = '10'", 12, "a number here, without quotes"),
        ("rate = 10", "rate = 10\nconcurrency = 1.5", 13, "a whole number"),
        ("rate = 10", "rate = -1", 12, "above 0"),
        ("rate = 10", "rate = 1e9", 11, "over 10000000 arrivals"),
        ("rate = 10", "rate = 10\nconcurrency = 0", 13, "from 1 to 1024"),
        ("rate = 10", "rate = 10\nengines = [\"e\"]", 13, "only with an offline stage"),
        ("rate = 10\n", "", 11, "needs the keys rate and duration"),
        ("\"1 second\"", "60", 13, "a duration with a unit"),
        ("\"uniform\"", "\"unifrom\"", 11, "Did you mean uniform?"),
        (shape, "shape = \"history\"", 11, "there are no tasks"),
        (shape, "arrivals = \"SELECT -1 AS arrival_seconds\"", 11, "negative"),
        (shape, "arrivals = \"SELECT 0 AS arrival_seconds, 'x' AS query\"", 11, "names the query x"),
        ("\"online\"", "\"offline\"", 11, "shape goes only with an online stage"),
        ("\"command\"", "\"mysql\"", 4, "Choose from datafusion, postgres, command"),
        ("\"command\"", "\"postgres\"", 5, "command goes only with kind = \"command\""),
        ("name = \"e\"\n", "", 2, "needs the key name"),
        ("name = \"e\"", "name = \"../e\"", 3, "a name starts with a letter"),
        ("[\"cat\"]", "[\"./absent\"]", 5, "no program ./absent"),
        ("[\"cat\"]", "\"cat -p hunter2\"", 5, "a list of words"),
        ("[\"cat\"]", "[\"cat\"]\npassword = \"hunter2\"", 6, "a password doesn't go in a plan"),
        ("[\"cat\"]", "[\"cat\"]\noverrides = \"own\"", 6, "q9.sql replaces nothing"),
        ("\"started\"", "\"{scrach}/started\"", 6, "Did you mean scratch?"),
        ("\"started\"", "\"{tpch}/started\"", 6, "{tpch} needs a size"),
        ("[[stage]]", "load = \"COPY {table} FROM '{parqet}'\"\n[[stage]]", 8, "Did you mean parquet?"),
        ("[[stage]]", loads_lists, 2, "lists.parquet: the column list"),
        ("[[stage]]", "tear_down = [[\"own/q9.sql\"]]\n[[stage]]", 8, "own/q9.sql is not executable"),
        ("[[stage]]", "tear_down = [[\"{plan}/absent\"]]\n[[stage]]", 8, "no program ./absent"),
        ("per_call = 1", "per_call = -1", 7, "0 or more"),
        ("per_call = 1", "storage_gb = 1", 7, "both storage_gb and storage_per_gb_month"),
        ("currency = \"USD\"", "", 7, "need a currency"),
        ("currency = \"USD\"", "reference = \"f\"", 1, "no engine f"),
        ("[[stage]]", "[[engine]]\nname = \"e\"\nkind = \"datafusion\"\n[[stage]]", 9, "used twice"),
        ("sql = \"SELECT 1\"", "sql = \"-- nothing\"", 15, "no statement"),
        ("sql = \"SELECT 1\"", "file = \"absent.sql\"", 15, "absent.sql"),
        ("sql = \"SELECT 1\"", "tpch = 1", 15, "tpch_scale"),
        ("sql = \"SELECT 1\"", "ssb = \"all\"", 15, "ssb_scale"),
        ("sql = \"SELECT 1\"", "load = \"own/q9.sql\"", 15, "is not Parquet"),
        ("sql = \"SELECT 1\"", "sql = \"SELECT 1\", folder = \"own\"", 15, "exactly one of"),
    ] {
        let outcome =
            bench(&folder, &SOUND.replace(sound, wrong)).failed_with(&[&format!("plan.toml, line {line}:"), said]);
        assert!(!outcome.stderr.contains("hunter2"), "{outcome:#?}");
    }
    assert!(!folder.path().join("started").exists() && !folder.path().join("bench-records").exists());
}

#[test]
fn a_dry_run_lists_a_history_sped_up_and_runs_nothing() {
    let folder = Folder::new();
    let starts =
        ["01:00", "01:02", "01:30", "03:00"].map(|time| format!("{time},2026-03-02 {time},2026-03-02 04:00\n"));
    folder.write("tasks.csv", format!("task_id,start_time,end_time\n{}", starts.concat()));
    let plan = SOUND.replace("\"uniform\"\nrate = 10", "\"history\"\nspeedup = 120").replace("1 second", "1 minute");
    folder.write("plan.toml", plan);
    let listed = folder.csv(&["--source", "tasks=tasks.csv", "bench", "plan.toml", "--dry-run"]).replace(".0,", ",");
    assert_eq!(listed, "engine,stage,kind,events,last_due_seconds,concurrency,repeats\ne,s,online,3,15,8,1\n");
    assert!(!folder.path().join("started").exists() && !folder.path().join("bench-records").exists());
}

/// A host that is taken for local gets its password without TLS. Only such a one may have `port = 0`.
#[test]
fn a_placeholder_does_not_make_a_host_local() {
    let folder = Folder::new();
    let dry_run = |host: &str| {
        let server = format!("kind = 'postgres'\nhost = '{host}'\nport = 0");
        folder.write("plan.toml", SOUND.replace("kind = \"command\"\ncommand = [\"cat\"]", &server));
        folder.run(&["bench", "plan.toml", "--dry-run"])
    };
    dry_run("{scratch}/sockets").succeeded();
    dry_run("{engine}.invalid").failed_with(&["line 6: port = 0 picks a free one on this machine"]);
}

#[test]
fn a_place_that_takes_no_records_is_found_before_the_set_up() {
    let folder = Folder::with_file("bench-records", "a file");
    bench(&folder, SOUND).failed_with(&["bench-records"]);
    folder.run(&["bench", "plan.toml", "--engine", "f"]).failed_with(&["the plan has no engine f"]);
    assert!(!folder.path().join("started").exists());
}
