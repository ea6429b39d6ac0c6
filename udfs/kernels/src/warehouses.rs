//! Runs queries on a Snowflake warehouse, which resumes, adds clusters and suspends by itself.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::calendar::SECOND_US;

/// A cluster is billed for at least this long each time that it starts.
const LEAST_BILLED_US: i64 = 60 * SECOND_US;

#[derive(Debug, Clone, Copy)]
pub struct Query {
    /// With a parent, how long after that one's end it is ready.
    pub ready_us: i64,
    /// A place among the queries.
    pub parent: Option<u32>,
    pub duration_us: i64,
    /// Of one cluster. The warehouse takes this size when the query starts.
    pub credits_an_hour: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Warehouse {
    /// How long it stays up with no query.
    pub auto_suspend_us: i64,
    /// How long a cluster above the minimum stays up with no query of its own.
    pub cluster_idle_us: i64,
    pub min_clusters: usize,
    pub max_clusters: usize,
    /// The queries that a cluster runs at once.
    pub concurrency: usize,
    /// The end of the history, for a warehouse that never suspends.
    pub until_us: i64,
}

/// A time for which one cluster was up at one size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Uptime {
    pub start_us: i64,
    pub end_us: i64,
    /// With what the minimum of a minute adds.
    pub credits: f64,
    pub is_resume: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Simulated {
    /// By query: when it was ready, and when it started. One in a cycle of parents never does, and has none.
    pub times_us: Vec<Option<(i64, i64)>>,
    pub uptimes: Vec<Uptime>,
}

#[derive(Clone, Copy, Default)]
struct Cluster {
    /// When it started, and from when it has not been billed.
    up: Option<(i64, i64)>,
    queries: usize,
    idle_since_us: i64,
}

struct Running {
    warehouse: Warehouse,
    clusters: Vec<Cluster>,
    credits_an_hour: f64,
    uptimes: Vec<Uptime>,
}

/// Queries start in the order in which they became ready, on the first cluster that has room.
pub fn simulate(queries: &[Query], warehouse: Warehouse) -> Simulated {
    let (mut children, mut arrivals) = (vec![Vec::new(); queries.len()], BinaryHeap::new());
    for (place, query) in queries.iter().enumerate() {
        match query.parent {
            Some(parent) => children[parent as usize].push(place),
            None => arrivals.push(Reverse((query.ready_us, place))),
        }
    }
    let clusters = vec![Cluster::default(); warehouse.max_clusters];
    let mut running = Running { warehouse, clusters, credits_an_hour: 0.0, uptimes: Vec::new() };
    let mut ends: BinaryHeap<Reverse<(i64, usize, usize)>> = BinaryHeap::new();
    let (mut queue, mut times_us) = (VecDeque::new(), vec![None; queries.len()]);
    while let Some(now_us) =
        [arrivals.peek().map(|next| next.0.0), ends.peek().map(|next| next.0.0)].into_iter().flatten().min()
    {
        running.stop_idle_clusters(now_us);
        while let Some(&Reverse((_, query, cluster))) = ends.peek().filter(|next| next.0.0 == now_us) {
            ends.pop();
            let cluster = &mut running.clusters[cluster];
            (cluster.queries, cluster.idle_since_us) = (cluster.queries - 1, now_us);
            arrivals.extend(children[query].iter().map(|&child| Reverse((now_us + queries[child].ready_us, child))));
        }
        while let Some(&Reverse(arrival)) = arrivals.peek().filter(|next| next.0.0 <= now_us) {
            arrivals.pop();
            queue.push_back(arrival);
        }
        while let Some(&(ready_us, query)) = queue.front()
            && let Some(cluster) = running.take_place(now_us, queries[query].credits_an_hour)
        {
            queue.pop_front();
            times_us[query] = Some((ready_us, now_us));
            ends.push(Reverse((now_us + queries[query].duration_us, query, cluster)));
        }
    }
    running.stop_idle_clusters(i64::MAX);
    Simulated { times_us, uptimes: running.uptimes }
}

impl Running {
    /// Gives the cluster on which a query starts, if there is room.
    fn take_place(&mut self, now_us: i64, credits_an_hour: f64) -> Option<usize> {
        let has_room = |cluster: &Cluster| cluster.up.is_some() && cluster.queries < self.warehouse.concurrency;
        let place = self.clusters.iter().position(has_room);
        let place = place.or_else(|| self.clusters.iter().position(|cluster| cluster.up.is_none()))?;
        if credits_an_hour != self.credits_an_hour {
            (0..self.clusters.len()).for_each(|cluster| self.bill(cluster, now_us, 0));
            self.credits_an_hour = credits_an_hour;
        }
        for starting in (0..self.warehouse.min_clusters).chain([place]) {
            if self.clusters[starting].up.is_none() {
                self.clusters[starting] = Cluster { up: Some((now_us, now_us)), queries: 0, idle_since_us: now_us };
            }
        }
        self.clusters[place].queries += 1;
        Some(place)
    }

    fn stop_idle_clusters(&mut self, before_us: i64) {
        let Warehouse { auto_suspend_us, cluster_idle_us, min_clusters, until_us, .. } = self.warehouse;
        let is_idle = self.clusters.iter().all(|cluster| cluster.queries == 0);
        let up = self.clusters.iter().filter(|cluster| cluster.up.is_some());
        let suspend_us = up
            .map(|cluster| cluster.idle_since_us)
            .max()
            .filter(|_| is_idle)
            .map(|idle_since_us| idle_since_us.checked_add(auto_suspend_us).unwrap_or(until_us.max(idle_since_us)));
        for place in 0..self.clusters.len() {
            let Cluster { up, queries, idle_since_us } = self.clusters[place];
            let drain_us = (place >= min_clusters && queries == 0).then(|| idle_since_us + cluster_idle_us);
            if let Some(stop_us) = suspend_us.into_iter().chain(drain_us).min().filter(|at_us| *at_us < before_us)
                && let Some((started_us, _)) = up
            {
                self.bill(place, stop_us, (started_us + LEAST_BILLED_US - stop_us).max(0));
                self.clusters[place].up = None;
            }
        }
    }

    fn bill(&mut self, place: usize, end_us: i64, added_us: i64) {
        let Some((started_us, billed_until_us)) = &mut self.clusters[place].up else { return };
        let start_us = std::mem::replace(billed_until_us, end_us);
        if end_us + added_us > start_us {
            let credits = (end_us + added_us - start_us) as f64 / 3600e6 * self.credits_an_hour;
            self.uptimes.push(Uptime { start_us, end_us, credits, is_resume: place == 0 && start_us == *started_us });
        }
    }
}
