//! The main job: `plan` and what is built on it, on a generated warehouse.

use std::io::Result;
use std::path::Path;

use crate::support::{Run, capsql, capsql_command};
use crate::{duckdb, duckdb_time, median_of};

pub const MILLION_TASKS_A_DAY: usize = 66_667;
const SOURCE: [&str; 2] = ["--source", "tasks=tasks.parquet"];

/// Gives the CU at the warehouse's peak, which it is taken to own.
pub fn generate(folder: &Path, tasks_a_day: usize, days: usize) -> f64 {
    let sizes = format!("SET VARIABLE tasks_a_day = {tasks_a_day}; SET VARIABLE days = {days}");
    duckdb(folder, &[&sizes, include_str!("warehouse.sql")]);
    let peak = "SELECT ceil(max(peak_cores)) FROM load_profile(peaks => true)";
    capsql(folder, &[&SOURCE[..], &["-c", peak]].concat()).number(0, 0)
}

fn load_and_sort(folder: &Path) -> Run {
    let run = median_of(5, || duckdb_time(folder, "FROM 'tasks.parquet' ORDER BY start_time", &[]));
    run.show("baseline, DuckDB loads and sorts them", &run);
    run
}

pub fn plan_sql(current_cu: f64) -> String {
    format!(
        "SELECT method, reserved_cu, elastic_cu_hours, needed_cu, binding_task FROM plan(current_cu => {current_cu})"
    )
}

pub fn plan(folder: &Path, current_cu: f64, flags: &[&str]) -> Run {
    capsql(folder, &[&SOURCE[..], flags, &["-c", &plan_sql(current_cu)]].concat())
}

pub fn run(folder: &Path) -> Result<()> {
    let current_cu = generate(folder, MILLION_TASKS_A_DAY / 10, 15);
    let tenth = median_of(3, || plan(folder, current_cu, &[]));
    tenth.show("plan of 100,000 tasks", &load_and_sort(folder));

    let current_cu = generate(folder, MILLION_TASKS_A_DAY, 15);
    let million = median_of(3, || plan(folder, current_cu, &[]));
    million.show("plan of a million", &load_and_sort(folder));
    million.show("the same, beside that of 100,000", &tenth);
    let alone = plan(folder, current_cu, &["--threads", "1"]);
    assert_eq!(alone.stdout, million.stdout);
    alone.show("on one thread, beside plan", &million);

    let given = format!("current_cu={current_cu}");
    // On what the history needs without headroom, the drafted groups are late and there is something to tune.
    let total = format!("total_cu={}", (million.number(3, 3) / 1.2).ceil());
    let commands: [&[&str]; 4] = [
        &["check", "--as-of", "2026-03-17"],
        &["run", "tune_quotas", "--arg", &total],
        &["run", "savings"],
        &["report", "-o", "report.html"],
    ];
    for command in commands {
        let run = Run::of(capsql_command(folder).args(SOURCE).args(command).args(["--arg", &given]));
        run.show(&format!("{}, beside plan", command[usize::from(command[0] == "run")]), &million);
    }
    Ok(())
}
