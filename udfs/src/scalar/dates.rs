//! MaxCompute's date functions and DuckDB's `date_diff`, on the session's calendar.

use std::sync::Arc;

use capsql_kernels::calendar::{DAY_US, FIRST_MONDAY, HOUR_US, SECOND_US, Zone};
use capsql_planner::ValueType;
use chrono::{DateTime, Datelike, Months, NaiveDate, Utc, Weekday};
use datafusion::arrow::array::{ArrayRef, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;

use super::{Call, Function, Purity, Takes};

pub static FUNCTIONS: &[Function] = &[
    Function {
        syntax: "datediff(end, start [, unit])",
        description: "How many boundaries of the unit (a day by default) lie between start and end, as in MaxCompute.",
        takes: Takes(2, 3),
        returns: |_, _| DataType::Int64,
        purity: Purity::Pure,
        body: datediff,
    },
    Function {
        syntax: "date_diff(unit, start, end)",
        description: "How many boundaries of the unit lie between start and end, as in DuckDB. Weeks are whole sets of 7 days.",
        takes: Takes(3, 3),
        returns: |_, _| DataType::Int64,
        purity: Purity::Pure,
        body: date_diff,
    },
    Function {
        syntax: "dateadd(date, delta, unit)",
        description: "A date or timestamp moved by delta units, as in MaxCompute. A day past a month's end becomes its last.",
        takes: Takes(3, 3),
        returns: |types, zone| {
            if types[0] == DataType::Date32 { DataType::Date32 } else { ValueType::Timestamp.arrow(zone) }
        },
        purity: Purity::Pure,
        body: dateadd,
    },
    Function {
        syntax: "getdate()",
        description: "When the statement started, to the second.",
        takes: Takes(0, 0),
        returns: |_, zone| ValueType::Timestamp.arrow(zone),
        purity: Purity::StartTime,
        body: |call| Ok(call.timestamps(vec![Some(Utc::now().timestamp() * SECOND_US); call.rows()])),
    },
    Function {
        syntax: "_instance_created(inst_id)",
        description: "The creation time that a MaxCompute instance's id starts with, which is in UTC.",
        takes: Takes(1, 1),
        returns: |_, zone| ValueType::Timestamp.arrow(zone),
        purity: Purity::Pure,
        body: instance_created,
    },
];

/// From `yyyymmddhhmiss`. It runs on every row of an export, where reading by a pattern would take ten times as long.
fn instance_created(call: &Call) -> Result<ArrayRef> {
    let mut last_date: Option<([u8; 8], i64)> = None;
    let mut created_us = |id: &str| {
        let (date, rest) = id.as_bytes().split_first_chunk::<8>()?;
        let midnight_us = match last_date {
            Some((last, midnight_us)) if last == *date => midnight_us,
            _ => {
                let [century, year, month, day] = digit_pairs(date)?;
                let day = NaiveDate::from_ymd_opt((century * 100 + year) as i32, month, day)?;
                last_date.insert((*date, i64::from(day.to_epoch_days()) * DAY_US)).1
            }
        };
        let [hour @ ..24, minute @ ..60, second @ ..60] = digit_pairs(rest)? else { return None };
        Some(midnight_us + i64::from(hour * 3600 + minute * 60 + second) * SECOND_US)
    };
    Ok(call.timestamps(call.texts(0)?.iter().map(|id| created_us(id?))))
}

fn digit_pairs<const PAIRS: usize>(text: &[u8]) -> Option<[u32; PAIRS]> {
    let digits = text.get(..2 * PAIRS).filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
    Some(std::array::from_fn(|nth| u32::from(digits[2 * nth] - b'0') * 10 + u32::from(digits[2 * nth + 1] - b'0')))
}

#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Week(Weekday),
    Day,
    Elapsed { us: i64 },
}

impl Unit {
    fn named(name: &str) -> Result<Self> {
        let lower = name.to_lowercase();
        let first_day = lower.strip_prefix("week(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        Ok(match (lower.as_str(), first_day) {
            (_, Some(weekday)) => Self::Week(weekday),
            ("yyyy" | "year", _) => Self::Months(12),
            ("q" | "quarter", _) => Self::Months(3),
            ("mm" | "mon" | "month", _) => Self::Months(1),
            ("week" | "isoweek", _) => Self::Week(Weekday::Mon),
            ("dd" | "day", _) => Self::Day,
            ("hh" | "hour", _) => Self::Elapsed { us: HOUR_US },
            ("mi" | "minute", _) => Self::Elapsed { us: 60 * SECOND_US },
            ("ss" | "second", _) => Self::Elapsed { us: SECOND_US },
            ("ff3", _) => Self::Elapsed { us: 1000 },
            ("ff6", _) => Self::Elapsed { us: 1 },
            _ => {
                return exec_err!("'{name}' is not a unit: use yyyy, q, mm (months), week, dd, hh, mi, ss, ff3 or ff6");
            }
        })
    }

    fn named_as_in_duckdb(name: &str) -> Result<Self> {
        match name.to_lowercase().trim_end_matches('s') {
            "millisecond" => Ok(Self::Elapsed { us: 1000 }),
            "microsecond" => Ok(Self::Elapsed { us: 1 }),
            unit @ ("year" | "quarter" | "month" | "week" | "day" | "hour" | "minute" | "second") => Self::named(unit),
            _ => exec_err!(
                "'{name}' is not a unit: use year, quarter, month, week, day, hour, minute, second, millisecond or microsecond"
            ),
        }
    }

    fn boundaries(self, zone: &dyn Zone, start_us: i64, end_us: i64) -> Option<i64> {
        let number = |instant_us: i64| {
            Some(match self {
                Self::Months(months) => {
                    let date = DateTime::from_timestamp_micros(zone.wall_us(instant_us))?;
                    (i64::from(date.year()) * 12 + i64::from(date.month0())).div_euclid(months)
                }
                Self::Week(first) => {
                    (zone.day(instant_us) - FIRST_MONDAY - i64::from(first.num_days_from_monday())).div_euclid(7)
                }
                Self::Day => zone.day(instant_us),
                // One offset for both ends, so that a clock change adds no hour.
                Self::Elapsed { us } => instant_us.checked_add(zone.wall_us(start_us) - start_us)?.div_euclid(us),
            })
        };
        number(end_us)?.checked_sub(number(start_us)?)
    }

    fn add(self, zone: &dyn Zone, instant_us: i64, delta: i64) -> Option<i64> {
        let wall_us = zone.wall_us(instant_us);
        let moved_us = match self {
            Self::Elapsed { us } => instant_us.checked_add(delta.checked_mul(us)?)?,
            Self::Day => zone.instant_us(wall_us.checked_add(delta.checked_mul(DAY_US)?)?),
            Self::Week(_) => return Self::Day.add(zone, instant_us, delta.checked_mul(7)?),
            Self::Months(months) => {
                let wall = DateTime::from_timestamp_micros(wall_us)?;
                let months = Months::new(u32::try_from(delta.checked_mul(months)?.unsigned_abs()).ok()?);
                let moved = if delta < 0 { wall.checked_sub_months(months) } else { wall.checked_add_months(months) };
                zone.instant_us(moved?.timestamp_micros())
            }
        };
        DateTime::from_timestamp_micros(moved_us).filter(|moved| (1..=9999).contains(&moved.year())).map(|_| moved_us)
    }
}

/// An argument of each row, looked up only when it changes.
fn units(call: &Call, position: usize, named: fn(&str) -> Result<Unit>) -> Result<Vec<Option<Unit>>> {
    if !call.has(position) {
        return Ok(vec![Some(Unit::Day); call.rows()]);
    }
    let names = call.texts(position)?;
    let mut last = (None, None);
    names
        .iter()
        .map(|name| {
            if name != last.0 {
                last = (name, name.map(named).transpose()?);
            }
            Ok(last.1)
        })
        .collect()
}

fn datediff(call: &Call) -> Result<ArrayRef> {
    let (zone, ends, starts) = (call.zone()?, call.instants(0)?, call.instants(1)?);
    let rows = ends.iter().zip(&starts).zip(units(call, 2, Unit::named)?);
    Ok(Arc::new(rows.map(|((end, start), unit)| unit?.boundaries(&zone, start?, end?)).collect::<Int64Array>()))
}

fn date_diff(call: &Call) -> Result<ArrayRef> {
    let (zone, starts, ends) = (call.zone()?, call.instants(1)?, call.instants(2)?);
    let rows = starts.iter().zip(&ends).zip(units(call, 0, Unit::named_as_in_duckdb)?);
    let counts = rows.map(|((start, end), unit)| match unit? {
        Unit::Week(_) => Some(Unit::Day.boundaries(&zone, start?, end?)? / 7),
        other => other.boundaries(&zone, start?, end?),
    });
    Ok(Arc::new(counts.collect::<Int64Array>()))
}

fn dateadd(call: &Call) -> Result<ArrayRef> {
    let (zone, instants, deltas) = (call.zone()?, call.instants(0)?, call.integers(1)?);
    let is_date = call.data_type(0) == DataType::Date32;
    let moved = instants.iter().zip(&deltas).zip(units(call, 2, Unit::named)?).map(|((instant, delta), unit)| {
        let Some(((instant, delta), unit)) = instant.zip(delta).zip(unit) else { return Ok(None) };
        if is_date && matches!(unit, Unit::Elapsed { .. }) {
            return exec_err!("dateadd: a DATE has no time of day; cast it to TIMESTAMP first");
        }
        let moved = unit.add(&zone, instant, delta);
        moved.map(Some).ok_or_else(|| exec_datafusion_err!("dateadd: a delta of {delta} leaves the years 1 to 9999"))
    });
    let moved = call.timestamps(moved.collect::<Result<Vec<_>>>()?);
    Ok(if is_date { cast(&moved, &DataType::Date32)? } else { moved })
}
