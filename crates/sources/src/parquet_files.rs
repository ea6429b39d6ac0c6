//! A scan of Parquet files that are read alike.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use capsql_core::error::Result;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::TableParquetOptions;
use datafusion::common::{ScalarValue, project_schema};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::provider_as_source;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::files::DataFile;
use super::pruning::{Bounds, has_subquery, may_match, on_local_times};

#[derive(Debug)]
pub struct ParquetFiles {
    pub store: ObjectStoreUrl,
    pub schema: TableSchema,
    /// Each file comes with its values for the partition columns.
    pub files: Vec<(DataFile, Vec<ScalarValue>)>,
}

impl ParquetFiles {
    pub fn into_scan(self) -> Result<LogicalPlanBuilder> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        // The optimiser tells scans apart by name alone.
        let name = format!("files_{}", NEXT_NUMBER.fetch_add(1, Ordering::Relaxed));
        Ok(LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(self)), None)?)
    }

    fn bounds(&self) -> impl Iterator<Item = &[Bounds]> {
        self.files.iter().map(|(file, _)| &file.bounds[..])
    }
}

async fn listed(file: &DataFile, values: &[ScalarValue]) -> Result<PartitionedFile> {
    file.verify().await?;
    Ok(PartitionedFile::new_from_meta(file.object.meta.clone()).with_partition_values(values.to_vec()))
}

#[async_trait]
impl TableProvider for ParquetFiles {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.schema.table_schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Accepts only the filters that help to skip data here. The physical plan passes all filters to the row groups
    /// later.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let is_bounded =
            |column: &&datafusion::common::Column| self.bounds().flatten().any(|bounds| bounds.column == column.name);
        let is_useful = |filter: &Expr| {
            filter.column_refs().iter().any(is_bounded) || on_local_times(filter, &self.schema()).is_some()
        };
        let support = |filter: &&Expr| match is_useful(filter) && !has_subquery(filter) {
            true => TableProviderFilterPushDown::Inexact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let columns = project_schema(&self.schema(), projection)?;
        let is_needed = may_match(&self.bounds().collect::<Vec<_>>(), filters, &self.schema(), session)?;
        let needed = self.files.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
        let listing: Vec<_> = needed.map(|((file, values), _)| listed(file, values)).collect();
        let files = stream::iter(listing).buffered(session.config().target_partitions()).try_collect().await?;
        let files = FileGroup::new(files);
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(columns)));
        }
        let mut options: TableParquetOptions = session.default_table_options().parquet;
        (options.global.coerce_int96, options.global.coerce_int96_tz) = (Some("us".to_owned()), Some("UTC".to_owned()));
        let mut source = ParquetSource::new(self.schema.clone());
        if let Some(implied) = conjunction(filters.iter().filter_map(|filter| on_local_times(filter, &self.schema()))) {
            source = source.with_predicate(session.create_physical_expr(implied, &self.schema().try_into()?)?);
        }
        let config = FileScanConfigBuilder::new(self.store.clone(), Arc::new(source))
            .with_file_groups(files.split_files(session.config().target_partitions()))
            .with_projection_indices(projection.cloned())?
            .with_limit(limit)
            .build();
        ParquetFormat::default().with_options(options).create_physical_plan(session, config).await
    }
}
