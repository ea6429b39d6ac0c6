//! Sums in fixed point, which come out the same in any order and cancel exactly.

use std::ops::{AddAssign, SubAssign};

const FRACTION_BITS: u32 = 62;
const ONE: f64 = (1u64 << FRACTION_BITS) as f64;
const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Of the numbers whose mantissa's last bit is worth one unit here.
const UNIT_EXPONENT: u64 = (f64::MAX_EXP as u32 - 1 + MANTISSA_BITS - FRACTION_BITS) as u64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fixed(pub i128);

impl Fixed {
    /// Rounds towards zero. A direct `as i128` is a slow library call.
    #[inline(always)]
    pub fn new(value: f64) -> Self {
        let bits = value.to_bits();
        // Most are positive, and from a thousandth to 10^16. Their bits only have to be moved.
        let doublings = (bits >> MANTISSA_BITS).wrapping_sub(UNIT_EXPONENT);
        if doublings < 64 {
            let mantissa = bits & ((1 << MANTISSA_BITS) - 1) | 1 << MANTISSA_BITS;
            return Self(i128::from(mantissa) * i128::from(1u64 << doublings));
        }
        let whole = value as i64;
        let fraction = ((value - whole as f64) * ONE) as i64;
        Self((i128::from(whole) << FRACTION_BITS) + i128::from(fraction))
    }

    /// In two halves where it can, for the same reason.
    #[inline]
    pub fn get(self) -> f64 {
        match i64::try_from(self.0 >> FRACTION_BITS) {
            Ok(whole @ 0..) => whole as f64 + (self.0 as i64 & ((1 << FRACTION_BITS) - 1)) as f64 / ONE,
            _ => self.0 as f64 / ONE,
        }
    }
}

impl AddAssign for Fixed {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        #[cold]
        fn saturated(addend: i128) -> i128 {
            if addend < 0 { i128::MIN } else { i128::MAX }
        }
        self.0 = self.0.checked_add(other.0).unwrap_or_else(|| saturated(other.0));
    }
}

impl SubAssign for Fixed {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_sub(other.0);
    }
}
