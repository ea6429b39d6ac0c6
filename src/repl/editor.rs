//! Gives the line editor its completions and colours, and tells it whether the input is finished.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use capsql_core::session::{Lexeme, Session, is_word_character, lex};
use datafusion::common::TableReference;
use rustyline::completion::{Completer, FilenameCompleter};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::commands::{FORMATS, command_names};
use super::script::is_finished;

/// Only the common keywords are listed. The parser knows about a thousand, and most of those are valid column names.
const KEYWORDS: &str = "all and as asc between by case cast create cross default desc describe distinct drop else end \
    except exists explain false filter from full function group having in inner insert intersect interval into is join \
    left like limit materialized not null offset on or order over partition replace return returns right select table \
    then true union using values view when where with";

#[derive(Default)]
pub struct Names {
    columns_by_table: BTreeMap<String, Vec<String>>,
    parameters_by_query: BTreeMap<String, Vec<String>>,
    functions: Vec<String>,
}

impl Names {
    pub fn of(session: &Session) -> Self {
        let columns = |table: &String| {
            let provider =
                futures::executor::block_on(session.context.table_provider(TableReference::bare(table.as_str())));
            provider
                .map(|table| table.schema().fields().iter().map(|field| field.name().clone()).collect())
                .unwrap_or_default()
        };
        let queries = session.library.entries().into_iter().map(|entry| {
            let parameters = entry
                .definition()
                .iter()
                .flat_map(|definition| &definition.parameters)
                .map(|parameter| parameter.name.clone())
                .collect();
            (entry.name.clone(), parameters)
        });
        let state = session.context.state();
        let functions = state
            .scalar_functions()
            .keys()
            .chain(state.aggregate_functions().keys())
            .chain(state.window_functions().keys());
        Self {
            columns_by_table: session.table_names().into_iter().map(|table| (table.clone(), columns(&table))).collect(),
            parameters_by_query: queries.collect(),
            functions: functions.cloned().collect(),
        }
    }

    /// Returns every name that could follow the text `before`. `line` is the whole input.
    fn candidates(&self, line: &str, before: &str) -> Vec<String> {
        let words: Vec<String> = before.split_whitespace().map(str::to_lowercase).collect();
        let (tables, queries) = (self.columns_by_table.keys().cloned(), self.parameters_by_query.keys().cloned());
        let parameters = |query: &str, sign: &'static str| {
            self.parameters_by_query.get(query).into_iter().flatten().map(move |name| format!("{name}{sign}"))
        };
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["."] => command_names().map(|name| name[1..].to_owned()).collect(),
            [".run"] => queries.collect(),
            [".run", query, ..] => parameters(query, "=").collect(),
            [".help" | "\\h" | "\\df" | "\\sf"] => queries.chain(self.functions.clone()).collect(),
            [".format"] => FORMATS.map(str::to_owned).to_vec(),
            [".describe" | "\\d" | "\\d+" | "\\dt"] | [.., "from" | "join"] => tables.chain(queries).collect(),
            _ => {
                let line = line.to_lowercase();
                let mentioned: BTreeSet<&str> = line.split(|next| !is_word_character(next)).collect();
                let is_mentioned = |table: &String| mentioned.contains(table.as_str());
                let names_a_table = self.columns_by_table.keys().any(is_mentioned);
                let in_scope = self.columns_by_table.iter().filter(|(table, _)| !names_a_table || is_mentioned(table));
                in_scope
                    .flat_map(|(_, columns)| columns.clone())
                    .chain(mentioned.iter().flat_map(|word| parameters(word, " => ")))
                    .chain(tables)
                    .chain(queries)
                    .chain(self.functions.clone())
                    .chain(KEYWORDS.split(' ').map(str::to_owned))
                    .collect()
            }
        }
    }
}

impl Completer for Names {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        if line.starts_with(".save ") {
            let (start, files) = FilenameCompleter::new().complete_path(line, cursor)?;
            return Ok((start, files.into_iter().map(|file| file.replacement).collect()));
        }
        let before = line[..cursor].trim_end_matches(is_word_character);
        let typed = &line[before.len()..cursor];
        let is_upper_case = typed.chars().any(char::is_uppercase) && !typed.chars().any(char::is_lowercase);
        let matches = self
            .candidates(line, before)
            .into_iter()
            .filter(|name| !name.starts_with('_') && name.to_lowercase().starts_with(&typed.to_lowercase()));
        let matches: BTreeSet<String> =
            matches.map(|name| if is_upper_case && is_keyword(&name) { name.to_uppercase() } else { name }).collect();
        Ok((before.len(), matches.into_iter().collect()))
    }
}

fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
}

impl Highlighter for Names {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let coloured = lex(line).into_iter().map(|(lexeme, range)| {
            let text = &line[range];
            let colour = match lexeme {
                Lexeme::Word if is_keyword(text) => "1;34",
                Lexeme::Word if self.parameters_by_query.contains_key(text) => "36",
                Lexeme::Command => "36",
                Lexeme::Text | Lexeme::Unclosed => "32",
                Lexeme::Number => "33",
                Lexeme::Comment => "2",
                _ => return text.to_owned(),
            };
            format!("\x1b[{colour}m{text}\x1b[0m")
        });
        Cow::Owned(coloured.collect())
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Cow::Owned(format!("\x1b[2m{hint}\x1b[0m"))
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Validator for Names {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        let can_run = is_finished(input) || super::as_command(input).is_some();
        Ok(if can_run { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

/// A continuation line has no prompt, so a forgotten semicolon would look as if capsql had frozen.
pub struct Unfinished;

impl Hint for Unfinished {
    fn display(&self) -> &str {
        "-- end with ;"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Names {
    type Hint = Unfinished;

    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<Unfinished> {
        (cursor == line.len() && line.ends_with('\n') && !is_finished(line)).then_some(Unfinished)
    }
}

impl Helper for Names {}
