//! List scheduling: whenever anything ends or is released, each ready node that fits starts, the heaviest first.

use std::sync::atomic::AtomicBool;

use super::{Event, Graph, Progress, ReadyQueue, Times, to_seconds};
use crate::{Result, refuse, stop_if};

#[derive(Debug, Clone, Default)]
pub struct Scheduler {
    /// An amount of each resource.
    pub capacity: Vec<i64>,
    /// From a node's finish until what it held is free and its children are ready.
    pub lag_us: i64,
    /// The weight that a node gains in each second of waiting.
    pub aging: f64,
}

impl Scheduler {
    pub fn schedule(&self, graph: &Graph, weights: &[f64], cancelled: &AtomicBool) -> Result<Times> {
        self.schedule_in(&mut ReadyQueue::new(graph), graph, weights, cancelled)
    }

    /// For many runs. The queue is one made for nodes with these demands, and is empty before and after.
    pub(super) fn schedule_in(
        &self,
        queue: &mut ReadyQueue,
        graph: &Graph,
        weights: &[f64],
        cancelled: &AtomicBool,
    ) -> Result<Times> {
        let mut progress = Progress::new(graph, self.lag_us);
        let mut free = self.capacity.clone();
        while let Some(now_us) = progress.next_us() {
            stop_if(cancelled)?;
            while let Some(event) = progress.pop(now_us) {
                match event {
                    Event::Ended(node) => {
                        free.iter_mut().zip(graph.demand(node)).for_each(|(free, held)| *free += held);
                    }
                    // All that wait gain weight at one rate, so their order is settled when they become ready.
                    Event::Ready(node) => {
                        queue.push(node, weights[node as usize] - self.aging * to_seconds(now_us), now_us);
                    }
                }
            }
            while let Some(node) = queue.pop_fitting(&free) {
                free.iter_mut().zip(graph.demand(node)).for_each(|(free, held)| *free -= held);
                progress.start(node, now_us);
            }
        }
        if queue.waiting() > 0 {
            refuse!("a node's demand is above the capacity");
        }
        Ok(progress.times)
    }
}
