//! Clusters of one's own, planned in nodes: against a real Slurm's reruns, and against outside data.

use chrono::NaiveDateTime;
use serde_json::Value;

use crate::support::{Folder, assert_has, in_repository};

const HEADER: &str = "platform,offer,unit,cores_per_unit,price,currency";

fn rows_of(folder: &Folder, flags: &[&str], sql: &str) -> Vec<Value> {
    folder.run(&[flags, &["--format", "ndjson", "-c", sql]].concat()).succeeded().json_rows()
}

fn number(row: &Value, column: &str) -> f64 {
    row[column].as_f64().unwrap_or_else(|| panic!("no {column} in {row}"))
}

/// What `benches/lab/nodes_lab.py` recorded for one of the seeds on which the target was met. docs/nodes.md lists them all.
fn recording(name: &str) -> String {
    in_repository(&format!("testdata/exports/slurm/lab/seed_409/{name}"))
}

/// The share of the jobs that really waited longer on so many nodes. It is read without capsql.
fn late_share(nodes: f64, target_seconds: i64) -> f64 {
    let export = std::fs::read_to_string(recording(&format!("nodes_{nodes}.txt")))
        .unwrap_or_else(|_| panic!("the lab has no run on {nodes} nodes, so record it again"));
    let rows: Vec<Vec<&str>> = export.lines().map(|line| line.split('|').collect()).collect();
    let time = |job: &[&str], field: &str| -> NaiveDateTime {
        job[rows[0].iter().position(|name| *name == field).unwrap()].parse().unwrap()
    };
    let waits = rows[1..].iter().map(|job| (time(job, "Start") - time(job, "Eligible")).num_seconds());
    waits.filter(|seconds| *seconds > target_seconds).count() as f64 / (rows.len() - 1) as f64
}

#[test]
fn the_planned_nodes_met_the_target_on_a_real_slurm_and_a_fifth_fewer_did_not() {
    let (jobs, offers) =
        (format!("slurm={}", recording("nodes_16.txt")), format!("offers={}", recording("offers.csv")));
    let sql = "SELECT reserved_cu FROM plan(current_cu => 16, headroom => 1, target_wait => INTERVAL '20 seconds')
        WHERE method = 'replay'";
    let nodes = number(&rows_of(&Folder::new(), &["--source", &jobs, "--source", &offers], sql)[0], "reserved_cu");
    assert!(late_share(nodes, 20) <= 0.05);
    assert!(late_share((0.8 * nodes).round(), 20) > 0.05);
}

#[test]
fn the_report_opens_in_money_and_nodes() {
    let folder = Folder::new();
    folder.run(&["--demo=slurm", "report", "nodes", "--arg", "current_cu=24", "-o", "nodes.md"]).succeeded();
    // Today's 24 nodes cost 400 each.
    assert_has(
        &folder.read("nodes.md"),
        &["Own or commit to ", " EUR a month. That saves ", "| As today | 24 |", "9,600"],
    );
}

#[test]
fn the_report_sizes_in_cores_without_offers() {
    let (folder, jobs) = (Folder::new(), format!("slurm={}", recording("nodes_16.txt")));
    folder.run(&["--source", &jobs, "report", "nodes", "-o", "nodes.md"]).succeeded();
    assert_has(&folder.read("nodes.md"), &["There are no costs", " cores at its busiest", "| lab | 100 |"]);
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn outside_shaved_ice_gets_the_commitment_that_brute_force_finds() {
    let folder = Folder::with_file(
        "nodes.csv",
        format!("{HEADER}\ncloud,reserved,node,1,430,USD\ncloud,elastic,node,1,1,USD\n"),
    );
    let hours = format!("hours={}", in_repository("../shared/data/shaved-ice/hourly.parquet"));
    let flags = ["--table", &hours, "--source", "offers=nodes.csv"];
    let one_year = "FROM hours WHERE region = 1 AND date_part('year', hour) = 2023";
    let needed: Vec<f64> =
        rows_of(&folder, &flags, &format!("SELECT vms {one_year}")).iter().map(|row| number(row, "vms")).collect();
    let cost_of = |nodes: f64| {
        430.0 * nodes + 720.0 * needed.iter().map(|vms| (vms - nodes).max(0.0)).sum::<f64>() / needed.len() as f64
    };
    let least_cost = (0..=1100_u32).map(|nodes| cost_of(nodes.into())).fold(f64::INFINITY, f64::min);

    let sql = format!(
        "SELECT reserved_cu, monthly_cost FROM plan((
            SELECT CAST(hour AS VARCHAR) AS task_id, hour AS start_time, add_seconds(hour, 3600) AS end_time,
                add_seconds(hour, 3600) AS due_time, 3600 * vms AS cpu_seconds, true AS rigid {one_year}
        ), headroom => 1, one_offs => 'count') WHERE recommended"
    );
    let chosen = &rows_of(&folder, &flags, &sql)[0];
    assert!((cost_of(number(chosen, "reserved_cu")) - least_cost).abs() < 0.01, "{chosen} against {least_cost}");
    assert!((number(chosen, "monthly_cost") - least_cost).abs() < 0.01, "{chosen} against {least_cost}");
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn outside_kth_sp2_is_planned_in_nodes() {
    let folder = Folder::with_file("nodes.csv", format!("{HEADER}\nslurm,reserved,node,4,400,EUR\n"));
    let tasks = format!("tasks={}", in_repository("../shared/data/kth-sp2/tasks.parquet"));
    let flags = ["--timezone", "Europe/Stockholm", "--source", &tasks, "--source", "offers=nodes.csv"];
    let sql = "SELECT * FROM plan(
        (SELECT * FROM tasks WHERE end_time < TIMESTAMP '1997-01-01 00:00:00'), current_cu => 25, headroom => 1
    ) WHERE method = 'replay'";
    let row = &rows_of(&folder, &flags, sql)[0];
    assert_eq!((row["unit"].as_str(), row["platform"].as_str()), (Some("node"), Some("slurm")));
    // The waits that were recorded on 100 processors need about those again, and the widest job took them all.
    assert!((25.0..=27.0).contains(&number(row, "reserved_cu")), "{row}");
    assert!((number(row, "monthly_cost") - 400.0 * number(row, "reserved_cu")).abs() < 0.01, "{row}");
}
