//! The sheets of an xlsx workbook.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use calamine::{DataRef, Reader, SheetType, Xlsx, open_workbook};
use capsql_core::error::{Error, Result, fail, failure};
use capsql_planner::did_you_mean;

use super::records::{Record, Visit};
use crate::options::Reading;

/// The sheets are streamed, but the texts that they share are held in memory.
const MAX_SHARED_TEXT_BYTES: u64 = 512 << 20;
const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const MAX_SHEET_COLUMNS: u32 = 16_384;

fn damaged(error: impl std::fmt::Display) -> Error {
    failure!("it is not a whole xlsx workbook ({error}). Save it again, or unpack it if it is a zip of other files")
}

/// Lists the sheet that the settings name, or else all the sheets.
pub fn sheets(path: &Path, reading: &Reading) -> Result<Vec<String>> {
    check_size(path)?;
    let workbook: Xlsx<_> = open_workbook(path).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    match &reading.sheet {
        None => Ok(names),
        Some(wanted) => match names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase()) {
            Some(name) => Ok(vec![name.clone()]),
            None => {
                fail!("it has no sheet {wanted}.{} Its sheets are {}", did_you_mean(wanted, &names), names.join(", "))
            }
        },
    }
}

fn check_size(path: &Path) -> Result<()> {
    let too_large = |limit: u64| failure!("the workbook unpacks to over {} MiB. Save it as CSV", limit >> 20);
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    if archive.decompressed_size().is_some_and(|bytes| bytes > MAX_UNPACKED_BYTES.into()) {
        return Err(too_large(MAX_UNPACKED_BYTES));
    }
    // The size is measured, because the size that a zip file states may be false.
    if let Ok(shared) = archive.by_name("xl/sharedStrings.xml")
        && io::copy(&mut shared.take(MAX_SHARED_TEXT_BYTES), &mut io::sink()).map_err(damaged)? == MAX_SHARED_TEXT_BYTES
    {
        return Err(too_large(MAX_SHARED_TEXT_BYTES));
    }
    Ok(())
}

pub fn read(path: &Path, sheet: &str, visit: Visit) -> Result<()> {
    let mut workbook: Xlsx<_> = open_workbook(path).map_err(damaged)?;
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut record = Record::default();
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (row, column) = cell.get_position();
        if column >= MAX_SHEET_COLUMNS {
            return Err(damaged("a cell lies outside the sheet"));
        }
        if u64::from(row) + 1 != record.row {
            if !record.cells.is_empty() && visit(&record)?.is_break() {
                return Ok(());
            }
            record.clear();
            record.row = u64::from(row) + 1;
        }
        while record.cells.len() < column as usize {
            record.cells.push_field("");
        }
        record.numbers.extend(matches!(cell.get_value(), DataRef::Float(_)).then_some(record.cells.len()));
        record.cells.push_field(&as_text(cell.get_value()));
    }
    visit(&record).map(drop)
}

fn as_text(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => value.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = (time.as_f64() * 86_400.0).round() as i64;
            format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        DataRef::DateTime(time) => match time.as_datetime() {
            Some(moment) if time.as_f64().fract() == 0.0 => moment.date().to_string(),
            Some(moment) => moment.to_string(),
            None => "#DATE!".to_owned(),
        },
    }
}
