//! Which write each read of a table saw.

use rayon::prelude::*;

/// A read or a write of a thing, such as a table.
#[derive(Debug, Clone, Copy)]
pub struct Touch {
    pub thing: u32,
    pub at_us: i64,
    pub is_write: bool,
}

/// For each read that has one: the last write of its thing that was no later, and the read, as places among the touches.
/// Of writes at one instant, the last is that of the greatest `task`. A pair of tasks and times is given once, in order of time.
pub fn last_writes<Task: Ord>(touches: &[Touch], task: impl Fn(u32) -> Task + Sync) -> Vec<(u32, u32)> {
    let mut order: Vec<(u32, i64, bool, u32)> =
        (0..).zip(touches).map(|(place, touch)| (touch.thing, touch.at_us, !touch.is_write, place)).collect();
    order.par_sort_unstable();
    let mut pairs = Vec::new();
    for of_thing in order.chunk_by(|one, next| one.0 == next.0) {
        let mut last: Option<(i64, u32)> = None;
        for &(_, at_us, is_read, place) in of_thing {
            if is_read {
                pairs.extend(last.map(|(_, write)| (write, place)));
            } else if last.is_none_or(|(last_us, write)| last_us < at_us || task(write) < task(place)) {
                last = Some((at_us, place));
            }
        }
    }
    drop(order);
    let at_us = |place: u32| touches[place as usize].at_us;
    let mut pairs: Vec<([i64; 2], [u32; 2])> =
        pairs.into_par_iter().map(|(write, read)| ([read, write].map(at_us), [read, write])).collect();
    pairs
        .par_sort_unstable_by(|one, other| one.0.cmp(&other.0).then_with(|| one.1.map(&task).cmp(&other.1.map(&task))));
    pairs.dedup_by(|next, one| next.0 == one.0 && next.1.map(&task) == one.1.map(&task));
    pairs.iter().map(|&(_, [read, write])| (write, read)).collect()
}
