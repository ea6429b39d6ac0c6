//! Infers from timing alone which tasks waited for which.
//!
//! A job follows another if, night after night, it is ready just after that one ends, and hardly ever before. A job on a
//! clock can seem to, so the time at which that happens must vary.

use std::cmp::Reverse;
use std::collections::HashMap;

use rayon::prelude::*;

use super::{Attempt, LEAST_DAYS, Run, median};
use crate::calendar::{DAY_US, SECOND_US, Zone};

/// Recorded times are often whole seconds.
const BLUR_US: i64 = SECOND_US;
/// Of the runs that ended just before one was ready, only this many of the last are tried.
const MOST_CANDIDATES: usize = 64;
/// The ends of a job's parents must explain the starts of at least this share of its runs.
const LEAST_CONFIDENCE: f64 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimedEdge {
    /// Places among the attempts.
    pub parent: u32,
    pub child: u32,
    /// The share of the child's job's runs that began just after one of its parents. It is 1 within a run.
    pub confidence: f64,
}

/// `all_jobs` are those of `runs_by_job`. "Just after" is within `max_gap_us`.
pub fn timed_edges(attempts: &[Attempt], all_jobs: &[Vec<Run>], max_gap_us: i64, zone: &dyn Zone) -> Vec<TimedEdge> {
    let jobs: Vec<Vec<&Run>> = all_jobs
        .iter()
        .filter(|runs| attempts[runs[0].tasks[0] as usize].job.is_some())
        .map(|runs| runs.iter().filter(|run| !run.is_extra).collect())
        .collect();
    let mut ends: Vec<(i64, usize)> =
        jobs.iter().enumerate().flat_map(|(job, runs)| runs.iter().map(move |run| (run.end_us, job))).collect();
    ends.sort_unstable();
    let history = History { attempts, jobs, ends, max_gap_us, zone };
    let between_jobs = (0..history.jobs.len()).into_par_iter().flat_map_iter(|job| history.edges_to(job));
    all_jobs.par_iter().flatten_iter().flat_map_iter(|run| within_run(attempts, run)).chain(between_jobs).collect()
}

/// The statements of a script, and its retries, follow each other. Tasks that overlap show no order.
fn within_run(attempts: &[Attempt], run: &Run) -> Vec<TimedEdge> {
    let pairs = || run.tasks.windows(2);
    let is_in_turn = pairs().all(|pair| attempts[pair[0] as usize].end_us <= attempts[pair[1] as usize].start_us);
    pairs().filter(|_| is_in_turn).map(|pair| TimedEdge { parent: pair[0], child: pair[1], confidence: 1.0 }).collect()
}

struct History<'a> {
    attempts: &'a [Attempt],
    /// Each job's regular runs, in order of start.
    jobs: Vec<Vec<&'a Run>>,
    /// Each run's end with its job, in order.
    ends: Vec<(i64, usize)>,
    max_gap_us: i64,
    zone: &'a dyn Zone,
}

impl History<'_> {
    fn ready_us(&self, run: &Run) -> i64 {
        run.start_us.min(self.attempts[run.tasks[0] as usize].submit_us.unwrap_or(i64::MAX))
    }

    /// The job's run that ended nearest to an instant, within half a day.
    fn nearest(&self, job: usize, at_us: i64) -> Option<&Run> {
        let runs = &self.jobs[job];
        let next = runs.partition_point(|run| run.end_us < at_us);
        let near = runs[next.saturating_sub(1)..runs.len().min(next + 1)].iter();
        near.min_by_key(|run| run.end_us.abs_diff(at_us)).copied().filter(|run| (run.end_us - at_us).abs() < DAY_US / 2)
    }

    fn edges_to(&self, child: usize) -> Vec<TimedEdge> {
        let readies_us: Vec<i64> = self.jobs[child].iter().map(|run| self.ready_us(run)).collect();
        let (parents, explained) = self.parents_of(child, &readies_us);
        let confidence = explained.len() as f64 / readies_us.len() as f64;
        if explained.len() < LEAST_DAYS || confidence < LEAST_CONFIDENCE || self.is_on_a_clock(&explained) {
            return Vec::new();
        }
        let edge = |run: &Run, parent: usize| {
            let before = self.nearest(parent, self.ready_us(run)).filter(|before| before.end_us <= run.start_us)?;
            let last = before.tasks.iter().max_by_key(|&&task| self.attempts[task as usize].end_us)?;
            Some(TimedEdge { parent: *last, child: run.tasks[0], confidence })
        };
        self.jobs[child].iter().flat_map(|run| parents.iter().filter_map(|&parent| edge(run, parent))).collect()
    }

    /// The fewest jobs whose ends explain the times at which the child was ready, and those times.
    fn parents_of(&self, child: usize, readies_us: &[i64]) -> (Vec<usize>, Vec<i64>) {
        // By job: each time that its end could explain, with the gap.
        let mut candidates: HashMap<usize, Vec<(i64, i64)>> = HashMap::new();
        for &ready_us in readies_us {
            let before = self.ends[..self.ends.partition_point(|end| end.0 <= ready_us + BLUR_US)].iter().rev();
            for &(end_us, job) in before.take(MOST_CANDIDATES).take_while(|end| ready_us - end.0 <= self.max_gap_us) {
                candidates.entry(job).or_default().push((ready_us, ready_us - end_us));
            }
        }
        candidates.retain(|&job, _| {
            let ends_us = || readies_us.iter().filter_map(|&at_us| Some((at_us, self.nearest(job, at_us)?.end_us)));
            let overtaken = ends_us().filter(|(ready_us, end_us)| *end_us > ready_us + BLUR_US).count();
            job != child && overtaken * 20 <= readies_us.len() && ends_us().count() * 2 > readies_us.len()
        });
        let (mut parents, mut explained) = (Vec::new(), Vec::new());
        let rank = |(job, times): &(&usize, &Vec<(i64, i64)>)| {
            (Reverse(times.len()), times.iter().map(|time| time.1).sum::<i64>(), **job)
        };
        while let Some((&job, times)) = candidates.iter().filter(|(_, times)| !times.is_empty()).min_by_key(rank) {
            // One night can be chance, unless the job is already known to follow others.
            if times.len() < 2 && explained.len() * 2 < readies_us.len() {
                break;
            }
            let mut times: Vec<i64> = times.iter().map(|time| time.0).collect();
            times.sort_unstable();
            times.dedup();
            candidates.values_mut().for_each(|left| left.retain(|time| times.binary_search(&time.0).is_err()));
            parents.push(job);
            explained.extend(times);
        }
        (parents, explained)
    }

    /// Whether most of the instants are at the same second of a five-minute grid, as a scheduler's clock would have them.
    fn is_on_a_clock(&self, instants_us: &[i64]) -> bool {
        const GRID_US: i64 = 300 * SECOND_US;
        let offset_us = |at_us: &i64| {
            (self.zone.wall_us(*at_us) - self.zone.wall_us(instants_us[0]) + GRID_US / 2).rem_euclid(GRID_US)
        };
        let usual_us = median(instants_us.iter().map(offset_us));
        instants_us.iter().filter(|at_us| (offset_us(at_us) - usual_us).abs() <= 5 * SECOND_US).count() * 10
            >= instants_us.len() * 9
    }
}
