//! Finds once where the duplicate tasks lie, so that no statement need read an id to leave them out.

use std::sync::Arc;

use capsql_kernels::contest::{Contest, Entry, Losers};
use datafusion::arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type, TimestampMicrosecondType};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlan, Volatility, create_udf, ident, lit};
use futures::TryStreamExt;

use super::id_hash::WIDE_ID_HASH;
use super::ids::Room;
use super::scratch::Scratch;
use crate::error::{At, Result};
use crate::sources::parquet_files::PLACE;
use crate::sources::scan::filtered;

/// By the number of the file. They take a bit for each row.
pub struct LostRows(Arc<[Losers]>);

impl LostRows {
    /// Takes every row of the tasks that have several, with its place.
    pub async fn among(repeated: LogicalPlan, files: usize, scratch: &Scratch) -> Result<Self> {
        let id = WIDE_ID_HASH.call(vec![ident("task_id")]);
        let others = ["end_time", "start_time", "cpu_seconds"].into_iter().chain(PLACE).map(ident);
        let mut batches = scratch.frame(repeated).select([id].into_iter().chain(others))?.execute_stream().await?;
        let (mut contest, room) = (Contest::default(), Room::new(scratch));
        while let Some(batch) = batches.try_next().await? {
            entries(&batch).for_each(|entry| contest.add(entry));
            room.fit(&mut contest.bins)?;
        }
        Ok(Self(contest.into_losers(files).at("the spilled ids of the tasks (see TMPDIR)")?.into()))
    }

    /// True of a row that lost.
    pub fn condition(&self) -> Expr {
        let losers = Arc::clone(&self.0);
        let body = move |place: &[ColumnarValue]| {
            let place = ColumnarValue::values_to_arrays(place)?;
            let [files, rows] = [0, 1].map(|part| place[part].as_primitive::<Int64Type>().values());
            let has_lost = |nth: usize| losers[files[nth] as usize].holds(rows[nth] as usize);
            let lost = BooleanArray::new(BooleanBuffer::collect_bool(rows.len(), has_lost), None);
            Ok(ColumnarValue::Array(Arc::new(lost)))
        };
        let types = vec![DataType::Int64; PLACE.len()];
        create_udf("_is_duplicate", types, DataType::Boolean, Volatility::Immutable, Arc::new(body))
            .call(PLACE.map(ident).to_vec())
    }

    /// How many rows these files lost, and the least id among those that started first. `tasks` holds the files' rows.
    pub async fn count_and_example(
        &self,
        files: std::ops::Range<usize>,
        tasks: LogicalPlan,
        scratch: &Scratch,
    ) -> Result<Option<(usize, String)>> {
        let losers = &self.0[files];
        let Some(start_us) = losers.iter().filter_map(|losers| losers.earliest_start_us).min() else { return Ok(None) };
        let start = lit(ScalarValue::TimestampMicrosecond(Some(start_us), Some(scratch.zone().into())));
        let first = filtered(tasks, ident("start_time").eq(start).and(self.condition()))?;
        // The scan then reads the ids only of the rows with that start.
        let mut scratch = scratch.clone();
        scratch.0.config_mut().options_mut().execution.parquet.pushdown_filters = true;
        let least = scratch.frame(scratch.over("SELECT min(task_id) FROM input", first).await?).collect().await?;
        let example = ScalarValue::try_from_array(least[0].column(0), 0)?.to_string();
        Ok(Some((losers.iter().map(Losers::count).sum(), example)))
    }
}

fn entries(batch: &RecordBatch) -> impl Iterator<Item = Entry> {
    let ids = batch.column(0).as_fixed_size_binary().value_data().as_chunks().0.as_chunks().0;
    let [ends, starts] = [1, 2].map(|column| batch.column(column).as_primitive::<TimestampMicrosecondType>());
    let cpu = batch.column(3).as_primitive::<Float64Type>();
    let [files, rows] = [4, 5].map(|column| batch.column(column).as_primitive::<Int64Type>());
    (0..batch.num_rows()).map(move |nth| Entry {
        id: ids[nth].map(u64::from_le_bytes),
        end_us: ends.is_valid(nth).then(|| ends.value(nth)),
        cpu_seconds: cpu.is_valid(nth).then(|| cpu.value(nth)),
        start_us: starts.value(nth),
        file: files.value(nth) as usize,
        row: rows.value(nth) as usize,
    })
}
