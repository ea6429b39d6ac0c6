use std::collections::BTreeMap;
use std::io;

use capsql_kernels::bloom::BloomFilter;
use capsql_kernels::hashes::{Gathering, TAGS};
use proptest::prelude::*;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::seeded;

/// Often equal, at the ends of the range, or alike in their leading bits.
fn hash() -> impl Strategy<Value = u64> {
    prop_oneof![any::<u64>(), 0..70u64, u64::MAX - 3.., (0..40u64).prop_map(|high| high << 58)]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_set_holds_what_was_added_often_enough_whether_or_not_it_spilled(
        batches in prop::collection::vec((prop::collection::vec((hash(), 0..3 * TAGS), 0..80), any::<bool>()), 0..5),
        times in 1..4usize,
    ) {
        let (mut gathering, mut counts) = (Gathering::default(), BTreeMap::<u64, usize>::new());
        for (hashes, spills) in &batches {
            gathering.add(hashes.iter().copied());
            hashes.iter().for_each(|(hash, _)| *counts.entry(*hash).or_default() += 1);
            if *spills {
                gathering.bins.spill(tempfile::tempfile).unwrap();
                prop_assert_eq!(gathering.bins.held_bytes(), 0);
            }
        }
        let (set, tags) = gathering.into_set(times, |_| io::Result::Ok(())).unwrap();
        let mut expected = vec![false; TAGS];
        for (hash, tag) in batches.iter().flat_map(|(hashes, _)| hashes) {
            expected[tag % TAGS] |= counts[hash] >= times;
        }
        prop_assert_eq!(tags, expected);
        let often: Vec<u64> = counts.keys().copied().filter(|hash| counts[hash] >= times).collect();
        prop_assert!(!set.may_hold(&often).contains(&false));
        prop_assert_eq!(set.words, BloomFilter::of(often.len(), often.into_iter()).words);
    }
}

#[test]
fn a_bloom_filter_holds_about_one_in_a_thousand_other_hashes() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (count, most_others) in [(0, 0), (10, 0), (50_000, 150)] {
        let filter = BloomFilter::of(count, (0..count).map(|_| random.next_u64()));
        let asked: Vec<u64> = (0..100_000).map(|_| random.next_u64()).collect();
        let others = filter.may_hold(&asked).into_iter().filter(|is_held| *is_held).count();
        assert!(others <= most_others, "{others} beside {count}");
    }
}
