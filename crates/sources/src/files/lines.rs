//! Separates a file's data rows from its titles, totals and malformed rows.

use std::ops::ControlFlow;
use std::path::Path;

use capsql_core::error::{Result, fail};
use capsql_planner::ValueType;

use super::header::{Layout, trimmed};
use super::infer::narrowest;
use super::records::{Format, Record};
use crate::options::Reading;

const TOTAL_WORDS: [&str; 6] = ["total", "totals", "grand total", "sum", "合计", "总计"];

/// What a record is.
#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    Data,
    Title,
    RepeatedHeader,
    Malformed,
    Total,
}

/// How Python writes a number or a time that is missing. In a text column these are words like any other.
pub fn is_missing_value(text: &str) -> bool {
    matches!(text, "NaN" | "nan" | "NaT" | "None" | "<NA>")
}

/// Every record but the header and the blank ones.
pub fn for_each(
    path: &Path,
    layout: &Layout,
    reading: &Reading,
    visit: &mut dyn FnMut(Line, &Record) -> Result<ControlFlow<()>>,
) -> Result<()> {
    // A row that looks like a total is held back, because it is a total only if no row follows.
    let mut held: Option<(Line, Record)> = None;
    let mut has_data = false;
    layout.format.read(path, reading, &mut |record| {
        // Nearly every row starts with an id or a time, and can skip the slower tests for words.
        let is_plain = record.cells.as_slice().starts_with(|first: char| first.is_ascii_digit());
        if (!is_plain && record.is_blank()) || Some(record.row) == layout.header_row {
            return Ok(ControlFlow::Continue(()));
        }
        if let Some((line, earlier)) = held.take()
            && visit(line, &earlier)?.is_break()
        {
            return Ok(ControlFlow::Break(()));
        }
        let line = classify(record, layout)?;
        if has_data && !is_plain && !layout.format.names_its_columns() && reads_as_total(record) {
            held = Some((line, record.clone()));
            return Ok(ControlFlow::Continue(()));
        }
        has_data |= line == Line::Data;
        visit(line, record)
    })?;
    held.map_or(Ok(()), |(_, last)| visit(Line::Total, &last).map(drop))
}

fn classify(record: &Record, layout: &Layout) -> Result<Line> {
    let Layout { format, names, header_row, .. } = layout;
    let (cells, row) = (&record.cells, record.row);
    if header_row.is_some_and(|header_row| row < header_row) {
        return Ok(Line::Title);
    }
    if has_unclosed_quote(record, layout) {
        fail!("row {row}: a quote is not closed, and has taken in the rows below. Export it again with values quoted");
    }
    // A sheet does not store the empty cells at a row's end.
    let is_short = cells.len() < names.len() && !matches!(format, Format::Sheet(_));
    if is_short || (names.len()..cells.len()).any(|place| !cells[place].trim().is_empty()) {
        return Ok(Line::Malformed);
    }
    let first = as_name(cells.get(0).unwrap_or_default());
    if names.len() < 2
        || !names.iter().any(|name| name == first)
        || !names.iter().all(|name| cells.iter().any(|cell| as_name(cell) == name))
    {
        return Ok(Line::Data);
    }
    if !cells.iter().zip(names).all(|(cell, name)| as_name(cell) == name) {
        fail!("row {row} is a second header, with the columns in another order. Keep the files apart");
    }
    Ok(Line::RepeatedHeader)
}

fn as_name(cell: &str) -> &str {
    trimmed(cell).trim_start_matches('\u{feff}')
}

fn reads_as_total(record: &Record) -> bool {
    let first = record.cells.iter().map(trimmed).find(|cell| !cell.is_empty()).unwrap_or_default();
    let word = first.trim_end_matches([':', '：', ' ']);
    TOTAL_WORDS.iter().any(|total| word.eq_ignore_ascii_case(total))
}

/// Two stray quotes make one value of all that lies between them. Read without the quotes, the record is then
/// several whole rows with a time in the same column, which a script of many lines is not.
fn has_unclosed_quote(record: &Record, layout: &Layout) -> bool {
    let Format::Delimited { delimiter, line_end } = layout.format else { return false };
    let (cells, width) = (&record.cells, layout.names.len());
    let bytes = cells.as_slice().as_bytes();
    let Some(first_end) = memchr::memchr(line_end, bytes).filter(|_| width >= 3) else { return false };
    // The first line's fields are counted before anything is split, as every row of an export may hold a script.
    let mut starts = (0..cells.len()).rev().filter_map(|place| Some((place, cells.range(place)?.start)));
    let (place, opened) = starts.find(|(_, start)| *start <= first_end).unwrap_or_default();
    if place + bytes[opened..first_end].iter().filter(|byte| **byte == delimiter).count() + 1 != width {
        return false;
    }
    let (delimiter, line_end) = (char::from(delimiter), char::from(line_end));
    let unquoted = cells.iter().collect::<Vec<_>>().join(&delimiter.to_string());
    let mut lines = unquoted.split(line_end).map(|line| line.split(delimiter).map(str::trim).collect::<Vec<_>>());
    let first = lines.next().unwrap_or_default();
    let is_time = |text: &str| match narrowest(text, &layout.format) {
        Some(ValueType::Integer) => matches!(text.len(), 10 | 13) && text.starts_with('1'),
        found => matches!(found, Some(ValueType::Date | ValueType::Timestamp)),
    };
    lines.any(|line| line.len() == width && (0..width).any(|place| is_time(first[place]) && is_time(line[place])))
}
