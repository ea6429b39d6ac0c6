//! A sample warehouse from a seeded generator, as the exports that its owner would have.

mod history;
mod jobs;
mod platforms;

use std::sync::Arc;

use capsql_core::error::Result;
use capsql_kernels::calendar::{DAY_US, HOUR_US, SECOND_US};
use chrono::DateTime;
use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::history::{Attempt, DAYS, attempts};
use self::jobs::{Job, LAYERS, nightly_jobs, skewed};
pub use self::platforms::{MAIN_DEMO, exports};

pub const DEMO_ZONE: &str = "Asia/Shanghai";
const SEED: u64 = 202;
/// Monday 2 March 2026, in days since 1970.
const FIRST_DAY: i64 = 20_514;
const FIRST_MIDNIGHT_US: i64 = FIRST_DAY * DAY_US - 8 * HOUR_US;
const RESERVED_CU: f64 = 100.0;
const GIB: f64 = (1u64 << 30) as f64;

/// Each export, with its kind.
fn warehouse() -> Result<Vec<(&'static str, RecordBatch)>> {
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let jobs = nightly_jobs(&mut random);
    let attempts = attempts(&jobs, &mut random);
    let instances: Vec<String> = (0..)
        .zip(&attempts)
        .map(|(number, attempt)| format!("{}000g{number:05}", stamp(instant_us(attempt.start_seconds), "%Y%m%d%H%M%S")))
        .collect();
    let task_id = |place: usize| format!("{}/{}", instances[place], task_name(&attempts[place]));
    let edges: Vec<(usize, usize)> = attempts
        .iter()
        .enumerate()
        .flat_map(|(child, attempt)| attempt.parents.iter().map(move |&parent| (parent, child)))
        .collect();
    let job_edges: Vec<(&Job, &Job)> = jobs
        .iter()
        .flat_map(|child| child.parents.iter().map(|&parent| (&jobs[parent], child)).collect::<Vec<_>>())
        .collect();
    let projects: Vec<(&str, &str)> =
        LAYERS.iter().flat_map(|layer| layer.projects.map(|project| (project, layer.name))).collect();
    let stored = stored_sizes(&projects, &mut random);
    let tables = [
        ("maxcompute", tasks_history(&attempts, &instances, &jobs, &mut random)),
        (
            "dependencies",
            vec![
                ("parent_id", texts(&edges, |edge| Some(task_id(edge.0)))),
                ("child_id", texts(&edges, |edge| Some(task_id(edge.1)))),
            ],
        ),
        (
            "job_dependencies",
            vec![
                ("parent_job", integers(&job_edges, |edge| edge.0.node_id as i64)),
                ("child_job", integers(&job_edges, |edge| edge.1.node_id as i64)),
            ],
        ),
        ("quotas", quotas()),
        (
            "quota_projects",
            vec![("project", texts(&projects, |pair| Some(pair.0))), ("quota", texts(&projects, |pair| Some(pair.1)))],
        ),
        ("deadlines", deadlines()),
        ("storage", storage(&stored)),
        ("costs", bill(&stored)),
    ];
    tables.into_iter().map(|(kind, columns)| Ok((kind, RecordBatch::try_from_iter(columns)?))).collect()
}

type Columns = Vec<(&'static str, ArrayRef)>;

fn texts<'a, Row, Text: AsRef<str>>(rows: &'a [Row], value: impl FnMut(&'a Row) -> Option<Text>) -> ArrayRef {
    Arc::new(rows.iter().map(value).collect::<StringArray>())
}

fn integers<Row>(rows: &[Row], value: impl FnMut(&Row) -> i64) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(rows.iter().map(value)))
}

fn doubles<Row>(rows: &[Row], value: impl FnMut(&Row) -> f64) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(rows.iter().map(value)))
}

fn instants<Row>(rows: &[Row], seconds: impl Fn(&Row) -> i64) -> ArrayRef {
    Arc::new(
        TimestampMicrosecondArray::from_iter_values(rows.iter().map(|row| instant_us(seconds(row))))
            .with_timezone("UTC"),
    )
}

fn instant_us(seconds: i64) -> i64 {
    FIRST_MIDNIGHT_US + seconds * SECOND_US
}

fn stamp(us: i64, format: &str) -> String {
    DateTime::from_timestamp_micros(us).unwrap_or_default().format(format).to_string()
}

fn task_name(attempt: &Attempt) -> &'static str {
    if attempt.job.is_some() { "scheduled_task" } else { "console_query_task" }
}

fn tasks_history(attempts: &[Attempt], instances: &[String], jobs: &[Job], random: &mut ChaCha8Rng) -> Columns {
    let business_date = |attempt: &Attempt| stamp((FIRST_DAY + attempt.business_day) * DAY_US, "%Y%m%d");
    let inputs = |job: &Job| job.parents.iter().map(|&parent| jobs[parent].table()).collect::<Vec<_>>().join(",");
    let layer_of = |attempt: &Attempt| {
        LAYERS.iter().find(|layer| layer.projects.contains(&attempt.project)).map(|layer| layer.name)
    };
    vec![
        ("inst_id", texts(instances, Some)),
        ("task_name", texts(attempts, |attempt| Some(task_name(attempt)))),
        ("task_catalog", texts(attempts, |attempt| Some(attempt.project))),
        ("task_type", texts(attempts, |attempt| Some(attempt.job.map_or("SQL", |job| job.task_type)))),
        ("status", texts(attempts, |attempt| Some(attempt.status))),
        (
            "owner_name",
            texts(attempts, |attempt| Some(if attempt.job.is_some() { "production" } else { &attempt.owner })),
        ),
        ("submit_time", instants(attempts, |attempt| attempt.start_seconds)),
        ("start_time", instants(attempts, |attempt| attempt.start_seconds)),
        ("end_time", instants(attempts, |attempt| attempt.end_seconds)),
        ("cost_cpu", doubles(attempts, |attempt| attempt.core_seconds * 100.0)),
        (
            "cost_mem",
            doubles(attempts, |attempt| (attempt.core_seconds * 1024.0 * random.random_range(1.8..3.6)).round()),
        ),
        (
            "input_bytes",
            integers(attempts, |attempt| (attempt.core_seconds / 3600.0 * 7.0 * GIB * skewed(random, 0.4)) as i64),
        ),
        ("complexity", doubles(attempts, |attempt| if attempt.core_seconds > 2500.0 { 1.5 } else { 1.0 })),
        ("priority", integers(attempts, |attempt| if attempt.job.is_some() { 5 } else { 9 })),
        ("quota_name", texts(attempts, layer_of)),
        ("input_tables", texts(attempts, |attempt| attempt.job.map(|job| format!("[{}]", inputs(job))))),
        ("output_tables", texts(attempts, |attempt| attempt.job.map(|job| format!("[{}]", job.table())))),
        ("ds", texts(attempts, |attempt| Some(stamp(FIRST_DAY * DAY_US + attempt.end_seconds * SECOND_US, "%Y%m%d")))),
        ("ext_node_id", texts(attempts, |attempt| attempt.job.map(|job| job.node_id.to_string()))),
        ("ext_node_name", texts(attempts, |attempt| attempt.job.map(|job| &job.name))),
        ("ext_node_onduty", texts(attempts, |attempt| attempt.job.map(|job| job.owner))),
        ("ext_bizdate", texts(attempts, |attempt| attempt.job.map(|_| business_date(attempt)))),
    ]
}

/// The method's worked example: a tenth for each layer, and the rest for the default group.
fn quotas() -> Columns {
    let layers = LAYERS.iter().map(|layer| (layer.name, RESERVED_CU / 10.0, layer.max_cu));
    let groups: Vec<(&str, f64, f64)> = layers.chain([("default", RESERVED_CU * 0.6, RESERVED_CU)]).collect();
    vec![
        ("quota", texts(&groups, |group| Some(group.0))),
        ("min_cu", doubles(&groups, |group| group.1)),
        ("max_cu", doubles(&groups, |group| group.2)),
        ("is_default", Arc::new(groups.iter().map(|group| Some(group.0 == "default")).collect::<BooleanArray>())),
    ]
}

/// One report is wanted before the window ends, and some tables can wait.
fn deadlines() -> Columns {
    let rows = [
        ("ads_order_detail", "05:45", "The morning's sales report reads it."),
        ("ads_*_snapshot", "08:00", "Nobody reads the snapshots before the office opens."),
    ];
    vec![
        ("job", texts(&rows, |row| Some(row.0))),
        ("due", texts(&rows, |row| Some(row.1))),
        ("note", texts(&rows, |row| Some(row.2))),
    ]
}

struct Stored<'a> {
    /// From the first day of tasks.
    day: i64,
    project: &'a str,
    tier: &'static str,
    gib: f64,
}

/// A year of steady growth, up to the last day of tasks.
fn stored_sizes<'a>(projects: &[(&'a str, &str)], random: &mut ChaCha8Rng) -> Vec<Stored<'a>> {
    let mut stored = Vec::new();
    for (place, (project, _)) in projects.iter().enumerate() {
        let tiers = [("standard", 4600.0 / (1.0 + place as f64 * 0.5))]
            .into_iter()
            .chain((place < 2).then_some(("low_frequency", 1100.0)));
        for (tier, final_gib) in tiers {
            let yearly_growth = random.random_range(0.15..0.3);
            let size =
                |day: i64| final_gib * (1.0 + yearly_growth * (day - DAYS) as f64 / 365.0) * skewed(random, 0.002);
            stored.extend((DAYS - 365..DAYS).zip((DAYS - 365..DAYS).map(size)).map(|(day, gib)| Stored {
                day,
                project,
                tier,
                gib,
            }));
        }
    }
    stored
}

fn storage(stored: &[Stored]) -> Columns {
    vec![
        ("day", Arc::new(Date32Array::from_iter_values(stored.iter().map(|row| (FIRST_DAY + row.day) as i32)))),
        ("project", texts(stored, |row| Some(row.project))),
        ("tier", texts(stored, |row| Some(row.tier))),
        ("bytes", doubles(stored, |row| (row.gib * GIB).round())),
    ]
}

/// Each day: the subscription's share of the month, and every project's storage, at list prices.
fn bill(stored: &[Stored]) -> Columns {
    let reserved = (0..DAYS).map(|day| (day, "reserved_cu".to_owned(), None, RESERVED_CU, "CU", 150.0 / 30.0));
    let storage = stored.iter().filter(|row| row.day >= 0).map(|row| {
        (
            row.day,
            format!("storage_{}", row.tier),
            Some(row.project),
            row.gib.round(),
            "GB",
            if row.tier == "standard" { 0.004 } else { 0.00267 },
        )
    });
    let charges: Vec<_> = reserved.chain(storage).collect();
    vec![
        ("period_start", instants(&charges, |(day, ..)| day * 86_400)),
        ("period_end", instants(&charges, |(day, ..)| (day + 1) * 86_400)),
        ("cost", doubles(&charges, |(.., quantity, _, price)| (quantity * price * 100.0).round() / 100.0)),
        ("currency", texts(&charges, |_| Some("CNY"))),
        ("item", texts(&charges, |(_, item, ..)| Some(item))),
        ("project", texts(&charges, |(_, _, project, ..)| *project)),
        ("quantity", doubles(&charges, |(.., quantity, _, _)| *quantity)),
        ("unit", texts(&charges, |(.., unit, _)| Some(unit))),
    ]
}
