//! Finds a file's header, and with it the delimiter or sheet to read.

mod mapping;

use std::ops::ControlFlow;
use std::path::Path;

use capsql_core::error::{Result, fail};
use capsql_planner::{Column, ValueType};

pub use self::mapping::{Mapping, shortened};
use self::mapping::{letters, places_of};
use super::Request;
use super::records::{Format, MAX_COLUMNS, Record, wrong_encoding};

/// How far down a header is looked for.
const SAMPLE_ROWS: usize = 50;
const SAMPLE_BYTES: usize = 1 << 20;

/// How a file's records are laid out.
pub struct Layout {
    pub format: Format,
    pub names: Vec<String>,
    /// The header's row, unless the settings name the columns.
    pub header_row: Option<u64>,
    /// The other sheets that hold anything.
    pub unread_sheets: Vec<String>,
}

struct Sample {
    format: Format,
    records: Vec<Record>,
}

impl Layout {
    /// None for a file that holds no records and so names no columns, as `[]` does.
    pub(super) fn find(path: &Path, shown: &str, request: &Request) -> Result<Option<Self>> {
        let reading = &request.input.reading;
        let mut samples = samples(path, shown, request)?;
        samples.retain(|sample| !sample.records.is_empty());
        match samples.first() {
            None if Format::candidates(path, shown, reading)? == [Format::Json] => return Ok(None),
            None => fail!("the file is empty. Export it again"),
            Some(sample) if sample.records[0].cells.as_slice().contains('\0') => {
                fail!("it is not text, or is UTF-16 without a mark: try --encoding utf-16le")
            }
            Some(_) => {}
        }
        let sheets: Vec<&String> = samples
            .iter()
            .filter_map(|sample| if let Format::Sheet(name) = &sample.format { Some(name) } else { None })
            .collect();
        let layout = |sample: &Sample, names: Vec<String>, header_row: Option<u64>| {
            let unread_sheets = sheets
                .iter()
                .filter(|name| sample.format != Format::Sheet((**name).clone()))
                .map(|name| (*name).clone())
                .collect();
            Some(Self { format: sample.format.clone(), names, header_row, unread_sheets })
        };

        let mut headers: Vec<(Fit, &Sample, &Record)> =
            samples.iter().filter_map(|sample| sample.best_header(request)).collect();
        // The sort is stable, so a comma wins a tie.
        headers.sort_by_key(|(fit, ..)| std::cmp::Reverse(*fit));
        let whole = headers.iter().filter(|(fit, ..)| fit.is_whole).count();
        if sheets.len() > 1 && (whole > 1 || (whole == 0 && reading.columns.is_some())) {
            fail!(
                "more than one of its sheets could be meant ({}). Choose with --sheet",
                sheets.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ")
            );
        }
        let unreadable = match headers.first().filter(|(fit, ..)| fit.is_whole) {
            Some((.., header)) => Some(*header).filter(|header| !header.undecoded.is_empty()),
            None => samples[0].records.iter().find(|record| !record.undecoded.is_empty() && reading.columns.is_none()),
        };
        if let Some(record) = unreadable {
            fail!("row {}: {}", record.row, wrong_encoding(reading));
        }
        match (headers.first(), &reading.columns) {
            (Some((fit, sample, header)), given)
                if fit.is_whole || given.is_none() || sample.format.names_its_columns() =>
            {
                Ok(layout(sample, names_in(header), Some(header.row)))
            }
            (_, Some(names)) => {
                let closest = samples.iter().min_by_key(|sample| sample.records[0].cells.len().abs_diff(names.len()));
                Ok(closest.and_then(|sample| layout(sample, names.clone(), None)))
            }
            _ if samples.iter().any(|sample| sample.records[0].cells.len() > MAX_COLUMNS) => {
                fail!("it has over {MAX_COLUMNS} columns")
            }
            _ => {
                let required = request
                    .wanted
                    .columns
                    .iter()
                    .filter(|column| column.is_required)
                    .map(|column| column.name.as_str());
                let required = required.collect::<Vec<_>>().join(", ");
                let expected = if required.is_empty() { String::new() } else { format!(" that names {required}") };
                fail!(
                    "it has no header{expected}. If it has none, name its columns in order with --columns, or `columns` in capsql.toml"
                )
            }
        }
    }
}

/// The first records of each way to read the file. A wrong delimiter may fail where the right one does not.
fn samples(path: &Path, shown: &str, request: &Request) -> Result<Vec<Sample>> {
    let (mut samples, mut first_error) = (Vec::new(), None);
    for format in Format::candidates(path, shown, &request.input.reading)? {
        let (mut records, mut bytes) = (Vec::new(), 0);
        let outcome = format.read(path, &request.input.reading, &mut |record| {
            bytes += record.cells.as_slice().len() + record.cells.len();
            records.extend((!record.is_blank()).then(|| record.clone()));
            let is_enough = format.names_its_columns()
                || records.len() == SAMPLE_ROWS
                || (bytes > SAMPLE_BYTES && !records.is_empty());
            Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        first_error = first_error.or(outcome.err());
        samples.push(Sample { format, records });
    }
    match first_error {
        Some(error) if samples.iter().all(|sample| sample.best_header(request).is_none()) => Err(error),
        _ => Ok(samples),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// It names every required column.
    is_whole: bool,
    score: usize,
}

impl Sample {
    fn best_header(&self, request: &Request) -> Option<(Fit, &Self, &Record)> {
        let Request { wanted, input, .. } = request;
        if wanted.columns.is_empty() {
            return self.likely_header(input.reading.columns.as_deref());
        }
        let fits = self
            .records
            .iter()
            .filter(|record| record.cells.len() <= MAX_COLUMNS || self.records.len() == 1)
            .map(|record| {
                let names = names_in(record);
                let (found, absent): (Vec<&Column>, _) = wanted
                    .columns
                    .iter()
                    .partition(|column| !places_of(column, &names, &input.reading.rename).is_empty());
                (Fit { is_whole: absent.iter().all(|column| !column.is_required), score: found.len() }, self, record)
            });
        let mut best: Option<(Fit, &Self, &Record)> = None;
        for candidate in fits.filter(|(fit, ..)| fit.score > 0 || self.format.names_its_columns()) {
            if candidate.0.is_whole {
                return Some(candidate);
            }
            best = best.filter(|best| best.0 >= candidate.0).or(Some(candidate));
        }
        best
    }

    /// With no names to look for: the first row that is as wide as the rows below, if it holds no number or date.
    fn likely_header(&self, given: Option<&[String]>) -> Option<(Fit, &Self, &Record)> {
        let filled = |record: &Record| names_in(record).len();
        let is_ragged = matches!(self.format, Format::Sheet(_));
        let width_of = |record: &Record| if is_ragged { filled(record) } else { record.cells.len() };
        let rows_of = |width: usize| self.records.iter().filter(|record| width_of(record) == width).count();
        let width = self
            .records
            .iter()
            .map(width_of)
            .max_by_key(|&width| (width > 1, if is_ragged { 0 } else { rows_of(width) }, width))?;
        let is_titled = |record: &&Record| width > 2 && filled(record) == 1;
        let header = self.records.iter().find(|record| {
            (width_of(record) == width || is_ragged && filled(record) * 2 > width) && !is_titled(record)
        })?;
        let names = names_in(header);
        let is_value = |name: &String| {
            super::infer::narrowest(name, &self.format)
                .is_some_and(|found| ![ValueType::Text, ValueType::Boolean].contains(&found))
        };
        let is_header = match given {
            _ if self.format.names_its_columns() => true,
            Some(given) => names.iter().map(|name| letters(name)).eq(given.iter().map(|name| letters(name))),
            None => !names.iter().any(is_value) || are_successive_years(names.iter().filter(|name| is_value(name))),
        };
        // If every value of a single column contains another delimiter, the file uses that delimiter.
        let is_split_wrongly =
            width == 1 && self.records.iter().all(|record| record.cells[0].contains([',', '\t', ';', '|']));
        // Names and numbers hold commas more often than they hold the other delimiters.
        let wins_ties = !matches!(self.format, Format::Delimited { delimiter: b',', .. });
        let score = if width > 1 { 2 * (rows_of(width) * MAX_COLUMNS + width) + usize::from(wins_ties) } else { 0 };
        let is_accepted = is_header && (!is_split_wrongly || !matches!(self.format, Format::Delimited { .. }));
        is_accepted.then_some((Fit { is_whole: true, score }, self, header))
    }
}

/// As in `name,2025,2026`.
fn are_successive_years<'a>(names: impl Iterator<Item = &'a String>) -> bool {
    let years: Option<Vec<u16>> =
        names.map(|name| name.parse::<u16>().ok().filter(|year| (1990..2100).contains(year))).collect();
    years.is_some_and(|years| years.len() > 1 && years.windows(2).all(|pair| pair[0] + 1 == pair[1]))
}

/// The record's cells without padding, and without the empty cells that a spreadsheet leaves at the end.
fn names_in(record: &Record) -> Vec<String> {
    let mut names: Vec<String> = record.cells.iter().map(|cell| trimmed(cell).to_owned()).collect();
    while names.pop_if(|last| last.is_empty()).is_some() {}
    names
}

/// Removes padding. It also removes quotes after a space, which the CSV parser leaves in the value.
#[inline]
pub fn trimmed(cell: &str) -> &str {
    // This fast path covers nearly every cell, and is several times faster.
    if let [b'!'..=b'~', .., b'!'..=b'~'] = cell.as_bytes() {
        return cell;
    }
    let bare = cell.trim();
    let unquoted = || bare.strip_prefix('"')?.strip_suffix('"');
    cell.starts_with(' ').then(unquoted).flatten().unwrap_or(bare)
}
