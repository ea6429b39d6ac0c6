//! The loop of events. It can begin with a part of the tasks, and be given the later ones as their time comes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

use prefetch_index::prefetch_index;

use super::agenda::Agenda;
use super::slot::{Slot, prefetch};
use super::{Cluster, Edge, HORIZON_SECONDS, Observer, Replayed, Supply, TOGETHER_SECONDS, Workload};
use crate::{Result, stop_if};

/// Why `run` returned.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Halt {
    /// Nothing more happens before the given time.
    Paused,
    /// Nothing more ever happens.
    Ended,
    ByObserver,
}

/// What a task's parents and children need to know of it. It is small, as they look it up in no order.
#[derive(Clone, Copy)]
struct Progress {
    /// When it is ready, by the parents that have ended so far. Once its end is known, that.
    at: f64,
    parents_left: u32,
    /// That of a task without work is known once the task is ready.
    is_end_known: bool,
    has_ended: bool,
}

impl Progress {
    fn end(&self) -> f64 {
        if self.is_end_known { self.at } else { f64::INFINITY }
    }
}

/// A task's slot is its place among the tasks that were given: first the carried ones, then a range of the workload.
pub(super) struct Simulation<'a> {
    workload: &'a Workload,
    /// The ends of the tasks that were not given.
    earlier_ends: &'a [f64],
    carried: &'a [u32],
    added: Range<u32>,
    cluster: Cluster<'a>,
    progress: Vec<Progress>,
    /// The slots that waited for no parent when they were added, in order of time.
    released: VecDeque<(f64, u32)>,
    /// When the others ask for CU, and when tasks without work end.
    readies: Agenda,
    idle_ends: Agenda,
    now: f64,
    is_paused: bool,
    pub unended: usize,
}

impl<'a> Simulation<'a> {
    /// `carried` are tasks before `first`, in order. The others before it ended at `earlier_ends`.
    pub fn new(
        workload: &'a Workload,
        supply: &'a Supply,
        carried: &'a [u32],
        first: u32,
        earlier_ends: &'a [f64],
    ) -> Self {
        let mut simulation = Self {
            workload,
            earlier_ends,
            carried,
            added: first..first,
            cluster: Cluster::new(workload, supply),
            progress: Vec::new(),
            released: VecDeque::new(),
            readies: Agenda::default(),
            idle_ends: Agenda::default(),
            now: 0.0,
            is_paused: false,
            unended: 0,
        };
        carried.iter().for_each(|&task| simulation.add(task));
        simulation
    }

    /// Adds the tasks up to this one. None of them may be ready before the time that has been reached.
    pub fn add_until(&mut self, end: u32) {
        (std::mem::replace(&mut self.added.end, end)..end).for_each(|task| self.add(task));
        self.released.make_contiguous().sort_by(|one, other| one.0.total_cmp(&other.0));
    }

    fn add(&mut self, task: u32) {
        let (mut slot, mut parents_left) = (Slot::new(&self.workload.tasks[task as usize]), 0);
        slot.edges = self.workload.by_parent.bounds(task as usize);
        for &Edge { parent, lag, .. } in self.workload.parents(task as usize) {
            let known_end = match self.slot_of(parent) {
                Some(parent) => self.progress[parent as usize].end(),
                None => self.earlier_ends[parent as usize],
            };
            if known_end.is_finite() { slot.ready = slot.ready.max(known_end + lag) } else { parents_left += 1 }
        }
        if parents_left == 0 {
            self.released.push_back((slot.ready, self.progress.len() as u32));
        }
        self.progress.push(Progress { at: slot.ready, parents_left, is_end_known: false, has_ended: false });
        self.cluster.slots.push(slot);
        self.unended += 1;
    }

    fn slot_of(&self, task: u32) -> Option<u32> {
        match task < self.added.start {
            true => self.carried.binary_search(&task).ok().map(|slot| slot as u32),
            false => (task < self.added.end).then(|| task - self.added.start + self.carried.len() as u32),
        }
    }

    fn task_of(&self, slot: u32) -> u32 {
        self.carried.get(slot as usize).copied().unwrap_or_else(|| slot - self.carried.len() as u32 + self.added.start)
    }

    pub fn run(&mut self, until: f64, cancelled: &AtomicBool, observer: &mut impl Observer) -> Result<Halt> {
        let mut idle_periods = 0;
        loop {
            stop_if(cancelled)?;
            let next_known = self.take_events(observer);
            let cluster = &mut self.cluster;
            // To share twice is not the same as once, if the first time started a rigid task.
            if !std::mem::take(&mut self.is_paused) {
                cluster.follow_schedule(self.now);
                cluster.share(self.now);
            }
            let (finish, finisher) = cluster.next_finish();
            let next_event = next_known.min(finish);
            // A whole day's schedule in which nothing moves will repeat for ever.
            idle_periods = if next_event.min(until).is_finite() { 0 } else { idle_periods + 1 };
            let next = if cluster.tasks_in_queues > 0 { next_event.min(cluster.period_end) } else { next_event };
            let next = next.max(self.now);
            if next >= until && until.is_finite() {
                self.is_paused = true;
                return Ok(Halt::Paused);
            }
            if next > HORIZON_SECONDS || idle_periods > 2 * cluster.periods() {
                return Ok(Halt::Ended);
            }
            if observer.interval(self.now, next, cluster).is_break() {
                return Ok(Halt::ByObserver);
            }
            self.prefetch_ending(finisher);
            self.now = next;
        }
    }

    /// Starts to load what the end of this task will need.
    fn prefetch_ending(&self, slot: u32) {
        if let Some(state) = self.cluster.slots.get(slot as usize).filter(|state| state.next_stage.is_none()) {
            prefetch_index(self.workload.by_parent.within(state.edges), 0);
            prefetch_index(&self.progress, slot as usize);
            prefetch_index(self.earlier_ends, self.task_of(slot) as usize);
        }
    }

    /// Does all that is due now. Gives the next time that does not depend on the CU.
    fn take_events(&mut self, observer: &mut impl Observer) -> f64 {
        let due = self.now + TOGETHER_SECONDS;
        loop {
            let (finish, finisher) = self.cluster.next_finish();
            if finish <= due {
                self.finish_stage(finisher, observer);
                continue;
            }
            let release = self.released.front().map_or(f64::INFINITY, |first| first.0);
            let (ready, idle_end) = (self.readies.first_time(), self.idle_ends.first_time());
            if release <= due
                && let Some((_, slot)) = self.released.pop_front()
            {
                self.begin(slot);
            } else if ready <= due
                && let Some(slot) = self.readies.pop()
            {
                self.cluster.slots[slot as usize].ready = ready;
                self.begin(slot);
            } else if idle_end <= due
                && let Some(slot) = self.idle_ends.pop()
            {
                self.end(slot, observer);
            } else {
                return release.min(ready).min(idle_end);
            }
        }
    }

    fn begin(&mut self, slot: u32) {
        let Slot { takes_cu, ceiling, work, .. } = self.cluster.slots[slot as usize];
        if takes_cu {
            if ceiling > 0.0 {
                self.cluster.admit(slot, work, self.now);
            }
            return;
        }
        let task = &self.workload.tasks[self.task_of(slot) as usize];
        let state = &mut self.cluster.slots[slot as usize];
        let end = state.ready + (task.recorded_end - task.recorded_start);
        state.start = self.now;
        self.idle_ends.push(end, slot);
        self.tell_children(slot, end);
    }

    fn finish_stage(&mut self, slot: u32, observer: &mut impl Observer) {
        match self.cluster.slots[slot as usize].next_stage.take() {
            Some(stage) => self.cluster.go_on(slot, stage, self.now),
            None => {
                self.cluster.remove(slot, self.now);
                self.end(slot, observer);
                self.tell_children(slot, self.now);
            }
        }
    }

    fn end(&mut self, slot: u32, observer: &mut impl Observer) {
        let (start, progress) = (&mut self.cluster.slots[slot as usize].start, &mut self.progress[slot as usize]);
        (*start, progress.has_ended) = (start.min(self.now), true);
        self.unended -= 1;
        observer.ended(self.task_of(slot), self.now);
    }

    fn tell_children(&mut self, parent: u32, end: f64) {
        let progress = &mut self.progress[parent as usize];
        (progress.at, progress.is_end_known) = (end, true);
        for edge in self.workload.by_parent.within(self.cluster.slots[parent as usize].edges) {
            let Some(child) = self.slot_of(edge.child) else { continue };
            let progress = &mut self.progress[child as usize];
            (progress.at, progress.parents_left) = (progress.at.max(end + edge.lag), progress.parents_left - 1);
            if progress.parents_left == 0 {
                self.readies.push(progress.at, child);
                prefetch(&self.cluster.slots, child);
            }
        }
    }

    /// When a task that has begun ends, if it keeps its ceiling from now on. Infinite if it does not have that.
    pub fn end_at_ceiling(&self, task: u32) -> f64 {
        let Some(place) = self.slot_of(task) else { return f64::INFINITY };
        let slot = &self.cluster.slots[place as usize];
        match slot.full_since {
            Some(_) => slot.finish() + slot.next_stage.map_or(0.0, |stage| stage.work / stage.ceiling),
            None => self.progress[place as usize].end(),
        }
    }

    /// Each task that was given, with when it was ready, began and ended.
    pub fn times(&self) -> impl Iterator<Item = (u32, [f64; 3])> {
        (0..).zip(self.cluster.slots.iter().zip(&self.progress)).map(|(place, (slot, progress))| {
            let ready = match progress {
                Progress { parents_left: 1.., .. } => f64::INFINITY,
                Progress { is_end_known: true, .. } => slot.ready,
                _ => progress.at,
            };
            (self.task_of(place), [ready, slot.start, if progress.has_ended { progress.at } else { f64::INFINITY }])
        })
    }
}

impl Replayed {
    pub(super) fn never(tasks: usize) -> Self {
        let never = vec![f64::INFINITY; tasks];
        Self { ready: never.clone(), start: never.clone(), end: never }
    }

    pub(super) fn set(&mut self, (task, times): (u32, [f64; 3])) {
        [self.ready[task as usize], self.start[task as usize], self.end[task as usize]] = times;
    }
}
