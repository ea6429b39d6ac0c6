//! The runs of each job. Jobs are numbered from 0.

use rayon::prelude::*;

pub(super) struct ByJob {
    places: Vec<u32>,
    /// Where each job's begin among those, and then their number.
    firsts: Vec<u32>,
}

impl ByJob {
    /// From the job at each place.
    pub fn new(jobs: impl Iterator<Item = Option<u32>> + Clone) -> Self {
        let mut firsts = vec![0; jobs.clone().flatten().max().map_or(1, |last| last as usize + 2)];
        jobs.clone().flatten().for_each(|job| firsts[job as usize + 1] += 1);
        (1..firsts.len()).for_each(|job| firsts[job] += firsts[job - 1]);
        let (mut places, mut next) = (vec![0; firsts[firsts.len() - 1] as usize], firsts.clone());
        for (place, job) in (0..).zip(jobs).filter_map(|(place, job)| Some((place, job? as usize))) {
            places[next[job] as usize] = place;
            next[job] += 1;
        }
        Self { places, firsts }
    }

    /// For each number, the places of that job in order. There may be none.
    pub fn each(&self) -> impl IndexedParallelIterator<Item = &[u32]> {
        self.firsts.par_windows(2).map(|bounds| &self.places[bounds[0] as usize..bounds[1] as usize])
    }

    /// By job, of the values that its places have.
    pub fn medians(&self, value: impl Fn(usize) -> Option<f64> + Sync) -> Vec<Option<f64>> {
        self.each().map(|places| median(places.iter().filter_map(|&place| value(place as usize)).collect())).collect()
    }
}

/// The higher of the middle two, if there are two.
pub(super) fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
