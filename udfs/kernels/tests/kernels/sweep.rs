use capsql_kernels::buckets::{Buckets, Step};
use capsql_kernels::calendar::{DAY_US, HOUR_US, SECOND_US};
use capsql_kernels::sweep::{Group, Order, Profile, Settings, Sweep, Tasks};
use chrono::{Datelike, TimeZone, Weekday};
use chrono_tz::Tz;
use proptest::prelude::*;

use crate::{assert_close, micros, seeded};

const QUARTER_US: i64 = HOUR_US / 4;

/// Days before a clock change, or in a zone that is off the hour.
const SCENES: [(Tz, &str); 5] = [
    (Tz::Europe__Stockholm, "2026-03-27T00:00:00Z"),
    (Tz::Europe__Stockholm, "2026-10-23T00:00:00Z"),
    (Tz::America__Sao_Paulo, "2017-10-13T00:00:00Z"),
    (Tz::Australia__Lord_Howe, "2026-04-02T00:00:00Z"),
    (Tz::Asia__Kathmandu, "2026-01-30T00:00:00Z"),
];

const STEPS: [Step; 7] = [
    Step::Elapsed { us: 2 * QUARTER_US },
    Step::Elapsed { us: HOUR_US },
    Step::Elapsed { us: 8 * HOUR_US },
    Step::Elapsed { us: DAY_US },
    Step::Day,
    Step::Week,
    Step::Month,
];

#[derive(Debug, Clone, Copy)]
struct Task {
    start_us: i64,
    end_us: i64,
    cpu_seconds: f64,
    memory_gb_seconds: f64,
}

/// As one batch of one group.
fn add(sweep: &mut Sweep, settings: &Settings, tasks: &[&Task]) -> capsql_kernels::Result<()> {
    let (start_us, end_us): (Vec<i64>, Vec<i64>) = tasks.iter().map(|task| (task.start_us, task.end_us)).unzip();
    let (cpu, memory): (Vec<f64>, Vec<f64>) =
        tasks.iter().map(|task| (task.cpu_seconds, task.memory_gb_seconds)).unzip();
    let memory_gb_seconds = Some(&memory[..]).filter(|memory| memory.iter().any(|work| *work > 0.0));
    let groups = &vec![0; tasks.len()];
    sweep.add(settings, 1, Tasks { groups, start_us: &start_us, end_us: &end_us, cpu_seconds: &cpu, memory_gb_seconds })
}

/// Finds the buckets' edges by watching a wall clock, a quarter of an hour at a time.
fn edges(zone: Tz, step: Step, origin_us: i64) -> Vec<i64> {
    let date = |us: i64| zone.timestamp_micros(us).unwrap().date_naive();
    let mut edges = Vec::new();
    let mut day_start = None;
    for us in (-33 * 96..40 * 96).map(|quarter| origin_us + quarter * QUARTER_US) {
        let is_new_day = date(us) != date(us - 1);
        if is_new_day {
            day_start = Some(us);
        }
        let is_edge = match step {
            Step::Elapsed { us: length } => day_start.is_some_and(|start| (us - start) % length == 0),
            Step::Day => is_new_day,
            Step::Week => is_new_day && date(us).weekday() == Weekday::Mon,
            Step::Month => is_new_day && date(us).day() == 1,
        };
        if is_edge {
            edges.push(us);
        }
    }
    edges
}

fn end_of(task: &Task) -> i64 {
    if task.end_us == task.start_us { task.end_us + SECOND_US } else { task.end_us }
}

/// Looks at every task for every bucket.
fn brute_force(tasks: &[Task], edges: &[i64], since: Option<i64>, until: Option<i64>) -> Profile {
    let (low, high) = (since.unwrap_or(i64::MIN), until.unwrap_or(i64::MAX));
    let seen: Vec<&Task> = tasks.iter().filter(|task| task.start_us < high && end_of(task) > low).collect();
    let mut profile = Profile::default();
    let from = since.or(seen.iter().map(|task| task.start_us).min());
    let to = until.or(seen.iter().map(|task| end_of(task)).max());
    let Some((from, to)) = from.zip(to) else { return profile };
    for bucket in edges.windows(2).filter(|bucket| bucket[1] > from && bucket[0] < to) {
        let (start, end) = (bucket[0].max(low), bucket[1].min(high));
        let overlap = |task: &Task| (end_of(task).min(end) - task.start_us.max(start)).max(0) as f64;
        let length = |task: &Task| (end_of(task) - task.start_us) as f64;
        let total = |amount: fn(&Task) -> f64| tasks.iter().map(|t| amount(t) * overlap(t) / length(t)).sum::<f64>();
        let starts = || tasks.iter().map(|task| task.start_us).filter(|us| (start..end).contains(us));
        let running = |us: i64| tasks.iter().filter(move |task| task.start_us <= us && us < end_of(task));
        let cores = |us: i64| running(us).map(|task| task.cpu_seconds * 1e6 / length(task)).sum::<f64>();
        profile.bucket_us.push(bucket[0]);
        profile.tasks_started.push(starts().count() as i64);
        profile.tasks_active.push(tasks.iter().filter(|task| overlap(task) > 0.0).count() as i64);
        profile.avg_tasks.push(tasks.iter().map(overlap).sum::<f64>() / (end - start) as f64);
        profile.peak_tasks.push(starts().chain([start]).map(|us| running(us).count()).max().unwrap() as i64);
        profile.core_hours.push(total(|task| task.cpu_seconds) / 3600.0);
        profile.avg_cores.push(total(|task| task.cpu_seconds) * 1e6 / (end - start) as f64);
        profile.peak_cores.push(starts().chain([start]).map(cores).fold(0.0, f64::max));
        profile.gb_hours.push(total(|task| task.memory_gb_seconds) / 3600.0);
    }
    profile
}

/// Every second partition spills after each batch.
fn swept(tasks: &[Task], settings: &Settings, partitions: usize) -> Profile {
    let (mut group, mut files) = (Group::default(), vec![Vec::new(); partitions]);
    for (partition, file) in files.iter_mut().enumerate() {
        let mut sweep = Sweep::default();
        let own: Vec<&Task> = tasks.iter().skip(partition).step_by(partitions).collect();
        for batch in own.chunks(if partitions == 1 { 10 } else { 2 }) {
            add(&mut sweep, settings, batch).unwrap();
            if partition % 2 == 1 {
                sweep.spill(file).unwrap();
            }
        }
        sweep.into_groups().into_iter().for_each(|cells| group.push(partition, cells));
    }
    let read = |partition: usize, offset: u64, buffer: &mut [u8]| {
        buffer.copy_from_slice(&files[partition][offset as usize..][..buffer.len()]);
        Ok(())
    };
    Group::finish_all(vec![group], settings, &read).unwrap().remove(0)
}

/// Often on a bucket's edge, or on another task's.
fn offset_us(days: i64) -> impl Strategy<Value = i64> {
    prop_oneof![Just(0), (0..days * 48).prop_map(|half_hours| half_hours * 2 * QUARTER_US), 0..days * DAY_US]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_sweep_equals_brute_force_at_any_partition_count(
        (zone, origin) in prop::sample::select(&SCENES[..]),
        step in prop::sample::select(&STEPS[..]),
        drawn in prop::collection::vec((offset_us(4), offset_us(2), 0.0..1e6, prop_oneof![Just(0.0), 0.0..1e7]), 0..60),
        since in prop::option::of(offset_us(3)),
        length in prop::option::of(offset_us(3)),
        partitions in 2..9usize,
    ) {
        let origin = micros(origin);
        let tasks: Vec<Task> = drawn.into_iter().map(|(start, length, cpu_seconds, memory_gb_seconds)| {
            Task { start_us: origin + start, end_us: origin + start + length, cpu_seconds, memory_gb_seconds }
        }).collect();
        let until = length.map(|length| origin + since.unwrap_or(0) + length.max(1));
        let since = since.map(|since| origin + since);
        let settings = Settings::new(Buckets::new(&zone, step), since, until, true).unwrap();

        let actual = swept(&tasks, &settings, 1);
        prop_assert_eq!(&actual, &swept(&tasks, &settings, partitions));

        let expected = brute_force(&tasks, &edges(zone, step, origin), since, until);
        let whole = |p: &Profile| [&p.bucket_us, &p.tasks_started, &p.tasks_active, &p.peak_tasks].map(Vec::clone);
        prop_assert_eq!(whole(&actual), whole(&expected));
        let real = |p: Profile| [p.avg_tasks, p.core_hours, p.avg_cores, p.peak_cores, p.gb_hours].concat();
        for (actual, expected) in real(actual).into_iter().zip(real(expected)) {
            assert_close(actual, expected);
        }
    }
}

#[test]
fn over_ten_million_buckets_are_refused() {
    let settings = Settings::new(Buckets::new(&Tz::UTC, Step::Elapsed { us: SECOND_US }), None, None, false).unwrap();
    let start_us = micros("2026-01-01T00:00:00Z");
    let lasting =
        |seconds| Task { start_us, end_us: start_us + seconds * SECOND_US, cpu_seconds: 1.0, memory_gb_seconds: 0.0 };
    assert!(add(&mut Sweep::default(), &settings, &[&lasting(10_000_000)]).is_ok());
    assert!(add(&mut Sweep::default(), &settings, &[&lasting(10_000_001)]).is_err());
}

/// Each partition has some of the tasks in a row, and settles after each batch. None if the guess was wrong.
fn settled(tasks: &[Task], settings: &Settings, partitions: usize) -> Option<(Profile, usize)> {
    let (mut group, mut event_bytes) = (Group::default(), 0);
    for (partition, own) in tasks.chunks(tasks.len().div_ceil(partitions)).enumerate() {
        let (mut sweep, mut order) = (Sweep::default(), Order::default());
        for batch in own.chunks(20) {
            add(&mut sweep, settings, &batch.iter().collect::<Vec<_>>()).unwrap();
            batch.iter().for_each(|task| order.note(&[task.start_us], &[task.end_us]));
            sweep.settle(settings, &mut order);
        }
        event_bytes += sweep.event_bytes();
        sweep.into_groups().into_iter().for_each(|cells| group.push(partition, cells));
    }
    let unspilled = |_: usize, _: u64, _: &mut [u8]| unreachable!();
    (!group.was_settled_too_soon())
        .then(|| (Group::finish_all(vec![group], settings, &unspilled).unwrap().remove(0), event_bytes))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn settling_is_exact_or_known_to_be_wrong_and_frees_most_of_an_ordered_history(
        drawn in prop::collection::vec((0..QUARTER_US, 0.0..1e6), 600),
        strays in prop::collection::vec((0..600usize, offset_us(3), offset_us(1)), 0..3),
        partitions in 1..4usize,
    ) {
        let origin = micros("2026-03-02T00:00:00Z");
        let task = |start_us, end_us, cpu_seconds| Task { start_us, end_us, cpu_seconds, memory_gb_seconds: 0.0 };
        let mut tasks: Vec<Task> = (0..).zip(drawn).map(|(nth, (length, cpu_seconds))| {
            let end_us = origin + nth * QUARTER_US / 2;
            task(end_us - length, end_us, cpu_seconds)
        }).collect();
        for &(place, start, length) in &strays {
            tasks.insert(place, task(origin + start, origin + start + length, 1e9));
        }
        let settings = Settings::new(Buckets::new(&Tz::UTC, STEPS[0]), None, None, true).unwrap();
        match settled(&tasks, &settings, partitions) {
            Some((profile, event_bytes)) => {
                prop_assert_eq!(profile, swept(&tasks, &settings, 1));
                prop_assert!(!strays.is_empty() || event_bytes < tasks.len() * 32 / 4, "{event_bytes}");
            }
            None => prop_assert!(!strays.is_empty()),
        }
    }
}
