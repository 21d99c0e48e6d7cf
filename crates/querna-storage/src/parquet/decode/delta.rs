//! Undoes the delta and byte-stream-split encodings, a whole page at a time.

use arrow::datatypes::ArrowNativeType;
use querna_kernels::simd::dispatch;

use super::header::{varint, zigzag};
use super::pages::{PADDING, PageBytes};
use super::unpack::Unpack;
use super::{CUT_SHORT, Unsupported};
use crate::error::Attempt;

/// A few bytes can stand for any number of values. A page that would grow beyond this is read bit by bit.
const MOST_BYTES: usize = 64 << 20;

/// Takes integers off the front of a page. They wrap around, so `narrow` may drop their high bits.
fn sums<T: ArrowNativeType>(page: &mut PageBytes, narrow: impl Fn(i64) -> T) -> Attempt<Vec<T>> {
    dispatch!(up_to_avx2: isa => sums_with(isa, page, narrow))
}

#[inline(always)]
fn sums_with<T: ArrowNativeType>(isa: impl Unpack, page: &mut PageBytes, narrow: impl Fn(i64) -> T) -> Attempt<Vec<T>> {
    let (mut rest, padded) = (page.bytes(), page.padded());
    let mut count = || varint(&mut rest).and_then(|count| usize::try_from(count).ok()).ok_or(CUT_SHORT);
    let (block, miniblocks, total) = (count()?, count()?, count()?);
    let miniblock = block.checked_div(miniblocks).unwrap_or(0);
    if miniblock == 0 || miniblock % 8 != 0 || block.max(total) > MOST_BYTES / size_of::<T>() {
        return Err(Unsupported.into());
    }
    let mut sum = zigzag(&mut rest).ok_or(CUT_SHORT)?;
    let (mut values, mut deltas) = (Vec::with_capacity(total + PADDING), Vec::new());
    values.extend((total > 0).then(|| narrow(sum)));
    while values.len() < total {
        let least = zigzag(&mut rest).ok_or(CUT_SHORT)?;
        let mut add = |delta: u64| {
            sum = sum.wrapping_add(least.wrapping_add(delta as i64));
            narrow(sum)
        };
        // The last block has widths for miniblocks that it lacks.
        let widths = rest.split_off(..miniblocks).ok_or(CUT_SHORT)?;
        for width in widths.iter().take((total - values.len()).div_ceil(miniblock)).map(|&it| usize::from(it)) {
            let count = miniblock.min(total - values.len());
            if width > 64 || (count * width).div_ceil(8) > rest.len() {
                return Err(CUT_SHORT.into());
            }
            let packed = &padded[page.len() - rest.len()..];
            if width <= 32 {
                deltas.clear();
                isa.unpack(packed, 0, width, count, &mut deltas);
                values.extend(deltas.iter().map(|&delta| add(delta.into())));
            } else {
                values.extend((0..count).map(|index| add(unpack_wide(packed, index * width, width))));
            }
            rest = rest.get(miniblock / 8 * width..).unwrap_or_default();
        }
    }
    page.split_front(page.len() - rest.len());
    Ok(values)
}

#[inline(always)]
fn unpack_wide(padded: &[u8], bit: usize, width: usize) -> u64 {
    let word = padded[bit / 8..].first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes));
    (word >> (bit % 8)) as u64 & u64::MAX >> (64 - width)
}

/// Takes integers of four or eight bytes off the front of a page, and gives them plain.
pub(super) fn integers(page: &mut PageBytes, width: usize) -> Attempt<PageBytes> {
    Ok(match width {
        4 => PageBytes::of(sums(page, |sum| (sum as i32).to_le())?),
        _ => PageBytes::of(sums(page, i64::to_le)?),
    })
}

/// The lengths and the bytes of texts, of which each is stored as what follows a prefix of the one before.
pub(super) fn prefixed(mut page: PageBytes) -> Attempt<(PageBytes, PageBytes)> {
    let (prefixes, suffixes) = (sums(&mut page, |sum| sum as u32)?, sums(&mut page, |sum| sum as u32)?);
    let lengths = prefixes.iter().zip(&suffixes).map(|(&prefix, &suffix)| prefix as usize + suffix as usize);
    let total: usize = lengths.clone().sum();
    if total > MOST_BYTES {
        return Err(Unsupported.into());
    }
    let (mut rest, mut bytes, mut previous) = (page.bytes(), Vec::with_capacity(total + PADDING), 0);
    for (&prefix, &suffix) in prefixes.iter().zip(&suffixes) {
        let (shared, start) = (previous..previous + prefix as usize, bytes.len());
        if shared.end > start {
            return Err("a text shares more with the one before than that has".into());
        }
        bytes.extend_from_within(shared);
        bytes.extend_from_slice(rest.split_off(..suffix as usize).ok_or(CUT_SHORT)?);
        previous = start;
    }
    Ok((PageBytes::of(lengths.map(|length| (length as u32).to_le()).collect()), PageBytes::of(bytes)))
}

/// Plain values, from a page that has the first bytes of them all, then the second bytes, and so on.
pub(super) fn unsplit(page: &PageBytes, width: usize) -> PageBytes {
    #[inline(always)]
    fn words<const N: usize, T: ArrowNativeType>(bytes: &[u8], narrow: impl Fn(u64) -> T) -> PageBytes {
        let count = bytes.len() / N;
        let streams: [_; N] = std::array::from_fn(|stream| &bytes[stream * count..][..count]);
        let mut values = Vec::with_capacity(count + PADDING);
        values.resize(count, T::default());
        for (index, value) in values[..count].iter_mut().enumerate() {
            *value = narrow((0..N).fold(0, |word, stream| word | u64::from(streams[stream][index]) << (8 * stream)));
        }
        PageBytes::of(values)
    }
    let (bytes, count) = (page.bytes(), page.len() / width);
    match width {
        4 => dispatch!(up_to_avx2: { words::<4, _>(bytes, |word| (word as u32).to_le()) }),
        8 => dispatch!(up_to_avx2: { words::<8, _>(bytes, u64::to_le) }),
        _ => PageBytes::of((0..count * width).map(|at| bytes[at % width * count + at / width]).collect()),
    }
}
