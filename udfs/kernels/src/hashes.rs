//! Sets of hashes, which are spread evenly, so that their leading bits say where to look.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

const BIN_BITS: u32 = 10;
/// A hash's bin tells its leading bits, which leaves room for a tag below this.
pub const TAGS: usize = 1 << BIN_BITS;
const HASH_BYTES: usize = size_of::<u64>();

/// Hashes as they come, in bins that are small enough to be sorted one at a time, in a processor's cache.
pub struct Gathering {
    bins: Vec<Bin>,
    file: Option<File>,
}

#[derive(Default, Clone)]
struct Bin {
    /// Each is the rest of a hash, and then its tag.
    held: Vec<u64>,
    /// The offset in the file, and the count, of each run.
    spilled: Vec<(u64, usize)>,
}

impl Default for Gathering {
    fn default() -> Self {
        Self { bins: vec![Bin::default(); 1 << BIN_BITS], file: None }
    }
}

impl Gathering {
    pub fn add(&mut self, tagged: impl IntoIterator<Item = (u64, usize)>) {
        for (hash, tag) in tagged {
            self.bins[(hash >> (u64::BITS - BIN_BITS)) as usize].held.push(hash << BIN_BITS | (tag % TAGS) as u64);
        }
    }

    /// The memory that `spill` frees.
    pub fn held_bytes(&self) -> usize {
        self.bins.iter().map(|bin| bin.held.capacity() * HASH_BYTES).sum()
    }

    /// Moves the hashes to a file, which the first spill creates.
    pub fn spill(&mut self, create: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
        let file = self.file.take().map_or_else(create, Ok)?;
        let file = self.file.insert(file);
        let mut offset = file.stream_position()?;
        let mut out = BufWriter::with_capacity(1 << 18, file);
        for bin in &mut self.bins {
            let held = std::mem::take(&mut bin.held);
            held.iter().try_for_each(|hash| out.write_all(&hash.to_le_bytes()))?;
            bin.spilled.push((offset, held.len()));
            offset += (held.len() * HASH_BYTES) as u64;
        }
        out.flush()
    }

    /// Those that were added at least `times`, and for each tag whether one of them had it.
    /// `reserve` is asked for the bytes of each part of the result.
    pub fn into_set<E: From<io::Error> + Send>(
        self,
        times: usize,
        reserve: impl Fn(usize) -> Result<(), E> + Sync,
    ) -> Result<(Hashes, Vec<bool>), E> {
        let file = self.file.map(Mutex::new);
        let tags: Vec<AtomicBool> = (0..TAGS).map(|_| AtomicBool::default()).collect();
        let reduce = |(number, Bin { mut held, spilled }): (usize, Bin)| {
            for (offset, count) in spilled {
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
            reserve(kept.len() * Hashes::BYTES_A_HASH)?;
            Ok(kept)
        };
        let parts: Vec<Box<[u64]>> = self.bins.into_par_iter().enumerate().map(reduce).collect::<Result<_, E>>()?;
        let mut sorted = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        parts.into_iter().for_each(|part| sorted.extend_from_slice(&part));
        Ok((Hashes::of_sorted(sorted), tags.into_iter().map(AtomicBool::into_inner).collect()))
    }
}

/// Most hashes that it lacks are turned away by one word, which is likely to be in the processor's cache.
#[derive(Debug, PartialEq, Eq)]
pub struct Hashes {
    sorted: Vec<u64>,
    /// For each block, which covers an equal range of hashes: the [`marks_of`] them all.
    marks: Vec<u64>,
    /// For each block and after the last: where its hashes start in `sorted`.
    starts: Vec<usize>,
}

impl Hashes {
    const HASHES_A_BLOCK: usize = 6;
    const BYTES_A_HASH: usize = HASH_BYTES + (2 * HASH_BYTES).div_ceil(Self::HASHES_A_BLOCK);

    pub fn of_sorted(sorted: Vec<u64>) -> Self {
        let blocks = sorted.len() / Self::HASHES_A_BLOCK + 1;
        let (mut marks, mut starts) = (vec![0; blocks], vec![0; blocks + 1]);
        for &hash in &sorted {
            marks[block_of(hash, blocks)] |= marks_of(hash);
            starts[block_of(hash, blocks) + 1] += 1;
        }
        (0..blocks).for_each(|block| starts[block + 1] += starts[block]);
        Self { sorted, marks, starts }
    }

    pub fn sorted(&self) -> &[u64] {
        &self.sorted
    }

    pub fn contains(&self, hash: u64) -> bool {
        let block = block_of(hash, self.marks.len());
        marks_of(hash) & !self.marks[block] == 0
            && self.sorted[self.starts[block]..self.starts[block + 1]].contains(&hash)
    }
}

fn block_of(hash: u64, blocks: usize) -> usize {
    ((u128::from(hash) * blocks as u128) >> u64::BITS) as usize
}

/// Three bits of 64, chosen by its last eighteen.
fn marks_of(hash: u64) -> u64 {
    1 << (hash % 64) | 1 << ((hash >> 6) % 64) | 1 << ((hash >> 12) % 64)
}
