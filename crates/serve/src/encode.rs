//! Results in PostgreSQL's types, as text or binary.
//!
//! The values are those that the command line prints. The protocol library's own encoder would drop
//! the minutes of an offset such as India's, and so move each time.

use bytes::{BufMut, BytesMut};
use capsql_core::output::{Cell, cells_of};
use chrono::{DateTime, FixedOffset};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use pgwire::messages::data::{DataRow, FORMAT_CODE_BINARY, FieldDescription, RowDescription};
use pgwire::messages::{Message, PgWireBackendMessage as Reply};
use tokio_postgres::types::{Kind, ToSql, Type};

use super::refusal::{Outcome, refusal, refuse};

/// Every type that is sent: itself, its array, its name in SQL, and its bytes where those are fixed.
pub const TYPES: [(Type, Type, &str, i16); 14] = [
    (Type::BOOL, Type::BOOL_ARRAY, "boolean", 1),
    (Type::INT2, Type::INT2_ARRAY, "smallint", 2),
    (Type::INT4, Type::INT4_ARRAY, "integer", 4),
    (Type::INT8, Type::INT8_ARRAY, "bigint", 8),
    (Type::FLOAT4, Type::FLOAT4_ARRAY, "real", 4),
    (Type::FLOAT8, Type::FLOAT8_ARRAY, "double precision", 8),
    (Type::NUMERIC, Type::NUMERIC_ARRAY, "numeric", -1),
    (Type::TEXT, Type::TEXT_ARRAY, "text", -1),
    (Type::BYTEA, Type::BYTEA_ARRAY, "bytea", -1),
    (Type::DATE, Type::DATE_ARRAY, "date", 4),
    (Type::TIME, Type::TIME_ARRAY, "time without time zone", 8),
    (Type::TIMESTAMPTZ, Type::TIMESTAMPTZ_ARRAY, "timestamp with time zone", 8),
    (Type::INTERVAL, Type::INTERVAL_ARRAY, "interval", 16),
    (Type::JSON, Type::JSON_ARRAY, "json", -1),
];

/// The sign of a negative binary `numeric`.
pub const NEGATIVE: u16 = 0x4000;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
    pub wire_type: Type,
}

/// The protocol's codes for text and binary: none for all text, one for all, or one each.
#[derive(Clone, Default)]
pub struct Formats(pub Vec<i16>);

impl Formats {
    pub fn is_binary(&self, place: usize) -> bool {
        self.0.get(place).or(self.0.first()) == Some(&FORMAT_CODE_BINARY)
    }
}

pub fn wire_type(data_type: &DataType) -> Type {
    use DataType as Arrow;
    match data_type {
        Arrow::Dictionary(_, values) => wire_type(values),
        Arrow::Boolean => Type::BOOL,
        Arrow::Int8 | Arrow::UInt8 | Arrow::Int16 => Type::INT2,
        Arrow::UInt16 | Arrow::Int32 => Type::INT4,
        // The engine's row numbers and lengths are unsigned, where a client expects a bigint.
        Arrow::UInt32 | Arrow::Int64 | Arrow::UInt64 => Type::INT8,
        Arrow::Float16 | Arrow::Float32 => Type::FLOAT4,
        Arrow::Float64 => Type::FLOAT8,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => Type::BYTEA,
        Arrow::Date32 | Arrow::Date64 => Type::DATE,
        Arrow::Time32(_) | Arrow::Time64(_) => Type::TIME,
        Arrow::Timestamp(..) => Type::TIMESTAMPTZ,
        Arrow::Interval(_) | Arrow::Duration(_) => Type::INTERVAL,
        Arrow::Struct(_) => Type::JSON,
        Arrow::List(item) | Arrow::LargeList(item) | Arrow::FixedSizeList(item, _) => {
            // PostgreSQL's arrays of arrays can't be ragged.
            array_of(&wire_type(item.data_type())).unwrap_or(Type::JSON)
        }
        other if other.is_numeric() => Type::NUMERIC,
        _ => Type::TEXT,
    }
}

pub fn array_of(item: &Type) -> Option<Type> {
    TYPES.into_iter().find(|(known, ..)| known == item && *item != Type::JSON).map(|(_, array, ..)| array)
}

pub fn fixed_bytes(wire_type: &Type) -> i16 {
    TYPES.into_iter().find(|(known, ..)| known == wire_type).map_or(-1, |(.., bytes)| bytes)
}

pub fn describe(columns: &[Column], formats: &Formats) -> Reply {
    let fields = columns.iter().enumerate().map(|(place, Column { name, wire_type, .. })| {
        let format = formats.is_binary(place).into();
        FieldDescription::new(name.replace('\0', ""), 0, 0, wire_type.oid(), fixed_bytes(wire_type), -1, format)
    });
    Reply::RowDescription(RowDescription::new(fields.collect()))
}

/// A `DataRow` message for each row.
pub fn rows(batch: &RecordBatch, columns: &[Column], formats: &Formats, zone: &str) -> Outcome<BytesMut> {
    let mut rows = vec![BytesMut::new(); batch.num_rows()];
    for (place, (array, column)) in batch.columns().iter().zip(columns).enumerate() {
        for (row, value) in rows.iter_mut().zip(column_values(array, column, formats.is_binary(place), zone)?) {
            put_value(row, value);
        }
    }
    let mut messages = BytesMut::new();
    rows.into_iter().try_for_each(|row| DataRow::new(row, columns.len() as i16).encode(&mut messages))?;
    Ok(messages)
}

/// Each row's value in the type that the client was told, or None for NULL.
pub fn column_values(array: &ArrayRef, column: &Column, is_binary: bool, zone: &str) -> Outcome<Vec<Option<Vec<u8>>>> {
    let is_as_described = wire_type(array.data_type()) == column.wire_type;
    let array = if is_as_described { array.clone() } else { cast(array, &column.data_type)? };
    values(&array, &column.wire_type, is_binary, zone)
}

fn cast(array: &ArrayRef, to: &DataType) -> Outcome<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

pub fn put_value(out: &mut impl BufMut, value: Option<Vec<u8>>) {
    out.put_i32(value.as_ref().map_or(-1, |bytes| bytes.len() as i32));
    out.put_slice(&value.unwrap_or_default());
}

fn values(array: &ArrayRef, wire_type: &Type, is_binary: bool, zone: &str) -> Outcome<Vec<Option<Vec<u8>>>> {
    match (array.data_type(), wire_type.kind()) {
        (DataType::Dictionary(_, plain), _) => values(&cast(array, plain)?, wire_type, is_binary, zone),
        (DataType::List(field) | DataType::LargeList(field) | DataType::FixedSizeList(field, _), Kind::Array(item)) => {
            let list = |items: ArrayRef| {
                let items = values(&items, item, is_binary, zone);
                items.map(|items| if is_binary { binary_list(items, item) } else { text_list(items) })
            };
            let lists = cast(array, &DataType::List(field.clone()))?;
            lists.as_list::<i32>().iter().map(|items| items.map(list).transpose()).collect()
        }
        _ if *wire_type == Type::INTERVAL => {
            let lengths = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
            let lengths = lengths.as_primitive::<IntervalMonthDayNanoType>().iter();
            Ok(lengths.map(|length| Some(interval(length?, is_binary))).collect())
        }
        _ if *wire_type == Type::BYTEA => {
            let hex = |bytes: &[u8]| bytes.iter().fold("\\x".to_owned(), |text, byte| text + &format!("{byte:02x}"));
            let encoded = |bytes: &[u8]| if is_binary { bytes.to_vec() } else { hex(bytes).into_bytes() };
            Ok(cast(array, &DataType::Binary)?.as_binary::<i32>().iter().map(|bytes| bytes.map(encoded)).collect())
        }
        _ => {
            let encoded = |cell: Cell| match cell {
                Cell::Null => Ok(None),
                cell if is_binary => binary(cell, wire_type).map(Some),
                cell => Ok(Some(text(cell).into_bytes())),
            };
            cells_of(array, zone)?.into_iter().map(encoded).collect()
        }
    }
}

fn text(cell: Cell) -> String {
    match cell {
        Cell::Boolean(value) => if value { "t" } else { "f" }.to_owned(),
        Cell::Float(value) if value.is_infinite() => if value > 0.0 { "Infinity" } else { "-Infinity" }.to_owned(),
        Cell::Instant(instant) => instant_text(instant),
        Cell::Text(text) => text,
        other => other.exact(),
    }
}

fn instant_text(instant: DateTime<FixedOffset>) -> String {
    let offset = instant.format("%::z").to_string();
    let (hours, rest) = offset.split_at(3);
    let fraction = fraction(instant.timestamp_subsec_micros().into());
    format!("{}{fraction}{hours}{}", instant.format("%Y-%m-%d %H:%M:%S"), rest.trim_end_matches(":00"))
}

fn fraction(us: u64) -> String {
    format!(".{us:06}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn binary(cell: Cell, wire_type: &Type) -> Outcome<Vec<u8>> {
    let written = |value: &dyn ToSql| {
        let mut out = BytesMut::new();
        let outcome = value.to_sql_checked(wire_type, &mut out);
        outcome.map(|_| out.to_vec()).map_err(|error| refusal!(NUMERIC_VALUE_OUT_OF_RANGE, "{error}"))
    };
    match (cell, wire_type) {
        (cell, &Type::TEXT | &Type::JSON) => Ok(text(cell).into_bytes()),
        (cell, &Type::NUMERIC) => Ok(numeric(&cell.exact())),
        (Cell::Boolean(value), _) => written(&value),
        (Cell::Integer(value), &Type::INT2) => written(&(value as i16)),
        (Cell::Integer(value), &Type::INT4) => written(&(value as i32)),
        (Cell::Integer(value), _) => written(&value),
        (Cell::Float(value), &Type::FLOAT4) => written(&(value as f32)),
        (Cell::Float(value), _) => written(&value),
        (Cell::Date(date), _) => written(&date),
        (Cell::Instant(instant), _) => written(&instant),
        (Cell::TimeOfDay { ns }, _) => Ok((ns / 1000).to_be_bytes().to_vec()),
        (other, _) => refuse!(NUMERIC_VALUE_OUT_OF_RANGE, "{} is no {wire_type}. Cast it to VARCHAR", other.exact()),
    }
}

/// Groups of four digits, after their count, the first one's power, the sign and the number of decimals.
fn numeric(decimal: &str) -> Vec<u8> {
    let unsigned = decimal.trim_start_matches('-');
    let (whole, decimals) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (before, after) = (whole.len().next_multiple_of(4), decimals.len().next_multiple_of(4));
    let digits = format!("{whole:0>before$}{decimals:0<after$}");
    let group = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit & 0xf));
    let sign = if decimal.starts_with('-') { NEGATIVE } else { 0 };
    let head = [(digits.len() / 4) as u16, ((before / 4) as u16).wrapping_sub(1), sign, decimals.len() as u16];
    head.into_iter().chain(digits.as_bytes().chunks(4).map(group)).flat_map(u16::to_be_bytes).collect()
}

fn interval(length: IntervalMonthDayNano, is_binary: bool) -> Vec<u8> {
    let us = length.nanoseconds / 1000;
    if is_binary {
        return [&us.to_be_bytes()[..], &length.days.to_be_bytes(), &length.months.to_be_bytes()].concat();
    }
    let counts = [(length.months, "mon"), (length.days, "day")].into_iter().filter(|(count, _)| *count != 0);
    let mut parts: Vec<String> =
        counts.map(|(count, unit)| format!("{count} {unit}{}", if count == 1 { "" } else { "s" })).collect();
    if us != 0 || parts.is_empty() {
        let (sign, seconds) = (if us < 0 { "-" } else { "" }, us.unsigned_abs() / 1_000_000);
        let fraction = fraction(us.unsigned_abs() % 1_000_000);
        parts.push(format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    parts.join(" ").into_bytes()
}

fn text_list(items: Vec<Option<Vec<u8>>>) -> Vec<u8> {
    let spelt = |item: Vec<u8>| {
        let text = String::from_utf8_lossy(&item);
        let is_plain = !text.is_empty()
            && !text.eq_ignore_ascii_case("null")
            && !text.contains(|sign: char| sign.is_whitespace() || "{},\"\\".contains(sign));
        if is_plain { text.into_owned() } else { format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")) }
    };
    let items: Vec<String> = items.into_iter().map(|item| item.map_or_else(|| "NULL".to_owned(), spelt)).collect();
    format!("{{{}}}", items.join(",")).into_bytes()
}

fn binary_list(items: Vec<Option<Vec<u8>>>, item_type: &Type) -> Vec<u8> {
    // The dimensions, whether any item is NULL and the items' type; then the one dimension's length and first index.
    let head = [u32::from(!items.is_empty()), items.contains(&None).into(), item_type.oid(), items.len() as u32, 1];
    let head = &head[..if items.is_empty() { 3 } else { 5 }];
    let mut out: Vec<u8> = head.iter().flat_map(|number| number.to_be_bytes()).collect();
    items.into_iter().for_each(|item| put_value(&mut out, item));
    out
}
