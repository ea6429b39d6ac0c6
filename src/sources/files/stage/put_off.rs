//! Leaves texts out of a CSV file's copy until a statement reads them.
//!
//! Scripts and settings are most of an export's bytes. A text needs no check, and takes longer to copy than to parse.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::datatypes::Schema;

use super::{Job, Rows, Staged, Target};
use crate::error::{At, Result};
use crate::session::Work;
use crate::settings::Depth;
use crate::sources::changes::{Version, version_of};
use crate::sources::files::Wanted;
use crate::sources::files::data_file::changed_since_loaded;
use crate::sources::files::records::Format;

impl Rows<'_> {
    /// Removes the targets that lie deeper than the job goes, and names them.
    pub(super) fn put_off_texts(&mut self) -> Vec<(String, Depth)> {
        let Wanted { columns, on_demand, .. } = &self.job.request.wanted;
        let (Some(on_demand), Format::Delimited { .. }) = (on_demand, &self.layout.format) else { return Vec::new() };
        let depth_of = |Target { name, .. }: &Target| match columns.iter().any(|column| column.name == *name) {
            false => Depth::Whole,
            true if on_demand.contains(name) => Depth::Declared,
            true => Depth::Core,
        };
        // Parquet can't hold rows without columns.
        if self.targets.iter().all(|target| depth_of(target) > Depth::Core) {
            return Vec::new();
        }
        let put_off = self.targets.extract_if(.., |target| depth_of(target) > self.job.depth);
        put_off.map(|target| (target.name.clone(), depth_of(&target))).collect()
    }
}

/// Makes a deeper copy, of the same rows, when one is first needed.
pub struct PutOff {
    columns: Vec<(String, Depth)>,
    first_copy: PathBuf,
    version: Version,
    /// The one that made the deepest copy.
    job: Mutex<Job>,
}

impl PutOff {
    /// Runs the job. None if its copy lacks nothing.
    pub fn after(job: Job) -> Result<(Staged, Option<Self>)> {
        let version = version_of(&job.path);
        let staged = job.run()?;
        let (columns, first_copy) = (staged.put_off.clone(), job.target.clone());
        // A copy outlives the statement that asks for it, so that the next need not start it again.
        let job = Mutex::new(Job { work: Work::unwatched(), ..job });
        Ok((staged, (!columns.is_empty()).then_some(Self { columns, first_copy, version, job })))
    }

    pub async fn copy_with(self: Arc<Self>, columns: &Schema) -> Result<PathBuf> {
        let needed = self.columns.iter().filter(|(name, _)| columns.index_of(name).is_ok());
        let Some(depth) = needed.map(|(_, depth)| *depth).max() else { return Ok(self.first_copy.clone()) };
        tokio::task::spawn_blocking(move || self.copy_to(depth)).await?
    }

    fn copy_to(&self, depth: Depth) -> Result<PathBuf> {
        let mut job = self.job.lock().unwrap_or_else(PoisonError::into_inner);
        if job.depth < depth {
            let deeper = Job { depth, target: self.first_copy.with_extension(format!("{depth:?}")), ..job.clone() };
            let outcome = deeper.run();
            if version_of(&job.path) != self.version {
                return Err(changed_since_loaded()).at(&job.found.shown);
            }
            outcome?;
            *job = deeper;
        }
        Ok(job.target.clone())
    }
}

impl std::fmt::Debug for PutOff {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.columns.fmt(out)
    }
}
