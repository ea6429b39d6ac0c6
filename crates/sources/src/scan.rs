//! One plan over many Parquet files whose columns differ in name, order and type.

use std::sync::Arc;

use capsql_core::error::{Result, failure};
use capsql_planner::{Column, ValueType, conversion};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::ScalarValue;
use datafusion::datasource::ViewTable;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Union, cast, ident, lit};

use super::files::{DataFile, FILE_NUMBER};
use super::parquet_files::ParquetFiles;

/// This type holds both signed and unsigned 64-bit integers.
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
        // A kind receives nested values as JSON text.
        let own = own.or((source.data_type().is_nested() && !declared.is_empty()).then_some(ValueType::Text));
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

/// Plans a scan that gives `columns` and [`FILE_NUMBER`]. Files that are read in the same way share one scan.
pub fn plan(files: &[(usize, &DataFile)], columns: &[Field], zone: &str) -> Result<LogicalPlan> {
    let mut groups: Vec<(Shape, Vec<_>)> = Vec::new();
    for (number, file) in files {
        let shape = Shape::of(file, columns, zone)?;
        let folders = file.partitions.iter().map(|(_, value)| ScalarValue::Utf8View(value.clone()));
        let values = folders.chain([ScalarValue::UInt32(Some(*number as u32))]).collect();
        let listed = (DataFile::clone(file), values);
        match groups.iter_mut().find(|(known, _)| *known == shape) {
            Some((_, group)) => group.push(listed),
            None => groups.push((shape, vec![listed])),
        }
    }
    let scans = groups.into_iter().map(|(Shape { store, stored, folders, outputs }, files)| {
        let schema = TableSchema::builder(Arc::new(Schema::new(stored))).with_table_partition_cols(folders).build();
        Ok(ParquetFiles { store, schema, files }.into_scan()?.project(outputs)?.build()?)
    });
    union(scans.collect::<Result<_>>()?)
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

/// A table with all the rows and columns of these files, and without [`FILE_NUMBER`].
pub fn view_of(files: &[&DataFile], zone: &str) -> Result<ViewTable> {
    let numbered: Vec<_> = files.iter().copied().enumerate().collect();
    let rows = plan(&numbered, &columns_of(files, &[], zone), zone)?;
    let kept = rows.schema().columns().into_iter().filter(|column| column.name != FILE_NUMBER).map(Expr::Column);
    Ok(ViewTable::new(LogicalPlanBuilder::from(rows.clone()).project(kept)?.build()?, None))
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
                let data_type = if is_plain { target } else { source.data_type() };
                stored.push(Field::new(source.name(), data_type.clone(), true));
                stored[stored.len() - 1].clone()
            });
            let value = ident(source.name());
            let converted = match value_type {
                _ if read_as.data_type() == target => value,
                Some(value_type) => {
                    let context = format!("{}, column {}", file.source, source.name());
                    conversion(value, &value_type, &file.zone, zone, &context)?
                }
                None => cast(value, target.clone()),
            };
            outputs.push(converted.alias(column.name()));
        }
        outputs.push(ident(FILE_NUMBER));
        Ok(Self { store: file.object.url.clone(), stored, folders, outputs })
    }
}
