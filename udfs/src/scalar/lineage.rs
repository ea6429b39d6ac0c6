//! The kernel that matches reads with writes. A window does the same, but spends microseconds on each row.

use std::sync::Arc;

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::lineage::{Sight, Touch, last_writes};
use datafusion::arrow::array::{ArrayRef, BooleanArray, Float64Array, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::error::Result;
use rayon::prelude::*;

use super::names::numbered;
use super::rows::{Rows, at, table_kernel};
use super::{Call, Function};

pub static FUNCTIONS: &[Function] = &[table_kernel!(
    "_last_writes(touches)",
    1,
    "writer VARCHAR, reader VARCHAR, gap_seconds DOUBLE, is_latest BOOLEAN",
    matched_rows
)];

fn matched_rows(call: &Call) -> Result<Vec<ArrayRef>> {
    let rows = Rows::given(&call.raw(0)?, 3 * size_of::<Touch>(), &call.statement())?;
    let (touches, ids) = rayon::join(|| touches(&rows), || rows.texts("task_id"));
    let (touches, ids) = (touches?, ids?);
    let sights = last_writes(&touches, |row| at(&ids, row as usize));
    let at_us = |row: u32| touches[row as usize].at_us;
    let gap = |sight: &Sight| at_us(sight.read).saturating_sub(at_us(sight.write)) as f64 / SECOND_US as f64;
    let gaps = Float64Array::from(sights.par_iter().map(gap).collect::<Vec<_>>());
    drop(touches);
    let ids_of = |row: fn(&Sight) -> u32| take(&ids, &UInt32Array::from_iter_values(sights.iter().map(row)), None);
    let (writers, readers) = rayon::join(|| ids_of(|sight| sight.write), || ids_of(|sight| sight.read));
    let are_latest = BooleanArray::from(sights.iter().map(|sight| sight.is_latest).collect::<Vec<_>>());
    Ok(vec![writers?, readers?, Arc::new(gaps), Arc::new(are_latest)])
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
