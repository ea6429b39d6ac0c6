//! Holds to the memory limit the engine's functions that build a value of any size they are told.
//! The engine counts none of them, so a mistyped `generate_series` would end the server.

use std::sync::Arc;

use capsql_planner::Wrapped;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::logical_expr::ColumnarValue;
use datafusion::prelude::SessionContext;

const FUNCTIONS: [&str; 7] = ["array_repeat", "array_resize", "generate_series", "lpad", "range", "repeat", "rpad"];
const ITEM_BYTES: f64 = 8.0;
const DAY_US: f64 = 86_400e6;

pub fn count_large_values(context: &SessionContext) {
    let state = context.state();
    for inner in FUNCTIONS.into_iter().filter_map(|name| state.scalar_functions().get(name)) {
        let pool = Arc::clone(&state.runtime_env().memory_pool);
        let counted = Wrapped::new(inner, move |inner, call| {
            let reservation = MemoryConsumer::new(inner.name()).register(&pool);
            // Arguments that can't be measured are the function's to refuse.
            let bytes = result_bytes(inner.name(), &call.args).unwrap_or_default();
            // The pool's own sums must not overflow.
            reservation.try_grow((bytes as usize).min(usize::MAX / 4))?;
            inner.invoke_with_args(call)
        });
        context.register_udf(counted.into());
    }
}

/// Roughly, over all rows.
fn result_bytes(function: &str, arguments: &[ColumnarValue]) -> Result<f64> {
    let arrays = ColumnarValue::values_to_arrays(arguments)?;
    let sizes: Vec<f64> = match (function, &arrays[..]) {
        ("range" | "generate_series", _) => {
            let columns = arrays.iter().map(numbers).collect::<Result<Vec<_>>>()?;
            let items = |row: usize| match &columns[..] {
                [stop] => stop[row],
                [start, stop] => stop[row] - start[row],
                [start, stop, step] => (stop[row] - start[row]) / step[row],
                _ => 0.0,
            };
            (0..columns.first().map_or(0, Vec::len)).map(|row| items(row) * ITEM_BYTES).collect()
        }
        ("repeat", [text, times]) => {
            numbers(&length(text)?)?.into_iter().zip(numbers(times)?).map(|(bytes, times)| bytes * times).collect()
        }
        ("lpad" | "rpad", [_, width, ..]) => numbers(width)?,
        (_, [_, items, ..]) => numbers(items)?.into_iter().map(|items| items * ITEM_BYTES).collect(),
        _ => Vec::new(),
    };
    Ok(sizes.into_iter().filter(|bytes| bytes.is_finite() && *bytes > 0.0).sum())
}

/// Times and durations are in microseconds, and NULL is NaN.
fn numbers(array: &ArrayRef) -> Result<Vec<f64>> {
    if let Some(lengths) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let us = lengths.iter().map(|length| {
            let length = length?;
            Some((f64::from(length.months) * 30.0 + f64::from(length.days)) * DAY_US + length.nanoseconds as f64 / 1e3)
        });
        return Ok(us.map(|us| us.unwrap_or(f64::NAN)).collect());
    }
    let plain = if array.data_type().is_temporal() {
        cast(&cast(array, &DataType::Timestamp(TimeUnit::Microsecond, None))?, &DataType::Int64)?
    } else {
        Arc::clone(array)
    };
    let numbers = cast(&plain, &DataType::Float64)?;
    Ok(numbers.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::NAN)).collect())
}
