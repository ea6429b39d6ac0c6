//! Makes each file of an input readable as Parquet. Parquet is read in place. Anything else is
//! parsed, with every value checked, into a temporary Parquet file.

mod checksum;
mod data_file;
mod delimited;
mod delivery;
mod header;
mod in_place;
mod infer;
mod json;
mod lines;
mod lz4;
mod not_data;
mod records;
mod stage;
mod temporary;
mod workbook;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capsql_core::error::{At, Result, failure};
use capsql_core::session::Work;
use capsql_planner::Column;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Field;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::parquet::arrow::ArrowWriter;
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;

pub use self::checksum::{Checksum, REPAIR_ADVICE};
pub use self::data_file::DataFile;
pub use self::delivery::ListedParts;
use self::header::Mapping;
pub use self::not_data::reason_to_skip;
pub use self::records::text;
use self::stage::Staged;
pub use self::temporary::Staging;
use super::audit::{Finding, Reporting};
use super::location::{ListedFile, Object, Place, export_of, with_answer_timeout};
use super::stores::{REQUEST_TIMEOUT, download, explain};
use crate::options::{Input, SourceOptions};

const PARQUET_MAGIC: &[u8] = b"PAR1";
const TEMPORARY_COPY: &str = "the temporary copy (see TMPDIR)";
/// Query tools cut their results at this many rows unless told otherwise.
const USUAL_ROW_LIMIT: usize = 10_000;
pub const TRUNCATED_EXPORT: &str =
    "files of exactly 10,000 rows, where query tools cut a result; export them in parts, or with a download tool";
/// `check_stale_data` matches this exact text.
pub const EMPTY_EXPORT: &str = "exports without rows";
/// The column that tells which file a row came from. `tables/duplicates/across_files.sql` uses the name too.
pub const FILE_NUMBER: &str = "_file";
/// A kind that declares this column is told there which export each row is from.
pub const EXPORT_COLUMN: &str = "_export";

/// The columns to read.
#[derive(Clone)]
pub struct Wanted {
    pub columns: Vec<Column>,
    pub others: OtherColumns,
    /// Whether an undeclared column is more likely a misspelling than a normal part of the export.
    pub warns_of_others: bool,
    /// Further spellings of NULL, in files of text.
    pub nulls: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OtherColumns {
    Ignored,
    AsText,
    Inferred,
}

impl Wanted {
    pub fn everything() -> Self {
        Self { columns: Vec::new(), others: OtherColumns::Inferred, warns_of_others: false, nulls: Vec::new() }
    }
}

pub struct Loader<'a> {
    pub runtime: Arc<RuntimeEnv>,
    pub options: &'a SourceOptions,
    pub staging: Arc<Staging>,
    pub work: &'a Work,
}

/// What the files of one input share.
#[derive(Clone)]
pub struct Request {
    pub input: Input,
    pub wanted: Wanted,
    pub label: String,
    pub zone: String,
}

impl Request {
    /// The columns that a file's path gives.
    fn columns_in_path(&self, found: &ListedFile) -> Vec<(String, Option<String>)> {
        let asked = self.wanted.columns.iter().filter(|column| column.name == EXPORT_COLUMN);
        let export = asked.map(|column| (column.name.clone(), Some(export_of(&found.shown).to_owned())));
        found.partitions().into_iter().chain(export).collect()
    }
}

/// A file, its number of rows, and what was found in it.
pub type Opened = (DataFile, usize, Vec<Finding>);

impl Loader<'_> {
    /// Stores a batch as a Parquet file in memory.
    pub async fn in_memory(&self, name: &str, batch: &RecordBatch, wanted: &Wanted) -> Result<DataFile> {
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None)?;
        writer.write(batch)?;
        let (store, key) = (Arc::new(InMemory::new()), "rows".into());
        store.put(&key, writer.into_inner()?.into()).await.map_err(explain)?;
        let url = ObjectStoreUrl::parse(format!("memory://{}", name.replace(['/', '_'], "-")))?;
        self.runtime.register_object_store(url.as_ref(), Arc::clone(&store) as _);
        let object = Object { url, meta: store.head(&key).await.map_err(explain)?, store };
        let fields: Vec<Field> = batch.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
        let columns = Mapping::of_fields(&fields, wanted, &Default::default())?.named(&fields);
        Ok(DataFile { columns, ..DataFile::of_fields(object, name, &self.options.zone, []) })
    }

    pub async fn open(&self, found: &ListedFile, request: &Request) -> Result<Opened> {
        self.work.doing(format!("reading {}", found.shown));
        let (object, path) = self.locate(found).await.at(&found.shown)?;
        let is_parquet = object.is_some();
        let in_place = match object {
            Some(object) => self.read_in_place(object, found, request).await.at(&found.shown)?,
            None => None,
        };
        let (file, rows, mut findings) = match (in_place, path, &found.place) {
            (Some(read), ..) => read,
            (None, Some(path), _) => self.stage(path, found, request).await?,
            (None, None, place) => self.stage(self.fetch(place).await.at(&found.shown)?, found, request).await?,
        };
        if rows == USUAL_ROW_LIMIT && !is_parquet {
            findings.push(Finding::new(&request.label, TRUNCATED_EXPORT, 1, &found.shown).reported(Reporting::Doubt));
        }
        Ok((DataFile { shown: found.shown.clone(), ..file }, rows, findings))
    }

    /// The file as an object if it is Parquet, and its path if it is on this machine.
    async fn locate(&self, found: &ListedFile) -> Result<(Option<Object>, Option<PathBuf>)> {
        if let Place::Bucket(object) = &found.place {
            let magic_bytes = PARQUET_MAGIC.len() as u64;
            let is_parquet = object.meta.size > magic_bytes
                && object.store.get_range(&object.meta.location, 0..magic_bytes).await.map_err(explain)?
                    == PARQUET_MAGIC;
            return Ok((is_parquet.then(|| object.clone()), None));
        }
        let path = self.fetch(&found.place).await?;
        let is_parquet = first_bytes(&path)?.starts_with(PARQUET_MAGIC);
        Ok((if is_parquet { Some(Object::on_disk(&path).await?) } else { None }, Some(path)))
    }

    /// Returns a local path that can be read more than once. Pipes and remote files are copied first.
    pub async fn fetch(&self, place: &Place) -> Result<PathBuf> {
        let mut chunks = match place {
            Place::Disk(path) if path.is_file() => return Ok(path.clone()),
            Place::Disk(pipe) => {
                let copy = self.staging.new_path()?;
                std::io::copy(&mut File::open(pipe)?, &mut File::create(&copy)?)?;
                return Ok(copy);
            }
            Place::Bucket(object) => object.parts(),
            Place::Web(url) => with_answer_timeout(download(url)).await??,
        };
        let silent = |_| failure!("the download has stalled. Try again");
        let copy = self.staging.new_path()?;
        let mut out = File::create(&copy)?;
        while let Some(chunk) = tokio::time::timeout(REQUEST_TIMEOUT, chunks.try_next()).await.map_err(silent)?? {
            out.write_all(&chunk).at(TEMPORARY_COPY)?;
        }
        Ok(copy)
    }

    async fn stage(&self, path: PathBuf, found: &ListedFile, request: &Request) -> Result<Opened> {
        let target = self.staging.new_path()?;
        let job = stage::Job {
            path,
            target: target.clone(),
            found: found.clone(),
            request: request.clone(),
            work: self.work.clone(),
        };
        let Staged { fields, rows, findings } = tokio::task::spawn_blocking(move || job.run()).await??;
        let file = DataFile::of_fields(Object::on_disk(&target).await?, &request.label, &request.zone, fields);
        Ok((file, rows, findings))
    }
}

pub fn first_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut bytes)?;
    Ok(bytes)
}
