//! Filters the groups of a batch along with its rows.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use querna_kernels::reduce::Groups;

use super::Selection;

/// The groups of the rows whose bit is set, once the other rows are gone.
pub fn groups(groups: &Groups, mask: &BooleanBuffer) -> Groups {
    match groups {
        Groups::Each(numbers) => Groups::Each(Selection::new(mask).values(numbers)),
        Groups::Runs(runs) => {
            let ranks = Ranks::new(mask);
            let kept = runs.iter().map(|(group, rows)| (*group, ranks.of(rows.start)..ranks.of(rows.end)));
            Groups::Runs(kept.filter(|(_, rows)| !rows.is_empty()).collect())
        }
        Groups::Strips(strips) if are_end_to_end(strips, mask.len()) => {
            Groups::Each(Selection::new(mask).values(&groups.numbers()))
        }
        Groups::Strips(strips) => {
            let (ranks, mut kept) = (Ranks::new(mask), Vec::new());
            for (first_group, rows) in strips {
                for (start, end) in mask.slice(rows.start, rows.len()).set_slices() {
                    kept.push((first_group + start as u32, ranks.of(rows.start + start)..ranks.of(rows.start + end)));
                }
            }
            Groups::Strips(kept)
        }
    }
}

/// Whether strips cover `length` rows once each, in order.
fn are_end_to_end(strips: &[(u32, Range<usize>)], length: usize) -> bool {
    strips.iter().try_fold(0, |end, (_, rows)| (rows.start == end).then_some(rows.end)) == Some(length)
}

/// Each word of a mask, and how many bits are set before it.
struct Ranks(Vec<(u64, usize)>);

impl Ranks {
    fn new(mask: &BooleanBuffer) -> Self {
        let (words, mut total) = (mask.bit_chunks(), 0);
        let with_rank = |word: u64| {
            let before = total;
            total += word.count_ones() as usize;
            (word, before)
        };
        Self(words.iter().chain([words.remainder_bits()]).map(with_rank).collect())
    }

    /// How many bits are set before `row`, which may be the mask's length.
    fn of(&self, row: usize) -> usize {
        let (word, before) = self.0[row / 64];
        before + (word & !(u64::MAX << (row % 64))).count_ones() as usize
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pairs(groups: &Groups) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        groups.for_each(|group, row| pairs.push((group, row)));
        pairs
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 50, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn kept_rows_keep_their_groups(bits in any::<[bool; 128]>(), parts in prop::collection::vec((0..9u32, 0..=64usize, 0..=64usize), 0..5)) {
            let parts: Vec<_> = parts.into_iter().map(|(group, start, length)| (group, start..start + length)).collect();
            let end_to_end = Groups::Strips(vec![(3, 0..70), (0, 70..128)]);
            let rank = |row: usize| bits[..row].iter().filter(|&&bit| bit).count();
            for all in [Groups::Each(end_to_end.numbers()), end_to_end, Groups::Runs(parts.clone()), Groups::Strips(parts)] {
                let expected = pairs(&all).into_iter().filter(|&(_, row)| bits[row]).map(|(group, row)| (group, rank(row)));
                prop_assert_eq!(pairs(&groups(&all, &bits.to_vec().into())), Vec::from_iter(expected));
            }
        }
    }
}
