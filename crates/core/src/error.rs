//! The error of the core and of the commands. Its text is written for the user: the place, the cause and how to fix it.

use std::io;

use capsql_planner::{NameKind, Unknown, did_you_mean};
use datafusion::arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;
use datafusion::sql::sqlparser::parser::ParserError;

use crate::session::FILE_FUNCTIONS;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(String),
    /// A statement failed in a way that callers tell apart.
    #[error("{1}")]
    Sql(SqlFault, String),
    #[error("interrupted")]
    Interrupted,
    /// The reader of standard output has gone, as `head` does. It is no failure.
    #[error("the output was closed")]
    ClosedPipe,
}

#[derive(Debug, Clone)]
pub enum SqlFault {
    Syntax,
    Unknown(Unknown),
    UnknownColumn,
    OutOfMemory,
    NotSupported,
}

impl Error {
    /// For a command whose verdict must not depend on its output being read, as in `capsql check | head`.
    pub fn unless_closed_pipe(self) -> Result<()> {
        if matches!(self, Self::ClosedPipe) { Ok(()) } else { Err(self) }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub const OUT_OF_MEMORY: &str = "the query needs more memory than --memory-limit allows. Raise it, or ask for less.";

#[macro_export]
macro_rules! failure {
    ($($message:tt)*) => { $crate::error::Error::Failed(format!($($message)*)) };
}

#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::error::failure!($($message)*)) };
}

pub use fail;
pub use failure;

pub trait At<T> {
    /// Puts the place before the message.
    fn at(self, place: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at(self, place: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| match error.into() {
            Error::Failed(message) => failure!("{place}: {message}"),
            Error::Sql(fault, message) => Error::Sql(fault, format!("{place}: {message}")),
            other => other,
        })
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ClosedPipe } else { Self::Failed(error.to_string()) }
    }
}

impl From<csv::Error> for Error {
    fn from(error: csv::Error) -> Self {
        let message = error.to_string();
        match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            _ => Self::Failed(message),
        }
    }
}

macro_rules! from_its_text {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Failed(error.to_string())
            }
        }
    )*};
}

from_its_text!(ArrowError, ParquetError, tokio::task::JoinError, rust_xlsxwriter::XlsxError);

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::Execution(error.to_string())
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let fault = match error.find_root() {
            DataFusionError::SQL(..) => Some(SqlFault::Syntax),
            DataFusionError::SchemaError(cause, _) if matches!(**cause, SchemaError::FieldNotFound { .. }) => {
                Some(SqlFault::UnknownColumn)
            }
            DataFusionError::ResourcesExhausted(_) => Some(SqlFault::OutOfMemory),
            DataFusionError::NotImplemented(_) => Some(SqlFault::NotSupported),
            other => Unknown::in_error(other).map(SqlFault::Unknown),
        };
        let message = describe(&error);
        match fault {
            Some(fault) => Self::Sql(fault, message),
            None => Self::Failed(message),
        }
    }
}

/// The innermost error, without the wrappers' account of the retries.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let mut innermost = error;
    while let Some(inner) = innermost.source() {
        innermost = inner;
    }
    innermost.to_string()
}

/// The engine's error without its wrappers and internal names.
pub fn describe(error: &DataFusionError) -> String {
    match error {
        DataFusionError::Context(place, inner) if place.starts_with("in ") => format!("{} ({place})", describe(inner)),
        DataFusionError::Context(_, inner) | DataFusionError::Diagnostic(_, inner) => describe(inner),
        DataFusionError::Shared(inner) => describe(inner),
        DataFusionError::Collection(errors) => errors.first().map(describe).unwrap_or_default(),
        DataFusionError::SQL(error, _) => match error.as_ref() {
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => format!("bad SQL: {message}"),
            ParserError::RecursionLimitExceeded => "the SQL is nested too deeply: split it into CTEs".to_owned(),
        },
        DataFusionError::SchemaError(error, _) => match error.as_ref() {
            SchemaError::FieldNotFound { field, valid_fields } => {
                let quoted = |name: &str| {
                    if name.chars().any(|c| c.is_uppercase() || c == ' ') {
                        format!("\"{name}\"")
                    } else {
                        name.to_owned()
                    }
                };
                let mut names: Vec<String> = Vec::new();
                for name in valid_fields.iter().map(|column| quoted(&column.name)) {
                    if !name.starts_with('_') && !names.contains(&name) {
                        names.push(name);
                    }
                }
                let listed =
                    if names.is_empty() { String::new() } else { format!(" The columns are {}", names.join(", ")) };
                format!("there is no column {}.{}{listed}", field.flat_name(), did_you_mean(&field.name, &names))
            }
            other => other.to_string(),
        },
        DataFusionError::ResourcesExhausted(detail) => format!("{OUT_OF_MEMORY} ({detail})"),
        // Only the code that creates spill files adds a path in this form.
        DataFusionError::IoError(cause) if cause.to_string().contains(" at path ") => describe_spill(cause),
        DataFusionError::ParquetError(error) => describe_parquet(&error.to_string()),
        DataFusionError::ArrowError(error, _) => describe_arrow(error),
        DataFusionError::External(cause) => cause.downcast_ref().map_or_else(|| cause.to_string(), describe_unknown),
        DataFusionError::NotImplemented(message) => format!("not supported: {message}"),
        other => {
            Unknown::in_error(other).map_or_else(|| other.message().into_owned(), |unknown| describe_unknown(&unknown))
        }
    }
}

fn describe_unknown(unknown: &Unknown) -> String {
    match (unknown.kind, unknown.name.as_str()) {
        (NameKind::Table, name) if name.starts_with("spark_") && unknown.hint.is_empty() => {
            format!("{unknown} Spark's tables come from its event logs: give --source spark=LOCATION")
        }
        (NameKind::Function | NameKind::TableFunction, name) if FILE_FUNCTIONS.contains(&name) => format!(
            "{name} reads files only in a statement that you run yourself, not in a saved query or through serve. \
             Give the file with --table NAME=LOCATION"
        ),
        (NameKind::Table, "bench_records") => {
            "there is no table bench_records. Give a benchmark's records, as --source bench=bench-records".to_owned()
        }
        _ => unknown.to_string(),
    }
}

pub fn describe_arrow(error: &ArrowError) -> String {
    match error {
        ArrowError::ParquetError(detail) => describe_parquet(detail),
        // Only the code that writes spill files wraps the engine's error in this form.
        ArrowError::IoError(detail, _) if detail.starts_with("IO error: ") => {
            describe_spill(detail.trim_start_matches("IO error: "))
        }
        other => other.to_string(),
    }
}

fn describe_spill(cause: impl std::fmt::Display) -> String {
    format!("the query can't spill to the temporary folder ({cause}). Free space there, or set TMPDIR")
}

fn describe_parquet(detail: &str) -> String {
    match detail.strip_prefix("External: ") {
        // The disk, the network or a decompressor.
        Some(cause) => {
            format!("a Parquet file can't be read or written ({cause}). Check the file and where it is kept")
        }
        None => {
            let cause = detail.trim_start_matches("Parquet error: ");
            format!("a Parquet file is damaged or cut short ({cause}). Export or copy it again")
        }
    }
}
