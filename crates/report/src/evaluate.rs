//! Runs a report's blocks in order.

use std::collections::HashMap;
use std::sync::Arc;

use capsql_core::error::{At, Error, Result, SqlFault, fail};
use capsql_core::output::{Cell, Rows};
use capsql_core::session::{SessionOptions, is_word_character};
use capsql_planner::Kept;
use datafusion::common::TableReference;

use super::document::{Document, Fence, Part};
use super::options::{Options, Show};
use super::runner::Runner;
use super::table::{Table, heading, text_of};
use super::translation::Translator;
use super::{Figure, Item, Report, chart};

/// The most that a chart draws, or a worksheet lists.
const MAX_SHOWN_ROWS: usize = 200_000;
const MAX_NAMED_ROWS: usize = 20_000_000;
const MAX_PARAGRAPHS: usize = 1000;

struct Evaluation<'a> {
    document: &'a Document,
    runner: Runner,
    items: Vec<Item>,
    /// Of the parameters that are not tables or columns.
    values: HashMap<String, Cell>,
    /// By table: what to supply if it is lacking, or None if it has rows.
    advice: HashMap<String, Option<String>>,
    /// The names of the blocks that were not run.
    skipped: Vec<String>,
    /// The name and SQL of those that were.
    named: Vec<(String, &'a str)>,
}

pub fn evaluate(document: &Document, mut runner: Runner, translator: Translator) -> Result<Report> {
    // As the first query, it is also where a bad argument is refused.
    let selected = document.value_names.iter().enumerate().map(|(place, name)| format!(", ${name} AS value_{place}"));
    let mut cells = runner.first_row(document, &format!("SELECT now(){}", selected.collect::<String>()))?.into_iter();
    let Some(Cell::Instant(now)) = cells.next() else { fail!("now() does not give a time") };
    let dateline = format!("As of {}. {}", now.format("%Y-%m-%d %H:%M"), basis(document, &runner.session.options));
    let mut evaluation = Evaluation {
        document,
        runner,
        items: Vec::new(),
        values: document.value_names.iter().cloned().zip(cells).collect(),
        advice: HashMap::new(),
        skipped: Vec::new(),
        named: Vec::new(),
    };
    for part in &document.parts {
        match part {
            Part::Prose(prose) => {
                // Warnings go below the results that they bear on.
                if matches!(evaluation.items.last(), Some(Item::Figure(_) | Item::Notice(_))) {
                    evaluation.add_warnings();
                }
                evaluation.items.push(Item::Prose(prose.clone()));
            }
            Part::Block(fence, options) => evaluation.block(fence, options).at(document.place_of(fence.line))?,
        }
    }
    evaluation.add_warnings();
    Ok(Report { title: document.title.clone(), made_at: now.to_utc(), dateline, items: evaluation.items, translator })
}

/// What a reader needs to know of how the report was run.
fn basis(document: &Document, session_options: &SessionOptions) -> String {
    let mut arguments = session_options.library.default_args.clone();
    arguments.extend(session_options.args.iter().cloned());
    arguments.retain(|key, _| document.parameter_names.contains(key));
    let arguments: Vec<String> = arguments.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    let given = if arguments.is_empty() { String::new() } else { format!(" Given: {}.", arguments.join("; ")) };
    let demo = if session_options.inputs.has_demo() { " It uses the demo's made-up data." } else { "" };
    format!("Times are in {}.{given}{demo}", session_options.zone)
}

fn mentions(sql: &str, name: &str) -> bool {
    let code = sql.lines().filter(|line| !line.trim_start().starts_with("--"));
    code.flat_map(|line| line.split(|next| !is_word_character(next))).any(|word| word.eq_ignore_ascii_case(name))
}

impl<'a> Evaluation<'a> {
    fn block(&mut self, fence: &'a Fence, options: &Options) -> Result<()> {
        let options = options.with_each_value(|value| self.filled(value));
        if let Some(other) = options.get("unless")
            && self.advice_for(other).at(format_args!("unless {other}"))?.is_none()
        {
            return Ok(());
        }
        let (document, sql, line) = (self.document, &fence.sql, fence.line);
        let Some(name) = options.get("name").map(str::to_lowercase) else {
            let rows =
                self.unless_skipped(fence, &options, |runner| runner.query(document, sql, line, MAX_SHOWN_ROWS))?;
            return rows
                .filter(|_| options.show != Show::Hidden)
                .map_or(Ok(()), |rows| self.show(sql, &options, &rows));
        };
        let keep = |runner: &mut Runner| runner.keep(document, sql, line, MAX_NAMED_ROWS);
        let Some(kept) = self.unless_skipped(fence, &options, keep)? else { return Ok(()) };
        self.name(&name, &kept, options.get("empty"))?;
        if options.show != Show::Hidden {
            self.show(sql, &options, &self.runner.read(&kept, MAX_SHOWN_ROWS)?)?;
        }
        self.named.push((name, sql.trim()));
        Ok(())
    }

    fn show(&mut self, sql: &'a str, options: &Options, rows: &Rows) -> Result<()> {
        self.items.push(match options.get("empty") {
            Some(said) if rows.total == 0 => Item::Notice(said.to_owned()),
            _ => Item::Figure(Box::new(self.figure(sql, options.clone(), rows)?)),
        });
        Ok(())
    }

    fn unless_skipped<T>(
        &mut self,
        fence: &Fence,
        options: &Options,
        run: impl FnOnce(&mut Runner) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut needs: Vec<String> = options.list("needs").into_iter().map(str::to_owned).collect();
        // A saved query must not stand in for a skipped block of its name.
        let is_shadowing = |name: &&String| self.runner.session.library.get(name).is_some();
        needs.extend(self.skipped.iter().filter(is_shadowing).filter(|name| mentions(&fence.sql, name)).cloned());
        for need in needs {
            if let Some(advice) = self.advice_for(&need).at(format_args!("needs {need}"))? {
                self.skip(options, advice);
                return Ok(None);
            }
        }
        run(&mut self.runner).map(Some).or_else(|error| {
            // A block needs the named results that it reads, even if it does not say so.
            let Error::Sql(SqlFault::Unknown(unknown), _) = &error else { return Err(error) };
            let read = self.skipped.iter().find(|name| **name == unknown.name);
            let advice = read.and_then(|name| self.advice.get(name).cloned().flatten()).ok_or(error)?;
            self.skip(options, advice);
            Ok(None)
        })
    }

    fn figure(&self, sql: &'a str, options: Options, rows: &Rows) -> Result<Figure> {
        let most = match options.show {
            Show::Table => usize::MAX,
            Show::Figures => 1,
            Show::Text => MAX_PARAGRAPHS,
            _ => MAX_SHOWN_ROWS,
        };
        if rows.total > most {
            fail!(
                "the result has {} rows, but this kind of block shows at most {most}. Group or filter it",
                rows.total
            );
        }
        let zone = &self.runner.session.options.zone;
        let names: Vec<String> = rows.names().iter().map(|name| self.filled(name)).collect();
        let headings = names.iter().map(|name| heading(name)).collect();
        let table = Table { names, headings, rows: rows.first(MAX_SHOWN_ROWS).cells(zone)?, total: rows.total };
        let chart = if options.show.is_chart() { chart::draw(&table, &options, zone)? } else { None };
        let mut queries = vec![sql.trim()];
        for (name, earlier) in self.named.iter().rev() {
            if queries.iter().any(|later| mentions(later, name)) {
                queries.push(earlier);
            }
        }
        Ok(Figure { options, queries: queries.into_iter().rev().map(str::to_owned).collect(), table, chart })
    }

    /// With each `$parameter` replaced by its value.
    fn filled(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (word, rest) = piece.split_at(piece.find(|next| !is_word_character(next)).unwrap_or(piece.len()));
            filled += &self.values.get(word).map_or_else(|| format!("${word}"), text_of);
            filled += rest;
        }
        filled
    }

    fn name(&mut self, name: &str, kept: &Kept, if_empty: Option<&str>) -> Result<()> {
        if self.has_table(name)? || self.document.parameter_names.iter().any(|parameter| parameter == name) {
            fail!("there is already a table or parameter {name}. Give the block another name");
        }
        if kept.rows > MAX_NAMED_ROWS {
            fail!("the result has {} rows, but a name keeps at most {MAX_NAMED_ROWS}. Group or filter it", kept.rows);
        }
        self.runner.session.context.register_table(TableReference::bare(name), Arc::clone(&kept.table))?;
        self.skipped.retain(|skipped| skipped != name);
        let said = || format!("There is nothing to show here, as {name} has no rows.");
        self.advice.insert(name.to_owned(), (kept.rows == 0).then(|| if_empty.map_or_else(said, str::to_owned)));
        Ok(())
    }

    fn skip(&mut self, options: &Options, advice: String) {
        let advice = options.get("otherwise").map_or(advice, str::to_owned);
        if let Some(name) = options.get("name").map(str::to_lowercase) {
            self.advice.insert(name.clone(), Some(advice.clone()));
            self.skipped.push(name);
        }
        let starts_section =
            |item: &Item| matches!(item, Item::Prose(prose) if prose.lines().any(|line| line.starts_with("## ")));
        let mut section = self.items.iter().rev().take_while(|item| !starts_section(item));
        let is_said = section.any(|item| matches!(item, Item::Notice(said) if *said == advice));
        if !is_said && (options.show != Show::Hidden || options.get("otherwise").is_some()) {
            self.items.push(Item::Notice(advice));
        }
    }

    /// What to supply, if the table has no rows or the `$parameter` is NULL.
    fn advice_for(&mut self, need: &str) -> Result<Option<String>> {
        let need = need.to_lowercase();
        if let Some(name) = need.strip_prefix('$') {
            let Some(value) = self.values.get(name) else {
                fail!("the report has no such parameter. Declare it in the first block")
            };
            return Ok((*value == Cell::Null).then(|| format!("This needs {name}: give --arg {name}=VALUE.")));
        }
        if let Some(advice) = self.advice.get(&need) {
            return Ok(advice.clone());
        }
        let exists = self.document.parameter_names.contains(&need)
            || self.has_table(&need)?
            || self.runner.session.library.get(&need).is_some();
        let probe = format!("SELECT count(*) > 0 FROM \"{}\"", need.replace('"', "\"\""));
        let has_rows = exists && self.runner.first_row(self.document, &probe)? == [Cell::Boolean(true)];
        let cure = match capsql_udfs::standard_columns(&need) {
            Some(_) => format!("give --source {need}=LOCATION, or another kind of source that feeds it"),
            None => format!("give a source that feeds it, or --table {need}=LOCATION"),
        };
        let advice = (!has_rows).then(|| format!("This needs rows in the table {need}: {cure}."));
        self.advice.insert(need, advice.clone());
        Ok(advice)
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        Ok(self.runner.session.context.table_exist(TableReference::bare(name))?)
    }

    fn add_warnings(&mut self) {
        let warnings = self.runner.take_warnings();
        if !warnings.is_empty() {
            self.items.push(Item::Warnings(warnings));
        }
    }
}
