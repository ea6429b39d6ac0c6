//! A file that is ready to be read as Parquet.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::{GetOptions, ObjectMeta};

use super::stage::PutOff;
use crate::error::{At, Error, Result, failure};
use crate::sources::location::Object;
use crate::sources::pruning::Bounds;
use crate::sources::stores::explain;

#[derive(Debug, Clone)]
pub struct DataFile {
    pub object: Object,
    /// The label of its source.
    pub source: String,
    /// Of its zone-less times.
    pub zone: String,
    /// Each column's name in the table, with its field in the file or among `partitions`.
    pub columns: Vec<(String, Field)>,
    pub partitions: Vec<(String, Option<String>)>,
    /// What is known of its times without opening it.
    pub bounds: Vec<Bounds>,
    /// Whether the reader gives each row a number of its own.
    pub can_number_rows: bool,
    /// What `object` lacks of `columns`.
    pub put_off: Option<Arc<PutOff>>,
}

impl DataFile {
    /// One whose fields have the table's own names.
    pub fn of_fields(object: Object, source: &str, zone: &str, fields: impl IntoIterator<Item = Field>) -> Self {
        let columns = fields.into_iter().map(|field| (field.name().clone(), field)).collect();
        let (source, zone) = (source.to_owned(), zone.to_owned());
        Self {
            object,
            source,
            zone,
            columns,
            partitions: Vec::new(),
            bounds: Vec::new(),
            can_number_rows: true,
            put_off: None,
        }
    }

    /// One that capsql wrote, with these columns.
    pub fn of_schema(object: Object, source: &str, schema: &Schema) -> Self {
        Self::of_fields(object, source, "UTC", schema.fields().iter().map(|field| field.as_ref().clone()))
    }

    /// The Parquet file to read these columns from.
    pub async fn holding(&self, columns: &Schema) -> Result<ObjectMeta> {
        let Some(put_off) = &self.put_off else { return Ok(self.object.meta.clone()) };
        Ok(Object::on_disk(&Arc::clone(put_off).copy_with(columns).await?).await?.meta)
    }

    pub async fn check_unchanged(&self) -> Result<()> {
        let Object { url, store, meta } = &self.object;
        // On disk an ETag holds the inode, which a copy put in the file's place changes unseen by `hash_files`.
        let is_on_disk = *url == ObjectStoreUrl::local_filesystem();
        let if_match = meta.e_tag.clone().filter(|_| !is_on_disk);
        let has_changed = |now: &ObjectMeta| (now.size, now.last_modified) != (meta.size, meta.last_modified);
        match store.get_opts(&meta.location, GetOptions { if_match, head: true, ..GetOptions::default() }).await {
            Err(object_store::Error::Precondition { .. }) => Err(changed_since_loaded()),
            Ok(now) if is_on_disk && has_changed(&now.meta) => Err(changed_since_loaded()),
            outcome => outcome.map(drop).map_err(explain),
        }
        .at(&self.source)
    }
}

pub(super) fn changed_since_loaded() -> Error {
    failure!("a file has changed or gone since it was loaded. Run the statement again; at the prompt, .reload first")
}
