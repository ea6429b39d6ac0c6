//! From every partition's cells of one group to its buckets.

use rayon::prelude::*;

use super::cell::{Load, Sums};
use super::cells::Cells;
use super::events::ReadSpilled;
use super::peak::{Gathered, Rise};
use super::{Settings, check_bucket_count};
use crate::Result;
use crate::buckets::Bucket;
use crate::calendar::SECOND_US;

/// A row of [`Profile`], and its [`Rise`].
const BYTES_A_BUCKET: usize = 9 * size_of::<f64>() + size_of::<Rise>();

/// The result, by column. The peaks stay empty when they are turned off.
#[derive(Debug, Default, PartialEq)]
pub struct Profile {
    pub bucket_us: Vec<i64>,
    pub tasks_started: Vec<i64>,
    pub tasks_active: Vec<i64>,
    pub avg_tasks: Vec<f64>,
    pub peak_tasks: Vec<i64>,
    pub core_hours: Vec<f64>,
    pub avg_cores: Vec<f64>,
    pub peak_cores: Vec<f64>,
    pub gb_hours: Vec<f64>,
}

#[derive(Debug, Default)]
pub struct Group {
    parts: Vec<(usize, Cells)>,
}

impl Group {
    pub fn push(&mut self, partition: usize, cells: Cells) {
        self.parts.push((partition, cells));
    }

    fn first_and_last(&self, settings: &Settings) -> Result<Option<(Bucket, Bucket)>> {
        let spans = || self.parts.iter().filter_map(|(_, cells)| cells.span_us());
        let from_us = settings.since_us.or(spans().map(|span| span.start).min());
        let until_us = settings.until_us.or(spans().map(|span| span.end).max());
        let Some((from_us, until_us)) = from_us.zip(until_us) else { return Ok(None) };
        let (first, last) = (settings.buckets.at(from_us), settings.buckets.at(until_us - 1));
        check_bucket_count(last.number - first.number + 1)?;
        Ok(Some((first, last)))
    }

    /// Whether a settled bucket has had more events. Then the tasks must be swept again, and nothing settled.
    pub fn was_settled_too_soon(&self) -> bool {
        let is_spoilt = |number: i64| {
            let events = || self.parts.iter().filter_map(|(_, cells)| Some(&cells.get(number)?.events));
            events().filter(|events| events.settled.is_some()).count() > 1 || events().any(|events| !events.is_empty())
        };
        self.parts.iter().any(|(_, cells)| {
            let is_settled = |number: &i64| cells.get(*number).is_some_and(|cell| cell.events.settled.is_some());
            cells.numbers().filter(is_settled).any(is_spoilt)
        })
    }

    /// The memory of its cells and their events, which `finish` frees.
    pub fn held_bytes(&self) -> usize {
        let bytes = |cells: &Cells| cells.bytes() + cells.iter().map(|cell| cell.events.bytes()).sum::<usize>();
        self.parts.iter().map(|(_, cells)| bytes(cells)).sum()
    }

    /// About how much more `finish` takes: the result, and the fullest bucket's events.
    pub fn bytes_to_finish(&self, settings: &Settings) -> Result<usize> {
        let buckets = self.first_and_last(settings)?.map_or(0, |(first, last)| last.number - first.number + 1);
        let fullest = |cells: &Cells| cells.iter().map(|cell| cell.sums.event_count()).max().unwrap_or(0);
        let events = if settings.peaks { self.parts.iter().map(|(_, cells)| fullest(cells)).sum() } else { 0 };
        Ok(buckets as usize * BYTES_A_BUCKET + events * Gathered::BYTES_AN_EVENT)
    }

    /// Each group's buckets, on every thread.
    pub fn finish_all(groups: Vec<Self>, settings: &Settings, read: ReadSpilled) -> Result<Vec<Profile>> {
        groups.into_par_iter().map(|group| group.finish(settings, read)).collect()
    }

    fn finish(self, settings: &Settings, read: ReadSpilled) -> Result<Profile> {
        let mut profile = Profile::default();
        let Some((mut bucket, last)) = self.first_and_last(settings)? else { return Ok(profile) };
        let cells_at = |number: i64| {
            self.parts.iter().filter_map(move |(partition, cells)| Some((*partition, cells.get(number)?)))
        };
        let rise_at = |gathered: &mut Gathered, number: i64| {
            if let Some(rise) = cells_at(number).find_map(|(_, cell)| cell.events.settled.as_deref()) {
                return Ok(*rise);
            }
            cells_at(number).try_for_each(|(partition, cell)| gathered.add(&cell.events, partition, read))?;
            Ok(gathered.take_rise())
        };
        let numbers = if settings.peaks { bucket.number..last.number + 1 } else { 0..0 };
        let rises: Vec<Rise> = numbers.into_par_iter().map_init(Gathered::default, rise_at).collect::<Result<_>>()?;
        let (mut rises, mut carried) = (rises.into_iter(), Load::default());
        loop {
            let mut sums = Sums::default();
            cells_at(bucket.number).for_each(|(_, cell)| sums += cell.sums);
            profile.push(settings, bucket, carried, &sums, rises.next().unwrap_or_default());
            carried -= sums.ending;
            carried += sums.going_on;
            if bucket.number == last.number {
                return Ok(profile);
            }
            bucket = settings.buckets.at(bucket.end_us);
        }
    }
}

impl Profile {
    /// `carried` is the load of the tasks that come from earlier buckets.
    fn push(&mut self, settings: &Settings, bucket: Bucket, carried: Load, sums: &Sums, rise: Rise) {
        let inside = settings.clip(bucket.start_us..bucket.end_us);
        let inside_us = inside.end - inside.start;
        let seconds = inside_us as f64 / SECOND_US as f64;
        let mut throughout = carried;
        throughout -= sums.ending;
        let core_seconds = throughout.cpu.get() * seconds + sums.partial.cpu.get();
        let task_us = throughout.tasks * i128::from(inside_us) + sums.partial.tasks;

        self.bucket_us.push(bucket.start_us);
        self.tasks_started.push(sums.started);
        self.tasks_active.push(carried.tasks as i64 + sums.entered);
        self.avg_tasks.push(task_us as f64 / inside_us as f64);
        self.core_hours.push(core_seconds / 3600.0);
        self.avg_cores.push(core_seconds / seconds);
        self.gb_hours.push((throughout.memory.get() * seconds + sums.partial.memory.get()) / 3600.0);
        if settings.peaks {
            let mut peak_cores = carried.cpu;
            peak_cores += rise.cores;
            self.peak_tasks.push(carried.tasks as i64 + rise.tasks);
            self.peak_cores.push(peak_cores.get());
        }
    }
}
