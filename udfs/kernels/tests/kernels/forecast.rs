use capsql_kernels::forecast::{Point, Predicted, SpecialDays, forecast};
use chrono::{Datelike, NaiveDate};
use proptest::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::seeded;
use crate::warehouse::skewed;

/// 2 March 2026.
const TODAY: i64 = 20_514;
const WEEK: [f64; 7] = [1.0, 1.1, 0.5, 0.4, 1.2, 1.1, 1.0];

fn predict(days: i64, ahead: i64, mut value: impl FnMut(i64) -> Option<f64>) -> Vec<Predicted> {
    let points: Vec<Point> =
        (TODAY - days..TODAY).filter_map(|day| Some(Point { day: day as f64, value: value(day)? })).collect();
    forecast(&points, TODAY..=TODAY + ahead - 1, &SpecialDays::new()).days
}

fn worst_error(predicted: &[Predicted], truth: impl Fn(i64) -> f64) -> f64 {
    (TODAY..).zip(predicted).map(|(day, it)| (it.expected / truth(day) - 1.0).abs()).fold(0.0, f64::max)
}

fn is_month_end(day: i64) -> bool {
    NaiveDate::from_epoch_days(day as i32 + 1).unwrap().day() == 1
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_clean_series_is_carried_on(slope in -0.5..2.0f64, month_end in 1.0..3.0f64, days in 100..400i64) {
        let truth = |day: i64| {
            (1000.0 + slope * (day - TODAY) as f64) * WEEK[day as usize % 7] * if is_month_end(day) { month_end } else { 1.0 }
        };
        let error = worst_error(&predict(days, 90, |day| Some(truth(day))), truth);
        prop_assert!(error < 0.025, "{error}");
    }

    #[test]
    fn any_series_gets_an_ordered_band(values in prop::collection::vec(prop::option::of(prop_oneof![Just(0.0), -5.0..100.0f64]), 1..80)) {
        let points = (TODAY - 80..).zip(&values).filter_map(|(day, value)| Some(Point { day: day as f64, value: (*value)? }));
        let points: Vec<Point> = points.collect();
        prop_assume!(!points.is_empty());
        let least = if points.iter().any(|point| point.value < 0.0) { f64::MIN } else { 0.0 };
        for day in forecast(&points, TODAY..=TODAY + 60, &SpecialDays::new()).days {
            prop_assert!(least <= day.low && day.low <= day.expected && day.expected <= day.high && day.high.is_finite(), "{day:?}");
        }
    }
}

#[test]
fn the_band_holds_about_four_days_in_five() {
    let (mut inside, mut all) = (0, 0);
    for seed in 0..40 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut value = |day: i64| (500.0 + (day - TODAY) as f64) * WEEK[day as usize % 7] * skewed(random, 0.08);
        for (day, predicted) in (TODAY..).zip(predict(120, 30, |day| Some(value(day)))) {
            (inside, all) = (inside + usize::from((predicted.low..=predicted.high).contains(&value(day))), all + 1);
        }
    }
    assert!((0.72..0.9).contains(&(inside as f64 / all as f64)), "{inside} of {all}");
}

#[test]
fn steady_compound_growth_is_not_taken_for_a_line() {
    let truth = |day: i64| 100.0 * 1.1f64.powf((day - TODAY) as f64 / 30.0);
    assert!(worst_error(&predict(180, 180, |day| Some(truth(day))), truth) < 0.01);
}

/// Spikes can fall so that they hide the step, which happens in well under one history of a hundred.
#[test]
fn gaps_spikes_and_a_step_seldom_bend_it() {
    let is_bent = |seed: &u64| {
        let random = &mut ChaCha8Rng::seed_from_u64(*seed);
        let (step, step_day) = ([-300.0, 500.0][*seed as usize % 2], TODAY - random.random_range(14..150));
        let truth = |day: i64| {
            (1000.0 + (day - TODAY) as f64 + if day >= step_day { step } else { 0.0 }) * WEEK[day as usize % 7]
        };
        let recorded = |day: i64| match random.random_range(0..30) {
            0..=2 => None,
            3 => Some(5.0 * truth(day)),
            _ => Some(truth(day) * skewed(random, 0.02)),
        };
        worst_error(&predict(180, 60, recorded), truth) > 0.08
    };
    assert!((0..300).filter(is_bent).count() <= 3);
}

#[test]
fn growth_that_began_lately_is_carried_on() {
    let truth = |day: i64| 200.0 + 4.0 * (day - (TODAY - 60)).max(0) as f64;
    assert!(worst_error(&predict(200, 90, |day| Some(truth(day))), truth) < 0.02);
}

#[test]
fn month_ends_are_found_among_zeros_and_beside_a_negative_value() {
    for (usual, stray) in [(0.0, 0.0), (100.0, -1.0)] {
        let value = |day: i64| {
            if is_month_end(day) {
                300.0
            } else if day == TODAY - 50 {
                stray
            } else {
                usual
            }
        };
        for (day, predicted) in (TODAY..).zip(predict(200, 40, |day| Some(value(day)))) {
            assert!((predicted.expected - value(day)).abs() < 1.0, "{predicted:?}");
        }
    }
}

#[test]
fn the_band_covers_a_step_that_is_too_new_to_trust() {
    let last = predict(100, 10, |day| Some(if day < TODAY - 4 { 100.0 } else { 200.0 }))[9];
    assert!(last.low <= 100.0 && last.high >= 200.0, "{last:?}");
}
