//! All the groups' queues under the supply of the moment.

use super::queue::Queue;
use super::slot::Slot;
use super::supply::{Period, Supply};
use super::{Stage, Workload};

pub struct Cluster<'a> {
    workload: &'a Workload,
    supply: &'a Supply,
    periods: Vec<Period<'a>>,
    period: usize,
    /// When the supply next changes.
    pub(super) period_end: f64,
    pub(super) slots: Vec<Slot>,
    pub(super) queues: Vec<Queue>,
    pub(super) tasks_in_queues: usize,
    /// Buffers for `share`.
    cu: Vec<f64>,
    bends: Vec<(f64, f64)>,
}

impl<'a> Cluster<'a> {
    pub(super) fn new(workload: &'a Workload, supply: &'a Supply) -> Self {
        let periods = supply.periods();
        Self {
            workload,
            supply,
            queues: periods[0].quotas.iter().map(|quota| Queue::new(quota.policy)).collect(),
            periods,
            period: 0,
            period_end: f64::NEG_INFINITY,
            slots: Vec::new(),
            tasks_in_queues: 0,
            cu: Vec::new(),
            bends: Vec::new(),
        }
    }

    pub(super) fn periods(&self) -> usize {
        self.periods.len()
    }

    pub(crate) fn queue_of(&self, task: u32) -> usize {
        self.queue_of_group(self.slots[task as usize].group)
    }

    pub(super) fn queue_of_group(&self, group: u32) -> usize {
        self.periods[self.period].routes[group as usize] as usize
    }

    /// Each task that is getting CU, with how many.
    pub fn rates(&self) -> impl Iterator<Item = (u32, f64)> {
        self.queues.iter().flat_map(|queue| queue.rates(&self.slots))
    }

    /// The CU that the groups hold, with those that wait for the rest of a rigid task's cores.
    pub fn used_cu(&self) -> f64 {
        self.queues.iter().map(Queue::used_cu).sum()
    }

    /// Whether a task that is in a queue is getting less than its ceiling.
    pub fn is_held(&self, task: u32) -> bool {
        Queue::is_held(&self.slots[task as usize])
    }

    pub(crate) fn is_at_maximum(&self, queue: usize) -> bool {
        self.queues[queue].used_cu() >= self.periods[self.period].quotas[queue].max_cu
    }

    /// The CU that a queue would get if it wanted all it could.
    pub(super) fn available_cu(&mut self, queue: usize) -> f64 {
        self.cu.clear();
        self.cu.extend(self.queues.iter().map(Queue::demand_cu));
        self.cu[queue] = self.periods[self.period].total_cu;
        self.periods[self.period].share_out(&mut self.cu, &mut self.bends);
        self.cu[queue]
    }

    pub(super) fn admit(&mut self, task: u32, work: f64, now: f64) {
        let queue = self.queue_of(task);
        self.queues[queue].admit(task, work, now, &mut self.slots);
        self.tasks_in_queues += 1;
    }

    pub(super) fn go_on(&mut self, task: u32, stage: Stage, now: f64) {
        let queue = self.queue_of(task);
        self.queues[queue].go_on(task, stage, now, &mut self.slots);
    }

    /// Gives the work that the task has left.
    pub(super) fn remove(&mut self, task: u32, now: f64) -> f64 {
        let queue = self.queue_of(task);
        self.tasks_in_queues -= 1;
        self.queues[queue].remove(task, now, &mut self.slots)
    }

    /// Moves on to the period in force at `now`, once the last has ended.
    #[inline]
    pub(super) fn follow_schedule(&mut self, now: f64) {
        if now + super::TOGETHER_SECONDS >= self.period_end {
            self.begin_period(now);
        }
    }

    fn begin_period(&mut self, now: f64) {
        let (period, end_us) = self.supply.period_at(&self.periods, self.workload.instant_us(now.max(self.period_end)));
        self.period_end = end_us.map_or(f64::INFINITY, |end_us| self.workload.seconds(end_us));
        let (old, new) = (&self.periods[self.period], &self.periods[period]);
        let policies = || new.quotas.iter().map(|quota| quota.policy);
        if old.routes == new.routes && policies().eq(self.queues.iter().map(|queue| queue.policy)) {
            self.period = period;
            return;
        }
        let queues = policies().map(Queue::new).collect();
        let tasks: Vec<u32> = self.queues.iter().flat_map(Queue::tasks).collect();
        let work: Vec<f64> = tasks.iter().map(|&task| self.remove(task, now)).collect();
        (self.period, self.queues) = (period, queues);
        tasks.into_iter().zip(work).for_each(|(task, work)| self.admit(task, work, now));
    }

    #[inline]
    pub(super) fn share(&mut self, now: f64) {
        let period = &self.periods[self.period];
        match &mut self.queues[..] {
            [alone] if alone.rigid.is_empty() => {
                alone.share(alone.demand_cu().min(period.quotas[0].max_cu.min(period.total_cu)), now, &mut self.slots)
            }
            _ => self.share_among_queues(now),
        }
    }

    fn share_among_queues(&mut self, now: f64) {
        self.cu.clear();
        self.cu.extend(self.queues.iter().map(Queue::demand_cu));
        self.periods[self.period].share_out(&mut self.cu, &mut self.bends);
        let has_rigid_tasks = self.queues.iter().any(|queue| !queue.rigid.is_empty());
        if has_rigid_tasks {
            self.leave_rigid_tasks_their_cores();
        }
        for (queue, &cu) in self.queues.iter_mut().zip(&self.cu) {
            queue.share(cu, now, &mut self.slots);
        }
        if has_rigid_tasks {
            self.break_deadlock(now);
        }
    }

    /// A group can't give back what its running rigid tasks have borrowed, so the others get that much less.
    fn leave_rigid_tasks_their_cores(&mut self) {
        let beyond_rigid = || self.queues.iter().zip(&self.cu).map(|(queue, cu)| cu - queue.rigid.running_use().cu());
        if beyond_rigid().all(|cu| cu >= 0.0) {
            return;
        }
        let kept_share = (beyond_rigid().sum::<f64>() / beyond_rigid().map(|cu| cu.max(0.0)).sum::<f64>()).max(0.0);
        for (queue, cu) in self.queues.iter().zip(&mut self.cu) {
            *cu = queue.rigid.running_use().cu() + (*cu - queue.rigid.running_use().cu()).max(0.0) * kept_share;
        }
    }

    /// Groups may each wait for more cores than their shares, while nothing runs. Then the first that can takes what it needs.
    fn break_deadlock(&mut self, now: f64) {
        for queue in 0..self.queues.len() {
            if self.queues[queue].rigid.head().is_some() && self.next_finish().0.is_infinite() {
                let period = &self.periods[self.period];
                self.cu.fill(0.0);
                self.cu[queue] = period.total_cu;
                period.share_out(&mut self.cu, &mut self.bends);
                self.queues[queue].share(self.cu[queue], now, &mut self.slots);
            }
        }
    }

    /// When the next task finishes, and which.
    pub(super) fn next_finish(&self) -> (f64, u32) {
        self.queues
            .iter()
            .map(|queue| queue.next)
            .fold((f64::INFINITY, 0), |first, next| if next.0 < first.0 { next } else { first })
    }
}
