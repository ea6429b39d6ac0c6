//! DuckDB's date functions, on the session's calendar.

use std::fmt::Write;
use std::sync::Arc;

use capsql_kernels::calendar::{DAY_US, FIRST_MONDAY, SECOND_US, Zone};
use capsql_planner::ValueType;
use chrono::format::{Item, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Timelike};
use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;

use super::time::to_seconds;
use super::{Call, Function, Purity, Takes};

/// Buckets are counted from Monday 2000-01-03, as DuckDB's are, and those of months from the start of that year.
const ORIGIN_US: i64 = (FIRST_MONDAY + 1565 * 7) * DAY_US;
const ORIGIN_YEAR: i32 = 2000;

const fn part(syntax: &'static str, description: &'static str, body: fn(&Call) -> Result<ArrayRef>) -> Function {
    Function { syntax, description, takes: Takes(1, 1), returns: |_, _| DataType::Int64, purity: Purity::Pure, body }
}

pub static FUNCTIONS: &[Function] = &[
    part("year(timestamp)", "The year.", |call| parts(call, |wall| wall.year().into())),
    part("quarter(timestamp)", "The quarter, from 1 to 4.", |call| parts(call, |wall| (wall.month0() / 3 + 1).into())),
    part("month(timestamp)", "The month, from 1 to 12.", |call| parts(call, |wall| wall.month().into())),
    part("week(timestamp)", "The ISO week, from 1 to 53.", |call| parts(call, |wall| wall.iso_week().week().into())),
    part("day(timestamp)", "The day of the month.", |call| parts(call, |wall| wall.day().into())),
    part("dayofyear(timestamp)", "The day of the year, from 1.", |call| parts(call, |wall| wall.ordinal().into())),
    part("dayofweek(timestamp)", "The day of the week, from 0 for Sunday to 6.", |call| {
        parts(call, |wall| wall.weekday().num_days_from_sunday().into())
    }),
    part("isodow(timestamp)", "The day of the week, from 1 for Monday to 7.", |call| {
        parts(call, |wall| wall.weekday().number_from_monday().into())
    }),
    part("hour(timestamp_or_time)", "The hour, from 0 to 23.", |call| clock_parts(call, |wall| wall.hour().into())),
    part("minute(timestamp_or_time)", "The minute of the hour.", |call| clock_parts(call, |wall| wall.minute().into())),
    part("second(timestamp_or_time)", "The whole second of the minute.", |call| {
        clock_parts(call, |wall| wall.second().into())
    }),
    Function {
        syntax: "dayname(timestamp)",
        description: "The day of the week in English, such as Monday.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Utf8,
        purity: Purity::Pure,
        body: |call| names(call, "%A"),
    },
    Function {
        syntax: "monthname(timestamp)",
        description: "The month in English, such as March.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Utf8,
        purity: Purity::Pure,
        body: |call| names(call, "%B"),
    },
    Function {
        syntax: "epoch(timestamp_or_interval)",
        description: "The seconds from the start of 1970 in UTC to an instant, or the seconds of an interval.",
        takes: Takes(1, 1),
        returns: |_, _| DataType::Float64,
        purity: Purity::Pure,
        body: |call| match call.data_type(0) {
            DataType::Duration(_) | DataType::Interval(_) | DataType::Time32(_) | DataType::Time64(_) => {
                to_seconds(call)
            }
            _ => Ok(Arc::new(call.instants(0)?.unary::<_, Float64Type>(|us| us as f64 / SECOND_US as f64))),
        },
    },
    Function {
        syntax: "strftime(timestamp, pattern)",
        description: "A date or timestamp as text, by a pattern such as '%Y-%m-%d %H:%M'.",
        takes: Takes(2, 2),
        returns: |_, _| DataType::Utf8,
        purity: Purity::Pure,
        body: strftime,
    },
    Function {
        syntax: "time_bucket(width, timestamp)",
        description: "The start of the bucket of this width that holds an instant, by the local clock. Weeks start on Monday.",
        takes: Takes(2, 2),
        returns: |types, zone| {
            if types[1] == DataType::Date32 { DataType::Date32 } else { ValueType::Timestamp.arrow(zone) }
        },
        purity: Purity::Pure,
        body: time_bucket,
    },
];

fn naive(wall_us: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(wall_us).map(|wall| wall.naive_utc())
}

/// What the local clock shows at each instant of the first argument.
fn wall_clocks(call: &Call) -> Result<Vec<Option<NaiveDateTime>>> {
    let (zone, instants) = (call.zone()?, call.instants(0)?);
    Ok(instants.iter().map(|instant| naive(zone.wall_us(instant?))).collect())
}

fn parts(call: &Call, part: fn(NaiveDateTime) -> i64) -> Result<ArrayRef> {
    Ok(Arc::new(wall_clocks(call)?.into_iter().map(|wall| wall.map(part)).collect::<Int64Array>()))
}

fn clock_parts(call: &Call, part: fn(NaiveDateTime) -> i64) -> Result<ArrayRef> {
    if !matches!(call.data_type(0), DataType::Time32(_) | DataType::Time64(_)) {
        return parts(call, part);
    }
    let times = call.times(0)?;
    Ok(Arc::new(times.iter().map(|time_ns| naive(time_ns? / 1000).map(part)).collect::<Int64Array>()))
}

fn names(call: &Call, pattern: &str) -> Result<ArrayRef> {
    let names = wall_clocks(call)?.into_iter().map(|wall| Some(wall?.format(pattern).to_string()));
    Ok(Arc::new(names.collect::<StringArray>()))
}

fn strftime(call: &Call) -> Result<ArrayRef> {
    // DuckDB takes the two in either order.
    let pattern_place = usize::from(!call.data_type(0).is_string() || call.data_type(1).is_string());
    let (zone, instants, patterns) = (call.zone()?, call.instants(1 - pattern_place)?, call.texts(pattern_place)?);
    let (mut last_pattern, mut items) = (None, Vec::new());
    let mut texts = Vec::with_capacity(call.rows());
    for (instant, pattern) in instants.iter().zip(&patterns) {
        let Some((instant, pattern)) = instant.and_then(DateTime::from_timestamp_micros).zip(pattern) else {
            texts.push(None);
            continue;
        };
        let refusal =
            || exec_datafusion_err!("strftime can't read the pattern '{pattern}'. Write one like '%Y-%m-%d %H:%M'");
        if last_pattern.replace(pattern) != Some(pattern) {
            items = pattern_items(pattern).ok_or_else(refusal)?;
        }
        let mut text = String::new();
        write!(text, "{}", instant.with_timezone(&zone).format_with_items(items.iter())).map_err(|_| refusal())?;
        texts.push(Some(text));
    }
    Ok(Arc::new(StringArray::from(texts)))
}

/// A few letters mean something else to chrono than to DuckDB.
fn pattern_items(pattern: &str) -> Option<Vec<Item<'static>>> {
    let (mut translated, mut rest) = (String::new(), pattern.chars());
    while let Some(next) = rest.next() {
        translated.push(next);
        if next == '%' {
            match rest.next()? {
                'f' => translated.push_str("6f"),
                'g' => translated.push_str("3f"),
                'n' => translated.push_str("9f"),
                'c' => translated.push_str("F %T"),
                'x' => translated.push('F'),
                other => translated.push(other),
            }
        }
    }
    StrftimeItems::new(&translated).parse_to_owned().ok()
}

fn time_bucket(call: &Call) -> Result<ArrayRef> {
    let (zone, widths, instants) = (call.zone()?, call.column(0, &ValueType::Interval)?, call.instants(1)?);
    let starts = widths.as_primitive::<IntervalMonthDayNanoType>().iter().zip(&instants).map(|(width, instant)| {
        width.zip(instant).map(|(width, instant_us)| bucket_start(&zone, width, instant_us)).transpose()
    });
    let starts = call.timestamps(starts.collect::<Result<Vec<_>>>()?);
    Ok(if call.data_type(1) == DataType::Date32 { cast(&starts, &DataType::Date32)? } else { starts })
}

fn bucket_start(zone: &dyn Zone, width: IntervalMonthDayNano, instant_us: i64) -> Result<i64> {
    let width_us = i64::from(width.days).saturating_mul(DAY_US).saturating_add(width.nanoseconds / 1000);
    let start_us = match (width.months, width_us) {
        (1.., 0) => month_bucket_start(zone, width.months, instant_us),
        (0, 1..) => naive(instant_us).and_then(|_| clock_bucket_start(zone, width_us, instant_us)),
        _ => return exec_err!("time_bucket: the width must be above zero, and can't mix months with days or hours"),
    };
    start_us.ok_or_else(|| exec_datafusion_err!("time_bucket: the time or the width is out of range"))
}

fn month_bucket_start(zone: &dyn Zone, months: i32, instant_us: i64) -> Option<i64> {
    let wall = naive(zone.wall_us(instant_us))?;
    let month = (wall.year() - ORIGIN_YEAR) * 12 + wall.month0() as i32;
    let first = month.checked_sub(month.rem_euclid(months))?;
    let date = NaiveDate::from_ymd_opt(ORIGIN_YEAR + first.div_euclid(12), first.rem_euclid(12) as u32 + 1, 1)?;
    Some(zone.at(date.to_epoch_days().into(), 0))
}

fn clock_bucket_start(zone: &dyn Zone, width_us: i64, instant_us: i64) -> Option<i64> {
    let wall_us = zone.wall_us(instant_us);
    let into_bucket_us = (wall_us - ORIGIN_US).rem_euclid(width_us);
    let (start_wall_us, elapsed_start_us) =
        (wall_us.checked_sub(into_bucket_us)?, instant_us.checked_sub(into_bucket_us)?);
    // An hour that the clock repeats has buckets of its own. A day is one bucket, however long it is.
    if width_us < DAY_US && zone.wall_us(elapsed_start_us) == start_wall_us {
        return Some(elapsed_start_us);
    }
    // A start that the clock skipped moves forward. What comes before it belongs to the bucket before.
    let start_us = zone.instant_us(start_wall_us);
    Some(if start_us <= instant_us { start_us } else { zone.instant_us(start_wall_us.checked_sub(width_us)?) })
}
