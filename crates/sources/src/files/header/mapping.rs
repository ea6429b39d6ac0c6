//! Finds the wanted columns among a file's.

use std::collections::BTreeMap;

use capsql_core::error::{Result, fail};
use capsql_planner::{Column, did_you_mean, is_misspelling};
use datafusion::arrow::datatypes::Field;

use crate::audit::{Finding, Reporting};
use crate::files::records::MAX_COLUMNS;
use crate::files::{FILE_NUMBER, OtherColumns, Request, Wanted};
use crate::location::ListedFile;

/// Maps a column's name to its header in the files.
type Renames = BTreeMap<String, String>;

/// Where the wanted columns are among a file's.
pub struct Mapping {
    pub declared: Vec<(Column, usize)>,
    /// The rest that are wanted, with their names in the table.
    pub others: Vec<(String, usize)>,
    unknown: Vec<String>,
}

impl Mapping {
    pub fn of_fields(fields: &[Field], wanted: &Wanted, renames: &Renames) -> Result<Self> {
        Self::of(&fields.iter().map(|field| field.name().clone()).collect::<Vec<_>>(), wanted, renames)
    }

    pub fn of(names: &[String], wanted: &Wanted, renames: &Renames) -> Result<Self> {
        if names.len() > MAX_COLUMNS {
            fail!("it has over {MAX_COLUMNS} columns");
        }
        if let Some(name) = renames.keys().find(|name| wanted.columns.iter().all(|column| column.name != **name)) {
            fail!(
                "`rename` gives a header for {name}, which this kind does not read.{}",
                did_you_mean(name, wanted.columns.iter().map(|column| &column.name))
            );
        }
        let (mut declared, mut missing) = (Vec::new(), Vec::new());
        for column in &wanted.columns {
            match places_of(column, names, renames)[..] {
                [place] => declared.push((column.clone(), place)),
                [] if column.is_required || renames.contains_key(&column.name) => {
                    missing.push(renames.get(&column.name).unwrap_or(&column.name).as_str())
                }
                [] => {}
                [one, other, ..] => {
                    fail!("its columns {} and {} are both {}. Remove one of them", one + 1, other + 1, column.name)
                }
            }
        }
        let is_free =
            |place: &usize| declared.iter().all(|(_, taken)| taken != place) && !is_index(*place, &names[*place]);
        let free: Vec<usize> = (0..names.len()).filter(is_free).collect();
        if let Some(first) = missing.first() {
            let hint = did_you_mean(first, free.iter().map(|&place| &names[place])).replace("Did you mean", "Is it");
            fail!(
                "it has no column {}.{hint} Its columns are {}. Export what is missing, or name its header with `rename` in capsql.toml",
                missing.join(", "),
                shortened(&names.join(", "), 400)
            );
        }
        // Where every cell may be empty, as in deadlines, a misspelt header changes what each row means.
        let known = || wanted.columns.iter().map(|column| column.name.as_str());
        let may_be_meant = |place: &&usize| declared.len() < 2 || !did_you_mean(&names[**place], known()).is_empty();
        if wanted.warns_of_others
            && wanted.columns.iter().all(|column| !column.is_required)
            && let Some(&place) = free.iter().filter(|&&place| !names[place].trim().is_empty()).find(may_be_meant)
        {
            fail!(
                "its column {} is not one of {}.{} Rename it, or remove it",
                names[place],
                known().collect::<Vec<_>>().join(", "),
                did_you_mean(&names[place], known())
            );
        }
        let absent = || known().filter(|name| declared.iter().all(|(column, _)| column.name != *name));
        for name in free.iter().map(|&place| &names[place]).filter(|_| wanted.warns_of_others) {
            if let Some(meant) = absent().find(|known| is_misspelling(&letters(name), &letters(known))) {
                fail!("its column {name} looks like {meant}, which it lacks. Rename it, or remove it");
            }
        }
        let mut others: Vec<(String, usize)> = Vec::new();
        for &place in free.iter().filter(|_| wanted.others != OtherColumns::Ignored) {
            let name = match names[place].trim() {
                "" => format!("column_{}", place + 1),
                name if wanted.others == OtherColumns::Inferred => name.to_owned(),
                name => name.to_lowercase(),
            };
            let is_taken = others
                .iter()
                .map(|(known, _)| known)
                .chain(wanted.columns.iter().map(|column| &column.name))
                .any(|known| known.eq_ignore_ascii_case(&name));
            others.push((if is_taken || name == FILE_NUMBER { format!("{name}_{}", place + 1) } else { name }, place));
        }
        Ok(Self { declared, others, unknown: free.into_iter().map(|place| names[place].clone()).collect() })
    }

    pub fn named(self, fields: &[Field]) -> Vec<(String, Field)> {
        let declared = self.declared.into_iter().map(|(column, place)| (column.name, place));
        declared.chain(self.others).map(|(name, place)| (name, fields[place].clone())).collect()
    }

    pub(in crate::files) fn finding(&self, request: &Request, found: &ListedFile) -> Option<Finding> {
        let folders = found.partitions();
        let mut unknown = self.unknown.clone();
        unknown.retain(|name| folders.iter().all(|(folder, _)| folder != name));
        let problem = format!(
            "files with columns that the table does not have, which are ignored ({})",
            shortened(&unknown.join(", "), 200)
        );
        (request.wanted.warns_of_others && !unknown.is_empty())
            .then(|| Finding::new(&request.label, problem, 1, &found.shown).reported(Reporting::WarningOnly))
    }
}

/// Whether it is the index column that pandas adds.
fn is_index(place: usize, name: &str) -> bool {
    (place == 0 && matches!(name.trim(), "" | "Unnamed: 0")) || name.starts_with("__index_level_")
}

pub(super) fn letters(name: &str) -> String {
    name.chars().filter(|next| next.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The positions of the headers that match a column, by the strictest rule that any of them meets.
pub(super) fn places_of(column: &Column, names: &[String], renames: &Renames) -> Vec<usize> {
    let rules: [fn(&str, &str) -> bool; 3] = [
        |name, wanted| name.trim().eq_ignore_ascii_case(wanted),
        |name, wanted| letters(name) == letters(wanted),
        // Hive's clients put the table's name first.
        |name, wanted| {
            name.trim()
                .split_once('.')
                .is_some_and(|(table, name)| !table.contains(' ') && name.eq_ignore_ascii_case(wanted))
        },
    ];
    let spellings = renames
        .get(&column.name)
        .map_or_else(|| [&column.name].into_iter().chain(&column.aliases).collect(), |header| vec![header]);
    let attempts = spellings.into_iter().flat_map(|wanted| {
        rules.map(|rule| (0..names.len()).filter(|&place| rule(&names[place], wanted)).collect::<Vec<_>>())
    });
    attempts.into_iter().find(|places| !places.is_empty()).unwrap_or_default()
}

pub fn shortened(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
