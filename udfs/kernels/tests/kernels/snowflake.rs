use std::collections::VecDeque;

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::warehouses::{Query, Warehouse, simulate};
use proptest::prelude::*;

use crate::{assert_close, seeded};

#[derive(Clone, Default)]
struct Cluster {
    up_seconds: Option<i64>,
    idle_seconds: i64,
    queries: Vec<usize>,
}

/// When each query starts, and the credits.
fn second_by_second(queries: &[Query], warehouse: Warehouse) -> (Vec<i64>, f64) {
    let mut clusters = vec![Cluster::default(); warehouse.max_clusters];
    let (mut starts_us, mut ends_us) = (vec![-1; queries.len()], vec![None; queries.len()]);
    let (mut queue, mut size, mut credits, mut idle_seconds) = (VecDeque::new(), 0.0, 0.0, 0);
    for now_us in (0..6000).map(|second| second * SECOND_US) {
        clusters.iter_mut().for_each(|cluster| cluster.queries.retain(|&query| ends_us[query] != Some(now_us)));
        let ready_us =
            |query: &Query| Some(query.parent.map_or(Some(0), |parent| ends_us[parent as usize])? + query.ready_us);
        queue.extend((0..queries.len()).filter(|&query| ready_us(&queries[query]) == Some(now_us)));
        while let Some(&query) = queue.front() {
            let has_room =
                |cluster: &Cluster| cluster.up_seconds.is_some() && cluster.queries.len() < warehouse.concurrency;
            let place = clusters.iter().position(has_room).or(clusters.iter().position(|it| it.up_seconds.is_none()));
            let Some(place) = place else { break };
            for starting in (0..warehouse.min_clusters).chain([place]) {
                if clusters[starting].up_seconds.is_none() {
                    clusters[starting] = Cluster { up_seconds: Some(0), ..Cluster::default() };
                }
            }
            clusters[place].queries.push(queue.pop_front().unwrap());
            (starts_us[query], ends_us[query]) = (now_us, Some(now_us + queries[query].duration_us));
            size = queries[query].credits_an_hour;
        }
        let is_idle = clusters.iter().all(|cluster| cluster.queries.is_empty());
        idle_seconds = if is_idle { idle_seconds + 1 } else { 0 };
        for (place, cluster) in clusters.iter_mut().enumerate() {
            let Some(up_seconds) = cluster.up_seconds else { continue };
            cluster.idle_seconds = if cluster.queries.is_empty() { cluster.idle_seconds + 1 } else { 0 };
            let stops = idle_seconds * SECOND_US > warehouse.auto_suspend_us
                || place >= warehouse.min_clusters && cluster.idle_seconds * SECOND_US > warehouse.cluster_idle_us;
            credits += size / 3600.0 * if stops { (60 - up_seconds).max(0) as f64 } else { 1.0 };
            cluster.up_seconds = (!stops).then_some(up_seconds + 1);
        }
    }
    (starts_us, credits)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_warehouse_equals_a_plain_model(
        given in prop::collection::vec((0..900i64, 1..120i64, prop::option::weighted(0.3, 0..20u32), 0..8u8), 1..25),
        (auto_suspend, cluster_idle) in (prop_oneof![Just(0), Just(20), Just(60), Just(300)], prop_oneof![Just(10), Just(120)]),
        (min_clusters, more_clusters, concurrency) in (1..3usize, 0..3usize, 1..4usize),
    ) {
        let query = |(place, &(ready, seconds, parent, size)): (usize, &(i64, i64, Option<u32>, u8))| {
            let parent = parent.filter(|parent| (*parent as usize) < place);
            let ready_us = if parent.is_some() { ready % 5 } else { ready } * SECOND_US;
            Query { ready_us, parent, duration_us: seconds * SECOND_US, credits_an_hour: if size == 0 { 8.0 } else { 2.0 } }
        };
        let queries: Vec<Query> = given.iter().enumerate().map(query).collect();
        let warehouse = Warehouse {
            auto_suspend_us: auto_suspend * SECOND_US,
            cluster_idle_us: cluster_idle * SECOND_US,
            min_clusters,
            max_clusters: min_clusters + more_clusters,
            concurrency,
            until_us: 0,
        };
        let (simulated, (starts_us, credits)) = (simulate(&queries, warehouse), second_by_second(&queries, warehouse));
        prop_assert_eq!(simulated.times_us.iter().map(|times| times.unwrap().1).collect::<Vec<_>>(), starts_us);
        assert_close(simulated.uptimes.iter().map(|uptime| uptime.credits).sum(), credits);
    }
}
