//! Which write each read of a table saw.

use std::cmp::Reverse;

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

/// A read and the write that it saw, as places among the touches.
#[derive(Debug, Clone, Copy)]
pub struct Sight {
    pub write: u32,
    pub read: u32,
    /// Whether no other write that its task then saw is later. Where each task reads at one instant, this counts the tasks.
    pub is_latest: bool,
}

/// For each read: the last write of its thing that was no later, unless that is its own task's. Of writes at one instant,
/// the last is that of the greatest `task`. A pair of tasks and times is given once, in order of time.
pub fn last_writes<Task: Ord>(touches: &[Touch], task: impl Fn(u32) -> Task + Sync) -> Vec<Sight> {
    let pairs_of = |of_thing: &[u32]| {
        let touch = |&place: &u32| (touches[place as usize].at_us, !touches[place as usize].is_write, place);
        let mut order: Vec<(i64, bool, u32)> = of_thing.iter().map(touch).collect();
        order.sort_unstable();
        let (mut pairs, mut last) = (Vec::new(), None);
        for (at_us, is_read, place) in order {
            if is_read {
                pairs.extend(last.map(|(_, write)| (at_us, place, write)));
            } else if last.is_none_or(|(last_us, write)| last_us < at_us || task(write) < task(place)) {
                last = Some((at_us, place));
            }
        }
        pairs
    };
    let things = touches.iter().map(|touch| Some(touch.thing));
    let mut pairs: Vec<(i64, u32, u32)> = Grouped::places(things).each().flat_map_iter(pairs_of).collect();
    pairs.par_sort_unstable_by_key(|pair| pair.0);
    let sights_of = |of_instant: &[(i64, u32, u32)]| {
        let named = |&(_, read, write): &(i64, u32, u32)| {
            ((task(read), Reverse(touches[write as usize].at_us), task(write)), Sight { write, read, is_latest: true })
        };
        let mut sights: Vec<_> =
            of_instant.iter().map(named).filter(|((reader, _, writer), _)| reader != writer).collect();
        sights.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        sights.dedup_by(|next, one| {
            next.1.is_latest = next.0.0 != one.0.0;
            next.0 == one.0
        });
        sights.into_iter().map(|(_, sight)| sight)
    };
    pairs.par_chunk_by(|one, next| one.0 == next.0).flat_map_iter(sights_of).collect()
}
