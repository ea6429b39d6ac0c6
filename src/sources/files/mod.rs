//! Makes each file of an input readable as Parquet. Parquet is read where it lies. Anything else is
//! parsed, with every value checked, into a temporary Parquet file.

mod data_file;
mod delimited;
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

use capsql_udfs::internal::Column;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Field;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::parquet::arrow::ArrowWriter;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;

pub use self::data_file::DataFile;
use self::header::Mapping;
pub use self::not_data::reason_to_pass_over;
pub use self::records::text;
use self::stage::{PutOff, Staged};
pub use self::temporary::Staging;
use super::archive::{Archive, is_archive};
use super::audit::{Finding, Told};
use super::location::{self, Found, Object, Place, promptly};
use super::stores::{REQUEST_TIMEOUT, download, explain, without_secrets};
use super::tables::Source;
use crate::error::{At, Result, fail, failure};
use crate::session::Work;
use crate::settings::{Input, Settings};

const PART_BYTES: u64 = 4 << 20;
const PARQUET_MAGIC: &[u8] = b"PAR1";
/// Query tools cut their results at this many rows unless told otherwise.
const USUAL_CUT_ROWS: usize = 10_000;

/// The columns to read.
#[derive(Clone)]
pub struct Wanted {
    pub columns: Vec<Column>,
    pub others: OtherColumns,
    /// Whether another column is more likely a misspelling than part of an export.
    pub warns_of_others: bool,
    /// The columns that, like the others, need no copy until a statement reads them. None if all are always read.
    pub on_demand: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OtherColumns {
    Ignored,
    AsText,
    Inferred,
}

impl Wanted {
    pub fn everything() -> Self {
        Self { columns: Vec::new(), others: OtherColumns::Inferred, warns_of_others: false, on_demand: None }
    }
}

pub struct Loader<'a> {
    pub runtime: Arc<RuntimeEnv>,
    pub settings: &'a Settings,
    pub staging: Arc<Staging>,
    pub work: &'a Work,
}

/// What the files of one input share.
#[derive(Clone)]
struct Request {
    input: Input,
    wanted: Wanted,
    label: String,
    zone: String,
}

impl Loader<'_> {
    pub async fn load(&self, input: &Input, wanted: Wanted) -> Result<Source> {
        let shown = without_secrets(&input.location);
        let zone = input.reading.zone.clone().unwrap_or_else(|| self.settings.zone.clone());
        let request = Request { label: format!("{}={shown}", input.name), input: input.clone(), wanted, zone };
        let listed = location::list(&input.location, self.settings.store_auth, &self.runtime).await.at(&shown)?;
        if is_archive(&listed) {
            return self.load_archive(request).await.at(&shown);
        }
        let (mut files, mut findings) = (Vec::new(), Vec::new());
        let mut opened = stream::iter(&listed).map(|found| self.open(found, &request)).buffered(self.settings.threads);
        while let Some((file, more)) = opened.try_next().await? {
            files.extend(file);
            findings.extend(more);
        }
        if files.is_empty() {
            fail!(
                "{shown}: it holds no data files, only empty, hidden or other ones such as {}. Check the location",
                listed[0].shown
            );
        }
        Ok(Source { label: request.label.clone(), zone: request.zone.clone(), files, findings, is_clean: false })
    }

    async fn load_archive(&self, Request { input, wanted, label, zone }: Request) -> Result<Source> {
        if input.name != "tasks" && !wanted.columns.is_empty() {
            fail!("it is an archive, which holds tasks. Read it with --source tasks=...");
        }
        let archive = Archive::open(&input.location, self.settings.store_auth, &self.runtime).await?;
        let files = archive.open_files(&archive.files()).await?;
        Ok(Source { label, zone, files, findings: Vec::new(), is_clean: archive.is_free_of_duplicates() })
    }

    /// A batch as a file in memory.
    pub async fn hold(&self, name: &str, batch: &RecordBatch, wanted: &Wanted) -> Result<DataFile> {
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None)?;
        writer.write(batch)?;
        let (store, key) = (Arc::new(InMemory::new()), "rows".into());
        store.put(&key, writer.into_inner()?.into()).await.map_err(explain)?;
        let url = ObjectStoreUrl::parse(format!("memory://{}", name.replace(['/', '_'], "-")))?;
        self.runtime.register_object_store(url.as_ref(), Arc::clone(&store) as _);
        let object = Object { url, meta: store.head(&key).await.map_err(explain)?, store };
        let fields: Vec<Field> = batch.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
        let columns = Mapping::of_fields(&fields, wanted, &Default::default())?.named(&fields);
        Ok(DataFile { columns, ..DataFile::of_fields(object, name, &self.settings.zone, []) })
    }

    async fn open(&self, found: &Found, request: &Request) -> Result<(Option<DataFile>, Vec<Finding>)> {
        if let Some((problem, told)) = reason_to_pass_over(found) {
            return Ok((None, vec![Finding::new(&request.label, problem, 1, &found.shown).told(told)]));
        }
        self.work.doing(format!("reading {}", found.shown));
        let (object, path) = self.reach(found).await.at(&found.shown)?;
        let lying = match object {
            Some(object) => self.read_in_place(object, found, request).await.at(&found.shown)?,
            None => None,
        };
        let (file, rows, mut findings) = match (lying, path, &found.place) {
            (Some(read), ..) => read,
            (None, Some(path), _) => self.stage(path, found, request).await?,
            (None, None, place) => self.stage(self.fetch(place).await.at(&found.shown)?, found, request).await?,
        };
        if rows == USUAL_CUT_ROWS {
            let problem =
                "files of exactly 10,000 rows, where query tools cut a result; check that the export is whole";
            findings.push(Finding::new(&request.label, problem, 1, &found.shown).told(Told::AsAWarningOnly));
        }
        Ok((Some(file), findings))
    }

    /// The file as an object if it is Parquet, and its path if it is on this machine.
    async fn reach(&self, found: &Found) -> Result<(Option<Object>, Option<PathBuf>)> {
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

    /// A path that can be read more than once.
    pub async fn fetch(&self, place: &Place) -> Result<PathBuf> {
        let mut chunks = match place {
            Place::Disk(path) if path.is_file() => return Ok(path.clone()),
            Place::Disk(pipe) => {
                let copy = self.staging.new_path()?;
                std::io::copy(&mut File::open(pipe)?, &mut File::create(&copy)?)?;
                return Ok(copy);
            }
            Place::Bucket(Object { store, meta, .. }) => {
                let parts =
                    (0..meta.size).step_by(PART_BYTES as usize).map(|start| start..meta.size.min(start + PART_BYTES));
                let chunks = stream::iter(parts).map(|part| store.get_range(&meta.location, part)).buffered(4);
                chunks.map_err(explain).boxed_local()
            }
            Place::Web(url) => promptly(download(url)).await??,
        };
        let silent = |_| failure!("the download has stalled. Try again");
        let copy = self.staging.new_path()?;
        let mut out = File::create(&copy)?;
        while let Some(chunk) = tokio::time::timeout(REQUEST_TIMEOUT, chunks.try_next()).await.map_err(silent)?? {
            out.write_all(&chunk).at("the temporary copy (see TMPDIR)")?;
        }
        Ok(copy)
    }

    async fn stage(&self, path: PathBuf, found: &Found, request: &Request) -> Result<(DataFile, usize, Vec<Finding>)> {
        let target = self.staging.new_path()?;
        let job = stage::Job {
            path,
            target: target.clone(),
            found: found.clone(),
            request: request.clone(),
            work: self.work.clone(),
            depth: self.settings.copy_depth,
        };
        let (Staged { fields, rows, findings, .. }, put_off) =
            tokio::task::spawn_blocking(|| PutOff::after(job)).await??;
        let file = DataFile::of_fields(Object::on_disk(&target).await?, &request.label, &request.zone, fields);
        Ok((DataFile { put_off: put_off.map(Arc::new), ..file }, rows, findings))
    }
}

pub fn first_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut bytes)?;
    Ok(bytes)
}
