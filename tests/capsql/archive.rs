//! `collect`, on disk and on MinIO.

mod bucket;
mod faults;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use crate::minio::Minio;
use crate::support::{Folder, Outcome, files_under, in_repository};

const HEADER: &str = "inst_id,task_name,task_catalog,status,start_time,end_time,cost_cpu,input_tables,output_tables\n";
const MONDAY: &str = "a,t,ods,Terminated,2026-03-02 01:00:00,2026-03-02 02:00:00,100,[],[ods.x]\n\
                      b,t,ods,Running,2026-03-02 23:00:00,,,[ods.x],[ods.y]\n";
/// It repeats `a`, and has `b` finished, a day later and without its lineage.
const TUESDAY: &str = "a,t,ods,Terminated,2026-03-02 01:00:00,2026-03-02 02:00:00,100,[],[ods.x]\n\
                       b,t,ods,Terminated,2026-03-02 23:00:00,2026-03-03 01:00:00,200,,\n\
                       c,t,cdm,Terminated,2026-03-03 02:00:00,2026-03-03 03:00:00,300,[ods.y],[cdm.z]\n";
const SUMMARY: &str = "tasks_read,new_tasks,updated_tasks,days_written,archived_tasks\n";
const TASKS: &str = "SELECT task_id, status, cpu_seconds FROM tasks ORDER BY 1";
const MERGED: &str = "task_id,status,cpu_seconds\na/t,succeeded,1\nb/t,succeeded,2\nc/t,succeeded,3\n";

fn with_exports() -> Folder {
    let folder = Folder::with_file("monday.csv", [HEADER, MONDAY].concat());
    folder.write("tuesday.csv", [HEADER, TUESDAY].concat());
    folder
}

fn collect(folder: &Folder, export: &str) -> String {
    folder.csv(&["collect", "archive", "--source", &format!("maxcompute={export}")]).replace(SUMMARY, "")
}

/// The CSV result of a query on the folder's archive.
#[track_caller]
fn archived(folder: &Folder, sql: &str) -> String {
    folder.query("tasks=archive", sql).succeeded().stdout
}

fn files(folder: &Folder) -> BTreeMap<PathBuf, Vec<u8>> {
    let all = files_under(folder.path().join("archive"));
    all.iter().map(|file| (file.clone(), std::fs::read(file).unwrap())).collect()
}

#[test]
fn a_finished_task_replaces_its_running_row_and_lineage_survives() {
    let folder = with_exports();
    assert_eq!(collect(&folder, "monday.csv"), "2,2,0,1,2\n");
    assert_eq!(collect(&folder, "tuesday.csv"), "3,1,1,2,3\n");
    assert_eq!(archived(&folder, TASKS), MERGED);
    let edges = archived(&folder, "SELECT * FROM dependencies ORDER BY 1");
    assert_eq!(edges, "parent_id,child_id\na/t,b/t\nb/t,c/t\n");

    let before = files(&folder);
    assert_eq!(collect(&folder, "tuesday.csv"), "3,0,0,0,3\n");
    assert_eq!(collect(&folder, "monday.csv"), "2,0,0,0,3\n");
    assert_eq!(files(&folder), before);
}

#[test]
fn an_archive_of_each_format_is_read() {
    for (version, platform) in [(1, ""), (2, "maxcompute"), (3, "maxcompute"), (4, "maxcompute")] {
        let source = format!("tasks={}", in_repository(&format!("testdata/archives/format_{version}")));
        assert_eq!(Folder::new().csv(&["--source", &source, "-c", TASKS]), MERGED);
        let platforms = "SELECT DISTINCT 1 AS one, platform FROM tasks";
        assert_eq!(Folder::new().csv(&["--source", &source, "-c", platforms]), format!("one,platform\n1,{platform}\n"));
    }
}

/// A folder with a copy of a stored archive, and the exports that it was made from.
fn with_stored(version: u32) -> Folder {
    let (folder, stored) = (with_exports(), in_repository(&format!("testdata/archives/format_{version}")));
    for file in files_under(&stored) {
        let name = file.strip_prefix(&stored).unwrap().display();
        folder.write(&format!("archive/{name}"), std::fs::read(&file).unwrap());
    }
    folder
}

#[test]
fn an_archive_of_format_1_can_be_added_to() {
    let folder = with_stored(1);
    folder.write("later.csv", format!("{HEADER}d,t,ods,Terminated,2026-03-03 04:00:00,2026-03-03 05:00:00,400,,\n"));
    assert_eq!(collect(&folder, "later.csv"), "1,1,0,1,4\n");
    let rows = archived(&folder, "SELECT task_id, platform FROM tasks ORDER BY 1");
    assert_eq!(rows, "task_id,platform\na/t,\nb/t,\nc/t,\nd/t,maxcompute\n");
}

#[test]
fn a_newer_format_a_lost_file_and_a_folder_of_other_files_are_refused() {
    let folder = with_exports();
    folder.run(&["collect", ".", "--source", "maxcompute=monday.csv"]).failed_with(&["no archive"]);
    collect(&folder, "monday.csv");
    let day = files(&folder).into_keys().find(|path| path.extension().unwrap() == "parquet").unwrap();
    std::fs::remove_file(day).unwrap();
    folder.run(&["--source", "tasks=archive", "-c", TASKS]).failed_with(&["day=2026-03-02", "missing"]);
    folder.write("archive/_capsql_archive/later.json", r#"{"format_version": 7}"#);
    folder.run(&["--source", "tasks=archive", "-c", TASKS]).failed_with(&["format version 7", "Upgrade"]);
    folder.run(&["collect", "archive", "--source", "maxcompute=monday.csv"]).failed_with(&["format version 7"]);
}

#[test]
fn two_heads_are_read_as_one_and_then_merged() {
    let (folder, other) = (with_exports(), with_exports());
    collect(&folder, "monday.csv");
    collect(&other, "tuesday.csv");
    for (path, bytes) in files(&other) {
        folder.write(path.strip_prefix(other.path()).unwrap().to_str().unwrap(), bytes);
    }
    assert_eq!(archived(&folder, TASKS), MERGED);
    assert_eq!(collect(&folder, "monday.csv"), "2,0,0,2,3\n");
    assert_eq!(archived(&folder, TASKS), MERGED);
}

#[test]
fn replaced_files_go_after_a_day_by_their_names_alone() {
    for (folder, expected) in [(with_exports(), 4), (with_stored(3), 3)] {
        collect(&folder, "monday.csv");
        collect(&folder, "tuesday.csv");
        for (path, hours) in files(&folder).into_keys().zip([0, 2000].into_iter().cycle()) {
            let changed = SystemTime::now() - Duration::from_secs(1000 * 3600) + Duration::from_secs(hours * 3600);
            std::fs::File::open(path).unwrap().set_modified(changed).unwrap();
        }
        folder.write(
            "friday.csv",
            [HEADER, "d,t,ods,Terminated,2026-03-06 01:00:00,2026-03-06 02:00:00,400,,\n"].concat(),
        );
        collect(&folder, "friday.csv");
        assert_eq!(files(&folder).into_keys().filter(|path| path.to_string_lossy().contains("day=")).count(), expected);
        assert_eq!(archived(&folder, TASKS), format!("{MERGED}d/t,succeeded,4\n"));
    }
}

#[test]
fn an_older_archive_that_lost_its_newest_manifest_is_read_whole() {
    let folder = with_stored(1);
    std::fs::remove_file(files(&folder).into_keys().rfind(|path| path.extension().unwrap() == "json").unwrap())
        .unwrap();
    assert_eq!(archived(&folder, TASKS), MERGED);
    folder.run(&["verify", "archive"]).failed_with(&["--repair"]);
    folder.run(&["verify", "archive", "--repair"]).succeeded();
    folder.run(&["verify", "archive"]).succeeded().said(&["whole"]);
    assert_eq!(archived(&folder, TASKS), MERGED);
}

#[test]
fn a_bad_load_is_refused_and_days_can_be_replaced() {
    let folder = with_stored(3);
    let before = files(&folder);
    let load =
        |more: &[&str]| folder.run(&[&["collect", "archive", "--source", "maxcompute=tuesday.csv"], more].concat());
    load(&["--timezone", "Asia/Shanghai"]).failed_with(&["8", "time zone", "--replace"]);
    load(&["--demo"]).failed_with(&["demo"]);
    folder.run(&["collect", "archive", "--demo"]).failed_with(&["demo"]);
    folder.write(
        "cut.csv",
        "task_id,start_time,end_time,cpu_seconds\nx,2026-03-02,2026-03-03,1000\ny,2026-03-02,2026-03-03,10",
    );
    folder.run(&["collect", "archive", "--source", "tasks=cut.csv"]).failed_with(&["cut short"]);
    load(&["--replace", "2026-03-03..2026-03-02"]).failed_with(&["the first and the last"]);
    assert_eq!(files(&folder), before);

    let starts = "SELECT task_id, to_char(start_time, '%d %H') AS start FROM tasks ORDER BY 1";
    load(&["--timezone", "Asia/Shanghai", "--replace", "2026-03-03"]).succeeded();
    assert_eq!(archived(&folder, starts), "task_id,start\na/t,01 17\nb/t,02 15\nc/t,02 18\n");
    folder
        .run(&["collect", "archive", "--source", "maxcompute=monday.csv", "--replace", "2026-03-01..2026-03-02"])
        .succeeded();
    assert_eq!(archived(&folder, starts), "task_id,start\na/t,02 01\nb/t,02 23\n");
}

#[test]
fn storage_costs_and_requeued_attempts_are_kept_from_a_project_that_reads_its_archive() {
    let folder = Folder::with_file(
        "capsql.toml",
        r#"source = ["tasks=archive", "tasks=tasks.csv", "storage=storage.csv", "costs=costs.csv"]"#,
    );
    let export = |day: u32, cost: u32| {
        let next = day + 1;
        folder.write(
            "tasks.csv",
            format!("task_id,start_time,end_time,cpu_seconds\nj,2026-03-0{day} 01:00,2026-03-0{day} 02:00,{day}\n"),
        );
        folder.write("storage.csv", format!("day,bytes\n2026-03-0{day},{day}\n"));
        let rows = format!("2026-03-0{day},2026-03-0{next},{cost}\n2026-03-0{next},2026-03-09,{cost}\n");
        folder.write("costs.csv", format!("period_start,period_end,cost\n{rows}"));
    };
    let sums = "SELECT (SELECT sum(cpu_seconds) FROM tasks) AS cpu, (SELECT sum(bytes) FROM storage) AS bytes, sum(cost) AS cost FROM costs";
    export(2, 10);
    folder.run(&["collect", "archive"]).succeeded();
    export(3, 30);
    assert_eq!(folder.csv(&["-c", sums]), "cpu,bytes,cost\n5,5,70\n");
    folder.run(&["collect", "archive"]).succeeded();
    let before = files(&folder);
    folder.run(&["collect", "archive"]).succeeded();
    assert_eq!(files(&folder), before);
    export(2, 10);
    folder.run(&["collect", "archive"]).succeeded();
    std::fs::remove_file(folder.path().join("capsql.toml")).unwrap();
    assert_eq!(archived(&folder, sums), "cpu,bytes,cost\n5,5,50\n");
}

/// Export `n` holds the tasks 30n to 30n + 59 over ten days, so each overlaps the last and touches every day.
fn survives_rivals(location: &str, environment: &[(&str, String)]) {
    let folder = Folder::new();
    let command = |arguments: &[&str]| {
        let mut command = folder.command(arguments);
        command.envs(environment.iter().cloned());
        command
    };
    for first in [0, 2, 4] {
        let running = [first, first + 1].map(|export: usize| {
            let rows = (30 * export..30 * export + 60)
                .map(|id| format!("{id},2026-03-1{0} 01:00:00,2026-03-1{0} 02:00:00,{id}\n", id % 10));
            folder.write(
                &format!("{export}.csv"),
                format!("task_id,start_time,end_time,cpu_seconds\n{}", rows.collect::<String>()),
            );
            command(&["collect", location, "--source", &format!("tasks={export}.csv")])
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        });
        running.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
        let sql = "SELECT count(*) AS tasks, sum(cpu_seconds) AS cpu FROM tasks";
        let answer =
            Outcome::of(&mut command(&["--source", &format!("tasks={location}"), "--format", "csv", "-c", sql]));
        let tasks = 30 * first + 90;
        assert_eq!(answer.succeeded().stdout, format!("tasks,cpu\n{tasks},{}\n", tasks * (tasks - 1) / 2));
    }
    Outcome::of(&mut command(&["verify", location])).succeeded();
}

#[test]
fn two_runs_at_once_lose_no_row_on_disk() {
    survives_rivals("archive", &[]);
}

#[test]
#[ignore = "needs MinIO"]
fn two_runs_at_once_lose_no_row_on_minio() {
    let minio = Minio::start();
    survives_rivals("s3://plans/archive", &minio.environment());
}

#[test]
fn a_query_on_one_day_opens_only_the_files_that_it_needs() {
    // A task an hour for ten days, each of 30 minutes and 1,800 core-seconds, and one that lasts from day 4 to day 8.
    let history = "SELECT concat('t', value) AS task_id, add_seconds('2026-03-01', value * 3600) AS start_time,
        add_seconds('2026-03-01', value * 3600 + 1800) AS end_time, 1800.0 AS cpu_seconds FROM range(240)
        UNION ALL SELECT 'long', TIMESTAMP '2026-03-04', TIMESTAMP '2026-03-08', 4 * 86400.0";
    let folder = Folder::new();
    folder.write_result("history.parquet", history);
    folder.run(&["--source", "tasks=history.parquet", "collect", "archive"]).succeeded();
    let whole = files(&folder);
    let profile = "SELECT core_hours FROM load_profile(step => '1 day', since => '2026-03-06', until => '2026-03-07')";
    let count = |condition: &str| format!("SELECT count(*) FROM tasks WHERE {condition}");
    for (zone, sql, needed_days, expected) in [
        ("UTC", count("end_time >= '2026-03-06' AND end_time < '2026-03-07'"), &["06"][..], "24"),
        ("UTC", count("CAST(end_time AS DATE) = '2026-03-06'"), &["06"], "24"),
        ("Asia/Shanghai", count("CAST(end_time AS DATE) = '2026-03-06'"), &["05", "06"], "24"),
        ("UTC", count("CAST(start_time AS DATE) = '2026-03-04'"), &["04", "08"], "25"),
        ("UTC", count("end_time > '2027-01-01'"), &[], "0"),
        // A task of no length at 23:59:59.5 would reach into the day.
        ("UTC", profile.to_owned(), &["05", "06", "08"], "36"),
    ] {
        for (path, bytes) in &whole {
            let is_needed = |day: &&str| path.to_string_lossy().contains(&format!("day=2026-03-{day}"));
            let is_spoilt = path.extension().unwrap() == "parquet" && !needed_days.iter().any(is_needed);
            std::fs::write(path, if is_spoilt { vec![0; bytes.len()] } else { bytes.clone() }).unwrap();
        }
        let printed = folder.csv(&["--source", "tasks=archive", "--timezone", zone, "-c", &sql]);
        assert_eq!(printed.lines().last(), Some(expected), "{sql}");
    }
    folder
        .run(&["--source", "tasks=archive", "-c", "SELECT max(task_id) FROM tasks"])
        .failed_with(&["day=2026-03-", "damaged"]);
}

#[test]
fn a_filter_on_the_time_of_day_skips_no_file() {
    // In Shanghai each UTC day's file runs from 08:00 to 07:00.
    let history = "SELECT concat('t', value) AS task_id, add_seconds('2026-03-01', value * 3600) AS start_time,
        add_seconds('2026-03-01', value * 3600) AS end_time FROM range(48)";
    let folder = Folder::new();
    folder.write_result("history.parquet", history);
    folder.run(&["--source", "tasks=history.parquet", "collect", "archive"]).succeeded();
    for source in ["tasks=archive", "tasks=history.parquet"] {
        let sql = "SELECT count(*) AS n FROM tasks WHERE CAST(end_time AS TIME) >= '09:00:00'";
        assert_eq!(folder.csv(&["--source", source, "--timezone", "Asia/Shanghai", "-c", sql]), "n\n30\n");
    }
}
