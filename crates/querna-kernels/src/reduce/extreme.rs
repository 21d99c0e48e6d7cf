//! The least and the greatest value, and where they are.

use std::hint::select_unpredictable;

use arrow::datatypes::{ArrowPrimitiveType, DataType, UInt64Type};
use bytemuck::Pod;

use super::Reduction;
use super::segment::{Reduced, Segment, Validity};
use crate::simd::{Isa, dispatch};

/// The least value, in the array's own type. NaN is above infinity.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greatest value, in the array's own type. NaN is above infinity.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// The first position of the least value, counted from the start of the array. `-0.0` ties with `0.0`.
#[derive(Clone, Copy, Debug)]
pub struct ArgMin;

/// The first position of the greatest value, counted from the start of the array. `-0.0` ties with `0.0`.
#[derive(Clone, Copy, Debug)]
pub struct ArgMax;

/// A native type that has a least and a greatest value: one of Arrow's integers of up to 128 bits, `f32` or `f64`.
/// It cannot be implemented outside this crate.
pub trait Ordered: Ranked {}

/// A value that maps to an integer of the same order, since vectors compare those with no special cases.
pub trait Ranked: Pod {
    type Rank: Pod + Ord;
    const LEAST: Self;
    const GREATEST: Self;

    fn rank(self) -> Self::Rank;

    fn from_rank(rank: Self::Rank) -> Self;

    /// The lesser of two values, as is fastest outside a vector.
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        Self::from_rank(self.rank().min(other.rank()))
    }

    /// The greater of two values, likewise.
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        Self::from_rank(self.rank().max(other.rank()))
    }

    /// One rank for all the values that tie with this one.
    #[inline(always)]
    fn tied_rank(self) -> Self::Rank {
        self.rank()
    }
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Ordered for $type {}

        impl Ranked for $type {
            type Rank = Self;
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn rank(self) -> Self {
                self
            }

            #[inline(always)]
            fn from_rank(rank: Self) -> Self {
                rank
            }
        }
    )+};
}

integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

macro_rules! float {
    ($type:ty, $rank:ty) => {
        impl Ordered for $type {}

        // A negative float's other bits count downwards, so they are flipped. Flipping again undoes it.
        impl Ranked for $type {
            type Rank = $rank;
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::NAN;

            #[inline(always)]
            fn rank(self) -> $rank {
                let bits = self.to_bits().cast_signed();
                let rank = bits ^ (bits >> (<$rank>::BITS - 1) & <$rank>::MAX);
                if self.is_nan() { <$rank>::MAX } else { rank }
            }

            #[inline(always)]
            fn from_rank(rank: $rank) -> Self {
                Self::from_bits((rank ^ (rank >> (<$rank>::BITS - 1) & <$rank>::MAX)).cast_unsigned())
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                if other > self || other.is_nan() { other } else { self }
            }

            #[inline(always)]
            fn tied_rank(self) -> $rank {
                (self + 0.0).rank()
            }
        }
    };
}

float!(f32, i32);
float!(f64, i64);

/// The least and the greatest of `values` in one pass, unless there are none. NaN is above infinity.
///
/// ```
/// assert_eq!(querna_kernels::reduce::min_and_max(&[3, -1, 2]), Some((-1, 3)));
/// ```
pub fn min_and_max<N: Ordered>(values: &[N]) -> Option<(N, N)> {
    let first = values.first()?.rank();
    Some(dispatch!({
        let (mut least, mut greatest) = (first, first);
        for value in values {
            (least, greatest) = (least.min(value.rank()), greatest.max(value.rank()));
        }
        (N::from_rank(least), N::from_rank(greatest))
    }))
}

/// One end of the order.
pub(super) struct End<const IS_MAX: bool>;

impl<const IS_MAX: bool> End<IS_MAX> {
    /// The value at the other end.
    #[inline(always)]
    fn worst<N: Ranked>() -> N {
        if IS_MAX { N::LEAST } else { N::GREATEST }
    }

    #[inline(always)]
    fn better<R: Ord>(left: R, right: R) -> R {
        if IS_MAX { left.max(right) } else { left.min(right) }
    }

    #[inline(always)]
    fn beats<R: Ord>(new: R, old: R) -> bool {
        if IS_MAX { new > old } else { new < old }
    }

    #[inline(always)]
    fn best_rank<N: Ranked>(values: &[N]) -> N::Rank {
        let mut best = Self::worst::<N>().rank();
        for value in values {
            best = Self::better(best, value.rank());
        }
        best
    }

    #[inline(always)]
    pub(super) fn value<N: Ranked>(segment: Segment<N, impl Validity, impl Isa>) -> Reduced<N> {
        let worst = Self::worst::<N>();
        let mut best = worst.rank();
        let is_valid = segment.for_each_window(
            worst,
            #[inline(always)]
            |_, values| best = Self::better(best, Self::best_rank(values)),
        );
        Reduced::new(N::from_rank(best), is_valid)
    }

    /// Finds the first block that holds the best value, and searches only that for its position.
    #[inline(always)]
    fn position<N: Ranked>(segment: Segment<N, impl Validity, impl Isa>) -> Reduced<u64> {
        let worst = Self::worst::<N>();
        let (mut best, mut block) = (worst.rank(), 0);
        if let Some((start, values)) = segment.as_short() {
            // One scalar pass beats two vector passes here.
            let mut first = 0;
            for (index, value) in values.iter().enumerate() {
                first = select_unpredictable(Self::beats(value.tied_rank(), best), index, first);
                best = Self::better(best, value.tied_rank());
            }
            return Reduced::new((start + first) as u64, !values.is_empty());
        }
        segment.for_each_window(
            worst,
            #[inline(always)]
            |index, values| {
                // Most blocks of a long segment hold nothing better, and that shows without combining lanes.
                if index > 0 && !values.iter().fold(false, |found, value| found | Self::beats(value.rank(), best)) {
                    return;
                }
                let rank = Self::better(best, N::from_rank(Self::best_rank(values)).tied_rank());
                (best, block) = (rank, select_unpredictable(rank == best, block, index));
            },
        );
        let position = segment.position(block, N::tied_rank, best);
        Reduced::new(position.unwrap_or(0) as u64, position.is_some())
    }
}

macro_rules! reductions {
    ($value:ty, $position:ty, $is_max:literal) => {
        impl<T: ArrowPrimitiveType<Native: Ordered>> Reduction<T> for $value {
            type Output = T;

            fn output_type(input: &DataType) -> DataType {
                input.clone()
            }

            #[inline(always)]
            fn reduce(segment: Segment<T::Native, impl Validity, impl Isa>) -> Reduced<T::Native> {
                End::<$is_max>::value(segment)
            }
        }

        impl<T: ArrowPrimitiveType<Native: Ordered>> Reduction<T> for $position {
            type Output = UInt64Type;

            #[inline(always)]
            fn reduce(segment: Segment<T::Native, impl Validity, impl Isa>) -> Reduced<u64> {
                End::<$is_max>::position(segment)
            }
        }
    };
}

reductions!(Min, ArgMin, false);
reductions!(Max, ArgMax, true);
