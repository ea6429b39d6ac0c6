//! Adds files to an archive, and then the manifest that makes them count.

use std::collections::BTreeSet;
use std::sync::Arc;

use capsql_core::error::{At, Result, fail};
use capsql_core::output::{parquet_properties, write_whole};
use chrono::Utc;
use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::compute::{cast, min};
use datafusion::arrow::datatypes::{SchemaRef, TimestampMicrosecondType};
use datafusion::parquet::arrow::AsyncArrowWriter;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;

use super::{Archive, DAY_PREFIX, DayFile, GRACE_PERIOD, MANIFESTS, Manifest, marker_path, unique_name, written_at};
use crate::files::{Checksum, REPAIR_ADVICE};
use crate::kind::standard_schema;
use crate::stores::explain;

impl Archive {
    /// An empty manifest comes before any file, so that no reader takes a half-written archive for a plain folder.
    pub(super) async fn create_if_new(&mut self) -> Result<()> {
        let is_visible =
            |path: &String| !path.is_empty() && !path.rsplit('/').next().unwrap_or_default().starts_with('.');
        let has_files = self.objects.keys().any(is_visible);
        // The files may belong to a writer that began a moment ago.
        if self.manifests.is_empty() && has_files {
            self.read().await?;
        }
        match (self.manifests.is_empty(), has_files) {
            (false, _) => Ok(()),
            (true, true) if self.stored_files().next().is_some() => {
                fail!("the archive's manifests are lost. {REPAIR_ADVICE}")
            }
            (true, true) => fail!("it holds other files, and is no archive. Give a new or empty folder"),
            (true, false) => self.add_manifest(BTreeSet::new()).await,
        }
    }

    /// Writes the run's marker. Call it before the run's first file is written.
    pub(super) async fn begin(&self, run: &str) -> Result<()> {
        self.put(&marker_path(run), "").await
    }

    /// The one step that changes what readers see.
    pub(super) async fn commit(&mut self, run: &str, files: BTreeSet<DayFile>) -> Result<()> {
        let mut checksummed = BTreeSet::new();
        for file in files {
            checksummed.insert(if file.checksum.is_some() { file } else { self.checksummed(file).await? });
        }
        if written_at(run).is_none_or(|started| Utc::now() - started > GRACE_PERIOD / 2) {
            fail!(
                "it took over 12 hours, so another run may have tidied away files that it builds on. Nothing is changed; run it again"
            );
        }
        self.add_manifest(checksummed).await
    }

    /// Lists every known manifest as a parent, so that losing one in the middle does not make an older one current.
    async fn add_manifest(&mut self, files: BTreeSet<DayFile>) -> Result<()> {
        let manifest = Manifest::new(self.manifests.keys().cloned().collect(), files);
        self.put_manifest(&format!("{}.json", unique_name()), &manifest).await?;
        self.read().await
    }

    pub(super) async fn put_manifest(&self, name: &str, manifest: &Manifest) -> Result<()> {
        for folder in MANIFESTS {
            self.put(&format!("{folder}/{name}"), &manifest.to_json()?).await?;
        }
        Ok(())
    }

    async fn put(&self, path: &str, text: &str) -> Result<()> {
        let Some(path) = self.disk.as_ref().map(|folder| folder.join(path)) else {
            return self.store.put(&self.key(path)?, text.to_owned().into()).await.map(drop).map_err(explain);
        };
        path.parent().map(std::fs::create_dir_all).transpose()?;
        write_whole(&path, text)
    }

    pub(super) async fn delete(&self, path: &str) -> Result<()> {
        match self.store.delete(&self.key(path)?).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(explain(error)),
        }
    }

    /// The file with its size and its checksum, as the store has it.
    async fn checksummed(&self, file: DayFile) -> Result<DayFile> {
        let object = self.object(self.store.head(&self.key(&file.path)?).await.map_err(explain)?);
        // On disk an ETag is only made of the size and the time of change.
        let e_tag = object.meta.e_tag.clone().filter(|_| self.disk.is_none());
        Ok(DayFile { bytes: object.meta.size, checksum: Some(Checksum::of(&object).await?), e_tag, ..file })
    }
}

pub struct FileWriter {
    pub file: DayFile,
    schema: SchemaRef,
    parquet: AsyncArrowWriter<BufWriter>,
}

impl FileWriter {
    /// `day` is empty for a table other than `tasks`.
    pub fn new(archive: &Archive, run: &str, table: &str, day: String) -> Result<Self> {
        let folder = if day.is_empty() { table.to_owned() } else { format!("{DAY_PREFIX}{day}") };
        let (path, schema) = (format!("{folder}/{run}.parquet"), standard_schema(table, "UTC"));
        let upload = BufWriter::new(Arc::clone(&archive.store), archive.key(&path)?);
        let parquet = AsyncArrowWriter::try_new(upload, Arc::clone(&schema), Some(parquet_properties()))?;
        Ok(Self { file: DayFile { day, path, ..DayFile::default() }, schema, parquet })
    }

    /// `rows` begin with the table's columns.
    pub async fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let columns =
            rows.columns().iter().zip(self.schema.fields()).map(|(column, field)| cast(column, field.data_type()));
        let stored = RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_, _>>()?)?;
        let DayFile { day, rows, running, first_start_us, path, .. } = &mut self.file;
        *rows += stored.num_rows() as u64;
        if !day.is_empty() {
            *running.get_or_insert(0) += stored["end_time"].null_count() as u64;
            let first_here_us = min(stored["start_time"].as_primitive::<TimestampMicrosecondType>());
            *first_start_us = first_start_us.iter().copied().chain(first_here_us).min();
        }
        self.parquet.write(&stored).await.at(path)
    }

    pub async fn close(self, archive: &Archive) -> Result<DayFile> {
        self.parquet.close().await.at(&self.file.path)?;
        if let Some(folder) = &archive.disk {
            // Without this, a power failure could keep the manifest and lose the file.
            std::fs::File::open(folder.join(&self.file.path))?.sync_all()?;
        }
        archive.checksummed(self.file).await
    }
}
