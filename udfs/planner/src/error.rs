//! The planner's own error. It travels inside the engine's, as `DataFusionError::External`.

use datafusion::error::DataFusionError;

use crate::suggest::did_you_mean;

/// A query names something that the session lacks.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("there is no {kind} {name}.{hint}")]
pub struct Unknown {
    pub kind: NameKind,
    pub name: String,
    /// What to try instead, with a space before it; or nothing.
    pub hint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum NameKind {
    #[error("table")]
    Table,
    #[error("table function")]
    TableFunction,
    #[error("function")]
    Function,
}

impl Unknown {
    /// The engine has no type for an unknown function, so this is the one place that reads its words.
    pub fn in_error(error: &DataFusionError) -> Option<Self> {
        match error.find_root() {
            DataFusionError::External(cause) => cause.downcast_ref().cloned(),
            DataFusionError::Plan(message) => {
                let (name, rest) = message.strip_prefix("Invalid function '")?.split_once('\'')?;
                // The engine suggests its nearest function, however far that is.
                let hint = did_you_mean(name, rest.split('\'').nth(1));
                Some(Self { kind: NameKind::Function, name: name.to_owned(), hint })
            }
            _ => None,
        }
    }
}

impl From<Unknown> for DataFusionError {
    fn from(unknown: Unknown) -> Self {
        Self::External(Box::new(unknown))
    }
}
