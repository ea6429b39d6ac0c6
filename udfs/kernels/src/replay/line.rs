//! Tasks in the order of service. Most join at either end, which costs no search.

use std::collections::{BTreeSet, VecDeque};

use prefetch_index::prefetch_index;

use super::queue::Key;

/// So many gaps are never worth closing.
const FREE_GAPS: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Line {
    /// In order, each with whether it is still there. The first and the last always are.
    run: VecDeque<(Key, bool)>,
    /// The ticket of the first in `run`. The others follow it.
    first_ticket: u32,
    others: BTreeSet<Key>,
    len: usize,
}

impl Line {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn first(&self) -> Option<Key> {
        match (self.run.front(), self.others.first()) {
            (Some((key, _)), Some(other)) => Some(*key.min(other)),
            (in_run, other) => in_run.map(|(key, _)| key).or(other).copied(),
        }
    }

    #[inline]
    pub fn last(&self) -> Option<Key> {
        match (self.run.back(), self.others.last()) {
            (Some((key, _)), Some(other)) => Some(*key.max(other)),
            (in_run, other) => in_run.map(|(key, _)| key).or(other).copied(),
        }
    }

    /// A task that is a few places from the front, most likely.
    pub fn upcoming(&self) -> Option<u32> {
        self.run.get(3).map(|entry| entry.0.task)
    }

    /// Starts to load what `remove` will need.
    pub fn prefetch(&self, ticket: u32) {
        if let Some(entry) = self.run.get(ticket.wrapping_sub(self.first_ticket) as usize) {
            prefetch_index(std::slice::from_ref(entry), 0);
        }
    }

    /// Not in order.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.run.iter().filter(|entry| entry.1).map(|entry| &entry.0).chain(&self.others)
    }

    /// Not in order.
    pub fn keys_before(&self, end: Key) -> impl Iterator<Item = &Key> {
        let in_run = self.run.iter().take_while(move |entry| entry.0 < end).filter(|entry| entry.1);
        in_run.map(|entry| &entry.0).chain(self.others.range(..end))
    }

    /// Gives the ticket that `remove` asks for.
    pub fn insert(&mut self, key: Key) -> u32 {
        self.len += 1;
        if self.run.back().is_none_or(|last| last.0 < key) {
            self.run.push_back((key, true));
            return self.first_ticket.wrapping_add(self.run.len() as u32 - 1);
        }
        if key < self.run[0].0 {
            self.run.push_front((key, true));
            self.first_ticket = self.first_ticket.wrapping_sub(1);
        } else {
            self.others.insert(key);
        }
        self.first_ticket
    }

    pub fn remove(&mut self, key: Key, ticket: u32) {
        self.len -= 1;
        match self.run.get_mut(ticket.wrapping_sub(self.first_ticket) as usize) {
            Some((found, is_there)) if found.task == key.task && *is_there => *is_there = false,
            _ => drop(self.others.remove(&key)),
        }
        while self.run.back().is_some_and(|last| !last.1) {
            self.run.pop_back();
        }
        // A task that stays for long would keep every gap behind it.
        while let Some(&(first, is_there)) = self.run.front()
            && (!is_there || self.run.len() > 8 * self.len + FREE_GAPS)
        {
            self.others.extend(is_there.then_some(first));
            self.run.pop_front();
            self.first_ticket = self.first_ticket.wrapping_add(1);
        }
    }
}
