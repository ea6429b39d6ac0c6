//! One partition's cells of one group. Only the buckets that a task began or ended in have one.

use std::collections::VecDeque;
use std::ops::Range;

use super::cell::Cell;
use super::check_bucket_count;
use crate::Result;
use crate::buckets::Bucket;

#[derive(Debug, Default)]
pub struct Cells {
    first_number: i64,
    /// From the first bucket touched to the last. They are boxed so that none is copied as this grows.
    by_bucket: VecDeque<Option<Box<Cell>>>,
    count: usize,
    /// From the first bucket's start to the last one's end.
    span_us: Option<Range<i64>>,
}

impl Cells {
    #[inline]
    pub(super) fn get(&self, number: i64) -> Option<&Cell> {
        self.by_bucket.get((number - self.first_number) as usize)?.as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, number: i64) -> Option<&mut Cell> {
        self.by_bucket.get_mut((number - self.first_number) as usize)?.as_deref_mut()
    }

    /// The bucket's cell. The memory that a new one takes is added to `bytes`.
    #[inline(always)]
    pub(super) fn open(&mut self, bucket: Bucket, bytes: &mut usize) -> Result<&mut Cell> {
        match self.get(bucket.number) {
            Some(_) => Ok(self.get_mut(bucket.number).expect("the cell is there")),
            None => self.add(bucket, bytes),
        }
    }

    #[cold]
    fn add(&mut self, bucket: Bucket, bytes: &mut usize) -> Result<&mut Cell> {
        let bytes_before = self.bytes();
        if self.by_bucket.is_empty() {
            self.first_number = bucket.number;
        }
        let (first, end) = (self.first_number.min(bucket.number), self.numbers().end.max(bucket.number + 1));
        check_bucket_count(end - first)?;
        for _ in first..self.first_number {
            self.by_bucket.push_front(None);
        }
        self.first_number = first;
        self.by_bucket.resize_with((end - first) as usize, || None);
        self.count += 1;
        let span_us = self.span_us.get_or_insert(bucket.start_us..bucket.end_us);
        *span_us = span_us.start.min(bucket.start_us)..span_us.end.max(bucket.end_us);
        *bytes += self.bytes() - bytes_before;
        Ok(self.by_bucket[(bucket.number - first) as usize].insert(Box::default()))
    }

    /// Without the events.
    pub(super) fn bytes(&self) -> usize {
        self.by_bucket.capacity() * size_of::<Box<Cell>>() + self.count * size_of::<Cell>()
    }

    pub(super) fn span_us(&self) -> Option<&Range<i64>> {
        self.span_us.as_ref()
    }

    /// From the first bucket that has one to the last.
    pub(super) fn numbers(&self) -> Range<i64> {
        self.first_number..self.first_number + self.by_bucket.len() as i64
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Cell> {
        self.by_bucket.iter().filter_map(Option::as_deref)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Cell> {
        self.by_bucket.iter_mut().filter_map(Option::as_deref_mut)
    }
}
