//! Where values fall along an axis, and its ticks.

use capsql_core::error::Result;
use capsql_core::output::Cell;
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use serde::Serialize;

use super::{NARROW_PX, WIDE_PX, width_px};
use crate::table::{Table, heading, with_commas};

const DAY_SECONDS: i64 = 86_400;
const CLOCK_STEPS_SECONDS: [i64; 17] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const CALENDAR_STEPS_DAYS: [i64; 4] = [1, 2, 7, 14];
const CALENDAR_STEPS_MONTHS: [i32; 4] = [1, 2, 3, 6];
const MONTH_SECONDS: f64 = 30.5 * DAY_SECONDS as f64;
const MAX_X_STEPS: f64 = 9.0;
const MAX_Y_STEPS: f64 = 6.0;
/// A safety limit. It is reached only when values are so large that floats can't tell them apart.
const MAX_TICKS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    Whole,
    Number,
    Date,
    TimeOfDay,
    Instant,
    Text,
}

impl Scale {
    pub fn of(table: &Table, column: usize) -> Self {
        let mut cells = table.rows.iter().map(|row| &row[column]).filter(|cell| !matches!(cell, Cell::Null));
        match cells.clone().next() {
            Some(Cell::Date(_)) => Self::Date,
            Some(Cell::TimeOfDay { .. }) => Self::TimeOfDay,
            Some(Cell::Instant(_)) => Self::Instant,
            Some(cell) if cell.number().is_none() => Self::Text,
            _ if cells.all(|cell| cell.number().is_some_and(|value| value.fract() == 0.0)) => Self::Whole,
            _ => Self::Number,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Whole | Self::Number)
    }

    /// The width that a value gets when it is the only one on the axis.
    pub fn unit(self) -> f64 {
        match self {
            Self::Date => DAY_SECONDS as f64,
            Self::TimeOfDay | Self::Instant => 3600.0,
            _ => 1.0,
        }
    }
}

/// A time in seconds, or a number small enough that its distance from another is finite.
pub fn position(cell: &Cell) -> Option<f64> {
    match cell {
        Cell::Date(date) => Some(date.and_time(NaiveTime::MIN).and_utc().timestamp() as f64),
        Cell::TimeOfDay { ns } => Some(*ns as f64 / 1e9),
        Cell::Instant(instant) => Some(instant.timestamp_micros() as f64 / 1e6),
        other => other.number().filter(|value| value.abs() < 1e300),
    }
}

/// The minimum and the maximum.
pub fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

#[derive(Serialize)]
pub struct Tick {
    /// The position, from 0 at the low end of the axis to 1 at the high end.
    pub share: f64,
    pub text: String,
    pub is_wide_only: bool,
}

pub struct Axis {
    scale: Scale,
    low: f64,
    high: f64,
    ticks: Vec<(f64, String)>,
    /// The date on which an axis of instants begins, as its ticks may give only times.
    first_date: Option<String>,
}

impl Axis {
    /// An axis of amounts. It always includes 0, and both of its ends are ticks.
    pub fn of_amounts((low, high): (f64, f64), scale: Scale) -> Self {
        let low = low.min(0.0);
        let high = if low == 0.0 && high <= 0.0 { 1.0 } else { high.max(0.0) };
        let step = round_step((high - low) / MAX_Y_STEPS, scale);
        let (low, high) = ((low / step).floor() * step, (high / step).ceil() * step);
        Self { scale, low, high, ticks: number_ticks(low, high, step), first_date: None }
    }

    /// An axis of logarithms. It ends on powers of ten.
    pub fn of_powers((low, high): (f64, f64)) -> Self {
        let (low, high) = (low.floor(), high.ceil().max(low.floor() + 1.0));
        let powers = (low as i32..=high as i32).step_by(((high - low) / MAX_Y_STEPS).ceil() as usize);
        let ticks = powers.map(|power| {
            let text = match power {
                -4..=6 => with_commas(&format!("{:.*}", power.min(0).unsigned_abs() as usize, 10f64.powi(power))),
                _ => format!("1e{power}"),
            };
            (f64::from(power), text)
        });
        Self { scale: Scale::Number, low, high, ticks: ticks.collect(), first_date: None }
    }

    pub fn along((low, high): (f64, f64), scale: Scale, zone: &str) -> Result<Self> {
        let (low, high) = if high > low { (low, high) } else { (low - scale.unit(), high + scale.unit()) };
        let zone: Tz = if scale == Scale::Instant { zone } else { "+00:00" }.parse()?;
        let ticks = match scale {
            Scale::Text => Vec::new(),
            Scale::Whole | Scale::Number => number_ticks(low, high, round_step((high - low) / MAX_X_STEPS, scale)),
            _ => time_ticks(low, high, scale, zone),
        };
        let start = DateTime::from_timestamp(low as i64, 0).filter(|_| scale == Scale::Instant);
        let first_date = start.map(|start| start.with_timezone(&zone).date_naive().to_string());
        Ok(Self { scale, low, high, ticks, first_date })
    }

    pub fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    pub fn label(&self, given: Option<&str>, column: &str) -> String {
        let label = given.map_or_else(|| heading(column), str::to_owned);
        match &self.first_date {
            Some(date) => format!("{label} (from {date})"),
            None => label,
        }
    }

    pub fn is_text(&self) -> bool {
        self.scale == Scale::Text
    }

    pub fn vertical_ticks(&self) -> Vec<Tick> {
        self.every(1, 1)
    }

    /// The ticks of a horizontal axis. Some are left out if their labels would overlap.
    pub fn horizontal_ticks(&self) -> Vec<Tick> {
        let [(first, _), (second, _), ..] = &self.ticks[..] else { return self.every(1, 1) };
        let needed_px = self.ticks.iter().map(|(_, text)| width_px(text) + 6).max().unwrap_or(0) as f64;
        let apart = self.share(*second) - self.share(*first);
        let stride = |plot_px: f64| ((needed_px / (apart * plot_px)).ceil() as usize).clamp(1, MAX_TICKS);
        self.every(stride(WIDE_PX), stride(NARROW_PX).next_multiple_of(stride(WIDE_PX)))
    }

    fn every(&self, wide_stride: usize, narrow_stride: usize) -> Vec<Tick> {
        let kept = self.ticks.iter().enumerate().step_by(wide_stride);
        kept.map(|(place, (value, text))| Tick {
            share: self.share(*value),
            text: text.clone(),
            is_wide_only: !place.is_multiple_of(narrow_stride),
        })
        .collect()
    }
}

/// Rounds up to 1, 2 or 5 times a power of ten.
fn round_step(least: f64, scale: Scale) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| *step >= least);
    step.unwrap_or(10.0 * power).max(if scale == Scale::Whole { 1.0 } else { f64::MIN_POSITIVE })
}

fn number_ticks(low: f64, high: f64, step: f64) -> Vec<(f64, String)> {
    let units = [(1e12, "tn"), (1e9, "bn"), (1e6, "M")];
    let (unit, suffix) = units.into_iter().find(|(unit, _)| step >= unit / 10.0).unwrap_or((1.0, ""));
    let decimals = (-(step / unit).log10() - 1e-9).ceil().max(0.0) as usize;
    let counts = (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
    let ticks = counts.take(MAX_TICKS).map(|count| {
        let value = count as f64 * step;
        let text = match count {
            0 => "0".to_owned(),
            _ if !(1e-6..1e15).contains(&step) => format!("{value:.2e}"),
            _ => format!("{}{suffix}", with_commas(&format!("{:.decimals$}", value / unit))),
        };
        (value, text)
    });
    ticks.collect()
}

/// Puts the ticks on round times of the local clock.
fn time_ticks(low: f64, high: f64, scale: Scale, zone: Tz) -> Vec<(f64, String)> {
    let least = ((high - low) / MAX_X_STEPS).max(if scale == Scale::Date { scale.unit() } else { 0.0 });
    let mut steps = CLOCK_STEPS_SECONDS.into_iter().chain(CALENDAR_STEPS_DAYS.map(|days| days * DAY_SECONDS));
    let Some(start) = DateTime::from_timestamp(low as i64, 0) else { return Vec::new() };
    let start = start.with_timezone(&zone).naive_local();
    let tick = |clock: NaiveDateTime, pattern: &str| {
        let at = zone.from_local_datetime(&clock).earliest()?.timestamp() as f64;
        (low..=high).contains(&at).then(|| (at, clock.format(pattern).to_string()))
    };
    let Some(step) = steps.find(|step| *step as f64 >= least) else {
        let least_months = (least / MONTH_SECONDS).ceil() as i32;
        let step = CALENDAR_STEPS_MONTHS.into_iter().find(|step| *step >= least_months);
        let step = step.unwrap_or((least_months + 11) / 12 * 12);
        let months = (start.year() * 12..).step_by(step as usize).take(MAX_TICKS + 12);
        let firsts = months
            .filter_map(|month| NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1));
        return firsts.filter_map(|first| tick(first.and_time(NaiveTime::MIN), "%b %Y")).collect();
    };
    let ticks = (start.and_utc().timestamp().div_euclid(step)..).take(MAX_TICKS).filter_map(|count| {
        let clock_seconds = count * step;
        let pattern = match scale {
            Scale::TimeOfDay if clock_seconds == DAY_SECONDS => "24:00",
            Scale::Date | Scale::Instant if clock_seconds % DAY_SECONDS == 0 => "%b %-d",
            _ if step < 60 => "%H:%M:%S",
            _ => "%H:%M",
        };
        tick(DateTime::from_timestamp(clock_seconds, 0)?.naive_utc(), pattern)
    });
    ticks.collect()
}
