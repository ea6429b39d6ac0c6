//! A result that later statements read as a table. As with a `MATERIALIZED` query, only a part of a large one stays in memory.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryPool, UnboundedMemoryPool};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, Partitioning};
use futures::TryStreamExt;

use super::stored::{Store, Stored, nullable_schema};

pub struct Kept {
    pub table: Arc<dyn TableProvider>,
    /// With any past the limit, which the table lacks.
    pub rows: usize,
}

pub async fn keep(mut batches: SendableRecordBatchStream, most_rows: usize, context: &TaskContext) -> Result<Kept> {
    // What outlives its statement must not starve the operators of the later ones.
    let pool: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
    let (mut store, mut rows) = (Store::new(nullable_schema(batches.schema().fields()), context, &pool), 0);
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows();
        if rows <= most_rows {
            store.push(&batch)?;
        }
    }
    Ok(Kept { table: Arc::new(store.finish()), rows })
}

/// The kept result that a plan gives unchanged, if that is all that it does.
pub(super) fn only_scanned(plan: &Arc<dyn ExecutionPlan>) -> Option<&Stored> {
    if plan.is::<CooperativeExec>() || plan.is::<RepartitionExec>() {
        return only_scanned(plan.children()[0]);
    }
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

#[async_trait]
impl TableProvider for Stored {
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
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        Ok(DataSourceExec::from_data_source(self.select(&columns, schema)))
    }
}

impl DataSource for Stored {
    fn open(&self, _partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = self.clone().into_batches();
        Ok(Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches)))
    }

    /// The engine orders joins by these.
    fn partition_statistics(&self, _: Option<usize>) -> Result<Arc<Statistics>> {
        let statistics = Statistics::new_unknown(&self.schema).with_num_rows(Precision::Exact(self.rows()));
        Ok(Arc::new(statistics.with_total_byte_size(Precision::Inexact(self.bytes()))))
    }

    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "kept_rows={}", self.rows())
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(1)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(Arc::clone(&self.schema))
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(&self, _: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
