//! Sorts rows by one word each, as integers that hold the word and then the row's number.
//!
//! Splitters from a sample cut the items into buckets that fit in the cache, and threads then sort whole buckets, so
//! nothing is merged. A very common word gets a bucket of its own, in which the rows are already in order.

use std::slice::IterMut;

use querna_source::{Result, Workers};

/// So many rows are sorted by one thread. Measured against four times it: 12,000 and 24,000 texts sort 20% faster, and
/// numbers the same.
pub(super) const SORTED_ALONE: usize = 1 << 13;
/// Measured on 8 million rows: a quarter of it and four times it are within 1%.
const BUCKET_ROWS: usize = 1 << 14;
/// The words of this many rows stay in the first-level cache. Measured: a quarter of it sorts 8% slower, and four times
/// it no faster.
const CACHED_ROWS: usize = 2048;
/// Measured: from 128 to 2,048, sorts differ by under 3%.
const MOST_BUCKETS: usize = 512;
/// Measured on a sort of 6 million rows: 2 and 128 are within 3%.
const SAMPLES_PER_BUCKET: usize = 16;

/// Words of so few bits are sorted in one pass, whose places to write at stay in the second-level cache.
pub(super) const COUNTED_BITS: u32 = 12;

/// An integer wide enough for a word and a row number.
pub(super) trait Item: Copy + Ord + Default + Send + Sync + Into<u128> {
    fn new(word: u64, row: u32, row_bits: u32) -> Self;
    /// The low 64 bits of `(self - least) >> shift`.
    fn above(self, least: Self, shift: u32) -> u64;

    fn word(self, row_bits: u32) -> u64 {
        self.above(Self::default(), row_bits)
    }

    fn row(self, row_bits: u32) -> u32 {
        (self.above(Self::default(), 0) & ((1 << row_bits) - 1)) as u32
    }
}

macro_rules! item {
    ($($T:ty),+) => {$(
        impl Item for $T {
            #[inline(always)]
            fn new(word: u64, row: u32, row_bits: u32) -> Self {
                Self::from(word) << (row_bits & 63) | Self::from(row)
            }

            #[inline(always)]
            fn above(self, least: Self, shift: u32) -> u64 {
                ((self - least) >> shift) as u64
            }
        }
    )+};
}

item!(u64, u128);

/// The items of ascending `rows`, in order. `words_of` gives the word of each of some rows.
pub(super) fn sorted<I: Item>(
    workers: &dyn Workers,
    rows: &[u32],
    row_bits: u32,
    words_of: &(dyn Fn(&[u32]) -> Vec<u64> + Sync),
) -> Result<Vec<I>> {
    if rows.len() <= SORTED_ALONE {
        let mut items: Vec<_> =
            words_of(rows).iter().zip(rows).map(|(&word, &row)| I::new(word, row, row_bits)).collect();
        sort_bucket(&mut items);
        return Ok(items);
    }
    let buckets = (rows.len() / BUCKET_ROWS).next_power_of_two().clamp(8, MOST_BUCKETS);
    let splitters = splitters(rows, buckets, words_of);
    let chunks = rows.chunks(rows.len().div_ceil(4 * workers.threads()));
    let classified = workers.map(chunks.clone(), |rows| {
        let (mut numbers, mut counts) = (Vec::with_capacity(rows.len()), vec![0; buckets]);
        rows.chunks(CACHED_ROWS).for_each(|rows| classify(&words_of(rows), &splitters, &mut numbers));
        numbers.iter().for_each(|&bucket| counts[usize::from(bucket)] += 1);
        Ok((numbers, counts))
    })?;

    let mut items = vec![I::default(); rows.len()];
    let places = places_in(&mut items, &Vec::from_iter(classified.iter().map(|(_, counts)| &counts[..])));
    workers.map(chunks.zip(&classified).zip(places), |((rows, (numbers, _)), mut places)| {
        for (rows, numbers) in rows.chunks(CACHED_ROWS).zip(numbers.chunks(CACHED_ROWS)) {
            for ((word, &row), &bucket) in words_of(rows).into_iter().zip(rows).zip(numbers) {
                if let Some(place) = places[usize::from(bucket)].next() {
                    *place = I::new(word, row, row_bits);
                }
            }
        }
        Ok(())
    })?;

    let mut rest = &mut items[..];
    let lengths = (0..buckets).map(|bucket| classified.iter().map(|(_, counts)| counts[bucket]).sum());
    workers.map(lengths.filter_map(|length: usize| rest.split_off_mut(..length)), |bucket| {
        sort_bucket(bucket);
        Ok(())
    })?;
    Ok(items)
}

/// Sorts ascending `rows` by their `words`, of so many bits.
pub(super) fn by_counting(workers: &dyn Workers, rows: &mut [u32], words: &[u64], bits: u32) -> Result<()> {
    let counted = workers.map(rows.chunks(rows.len().div_ceil(2 * workers.threads())), |rows| {
        let mut counts = vec![0; 1 << bits];
        rows.iter().for_each(|&row| counts[words[row as usize] as usize] += 1);
        Ok((rows.to_vec(), counts))
    })?;
    let places = places_in(rows, &Vec::from_iter(counted.iter().map(|(_, counts)| &counts[..])));
    workers.map(counted.iter().zip(places), |((rows, _), mut places)| {
        for &row in rows {
            if let Some(place) = places[words[row as usize] as usize].next() {
                *place = row;
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// For each chunk and bucket, as many of `all` as `counts` says. Those of a bucket lie together.
fn places_in<'a, T>(mut all: &'a mut [T], counts: &[&[usize]]) -> Vec<Vec<IterMut<'a, T>>> {
    let buckets = counts.first().map_or(0, |counts| counts.len());
    let mut places: Vec<Vec<_>> = counts.iter().map(|_| Vec::with_capacity(buckets)).collect();
    for bucket in 0..buckets {
        for (places, counts) in places.iter_mut().zip(counts) {
            places.push(all.split_off_mut(..counts[bucket]).unwrap_or_default().iter_mut());
        }
    }
    places
}

/// The least word of each bucket. The sample is scattered, so that no period in the data can bias it.
fn splitters(rows: &[u32], buckets: usize, words_of: &dyn Fn(&[u32]) -> Vec<u64>) -> Vec<u64> {
    let scattered = |number: u64| ((number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * rows.len() as u64) >> 32;
    let sample = (0..buckets * SAMPLES_PER_BUCKET).map(|number| rows[scattered(number as u64) as usize]);
    let mut sample = words_of(&Vec::from_iter(sample));
    sample.sort_unstable();
    let mut previous = None;
    let after_repeats = |&word: &u64| word.saturating_add(u64::from(previous.replace(word) == Some(word)));
    sample.iter().step_by(SAMPLES_PER_BUCKET).map(after_repeats).collect()
}

/// Appends the bucket of each word. Several searches advance in step, so that none waits for its loads.
fn classify(words: &[u64], splitters: &[u64], numbers: &mut Vec<u16>) {
    fn search<const LANES: usize>(words: &[u64; LANES], splitters: &[u64]) -> [u16; LANES] {
        let (mut buckets, mut step) = ([0; LANES], splitters.len() / 2);
        while step > 0 {
            for (bucket, &word) in buckets.iter_mut().zip(words) {
                *bucket = std::hint::select_unpredictable(splitters[*bucket + step] <= word, *bucket + step, *bucket);
            }
            step /= 2;
        }
        buckets.map(|bucket| bucket as u16)
    }
    let (whole, rest) = words.as_chunks::<8>();
    whole.iter().for_each(|words| numbers.extend(search(words, splitters)));
    numbers.extend(rest.iter().flat_map(|&word| search(&[word], splitters)));
}

/// One radix pass on the highest bits that differ leaves short runs, which are then sorted by comparison.
fn sort_bucket<I: Item>(items: &mut [I]) {
    if items.len() < 256 || items.is_sorted() {
        return items.sort_unstable();
    }
    let (least, greatest) =
        items.iter().fold((items[0], items[0]), |(least, greatest), &item| (least.min(item), greatest.max(item)));
    let digit_bits = (items.len() / 8).ilog2().min(12);
    let shift = ((greatest.into() - least.into()).ilog2() + 1).saturating_sub(digit_bits);
    let mut ends = vec![0_u32; 1 << digit_bits];
    items.iter().for_each(|item| ends[item.above(least, shift) as usize] += 1);
    ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
    for item in Vec::from(&*items) {
        let end = &mut ends[item.above(least, shift) as usize];
        items[*end as usize] = item;
        *end += 1;
    }
    ends.iter().fold(0, |start, &end| {
        items[start..end as usize].sort_unstable();
        end as usize
    });
}
