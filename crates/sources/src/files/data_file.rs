//! A file that is ready to be read as Parquet.

use std::sync::Arc;

use capsql_core::error::Result;
use datafusion::arrow::datatypes::{Field, Schema};

use super::checksum::Checksum;
use crate::location::Object;
use crate::pruning::Bounds;

#[derive(Debug, Clone)]
pub struct DataFile {
    pub object: Object,
    /// The label of its source.
    pub source: String,
    /// Where it came from, for messages.
    pub shown: String,
    /// The time zone for times that are written without one.
    pub zone: String,
    /// Each column's name in the table, with its field in the file or among `partitions`.
    pub columns: Vec<(String, Field)>,
    pub partitions: Vec<(String, Option<String>)>,
    /// What is known of its times without opening it.
    pub bounds: Vec<Bounds>,
    pub is_archived: bool,
    pub checksum: Option<Arc<Checksum>>,
}

impl DataFile {
    /// A file whose fields already have the names that the table uses.
    pub fn of_fields(object: Object, source: &str, zone: &str, fields: impl IntoIterator<Item = Field>) -> Self {
        Self {
            object,
            source: source.to_owned(),
            shown: source.to_owned(),
            zone: zone.to_owned(),
            columns: fields.into_iter().map(|field| (field.name().clone(), field)).collect(),
            partitions: Vec::new(),
            bounds: Vec::new(),
            is_archived: false,
            checksum: None,
        }
    }

    /// A file that capsql wrote with this schema.
    pub fn of_schema(object: Object, source: &str, schema: &Schema) -> Self {
        Self::of_fields(object, source, "UTC", schema.fields().iter().map(|field| field.as_ref().clone()))
    }

    pub async fn verify(&self) -> Result<()> {
        let Some(checksum) = &self.checksum else { return Ok(()) };
        checksum.verify(&self.object, &self.shown).await
    }
}
