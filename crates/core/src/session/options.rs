//! What a session is opened with. The tables and the cluster come from crates that this one does not know.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use capsql_planner::Library;
use chrono::{DateTime, Utc};
use datafusion::prelude::SessionContext;

use super::{FileRead, FileTable, Work};
use crate::error::Result;
use crate::library::LibraryOptions;
use crate::output::InputName;

#[derive(Clone)]
pub struct SessionOptions {
    pub zone: String,
    /// What `now()` gives.
    pub as_of: Option<DateTime<Utc>>,
    pub threads: usize,
    pub memory_limit_bytes: Option<usize>,
    /// `COPY` leaves text that a spreadsheet would run as a formula as it is.
    pub raw: bool,
    /// From `--arg`: the query must take each.
    pub args: Vec<(String, String)>,
    pub library: LibraryOptions,
    /// They are applied in order, before the inputs are read.
    pub extensions: Vec<Arc<dyn Extension>>,
    pub inputs: Arc<dyn Inputs>,
}

#[async_trait(?Send)]
pub trait Extension: Send + Sync {
    async fn apply(&self, context: &SessionContext, library: &Arc<Library>) -> Result<()>;
}

/// The files that become a session's tables.
#[async_trait(?Send)]
pub trait Inputs: Send + Sync {
    /// The result must live as long as the tables.
    async fn register(
        &self,
        context: &SessionContext,
        library: &Library,
        work: &Work,
    ) -> Result<Box<dyn Any + Send + Sync>>;

    /// Reads the files that a statement names.
    async fn read(&self, context: &SessionContext, read: &FileRead, work: &Work) -> Result<FileTable>;

    /// It changes when any of the files does.
    async fn fingerprint(&self) -> u64;

    fn sources(&self) -> Vec<InputName>;

    fn tables(&self) -> Vec<InputName>;

    fn has_demo(&self) -> bool;

    fn all(&self) -> Vec<InputName> {
        [self.sources(), self.tables()].concat()
    }
}

/// If a session's config has this, a table warns every statement that reads it, as each may come from another person.
pub struct RepeatedWarnings;
