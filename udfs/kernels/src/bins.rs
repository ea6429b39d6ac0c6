//! Groups records by a hash, in less memory than they take if need be.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// Hashes are spread evenly, so this many leading bits choose a bin.
pub(crate) const BIN_BITS: u32 = 10;
/// The records that a bin makes room for at once.
const LEAST_PART: usize = 8;
const MOST_PART_BYTES: usize = 16 << 10;

/// Records as they come, in bins that are small enough to be sorted one at a time, in a processor's cache.
pub struct Bins<const WORDS: usize> {
    bins: Vec<Bin<WORDS>>,
    held_bytes: usize,
    file: Option<File>,
}

#[derive(Default, Clone)]
struct Bin<const WORDS: usize> {
    open: Vec<[u64; WORDS]>,
    /// Those that were `open` until they filled up. To grow one would copy it, and leave its memory idle.
    full: Vec<Vec<[u64; WORDS]>>,
    /// The offset in the file, and the bytes, of each run.
    spilled: Vec<(u64, usize)>,
}

impl<const WORDS: usize> Bin<WORDS> {
    const RECORD_BYTES: usize = size_of::<[u64; WORDS]>();

    #[cold]
    fn make_room(&mut self) {
        let room = Vec::with_capacity((2 * self.open.len()).clamp(LEAST_PART, MOST_PART_BYTES / Self::RECORD_BYTES));
        self.full.push(std::mem::replace(&mut self.open, room));
    }

    fn take_held(&mut self) -> Vec<[u64; WORDS]> {
        self.full.push(std::mem::take(&mut self.open));
        std::mem::take(&mut self.full).concat()
    }
}

impl<const WORDS: usize> Default for Bins<WORDS> {
    fn default() -> Self {
        Self { bins: vec![Bin::default(); 1 << BIN_BITS], held_bytes: 0, file: None }
    }
}

impl<const WORDS: usize> Bins<WORDS> {
    #[inline]
    pub(crate) fn push(&mut self, hash: u64, record: [u64; WORDS]) {
        let bin = &mut self.bins[(hash >> (u64::BITS - BIN_BITS)) as usize];
        if bin.open.len() == bin.open.capacity() {
            bin.make_room();
            self.held_bytes += bin.open.capacity() * Bin::<WORDS>::RECORD_BYTES;
        }
        bin.open.push(record);
    }

    /// The memory that `spill` frees.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Moves the records to a file, which the first spill creates.
    pub fn spill(&mut self, create: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
        let file = self.file.take().map_or_else(create, Ok)?;
        let file = self.file.insert(file);
        let mut offset = file.stream_position()?;
        let mut out = BufWriter::with_capacity(1 << 18, file);
        for bin in &mut self.bins {
            let held = bin.take_held();
            held.as_flattened().iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))?;
            bin.spilled.push((offset, size_of_val(&held[..])));
            offset += size_of_val(&held[..]) as u64;
        }
        self.held_bytes = 0;
        out.flush()
    }

    /// Gives `reduce` each bin's leading bits, and its records in the order of their first words.
    pub(crate) fn reduce<T: Send, E: From<io::Error> + Send>(
        self,
        reduce: impl Fn(u64, &[[u64; WORDS]]) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let file = self.file.map(Mutex::new);
        let of_bin = |(number, mut bin): (usize, Bin<WORDS>)| {
            let mut held = bin.take_held();
            for (offset, length) in bin.spilled {
                let mut bytes = vec![0; length];
                if let Some(mut file) = file.as_ref().map(|file| file.lock().unwrap_or_else(PoisonError::into_inner)) {
                    file.seek(SeekFrom::Start(offset))?;
                    file.read_exact(&mut bytes)?;
                }
                let records = bytes.as_chunks().0.as_chunks::<WORDS>().0;
                held.extend(records.iter().map(|record| record.map(u64::from_le_bytes)));
            }
            held.sort_unstable_by_key(|record| record[0]);
            reduce((number as u64) << (u64::BITS - BIN_BITS), &held)
        };
        self.bins.into_par_iter().enumerate().map(of_bin).collect()
    }
}
