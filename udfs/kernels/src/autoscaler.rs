//! What is billed when capacity follows the use: BigQuery's slots, or nodes that are rented by the hour.

use std::ops::ControlFlow;

use crate::replay::{Cluster, Observer, Workload};

/// A use that reaches only this far into a period is rounding error.
const DUST_US: i64 = 1000;

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// The level is a multiple of this.
    pub step_cu: f64,
    /// It changes only at multiples of this since 1970, and covers the peak of each such period.
    pub period_us: i64,
    /// After each rise, it does not fall for this many periods.
    pub hold_periods: i64,
}

pub struct Autoscaler {
    rules: Rules,
    /// The steps that are wanted from each period on.
    wanted: Vec<(i64, u64)>,
    /// The first period that no use has reached.
    next_period: i64,
}

impl Autoscaler {
    pub fn new(rules: Rules) -> Self {
        Self { rules, wanted: Vec::new(), next_period: i64::MIN }
    }

    /// The uses come in order of time, and don't overlap.
    pub fn add_use(&mut self, from_us: i64, to_us: i64, cu: f64) {
        let steps = (cu / self.rules.step_cu - 1e-7).ceil() as u64;
        if steps == 0 || to_us - from_us <= 2 * DUST_US {
            return;
        }
        let first = (from_us + DUST_US).div_euclid(self.rules.period_us);
        let end = (to_us - DUST_US).div_euclid(self.rules.period_us) + 1;
        if first > self.next_period && !self.wanted.is_empty() {
            self.want(self.next_period, 0);
        }
        if first >= self.next_period || self.wanted.last().is_some_and(|last| steps > last.1) {
            self.want(first, steps);
        } else if end > self.next_period {
            self.want(self.next_period, steps);
        }
        self.next_period = end;
    }

    fn want(&mut self, period: i64, steps: u64) {
        self.wanted.pop_if(|last| last.0 == period);
        if self.wanted.last().is_none_or(|last| last.1 != steps) {
            self.wanted.push((period, steps));
        }
    }

    /// Each change of the level, with its time. The last is to 0.
    pub fn levels(mut self) -> Vec<(i64, f64)> {
        if !self.wanted.is_empty() {
            self.want(self.next_period, 0);
        }
        let (mut levels, mut level, mut held_until) = (Vec::new(), 0, i64::MIN);
        for (place, &(period, steps)) in self.wanted.iter().enumerate() {
            let next_period = self.wanted.get(place + 1).map_or(i64::MAX, |next| next.0);
            let from_period = if steps > level { period } else { period.max(held_until) };
            if steps > level {
                held_until = period + self.rules.hold_periods;
            }
            if steps != level && from_period < next_period {
                level = steps;
                levels.push((from_period * self.rules.period_us, steps as f64 * self.rules.step_cu));
            }
        }
        levels
    }
}

/// Feeds an autoscaler from a replay.
pub struct Metered<'a> {
    pub workload: &'a Workload,
    pub autoscaler: Autoscaler,
}

impl Observer for Metered<'_> {
    fn interval(&mut self, from: f64, to: f64, cluster: &Cluster) -> ControlFlow<()> {
        self.autoscaler.add_use(self.workload.instant_us(from), self.workload.instant_us(to), cluster.used_cu());
        ControlFlow::Continue(())
    }
}
