//! Scheduling through the real binary, and against published optima. testdata/slt has the rest.

use std::collections::HashMap;

use crate::support::{Folder, in_repository};

#[test]
fn priorities_are_the_same_on_any_number_of_threads() {
    let folder = Folder::new();
    let sql = "SELECT * FROM optimize_priorities(job_nodes(), job_edges(), 12, evaluations => 600) ORDER BY id";
    let [one, three] = ["1", "3"].map(|threads| folder.csv(&["--demo", "--threads", threads, "-c", sql]));
    assert_eq!(one.lines().count(), 301);
    assert_eq!(one, three);
}

fn graph_files(folder: &Folder, nodes: &str, edges: &str) -> [&'static str; 8] {
    folder.write("nodes.csv", format!("id,seconds\n{nodes}"));
    folder.write("edges.csv", format!("parent_id,child_id\n{edges}"));
    ["--table", "n=nodes.csv", "--table", "e=edges.csv", "--arg", "nodes=n", "--arg", "edges=e"]
}

#[test]
fn a_cycle_in_a_file_is_printed_as_a_path() {
    let folder = Folder::new();
    let graph = graph_files(&folder, "a,1\nb,1\nc,1\nd,1\n", "d,a\nc,a\na,b\nb,c\n");
    folder.run(&[&["run", "schedule", "--arg", "capacity=2"][..], &graph].concat()).failed_with(&["a -> b -> c -> a"]);
}

#[test]
fn the_report_shows_the_gain_and_keeps_names_as_text() {
    let folder = Folder::new();
    // First come, the long chain waits 10 minutes for a slot and ends after 40. It could end after 30.
    let graph = graph_files(&folder, "a,600\nb,600\nc<script>,600\nd,1200\n", "c<script>,d\n");
    for file in ["night.md", "night.html"] {
        folder.run(&[&["report", "priorities", "--arg", "capacity=2", "-o", file][..], &graph].concat()).succeeded();
    }
    let (markdown, page) = (folder.read("night.md"), folder.read("night.html"));
    let has_figure =
        |label: &str, value: &str| markdown.lines().any(|line| line.contains(label) && line.contains(value));
    assert!(has_figure("Minutes before", "40") && has_figure("Minutes after", "30"), "{markdown}");
    // 2 slots, for 10 minutes on each of 30 nights.
    assert!(markdown.contains("That saves up to 10 slot-hours a month."), "{markdown}");
    assert!(page.contains("c&lt;script&gt;") && !page.contains("c<script>"));
}

#[test]
fn the_report_holds_the_simulated_night_against_the_recorded_one() {
    let folder = Folder::new();
    // Two jobs of 10 minutes on one slot take 20, unless the second waits for something that the history does not show.
    for (start, end, verdict) in
        [("01:11", "01:21", "21.0 minutes. That is within"), ("01:50", "02:00", "That is over 10%")]
    {
        let second = format!("2,b,r,2026-03-02 {start}:00,2026-03-02 {end}:00");
        let rows =
            format!("task_id,job,run,start_time,end_time\n1,a,r,2026-03-02 01:00:00,2026-03-02 01:10:00\n{second}\n");
        folder.write("tasks.csv", rows);
        folder.run(&["--source", "tasks=tasks.csv", "report", "priorities", "-o", "night.md"]).succeeded();
        let markdown = folder.read("night.md");
        assert!(markdown.contains(verdict), "{markdown}");
    }
}

#[test]
fn the_report_runs_on_the_demo_and_says_which_capacity_it_took() {
    let folder = Folder::new();
    folder.run(&["--demo", "report", "priorities", "-o", "night.html"]).succeeded().said(&["the capacity is taken as"]);
    assert!(folder.read("night.html").contains("Critical path"));
}

/// Checks the rules' exact makespans, and gives the mean excess of the optimised ones over the optimum, in percent.
fn mean_excess(set: &str, demand: &str, capacity_columns: &[&str]) -> f64 {
    let file = |name: &str| in_repository(&format!("../shared/data/{set}/{name}.csv"));
    let mut reader = csv::Reader::from_path(file("instances")).unwrap();
    let instances: Vec<HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    let rules = ["fifo", "airflow", "critical_path"];
    let mut script = String::new();
    for instance in &instances {
        let chosen = format!("instance = '{}'", instance["instance"]);
        let amounts: Vec<&str> = capacity_columns.iter().map(|&column| instance[column].as_str()).collect();
        let capacity = format!("[{}]", amounts.join(", "));
        let finish = |nodes: &str, rule: &str| {
            format!("SELECT max(finish_seconds) FROM schedule({nodes}, e, {capacity}, '{rule}');\n")
        };
        script += &format!(
            "CREATE OR REPLACE TABLE n AS SELECT id, seconds, {demand} AS demand FROM nodes WHERE {chosen};
             CREATE OR REPLACE TABLE e AS SELECT * FROM edges WHERE {chosen};\n"
        );
        script.extend(rules.map(|rule| finish("n", rule)));
        let found = format!("optimize_priorities(n, e, {capacity})");
        script += &finish(&format!("(SELECT * FROM n JOIN {found} AS p USING (id))"), "absolute");
    }
    let folder = Folder::with_file("script.sql", script);
    let [nodes, edges] = ["nodes", "edges"].map(|name| format!("{name}={}", file(name)));
    let printed = folder.csv(&["--table", &nodes, "--table", &edges, "-f", "script.sql"]);
    let makespans: Vec<f64> = printed.lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(makespans.len(), 4 * instances.len());
    let mut total_excess = 0.0;
    for (instance, makespans) in instances.iter().zip(makespans.chunks(4)) {
        let published = |column: &str| instance[column].parse::<f64>().unwrap();
        assert_eq!(makespans[..3], rules.map(published), "{instance:?}");
        let is_no_worse = makespans[..3].iter().all(|&rule| makespans[3] <= rule);
        assert!(is_no_worse && makespans[3] >= published("optimum"), "{instance:?}: {makespans:?}");
        total_excess += 100.0 * (makespans[3] / published("optimum") - 1.0);
    }
    let mean = total_excess / instances.len() as f64;
    println!("{set}: {mean:.4}% above the optimum");
    mean
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn outside_psplib_j30_is_exact_under_the_rules_and_near_its_optima() {
    assert!(mean_excess("psplib-j30", "[r1, r2, r3, r4]", &["r1", "r2", "r3", "r4"]) <= 1.2);
}

#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn outside_stg_50_is_exact_under_the_rules_and_near_its_optima() {
    assert!(mean_excess("stg-50", "1", &["capacity"]) <= 0.05);
}
