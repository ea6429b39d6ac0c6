//! Runs the stream that `simulate_streaming` packs.

use capsql_kernels::dispatch::{to_microseconds, to_seconds};
use capsql_kernels::executors::{Batch, Cluster, NEVER, Scaling, Settings, Stream};
use datafusion::arrow::array::ArrayRef;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::{Call, Row, refused};
use crate::scalar::rows::{Rows, at, doubles, integers};

pub fn batches(call: &Call, model: &Rows) -> Result<Vec<ArrayRef>> {
    let row = Row(model, 0);
    let duration_us = |name: &str| row.duration_us(name).map(Option::unwrap_or_default);
    let stream = Stream {
        rates: rates(&model.table("rates")?)?,
        duration_us: duration_us("duration_seconds")?,
        batch_interval_us: duration_us("batch_seconds")?,
        batch_overhead_us: duration_us("overhead_seconds")?,
        tasks_per_batch: row.count("tasks_per_batch")?.unwrap_or_default(),
        seconds_per_record: row.number("seconds_per_record")?.unwrap_or_default(),
    };
    let (up_ratio, down_ratio) = (row.number("up_ratio")?, row.number("down_ratio")?);
    let scaling = row.duration_us("scaling_seconds")?.map(|interval_us| Scaling {
        interval_us,
        up_ratio: up_ratio.unwrap_or(f64::INFINITY),
        down_ratio: down_ratio.unwrap_or(f64::NEG_INFINITY),
    });
    let mut settings = row.settings(Settings::with_slots(row.slots()?))?;
    if scaling.is_some() {
        settings.idle_timeout_us = NEVER;
    }
    // The stream begins when its first executors are there.
    let cluster = Cluster { first_arrival_us: 0, ..row.cluster()? };
    let batches = stream.simulate(&settings, scaling, &cluster, call.statement().cancelled()).map_err(refused)?;
    let figures = |figure: fn(&Batch) -> f64| doubles(batches.iter().map(figure));
    Ok(vec![
        figures(|batch| to_seconds(batch.at_us)),
        figures(|batch| batch.records),
        integers(batches.iter().map(|batch| i64::from(batch.executors))),
        figures(|batch| to_seconds(batch.start_us - batch.at_us)),
        figures(|batch| to_seconds(batch.end_us - batch.start_us)),
        figures(|batch| to_seconds(batch.end_us - batch.at_us)),
        figures(|batch| batch.executor_seconds),
    ])
}

fn rates(rows: &Rows) -> Result<Vec<(i64, f64)>> {
    let (times, amounts) = (rows.doubles("from_seconds")?, rows.doubles("records_per_second")?);
    let mut rates = Vec::new();
    for row in 0..rows.count() {
        match (at(&times, row), at(&amounts, row)) {
            (Some(seconds), Some(rate)) if seconds >= 0.0 && rate >= 0.0 && rate.is_finite() => {
                rates.push((to_microseconds(seconds), rate));
            }
            _ => return exec_err!("each of the rates needs a from_seconds and a records_per_second of 0 or more"),
        }
    }
    rates.sort_by_key(|rate| rate.0);
    match rates.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => exec_err!("two rates start at {} seconds. Keep one", to_seconds(pair[0].0)),
        None if rates.is_empty() => exec_err!("there are no rates. Give rows of from_seconds and records_per_second"),
        None => Ok(rates),
    }
}
