//! Sorts the files of a location into logs. A rolling log is a folder of files named `events_NUMBER_ID.CODEC`.
//! Databricks writes `eventlog`, and moves it each hour to `eventlog-DATE--TIME.gz`.

use std::collections::BTreeMap;

use super::problems::{Problem, Problems};
use crate::audit::{Finding, Reporting};
use crate::files::reason_to_skip;
use crate::location::ListedFile;

#[derive(Clone)]
pub struct Parts {
    /// In the order in which they were written.
    pub files: Vec<ListedFile>,
    pub problems: Problems,
}

/// A rolling log's file, with its number and whether it is a compaction of those up to it.
type Numbered = (u64, bool, ListedFile);

/// A path's folder and name.
pub fn split(shown: &str) -> (&str, &str) {
    shown.rsplit_once(['/', '\\']).unwrap_or(("", shown))
}

pub fn logs_among(listed: Vec<ListedFile>, label: &str, findings: &mut Vec<Finding>) -> Vec<Parts> {
    let mut logs = Vec::new();
    // By folder and application.
    let mut rolling: BTreeMap<(String, String), Vec<Numbered>> = BTreeMap::new();
    let mut hourly: BTreeMap<String, Vec<ListedFile>> = BTreeMap::new();
    for found in listed {
        let (folder, name) = split(&found.shown);
        let marker =
            name.starts_with("appstatus_").then_some(("hidden files and markers left out", Reporting::AuditOnly));
        if let Some((problem, reporting)) = marker.or_else(|| reason_to_skip(&found)) {
            findings.push(Finding::new(label, problem, 1, &found.shown).reported(reporting));
            continue;
        }
        let part = name.strip_prefix("events_").and_then(|rest| rest.split_once('_'));
        match part.and_then(|(number, rest)| Some((number.parse::<u64>().ok()?, rest))) {
            Some((number, rest)) => {
                let key = (folder.to_owned(), rest.split('.').next().unwrap_or_default().to_owned());
                let is_compacted = rest.ends_with(".compact");
                rolling.entry(key).or_default().push((number, is_compacted, found));
            }
            None if hour_of(name).is_some() => hourly.entry(folder.to_owned()).or_default().push(found),
            None => logs.push(Parts { files: vec![found], problems: Problems::default() }),
        }
    }
    logs.extend(rolling.into_values().map(in_order));
    for mut files in hourly.into_values() {
        files.sort_by(|one, other| hour_of(split(&one.shown).1).cmp(&hour_of(split(&other.shown).1)));
        logs.push(Parts { files, problems: Problems::default() });
    }
    logs
}

/// A text by which the parts of a Databricks log sort in order of time.
fn hour_of(name: &str) -> Option<&str> {
    match name.split('.').next()?.strip_prefix("eventlog")? {
        "" => Some("now"),
        rest => rest
            .strip_prefix('-')
            .filter(|time| time.contains("--") && time.starts_with(|sign: char| sign.is_ascii_digit())),
    }
}

fn in_order(mut parts: Vec<Numbered>) -> Parts {
    parts.sort_by_key(|part| (part.0, part.1));
    parts.drain(..parts.iter().rposition(|part| part.1).unwrap_or(0));
    let mut problems = Problems::default();
    let mut previous = 0;
    for (number, is_compacted, found) in &parts {
        problems.place.clone_from(&found.shown);
        if *is_compacted {
            problems.note(Problem::Compacted, 1, || format!("up to file {number}"));
        } else {
            let missing = number.saturating_sub(previous).saturating_sub(1).min(u64::from(u32::MAX));
            problems.note(Problem::MissingPart, missing as usize, || "before it".to_owned());
        }
        previous = *number;
    }
    Parts { files: parts.into_iter().map(|part| part.2).collect(), problems }
}
