//! Finds the work that sets a purchase: what takes the CU while late tasks go short of them.

use rayon::prelude::*;

use super::Deadlines;
use super::blame::deciding_parents;
use crate::Result;
use crate::replay::Supply;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Pressure {
    /// It went short of CU, and is late or delayed a task that is.
    pub is_starved: bool,
    /// Its work while a starved task was ready and unfinished. That is taken to be even from its start to its end.
    pub cu_seconds: f64,
}

/// By task, in the workload's order.
pub fn pressure(deadlines: &Deadlines, supply: &Supply) -> Result<Vec<Pressure>> {
    let (replayed, tasks) = (deadlines.replay(supply)?, &deadlines.workload.tasks);
    let (parents, late) = rayon::join(|| deciding_parents(deadlines.workload, &replayed), || deadlines.late(&replayed));
    let mut delays_late_task = vec![false; tasks.len()];
    late.iter().for_each(|late| delays_late_task[late.task as usize] = true);
    // Parents come before their children.
    for task in (0..tasks.len()).rev() {
        if let Some(parent) = parents[task].filter(|_| delays_late_task[task]) {
            delays_late_task[parent as usize] = true;
        }
    }
    let is_starved = |task: usize| {
        let lost_seconds = deadlines.timetable.wait_seconds(&replayed, task);
        delays_late_task[task] && lost_seconds > 1e-3 && lost_seconds.is_finite()
    };
    let starved = (0..tasks.len()).into_par_iter().filter(|task| is_starved(*task));
    let shortage = Periods::covering(starved.map(|task| (replayed.ready[task], replayed.end[task])).collect());
    let of_task = |task: usize| {
        let (start, end) = (replayed.start[task], replayed.end[task]);
        let share = (shortage.seconds_before(end) - shortage.seconds_before(start)) / (end - start);
        Pressure { is_starved: is_starved(task), cu_seconds: tasks[task].work * if share > 0.0 { share } else { 0.0 } }
    };
    Ok((0..tasks.len()).into_par_iter().map(of_task).collect())
}

/// Periods that don't overlap, in order: each one's start, its end, and the length of all before it.
struct Periods(Vec<(f64, f64, f64)>);

impl Periods {
    fn covering(mut spans: Vec<(f64, f64)>) -> Self {
        spans.par_sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let mut periods: Vec<(f64, f64, f64)> = Vec::new();
        for (start, end) in spans {
            match periods.last_mut() {
                Some(last) if start <= last.1 => last.1 = last.1.max(end),
                Some(&mut (from, until, before)) => periods.push((start, end, before + until - from)),
                None => periods.push((start, end, 0.0)),
            }
        }
        Self(periods)
    }

    fn seconds_before(&self, at: f64) -> f64 {
        let begun = &self.0[..self.0.partition_point(|period| period.0 < at)];
        begun.last().map_or(0.0, |(start, end, before)| before + end.min(at) - start)
    }
}
