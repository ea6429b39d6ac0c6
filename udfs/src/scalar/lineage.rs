//! The kernel that matches reads with writes. A window does the same, but spends microseconds on each row.

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::lineage::{Touch, last_writes};
use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::error::Result;
use rayon::prelude::*;

use super::names::numbered;
use super::rows::{Rows, at, doubles, table_kernel};
use super::{Call, Function};

pub static FUNCTIONS: &[Function] =
    &[table_kernel!("_last_writes(touches)", 1, "writer VARCHAR, reader VARCHAR, gap_seconds DOUBLE", matched_rows)];

fn matched_rows(call: &Call) -> Result<Vec<ArrayRef>> {
    let rows = Rows::given(&call.raw(0)?, 3 * size_of::<Touch>(), &call.statement())?;
    let touches = touches(&rows)?;
    let ids = rows.texts("task_id")?;
    let pairs = last_writes(&touches, |row| at(&ids, row as usize));
    let at_us = |row: u32| touches[row as usize].at_us;
    let gaps =
        doubles(pairs.iter().map(|&(write, read)| at_us(read).saturating_sub(at_us(write)) as f64 / SECOND_US as f64));
    drop(touches);
    let (writers, readers): (Vec<u32>, Vec<u32>) = pairs.into_iter().unzip();
    Ok(vec![take(&ids, &UInt32Array::from(writers), None)?, take(&ids, &UInt32Array::from(readers), None)?, gaps])
}

fn touches(rows: &Rows) -> Result<Vec<Touch>> {
    let (things, numbers) = rayon::join(|| numbered(rows, "thing"), || rows.cells::<Int64Type, 2>(["at", "is_write"]));
    let (things, [times, writes]) = (things?, numbers?);
    let touch = |row: usize| Touch {
        thing: things[row].unwrap_or(u32::MAX),
        at_us: times.at(row).unwrap_or_default(),
        is_write: writes.at(row) == Some(1),
    };
    Ok((0..rows.count()).into_par_iter().map(touch).collect())
}
