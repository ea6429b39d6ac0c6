//! Finds the hashes that repeat. They are spread evenly, so their leading bits say where to look.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::bloom::BloomFilter;

const BIN_BITS: u32 = 10;
/// A hash's bin tells its leading bits, which leaves room for a tag below this.
pub const TAGS: usize = 1 << BIN_BITS;
const HASH_BYTES: usize = size_of::<u64>();
/// The hashes that a bin makes room for at once.
const LEAST_PART: usize = 8;
const MOST_PART: usize = 2048;

/// Hashes as they come, in bins that are small enough to be sorted one at a time, in a processor's cache.
pub struct Gathering {
    bins: Vec<Bin>,
    held_bytes: usize,
    file: Option<File>,
}

#[derive(Default, Clone)]
struct Bin {
    /// Each is the rest of a hash, and then its tag.
    open: Vec<u64>,
    /// Those that were `open` until they filled up. To grow one would copy it, and leave its memory idle.
    full: Vec<Vec<u64>>,
    /// The offset in the file, and the count, of each run.
    spilled: Vec<(u64, usize)>,
}

impl Bin {
    #[cold]
    fn make_room(&mut self) {
        let room = Vec::with_capacity((2 * self.open.len()).clamp(LEAST_PART, MOST_PART));
        self.full.push(std::mem::replace(&mut self.open, room));
    }

    fn take_held(&mut self) -> Vec<u64> {
        self.full.push(std::mem::take(&mut self.open));
        std::mem::take(&mut self.full).concat()
    }
}

impl Default for Gathering {
    fn default() -> Self {
        Self { bins: vec![Bin::default(); 1 << BIN_BITS], held_bytes: 0, file: None }
    }
}

impl Gathering {
    pub fn add(&mut self, tagged: impl IntoIterator<Item = (u64, usize)>) {
        for (hash, tag) in tagged {
            let bin = &mut self.bins[(hash >> (u64::BITS - BIN_BITS)) as usize];
            if bin.open.len() == bin.open.capacity() {
                bin.make_room();
                self.held_bytes += bin.open.capacity() * HASH_BYTES;
            }
            bin.open.push(hash << BIN_BITS | (tag % TAGS) as u64);
        }
    }

    /// The memory that `spill` frees.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Moves the hashes to a file, which the first spill creates.
    pub fn spill(&mut self, create: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
        let file = self.file.take().map_or_else(create, Ok)?;
        let file = self.file.insert(file);
        let mut offset = file.stream_position()?;
        let mut out = BufWriter::with_capacity(1 << 18, file);
        for bin in &mut self.bins {
            let held = bin.take_held();
            held.iter().try_for_each(|hash| out.write_all(&hash.to_le_bytes()))?;
            bin.spilled.push((offset, held.len()));
            offset += (held.len() * HASH_BYTES) as u64;
        }
        self.held_bytes = 0;
        out.flush()
    }

    /// Those that were added at least `times`, and for each tag whether one of them had it.
    /// `reserve` is asked for the bytes of each part of the result.
    pub fn into_set<E: From<io::Error> + Send>(
        self,
        times: usize,
        reserve: impl Fn(usize) -> Result<(), E> + Sync,
    ) -> Result<(BloomFilter, Vec<bool>), E> {
        let file = self.file.map(Mutex::new);
        let tags: Vec<AtomicBool> = (0..TAGS).map(|_| AtomicBool::default()).collect();
        let reduce = |(number, mut bin): (usize, Bin)| {
            let mut held = bin.take_held();
            for (offset, count) in bin.spilled {
                let mut bytes = vec![0; count * HASH_BYTES];
                if let Some(mut file) = file.as_ref().map(|file| file.lock().unwrap_or_else(PoisonError::into_inner)) {
                    file.seek(SeekFrom::Start(offset))?;
                    file.read_exact(&mut bytes)?;
                }
                held.extend(bytes.as_chunks().0.iter().map(|hash| u64::from_le_bytes(*hash)));
            }
            held.sort_unstable();
            let kept =
                held.chunk_by(|one, next| one >> BIN_BITS == next >> BIN_BITS).filter(|same| same.len() >= times);
            let whole = |same: &[u64]| {
                same.iter().for_each(|entry| tags[*entry as usize % TAGS].store(true, Ordering::Relaxed));
                (number as u64) << (u64::BITS - BIN_BITS) | same[0] >> BIN_BITS
            };
            let kept: Box<[u64]> = kept.map(whole).collect();
            reserve(kept.len() * (HASH_BYTES + BloomFilter::BYTES_A_HASH))?;
            Ok(kept)
        };
        let parts: Vec<Box<[u64]>> = self.bins.into_par_iter().enumerate().map(reduce).collect::<Result<_, E>>()?;
        let count = parts.iter().map(|part| part.len()).sum();
        let filter = BloomFilter::of(count, parts.into_iter().flatten());
        Ok((filter, tags.into_iter().map(AtomicBool::into_inner).collect()))
    }
}
