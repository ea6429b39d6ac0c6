//! A set of hashes that is asked with one look at memory, and also holds about one in a thousand of all others.

/// A small set in this many words holds next to no other hash.
const LEAST_WORDS: usize = 256;

#[derive(Debug)]
pub struct BloomFilter {
    /// Each covers an equal range of hashes, and has the [`marks_of`] them all. An empty set has none.
    pub words: Vec<u64>,
}

impl BloomFilter {
    pub const BYTES_A_HASH: usize = 4;

    pub fn of(count: usize, hashes: impl Iterator<Item = u64>) -> Self {
        let length = if count == 0 { 0 } else { LEAST_WORDS.max(count * Self::BYTES_A_HASH / size_of::<u64>()) };
        let mut words = vec![0; length];
        hashes.for_each(|hash| words[place_of(hash, length)] |= marks_of(hash));
        Self { words }
    }

    /// For each hash. All the words are fetched first, so that the processor waits for many at once.
    pub fn may_hold(&self, hashes: &[u64]) -> Vec<bool> {
        let word_of = |hash: &u64| self.words.get(place_of(*hash, self.words.len())).copied().unwrap_or(0);
        let words: Vec<u64> = hashes.iter().map(word_of).collect();
        hashes.iter().zip(words).map(|(hash, word)| marks_of(*hash) & !word == 0).collect()
    }
}

fn place_of(hash: u64, words: usize) -> usize {
    ((u128::from(hash) * words as u128) >> u64::BITS) as usize
}

/// Five bits of 64, chosen by its last thirty.
fn marks_of(hash: u64) -> u64 {
    (0..5).fold(0, |marks, nth| marks | 1 << ((hash >> (6 * nth)) % 64))
}
