//! A result that later statements read as a table. As of a `MATERIALIZED` query, only a part of a large one stays in memory.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryPool, UnboundedMemoryPool};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{TryStreamExt, stream};

use super::stored::{Store, Stored};

pub struct Kept {
    pub table: Arc<dyn TableProvider>,
    /// With any past the limit, which the table lacks.
    pub rows: usize,
}

pub async fn keep(mut batches: SendableRecordBatchStream, most_rows: usize, context: &TaskContext) -> Result<Kept> {
    // A plan may promise no NULL where its batches don't.
    let given = batches.schema();
    let fields = given.fields().iter().map(|field| Field::new(field.name(), field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    // What outlives its statement must not starve the operators of the later ones.
    let pool: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
    let (mut store, mut rows) = (Store::new(Arc::clone(&schema), context, &pool), 0);
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows();
        if rows <= most_rows {
            store.push(&batch)?;
        }
    }
    let stored = store.finish();
    // The engine knows the size of its own kind of table, and orders joins by it.
    let table: Arc<dyn TableProvider> = match stored.is_in_memory() {
        true => Arc::new(MemTable::try_new(schema, vec![stored.into_batches().collect::<Result<_>>()?])?),
        false => Arc::new(Table { stored, schema }),
    };
    Ok(Kept { table, rows })
}

#[derive(Debug)]
struct Table {
    stored: Stored,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        let selected = Self { stored: self.stored.select(&columns, Arc::clone(&schema)), schema: Arc::clone(&schema) };
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(selected)], None, [], false, limit)?))
    }
}

impl PartitionStream for Table {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let columns: Vec<usize> = (0..self.schema.fields().len()).collect();
        let batches = self.stored.select(&columns, Arc::clone(&self.schema)).into_batches();
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), stream::iter(batches)))
    }
}
