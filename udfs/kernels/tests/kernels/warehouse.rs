//! Seeded warehouses on ample CU, of several builds. The accuracy benchmark uses them too.

use capsql_kernels::calendar::{DAY_US, HOUR_US, SECOND_US};
use capsql_kernels::replay::Recorded;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// 2 March 2026, at midnight UTC.
pub const FIRST_MIDNIGHT_US: i64 = 20_514 * DAY_US;

pub struct Warehouse {
    pub tasks: Vec<Recorded>,
    pub edges: Vec<(u32, u32)>,
}

struct Job {
    parents: Vec<usize>,
    /// After midnight. A job that only follows its parents has none.
    scheduled_seconds: f64,
    cores: f64,
    seconds: f64,
}

/// A factor that is roughly log-normal, with a median of 1.
pub fn skewed(random: &mut ChaCha8Rng, spread: f64) -> f64 {
    (((0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0) * spread).exp()
}

/// Whether a heavier night gives a job more cores, and not more time.
pub fn do_cores_vary(seed: u64) -> bool {
    seed % 5 < 2
}

/// The seed also picks the build: how many jobs and layers, how wide the jobs are, whether the first layer
/// starts at once or over an hour or two, whether later layers have schedules, and what varies from night to night.
pub fn warehouse(seed: u64, days: i64, scale: usize) -> Warehouse {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let (layers, width) = (random.random_range(3..=6), random.random_range(20..=90) * scale);
    let root_spread_seconds = [0.0, 1800.0, 3600.0, 7200.0][seed as usize % 4];
    let (has_schedules, do_cores_vary) = (seed % 3 == 2, do_cores_vary(seed));
    let (size_spread, nightly_spread) = (random.random_range(0.6..1.2), random.random_range(0.05..0.25));
    let longest_seconds = (15_000.0 - root_spread_seconds) / layers as f64 / 1.6;
    let mut jobs: Vec<Job> = Vec::new();
    for place in 0..layers * width {
        let layer = place / width;
        let parents = (0..if layer == 0 { 0 } else { random.random_range(1..=3) })
            .map(|_| (layer - 1) * width + random.random_range(0..width))
            .collect();
        let scheduled_seconds = match layer {
            0 => 3600.0 + (random.random::<f64>() * root_spread_seconds / 60.0).floor() * 60.0,
            _ if has_schedules && random.random_bool(0.5) => {
                3600.0 + (layer as f64 + random.random::<f64>()) * 11_000.0 / layers as f64
            }
            _ => 0.0,
        };
        let seconds = (longest_seconds / 4.0 * skewed(random, 0.7)).clamp(20.0, longest_seconds);
        jobs.push(Job { parents, scheduled_seconds, cores: (10.0 * skewed(random, size_spread)).min(150.0), seconds });
    }

    let mut made = Warehouse { tasks: Vec::new(), edges: Vec::new() };
    for midnight_us in (0..days).map(|day| FIRST_MIDNIGHT_US + day * DAY_US) {
        let (first, volume) = (made.tasks.len(), skewed(random, 0.06));
        for (number, job) in (0..).zip(&jobs) {
            let inputs_us = job
                .parents
                .iter()
                .map(|parent| made.tasks[first + parent].end_us + random.random_range(1..20) * SECOND_US)
                .max();
            let start_us = inputs_us.unwrap_or(0).max(midnight_us + job.scheduled_seconds as i64 * SECOND_US);
            let size = volume * skewed(random, nightly_spread);
            let (cores, seconds) = if do_cores_vary {
                (job.cores * size, job.seconds * skewed(random, 0.05))
            } else {
                (job.cores, job.seconds * size)
            };
            let child = made.tasks.len() as u32;
            made.edges.extend(job.parents.iter().map(|parent| ((first + parent) as u32, child)));
            made.push(start_us, seconds, cores, Some(number));
        }
        for _ in 0..width * 2 {
            let start_us = midnight_us + 9 * HOUR_US + random.random_range(0..36_000) * SECOND_US;
            made.push(start_us, (150.0 * skewed(random, 0.9)).min(2400.0), (6.0 * skewed(random, 0.9)).min(60.0), None);
        }
    }
    made
}

impl Warehouse {
    fn push(&mut self, start_us: i64, seconds: f64, cores: f64, job: Option<u32>) {
        let (end_us, id_rank) = (start_us + seconds.ceil() as i64 * SECOND_US, self.tasks.len() as u32);
        self.tasks.push(Recorded {
            id_rank,
            start_us,
            end_us,
            cpu_seconds: cores * seconds.ceil(),
            priority_weight: 1.0,
            job,
            ..Recorded::default()
        });
    }
}
