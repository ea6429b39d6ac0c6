//! The level of a series without its calendar pattern, and how that level moves.

use super::Point;
use crate::statistics::{median, spread};

/// The level is the median of the last few values. How many is chosen by which number predicted best.
const LEVEL_WINDOWS: [usize; 4] = [28, 14, 7, 3];
/// A jump is a step if it is this many times the usual change from one week to the next.
const STEP_SPREADS: f64 = 5.0;
/// The slope fades in full once the level strays from its line by this share of the whole rise.
const FADING_STRAY_SHARE: f64 = 0.03;
/// With fewer days, a curve can't be told from a line.
const LEAST_COMPOUND_DAYS: f64 = 56.0;
const LEAST_BEND_WEEKS: usize = 4;
const LEAST_WEEKLY_POINTS: usize = 42;

#[derive(Debug, Clone, Copy)]
pub struct Trend {
    last_day: f64,
    span_days: f64,
    level: f64,
    /// A day. With `is_compound`, it and the level are logarithms.
    slope: f64,
    /// From 0, for a series that keeps to its line, to 1.
    fading: f64,
    is_compound: bool,
}

impl Trend {
    /// `points` are in order of day, and there is at least one.
    pub fn fit(points: &[Point]) -> Self {
        let points = without_step(points);
        let linear = Self::line(&points);
        if linear.span_days < LEAST_COMPOUND_DAYS {
            return linear;
        }
        let linear = since_bend(&points).map_or(linear, Self::line);
        if points.iter().any(|point| point.value <= 0.0) {
            return linear;
        }
        let logarithms: Vec<Point> = points.iter().map(|point| Point { value: point.value.ln(), ..*point }).collect();
        let typical = median(points.iter().map(|point| point.value));
        let is_compound = distance(&weeks(&logarithms)) * typical < distance(&weeks(&points)) / 3.0;
        if is_compound { Self { is_compound, ..Self::line(&logarithms) } } else { linear }
    }

    fn line(points: &[Point]) -> Self {
        let (count, last_day) = (points.len() as f64, points[points.len() - 1].day);
        let (span_days, mut slope) = (last_day - points[0].day + 1.0, slope_of(&[points]));
        let changes = points.windows(2).map(|pair| pair[1].value - pair[0].value - slope * (pair[1].day - pair[0].day));
        let noise = spread(changes) / 2f64.sqrt();
        // A slope within two standard errors of 0 is noise.
        let error = noise * (12.0 / count).sqrt() / span_days;
        if points.len() >= 7 && slope != 0.0 {
            slope *= (1.0 - (2.0 * error / slope).powi(2)).max(0.0);
        }
        // Noise alone moves the median of a week by about half as much as a day.
        let lasting_stray = (stray(points).powi(2) - 2.0 * (noise / 2.0).powi(2)).max(0.0).sqrt();
        let fading = (lasting_stray / (FADING_STRAY_SHARE * slope.abs() * span_days)).min(1.0);
        let levels: Vec<f64> = points.iter().map(|point| point.value + slope * (last_day - point.day)).collect();
        Self { last_day, span_days, level: latest_level(&levels), slope, fading, is_compound: false }
    }

    /// A slope that has held for n days is taken to hold h days later with the chance n / (n + h).
    pub fn at(&self, day: f64) -> f64 {
        let ahead = day - self.last_day;
        let faded = self.span_days * (ahead.max(0.0) / self.span_days).ln_1p();
        let value = self.level + self.slope * (ahead + self.fading * (faded - ahead.max(0.0)));
        if self.is_compound { value.exp() } else { value }
    }
}

/// The median of each seven values, or the values themselves if that would leave too few. The latest comes first.
fn weeks(points: &[Point]) -> Vec<Point> {
    let middle = |week: &[Point]| Point {
        day: median(week.iter().map(|point| point.day)),
        value: median(week.iter().map(|point| point.value)),
    };
    points.rchunks_exact(if points.len() < LEAST_WEEKLY_POINTS { 1 } else { 7 }).map(middle).collect()
}

/// The median slope between any two weeks of one part (Theil and Sen).
fn slope_of(parts: &[&[Point]]) -> f64 {
    let size = if parts.iter().map(|part| part.len()).sum::<usize>() < 2 * LEAST_WEEKLY_POINTS {
        0
    } else {
        LEAST_WEEKLY_POINTS
    };
    median(parts.iter().filter(|part| part.len() >= size).flat_map(|part| slopes_between(&weeks(part))))
}

fn slopes_between(points: &[Point]) -> Vec<f64> {
    let to_earlier = |(place, one): (usize, &Point)| {
        let one = *one;
        points[..place].iter().map(move |other| (one.value - other.value) / (one.day - other.day))
    };
    points.iter().enumerate().flat_map(to_earlier).collect()
}

/// How far the weeks lie from a straight line.
fn stray(points: &[Point]) -> f64 {
    let slope = slope_of(&[points]);
    let offsets: Vec<f64> = points.iter().map(|point| point.value - slope * point.day).collect();
    let weekly: Vec<f64> = offsets.rchunks_exact(7).map(|week| median(week.iter().copied())).collect();
    spread(weekly.into_iter())
}

/// The sum of the points' distances from their line.
fn distance(points: &[Point]) -> f64 {
    let slope = median(slopes_between(points));
    let offsets = points.iter().map(|point| point.value - slope * point.day);
    let middle = median(offsets.clone());
    offsets.map(|offset| (offset - middle).abs()).sum()
}

/// The days since the growth changed, if two lines fit three times as well as one.
fn since_bend(points: &[Point]) -> Option<&[Point]> {
    let latest_first = weeks(points);
    let of_two = |recent: usize| (distance(&latest_first[..recent]) + distance(&latest_first[recent..]), recent);
    let tried = (LEAST_BEND_WEEKS..=latest_first.len().saturating_sub(LEAST_BEND_WEEKS)).step_by(2).map(of_two);
    let (least, recent) = tried.min_by(|one, other| one.0.total_cmp(&other.0))?;
    let is_bent = points.len() >= LEAST_WEEKLY_POINTS && 3.0 * least < distance(&latest_first);
    is_bent.then(|| &points[points.len() - 7 * recent..])
}

fn latest_level(levels: &[f64]) -> f64 {
    let before = |end: usize, window: usize| median(levels[end.saturating_sub(window)..end].iter().copied());
    let error = |window: usize| -> f64 {
        (7..levels.len().saturating_sub(7)).map(|end| (levels[end + 7] - before(end, window)).abs()).sum()
    };
    // A shorter window follows a spike sooner, so it must be clearly better.
    let errors = LEVEL_WINDOWS.map(error);
    let least = errors.into_iter().fold(f64::INFINITY, f64::min);
    before(levels.len(), LEVEL_WINDOWS[errors.iter().position(|error| *error <= 1.1 * least).unwrap_or(0)])
}

/// Moves the days before a one-time step to the level after it. Steps that repeat are growth, and stay.
fn without_step(points: &[Point]) -> Vec<Point> {
    let mut points = points.to_vec();
    if let Some((place, size)) = find_step(&points) {
        points[..place].iter_mut().for_each(|point| point.value += size);
    }
    points
}

fn find_step(points: &[Point]) -> Option<(usize, f64)> {
    let window = (points.len() / 6).clamp(3, 7);
    let jump = |place: usize, window: usize, slope: f64| {
        let level = |part: &[Point]| median(part.iter().map(|point| point.value - slope * point.day));
        level(&points[place..(place + window).min(points.len())]) - level(&points[place.saturating_sub(window)..place])
    };
    let places = window..(points.len() + 1).checked_sub(window).filter(|_| points.len() >= 10)?;
    let local_slope = median(
        points.windows(window + 1).map(|part| (part[window].value - part[0].value) / (part[window].day - part[0].day)),
    );
    let jumps: Vec<(usize, f64)> = places.map(|place| (place, jump(place, window, local_slope))).collect();
    let (near, size) = jumps.iter().copied().max_by(|one, other| one.1.abs().total_cmp(&other.1.abs()))?;
    let beyond = |reach: usize| jumps.iter().filter(move |(place, _)| place.abs_diff(near) >= reach).map(|jump| jump.1);
    let least_size = (STEP_SPREADS * spread(beyond(window))).max(1e-9 * points[near].value.abs());
    if size.abs() <= least_size || beyond(2 * window).any(|other| other / size > 0.5) {
        return None;
    }
    // The medians jump as much on the days around the step. It is after the days that are nearer to the old level.
    let (around, level) =
        (&points[near - window..near + window], |point: &Point| point.value - local_slope * point.day);
    let old_level = median(around[..window].iter().map(level));
    let place = near - window
        + around.iter().filter(|point| (level(point) - old_level) / size < 0.5).count().min(2 * window - 1);
    let slope = slope_of(&[&points[..place], &points[place..]]);
    let has_lasted = points.len() - place >= window && jump(place, 28, slope) / size > 2.0 / 3.0;
    let is_undone = jump(points.len() - window, window, slope) / size < -0.5;
    (has_lasted && !is_undone).then(|| (place, jump(place, 14, slope)))
}
