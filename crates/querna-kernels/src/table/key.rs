//! The key types, and their hashes.

use bytemuck::Pod;

use crate::murmur3::hash_blocks;
use crate::simd::dispatch;

/// A key of a table: an integer of 32, 64 or 128 bits, signed or not. Every value is legal.
pub trait Key: Copy + Eq + Default + Send + Sync + 'static + Pod + sealed::Sealed {
    /// Writes the Murmur3 hash (seed 0) of each key's bytes, several lanes at a time.
    ///
    /// # Panics
    /// If the slices differ in length.
    fn hash_all(keys: &[Self], hashes: &mut [u32]);
}

mod sealed {
    pub trait Sealed: arrow::datatypes::ArrowNativeType {}
}

macro_rules! key {
    ($type:ty) => {
        impl sealed::Sealed for $type {}

        impl Key for $type {
            fn hash_all(keys: &[Self], hashes: &mut [u32]) {
                assert_eq!(keys.len(), hashes.len(), "one hash for each key");
                // Taken as 32-bit blocks, the keys fill whole vectors of lanes.
                let keys: &[[u32; size_of::<$type>() / 4]] = bytemuck::cast_slice(keys);
                dispatch!(for (hash, &key) in hashes.iter_mut().zip(keys) {
                    *hash = hash_blocks(key, 0);
                })
            }
        }
    };
}

key!(u32);
key!(u64);
key!(u128);
key!(i32);
key!(i64);
key!(i128);

/// Keys hashed at a time: enough to keep prefetches in flight, few enough for the first-level cache. Measured on 50,000
/// and 8 million keys: 256 is up to 9% slower, and 16,384 up to 7% faster.
pub(super) const BATCH: usize = 2048;

/// Hashes `keys` a batch at a time, and calls `visit` with each batch's first row, keys and hashes.
pub(super) fn try_for_each_batch<K: Key, E>(
    keys: &[K],
    mut visit: impl FnMut(usize, &[K], &[u32]) -> Result<(), E>,
) -> Result<(), E> {
    let mut hashes = [0; BATCH];
    for (index, keys) in keys.chunks(BATCH).enumerate() {
        let hashes = &mut hashes[..keys.len()];
        K::hash_all(keys, hashes);
        visit(index * BATCH, keys, hashes)?;
    }
    Ok(())
}

/// [`try_for_each_batch`] for a `visit` that cannot fail.
pub(super) fn for_each_batch<K: Key>(keys: &[K], mut visit: impl FnMut(usize, &[K], &[u32])) {
    let Ok(()) = try_for_each_batch(keys, |start, keys, hashes| {
        visit(start, keys, hashes);
        Ok::<(), std::convert::Infallible>(())
    });
}
