//! Shares the CU among tasks that are held to their recorded starts and ends.

use std::ops::Range;

use rayon::prelude::*;

use super::saturation::{Moment, Readings};
use super::{BLUR_SECONDS, History};
use crate::replay::agenda::sortable;
use crate::replay::slot::Slot;
use crate::replay::{Cluster, Task};
use crate::{Result, stop_if};

/// Fewer are not worth a thread.
const LEAST_SPAN_TASKS: usize = 4096;

/// A stretch of the history. Who gets what depends only on which tasks are running, so each can be done alone.
pub(super) struct Span {
    times: Range<f64>,
    /// Those that run at some time in it, in order of start.
    tasks: Vec<u32>,
    /// Places among those, in order of end.
    by_end: Vec<u32>,
    /// The last end of a task that is no later than its beginning.
    end_before: f64,
    /// The ceilings that were last tried, the work that each task then did, and by group any readings that were taken.
    ceilings: Vec<f64>,
    done: Vec<f64>,
    readings: Vec<Readings>,
}

impl Span {
    /// No span has fewer tasks of its own than it takes over from the one before.
    pub fn all(tasks: &[Task]) -> Vec<Self> {
        let (mut spans, mut members, mut from, mut carried) = (Vec::new(), Vec::new(), f64::NEG_INFINITY, 0);
        let (end_of, mut end_before) = (|task: &u32| tasks[*task as usize].recorded_end, f64::NEG_INFINITY);
        for (place, task) in (0..).zip(tasks).filter(|(_, task)| task.work > 0.0 && task.ceiling > 0.0) {
            let at = task.recorded_start;
            let is_full = members.len() >= carried + (4 * carried).max(LEAST_SPAN_TASKS);
            if is_full && members.last().is_some_and(|&last: &u32| tasks[last as usize].recorded_start < at) {
                let running: Vec<u32> = members.iter().copied().filter(|task| end_of(task) > at).collect();
                let last_end = members.iter().map(end_of).filter(|end| *end <= at).fold(end_before, f64::max);
                carried = running.len();
                spans.push((from..at, end_before, std::mem::replace(&mut members, running)));
                (from, end_before) = (at, last_end);
            }
            members.push(place);
        }
        spans.push((from..f64::INFINITY, end_before, members));
        spans.into_par_iter().map(|(times, end_before, members)| Self::new(times, end_before, members, tasks)).collect()
    }

    fn new(times: Range<f64>, end_before: f64, members: Vec<u32>, tasks: &[Task]) -> Self {
        let mut ends: Vec<(i64, u32)> =
            members.iter().map(|&task| sortable(tasks[task as usize].recorded_end)).zip(0..).collect();
        ends.sort_unstable();
        let by_end = ends.iter().map(|(_, place)| *place).collect();
        Self { times, tasks: members, by_end, end_before, ceilings: Vec::new(), done: Vec::new(), readings: Vec::new() }
    }
}

impl History<'_> {
    /// The work that each task does between its recorded start and end, at these ceilings.
    pub(super) fn work_done(&self, spans: &mut [Span], ceilings: &[f64], takes_readings: bool) -> Result<Vec<f64>> {
        self.update(spans, ceilings, takes_readings)?;
        let mut done = vec![0.0; ceilings.len()];
        for (&task, part) in spans.iter().flat_map(|span| span.tasks.iter().zip(&span.done)) {
            done[task as usize] += part;
        }
        Ok(done)
    }

    /// By group.
    pub(super) fn moments(&self, spans: &mut [Span], ceilings: &[f64]) -> Result<Vec<Vec<Moment>>> {
        self.update(spans, ceilings, true)?;
        let mut moments = vec![Vec::new(); self.groups()];
        for span in spans {
            for (readings, moments) in span.readings.drain(..).zip(&mut moments) {
                readings.add_to(moments, &span.tasks);
            }
        }
        Ok(moments)
    }

    fn groups(&self) -> usize {
        self.supply.plans[0].routes.len()
    }

    fn update(&self, spans: &mut [Span], ceilings: &[f64], takes_readings: bool) -> Result<()> {
        spans.par_iter_mut().try_for_each(|span| {
            let own: Vec<f64> = span.tasks.iter().map(|&task| ceilings[task as usize]).collect();
            if own != span.ceilings || (takes_readings && span.readings.is_empty()) {
                let mut readings = vec![Readings::default(); if takes_readings { self.groups() } else { 0 }];
                (span.done, span.ceilings) = (self.pinned(span, ceilings, &mut readings)?, own);
                span.readings = readings;
            }
            Ok(())
        })
    }

    fn pinned(&self, span: &Span, ceilings: &[f64], readings: &mut [Readings]) -> Result<Vec<f64>> {
        let task_at = |place: u32| &self.workload.tasks[span.tasks[place as usize] as usize];
        let start_of = |place: u32| task_at(place).recorded_start.max(span.times.start);
        let end_of = |place: u32| task_at(place).recorded_end.min(span.times.end);
        let mut cluster = Cluster::new(self.workload, self.supply);
        cluster.slots.extend(span.tasks.iter().map(|&place| {
            let task = &self.workload.tasks[place as usize];
            Slot::new(&Task {
                ceiling: ceilings[place as usize],
                release: task.recorded_start,
                is_rigid: false,
                ..*task
            })
        }));
        let (mut starts, mut ends) = ((0..span.tasks.len() as u32).peekable(), span.by_end.iter().copied().peekable());
        let (mut done, mut last_end) = (vec![0.0; span.tasks.len()], span.end_before);
        while let Some(&ending) = ends.peek() {
            stop_if(self.cancelled)?;
            let next_start = starts.peek().map_or(f64::INFINITY, |&place| start_of(place));
            let next_period = if cluster.tasks_in_queues > 0 { cluster.period_end } else { f64::INFINITY };
            let now = end_of(ending).min(next_start).min(next_period);
            cluster.follow_schedule(now);
            while let Some(place) = ends.next_if(|&place| end_of(place) <= now) {
                done[place as usize] = -cluster.remove(place, now);
                last_end = now;
            }
            // A task that starts although none has just ended found CU free.
            let found_free = next_start <= now && now - last_end > BLUR_SECONDS;
            while let Some(place) = starts.next_if(|&place| start_of(place) <= now) {
                cluster.admit(place, 0.0, now);
            }
            cluster.share(now);
            for (group, readings) in (0..).zip(readings.iter_mut()).filter(|_| now < span.times.end) {
                readings.take(&mut cluster, group, now, found_free);
            }
        }
        Ok(done)
    }
}
