//! A task as it was recorded, and as it is replayed.

use super::Resources;
use crate::calendar::SECOND_US;

/// A ceiling above any cluster's size, which keeps sums of ceilings in range.
const MAX_CEILING: f64 = 1e12;

pub(super) fn seconds(us: i64) -> f64 {
    us as f64 / SECOND_US as f64
}

/// A task as the history has it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Recorded {
    /// Its place in the order of ids, which breaks ties.
    pub id_rank: u32,
    pub start_us: i64,
    pub end_us: i64,
    pub cpu_seconds: f64,
    pub max_cores: Option<f64>,
    /// Its memory over its CPU, both in CU.
    pub memory_ratio: Option<f64>,
    /// A place in each plan's `routes`.
    pub group: u32,
    pub priority_weight: f64,
    pub job: Option<u32>,
    /// When it began to wait. One that is after its start counts as unknown.
    pub submit_us: Option<i64>,
    /// It takes its average cores all at once, keeps its duration, and is never preempted.
    pub is_rigid: bool,
    /// Its duration is that on ample CU, and it has a wide stage and a narrow one. `max_cores` is the wide one's.
    pub has_stages: bool,
    /// Where `max_cores` is unknown: how many times its average cores the wide stage is taken to have.
    pub assumed_width: Option<f64>,
}

impl Recorded {
    /// One of no length is taken to last a second.
    pub(super) fn least_end_us(&self) -> i64 {
        if self.end_us == self.start_us { self.end_us + SECOND_US } else { self.end_us }
    }

    pub(super) fn holds_cores(&self) -> bool {
        self.is_rigid && self.cpu_seconds > 0.0
    }

    /// Its work, its ceiling and any narrow stage.
    pub(super) fn sized(
        &self,
        Assumptions { growth, speedup, max_job_cu, .. }: Assumptions,
    ) -> (f64, f64, Option<Stage>) {
        let work = self.cpu_seconds * growth;
        let average_cores = self.cpu_seconds / seconds(self.least_end_us() - self.start_us);
        if self.holds_cores() {
            return (work, (average_cores * growth).min(MAX_CEILING), None);
        }
        let scaled =
            |cores: f64| (cores * growth * speedup).min(max_job_cu.unwrap_or(MAX_CEILING)).clamp(0.0, MAX_CEILING);
        if !self.has_stages {
            return (work, scaled(self.max_cores.unwrap_or(average_cores)), None);
        }
        let most_cores = self.max_cores.unwrap_or(average_cores * self.assumed_width.unwrap_or(1.0)).max(average_cores);
        let ceiling = scaled(most_cores);
        let narrow = Stage::narrow(work, average_cores, most_cores)
            .map(|stage| Stage { ceiling: scaled(stage.ceiling), ..stage });
        (work, ceiling, narrow.filter(|stage| stage.ceiling > 0.0 && stage.ceiling < ceiling))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Assumptions {
    pub growth: f64,
    pub speedup: f64,
    pub max_gap_seconds: f64,
    pub max_job_cu: Option<f64>,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self { growth: 1.0, speedup: 1.0, max_gap_seconds: 60.0, max_job_cu: None }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Task {
    /// Its place among the records that were given.
    pub record: u32,
    pub id_rank: u32,
    pub recorded_start: f64,
    /// One of no length is taken to last a second.
    pub recorded_end: f64,
    /// When it had been submitted and its parents had ended. Without a time of submission, its start.
    pub recorded_ready: f64,
    pub has_submit_time: bool,
    /// The delay from "CU are free" to "it runs". A rigid task spends it holding its cores, and another before it asks for any.
    pub lag: f64,
    pub is_rigid: bool,
    /// It does not ask for CU before this. Minus infinity if it only follows its parents.
    pub release: f64,
    pub work: f64,
    pub ceiling: f64,
    /// Of each CU that it gets.
    pub uses: Resources,
    /// The last part of its work, if that has a lower ceiling.
    pub narrow: Option<Stage>,
    /// Whether the ceiling is its `max_cores`, and so does not follow from its speed.
    pub is_width_known: bool,
    pub group: u32,
    /// 0 is served first.
    pub rank: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Stage {
    pub work: f64,
    pub ceiling: f64,
}

impl Stage {
    /// The narrow stage of a task that has a wide one. It is as many times narrower than the average as that is wider.
    pub(super) fn narrow(work: f64, average_cores: f64, wide_cores: f64) -> Option<Self> {
        let ceiling = average_cores * average_cores / wide_cores;
        let share_of_time = (wide_cores - average_cores) / (wide_cores - ceiling);
        (work > 0.0 && wide_cores > average_cores)
            .then_some(Self { work: work * share_of_time * ceiling / average_cores, ceiling })
    }
}

impl Task {
    /// The part of its lag that passes before it asks for CU.
    pub fn lag_before_asking(&self) -> f64 {
        if self.is_rigid { 0.0 } else { self.lag }
    }

    /// What it must do at its own ceiling.
    pub(super) fn first_work(&self) -> f64 {
        match self.is_rigid {
            true => self.work + self.lag * self.ceiling,
            false => self.work - self.narrow.map_or(0.0, |stage| stage.work),
        }
    }

    /// What it does after that, if anything.
    pub(super) fn last_stage(&self) -> Option<Stage> {
        self.narrow.filter(|stage| stage.ceiling < self.ceiling)
    }

    /// The same work at this average rate, with a first stage of this many cores.
    pub(super) fn in_stages(&self, average_cores: f64, wide_cores: f64) -> Self {
        let ceiling = wide_cores.max(average_cores).min(MAX_CEILING);
        Self { ceiling, narrow: Stage::narrow(self.work, average_cores, ceiling), ..*self }
    }
}
