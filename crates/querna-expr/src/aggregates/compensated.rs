//! Sums of floats that carry their rounding errors along, by Neumaier's method.

use bytemuck::{Pod, Zeroable};

use super::moments::bind;
use super::{Entry, Fold};
use crate::function::define;

pub(super) const ENTRIES: &[Entry] = &[
    define("fsum kahan_sum sumkahan", "number", "The total as a DOUBLE, with less rounding than `sum`.", |call| {
        bind(call, Compensated::total)
    }),
    define("favg", "number", "Likewise, the mean.", |call| bind(call, |of: Compensated| Some(of.total()? / of.count))),
];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Compensated {
    count: f64,
    sum: f64,
    error: f64,
}

impl Compensated {
    fn total(self) -> Option<f64> {
        (self.count > 0.0).then_some(if self.sum.is_finite() { self.sum + self.error } else { self.sum })
    }
}

impl Fold<1> for Compensated {
    type Value = f64;
    const NAME: &str = "compensated sum";
    const EMPTY: Self = Self { count: 0.0, sum: 0.0, error: 0.0 };

    fn of_row([value]: [f64; 1], weight: u64) -> Self {
        let (count, sum) = (weight as f64, value * weight as f64);
        Self { count, sum, error: if weight == 1 { 0.0 } else { value.mul_add(count, -sum) } }
    }

    fn merge(&mut self, other: &Self) {
        let (large, small) =
            if self.sum.abs() >= other.sum.abs() { (self.sum, other.sum) } else { (other.sum, self.sum) };
        let sum = large + small;
        *self = Self { count: self.count + other.count, sum, error: self.error + other.error + (large - sum + small) };
    }
}
