//! Cores and memory. A CU has one of each, so tasks that need them in different proportions can share it.

use std::ops::{Add, AddAssign, Mul, SubAssign};

use crate::fixed::Fixed;

/// The cores and the memory, each in CU.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Resources(pub [f64; 2]);

impl Resources {
    /// What a task uses of each CU that it gets, given its memory over its cores. Without that, it uses all of it.
    pub fn of_one_cu(memory_ratio: Option<f64>) -> Self {
        let ratio = memory_ratio.filter(|ratio| *ratio >= 0.0).unwrap_or(1.0);
        Self([ratio.recip().min(1.0), ratio.min(1.0)])
    }

    /// The CU that hold both.
    pub fn cu(self) -> f64 {
        if self.0[0] > self.0[1] { self.0[0] } else { self.0[1] }
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self([self.0[0].max(other.0[0]), self.0[1].max(other.0[1])])
    }

    /// How many times `more` fits in `cu` beside these.
    pub(super) fn room_for(self, more: Self, cu: f64) -> f64 {
        let used = self.0.into_iter().zip(more.0).filter(|(_, more)| *more > 0.0);
        used.map(|(taken, more)| (cu - taken) / more).fold(f64::INFINITY, f64::min)
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }
}

impl Mul<f64> for Resources {
    type Output = Self;

    fn mul(self, times: f64) -> Self {
        Self(self.0.map(|amount| amount * times))
    }
}

/// A sum that is exactly 0 again once all that was added has been taken away. `MAX_CEILING` keeps it in range.
#[derive(Debug, Clone, Default)]
pub(super) struct Tally([Fixed; 2]);

impl Tally {
    pub fn get(&self) -> Resources {
        Resources([self.0[0].get(), self.0[1].get()])
    }

    pub fn add(&mut self, more: &Self) {
        self.0.iter_mut().zip(more.0).for_each(|(sum, amount)| *sum += amount);
    }
}

impl AddAssign<Resources> for Tally {
    #[inline]
    fn add_assign(&mut self, more: Resources) {
        self.0.iter_mut().zip(more.0).for_each(|(sum, amount)| sum.0 = sum.0.wrapping_add(Fixed::new(amount).0));
    }
}

impl SubAssign<Resources> for Tally {
    #[inline]
    fn sub_assign(&mut self, less: Resources) {
        self.0.iter_mut().zip(less.0).for_each(|(sum, amount)| sum.0 = sum.0.wrapping_sub(Fixed::new(amount).0));
    }
}
