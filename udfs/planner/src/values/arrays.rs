//! Converts whole columns.

use std::sync::Arc;

use capsql_kernels::calendar::{Tabled, Zone};
use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Date32Array, IntervalMonthDayNanoArray, ListArray,
    PrimitiveArray, StringViewArray, Time64NanosecondArray, TimestampMicrosecondArray,
};
use datafusion::arrow::buffer::{BooleanBuffer, OffsetBuffer};
use datafusion::arrow::compute::kernels::cast_utils::Parser;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Field, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;

use super::{Fault, Spelling, ValueType, numbers, times};

/// Converts a column of any type. `zone` labels a resulting timestamp; `spelling` says how to read.
pub fn convert(array: &ArrayRef, target: &ValueType, spelling: &Spelling, zone: &str) -> Result<ArrayRef> {
    let cast = |to: &DataType| cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() });
    let target_type = target.arrow(zone);
    if *array.data_type() == target_type || target.is_plain_cast_from(array.data_type()) {
        return Ok(cast(&target_type)?);
    }
    Ok(match (target, array.data_type()) {
        (ValueType::Timestamp, DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64) => {
            let walls = cast(&DataType::Timestamp(TimeUnit::Microsecond, None))?;
            let walls = walls.as_primitive::<TimestampMicrosecondType>();
            let own_zone = Tabled::around(&spelling.zone, walls.values());
            let instants: TimestampMicrosecondArray = walls.unary(|wall_us| own_zone.instant_us(wall_us));
            Arc::new(instants.with_timezone(zone))
        }
        (ValueType::Date, DataType::Timestamp(..) | DataType::Date64) => {
            let instants = convert(array, &ValueType::Timestamp, spelling, zone)?;
            let instants = instants.as_primitive::<TimestampMicrosecondType>();
            let own_zone = Tabled::around(&spelling.zone, instants.values());
            Arc::new(instants.unary::<_, Date32Type>(|instant_us| own_zone.day(instant_us) as i32))
        }
        (
            ValueType::List(item),
            DataType::List(field) | DataType::LargeList(field) | DataType::FixedSizeList(field, _),
        ) => {
            let lists = cast(&DataType::List(Arc::clone(field)))?;
            let lists = lists.as_list::<i32>();
            let items = convert(lists.values(), item, spelling, zone)?;
            list_of(items, lists.offsets().clone(), lists)
        }
        (ValueType::Text, source) if source.is_nested() => as_json(array)?,
        (ValueType::Text, _) => cast(&target_type)?,
        (_, source) if source.is_nested() => return exec_err!("a value of type {source} is not a {target}"),
        _ => {
            let texts = cast(&DataType::Utf8View)?;
            let texts: Vec<Option<&str>> = texts.as_string_view().iter().collect();
            from_texts(&texts, target, spelling, zone, &mut |row, fault| {
                Err(exec_datafusion_err!("'{}' {fault}", texts[row].unwrap_or_default()))
            })?
        }
    })
}

/// Lists, structs and maps as JSON text.
pub fn as_json(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let (field, options) = (Arc::new(Field::new("", array.data_type().clone(), true)), EncoderOptions::default());
    let mut encoder = make_encoder(&field, array, &options)?;
    let mut text = |row: usize| {
        let mut bytes = Vec::new();
        encoder.encode(row, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    Ok(Arc::new((0..array.len()).map(|row| array.is_valid(row).then(|| text(row))).collect::<StringViewArray>()))
}

/// Reads texts as values. One that can't be read goes to `on_fault`, and becomes NULL if that allows it.
pub fn from_texts<E>(
    texts: &[Option<&str>],
    target: &ValueType,
    spelling: &Spelling,
    zone: &str,
    on_fault: &mut dyn FnMut(usize, Fault) -> Result<(), E>,
) -> Result<ArrayRef, E> {
    let mut column = Texts { texts, on_fault };
    let mark = spelling.decimal_mark;
    Ok(match target {
        ValueType::Text => Arc::new(texts.iter().copied().collect::<StringViewArray>()),
        ValueType::Integer => Arc::new(match all_plain::<Int64Type>(texts, |_| true) {
            Some(numbers) => numbers,
            None => column.read(|text| numbers::integer(text, mark))?.into(),
        }),
        ValueType::Double => {
            Arc::new(match all_plain::<Float64Type>(texts, |value| mark.takes_a_point() && value.is_finite()) {
                Some(numbers) => numbers,
                None => column.read(|text| numbers::double(text, mark))?.into(),
            })
        }
        ValueType::Boolean => Arc::new(BooleanArray::from(column.read(boolean)?)),
        ValueType::Date => Arc::new(Date32Array::from(
            column.read(|text| Ok(spelling.zone.day(times::instant_us(text, spelling)?) as i32))?,
        )),
        ValueType::Time => {
            Arc::new(Time64NanosecondArray::from(column.read(|text| Ok(times::time_of_day_us(text)? * 1000))?))
        }
        ValueType::Timestamp => {
            let instants_us = match plain_instants_us(texts, spelling) {
                Some(instants_us) => instants_us,
                None => column.read(|text| times::instant_us(text, spelling))?,
            };
            Arc::new(TimestampMicrosecondArray::from(instants_us).with_timezone(zone))
        }
        ValueType::Interval => Arc::new(IntervalMonthDayNanoArray::from(column.read(times::interval)?)),
        ValueType::List(item) => {
            let lists: Vec<Vec<&str>> = texts.iter().map(|text| split_list(text.unwrap_or_default())).collect();
            let offsets = OffsetBuffer::<i32>::from_lengths(lists.iter().map(Vec::len));
            let items: Vec<Option<&str>> = lists.into_iter().flatten().map(Some).collect();
            let row_of = |item: usize| offsets.partition_point(|&offset| offset as usize <= item) - 1;
            let items =
                from_texts(&items, item, spelling, zone, &mut |item, fault| (column.on_fault)(row_of(item), fault))?;
            list_of(items, offsets, &texts.iter().copied().collect::<StringViewArray>())
        }
    })
}

/// A fast path: if all texts are plain numbers, the engine's parser reads them.
fn all_plain<T: ArrowPrimitiveType + Parser>(
    texts: &[Option<&str>],
    is_right: impl Fn(T::Native) -> bool,
) -> Option<PrimitiveArray<T>> {
    let mut values = Vec::with_capacity(texts.len());
    for text in texts {
        values.push(text.map_or(Some(T::default_value()), T::parse).filter(|value| is_right(*value))?);
    }
    let is_valid = BooleanBuffer::collect_bool(texts.len(), |row| texts[row].is_some());
    Some(PrimitiveArray::new(values.into(), Some(is_valid.into())))
}

/// If all are spelt the usual way, the zone is asked once for each day and not for each time.
fn plain_instants_us(texts: &[Option<&str>], spelling: &Spelling) -> Option<Vec<Option<i64>>> {
    let wall_us =
        |text: &Option<&str>| text.map_or(Some(0), times::plain_iso_us).filter(|_| spelling.date_format.is_none());
    let walls_us: Vec<i64> = texts.iter().map(wall_us).collect::<Option<_>>()?;
    let zone = Tabled::around(&spelling.zone, &walls_us);
    Some(texts.iter().zip(walls_us).map(|(text, wall_us)| text.map(|_| zone.instant_us(wall_us))).collect())
}

struct Texts<'a, E> {
    texts: &'a [Option<&'a str>],
    on_fault: &'a mut dyn FnMut(usize, Fault) -> Result<(), E>,
}

impl<E> Texts<'_, E> {
    fn read<T>(&mut self, parse: impl Fn(&str) -> Result<T, Fault>) -> Result<Vec<Option<T>>, E> {
        let mut values = Vec::with_capacity(self.texts.len());
        for (row, text) in self.texts.iter().enumerate() {
            values.push(match text.map(|text| parse(text.trim())).transpose() {
                Ok(value) => value,
                Err(fault) => (self.on_fault)(row, fault).map(|()| None)?,
            });
        }
        Ok(values)
    }
}

fn boolean(text: &str) -> Result<bool, Fault> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" | "1.0" | "是" => Ok(true),
        "false" | "f" | "no" | "n" | "0" | "0.0" | "否" => Ok(false),
        _ => Err(Fault::Not("true or false")),
    }
}

/// `a, b`, `[a, b]` or `['a', 'b']`.
pub(crate) fn split_list(text: &str) -> Vec<&str> {
    let text = text.trim();
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    inner.split(',').map(|item| item.trim().trim_matches(['\'', '"'])).filter(|item| !item.is_empty()).collect()
}

fn list_of(items: ArrayRef, offsets: OffsetBuffer<i32>, nulls_from: &dyn Array) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Arc::new(ListArray::new(field, offsets, items, nulls_from.nulls().cloned()))
}
