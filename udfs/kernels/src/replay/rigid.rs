//! One group's rigid tasks. Each waits until all its cores are free, and then keeps them to its end.

use std::collections::BTreeSet;

use super::agenda::sortable;
use super::queue::Key;
use super::resources::{Resources, Tally};
use super::slot::Slot;

/// How far down the line `backfill` looks. Real schedulers have such a limit too.
const BACKFILL_DEPTH: usize = 500;

#[derive(Debug, Default)]
pub(super) struct RigidTasks {
    waiting: BTreeSet<Key>,
    /// By finish.
    running: BTreeSet<(i64, u32)>,
    running_use: Tally,
}

impl RigidTasks {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty()
    }

    pub fn head(&self) -> Option<Key> {
        self.waiting.first().copied()
    }

    pub fn running(&self) -> impl Iterator<Item = u32> {
        self.running.iter().map(|entry| entry.1)
    }

    pub fn tasks(&self) -> impl Iterator<Item = u32> {
        self.running().chain(self.waiting.iter().map(|key| key.task))
    }

    pub fn running_use(&self) -> Resources {
        if self.running.is_empty() { Resources::default() } else { self.running_use.get() }
    }

    pub fn next_finish(&self, slots: &[Slot]) -> Option<(f64, u32)> {
        self.running.first().map(|&(_, task)| (slots[task as usize].finish(), task))
    }

    /// One that has started already comes from another group, and goes on.
    pub fn admit(&mut self, key: Key, now: f64, slot: &mut Slot) {
        if slot.start.is_finite() {
            self.start(key, now, slot);
        } else {
            self.waiting.insert(key);
        }
    }

    /// Leaves in the slot the work that the task has left.
    pub fn remove(&mut self, key: Key, now: f64, slot: &mut Slot) {
        self.waiting.remove(&key);
        if let Some(since) = slot.full_since {
            self.running.remove(&(sortable(slot.finish()), key.task));
            self.running_use -= slot.at_ceiling();
            (slot.work, slot.full_since) = (slot.work - slot.ceiling * (now - since), None);
        }
    }

    /// Starts tasks from the head of the line while they fit. `ahead` is what other tasks want before a given one.
    pub fn start_in_turn(&mut self, cu: f64, ahead: impl Fn(Key, &[Slot]) -> Resources, now: f64, slots: &mut [Slot]) {
        while let Some(head) = self.head()
            && (self.running_use() + slots[head.task as usize].at_ceiling() + ahead(head, slots)).cu() <= cu
        {
            self.start(head, now, &mut slots[head.task as usize]);
        }
    }

    /// Starts the tasks behind the head that fit now, and that either end before it could start or leave it its cores.
    pub fn backfill(&mut self, cu: f64, may_use_spare: bool, now: f64, slots: &mut [Slot]) {
        let Some(head) = self.head() else { return };
        let (mut head_start, mut use_then) = (now, self.running_use() + slots[head.task as usize].at_ceiling());
        for slot in self.running().map(|task| &slots[task as usize]) {
            if use_then.cu() <= cu && slot.finish() > head_start + super::TOGETHER_SECONDS {
                break;
            }
            (head_start, use_then) = (slot.finish(), use_then + slot.at_ceiling() * -1.0);
        }
        for key in self.waiting.iter().skip(1).take(BACKFILL_DEPTH).copied().collect::<Vec<_>>() {
            let slot = &mut slots[key.task as usize];
            let ends_first = now + slot.work / slot.ceiling <= head_start + super::TOGETHER_SECONDS;
            let fits_beside = |taken: Resources| (taken + slot.at_ceiling()).cu() <= cu;
            if fits_beside(self.running_use()) && (ends_first || (may_use_spare && fits_beside(use_then))) {
                use_then = if ends_first { use_then } else { use_then + slot.at_ceiling() };
                self.start(key, now, slot);
            }
        }
    }

    fn start(&mut self, key: Key, now: f64, slot: &mut Slot) {
        self.waiting.remove(&key);
        (slot.start, slot.full_since) = (slot.start.min(now), Some(now));
        self.running.insert((sortable(slot.finish()), key.task));
        self.running_use += slot.at_ceiling();
    }
}
