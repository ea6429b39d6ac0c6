//! Where parsed and downloaded files are kept for the session. Only the user can read them.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, Once, PoisonError};

use capsql_core::error::{At, Result};
use capsql_core::session::{before_forced_exit, remove_busy_folder};
use tempfile::TempDir;

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The temporary folder, made on first use.
#[derive(Default)]
pub struct Staging {
    folder: Mutex<Option<TempDir>>,
    files: AtomicUsize,
}

impl Staging {
    pub fn new_path(&self) -> Result<PathBuf> {
        let mut folder = self.folder.lock().unwrap_or_else(PoisonError::into_inner);
        let made = folder.take().map_or_else(private_folder, Ok).at("no temporary folder can be made (set TMPDIR)")?;
        Ok(folder.insert(made).path().join(self.files.fetch_add(1, Ordering::Relaxed).to_string()))
    }
}

fn private_folder() -> std::io::Result<TempDir> {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| before_forced_exit(|_| remove_temporary_files()));
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("capsql-").tempdir()?;
    let mut known = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
    known.retain(|path| path.exists());
    known.push(folder.path().to_owned());
    Ok(folder)
}

/// For a process that is about to end without dropping its sessions.
fn remove_temporary_files() {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|folder| remove_busy_folder(folder));
}
