//! Finds what held the CU while a task, or an ancestor that it was waiting for, went short.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use rayon::prelude::*;

use super::Deadlines;
use crate::Result;
use crate::replay::{Cluster, Edge, Observer, Replayed, Supply, Workload, replay};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Blame {
    pub task: u32,
    /// The task itself, or an ancestor on the chain that decided when it was ready.
    pub waiter: u32,
    /// How long the waiter had less than its ceiling.
    pub short_seconds: f64,
    /// None if the CU were not in use: there were too few, or they were kept for an exclusive group.
    pub blocker: Option<u32>,
    pub held_cu_seconds: f64,
}

/// For each task, the parent whose end made it ready.
pub(super) fn deciding_parents(workload: &Workload, replayed: &Replayed) -> Vec<Option<u32>> {
    let deciding = |child: usize| {
        let decides = |edge: &&Edge| replayed.end[edge.parent as usize] + edge.lag >= replayed.ready[child];
        workload.parents(child).iter().rfind(decides).map(|edge| edge.parent)
    };
    (0..workload.tasks.len()).into_par_iter().map(deciding).collect()
}

/// While the waiter's group is at its maximum, only the group's own tasks are in its way.
pub fn who_blocked(deadlines: &Deadlines, supply: &Supply, replayed: &Replayed, tasks: &[u32]) -> Result<Vec<Blame>> {
    let workload = deadlines.workload;
    let deciding_parents = deciding_parents(workload, replayed);
    let chain = |task: u32| std::iter::successors(Some(task), |task| deciding_parents[*task as usize]);
    let mut ahead: Vec<u32> =
        tasks.iter().flat_map(|&task| chain(task)).filter(|&task| workload.tasks[task as usize].work > 0.0).collect();
    ahead.sort_unstable_by(|&one, &other| {
        replayed.ready[other as usize].total_cmp(&replayed.ready[one as usize]).then(one.cmp(&other))
    });
    ahead.dedup();
    let mut watch = Watch { replayed, ahead, active: Vec::new(), waits: HashMap::new() };
    replay(workload, supply, deadlines.cancelled, &mut watch)?;

    let mut blames = Vec::new();
    for (task, waiter) in tasks.iter().flat_map(|&task| chain(task).map(move |waiter| (task, waiter))) {
        let Some(Wait { short_seconds, held }) = watch.waits.get(&waiter) else { continue };
        let blame = |blocker: Option<u32>, held_cu_seconds: f64| Blame {
            task,
            waiter,
            short_seconds: *short_seconds,
            blocker,
            held_cu_seconds,
        };
        blames.extend(
            held.iter()
                .map(|(blocker, cu_seconds)| blame(Some(*blocker), *cu_seconds))
                .chain(held.is_empty().then(|| blame(None, 0.0))),
        );
    }
    Ok(blames)
}

#[derive(Default)]
struct Wait {
    short_seconds: f64,
    held: BTreeMap<u32, f64>,
}

struct Watch<'a> {
    replayed: &'a Replayed,
    /// The waiters that are not ready yet, the next last.
    ahead: Vec<u32>,
    active: Vec<u32>,
    waits: HashMap<u32, Wait>,
}

impl Observer for Watch<'_> {
    fn interval(&mut self, from: f64, to: f64, cluster: &Cluster) -> ControlFlow<()> {
        while let Some(task) = self.ahead.pop_if(|task| self.replayed.ready[*task as usize] < to) {
            self.active.push(task);
        }
        self.active.retain(|&task| self.replayed.end[task as usize] > from);
        for &waiter in self.active.iter().filter(|&&task| to > from && cluster.is_held(task)) {
            let (wait, queue) = (self.waits.entry(waiter).or_default(), cluster.queue_of(waiter));
            wait.short_seconds += to - from;
            let is_in_the_way =
                |task: u32| task != waiter && (cluster.queue_of(task) == queue || !cluster.is_at_maximum(queue));
            for (task, cu) in cluster.rates().filter(|(task, _)| is_in_the_way(*task)) {
                *wait.held.entry(task).or_default() += cu * (to - from);
            }
        }
        if self.ahead.is_empty() && self.active.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
