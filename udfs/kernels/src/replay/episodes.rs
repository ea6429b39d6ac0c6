//! Replays only the episodes of shortage: each from a block whose load does not fit, to the first block that begins
//! as it does on unlimited CU.

use std::iter::Flatten;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicBool;
use std::vec::IntoIter;

use rayon::prelude::*;

use super::simulation::{Halt, Simulation};
use super::{Cluster, Observer, Replayed, Supply, Timetable};
use crate::Result;

/// Less is rounding error, not delay.
const DELAY_SECONDS: f64 = 1e-6;

impl Timetable<'_> {
    pub fn replay(&self, supply: &Supply, cancelled: &AtomicBool) -> Result<Replayed> {
        let simulated = self.simulated(supply, cancelled, |task, times| Some((task, times)))?;
        let mut replayed = self.unlimited.clone();
        simulated.for_each(|times| replayed.set(times));
        Ok(replayed)
    }

    /// The ends alone, which take less memory.
    pub fn into_ends(self, supply: &Supply, cancelled: &AtomicBool) -> Result<Vec<f64>> {
        let simulated = self.simulated(supply, cancelled, |task, [.., end]| Some((task, end)))?;
        let mut ends = self.unlimited.end;
        simulated.for_each(|(task, end)| ends[task as usize] = end);
        Ok(ends)
    }

    /// What `pick` makes of each task that may be delayed, and of when it was ready, began and ended. The others run
    /// as on unlimited CU.
    ///
    /// The parts run side by side, each as if no backlog came before it. Where one did, the replay goes on from there.
    pub fn simulated<T: Send>(
        &self,
        supply: &Supply,
        cancelled: &AtomicBool,
        pick: impl Fn(u32, [f64; 3]) -> Option<T> + Sync,
    ) -> Result<Flatten<IntoIter<Vec<T>>>> {
        let times_in = |blocks: Range<usize>, last_end: usize| {
            let mut times = Vec::new();
            let keep = |simulation: &Simulation, end: usize| {
                let goes_on =
                    |task: u32| self.blocks.get(end).is_some_and(|next| self.unlimited.end[task as usize] >= next.from);
                let ended = simulation.times().filter(|(task, _)| !goes_on(*task));
                times.extend(ended.filter_map(|(task, times)| pick(task, times)));
            };
            Ok(self.episodes(blocks, last_end, supply, cancelled, &mut (), keep)?.map(|end| (times, end)))
        };
        let parts: Vec<Range<usize>> = self.part_starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let alone: Vec<_> =
            parts.par_iter().with_max_len(1).map(|part| times_in(part.clone(), part.end)).collect::<Result<_>>()?;
        let (mut picked, mut reached) = (Vec::new(), 0);
        for (part, alone) in parts.into_iter().zip(alone) {
            let found = match alone {
                Some(found) if reached == part.start => Some(found),
                _ => times_in(reached..part.end, self.blocks.len())?,
            };
            if let Some((times, end)) = found {
                picked.push(times);
                reached = end;
            }
        }
        Ok(picked.into_iter().flatten())
    }

    /// Tells the observer the ends of the tasks that these parts delay, as if no backlog came before them. Some others
    /// are among them. It goes on until their own backlog is gone, and a task that never ends does so at infinity.
    pub fn watch(
        &self,
        parts: Range<usize>,
        supply: &Supply,
        cancelled: &AtomicBool,
        observer: &mut impl Observer,
    ) -> Result<()> {
        let (blocks, mut unended) = (self.part_starts[parts.start]..self.part_starts[parts.end], Vec::new());
        let keep = |simulation: &Simulation, end: usize| {
            if end == self.blocks.len() && simulation.unended > 0 {
                unended.extend(simulation.times().filter(|(_, [.., end])| end.is_infinite()).map(|(task, _)| task));
            }
        };
        self.episodes(blocks, self.blocks.len(), supply, cancelled, observer, keep)?;
        unended.into_iter().for_each(|task| observer.ended(task, f64::INFINITY));
        Ok(())
    }

    /// Runs the episodes that begin in `blocks`, and hands each to `keep` with the block before which it ends. Gives the
    /// block that is reached, or None if the observer stops it or an episode does not end by `last_end`.
    fn episodes(
        &self,
        mut blocks: Range<usize>,
        last_end: usize,
        supply: &Supply,
        cancelled: &AtomicBool,
        observer: &mut impl Observer,
        mut keep: impl FnMut(&Simulation, usize),
    ) -> Result<Option<usize>> {
        while let Some(mut block) = self.first_tight(blocks.clone(), supply) {
            let (first, ends) = (&self.blocks[block], &self.unlimited.end);
            let mut simulation = Simulation::new(self.workload, supply, &first.carried, first.tasks.start, ends);
            let mut delays = Delays { ends, last_delayed_end: f64::NEG_INFINITY, observer };
            loop {
                simulation.add_until(self.blocks[block].tasks.end);
                let halt = simulation.run(self.until(block), cancelled, &mut delays)?;
                block += 1;
                let has_caught_up = halt == Halt::Paused && self.has_caught_up(&simulation, block, &delays);
                if halt == Halt::Ended || has_caught_up {
                    break;
                }
                if halt == Halt::ByObserver || block == last_end {
                    return Ok(None);
                }
            }
            keep(&simulation, block);
            blocks.start = block;
        }
        Ok(Some(blocks.start.max(blocks.end)))
    }

    /// No task is ever earlier than on unlimited CU, so one that will end no later has not been delayed.
    fn has_caught_up<T>(&self, simulation: &Simulation, block: usize, delays: &Delays<T>) -> bool {
        let (next, Replayed { ready, end, .. }) = (&self.blocks[block], &self.unlimited);
        let is_on_course = |&task: &u32| {
            ready[task as usize] >= next.from || simulation.end_at_ceiling(task) <= end[task as usize] + DELAY_SECONDS
        };
        simulation.unended == next.carried.len()
            && delays.last_delayed_end + self.most_lag_seconds < next.from
            && next.carried.iter().all(is_on_course)
    }
}

/// Notes when a delayed task last ended, as its children may not have felt that yet.
struct Delays<'a, T> {
    ends: &'a [f64],
    last_delayed_end: f64,
    observer: &'a mut T,
}

impl<T: Observer> Observer for Delays<'_, T> {
    fn interval(&mut self, from: f64, to: f64, cluster: &Cluster) -> ControlFlow<()> {
        self.observer.interval(from, to, cluster)
    }

    fn ended(&mut self, task: u32, at: f64) {
        if at > self.ends[task as usize] + DELAY_SECONDS {
            self.last_delayed_end = at;
        }
        self.observer.ended(task, at);
    }
}
