//! The starts and ends in one bucket, in memory or spilled.

use super::peak::Rise;
use crate::Result;

/// Fills the buffer from an offset in a partition's file: `(partition, offset, buffer)`.
pub type ReadSpilled<'a> = &'a (dyn Fn(usize, u64, &mut [u8]) -> Result<()> + Sync);

/// A spilled event, or the link from one run of them to the run before.
const WORD_BYTES: usize = 16;
const FIRST_CAPACITY: usize = 8;

#[derive(Debug, Clone, Copy, Default)]
pub struct Event {
    /// Twice the instant, plus one for a start: at one instant, ends sort first.
    pub key: i64,
    pub cores: f64,
}

impl Event {
    #[inline]
    pub fn start(instant_us: i64, cores: f64) -> Self {
        Self { key: instant_us * 2 + 1, cores }
    }

    #[inline]
    pub fn end(instant_us: i64, cores: f64) -> Self {
        Self { key: instant_us * 2, cores }
    }
}

#[derive(Debug, Default)]
pub struct Events {
    held: Vec<Event>,
    /// The offset and length of the last spilled run. Each begins with those of the one before, so that
    /// memory does not grow with the number of spills.
    last_run: (u64, u64),
    /// The peak of earlier events, which were dropped. It holds only if the bucket has had no other, in any partition.
    pub settled: Option<Box<Rise>>,
}

fn to_word((high, low): (u64, u64)) -> [u8; WORD_BYTES] {
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}

fn from_word(word: &[u8; WORD_BYTES]) -> (u64, u64) {
    let both = u128::from_le_bytes(*word);
    ((both >> 64) as u64, both as u64)
}

impl Events {
    /// The memory that it takes is added to `bytes`.
    #[inline(always)]
    pub fn push(&mut self, event: Event, bytes: &mut usize) {
        if self.held.len() == self.held.capacity() {
            self.grow(bytes);
        }
        self.held.push(event);
    }

    #[cold]
    fn grow(&mut self, bytes: &mut usize) {
        let more = self.held.len().max(FIRST_CAPACITY);
        self.held.reserve_exact(more);
        *bytes += more * size_of::<Event>();
    }

    pub fn bytes(&self) -> usize {
        self.held.capacity() * size_of::<Event>()
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.last_run.1 == 0
    }

    /// Takes them if they are the only ones that this partition has had, and none has spilled.
    pub fn take_all(&mut self) -> Option<Vec<Event>> {
        (!self.is_empty() && self.last_run.1 == 0 && self.settled.is_none()).then(|| std::mem::take(&mut self.held))
    }

    /// Moves those in memory to `run`, which will be written at `offset`.
    pub fn spill(&mut self, offset: u64, run: &mut Vec<u8>) {
        if self.held.is_empty() {
            return;
        }
        run.extend(to_word(self.last_run));
        for event in std::mem::take(&mut self.held) {
            run.extend_from_slice(&to_word((event.key as u64, event.cores.to_bits())));
        }
        self.last_run = (offset, run.len() as u64);
    }

    /// Adds them all to `events`. `run` is a buffer.
    pub fn gather(
        &self,
        partition: usize,
        read: ReadSpilled,
        run: &mut Vec<u8>,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        events.extend_from_slice(&self.held);
        let (mut offset, mut length) = self.last_run;
        while length > 0 {
            run.resize(length as usize, 0);
            read(partition, offset, run)?;
            let mut words = run.as_chunks().0.iter().map(from_word);
            (offset, length) = words.next().unwrap_or_default();
            events.extend(words.map(|(key, bits)| Event { key: key as i64, cores: f64::from_bits(bits) }));
        }
        Ok(())
    }
}
