//! The saved library: the built-in queries, and the user's folders on top of them.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use capsql_planner::{Entry, Library, did_you_mean};
use encoding_rs_io::DecodeReaderBytesBuilder;
use include_dir::Dir;
use walkdir::WalkDir;

use crate::error::{At, Error, Result, fail, failure};

const MAX_TEXT_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone)]
pub struct LibraryOptions {
    pub built_in: &'static Dir<'static>,
    pub query_folders: Vec<PathBuf>,
    /// Where `.save` puts a query, whether or not it exists yet.
    pub own_query_folder: Option<PathBuf>,
    /// From `[args]`: each goes to the queries that take it.
    pub default_args: BTreeMap<String, String>,
}

impl LibraryOptions {
    pub fn load(&self) -> Result<Arc<Library>> {
        let mut library = built_in(self.built_in);
        library.default_args = self.default_args.clone();
        for folder in self.folders() {
            add_folder(&library, folder)?;
        }
        Ok(Arc::new(library))
    }

    /// The user's folders. A later one overrides an earlier one.
    pub fn folders(&self) -> Vec<&PathBuf> {
        // A project's folder may be made while the REPL runs.
        let own = self.own_query_folder.iter().filter(|own| own.is_dir() && !self.query_folders.contains(own));
        own.chain(&self.query_folders).collect()
    }
}

/// The planning functions, and the saved queries of this folder.
pub fn built_in(queries: &'static Dir) -> Library {
    let library = capsql_udfs::library();
    library.add_embedded(queries);
    library
}

fn add_folder(library: &Library, folder: &Path) -> Result<()> {
    if !folder.is_dir() {
        fail!("{} is not a folder of queries. Check --queries, or the key queries", folder.display());
    }
    let mut paths_by_name = HashMap::new();
    for path in &files_in(folder, "sql")? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let shown = path.display().to_string();
        library.add(match (paths_by_name.insert(name.clone(), shown.clone()), read_text(path)) {
            (Some(other), _) => {
                Entry::unreadable(&name, shown, format!("{other} has the same name. Rename one of them"))
            }
            (None, Err(error)) => Entry::unreadable(&name, shown, error.to_string()),
            (None, Ok(sql)) => Entry::new(&name, Some(shown), sql),
        });
    }
    Ok(())
}

/// The files with this extension, in the folder and below it, in order of name. Hidden files are skipped.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let is_hidden =
        |path: &Path| path != folder && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut paths = Vec::new();
    for item in walk.filter_entry(|item| !is_hidden(item.path())) {
        match item {
            Ok(item) if item.file_type().is_file() => paths.push(item.into_path()),
            Ok(_) => {}
            Err(error) => match error.path() {
                // An editor's lock is a hidden link to nothing.
                Some(path) if is_hidden(path) || error.loop_ancestor().is_some() => {}
                // A link to a file that has gone fails when it is read, and alone.
                Some(path) if path != folder && !path.is_dir() && path.extension().is_some() => paths.push(path.into()),
                _ => return Err(io::Error::from(error)).at(folder.display()),
            },
        }
    }
    paths.retain(|path| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension)));
    Ok(paths)
}

/// The user's files that can't be used: each one's name, and why.
pub fn broken_files(library: &Library) -> Vec<(String, String)> {
    let own = library.entries().into_iter().filter(|entry| entry.path.is_some());
    own.filter_map(|entry| {
        let error = entry.definition().err()?;
        Some((entry.name.clone(), Error::from(error).to_string()))
    })
    .collect()
}

pub fn find(library: &Library, name: &str) -> Result<Arc<Entry>> {
    library.get(name).ok_or_else(|| {
        let is_outside_project = Path::new("queries").join(format!("{name}.sql")).exists();
        let advice = if is_outside_project {
            "Without a capsql.toml, give --queries queries"
        } else {
            "`capsql list` shows them all"
        };
        failure!("there is no saved query or table function {name}.{} {advice}", did_you_mean(name, library.names()))
    })
}

pub fn read_text(path: &Path) -> Result<String> {
    decode(File::open(path)?)
}

/// SQL or TOML: UTF-8, or what a byte-order mark says.
pub fn decode(bytes: impl Read) -> Result<String> {
    let mut text = String::new();
    let mut decoder =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes).take(MAX_TEXT_BYTES);
    match decoder.read_to_string(&mut text) {
        _ if decoder.limit() == 0 => {
            fail!("it is over {} MiB. Load data with --source or --table", MAX_TEXT_BYTES >> 20)
        }
        Err(error) if error.kind() == io::ErrorKind::InvalidData => fail!("it is not UTF-8 text. Save it as UTF-8"),
        other => Ok(other.map(|_| text)?),
    }
}

/// A file's size and time of change. None if it can't be reached.
pub type Version = Option<(u64, Option<SystemTime>)>;

pub fn version_of(path: &Path) -> Version {
    path.metadata().map(|file| (file.len(), file.modified().ok())).ok()
}
