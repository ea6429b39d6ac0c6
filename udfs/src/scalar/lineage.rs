//! The kernel that matches reads with writes. A window does the same, but spends microseconds on each row.

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::lineage::{Touch, last_writes};
use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::common::HashMap;
use datafusion::error::Result;

use super::rows::{Rows, at, doubles, number, table_kernel};
use super::{Call, Function};

pub static FUNCTIONS: &[Function] =
    &[table_kernel!("_last_writes(touches)", 1, "writer VARCHAR, reader VARCHAR, gap_seconds DOUBLE", matched_rows)];

fn matched_rows(call: &Call) -> Result<Vec<ArrayRef>> {
    let rows = Rows::listed(&call.raw(0)?, 0)?;
    let (things, times, ids) = (rows.texts("thing")?, rows.integers("at")?, rows.texts("task_id")?);
    let (writes, mut numbers) = (rows.integers("is_write")?, HashMap::new());
    let touch = |row: usize| {
        let thing = number(&mut numbers, at(&things, row));
        Touch { thing, at_us: times.value(row), is_write: writes.value(row) == 1 }
    };
    let touches: Vec<Touch> = (0..rows.count()).map(touch).collect();
    let pairs = last_writes(&touches, |row| at(&ids, row as usize));
    let (writers, readers): (Vec<u32>, Vec<u32>) = pairs.iter().copied().unzip();
    let gap_us = |&(write, read): &(u32, u32)| times.value(read as usize).saturating_sub(times.value(write as usize));
    Ok(vec![
        take(&ids, &UInt32Array::from(writers), None)?,
        take(&ids, &UInt32Array::from(readers), None)?,
        doubles(pairs.iter().map(|pair| gap_us(pair) as f64 / SECOND_US as f64)),
    ])
}
