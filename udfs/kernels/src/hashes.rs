//! Finds the hashes that repeat.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::bins::{BIN_BITS, Bins};
use crate::bloom::BloomFilter;

/// A hash's bin tells its leading bits, which leaves room for a tag below this.
pub const TAGS: usize = 1 << BIN_BITS;

#[derive(Default)]
pub struct Gathering {
    /// Each record is the rest of a hash, and then its tag.
    pub bins: Bins<1>,
}

impl Gathering {
    pub fn add(&mut self, tagged: impl IntoIterator<Item = (u64, usize)>) {
        for (hash, tag) in tagged {
            self.bins.push(hash, [hash << BIN_BITS | (tag % TAGS) as u64]);
        }
    }

    /// Those that were added at least `times`, and for each tag whether one of them had it.
    /// `reserve` is asked for the bytes of each part of the result.
    pub fn into_set<E: From<io::Error> + Send>(
        self,
        times: usize,
        reserve: impl Fn(usize) -> Result<(), E> + Sync,
    ) -> Result<(BloomFilter, Vec<bool>), E> {
        let tags: Vec<AtomicBool> = (0..TAGS).map(|_| AtomicBool::default()).collect();
        let parts = self.bins.reduce(|leading_bits, sorted| {
            let groups = sorted.as_flattened().chunk_by(|one, next| one >> BIN_BITS == next >> BIN_BITS);
            let whole = |same: &[u64]| {
                same.iter().for_each(|entry| tags[*entry as usize % TAGS].store(true, Ordering::Relaxed));
                leading_bits | same[0] >> BIN_BITS
            };
            let kept: Box<[u64]> = groups.filter(|same| same.len() >= times).map(whole).collect();
            reserve(kept.len() * (size_of::<u64>() + BloomFilter::BYTES_A_HASH)).map(|()| kept)
        })?;
        let count = parts.iter().map(|part| part.len()).sum();
        let filter = BloomFilter::of(count, parts.into_iter().flatten());
        Ok((filter, tags.into_iter().map(AtomicBool::into_inner).collect()))
    }
}
