//! Of the rows with one id, the tasks table keeps the one that a plain model does.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::Folder;

const DAY: i64 = 86_400;
const IDS: i64 = 6000;

#[test]
fn the_row_that_ended_last_is_kept_wherever_the_repeats_lie() {
    // The ids spread over 30 days. The repeats lie on parts of a few, or on all.
    for (repeated_ids, threads) in [(2050..2350, "1"), (2050..2350, "3"), (0..IDS, "2")] {
        let mut random = ChaCha8Rng::seed_from_u64(9);
        let repeats: Vec<i64> = (0..3000).map(|_| random.random_range(repeated_ids.clone())).collect();
        let mut files = [(); 2].map(|()| "inst_id,task_name,task_catalog,start_time,end_time,cost_cpu\n".to_owned());
        let mut best = BTreeMap::new();
        for id in (0..IDS).chain(repeats) {
            let due = 20_000 * DAY + id * 30 * DAY / IDS;
            let start = due - random.random_range(0..2) * DAY;
            let (end, cost_cpu) = (due + random.random_range(1..4), random.random_range(1..4) * 100);
            files[random.random_range(0..2)] +=
                &format!("instance_{},part_{},p,{start},{end},{cost_cpu}\n", id / 2, id % 2);
            let kept = best.entry(format!("instance_{}/part_{}", id / 2, id % 2)).or_default();
            *kept = (end, cost_cpu / 100, start).max(*kept);
        }
        let folder = Folder::new();
        folder.write("export/0.csv", &files[0]);
        folder.write("export/1.csv", &files[1]);
        let sql = "SELECT task_id, to_unixtime(end_time) AS ended, cpu_seconds, to_unixtime(start_time) AS started
            FROM tasks ORDER BY task_id";
        let outcome =
            folder.run(&["--threads", threads, "--source", "maxcompute=export", "--format", "csv", "-c", sql]);
        let rows: String = best.iter().map(|(id, (end, cpu, start))| format!("{id},{end},{cpu},{start}\n")).collect();
        assert_eq!(
            outcome.succeeded().said(&["ended last: 3000 "]).stdout,
            format!("task_id,ended,cpu_seconds,started\n{rows}")
        );
    }
}
