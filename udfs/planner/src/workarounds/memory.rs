//! A memory pool in which a sort can always spill.

use std::fmt;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

/// The engine's fair pool lets sorts take everything, and a sort then fails for want of the memory to spill with.
const SPILLERS_SHARE: f64 = 0.6;
/// Until this part of the pool is in use, nobody is held to a fair share. Idle operators have a share too, so in a
/// large plan one can be less than a single batch.
const FIRST_COME_SHARE: f64 = 0.15;

/// Those that can spill share a part of the pool fairly. The rest is kept for those that can't.
#[derive(Debug)]
pub struct SpillPool {
    whole: GreedyMemoryPool,
    spillers: FairSpillPool,
    first_come_bytes: usize,
}

impl SpillPool {
    pub fn new(bytes: usize) -> Self {
        Self {
            whole: GreedyMemoryPool::new(bytes),
            spillers: FairSpillPool::new((bytes as f64 * SPILLERS_SHARE) as usize),
            first_come_bytes: (bytes as f64 * FIRST_COME_SHARE) as usize,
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
        if self.reserved().saturating_add(bytes) <= self.first_come_bytes {
            self.grow(reservation, bytes);
            return Ok(());
        }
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn idle_operators_do_not_starve_a_sort_until_memory_is_scarce() {
        let pool: Arc<dyn MemoryPool> = Arc::new(SpillPool::new(1000));
        let sorts: Vec<_> =
            (0..100).map(|_| MemoryConsumer::new("sort").with_can_spill(true).register(&pool)).collect();
        sorts[0].try_grow(150).unwrap();
        assert!(sorts[0].try_grow(1).is_err() && sorts[1].try_grow(7).is_err());
        sorts[1].try_grow(6).unwrap();
        drop(sorts);
        assert_eq!(pool.reserved(), 0);
    }
}
