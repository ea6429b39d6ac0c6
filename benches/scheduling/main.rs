//! Measures `schedule` and `optimize_priorities`. docs/benchmarks.md has the results.
//!
//! `cargo bench --bench scheduling -- [search] [alibaba] [kernel]`. `PYTHON` names an interpreter that has SimPy.
//! `alibaba` runs only if `ALIBABA_TRACE` names that trace.

#[path = "../support/mod.rs"]
mod support;

use std::io::Result;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use capsql_kernels::dispatch::{Graph, Nodes, Scheduler, UNIT, WeightRule, to_seconds};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::support::{Run, alibaba_trace, capsql, measured, run_parts};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const NODES: u32 = 20_000;
const LAYERS: u32 = 20;
const SLOTS: i64 = 200;
const TABLES: [&str; 4] = ["--table", "nodes=nodes.csv", "--table", "edges=edges.csv"];

/// Jobs in layers, each reading up to five from the layers before. Most take minutes, and a few an hour.
fn night(folder: &Path) -> Result<Graph> {
    let mut random = ChaCha8Rng::seed_from_u64(6);
    let (mut nodes, mut edges) = (String::from("id,seconds,cores,gb\n"), String::from("parent_id,child_id\n"));
    let (mut durations_us, mut pairs) = (Vec::new(), Vec::new());
    let width = NODES / LAYERS;
    for node in 0..NODES {
        let seconds = (20.0 * 180_f64.powf(random.random::<f64>().powi(3))) as i64;
        nodes += &format!("{node},{seconds},{},{}\n", random.random_range(1..=16), random.random_range(1..=64));
        durations_us.push(seconds * 1_000_000);
        let layer_start = node - node % width;
        for _ in 0..if layer_start == 0 { 0 } else { random.random_range(1..=5) } {
            let parent = random.random_range(layer_start.saturating_sub(3 * width)..layer_start);
            edges += &format!("{parent},{node}\n");
            pairs.push((parent, node));
        }
    }
    std::fs::write(folder.join("nodes.csv"), nodes)?;
    std::fs::write(folder.join("edges.csv"), edges)?;
    Ok(Graph::new(Nodes::lasting(durations_us), &pairs).expect("edges lead to later layers"))
}

/// The one number that a query gives, and the seconds that the whole process took.
fn ask(folder: &Path, sql: &str) -> (f64, f64) {
    let run = capsql(folder, &[&TABLES[..], &["-c", sql]].concat());
    (run.number(0, 0), run.seconds)
}

fn compare(folder: &Path, nodes: &str, capacity: &str) {
    let finish = |nodes: &str, rule: &str| {
        format!("SELECT max(finish_seconds) FROM schedule({nodes}, edges, {capacity}, '{rule}')")
    };
    let [fifo, airflow, critical] = ["fifo", "airflow", "critical_path"].map(|rule| ask(folder, &finish(nodes, rule)));
    let weighted =
        format!("(SELECT * FROM {nodes} AS n JOIN optimize_priorities({nodes}, edges, {capacity}) AS p USING (id))");
    let (optimized, seconds) = ask(folder, &finish(&weighted, "absolute"));
    let gain = |rule: (f64, f64)| 100.0 * (1.0 - optimized / rule.0);
    println!(
        "capacity {capacity}: fifo {} s, airflow {} s, critical_path {} s, optimized {optimized} s, which is sooner by \
         {:.1}%, {:.1}% and {:.2}%. The search took {seconds:.1} s, {:.0} x a query of one schedule",
        fifo.0,
        airflow.0,
        critical.0,
        gain(fifo),
        gain(airflow),
        gain(critical),
        seconds / critical.1
    );
}

fn search(folder: &Path) -> Result<()> {
    println!("{NODES} nodes, {} edges", night(folder)?.edge_count());
    compare(folder, "nodes", &SLOTS.to_string());
    compare(folder, "(SELECT id, seconds, [cores, gb] AS demand FROM nodes)", "[1600, 6400]");
    Ok(())
}

fn alibaba(folder: &Path) -> Result<()> {
    let Some(trace) = alibaba_trace()? else {
        println!("not run, as ALIBABA_TRACE is not set");
        return Ok(());
    };
    let trace = trace.display();
    let save = "COPY nodes TO 'nodes.csv'; COPY edges TO 'edges.csv'";
    capsql(folder, &["--table", &format!("trace={trace}"), "-c", include_str!("alibaba.sql"), "-c", save]);
    let (work, _) = ask(folder, "SELECT sum(seconds) FROM nodes");
    let (chain, _) = ask(folder, "SELECT max(tail_seconds) FROM critical_path(nodes, edges)");
    println!("{work} s of work, with a longest chain of {chain} s");
    // Order matters most where the work and the longest chain take about as long.
    for chains in [4.0, 2.0, 1.0] {
        compare(folder, "nodes", &(work / chain / chains).ceil().to_string());
    }
    Ok(())
}

fn kernel(folder: &Path) -> Result<()> {
    let (graph, going) = (night(folder)?, AtomicBool::new(false));
    let scheduler = Scheduler { capacity: vec![SLOTS * UNIT], ..Scheduler::default() };
    let timed = |rule: WeightRule| {
        let runs = (0..3).map(|_| {
            let started = Instant::now();
            let times = scheduler.schedule(&graph, &rule.weights(&graph, &going).expect("weights"), &going);
            (started.elapsed(), times.expect("a schedule").makespan_us(&graph))
        });
        runs.min().map(|(took, makespan_us)| (to_seconds(makespan_us), took.as_secs_f64())).expect("three runs")
    };
    for rule in WeightRule::ALL {
        println!("{}, weights and schedule: {:.1} ms", rule.name(), 1e3 * timed(rule).1);
    }
    let mut python = measured("PYTHON", "python3", folder);
    python.arg(format!("{ROOT}/benches/scheduling/simpy_baseline.py"));
    let printed = Run::of(python.args(["nodes.csv", "edges.csv", &SLOTS.to_string()])).stdout;
    let simpy: Vec<f64> = printed.split_whitespace().map(|word| word.parse().expect("a number")).collect();
    let (makespan, seconds) = timed(WeightRule::CriticalPath);
    assert_eq!(makespan, simpy[0], "the two simulate one rule");
    println!("baseline, critical_path in SimPy: {:.0} ms, {:.0} x the kernel", 1e3 * simpy[1], simpy[1] / seconds);
    Ok(())
}

fn main() -> Result<()> {
    run_parts(&[("search", search), ("alibaba", alibaba), ("kernel", kernel)])
}
