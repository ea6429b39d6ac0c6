//! Reads `capsql.toml`. The values are validated later, together with the flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use capsql_check as check;
use capsql_core::error::{At, Error, Result, fail, failure};
use capsql_core::library::read_text;
use capsql_core::output::Format;
use capsql_planner::did_you_mean;
use capsql_serve as serve;
use capsql_sources::{Decimal, StoreAuth};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::flags::Flags;
use crate::project::PROJECT_FILE;

#[derive(Debug, Default)]
pub struct Project {
    /// The folder of `capsql.toml`, or None if there is no such file.
    pub folder: Option<PathBuf>,
    /// The keys that are also flags. Their paths are already resolved against `folder`.
    pub flags: Flags,
    pub sources: Vec<InputEntry>,
    pub tables: Vec<InputEntry>,
    pub args: BTreeMap<String, String>,
    pub check: check::Options,
    pub serve: serve::Options,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(alias = "sources")]
    source: Option<Spanned<Value>>,
    #[serde(alias = "tables")]
    table: Option<Spanned<Value>>,
    #[serde(default)]
    demo: bool,
    timezone: Option<String>,
    #[serde(alias = "as-of")]
    as_of: Option<Value>,
    #[serde(alias = "store-auth")]
    store_auth: Option<StoreAuth>,
    encoding: Option<String>,
    #[serde(alias = "date-format")]
    date_format: Option<String>,
    decimal: Option<Decimal>,
    columns: Option<Vec<String>>,
    sheet: Option<String>,
    #[serde(default, alias = "skip-bad-rows")]
    skip_bad_rows: bool,
    #[serde(default, alias = "trust-export")]
    trust_export: bool,
    #[serde(default)]
    args: BTreeMap<String, Value>,
    queries: Option<Value>,
    format: Option<Format>,
    output: Option<PathBuf>,
    #[serde(default)]
    raw: bool,
    lang: Option<String>,
    #[serde(alias = "memory-limit")]
    memory_limit: Option<Value>,
    threads: Option<usize>,
    cluster: Option<String>,
    #[serde(default)]
    check: check::Options,
    #[serde(default)]
    serve: serve::Options,
}

/// A source or a table, with any settings of its own.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputEntry {
    #[serde(alias = "name")]
    pub kind: String,
    pub location: String,
    pub timezone: Option<String>,
    pub encoding: Option<String>,
    pub date_format: Option<String>,
    pub decimal: Option<Decimal>,
    pub columns: Option<Vec<String>>,
    #[serde(default)]
    pub rename: BTreeMap<String, String>,
    pub sheet: Option<String>,
    pub records: Option<String>,
    pub skip_bad_rows: Option<bool>,
    pub trust_export: Option<bool>,
}

impl InputEntry {
    /// Parses `NAME=LOCATION`. The error does not repeat the text, which may be a signed URL.
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((name, location)) if !name.is_empty() && !location.is_empty() && !name.contains(['/', ':']) => {
                Ok(Self { kind: name.trim().to_owned(), location: location.trim().to_owned(), ..Self::default() })
            }
            _ => fail!("expected a name, = and a location, as in maxcompute=exports/"),
        }
    }
}

impl Project {
    /// Reads the file that `--config` names, or else the one in the current folder. With neither, the project is empty.
    pub fn find(flags: &Flags) -> Result<Self> {
        let here = Some(Path::new(PROJECT_FILE)).filter(|path| path.exists());
        Ok(flags.config.as_deref().or(here).map(Self::read).transpose()?.unwrap_or_default())
    }

    /// Keeps only the queries, the time zone and the resource limits, because a test must not depend on today's data.
    pub fn for_tests(self) -> Self {
        let Flags { timezone, queries, memory_limit, threads, .. } = self.flags;
        let flags = Flags { timezone, queries, memory_limit, threads, ..Flags::default() };
        Self { folder: self.folder, flags, ..Self::default() }
    }

    fn read(path: &Path) -> Result<Self> {
        let text = read_text(path).at(path.display())?;
        let place = |offset: usize| format!("{}, line {}", path.display(), text[..offset].matches('\n').count() + 1);
        // The parser's own message is not shown, because it quotes the line, which may hold a signed URL.
        let file: File = toml::from_str(&text)
            .or_else(|error| Err(explain(&error)).at(place(error.span().unwrap_or_default().start)))?;
        let folder = path.parent().map(Path::to_path_buf).unwrap_or_default();
        let inputs = |listed: Option<Spanned<Value>>, what: &str| {
            let Some(listed) = listed else { return Ok(Vec::new()) };
            let first_place = place(listed.span().start);
            let mut entries: Vec<InputEntry> = Vec::new();
            for (index, item) in one_or_many(listed.into_inner()).into_iter().enumerate() {
                // The parser gives the line of the first entry only, so the others are named by their number.
                let place =
                    if index == 0 { first_place.clone() } else { format!("{}, {what} {}", path.display(), index + 1) };
                entries.extend(input_entries(item).at(place)?);
            }
            for entry in
                entries.iter_mut().filter(|entry| !entry.location.contains("://") && !entry.location.starts_with('~'))
            {
                entry.location = folder.join(&entry.location).to_string_lossy().into_owned();
            }
            Ok::<_, Error>(entries)
        };
        let flags = Flags {
            demo: file.demo.then(|| capsql_sources::MAIN_DEMO.to_owned()),
            timezone: file.timezone,
            as_of: file.as_of.map(as_text),
            store_auth: file.store_auth,
            encoding: file.encoding,
            date_format: file.date_format,
            decimal: file.decimal,
            columns: file.columns,
            sheet: file.sheet,
            skip_bad_rows: file.skip_bad_rows,
            trust_export: file.trust_export,
            queries: file.queries.into_iter().flat_map(one_or_many).map(|name| folder.join(as_text(name))).collect(),
            format: file.format,
            output: file.output.map(|output| folder.join(output)),
            raw: file.raw,
            lang: file.lang,
            memory_limit: file.memory_limit.map(as_text),
            threads: file.threads,
            cluster: file.cluster,
            ..Flags::default()
        };
        let args = file.args.into_iter().map(|(key, value)| (key.to_lowercase(), as_text(value))).collect();
        let (sources, tables) = (inputs(file.source, "source")?, inputs(file.table, "table")?);
        Ok(Self {
            flags,
            sources,
            tables,
            args,
            check: file.check,
            serve: file.serve.in_folder(&folder),
            folder: Some(folder),
        })
    }
}

/// `"KIND=LOCATION"`, `{ kind, location, ... }`, `{ KIND = LOCATION }`, or a list of those.
fn input_entries(listed: Value) -> Result<Vec<InputEntry>> {
    let mut entries = Vec::new();
    for item in one_or_many(listed) {
        match item {
            Value::String(text) => entries.push(InputEntry::parse(&text)?),
            Value::Table(keys) if keys.contains_key("location") || keys.contains_key("kind") => {
                entries.push(keys.try_into().map_err(|error| explain(&error))?);
            }
            Value::Table(by_name) => {
                for (name, value) in by_name {
                    for value in one_or_many(value) {
                        let mut keys = match value {
                            Value::Table(keys) => keys,
                            location => toml::Table::from_iter([("location".to_owned(), location)]),
                        };
                        keys.insert("kind".to_owned(), name.as_str().into());
                        entries.push(keys.try_into().map_err(|error| explain(&error))?);
                    }
                }
            }
            other => fail!("expected \"KIND=LOCATION\" or a table with kind and location, not a {}", other.type_str()),
        }
    }
    Ok(entries)
}

fn one_or_many(value: Value) -> Vec<Value> {
    match value {
        Value::Array(values) => values,
        value => vec![value],
    }
}

/// Writes a value as the user would type it after `--arg KEY=`.
fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Array(items) => items.into_iter().map(as_text).collect::<Vec<_>>().join(","),
        Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    }
}

fn explain(error: &toml::de::Error) -> Error {
    let message = error.message().trim();
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if message.starts_with("unknown field") => {
            failure!("there is no key {key}.{} The keys are in docs/reference.md", did_you_mean(key, quoted))
        }
        _ => failure!("{message}"),
    }
}
