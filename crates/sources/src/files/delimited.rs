//! CSV and its relatives.

use std::cell::Cell;
use std::io::Read;
use std::path::Path;

use capsql_core::error::{At, Result, fail};
use csv::{ReaderBuilder, StringRecord, Terminator};

use super::records::{BACKSLASHES, Limited, Record, Visit, is_misdecoded, text};
use crate::options::Reading;

/// A row holds a whole SQL script at most, and MaxCompute takes those up to 2 MB.
const MAX_ROW_BYTES: u64 = 16 << 20;
/// Appended to the file to detect an unclosed quote. The parser would silently put all later rows into that value.
const END_MARK: &str = "\u{0}end\u{0}";

pub fn read(path: &Path, delimiter: u8, line_end: u8, reading: &Reading, visit: Visit) -> Result<()> {
    let left = Cell::new(MAX_ROW_BYTES);
    let refusal = format!("a row is over {} MiB. Look for a quote that is not closed", MAX_ROW_BYTES >> 20);
    let ending = format!("{0}{END_MARK}{0}", char::from(line_end));
    // This limit is never reached. It counts the file's bytes, to tell the file's last line end from the added one.
    let countdown = Cell::new(u64::MAX);
    let counted = Limited { inner: text(path, reading)?, left: &countdown, refusal: String::new() };
    let bytes = Limited { inner: counted, left: &left, refusal }.chain(ending.as_bytes());
    // With one byte for the line's end, the parser's count of lines is exact. A carriage return is trimmed as space.
    let mut reader = ReaderBuilder::new()
        .buffer_capacity(64 << 10)
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .terminator(Terminator::Any(line_end))
        .from_reader(bytes);
    let mut record = Record::default();
    loop {
        left.set(MAX_ROW_BYTES);
        let line_before = reader.position().line();
        let mut bytes = std::mem::take(&mut record.cells).into_byte_record();
        let outcome = reader.read_byte_record(&mut bytes);
        decode(bytes, reading, &mut record);
        let whole = record.cells.as_slice();
        let is_unclosed = whole.ends_with(&ending);
        let is_one_line = line_end == b'\n' && reader.position().line() == line_before + 1;
        let inner_lines = if is_one_line { 0 } else { memchr::memchr_iter(b'\n', whole.as_bytes()).count() as u64 };
        let line_ends = inner_lines + u64::from(!is_unclosed);
        let row = (record.row + 1).max(reader.position().line().saturating_sub(line_ends));
        match outcome {
            Err(error) => return Err(error).at(format_args!("row {}", record.row + 1)),
            Ok(false) => return Ok(()),
            Ok(true) if whole == END_MARK => return Ok(()),
            Ok(true) if is_unclosed && whole.contains("\\\"") => fail!("row {row}: {BACKSLASHES}"),
            Ok(true) if is_unclosed => {
                fail!("row {row}: a quote is opened and never closed, so the file may be cut short. Export it again")
            }
            Ok(true) => record.row = row,
        }
        record.lacks_line_end = reader.position().byte() > u64::MAX - countdown.get();
        if visit(&record)?.is_break() {
            return Ok(());
        }
    }
}

fn decode(bytes: csv::ByteRecord, reading: &Reading, record: &mut Record) {
    record.undecoded.clear();
    record.cells = StringRecord::from_byte_record(bytes).unwrap_or_else(|error| {
        let bytes = error.into_byte_record();
        record.undecoded.extend((0..bytes.len()).filter(|&place| str::from_utf8(&bytes[place]).is_err()));
        StringRecord::from_byte_record_lossy(bytes)
    });
    if is_misdecoded(record.cells.as_slice(), reading) {
        record.undecoded =
            (0..record.cells.len()).filter(|&place| is_misdecoded(&record.cells[place], reading)).collect();
    }
}
