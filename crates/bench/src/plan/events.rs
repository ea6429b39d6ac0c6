//! The events of a stage.

use std::path::{Path, PathBuf};
use std::time::Duration;

use capsql_core::error::{At, Result, fail};
use capsql_core::library::{files_in, read_text};
use capsql_core::session::split;
use toml::{Spanned, Value};

use super::file::{EventEntry, PlanFile, Words, offset, value};
use crate::{placeholders, ssb, tables, tpch};

pub struct Event {
    pub name: String,
    pub action: Action,
    /// How often it is drawn, relative to the other events.
    pub weight: usize,
    /// When it is due, if it has a time of its own.
    pub at: Option<Duration>,
}

#[derive(PartialEq)]
pub enum Action {
    Query(String),
    Command(Vec<String>),
    Load(Origin),
}

/// Where a table's rows come from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub table: String,
    pub source: Source,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Parquet(PathBuf),
    Tpch,
    Ssb,
}

/// The sizes of the generated data sets, if the plan gives them.
#[derive(Clone, Copy)]
pub struct Scales {
    pub tpch: Option<f64>,
    pub ssb: Option<f64>,
}

impl Origin {
    /// None for a generated table.
    pub fn own_file(&self) -> Option<&Path> {
        match &self.source {
            Source::Parquet(path) => Some(path.as_path()),
            Source::Tpch | Source::Ssb => None,
        }
    }
}

impl Event {
    /// A command at a time of its own acts on the experiment, as by adding a node. It is no part of the workload.
    pub fn is_control(&self) -> bool {
        self.at.is_some() && matches!(self.action, Action::Command(_))
    }

    /// One entry of the plan can give many events. `unnamed` is the name for an event that has none.
    pub fn all_of(file: &PlanFile, listed: &Spanned<EventEntry>, unnamed: &str, scales: Scales) -> Result<Vec<Self>> {
        let entry = listed.get_ref();
        let own_name = |otherwise: &str| value(&entry.name).unwrap_or_else(|| otherwise.to_owned());
        let actions =
            match (&entry.sql, &entry.file, &entry.folder, &entry.tpch, &entry.ssb, &entry.load, &entry.command) {
                (Some(sql), None, None, None, None, None, None) => {
                    vec![(own_name(unnamed), Action::Query(query(sql.get_ref().clone()).at(file.place(sql))?))]
                }
                (None, Some(path), None, None, None, None, None) => {
                    let (name, sql) = query_file(&file.folder.join(path.get_ref())).at(file.place(path))?;
                    vec![(own_name(&name), Action::Query(sql))]
                }
                (None, None, Some(folder), None, None, None, None) => {
                    queries_in(file, folder)?.into_iter().map(|(name, sql)| (name, Action::Query(sql))).collect()
                }
                (None, None, None, Some(choice), None, None, None) => {
                    of_tpch(choice.get_ref(), scales.tpch).at(file.place(choice))?
                }
                (None, None, None, None, Some(choice), None, None) => {
                    of_ssb(choice.get_ref(), scales.ssb).at(file.place(choice))?
                }
                (None, None, None, None, None, Some(path), None) => {
                    let parquet = file.folder.join(path.get_ref());
                    let table = own_name(&stem(&parquet)).to_lowercase();
                    tables::check(&table, &parquet).at(file.place(path))?;
                    vec![(table.clone(), Action::Load(Origin { table, source: Source::Parquet(parquet) }))]
                }
                (None, None, None, None, None, None, Some(words)) => {
                    check_program(file, words)?;
                    vec![(own_name(unnamed), Action::Command(command(file, words)?))]
                }
                _ => {
                    return file
                        .refuse(listed, "an event has exactly one of sql, file, folder, tpch, ssb, load and command");
                }
            };
        if entry.folder.is_some() || entry.tpch.is_some() || entry.ssb.is_some() {
            file.forbid(&[("name", offset(&entry.name))], "sql, file, load and command")?;
        }
        let (weight, at) = (value(&entry.weight).map_or(1, |count| count.0), value(&entry.at).map(|time| time.0));
        Ok(actions.into_iter().map(|(name, action)| Self { name, action, weight, at }).collect())
    }
}

fn of_tpch(choice: &Value, scale: Option<f64>) -> Result<Vec<(String, Action)>> {
    let Some(scale) = scale else {
        fail!("TPC-H needs a size. Put tpch_scale = 1, or another, at the top of the plan")
    };
    let numbers: Vec<Option<i64>> = match choice {
        Value::String(word) if word == "load" => {
            let load = |table: &str| {
                (table.to_owned(), Action::Load(Origin { table: table.to_owned(), source: Source::Tpch }))
            };
            return Ok(tpch::TABLES.map(load).into());
        }
        Value::String(word) if word == "all" => (1..=22).map(Some).collect(),
        Value::Array(items) if !items.is_empty() => items.iter().map(Value::as_integer).collect(),
        other => vec![other.as_integer()],
    };
    let named = |number: i64| Some((format!("q{number:02}"), Action::Query(tpch::query(number, scale)?)));
    match numbers.into_iter().map(|number| named(number?)).collect() {
        Some(queries) => Ok(queries),
        None => fail!("tpch is \"load\", \"all\", or numbers of queries from 1 to 22, as [1, 6]"),
    }
}

fn of_ssb(choice: &Value, scale: Option<f64>) -> Result<Vec<(String, Action)>> {
    if scale.is_none() {
        fail!("the Star Schema Benchmark needs a size. Put ssb_scale = 1, or another, at the top of the plan");
    }
    let queries = ssb::queries();
    let names: Vec<Option<&str>> = match choice {
        Value::String(word) if word == "load" => {
            let load =
                |table: &str| (table.to_owned(), Action::Load(Origin { table: table.to_owned(), source: Source::Ssb }));
            return Ok(ssb::TABLES.map(load).into());
        }
        Value::String(word) if word == "all" => queries.iter().map(|(name, _)| Some(*name)).collect(),
        Value::Array(items) if !items.is_empty() => items.iter().map(Value::as_str).collect(),
        other => vec![other.as_str()],
    };
    let mut events = Vec::new();
    for name in names {
        let Some(&(name, sql)) = queries.iter().find(|(known, _)| Some(*known) == name) else {
            fail!("ssb is \"load\", \"all\", or names of queries from q1_1 to q4_3, as [\"q1_1\", \"q3_4\"]")
        };
        events.push((name.to_owned(), Action::Query(sql.to_owned())));
    }
    Ok(events)
}

fn query(sql: String) -> Result<String> {
    if split(&sql).is_empty() {
        fail!("it holds no statement");
    }
    Ok(sql)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn query_file(path: &Path) -> Result<(String, String)> {
    Ok((stem(path), read_text(path).and_then(query).at(path.display())?))
}

/// The name and SQL of each `.sql` file, in order of name.
pub fn queries_in(file: &PlanFile, folder: &Spanned<String>) -> Result<Vec<(String, String)>> {
    let mut queries: Vec<(String, String)> = Vec::new();
    for path in files_in(&file.folder.join(folder.get_ref()), "sql").at(file.place(folder))? {
        let (name, sql) = query_file(&path).at(file.place(folder))?;
        if queries.iter().any(|(known, _)| *known == name) {
            return file.refuse(folder, format!("this folder and its subfolders hold two {name}.sql. Move one out"));
        }
        queries.push((name, sql));
    }
    if queries.is_empty() {
        return file.refuse(folder, "this folder holds no .sql file");
    }
    Ok(queries)
}

pub fn command(file: &PlanFile, words: &Words) -> Result<Vec<String>> {
    if words.get_ref().first().is_none_or(String::is_empty) {
        return file.refuse(words, "a command is a list of words, of which the first is the program");
    }
    for word in words.get_ref() {
        placeholders::check(word, placeholders::IN_COMMANDS).at(file.place(words))?;
    }
    Ok(words.get_ref().clone())
}

/// Checks that the program exists. A path with a placeholder other than `{plan}` is not checked, because an earlier
/// command may create it.
pub fn check_program(file: &PlanFile, words: &Words) -> Result<()> {
    let Some(program) = words.get_ref().first() else { return Ok(()) };
    let program = program.strip_prefix("{plan}/").map_or_else(|| program.clone(), |rest| format!("./{rest}"));
    let places: Vec<PathBuf> = match (program.contains(std::path::is_separator), std::env::var_os("PATH")) {
        _ if program.contains('{') => return Ok(()),
        (true, _) => vec![file.folder.join(&program)],
        (false, Some(folders)) => std::env::split_paths(&folders).map(|folder| folder.join(&program)).collect(),
        // Without PATH, the system searches its own default folders.
        (false, None) => return Ok(()),
    };
    match program.split_once(' ') {
        _ if places.iter().any(|path| is_executable(path)) => Ok(()),
        _ if places.iter().any(|path| path.is_file()) => file
            .refuse(words, format!("{program} is not executable. Run chmod +x on it, or name its interpreter first")),
        Some((first, _)) => file.refuse(words, format!("no shell splits this command. Write [\"{first}\", \"...\"]")),
        None => file.refuse(words, format!("there is no program {program}. Install it, or give its path")),
    }
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;

    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    path.is_file() || path.with_extension("exe").is_file()
}
