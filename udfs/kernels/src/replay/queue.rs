//! One group's ready tasks, and how its CU are shared among them.
//!
//! In the order of service, a prefix of the tasks runs at its ceilings and the rest is held. What the
//! prefix leaves goes to the margin: under `fifo` the first held task, under `fair` all the held ones
//! of its priority alike. An event moves the boundary by a few tasks, however many are waiting.
//!
//! The prefix ends where either the cores or the memory run out.
//!
//! Rigid tasks are kept apart. Under `fifo` they take their turn, and one that doesn't fit holds up all behind it. Under the
//! other policies they are served first.

use std::collections::{BTreeMap, BTreeSet};

use super::agenda::{Agenda, sortable};
use super::line::Line;
use super::resources::{Resources, Tally};
use super::rigid::RigidTasks;
use super::slot::{Slot, prefetch};
use super::supply::{DUST, Policy};
use super::task::Stage;

/// So many are never worth clearing out.
const FREE_STALE_FINISHES: usize = 1024;

/// A place in the order of service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    rank: u32,
    /// The ready time under `fifo`; under `fair` the ceiling, as the small are satisfied first.
    order: i64,
    id_rank: u32,
    pub task: u32,
}

/// The held tasks of one priority under `fair`. They advance together, so one counter serves for all.
#[derive(Debug, Default)]
struct Class {
    served: f64,
    /// What they use together, if each gets one CU.
    uses: Tally,
    by_finish: BTreeSet<(i64, u32)>,
    unstarted: Vec<u32>,
}

#[derive(Debug)]
pub(super) struct Queue {
    pub policy: Policy,
    pub rigid: RigidTasks,
    full: Line,
    held: Line,
    /// The entry of a task that has been held since is dropped only when it comes first.
    full_by_finish: Agenda,
    classes: BTreeMap<u32, Class>,
    /// Made full since the last `share`, and perhaps not for good.
    newly_full: Vec<u32>,
    full_use: Tally,
    demand: Tally,
    /// The first held task, and the rate of each task on the margin.
    margin: Option<(Key, f64)>,
    margin_since: f64,
    /// None when the tasks have changed since the last `share`.
    shared_cu: Option<f64>,
    /// When the next task finishes, and which.
    pub next: (f64, u32),
}

impl Queue {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            rigid: RigidTasks::default(),
            full: Line::default(),
            held: Line::default(),
            full_by_finish: Agenda::default(),
            classes: BTreeMap::new(),
            newly_full: Vec::new(),
            full_use: Tally::default(),
            demand: Tally::default(),
            margin: None,
            margin_since: 0.0,
            shared_cu: Some(0.0),
            next: (f64::INFINITY, 0),
        }
    }

    pub fn demand_cu(&self) -> f64 {
        self.demand.get().cu()
    }

    pub fn used_cu(&self) -> f64 {
        self.shared_cu.unwrap_or_default()
    }

    pub fn tasks(&self) -> impl Iterator<Item = u32> {
        self.full.keys().chain(self.held.keys()).map(|key| key.task).chain(self.rigid.tasks())
    }

    /// Each task that is getting CU, with how many.
    pub fn rates<'a>(&'a self, slots: &'a [Slot]) -> impl Iterator<Item = (u32, f64)> + 'a {
        let marginal = self.margin.into_iter().flat_map(|(first, rate)| {
            let class = self.classes.get(&first.rank);
            let peers = class.into_iter().flat_map(|class| class.by_finish.iter().map(|entry| entry.1));
            peers.chain(class.is_none().then_some(first.task)).map(move |task| (task, rate))
        });
        let at_ceilings = self.full.keys().map(|key| key.task).chain(self.rigid.running());
        at_ceilings.map(|task| (task, slots[task as usize].ceiling)).chain(marginal)
    }

    /// The last task in the order of service that is getting CU, with how many.
    pub fn last_served(&self, slots: &[Slot]) -> Option<(u32, f64)> {
        self.margin
            .map(|(key, rate)| (key.task, rate))
            .or(self.full.last().map(|key| (key.task, slots[key.task as usize].ceiling)))
    }

    pub fn is_held(slot: &Slot) -> bool {
        slot.full_since.is_none()
    }

    pub fn admit(&mut self, task: u32, work: f64, now: f64, slots: &mut [Slot]) {
        let key = self.key(task, slots);
        // One that joins a line behind its first changes nothing for the others.
        let is_behind = self.held.first().is_some_and(|first| first < key);
        if !is_behind || self.policy != Policy::Fifo || slots[task as usize].is_rigid {
            self.advance(now, slots);
        }
        let slot = &mut slots[task as usize];
        slot.work = work;
        self.demand += slot.at_ceiling();
        if slot.is_rigid {
            self.rigid.admit(key, now, slot)
        } else if is_behind {
            self.hold(key, slot)
        } else {
            self.make_full(key, now, slot)
        }
    }

    /// Gives the work that the task has left.
    pub fn remove(&mut self, task: u32, now: f64, slots: &mut [Slot]) -> f64 {
        self.advance(now, slots);
        let key = self.key(task, slots);
        let slot = &mut slots[task as usize];
        self.demand -= slot.at_ceiling();
        if slot.is_rigid {
            self.rigid.remove(key, now, slot)
        } else {
            self.release(key, now, slot)
        }
        if self.margin.is_some_and(|(first, _)| first == key) {
            let heir = self.held.first().filter(|heir| self.policy == Policy::Fair && heir.rank == key.rank);
            self.margin = heir.zip(self.margin).map(|(heir, (_, rate))| (heir, rate));
        }
        self.next = self.find_next(slots);
        slot_work(slots, task)
    }

    /// A task that has done its first stage begins the next, and keeps its place unless that goes by its ceiling.
    pub fn go_on(&mut self, task: u32, stage: Stage, now: f64, slots: &mut [Slot]) {
        if self.policy == Policy::Fair || Self::is_held(&slots[task as usize]) {
            self.remove(task, now, slots);
            slots[task as usize].ceiling = stage.ceiling;
            return self.admit(task, stage.work, now, slots);
        }
        self.advance(now, slots);
        let slot = &mut slots[task as usize];
        let before = slot.at_ceiling();
        (slot.ceiling, slot.work, slot.full_since, slot.start) =
            (stage.ceiling, stage.work, Some(now), slot.start.min(now));
        for tally in [&mut self.demand, &mut self.full_use] {
            *tally -= before;
            *tally += slot.at_ceiling();
        }
        self.full_by_finish.put_off(slot.finish(), task);
        self.next = self.find_next(slots);
    }

    /// Shares `cu` among the tasks from `now` on.
    #[inline]
    pub fn share(&mut self, cu: f64, now: f64, slots: &mut [Slot]) {
        if self.shared_cu != Some(cu) {
            self.share_anew(cu, now, slots);
        }
    }

    fn share_anew(&mut self, cu: f64, now: f64, slots: &mut [Slot]) {
        self.advance(now, slots);
        let barrier = if self.rigid.is_empty() { None } else { self.start_rigid(cu * (1.0 + DUST), now, slots) };
        let is_ahead = |key: &Key| barrier.is_none_or(|barrier| *key < barrier);
        let (most_cu, rigid_use) = (cu * (1.0 + DUST), self.rigid.running_use());
        let mut taken = rigid_use + self.full_use.get();
        // Under `fair` a task reaches its ceiling only if every held one of its priority can have as much.
        let peers = |queue: &Self, key: &Key| queue.classes.get(&key.rank).map(|class| class.uses.get());
        let may_lose_ceiling = taken.cu() > most_cu || barrier.is_some() || !self.classes.is_empty();
        while may_lose_ceiling
            && let Some(last) = self.full.last()
            && let slot = &mut slots[last.task as usize]
            && ((taken + peers(self, &last).unwrap_or_default() * slot.ceiling).cu() > most_cu || !is_ahead(&last))
        {
            self.release(last, now, slot);
            self.hold(last, slot);
            taken = rigid_use + self.full_use.get();
        }
        self.margin = loop {
            let Some(first) = self.held.first().filter(is_ahead) else { break None };
            let slot = &mut slots[first.task as usize];
            let on_margin = peers(self, &first).unwrap_or(slot.uses);
            if (taken + on_margin * slot.ceiling).cu() > most_cu {
                let rate = taken.room_for(on_margin, cu);
                break (rate * on_margin.cu() > cu * DUST).then_some((first, rate));
            }
            self.release(first, now, slot);
            self.make_full(first, now, slot);
            self.held.upcoming().into_iter().for_each(|task| prefetch(slots, task));
            taken = rigid_use + self.full_use.get();
        };

        let mut start = |task: u32, needs_full: bool| {
            let slot = &mut slots[task as usize];
            if !needs_full || slot.full_since.is_some() {
                slot.start = slot.start.min(now);
            }
        };
        self.newly_full.drain(..).for_each(|task| start(task, true));
        if let Some((first, _)) = self.margin {
            start(first.task, false);
            self.classes
                .get_mut(&first.rank)
                .into_iter()
                .flat_map(|class| class.unstarted.drain(..))
                .for_each(|task| start(task, false));
        }
        self.full_by_finish.upcoming().for_each(|task| prefetch(slots, task));
        self.shared_cu = Some(cu);
        self.next = self.find_next(slots);
        slots.get(self.next.1 as usize).into_iter().for_each(|slot| self.full.prefetch(slot.ticket));
    }

    /// Gives the rigid task that holds up the other tasks behind it, if one does.
    fn start_rigid(&mut self, cu: f64, now: f64, slots: &mut [Slot]) -> Option<Key> {
        self.rigid.head()?;
        let (is_fifo, others) = (self.policy == Policy::Fifo, [&self.full, &self.held]);
        let wanted_ahead = |head: Key, slots: &[Slot]| {
            let ahead = others.iter().filter(|_| is_fifo).flat_map(|keys| keys.keys_before(head));
            let sums = ahead.scan(Resources::default(), |sum, key| {
                let was_within = sum.cu() <= cu;
                *sum = *sum + slots[key.task as usize].at_ceiling();
                was_within.then_some(*sum)
            });
            sums.last().unwrap_or_default()
        };
        self.rigid.start_in_turn(cu, wanted_ahead, now, slots);
        if matches!(self.policy, Policy::Backfill | Policy::StrictBackfill) {
            self.rigid.backfill(cu, self.policy == Policy::Backfill, now, slots);
        }
        self.rigid.head().filter(|_| is_fifo)
    }

    fn key(&self, task: u32, slots: &[Slot]) -> Key {
        let slot = &slots[task as usize];
        // To the microsecond, so that rounding error breaks no tie. `round` is a slow library call.
        let order = if self.policy == Policy::Fair && !slot.is_rigid {
            sortable(slot.ceiling)
        } else {
            (slot.ready * 1e6 + 0.5_f64.copysign(slot.ready)) as i64
        };
        Key { rank: slot.rank, order, id_rank: slot.id_rank, task }
    }

    /// Credits the margin with the time since it last was. Every change starts with this.
    #[inline(always)]
    fn advance(&mut self, now: f64, slots: &mut [Slot]) {
        if let Some((first, rate)) = self.margin {
            let done = rate * (now - self.margin_since);
            match self.classes.get_mut(&first.rank) {
                Some(class) => class.served += done,
                None => slots[first.task as usize].work -= done,
            }
        }
        (self.margin_since, self.shared_cu) = (now, None);
    }

    fn make_full(&mut self, key: Key, now: f64, slot: &mut Slot) {
        slot.full_since = Some(now);
        slot.ticket = self.full.insert(key);
        self.full_by_finish.push(slot.finish(), key.task);
        self.full_use += slot.at_ceiling();
        self.newly_full.push(key.task);
    }

    fn hold(&mut self, key: Key, slot: &mut Slot) {
        slot.ticket = self.held.insert(key);
        if self.policy == Policy::Fair {
            let class = self.classes.entry(key.rank).or_default();
            slot.work += class.served;
            class.uses += slot.uses;
            class.by_finish.insert((sortable(slot.work), key.task));
            class.unstarted.extend(slot.start.is_infinite().then_some(key.task));
        }
    }

    /// Takes a task out of either set, leaving in its slot the work that it has left.
    fn release(&mut self, key: Key, now: f64, slot: &mut Slot) {
        if let Some(since) = slot.full_since.take() {
            self.full.remove(key, slot.ticket);
            self.forget_finish(key.task);
            self.full_use -= slot.at_ceiling();
            slot.work -= slot.ceiling * (now - since);
            return;
        }
        self.held.remove(key, slot.ticket);
        if let Some(class) = self.classes.get_mut(&key.rank) {
            class.by_finish.remove(&(sortable(slot.work), key.task));
            slot.work -= class.served;
            class.uses -= slot.uses;
            if class.by_finish.is_empty() {
                self.classes.remove(&key.rank);
            }
        }
    }

    fn forget_finish(&mut self, task: u32) {
        if self.full_by_finish.first().is_some_and(|first| first.1 == task) {
            self.full_by_finish.pop();
        }
    }

    #[cold]
    fn drop_stale_finishes(&mut self, slots: &[Slot]) {
        if self.full_by_finish.len() > 4 * self.full.len() + FREE_STALE_FINISHES {
            self.full_by_finish = Agenda::default();
            self.full.keys().for_each(|key| self.full_by_finish.push(slots[key.task as usize].finish(), key.task));
        }
        while self.full_by_finish.len() > self.full.len()
            && let Some((finish, task)) = self.full_by_finish.first()
            && (Self::is_held(&slots[task as usize]) || slots[task as usize].finish().to_bits() != finish.to_bits())
        {
            self.full_by_finish.pop();
        }
    }

    #[inline(always)]
    fn find_next(&mut self, slots: &[Slot]) -> (f64, u32) {
        if self.full_by_finish.len() > self.full.len() {
            self.drop_stale_finishes(slots);
        }
        let marginal = self.margin.map(|(first, rate)| {
            let class =
                self.classes.get(&first.rank).and_then(|class| Some((class.by_finish.first()?.1, class.served)));
            let (task, served) = class.unwrap_or((first.task, 0.0));
            (self.margin_since + (slot_work(slots, task) - served) / rate, task)
        });
        let earlier = |first: (f64, u32), other: Option<(f64, u32)>| other.filter(|it| it.0 < first.0).unwrap_or(first);
        let full = self.full_by_finish.first().unwrap_or((f64::INFINITY, 0));
        earlier(earlier(full, marginal), self.rigid.next_finish(slots))
    }
}

fn slot_work(slots: &[Slot], task: u32) -> f64 {
    slots[task as usize].work
}
