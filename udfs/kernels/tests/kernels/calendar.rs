use capsql_kernels::buckets::{Buckets, Step};
use capsql_kernels::calendar::{DAY_US, DailyWindow, HOUR_US, NearbyWindows, PLAUSIBLE_US, Tabled, Zone};
use chrono_tz::{America, Europe, Pacific};
use proptest::prelude::*;

use crate::{micros, seeded};

#[test]
fn a_repeated_time_is_the_first_and_a_skipped_one_moves_forward() {
    let zone = Europe::Stockholm;
    assert_eq!(zone.instant_us(micros("2026-10-25T02:30:00Z")), micros("2026-10-25T02:30:00+02:00"));
    assert_eq!(zone.instant_us(micros("2026-03-29T02:30:00Z")), micros("2026-03-29T03:30:00+02:00"));
}

#[test]
fn a_day_without_a_midnight_starts_at_its_first_instant() {
    let day = Buckets::new(&America::Sao_Paulo, Step::Day).at(micros("2017-10-15T12:00:00-02:00"));
    assert_eq!(day.start_us, micros("2017-10-15T01:00:00-02:00"));
    assert_eq!(day.end_us - day.start_us, 23 * HOUR_US);
}

#[test]
fn a_date_that_never_happened_has_no_bucket() {
    let days = Buckets::new(&Pacific::Apia, Step::Day);
    let before = days.at(micros("2011-12-29T12:00:00-10:00"));
    let after = days.at(micros("2011-12-31T12:00:00+14:00"));
    assert_eq!((after.number, after.start_us), (before.number + 1, before.end_us));
}

#[test]
fn every_step_covers_all_plausible_time() {
    assert_eq!(PLAUSIBLE_US, micros("1980-01-01T00:00:00Z")..micros("2100-01-01T00:00:00Z"));
    for step in [Step::Elapsed { us: 1 }, Step::Day, Step::Week, Step::Month] {
        for zone in [Pacific::Kiritimati, Pacific::Pago_Pago] {
            let buckets = Buckets::new(&zone, step);
            for instant in [PLAUSIBLE_US.start, PLAUSIBLE_US.end + HOUR_US] {
                let bucket = buckets.at(instant);
                assert!((bucket.start_us..bucket.end_us).contains(&instant));
            }
        }
    }
}

#[test]
fn a_table_of_offsets_agrees_with_its_zone() {
    // Clock changes of an hour, of half an hour, at midnight, and of a whole day.
    for zone in [Europe::Stockholm, chrono_tz::Australia::Lord_Howe, America::Sao_Paulo, Pacific::Apia] {
        let first_us = micros("2011-09-01T00:00:00Z");
        let times: Vec<i64> = (0..250 * 72).map(|step| first_us + step * HOUR_US / 3).collect();
        let tabled = Tabled::around(&zone, &times[720..times.len() - 720]);
        for us in times.into_iter().chain([i64::MIN, -1, i64::MAX]) {
            assert_eq!((tabled.instant_us(us), tabled.wall_us(us)), (zone.instant_us(us), zone.wall_us(us)));
        }
    }
}

#[test]
fn a_window_that_ends_in_a_skipped_hour_reaches_into_the_next_date() {
    // The clock jumps from 23:00 to midnight, so 23:30 is 00:30 and 23:45 is 00:45.
    let window = DailyWindow { start_us: 95 * HOUR_US / 4, end_us: 94 * HOUR_US / 4 };
    let span = micros("2026-03-29T00:00:00-01:00")..micros("2026-03-29T01:00:00-01:00");
    assert_eq!(window.overlap_us(&America::Nuuk, span), 3 * HOUR_US / 4);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn nearby_windows_give_the_plain_overlaps_across_clock_changes(
        // Havana changes its clocks at midnight, and Nuuk skips the hour before it.
        (zone, origin) in prop::sample::select(&[
            (chrono_tz::America::Havana, "2026-03-05T00:00:00Z"),
            (chrono_tz::America::Havana, "2026-10-29T00:00:00Z"),
            (chrono_tz::Europe::Berlin, "2026-10-22T00:00:00Z"),
            (chrono_tz::America::Nuuk, "2026-03-26T00:00:00Z"),
        ][..]),
        (start, end) in prop_oneof![(0..96i64, 0..=96i64), (91..96i64, 91..=96i64)],
        spans in prop::collection::vec((0..300i64, -4..120i64), 40),
    ) {
        let window = DailyWindow { start_us: start * HOUR_US / 4, end_us: end * HOUR_US / 4 };
        let mut nearby = NearbyWindows::new(window);
        for (from, length) in spans {
            let span = micros(origin) + from * HOUR_US / 2..micros(origin) + (from + length) * HOUR_US / 2;
            prop_assert_eq!(nearby.overlap_us(&zone, span.clone()), window.overlap_us(&zone, span));
        }
    }

    #[test]
    fn window_overlap_equals_a_count_of_hours(start in 0..24i64, end in 0..=24i64, from in 0..48i64, hours in 0..100i64) {
        let zone = chrono_tz::Asia::Kolkata;
        let origin = micros("2026-03-01T00:00:00+05:30");
        let inside = |hour: i64| if start < end { (start..end).contains(&hour) } else { hour >= start || hour < end };
        let expected = (from..from + hours).filter(|hour| inside(hour % 24)).count() as i64;
        let window = DailyWindow { start_us: start * HOUR_US, end_us: end * HOUR_US };
        let from_us = origin + from * HOUR_US;
        prop_assert_eq!(window.overlap_us(&zone, from_us..from_us + hours * HOUR_US), expected * HOUR_US);
        let around = window.around(&zone, from_us);
        prop_assert_eq!(around.is_some(), inside(from % 24));
        if let Some(open) = around {
            prop_assert_eq!((open.end - origin) % DAY_US, end % 24 * HOUR_US);
        }
    }
}
