//! Streams the events of one file. No message quotes a line, as it may hold a secret.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use capsql_core::error::{Result, fail};
use capsql_core::session::Work;

use super::events::{Event, Named, parser_of};
use super::problems::{Problem, Problems};
use crate::files::{first_bytes, text};
use crate::options::Reading;

/// This much of a line is read before deciding whether the rest is needed. A query's plan may be far longer.
const HEAD_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: u64 = 128 << 20;
const LINES_BETWEEN_REPORTS: u64 = 50_000;
const UNREADABLE: [(&[u8], &str); 7] = [
    (b"\x82SNAPPY\0", "snappy"),
    (b"\xff\x06\0\0sNaP", "snappy"),
    (b"ZV", "lzf"),
    (b"\x04\x22\x4d\x18", "the lz4 command's frame format"),
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ", "xz"),
    (b"PK\x03\x04", "zip"),
];

pub struct LogFile<'a> {
    pub path: &'a Path,
    pub shown: &'a str,
    pub reading: &'a Reading,
    pub work: &'a Work,
}

enum Line {
    Needed(Box<Event>),
    Skipped,
    Blank,
    Bad(&'static str),
    End,
}

impl LogFile<'_> {
    pub fn read(
        &self,
        problems: &mut Problems,
        mut visit: impl FnMut(Event, &mut Problems) -> Result<()>,
    ) -> Result<()> {
        let magic = first_bytes(self.path)?;
        if let Some((_, codec)) = UNREADABLE.iter().find(|(start, _)| magic.starts_with(start)) {
            fail!(
                "it is compressed with {codec}, which capsql can't read. Unpack it first, or have Spark write \
                 spark.eventLog.compression.codec=zstd"
            );
        }
        let mut input = BufReader::with_capacity(1 << 16, text(self.path, self.reading)?);
        let (mut buffer, mut has_events) = (Vec::new(), false);
        // A bad line counts as truncated only if it is the last line.
        let mut bad: Option<(u64, &str)> = None;
        for number in 1_u64.. {
            self.work.check()?;
            if number.is_multiple_of(LINES_BETWEEN_REPORTS) {
                self.work.doing(format!("reading {}: {number} events", self.shown));
            }
            let (line, is_cut) = match next_line(&mut input, &mut buffer) {
                Ok(line) => (line, false),
                // A running application has not finished its last compressed block.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => (parse(&buffer), true),
                Err(error) => fail!("line {number}: {error}"),
            };
            if !matches!(line, Line::Blank | Line::End)
                && let Some((earlier, fault)) = bad.take()
            {
                if !self.reading.skip_bad_rows {
                    fail!("line {earlier} {fault}. Correct it, or leave such lines out with --skip-bad-rows");
                }
                problems.note(Problem::BadLine, 1, || format!("line {earlier}"));
            }
            let has_ended = is_cut || matches!(line, Line::End);
            match line {
                Line::Needed(event) => {
                    has_events = true;
                    visit(*event, problems)?;
                }
                Line::Skipped => has_events = true,
                Line::Bad(_) if !has_events && !self.reading.skip_bad_rows && !starts_an_event(&buffer) => {
                    fail!(
                        "it is not a Spark event log, whose every line is a JSON object with an Event. Check the location"
                    )
                }
                Line::Bad(fault) => bad = Some((number, fault)),
                Line::Blank | Line::End => {}
            }
            if has_ended {
                if let Some(last) = bad.map(|bad| bad.0).or(is_cut.then_some(number)) {
                    problems.note(Problem::CutLine, 1, || format!("line {last}"));
                }
                break;
            }
        }
        Ok(())
    }
}

fn next_line(input: &mut impl BufRead, buffer: &mut Vec<u8>) -> io::Result<Line> {
    buffer.clear();
    let length = input.by_ref().take(HEAD_BYTES).read_until(b'\n', buffer)?;
    if length == 0 {
        return Ok(Line::End);
    }
    if length as u64 == HEAD_BYTES && !buffer.ends_with(b"\n") {
        if leading_name(buffer).is_some_and(|name| parser_of(name).is_none()) {
            input.skip_until(b'\n')?;
            return Ok(Line::Skipped);
        }
        input.by_ref().take(MAX_LINE_BYTES - HEAD_BYTES).read_until(b'\n', buffer)?;
        if buffer.len() as u64 == MAX_LINE_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB long. Remove it", MAX_LINE_BYTES >> 20)));
        }
    }
    Ok(parse(buffer))
}

fn parse(line: &[u8]) -> Line {
    let trimmed = line.trim_ascii();
    if trimmed.is_empty() {
        return Line::Blank;
    }
    let looks_whole = line.ends_with(b"\n") && trimmed.ends_with(b"}");
    let parser = match leading_name(trimmed).filter(|_| looks_whole) {
        Some(name) => parser_of(name),
        None => match serde_json::from_slice::<Named>(trimmed) {
            Ok(named) if trimmed.starts_with(b"{") => parser_of(named.event.as_bytes()),
            _ => return Line::Bad("is not a whole JSON object with an Event"),
        },
    };
    match parser.map(|parser| parser(trimmed)) {
        None => Line::Skipped,
        Some(Ok(event)) => Line::Needed(Box::new(event)),
        Some(Err(error)) if error.is_data() => Line::Bad("lacks a field of its event, or has one of the wrong type"),
        Some(Err(_)) => Line::Bad("is not valid JSON in UTF-8"),
    }
}

fn starts_an_event(line: &[u8]) -> bool {
    leading_name(line).is_some() || b"{\"Event\":\"".iter().zip(line).all(|(expected, byte)| expected == byte)
}

/// Spark writes the event's name first, so events that are not needed can be skipped without parsing.
fn leading_name(line: &[u8]) -> Option<&[u8]> {
    let mut rest = line;
    for token in [&b"{"[..], b"\"Event\"", b":", b"\""] {
        rest = rest.trim_ascii_start().strip_prefix(token)?;
    }
    Some(&rest[..rest.iter().position(|&byte| byte == b'"')?])
}
