//! Turns the flags and the project's file into validated settings.

use std::sync::Arc;

use capsql_cluster::Address;
use capsql_core::error::{At, Result, fail, failure};
use capsql_core::library::LibraryOptions;
use capsql_core::output::{Format, refuse_to_replace_an_input, warn};
use capsql_core::session::Inputs;
use capsql_planner::{Spelling, ValueType, convert, did_you_mean};
use capsql_report::Language;
use capsql_sources::{DEMO_ZONE, Input, Reading, SourceOptions};
use chrono::format::StrftimeItems;
use chrono::{DateTime, Datelike, Utc};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use encoding_rs::Encoding;

use super::flags::Flags;
use super::project::{InputEntry, Project};
use crate::settings::{BUILT_IN_QUERIES, Settings, key_and_value};

const MAX_THREADS: usize = 1024;

pub fn resolve(flags: Flags, mut project: Project) -> Result<Settings> {
    if flags.demo.is_some() {
        project.flags.timezone = None;
        if !std::mem::take(&mut project.sources).is_empty() {
            warn("--demo is given, so the project's own sources are not read");
        }
    }
    if flags.output.as_deref().is_some_and(|path| Format::of_file(path).is_ok()) {
        project.flags.format = None;
    }
    let project_queries =
        project.folder.filter(|_| project.flags.queries.is_empty()).map(|folder| folder.join("queries"));
    let flags = flags.over(project.flags);

    let inputs = |mut entries: Vec<InputEntry>, texts: &[String], flag: &str| {
        entries.extend(texts.iter().map(|text| InputEntry::parse(text).at(flag)).collect::<Result<Vec<_>>>()?);
        entries.into_iter().map(|entry| input(entry, &flags)).collect::<Result<Vec<_>>>()
    };
    let threads = flags.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    if !(1..=MAX_THREADS).contains(&threads) {
        fail!("--threads must be from 1 to {MAX_THREADS}");
    }
    let zone = match &flags.timezone {
        Some(name) => zone(name)?,
        None if flags.demo.is_some() => DEMO_ZONE.to_owned(),
        None => machine_zone()?,
    };
    let settings = Settings {
        inputs: SourceOptions {
            sources: inputs(project.sources, &flags.source, "--source")?,
            tables: inputs(project.tables, &flags.table, "--table")?,
            demo: flags.demo.as_ref().map(|name| name.to_lowercase()),
            zone: zone.clone(),
            is_as_of: flags.as_of.is_some(),
            store_auth: flags.store_auth.unwrap_or_default(),
            threads,
            has_cluster: flags.cluster.is_some(),
        },
        library: LibraryOptions {
            built_in: &BUILT_IN_QUERIES,
            own_query_folder: flags.queries.last().cloned().or(project_queries.clone()),
            query_folders: project_queries.filter(|folder| folder.is_dir()).into_iter().chain(flags.queries).collect(),
            default_args: project.args,
        },
        as_of: flags.as_of.as_deref().map(|text| instant(text, &zone)).transpose().at("--as-of")?,
        format: match (flags.format, &flags.output) {
            (Some(format), _) => format,
            (None, Some(path)) => Format::of_file(path)?,
            (None, None) => Format::Table,
        },
        output_file: flags.output,
        raw: flags.raw,
        language: flags.lang.as_deref().map_or_else(|| Ok(Language::of_locale()), Language::named).at("--lang")?,
        memory_limit_bytes: flags.memory_limit.as_deref().map(memory_bytes).transpose()?,
        cluster: flags.cluster.as_deref().map(Address::of_url).transpose().at("--cluster")?,
        args: flags.arg.iter().map(|text| key_and_value(text)).collect::<Result<_>>()?,
    };
    if let Some(path) = &settings.output_file {
        refuse_to_replace_an_input(&path.to_string_lossy(), &settings.inputs.all())?;
    }
    if settings.inputs.demo.is_some() && !settings.inputs.sources.is_empty() {
        warn(
            "the demo's made-up rows are mixed with those of your sources. Leave out --demo, or the key demo, to see yours alone",
        );
    }
    Ok(settings)
}

/// An entry's own settings win over the general ones.
fn input(entry: InputEntry, general: &Flags) -> Result<Input> {
    let encoding = entry.encoding.as_ref().or(general.encoding.as_ref()).map(|label| {
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            failure!("there is no encoding {label}. Try utf-8, gbk, gb18030, big5, utf-16le or windows-1252")
        })
    });
    let date_format = entry.date_format.or(general.date_format.clone());
    if let Some(format) =
        date_format.as_ref().filter(|format| !format.contains('%') || StrftimeItems::new(format).parse().is_err())
    {
        fail!("the date format {format} is not a strftime pattern, such as %d/%m/%Y");
    }
    let reading = Reading {
        zone: entry.timezone.as_deref().map(zone).transpose()?,
        encoding: encoding.transpose()?,
        date_format,
        decimal: entry.decimal.or(general.decimal),
        delimiter: None,
        columns: entry.columns.or(general.columns.clone()),
        rename: entry.rename,
        sheet: entry.sheet.or(general.sheet.clone()),
        records: entry.records,
        skip_bad_rows: entry.skip_bad_rows.unwrap_or(general.skip_bad_rows),
        is_trusted: entry.trust_export.unwrap_or(general.trust_export),
        is_archived: false,
    };
    Ok(Input { name: entry.kind.to_lowercase(), location: entry.location, reading })
}

/// Checks a time zone's name, and returns it with the capital letters that the engine expects.
fn zone(name: &str) -> Result<String> {
    let known = || chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
    match known().find(|known| known.eq_ignore_ascii_case(name)) {
        Some(known) => Ok(known.to_owned()),
        None if name.parse::<Tz>().is_ok() => Ok(name.to_owned()),
        None => fail!(
            "there is no time zone {name}.{} Give a name such as Asia/Shanghai, or an offset such as +08:00",
            did_you_mean(name, known())
        ),
    }
}

fn instant(text: &str, zone: &str) -> Result<DateTime<Utc>> {
    let texts: ArrayRef = Arc::new(StringArray::from(vec![text]));
    let instants = convert(&texts, &ValueType::Timestamp, &Spelling::in_zone(zone)?, zone)?;
    let instant_us = instants.as_primitive::<TimestampMicrosecondType>().iter().next().flatten();
    let instant = instant_us.and_then(DateTime::from_timestamp_micros);
    instant
        .filter(|instant| (1980..2100).contains(&instant.year()))
        .ok_or_else(|| failure!("give a time from 1980 to 2100, such as '2026-03-09 08:00'"))
}

fn machine_zone() -> Result<String> {
    let name = match std::env::var("TZ") {
        Ok(name) if !name.is_empty() && !name.ends_with("localtime") => name.trim_start_matches(':').to_owned(),
        _ => iana_time_zone::get_timezone().unwrap_or_else(|_| {
            warn("the machine's time zone is unknown, so days are UTC's. Set another with --timezone");
            "UTC".to_owned()
        }),
    };
    zone(&name).at("--timezone is not given, and the machine's zone can't be used")
}

/// Parses `4G`, `512 MB`, `1.5GiB` or a number of bytes. Each unit is 1024 times the one before.
fn memory_bytes(text: &str) -> Result<usize> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power =
        ["", "K", "M", "G", "T"].iter().position(|known| *known == unit.to_uppercase().trim_end_matches(['I', 'B']));
    match number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32)) {
        Some(bytes) if bytes >= f64::from(1 << 20) => Ok(bytes as usize),
        _ => fail!("--memory-limit {text} is not a size of at least 1M, such as 512M or 4G"),
    }
}
