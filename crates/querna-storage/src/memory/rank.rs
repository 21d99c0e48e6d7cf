//! Ranks texts by sorting them a few bytes at a time, so that no comparison waits for memory.

/// The bytes of a text that fit in a [`Key`].
const STEP: usize = 11;

/// For each of at most `u32::MAX` texts, how many distinct ones are less. NULL is greatest.
pub(super) fn dense_ranks(texts: &[Option<&str>]) -> Vec<u32> {
    let mut keys: Vec<_> = (0..texts.len() as u128).map(Key).collect();
    let mut is_above_previous = vec![false; keys.len()];
    let mut tied = vec![(0..keys.len(), 0)];
    while let Some((range, depth)) = tied.pop() {
        let (mut start, keys) = (range.start, &mut keys[range]);
        keys.iter_mut().for_each(|key| *key = Key::new(texts, key.position(), depth));
        keys.sort_unstable();
        for equal in keys.chunk_by(|left, right| left.piece() == right.piece()) {
            is_above_previous[start] = start > 0;
            if equal.len() > 1 && equal[0].text_goes_on() {
                tied.push((start..start + equal.len(), depth + STEP));
            }
            start += equal.len();
        }
    }
    let (mut ranks, mut rank) = (vec![0; keys.len()], 0);
    for (key, is_above) in keys.into_iter().zip(is_above_previous) {
        rank += u32::from(is_above);
        ranks[key.position()] = rank;
    }
    ranks
}

/// From the top: [`STEP`] bytes of a text padded with zeros, their count (one more if it goes on), and its position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    fn new(texts: &[Option<&str>], position: usize, depth: usize) -> Self {
        let Some(text) = texts[position] else { return Self(u128::MAX << 32 | position as u128) };
        let (rest, mut bytes) = (&text.as_bytes()[depth..], [0; 16]);
        let taken = rest.len().min(STEP);
        bytes[..taken].copy_from_slice(&rest[..taken]);
        bytes[STEP] = rest.len().min(STEP + 1) as u8;
        Self(u128::from_be_bytes(bytes) | position as u128)
    }

    fn piece(self) -> u128 {
        self.0 >> 32
    }

    fn text_goes_on(self) -> bool {
        usize::from(self.piece() as u8) == STEP + 1
    }

    fn position(self) -> usize {
        self.0 as u32 as usize
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn ranks_agree_with_comparing_whole_texts(
            texts in prop::collection::vec(prop::option::of("(a{9}|\\x00{10}){0,3}[\\x00aé]{0,3}"), 0..200),
        ) {
            let texts: Vec<_> = texts.iter().map(Option::as_deref).collect();
            let distinct: BTreeSet<_> = texts.iter().map(|&text| (text.is_none(), text)).collect();
            let less = |&text: &Option<&str>| distinct.range(..(text.is_none(), text)).count() as u32;
            prop_assert_eq!(dense_ranks(&texts), texts.iter().map(less).collect::<Vec<_>>());
        }
    }
}
