//! Numbers as people write them: either decimal mark, with or without groups of thousands.

use std::borrow::Cow;

use super::{Fault, Mark};

const NOT_A_NUMBER: Fault = Fault::Not("a number");

/// These group thousands under either decimal mark.
const GROUP_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

impl Mark {
    pub(super) fn takes_a_point(self) -> bool {
        matches!(self, Self::Point | Self::PresumedPoint)
    }
}

pub fn double(text: &str, mark: Mark) -> Result<f64, Fault> {
    let value = match text.parse() {
        Ok(value) if mark.takes_a_point() => Some(value),
        _ => plain(text, mark)?.parse().ok(),
    };
    value.filter(|value: &f64| value.is_finite()).ok_or(NOT_A_NUMBER)
}

pub fn integer(text: &str, mark: Mark) -> Result<i64, Fault> {
    if let Ok(value) = text.parse() {
        return Ok(value);
    }
    plain(text, mark)?.parse().or_else(|_| {
        let value = double(text, mark)?;
        let is_whole = value.fract() == 0.0 && value.abs() < i64::MAX as f64;
        if is_whole { Ok(value as i64) } else { Err(Fault::Not("a whole number that fits 64 bits")) }
    })
}

/// The decimal mark, if only one of the two makes sense of `text`.
pub fn proven_mark(text: &str) -> Option<Mark> {
    match (double(text, Mark::Point).is_ok(), double(text, Mark::Comma).is_ok()) {
        (true, false) => Some(Mark::Point),
        (false, true) => Some(Mark::Comma),
        _ => None,
    }
}

/// The text as Rust reads numbers.
fn plain(text: &str, mark: Mark) -> Result<Cow<'_, str>, Fault> {
    let is_plain =
        |byte: u8| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'e' | b'E') || (byte == b'.' && mark.takes_a_point());
    if text.bytes().all(is_plain) {
        return Ok(Cow::Borrowed(text));
    }
    match (mark, ungrouped(text, '.', ','), ungrouped(text, ',', '.')) {
        (Mark::Point, Some(number), _) | (Mark::Comma, _, Some(number)) => Ok(Cow::Owned(number)),
        (Mark::Point, None, Some(_)) => Err(Fault::Not("a number with a decimal point")),
        (Mark::Comma, Some(_), None) => Err(Fault::Not("a number with a decimal comma")),
        (_, None, None) => Err(NOT_A_NUMBER),
        (_, Some(number), _) if !text.contains(['.', ',']) => Ok(Cow::Owned(number)),
        _ => Err(Fault::OpenDecimalMark),
    }
}

fn ungrouped(text: &str, decimal: char, thousands: char) -> Option<String> {
    let text = text.replace('\u{2212}', "-");
    let (whole, fraction) = text.split_once(decimal).unwrap_or((&text, ""));
    let is_separator = |character: char| character == thousands || GROUP_SEPARATORS.contains(&character);
    let mut groups = whole.trim_start_matches(['+', '-']).split(is_separator);
    let lead = groups.next()?;
    let is_grouped_well =
        (1..=3).contains(&lead.len()) && !lead.starts_with('0') && groups.all(|group| group.len() == 3);
    if whole.contains(is_separator) && !is_grouped_well {
        return None;
    }
    let mut number = whole.replace(is_separator, "");
    if !fraction.is_empty() {
        number = format!("{number}.{fraction}");
    }
    number.parse::<f64>().is_ok_and(f64::is_finite).then_some(number)
}
