//! The map as a group-by and a join use it, against `hashbrown` with `ahash`.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput};
use querna_kernels::table::{Key, Map, Resolver, Sharded, shard_of};

use crate::scatter;

type Hashbrown = hashbrown::HashMap<u64, u32, ahash::RandomState>;

const ROWS: u64 = 1 << 22;
const BATCH: usize = 8192;
const SHARD_BITS: u32 = 6;

/// Gives each new key the next number.
struct Numbering(u32);

impl Resolver<u32> for Numbering {
    fn matches(&self, _: usize, _: u32) -> bool {
        true
    }

    fn create(&mut self, _: usize) -> u32 {
        self.0 += 1;
        self.0
    }
}

pub fn run(criterion: &mut Criterion) {
    for distinct in [100, 100_000, 4_000_000] {
        // The keys differ only in their high bits.
        let key = |index: u64| index << 36;
        let rows = |domain: u64| Vec::from_iter((0..ROWS).map(|row| key(scatter(row) % domain)));
        number_keys(criterion, distinct, &LazyCell::new(|| rows(distinct)));
        find_half(criterion, distinct, || (0..distinct).map(key).collect(), &LazyCell::new(|| rows(2 * distinct)));
    }
}

/// Numbers the keys with a map that starts empty and grows.
fn number_keys(criterion: &mut Criterion, distinct: u64, rows: &LazyCell<Vec<u64>, impl FnOnce() -> Vec<u64>>) {
    let (mut hashes, mut numbers) = (vec![0; BATCH], vec![0; BATCH]);
    let mut group = crate::group(criterion, "map_number_keys");
    group.throughput(Throughput::Elements(ROWS));
    group.bench_function(BenchmarkId::new("querna", distinct), |bench| {
        let rows: &[u64] = rows;
        bench.iter(|| {
            let (mut map, mut numbering) = (Map::with_capacity(0).unwrap(), Numbering(0));
            for keys in rows.chunks(BATCH) {
                u64::hash_all(keys, &mut hashes);
                map.resolve(keys, &hashes, &mut numbering, black_box(&mut numbers)).unwrap();
            }
        });
    });
    group.bench_function(BenchmarkId::new("hashbrown", distinct), |bench| {
        let rows: &[u64] = rows;
        bench.iter(|| {
            let (mut map, mut numbering) = (Hashbrown::default(), Numbering(0));
            for keys in rows.chunks(BATCH) {
                for (number, &key) in black_box(&mut numbers).iter_mut().zip(keys) {
                    *number = *map.entry(key).or_insert_with(|| numbering.create(0));
                }
            }
        });
    });
}

/// Looks up rows of which half are absent.
fn find_half(
    criterion: &mut Criterion,
    distinct: u64,
    stored: impl Fn() -> Vec<u64>,
    rows: &LazyCell<Vec<u64>, impl FnOnce() -> Vec<u64>>,
) {
    let (mut hashes, mut found) = (vec![0; BATCH], vec![0; BATCH]);
    let mut group = crate::group(criterion, "map_find_half");
    group.throughput(Throughput::Elements(ROWS));
    for (name, shard_bits) in [("querna", 0), ("querna_sharded", SHARD_BITS)] {
        let table = LazyCell::new(|| sharded(&stored(), shard_bits));
        group.bench_function(BenchmarkId::new(name, distinct), |bench| {
            let (table, rows) = (&*table, rows.as_slice());
            bench.iter(|| {
                for keys in rows.chunks(BATCH) {
                    u64::hash_all(keys, &mut hashes);
                    table.find_by(keys, &hashes, |_, _| true, u32::MAX, black_box(&mut found));
                }
            });
        });
    }
    let table = LazyCell::new(|| Hashbrown::from_iter(stored().into_iter().zip(0..)));
    group.bench_function(BenchmarkId::new("hashbrown", distinct), |bench| {
        let (table, rows) = (&*table, rows.as_slice());
        bench.iter(|| {
            for keys in rows.chunks(BATCH) {
                for (found, key) in black_box(&mut found).iter_mut().zip(keys) {
                    *found = table.get(key).copied().unwrap_or(u32::MAX);
                }
            }
        });
    });
}

fn sharded(keys: &[u64], shard_bits: u32) -> Sharded<u64, u32> {
    let (mut hashes, mut parts) = (vec![0; keys.len()], vec![Vec::new(); 1 << shard_bits]);
    u64::hash_all(keys, &mut hashes);
    keys.iter().zip(hashes).for_each(|(&key, hash)| parts[shard_of(hash, shard_bits)].push(key));
    let shard = |keys: &Vec<u64>| {
        let mut map = Map::with_capacity(keys.len()).unwrap();
        map.insert(keys, &vec![0; keys.len()]).unwrap();
        map
    };
    Sharded::new(parts.iter().map(shard).collect()).unwrap()
}
