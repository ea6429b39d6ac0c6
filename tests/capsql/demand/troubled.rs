//! Seeded warehouses with all the troubles of a real history at once, and each task labelled with what it is.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use capsql_kernels::calendar::{DAY_US, HOUR_US, SECOND_US};
use capsql_kernels::planning::{Allowance, Deadlines, Promise, least_capacity};
use capsql_kernels::replay::{Assumptions, Plan, Policy, Recorded, Supply, Workload};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::warehouse::{FIRST_MIDNIGHT_US, Warehouse, do_cores_vary, warehouse};

const MINUTE_US: i64 = 60 * SECOND_US;
const MAX_DELAY_US: i64 = 30 * MINUTE_US;

#[derive(Clone, Copy)]
enum Label {
    Batch { late_us: i64 },
    HalfHourly,
    AdHoc,
    Backfill { days_back: i64 },
}

#[derive(Clone)]
pub struct Troubled {
    pub tasks: Vec<Recorded>,
    edges: Vec<(u32, u32)>,
    /// With the day, from 0.
    labels: Vec<(i64, Label)>,
    has_business_dates: bool,
    /// A job at a constant rate that differs from night to night can't be told from one in stages, unless its width is given.
    has_widths: bool,
}

impl Troubled {
    /// The seed also decides whether runs have business dates, and whether the backfill was run by hand, with no job.
    pub fn new(seed: u64, days: i64) -> Self {
        let random = &mut ChaCha8Rng::seed_from_u64(!seed);
        let Warehouse { mut tasks, edges } = warehouse(seed, days, 1);
        let (late_day, late_us) = (random.random_range(0..days), random.random_range(60..400) * MINUTE_US);
        let batch = |day: i64| Label::Batch { late_us: if day == late_day { late_us } else { 0 } };
        let mut labels = Vec::new();
        for task in &mut tasks {
            let day = (task.start_us - FIRST_MIDNIGHT_US) / DAY_US;
            labels.push((day, if task.job.is_some() { batch(day) } else { Label::AdHoc }));
            if task.job.is_some() && day == late_day {
                (task.start_us, task.end_us) = (task.start_us + late_us, task.end_us + late_us);
            }
        }
        let largest =
            *tasks.iter().filter(|task| task.job.is_some()).max_by_key(|task| task.cpu_seconds as i64).unwrap();
        let daily_cores = tasks.iter().map(|task| task.cpu_seconds).sum::<f64>() / (days * 3600) as f64;
        let mut made =
            Self { tasks, edges, labels, has_business_dates: seed % 4 != 3, has_widths: do_cores_vary(seed) };

        let (start_us, cores) = (random.random_range(60..180) * MINUTE_US, random.random_range(15.0..70.0));
        let ticks: Vec<_> =
            (0..3).map(|_| (random.random_range(0..20) * MINUTE_US, random.random_range(2.0..12.0))).collect();
        for day in 0..days {
            let length_us = 6 * HOUR_US - start_us + random.random_range(1..45) * MINUTE_US;
            made.add(
                (day, batch(day)),
                Some(9000),
                start_us + if day == late_day { late_us } else { 0 },
                length_us,
                cores,
            );
            for (job, (offset_us, cores)) in (9001..).zip(&ticks) {
                for tick_us in (0..48).map(|tick| tick * 30 * MINUTE_US + offset_us) {
                    made.add(
                        (day, Label::HalfHourly),
                        Some(job),
                        tick_us,
                        random.random_range(60..300) * SECOND_US,
                        *cores,
                    );
                }
            }
        }
        let (day, start_us) = (random.random_range(0..days), random.random_range(10..16) * HOUR_US);
        let job = largest.job.filter(|_| seed % 3 != 1);
        for run in 0..12 {
            let label = Label::Backfill { days_back: 20 + run };
            made.add((day, label), job, start_us + run / 6 * 70 * MINUTE_US, HOUR_US, daily_cores / 12.0);
        }
        made
    }

    fn add(&mut self, label: (i64, Label), job: Option<u32>, after_midnight_us: i64, length_us: i64, cores: f64) {
        let start_us = FIRST_MIDNIGHT_US + label.0 * DAY_US + after_midnight_us;
        self.labels.push(label);
        self.tasks.push(Recorded {
            id_rank: self.tasks.len() as u32,
            start_us,
            end_us: start_us + length_us,
            cpu_seconds: cores * (length_us / SECOND_US) as f64,
            priority_weight: 1.0,
            job,
            ..Recorded::default()
        });
    }

    pub fn add_batch_job(&mut self, after_midnight_us: i64, length_us: i64, cores: f64) {
        for day in 0..=self.labels.iter().map(|label| label.0).max().unwrap() {
            self.add((day, Label::Batch { late_us: 0 }), Some(9999), after_midnight_us, length_us, cores);
        }
    }

    /// The tasks and the dependencies. The labels are not among the columns.
    pub fn csv(&self) -> [String; 2] {
        let mut tasks = "task_id,job,run,start_time,end_time,cpu_seconds,max_cores\n".to_owned();
        for (task, (day, label)) in self.tasks.iter().zip(&self.labels) {
            let days_back = if let Label::Backfill { days_back } = label { *days_back } else { 1 };
            let date = chrono::DateTime::from_timestamp_micros(FIRST_MIDNIGHT_US + (day - days_back) * DAY_US).unwrap();
            let run = task.job.filter(|_| self.has_business_dates).map(|_| date.format("%Y%m%d").to_string());
            let (job, run) = (task.job.map(|job| job.to_string()).unwrap_or_default(), run.unwrap_or_default());
            let Recorded { id_rank, start_us, end_us, cpu_seconds, .. } = task;
            let cores = cpu_seconds * SECOND_US as f64 / (end_us - start_us) as f64;
            let width = if self.has_widths { cores.to_string() } else { String::new() };
            writeln!(tasks, "t{id_rank:06},{job},{run},{start_us},{end_us},{cpu_seconds},{width}").unwrap();
        }
        let edges = self.edges.iter().map(|(parent, child)| format!("t{parent:06},t{child:06}\n"));
        [tasks, format!("parent_id,child_id\n{}", edges.collect::<String>())]
    }

    /// The CU that the documented rules ask for, when they are applied to the labels.
    pub fn need(&self, growth: f64) -> f64 {
        let promise = |(task, &(day, label)): (&Recorded, &(i64, Label))| {
            let due_us = match label {
                Label::Backfill { .. } => return None,
                Label::Batch { late_us } => FIRST_MIDNIGHT_US + day * DAY_US + 6 * HOUR_US + late_us,
                Label::HalfHourly => task.start_us + 30 * MINUTE_US,
                Label::AdHoc => task.end_us + (task.end_us - task.start_us + MINUTE_US).min(MAX_DELAY_US),
            };
            let allowance = Allowance { pool: day, weight: task.cpu_seconds, late_share: 0.05 };
            Some(Promise {
                promised_us: due_us,
                due_us,
                day,
                allowance: matches!(label, Label::AdHoc).then_some(allowance),
            })
        };
        let promises: Vec<Option<Promise>> = self.tasks.iter().zip(&self.labels).map(promise).collect();
        let served = |(task, promise): (&Recorded, &Option<Promise>)| Recorded {
            cpu_seconds: promise.map_or(0.0, |_| task.cpu_seconds),
            ..*task
        };
        let records: Vec<Recorded> = self.tasks.iter().zip(&promises).map(served).collect();
        let workload = Workload::new(&records, &self.edges, Assumptions { growth, ..Assumptions::default() });
        let plans = vec![Plan::pooled(1, Policy::Fifo)];
        let supply = Supply { zone: Arc::new(chrono::Utc), total_cu: 1.0, plans, elastic: Vec::new() };
        let go_on = AtomicBool::new(false);
        let deadlines = Deadlines::of(&workload, &|record| promises[record], (MAX_DELAY_US / SECOND_US) as f64, &go_on);
        least_capacity(&deadlines, &supply, 0).unwrap().total_cu.unwrap() as f64
    }
}
