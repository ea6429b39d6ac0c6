//! The capacity-planning functions of capsql, for any DataFusion session.
//!
//! [`register_all`] adds the scalar functions, and the table functions that take tables and named
//! arguments, such as `cu_sizing` and `load_profile`.

mod scalar;
mod standard;
mod sweep;

use std::sync::Arc;

pub use capsql_planner::Warnings;
use capsql_planner::{KnownTables, Library, register_defined};
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use include_dir::{Dir, include_dir};

pub use crate::scalar::scalar_help;
pub use crate::standard::{STANDARD_TABLES, standard_columns};
pub use crate::sweep::{SweepCall, SweepExec};

static TABLE_FUNCTIONS: Dir = include_dir!("$CARGO_MANIFEST_DIR/sql");

/// Adds every function to a session. Days and times of day follow its `datafusion.execution.time_zone`,
/// or UTC where that is not set.
///
/// The result collects what the functions leave out or find suspicious.
pub fn register_all(session: &SessionContext) -> Result<Warnings> {
    register_with(session, Arc::new(library()))
}

/// The table functions of this crate, to which more can be added.
pub fn library() -> Library {
    let mut library = Library::new(KnownTables(&STANDARD_TABLES));
    library.replaceable_functions = scalar::everyday_names();
    library.add_embedded(&TABLE_FUNCTIONS);
    library
}

/// As [`register_all`], with the table functions of this library.
pub fn register_with(session: &SessionContext, library: Arc<Library>) -> Result<Warnings> {
    let warnings = capsql_planner::register(session, Arc::clone(&library))?;
    for function in scalar::all(session.state().config_options()) {
        session.register_udf(function);
    }
    sweep::register(session);
    register_defined(session, &library);
    Ok(warnings)
}
