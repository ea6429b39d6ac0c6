//! Where parsed and downloaded files are kept for the session.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::error::{At, Result};

/// The temporary folder, made on first use.
#[derive(Default)]
pub struct Staging {
    folder: Mutex<Option<TempDir>>,
    files: AtomicUsize,
}

impl Staging {
    pub fn new_path(&self) -> Result<PathBuf> {
        let mut folder = self.folder.lock().unwrap_or_else(PoisonError::into_inner);
        let made = folder
            .take()
            .map_or_else(|| TempDir::with_prefix("capsql-"), Ok)
            .at("no temporary folder can be made (set TMPDIR)")?;
        Ok(folder.insert(made).path().join(self.files.fetch_add(1, Ordering::Relaxed).to_string()))
    }
}
