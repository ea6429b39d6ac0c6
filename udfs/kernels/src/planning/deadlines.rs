//! Judges a replay by its tasks' due times.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU32;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use crate::Result;
use crate::replay::{Cluster, Observer, Replayed, Resources, Supply, Timetable, Workload};

const GRACE_SECONDS: f64 = 1e-3;

/// When a task must end.
#[derive(Debug, Clone, Copy, Default)]
pub struct Promise {
    /// When it should end, which `due_us` may have put off.
    pub promised_us: i64,
    pub due_us: i64,
    /// The day that is late if the task is, as days since 1970.
    pub day: i64,
    pub allowance: Option<Allowance>,
}

/// Gives the promise at a record's place. A large history's are read from its columns, as a list would take more memory.
pub type PromiseAt<'a> = dyn Fn(usize) -> Option<Promise> + Sync + 'a;

/// The tasks of one pool are late only if more than a share of their weight is.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub pool: i64,
    pub weight: f64,
    pub late_share: f64,
}

#[derive(Debug, Clone, Copy)]
struct Due {
    /// Infinite if the task has no due time.
    at: f64,
    day: i32,
    /// A place among the pools, counted from 1, and the task's weight there.
    pool: Option<NonZeroU32>,
    weight: f64,
}

impl Due {
    const NEVER: Self = Self { at: f64::INFINITY, day: 0, pool: None, weight: 0.0 };

    fn pool(&self) -> Option<(usize, f64)> {
        self.pool.map(|pool| (pool.get() as usize - 1, self.weight))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Late {
    pub task: u32,
    pub day: i64,
    /// Infinite if the task never ends.
    pub seconds: f64,
}

impl Late {
    pub fn days(all: &[Self]) -> HashSet<i64> {
        all.iter().map(|late| late.day).collect()
    }

    /// The first of the latest.
    pub fn worst(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|worst, other| if other.seconds > worst.seconds { other } else { worst })
    }
}

pub struct Deadlines<'a> {
    pub workload: &'a Workload,
    pub cancelled: &'a AtomicBool,
    pub timetable: Timetable<'a>,
    /// By task.
    dues: Vec<Due>,
    /// By task: it is late if it ends after this. Every trial reads these, so they stand apart.
    last_ends: Vec<f64>,
    /// By pool: the weight that may be late.
    allowed_weights: Vec<f64>,
    pub days: usize,
    /// The tasks that break their promise even on unlimited CU.
    pub unfixable: Vec<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Verdict {
    pub late_days: usize,
    pub late_tasks: usize,
    /// Infinite if a task never ends.
    pub worst_late_seconds: f64,
    pub late_seconds: f64,
    pub worst: Option<Late>,
}

impl Verdict {
    pub(super) fn of(late: &[Late]) -> Self {
        let worst = Late::worst(late.iter().copied());
        Self {
            late_days: Late::days(late).len(),
            late_tasks: late.len(),
            worst_late_seconds: worst.map_or(0.0, |worst| worst.seconds),
            late_seconds: late.iter().map(|late| late.seconds).sum(),
            worst,
        }
    }
}

impl<'a> Deadlines<'a> {
    /// A task that is late on any capacity is due when it could end, plus as long again as it overran, up to
    /// `max_delay_seconds`. To drop it would make a minute's overrun a large saving.
    pub fn of(
        workload: &'a Workload,
        promise_at: &PromiseAt,
        max_delay_seconds: f64,
        cancelled: &'a AtomicBool,
    ) -> Self {
        let timetable = Timetable::new(workload);
        let promise_of = |task: usize| promise_at(workload.tasks[task].record as usize);
        let judge = |(task, &earliest_end): (usize, &f64)| {
            let Some(promise) = promise_of(task) else { return (Due::NEVER, (f64::INFINITY, false)) };
            let due = workload.seconds(promise.due_us);
            let at = if earliest_end > due { earliest_end + (earliest_end - due).min(max_delay_seconds) } else { due };
            let is_unfixable = earliest_end > due.min(workload.seconds(promise.promised_us)) + GRACE_SECONDS;
            let pool = promise.allowance.and(Some(NonZeroU32::MIN));
            (Due { at, day: promise.day as i32, pool, weight: 0.0 }, (at + GRACE_SECONDS, is_unfixable))
        };
        let (mut dues, (last_ends, are_unfixable)): (Vec<_>, (_, Vec<_>)) =
            timetable.unlimited.end.par_iter().enumerate().map(judge).unzip();
        let unfixable =
            (0..).zip(are_unfixable).filter_map(|(task, is_unfixable)| is_unfixable.then_some(task)).collect();
        let day = |due: &Due| due.at.is_finite().then_some(due.day);
        let days: HashSet<i32> =
            dues.par_chunk_by(|one, next| day(one) == day(next)).filter_map(|same| day(&same[0])).collect();
        let allowance = |(task, due): (usize, &Due)| {
            Some((task, day(due).and(due.pool).and_then(|_| promise_of(task)?.allowance)?))
        };
        let allowances: Vec<(usize, Allowance)> = dues.par_iter().enumerate().filter_map(allowance).collect();
        let (mut pools, mut allowed_weights) = (BTreeMap::new(), Vec::new());
        for (task, Allowance { pool, weight, late_share }) in allowances {
            let place = *pools.entry(pool).or_insert_with(|| {
                allowed_weights.push(0.0);
                allowed_weights.len()
            });
            allowed_weights[place - 1] += weight * late_share * (1.0 + 1e-9);
            (dues[task].pool, dues[task].weight) = (NonZeroU32::new(place as u32), weight);
        }
        Self { workload, cancelled, timetable, dues, last_ends, allowed_weights, days: days.len(), unfixable }
    }

    fn dues(&self) -> impl Iterator<Item = (u32, &Due)> {
        (0..).zip(&self.dues).filter(|(_, due)| due.at.is_finite())
    }

    /// Each task that has a due time, with that time.
    pub fn due_times(&self) -> impl Iterator<Item = (u32, f64)> {
        self.dues().map(|(task, due)| (task, due.at))
    }

    /// How many days may be late, if this share of them must be on time.
    pub fn late_days_allowed(&self, on_time: f64) -> usize {
        self.days - ((on_time * self.days as f64 - 1e-9).ceil() as usize).max(1).min(self.days)
    }

    /// The late tasks in order of due time, but for those that their pool allows.
    pub fn late(&self, replayed: &Replayed) -> Vec<Late> {
        self.late_among((0..).zip(replayed.end.iter().copied()))
    }

    /// The same, from a replay on this supply of which nothing else is kept.
    pub fn late_on(&self, supply: &Supply) -> Result<Vec<Late>> {
        let overdue = |task: u32, [.., end]: [f64; 3]| (end > self.last_ends[task as usize]).then_some((task, end));
        Ok(self.late_among(self.timetable.simulated(supply, self.cancelled, overdue)?))
    }

    fn late_among(&self, ends: impl Iterator<Item = (u32, f64)>) -> Vec<Late> {
        let overdue = ends.filter(|&(task, end)| end > self.last_ends[task as usize]);
        let mut late: Vec<(u32, f64, Due)> = overdue.map(|(task, end)| (task, end, self.dues[task as usize])).collect();
        late.par_sort_unstable_by(|one, other| one.2.at.total_cmp(&other.2.at).then(one.0.cmp(&other.0)));
        let mut weights_left = self.allowed_weights.clone();
        late.iter().filter_map(|late| late.2.pool()).for_each(|(pool, weight)| weights_left[pool] -= weight);
        late.into_iter()
            .filter(|(.., due)| due.pool().is_none_or(|(pool, _)| weights_left[pool] < 0.0))
            .map(|(task, end, due)| Late { task, day: due.day.into(), seconds: end - due.at })
            .collect()
    }

    pub fn verdict(&self, replayed: &Replayed) -> Verdict {
        Verdict::of(&self.late(replayed))
    }

    /// That of these runs of the timetable's parts alone.
    pub(super) fn verdict_on(&self, runs: &[Range<usize>], supply: &Supply) -> Result<Verdict> {
        let mut overdue = Overdue { last_ends: &self.last_ends, ends: BTreeMap::new() };
        runs.iter().try_for_each(|run| self.timetable.watch(run.clone(), supply, self.cancelled, &mut overdue))?;
        Ok(Verdict::of(&self.late_among(overdue.ends.into_iter())))
    }

    /// For each task of a pool: how much longer it takes, once it is ready, than on unlimited CU.
    pub fn pooled_waits(&self, replayed: &Replayed) -> Vec<f64> {
        let pooled = self.dues().filter(|(_, due)| due.pool.is_some());
        pooled.map(|(task, _)| self.timetable.wait_seconds(replayed, task as usize)).collect()
    }

    /// The verdict and the pooled waits, in no order, of a replay of which nothing else is kept.
    pub fn trial(&self, supply: &Supply) -> Result<(Verdict, Vec<f64>)> {
        let Replayed { ready: readies, end: ends, .. } = &self.timetable.unlimited;
        let pick = |task: u32, [ready, _, end]: [f64; 3]| {
            let place = task as usize;
            let matters = self.dues[place].pool.is_some() || end > self.last_ends[place];
            matters.then(|| (task, end, ((end - ready) - (ends[place] - readies[place])).max(0.0)))
        };
        let picked: Vec<(u32, f64, f64)> = self.timetable.simulated(supply, self.cancelled, pick)?.collect();
        let pooled = picked.iter().filter(|(task, ..)| self.dues[*task as usize].pool.is_some());
        let mut waits: Vec<f64> = pooled.map(|(.., wait)| *wait).collect();
        waits.resize(self.dues.iter().filter(|due| due.pool.is_some()).count(), 0.0);
        Ok((Verdict::of(&self.late_among(picked.into_iter().map(|(task, end, _)| (task, end)))), waits))
    }

    pub fn replay(&self, supply: &Supply) -> Result<Replayed> {
        self.timetable.replay(supply, self.cancelled)
    }

    /// For each total, its verdict and the share of its CU that is used from the first task's start to the last one's end.
    pub fn curve(&self, supply: &Supply, totals: &[f64]) -> Result<Vec<(Verdict, f64)>> {
        let work = self.workload.tasks.iter().fold(Resources::default(), |sum, task| sum + task.uses * task.work).cu();
        let least_span = self.timetable.unlimited.end.iter().copied().fold(0.0, f64::max);
        let pick = |task: u32, [.., end]: [f64; 3]| {
            (end > self.last_ends[task as usize].min(least_span)).then_some((task, end))
        };
        let point = |total_cu: &f64| {
            let supply = supply.scaled_to(*total_cu);
            let ends: Vec<(u32, f64)> = self.timetable.simulated(&supply, self.cancelled, pick)?.collect();
            let span = ends.iter().map(|(_, end)| *end).fold(least_span, f64::max);
            let offered = span
                .is_finite()
                .then(|| supply.cu_seconds(self.workload.instant_us(0.0), self.workload.instant_us(span)));
            Ok((Verdict::of(&self.late_among(ends.into_iter())), work / offered.unwrap_or(f64::NAN)))
        };
        totals.par_iter().map(point).collect()
    }

    /// Whether at most so many days of these runs of the timetable's parts are late. It stops as soon as that is known.
    pub(super) fn are_met(&self, runs: &[Range<usize>], supply: &Supply, late_days_allowed: usize) -> Result<bool> {
        let mut watch = Watch {
            deadlines: self,
            is_late: HashSet::new(),
            pools: self.allowed_weights.iter().map(|&weight| (weight, Vec::new())).collect(),
            late_days: HashSet::new(),
            late_days_allowed,
        };
        for run in runs {
            self.timetable.watch(run.clone(), supply, self.cancelled, &mut watch)?;
            if watch.late_days.len() > late_days_allowed {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

struct Overdue<'a> {
    last_ends: &'a [f64],
    ends: BTreeMap<u32, f64>,
}

impl Observer for Overdue<'_> {
    fn ended(&mut self, task: u32, at: f64) {
        if at > self.last_ends[task as usize] {
            self.ends.entry(task).or_insert(at);
        }
    }
}

struct Watch<'a> {
    deadlines: &'a Deadlines<'a>,
    /// A backlog may reach from one run into the next, and its tasks then end twice.
    is_late: HashSet<u32>,
    /// The weight that may yet be late, and the days of the late tasks that it has allowed so far.
    pools: Vec<(f64, Vec<i64>)>,
    late_days: HashSet<i64>,
    late_days_allowed: usize,
}

impl Observer for Watch<'_> {
    fn interval(&mut self, _from: f64, _to: f64, _: &Cluster) -> ControlFlow<()> {
        if self.late_days.len() > self.late_days_allowed { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn ended(&mut self, task: u32, at: f64) {
        if at <= self.deadlines.last_ends[task as usize] || !self.is_late.insert(task) {
            return;
        }
        let due = self.deadlines.dues[task as usize];
        let Some((pool, weight)) = due.pool() else { return self.late_days.extend([i64::from(due.day)]) };
        let (weight_left, days) = &mut self.pools[pool];
        *weight_left -= weight;
        days.push(due.day.into());
        if *weight_left < 0.0 {
            self.late_days.extend(days.drain(..));
        }
    }
}
