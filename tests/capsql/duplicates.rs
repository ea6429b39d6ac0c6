//! Of the rows with one id, the tasks table keeps the one that a plain model does.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::Folder;

const DAY: i64 = 86_400;
const IDS: i64 = 6000;
const KEPT: &str = "SELECT task_id, to_unixtime(end_time) AS ended, cpu_seconds, to_unixtime(start_time) AS started
    FROM tasks ORDER BY task_id";

/// Two exports whose ids spread over 30 days, with 3,000 more rows for some of them.
struct Exports {
    folder: Folder,
    kept: String,
    warning: String,
}

impl Exports {
    fn new(repeated_ids: Range<i64>) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(9);
        let repeats: Vec<i64> = (0..3000).map(|_| random.random_range(repeated_ids.clone())).collect();
        let mut files = [(); 2].map(|()| "inst_id,task_name,task_catalog,start_time,end_time,cost_cpu\n".to_owned());
        let mut rows = BTreeMap::<String, Vec<_>>::new();
        let text = |value: Option<i64>| value.map(|value| value.to_string()).unwrap_or_default();
        for id in (0..IDS).chain(repeats) {
            let due = 20_000 * DAY + id * 30 * DAY / IDS;
            let start = due - random.random_range(0..2) * DAY;
            let [late, cpu] = [(); 2].map(|()| Some(random.random_range(0..4)).filter(|value| *value < 3));
            // All overlap, as rows that follow one another are attempts of their own.
            let end = late.map(|late| due + 60 + late);
            let (instance, part, cost_cpu) = (id / 2, id % 2, text(cpu.map(|cpu| cpu * 100)));
            files[random.random_range(0..2)] +=
                &format!("instance_{instance},part_{part},p,{start},{},{cost_cpu}\n", text(end));
            rows.entry(format!("instance_{instance}/part_{part}")).or_default().push((end, cpu, start));
        }
        let folder = Folder::with_file("export/0.csv", &files[0]);
        folder.write("export/1.csv", &files[1]);
        let (mut kept, mut lost) = ("task_id,ended,cpu_seconds,started\n".to_owned(), Vec::new());
        for (id, rivals) in &mut rows {
            rivals.sort();
            let (end, cpu, start) = rivals.pop().unwrap();
            kept += &format!("{id},{},{},{start}\n", text(end), text(cpu));
            lost.extend(rivals.iter().map(|(.., start)| (*start, id.clone())));
        }
        Self { folder, kept, warning: format!("ended last: 3000 (such as {})", lost.iter().min().unwrap().1) }
    }

    fn assert_kept(&self, flags: &[&str]) {
        let outcome = self.folder.run(&[flags, &["--format", "csv", "-c", KEPT]].concat());
        assert_eq!(outcome.succeeded().said(&[&self.warning]).stdout, self.kept);
    }

    /// As one file of 18 row groups, which is small enough that it must be told to be read in parts.
    fn write_parquet(&self) {
        let copy = "COPY (SELECT task_id, start_time, end_time, cpu_seconds FROM rows((SELECT * FROM export)))
            TO 'tasks.parquet' OPTIONS ('format.max_row_group_size' '500')";
        self.folder.write("own/rows.sql", kind("rows", ""));
        self.folder.run(&["--queries", "own", "--table", "export=export", "-c", copy]).succeeded();
    }
}

fn kind(name: &str, ending: &str) -> String {
    format!(
        "-- feeds: tasks
        CREATE FUNCTION {name}(
          export TABLE (inst_id VARCHAR, task_name VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, cost_cpu DOUBLE)
        ) RETURNS TABLE RETURN (
          WITH mapped AS (SELECT inst_id || '/' || task_name AS task_id, *, cost_cpu / 100 AS cpu_seconds FROM export)
          SELECT * FROM mapped {ending}
        );"
    )
}

#[test]
fn the_row_that_ended_last_is_kept_wherever_the_repeats_lie() {
    // The repeats lie on parts of a few days, or on all.
    for (repeated_ids, threads) in [(2050..2350, "1"), (2050..2350, "3"), (0..IDS, "2")] {
        Exports::new(repeated_ids).assert_kept(&["--threads", threads, "--source", "maxcompute=export"]);
    }
}

#[test]
fn a_kind_may_filter_unite_join_or_unnest_its_rows() {
    for repeated_ids in [2050..2350, 0..IDS] {
        let exports = Exports::new(repeated_ids);
        for ending in [
            "WHERE task_name = 'part_0' UNION ALL SELECT * FROM mapped WHERE task_name = 'part_1'",
            "JOIN (VALUES ('part_0'), ('part_1')) AS known(_name) ON _name = task_name",
            "CROSS JOIN unnest([1])",
        ] {
            exports.folder.write("own/mine.sql", kind("mine", ending));
            exports.assert_kept(&["--queries", "own", "--source", "mine=export"]);
        }
    }
}

#[test]
fn two_tasks_from_one_row_win_and_lose_apart() {
    let folder = Folder::new();
    let second = "UNION ALL SELECT * REPLACE ('all' AS task_id) FROM mapped";
    folder.write("own/mine.sql", kind("mine", second));
    folder.write("t.csv", "inst_id,task_name,start_time,end_time,cost_cpu\na,x,2026-03-02,2026-03-03,100\nb,x,2026-03-02,2026-03-04,200\n");
    let sql = "SELECT task_id, cpu_seconds FROM tasks ORDER BY 1";
    let outcome = folder.run(&["--queries", "own", "--source", "mine=t.csv", "--format", "csv", "-c", sql]).succeeded();
    assert_eq!(outcome.said(&["ended last: 1 (such as all)"]).stdout, "task_id,cpu_seconds\na/x,1\nall,2\nb/x,2\n");
}

#[test]
fn each_source_is_told_its_own_losses_and_the_first_wins_a_tie() {
    let folder = Folder::new();
    let header = "task_id,project,start_time,end_time\n";
    folder.write("1.csv", format!("{header}a,one,2026-03-02,2026-03-03\nb,one,2026-03-02,\n"));
    folder.write(
        "2.csv",
        format!(
            "{header}b,two,2026-03-02,2026-03-03\nc,two,2026-03-02,\nc,two,2026-03-02,\na,two,2026-03-02,2026-03-03\n"
        ),
    );
    let sql = "SELECT task_id, project FROM tasks ORDER BY 1";
    let outcome = folder.run(&["--source", "tasks=1.csv", "--source", "tasks=2.csv", "--format", "csv", "-c", sql]);
    let told = |file: &str, losses: &str| {
        format!("{file}: duplicate tasks left out, keeping the finished row that ended last: {losses}")
    };
    assert_eq!(
        outcome.succeeded().said(&[&told("1.csv", "1 (such as b)"), &told("2.csv", "2 (such as a)")]).stdout,
        "task_id,project\na,one\nb,two\nc,two\n"
    );
}

#[test]
fn the_same_rows_are_kept_when_a_file_is_read_in_parts_or_row_groups_are_skipped() {
    let exports = Exports::new(0..IDS);
    exports.write_parquet();
    let flags = ["--threads", "3", "--source", "tasks=tasks.parquet"];
    let in_parts = [&flags[..], &["-c", "SET datafusion.optimizer.repartition_file_min_size = 1"]].concat();
    exports.assert_kept(&in_parts);

    let since = 20_020 * DAY;
    let late = format!("SELECT count(*) AS n FROM tasks WHERE start_time >= from_unixtime({since})");
    let starts = exports.kept.lines().filter_map(|row| row.rsplit(',').next()?.parse::<i64>().ok());
    let outcome = exports.folder.run(&[&in_parts[..], &["--format", "csv", "-c", &late]].concat()).succeeded();
    assert_eq!(outcome.stdout, format!("n\n{}\n", starts.filter(|start| *start >= since).count()));
}

#[test]
fn ids_that_a_spreadsheet_has_rounded_are_warned_of() {
    let folder = Folder::new();
    let ids = ["1.23E+15", "2E+20/task", "12E+15", "1.2E+", "1.E+15", "1.2E15", "x1E+15", "1.5"];
    folder.write(
        "t.csv",
        format!("task_id,start_time,end_time\n{}", ids.map(|id| format!("{id},2026-03-02,\n")).concat()),
    );
    let outcome = folder.run(&["--source", "tasks=t.csv", "-c", "SELECT count(*) FROM tasks"]);
    outcome.succeeded().said(&["may pass for duplicates: 2 (such as 1.23E+15"]);
}
