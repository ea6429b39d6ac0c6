//! A memory pool in which a sort can always spill.

use std::fmt;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

/// The engine's fair pool lets sorts take everything, and a sort then fails for want of the memory to spill with.
const SPILLERS_SHARE: f64 = 0.6;

/// Those that can spill share a part of the pool fairly. The rest is kept for those that can't.
#[derive(Debug)]
pub struct SpillPool {
    whole: GreedyMemoryPool,
    spillers: FairSpillPool,
}

impl SpillPool {
    pub fn new(bytes: usize) -> Self {
        Self {
            whole: GreedyMemoryPool::new(bytes),
            spillers: FairSpillPool::new((bytes as f64 * SPILLERS_SHARE) as usize),
        }
    }

    fn share_of(&self, reservation: &MemoryReservation) -> Option<&FairSpillPool> {
        reservation.consumer().can_spill().then_some(&self.spillers)
    }
}

impl fmt::Display for SpillPool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.whole.fmt(out)
    }
}

impl MemoryPool for SpillPool {
    fn name(&self) -> &str {
        "capsql"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.share_of(reservation).inspect(|share| share.grow(reservation, bytes));
        self.whole.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.share_of(reservation).inspect(|share| share.shrink(reservation, bytes));
        self.whole.shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let share = self.share_of(reservation);
        share.map(|share| share.try_grow(reservation, bytes)).transpose()?;
        self.whole.try_grow(reservation, bytes).inspect_err(|_| {
            share.inspect(|share| share.shrink(reservation, bytes));
        })
    }

    fn reserved(&self) -> usize {
        self.whole.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.whole.memory_limit()
    }
}
