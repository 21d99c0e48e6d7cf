//! Bounds on real numbers: interval arithmetic in doubles.
//!
//! Rounding to nearest never reverses an order, so an operation on the ends of its operands bounds what it gives on
//! doubles between them.

use crate::Comparison;

/// Bounds on what a function gives, from those of its arguments.
pub type RealRule = fn(&[RealRange]) -> RealRange;

/// Some finite numbers from `low` to `high`, unless it is [`Self::UNKNOWN`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RealRange {
    /// None is less.
    pub low: f64,
    /// None is greater.
    pub high: f64,
}

impl RealRange {
    /// Any values, which may be infinite, NaN or NULL.
    pub const UNKNOWN: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
    /// No values: where a [`Self::hull`] starts.
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    /// Unknown unless both ends are finite.
    #[inline]
    pub fn new(low: f64, high: f64) -> Self {
        if low.is_finite() && high.is_finite() { Self { low, high } } else { Self::UNKNOWN }
    }

    /// One value.
    #[inline]
    pub fn point(value: f64) -> Self {
        Self::new(value, value)
    }

    /// The value, if there is just one.
    #[inline]
    pub fn only_value(self) -> Option<f64> {
        (self.low == self.high).then_some(self.low)
    }

    /// The least range that holds both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        let low = if other.low < self.low { other.low } else { self.low };
        Self { low, high: if other.high > self.high { other.high } else { self.high } }
    }

    /// With room for the errors of a few roundings.
    #[inline]
    pub fn widened(self) -> Self {
        const SLACK: f64 = 8.0 * f64::EPSILON;
        Self::new(self.low - self.low.abs() * SLACK, self.high + self.high.abs() * SLACK)
    }

    /// The results of a function that never falls as its argument rises.
    #[inline]
    pub fn rising(self, f: impl Fn(f64) -> f64) -> Self {
        if self == Self::UNKNOWN { self } else { Self::new(f(self.low), f(self.high)) }
    }

    /// The results of an operation that is monotonic in each operand.
    #[inline]
    pub(crate) fn corners(self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        if self == Self::UNKNOWN || other == Self::UNKNOWN {
            return Self::UNKNOWN;
        }
        let along = |own: f64| Self::point(f(own, other.low)).hull(Self::point(f(own, other.high)));
        along(self.low).hull(along(self.high))
    }

    pub(crate) fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }

    pub(crate) fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.high.max(-self.low))
    }

    pub(crate) fn has_zero(self) -> bool {
        self.low <= 0.0 && 0.0 <= self.high
    }

    /// The outcome of comparing any of these values with any of `other`, if it is always the same.
    #[inline]
    pub fn compare(self, comparison: Comparison, other: Self) -> Option<bool> {
        if self == Self::UNKNOWN || other == Self::UNKNOWN {
            return None;
        }
        let less = |a: Self, b: Self| if a.high < b.low { Some(true) } else { (a.low >= b.high).then_some(false) };
        let equal = || Some(!less(self, other)? && !less(other, self)?);
        match comparison {
            Comparison::Less => less(self, other),
            Comparison::Greater => less(other, self),
            Comparison::GreaterOrEqual => less(self, other).map(|is_less| !is_less),
            Comparison::LessOrEqual => less(other, self).map(|is_greater| !is_greater),
            Comparison::Equal | Comparison::NotDistinct => equal(),
            Comparison::NotEqual | Comparison::Distinct => equal().map(|is_equal| !is_equal),
        }
    }
}
