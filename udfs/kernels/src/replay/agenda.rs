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

/// One number, which compares without a branch.
fn entry(at: f64, task: u32) -> Reverse<i128> {
    Reverse(i128::from(sortable(at)) << 64 | i128::from(task))
}

#[derive(Debug, Default)]
pub(super) struct Agenda(BinaryHeap<Reverse<i128>>);

impl Agenda {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, at: f64, task: u32) {
        self.0.push(entry(at, task));
    }

    /// As `push`, but in place of the first entry if that is the task's.
    pub fn put_off(&mut self, at: f64, task: u32) {
        if let Some(mut first) = self.0.peek_mut().filter(|first| first.0 as u32 == task) {
            return *first = entry(at, task);
        }
        self.push(at, task);
    }

    /// The earliest time, with its task.
    pub fn first(&self) -> Option<(f64, u32)> {
        self.0.peek().map(|&Reverse(entry)| (f64::from_bits(flipped((entry >> 64) as i64) as u64), entry as u32))
    }

    /// Some tasks that come soon: the first, and those from which the second comes.
    pub fn upcoming(&self) -> impl Iterator<Item = u32> {
        self.0.iter().take(3).map(|&Reverse(entry)| entry as u32)
    }

    pub fn first_time(&self) -> f64 {
        self.first().map_or(f64::INFINITY, |first| first.0)
    }

    pub fn pop(&mut self) -> Option<u32> {
        self.0.pop().map(|Reverse(entry)| entry as u32)
    }
}
