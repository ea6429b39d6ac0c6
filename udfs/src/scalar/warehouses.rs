//! The kernels that run Snowflake's queries on warehouses. Each takes the value that `_warehouse_model` builds, and a list of
//! setups. A setup is one warehouse, which runs the queries of one or more recorded ones.

use std::collections::{BTreeMap, HashMap};

use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::warehouses::{Query, Simulated, Warehouse, simulate};
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::rows::{Rows, at, doubles, integers, table_kernel};
use super::{Call, Function};

const MOST_CLUSTERS: i64 = 300;
/// Times are known to the millisecond.
const GRACE_US: i64 = 1000;

pub static FUNCTIONS: &[Function] = &[
    table_kernel!(
        "_warehouse_uptimes(model, setups)",
        2,
        "setup BIGINT, start_time TIMESTAMP, end_time TIMESTAMP, credits DOUBLE, is_resume BOOLEAN",
        uptimes
    ),
    table_kernel!(
        "_try_warehouses(model, setups)",
        2,
        "setup BIGINT, plan_day DATE, credits DOUBLE, resumes BIGINT, queries BIGINT, queued_queries BIGINT,
         queued_seconds DOUBLE, late_queries BIGINT, ad_hoc_queries BIGINT, late_ad_hoc_queries BIGINT, late_row BIGINT",
        trials
    ),
];

struct Trial {
    setup: i64,
    /// For each query, its place in the model.
    rows: Vec<usize>,
    queries: Vec<Query>,
    simulated: Simulated,
}

fn microseconds(seconds: f64) -> i64 {
    (seconds * SECOND_US as f64).round() as i64
}

fn for_each_trial(call: &Call, mut take: impl FnMut(Trial)) -> Result<()> {
    let (model, setups) = (Rows::of(&call.raw(0)?)?, Rows::listed(&call.raw(1)?, 0)?);
    let (queries, until_us) = (model.table("queries")?, model.integers("until_time")?.value(0));
    let (warehouses, numbers, parents) =
        (queries.texts("warehouse")?, queries.integers("row_number")?, queries.integers("parent_row")?);
    let (ready, lags) = (queries.integers("ready_time")?, queries.doubles("lag_seconds")?);
    let (seconds, sizes) = (queries.doubles("seconds")?, queries.doubles("credits_an_hour")?);
    let exponents = [queries.doubles("low_exponent")?, queries.doubles("high_exponent")?];
    let mut order: Vec<usize> = (0..queries.count()).collect();
    order.sort_by_key(|&row| numbers.value(row));

    let merged = cast(&setups.column("warehouses")?, &DataType::new_list(DataType::Utf8View, true))?;
    for row in 0..setups.count() {
        if call.statement().cancelled().load(std::sync::atomic::Ordering::Relaxed) {
            return exec_err!("cancelled");
        }
        let setting = |name: &str| setups.doubles(name).map(|values| at(&values, row));
        let whole = |name: &str| setting(name).map(|value| value.unwrap_or(1.0) as i64);
        let (min_clusters, max_clusters) = (whole("min_clusters")?, whole("max_clusters")?);
        if !(1..=max_clusters).contains(&min_clusters) || max_clusters > MOST_CLUSTERS || whole("concurrency")? < 1 {
            return exec_err!(
                "a warehouse needs 1 <= min_clusters <= max_clusters <= {MOST_CLUSTERS}, and a concurrency of 1 or more"
            );
        }
        let warehouse = Warehouse {
            auto_suspend_us: setting("auto_suspend_seconds")?.map_or(i64::MAX, microseconds),
            cluster_idle_us: microseconds(setting("cluster_idle_seconds")?.unwrap_or(0.0)),
            min_clusters: min_clusters as usize,
            max_clusters: max_clusters as usize,
            concurrency: whole("concurrency")? as usize,
            until_us,
        };
        let names = merged.as_list::<i32>().value(row);
        let is_served = |&query: &usize| names.as_string_view().iter().any(|name| name == at(&warehouses, query));
        let rows: Vec<usize> = order.iter().copied().filter(is_served).collect();
        let places: HashMap<i64, u32> = rows.iter().map(|&query| numbers.value(query)).zip(0..).collect();
        let (size, exponents) =
            (setting("credits_an_hour")?, &exponents[usize::from(setting("scales_well")? == Some(1.0))]);
        let query = |&query: &usize| {
            let parent = at(&parents, query).and_then(|parent| places.get(&parent).copied());
            let credits_an_hour = size.unwrap_or(sizes.value(query));
            let stretch = (sizes.value(query) / credits_an_hour).powf(exponents.value(query));
            let ready_us = if parent.is_some() { microseconds(lags.value(query).max(0.0)) } else { ready.value(query) };
            Query { ready_us, parent, duration_us: microseconds(seconds.value(query) * stretch), credits_an_hour }
        };
        let queries: Vec<Query> = rows.iter().map(query).collect();
        take(Trial { setup: whole("setup")?, simulated: simulate(&queries, warehouse), rows, queries });
    }
    Ok(())
}

fn uptimes(call: &Call) -> Result<Vec<ArrayRef>> {
    let mut all = Vec::new();
    for_each_trial(call, |trial| all.extend(trial.simulated.uptimes.into_iter().map(|uptime| (trial.setup, uptime))))?;
    Ok(vec![
        integers(all.iter().map(|(setup, _)| *setup)),
        integers(all.iter().map(|(_, uptime)| uptime.start_us)),
        integers(all.iter().map(|(_, uptime)| uptime.end_us)),
        doubles(all.iter().map(|(_, uptime)| uptime.credits)),
        integers(all.iter().map(|(_, uptime)| i64::from(uptime.is_resume))),
    ])
}

#[derive(Default)]
struct Day {
    credits: f64,
    resumes: i64,
    queries: i64,
    queued_queries: i64,
    queued_us: i64,
    late_queries: i64,
    ad_hoc_queries: i64,
    late_ad_hoc_queries: i64,
    /// By how much the latest query is late, and its row number.
    latest: Option<(i64, i64)>,
}

/// A row for each setup and day. The setup's credits and resumes are in a further row, which has no day.
fn trials(call: &Call) -> Result<Vec<ArrayRef>> {
    let queries = Rows::of(&call.raw(0)?)?.table("queries")?;
    let (dues, plan_days) = (queries.integers("due_time")?, queries.integers("plan_day")?);
    let (are_ad_hoc, numbers) = (queries.integers("is_ad_hoc")?, queries.integers("row_number")?);
    let mut days: BTreeMap<(i64, Option<i64>), Day> = BTreeMap::new();
    for_each_trial(call, |Trial { setup, rows, queries, simulated }| {
        let whole = days.entry((setup, None)).or_default();
        whole.credits = simulated.uptimes.iter().map(|uptime| uptime.credits).sum();
        whole.resumes = simulated.uptimes.iter().filter(|uptime| uptime.is_resume).count() as i64;
        for ((row, query), times_us) in rows.into_iter().zip(queries).zip(simulated.times_us) {
            let Some((ready_us, start_us)) = times_us else { continue };
            let day = days.entry((setup, at(&plan_days, row))).or_default();
            let late_us =
                at(&dues, row).map(|due_us| start_us + query.duration_us - due_us).filter(|us| *us > GRACE_US);
            let is_ad_hoc = are_ad_hoc.is_valid(row) && are_ad_hoc.value(row) == 1;
            day.queries += 1;
            day.queued_queries += i64::from(start_us > ready_us);
            day.queued_us += start_us - ready_us;
            day.ad_hoc_queries += i64::from(is_ad_hoc);
            *if is_ad_hoc { &mut day.late_ad_hoc_queries } else { &mut day.late_queries } +=
                i64::from(late_us.is_some());
            day.latest = day.latest.max(late_us.map(|late_us| (late_us, numbers.value(row))));
        }
    })?;
    let counts = |count: fn(&Day) -> i64| integers(days.values().map(count));
    Ok(vec![
        integers(days.keys().map(|key| key.0)),
        integers(days.keys().map(|key| key.1)),
        doubles(days.values().map(|day| day.credits)),
        counts(|day| day.resumes),
        counts(|day| day.queries),
        counts(|day| day.queued_queries),
        doubles(days.values().map(|day| day.queued_us as f64 / SECOND_US as f64)),
        counts(|day| day.late_queries),
        counts(|day| day.ad_hoc_queries),
        counts(|day| day.late_ad_hoc_queries),
        integers(days.values().map(|day| day.latest.map(|latest| latest.1))),
    ])
}
