use std::collections::{BTreeMap, BTreeSet};

use capsql_kernels::lineage::{Touch, last_writes};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::seeded;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_read_gets_the_last_write_before_it(drawn in vec((0..3u32, 0..6i64, any::<bool>()), 0..30)) {
        let touches: Vec<Touch> = drawn.iter().map(|&(thing, at_us, is_write)| Touch { thing, at_us, is_write }).collect();
        let rank = |place: u32| place * 7 % 31;
        let last_write = |read: &Touch| {
            let writes = (0..).zip(&touches).filter(|(_, it)| it.is_write && it.thing == read.thing && it.at_us <= read.at_us);
            writes.max_by_key(|(place, write)| (write.at_us, rank(*place))).map(|(place, _)| place)
        };
        let reads = (0..).zip(&touches).filter(|(_, touch)| !touch.is_write);
        let expected: Vec<(u32, u32)> = reads.filter_map(|(place, read)| Some((last_write(read)?, place))).collect();
        let mut found: Vec<_> = last_writes(&touches, rank).iter().map(|sight| (sight.write, sight.read)).collect();
        found.sort_by_key(|pair| pair.1);
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn a_task_that_reads_several_tables_of_another_follows_it_once(drawn in vec((0..4u32, 0..4i64, any::<bool>()), 0..40)) {
        let touches: Vec<Touch> = drawn.iter().map(|&(thing, at_us, is_write)| Touch { thing, at_us, is_write }).collect();
        // Two tasks touch at each instant.
        let task = |place: u32| (touches[place as usize].at_us, place % 2);
        let last_writer = |read: &Touch| {
            let writes = (0..).zip(&touches).filter(|(_, it)| it.is_write && it.thing == read.thing && it.at_us <= read.at_us);
            writes.map(|(place, _)| task(place)).max()
        };
        let reads = (0..).zip(&touches).filter(|(_, touch)| !touch.is_write);
        let pairs: BTreeSet<_> = reads.filter_map(|(place, read)| Some((last_writer(read)?, task(place)))).collect();
        let expected: Vec<_> = pairs.into_iter().filter(|(writer, reader)| writer != reader).collect();
        let sights = last_writes(&touches, task);
        let mut found: Vec<_> = sights.iter().map(|sight| (task(sight.write), task(sight.read))).collect();
        found.sort_unstable();
        prop_assert_eq!(&found, &expected);

        let last_write_us: BTreeMap<_, _> = expected.iter().map(|(writer, reader)| (*reader, writer.0)).collect();
        let mut latest: Vec<_> = sights.iter().filter(|sight| sight.is_latest).map(|sight| (task(sight.read), task(sight.write).0)).collect();
        latest.sort_unstable();
        prop_assert_eq!(latest, Vec::from_iter(last_write_us));
    }
}
