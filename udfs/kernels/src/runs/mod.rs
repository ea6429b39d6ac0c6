//! Groups tasks into their jobs' runs, and describes each job's habits: how often it runs, and when it usually starts.
//!
//! These are facts about a history. What they mean for a deadline is decided in SQL.

mod delays;
mod followers;
mod grouping;
mod habits;

use std::collections::BTreeSet;

use rayon::prelude::*;

pub use self::delays::late_starts;
pub use self::followers::{TimedEdge, timed_edges};
use crate::calendar::Zone;
use crate::grouped::Grouped;

/// With fewer days, there is no telling a habit from chance.
const LEAST_DAYS: usize = 3;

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
    /// The first task of the run that does the work of this run's day.
    regular_task: u32,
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

/// The runs of each job, in order of start. A task without a job is a job of its own. A pause of `pause_us` or more ends a run.
pub fn runs_by_job(attempts: &[Attempt], pause_us: i64, zone: &dyn Zone) -> Vec<Vec<Run>> {
    let (by_job, days) = rayon::join(
        || Grouped::places(attempts.iter().map(|attempt| attempt.job)),
        || {
            attempts
                .par_iter()
                .fold(BTreeSet::new, |mut days, attempt| {
                    days.insert(zone.day(attempt.start_us));
                    days
                })
                .flatten()
                .collect::<BTreeSet<_>>()
        },
    );
    let runs_of_job = |tasks: &[u32]| {
        let mut tasks = tasks.to_vec();
        tasks.par_sort_by_cached_key(|&task| {
            let Attempt { instance, cycle, start_us, end_us, .. } = attempts[task as usize];
            (instance, cycle, start_us, end_us)
        });
        let mut runs = grouping::runs_of_job(attempts, &tasks, pause_us);
        habits::describe_job(attempts, &mut runs, days.len(), zone);
        runs.shrink_to_fit();
        runs
    };
    let jobless = attempts.par_iter().enumerate().filter(|(_, attempt)| attempt.job.is_none());
    let alone = jobless.map(|(task, attempt)| vec![Run::beginning_with(task as u32, attempt)]);
    alone.chain(by_job.each().filter(|tasks| !tasks.is_empty()).map(runs_of_job)).collect()
}

impl Run {
    fn beginning_with(task: u32, &Attempt { start_us, end_us, .. }: &Attempt) -> Self {
        Self { tasks: vec![task], start_us, end_us, regular_task: task, ..Self::default() }
    }
}

/// The run of each attempt.
pub fn by_attempt(jobs: &[Vec<Run>], attempts: usize) -> Vec<&Run> {
    let mut runs = jobs.iter().flatten().next().map_or(Vec::new(), |any| vec![any; attempts]);
    for run in jobs.iter().flatten() {
        run.tasks.iter().for_each(|&task| runs[task as usize] = run);
    }
    runs
}

/// The lower of the middle two, if there are two.
fn median(values: impl Iterator<Item = i64>) -> i64 {
    let mut values: Vec<i64> = values.collect();
    let middle = values.len().saturating_sub(1) / 2;
    if values.is_empty() { 0 } else { *values.select_nth_unstable(middle).1 }
}
