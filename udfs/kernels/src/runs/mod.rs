//! Groups tasks into their jobs' runs, and describes each job's habits: how often it runs, and when it usually starts.
//!
//! These are facts about a history. What they mean for a deadline is decided in SQL.

mod delays;
mod followers;
mod grouping;
mod habits;

use std::collections::BTreeSet;

use rayon::prelude::*;

pub use self::followers::{TimedEdge, timed_edges};
use crate::calendar::Zone;

/// With fewer days, there is no telling a habit from chance.
const LEAST_DAYS: usize = 3;
/// Their runs are held twice for a moment.
const JOBS_AT_ONCE: usize = 512;

/// A task, as far as its job's runs are concerned.
#[derive(Debug, Clone, Copy, Default)]
pub struct Attempt {
    pub job: Option<u32>,
    /// The scheduler's own id of the run.
    pub instance: Option<u32>,
    /// The job's cycle as the history names it. Tasks of different cycles are never one run.
    pub cycle: Option<u32>,
    /// The date in that name, as days since 1970.
    pub business_day: Option<i64>,
    pub submit_us: Option<i64>,
    pub start_us: i64,
    pub end_us: i64,
    pub has_succeeded: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Run {
    /// Places among the attempts, in order of start.
    pub tasks: Vec<u32>,
    pub start_us: i64,
    pub end_us: i64,
    /// When the job's next run starts.
    pub next_start_us: Option<i64>,
    /// When this run would have started on a usual day. Only a job that runs once or twice a day, at steady times, has one.
    pub usual_start_us: Option<i64>,
    /// Another run does the job's work of that day, so this one is neither it nor a retry of it.
    pub is_extra: bool,
    /// Its business date is not the one that the job was then working on.
    pub is_for_other_date: bool,
    pub habit: Habit,
    /// A place among the job's runs: the one that does the work of this run's day.
    regular: usize,
    /// It is later than usual, as are all the job's runs after it.
    has_moved: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Habit {
    /// The dates on which the job started a run.
    pub days: usize,
    /// From the first of those to the last.
    pub span_days: usize,
    /// On the history's median date.
    pub runs_a_day: usize,
    /// The median distance of its starts from the usual one.
    pub spread_us: i64,
}

#[derive(Debug)]
pub struct Runs {
    /// Those of one job are together, in order of start. A task without a job is a run of its own.
    pub runs: Vec<Run>,
    /// By attempt: how much later than usual it could begin, for a cause outside the cluster.
    pub late_start_us: Vec<i64>,
}

/// `edges` are pairs of places among the attempts, parent first. A pause of `pause_us` or more ends a run.
pub fn describe(attempts: &[Attempt], edges: &[(u32, u32)], pause_us: i64, zone: &dyn Zone) -> Runs {
    let history_days = attempts.par_iter().map(|attempt| zone.day(attempt.start_us)).collect::<BTreeSet<_>>().len();
    let mut order: Vec<u32> = (0..attempts.len() as u32).collect();
    order.par_sort_by_cached_key(|&place| {
        let Attempt { job, instance, cycle, start_us, end_us, .. } = attempts[place as usize];
        (job, instance, cycle, start_us, end_us)
    });
    let job_of = |place: &u32| attempts[*place as usize].job;
    let runs_of_job = |tasks: &[u32]| {
        let mut of_job = grouping::runs_of_job(attempts, tasks, pause_us);
        if job_of(&tasks[0]).is_some() {
            habits::describe_job(attempts, &mut of_job, history_days, zone);
        }
        of_job
    };
    let jobs: Vec<&[u32]> = order.chunk_by(|one, next| job_of(one).is_some() && job_of(one) == job_of(next)).collect();
    let mut runs = Vec::with_capacity(attempts.len());
    for jobs in jobs.chunks(JOBS_AT_ONCE) {
        for of_job in jobs.par_iter().map(|tasks| runs_of_job(tasks)).collect::<Vec<_>>() {
            let first = runs.len();
            runs.extend(of_job.into_iter().map(|run| Run { regular: first + run.regular, ..run }));
        }
    }
    drop(order);
    Runs { late_start_us: delays::late_starts(attempts, &runs, edges, pause_us), runs }
}

/// The lower of the middle two, if there are two.
fn median(values: impl Iterator<Item = i64>) -> i64 {
    let mut values: Vec<i64> = values.collect();
    let middle = values.len().saturating_sub(1) / 2;
    if values.is_empty() { 0 } else { *values.select_nth_unstable(middle).1 }
}
