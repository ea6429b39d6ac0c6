//! A result's values, apart from how they are written.

use capsql_planner::{Spelling, ValueType, convert};
use chrono::{DateTime, FixedOffset, NaiveDate, SecondsFormat};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int64Type, Time64NanosecondType, TimeUnit, TimestampMicrosecondType,
};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use serde_json::Value;

use crate::error::Result;

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// A number that neither of the two above holds exactly.
    Decimal(String),
    Text(String),
    Date(NaiveDate),
    TimeOfDay {
        ns: i64,
    },
    Instant(DateTime<FixedOffset>),
    Duration {
        ns: i128,
        /// Such as `PT427S`.
        iso: String,
    },
    List(Vec<Cell>),
    Struct(Vec<(String, Cell)>),
}

/// A batch row by row, with its times in `zone`.
pub fn rows_of(batch: &RecordBatch, zone: &str) -> Result<Vec<Vec<Cell>>> {
    let mut rows = vec![Vec::with_capacity(batch.num_columns()); batch.num_rows()];
    for column in batch.columns() {
        rows.iter_mut().zip(cells_of(column, zone)?).for_each(|(row, cell)| row.push(cell));
    }
    Ok(rows)
}

pub fn cells_of(array: &ArrayRef, zone: &str) -> Result<Vec<Cell>> {
    fn each<T>(values: impl IntoIterator<Item = Option<T>>, cell: impl Fn(T) -> Cell) -> Vec<Cell> {
        values.into_iter().map(|value| value.map_or(Cell::Null, &cell)).collect()
    }
    let spelling = Spelling::in_zone(zone)?;
    let as_type = |value_type: ValueType| convert(array, &value_type, &spelling, zone);
    let out_of_range = |count: i64| Cell::Text(format!("out of range ({count})"));
    Ok(match array.data_type() {
        DataType::Dictionary(_, values) => cells_of(&cast(array, values)?, zone)?,
        DataType::Boolean => each(array.as_boolean(), Cell::Boolean),
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), Cell::Float),
        DataType::Date32 | DataType::Date64 => {
            each(cast(array, &DataType::Date32)?.as_primitive::<Date32Type>(), |days| {
                NaiveDate::from_epoch_days(days).map_or_else(|| out_of_range(days.into()), Cell::Date)
            })
        }
        DataType::Time32(_) | DataType::Time64(_) => {
            each(as_type(ValueType::Time)?.as_primitive::<Time64NanosecondType>(), |ns| Cell::TimeOfDay { ns })
        }
        DataType::Timestamp(..) => {
            each(as_type(ValueType::Timestamp)?.as_primitive::<TimestampMicrosecondType>(), |us| {
                let local =
                    DateTime::from_timestamp_micros(us).map(|utc| utc.with_timezone(&spelling.zone).fixed_offset());
                local.map_or_else(|| out_of_range(us), Cell::Instant)
            })
        }
        DataType::Duration(unit) => {
            let unit_ns: i128 = match unit {
                TimeUnit::Second => 1_000_000_000,
                TimeUnit::Millisecond => 1_000_000,
                TimeUnit::Microsecond => 1000,
                TimeUnit::Nanosecond => 1,
            };
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
            let counts = cast(array, &DataType::Int64)?;
            let rows = counts.as_primitive::<Int64Type>().iter().enumerate().map(|(row, count)| Some((row, count?)));
            each(rows, |(row, count)| Cell::Duration {
                ns: i128::from(count) * unit_ns,
                iso: formatter.value(row).to_string(),
            })
        }
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            let lists = cast(array, &DataType::List(item.clone()))?;
            let cells = lists
                .as_list::<i32>()
                .iter()
                .map(|items| items.map_or(Ok(Cell::Null), |items| cells_of(&items, zone).map(Cell::List)));
            cells.collect::<Result<_>>()?
        }
        DataType::Struct(fields) => {
            let members =
                array.as_struct().columns().iter().map(|member| cells_of(member, zone)).collect::<Result<Vec<_>>>()?;
            let in_row = |row: usize| {
                fields.iter().zip(&members).map(|(field, cells)| (field.name().clone(), cells[row].clone())).collect()
            };
            each((0..array.len()).map(|row| array.is_valid(row).then_some(row)), |row| Cell::Struct(in_row(row)))
        }
        whole if whole.is_integer() && *whole != DataType::UInt64 => {
            each(as_type(ValueType::Integer)?.as_primitive::<Int64Type>(), Cell::Integer)
        }
        other => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
            let nulls = array.logical_nulls();
            let texts = (0..array.len()).map(|row| {
                nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| formatter.value(row).to_string())
            });
            each(texts, |text| match other {
                _ if other.is_floating() => text.parse().map_or(Cell::Text(text), Cell::Float),
                _ if other.is_numeric() => text.parse().map_or(Cell::Decimal(text), Cell::Integer),
                _ => Cell::Text(text),
            })
        }
    })
}

impl Cell {
    /// With full precision, and times as RFC 3339. NULL is empty.
    pub fn exact(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Float(value) if value.abs() >= 1e21 => format!("{value:e}"),
            Self::Float(value) => value.to_string(),
            Self::Decimal(text) | Self::Text(text) | Self::Duration { iso: text, .. } => text.clone(),
            Self::Date(date) => date.to_string(),
            Self::TimeOfDay { ns } => {
                let (seconds, fraction) = (ns / 1_000_000_000, format!(".{:09}", ns % 1_000_000_000));
                let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
                format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
            }
            Self::Instant(instant) => instant.to_rfc3339_opts(SecondsFormat::AutoSi, false),
            Self::List(_) | Self::Struct(_) => self.json(),
        }
    }

    pub fn json(&self) -> String {
        match self {
            Self::Null => "null".to_owned(),
            Self::Float(value) if value.is_finite() => Value::from(*value).to_string(),
            Self::Boolean(_) | Self::Integer(_) | Self::Decimal(_) => self.exact(),
            Self::List(items) => format!("[{}]", items.iter().map(Self::json).collect::<Vec<_>>().join(",")),
            Self::Struct(members) => json_object(members.iter().map(|(name, cell)| (name, cell))),
            _ => Value::from(self.exact()).to_string(),
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::Decimal(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// For a person, on one line: numbers with `decimals`, and no character that a terminal would obey.
    pub fn readable(&self, decimals: usize) -> String {
        match self {
            Self::Null => "NULL".to_owned(),
            Self::Float(value) if value.abs() >= 1e15 => format!("{value:.4e}"),
            // A small value must not pass for zero.
            Self::Float(value) if *value != 0.0 && value.abs() < 0.5 * 0.1f64.powi(decimals as i32) => {
                format!("{value:.1e}")
            }
            Self::Float(value) => format!("{:.decimals$}", value + 0.0),
            Self::Instant(instant) => instant.format("%Y-%m-%d %H:%M:%S%.f").to_string(),
            Self::Duration { ns, .. } => readable_duration(*ns),
            Self::List(items) => {
                let decimals = decimals_for(items);
                format!("[{}]", items.iter().map(|item| item.readable(decimals)).collect::<Vec<_>>().join(", "))
            }
            other => without_controls(&other.exact()),
        }
    }
}

/// Such as `7m 07s` or `2d 03h 00m 05s`. From a second on, it is cut to milliseconds.
fn readable_duration(ns: i128) -> String {
    let (sign, whole, fraction_ns) =
        (if ns < 0 { "-" } else { "" }, ns.abs() / 1_000_000_000, ns.abs() % 1_000_000_000);
    let fraction = if whole == 0 { format!(".{fraction_ns:09}") } else { format!(".{:03}", fraction_ns / 1_000_000) };
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    match (whole / 86_400, whole / 3600 % 24, whole / 60 % 60, whole % 60) {
        (0, 0, 0, seconds) => format!("{sign}{seconds}{fraction}s"),
        (0, 0, minutes, seconds) => format!("{sign}{minutes}m {seconds:02}{fraction}s"),
        (0, hours, minutes, seconds) => format!("{sign}{hours}h {minutes:02}m {seconds:02}{fraction}s"),
        (days, hours, minutes, seconds) => format!("{sign}{days}d {hours:02}h {minutes:02}m {seconds:02}{fraction}s"),
    }
}

pub fn json_object<'a>(members: impl Iterator<Item = (&'a String, &'a Cell)>) -> String {
    let members = members.map(|(name, cell)| format!("{}:{}", Value::from(name.as_str()), cell.json()));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

pub fn without_controls(text: &str) -> String {
    // These turn the direction of writing, and so could show the digits of the next column backwards.
    let turns = |next: char| matches!(next, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|next| if next.is_control() || turns(next) { next.escape_default().to_string() } else { next.to_string() })
        .collect()
}

/// The decimals for a column: no more than its values need, and about four digits of the largest.
pub fn decimals_for<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> usize {
    let values: Vec<f64> = cells.into_iter().filter_map(Cell::number).filter(|value| value.is_finite()).collect();
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let smallest =
        values.iter().filter(|value| **value != 0.0).fold(largest, |smallest, value| smallest.min(value.abs()));
    let digits_of = |value: f64, digits: f64| (digits - value.log10().floor()).clamp(2.0, 8.0) as usize;
    let most = digits_of(largest, 3.0).max(digits_of(smallest, 1.0).min(4));
    let suffices = |decimals: usize| {
        values
            .iter()
            .map(|value| value * 10f64.powi(decimals as i32))
            .all(|scaled| (scaled - scaled.round()).abs() <= scaled.abs() * 1e-12)
    };
    (0..most).find(|&decimals| suffices(decimals)).unwrap_or(most)
}
