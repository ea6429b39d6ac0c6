//! Forecasts a daily series: a trend times a calendar pattern, with a band from the same method's errors on the past.

mod pattern;
mod trend;

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use self::pattern::Pattern;
use self::trend::Trend;
use crate::statistics::quantile;

/// The band runs from the 10th to the 90th percentile.
const BAND_SHARE: f64 = 0.8;
/// The trend is fitted to the last year, or to as many days as are forecast if that is more.
const TREND_DAYS: f64 = 365.0;
const BACKTESTS: usize = 18;

/// The number of each special day's name, by day.
pub type SpecialDays = HashMap<i64, u32>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    /// Whole days since 1970.
    pub day: f64,
    pub value: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Predicted {
    pub low: f64,
    pub expected: f64,
    pub high: f64,
    /// The level of a mean day then, without the calendar's pattern.
    pub trend: f64,
}

#[derive(Debug, Default)]
pub struct Forecast {
    pub days: Vec<Predicted>,
    /// The names of the forecast's special days of which the history has none.
    pub unseen_names: BTreeSet<u32>,
}

struct Model<'a> {
    pattern: &'a Pattern<'a>,
    trend: Trend,
    last_day: f64,
    span_days: f64,
}

impl<'a> Model<'a> {
    fn fit(points: &[Point], trend_days: f64, pattern: &'a Pattern<'a>) -> Self {
        let last_day = points[points.len() - 1].day;
        let recent = &points[points.partition_point(|point| point.day <= last_day - trend_days)..];
        // Sparse samples may leave too few in a year.
        let recent = if recent.len() < 3 { points } else { recent };
        let plain = pattern.removed_from(recent);
        let trend = Trend::fit(if plain.is_empty() { recent } else { &plain });
        Self { pattern, trend, last_day, span_days: last_day - recent[0].day + 1.0 }
    }

    fn value(&self, day: f64, factor: f64) -> f64 {
        let level = self.trend.at(day);
        level + (factor - 1.0) * level.max(0.0)
    }

    /// What an error on a day is measured in. A level or a factor of 0 must not close the band.
    fn scale(&self, day: f64, least: f64) -> f64 {
        self.trend.at(day).max(self.trend.at(self.last_day)).max(least) * self.pattern.factor(day).max(0.2)
    }

    /// How the variance of a random walk grows when its drift is estimated too, with time in lengths of the history.
    fn drift(&self, day: f64) -> f64 {
        let ahead = (day - self.last_day).max(0.0) / self.span_days;
        ahead * (1.0 + ahead)
    }
}

/// `history` is in order of day, with at least one day, no day twice, and finite values.
pub fn forecast(history: &[Point], days: RangeInclusive<i64>, special_days: &SpecialDays) -> Forecast {
    // The pattern is a factor, so a series that goes below 0, or is mostly 0, is lifted above it.
    let values = || history.iter().map(|point| point.value);
    let (least, mean) = (quantile(values(), 0.0), values().sum::<f64>() / history.len() as f64);
    let lift = -2.0 * least.min(0.0) + if quantile(values(), 0.5) == 0.0 { mean.abs() } else { 0.0 };
    let floor = if least < 0.0 { f64::MIN } else { 0.0 };
    let points: Vec<Point> = history.iter().map(|point| Point { value: point.value + lift, ..*point }).collect();
    let trend_days = TREND_DAYS.max((days.end() - days.start()) as f64);
    let pattern = Pattern::fit(&points, special_days);
    let model = Model::fit(&points, trend_days, &pattern);
    let least_scale = 0.1 * points.iter().map(|point| point.value).sum::<f64>() / points.len() as f64;
    let (noise, drift) = past_errors(&points, trend_days, &pattern, least_scale);
    // The backtests share the pattern of the whole history, which hides a part of the errors of a short one.
    let widening = 1.0 + 14.0 / points.len() as f64;
    // A change of the last three days may be a spike or a step, so the band covers both.
    let miss = |point: &Point| {
        (point.value - model.value(point.day, pattern.factor(point.day))) / model.scale(point.day, least_scale)
    };
    let latest_misses = || points.iter().rev().take(3).map(miss);
    let [fall, rise] = [quantile(latest_misses(), 1.0).min(0.0), quantile(latest_misses(), 0.0).max(0.0)]
        .map(|change| if change.abs() > 3.0 * noise.sqrt() { change } else { 0.0 });
    let predict = |day: i64| {
        let (day, lowered) = (day as f64, |value: f64| (value - lift).max(floor));
        let [one, other] = pattern.possible_factors(day).map(|factor| model.value(day, factor));
        let (reach, scale) = ((noise + drift * model.drift(day)).sqrt() * widening, model.scale(day, least_scale));
        Predicted {
            low: lowered(one.min(other) + (fall - reach) * scale),
            expected: lowered(model.value(day, pattern.factor(day))),
            high: lowered(one.max(other) + (rise + reach) * scale),
            trend: lowered(model.value(day, pattern.weekly_mean())),
        }
    };
    let names = days.clone().filter_map(|day| special_days.get(&day).copied());
    let unseen_names = names.filter(|name| !model.pattern.knows(*name)).collect();
    Forecast { days: days.map(predict).collect(), unseen_names }
}

/// Forecasts the rest of the history from several of its days. Gives the two parts of the squared half width of a band that
/// held 80% of those forecasts: one for the next day, and one that grows with the drift.
fn past_errors(points: &[Point], trend_days: f64, pattern: &Pattern, least_scale: f64) -> (f64, f64) {
    let first = (points.len() / 3).max(7).max(points.len().saturating_sub(2 * trend_days as usize));
    let (mut near, mut all) = (Vec::new(), Vec::new());
    for known in (first..points.len()).step_by((points.len().saturating_sub(first) / BACKTESTS).max(1)) {
        let model = Model::fit(&points[..known], trend_days, pattern);
        for (ahead, point) in points[known..].iter().enumerate().take(trend_days as usize) {
            let error = point.value - model.value(point.day, pattern.factor(point.day)).max(0.0);
            let squared = (error / model.scale(point.day, least_scale)).powi(2);
            if squared.is_finite() {
                near.extend((ahead < 7).then_some(squared));
                all.push((squared, model.drift(point.day)));
            }
        }
    }
    let noise = quantile(near, BAND_SHARE);
    (noise, quantile(all.into_iter().map(|(squared, drift)| (squared - noise).max(0.0) / drift), BAND_SHARE))
}
