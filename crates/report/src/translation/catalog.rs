//! Reads a language's messages: the TOML files of any folder `lang/TAG` among the queries.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use capsql_core::error::{At, Result, failure};
use capsql_core::library::{LibraryOptions, files_in, read_text};
use include_dir::{Dir, DirEntry};
use serde::Deserialize;

use super::message::Message;
use super::{FULL_STOP, Language, single_spaced};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    messages: BTreeMap<String, String>,
    #[serde(default)]
    word_columns: BTreeMap<String, Vec<String>>,
}

/// The messages are kept without their final full stop, so each serves as a sentence and as a clause.
#[derive(Default)]
pub struct Catalog {
    pub fixed: HashMap<String, String>,
    /// The most specific comes first.
    pub patterns: Vec<Message>,
    /// The report's columns whose cells are never the user's names.
    pub word_columns: Vec<String>,
}

impl Catalog {
    /// A later file's message replaces an earlier one with the same English.
    pub fn read(library: &LibraryOptions, language: Language, report: &str) -> Result<Self> {
        let folder = Path::new("lang").join(language.tag());
        let mut files = Vec::new();
        add_built_in(library.built_in, &folder, &mut files);
        for own in library.folders() {
            // Loading the library reports a folder that can't be read.
            let paths = files_in(own, "toml").unwrap_or_default();
            for path in paths.iter().filter(|path| is_message_file(path, &folder)) {
                files.push((path.display().to_string(), read_text(path).at(path.display())?));
            }
        }
        let mut catalog = Self::default();
        let mut patterns = BTreeMap::new();
        for (place, text) in files {
            let mut file: File = toml::from_str(&text).map_err(|error| failure!("{place}: {error}"))?;
            catalog.word_columns.extend(file.word_columns.remove(report).unwrap_or_default());
            for (english, translation) in file.messages {
                let english = single_spaced(&english);
                let english = english.strip_suffix('.').unwrap_or(&english);
                let translation = translation.trim().trim_end_matches(FULL_STOP);
                let message = Message::parse(english, translation).at(format_args!("{place}, \"{english}\""))?;
                if message.has_placeholders() {
                    patterns.insert(english.to_owned(), message);
                } else {
                    catalog.fixed.insert(english.to_owned(), translation.to_owned());
                }
            }
        }
        catalog.patterns = patterns.into_values().collect();
        catalog.patterns.sort_by_key(|message| Reverse(message.specificity()));
        Ok(catalog)
    }
}

fn add_built_in(queries: &'static Dir<'static>, folder: &Path, files: &mut Vec<(String, String)>) {
    for item in queries.entries() {
        match item {
            DirEntry::Dir(inner) => add_built_in(inner, folder, files),
            DirEntry::File(file) if is_message_file(file.path(), folder) => {
                let place = format!("the built-in {}", file.path().display());
                files.push((place, file.contents_utf8().unwrap_or_default().to_owned()));
            }
            DirEntry::File(_) => {}
        }
    }
}

fn is_message_file(path: &Path, folder: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
        && path.parent().is_some_and(|parent| parent.ends_with(folder))
}
