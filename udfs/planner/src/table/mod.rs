//! Table functions written in SQL, which take tables and named arguments.
//!
//! DataFusion's own table functions take neither. So a [`Definition`] is parsed here, and the
//! [`CallPlanner`] answers each call by planning the function's body in a scope of its own.

mod arguments;
mod columns;
mod control;
mod deferred;
mod definition;
mod expand;
mod help;
mod kept;
mod library;
mod materialize;
mod planner;
mod scope;
mod stored;

pub use self::columns::{Column, conform, parse_columns, schema_of};
pub use self::definition::{Definition, Parameter, ParameterType};
pub use self::expand::{expand_materialized, is_keyword, literal};
pub use self::help::Help;
pub use self::kept::{Kept, keep};
pub use self::library::{Entry, KnownTables, Library};
pub use self::planner::CallPlanner;
pub use self::stored::{Stored, nullable_schema, without_foreign_text};
