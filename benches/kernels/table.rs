//! The set against `hashbrown` with `ahash`, with as many slots and the same keys.

use std::cell::LazyCell;
use std::hash::Hash;
use std::hint::black_box;
use std::time::{Duration, Instant};

use arrow::buffer::BooleanBuffer;
use criterion::{BenchmarkId, Criterion, Throughput};
use querna_kernels::table::{Key, Set};

use crate::scatter;

type Hashbrown<K> = hashbrown::HashSet<K, ahash::RandomState>;

#[derive(Clone, Copy)]
struct Size {
    name: &'static str,
    slots: usize,
    keys: usize,
}

const CACHED_SLOTS: usize = 1 << 15;
const SIZES: [Size; 4] = [
    Size { name: "cached_10%", slots: CACHED_SLOTS, keys: CACHED_SLOTS / 10 },
    Size { name: "cached_50%", slots: CACHED_SLOTS, keys: CACHED_SLOTS / 2 },
    Size { name: "cached_90%", slots: CACHED_SLOTS, keys: CACHED_SLOTS * 9 / 10 },
    Size { name: "50M_75%", slots: 1 << 26, keys: 50_000_000 },
];

/// The operations that are compared.
trait Contender<K> {
    const NAME: &str;
    fn new(size: Size) -> Self;
    fn clear(&mut self);
    fn insert(&mut self, keys: &[K]);
    fn contains(&self, keys: &[K]) -> BooleanBuffer;
    fn find(&self, keys: &[K], found: &mut [K]);
    fn retrieve_all(&self) -> Vec<K>;
    fn double(&mut self);
}

impl<K: Key> Contender<K> for Set<K> {
    const NAME: &str = "querna";

    fn new(size: Size) -> Self {
        Self::with_max_load(size.slots * 95 / 100, 0.95).unwrap()
    }

    fn clear(&mut self) {
        self.clear();
    }

    fn insert(&mut self, keys: &[K]) {
        self.insert(keys).unwrap();
    }

    fn contains(&self, keys: &[K]) -> BooleanBuffer {
        self.contains(keys)
    }

    fn find(&self, keys: &[K], found: &mut [K]) {
        self.find(keys, K::default(), found).unwrap();
    }

    fn retrieve_all(&self) -> Vec<K> {
        self.retrieve_all()
    }

    fn double(&mut self) {
        self.rehash(self.capacity() * 2).unwrap();
    }
}

impl<K: Key + Hash> Contender<K> for Hashbrown<K> {
    const NAME: &str = "hashbrown";

    /// It never fills more than seven slots in eight, so at 90% it gets twice the slots.
    fn new(size: Size) -> Self {
        Self::with_capacity_and_hasher(size.keys.max(size.slots / 8 * 7), ahash::RandomState::new())
    }

    fn clear(&mut self) {
        self.clear();
    }

    fn insert(&mut self, keys: &[K]) {
        for &key in keys {
            self.insert(key);
        }
    }

    fn contains(&self, keys: &[K]) -> BooleanBuffer {
        BooleanBuffer::collect_bool(keys.len(), |row| self.contains(&keys[row]))
    }

    fn find(&self, keys: &[K], found: &mut [K]) {
        for (found, key) in found.iter_mut().zip(keys) {
            *found = self.get(key).copied().unwrap_or_default();
        }
    }

    fn retrieve_all(&self) -> Vec<K> {
        self.iter().copied().collect()
    }

    fn double(&mut self) {
        self.reserve(self.capacity() * 2 - self.len());
    }
}

pub fn run(criterion: &mut Criterion) {
    // Distinct indices give distinct keys: each step can be undone.
    let narrow = |index: usize| {
        let bits = (index as u32).wrapping_mul(0x9e37_79b9);
        (bits ^ bits >> 15).wrapping_mul(0x2c1b_3c6d)
    };
    let wide = |index: usize| scatter(index as u64);
    for size in SIZES {
        measure::<_, Set<_>>(criterion, size, narrow);
        measure::<_, Hashbrown<_>>(criterion, size, narrow);
        measure::<_, Set<_>>(criterion, size, wide);
        measure::<_, Hashbrown<_>>(criterion, size, wide);
    }
}

fn measure<K: Key, T: Contender<K>>(criterion: &mut Criterion, size: Size, key: fn(usize) -> K) {
    let id = |case: &str| BenchmarkId::new(T::NAME, format!("{}_{}bit{case}", size.name, 8 * size_of::<K>()));
    let random_below = |limit: usize, draw: usize| scatter(!(draw as u64)) as usize % limit;
    let mut group = |name: &str, elements: usize, run: &mut dyn FnMut(&mut crate::Group)| {
        run(crate::group(criterion, name).throughput(Throughput::Elements(elements as u64)));
    };

    // Small tables take several sets of keys in turn, or the branch predictor would learn the one.
    let rounds = (1usize << 18).div_ceil(size.keys);
    for (case, repeats) in [("_unique", 1), ("_repeated", 3)] {
        let rows = size.keys * repeats;
        let mut input = LazyCell::new(|| {
            // Every key comes `repeats` times, in random order.
            let mut keys = Vec::from_iter((0..rounds * rows).map(|row| key(row / repeats)));
            for keys in keys.chunks_mut(rows).filter(|_| repeats > 1) {
                (1..rows).for_each(|row| keys.swap(row, random_below(row + 1, row)));
            }
            let mut table = T::new(size);
            table.insert(&keys[..rows.min(1 << 22)]); // The first touch of its pages is not timed.
            (keys, table)
        });
        group("set_insert", rows * rounds, &mut |group| {
            group.bench_function(id(case), |bench| {
                let (keys, table) = LazyCell::force_mut(&mut input);
                let mut fill = |keys| {
                    table.clear();
                    timed(|| table.insert(keys))
                };
                bench.iter_custom(|count| (0..count).map(|_| keys.chunks(rows).map(&mut fill).sum::<Duration>()).sum());
            });
        });
    }

    let filled = || {
        let mut table = T::new(size);
        table.insert(&Vec::from_iter((0..size.keys).map(key)));
        table
    };
    let table = LazyCell::new(filled);
    let probe_count = size.keys.clamp(1 << 18, 1 << 22);
    for hit_percent in [0, 50, 100] {
        let probes = LazyCell::new(|| {
            let is_hit = |row| random_below(100, 2 * row) < hit_percent;
            let index = |row| random_below(size.keys, 2 * row + 1) + if is_hit(row) { 0 } else { size.keys + row };
            Vec::from_iter((0..probe_count).map(index).map(key))
        });
        let id = || id(&format!("_{hit_percent}%_hits"));
        group("set_contains", probe_count, &mut |group| {
            group.bench_function(id(), |bench| {
                let (table, probes) = (&*table, &*probes);
                bench.iter(|| table.contains(probes));
            });
        });
        group("set_find", probe_count, &mut |group| {
            group.bench_function(id(), |bench| {
                let (table, probes, mut found) = (&*table, &*probes, probes.clone());
                bench.iter(|| table.find(probes, black_box(&mut found)));
            });
        });
    }
    group("set_retrieve_all", size.keys, &mut |group| {
        group.bench_function(id(""), |bench| {
            let table = &*table;
            bench.iter(|| table.retrieve_all());
        });
    });
    group("set_rehash", size.keys, &mut |group| {
        group.bench_function(id(""), |bench| {
            bench.iter_batched_ref(filled, T::double, criterion::BatchSize::PerIteration);
        });
    });
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}
