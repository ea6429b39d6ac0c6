//! How often a job runs, when it usually starts, and which of its runs are extra.

use std::cmp::Reverse;
use std::f64::consts::TAU;

use super::{Attempt, Habit, LEAST_DAYS, Run, median};
use crate::calendar::{DAY_US, HOUR_US, Zone};

/// A job whose starts scatter more widely has no usual start.
const MOST_SPREAD_US: i64 = 2 * HOUR_US;
/// A run that starts earlier than this before the usual time is a late run of the day before.
const MOST_EARLY_US: i64 = 8 * HOUR_US;

/// `runs` are one job's, in order of start.
pub(super) fn describe_job(attempts: &[Attempt], runs: &mut [Run], history_days: usize, zone: &dyn Zone) {
    let walls_us: Vec<i64> = runs.iter().map(|run| zone.wall_us(run.start_us)).collect();
    let dates: Vec<&[i64]> = walls_us.chunk_by(|one, next| one / DAY_US == next / DAY_US).collect();
    let mut counts: Vec<usize> = dates.iter().map(|starts| starts.len()).collect();
    counts.sort_unstable_by_key(|&count| Reverse(count));
    let habit = Habit {
        days: dates.len(),
        span_days: (walls_us[walls_us.len() - 1] / DAY_US - walls_us[0] / DAY_US) as usize + 1,
        runs_a_day: counts.get(history_days.saturating_sub(1) / 2).copied().unwrap_or(0),
        spread_us: 0,
    };
    runs.iter_mut().for_each(|run| run.habit = habit);
    let all: Vec<usize> = (0..runs.len()).collect();
    let series = daily_series(attempts, runs, &all, zone).map(|one| vec![one]).or_else(|| {
        halves(&walls_us, &dates)?.iter().map(|places| daily_series(attempts, runs, places, zone)).collect()
    });
    match series {
        Some(series) => series.into_iter().flatten().for_each(|(place, run)| runs[place] = run),
        None => mark_runs_for_other_dates(attempts, runs),
    }

    let (mut next_start_us, mut start_us) = (None, None);
    for run in runs.iter_mut().rev() {
        if start_us != Some(run.start_us) {
            next_start_us = start_us;
        }
        run.next_start_us = next_start_us;
        if !run.is_for_other_date {
            start_us = Some(run.start_us);
        }
    }
}

/// The runs at these places, described as those of a daily job, if they come once a day at a steady time.
fn daily_series(attempts: &[Attempt], runs: &[Run], places: &[usize], zone: &dyn Zone) -> Option<Vec<(usize, Run)>> {
    let walls_us: Vec<i64> = places.iter().map(|&place| zone.wall_us(runs[place].start_us)).collect();
    let dates: Vec<&[i64]> = walls_us.chunk_by(|one, next| one / DAY_US == next / DAY_US).collect();
    let (usual_us, spread_us) = usual_time_of_day(&dates);
    // Runs are counted around the usual time, as those of a job that starts near midnight fall on either date.
    let day_of = |wall_us: &i64| (wall_us + MOST_EARLY_US - usual_us).div_euclid(DAY_US);
    let runs_by_day = walls_us.chunk_by(|one, next| day_of(one) == day_of(next)).map(|starts| starts.len() as i64);
    if median(runs_by_day) != 1 || spread_us > MOST_SPREAD_US {
        return None;
    }
    let described = places.iter().zip(&walls_us).map(|(&place, wall_us)| Run {
        habit: Habit { spread_us, ..runs[place].habit },
        usual_start_us: Some(zone.at(day_of(wall_us), usual_us)),
        ..runs[place].clone()
    });
    let mut series: Vec<Run> = described.collect();
    mark_extra_runs(attempts, &mut series);
    mark_lasting_moves(&mut series);
    Some(places.iter().copied().zip(series).collect())
}

/// For a job that runs twice on most dates, the places of its runs for each of its two times of day.
fn halves(walls_us: &[i64], dates: &[&[i64]]) -> Option<[Vec<usize>; 2]> {
    let pairs = || dates.iter().filter(|starts| starts.len() == 2);
    let usual_us = [0, 1].map(|half| median(pairs().map(|starts| starts[half] % DAY_US)));
    // A run belongs to the last usual time before it, or to one that it is only a little early for.
    let early_us = (usual_us[1] - usual_us[0]).min(DAY_US - usual_us[1] + usual_us[0]) / 4;
    let since_us = |place: usize, half: usize| (walls_us[place] + early_us - usual_us[half]).rem_euclid(DAY_US);
    let (first, second) = (0..walls_us.len()).partition(|&place| since_us(place, 0) < since_us(place, 1));
    (pairs().count() >= LEAST_DAYS && pairs().count() * 2 > dates.len()).then_some([first, second])
}

/// A job that has started late on each of its last days has been moved, and will start so from now on.
fn mark_lasting_moves(series: &mut [Run]) {
    let is_late =
        |run: &&mut Run| run.usual_start_us.is_some_and(|usual_us| run.start_us > usual_us + run.habit.spread_us);
    let moved: Vec<&mut Run> = series.iter_mut().rev().filter(|run| !run.is_extra).take_while(is_late).collect();
    if moved.len() >= LEAST_DAYS {
        moved.into_iter().for_each(|run| run.has_moved = true);
    }
}

/// The median start and the median distance from it. Each date has one vote, however many runs it has.
fn usual_time_of_day(dates: &[&[i64]]) -> (i64, i64) {
    // Times of day lie on a circle, so they are first measured from their mean direction.
    let (mut sine, mut cosine) = (0.0, 0.0);
    for starts in dates {
        for angle in starts.iter().map(|wall_us| (wall_us % DAY_US) as f64 / DAY_US as f64 * TAU) {
            sine += angle.sin() / starts.len() as f64;
            cosine += angle.cos() / starts.len() as f64;
        }
    }
    let mean_us = (f64::atan2(sine, cosine) / TAU * DAY_US as f64) as i64;
    let offset_us = |wall_us: &i64| (wall_us - mean_us + DAY_US / 2).rem_euclid(DAY_US) - DAY_US / 2;
    let nearest = dates.iter().filter_map(|starts| starts.iter().map(offset_us).min_by_key(|offset| offset.abs()));
    let offsets_us: Vec<i64> = nearest.collect();
    let usual_us = median(offsets_us.iter().copied());
    ((mean_us + usual_us).rem_euclid(DAY_US), median(offsets_us.iter().map(|offset| (offset - usual_us).abs())))
}

fn business_day(attempts: &[Attempt], run: &Run) -> Option<i64> {
    attempts[run.tasks[0] as usize].business_day
}

/// Of a daily job's runs around one usual start, the regular one is the nearest of those for the usual business date.
fn mark_extra_runs(attempts: &[Attempt], runs: &mut [Run]) {
    // A rerun in the evening is near the next usual start, but its business date shows where it belongs.
    for place in 1..runs.len() {
        let (day, run) = (business_day(attempts, &runs[place]), &runs[place]);
        let is_early = run.usual_start_us.is_some_and(|usual_us| run.start_us < usual_us - MOST_SPREAD_US);
        if is_early && day.is_some() && day == business_day(attempts, &runs[place - 1]) {
            runs[place].usual_start_us = runs[place - 1].usual_start_us;
        }
    }
    let is_same_day = |one: &Run, next: &Run| one.usual_start_us == next.usual_start_us;
    let lag_us = |run: &Run| Some(run.usual_start_us? - business_day(attempts, run)? * DAY_US);
    let usual_lag_us = median(runs.chunk_by(is_same_day).filter_map(|of_day| of_day.iter().filter_map(lag_us).min()));
    let mut newest_day = None;
    for of_day in runs.chunk_by_mut(is_same_day) {
        let rank = |place: &usize| {
            let run = &of_day[*place];
            let days_off = lag_us(run).map_or(0, |lag_us| ((lag_us - usual_lag_us).abs() + DAY_US / 2) / DAY_US);
            (days_off, run.start_us.abs_diff(run.usual_start_us.unwrap_or_default()))
        };
        let regular = (0..of_day.len()).min_by_key(rank).unwrap_or_default();
        let regular_day = business_day(attempts, &of_day[regular]);
        // A day may have nothing but runs for dates that are long past.
        let own_day = if rank(&regular).0 == 0 { regular_day } else { regular_day.max(newest_day) };
        newest_day = own_day.or(newest_day);
        let (regular_task, mut is_done) = (of_day[regular].tasks[0], false);
        for (place, run) in of_day.iter_mut().enumerate() {
            run.regular_task = regular_task;
            run.is_for_other_date = business_day(attempts, run).zip(own_day).is_some_and(|(day, own)| day != own);
            run.is_extra = run.is_for_other_date || place < regular || is_done;
            is_done |= !run.is_extra && attempts[run.tasks[run.tasks.len() - 1] as usize].has_succeeded;
        }
    }
}

/// A job that runs all day may still be finishing one business date when it begins the next.
fn mark_runs_for_other_dates(attempts: &[Attempt], runs: &mut [Run]) {
    let mut newest_day = None;
    for run in runs {
        let day = business_day(attempts, run);
        run.is_for_other_date = day.is_some_and(|day| Some(day + 1) < newest_day);
        run.is_extra = run.is_for_other_date;
        newest_day = newest_day.max(day);
    }
}
