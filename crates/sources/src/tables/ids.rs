//! Finds the task ids that repeat, by their hashes. A false match is harmless: that task is only ranked without need.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use capsql_core::error::{At, Error, Result};
use capsql_kernels::bloom::BloomFilter;
use capsql_kernels::calendar::DAY_US;
use capsql_kernels::hashes::{Gathering, TAGS};
use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, TimestampMicrosecondType, UInt64Type};
use datafusion::common::ScalarValue;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, ident, lit,
};
use futures::TryStreamExt;

use super::id_hash::ID_HASH;
use super::temporary_session::TemporarySession;
use crate::scan::{filtered, union};

fn id_hash() -> Expr {
    ID_HASH.call(vec![ident("task_id")])
}

/// With more periods than this, testing the start time costs more than testing the id.
const MAX_PERIODS: usize = 8;

/// Splits the tasks into those whose id may repeat and those whose id is unique.
pub struct Repeats {
    is_repeated: Expr,
    /// True on the dates that have repeated ids. None if there are too many such dates.
    is_near: Option<Expr>,
}

impl Repeats {
    /// The tasks whose id repeats, and a few false matches.
    pub fn repeated(&self, tasks: &LogicalPlan) -> Result<LogicalPlan> {
        filtered(tasks.clone(), self.near_and(self.is_repeated.clone()))
    }

    pub fn unique(&self, tasks: &LogicalPlan) -> Result<LogicalPlan> {
        // The other dates have a scan of their own, which reads no ids.
        let parts = self.is_near.clone().map(|is_near| !is_near).into_iter();
        let parts = parts.chain([self.near_and(!self.is_repeated.clone())]);
        union(parts.map(|condition| filtered(tasks.clone(), condition)).collect::<Result<_>>()?)
    }

    fn near_and(&self, condition: Expr) -> Expr {
        self.is_near.iter().fold(condition, |condition, is_near| is_near.clone().and(condition))
    }
}

/// The hashes of the tasks' ids. They take eight bytes for each task.
pub struct TaskIds {
    /// Each is tagged with the UTC date of its task's start.
    hashes: Gathering,
    first_day: i64,
    last_day: i64,
    reservation: MemoryReservation,
    pool: Arc<dyn MemoryPool>,
}

impl TaskIds {
    pub fn new(session: &TemporarySession) -> Self {
        let pool = Arc::clone(&session.0.runtime_env().memory_pool);
        Self {
            hashes: Gathering::default(),
            first_day: i64::MAX,
            last_day: i64::MIN,
            reservation: MemoryConsumer::new("the search for duplicate tasks").with_can_spill(true).register(&pool),
            pool,
        }
    }

    pub async fn of(tasks: LogicalPlan, session: &TemporarySession) -> Result<Self> {
        let mut ids = Self::new(session);
        let mut batches = session.frame(tasks).select([id_hash(), ident("start_time")])?.execute_stream().await?;
        while let Some(batch) = batches.try_next().await? {
            ids.add(batch.column(0), batch.column(1))?;
        }
        Ok(ids)
    }

    /// Takes what [`ID_HASH`] gave, and the starts of those tasks, which must be plausible.
    pub fn add(&mut self, hashes: &ArrayRef, starts: &ArrayRef) -> Result<()> {
        let days = starts.as_primitive::<TimestampMicrosecondType>().values().iter().map(|start_us| {
            let day = start_us / DAY_US;
            (self.first_day, self.last_day) = (self.first_day.min(day), self.last_day.max(day));
            day as usize
        });
        self.hashes.add(hashes.as_primitive::<UInt64Type>().values().iter().copied().zip(days));
        if self.reservation.try_resize(self.hashes.bins.held_bytes()).is_err() {
            self.hashes
                .bins
                .spill(tempfile::tempfile)
                .at("the tasks' ids can't spill to the temporary folder (see TMPDIR)")?;
            self.reservation.free();
        }
        Ok(())
    }

    /// None if no id repeats.
    pub fn repeats(self, zone: &str) -> Result<Option<Repeats>> {
        let all_days = self.first_day..=self.last_day;
        let (among, tags) = self.seen(2)?;
        if among.hashes.words.is_empty() {
            return Ok(None);
        }
        let days: Vec<i64> = all_days.clone().filter(|day| tags[*day as usize % TAGS]).collect();
        let is_near = starts_on(&days, zone).filter(|_| days.len() * 2 <= all_days.count());
        Ok(Some(Repeats { is_repeated: among.into_filter(), is_near }))
    }

    /// A filter that passes the tasks with one of these ids, and a few false matches.
    pub fn into_filter(self) -> Result<Expr> {
        Ok(self.seen(1)?.0.into_filter())
    }

    fn seen(self, times: usize) -> Result<(IsAmong, Vec<bool>)> {
        // The set replaces the collected hashes part by part, so their memory is released first.
        drop(self.reservation);
        let reservation = MemoryConsumer::new("the ids of tasks that may repeat").register(&self.pool);
        let (hashes, tags) = self.hashes.into_set(times, |bytes| reservation.try_grow(bytes).map_err(Error::from))?;
        reservation.resize(size_of_val(&hashes.words[..]));
        Ok((IsAmong { _reservation: Some(reservation), ..IsAmong::new(hashes) }, tags))
    }
}

/// Exports usually overlap on only a few dates. A filter on those dates lets the scan for repeated tasks skip all other
/// row groups.
fn starts_on(days: &[i64], zone: &str) -> Option<Expr> {
    let midnight = |day: i64| lit(ScalarValue::TimestampMicrosecond(Some(day * DAY_US), Some(zone.into())));
    let within = |run: &[i64]| {
        ident("start_time").gt_eq(midnight(run[0])).and(ident("start_time").lt(midnight(run[run.len() - 1] + 1)))
    };
    let periods: Vec<Expr> = days.chunk_by(|day, next| day + 1 == *next).map(within).collect();
    if periods.len() > MAX_PERIODS { None } else { disjunction(periods) }
}

/// A function that tells whether an id's hash may be one of these.
pub struct IsAmong {
    pub hashes: BloomFilter,
    signature: Signature,
    _reservation: Option<MemoryReservation>,
}

impl IsAmong {
    pub const NAME: &str = "_is_among_ids";

    pub fn new(hashes: BloomFilter) -> Self {
        Self { hashes, signature: Signature::exact(vec![DataType::UInt64], Volatility::Immutable), _reservation: None }
    }

    fn into_filter(self) -> Expr {
        ScalarUDF::new_from_impl(self).call(vec![id_hash()])
    }
}

impl fmt::Debug for IsAmong {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "IsAmong({} words)", self.hashes.words.len())
    }
}

/// Compares by address, because the optimiser compares expressions often and a set can be large.
impl PartialEq for IsAmong {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for IsAmong {}

impl Hash for IsAmong {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher);
    }
}

impl ScalarUDFImpl for IsAmong {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let hashes = arguments.args[0].to_array(arguments.number_rows)?;
        let among = self.hashes.may_hold(hashes.as_primitive::<UInt64Type>().values());
        let among =
            BooleanArray::new(BooleanBuffer::collect_bool(among.len(), |row| among[row]), hashes.nulls().cloned());
        Ok(ColumnarValue::Array(Arc::new(among)))
    }
}
