//! One plan over many Parquet files whose columns differ in name, order and type.

use std::sync::Arc;

use async_trait::async_trait;
use capsql_udfs::internal::{Column, ValueType, conversion};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::TableParquetOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{ScalarValue, project_schema};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::provider_as_source;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType, Union, cast, ident, lit,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;

use super::files::DataFile;
use super::pruning::{Bounds, may_match, on_wall_clocks};
use crate::error::{Result, failure};

/// The column that tells which file a row came from.
pub const FILE_NUMBER: &str = "_file";

/// Holds signed and unsigned 64-bit integers.
const ANY_INTEGER: DataType = DataType::Decimal128(20, 0);

fn is_whole(data_type: &DataType) -> bool {
    data_type.is_integer() || *data_type == ANY_INTEGER
}

/// The declared columns, then the files' others, each with a type that holds every file's values.
pub fn columns_of(files: &[&DataFile], declared: &[Column], zone: &str) -> Vec<Field> {
    let mut columns: Vec<Field> =
        declared.iter().map(|column| Field::new(&column.name, column.value_type.arrow(zone), true)).collect();
    for (name, source) in files.iter().flat_map(|file| &file.columns) {
        let own = ValueType::nearest(source.data_type())
            .filter(|_| !source.data_type().is_nested() && *source.data_type() != DataType::UInt64);
        let own = own.map_or_else(|| source.data_type().clone(), |value_type| value_type.arrow(zone));
        match columns.iter().position(|column| column.name().eq_ignore_ascii_case(name)) {
            None => columns.push(Field::new(name, own, true)),
            Some(place) if place < declared.len() => {}
            Some(place) => {
                let shared = match (columns[place].data_type().clone(), own) {
                    (known, DataType::Null) | (DataType::Null, known) => known,
                    (known, own) if known == own => own,
                    (known, own) if is_whole(&known) && is_whole(&own) => ANY_INTEGER,
                    (known, own) if known.is_numeric() && own.is_numeric() => DataType::Float64,
                    (DataType::Date32, instant @ DataType::Timestamp(..))
                    | (instant @ DataType::Timestamp(..), DataType::Date32) => instant,
                    _ => DataType::Utf8View,
                };
                columns[place].set_data_type(shared);
            }
        }
    }
    for column in columns.iter_mut().filter(|column| column.data_type().is_null()) {
        column.set_data_type(DataType::Utf8View);
    }
    columns
}

/// `columns` and [`FILE_NUMBER`] of the numbered files. Those that are read alike share a scan.
pub fn plan(files: &[(usize, &DataFile)], columns: &[Field], zone: &str) -> Result<LogicalPlan> {
    let mut groups: Vec<(Shape, Vec<_>)> = Vec::new();
    for (number, file) in files {
        let shape = Shape::of(file, columns, zone)?;
        let folders = file.partitions.iter().map(|(_, value)| ScalarValue::Utf8View(value.clone()));
        let values = folders.chain([ScalarValue::UInt32(Some(*number as u32))]).collect();
        let listed = PartitionedFile::new_from_meta(file.object.meta.clone()).with_partition_values(values);
        let listed = (listed, file.bounds.clone());
        match groups.iter_mut().find(|(known, _)| *known == shape) {
            Some((_, group)) => group.push(listed),
            None => groups.push((shape, vec![listed])),
        }
    }
    let scans = groups.into_iter().map(|(Shape { store, stored, folders, outputs }, files)| {
        let schema = TableSchema::builder(Arc::new(Schema::new(stored))).with_table_partition_cols(folders).build();
        let (files, bounds) = files.into_iter().unzip();
        let source = provider_as_source(Arc::new(ParquetFiles { store, schema, files, bounds }));
        // The optimiser tells scans apart by name alone.
        Ok(LogicalPlanBuilder::scan(unique_name("files"), source, None)?.project(outputs)?.build()?)
    });
    union(scans.collect::<Result<_>>()?)
}

fn unique_name(stem: &str) -> String {
    static NEXT_NUMBER: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    format!("{stem}_{}", NEXT_NUMBER.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
}

pub fn union(mut plans: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    if plans.len() > 1 {
        return Ok(LogicalPlan::Union(Union::try_new_with_loose_types(plans.into_iter().map(Arc::new).collect())?));
    }
    plans.pop().ok_or_else(|| failure!("there are no files to read"))
}

pub fn filtered(rows: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::from(rows).filter(condition)?.build()?)
}

pub fn without_file_number(plan: LogicalPlan) -> Result<LogicalPlan> {
    let kept = plan.schema().columns().into_iter().filter(|column| column.name != FILE_NUMBER).map(Expr::Column);
    Ok(LogicalPlanBuilder::from(plan.clone()).project(kept)?.build()?)
}

/// A subquery's plan belongs to the outer query, so a filter with one can't move into a table's.
pub fn has_subquery(filter: &Expr) -> bool {
    filter.exists(|part| Ok(matches!(part, Expr::ScalarSubquery(_)))).unwrap_or(true)
}

/// How a file is read.
#[derive(PartialEq)]
struct Shape {
    store: ObjectStoreUrl,
    /// A column that needs only a plain cast is asked for in its final type, so that filters on it prune row groups.
    stored: Vec<Field>,
    folders: Vec<FieldRef>,
    outputs: Vec<Expr>,
}

impl Shape {
    fn of(file: &DataFile, columns: &[Field], zone: &str) -> Result<Self> {
        let folders = file.partitions.iter().map(|(name, _)| Field::new(name, DataType::Utf8View, true));
        let folders: Vec<FieldRef> =
            folders.chain([Field::new(FILE_NUMBER, DataType::UInt32, false)]).map(Arc::new).collect();
        let (mut stored, mut outputs) = (Vec::<Field>::new(), Vec::new());
        for column in columns {
            let target = column.data_type();
            let source = file
                .columns
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(column.name()))
                .map(|(_, source)| source);
            let Some(source) = source.filter(|source| !source.data_type().is_null()) else {
                outputs.push(lit(ScalarValue::try_from(target)?).alias(column.name()));
                continue;
            };
            let value_type = ValueType::nearest(target).filter(|_| source.data_type() != target);
            let is_plain =
                value_type.as_ref().is_none_or(|value_type| value_type.is_plain_cast_from(source.data_type()));
            let known = stored
                .iter()
                .chain(folders.iter().map(Arc::as_ref))
                .find(|known| known.name() == source.name())
                .cloned();
            let read_as = known.unwrap_or_else(|| {
                stored.push(Field::new(
                    source.name(),
                    if is_plain { target } else { source.data_type() }.clone(),
                    true,
                ));
                stored[stored.len() - 1].clone()
            });
            let value = ident(source.name());
            outputs.push(
                match value_type {
                    _ if read_as.data_type() == target => value,
                    Some(value_type) => conversion(
                        value,
                        &value_type,
                        &file.zone,
                        zone,
                        &format!("{}, column {}", file.source, source.name()),
                    )?,
                    None => cast(value, target.clone()),
                }
                .alias(column.name()),
            );
        }
        outputs.push(ident(FILE_NUMBER));
        Ok(Self { store: file.object.url.clone(), stored, folders, outputs })
    }
}

#[derive(Debug)]
struct ParquetFiles {
    store: ObjectStoreUrl,
    schema: TableSchema,
    files: Vec<PartitionedFile>,
    /// Of each file.
    bounds: Vec<Vec<Bounds>>,
}

#[async_trait]
impl TableProvider for ParquetFiles {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.schema.table_schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Only those that we can do more with. All reach the row groups later, down the physical plan.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let is_bounded = |column: &&datafusion::common::Column| {
            self.bounds.iter().flatten().any(|bounds| bounds.column == column.name)
        };
        let is_useful = |filter: &Expr| {
            filter.column_refs().iter().any(is_bounded) || on_wall_clocks(filter, &self.schema()).is_some()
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
        let is_needed = may_match(&self.bounds, filters, &self.schema(), session)?;
        let needed = self.files.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
        let files = FileGroup::new(needed.map(|(file, _)| file.clone()).collect());
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema(), projection)?)));
        }
        let mut options: TableParquetOptions = session.default_table_options().parquet;
        (options.global.coerce_int96, options.global.coerce_int96_tz) = (Some("us".to_owned()), Some("UTC".to_owned()));
        let mut source = ParquetSource::new(self.schema.clone());
        if let Some(implied) = conjunction(filters.iter().filter_map(|filter| on_wall_clocks(filter, &self.schema()))) {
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
