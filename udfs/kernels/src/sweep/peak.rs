//! The peak that one bucket's events make.
//!
//! The events are summed in bins of time, which gives the load between bins. Only the few bins whose starts could lift
//! it past the highest of those loads are then sorted.

use super::events::{Event, Events, ReadSpilled};
use crate::Result;
use crate::fixed::Fixed;

const EVENTS_A_BIN: usize = 8;

/// How far the load is above what the bucket began with.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rise {
    pub tasks: i64,
    pub cores: Fixed,
}

impl Rise {
    fn of(event: &Event) -> Self {
        Self { tasks: 1, cores: Fixed::new(event.cores) }
    }

    fn plus(mut self, starting: Self) -> Self {
        self.tasks += starting.tasks;
        self.cores += starting.cores;
        self
    }

    fn minus(mut self, ending: Self) -> Self {
        self.tasks -= ending.tasks;
        self.cores -= ending.cores;
        self
    }

    /// The two may peak at different instants.
    fn max(self, other: Self) -> Self {
        Self { tasks: self.tasks.max(other.tasks), cores: self.cores.max(other.cores) }
    }
}

#[derive(Clone, Copy, Default)]
struct Bin {
    ends_and_starts: [Rise; 2],
    before: Rise,
    may_peak: bool,
}

/// One bucket's events from every partition. Its buffers serve bucket after bucket.
#[derive(Default)]
pub struct Gathered {
    events: Vec<Event>,
    run: Vec<u8>,
    bins: Vec<Bin>,
}

impl Gathered {
    pub const BYTES_AN_EVENT: usize = 3 * size_of::<Event>() + size_of::<Bin>() / EVENTS_A_BIN;

    pub fn add(&mut self, events: &Events, partition: usize, read: ReadSpilled) -> Result<()> {
        events.gather(partition, read, &mut self.run, &mut self.events)
    }

    pub fn rise_of(&mut self, events: Vec<Event>) -> Rise {
        self.events = events;
        self.take_rise()
    }

    /// The highest.
    pub fn take_rise(&mut self) -> Rise {
        let Self { events, bins, .. } = self;
        let keys = events.iter().map(|event| event.key);
        let (least, last) = keys.fold((i64::MAX, 0), |(least, last), key| (least.min(key), last.max(key)));
        let span = (last - least).max(0);
        let shift = (span / (events.len() / EVENTS_A_BIN + 1) as i64 + 1).ilog2() + 1;
        let bin_of = |event: &Event| ((event.key - least) >> shift) as usize;
        bins.clear();
        bins.resize((span >> shift) as usize + 1, Bin::default());
        for event in events.iter() {
            let sum = &mut bins[bin_of(event)].ends_and_starts[(event.key & 1) as usize];
            *sum = sum.plus(Rise::of(event));
        }

        let (mut level, mut most) = (Rise::default(), Rise::default());
        for bin in bins.iter_mut() {
            let [ends, starts] = bin.ends_and_starts;
            (bin.before, level) = (level, level.minus(ends).plus(starts));
            most = most.max(level);
        }
        bins.iter_mut().for_each(|bin| bin.may_peak = bin.before.plus(bin.ends_and_starts[1]).max(most) != most);

        events.retain(|event| bins[bin_of(event)].may_peak);
        events.sort_unstable_by_key(|event| event.key);
        for own in events.chunk_by(|one, next| bin_of(one) == bin_of(next)) {
            level = bins[bin_of(&own[0])].before;
            for event in own {
                level = if event.key & 1 == 1 { level.plus(Rise::of(event)) } else { level.minus(Rise::of(event)) };
                most = most.max(level);
            }
        }
        events.clear();
        most
    }
}
