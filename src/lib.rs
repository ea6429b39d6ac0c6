//! The `capsql` application. To use its functions in a DataFusion session of your own, see the
//! crate `capsql-udfs`.

mod bench;
mod check;
mod cli;
mod cluster;
mod error;
mod library;
mod output;
mod project;
mod repl;
mod report;
mod serve;
mod session;
mod settings;
mod sources;

pub use crate::cli::run;
