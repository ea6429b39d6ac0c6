//! Which tasks of a job are one run.

use super::{Attempt, Run, median};
use crate::calendar::{DAY_US, HOUR_US, SECOND_US};

/// The statements of one script follow each other sooner than this.
const STATEMENT_PAUSE_US: i64 = 30 * SECOND_US;
/// A script of equal statements also starts them at equal intervals, but seldom this many.
const CLOCK_TICKS: usize = 12;

/// `tasks` are in order of instance, cycle and start. The runs are in order of start.
pub(super) fn runs_of_job(attempts: &[Attempt], tasks: &[u32], pause_us: i64) -> Vec<Run> {
    let names = |place: &u32| (attempts[*place as usize].instance, attempts[*place as usize].cycle);
    let mut runs = Vec::new();
    for named in tasks.chunk_by(|one, next| names(one) == names(next)) {
        if names(&named[0]).0.is_some() {
            runs.extend(split(attempts, named, i64::MAX));
            continue;
        }
        let chains = split(attempts, named, pause_us).into_iter().flat_map(|chain| split_on_clock(attempts, chain));
        runs.extend(split_at_ticks(attempts, chains.collect()));
    }
    runs.sort_by_key(|run| (run.start_us, run.end_us));
    runs
}

/// A new run begins after each pause of at least `pause_us`.
fn split(attempts: &[Attempt], tasks: &[u32], pause_us: i64) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for &task in tasks {
        let attempt @ &Attempt { start_us, end_us, .. } = &attempts[task as usize];
        match runs.last_mut() {
            Some(run) if start_us - run.end_us < pause_us => {
                run.tasks.push(task);
                run.end_us = run.end_us.max(end_us);
            }
            _ => runs.push(Run::beginning_with(task, attempt)),
        }
    }
    runs
}

/// A job that runs every few minutes has short pauses too. Each tick is a script, or else a single task.
fn split_on_clock(attempts: &[Attempt], chain: Run) -> Vec<Run> {
    if chain.tasks.len() < 3 {
        return vec![chain];
    }
    let scripts = split(attempts, &chain.tasks, STATEMENT_PAUSE_US);
    let singles = split(attempts, &chain.tasks, i64::MIN);
    // Single tasks that sometimes run almost until the next tick must not be taken for scripts.
    let are_mostly_single = scripts.len() * 2 > singles.len() && are_on_a_clock(&singles);
    if are_on_a_clock(&scripts) && !are_mostly_single {
        return scripts;
    }
    let is_endless = singles.len() >= CLOCK_TICKS && singles[singles.len() - 1].start_us - chain.start_us > DAY_US;
    if is_endless || are_on_a_clock(&singles) { singles } else { vec![chain] }
}

/// Separates the runs of a job that starts several times a day, where a long run was joined with the next one.
fn split_at_ticks(attempts: &[Attempt], runs: Vec<Run>) -> Vec<Run> {
    // Joined runs are several periods apart, so the period is among the shortest intervals.
    let mut intervals_us: Vec<i64> = runs.windows(2).map(|pair| pair[1].start_us - pair[0].start_us).collect();
    intervals_us.sort_unstable();
    let period_us = intervals_us.get(intervals_us.len() / 10).copied().unwrap_or_default();
    if runs.len() < CLOCK_TICKS || !(STATEMENT_PAUSE_US..=8 * HOUR_US).contains(&period_us) {
        return runs;
    }
    let at_ticks = |run: &Run| {
        let tick = |task: &u32| (attempts[*task as usize].start_us - run.start_us + period_us / 20) / period_us;
        let ticks = run.tasks.chunk_by(|one, next| tick(one) == tick(next));
        ticks.flat_map(|tasks| split(attempts, tasks, i64::MAX)).collect::<Vec<_>>()
    };
    let ticks: Vec<Run> = runs.iter().flat_map(at_ticks).collect();
    if are_on_a_clock(&ticks) { ticks } else { runs }
}

fn are_on_a_clock(ticks: &[Run]) -> bool {
    let [first, _, .., last] = ticks else { return false };
    let intervals = || ticks.windows(2).map(|pair| pair[1].start_us - pair[0].start_us);
    let pauses = || ticks.windows(2).map(|pair| pair[1].start_us - pair[0].end_us);
    let (period_us, pause_us) = (median(intervals()), median(pauses()));
    let even = intervals().filter(|interval| (interval - period_us).abs() <= period_us / 10).count();
    if period_us < STATEMENT_PAUSE_US || even * 5 < (ticks.len() - 1) * 4 {
        return false;
    }
    // A clock keeps the intervals steady while the durations vary. A script keeps the pauses steady.
    let interval_spread_us = median(intervals().map(|interval| (interval - period_us).abs()));
    let pause_spread_us = median(pauses().map(|pause| (pause - pause_us).abs()));
    let span_us = last.start_us - first.start_us;
    (ticks.len() >= CLOCK_TICKS / 2 && pause_spread_us > 2 * interval_spread_us + SECOND_US)
        || (pause_us >= STATEMENT_PAUSE_US && (ticks.len() >= CLOCK_TICKS || span_us >= 6 * HOUR_US))
        || (ticks.len() >= CLOCK_TICKS && span_us >= 12 * HOUR_US)
}
