//! JSON and JSON Lines. A record is an object; what is nested in it stays JSON text.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::BufReader;
use std::ops::ControlFlow;
use std::path::Path;

use capsql_core::error::{Error, Result, fail, failure};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::records::{Limited, MAX_COLUMNS, Record, Visit, is_misdecoded, text, wrong_encoding};
use crate::options::Reading;

/// A document is held in memory whole. JSON Lines may be of any length.
const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

/// Its values are as they were written, so that a long number keeps its digits.
type Object<'a> = HashMap<String, &'a RawValue>;

/// Reads the file twice, because any record may add a new key.
pub fn read(path: &Path, reading: &Reading, visit: Visit) -> Result<()> {
    let mut record = Record::default();
    let mut places: HashMap<String, usize> = HashMap::new();
    for_each_object(path, reading, &mut |object| {
        let mut new: Vec<_> = object.into_iter().filter(|(key, _)| !places.contains_key(key)).collect();
        // The values are slices of one text, so this is the order they were written in.
        new.sort_by_key(|(_, value)| value.get().as_ptr());
        for (key, _) in new {
            record.cells.push_field(&key);
            places.insert(key, places.len());
        }
        if places.len() > MAX_COLUMNS {
            fail!("its records have over {MAX_COLUMNS} different keys. Save it as a list of records");
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if places.is_empty() || visit(&record)?.is_break() {
        return Ok(());
    }
    let keys = record.cells.clone();
    for_each_object(path, reading, &mut |object| {
        record.clear();
        record.row += 1;
        for (place, key) in keys.iter().enumerate() {
            let written = object.get(key).map_or("null", |value| value.get());
            if written.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
                record.numbers.push(place);
                record.cells.push_field(written);
                continue;
            }
            match serde_json::from_str::<Value>(written) {
                Ok(Value::Null) => record.cells.push_field(""),
                Ok(Value::String(text)) => record.cells.push_field(&text),
                Ok(other) => record.cells.push_field(&other.to_string()),
                Err(error) => fail!(
                    "record {}, key {key}: it is nested over 128 deep, or is not valid ({error}). Correct it, or export it again",
                    record.row
                ),
            }
        }
        visit(&record)
    })
}

fn for_each_object(
    path: &Path,
    reading: &Reading,
    visit: &mut dyn FnMut(Object<'_>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let left = Cell::new(MAX_DOCUMENT_BYTES);
    let refusal =
        format!("one JSON document is over {} MiB. Save it as JSON Lines, a record a line", MAX_DOCUMENT_BYTES >> 20);
    let bytes = BufReader::new(Limited { inner: text(path, reading)?, left: &left, refusal });
    let mut number = 0;
    for document in Deserializer::from_reader(bytes).into_iter::<Box<RawValue>>() {
        left.set(MAX_DOCUMENT_BYTES);
        let document = document.map_err(|error| explain(error, reading))?;
        for item in records_in(&document, reading.records.as_deref())? {
            number += 1;
            if is_misdecoded(item.get(), reading) {
                fail!("record {number}: {}", wrong_encoding(reading));
            }
            let Ok(object) = serde_json::from_str::<Object<'_>>(item.get()) else {
                fail!(
                    "record {number} is not an object. Save the file as a list of objects, or name the list with `records`"
                );
            };
            if visit(object)?.is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The list at `path`. A document that lacks the path's first key is itself the list, or the one record.
fn records_in<'a>(document: &'a RawValue, path: Option<&str>) -> Result<Vec<&'a RawValue>> {
    let mut value = document;
    for (depth, key) in path.into_iter().flat_map(|path| path.split('.')).enumerate() {
        let members: HashMap<String, &RawValue> = serde_json::from_str(value.get()).unwrap_or_default();
        match members.get(key) {
            Some(member) if member.get() != "null" => value = member,
            None if depth == 0 => break,
            _ => return Ok(Vec::new()),
        }
    }
    if value.get().starts_with('[') {
        serde_json::from_str(value.get()).map_err(|error| failure!("{error}"))
    } else {
        Ok(vec![value])
    }
}

fn explain(error: serde_json::Error, reading: &Reading) -> Error {
    match error {
        _ if error.is_io() => std::io::Error::from(error).into(),
        _ if error.is_eof() => failure!("the JSON is cut short at line {}. Export it again", error.line()),
        _ if error.to_string().starts_with("invalid unicode") => {
            failure!("line {}: {}", error.line(), wrong_encoding(reading))
        }
        _ => failure!("it is not valid JSON: {error}. Correct it there, or export it again"),
    }
}
