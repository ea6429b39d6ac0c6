//! Which recorded starts were the ends of waits, and when those waits began.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::saturation::{Moment, moment_at};
use super::{BLUR_SECONDS, History, recorded_inputs_done};
use crate::calendar::DAY_US;
use crate::replay::Policy;
use crate::statistics::high_median;

const DAY_SECONDS: f64 = 86_400.0;

impl History<'_> {
    /// When each task was ready: as recorded, unless that is unknown and it began as CU came free in a saturated group.
    pub(super) fn ready_times(&self, moments: Vec<Vec<Moment>>) -> Vec<f64> {
        let tasks = &self.workload.tasks;
        let mut ends: Vec<f64> = tasks.par_iter().map(|task| task.recorded_end).collect();
        ends.par_sort_unstable_by(f64::total_cmp);
        let queued_since: Vec<Option<f64>> =
            (0..tasks.len()).into_par_iter().map(|place| self.queued_since(place, &ends, &moments)).collect();
        drop((ends, moments));
        let inputs_done = recorded_inputs_done(self.workload);
        let lag = |place: usize| {
            let follows = tasks[place].release.is_infinite() && queued_since[place].is_none();
            follows.then(|| tasks[place].recorded_start - inputs_done[place])
        };
        let usual_lag = high_median((0..tasks.len()).into_par_iter().filter_map(lag).collect()).unwrap_or(0.0);
        let lag_by_job = self.runs.medians(lag);
        // Only the tasks that queued are moved, so only their jobs' schedules matter.
        let daily_jobs: Vec<&[u32]> = (self.runs.each())
            .filter(|places| {
                places.iter().any(|&place| queued_since[place as usize].is_some()) && self.is_daily(places)
            })
            .collect();
        let schedule = self.earliest_starts(&daily_jobs);

        // First come is first served, so within a queue the ready times are in the order of the starts.
        // That bounds each from below and above by its neighbours.
        let line_of = |place: usize| (tasks[place].group, tasks[place].rank);
        let mut floors: BTreeMap<(u32, u32), (f64, f64, f64)> = BTreeMap::new();
        let mut bounds: Vec<(f64, Option<f64>)> = Vec::with_capacity(tasks.len());
        for (place, task) in tasks.iter().enumerate() {
            let (started, floor, next_floor) =
                floors.entry(line_of(place)).or_insert((f64::NAN, f64::NEG_INFINITY, f64::NEG_INFINITY));
            // Tasks that started together show no order among themselves.
            if *started != task.recorded_start {
                (*started, *floor) = (task.recorded_start, *next_floor);
            }
            let (earliest, known) = match queued_since[place] {
                None => (task.recorded_ready, Some(task.recorded_ready)),
                Some(since) => {
                    let lag = self.jobs[place].and_then(|job| lag_by_job[job as usize]).unwrap_or(usual_lag);
                    let earliest = floor.max(since).max(inputs_done[place]).min(task.recorded_start);
                    let is_follower = earliest <= inputs_done[place] + self.workload.max_gap_seconds;
                    (earliest, is_follower.then(|| (inputs_done[place] + lag).clamp(earliest, task.recorded_start)))
                }
            };
            if task.work > 0.0 {
                *next_floor = next_floor.max(if queued_since[place].is_some() { earliest } else { inputs_done[place] });
            }
            bounds.push((earliest, known));
        }
        let mut roofs: BTreeMap<(u32, u32), f64> = BTreeMap::new();
        let mut ready = vec![0.0; tasks.len()];
        for (place, &(earliest, known)) in bounds.iter().enumerate().rev() {
            let roof = roofs.entry(line_of(place)).or_insert(f64::INFINITY);
            let latest = known.unwrap_or(roof.min(schedule[place]).max(earliest));
            ready[place] = known.unwrap_or((earliest + latest) / 2.0);
            if tasks[place].work > 0.0 {
                *roof = roof.min(latest);
            }
        }
        self.keep_to_schedules(&daily_jobs, &mut ready, &inputs_done, &queued_since);
        ready
    }

    /// A queue can hide that a job waits for a time of day as well as for its parents. If it does on most nights, it did on
    /// the others too, so no queued run was ready before the usual time.
    fn keep_to_schedules(&self, jobs: &[&[u32]], ready: &mut [f64], inputs_done: &[f64], queued_since: &[Option<f64>]) {
        let tasks = &self.workload.tasks;
        for places in jobs.iter().map(|places| places.iter().map(|&place| place as usize).collect::<Vec<_>>()) {
            let is_scheduled = |place: &usize| ready[*place] > inputs_done[*place] + self.workload.max_gap_seconds;
            let scheduled: Vec<usize> = places.iter().copied().filter(is_scheduled).collect();
            if scheduled.len() <= (places.len() / 2).max(2) {
                continue;
            }
            let offset = |place: usize| self.time_of_day_beside(ready[place], tasks[places[0]].recorded_start);
            let usual = high_median(scheduled.into_iter().map(offset).collect()).unwrap_or_default();
            let queued = places.iter().copied().filter(|&place| queued_since[place].is_some());
            for (place, early) in queued.map(|place| (place, usual - offset(place))).collect::<Vec<_>>() {
                ready[place] = (ready[place] + early.max(0.0)).min(tasks[place].recorded_start);
            }
        }
    }

    /// The earliest that a task can have been in the queue, if it may have waited at all. `ends` are all tasks', in order.
    fn queued_since(&self, place: usize, ends: &[f64], moments: &[Vec<Moment>]) -> Option<f64> {
        let tasks = &self.workload.tasks;
        let task = &tasks[place];
        let before = moment_at(&moments[task.group as usize], task.recorded_start - BLUR_SECONDS)?;
        let since = before.saturated_since?;
        let freed_at = *ends[..ends.partition_point(|&end| end <= task.recorded_start + BLUR_SECONDS / 3.0)].last()?;
        if task.work == 0.0 || task.has_submit_time || freed_at < task.recorded_start - BLUR_SECONDS {
            return None;
        }
        // It would have taken CU at once from a lower priority, and under `fair` from its own.
        let could_take = before.last_served.is_some_and(|(last, _)| {
            let rank = tasks[last as usize].rank;
            task.rank < rank || (task.rank == rank && before.policy == Policy::Fair)
        });
        (!could_take).then_some(since)
    }

    /// For each task, its start had it begun at the earliest time of day that its job ever did.
    fn earliest_starts(&self, jobs: &[&[u32]]) -> Vec<f64> {
        let tasks = &self.workload.tasks;
        let mut starts: Vec<f64> = tasks.iter().map(|task| task.recorded_start).collect();
        for places in jobs.iter().map(|places| places.iter().map(|&place| place as usize).collect::<Vec<_>>()) {
            let offset =
                |place: usize| self.time_of_day_beside(tasks[place].recorded_start, tasks[places[0]].recorded_start);
            let earliest = places.iter().map(|&place| offset(place)).fold(f64::INFINITY, f64::min);
            places.iter().for_each(|&place| starts[place] -= offset(place) - earliest);
        }
        starts
    }

    /// Whether a job with these tasks runs about once a day. One that runs more often has no one schedule.
    fn is_daily(&self, places: &[u32]) -> bool {
        let start = |run: usize| self.workload.tasks[places[run] as usize].recorded_start;
        places.len() as f64 <= 1.5 * ((start(places.len() - 1) - start(0)) / DAY_SECONDS + 1.0)
    }

    /// A time of day, measured from twelve hours before that of `anchor`, so that midnight is no boundary.
    fn time_of_day_beside(&self, at: f64, anchor: f64) -> f64 {
        let time_of_day = |at: f64| (self.supply.zone.wall_us(self.workload.instant_us(at)) % DAY_US) as f64 / 1e6;
        (time_of_day(at) - time_of_day(anchor) + 1.5 * DAY_SECONDS) % DAY_SECONDS
    }
}
