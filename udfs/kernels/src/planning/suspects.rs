//! A search replays only the few days that are likely to be late, and then checks what it found on all of them.
//!
//! If another day is late after all, that one joins the few and the search runs again.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use rayon::prelude::*;

use super::{Deadlines, Late, Verdict};
use crate::Result;
use crate::replay::Supply;

#[derive(Clone)]
pub(super) struct Suspects<'a> {
    pub deadlines: &'a Deadlines<'a>,
    pub late_days_allowed: usize,
    /// Of the timetable.
    parts: BTreeSet<usize>,
    /// The part that last proved late. It is tried first.
    latest: Option<usize>,
}

impl<'a> Suspects<'a> {
    /// Those with the most work, and enough of them to fail.
    pub fn new(deadlines: &'a Deadlines<'a>, late_days_allowed: usize) -> Self {
        let works = (0..deadlines.timetable.parts()).map(|part| (part, deadlines.timetable.work_of(part)));
        let parts = worst_first(works).take(late_days_allowed + 1);
        Self { deadlines, late_days_allowed, parts: parts.collect(), latest: None }
    }

    /// Those that have the most of these late tasks: one, and others while they have under `most_tasks` together.
    pub fn with_late(deadlines: &'a Deadlines<'a>, late: &[Late], most_tasks: usize) -> Self {
        let (timetable, mut counts) = (&deadlines.timetable, HashMap::new());
        late.iter().for_each(|late| *counts.entry(timetable.part_of(late.task)).or_default() += 1.0);
        let (mut parts, mut tasks) = (BTreeSet::new(), 0);
        for part in worst_first(counts.into_iter()) {
            tasks += timetable.tasks_of(part).len();
            parts.extend((parts.is_empty() || tasks <= most_tasks).then_some(part));
        }
        Self { deadlines, late_days_allowed: 0, parts, latest: None }
    }

    pub fn are_all(&self) -> bool {
        self.parts.len() == self.deadlines.timetable.parts()
    }

    pub fn has_all(&self, late: &[Late]) -> bool {
        late.iter().all(|late| self.parts.contains(&self.deadlines.timetable.part_of(late.task)))
    }

    pub fn add_all(&mut self) {
        self.parts.extend(0..self.deadlines.timetable.parts());
    }

    pub fn tasks(&self) -> impl Iterator<Item = u32> {
        self.parts.iter().flat_map(|&part| self.deadlines.timetable.tasks_of(part))
    }

    /// Whether few enough of these days are late.
    pub fn pass(&self, supply: &Supply) -> Result<bool> {
        self.deadlines.are_met(&self.runs(), supply, self.late_days_allowed)
    }

    /// That of these days alone.
    pub fn verdict(&self, supply: &Supply) -> Result<Verdict> {
        self.deadlines.verdict_on(&self.runs(), supply)
    }

    /// Parts that follow each other are replayed as one.
    fn runs(&self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for &part in &self.parts {
            match runs.last_mut() {
                Some(run) if run.end == part => run.end += 1,
                _ => runs.push(part..part + 1),
            }
        }
        runs.sort_by_key(|run| self.latest.is_none_or(|part| !run.contains(&part)));
        runs
    }

    /// Whether a supply on which these days pass is on time. If not, days that are late on it are added.
    pub fn confirm(&mut self, supply: &Supply) -> Result<bool> {
        Ok(self.are_all() || self.accept(&self.deadlines.late_on(supply)?))
    }

    /// Whether it is on time. If not, these days show that afterwards.
    pub fn judge(&mut self, supply: &Supply) -> Result<bool> {
        Ok(self.pass(supply)? && self.confirm(supply)?)
    }

    /// For each supply, whether it is on time.
    pub fn confirm_each(&mut self, supplies: &[Supply]) -> Result<Vec<bool>> {
        let late = supplies.par_iter().map(|supply| self.deadlines.late_on(supply));
        Ok(late.collect::<Result<Vec<_>>>()?.iter().map(|late| self.accept(late)).collect())
    }

    fn accept(&mut self, late: &[Late]) -> bool {
        if Late::days(late).len() <= self.late_days_allowed {
            return true;
        }
        let mut worst_seconds: HashMap<usize, f64> = HashMap::new();
        for late in late {
            let worst = worst_seconds.entry(self.deadlines.timetable.part_of(late.task)).or_default();
            *worst = worst.max(late.seconds);
        }
        worst_seconds.retain(|part, _| !self.parts.contains(part));
        // If there is none, a backlog from the days before made these late.
        let worst: Vec<usize> = worst_first(worst_seconds.into_iter()).take(self.parts.len().div_ceil(2)).collect();
        if worst.is_empty() {
            self.add_all();
        } else if self.latest.is_none() && self.late_days_allowed == 0 {
            // The first was only a guess.
            self.parts.clear();
        }
        self.latest = worst.first().copied();
        self.parts.extend(worst);
        false
    }
}

fn worst_first(parts: impl Iterator<Item = (usize, f64)>) -> impl Iterator<Item = usize> {
    let mut parts: Vec<(usize, f64)> = parts.collect();
    parts.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    parts.into_iter().map(|(part, _)| part)
}
