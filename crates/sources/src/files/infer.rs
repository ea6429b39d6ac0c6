//! Types for the columns of a text file that no kind declares. Nothing that would lose a character becomes a number.

use capsql_planner::{Mark, Spelling, ValueType, from_texts, is_null_word};

use super::lines::is_missing_value;
use super::records::Format;

/// A double keeps this many digits. A longer run of them is an id.
const EXACT_DIGITS: usize = 15;

/// What a column's values so far say of its type.
#[derive(Default)]
pub struct TypeGuess {
    known: Option<ValueType>,
    has_missing_value: bool,
    has_integer_beyond_doubles: bool,
}

impl TypeGuess {
    /// `is_number` says whether the file holds the value as a number.
    pub fn note(&mut self, text: &str, is_number: bool, format: &Format) {
        if self.known == Some(ValueType::Text) {
            return;
        }
        if is_missing_value(text) {
            self.has_missing_value = true;
            return;
        }
        self.has_integer_beyond_doubles |= text.parse::<i64>().is_ok_and(|whole| whole as f64 as i128 != whole as i128);
        let found = match narrowest(text, format) {
            Some(ValueType::Text) if is_number && text.contains(['e', 'E']) => Some(ValueType::Double),
            Some(ValueType::Integer | ValueType::Double) if !is_number && format.names_its_columns() => {
                Some(ValueType::Text)
            }
            found => found,
        };
        self.known = widen(self.known.take(), found);
    }

    /// None where every value is NULL.
    pub fn value_type(self) -> Option<ValueType> {
        match self.known {
            Some(ValueType::Double) if self.has_integer_beyond_doubles => Some(ValueType::Text),
            None | Some(ValueType::Boolean) if self.has_missing_value => Some(ValueType::Text),
            known => known,
        }
    }
}

/// The narrowest type of one value, or None for NULL.
pub fn narrowest(text: &str, format: &Format) -> Option<ValueType> {
    if is_null_word(text) {
        return None;
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let takes_comma = matches!(format, Format::Delimited { delimiter, .. } if *delimiter != b',');
    let as_point = if takes_comma { unsigned.replacen(',', ".", 1) } else { unsigned.to_owned() };
    // 12e3 is more likely an id in hex.
    let is_hex = unsigned.contains(['e', 'E']) && !as_point.contains(['.', '+', '-']);
    let is_number = unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.')
        && !is_hex
        && as_point.parse::<f64>().is_ok_and(f64::is_finite);
    let has_leading_zero = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_whole = unsigned.bytes().all(|byte| byte.is_ascii_digit());
    Some(match text.to_lowercase().as_str() {
        "true" | "false" => ValueType::Boolean,
        _ if is_number && has_leading_zero => ValueType::Text,
        _ if is_number && is_whole && text.parse::<i64>().is_ok() => ValueType::Integer,
        _ if is_number && !(is_whole && unsigned.len() > EXACT_DIGITS) => ValueType::Double,
        _ if !is_number && is_grouped_number(unsigned) => ValueType::Double,
        _ if is_number || text.parse::<f64>().is_ok() || !is_date(text) => ValueType::Text,
        _ if text.contains([':', '时']) => ValueType::Timestamp,
        _ => ValueType::Date,
    })
}

/// Whether it is a number with thousands separators, under either decimal mark. Staging decides which.
fn is_grouped_number(unsigned: &str) -> bool {
    let runs: Vec<&str> = unsigned.split(|next: char| !next.is_ascii_digit()).collect();
    let is_ip_address = unsigned.matches('.').count() == 3 && runs.len() == 4;
    let is_read_with = |decimal_mark: Mark| {
        Spelling::in_zone("UTC").is_ok_and(|spelling| {
            let spelling = Spelling { decimal_mark, ..spelling };
            from_texts(&[Some(unsigned)], &ValueType::Double, &spelling, "UTC", &mut |_, _| Err(())).is_ok()
        })
    };
    matches!(runs[..], [lead, group, ..] if !lead.is_empty() && group.len() == 3)
        && !is_ip_address
        && !unsigned.contains(char::is_alphabetic)
        && [Mark::Point, Mark::Comma].into_iter().any(is_read_with)
}

/// Whether it is a date, with either the day or the month first. Staging decides which.
fn is_date(text: &str) -> bool {
    let Ok(spelling) = Spelling::in_zone("UTC") else { return false };
    [true, false].into_iter().any(|day_first| {
        let spelling = Spelling { day_first: Some(day_first), ..spelling.clone() };
        text.len() >= 8
            && from_texts(&[Some(text)], &ValueType::Timestamp, &spelling, "UTC", &mut |_, _| Err(())).is_ok()
    })
}

/// A type that holds the values of both.
fn widen(known: Option<ValueType>, found: Option<ValueType>) -> Option<ValueType> {
    use ValueType::{Date, Double, Integer, Text, Timestamp};
    match (known, found) {
        (known, None) | (None, known) => known,
        (Some(known), Some(found)) if known == found => Some(known),
        (Some(Integer | Double), Some(Integer | Double)) => Some(Double),
        (Some(Date | Timestamp), Some(Date | Timestamp)) => Some(Timestamp),
        _ => Some(Text),
    }
}
