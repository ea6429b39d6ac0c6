//! What a workload does on unlimited CU, cut into blocks of time. A replay differs from that only from a block whose
//! load does not fit, until it has caught up.

use std::ops::Range;

use rayon::prelude::*;

use super::resources::Tally;
use super::{Replayed, Resources, Supply, Task, Workload, on_unlimited_cu};

const DAY_SECONDS: f64 = 86_400.0;
const LEAST_BLOCK_SECONDS: f64 = 600.0;
const LEAST_BLOCK_TASKS: usize = 8;
/// Fewer are not worth a thread.
const LEAST_PART_TASKS: u32 = 1000;
/// Each thread that adds up the load needs buckets of its own.
const MOST_TALLIES: usize = 4;
/// A block begins this long before its first task is ready, so that no event in whole milliseconds falls on its edge.
const EDGE_SECONDS: f64 = 3.7e-4;
/// Work that was asked for this long ago is less likely to be still in the queue, by a factor of e.
const BACKLOG_SECONDS: f64 = 7200.0;

#[derive(Default)]
pub(super) struct Block {
    /// Neither its tasks nor any later one is ready before this.
    pub from: f64,
    pub tasks: Range<u32>,
    /// The earlier tasks that have not ended by then.
    pub carried: Vec<u32>,
    /// That of its own tasks.
    work: f64,
    /// By group: no less than its highest load until the next block.
    peaks: Vec<Resources>,
}

pub struct Timetable<'a> {
    pub workload: &'a Workload,
    pub unlimited: Replayed,
    pub(super) blocks: Vec<Block>,
    /// The first block of each part, and then the number of blocks. A part is about a day, from one quiet hour to the next.
    pub(super) part_starts: Vec<usize>,
    pub(super) most_lag_seconds: f64,
}

impl<'a> Timetable<'a> {
    pub fn new(workload: &'a Workload) -> Self {
        let unlimited = on_unlimited_cu(workload);
        let ((mut blocks, most_lag_seconds), loads) =
            rayon::join(|| (blocks(&unlimited), workload.most_lag_seconds()), || Loads::of(workload, &unlimited));
        let untils: Vec<f64> = blocks.iter().skip(1).map(|next| next.from).chain([f64::INFINITY]).collect();
        blocks.par_iter_mut().zip(untils).for_each(|(block, until)| {
            block.work = block.tasks.clone().map(|task| workload.tasks[task as usize].work).sum();
            block.peaks = loads.peaks(block.from, until);
        });
        let part_starts = part_starts(&blocks);
        Self { workload, unlimited, blocks, part_starts, most_lag_seconds }
    }

    pub fn parts(&self) -> usize {
        self.part_starts.len() - 1
    }

    pub fn part_of(&self, task: u32) -> usize {
        self.part_starts[1..].partition_point(|&end| self.blocks[end - 1].tasks.end <= task)
    }

    pub fn tasks_of(&self, part: usize) -> Range<u32> {
        self.blocks[self.part_starts[part]].tasks.start..self.blocks[self.part_starts[part + 1] - 1].tasks.end
    }

    pub fn work_of(&self, part: usize) -> f64 {
        self.blocks[self.part_starts[part]..self.part_starts[part + 1]].iter().map(|block| block.work).sum()
    }

    /// How much longer a task takes in a replay, once it is ready, than on unlimited CU.
    pub fn wait_seconds(&self, replayed: &Replayed, task: usize) -> f64 {
        let seconds = |times: &Replayed| times.end[task] - times.ready[task];
        (seconds(replayed) - seconds(&self.unlimited)).max(0.0)
    }

    /// When the block ends.
    pub(super) fn until(&self, block: usize) -> f64 {
        self.blocks.get(block + 1).map_or(f64::INFINITY, |next| next.from)
    }

    /// The first of these blocks in which a task might not get its ceiling.
    pub(super) fn first_tight(&self, mut blocks: Range<usize>, supply: &Supply) -> Option<usize> {
        let (periods, mut wanted, mut cu, mut bends) = (supply.periods(), Vec::new(), Vec::new(), Vec::new());
        let mut fits = |block: usize, period: usize| {
            let period = &periods[period];
            wanted.clear();
            wanted.resize(period.quotas.len(), Resources::default());
            for (peak, &queue) in self.blocks[block].peaks.iter().zip(period.routes) {
                wanted[queue as usize] = wanted[queue as usize] + *peak;
            }
            cu.clear();
            cu.extend(wanted.iter().map(|load| load.cu()));
            period.share_out(&mut cu, &mut bends);
            cu.iter().zip(&wanted).all(|(cu, load)| *cu >= load.cu())
        };
        let (mut period, mut period_end) = (0, f64::NEG_INFINITY);
        blocks.find(|&block| {
            let (mut at, until) = (self.blocks[block].from, self.until(block));
            if until - at > DAY_SECONDS {
                return !(0..periods.len()).all(|period| fits(block, period));
            }
            while at < until {
                if at >= period_end {
                    let (found, end_us) = supply.period_at(&periods, self.workload.instant_us(at));
                    (period, period_end) = (found, end_us.map_or(f64::INFINITY, |us| self.workload.seconds(us)));
                }
                if !fits(block, period) {
                    return true;
                }
                at = period_end;
            }
            false
        })
    }
}

/// A block has no fewer tasks than it carries, so that the lists of those stay short.
fn blocks(unlimited: &Replayed) -> Vec<Block> {
    let mut earliest = unlimited.ready.clone();
    (1..earliest.len()).rev().for_each(|place| earliest[place - 1] = earliest[place - 1].min(earliest[place]));
    let first = Block { from: f64::NEG_INFINITY, ..Block::default() };
    let (mut blocks, mut open) = (Vec::new(), first);
    for (task, from) in (0..).zip(earliest.iter().map(|ready| ready - EDGE_SECONDS)) {
        let is_full = open.tasks.len() >= open.carried.len().max(LEAST_BLOCK_TASKS);
        if is_full && from >= open.from.max(0.0) + LEAST_BLOCK_SECONDS && from.is_finite() {
            let before = open.carried.iter().copied().chain(open.tasks.clone());
            let carried = before.filter(|&task| unlimited.end[task as usize] >= from).collect();
            blocks.push(std::mem::replace(&mut open, Block { from, tasks: task..task, carried, ..Block::default() }));
        }
        open.tasks.end = task + 1;
    }
    blocks.push(open);
    blocks
}

/// No less than the load on unlimited CU, in equal buckets of time. A stage counts in every bucket that it touches, which
/// needs no sort.
struct Loads {
    buckets_a_second: f64,
    /// By group and bucket. The last bucket never ends.
    by_group: Vec<Vec<Resources>>,
}

impl Loads {
    fn of(workload: &Workload, unlimited: &Replayed) -> Self {
        let groups = workload.groups;
        let buckets = (workload.tasks.len() / groups / 16).max(256);
        let last_ready = unlimited.ready.iter().copied().filter(|ready| ready.is_finite()).fold(0.0, f64::max);
        let buckets_a_second = buckets as f64 / (last_ready + DAY_SECONDS / 4.0);
        let bucket = |at: f64| ((at * buckets_a_second) as usize).min(buckets - 1);
        let none = || vec![Tally::default(); groups * (buckets + 1)];
        let add = |mut changes: Vec<Tally>, (task, (&start, &end)): (&Task, (&f64, &f64))| {
            if task.work > 0.0 && start.is_finite() {
                let changes = &mut changes[task.group as usize * (buckets + 1)..];
                let last_ceiling = task.last_stage().map_or(task.ceiling, |stage| stage.ceiling);
                changes[bucket(start)] += task.uses * task.ceiling;
                if last_ceiling < task.ceiling {
                    let narrowing = &mut changes[bucket(start + task.first_work() / task.ceiling) + 1];
                    *narrowing -= task.uses * task.ceiling;
                    *narrowing += task.uses * last_ceiling;
                }
                changes[bucket(end) + 1] -= task.uses * last_ceiling;
            }
            changes
        };
        let merge = |mut changes: Vec<Tally>, others: Vec<Tally>| {
            changes.iter_mut().zip(&others).for_each(|(change, other)| change.add(other));
            changes
        };
        let least_tasks = (workload.tasks.len() / MOST_TALLIES).max(LEAST_PART_TASKS as usize);
        let tasks = workload.tasks.par_iter().zip(unlimited.start.par_iter().zip(&unlimited.end));
        let changes = tasks.with_min_len(least_tasks).fold(none, add).reduce_with(merge).unwrap_or_else(none);
        let load = |sum: &mut Tally, change: &Tally| {
            sum.add(change);
            Some(sum.get())
        };
        let loads = |changes: &[Tally]| changes[..buckets].iter().scan(Tally::default(), load).collect();
        Self { buckets_a_second, by_group: changes.chunks(buckets + 1).map(loads).collect() }
    }

    /// By group.
    fn peaks(&self, from: f64, until: f64) -> Vec<Resources> {
        let peak = |loads: &Vec<Resources>| {
            let [first, last] = [from, until].map(|at| ((at * self.buckets_a_second) as usize).min(loads.len() - 1));
            loads[first..=last].iter().copied().fold(Resources::default(), Resources::max)
        };
        self.by_group.iter().map(peak).collect()
    }
}

/// Each part ends where a backlog is least likely, within a day of where it first could.
fn part_starts(blocks: &[Block]) -> Vec<usize> {
    let mut backlogs = vec![0.0];
    for (place, pair) in blocks.windows(2).enumerate() {
        let fading = ((pair[0].from.max(0.0) - pair[1].from) / BACKLOG_SECONDS).exp();
        backlogs.push((backlogs[place] + pair[0].work) * fading);
    }
    let (mut starts, mut last) = (vec![0], &blocks[0]);
    let is_far_enough = |block: &Block, last: &Block| {
        block.from >= last.from.max(0.0) + DAY_SECONDS / 2.0 && block.tasks.start >= last.tasks.start + LEAST_PART_TASKS
    };
    while let first = blocks.partition_point(|block| !is_far_enough(block, last))
        && first < blocks.len()
    {
        let end = blocks.partition_point(|block| block.from < blocks[first].from + DAY_SECONDS);
        let quietest = (first..end).min_by(|&one, &other| backlogs[one].total_cmp(&backlogs[other])).unwrap_or(first);
        starts.push(quietest);
        last = &blocks[quietest];
    }
    starts.push(blocks.len());
    starts
}
