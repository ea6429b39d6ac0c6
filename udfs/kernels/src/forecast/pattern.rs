//! What the calendar multiplies a day by: its day of the week, its place at the turn of a month, or its name.

use std::collections::HashMap;

use chrono::{Datelike, NaiveDate};

use super::{Point, SpecialDays};
use crate::statistics::{median, spread};

/// Of the days before a month's end, and of those after it.
const TURN_DAYS: i64 = 3;
/// A day at the turn of a month has a factor if it stood out by this many times the noise, and at least by this share.
const TURN_SPREADS: f64 = 3.0;
const LEAST_TURN_SHARE: f64 = 0.02;
/// A day that usually has under this share of the level says nothing of the level.
const LEAST_FACTOR: f64 = 0.05;
/// The week's pattern is that of the last so many weeks.
const HABIT_WEEKS: usize = 15;
/// Each round estimates the level with the factors of the last.
const ROUNDS: usize = 4;

pub struct Pattern<'a> {
    weekdays: [f64; 7],
    turns: HashMap<i64, f64>,
    /// Over the day of the week, and in its place.
    named: HashMap<u32, [f64; 2]>,
    special_days: &'a SpecialDays,
}

/// From -3 for the third last day of a month to 2 for the third day of the next.
fn turn_of(day: f64) -> Option<i64> {
    let is_first = |day: i64| NaiveDate::from_epoch_days(day as i32).is_some_and(|date| date.day() == 1);
    (-TURN_DAYS..TURN_DAYS).find(|turn| is_first(day as i64 - turn))
}

fn weekday_of(day: f64) -> usize {
    day.rem_euclid(7.0) as usize
}

impl<'a> Pattern<'a> {
    /// No value is below 0.
    pub fn fit(points: &[Point], special_days: &'a SpecialDays) -> Self {
        let mut pattern = Self { weekdays: [1.0; 7], turns: HashMap::new(), named: HashMap::new(), special_days };
        for round in 0..ROUNDS {
            let ratios = pattern.ratios_to_level(points, round > 0);
            pattern.learn(&ratios);
        }
        pattern
    }

    fn name_of(&self, day: f64) -> Option<u32> {
        self.special_days.get(&(day as i64)).copied()
    }

    pub fn knows(&self, name: u32) -> bool {
        self.named.contains_key(&name)
    }

    pub fn factor(&self, day: f64) -> f64 {
        let [multiplied, replaced] = self.possible_factors(day);
        if (replaced / 2.0..=replaced * 2.0).contains(&multiplied) { multiplied } else { replaced }
    }

    /// A special day may multiply its day of the week, or be the same on any. For another day the two are equal.
    pub fn possible_factors(&self, day: f64) -> [f64; 2] {
        let weekday = self.weekdays[weekday_of(day)];
        match self.name_of(day).and_then(|name| self.named.get(&name)) {
            Some([over_weekday, alone]) => [weekday * over_weekday, *alone],
            None => [weekday * turn_of(day).and_then(|turn| self.turns.get(&turn)).unwrap_or(&1.0); 2],
        }
    }

    /// The ordinary days, each divided by its factor.
    pub fn removed_from(&self, points: &[Point]) -> Vec<Point> {
        let plain = |point: &Point| {
            let factor = self.factor(point.day);
            let is_ordinary = factor >= LEAST_FACTOR && self.name_of(point.day).is_none();
            is_ordinary.then_some(Point { value: point.value / factor, ..*point })
        };
        points.iter().filter_map(plain).collect()
    }

    /// Each value over the level of the days around it. A median of those days is right only once the week's pattern is out.
    fn ratios_to_level(&self, points: &[Point], has_pattern: bool) -> Vec<Point> {
        let plain = self.removed_from(points);
        let (first, last) = (points[0].day, points[points.len() - 1].day);
        let ratio = |point: &Point| {
            let wanted: f64 = if has_pattern { 10.0 } else { 3.0 };
            let reach = wanted.min(point.day - first).min(last - point.day);
            // At the ends the window can't be centred, which only a special day is worth.
            let reach = if reach < 3.0 { self.name_of(point.day).map(|_| wanted)? } else { reach };
            let from = plain.partition_point(|other| other.day < point.day - reach);
            let around = plain[from..].iter().take_while(|other| other.day <= point.day + reach);
            let values: Vec<f64> = around.map(|other| other.value).collect();
            let level = if has_pattern { median(values) } else { values.iter().sum::<f64>() / values.len() as f64 };
            (level > 0.0).then_some(Point { value: point.value / level, ..*point })
        };
        points.iter().filter_map(ratio).collect()
    }

    fn learn(&mut self, ratios: &[Point]) {
        let ordinary = || ratios.iter().filter(|ratio| self.name_of(ratio.day).is_none());
        let mut weekdays: [Vec<f64>; 7] = Default::default();
        for ratio in ordinary() {
            let turn = turn_of(ratio.day).and_then(|turn| self.turns.get(&turn)).copied().unwrap_or(1.0);
            weekdays[weekday_of(ratio.day)].extend((turn > 0.0).then_some(ratio.value / turn));
        }
        // One week shows no habit.
        let has_weeks = weekdays.iter().any(|ratios| ratios.len() >= 2);
        let weekdays = weekdays.map(|ratios| {
            if has_weeks && !ratios.is_empty() { median(ratios.into_iter().rev().take(HABIT_WEEKS)) } else { 1.0 }
        });
        let beyond_weekday = |ratio: &Point| {
            let weekday = weekdays[weekday_of(ratio.day)];
            (weekday >= LEAST_FACTOR).then_some(ratio.value / weekday)
        };
        let least_share = (TURN_SPREADS * spread(ordinary().filter_map(beyond_weekday))).max(LEAST_TURN_SHARE);
        let mut turns: HashMap<i64, Vec<f64>> = HashMap::new();
        let mut named: HashMap<u32, Vec<&Point>> = HashMap::new();
        for ratio in ratios {
            match (self.name_of(ratio.day), turn_of(ratio.day)) {
                (Some(name), _) => named.entry(name).or_default().push(ratio),
                (None, Some(turn)) => turns.entry(turn).or_default().extend(beyond_weekday(ratio)),
                (None, None) => {}
            }
        }
        turns.retain(|_, ratios| {
            let most_are = |side: f64| {
                3 * ratios.iter().filter(|ratio| side * (*ratio - 1.0) > least_share).count() >= 2 * ratios.len()
            };
            ratios.len() >= 2 && (most_are(1.0) || most_are(-1.0))
        });
        let factors = |ratios: Vec<&Point>| {
            let over_weekday = ratios.iter().map(|ratio| beyond_weekday(ratio).unwrap_or(ratio.value));
            [median(over_weekday), median(ratios.iter().map(|ratio| ratio.value))]
        };
        self.weekdays = weekdays;
        self.turns = turns.into_iter().map(|(turn, ratios)| (turn, median(ratios))).collect();
        self.named = named.into_iter().map(|(name, ratios)| (name, factors(ratios))).collect();
    }

    /// The mean factor of a week.
    pub fn weekly_mean(&self) -> f64 {
        self.weekdays.iter().sum::<f64>() / 7.0
    }
}
