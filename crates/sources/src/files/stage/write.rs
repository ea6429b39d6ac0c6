//! Checks and writes the rows. One thread gathers their texts while another converts them.

use std::fs::File;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use capsql_core::error::{At, Result, failure};
use capsql_planner::{Fault, Mark, ValueType, from_texts};
use datafusion::arrow::array::{BooleanArray, RecordBatch, RecordBatchOptions, StringBuilder, new_null_array};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use datafusion::parquet::schema::types::ColumnPath;

use super::{Rows, Stop, Target};
use crate::audit::{Finding, Reporting};
use crate::files::header::shortened;
use crate::files::lines::Line;
use crate::files::records::{BACKSLASHES, Record, wrong_encoding};
use crate::files::{Request, TEMPORARY_COPY};

/// A batch is small enough to be converted, column by column, within a processor's cache.
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 4 << 20;
/// The queue lets the parser continue while a row group is written.
const BATCHES_AHEAD: usize = 4;
const ROW_GROUP_BYTES: usize = 8 << 20;
/// A column of ids soon outgrows this, and is then written plainly.
const DICTIONARY_BYTES: usize = 64 << 10;
/// Texts of this mean length, such as ids, take less time to write than to compress.
const SHORT_BYTES: usize = 48;

#[derive(Default)]
pub(super) struct Written {
    pub rows: usize,
    pub findings: Vec<Finding>,
}

/// Some rows' values, not yet converted.
struct Texts {
    /// One for each target.
    columns: Vec<StringBuilder>,
    row_numbers: Vec<u64>,
    bytes: usize,
}

impl Texts {
    /// Takes the texts, and leaves empty buffers of a similar capacity.
    fn take(&mut self) -> Self {
        let rows = self.row_numbers.len();
        let room = |column: &StringBuilder| StringBuilder::with_capacity(rows, column.values_slice().len() * 9 / 8);
        let empty =
            Self { columns: self.columns.iter().map(room).collect(), row_numbers: Vec::with_capacity(rows), bytes: 0 };
        std::mem::replace(self, empty)
    }
}

impl Rows<'_> {
    pub(super) fn write(&self, is_settled: bool) -> Result<Written, Stop> {
        // Texts are written as they were gathered.
        let as_written = |field: Field| match field.data_type() {
            DataType::Utf8View => field.with_data_type(DataType::Utf8),
            _ => field,
        };
        let schema = Arc::new(Schema::new(self.targets.iter().map(Target::field).map(as_written).collect::<Vec<_>>()));
        let mut written = Written::default();
        let (sender, receiver) = sync_channel(BATCHES_AHEAD);
        let (gathered, converted) = std::thread::scope(|scope| {
            let converter = scope.spawn(|| self.convert_all(receiver, &schema, is_settled));
            (self.gather(sender, &mut written), converter.join())
        });
        // The converter works on earlier rows than the parser, so its error is reported first.
        written.findings.extend(converted.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        gathered?;
        Ok(written)
    }

    /// It ends early when the converter has failed.
    fn gather(&self, converter: SyncSender<Texts>, written: &mut Written) -> Result<()> {
        let columns = self.targets.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let mut texts = Texts { columns, row_numbers: Vec::new(), bytes: 0 };
        let last_value = self
            .targets
            .iter()
            .find(|target| target.place + 1 == self.layout.names.len() && target.is_number_or_time());
        let mut length_above = 0;
        self.for_each(&mut |line, record| {
            match line {
                Line::Total => self.note(&mut written.findings, "total rows left out", record.row, ""),
                Line::Title => self.note(&mut written.findings, "lines above the header left out", record.row, ""),
                Line::RepeatedHeader => self.note(&mut written.findings, "repeated headers left out", record.row, ""),
                Line::Malformed => {
                    let (found, expected) = (record.cells.len(), self.layout.names.len());
                    let cause = if record.cells.iter().any(|cell| cell.contains("\\\"") || cell.ends_with('\\')) {
                        BACKSLASHES
                    } else if found < expected {
                        "the file may be cut short"
                    } else {
                        "a value with a separator in it needs quotes"
                    };
                    written.rows += 1;
                    let what = format!(": it has {found} fields where there are {expected} columns; {cause}");
                    self.reject(&mut written.findings, record.row, &what)?;
                }
                Line::Data => {
                    self.check_encoding(record, &mut written.findings)?;
                    let cell = last_value.and_then(|target| record.cells.get(target.place));
                    let length = cell.map_or(0, |cell| cell.trim().len());
                    if record.lacks_line_end && length < length_above {
                        let problem = "files whose last row has no line end; it may be cut short";
                        let finding = self.job.finding(problem, format!("row {}", record.row));
                        let is_archived = self.job.request.input.reading.is_archived;
                        let reporting = if is_archived { Reporting::Doubt } else { Reporting::WarningOnly };
                        written.findings.push(finding.reported(reporting));
                    }
                    length_above = length;
                    written.rows += 1;
                    self.add(record, &mut texts);
                }
            }
            if texts.row_numbers.len() == BATCH_ROWS || texts.bytes > BATCH_BYTES {
                self.job.work.doing(format!("reading {}: {} rows", self.job.found.shown, written.rows));
                if converter.send(texts.take()).is_err() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let _ = converter.send(texts);
        Ok(())
    }

    /// Bytes that are not text do no harm in a column that the kind never reads.
    fn check_encoding(&self, record: &Record, findings: &mut Vec<Finding>) -> Result<()> {
        let Request { wanted, input, .. } = &self.job.request;
        for target in
            record.undecoded.iter().filter_map(|place| self.targets.iter().find(|target| target.place == *place))
        {
            let column = format!(", column {}", self.names[target.place]);
            if wanted.columns.is_empty() || wanted.columns.iter().any(|column| column.name == target.name) {
                return Err(failure!("row {}{column}: {}", record.row, wrong_encoding(&input.reading)));
            }
            let problem = "values that are not text in the file's encoding, in columns that the kind does not read";
            self.note(findings, problem, record.row, &column);
        }
        Ok(())
    }

    fn add(&self, record: &Record, texts: &mut Texts) {
        texts.row_numbers.push(record.row);
        texts.bytes += record.cells.as_slice().len();
        for (target, column) in self.targets.iter().zip(&mut texts.columns) {
            let needs_a_comma = target.spelling.decimal_mark == Mark::Comma
                && matches!(target.value_type, Some(ValueType::Integer | ValueType::Double))
                && record.numbers.contains(&target.place);
            match self.text(record, target) {
                Some(text) if needs_a_comma => column.append_value(text.replace('.', ",")),
                text => column.append_option(text),
            }
        }
    }

    fn convert_all(
        &self,
        batches: Receiver<Texts>,
        schema: &SchemaRef,
        is_settled: bool,
    ) -> Result<Vec<Finding>, Stop> {
        let mut batches = batches.into_iter().peekable();
        let properties = copy_properties(schema, batches.peek());
        let mut writer = ArrowWriter::try_new(File::create(&self.job.target)?, Arc::clone(schema), Some(properties))?;
        let mut findings = Vec::new();
        for texts in batches {
            writer.write(&self.convert(texts, schema, is_settled, &mut findings)?).at(TEMPORARY_COPY)?;
        }
        writer.close().at(TEMPORARY_COPY)?;
        Ok(findings)
    }

    fn convert(
        &self,
        Texts { columns: gathered, row_numbers, .. }: Texts,
        schema: &SchemaRef,
        is_settled: bool,
        findings: &mut Vec<Finding>,
    ) -> Result<RecordBatch, Stop> {
        let mut is_good = vec![true; row_numbers.len()];
        let mut columns = Vec::new();
        for (Target { place, value_type, spelling, .. }, mut own) in self.targets.iter().zip(gathered) {
            let own = own.finish();
            let Some(value_type) = value_type else {
                columns.push(new_null_array(&DataType::Null, row_numbers.len()));
                continue;
            };
            if *value_type == ValueType::Text {
                columns.push(Arc::new(own));
                continue;
            }
            let texts: Vec<Option<&str>> = own.iter().collect();
            let values = from_texts(&texts, value_type, spelling, "UTC", &mut |index, fault| {
                let what = format!(
                    ", column {}: '{}' {fault}",
                    self.names[*place],
                    shortened(texts[index].unwrap_or_default(), 80)
                );
                let setting = match fault {
                    Fault::Not(_) if !std::mem::replace(&mut is_good[index], false) => return Ok(()),
                    Fault::Not(_) => return Ok(self.reject(findings, row_numbers[index], &what)?),
                    _ if !is_settled => return Err(Stop::Unsettled),
                    Fault::OpenDayOrder => "--date-format (date_format in capsql.toml), such as %d/%m/%Y or %m/%d/%Y",
                    Fault::OpenDecimalMark => "--decimal point or --decimal comma (decimal in capsql.toml)",
                };
                Err(failure!("row {}{what}. Settle it with {setting}", row_numbers[index]).into())
            })?;
            columns.push(if *value_type == ValueType::Interval { Arc::new(own) } else { values });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(row_numbers.len()));
        let batch = RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?;
        Ok(filter_record_batch(&batch, &BooleanArray::from(is_good))?)
    }

    fn reject(&self, findings: &mut Vec<Finding>, row: u64, what: &str) -> Result<()> {
        if !self.job.request.input.reading.skip_bad_rows {
            return Err(failure!("row {row}{what}. Correct it, or leave such rows out with --skip-bad-rows"));
        }
        self.note(findings, "rows left out because they can't be read", row, what);
        Ok(())
    }

    fn note(&self, findings: &mut Vec<Finding>, problem: &str, row: u64, what: &str) {
        match findings.iter_mut().find(|finding| finding.problem == problem) {
            Some(finding) => finding.rows += 1,
            None => findings.push(self.job.finding(problem, format!("row {row}{what}"))),
        }
    }
}

/// These settings are fast to write and to read. Only times have statistics, because exports are sorted only by time.
fn copy_properties(schema: &Schema, first: Option<&Texts>) -> WriterProperties {
    let common = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    let is_long = |place: usize| {
        first.is_some_and(|texts| texts.columns[place].values_slice().len() > SHORT_BYTES * texts.row_numbers.len())
    };
    let by_type = |properties: WriterPropertiesBuilder, (place, field): (usize, &FieldRef)| {
        let column = || ColumnPath::new(vec![field.name().clone()]);
        match field.data_type() {
            DataType::Timestamp(..) => properties
                .set_column_statistics_enabled(column(), EnabledStatistics::Page)
                .set_column_encoding(column(), Encoding::DELTA_BINARY_PACKED),
            DataType::Utf8 if is_long(place) => properties
                .set_column_dictionary_enabled(column(), true)
                .set_column_compression(column(), Compression::LZ4_RAW),
            DataType::Utf8 => properties.set_column_dictionary_enabled(column(), true),
            _ => properties,
        }
    };
    schema.fields().iter().enumerate().fold(common, by_type).build()
}
