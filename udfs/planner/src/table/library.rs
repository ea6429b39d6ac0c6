//! The table functions and saved queries that a session knows, by name.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use datafusion::common::plan_datafusion_err;
use datafusion::error::Result;
use include_dir::{Dir, DirEntry};

use super::columns::{Column, parse_columns};
use super::definition::Definition;

/// The names and columns of tables that every session is taken to have. One that it lacks is empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct KnownTables(pub &'static [(&'static str, &'static str)]);

impl KnownTables {
    pub fn columns(self, table: &str) -> Option<Vec<Column>> {
        let (_, columns) = self.0.iter().find(|(name, _)| *name == table)?;
        parse_columns(columns).ok()
    }
}

#[derive(Debug)]
pub struct Entry {
    pub name: String,
    /// The user's file. Built-in entries and those made by `CREATE FUNCTION` have none.
    pub path: Option<String>,
    pub sql: Cow<'static, str>,
    /// Parsed on first use, so that a large library costs nothing at start-up, and a broken file breaks only its callers.
    definition: OnceLock<Result<Definition, String>>,
    /// The user wrote it, so the library's default arguments apply to the calls in it.
    pub is_own: bool,
    /// Those of the library that holds it.
    known_tables: KnownTables,
}

impl Entry {
    pub fn new(name: &str, path: Option<String>, sql: impl Into<Cow<'static, str>>) -> Self {
        let sql = sql.into();
        let is_own = path.is_some() || matches!(sql, Cow::Owned(_));
        Self {
            name: name.to_lowercase(),
            path,
            sql,
            definition: OnceLock::new(),
            is_own,
            known_tables: KnownTables::default(),
        }
    }

    /// This entry as a part of the product, although it was put together while the program ran.
    pub fn not_own(self) -> Self {
        Self { is_own: false, ..self }
    }

    /// A file that could not even be read.
    pub fn unreadable(name: &str, path: String, reason: String) -> Self {
        Self { definition: OnceLock::from(Err(reason)), ..Self::new(name, Some(path), "") }
    }

    /// This entry, found unusable after it was parsed.
    pub(crate) fn broken(&self, reason: String) -> Self {
        Self { definition: OnceLock::from(Err(reason)), ..Self::new(&self.name, self.path.clone(), self.sql.clone()) }
    }

    pub fn is_built_in(&self) -> bool {
        self.path.is_none() && matches!(self.sql, Cow::Borrowed(_))
    }

    pub fn definition(&self) -> Result<&Definition> {
        let parsed = self.definition.get_or_init(|| match Definition::parse(&self.sql)? {
            Definition { name: Some(name), .. } if name.to_lowercase() != self.name => {
                Err(format!("it defines {name}, but a query's name is its file's: rename one of them"))
            }
            definition => Ok(definition.with_defaults_for(self.known_tables)),
        });
        parsed.as_ref().map_err(|reason| plan_datafusion_err!("{} is broken: {reason}", self.place()))
    }

    /// How errors point at it.
    pub fn place(&self) -> &str {
        self.path.as_deref().unwrap_or(&self.name)
    }

    pub fn is_private(&self) -> bool {
        self.name.starts_with('_')
    }
}

#[derive(Debug, Default)]
pub struct Library {
    entries: RwLock<BTreeMap<String, Arc<Entry>>>,
    /// By parameter, as typed after `--arg KEY=`. They fill what a call that the user wrote leaves out.
    pub default_args: BTreeMap<String, String>,
    /// Scalar functions that no built-in query calls, so that a user may have one of the same name.
    pub replaceable_functions: Vec<&'static str>,
    pub(super) known_tables: KnownTables,
}

impl Library {
    pub fn new(known_tables: KnownTables) -> Self {
        Self { known_tables, ..Self::default() }
    }

    pub fn add_embedded(&self, folder: &'static Dir) {
        for item in folder.entries() {
            match item {
                DirEntry::Dir(inner) => self.add_embedded(inner),
                DirEntry::File(file) => {
                    let name = file.path().file_name().and_then(|name| name.to_str()?.strip_suffix(".sql"));
                    if let Some((name, sql)) = name.zip(file.contents_utf8()) {
                        self.add(Entry::new(name, None, sql));
                    }
                }
            }
        }
    }

    /// Replaces any entry of the same name.
    pub fn add(&self, entry: Entry) {
        // A definition that was parsed before is parsed again, as its defaults depend on the known tables.
        let fault = entry.definition.into_inner().filter(|parsed| parsed.is_err());
        let definition = fault.map(OnceLock::from).unwrap_or_default();
        let entry = Entry { known_tables: self.known_tables, definition, ..entry };
        self.entries.write().unwrap_or_else(PoisonError::into_inner).insert(entry.name.clone(), Arc::new(entry));
    }

    pub fn remove(&self, name: &str) -> Option<Arc<Entry>> {
        self.entries.write().unwrap_or_else(PoisonError::into_inner).remove(&name.to_lowercase())
    }

    pub fn get(&self, name: &str) -> Option<Arc<Entry>> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).get(&name.to_lowercase()).cloned()
    }

    /// In order of name.
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.entries().iter().map(|entry| entry.name.clone()).collect()
    }
}
