//! Any format as records of text.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use capsql_core::error::{Result, fail};
use capsql_planner::as_json;
use csv::StringRecord;
use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use datafusion::parquet::basic::Type as PhysicalType;
use datafusion::parquet::schema::types::Type as StoredType;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{PARQUET_MAGIC, delimited, first_bytes, json, lz4, workbook};
use crate::options::Reading;

pub const MAX_COLUMNS: usize = 10_000;
pub const BACKSLASHES: &str = "it has a backslash before a quote, as Spark writes it, where CSV doubles the quote. \
    Write it with Spark's option escape set to a double quote, or as Parquet";
/// A file may unpack to the larger of these. Real exports shrink 5 to 50 times.
const FREE_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_UNPACKING_RATIO: u64 = 500;

#[derive(Debug, Clone, Default)]
pub struct Record {
    pub cells: StringRecord,
    /// The cells that the file holds as numbers. Their decimal mark is a point, whatever the text's is.
    pub numbers: Vec<usize>,
    /// The cells that are not text in the file's encoding.
    pub undecoded: Vec<usize>,
    /// As an editor or a spreadsheet counts, from 1.
    pub row: u64,
    /// The file ends in this record, without a line end.
    pub lacks_line_end: bool,
}

impl Record {
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| cell.trim().is_empty())
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.numbers.clear();
    }
}

pub type Visit<'a> = &'a mut dyn FnMut(&Record) -> Result<ControlFlow<()>>;

/// One way to read a file.
#[derive(Debug, Clone, PartialEq)]
pub enum Format {
    Delimited { delimiter: u8, line_end: u8 },
    Sheet(String),
    Json,
    Parquet,
}

impl Format {
    /// The ways worth trying, by the file's first bytes.
    pub fn candidates(path: &Path, shown: &str, reading: &Reading) -> Result<Vec<Self>> {
        let magic = first_bytes(path)?;
        let name = shown.to_lowercase();
        match magic[..] {
            [] => fail!("the file is empty. Export it again"),
            _ if magic.starts_with(PARQUET_MAGIC) => return Ok(vec![Self::Parquet]),
            _ if name.ends_with(".parquet") => {
                fail!("it is not a Parquet file, whatever its name says. Export or copy it again")
            }
            [b'P', b'K', 3, 4, ..] => {
                return Ok(workbook::sheets(path, reading)?.into_iter().map(Self::Sheet).collect());
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                fail!("it is an old .xls or a password-protected workbook. Save it as .xlsx or CSV")
            }
            _ if magic.starts_with(b"SQLite f") => {
                fail!(
                    "it is a SQLite database. Export a table of it with: sqlite3 -header -csv FILE 'SELECT * FROM TABLE'"
                )
            }
            [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                fail!("only gzip and zstd are unpacked. Unpack it first")
            }
            _ => {}
        }
        let mut start = Vec::new();
        text(path, reading)?.take(1 << 20).read_to_end(&mut start)?;
        if start.starts_with(PARQUET_MAGIC) {
            fail!("it is a compressed Parquet file. Unpack it first");
        }
        let is_named_delimited = name.contains(".csv") || name.contains(".tsv");
        if start.trim_ascii_start().first().is_some_and(|first| b"{[".contains(first)) && !is_named_delimited {
            return Ok(vec![Self::Json]);
        }
        // The first line's end decides, as a quoted value further down may hold the other kind.
        let first_break: Vec<&u8> =
            start.iter().skip_while(|byte| !b"\r\n".contains(byte)).take_while(|byte| b"\r\n".contains(byte)).collect();
        let line_end = if first_break.is_empty() || first_break.contains(&&b'\n') { b'\n' } else { b'\r' };
        let delimiters = reading.delimiter.map_or_else(|| b",\t;|".to_vec(), |given| vec![given]);
        Ok(delimiters.into_iter().map(|delimiter| Self::Delimited { delimiter, line_end }).collect())
    }

    /// Whether the first record is sure to be the header.
    pub fn names_its_columns(&self) -> bool {
        matches!(self, Self::Json | Self::Parquet)
    }

    pub fn read(&self, path: &Path, reading: &Reading, visit: Visit) -> Result<()> {
        match self {
            Self::Delimited { delimiter, line_end } => delimited::read(path, *delimiter, *line_end, reading, visit),
            Self::Sheet(name) => workbook::read(path, name, visit),
            Self::Json => json::read(path, reading, visit),
            Self::Parquet => read_parquet(path, visit),
        }
    }
}

/// The file unpacked, and decoded by its byte-order mark or else by the given encoding.
pub fn text(path: &Path, reading: &Reading) -> Result<impl Read + use<>> {
    let file = File::open(path)?;
    let most = FREE_UNPACKED_BYTES.max(file.metadata()?.len().saturating_mul(MAX_UNPACKING_RATIO));
    let unpacked: Box<dyn Read> = match first_bytes(path)?[..] {
        [0x1f, 0x8b, ..] => Box::new(Unpacking(flate2::read::MultiGzDecoder::new(BufReader::new(file)))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Unpacking(zstd::Decoder::new(file)?))
        }
        [b'L', b'Z', b'4', b'B', b'l', b'o', b'c', b'k'] => Box::new(Unpacking(lz4::Blocks::new(BufReader::new(file)))),
        _ => Box::new(file),
    };
    let refusal = format!(
        "it unpacks to over {} MiB, more than {MAX_UNPACKING_RATIO} times its size. If that is right, unpack it first",
        most >> 20
    );
    let limited = Limited { inner: unpacked, left: Box::new(Cell::new(most)), refusal };
    // UTF-8 is passed through, so that the parser reports a byte that is not.
    let encoding = reading.encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(encoding.is_none())
        .build(limited))
}

/// The decoder marks what it can't read, and goes on.
pub fn is_misdecoded(decoded: &str, reading: &Reading) -> bool {
    reading.encoding.is_some_and(|encoding| encoding != encoding_rs::UTF_8) && decoded.contains('\u{fffd}')
}

pub fn wrong_encoding(reading: &Reading) -> String {
    let tried = reading.encoding.map_or("UTF-8", |encoding| encoding.name());
    format!("it is not {tried} text. Name its encoding with --encoding, such as --encoding gbk")
}

/// Fails once `left` bytes have been read. The owner of the cell may reset the limit.
pub struct Limited<R, Left> {
    pub inner: R,
    pub left: Left,
    pub refusal: String,
}

impl<R: Read, Left: std::ops::Deref<Target = Cell<u64>>> Read for Limited<R, Left> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.inner.read(buffer)?;
        self.left.set(self.left.get().checked_sub(bytes as u64).ok_or_else(|| io::Error::other(self.refusal.clone()))?);
        Ok(bytes)
    }
}

struct Unpacking<R>(R);

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("the compressed file is cut short or damaged ({error}). Copy it again"),
            )
        })
    }
}

/// Hive's and Spark's timestamp, which is in UTC.
pub fn is_int96(stored: &StoredType) -> bool {
    stored.is_primitive() && stored.get_physical_type() == PhysicalType::INT96
}

/// Old Hive and Impala don't mark their text as text.
pub fn is_bytes(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_bytes(values),
        other => matches!(other, DataType::Binary | DataType::LargeBinary | DataType::BinaryView),
    }
}

fn read_parquet(path: &Path, visit: Visit) -> Result<()> {
    let plain = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    let stored = plain.parquet_schema().root_schema().get_fields();
    let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let fields = plain.schema().fields().iter().zip(stored).map(|(field, stored)| match is_int96(stored) {
        true => Field::new(field.name(), instant.clone(), field.is_nullable()),
        false => field.as_ref().clone(),
    });
    let schema = Schema::new(fields.collect::<Vec<_>>());
    let mut record = Record { cells: schema.fields().iter().map(|field| field.name()).collect(), ..Record::default() };
    if visit(&record)?.is_break() {
        return Ok(());
    }
    record.numbers = (0..schema.fields().len()).filter(|&place| schema.field(place).data_type().is_numeric()).collect();
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    for batch in ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path)?, options)?.build()? {
        let (batch, style) = (batch?, FormatOptions::default());
        let columns = batch
            .columns()
            .iter()
            .map(|column| ArrayFormatter::try_new(column as &dyn Array, &style))
            .collect::<Result<Vec<_>, _>>()?;
        // Bytes that are not UTF-8 are NULL here, and are shown in hex.
        let decoded = batch
            .columns()
            .iter()
            .map(|column| match column.data_type() {
                nested if nested.is_nested() => Ok(Some(as_json(column)?)),
                other => is_bytes(other).then(|| cast(column.as_ref(), &DataType::Utf8View)).transpose(),
            })
            .collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            let cells = columns.iter().zip(&decoded).map(|(column, texts)| match texts {
                Some(texts) if texts.is_valid(row) => texts.as_string_view().value(row).to_owned(),
                _ => column.value(row).to_string(),
            });
            record.cells = cells.collect();
            record.row += 1;
            if visit(&record)?.is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}
