//! A task's state in one replay.

use prefetch_index::prefetch_index;

use super::{Resources, Stage, Task};

/// It fills two cache lines.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Slot {
    pub ceiling: f64,
    pub uses: Resources,
    pub ready: f64,
    /// When it first got CU; infinite until then.
    pub start: f64,
    /// What follows the present stage.
    pub next_stage: Option<Stage>,
    /// The work left in this stage: as of `full_since` at full speed, or plus its class's `served` when held under `fair`.
    pub work: f64,
    /// None while it is held.
    pub full_since: Option<f64>,
    pub takes_cu: bool,
    pub is_rigid: bool,
    pub group: u32,
    pub rank: u32,
    pub id_rank: u32,
    /// From the line that it is in.
    pub ticket: u32,
    /// The places of the edges to its children.
    pub edges: [u32; 2],
}

impl Slot {
    pub fn new(task: &Task) -> Self {
        Self {
            ceiling: task.ceiling,
            uses: task.uses,
            ready: task.release,
            start: f64::INFINITY,
            next_stage: task.last_stage(),
            takes_cu: task.work > 0.0,
            work: task.first_work(),
            full_since: None,
            is_rigid: task.is_rigid,
            group: task.group,
            rank: task.rank,
            id_rank: task.id_rank,
            ticket: 0,
            edges: [0; 2],
        }
    }

    /// When its work is done, if it is at its ceiling.
    pub fn finish(&self) -> f64 {
        self.full_since.unwrap_or_default() + self.work / self.ceiling
    }

    pub fn at_ceiling(&self) -> Resources {
        self.uses * self.ceiling
    }
}

/// Starts to load a slot that an event will soon need. Those of a large night are too many for the cache, and a miss
/// takes as long as an event.
pub(super) fn prefetch(slots: &[Slot], slot: u32) {
    if let Some(slot) = slots.get(slot as usize) {
        prefetch_index(std::slice::from_ref(slot), 0);
        prefetch_index(slot.edges.as_slice(), 0);
    }
}
