//! Numbers encoded keys in the order in which they first come, by an array or by the kernels' hash map.

use std::ops::Range;

use querna_expr::{gather, lanes};
use querna_kernels::table::{Key, Map, Resolver};
use querna_source::{Error, Result};

use super::{ABSENT, EncodedKeys, HashedKeys, hash_words, mixed_layouts};

/// With such a share of new keys, the processor cannot predict whether the next one is.
const MIXED_SHARES: Range<f32> = 0.05..0.65;

/// Distinct keys, and a way from each to its number.
pub(super) struct KeyTable {
    index: KeyIndex,
    /// In the order of their numbers.
    keys: EncodedKeys,
    /// How many keys have been sought since the table was empty.
    pub(super) lookups: usize,
    /// How many of the last keys that were sought together were new.
    new_share: f32,
}

enum KeyIndex {
    /// A perfect hash: each key's number plus one, or zero.
    Direct(Vec<u32>),
    /// Holds 32-bit keys, or the hashes of byte strings.
    Narrow(Map<u32, u32>),
    Word(Map<u64, u32>),
    Wide(Map<u128, u32>),
    /// Only equal neighbours share a number.
    None,
}

impl KeyTable {
    /// A table for 32-bit keys below `domain`.
    pub(super) fn direct(domain: usize) -> Self {
        let (index, keys) = (KeyIndex::Direct(vec![0; domain]), EncodedKeys::Narrow(Vec::new()));
        Self { index, keys, lookups: 0, new_share: 1.0 }
    }

    /// A table for keys of the layout of `no_keys`, with room for `capacity` of them.
    pub(super) fn hashed(no_keys: EncodedKeys, capacity: usize) -> Result<Self> {
        let index = match no_keys {
            EncodedKeys::Narrow(_) | EncodedKeys::Bytes(_) => KeyIndex::Narrow(Map::with_capacity(capacity)?),
            EncodedKeys::Word(_) => KeyIndex::Word(Map::with_capacity(capacity)?),
            EncodedKeys::Wide(_) => KeyIndex::Wide(Map::with_capacity(capacity)?),
        };
        Ok(Self { index, keys: no_keys, lookups: 0, new_share: 1.0 })
    }

    pub(super) fn keys(&self) -> &EncodedKeys {
        &self.keys
    }

    pub(super) fn is_direct(&self) -> bool {
        matches!(self.index, KeyIndex::Direct(_))
    }

    pub(super) fn memory_size(&self) -> usize {
        let index_size = match &self.index {
            KeyIndex::Direct(slots) => size_of_val(&slots[..]),
            KeyIndex::Narrow(map) => map.memory_size(),
            KeyIndex::Word(map) => map.memory_size(),
            KeyIndex::Wide(map) => map.memory_size(),
            KeyIndex::None => 0,
        };
        self.keys.memory_size() + index_size
    }

    pub(super) fn growth_bytes(&self, more_keys: usize) -> usize {
        let (capacity, bytes) = match &self.index {
            KeyIndex::Narrow(map) => (map.capacity(), map.memory_size()),
            KeyIndex::Word(map) => (map.capacity(), map.memory_size()),
            KeyIndex::Wide(map) => (map.capacity(), map.memory_size()),
            KeyIndex::Direct(_) | KeyIndex::None => return 0,
        };
        if self.keys.len() + more_keys > capacity { 2 * bytes } else { 0 }
    }

    /// The keys, leaving none.
    pub(super) fn take_keys(&mut self) -> EncodedKeys {
        match &mut self.index {
            KeyIndex::Direct(slots) => slots.fill(0),
            KeyIndex::Narrow(map) => map.clear(),
            KeyIndex::Word(map) => map.clear(),
            KeyIndex::Wide(map) => map.clear(),
            KeyIndex::None => {}
        }
        self.lookups = 0;
        let no_keys = self.keys.take(&[]);
        std::mem::replace(&mut self.keys, no_keys)
    }

    /// From now on a key may get several numbers.
    pub(super) fn drop_index(&mut self) {
        self.index = KeyIndex::None;
    }

    /// [`Self::number`] for all rows. It seeks only the first key of each run, where that saves much.
    pub(super) fn number_runs(&mut self, keys: &EncodedKeys) -> Result<Vec<u32>> {
        if matches!(self.index, KeyIndex::None) {
            let (run_keys, numbers) = keys.runs(self.keys.len() as u32);
            self.keys.append(&run_keys)?;
            return Ok(numbers);
        }
        if self.is_direct() || keys.count_runs() * 2 > keys.len() {
            return self.number(keys, 0..keys.len());
        }
        let (run_keys, run_of_row) = keys.runs(0);
        let run_numbers = self.number(&run_keys, 0..run_keys.len())?;
        Ok(gather::values(&run_numbers, &run_of_row))
    }

    /// The number of the key in each of `rows`. Keys that are new get the next ones.
    pub(super) fn number(&mut self, keys: &EncodedKeys, rows: Range<usize>) -> Result<Vec<u32>> {
        use EncodedKeys::{Bytes, Narrow, Wide, Word};
        self.lookups += rows.len();
        if self.keys.len() + rows.len() > i32::MAX as usize {
            return Err(Error::unsupported("a hash table of more than 2 billion groups"));
        }
        let (is_mixed, known_before) = (MIXED_SHARES.contains(&self.new_share), self.keys.len());
        let numbers = match (&mut self.index, &mut self.keys, keys) {
            (KeyIndex::Direct(slots), Narrow(known), Narrow(new)) => Ok(number_directly(slots, known, &new[rows])),
            (KeyIndex::Narrow(map), Narrow(known), Narrow(new)) => number_words(map, known, &new[rows], is_mixed),
            (KeyIndex::Word(map), Word(known), Word(new)) => number_words(map, known, &new[rows], is_mixed),
            (KeyIndex::Wide(map), Wide(known), Wide(new)) => number_words(map, known, &new[rows], is_mixed),
            (KeyIndex::Narrow(map), Bytes(known), Bytes(new)) => number_bytes(map, known, new, rows),
            _ => Err(mixed_layouts()),
        }?;
        self.new_share = (self.keys.len() - known_before) as f32 / numbers.len() as f32;
        Ok(numbers)
    }

    /// The number of each byte string, or [`ABSENT`].
    pub(super) fn find_bytes(&self, sought: &HashedKeys) -> Result<Vec<u32>> {
        let (KeyIndex::Narrow(map), EncodedKeys::Bytes(known)) = (&self.index, &self.keys) else {
            return Err(mixed_layouts());
        };
        let is_match = |row, number: u32| sought.strings.get(row) == known.strings.get(number as usize);
        let mut numbers = vec![ABSENT; sought.hashes.len()];
        map.find_by(&sought.hashes, &hash_words(&sought.hashes), is_match, ABSENT, &mut numbers);
        Ok(numbers)
    }
}

fn number_directly(slots: &mut [u32], known: &mut Vec<u32>, keys: &[u32]) -> Vec<u32> {
    let mut numbers = gather::values(slots, keys);
    if numbers.contains(&0) {
        let unnumbered = numbers.iter_mut().zip(keys).filter(|(number, _)| **number == 0);
        for (number, &key) in unnumbered {
            let slot = &mut slots[key as usize];
            if *slot == 0 {
                known.push(key);
                *slot = known.len() as u32;
            }
            *number = *slot;
        }
    }
    numbers.iter_mut().for_each(|number| *number -= 1);
    numbers
}

/// Where known and new keys are mixed, the known ones are found first: a search has no branch to mispredict.
fn number_words<K: Key>(map: &mut Map<K, u32>, known: &mut Vec<K>, new: &[K], is_mixed: bool) -> Result<Vec<u32>> {
    if !is_mixed {
        return resolve(map, new, WordResolver { known, new });
    }
    let mut numbers = vec![ABSENT; new.len()];
    map.find(new, ABSENT, &mut numbers)?;
    fill_absent(numbers, |places| number_words(map, known, &gather::values(new, places), false))
}

/// Replaces each number that is [`ABSENT`] by what `resolve` gives for its place.
fn fill_absent(mut numbers: Vec<u32>, resolve: impl FnOnce(&[u32]) -> Result<Vec<u32>>) -> Result<Vec<u32>> {
    let places = gather::set_rows(&lanes::test(&numbers, |number| number == ABSENT));
    places.iter().zip(resolve(&places)?).for_each(|(&place, number)| numbers[place as usize] = number);
    Ok(numbers)
}

/// Most keys are found by their hashes and then confirmed. Only the others go through the table one by one.
fn number_bytes(
    map: &mut Map<u32, u32>,
    known: &mut HashedKeys,
    new: &HashedKeys,
    rows: Range<usize>,
) -> Result<Vec<u32>> {
    let (hashes, mut numbers) = (&new.hashes[rows.clone()], vec![ABSENT; rows.len()]);
    map.find(hashes, ABSENT, &mut numbers)?;
    for place in new.false_matches(rows.clone(), &numbers, |number| known.strings.get(number as usize)) {
        numbers[place as usize] = ABSENT;
    }
    fill_absent(numbers, |places| {
        resolve(map, &gather::values(hashes, places), BytesResolver { known, new, first_row: rows.start, places })
    })
}

fn resolve<K: Key>(map: &mut Map<K, u32>, keys: &[K], mut resolver: impl Resolver<u32>) -> Result<Vec<u32>> {
    let mut numbers = vec![0; keys.len()];
    map.resolve(keys, &hash_words(keys), &mut resolver, &mut numbers)?;
    Ok(numbers)
}

/// For a map that holds the keys themselves.
struct WordResolver<'a, K> {
    known: &'a mut Vec<K>,
    new: &'a [K],
}

impl<K: Key> Resolver<u32> for WordResolver<'_, K> {
    #[inline(always)]
    fn matches(&self, _: usize, _: u32) -> bool {
        true
    }

    #[inline(always)]
    fn create(&mut self, row: usize) -> u32 {
        self.known.push(self.new[row]);
        self.known.len() as u32 - 1
    }
}

/// For a map that holds the keys' hashes.
struct BytesResolver<'a> {
    known: &'a mut HashedKeys,
    new: &'a HashedKeys,
    first_row: usize,
    /// The rows to resolve, counted from `first_row`.
    places: &'a [u32],
}

impl Resolver<u32> for BytesResolver<'_> {
    #[inline]
    fn matches(&self, index: usize, number: u32) -> bool {
        self.new.strings.get(self.first_row + self.places[index] as usize) == self.known.strings.get(number as usize)
    }

    #[inline]
    fn create(&mut self, index: usize) -> u32 {
        self.known.push_from(self.new, self.first_row + self.places[index] as usize);
        self.known.hashes.len() as u32 - 1
    }
}
