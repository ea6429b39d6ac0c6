//! A result held in memory.

use std::sync::Arc;

use capsql_planner::nullable_schema;
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::MemTable;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;

use super::cell::{Cell, rows_of};
use crate::error::Result;

/// A result in memory, or its beginning.
pub struct Rows {
    pub(super) schema: SchemaRef,
    pub(super) batches: Vec<RecordBatch>,
    /// Those held, and those past the limit.
    pub total: usize,
}

impl Rows {
    pub async fn collect(mut stream: SendableRecordBatchStream, most: usize) -> Result<Self> {
        let mut rows = Self { schema: stream.schema(), batches: Vec::new(), total: 0 };
        while let Some(batch) = stream.try_next().await? {
            rows.push(batch, most);
        }
        Ok(rows)
    }

    pub fn of_texts<const N: usize>(names: [&str; N], rows: Vec<[String; N]>) -> Result<Self> {
        let column =
            |place: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[place]))) as ArrayRef;
        let batch =
            RecordBatch::try_from_iter(names.into_iter().enumerate().map(|(place, name)| (name, column(place))))?;
        Ok(Self { schema: batch.schema(), total: rows.len(), batches: vec![batch] })
    }

    fn push(&mut self, batch: RecordBatch, most: usize) {
        if self.total < most {
            self.batches.push(batch.slice(0, batch.num_rows().min(most - self.total)));
        }
        self.total += batch.num_rows();
    }

    pub fn first(&self, most: usize) -> Self {
        let mut first = Self { schema: Arc::clone(&self.schema), batches: Vec::new(), total: 0 };
        self.batches.iter().for_each(|batch| first.push(batch.clone(), most));
        first
    }

    pub fn is_whole(&self) -> bool {
        self.batches.iter().map(RecordBatch::num_rows).sum::<usize>() == self.total
    }

    pub fn names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    pub fn cells(&self, zone: &str) -> Result<Vec<Vec<Cell>>> {
        Ok(self.batches.iter().map(|batch| rows_of(batch, zone)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The rows that are held, for SQL to read.
    pub fn table(&self) -> Result<MemTable> {
        let schema = nullable_schema(self.schema.fields());
        let mut batches = Vec::new();
        for batch in &self.batches {
            batches.push(RecordBatch::try_new(Arc::clone(&schema), batch.columns().to_vec())?);
        }
        Ok(MemTable::try_new(schema, vec![batches])?)
    }

    pub fn stream(&self) -> SendableRecordBatchStream {
        let batches = futures::stream::iter(self.batches.clone().into_iter().map(Ok));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
