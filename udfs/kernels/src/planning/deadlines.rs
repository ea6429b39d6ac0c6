//! Judges a replay by its tasks' due times.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use crate::Result;
use crate::replay::{Cluster, Observer, Recorded, Replayed, Supply, Workload, replay};

const GRACE_SECONDS: f64 = 1e-3;

#[derive(Debug, Clone, Copy)]
struct Due {
    task: u32,
    at: f64,
    /// A place among the dates that have a due time.
    day: u32,
}

pub struct Deadlines<'a> {
    pub workload: &'a Workload,
    pub cancelled: &'a AtomicBool,
    /// Those that can be met, in order of time.
    dues: Vec<Due>,
    pub days: usize,
    /// The tasks that are late even on unlimited CU. They are set aside.
    pub unfixable: Vec<u32>,
    pub unlimited: Replayed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Verdict {
    pub late_days: usize,
    pub late_tasks: usize,
    /// Infinite if a task never ends.
    pub worst_late_seconds: f64,
    pub late_seconds: f64,
    pub worst_task: Option<u32>,
}

impl<'a> Deadlines<'a> {
    pub fn new(
        workload: &'a Workload,
        records: &[Recorded],
        supply: &Supply,
        cancelled: &'a AtomicBool,
    ) -> Result<Self> {
        let unlimited = replay(workload, &supply.unlimited(), cancelled, &mut ())?;
        let mut due_times: Vec<(i64, u32)> = (0..)
            .zip(&workload.tasks)
            .filter_map(|(place, task)| Some((records[task.record as usize].due_us?, place)))
            .collect();
        due_times.sort_unstable();
        let (mut dues, mut unfixable, mut days, mut last) = (Vec::new(), Vec::new(), 0, None);
        for (due_us, task) in due_times {
            let date = supply.zone.day(due_us);
            days += usize::from(last.is_none_or(|last| date > last));
            last = last.max(Some(date));
            let due = Due { task, at: workload.seconds(due_us), day: days as u32 - 1 };
            if unlimited.end[task as usize] > due.at + GRACE_SECONDS { unfixable.push(task) } else { dues.push(due) }
        }
        Ok(Self { workload, cancelled, dues, days, unfixable, unlimited })
    }

    /// Whether any capacity could make a task late.
    pub fn can_bind(&self) -> bool {
        !self.dues.is_empty()
    }

    /// Each late task with its date's place and by how many seconds.
    pub fn late(&self, replayed: &Replayed) -> impl Iterator<Item = (u32, u32, f64)> {
        self.dues
            .iter()
            .map(|due| (due.task, due.day, replayed.end[due.task as usize] - due.at))
            .filter(|late| late.2 > GRACE_SECONDS)
    }

    pub fn verdict(&self, replayed: &Replayed) -> Verdict {
        let (mut verdict, mut last_day) = (Verdict::default(), None);
        for (task, day, seconds) in self.late(replayed) {
            verdict.late_days += usize::from(last_day.replace(day) != Some(day));
            verdict.late_tasks += 1;
            verdict.late_seconds += seconds;
            if seconds > verdict.worst_late_seconds {
                (verdict.worst_late_seconds, verdict.worst_task) = (seconds, Some(task));
            }
        }
        verdict
    }

    pub fn replay(&self, supply: &Supply) -> Result<Replayed> {
        replay(self.workload, supply, self.cancelled, &mut ())
    }

    /// For each total, its verdict and the share of its CU that is used from the first task's start to the last one's end.
    pub fn curve(&self, supply: &Supply, totals: &[f64]) -> Result<Vec<(Verdict, f64)>> {
        let work: f64 = self.workload.tasks.iter().map(|task| task.work).sum();
        let point = |total_cu: &f64| {
            let supply = supply.scaled_to(*total_cu);
            let replayed = self.replay(&supply)?;
            let span = replayed.end.iter().copied().fold(0.0, f64::max);
            let offered = span
                .is_finite()
                .then(|| supply.cu_seconds(self.workload.instant_us(0.0), self.workload.instant_us(span)));
            Ok((self.verdict(&replayed), work / offered.unwrap_or(f64::NAN)))
        };
        totals.par_iter().map(point).collect()
    }

    /// Whether at most so many dates have a late task. The replay stops as soon as that is known.
    pub(super) fn are_met(&self, supply: &Supply, late_days_allowed: usize) -> Result<bool> {
        let mut watch = Watch {
            ahead: &self.dues,
            has_ended: vec![false; self.workload.tasks.len()],
            late_days: Vec::new(),
            late_days_allowed,
        };
        replay(self.workload, supply, self.cancelled, &mut watch)?;
        watch.pass(f64::INFINITY);
        Ok(watch.late_days.len() <= late_days_allowed)
    }
}

struct Watch<'a> {
    ahead: &'a [Due],
    has_ended: Vec<bool>,
    late_days: Vec<u32>,
    late_days_allowed: usize,
}

impl Watch<'_> {
    /// Nothing more ends before `until`.
    fn pass(&mut self, until: f64) {
        while let Some((due, later)) = self.ahead.split_first().filter(|(due, _)| due.at + GRACE_SECONDS < until) {
            if !self.has_ended[due.task as usize] && self.late_days.last() != Some(&due.day) {
                self.late_days.push(due.day);
            }
            self.ahead = later;
        }
    }
}

impl Observer for Watch<'_> {
    fn interval(&mut self, _from: f64, to: f64, _: &Cluster) -> ControlFlow<()> {
        self.pass(to);
        if self.ahead.is_empty() || self.late_days.len() > self.late_days_allowed {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn ended(&mut self, task: u32, _at: f64) {
        self.has_ended[task as usize] = true;
    }
}
