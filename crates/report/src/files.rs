//! Finds the reports: the Markdown files of any `reports` folder among the queries.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use capsql_core::error::{At, Result, fail};
use capsql_core::library::{self, LibraryOptions};
use include_dir::{Dir, DirEntry};
use walkdir::WalkDir;

pub enum ReportFile {
    BuiltIn { path: &'static Path, text: &'static str },
    Own { path: PathBuf, same_name: Option<PathBuf> },
}

impl ReportFile {
    /// The file's name in error messages.
    pub fn place(&self) -> String {
        match self {
            Self::BuiltIn { path, .. } => format!("the built-in {}", path.display()),
            Self::Own { path, .. } => path.display().to_string(),
        }
    }

    pub fn text(&self) -> Result<String> {
        match self {
            Self::BuiltIn { text, .. } => Ok((*text).to_owned()),
            Self::Own { path, same_name: None } => library::read_text(path).at(path.display()),
            Self::Own { path, same_name: Some(other) } => {
                fail!("{} has the same name as {}. Rename one of them", path.display(), other.display())
            }
        }
    }

    pub fn is_at(&self, other: &Path) -> bool {
        let Self::Own { path, .. } = self else { return false };
        fs::canonicalize(path).is_ok_and(|path| fs::canonicalize(other).is_ok_and(|other| other == path))
    }
}

/// Returns the reports by name. A folder that can't be read is skipped here, because loading the library reports it.
pub fn find(library: &LibraryOptions) -> BTreeMap<String, ReportFile> {
    let mut reports = BTreeMap::new();
    add_built_in(library.built_in, &mut reports);
    for folder in library.folders() {
        let mut paths_by_name: BTreeMap<String, PathBuf> = BTreeMap::new();
        let visible =
            |item: &walkdir::DirEntry| item.depth() == 0 || !item.file_name().to_string_lossy().starts_with('.');
        let items = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible);
        for item in items.flatten().filter(|item| item.file_type().is_file()) {
            let path = item.into_path();
            if let Some(name) = report_name(&path) {
                let same_name = paths_by_name.insert(name.clone(), path.clone());
                reports.insert(name, ReportFile::Own { path, same_name });
            }
        }
    }
    reports
}

fn add_built_in(folder: &'static Dir<'static>, reports: &mut BTreeMap<String, ReportFile>) {
    for item in folder.entries() {
        match item {
            DirEntry::Dir(inner) => add_built_in(inner, reports),
            DirEntry::File(file) => {
                if let Some((name, text)) = report_name(file.path()).zip(file.contents_utf8()) {
                    reports.insert(name, ReportFile::BuiltIn { path: file.path(), text });
                }
            }
        }
    }
}

fn report_name(path: &Path) -> Option<String> {
    let name = path.file_stem()?.to_string_lossy().to_lowercase();
    let is_report = path.extension()?.eq_ignore_ascii_case("md") && path.parent()?.ends_with("reports");
    (is_report && name != "readme").then_some(name)
}
