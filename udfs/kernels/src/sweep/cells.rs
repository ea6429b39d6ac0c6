//! One partition's cells of one group. Only the buckets that a task began or ended in have one.

use std::collections::VecDeque;
use std::ops::Range;

use super::cell::Cell;
use super::check_bucket_count;
use crate::Result;
use crate::buckets::Bucket;

const NO_CELL: u32 = u32::MAX;

#[derive(Debug, Default)]
pub struct Cells {
    first_number: i64,
    /// For each bucket from the first touched to the last, its place in `cells`.
    directory: VecDeque<u32>,
    cells: Vec<Cell>,
    /// From the first bucket's start to the last one's end.
    span_us: Option<Range<i64>>,
}

impl Cells {
    #[inline]
    fn place(&self, number: i64) -> Option<usize> {
        let place = *self.directory.get((number - self.first_number) as usize)?;
        (place != NO_CELL).then_some(place as usize)
    }

    pub(super) fn get(&self, number: i64) -> Option<&Cell> {
        self.place(number).map(|place| &self.cells[place])
    }

    /// The bucket's cell. The memory that a new one takes is added to `bytes`.
    #[inline(always)]
    pub(super) fn open(&mut self, bucket: Bucket, bytes: &mut usize) -> Result<&mut Cell> {
        let place = match self.place(bucket.number) {
            Some(place) => place,
            None => self.add(bucket, bytes)?,
        };
        Ok(&mut self.cells[place])
    }

    #[cold]
    fn add(&mut self, bucket: Bucket, bytes: &mut usize) -> Result<usize> {
        let bytes_before = self.bytes();
        if self.directory.is_empty() {
            self.first_number = bucket.number;
        }
        let first = self.first_number.min(bucket.number);
        let end = (self.first_number + self.directory.len() as i64).max(bucket.number + 1);
        check_bucket_count(end - first)?;
        for _ in first..self.first_number {
            self.directory.push_front(NO_CELL);
        }
        self.first_number = first;
        self.directory.resize((end - first) as usize, NO_CELL);
        self.directory[(bucket.number - first) as usize] = self.cells.len() as u32;
        // Cells can't spill, so they must not take twice the room that they need.
        if self.cells.len() == self.cells.capacity() {
            self.cells.reserve_exact(self.cells.len() / 4 + 1);
        }
        self.cells.push(Cell::default());
        let span_us = self.span_us.get_or_insert(bucket.start_us..bucket.end_us);
        *span_us = span_us.start.min(bucket.start_us)..span_us.end.max(bucket.end_us);
        *bytes += self.bytes() - bytes_before;
        Ok(self.cells.len() - 1)
    }

    /// Without the events.
    pub(super) fn bytes(&self) -> usize {
        self.directory.capacity() * size_of::<u32>() + self.cells.capacity() * size_of::<Cell>()
    }

    pub(super) fn span_us(&self) -> Option<&Range<i64>> {
        self.span_us.as_ref()
    }

    /// Calls `visit` on those of the buckets with these numbers.
    pub(super) fn visit_mut(&mut self, numbers: &Range<i64>, mut visit: impl FnMut(&mut Cell)) {
        let own = self.numbers();
        for number in numbers.start.max(own.start)..numbers.end.min(own.end) {
            if let Some(place) = self.place(number) {
                visit(&mut self.cells[place]);
            }
        }
    }

    /// From the first bucket that has one to the last.
    pub(super) fn numbers(&self) -> Range<i64> {
        self.first_number..self.first_number + self.directory.len() as i64
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Cell> {
        self.cells.iter_mut()
    }
}
