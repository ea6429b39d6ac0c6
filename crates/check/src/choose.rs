//! Selects the checks to run.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use capsql_core::error::{Result, fail, failure};
use capsql_core::library::broken_files;
use capsql_core::output::warn;
use capsql_planner::{Entry, Library, did_you_mean};

const TAG: &str = "check";
const PREFIX: &str = "check_";

/// The names of the checks to run. An argument that none of them takes is refused.
pub fn checks(
    library: &Library,
    names: &[String],
    excluded: &[String],
    args: &[(String, String)],
) -> Result<Vec<String>> {
    let mut all = library.entries();
    all.retain(|entry| is_check(entry));
    let find_each = |names: &[String]| names.iter().map(|name| find(library, &all, name)).collect::<Result<Vec<_>>>();
    let (mut chosen, excluded) = (find_each(names)?, find_each(excluded)?);
    if chosen.is_empty() {
        warn_of_untagged_checks(library);
        chosen = all.clone();
        chosen.retain(|entry| excluded.iter().all(|other| other.name != entry.name));
    }
    if chosen.is_empty() {
        fail!("every check is excluded, so there is nothing to run");
    }
    let mut seen = BTreeSet::new();
    chosen.retain(|entry| seen.insert(entry.name.clone()));
    refuse_unknown_arguments(&chosen, args)?;
    Ok(chosen.iter().map(|entry| entry.name.clone()).collect())
}

/// The names of all the checks.
pub fn names(library: &Library) -> Vec<String> {
    library.entries().iter().filter(|entry| is_check(entry)).map(|entry| entry.name.clone()).collect()
}

/// A broken file counts if anything suggests that it is a check, so that it fails the run and does not drop out of it.
fn is_check(entry: &Entry) -> bool {
    match entry.definition() {
        Ok(definition) => definition.help.tags().iter().any(|tag| tag.eq_ignore_ascii_case(TAG)),
        Err(_) => looks_like_a_check(entry),
    }
}

/// Guesses from the name, the folder, or a tag that may be misspelt or misplaced.
fn looks_like_a_check(entry: &Entry) -> bool {
    // A file that is not UTF-8 has no text here.
    let bytes = entry.path.as_ref().filter(|_| entry.sql.is_empty()).and_then(|path| std::fs::read(path).ok());
    let sql = bytes.as_deref().map_or(entry.sql.clone(), String::from_utf8_lossy).to_lowercase();
    let has_tag = sql.lines().filter_map(|line| line.split_once(':')).any(|(key, tags)| {
        matches!(key.trim_matches(['-', '/', '*', ' ', '\t']), "tag" | "tags")
            && tags.split(|next: char| !next.is_alphanumeric()).any(|tag| tag.trim_end_matches('s') == TAG)
    });
    let folder = entry.path.as_ref().and_then(|path| Path::new(path).parent());
    let is_placed = entry.name.starts_with(PREFIX) || folder.is_some_and(|folder| folder.ends_with("checks"));
    has_tag || (is_placed && !entry.is_private())
}

fn warn_of_untagged_checks(library: &Library) {
    for (name, reason) in broken_files(library) {
        if library.get(&name).is_some_and(|entry| !is_check(&entry)) {
            warn(&reason);
        }
    }
    for entry in library.entries().iter().filter(|entry| looks_like_a_check(entry) && !is_check(entry)) {
        warn(&format!(
            "{} is not run, as its leading comments have no line `-- tags: check`. Add that, or begin a helper's name with _",
            entry.place()
        ));
    }
}

/// `quotas` is short for `check_quotas`. A query that is asked for by name needs no tag.
fn find(library: &Library, checks: &[Arc<Entry>], name: &str) -> Result<Arc<Entry>> {
    if name.contains("://") {
        fail!("a URL is not the name of a check. Give a webhook as --webhook URL");
    }
    let name = name.to_lowercase();
    let check = |name: &str| checks.iter().find(|check| check.name == name).cloned();
    check(&name).or_else(|| check(&format!("{PREFIX}{name}"))).or_else(|| library.get(&name)).ok_or_else(|| {
        let names: Vec<&str> = checks.iter().map(|check| check.name.as_str()).collect();
        let short = names.iter().filter_map(|name| name.strip_prefix(PREFIX));
        let hint = did_you_mean(&name, names.iter().copied().chain(short));
        failure!("there is no check {name}.{hint} The checks are {}", names.join(", "))
    })
}

fn refuse_unknown_arguments(chosen: &[Arc<Entry>], args: &[(String, String)]) -> Result<()> {
    let definitions = chosen.iter().filter_map(|entry| entry.definition().ok());
    let taken: BTreeSet<&str> =
        definitions.flat_map(|found| &found.parameters).map(|parameter| parameter.name.as_str()).collect();
    for (key, _) in args.iter().filter(|(key, _)| !taken.contains(key.as_str())) {
        let listed =
            if taken.is_empty() { "none".to_owned() } else { Vec::from_iter(taken.iter().copied()).join(", ") };
        let stray = format!("no check of this run takes {key}.{} They take {listed}", did_you_mean(key, &taken));
        if chosen.iter().all(|entry| entry.definition().is_ok()) {
            fail!("{stray}");
        }
        // It may be meant for the broken check, which fails the run but must not stop the others.
        warn(&stray);
    }
    Ok(())
}
