use std::sync::atomic::AtomicBool;

use capsql_kernels::calendar::{HOUR_US, SECOND_US};
use capsql_kernels::replay::{
    Assumptions, Policy, Recorded, Workload, excess, full_cluster_cu, least_fitting_cu, replay,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::warehouse::{FIRST_MIDNIGHT_US, warehouse};
use crate::{pool, seeded};

const HOURS: usize = 8;

/// The most by which the work that lies wholly within some set of hours exceeds their CU. By the theorem of the
/// largest flow and the least cut, that is the work that no schedule can do.
fn undone_cu_hours(tasks: &[(usize, usize, u32)], total_cu: f64) -> f64 {
    let overload = |hours: u32| {
        let within =
            tasks.iter().filter(|(start, length, _)| (*start..start + length).all(|hour| hours >> hour & 1 == 1));
        let work: f64 = within.map(|(_, length, cores)| *length as f64 * f64::from(*cores)).sum();
        work - total_cu * f64::from(hours.count_ones())
    };
    (0..1 << HOURS).map(overload).fold(0.0, f64::max)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_work_that_cannot_have_run_is_that_of_the_plain_model(
        tasks in vec((0..HOURS - 2, 1..4usize, 1..20u32), 1..9),
        total_cu in 1..30u32,
    ) {
        let record = |(id_rank, &(start, length, cores)): (u32, &(usize, usize, u32))| Recorded {
            id_rank,
            start_us: FIRST_MIDNIGHT_US + start as i64 * HOUR_US,
            end_us: FIRST_MIDNIGHT_US + (start + length) as i64 * HOUR_US,
            cpu_seconds: f64::from(cores) * length as f64 * 3600.0,
            ..Recorded::default()
        };
        let workload = Workload::new(&(0..).zip(&tasks).map(record).collect::<Vec<_>>(), &[], Assumptions::default());
        let (total_cu, work) = (f64::from(total_cu), undone_cu_hours(&tasks, 0.0));
        let share = excess(&workload, &pool(total_cu, Policy::Fifo)).share;
        prop_assert!((share - undone_cu_hours(&tasks, total_cu) / work).abs() < 2e-3, "{share}");
        let least_cu = least_fitting_cu(&workload);
        prop_assert!(undone_cu_hours(&tasks, least_cu * 1.02) == 0.0 && undone_cu_hours(&tasks, least_cu * 0.99) > 0.0);
    }
}

#[test]
fn a_full_cluster_is_found_and_a_roomy_one_is_not() {
    for seed in 0..6 {
        let made = warehouse(seed, 7, 1);
        let workload = Workload::new(&made.tasks, &made.edges, Assumptions::default());
        assert_eq!(full_cluster_cu(&workload), None, "seed {seed}");
        let total_cu = (made.tasks.iter().map(|task| task.cpu_seconds).sum::<f64>() / (7.0 * 5.0 * 3600.0)).round();
        for policy in [Policy::Fifo, Policy::Fair] {
            let replayed = replay(&workload, &pool(total_cu, policy), &AtomicBool::new(false), &mut ()).unwrap();
            let whole_second = |at: f64| workload.instant_us(at) / SECOND_US * SECOND_US;
            let recorded = workload.tasks.iter().enumerate().map(|(place, task)| Recorded {
                start_us: whole_second(replayed.start[place]),
                end_us: whole_second(replayed.end[place]),
                ..made.tasks[task.record as usize]
            });
            let found = full_cluster_cu(&Workload::new(&recorded.collect::<Vec<_>>(), &[], Assumptions::default()));
            assert!(
                found.is_some_and(|cu| (0.96..1.005).contains(&(cu / total_cu))),
                "seed {seed}: {found:?}, not {total_cu}"
            );
        }
    }
}
