//! Items grouped by a number, such as the runs of each job or the edges of each task. It takes no comparisons, unlike a sort.

use rayon::prelude::*;

use crate::statistics::high_median;

#[derive(Debug, Clone)]
pub struct Grouped<T> {
    /// In order of number, and otherwise as they were given.
    pub items: Vec<T>,
    /// Where each number's begin among those, and then their count.
    firsts: Vec<u32>,
}

impl<T: Copy + Default + Sync> Grouped<T> {
    /// The items' numbers are below `numbers`.
    pub fn new(numbers: usize, numbered: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        // Each entry is one place late until its items are in, and has then moved on to where the next number's begin.
        let mut firsts = vec![0; numbers + 2];
        numbered.clone().for_each(|(number, _)| firsts[number as usize + 2] += 1);
        (1..firsts.len()).for_each(|number| firsts[number] += firsts[number - 1]);
        let mut items = vec![T::default(); firsts.pop().unwrap_or_default() as usize];
        for (number, item) in numbered {
            let next = &mut firsts[number as usize + 1];
            (items[*next as usize], *next) = (item, *next + 1);
        }
        Self { items, firsts }
    }

    /// Where a number's items begin and end.
    pub fn bounds(&self, number: usize) -> [u32; 2] {
        [self.firsts[number], self.firsts[number + 1]]
    }

    pub fn within(&self, [first, end]: [u32; 2]) -> &[T] {
        &self.items[first as usize..end as usize]
    }

    pub fn of(&self, number: usize) -> &[T] {
        self.within(self.bounds(number))
    }

    /// The items of each number in turn. There may be none.
    pub fn each(&self) -> impl IndexedParallelIterator<Item = &[T]> {
        (0..self.firsts.len() - 1).into_par_iter().map(|number| self.of(number))
    }
}

impl Grouped<u32> {
    /// The places that have each number.
    pub fn places(numbers: impl Iterator<Item = Option<u32>> + Clone) -> Self {
        let count = numbers.clone().flatten().max().map_or(0, |last| last as usize + 1);
        Self::new(count, numbers.zip(0..).filter_map(|(number, place)| Some((number?, place))))
    }

    /// By number, of the values that its places have.
    pub fn medians(&self, value: impl Fn(usize) -> Option<f64> + Sync) -> Vec<Option<f64>> {
        let values = |places: &[u32]| places.iter().filter_map(|&place| value(place as usize)).collect();
        self.each().map(|places| high_median(values(places))).collect()
    }
}
