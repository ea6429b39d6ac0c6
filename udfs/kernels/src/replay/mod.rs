//! Replays a history on another supply of CU. Tasks stretch when CU are short.

mod agenda;
mod cluster;
mod cycles;
mod episodes;
mod lags;
mod line;
mod load;
mod queue;
mod resources;
mod rigid;
mod simulation;
mod slot;
mod speeds;
mod supply;
mod task;
mod timetable;
mod unlimited;
mod unthrottle;
mod workload;

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

pub use self::cluster::Cluster;
pub use self::cycles::find_cycle;
pub use self::resources::Resources;
use self::simulation::Simulation;
pub use self::speeds::{JobSpeeds, Sample};
pub use self::supply::{Period, Plan, Policy, Quota, Supply};
pub use self::task::{Assumptions, Recorded, Stage, Task};
pub use self::timetable::Timetable;
pub use self::unlimited::on_unlimited_cu;
pub use self::unthrottle::{Excess, Unthrottled, excess, full_cluster_cu, least_fitting_cu, unthrottle};
pub use self::workload::{Edge, RecordAt, Workload};
use crate::Result;

/// Events this close happen together, so that rounding error can't preempt a task that has finished.
const TOGETHER_SECONDS: f64 = 4e-7;
/// A task that is not done two centuries after the first began never will be.
const HORIZON_SECONDS: f64 = 200.0 * 365.0 * 86_400.0;

/// By task, in the workload's order. What never happens is infinite.
#[derive(Debug, Clone)]
pub struct Replayed {
    /// When it asked for CU.
    pub ready: Vec<f64>,
    /// When it first got any.
    pub start: Vec<f64>,
    pub end: Vec<f64>,
}

pub trait Observer {
    /// Nothing changes in the cluster between the two times. A break ends the replay.
    fn interval(&mut self, _from: f64, _to: f64, _cluster: &Cluster) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn ended(&mut self, _task: u32, _at: f64) {}
}

impl Observer for () {}

/// Shows the observer every moment, and so skips none. `Timetable::replay` gives the same result sooner.
pub fn replay(
    workload: &Workload,
    supply: &Supply,
    cancelled: &AtomicBool,
    observer: &mut impl Observer,
) -> Result<Replayed> {
    let mut simulation = Simulation::new(workload, supply, &[], 0, &[]);
    simulation.add_until(workload.tasks.len() as u32);
    simulation.run(f64::INFINITY, cancelled, observer)?;
    let mut replayed = Replayed::never(workload.tasks.len());
    simulation.times().for_each(|times| replayed.set(times));
    Ok(replayed)
}
