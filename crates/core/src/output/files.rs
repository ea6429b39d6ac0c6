//! Replaces a file whole or not at all, and never one that is an input.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use globset::GlobBuilder;
use tempfile::NamedTempFile;

use crate::error::{At, Result, fail};

pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    write_whole_bytes(path, text.as_bytes())
}

pub fn write_whole_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_special(path) {
        return fs::write(path, bytes).at(path.display());
    }
    let write = || {
        file_beside(path).and_then(|mut pending| pending.write_all(bytes).and_then(|()| put_in_place(pending, path)))
    };
    write().at(path.display())
}

/// What is read, and as which kind or table.
#[derive(Debug, Clone)]
pub struct InputName {
    pub name: String,
    pub location: String,
}

/// The files that statements have named. They are known only after the output was chosen, so every write looks here.
static READ_BY_STATEMENTS: Mutex<Vec<InputName>> = Mutex::new(Vec::new());

impl InputName {
    /// From now on, no output of this process replaces a file at this location.
    pub fn protect(self) {
        let mut read = READ_BY_STATEMENTS.lock().unwrap_or_else(PoisonError::into_inner);
        if read.iter().all(|known| known.location != self.location) {
            read.push(self);
        }
    }
}

/// The path that a location is, unless it is a store's URL.
pub fn disk_path(location: &str) -> Option<PathBuf> {
    match (location.strip_prefix("file://"), location.strip_prefix("~/").zip(std::env::home_dir())) {
        (Some(path), _) => Some(path.into()),
        (_, Some((path, home))) => Some(home.join(path)),
        _ => (!location.contains("://")).then(|| location.into()),
    }
}

/// An export may be the only copy, so a result never takes its place.
pub fn refuse_to_replace_an_input(target: &str, inputs: &[InputName]) -> Result<()> {
    let read = READ_BY_STATEMENTS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    if inputs.is_empty() && read.is_empty() {
        return Ok(());
    }
    let spellings = match disk_path(target) {
        Some(path) if !path.is_file() => return Ok(()),
        Some(path) => vec![resolved(&path)?, std::path::absolute(path)?],
        None => vec![PathBuf::from(target)],
    };
    for input in inputs.iter().chain(&read) {
        let Ok(named) = disk_path(&input.location).map_or(Ok(PathBuf::from(&input.location)), |path| resolved(&path))
        else {
            continue;
        };
        let glob = GlobBuilder::new(named.to_string_lossy().trim_end_matches('/')).literal_separator(true).build();
        let matcher = glob.ok().map(|glob| glob.compile_matcher());
        let is_named =
            |part: &Path| part == named.as_path() || matcher.as_ref().is_some_and(|glob| glob.is_match(part));
        if spellings.iter().any(|spelling| spelling.ancestors().any(is_named)) {
            fail!("{target} is an input, read as {}, and is not replaced. Write to another file", input.name);
        }
    }
    Ok(())
}

/// Such as /dev/stdout or a named pipe, which must not be replaced by a file.
pub(super) fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|existing| !existing.is_file())
}

/// Through a link, the file that it points to.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

/// On the same file system, so that renaming it is atomic, and with the permissions that the final file should have.
pub(super) fn file_beside(path: &Path) -> io::Result<NamedTempFile> {
    refuse_to_replace_what_was_read(path)?;
    let path = resolved(path)?;
    let folder =
        path.parent().filter(|folder| folder.is_dir()).ok_or_else(|| io::Error::other("its folder does not exist"))?;
    let pending = tempfile::Builder::new().prefix(".capsql-").make_in(folder, |name| File::create_new(name))?;
    if let Ok(existing) = fs::metadata(&path) {
        pending.as_file().set_permissions(existing.permissions())?;
    }
    Ok(pending)
}

pub(super) fn put_in_place(pending: NamedTempFile, path: &Path) -> io::Result<()> {
    // A later statement may have read it.
    refuse_to_replace_what_was_read(path)?;
    pending.as_file().sync_all()?;
    Ok(pending.persist(resolved(path)?).map(drop)?)
}

fn refuse_to_replace_what_was_read(path: &Path) -> io::Result<()> {
    refuse_to_replace_an_input(&path.to_string_lossy(), &[]).map_err(|error| io::Error::other(error.to_string()))
}
