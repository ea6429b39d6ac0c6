use std::sync::atomic::AtomicBool;

use capsql_kernels::autoscaler::{Autoscaler, Metered, Rules};
use capsql_kernels::calendar::SECOND_US;
use capsql_kernels::replay::{Assumptions, Policy, Recorded, Workload, replay};
use proptest::prelude::*;

use crate::{pool, seeded};

const SECONDS: usize = 700;

/// The level in each second, from the CU that are used in each.
fn second_by_second(used_cu: &[f64], rules: Rules) -> Vec<f64> {
    let (mut level, mut held_until, mut levels) = (0.0, 0, Vec::new());
    for (period, seconds) in (0..).zip(used_cu.chunks((rules.period_us / SECOND_US) as usize)) {
        let wanted = (seconds.iter().copied().fold(0.0, f64::max) / rules.step_cu).ceil() * rules.step_cu;
        if wanted > level {
            (level, held_until) = (wanted, period + rules.hold_periods);
        } else if period >= held_until {
            level = wanted;
        }
        levels.extend(seconds.iter().map(|_| level));
    }
    levels
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_bill_of_a_replay_equals_a_plain_model(
        jobs in prop::collection::vec((0..400usize, 1..90usize, 1..200u32), 1..14),
        (period_seconds, hold_periods) in prop_oneof![Just((1, 60)), Just((1, 0)), Just((50, 0)), Just((7, 3))],
        step_cu in prop_oneof![Just(1.0), Just(50.0)],
    ) {
        let rules = Rules { step_cu, period_us: period_seconds * SECOND_US, hold_periods };
        let (mut used_cu, mut records) = (vec![0.0; SECONDS], Vec::new());
        for (id_rank, &(start, seconds, cores)) in (0..).zip(&jobs) {
            used_cu[start..start + seconds].iter_mut().for_each(|cu| *cu += f64::from(cores));
            let [start_us, end_us] = [start, start + seconds].map(|second| second as i64 * SECOND_US);
            let cpu_seconds = f64::from(cores) * seconds as f64;
            records.push(Recorded { id_rank, start_us, end_us, cpu_seconds, ..Recorded::default() });
        }
        let workload = Workload::new(&records, &[], Assumptions::default());
        let mut meter = Metered { workload: &workload, autoscaler: Autoscaler::new(rules) };
        replay(&workload, &pool(1e6, Policy::Fair), &AtomicBool::new(false), &mut meter).unwrap();
        let changes = meter.autoscaler.levels();
        let level_at = |second: i64| changes.iter().rfind(|change| change.0 <= second * SECOND_US).map_or(0.0, |change| change.1);
        prop_assert_eq!((0..SECONDS as i64).map(level_at).collect::<Vec<_>>(), second_by_second(&used_cu, rules));
        prop_assert!(changes.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1 != pair[1].1));
    }
}
