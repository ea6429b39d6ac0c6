//! Checks and writes the rows. One thread gathers their texts while another converts them.

use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use capsql_udfs::internal::{Fault, Mark, ValueType, from_texts};
use datafusion::arrow::array::{BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use datafusion::parquet::schema::types::ColumnPath;

use super::{Rows, Staged, Stop, Target};
use crate::error::{At, Result, failure};
use crate::sources::audit::{Finding, Told};
use crate::sources::files::header::abridged;
use crate::sources::files::lines::Line;
use crate::sources::files::records::Record;

/// Few enough to be converted, column by column, within a processor's cache.
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 8 << 20;
const ROW_GROUP_BYTES: usize = 32 << 20;
const COPY: &str = "the temporary copy (see TMPDIR)";

/// Some rows' values, not yet converted.
#[derive(Default)]
struct Texts {
    joined: String,
    /// Row by row, where each target's text lies. That of a NULL is empty.
    spans: Vec<Range<usize>>,
    row_numbers: Vec<u64>,
}

impl Texts {
    /// Leaves room for as much again.
    fn take(&mut self) -> Self {
        let empty = Self {
            joined: String::with_capacity(self.joined.len() + self.joined.len() / 8),
            spans: Vec::with_capacity(self.spans.len()),
            row_numbers: Vec::with_capacity(self.row_numbers.len()),
        };
        std::mem::replace(self, empty)
    }
}

impl Rows<'_> {
    pub(super) fn write(&self, is_settled: bool) -> Result<Staged, Stop> {
        let arrow_type =
            |target: &Target| target.value_type.as_ref().map_or(DataType::Null, |value_type| value_type.arrow("UTC"));
        let fields: Vec<Field> =
            self.targets.iter().map(|target| Field::new(&target.name, arrow_type(target), true)).collect();
        let schema = Arc::new(Schema::new(fields.clone()));
        let mut staged = Staged { fields, rows: 0, findings: Vec::new() };
        let (sender, receiver) = sync_channel(1);
        let (gathered, converted) = std::thread::scope(|scope| {
            let converter = scope.spawn(|| self.convert_all(receiver, &schema, is_settled));
            (self.gather(sender, &mut staged), converter.join())
        });
        // The converter is behind, so its fault is the earlier one.
        staged.findings.extend(converted.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        gathered?;
        Ok(staged)
    }

    /// It ends early when the converter has failed.
    fn gather(&self, converter: SyncSender<Texts>, staged: &mut Staged) -> Result<()> {
        let mut texts = Texts::default();
        let last_value = self
            .targets
            .iter()
            .find(|target| target.place + 1 == self.layout.names.len() && target.is_number_or_time());
        let mut length_above = 0;
        self.for_each(&mut |line, record| {
            match line {
                Line::Total => self.note(&mut staged.findings, "total rows left out", record.row, ""),
                Line::Title => self.note(&mut staged.findings, "lines above the header left out", record.row, ""),
                Line::RepeatedHeader => self.note(&mut staged.findings, "repeated headers left out", record.row, ""),
                Line::Misshapen => {
                    let (found, expected) = (record.cells.len(), self.layout.names.len());
                    let cause = if found < expected {
                        "the file may be cut short"
                    } else {
                        "a value with a separator in it needs quotes"
                    };
                    staged.rows += 1;
                    self.reject(
                        &mut staged.findings,
                        record.row,
                        &format!(": it has {found} fields where there are {expected} columns; {cause}"),
                    )?;
                }
                Line::Data => {
                    let cell = last_value.and_then(|target| record.cells.get(target.place));
                    let length = cell.map_or(0, |cell| cell.trim().len());
                    if record.lacks_line_end && length < length_above {
                        let problem = "files whose last row has no line end; it may be cut short";
                        let finding = self.job.finding(problem, format!("row {}", record.row));
                        staged.findings.push(finding.told(Told::AsAWarningOnly));
                    }
                    length_above = length;
                    staged.rows += 1;
                    self.add(record, &mut texts);
                }
            }
            if texts.row_numbers.len() == BATCH_ROWS || texts.joined.len() > BATCH_BYTES {
                self.job.work.doing(format!("reading {}: {} rows", self.job.found.shown, staged.rows));
                if converter.send(texts.take()).is_err() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let _ = converter.send(texts);
        Ok(())
    }

    fn add(&self, record: &Record, texts: &mut Texts) {
        texts.row_numbers.push(record.row);
        for target in &self.targets {
            let (start, text) = (texts.joined.len(), self.text(record, target).unwrap_or_default());
            let takes_a_comma = target.spelling.decimal_mark == Mark::Comma
                && matches!(target.value_type, Some(ValueType::Integer | ValueType::Double));
            match takes_a_comma && record.numbers.contains(&target.place) {
                true => texts.joined.push_str(&text.replace('.', ",")),
                false => texts.joined.push_str(text),
            }
            texts.spans.push(start..texts.joined.len());
        }
    }

    fn convert_all(
        &self,
        batches: Receiver<Texts>,
        schema: &SchemaRef,
        is_settled: bool,
    ) -> Result<Vec<Finding>, Stop> {
        let properties = copy_properties(schema);
        let mut writer = ArrowWriter::try_new(File::create(&self.job.target)?, Arc::clone(schema), Some(properties))?;
        let mut findings = Vec::new();
        for texts in batches {
            writer.write(&self.convert(&texts, schema, is_settled, &mut findings)?).at(COPY)?;
        }
        writer.close().at(COPY)?;
        Ok(findings)
    }

    fn convert(
        &self,
        Texts { joined, spans, row_numbers }: &Texts,
        schema: &SchemaRef,
        is_settled: bool,
        findings: &mut Vec<Finding>,
    ) -> Result<RecordBatch, Stop> {
        let mut is_good = vec![true; row_numbers.len()];
        let mut columns = Vec::new();
        for (nth, Target { place, value_type, spelling, .. }) in self.targets.iter().enumerate() {
            let Some(value_type) = value_type else {
                columns.push(new_null_array(&DataType::Null, row_numbers.len()));
                continue;
            };
            let own = spans.iter().skip(nth).step_by(self.targets.len());
            let texts: Vec<Option<&str>> = own.map(|span| (!span.is_empty()).then(|| &joined[span.clone()])).collect();
            columns.push(from_texts(&texts, value_type, spelling, "UTC", &mut |index, fault| {
                let what = format!(
                    ", column {}: '{}' {fault}",
                    self.names[*place],
                    abridged(texts[index].unwrap_or_default(), 80)
                );
                let setting = match fault {
                    Fault::Not(_) if !std::mem::replace(&mut is_good[index], false) => return Ok(()),
                    Fault::Not(_) => return Ok(self.reject(findings, row_numbers[index], &what)?),
                    _ if !is_settled => return Err(Stop::Unsettled),
                    Fault::OpenDayOrder => "--date-format (date_format in capsql.toml), such as %d/%m/%Y or %m/%d/%Y",
                    Fault::OpenDecimalMark => "--decimal point or --decimal comma (decimal in capsql.toml)",
                };
                Err(failure!("row {}{what}. Settle it with {setting}", row_numbers[index]).into())
            })?);
        }
        let batch = RecordBatch::try_new_with_options(
            Arc::clone(schema),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(row_numbers.len())),
        )?;
        Ok(filter_record_batch(&batch, &BooleanArray::from(is_good))?)
    }

    fn reject(&self, findings: &mut Vec<Finding>, row: u64, what: &str) -> Result<()> {
        if !self.job.request.input.reading.skip_bad_rows {
            return Err(failure!("row {row}{what}. Mend it, or leave such rows out with --skip-bad-rows"));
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

/// Quick to write and to read again. Only the times have statistics, as an export is in no other order.
fn copy_properties(schema: &Schema) -> WriterProperties {
    let common = WriterProperties::builder()
        .set_compression(Compression::LZ4_RAW)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    let by_type = |properties: WriterPropertiesBuilder, field: &FieldRef| {
        let column = || ColumnPath::new(vec![field.name().clone()]);
        match field.data_type() {
            DataType::Timestamp(..) => properties
                .set_column_statistics_enabled(column(), EnabledStatistics::Page)
                .set_column_encoding(column(), Encoding::DELTA_BINARY_PACKED)
                .set_column_compression(column(), Compression::UNCOMPRESSED),
            DataType::Float64 => properties.set_column_compression(column(), Compression::UNCOMPRESSED),
            _ => properties,
        }
    };
    schema.fields().iter().fold(common, by_type).build()
}
