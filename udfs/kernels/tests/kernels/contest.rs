use capsql_kernels::contest::{Contest, Entry};
use proptest::prelude::*;

use crate::seeded;

const FILES: usize = 3;

/// Often alike in one hash and not the other, and often tied.
fn entry() -> impl Strategy<Value = Entry> {
    let id = [prop::sample::select(vec![0, 1, 1 << 60, u64::MAX]), prop::sample::select(vec![0, u64::MAX])];
    let cpu_seconds = prop::option::of(prop::sample::select(vec![0.0, -0.0, 0.5, 1e9]));
    (id, prop::option::of(-1..2i64), cpu_seconds, -1..2i64, 0..FILES)
        .prop_map(|(id, end_us, cpu_seconds, start_us, file)| Entry { id, end_us, cpu_seconds, start_us, file, row: 0 })
}

fn beats(one: &Entry, other: &Entry) -> bool {
    let merit = |entry: &Entry| (entry.end_us, entry.cpu_seconds, entry.start_us);
    let is_first = (one.file, one.row) < (other.file, other.row);
    one.id == other.id && (merit(one) > merit(other) || (merit(one) == merit(other) && is_first))
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_row_loses_if_any_other_beats_it_whether_or_not_they_spilled(
        entries in prop::collection::vec((entry(), prop::bool::weighted(0.03)), 0..150),
    ) {
        let (mut contest, mut added) = (Contest::default(), Vec::new());
        for (nth, (entry, spills)) in entries.into_iter().enumerate() {
            added.push(Entry { row: nth * 37 % 151, ..entry });
            contest.add(added[nth]);
            if spills {
                contest.bins.spill(tempfile::tempfile).unwrap();
            }
        }
        for (file, losers) in contest.into_losers(FILES).unwrap().iter().enumerate() {
            let has_lost = |entry: &&Entry| entry.file == file && added.iter().any(|other| beats(other, entry));
            let lost: Vec<&Entry> = added.iter().filter(has_lost).collect();
            for row in 0..300 {
                prop_assert_eq!(losers.holds(row), lost.iter().any(|entry| entry.row == row));
            }
            prop_assert_eq!(losers.count(), lost.len());
            prop_assert_eq!(losers.earliest_start_us, lost.iter().map(|entry| entry.start_us).min());
        }
    }
}
