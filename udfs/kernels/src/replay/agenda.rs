//! Tasks by the time of their next event.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// An integer that sorts as the float does. The same steps lead back.
pub(super) fn sortable(value: f64) -> i64 {
    flipped(value.to_bits() as i64)
}

fn flipped(bits: i64) -> i64 {
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

/// Each entry is one number, which compares without a branch.
#[derive(Debug, Default)]
pub(super) struct Agenda(BinaryHeap<Reverse<i128>>);

impl Agenda {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, at: f64, task: u32) {
        self.0.push(Reverse(i128::from(sortable(at)) << 64 | i128::from(task)));
    }

    /// The earliest time, with its task.
    pub fn first(&self) -> Option<(f64, u32)> {
        self.0.peek().map(|&Reverse(entry)| (f64::from_bits(flipped((entry >> 64) as i64) as u64), entry as u32))
    }

    pub fn first_time(&self) -> f64 {
        self.first().map_or(f64::INFINITY, |first| first.0)
    }

    pub fn pop(&mut self) -> Option<u32> {
        self.0.pop().map(|Reverse(entry)| entry as u32)
    }
}
