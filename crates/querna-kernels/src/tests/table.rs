use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::hash::Hash;

use arrow::array::*;
use arrow::datatypes::UInt32Type;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::Error;
use crate::simd::at_every_level;
use crate::table::{Key, Map, Resolver, Set, Sharded, shard_of};

const MISSING: u32 = u32::MAX;

fn hashes<K: Key>(keys: &[K]) -> Vec<u32> {
    let mut hashes = vec![0; keys.len()];
    K::hash_all(keys, &mut hashes);
    hashes
}

/// Numbers distinct names in order of appearance.
struct Numbering<'a> {
    names: &'a [u32],
    seen: Vec<u32>,
}

impl Resolver<u32> for Numbering<'_> {
    fn matches(&self, row: usize, stored: u32) -> bool {
        self.seen[stored as usize] == self.names[row]
    }

    fn create(&mut self, row: usize) -> u32 {
        self.seen.push(self.names[row]);
        self.seen.len() as u32 - 1
    }
}

fn check_against_std<K: Key + Hash + Debug>(batches: &[Vec<u32>], load: f64, key: fn(u32) -> K) {
    let (mut map, mut set) = (Map::with_max_load(0, load).unwrap(), Set::with_max_load(0, load).unwrap());
    let mut model = HashMap::new();
    for (round, batch) in (0..).zip(batches) {
        let keys: Vec<K> = batch.iter().copied().map(key).collect();
        let present: Vec<_> = keys.iter().map(|key| model.contains_key(key)).collect();
        assert!(map.contains(&keys).iter().eq(present.iter().copied()));
        assert!(set.contains(&keys).iter().eq(present.iter().copied()));
        let (mut found, mut found_keys) = (vec![0; keys.len()], keys.clone());
        map.find(&keys, MISSING, &mut found).unwrap();
        assert!(keys.iter().zip(&found).all(|(key, value)| model.get(key).unwrap_or(&MISSING) == value));
        set.find(&keys, key(1), &mut found_keys).unwrap();
        assert!((0..keys.len()).all(|row| found_keys[row] == if present[row] { keys[row] } else { key(1) }));

        let values: Vec<u32> = (round << 16..).take(keys.len()).collect();
        map.insert_and_find(&keys, &values, &mut found).unwrap();
        let is_new = set.insert_and_find(&keys).unwrap();
        for (row, &key) in keys.iter().enumerate() {
            assert_eq!(found[row], *model.entry(key).or_insert(values[row]));
            assert_eq!(is_new.value(row), found[row] == values[row]);
        }
        if round % 2 == 1 {
            map.rehash(batch.len() * 2).unwrap();
            set.rehash(0).unwrap();
        }
        assert_eq!((map.size(), set.size()), (model.len(), model.len()));
    }
    let ((keys, values), set_keys) = (map.retrieve_all(), set.retrieve_all());
    assert_eq!((keys.len(), set_keys.len()), (model.len(), model.len()));
    assert_eq!(keys.iter().copied().zip(values).collect::<HashMap<_, _>>(), model);
    assert_eq!(HashSet::<K>::from_iter(set_keys), model.into_keys().collect());
    map.clear();
    assert_eq!((map.size(), map.contains(&keys).count_set_bits()), (0, 0));
}

proptest! {
    #![proptest_config(super::seeded(8))]

    #[test]
    fn tables_agree_with_std(batches in vec(vec(0..3000u32, 0..2500), 1..5), load in 0.6..0.95) {
        at_every_level(|| {
            check_against_std(&batches, load, |n| n.wrapping_sub(1));
            check_against_std(&batches, load, |n| u64::from(n % 50) << 58 | u64::from(n / 50));
            check_against_std(&batches, load, |n| u128::from(n % 50) << 100 | u128::from(n / 50));
        });
    }

    #[test]
    fn equal_keys_are_told_apart_across_shards(names in vec(0..1500u32, 0..1500), shard_bits in 0..4u32) {
        let key_of = |name: &u32| u64::from(name % 100);
        at_every_level(|| {
            let shard_of_name = |name: &u32| shard_of(hashes(&[key_of(name)])[0], shard_bits);
            let (mut shards, mut seen) = (Vec::new(), Vec::new());
            for shard in 0..1 << shard_bits {
                let names: Vec<u32> = names.iter().copied().filter(|name| shard_of_name(name) == shard).collect();
                let keys: Vec<u64> = names.iter().map(key_of).collect();
                let (mut map, mut found) = (Map::with_capacity(0).unwrap(), vec![0; keys.len()]);
                let mut numbering = Numbering { names: &names, seen };
                map.resolve(&keys, &hashes(&keys), &mut numbering, &mut found).unwrap();
                seen = numbering.seen;
                assert!(found.iter().map(|&number| seen[number as usize]).eq(names));
                shards.push(map);
            }
            assert_eq!(seen.len(), names.iter().collect::<HashSet<_>>().len());

            let keys: Vec<u64> = (0..1500).map(|name| key_of(&name)).collect();
            let mut found = vec![0; keys.len()];
            let matches = |row: usize, number: u32| seen[number as usize] as usize == row;
            Sharded::new(shards).unwrap().find_by(&keys, &hashes(&keys), matches, MISSING, &mut found);
            let numbers: HashMap<u32, u32> = seen.iter().copied().zip(0..).collect();
            assert!((0..).zip(&found).all(|(name, number)| numbers.get(&name).unwrap_or(&MISSING) == number));
        });
    }
}

#[test]
fn a_table_too_large_for_the_cache_finds_its_keys_in_any_batch_size() {
    let keys: Vec<u64> = (0..80_000).map(|key| key << 40).collect();
    let mut set = Set::with_capacity(0).unwrap();
    set.insert(&keys[..60_000]).unwrap();
    assert!(set.contains(&keys).set_indices().eq(0..60_000));
    for size in [0, 1, 31, 33, 257] {
        assert!(set.contains(&keys[59_990..][..size]).set_indices().eq(0..size.min(10)));
    }
}

#[test]
fn the_promised_capacity_needs_no_growth() {
    for count in [1, 54, 55, 1000] {
        let mut set = Set::<u32>::with_capacity(count as usize).unwrap();
        let before = set.memory_size();
        set.insert(&Vec::from_iter((0..count).chain(0..count))).unwrap();
        assert_eq!(set.memory_size(), before);
    }
}

#[test]
fn impossible_requests_are_errors() {
    assert!(matches!(Set::<u64>::with_capacity(usize::MAX), Err(Error::TableTooLarge { .. })));
    assert!(matches!(Set::<u64>::with_max_load(8, 1.0), Err(Error::InvalidArgument(_))));
    assert!(matches!(Sharded::<u64, u32>::new(Vec::new()), Err(Error::InvalidArgument(_))));
    let mut map = Map::<u64, u32>::with_capacity(0).unwrap();
    assert!(matches!(map.insert(&[1, 2], &[1]), Err(Error::LengthMismatch { .. })));
    assert!(matches!(map.insert_array(&Int32Array::from(vec![1]), &[1]), Err(Error::UnsupportedType { .. })));
}

#[test]
fn arrays_are_keyed_by_their_logical_values() {
    let stored = Float64Array::from(vec![Some(9.0), None, Some(-0.0), Some(-f64::NAN)]).slice(1, 3);
    let entries = Float64Array::from(vec![Some(0.0), Some(f64::NAN), None, Some(9.0)]);
    let sought = DictionaryArray::new(Int8Array::from(vec![0, 1, 2, 3]), std::sync::Arc::new(entries));

    let mut map = Map::<u64, u32>::with_capacity(0).unwrap();
    map.insert_array(&stored, &[10, 11, 12]).unwrap();
    assert_eq!(map.find_array::<UInt32Type>(&sought).unwrap(), UInt32Array::from(vec![Some(11), Some(12), None, None]));

    let mut set = Set::<u64>::with_capacity(0).unwrap();
    set.insert_array(&stored).unwrap();
    assert_eq!(set.size(), 2);
    assert_eq!(
        set.contains_array(&sought).unwrap(),
        BooleanArray::from(vec![Some(true), Some(true), None, Some(false)])
    );
}
