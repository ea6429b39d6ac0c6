//! An error as a client gets it, with the SQLSTATE code that drivers act on.

use std::io;

use capsql_core::error::{Error, SqlFault};
use capsql_planner::{NameKind, Unknown};
use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use pgwire::error::PgWireError;
use tokio::task::JoinError;
use tokio_postgres::error::SqlState;

use super::names::without_marks;

#[derive(Debug)]
pub struct Refusal {
    pub code: SqlState,
    pub message: String,
    /// Whether the connection ends with it.
    pub is_fatal: bool,
}

pub type Outcome<T> = Result<T, Refusal>;

macro_rules! refusal {
    ($code:ident, $($message:tt)*) => {
        $crate::refusal::Refusal {
            code: tokio_postgres::error::SqlState::$code,
            message: format!($($message)*),
            is_fatal: false,
        }
    };
}

macro_rules! refuse {
    ($($refusal:tt)*) => { return Err($crate::refusal::refusal!($($refusal)*)) };
}

pub(super) use refusal;
pub(super) use refuse;

impl Refusal {
    pub fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    /// Names the parameter that was taken as text, if that may be the cause.
    pub fn with_guess(mut self, place: Option<usize>) -> Self {
        if let Some(number) = place.map(|place| place + 1).filter(|_| self.code == SqlState::DATA_EXCEPTION) {
            self.message += &format!("\n${number} was taken as text. If it is not, cast it, as in ${number}::bigint");
        }
        self
    }

    pub fn not_a_query() -> Self {
        refusal!(
            READ_ONLY_SQL_TRANSACTION,
            "this server is read-only: it runs queries, and nothing that writes or defines"
        )
    }

    pub fn cancelled() -> Self {
        refusal!(QUERY_CANCELED, "the statement was cancelled")
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Sql(SqlFault::Syntax, _) => SqlState::SYNTAX_ERROR,
            Error::Sql(SqlFault::Unknown(Unknown { kind: NameKind::Table, .. }), _) => SqlState::UNDEFINED_TABLE,
            Error::Sql(SqlFault::Unknown(_), _) => SqlState::UNDEFINED_FUNCTION,
            Error::Sql(SqlFault::UnknownColumn, _) => SqlState::UNDEFINED_COLUMN,
            Error::Sql(SqlFault::OutOfMemory, _) => SqlState::OUT_OF_MEMORY,
            Error::Sql(SqlFault::NotSupported, _) => SqlState::FEATURE_NOT_SUPPORTED,
            _ => SqlState::DATA_EXCEPTION,
        };
        Self { code, message: without_marks(&error.to_string()), is_fatal: false }
    }
}

impl From<DataFusionError> for Refusal {
    fn from(error: DataFusionError) -> Self {
        Error::from(error).into()
    }
}

impl From<ArrowError> for Refusal {
    fn from(error: ArrowError) -> Self {
        Error::from(error).into()
    }
}

impl From<JoinError> for Refusal {
    fn from(_: JoinError) -> Self {
        refusal!(INTERNAL_ERROR, "the engine failed inside. Please report what the server printed")
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        refusal!(CONNECTION_FAILURE, "{error}").fatal()
    }
}

impl From<PgWireError> for Refusal {
    fn from(error: PgWireError) -> Self {
        refusal!(PROTOCOL_VIOLATION, "{error}").fatal()
    }
}
