//! Graphs of nodes that hold slots for a fixed time: their schedules, and searches for better ones.
//!
//! Nodes are numbered in the order of their ids, so a node's number breaks ties. Times are whole microseconds and
//! amounts whole millionths, so what ends together or fits exactly does so on any machine.

mod bound;
mod deadline;
mod descendants;
mod diagnosis;
mod graph;
mod progress;
mod ready;
mod schedule;
mod search;
mod weights;
pub mod workers;

pub use self::bound::{least_makespan_us, longest_chain_us};
pub use self::deadline::{Sizing, Variation};
pub use self::diagnosis::{edge_gains_us, implied_edges, overtakers};
pub use self::graph::{Cycle, Graph, MOST_SECONDS, Nodes, UNIT, to_microseconds, to_seconds, to_units};
pub use self::progress::Times;
pub(crate) use self::progress::{Event, Progress};
pub(crate) use self::ready::ReadyQueue;
pub use self::schedule::Scheduler;
pub use self::search::{Objective, Priorities, Search, default_evaluations};
pub use self::weights::WeightRule;
