//! Table functions for DataFusion that are written in SQL, and take tables and named arguments.
//!
//! Put their definitions in a [`Library`], and [`register`] it with a session.
//!
//! ```
//! # #[tokio::main] async fn main() -> datafusion::error::Result<()> {
//! use capsql_planner::{Entry, Library};
//!
//! let library = Library::default();
//! let sql = "CREATE FUNCTION large(items TABLE (size DOUBLE), over DOUBLE) RETURNS TABLE
//!     RETURN (SELECT * FROM items WHERE size > $over)";
//! library.add(Entry::new("large", None, sql));
//! let session = datafusion::prelude::SessionContext::new();
//! capsql_planner::register(&session, library.into())?;
//! let rows = session.sql("SELECT * FROM large((SELECT value AS size FROM range(10)), over => 6)").await?;
//! assert_eq!(rows.count().await?, 3);
//! # Ok(()) }
//! ```

mod defined;
mod error;
pub mod habits;
mod rebuild;
mod scalar;
mod statement;
mod suggest;
mod table;
mod values;
pub mod workarounds;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::SessionContext;

pub use crate::defined::register_defined;
pub use crate::error::{NameKind, Unknown};
pub use crate::rebuild::rebuild;
pub use crate::scalar::{
    Call, Function, Purity, Takes, Wrapped, conversion, converted_value, functions as scalar_functions, is_true, opaque,
};
pub use crate::statement::{Statement, Warnings, without_counts};
pub use crate::suggest::{did_you_mean, is_misspelling};
use crate::table::CallPlanner;
pub use crate::table::{
    Column, Definition, Entry, Help, Kept, KnownTables, Library, Parameter, ParameterType, Stored, conform,
    expand_materialized, is_keyword, keep, literal, nullable_schema, parse_columns, schema_of, without_foreign_text,
};
pub use crate::values::{
    Clue, Fault, Mark, Spelling, ValueType, as_json, convert, from_texts, is_null_word, session_zone,
};

/// Lets a session call the library's table functions. The result collects what they warn of.
pub fn register(session: &SessionContext, library: Arc<Library>) -> Result<Warnings> {
    workarounds::register(session);
    let state = session.state();
    for function in scalar::functions() {
        session.register_udf(function.in_zone(session_zone(state.config_options())));
    }
    session.register_relation_planner(Arc::new(CallPlanner::new(library, state.catalog_list())))?;
    let statement = Statement::default();
    statement.attach(&mut session.state_ref().write());
    Ok(statement.warnings())
}
