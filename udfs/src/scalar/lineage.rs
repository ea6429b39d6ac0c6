//! The kernel that matches reads with writes. A window does the same, but spends microseconds on each row.

use std::sync::Arc;

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::lineage::{Touch, last_writes};
use datafusion::arrow::array::{ArrayRef, Float64Array, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::error::Result;
use rayon::prelude::*;

use super::names::numbered;
use super::rows::{Rows, at, table_kernel};
use super::{Call, Function};

pub static FUNCTIONS: &[Function] =
    &[table_kernel!("_last_writes(touches)", 1, "writer VARCHAR, reader VARCHAR, gap_seconds DOUBLE", matched_rows)];

fn matched_rows(call: &Call) -> Result<Vec<ArrayRef>> {
    let rows = Rows::given(&call.raw(0)?, 3 * size_of::<Touch>(), &call.statement())?;
    let (touches, ids) = rayon::join(|| touches(&rows), || rows.texts("task_id"));
    let (touches, ids) = (touches?, ids?);
    let pairs = last_writes(&touches, |row| at(&ids, row as usize));
    let at_us = |row: u32| touches[row as usize].at_us;
    let gap = |&(write, read): &(u32, u32)| at_us(read).saturating_sub(at_us(write)) as f64 / SECOND_US as f64;
    let gaps = Float64Array::from(pairs.par_iter().map(gap).collect::<Vec<_>>());
    drop(touches);
    let (writers, readers): (Vec<u32>, Vec<u32>) = pairs.into_par_iter().unzip();
    let ids_of = |rows: Vec<u32>| take(&ids, &UInt32Array::from(rows), None);
    let (writers, readers) = rayon::join(|| ids_of(writers), || ids_of(readers));
    Ok(vec![writers?, readers?, Arc::new(gaps)])
}

fn touches(rows: &Rows) -> Result<Vec<Touch>> {
    let (things, numbers) = rayon::join(|| numbered(rows, "thing"), || rows.cells::<Int64Type, 2>(["at", "is_write"]));
    let (things, [times, writes]) = (things?, numbers?);
    let touch = |row: usize| Touch {
        thing: things[row].map_or(0, |thing| thing + 1),
        at_us: times.at(row).unwrap_or_default(),
        is_write: writes.at(row) == Some(1),
    };
    Ok((0..rows.count()).into_par_iter().map(touch).collect())
}
