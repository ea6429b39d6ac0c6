//! Sweeps one partition of the input, and spills its events when the memory pool asks.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use capsql_kernels::Refusal;
use capsql_kernels::sweep::{Order, Settings, Sweep, Tasks};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, RecordBatch};
use datafusion::arrow::datatypes::{Float64Type, TimestampMicrosecondType};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::spill_file::{SpillFile, SpillWriter};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use futures::TryStreamExt;

use super::keys::Keys;
use super::{PRIVATE, SweepCall};

const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// Events are settled while they are still in the processor's cache, and their memory is used again.
const SETTLING_STEP_BYTES: usize = 2 << 20;
/// Up to this, to keep the events costs less than the risk of a second reading.
const FEW_EVENTS_BYTES: usize = 16 << 20;

pub fn refused(refusal: Refusal) -> DataFusionError {
    exec_datafusion_err!("load_profile: {refusal}")
}

pub struct Partition {
    /// None unless it may settle the buckets that seem finished, which it does once its events are many or memory is short.
    order: Option<Order>,
    /// What the events held when it last settled or spilled.
    unsettled_bytes: usize,
    pub keys: Keys,
    pub sweep: Sweep,
    pub spill: Option<Spill>,
    /// Whether it has had to free memory.
    pub is_low_on_memory: bool,
    pub cell_memory: MemoryReservation,
    pub event_memory: MemoryReservation,
}

impl Partition {
    pub fn new(keys: Keys, may_settle: bool, context: &TaskContext) -> Self {
        let reserve = |consumer: MemoryConsumer| consumer.register(context.memory_pool());
        Self {
            order: may_settle.then(Order::default),
            unsettled_bytes: 0,
            keys,
            sweep: Sweep::default(),
            spill: None,
            is_low_on_memory: false,
            cell_memory: reserve(MemoryConsumer::new("load_profile's buckets")),
            event_memory: reserve(MemoryConsumer::new("load_profile's peaks").with_can_spill(true)),
        }
    }

    pub async fn read(
        mut self,
        mut input: SendableRecordBatchStream,
        call: SweepCall,
        settings: Arc<Settings>,
        context: Arc<TaskContext>,
    ) -> Result<Self> {
        let (mut numbers, mut is_large) = (Vec::new(), false);
        while let Some(batch) = input.try_next().await? {
            self.keys.number(&evaluate(&call.by, &batch)?, batch.num_rows(), &mut numbers)?;
            self.add(&settings, &numbers, &evaluate(call.task_columns(), &batch)?)?;
            is_large |= self.is_low_on_memory || self.sweep.event_bytes() > FEW_EVENTS_BYTES;
            if is_large && self.sweep.event_bytes() > self.unsettled_bytes * 5 / 4 + SETTLING_STEP_BYTES {
                self.settle(&settings);
            }
            if self.reserve().is_err() {
                self.free_memory(&settings, &context)?;
            }
        }
        Ok(self)
    }

    /// Frees at least half of what the events hold.
    pub fn free_memory(&mut self, settings: &Settings, context: &TaskContext) -> Result<()> {
        let half_bytes = self.sweep.event_bytes() / 2;
        self.settle(settings);
        if self.sweep.event_bytes() > half_bytes || self.reserve().is_err() {
            self.spill_events(context)?;
        }
        self.is_low_on_memory = true;
        self.reserve()
    }

    fn settle(&mut self, settings: &Settings) {
        if let Some(order) = &mut self.order {
            self.sweep.settle(settings, order);
        }
        self.unsettled_bytes = self.sweep.event_bytes();
    }

    fn add(&mut self, settings: &Settings, groups: &[usize], values: &[ArrayRef]) -> Result<()> {
        let times = |position: usize| {
            values[position].as_primitive_opt::<TimestampMicrosecondType>().filter(|times| times.null_count() == 0)
        };
        let work = |position: usize| values[position].as_primitive_opt::<Float64Type>();
        let (Some(starts), Some(ends), Some(cpu), Some(memory)) = (times(0), times(1), work(2), work(3)) else {
            return exec_err!("{PRIVATE}");
        };
        let (cpu, memory) = (or_zero(cpu), (memory.null_count() < memory.len()).then(|| or_zero(memory)));
        let (start_us, end_us) = (starts.values(), ends.values());
        let tasks = Tasks { groups, start_us, end_us, cpu_seconds: &cpu, memory_gb_seconds: memory.as_deref() };
        self.sweep.add(settings, self.keys.count(), tasks).map_err(refused)?;
        if let Some(order) = &mut self.order {
            order.note(start_us, end_us);
        }
        Ok(())
    }

    fn reserve(&self) -> Result<()> {
        self.event_memory.try_resize(self.sweep.event_bytes())?;
        self.cell_memory.try_resize(self.sweep.cell_bytes() + self.keys.bytes())
    }

    fn spill_events(&mut self, context: &TaskContext) -> Result<()> {
        if self.sweep.event_bytes() == 0 {
            return Ok(());
        }
        let spill = match &mut self.spill {
            Some(spill) => spill,
            None => self.spill.insert(Spill::create(context).map_err(|error| spill_error(error.message()))?),
        };
        self.sweep.spill(&mut spill.writer).map_err(spill_error)?;
        self.event_memory.free();
        self.unsettled_bytes = 0;
        Ok(())
    }
}

fn spill_error(cause: impl std::fmt::Display) -> DataFusionError {
    exec_datafusion_err!("load_profile can't spill to the temporary folder ({cause}). Free space there, or set TMPDIR")
}

fn evaluate(columns: &[Arc<dyn PhysicalExpr>], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    columns.iter().map(|column| column.evaluate(batch)?.into_array(batch.num_rows())).collect()
}

/// NULL work counts as 0.
fn or_zero(work: &Float64Array) -> Cow<'_, [f64]> {
    match work.null_count() {
        0 => Cow::Borrowed(work.values()),
        _ => work.iter().map(Option::unwrap_or_default).collect(),
    }
}

pub struct Spill {
    writer: BufWriter<Box<dyn SpillWriter>>,
    pub reader: SpillReader,
}

pub struct SpillReader {
    opened: Mutex<File>,
    /// It is deleted when this is dropped.
    _file: Arc<dyn SpillFile>,
}

impl Spill {
    fn create(context: &TaskContext) -> Result<Self> {
        let file = context.runtime_env().disk_manager.create_tmp_file("finding load_profile's peaks")?;
        let Some(path) = file.path() else { return exec_err!("load_profile can spill only to a local disk") };
        let opened = Mutex::new(File::open(path)?);
        let writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file.open_writer()?);
        Ok(Self { writer, reader: SpillReader { opened, _file: file } })
    }
}

impl SpillReader {
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Refusal> {
        let mut file = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(buffer));
        read.map_err(|error| Refusal(format!("its temporary file can't be read ({error})")))
    }
}
