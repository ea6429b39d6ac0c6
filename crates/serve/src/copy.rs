//! `COPY ... TO STDOUT`: its syntax, and rows in its three formats. Every other COPY is refused.

use bytes::{BufMut, BytesMut};
use capsql_planner::is_keyword;
use datafusion::arrow::array::RecordBatch;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};
use pgwire::messages::{Message, PgWireBackendMessage as Reply};

use super::command::{Command, Tokens, split, text_of};
use super::encode::{Column, column_values, put_value};
use super::refusal::{Outcome, Refusal, refusal, refuse};

/// The signature, no flags and no extension.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = b"\xff\xff";

#[derive(Clone)]
pub enum CopyFormat {
    Binary,
    Lines(Lines),
}

/// The text format, or CSV.
#[derive(Clone)]
pub struct Lines {
    has_header: bool,
    delimiter: u8,
    null: String,
    /// None for the text format, which has backslashes in place of quotes.
    quoting: Option<Quoting>,
}

#[derive(Clone, Copy)]
struct Quoting {
    quote: u8,
    escape: u8,
    is_forced: bool,
}

/// The options as the client wrote them.
#[derive(Default)]
struct Options {
    format: Option<String>,
    has_header: bool,
    delimiter: Option<String>,
    null: Option<String>,
    quote: Option<String>,
    escape: Option<String>,
    forces_quotes: bool,
}

/// Reads the tokens that follow the word COPY.
pub fn parse(tokens: &[TokenWithSpan]) -> Outcome<Command> {
    let mut depth = 0_isize;
    let direction = tokens.iter().position(|token| {
        depth += isize::from(token.token == Token::LParen) - isize::from(token.token == Token::RParen);
        depth == 0 && (is_keyword(&token.token, Keyword::TO) || is_keyword(&token.token, Keyword::FROM))
    });
    let Some(direction) = direction else { return Err(bad_syntax()) };
    match &tokens[direction..] {
        [to, target, options @ ..]
            if is_keyword(&to.token, Keyword::TO) && is_keyword(&target.token, Keyword::STDOUT) =>
        {
            Ok(Command::Copy { query: query_of(&tokens[..direction])?, format: Options::parse(options)?.checked()? })
        }
        _ => refuse!(
            READ_ONLY_SQL_TRANSACTION,
            "this server is read-only, and copies only TO STDOUT. In psql, write \\copy to fill a file of your own"
        ),
    }
}

fn bad_syntax() -> Refusal {
    refusal!(SYNTAX_ERROR, "bad SQL: write COPY (query) TO STDOUT, or COPY table (columns) TO STDOUT")
}

fn inside_brackets(tokens: &[TokenWithSpan]) -> Option<&[TokenWithSpan]> {
    match tokens {
        [open, inside @ .., close] if open.token == Token::LParen && close.token == Token::RParen => Some(inside),
        _ => None,
    }
}

fn are_names(tokens: &[TokenWithSpan], separator: &Token) -> bool {
    let is_name = |part: &[TokenWithSpan]| matches!(part, [TokenWithSpan { token: Token::Word(_), .. }]);
    tokens.split(|token| token.token == *separator).all(is_name)
}

fn query_of(source: &[TokenWithSpan]) -> Outcome<Tokens> {
    if let Some(query) = inside_brackets(source) {
        // This is checked first, so that one COPY inside another can't recurse.
        if query.first().is_some_and(|first| text_of(&first.token) == "copy") {
            return Err(Refusal::not_a_query());
        }
        return match Command::of(query.to_vec())? {
            Command::Query(query) => Ok(query),
            _ => Err(Refusal::not_a_query()),
        };
    }
    let bracket = source.iter().position(|token| token.token == Token::LParen);
    let (table, list) = source.split_at(bracket.unwrap_or(source.len()));
    let columns = match inside_brackets(list) {
        Some(names) if are_names(names, &Token::Comma) => names.to_vec(),
        None if list.is_empty() => split("*")?.concat(),
        _ => return Err(bad_syntax()),
    };
    if !are_names(table, &Token::Period) {
        return Err(bad_syntax());
    }
    Ok([split("SELECT")?.concat(), columns, split("FROM")?.concat(), table.to_vec()].concat())
}

impl Options {
    /// Takes both `(FORMAT csv, HEADER)` and the older `CSV HEADER`.
    fn parse(tokens: &[TokenWithSpan]) -> Outcome<Self> {
        let tokens =
            &tokens[usize::from(tokens.first().is_some_and(|first| is_keyword(&first.token, Keyword::WITH)))..];
        let tokens = inside_brackets(tokens).unwrap_or(tokens);
        let meaningful =
            tokens.iter().filter(|token| token.token != Token::Comma && !is_keyword(&token.token, Keyword::AS));
        let mut rest = meaningful.map(|token| &token.token).peekable();
        let mut options = Self::default();
        while let Some(token) = rest.next() {
            let name = text_of(token);
            let needs_value = || refusal!(SYNTAX_ERROR, "bad SQL: COPY's {} needs a value", name.to_uppercase());
            match name.as_str() {
                "csv" | "binary" => options.format = Some(name.clone()),
                "format" => options.format = Some(rest.next().map(text_of).ok_or_else(needs_value)?.to_lowercase()),
                "header" => {
                    let given = rest.next_if(|next| boolean(next).is_some());
                    options.has_header = given.and_then(boolean).unwrap_or(true);
                }
                "delimiter" => options.delimiter = Some(rest.next().and_then(string).ok_or_else(needs_value)?),
                "null" => options.null = Some(rest.next().and_then(string).ok_or_else(needs_value)?),
                "quote" => options.quote = Some(rest.next().and_then(string).ok_or_else(needs_value)?),
                "escape" => options.escape = Some(rest.next().and_then(string).ok_or_else(needs_value)?),
                "force" | "force_quote" => {
                    if rest.find(|next| text_of(next) != "quote") != Some(&Token::Mul) {
                        refuse!(
                            FEATURE_NOT_SUPPORTED,
                            "COPY can force quotes only on all columns. Write FORCE_QUOTE *"
                        );
                    }
                    options.forces_quotes = true;
                }
                "encoding" => {
                    let encoding = rest.next().map(text_of).ok_or_else(needs_value)?;
                    if !matches!(encoding.to_lowercase().as_str(), "utf8" | "utf-8") {
                        refuse!(FEATURE_NOT_SUPPORTED, "COPY writes only UTF8, and not {encoding}");
                    }
                }
                _ => refuse!(
                    SYNTAX_ERROR,
                    "COPY has no option {name}. It has FORMAT, HEADER, DELIMITER, NULL, QUOTE, ESCAPE and FORCE_QUOTE"
                ),
            }
        }
        Ok(options)
    }

    /// Refuses the options under which the rows could not be read back.
    fn checked(self) -> Outcome<CopyFormat> {
        let format = self.format.as_deref().unwrap_or("text");
        if format != "csv" && (self.quote.is_some() || self.escape.is_some() || self.forces_quotes) {
            refuse!(INVALID_PARAMETER_VALUE, "QUOTE, ESCAPE and FORCE_QUOTE go only with FORMAT csv");
        }
        let (delimiter, null, quoting) = match format {
            "binary" if self.has_header || self.delimiter.is_some() || self.null.is_some() => {
                refuse!(INVALID_PARAMETER_VALUE, "HEADER, DELIMITER and NULL do not go with FORMAT binary")
            }
            "binary" => return Ok(CopyFormat::Binary),
            "text" => (b'\t', "\\N", None),
            "csv" => {
                let quote = one_byte("QUOTE", self.quote.as_deref(), b'"')?;
                let escape = one_byte("ESCAPE", self.escape.as_deref(), quote)?;
                (b',', "", Some(Quoting { quote, escape, is_forced: self.forces_quotes }))
            }
            _ => refuse!(INVALID_PARAMETER_VALUE, "COPY has no format {format}. It has text, csv and binary"),
        };
        let delimiter = one_byte("DELIMITER", self.delimiter.as_deref(), delimiter)?;
        let null = self.null.unwrap_or_else(|| null.to_owned());
        let quote = quoting.map(|quoting| quoting.quote);
        if quote == Some(delimiter) {
            refuse!(INVALID_PARAMETER_VALUE, "COPY's DELIMITER and QUOTE must differ");
        }
        // After a backslash, these have a meaning of their own.
        if quote.is_none() && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
            refuse!(INVALID_PARAMETER_VALUE, "the text format can't have the DELIMITER {}", char::from(delimiter));
        }
        if null.bytes().any(|byte| [delimiter, b'\n', b'\r'].contains(&byte) || Some(byte) == quote) {
            refuse!(INVALID_PARAMETER_VALUE, "COPY's NULL can't hold the delimiter, the quote or a line break");
        }
        Ok(CopyFormat::Lines(Lines { has_header: self.has_header, delimiter, null, quoting }))
    }
}

fn boolean(token: &Token) -> Option<bool> {
    match text_of(token).to_lowercase().as_str() {
        "true" | "on" | "1" => Some(true),
        "false" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn string(token: &Token) -> Option<String> {
    matches!(token, Token::SingleQuotedString(_) | Token::EscapedStringLiteral(_)).then(|| text_of(token))
}

fn one_byte(option: &str, given: Option<&str>, default: u8) -> Outcome<u8> {
    match given.map(str::as_bytes) {
        None => Ok(default),
        Some(&[byte]) if byte != b'\n' && byte != b'\r' => Ok(byte),
        Some(_) => refuse!(INVALID_PARAMETER_VALUE, "COPY's {option} must be one ASCII character. A tab is E'\\t'"),
    }
}

impl CopyFormat {
    /// The messages that come before the rows.
    pub fn opening(&self, columns: &[Column]) -> Vec<Reply> {
        let code = i8::from(matches!(self, Self::Binary));
        let response = CopyOutResponse::new(code, columns.len() as i16, vec![i16::from(code); columns.len()]);
        let mut replies = vec![Reply::CopyOutResponse(response)];
        if let Self::Lines(lines) = self
            && lines.has_header
        {
            let names = columns.iter().map(|column| Some(column.name.clone().into_bytes())).collect();
            let quoting = lines.quoting.map(|quoting| Quoting { is_forced: false, ..quoting });
            let header = Lines { quoting, ..lines.clone() }.line(names);
            replies.push(Reply::CopyData(CopyData::new(header.into())));
        }
        replies
    }

    /// A `CopyData` message for each row. Drivers expect the binary header in the same message as the first row.
    pub fn rows(&self, batch: &RecordBatch, columns: &[Column], zone: &str, is_first: bool) -> Outcome<BytesMut> {
        let mut rows: Vec<Vec<Option<Vec<u8>>>> = vec![Vec::new(); batch.num_rows()];
        for (array, column) in batch.columns().iter().zip(columns) {
            for (row, value) in rows.iter_mut().zip(column_values(array, column, matches!(self, Self::Binary), zone)?) {
                row.push(value);
            }
        }
        let mut messages = BytesMut::new();
        for (place, row) in rows.into_iter().enumerate() {
            let data = match self {
                Self::Lines(lines) => lines.line(row),
                Self::Binary => {
                    let mut data = if is_first && place == 0 { BINARY_HEADER.to_vec() } else { Vec::new() };
                    data.put_i16(row.len() as i16);
                    row.into_iter().for_each(|value| put_value(&mut data, value));
                    data
                }
            };
            CopyData::new(data.into()).encode(&mut messages)?;
        }
        Ok(messages)
    }

    /// The messages that come after the rows.
    pub fn closing(&self, rows: usize) -> Vec<Reply> {
        let mut replies = Vec::new();
        if matches!(self, Self::Binary) {
            let mut data = if rows == 0 { BINARY_HEADER.to_vec() } else { Vec::new() };
            data.extend_from_slice(BINARY_TRAILER);
            replies.push(Reply::CopyData(CopyData::new(data.into())));
        }
        replies.push(Reply::CopyDone(CopyDone::new()));
        replies
    }
}

impl Lines {
    fn line(&self, values: Vec<Option<Vec<u8>>>) -> Vec<u8> {
        let (mut line, is_alone) = (Vec::new(), values.len() == 1);
        for (place, value) in values.into_iter().enumerate() {
            if place > 0 {
                line.push(self.delimiter);
            }
            match (value, self.quoting) {
                (None, _) => line.extend_from_slice(self.null.as_bytes()),
                (Some(value), None) => self.put_escaped(&mut line, &value),
                (Some(value), Some(quoting)) => self.put_csv(&mut line, &value, quoting, is_alone),
            }
        }
        line.push(b'\n');
        line
    }

    fn put_escaped(&self, line: &mut Vec<u8>, value: &[u8]) {
        for &byte in value {
            match byte {
                // The control characters from backspace to carriage return.
                8..=13 => line.extend([b'\\', b"btnvfr"[usize::from(byte - 8)]]),
                _ if byte == b'\\' || byte == self.delimiter => line.extend([b'\\', byte]),
                _ => line.push(byte),
            }
        }
    }

    fn put_csv(&self, line: &mut Vec<u8>, value: &[u8], quoting: Quoting, is_alone: bool) {
        let Quoting { quote, escape, is_forced } = quoting;
        // A line of only a backslash and a dot would mark the end of the data.
        let could_be_misread = value == self.null.as_bytes()
            || (is_alone && value == b"\\.")
            || value.iter().any(|byte| [self.delimiter, quote, b'\n', b'\r'].contains(byte));
        if !is_forced && !could_be_misread {
            line.extend_from_slice(value);
            return;
        }
        line.push(quote);
        for &byte in value {
            if byte == quote || byte == escape {
                line.push(escape);
            }
            line.push(byte);
        }
        line.push(quote);
    }
}
