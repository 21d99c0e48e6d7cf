//! Makes a large vector on all threads, so that none of them waits for it to be cleared or filled.

use std::mem::MaybeUninit;

use querna_source::{Error, Result, Workers};

/// The bytes that one task writes. Measured on TPC-H in memory: a quarter of it and four times it are within 1%.
const STRIPE_BYTES: usize = 1 << 17;

/// So many values from `make`.
pub(crate) fn filled<T: Send>(workers: &dyn Workers, count: usize, make: impl Fn() -> T + Sync) -> Result<Vec<T>> {
    let stripe = STRIPE_BYTES / size_of::<T>();
    let lengths: Vec<_> = (0..count).step_by(stripe).map(|start| stripe.min(count - start)).collect();
    from_parts(workers, &lengths, |part| (0..lengths[part]).map(|_| make()))
}

/// The values of each part in turn. Each must have at least its length.
pub(crate) fn from_parts<T: Send, Part: IntoIterator<Item = T>>(
    workers: &dyn Workers,
    lengths: &[usize],
    part: impl Fn(usize) -> Part + Sync,
) -> Result<Vec<T>> {
    let total = lengths.iter().sum();
    let mut all = Vec::with_capacity(total);
    let mut rest = &mut all.spare_capacity_mut()[..total];
    let places = lengths.iter().map(|&length| rest.split_off_mut(..length).unwrap_or_default());
    workers.map(places.enumerate(), |(index, place): (_, &mut [MaybeUninit<T>])| {
        let mut written = 0;
        place.iter_mut().zip(part(index)).for_each(|(slot, value)| {
            slot.write(value);
            written += 1;
        });
        if written == place.len() { Ok(()) } else { Err(Error::internal("a part of a vector is too short")) }
    })?;
    // SAFETY: the places tile the first `total` slots, and `map` succeeds only if it has filled each one.
    // Clearing them first would be a serial pass over the whole vector.
    unsafe { all.set_len(total) };
    Ok(all)
}
