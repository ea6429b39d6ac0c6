//! Elapsed time and local time, right across clock changes.

use std::sync::Arc;

use capsql_kernels::calendar::{DAY_US, DailyWindow, NearbyWindows, PLAUSIBLE_US, SECOND_US, Tabled, Zone};
use capsql_kernels::sweep::MAX_WORK;
use capsql_planner::ValueType;
use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNanoType, TimestampMicrosecondType};
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::{Call, Function, Purity, Takes};

pub static FUNCTIONS: &[Function] = &[
    Function {
        syntax: "seconds_between(from, to)",
        description: "Elapsed seconds from one instant to another.",
        takes: Takes(2, 2),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: |call| {
            let elapsed = |from: i64, to: i64| seconds(to.saturating_sub(from));
            Ok(Arc::new(binary::<_, _, _, Float64Type>(&call.instants(0)?, &call.instants(1)?, elapsed)?))
        },
    },
    Function {
        syntax: "add_seconds(timestamp, seconds)",
        description: "The instant that many elapsed seconds later.",
        takes: Takes(2, 2),
        returns: |_, zone| ValueType::Timestamp.arrow(zone),
        purity: Purity::Pure,
        body: |call| {
            let later = |from: i64, seconds: f64| from.saturating_add((seconds * SECOND_US as f64).round() as i64);
            let later = binary::<_, _, _, TimestampMicrosecondType>(&call.instants(0)?, &call.doubles(1)?, later)?;
            Ok(Arc::new(later.with_timezone(Arc::clone(&call.zone_name))))
        },
    },
    Function {
        syntax: "to_seconds(interval_or_time)",
        description: "An interval's length, with a day as 24 hours, or a time of day as seconds from midnight.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: to_seconds,
    },
    Function {
        syntax: "at_local_time(date, time)",
        description: "The instant of a time of day on a date. A repeated time means the first; a skipped one moves forward.",
        takes: Takes(2, 2),
        returns: |_, zone| ValueType::Timestamp.arrow(zone),
        purity: Purity::Pure,
        body: |call| {
            let (zone, days, times) = (call.zone()?, call.dates(0)?, call.times(1)?);
            Ok(call
                .timestamps(days.iter().zip(&times).map(|(day, time_ns)| Some(zone.at(day?.into(), time_ns? / 1000)))))
        },
    },
    Function {
        syntax: "seconds_in_window(from, to, window_start, window_end)",
        description: "How much of [from, to) lies in a daily window. One whose end is not after its start wraps past midnight.",
        takes: Takes(4, 4),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: seconds_in_window,
    },
    Function {
        syntax: "_window_end(timestamp, window_start, window_end)",
        description: "The end of the daily window that holds an instant, or NULL if none does.",
        takes: Takes(3, 3),
        returns: |_, zone| ValueType::Timestamp.arrow(zone),
        purity: Purity::Pure,
        body: |call| {
            let (zone, instants) = (call.zone()?, call.instants(0)?);
            let ends = instants
                .iter()
                .zip(windows(call, 1)?)
                .map(|(instant, window)| Some(window?.around(&zone, instant?)?.end));
            Ok(call.timestamps(ends))
        },
    },
    Function {
        syntax: "_next_time_of_day(timestamp, time)",
        description: "The first instant after the given one at which the clock shows this time.",
        takes: Takes(2, 2),
        returns: |_, zone| ValueType::Timestamp.arrow(zone),
        purity: Purity::Pure,
        body: |call| {
            let (zone, instants, times) = (call.zone()?, call.instants(0)?, call.times(1)?);
            let zone = Tabled::around(&zone, instants.values());
            Ok(call.timestamps(instants.iter().zip(&times).map(|(after_us, time_ns)| {
                let (after_us, time_us) = (after_us?, time_ns? / 1000);
                (zone.day(after_us)..).take(3).map(|day| zone.at(day, time_us)).find(|&at_us| at_us > after_us)
            })))
        },
    },
    Function {
        syntax: "_local_date(timestamp)",
        description: "What a cast to DATE gives, several times as fast.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Date32,
        purity: Purity::Pure,
        body: |call| call.column(0, &ValueType::Date),
    },
    Function {
        syntax: "_is_plausible(time_or_work)",
        description: "Whether a time lies between 1980 and 2100, or an amount of work is one that a task could do.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Boolean,
        purity: Purity::Pure,
        body: |call| {
            Ok(Arc::new(match call.data_type(0) {
                DataType::Timestamp(..) => {
                    BooleanArray::from_unary(&call.instants(0)?, |us| PLAUSIBLE_US.contains(&us))
                }
                _ => BooleanArray::from_unary(&call.doubles(0)?, |work| (0.0..=MAX_WORK).contains(&work)),
            }))
        },
    },
    Function {
        syntax: "_is_rounded(id)",
        description: "Whether an id starts with a long number as a spreadsheet rounds it, such as 1.2E+15.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Boolean,
        purity: Purity::Pure,
        body: |call| Ok(Arc::new(BooleanArray::from_unary(&call.texts(0)?, is_rounded))),
    },
];

fn is_rounded(id: &str) -> bool {
    let [b'0'..=b'9', rest @ ..] = id.as_bytes() else { return false };
    let fraction = rest.strip_prefix(b".").map(|digits| digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
    fraction != Some(0) && matches!(rest[fraction.map_or(0, |digits| digits + 1)..], [b'E', b'+', b'0'..=b'9', ..])
}

fn seconds(us: i64) -> f64 {
    us as f64 / SECOND_US as f64
}

pub(super) fn to_seconds(call: &Call) -> Result<ArrayRef> {
    let is_time = match call.data_type(0) {
        DataType::Time32(_) | DataType::Time64(_) => true,
        other => other.is_string() && call.text_at(0, 0)?.contains(':'),
    };
    if is_time {
        return Ok(Arc::new(call.times(0)?.unary::<_, Float64Type>(|ns| ns as f64 / 1e9)));
    }
    let intervals = call.column(0, &ValueType::Interval)?;
    let lengths = intervals.as_primitive::<IntervalMonthDayNanoType>().try_unary::<_, Float64Type, _>(|interval| {
        if interval.months != 0 {
            return exec_err!("months have no fixed length: give the duration in days or hours");
        }
        Ok(f64::from(interval.days) * seconds(DAY_US) + interval.nanoseconds as f64 / 1e9)
    })?;
    Ok(Arc::new(lengths))
}

/// The windows that two arguments give, from `position` on.
fn windows(call: &Call, position: usize) -> Result<Vec<Option<DailyWindow>>> {
    let (starts, ends) = (call.times(position)?, call.times(position + 1)?);
    Ok(starts
        .iter()
        .zip(&ends)
        .map(|(start, end)| Some(DailyWindow { start_us: start? / 1000, end_us: end? / 1000 }))
        .collect())
}

fn seconds_in_window(call: &Call) -> Result<ArrayRef> {
    let (zone, froms, tos) = (call.zone()?, call.instants(0)?, call.instants(1)?);
    let zone = Tabled::around(&zone, froms.values());
    let mut nearby: Option<NearbyWindows> = None;
    let overlaps = froms.iter().zip(&tos).zip(windows(call, 2)?).map(|((from, to), window)| {
        let Some(((from, to), window)) = from.zip(to).zip(window) else { return Ok(None) };
        if to.saturating_sub(from) > PLAUSIBLE_US.end {
            return exec_err!("seconds_in_window: a span of over 130 years is not a task's");
        }
        nearby.take_if(|nearby| nearby.window != window);
        Ok(Some(seconds(nearby.get_or_insert_with(|| NearbyWindows::new(window)).overlap_us(&zone, from..to))))
    });
    Ok(Arc::new(overlaps.collect::<Result<Float64Array>>()?))
}
