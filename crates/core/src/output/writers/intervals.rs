//! Parquet has no type for the engine's intervals, so they are written as durations.

use std::sync::Arc;

use capsql_kernels::calendar::DAY_US;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{
    DataType, DurationMicrosecondType, FieldRef, IntervalMonthDayNanoType, IntervalUnit, Schema, SchemaRef, TimeUnit,
};

use crate::error::{Result, failure};

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

pub fn schema_for_parquet(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| match *field.data_type() == INTERVAL {
        true => Arc::new(field.as_ref().clone().with_data_type(DataType::Duration(TimeUnit::Microsecond))),
        false => Arc::clone(field),
    });
    Arc::new(Schema::new_with_metadata(fields.collect::<Vec<FieldRef>>(), schema.metadata().clone()))
}

pub fn batch_for_parquet(batch: &RecordBatch) -> Result<RecordBatch> {
    let schema = batch.schema();
    if schema.fields().iter().all(|field| *field.data_type() != INTERVAL) {
        return Ok(batch.clone());
    }
    let columns = batch.columns().iter().zip(schema.fields().iter()).map(|(column, field)| {
        if *field.data_type() == INTERVAL { durations(column, field.name()) } else { Ok(Arc::clone(column)) }
    });
    Ok(RecordBatch::try_new(schema_for_parquet(&schema), columns.collect::<Result<Vec<_>>>()?)?)
}

/// A day is 24 hours, as in `to_seconds`.
fn durations(column: &ArrayRef, name: &str) -> Result<ArrayRef> {
    let intervals = column.as_primitive::<IntervalMonthDayNanoType>();
    let durations = intervals.try_unary::<_, DurationMicrosecondType, _>(|interval| {
        let days_us = i64::from(interval.days).checked_mul(DAY_US).filter(|_| interval.months == 0);
        days_us.and_then(|days_us| days_us.checked_add(interval.nanoseconds / 1000)).ok_or_else(|| {
            failure!(
                "the column {name} has an interval of months or years, which have no fixed length. Cast it to VARCHAR"
            )
        })
    })?;
    Ok(Arc::new(durations))
}
