//! The main job: `plan` and what is built on it, on a generated warehouse.

use std::io::Result;
use std::path::Path;

use crate::support::{Run, capsql, capsql_command};
use crate::{duckdb, duckdb_time, median, median_of};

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
    median_of(5, || duckdb_time(folder, "FROM 'tasks.parquet' ORDER BY start_time", &[]))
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
    let baseline = load_and_sort(folder);
    baseline.show("baseline, DuckDB loads and sorts 100,000", &baseline);
    tenth.show("plan of 100,000", &baseline);

    let current_cu = generate(folder, MILLION_TASKS_A_DAY, 15);
    let first = plan(folder, current_cu, &[]);
    let given = format!("current_cu={current_cu}");
    // On what the history needs without headroom, the drafted groups are late and there is something to tune.
    let total = format!("total_cu={}", (first.number(3, 3) / 1.2).ceil());
    let command =
        |arguments: &[&str]| Run::of(capsql_command(folder).args(SOURCE).args(arguments).args(["--arg", &given]));
    let jobs: [(&str, &dyn Fn() -> Run); 7] = [
        ("baseline, DuckDB loads and sorts a million", &|| load_and_sort(folder)),
        ("check", &|| command(&["check", "--as-of", "2026-03-17"])),
        ("plan of a million", &|| plan(folder, current_cu, &[])),
        ("on one thread", &|| plan(folder, current_cu, &["--threads", "1"])),
        ("tune_quotas", &|| command(&["run", "tune_quotas", "--arg", &total])),
        ("savings", &|| command(&["run", "savings"])),
        ("report", &|| command(&["report", "-o", "report.html"])),
    ];
    // They take turns, so that a slow minute of the machine does not fall on one of them. A virtual machine is quicker to give
    // out memory that was just in use, so both plans follow a command of their own size.
    let mut runs: [Vec<Run>; 7] = Default::default();
    for _ in 0..3 {
        runs.iter_mut().zip(jobs).for_each(|(runs, (_, job))| runs.push(job()));
    }
    let runs = runs.map(median);
    let [baseline, _, million, on_one_thread, ..] = &runs;
    assert_eq!(on_one_thread.stdout, million.stdout);
    baseline.show(jobs[0].0, baseline);
    million.show(jobs[2].0, baseline);
    million.show("the same, beside that of 100,000", &tenth);
    for place in [3, 1, 4, 5, 6] {
        runs[place].show(&format!("{}, beside plan", jobs[place].0), million);
    }
    Ok(())
}
