//! Rows that a statement keeps. A small table stays in memory. The rest of a large one goes to a temporary file, column by
//! column, so that a reader pays only for the columns that it needs.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringViewArray, make_array, new_empty_array,
};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::compute::{cast, concat};
use datafusion::arrow::datatypes::{Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::scalar::copy_array_data;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{ScalarValue, exec_datafusion_err, exec_err, internal_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::execution::{DiskManager, TaskContext};
use futures::{Stream, stream};

/// Of one table. `plan` has about ten at once.
const MOST_HELD_BYTES: usize = 16 << 20;
const USUAL_TEXT_BYTES: usize = 32;

#[derive(Debug, Clone)]
pub struct Stored {
    pub(super) schema: SchemaRef,
    chunks: Vec<Chunk>,
    reservation: Arc<MemoryReservation>,
}

#[derive(Debug, Clone)]
struct Chunk {
    rows: usize,
    columns: Vec<Piece>,
}

#[derive(Debug, Clone)]
enum Piece {
    Held(ArrayRef),
    /// One value throughout, as in many columns. The chunks share its memory.
    Repeated(ArrayRef),
    /// With where it starts.
    Written(Arc<Mutex<File>>, u64),
}

impl Stored {
    pub fn rows(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.rows).sum()
    }

    /// Counts this much for each row against the memory limit, until the result is dropped.
    pub fn reserve(&self, bytes_a_row: usize) -> Result<MemoryReservation> {
        let reservation = self.reservation.new_empty();
        reservation.try_grow(self.rows() * bytes_a_row)?;
        Ok(reservation)
    }

    /// The column in pieces, each of which is read when its turn comes.
    pub fn pieces(&self, name: &str) -> Result<impl Iterator<Item = Result<ArrayRef>> + use<'_>> {
        let place = self.schema.index_of(name)?;
        Ok(self.chunks.iter().map(move |chunk| chunk.columns[place].values()))
    }

    pub fn column(&self, name: &str) -> Result<ArrayRef> {
        let pieces = self.pieces(name)?.collect::<Result<Vec<_>>>()?;
        if pieces.is_empty() {
            return Ok(new_empty_array(self.schema.field_with_name(name)?.data_type()));
        }
        Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    /// One row of the column, if all its rows are alike.
    pub fn constant(&self, name: &str) -> Option<ArrayRef> {
        let place = self.schema.index_of(name).ok()?;
        let mut values = self.chunks.iter().map(|chunk| match &chunk.columns[place] {
            Piece::Repeated(values) => Some(values.slice(0, 1)),
            _ => None,
        });
        let first = values.next()??;
        values.all(|value| value.as_ref() == Some(&first)).then_some(first)
    }

    /// About as much as its rows take in memory.
    pub(super) fn bytes(&self) -> usize {
        let bytes_a_row = |field: &FieldRef| field.data_type().primitive_width().unwrap_or(USUAL_TEXT_BYTES);
        self.rows() * self.schema.fields().iter().map(bytes_a_row).sum::<usize>()
    }

    /// These columns, under the names of `schema`. Nothing is copied.
    pub(super) fn select(&self, places: &[usize], schema: SchemaRef) -> Self {
        let select = |chunk: &Chunk| Chunk {
            rows: chunk.rows,
            columns: places.iter().map(|&place| chunk.columns[place].clone()).collect(),
        };
        Self { schema, chunks: self.chunks.iter().map(select).collect(), reservation: Arc::clone(&self.reservation) }
    }

    pub(super) fn into_batches(self) -> impl Stream<Item = Result<RecordBatch>> {
        let mut batches = self.chunks.into_iter().map(move |chunk| {
            let columns = chunk.columns.iter().map(Piece::values).collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(chunk.rows));
            Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?)
        });
        // Tokio keeps a task that this one has woken on the same thread until this one pauses, even if another is idle.
        let mut pauses = true;
        stream::poll_fn(move |context| {
            pauses = !pauses;
            if pauses {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            Poll::Ready(batches.next())
        })
    }
}

impl Piece {
    fn values(&self) -> Result<ArrayRef> {
        let (file, start) = match self {
            Self::Held(values) | Self::Repeated(values) => return Ok(Arc::clone(values)),
            Self::Written(file, start) => (file, start),
        };
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(*start)).map_err(file_error)?;
        // SAFETY: these are bytes that `Store::keep` encoded, in a file that has no name for anyone else to open.
        let mut reader = unsafe { StreamReader::try_new(&mut *file, None)?.with_skip_validation(true) };
        Ok(Arc::clone(reader.next().ok_or_else(|| internal_datafusion_err!("a kept column is cut short"))??.column(0)))
    }
}

pub(super) struct Store {
    stored: Stored,
    chunk_rows: usize,
    disk: Arc<DiskManager>,
    written_bytes: u64,
    /// It has no name, so it is gone however the process ends.
    file: Option<Arc<Mutex<File>>>,
    /// By column: the last values that were all alike.
    repeated: Vec<Option<ArrayRef>>,
}

impl Store {
    pub fn new(schema: SchemaRef, context: &TaskContext, pool: &Arc<dyn MemoryPool>) -> Self {
        let reservation = Arc::new(MemoryConsumer::new("a replay or a MATERIALIZED query").register(pool));
        Self {
            repeated: vec![None; schema.fields().len()],
            stored: Stored { schema, chunks: Vec::new(), reservation },
            chunk_rows: context.session_config().batch_size(),
            disk: Arc::clone(&context.runtime_env().disk_manager),
            written_bytes: 0,
            file: None,
        }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        for first in (0..batch.num_rows()).step_by(self.chunk_rows) {
            let rows = self.chunk_rows.min(batch.num_rows() - first);
            let columns = batch.columns().iter().zip(self.stored.schema.fields());
            let columns = columns.map(|(values, field)| cast(&values.slice(first, rows), field.data_type()));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            let mut pieces: Vec<Piece> = Vec::new();
            for (place, values) in columns.iter().enumerate() {
                let is_flat = !values.data_type().is_nested();
                let piece = if is_flat && values.slice(0, rows - 1) == values.slice(1, rows - 1) {
                    self.repeat(place, values)?
                } else if let Some(twin) = columns[..place].iter().position(|other| is_flat && other == values) {
                    pieces[twin].clone()
                } else {
                    self.keep(values, MOST_HELD_BYTES)?
                };
                pieces.push(piece);
            }
            self.stored.chunks.push(Chunk { rows, columns: pieces });
        }
        Ok(())
    }

    pub fn finish(self) -> Stored {
        self.stored
    }

    /// With the rows of another table, which are not copied.
    pub fn finish_with(self, other: &Stored) -> Stored {
        Stored { chunks: other.chunks.clone(), ..self.stored }
    }

    fn repeat(&mut self, place: usize, values: &ArrayRef) -> Result<Piece> {
        let is_enough = |last: &&ArrayRef| last.len() >= values.len() && last.slice(0, 1) == values.slice(0, 1);
        if let Some(last) = self.repeated[place].as_ref().filter(is_enough) {
            return Ok(Piece::Repeated(last.slice(0, values.len())));
        }
        // These are worth more memory, as the later chunks are likely to share them.
        Ok(match self.keep(values, 2 * MOST_HELD_BYTES)? {
            Piece::Held(values) => Piece::Repeated(Arc::clone(self.repeated[place].insert(values))),
            written => written,
        })
    }

    fn keep(&mut self, values: &ArrayRef, most_held_bytes: usize) -> Result<Piece> {
        let (values, reservation) = (without_foreign_text(values), &self.stored.reservation);
        let texts = values.as_string_view_opt().map_or(&[][..], |texts| texts.data_buffers());
        let bytes = values.to_data().get_slice_memory_size()? + texts.iter().map(Buffer::capacity).sum::<usize>();
        let may_write = self.disk.tmp_files_enabled();
        if reservation.size() + bytes <= most_held_bytes || !may_write {
            // A slice would keep the whole column that it was cut from.
            let is_slice = values.get_buffer_memory_size() > 2 * bytes;
            let own = if is_slice { make_array(copy_array_data(&values.to_data())) } else { Arc::clone(&values) };
            match reservation.try_grow(own.get_buffer_memory_size()) {
                Ok(()) => return Ok(Piece::Held(own)),
                Err(refusal) if !may_write => return Err(refusal),
                Err(_) => {}
            }
        }
        let batch = RecordBatch::try_from_iter([("", values)])?;
        let mut encoder = StreamWriter::try_new(Vec::with_capacity(bytes + 1024), batch.schema_ref())?;
        encoder.write(&batch)?;
        let encoded = encoder.into_inner()?;
        let place = self.written_bytes..self.written_bytes + encoded.len() as u64;
        if place.end > self.disk.max_temp_directory_size() {
            let most_gb = self.disk.max_temp_directory_size() >> 30;
            return exec_err!("a MATERIALIZED query gives over {most_gb} GB. Have it give fewer rows or columns");
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(Mutex::new(tempfile::tempfile().map_err(file_error)?))),
        };
        file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&encoded).map_err(file_error)?;
        self.written_bytes = place.end;
        Ok(Piece::Written(Arc::clone(file), place.start))
    }
}

/// The schema to keep a plan's rows under. A plan may promise no NULL where its batches don't.
pub fn nullable_schema(fields: &Fields) -> SchemaRef {
    let fields = fields.iter().map(|field| Field::new(field.name(), field.data_type().clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn file_error(cause: io::Error) -> DataFusionError {
    exec_datafusion_err!(
        "a large table can't be kept in the temporary folder {}: {cause}. Make room there, or set TMPDIR to another folder",
        std::env::temp_dir().display()
    )
}

/// After a join or a `take`, a few rows may refer to all the text of a table.
pub fn without_foreign_text(values: &ArrayRef) -> ArrayRef {
    if values.data_type().is_nested()
        && let ScalarValue::List(one) =
            SingleRowListArrayBuilder::new(Arc::clone(values)).build_list_scalar().compacted()
    {
        return one.value(0);
    }
    let is_sparse = |texts: &&StringViewArray| {
        let held_bytes: usize = texts.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
        held_bytes > 0 && 4 * held_bytes > 5 * texts.total_buffer_bytes_used()
    };
    values.as_string_view_opt().filter(is_sparse).map_or_else(|| Arc::clone(values), |texts| Arc::new(texts.gc()))
}
