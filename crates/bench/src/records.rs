//! The records of a run: a folder of Parquet files with one schema, each written whole and never changed.
//!
//! This is a stored format. Columns and kinds of record may be added; any other change needs a new [`FORMAT`].

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use capsql_core::error::{Result, fail, failure};
use capsql_core::library;
use capsql_core::output::{disk_path, parquet_properties, write_whole_bytes};
use capsql_planner::{ParameterType, schema_of};
use capsql_sources::{StoreAuth, connect_store, explain_store_error};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::json::ReaderBuilder;
use datafusion::parquet::arrow::ArrowWriter;
use include_dir::Dir;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::Serialize;
use tokio::runtime::Builder;

use super::plan::Prices;

const FORMAT: u32 = 1;
const MAX_FILE_ROWS: usize = 8192;
/// The pause between files grows with the run, so that a long one does not leave thousands.
const PAUSES: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(60));

/// docs/sources/bench.md says which kind of record has which columns.
#[derive(Clone, Default, Serialize)]
pub struct Record {
    pub format: u32,
    pub record: &'static str,
    pub run: String,
    pub engine: String,
    pub trial: usize,
    pub stage: Option<String>,
    pub phase: Option<&'static str>,
    pub sequence: Option<usize>,
    pub query: Option<String>,
    pub status: Option<&'static str>,
    pub message: Option<String>,
    /// Microseconds since 1970.
    pub start_time: Option<i64>,
    pub seconds: Option<f64>,
    pub due_seconds: Option<f64>,
    pub wait_seconds: Option<f64>,
    pub late_seconds: Option<f64>,
    pub result_rows: Option<u64>,
    pub result_bytes: Option<u64>,
    pub compare_rows: Option<bool>,
    pub concurrency: Option<usize>,
    pub cpu_seconds: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub node_cores: Option<usize>,
    pub node_memory_bytes: Option<u64>,
    pub plan: Option<String>,
    pub capsql_version: Option<&'static str>,
    pub engine_kind: Option<&'static str>,
    pub planned_events: Option<usize>,
    pub is_reference: Option<bool>,
    pub currency: Option<String>,
    #[serde(flatten)]
    pub prices: Prices,
}

impl Record {
    pub fn of_trial(run: &str, engine: &str, trial: usize) -> Self {
        Self { format: FORMAT, run: run.to_owned(), engine: engine.to_owned(), trial, ..Self::default() }
    }
}

/// The columns that the built-in source kind declares, so that the writer and the reader can't drift apart.
fn schema(queries: &'static Dir) -> Result<SchemaRef> {
    let kind = library::find(&library::built_in(queries), "bench")?;
    match kind.definition()?.parameters.first().map(|parameter| &parameter.parameter_type) {
        Some(ParameterType::Table(columns)) => Ok(schema_of(columns, "UTC")),
        _ => fail!("the source kind bench declares no columns"),
    }
}

enum Folder {
    Disk(PathBuf),
    Bucket(Arc<dyn ObjectStore>, String),
}

struct Writer {
    folder: Folder,
    schema: SchemaRef,
    runtime: tokio::runtime::Runtime,
    files: usize,
    waiting: Vec<Record>,
}

impl Writer {
    /// Records that can't be written are kept for the next flush.
    fn flush(&mut self) -> Result<()> {
        while !self.waiting.is_empty() {
            let count = self.waiting.len().min(MAX_FILE_ROWS);
            let (name, bytes) = (format!("{:06}.parquet", self.files + 1), self.encode(&self.waiting[..count])?);
            match &self.folder {
                Folder::Disk(folder) => write_whole_bytes(&folder.join(name), &bytes)?,
                Folder::Bucket(store, folder) => {
                    let key = object_store::path::Path::parse(format!("{folder}/{name}"));
                    let key = key.map_err(|error| failure!("{error}"))?;
                    self.runtime.block_on(store.put(&key, bytes.into())).map_err(explain_store_error)?;
                }
            }
            self.waiting.drain(..count);
            self.files += 1;
        }
        Ok(())
    }

    fn encode(&self, records: &[Record]) -> Result<Vec<u8>> {
        let mut decoder = ReaderBuilder::new(Arc::clone(&self.schema)).with_strict_mode(true).build_decoder()?;
        decoder.serialize(records)?;
        let mut writer = ArrowWriter::try_new(Vec::new(), Arc::clone(&self.schema), Some(parquet_properties()))?;
        if let Some(batch) = decoder.flush()? {
            writer.write(&batch)?;
        }
        Ok(writer.into_inner()?)
    }

    fn write_until_closed(mut self, messages: Receiver<Option<Record>>) -> Result<()> {
        let (started, mut next_flush) = (Instant::now(), Instant::now() + PAUSES.0);
        loop {
            match messages.recv_timeout(next_flush.saturating_duration_since(Instant::now())) {
                Ok(Some(record)) => self.waiting.push(record),
                Ok(None) | Err(RecvTimeoutError::Timeout) => next_flush = Instant::now(),
                Err(RecvTimeoutError::Disconnected) => return self.flush(),
            }
            if Instant::now() >= next_flush {
                // A short outage of the store must not end a long run. If the outage lasts, the last flush reports it.
                let _ = self.flush();
                next_flush = Instant::now() + (started.elapsed() / 50).clamp(PAUSES.0, PAUSES.1);
            }
        }
    }
}

/// Sends records to a thread that writes them, so that the caller never waits.
#[derive(Clone)]
pub struct Recorder(Sender<Option<Record>>);

impl Recorder {
    /// The first records are written at once, which shows that the place can be written to. The thread ends when every
    /// recorder has been dropped.
    pub fn open(
        location: &str,
        auth: StoreAuth,
        queries: &'static Dir,
        first: Vec<Record>,
    ) -> Result<(Self, JoinHandle<Result<()>>)> {
        let folder = match disk_path(location) {
            Some(path) => std::fs::create_dir_all(&path).map(|()| Folder::Disk(path))?,
            None if location.starts_with("http") => fail!("records go to a folder or a bucket, not to a web server"),
            None => {
                let remote = connect_store(location, auth)?;
                Folder::Bucket(remote.store, remote.key)
            }
        };
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let mut writer = Writer { folder, schema: schema(queries)?, runtime, files: 0, waiting: first };
        writer.flush()?;
        let (sender, messages) = channel();
        Ok((Self(sender), std::thread::spawn(move || writer.write_until_closed(messages))))
    }

    pub fn add(&self, record: Record) {
        // If the writer has gone, joining it tells why.
        let _ = self.0.send(Some(record));
    }

    pub fn flush_soon(&self) {
        let _ = self.0.send(None);
    }
}
