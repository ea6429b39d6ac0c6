//! Which write each read of a table saw.

use rayon::prelude::*;

use crate::grouped::Grouped;

/// A read or a write of a thing, such as a table.
#[derive(Debug, Clone, Copy)]
pub struct Touch {
    /// Things are numbered from 0.
    pub thing: u32,
    pub at_us: i64,
    pub is_write: bool,
}

/// The times of a read and a write, and their places.
type Pair = ([i64; 2], [u32; 2]);

/// For each read that has one: the last write of its thing that was no later, and the read, as places among the touches.
/// Of writes at one instant, the last is that of the greatest `task`. A pair of tasks and times is given once, in order of time.
pub fn last_writes<Task: Ord>(touches: &[Touch], task: impl Fn(u32) -> Task + Sync) -> Vec<(u32, u32)> {
    let pairs_of = |of_thing: &[u32]| {
        let touch = |&place: &u32| (touches[place as usize].at_us, !touches[place as usize].is_write, place);
        let mut order: Vec<(i64, bool, u32)> = of_thing.iter().map(touch).collect();
        order.sort_unstable();
        let (mut pairs, mut last) = (Vec::new(), None);
        for (at_us, is_read, place) in order {
            if is_read {
                pairs.extend(last.map(|(last_us, write)| ([at_us, last_us], [place, write])));
            } else if last.is_none_or(|(last_us, write)| last_us < at_us || task(write) < task(place)) {
                last = Some((at_us, place));
            }
        }
        pairs
    };
    let by_thing = Grouped::places(touches.iter().map(|touch| Some(touch.thing)));
    let mut pairs: Vec<Pair> = by_thing.each().flat_map_iter(pairs_of).collect();
    let order = |one: &Pair, other: &Pair| one.0.cmp(&other.0).then_with(|| one.1.map(&task).cmp(&other.1.map(&task)));
    pairs.par_sort_unstable_by(order);
    pairs.par_chunk_by(|one, next| order(one, next).is_eq()).map(|same| (same[0].1[1], same[0].1[0])).collect()
}
