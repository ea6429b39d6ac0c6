//! Failures, time limits and signals.

use std::process::Stdio;
use std::time::Duration;

use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use super::{bench, rows};
use crate::support::{Folder, Outcome, send_signal, wait_until};

/// Its queries are lines of shell.
const SHELL: &str = r#"
    [[engine]]
    name = "shell"
    kind = "command"
    command = ["sh"]
    tear_down = [["touch", "torn_down"]]
"#;

/// That which a query wrote to the file `id`.
fn written_id(folder: &Folder) -> Option<Pid> {
    std::fs::read_to_string(folder.path().join("id")).ok()?.strip_suffix('\n')?.parse().ok()
}

fn has_ended(id: Pid) -> bool {
    let mut system = System::new();
    system.refresh_processes(ProcessesToUpdate::Some(&[id]), true);
    system.process(id).is_none_or(|process| process.status() == ProcessStatus::Zombie)
}

/// `env` first sets how a hang-up is taken, which would else be inherited.
#[cfg(target_os = "linux")]
fn start(folder: &Folder, hang_up: &str) -> std::process::Child {
    let mut command = std::process::Command::new("env");
    command.args([hang_up, crate::support::BINARY, "bench", "plan.toml"]).current_dir(folder.path()).env_clear();
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// A line of shell that says that it has begun, and lasts until the file `hold` is removed.
const HELD: &str = "touch begun; while [ -f hold ]; do sleep 0.05; done";

#[test]
fn failures_are_recorded_without_secrets_and_count_against_the_engine() {
    let folder = Folder::new();
    let stages = r#"
        [[stage]]
        name = "failing"
        kind = "online"
        events = [
          { name = "fails", sql = "echo refused $DB_PASSWORD at pg://me:letmein@db/x >&2; exit 3" },
          { name = "works", sql = "echo 1" },
        ]
        [[stage]]
        name = "hanging"
        kind = "online"
        timeout = "200 ms"
        events = [{ name = "hangs", sql = "sleep 600" }]"#;
    folder.write("plan.toml", format!("{SHELL}{stages}"));
    let outcome = Outcome::of(folder.command(&["bench", "plan.toml"]).env("DB_PASSWORD", "hunter2"));
    let outcome = outcome.succeeded().said(&["shell: 2 failed or timed out", "refused *** at pg://db/x"]);
    let stored = rows(&folder, "SELECT * FROM bench_records").concat();
    for secret in ["hunter2", "letmein"] {
        assert!(!stored.contains(secret) && !outcome.stderr.contains(secret), "{stored}");
    }
    let statuses = rows(&folder, "SELECT query, status FROM bench_events() WHERE phase = 'online'");
    assert_eq!(statuses, ["fails,failed", "works,succeeded", "hangs,timed_out"]);
    let verdict = rows(&folder, "SELECT recommended, reason FROM cheapest_engine()");
    assert_eq!(verdict, ["false,2 of 3 queries failed or gave a wrong answer"]);
}

#[test]
fn an_engine_that_dies_is_torn_down_and_the_next_one_runs() {
    let folder = Folder::new();
    let plan = r#"
        stage = [
          { name = "load", kind = "offline", engines = ["unloaded"], events = [{ sql = "SELECT * FROM absent" }] },
          { name = "ask", kind = "online", shape = "uniform", rate = 500, duration = "10 ms", concurrency = 1, events = [{ sql = "SELECT 1" }] },
        ]
        engine = [
          { name = "unborn", kind = "datafusion", set_up = [["false"], ["touch", "never"]], tear_down = [["false"], ["touch", "{engine}"]] },
          { name = "unloaded", kind = "datafusion", tear_down = [["touch", "{engine}"]] },
          { name = "dead", kind = "command", command = ["false"], give_up_after = 3, tear_down = [["touch", "{engine}"]] },
          { name = "absent", kind = "postgres", host = "{scratch}", connect_timeout = "300 ms", tear_down = [["touch", "{engine}"]] },
          { name = "sound", kind = "datafusion" },
        ]"#;
    bench(&folder, plan).failed_with(&[
        "unborn is incomplete: its set-up did not succeed",
        "the tear-down of unborn failed",
        "unloaded is incomplete: load_1, in the stage load, did not succeed",
        "dead is incomplete: it was given up after 3 failures in a row",
        "absent is incomplete: no connection to",
    ]);
    let exists = |name: &str| folder.path().join(name).exists();
    assert_eq!(["unborn", "unloaded", "dead", "absent", "never"].map(exists), [true, true, true, true, false]);
    let trials = rows(&folder, "SELECT engine, complete, events FROM bench_trials()");
    assert_eq!(trials, ["unborn,false,0", "unloaded,false,1", "dead,false,3", "absent,false,0", "sound,true,5"]);
}

/// Sends the signal while the second query hangs, once the first is on disk.
fn signalled(folder: &Folder, signal: &str) -> Option<i32> {
    // The query that hangs ends by itself when its folder is removed.
    let rest = r#"
        [[engine]]
        name = "later"
        kind = "datafusion"
        [[stage]]
        name = "s"
        kind = "online"
        events = [{ sql = "echo 1" }, { sql = "(while [ -f plan.toml ]; do sleep 0.2; done) & echo $! > id; wait" }, { sql = "echo 3" }]"#;
    folder.write("plan.toml", format!("{SHELL}{rest}"));
    let mut command = folder.command(&["bench", "plan.toml"]);
    let mut capsql = command.env("TMPDIR", folder.path()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the second query began", || written_id(folder).is_some());
    if signal == "KILL" {
        let events = "SELECT count(*) FROM bench_records WHERE record = 'event'";
        wait_until("the first query was recorded", || rows(folder, events) == ["1"]);
    }
    send_signal(&capsql, signal);
    capsql.wait().unwrap().code()
}

#[test]
fn an_interrupt_ends_the_clients_and_tears_down() {
    for signal in ["INT", "TERM"] {
        let folder = Folder::new();
        assert_eq!(signalled(&folder, signal), Some(2));
        assert!(folder.path().join("torn_down").exists());
        wait_until("the client ended", || has_ended(written_id(&folder).unwrap()));
        let trials = rows(&folder, "SELECT engine, complete, reason FROM bench_trials()");
        assert_eq!(trials, ["shell,false,it was interrupted", "later,false,it has not run"]);
        assert_eq!(rows(&folder, "SELECT status FROM tasks ORDER BY start_time"), ["succeeded", "cancelled"]);
    }
}

#[test]
fn no_number_of_interrupts_stops_a_tear_down() {
    let folder = Folder::new();
    let hold = folder.write("hold", "");
    let plan = format!(
        r#"stage = [{{ name = "s", kind = "online", events = [{{ sql = "SELECT 1" }}] }}]
        engine = [{{ name = "e", kind = "datafusion", tear_down = [["sh", "-c", "{HELD}"], ["touch", "torn_down"]] }}]"#
    );
    folder.write("plan.toml", plan);
    let mut capsql =
        folder.command(&["bench", "plan.toml"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the held command began", || folder.path().join("begun").exists());
    for _ in 0..3 {
        send_signal(&capsql, "INT");
        // Signals that come together count as one.
        std::thread::sleep(Duration::from_millis(100));
    }
    std::fs::remove_file(hold).unwrap();
    capsql.wait().unwrap();
    assert!(folder.path().join("torn_down").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_hang_up_tears_down_unless_it_is_ignored() {
    for (hang_up, status) in [("--default-signal=HUP", 2), ("--ignore-signal=HUP", 0)] {
        let folder = Folder::new();
        let hold = folder.write("hold", "");
        folder.write(
            "plan.toml",
            format!("{SHELL}[[stage]]\nname = 's'\nkind = 'online'\nevents = [{{ sql = '{HELD}' }}]"),
        );
        let mut capsql = start(&folder, hang_up);
        wait_until("the held command began", || folder.path().join("begun").exists());
        send_signal(&capsql, "HUP");
        if status == 0 {
            std::fs::remove_file(hold).unwrap();
        }
        assert_eq!(capsql.wait().unwrap().code(), Some(status));
        assert!(folder.path().join("torn_down").exists());
    }
}

#[test]
fn a_killed_run_leaves_its_records_so_far() {
    let folder = Folder::new();
    assert_eq!(signalled(&folder, "KILL"), None);
    let trials = rows(&folder, "SELECT complete, events, reason FROM bench_trials() WHERE engine = 'shell'");
    assert_eq!(trials, ["false,1,it has not recorded its end"]);
}
