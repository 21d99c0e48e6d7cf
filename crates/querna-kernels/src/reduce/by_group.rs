//! Reductions into a running state for each group, a batch at a time, as `GROUP BY` needs them.
//!
//! A run of rows goes through the same loop as a segment of [`segmented`](super::segmented) or
//! [`by_key`](super::by_key), and a batch that is one run through that of [`whole`](super::whole). The values have no
//! NULLs. Each function panics if a group has no state, or a row no value.
//!
//! ```
//! use querna_kernels::reduce::{Groups, by_group};
//!
//! let mut sums = [0.0; 2];
//! by_group::sum_floats(&mut sums, &Groups::new(vec![0, 1, 0]), &[1.0, 2.0, 4.0]);
//! by_group::sum_floats(&mut sums, &Groups::of_lengths([(1, 2)]), &[8.0, 16.0]);
//! assert_eq!(sums, [5.0, 26.0]);
//! ```

use std::ops::Range;

use super::extreme::End;
use super::segment::{AllValid, Segment};
use super::sum::total_of;
use super::{Float, Groups, Integer, Ordered};
use crate::simd::{Isa, dispatch};

/// Shorter runs of floats are added from left to right, and so round as a plain loop does.
const SHORTEST_IN_LANES: usize = 16;

/// Adds to each group's count its number of rows.
pub fn count(counts: &mut [i64], groups: &Groups) {
    match groups {
        Groups::Each(numbers) => numbers.iter().for_each(|&group| counts[group as usize] += 1),
        Groups::Runs(runs) => runs.iter().for_each(|(group, rows)| counts[*group as usize] += rows.len() as i64),
        Groups::Strips(strips) => dispatch!(up_to_avx2: for (first_group, rows) in strips {
            for count in states_of(counts, *first_group, rows) {
                *count += 1;
            }
        }),
    }
}

/// Adds each value to its group's sum.
pub fn sum_floats<N: Float>(sums: &mut [f64], groups: &Groups, values: &[N]) {
    match groups {
        Groups::Each(numbers) => {
            for (&group, &value) in numbers.iter().zip(&values[..numbers.len()]) {
                sums[group as usize] += value.into();
            }
        }
        Groups::Runs(runs) => dispatch!(isa => for (group, rows) in runs {
            sums[*group as usize] += match rows.len() {
                ..SHORTEST_IN_LANES => values[rows.clone()].iter().copied().fold(0.0, N::add),
                _ => total_of(segment(values, rows, isa)).0,
            };
        }),
        Groups::Strips(strips) => dispatch!(for (first_group, rows) in strips {
            for (sum, &value) in states_of(sums, *first_group, rows).iter_mut().zip(&values[rows.clone()]) {
                *sum += value.into();
            }
        }),
    }
}

/// Adds each value to its group's sum, exactly. What a sum cannot hold goes to `carry(group, amount)`, so a group's
/// total is its sum plus all that it carried. Sums of 64 bits keep the states small, and few ever carry.
pub fn sum_integers<N: Integer>(sums: &mut [i64], groups: &Groups, values: &[N], mut carry: impl FnMut(usize, i128)) {
    add_integers(sums, groups, values, &mut carry);
}

fn add_integers<N: Integer>(sums: &mut [i64], groups: &Groups, values: &[N], carry: &mut dyn FnMut(usize, i128)) {
    match groups {
        Groups::Each(numbers) => {
            for (&group, &value) in numbers.iter().zip(&values[..numbers.len()]) {
                add_or_carry(sums, group as usize, value.into(), carry);
            }
        }
        _ if size_of::<N>() > 8 => {
            groups.for_each(|group, row| add_or_carry(sums, group, values[row].into(), carry));
        }
        Groups::Runs(runs) => dispatch!(isa => for (group, rows) in runs {
            add_or_carry(sums, *group as usize, N::wrapped(total_of(segment(values, rows, isa)).0), carry);
        }),
        Groups::Strips(strips) => dispatch!(for (first_group, rows) in strips {
            let values = &values[rows.clone()];
            if !add_if_all_fit(states_of(sums, *first_group, rows), values) {
                for (group, &value) in (*first_group as usize..).zip(values) {
                    add_or_carry(sums, group, value.into(), carry);
                }
            }
        }),
    }
}

/// Adds each value to the sum beside it, or else changes nothing.
#[inline(always)]
fn add_if_all_fit<N: Integer>(sums: &mut [i64], values: &[N]) -> bool {
    let mut any_misfit = false;
    for (sum, &value) in sums.iter_mut().zip(values) {
        let amount = value.into() as i64;
        let total = sum.wrapping_add(amount);
        // The compiler does not vectorise `overflowing_add`.
        let has_wrapped = (*sum ^ total) & (amount ^ total) < 0;
        any_misfit |= has_wrapped | (i128::from(amount) != value.into());
        *sum = total;
    }
    if any_misfit {
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum = sum.wrapping_sub(value.into() as i64));
    }
    !any_misfit
}

#[inline(always)]
fn add_or_carry(sums: &mut [i64], group: usize, amount: i128, carry: &mut dyn FnMut(usize, i128)) {
    /// Empties the sum too, so that the next values fit again.
    #[cold]
    fn carry_all(sum: &mut i64, group: usize, amount: i128, carry: &mut dyn FnMut(usize, i128)) {
        carry(group, amount);
        if *sum != 0 {
            carry(group, std::mem::take(sum).into());
        }
    }
    let sum = &mut sums[group];
    match i64::try_from(amount).ok().and_then(|amount| sum.checked_add(amount)) {
        Some(total) => *sum = total,
        None => carry_all(sum, group, amount, carry),
    }
}

/// Lowers each group's state to the least of its values. NaN is above infinity, so a float's state starts as that.
pub fn min<N: Ordered>(least: &mut [N], groups: &Groups, values: &[N]) {
    extreme::<N, false>(least, groups, values);
}

/// Raises each group's state to the greatest of its values. NaN is above infinity.
pub fn max<N: Ordered>(greatest: &mut [N], groups: &Groups, values: &[N]) {
    extreme::<N, true>(greatest, groups, values);
}

fn extreme<N: Ordered, const IS_MAX: bool>(best: &mut [N], groups: &Groups, values: &[N]) {
    let offer = |best: &mut N, value: N| *best = if IS_MAX { best.greater(value) } else { best.lesser(value) };
    match groups {
        Groups::Each(numbers) => {
            for (&group, &value) in numbers.iter().zip(&values[..numbers.len()]) {
                offer(&mut best[group as usize], value);
            }
        }
        Groups::Runs(runs) => dispatch!(isa => for (group, rows) in runs {
            offer(&mut best[*group as usize], End::<IS_MAX>::value(segment(values, rows, isa)).value);
        }),
        Groups::Strips(strips) => dispatch!(for (first_group, rows) in strips {
            for (best, &value) in states_of(best, *first_group, rows).iter_mut().zip(&values[rows.clone()]) {
                offer(best, value);
            }
        }),
    }
}

/// The states that a strip's rows go to.
#[inline(always)]
fn states_of<'a, T>(states: &'a mut [T], first_group: u32, rows: &Range<usize>) -> &'a mut [T] {
    &mut states[first_group as usize..][..rows.len()]
}

#[inline(always)]
fn segment<'a, N: Copy, I: Isa>(values: &'a [N], rows: &Range<usize>, isa: I) -> Segment<'a, N, AllValid, I> {
    Segment::new(values, rows.clone(), AllValid, isa).expect("a value for each row of a run")
}
