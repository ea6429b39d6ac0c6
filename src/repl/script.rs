//! Splits a script into statements, dot commands and psql's backslash commands.

use std::ops::Range;

use capsql_core::session::{Lexeme, is_complete, lex, split};

/// These end a statement, as a semicolon does. The last two show its result vertically.
const STATEMENT_ENDS: [&str; 3] = ["\\g", "\\gx", "\\G"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sql,
    VerticalSql,
    DotCommand,
    BackslashCommand,
    /// A backslash command in the middle of a statement. The half statement before it is dropped.
    Misplaced,
}

pub struct Step<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Where `text` starts, from 1.
    pub line: usize,
}

struct Backslash {
    /// From the backslash to the end of its line.
    range: Range<usize>,
    is_in_statement: bool,
}

pub fn steps(script: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    let (mut rest, mut lines_before) = (script, 0);
    loop {
        let backslash = first_backslash(rest);
        let before = &rest[..backslash.as_ref().map_or(rest.len(), |found| found.range.start)];
        steps.extend(split(before).into_iter().map(|piece| Step {
            kind: if piece.is_command { Kind::DotCommand } else { Kind::Sql },
            text: piece.text,
            line: lines_before + piece.line,
        }));
        let Some(Backslash { range, is_in_statement }) = backslash else { return steps };
        lines_before += before.matches('\n').count();
        let (text, line) = (command_in(&rest[range.clone()]), lines_before + 1);
        let unfinished = if is_in_statement { steps.pop() } else { None };
        steps.push(match unfinished {
            None => Step { kind: Kind::BackslashCommand, text, line },
            Some(statement) if text == "\\g" => statement,
            Some(statement) if STATEMENT_ENDS.contains(&text) => Step { kind: Kind::VerticalSql, ..statement },
            Some(_) => Step { kind: Kind::Misplaced, text, line },
        });
        rest = &rest[range.end..];
    }
}

/// Whether the text ends after a whole statement or command.
pub fn is_finished(text: &str) -> bool {
    let mut rest = text;
    while let Some(backslash) = first_backslash(rest) {
        rest = &rest[backslash.range.end..];
    }
    rest.trim().is_empty() || is_complete(rest)
}

fn command_in(line: &str) -> &str {
    line.trim_end().trim_end_matches(';').trim_end()
}

fn first_backslash(text: &str) -> Option<Backslash> {
    let mut is_in_statement = false;
    for (lexeme, Range { start, end }) in lex(text) {
        if lexeme == Lexeme::Symbol && &text[start..end] == "\\" {
            let range = start..text[start..].find('\n').map_or(text.len(), |length| start + length);
            let starts_line = text[..start].trim_end_matches([' ', '\t']).ends_with('\n');
            // Any other backslash is left to the engine, because it may be part of a string such as E'it\'s\n'.
            if !is_in_statement || starts_line || STATEMENT_ENDS.contains(&command_in(&text[range.clone()])) {
                return Some(Backslash { range, is_in_statement });
            }
        }
        if !matches!(lexeme, Lexeme::Space | Lexeme::Comment) {
            is_in_statement = !matches!(lexeme, Lexeme::Semicolon | Lexeme::Command);
        }
    }
    None
}
