//! Counts how often each value comes in each group.

use std::cmp::{Ordering, Reverse};

use querna_kernels::hash::murmur3;

use super::GroupedRows;
use super::keyed::{Keyed, with_keys};
use crate::Result;
use crate::stop::paced;

/// So many recent values are remembered, by their hashes. Their repeats then need no sorting.
const REMEMBERED: usize = 1 << 10;

/// The commonest value is the least, and of several the one that comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tally {
    pub count: Reverse<u128>,
    /// Where in its group the value comes first.
    pub place: u32,
}

/// For each group, what `summary` makes of its rows and of the tallies of its values, in the order of those.
pub(super) fn tallies<T>(rows: &GroupedRows, summary: impl FnMut(&[u32], &mut [Tally]) -> T) -> Result<Vec<T>> {
    // The frames of a window are few rows of many, and nested values have no hash.
    let is_worth_hashing = rows.groups.iter().map(|group| group.len()).sum::<usize>() >= rows.values.len();
    let hashes = is_worth_hashing.then(|| murmur3(rows.values, 0).ok()).flatten();
    with_keys(rows.values, Tallies { rows, hashes: hashes.as_ref().map_or(&[], |hashes| hashes.values()), summary })
}

struct Tallies<'a, F> {
    rows: &'a GroupedRows<'a>,
    /// One for each row, or none.
    hashes: &'a [u32],
    summary: F,
}

impl<T, F: FnMut(&[u32], &mut [Tally]) -> T> Keyed for Tallies<'_, F> {
    type Output = Vec<T>;
    const SPLITS_TIES: bool = false;

    fn run<K: Copy>(self, key: impl Fn(u32) -> K, compare: impl Fn(&K, &K) -> Ordering) -> Vec<T> {
        let Self { rows, hashes, mut summary } = self;
        let (mut keyed, mut tallies) = (Vec::<(K, Tally)>::new(), Vec::new());
        // Places in `keyed`. Those that an earlier group has left do no harm, since the keys are compared.
        let mut remembered = [0; REMEMBERED];
        let mut order = paced(|(a, b): (K, K)| compare(&a, &b));
        let of_group = |group: &&[u32]| {
            keyed.clear();
            for (&row, place) in group.iter().zip(0..) {
                let (key, count) = (key(row), u128::from(rows.weight(row)));
                let slot = &mut remembered[hashes.get(row as usize).map_or(0, |&hash| hash as usize % REMEMBERED)];
                match keyed.get_mut(*slot) {
                    Some((known, tally)) if order((*known, key)).is_eq() => tally.count.0 += count,
                    _ => {
                        *slot = keyed.len();
                        keyed.push((key, Tally { count: Reverse(count), place }));
                    }
                }
            }
            keyed.sort_unstable_by(|a, b| order((a.0, b.0)));
            let add = |a: Tally, b: Tally| Tally { count: Reverse(a.count.0 + b.count.0), place: a.place.min(b.place) };
            let runs = keyed.chunk_by(|a, b| compare(&a.0, &b.0).is_eq());
            tallies.clear();
            tallies.extend(runs.filter_map(|run| run.iter().map(|(_, tally)| *tally).reduce(add)));
            summary(group, &mut tallies)
        };
        rows.groups.iter().map(of_group).collect()
    }
}
