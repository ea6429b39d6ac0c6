//! Chooses one row for each task, and marks where the others lie.

use std::cmp::Reverse;
use std::io;
use std::sync::{Mutex, PoisonError};

use crate::bins::Bins;

/// A place holds a row's number in this many bits, below its file's.
const ROW_BITS: u32 = 40;
const SIGN: u64 = 1 << 63;

/// A row whose task may have others.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    /// Two hashes, as 128 bits don't collide by chance.
    pub id: [u64; 2],
    pub end_us: Option<i64>,
    /// Not negative.
    pub cpu_seconds: Option<f64>,
    pub start_us: i64,
    pub file: usize,
    pub row: usize,
}

/// The latest end wins, then the most CPU, the latest start, and the first row of the first file.
#[derive(Default)]
pub struct Contest {
    pub bins: Bins<6>,
}

/// The rows of one file that lost.
#[derive(Debug, Default, Clone)]
pub struct Losers {
    /// One for each row, up to the last that lost.
    bits: Vec<u64>,
    pub earliest_start_us: Option<i64>,
}

impl Contest {
    pub fn add(&mut self, Entry { id: [high, low], end_us, cpu_seconds, start_us, file, row }: Entry) {
        // Each of these words is larger for the larger value, and 0 for none.
        let end = end_us.map_or(0, |end_us| end_us as u64 ^ SIGN);
        let cpu = cpu_seconds.map_or(0, |cpu_seconds| cpu_seconds.to_bits() | SIGN);
        let place = (file as u64) << ROW_BITS | row as u64;
        self.bins.push(high, [high, low, end, cpu, start_us as u64 ^ SIGN, place]);
    }

    /// By the number of the file, which must be below `files`.
    pub fn into_losers(self, files: usize) -> io::Result<Vec<Losers>> {
        let losers = Mutex::new(vec![Losers::default(); files]);
        self.bins.reduce(|_, sorted| {
            let (mut lost, mut rivals) = (Vec::new(), Vec::new());
            for alike in sorted.chunk_by(|one, next| one[0] == next[0]).filter(|alike| alike.len() > 1) {
                alike.clone_into(&mut rivals);
                rivals
                    .sort_unstable_by_key(|&[_, low, end, cpu, start, place]| (low, Reverse([end, cpu, start]), place));
                let beaten = rivals.windows(2).filter(|pair| pair[0][1] == pair[1][1]).map(|pair| pair[1]);
                lost.extend(beaten.map(|[.., start, place]| (place, (start ^ SIGN) as i64)));
            }
            let mut losers = losers.lock().unwrap_or_else(PoisonError::into_inner);
            for (place, start_us) in lost {
                losers[(place >> ROW_BITS) as usize].add((place % (1 << ROW_BITS)) as usize, start_us);
            }
            io::Result::Ok(())
        })?;
        Ok(losers.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Losers {
    fn add(&mut self, row: usize, start_us: i64) {
        self.bits.resize(self.bits.len().max(row / 64 + 1), 0);
        self.bits[row / 64] |= 1 << (row % 64);
        self.earliest_start_us = Some(self.earliest_start_us.unwrap_or(start_us).min(start_us));
    }

    #[inline]
    pub fn holds(&self, row: usize) -> bool {
        self.bits.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1)
    }

    pub fn count(&self) -> usize {
        self.bits.iter().map(|bits| bits.count_ones() as usize).sum()
    }
}
