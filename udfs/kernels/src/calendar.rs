//! Local days and times of day. Instants are microseconds since the Unix epoch.

use std::ops::Range;

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeDelta, TimeZone};

pub const SECOND_US: i64 = 1_000_000;
pub const HOUR_US: i64 = 3600 * SECOND_US;
pub const DAY_US: i64 = 24 * HOUR_US;

/// In days since 1970.
pub const FIRST_MONDAY: i64 = 4;

/// 1980 to 2100. A time outside is a placeholder or a misread unit, never a real task's.
pub const PLAUSIBLE_US: Range<i64> = 3652 * DAY_US..47482 * DAY_US;

/// The plausible dates as days since 1970, widened to whole weeks and months in any zone.
pub const COVERED_DAYS: Range<i64> = 3610..47525;

/// A time zone, reduced to what the kernels ask of one.
pub trait Zone: std::fmt::Debug + Send + Sync {
    /// The instant of a wall-clock reading. One that repeats means the first; one that the clock
    /// skipped moves forward by the length of the gap.
    fn instant_us(&self, wall_us: i64) -> i64;

    /// The wall-clock reading at an instant.
    fn wall_us(&self, instant_us: i64) -> i64;

    /// The local date at an instant, as days since 1970.
    fn day(&self, instant_us: i64) -> i64 {
        self.wall_us(instant_us).div_euclid(DAY_US)
    }

    /// The instant of a time of day on a date.
    fn at(&self, day: i64, time_of_day_us: i64) -> i64 {
        self.instant_us(day.saturating_mul(DAY_US).saturating_add(time_of_day_us))
    }
}

impl<Z: TimeZone + std::fmt::Debug + Send + Sync> Zone for Z {
    fn instant_us(&self, wall_us: i64) -> i64 {
        let Some(wall) = naive(wall_us) else { return wall_us };
        let offset = match self.offset_from_local_datetime(&wall) {
            LocalResult::Single(offset) | LocalResult::Ambiguous(offset, _) => offset,
            LocalResult::None => self.offset_from_utc_datetime(&(wall - TimeDelta::days(1))),
        };
        wall_us - i64::from(offset.fix().local_minus_utc()) * SECOND_US
    }

    fn wall_us(&self, instant_us: i64) -> i64 {
        let Some(utc) = naive(instant_us) else { return instant_us };
        instant_us + i64::from(self.offset_from_utc_datetime(&utc).fix().local_minus_utc()) * SECOND_US
    }
}

fn naive(us: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(us).map(|time| time.naive_utc())
}

/// A span of each local day. One whose end is not after its start wraps past midnight.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DailyWindow {
    pub start_us: i64,
    pub end_us: i64,
}

impl DailyWindow {
    /// The instants of the window that opens on `day`.
    pub fn on(&self, zone: &(impl Zone + ?Sized), day: i64) -> Range<i64> {
        let start_us = self.start_us % DAY_US;
        let end_day = if self.end_us <= start_us { day + 1 } else { day };
        zone.at(day, start_us)..zone.at(end_day, self.end_us)
    }

    /// The window that holds an instant, if one does.
    pub fn around(&self, zone: &dyn Zone, instant_us: i64) -> Option<Range<i64>> {
        let day = zone.day(instant_us);
        [day, day - 1].into_iter().map(|day| self.on(zone, day)).find(|open| open.contains(&instant_us))
    }

    /// How much of `span` lies in the window, over all days.
    pub fn overlap_us(&self, zone: &(impl Zone + ?Sized), span: Range<i64>) -> i64 {
        // A skipped hour can push the end of a window that wraps past a second midnight.
        (zone.day(span.start) - 2..=zone.day(span.end)).map(|day| shared_us(&self.on(zone, day), &span)).sum()
    }
}

/// A window on the dates around the last span that it was asked of, as the next is likely to lie there too.
#[derive(Debug)]
pub struct NearbyWindows {
    pub window: DailyWindow,
    /// The instants that no window but these holds.
    covered: Range<i64>,
    open: [Range<i64>; 4],
}

impl NearbyWindows {
    pub fn new(window: DailyWindow) -> Self {
        Self { window, covered: 0..0, open: Default::default() }
    }

    /// As [`DailyWindow::overlap_us`].
    #[inline]
    pub fn overlap_us(&mut self, zone: &impl Zone, span: Range<i64>) -> i64 {
        let is_covered = |covered: &Range<i64>| covered.contains(&span.start) && covered.contains(&span.end);
        if !is_covered(&self.covered) {
            if !self.covered.contains(&span.end) {
                self.move_to(zone, zone.day(span.end));
            }
            if !is_covered(&self.covered) {
                return self.window.overlap_us(zone, span);
            }
        }
        self.open.iter().map(|open| shared_us(open, &span)).sum()
    }

    fn move_to(&mut self, zone: &impl Zone, day: i64) {
        self.covered = zone.at(day - 1, 0)..zone.at(day + 1, 0);
        self.open = [day - 3, day - 2, day - 1, day].map(|day| self.window.on(zone, day));
    }
}

#[inline]
fn shared_us(one: &Range<i64>, other: &Range<i64>) -> i64 {
    (one.end.min(other.end) - one.start.max(other.start)).max(0)
}

/// A zone with its offsets looked up once for each day, to convert many times that lie close together.
#[derive(Debug)]
pub struct Tabled<'a> {
    zone: &'a dyn Zone,
    first_day: i64,
    /// By the date in UTC or on the wall. None on the days around a clock change.
    offsets_us: Vec<Option<i64>>,
}

impl<'a> Tabled<'a> {
    /// For these times and those a day or two from them. Any other takes as long as in the zone itself.
    pub fn around(zone: &'a dyn Zone, times_us: &[i64]) -> Self {
        let plausible = times_us.iter().filter(|us| PLAUSIBLE_US.contains(us));
        let (least, most) = plausible.fold((PLAUSIBLE_US.end, 0), |(least, most), &us| (least.min(us), most.max(us)));
        let days = least / DAY_US - 3..most / DAY_US + 6;
        let is_worthwhile = days.end - days.start < times_us.len() as i64;
        let offset_us = |day: i64| zone.wall_us(day * DAY_US) - day * DAY_US;
        let at_midnights: Vec<i64> = if is_worthwhile { days.clone().map(offset_us).collect() } else { Vec::new() };
        // A wall time is less than a day from its instant.
        let steady = |nearby: &[i64]| nearby.iter().all(|offset| *offset == nearby[0]).then_some(nearby[0]);
        Self { zone, first_day: days.start + 1, offsets_us: at_midnights.windows(4).map(steady).collect() }
    }

    #[inline]
    fn offset_us(&self, us: i64) -> Option<i64> {
        *self.offsets_us.get(usize::try_from(us / DAY_US - self.first_day).ok()?)?
    }
}

impl Zone for Tabled<'_> {
    #[inline]
    fn instant_us(&self, wall_us: i64) -> i64 {
        self.offset_us(wall_us).map_or_else(|| self.zone.instant_us(wall_us), |offset_us| wall_us - offset_us)
    }

    #[inline]
    fn wall_us(&self, instant_us: i64) -> i64 {
        self.offset_us(instant_us).map_or_else(|| self.zone.wall_us(instant_us), |offset_us| instant_us + offset_us)
    }
}
