//! Adds one partition's tasks to the cells of their first and last buckets.

use std::io::{self, Write};

use super::cell::{Cell, Load};
use super::cells::Cells;
use super::events::Event;
use super::order::Order;
use super::peak::{Gathered, Rise};
use super::{MAX_WORK, Settings};
use crate::buckets::Run;
use crate::calendar::{PLAUSIBLE_US, SECOND_US};
use crate::fixed::Fixed;
use crate::{Result, refuse};

/// Tasks by column. All are of one length.
#[derive(Debug, Clone, Copy)]
pub struct Tasks<'a> {
    /// The number of each task's group.
    pub groups: &'a [usize],
    pub start_us: &'a [i64],
    pub end_us: &'a [i64],
    pub cpu_seconds: &'a [f64],
    /// None where no task has any, as in many histories.
    pub memory_gb_seconds: Option<&'a [f64]>,
}

/// What one partition has seen of each group.
#[derive(Debug, Default)]
pub struct Sweep {
    groups: Vec<Cells>,
    cell_bytes: usize,
    event_bytes: usize,
    spilled_bytes: u64,
}

impl Tasks<'_> {
    fn are_possible(&self) -> bool {
        let is_work = |all: bool, work: &f64| all & (0.0..=MAX_WORK).contains(work);
        // A difference that is negative leaves its sign in the union of their bits.
        let signs = |signs: i64, (&start_us, &end_us): (&i64, &i64)| {
            let (early_us, late_us) =
                (start_us.wrapping_sub(PLAUSIBLE_US.start), (PLAUSIBLE_US.end - 1).wrapping_sub(end_us));
            signs | start_us | end_us | early_us | end_us.wrapping_sub(start_us) | late_us
        };
        self.start_us.iter().zip(self.end_us).fold(0, signs) >= 0
            && self.cpu_seconds.iter().fold(true, is_work)
            && self.memory_gb_seconds.unwrap_or_default().iter().fold(true, is_work)
    }
}

impl Sweep {
    /// The numbers of the tasks' groups are below `groups`.
    pub fn add(&mut self, settings: &Settings, groups: usize, tasks: Tasks) -> Result<()> {
        if !tasks.are_possible() {
            refuse!("a task has impossible times or work; pass the tasks through finished_tasks first");
        }
        self.groups.resize_with(groups, Cells::default);
        // A loop of its own for each case, as this is where the time goes.
        match (settings.peaks, tasks.memory_gb_seconds.is_some()) {
            (false, false) => self.add_each::<false, false>(settings, tasks),
            (false, true) => self.add_each::<false, true>(settings, tasks),
            (true, false) => self.add_each::<true, false>(settings, tasks),
            (true, true) => self.add_each::<true, true>(settings, tasks),
        }
    }

    #[inline(never)]
    fn add_each<const PEAKS: bool, const MEMORY: bool>(&mut self, settings: &Settings, tasks: Tasks) -> Result<()> {
        let rows = tasks.groups.len();
        let (starts_us, ends_us, cpu) = (&tasks.start_us[..rows], &tasks.end_us[..rows], &tasks.cpu_seconds[..rows]);
        let memory = &tasks.memory_gb_seconds.unwrap_or(cpu)[..rows];
        let (seen_us, mut run) = (settings.clip(i64::MIN..i64::MAX), Run::default());
        for row in 0..rows {
            let (start_us, end_us) = (starts_us[row], ends_us[row]);
            let end_us = if end_us == start_us { end_us + SECOND_US } else { end_us };
            let (from_us, to_us) = (start_us.max(seen_us.start), end_us.min(seen_us.end));
            if from_us >= to_us {
                continue;
            }
            let duration_us = end_us - start_us;
            let (cpu_seconds, memory_gb_seconds) = (cpu[row], if MEMORY { memory[row] } else { 0.0 });
            let work_in = |us: i64| {
                let share = us as f64 / duration_us as f64;
                load::<MEMORY>(us, cpu_seconds * share, memory_gb_seconds * share)
            };
            let a_second = |work: f64| work / (duration_us as f64 / SECOND_US as f64);

            let (cells, first) = (&mut self.groups[tasks.groups[row]], settings.buckets.near(&mut run, from_us));
            let mut cell = cells.open(first, &mut self.cell_bytes)?;
            cell.sums.entered += 1;
            cell.sums.started += i64::from(from_us == start_us);
            if PEAKS {
                cell.events.push(Event::start(from_us, a_second(cpu_seconds)), &mut self.event_bytes);
            }
            let inside_us = to_us.min(first.end_us) - from_us;
            if inside_us == duration_us {
                add::<MEMORY>(&mut cell.sums.partial, load::<MEMORY>(inside_us, cpu_seconds, memory_gb_seconds));
            } else {
                add::<MEMORY>(&mut cell.sums.partial, work_in(inside_us));
                if to_us > first.end_us {
                    let rate = load::<MEMORY>(1, a_second(cpu_seconds), a_second(memory_gb_seconds));
                    add::<MEMORY>(&mut cell.sums.going_on, rate);
                    let last = settings.buckets.near(&mut run, to_us - 1);
                    cell = cells.open(last, &mut self.cell_bytes)?;
                    add::<MEMORY>(&mut cell.sums.ending, rate);
                    add::<MEMORY>(&mut cell.sums.partial, work_in(to_us - last.start_us));
                }
            }
            if PEAKS {
                cell.events.push(Event::end(to_us, a_second(cpu_seconds)), &mut self.event_bytes);
            }
        }
        Ok(())
    }

    /// The memory that grows with the buckets, and must stay.
    pub fn cell_bytes(&self) -> usize {
        self.groups.capacity() * size_of::<Cells>() + self.cell_bytes
    }

    /// The memory that grows with the tasks, and that `spill` frees.
    pub fn event_bytes(&self) -> usize {
        self.event_bytes
    }

    /// Swaps the events for their peak in the buckets that seem finished. That is a guess, which
    /// [`Group::was_settled_too_soon`](super::Group::was_settled_too_soon) must check.
    pub fn settle(&mut self, settings: &Settings, order: &mut Order) {
        let mut gathered = Gathered::default();
        for quiet in order.take_quiet_buckets(&settings.buckets) {
            for cells in &mut self.groups {
                let own = cells.numbers();
                for number in quiet.start.max(own.start)..quiet.end.min(own.end) {
                    let Some(Cell { events, .. }) = cells.get_mut(number) else { continue };
                    let bytes = events.bytes();
                    if let Some(all) = events.take_all() {
                        events.settled = Some(Box::new(gathered.rise_of(all)));
                        self.event_bytes -= bytes;
                        self.cell_bytes += size_of::<Rise>();
                    }
                }
            }
        }
    }

    /// Moves the events to the end of this partition's file.
    pub fn spill(&mut self, file: &mut dyn Write) -> io::Result<()> {
        let mut bytes = Vec::new();
        for cell in self.groups.iter_mut().flat_map(Cells::iter_mut) {
            bytes.clear();
            cell.events.spill(self.spilled_bytes, &mut bytes);
            file.write_all(&bytes)?;
            self.spilled_bytes += bytes.len() as u64;
        }
        self.event_bytes = 0;
        file.flush()
    }

    pub fn into_groups(self) -> Vec<Cells> {
        self.groups
    }
}

#[inline(always)]
fn load<const MEMORY: bool>(tasks: i64, cpu: f64, memory: f64) -> Load {
    Load {
        tasks: (tasks as u64).into(),
        cpu: Fixed::new(cpu),
        memory: if MEMORY { Fixed::new(memory) } else { Fixed(0) },
    }
}

#[inline(always)]
fn add<const MEMORY: bool>(sum: &mut Load, more: Load) {
    sum.tasks += more.tasks;
    sum.cpu += more.cpu;
    if MEMORY {
        sum.memory += more.memory;
    }
}
