//! A table that an engine loads: its files, and its columns in SQL.

use std::fs::File;
use std::path::{Path, PathBuf};

use capsql_core::error::{At, Result, fail, failure};
use capsql_core::session::is_word_character;
use capsql_sources::quoted;
use datafusion::arrow::array::RecordBatchReader;
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

/// How NULL is written in CSV, so that it differs from empty text.
pub const CSV_NULL: &str = "\\N";
const BATCH_ROWS: usize = 8192;

pub struct Table {
    pub name: String,
    pub parquet: PathBuf,
    /// A CSV file with a header. It exists only if some engine loads it.
    pub csv: PathBuf,
    pub schema: SchemaRef,
}

impl Table {
    /// The columns, as `CREATE TABLE` lists them.
    pub fn columns(&self, spell: fn(&str) -> String) -> Result<String> {
        let column = |field: &Field| -> Result<String> { Ok(format!("{} {}", spell(field.name()), sql_type(field)?)) };
        Ok(self.schema.fields().iter().map(|field| column(field)).collect::<Result<Vec<_>>>()?.join(", "))
    }
}

/// Not every engine takes a name in double quotes.
pub fn quoted_if_needed(name: &str) -> String {
    if is_plain(name) { name.to_owned() } else { quoted(name) }
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_word_character)
}

fn sql_type(field: &Field) -> Result<String> {
    let name = match field.data_type() {
        DataType::Boolean => "BOOLEAN",
        DataType::Int8 | DataType::Int16 | DataType::UInt8 => "SMALLINT",
        DataType::Int32 | DataType::UInt16 => "INTEGER",
        DataType::Int64 | DataType::UInt32 => "BIGINT",
        DataType::UInt64 => "DECIMAL(20, 0)",
        DataType::Float32 => "REAL",
        DataType::Float64 => "DOUBLE PRECISION",
        DataType::Decimal32(digits, scale)
        | DataType::Decimal64(digits, scale)
        | DataType::Decimal128(digits, scale) => return Ok(format!("DECIMAL({digits}, {scale})")),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "TEXT",
        DataType::Dictionary(_, values) => return sql_type(&field.clone().with_data_type(values.as_ref().clone())),
        DataType::Date32 => "DATE",
        DataType::Time32(_) | DataType::Time64(_) => "TIME",
        DataType::Timestamp(_, None) => "TIMESTAMP",
        DataType::Timestamp(_, Some(_)) => "TIMESTAMP WITH TIME ZONE",
        other => fail!("the column {} is a {other}, which CSV can't carry. Load it with SQL of your own", field.name()),
    };
    Ok(name.to_owned())
}

pub fn read(parquet: &Path) -> Result<ParquetRecordBatchReader> {
    let opened = ParquetRecordBatchReaderBuilder::try_new(File::open(parquet).at(parquet.display())?);
    let builder = opened.map_err(|error| {
        failure!("{} is not Parquet, or is damaged ({error}). --table and -o convert other files", parquet.display())
    })?;
    Ok(builder.with_batch_size(BATCH_ROWS).build()?)
}

pub fn check(table: &str, parquet: &Path) -> Result<()> {
    if !is_plain(table) {
        fail!("a table can't be named {table}. Give the event a name of letters, digits and _");
    }
    read(parquet).map(drop)
}

/// Checks that every column has a SQL type.
pub fn check_columns(parquet: &Path) -> Result<()> {
    read(parquet)?.schema().fields().iter().try_for_each(|field| sql_type(field).map(drop)).at(parquet.display())
}
