//! A cluster that is simulated instance by instance, and shares no code with the replay. Its jobs have stages.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::warehouse::skewed;

/// From 01:00 to 06:00.
const WINDOW_SECONDS: f64 = 18_000.0;
/// From the end of a job's parents to its submission, and from a stage's being ready to its first request.
const LAG_SECONDS: f64 = 10.0;

#[derive(Clone)]
pub struct Stage {
    /// Places of earlier stages.
    parents: Vec<usize>,
    instances: usize,
    seconds: f64,
}

/// The stages of each job of Alibaba's 2018 trace that has 2 to 20, and at least one of 10 instances.
pub fn shapes(trace: &str) -> Vec<Vec<Stage>> {
    let mut jobs: BTreeMap<&str, Vec<Vec<&str>>> = BTreeMap::new();
    for cells in trace.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        jobs.entry(cells[2]).or_default().push(cells);
    }
    let is_usable = |stages: &Vec<Stage>| (2..=20).contains(&stages.len()) && stages.iter().any(|s| s.instances >= 10);
    jobs.into_values().filter_map(|rows| stages_of(&rows)).filter(is_usable).collect()
}

/// Chains of 2 to 8 stages, whose widths and lengths are log-normal. The first is the widest, as a scan usually is.
pub fn drawn_shapes() -> Vec<Vec<Stage>> {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let mut shape = || {
        let (stages, widest) = (random.random_range(2..=8), 10.0 + 60.0 * skewed(random, 1.2));
        let stage = |place: usize| Stage {
            parents: place.checked_sub(1).into_iter().collect(),
            instances: if place == 0 { widest } else { (widest / 8.0 * skewed(random, 1.5)).clamp(1.0, widest) }
                as usize,
            seconds: 20.0 * skewed(random, 1.0),
        };
        (0..stages).map(stage).collect()
    };
    (0..1000).map(|_| shape()).collect()
}

/// A name such as `J4_2_3` is stage 4, which follows 2 and 3. A recorded duration includes the wait for them.
fn stages_of(rows: &[Vec<&str>]) -> Option<Vec<Stage>> {
    let mut timed = Vec::new();
    for cells in rows {
        let numbers: Vec<u32> = cells[0][1..].split('_').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let [instances, start, end] = [1, 5, 6].map(|column| cells[column].parse::<f64>().ok());
        timed.push((end?, start?, instances?, numbers));
    }
    timed.sort_by(|one, other| one.0.total_cmp(&other.0));
    let stage = |place: usize| {
        let (end, start, instances, numbers) = &timed[place];
        let place_of = |number: &u32| timed[..place].iter().position(|earlier| earlier.3[0] == *number);
        let parents: Vec<usize> = numbers[1..].iter().map(place_of).collect::<Option<_>>()?;
        let ready = parents.iter().map(|&parent| timed[parent].0).fold(*start, f64::max);
        Some(Stage { parents, instances: (*instances as usize).max(1), seconds: (end - ready).max(1.0) })
    };
    (0..timed.len()).map(stage).collect()
}

/// One night's run of a job: for each stage its parents, and how long each instance holds its one core.
type Run = Vec<(Vec<usize>, Vec<f32>)>;

pub struct Batch {
    /// By job.
    pub parents: Vec<Vec<usize>>,
    nights: Vec<Vec<Run>>,
}

/// In seconds from 01:00.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub submit: f64,
    pub end: f64,
    pub cpu_seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    InstanceEnded,
    StageReady,
    Submitted,
}

impl Batch {
    /// The seed also picks the widest stage, how alike a stage's instances are, and the share of the window that the longest
    /// night takes on ample cores.
    pub fn new(shapes: &[Vec<Stage>], seed: u64, layers: usize, width: usize, nights: usize) -> Self {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (most_instances, instance_spread) = ([100, 200, 400][seed as usize % 3], random.random_range(0.0..0.5));
        let (window_share, nightly_spread) = (random.random_range(0.3..0.7), random.random_range(0.05..0.2));
        let mut parents = Vec::new();
        let mut jobs = Vec::new();
        for layer in (0..layers * width).map(|job| job / width) {
            let count = if layer == 0 { 0 } else { random.random_range(1..=3) };
            let mut own: Vec<usize> = (0..count).map(|_| (layer - 1) * width + random.random_range(0..width)).collect();
            own.sort_unstable();
            own.dedup();
            parents.push(own);
            let stages = &shapes[random.random_range(0..shapes.len())];
            let seconds: f64 = stages.iter().map(|stage| stage.seconds).sum();
            jobs.push((stages, 600.0 * skewed(random, 0.5) / seconds));
        }
        let mut run = |&(stages, scale): &(&Vec<Stage>, f64)| {
            let size = scale * skewed(random, nightly_spread);
            let stage = |stage: &Stage| {
                let instance = |_| (stage.seconds * size * (1.0 - instance_spread * random.random::<f64>())) as f32;
                (stage.parents.clone(), (0..stage.instances.min(most_instances)).map(instance).collect())
            };
            stages.iter().map(stage).collect()
        };
        let mut batch = Self { parents, nights: (0..nights).map(|_| jobs.iter().map(&mut run).collect()).collect() };
        let scale = (window_share * WINDOW_SECONDS / batch.last_end(u32::MAX, false)) as f32;
        batch.nights.iter_mut().flatten().flatten().flat_map(|stage| &mut stage.1).for_each(|length| *length *= scale);
        batch
    }

    /// The fewest cores on which every night ends in the window.
    pub fn need(&self, is_fair: bool) -> u32 {
        let (mut too_few, mut enough) = (0, 8192);
        while enough - too_few > 1 {
            let middle = u32::midpoint(too_few, enough);
            if self.last_end(middle, is_fair) <= WINDOW_SECONDS { enough = middle } else { too_few = middle }
        }
        enough
    }

    fn last_end(&self, cores: u32, is_fair: bool) -> f64 {
        self.record(cores, is_fair).iter().flatten().map(|timing| timing.end).fold(0.0, f64::max)
    }

    /// By night and job.
    pub fn record(&self, cores: u32, is_fair: bool) -> Vec<Vec<Timing>> {
        self.nights.iter().map(|runs| self.night(runs, cores, is_fair)).collect()
    }

    /// A free core goes to the job that was submitted first or, if `is_fair`, to the one that holds the fewest.
    fn night(&self, runs: &[Run], mut free_cores: u32, is_fair: bool) -> Vec<Timing> {
        let mut timings = vec![Timing::default(); runs.len()];
        let mut unended: Vec<Vec<usize>> = runs.iter().map(|run| run.iter().map(|s| s.1.len()).collect()).collect();
        let mut waiting: BTreeMap<usize, Vec<(usize, f32)>> = BTreeMap::new();
        let mut held = vec![0u32; runs.len()];
        let event = |at: f64, what: Event, job: usize, stage: usize| Reverse(((at * 1e3) as u64, what, job, stage));
        let roots = (0..runs.len()).filter(|&job| self.parents[job].is_empty());
        let mut events: BinaryHeap<_> = roots.map(|job| event(0.0, Event::Submitted, job, 0)).collect();
        while let Some(Reverse((now_ms, what, job, stage))) = events.pop() {
            let (now, stages) = (now_ms as f64 / 1e3, 0..runs[job].len());
            let after_lag = |what: Event, job: usize, stage: usize| event(now + LAG_SECONDS, what, job, stage);
            match what {
                Event::Submitted => {
                    timings[job].submit = now;
                    let first = stages.filter(|&stage| runs[job][stage].0.is_empty());
                    events.extend(first.map(|stage| after_lag(Event::StageReady, job, stage)));
                }
                Event::StageReady => {
                    let instances = runs[job][stage].1.iter().map(|&seconds| (stage, seconds));
                    waiting.entry(job).or_default().splice(0..0, instances);
                }
                Event::InstanceEnded => {
                    (free_cores, held[job], timings[job].end) = (free_cores + 1, held[job] - 1, now);
                    unended[job][stage] -= 1;
                    let has_ended = |job: &usize| unended[*job].iter().all(|&count| count == 0);
                    if unended[job][stage] == 0 {
                        let is_ready = |parents: &[usize]| {
                            parents.contains(&stage) && parents.iter().all(|&parent| unended[job][parent] == 0)
                        };
                        let next = stages.filter(|&next| is_ready(&runs[job][next].0));
                        events.extend(next.map(|next| after_lag(Event::StageReady, job, next)));
                        let is_due = |parents: &[usize]| parents.contains(&job) && parents.iter().all(has_ended);
                        let children = (0..runs.len()).filter(|&child| is_due(&self.parents[child]));
                        events.extend(children.map(|child| after_lag(Event::Submitted, child, 0)));
                    }
                }
            }
            if events.peek().is_some_and(|next| next.0.0 == now_ms) {
                continue;
            }
            while free_cores > 0
                && let Some(job) = waiting
                    .keys()
                    .copied()
                    .min_by_key(|&job| (held[job] * u32::from(is_fair), timings[job].submit as u64))
                && let Some((stage, seconds)) = waiting.get_mut(&job).and_then(Vec::pop)
            {
                if waiting[&job].is_empty() {
                    waiting.remove(&job);
                }
                (free_cores, held[job]) = (free_cores - 1, held[job] + 1);
                timings[job].cpu_seconds += f64::from(seconds);
                events.push(event(now + f64::from(seconds), Event::InstanceEnded, job, stage));
            }
        }
        timings
    }
}
