//! Reports: Markdown files whose `sql` blocks are run and replaced by their results.

mod chart;
mod document;
mod evaluate;
mod files;
mod html;
mod markdown;
mod options;
mod runner;
mod table;
mod translation;
mod workbook;

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::Path;

use capsql_core::error::{Result, fail};
use capsql_core::library::LibraryOptions;
use capsql_core::output::{Format, OutputOptions, write_whole_bytes};
use capsql_core::session::SessionOptions;
use capsql_planner::did_you_mean;
use chrono::{DateTime, Utc};

use self::chart::Chart;
use self::document::Document;
use self::options::Options;
use self::runner::Runner;
use self::table::Table;
pub use self::translation::Language;
use self::translation::{Translator, translate};

/// A report that has been run, apart from how it is written.
struct Report {
    title: String,
    made_at: DateTime<Utc>,
    /// When, and on what, it was made.
    dateline: String,
    items: Vec<Item>,
    /// For the words that are added as it is written.
    translator: Translator,
}

enum Item {
    /// The author's Markdown.
    Prose(String),
    /// Replaces a block that was not run, and tells the user which input it needs.
    Notice(String),
    Warnings(Vec<String>),
    Figure(Box<Figure>),
}

struct Figure {
    options: Options,
    /// The SQL of the named blocks that it reads, and then its own.
    queries: Vec<String>,
    table: Table,
    chart: Option<Chart>,
}

impl Figure {
    /// For the formats that list a chart's data, where no axis gives the units.
    fn headings(&self) -> Vec<String> {
        let mut headings = self.table.headings.clone();
        let words = |text: &str| text.to_lowercase().replace('-', " ");
        for (keys, label_key) in [(&["x", "end"][..], "x label"), (&["y"], "y label")] {
            let Some(label) = self.options.get(label_key) else { continue };
            let names: Vec<&str> = keys.iter().flat_map(|key| self.options.list(key)).collect();
            for place in names.iter().filter_map(|name| self.table.place(name).ok()) {
                let own = &mut headings[place];
                if names.len() == 1 && words(label).contains(&words(own)) {
                    label.clone_into(own);
                } else if !words(own).contains(&words(label)) {
                    *own = format!("{own} ({label})");
                }
            }
        }
        headings
    }

    /// The SQL without the named queries that are already `shown`. It is for the formats that can't hide repeated text.
    fn new_sql<'a>(&'a self, shown: &mut HashSet<&'a str>) -> String {
        let queries = self.queries.iter().map(String::as_str).enumerate();
        let fresh = queries.filter(|(place, query)| shown.insert(query) || place + 1 == self.queries.len());
        fresh.map(|(_, query)| query).collect::<Vec<_>>().join("\n\n")
    }
}

type Render = fn(&Report) -> Result<Vec<u8>>;

/// Writes a report to the output's file, or as Markdown to standard output.
pub fn run(
    session_options: SessionOptions,
    name: Option<&str>,
    output: OutputOptions,
    language: Language,
) -> Result<()> {
    let OutputOptions { format, file: output, .. } = output;
    let render = renderer(output.as_deref(), format)?;
    // A report that is named is checked before any time is spent on reading.
    let (name, runner) = match name {
        Some(name) => (name.to_lowercase(), None),
        None => {
            let mut runner = Runner::open(session_options.clone())?;
            (runner.default_report()?, Some(runner))
        }
    };
    let reports = files::find(&session_options.library);
    let Some(file) = reports.get(&name) else {
        let names: Vec<&str> = reports.keys().map(String::as_str).filter(|name| !name.starts_with('_')).collect();
        fail!("there is no report {name}.{} The reports are {}", did_you_mean(&name, &names), names.join(", "));
    };
    if let Some(path) = output.as_deref().filter(|path| reports.values().any(|file| file.is_at(path))) {
        fail!("{} is the source of a report, and is not replaced. Write to another file", path.display());
    }
    let document = Document::read(&name, file)?;
    let taken = &document.parameter_names;
    if let Some((key, _)) = session_options.args.iter().find(|(key, _)| !taken.contains(key)) {
        let listed = if taken.is_empty() { "It has none".to_owned() } else { format!("It takes {}", taken.join(", ")) };
        fail!("the report {name} has no parameter {key}.{} {listed}", did_you_mean(key, taken));
    }
    let translator = Translator::new(&session_options.library, language, &name)?;
    let runner = runner.map_or_else(|| Runner::open(session_options), Ok)?;
    let mut report = evaluate::evaluate(&document, runner, translator)?;
    translate(&mut report);
    let bytes = render(&report)?;
    report.translator.warn_of_missing();
    match output {
        Some(path) => write_whole_bytes(&path, &bytes),
        None => Ok(io::stdout().write_all(&bytes)?),
    }
}

fn renderer(output: Option<&Path>, format: Format) -> Result<Render> {
    let Some(path) = output else {
        if !matches!(format, Format::Table | Format::Markdown) {
            capsql_core::output::warn(
                "without -o a report is Markdown. For another format, give -o FILE.html or FILE.xlsx",
            );
        }
        return Ok(markdown::render);
    };
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "html" | "htm" => Ok(html::render),
        "md" | "markdown" => Ok(markdown::render),
        "xlsx" => Ok(workbook::render),
        _ => fail!("{} does not show a report's format. End it in .html, .md or .xlsx", path.display()),
    }
}

/// Each report's name and summary. The summary of a broken report is its error.
pub fn list(library: &LibraryOptions) -> Result<Vec<(String, String)>> {
    let public = files::find(library).into_iter().filter(|(name, _)| !name.starts_with('_'));
    let summarised = public.map(|(name, file)| {
        let summary = Document::read(&name, &file).map_or_else(|error| format!("Broken: {error}"), |read| read.title);
        (name, summary)
    });
    Ok(summarised.collect())
}

/// A report's file as it is written, if there is one of that name.
pub fn source(library: &LibraryOptions, name: &str) -> Result<Option<String>> {
    files::find(library).get(&name.to_lowercase()).map(files::ReportFile::text).transpose()
}

/// The parameters that any report takes.
pub fn parameter_names(library: &LibraryOptions) -> BTreeSet<String> {
    let reports = files::find(library);
    let documents = reports.iter().filter_map(|(name, file)| Document::read(name, file).ok());
    documents.flat_map(|document| document.parameter_names).collect()
}
