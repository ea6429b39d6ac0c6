//! Exports that overlap, are restated, or are collected in separate runs: everything counts once, or the run is refused.

use crate::support::{Folder, Outcome, in_repository};

const TASKS: &str = "task_id,start_time,end_time,cpu_seconds\n";
const BILL: &str = "ChargePeriodStart,ChargePeriodEnd,BilledCost,ServiceName,SubAccountId,SubAccountName,ResourceId\n";
const WORK: &str = "SELECT count(*), sum(cpu_seconds) FROM tasks";
const COST: &str = "SELECT sum(cost) FROM costs";

fn answer(folder: &Folder, source: &str, sql: &str) -> String {
    folder.query(source, sql).rows().remove(0)
}

fn collect(folder: &Folder, source: &str, more: &[&str]) -> Outcome {
    folder.run(&[&["collect", "archive", "--source", source], more].concat())
}

/// A task of 100 core-seconds at this hour, on each of three days.
fn nightly(hour: u32) -> String {
    let row = |day: u32| format!("t{day},2026-03-0{day} {hour:02}:00,2026-03-0{day} {hour:02}:30,100\n");
    [TASKS.to_owned(), (1..=3).map(row).collect()].concat()
}

/// `rest` is the cost and what follows it, on each day.
fn charges(days: u32, rest: &str) -> String {
    (1..=days).map(|day| format!("2026-03-0{day},2026-03-0{},{rest}\n", day + 1)).collect()
}

fn with_bills(bills: &[(&str, String)]) -> Folder {
    let folder = Folder::new();
    for (name, rows) in bills {
        folder.write(&format!("bills/{name}"), [BILL, rows].concat());
    }
    folder
}

#[test]
fn a_copy_of_a_task_is_no_attempt() {
    let folder = Folder::with_file("zones/utc.csv", nightly(1));
    folder.write("zones/shanghai.csv", nightly(9));
    folder.query("tasks=zones", WORK).failed_with(&["3 tasks", "8", "wrong time zone"]);
    collect(&folder, "tasks=zones", &[]).failed_with(&["wrong time zone"]);

    for (rows, expected) in [
        ("q,2026-03-01 00:00:10,2026-03-01 00:00:50,100\nq,2026-03-01 00:00:00,2026-03-01 00:00:00,100\n", "1,100"),
        ("q,2026-03-01 00:00:00,2026-03-01 01:00:01,100\nq,2026-03-01 01:00:00,2026-03-01 03:00:00,10\n", "2,110"),
        ("q,2026-03-01 00:00:00,2026-03-01 01:00:00,100\nq,2026-03-01 01:00:00,2026-03-01 02:00:00,100\n", "2,200"),
    ] {
        folder.write("q.csv", [TASKS, rows].concat());
        assert_eq!(answer(&folder, "tasks=q.csv", WORK), expected, "{rows}");
    }
}

#[test]
fn two_kinds_count_once_in_whichever_order_they_are_collected() {
    let source = |kind: &str, file: &str| format!("{kind}={}", in_repository(&format!("testdata/cases/inputs/{file}")));
    let (usage, history) = (source("maxcompute_usage", "usage.csv"), source("maxcompute", "shanghai.csv"));
    let zone = ["--timezone", "Asia/Shanghai"];
    let alone = Folder::new()
        .run(&[&zone[..], &["--source", &history, "--format", "csv", "-c", WORK]].concat())
        .rows()
        .remove(0);
    for order in [[&usage, &history], [&history, &usage]] {
        let folder = Folder::new();
        order.iter().for_each(|source| drop(collect(&folder, source, &zone).succeeded()));
        assert_eq!(answer(&folder, "tasks=archive", WORK), alone);
    }
}

#[test]
fn replacing_days_keeps_other_attempts_and_says_what_it_drops() {
    let (folder, first) = (Folder::new(), "q,2026-03-01 00:00,2026-03-01 01:00,100\n");
    folder.write("both.csv", [TASKS, first, "q,2026-03-01 02:00,2026-03-01 03:00,10\n"].concat());
    folder.write("first.csv", [TASKS, first].concat());
    collect(&folder, "tasks=both.csv", &[]).succeeded();
    collect(&folder, "tasks=first.csv", &["--replace", "2026-02-01"]).succeeded();
    assert_eq!(answer(&folder, "tasks=archive", WORK), "2,110");
    collect(&folder, "tasks=first.csv", &["--replace", "2026-03-01"]).succeeded().said(&["in their place: 1"]);
    assert_eq!(answer(&folder, "tasks=archive", WORK), "1,100");
}

#[test]
fn a_repair_does_not_bring_back_what_was_replaced() {
    let folder = Folder::with_file("wrong.csv", nightly(1));
    folder.write("right.csv", nightly(1));
    collect(&folder, "tasks=wrong.csv", &["--timezone", "Asia/Shanghai"]).succeeded();
    collect(&folder, "tasks=right.csv", &["--replace", "2026-02-28..2026-03-03"]).succeeded();
    for manifests in ["_capsql_archive", "_capsql_archive_copy"] {
        let files = std::fs::read_dir(folder.path().join("archive").join(manifests)).unwrap();
        std::fs::remove_file(files.map(|file| file.unwrap().path()).max().unwrap()).unwrap();
    }
    folder.run(&["verify", "archive", "--repair"]).succeeded();
    assert_eq!(
        answer(&folder, "tasks=archive", "SELECT count(*), max(date_part('hour', start_time)) FROM tasks"),
        "3,1"
    );
}

#[test]
fn a_bill_that_is_no_plain_restatement_is_kept_out_of_an_archive() {
    let folder = with_bills(&[
        ("first.csv", charges(3, "100,EC2,1,prod,r")),
        ("namesake.csv", charges(3, "7,EC2,2,prod,s")),
        ("renamed.csv", charges(3, "100,EC2,1,production,r")),
        ("other_part.csv", charges(3, "90,EC2,1,prod,s")),
        ("restated.csv", charges(3, "97,EC2,1,prod,r")),
    ]);
    collect(&folder, "focus=bills/first.csv", &[]).succeeded();
    folder.run(&["collect", "archive", "--demo"]).failed_with(&["demo"]);
    collect(&folder, "focus=bills/namesake.csv", &[]).failed_with(&["300", "21", "together"]);
    collect(&folder, "focus=bills/renamed.csv", &[]).failed_with(&["prod and production", "--replace"]);
    collect(&folder, "focus=bills/other_part.csv", &[]).failed_with(&["300", "270", "together", "--replace"]);
    collect(&folder, "focus=bills/restated.csv", &[]).succeeded().said(&["300", "restated as 291"]);
    collect(&folder, "focus=bills/renamed.csv", &["--replace", "2026-03-01..2026-03-03"]).succeeded();
    assert_eq!(answer(&folder, "costs=archive", COST), "300");
}

#[test]
fn only_a_series_of_names_tells_which_bill_is_the_newer() {
    let pair = |old: &str, new: &str, resource: &str| {
        let rows = |cost: u32| charges(3, &format!("{cost},EC2,1,prod,{resource}"));
        with_bills(&[(old, rows(100)), (new, rows(50))]).query("focus=bills", COST)
    };
    for (old, new, resource) in [("bill-v9.csv", "bill-v10.csv", "r"), ("2026-03-04.csv", "2026-03-05.csv", "")] {
        assert!(pair(old, new, resource).succeeded().stdout.ends_with("\n150\n"), "{new}");
    }
    for (old, new, resource) in [("bill.csv", "bill (1).csv", "r"), ("old.csv", "new.csv", "r"), ("1.csv", "2.csv", "")]
    {
        pair(old, new, resource).failed_with(&["which is the newer"]);
    }
    let (servers, files) = (|days| charges(days, "100,EC2,1,prod,r"), charges(4, "100,S3,1,prod,b"));
    let folder = with_bills(&[("all.csv", servers(4) + &files), ("ec2.csv", servers(5))]);
    folder.query("focus=bills", COST).failed_with(&["all.csv", "lacks S3"]);
}

#[test]
fn a_manifest_says_which_parts_belong_to_a_delivery() {
    let part = |number: u32| format!("march/x-0000{number}.csv");
    let folder = with_bills(&[(&part(1), charges(2, "100,EC2,1,prod,r")), (&part(2), charges(1, "7,EC2,1,prod,s"))]);
    let listing = |parts: &[u32]| {
        let paths: Vec<String> = parts.iter().map(|&number| format!("s3://bucket/data/{}.gz", part(number))).collect();
        folder.write("bills/metadata/x-Manifest.json", serde_json::json!({"dataFiles": paths}).to_string());
        folder.query("focus=bills", COST)
    };
    assert!(listing(&[1, 2]).succeeded().stdout.ends_with("\n207\n"));
    assert!(listing(&[1]).succeeded().said(&["x-00002.csv"]).stdout.ends_with("\n200\n"));
    listing(&[1, 2, 3]).failed_with(&["x-00003", "missing"]);
}

#[test]
fn no_result_takes_the_place_of_an_input_or_a_file_of_an_archive() {
    let folder = Folder::new();
    let export = folder.write("t.csv", nightly(1));
    folder.query("tasks=t.csv", "EXPLAIN ANALYZE COPY (SELECT 1) TO 't.csv'").failed_with(&["is an input"]);
    assert_eq!(std::fs::read_to_string(export).unwrap(), nightly(1));
    collect(&folder, "tasks=t.csv", &[]).succeeded();
    let file = std::fs::read_dir(folder.path().join("archive/day=2026-03-01")).unwrap().next().unwrap().unwrap().path();
    folder.run(&["verify", "archive", "-o", file.to_str().unwrap()]).failed_with(&["is an input"]);
    collect(&folder, "tasks=t.csv", &["-o", file.to_str().unwrap()]).failed_with(&["is an input"]);
}

#[test]
fn neither_one_old_row_nor_unusable_ones_keep_a_monitor_green() {
    let folder = Folder::with_file("t.csv", nightly(1));
    folder.write("stray.csv", nightly(1) + "old,2026-01-10 01:00,2026-01-10 02:00,1\n");
    folder.write("no_cost.csv", [BILL, &charges(1, ",EC2,1,prod,r")].concat());
    let check = |day: &str, more: &[&str]| folder.run(&[&["check", "stale_data", "--as-of", day], more].concat());
    assert_eq!(check("2026-03-20", &["--source", "tasks=stray.csv"]).status, Some(1));
    check("2026-03-04", &["--source", "tasks=t.csv"]).succeeded();
    assert_eq!(check("2026-03-04", &["--source", "tasks=t.csv", "--source", "focus=no_cost.csv"]).status, Some(1));
}
