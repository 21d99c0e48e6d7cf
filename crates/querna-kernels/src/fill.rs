//! The fill check: does a chunk of an array hold nothing but one value?
//!
//! Elements are compared by their bits, so `-0.0` is not `0.0`, and a NaN equals only the same NaN. The `nan`
//! functions accept every NaN. Each check stops at the first block that differs.

use crate::Error;
use crate::simd::dispatch;

/// Bytes compared between two chances to stop. Measured on NaNs: 256 and 4,096 are within 2%, and take 10 and 75 ns,
/// not 21, to find that the first element differs.
const BLOCK: usize = 1024;

/// Whether `bytes` is `fill` repeated a whole number of times. An element may have any width.
///
/// ```
/// use querna_kernels::fill::is_fill;
/// let fill = 0.0f32.to_le_bytes();
/// assert!(is_fill(&[fill, fill].concat(), &fill));
/// assert!(!is_fill(&[fill, (-0.0f32).to_le_bytes()].concat(), &fill));
/// ```
pub fn is_fill(bytes: &[u8], fill: &[u8]) -> bool {
    if bytes.is_empty() {
        return true;
    }
    if !bytes.len().is_multiple_of(fill.len()) || !bytes.starts_with(fill) {
        return false;
    }
    // Bytes repeat with a period exactly when they equal themselves shifted by it. A period that is a multiple of 64
    // keeps both sides equally aligned, and a short one keeps the second read in the nearest cache.
    let period = fill.len() << 6u32.saturating_sub(fill.len().trailing_zeros());
    let repeats =
        |bytes: &[u8], period: usize| bytes.len() <= period || bytes[period..] == bytes[..bytes.len() - period];
    repeats(&bytes[..bytes.len().min(period)], fill.len()) && repeats(bytes, period)
}

/// Whether `bytes` is a whole number of IEEE floats of `width` bytes (2, 4 or 8), in the host's byte order, that are
/// all NaN, of any sign and payload. False for any other width.
pub fn is_nan(bytes: &[u8], width: usize) -> bool {
    match width {
        2 => all_elements(bytes, |bits| u16::from_ne_bytes(bits) & 0x7fff > 0x7c00),
        4 => all_elements(bytes, |bits| f32::from_ne_bytes(bits).is_nan()),
        8 => all_elements(bytes, |bits| f64::from_ne_bytes(bits).is_nan()),
        _ => false,
    }
}

fn all_elements<const WIDTH: usize>(bytes: &[u8], test: impl Fn([u8; WIDTH]) -> bool) -> bool {
    let (elements, rest) = bytes.as_chunks::<WIDTH>();
    rest.is_empty()
        && dispatch!('blocks: {
            for block in elements.chunks(BLOCK / WIDTH) {
                if !block.iter().fold(true, |all, &element| all & test(element)) {
                    break 'blocks false;
                }
            }
            true
        })
}

/// A box of elements inside a larger buffer, such as the part of an edge chunk that lies within its array.
#[derive(Clone, Copy, Debug)]
pub struct Strided<'a> {
    bytes: &'a [u8],
    width: usize,
    shape: &'a [usize],
    strides: &'a [usize],
}

impl<'a> Strided<'a> {
    /// A view of elements of `width` bytes whose first is at the start of `bytes`. Along each axis there are `shape`
    /// elements, `strides` elements apart.
    pub fn new(bytes: &'a [u8], width: usize, shape: &'a [usize], strides: &'a [usize]) -> Result<Self, Error> {
        Error::check_length("strides", shape.len(), strides.len())?;
        let span = shape.iter().zip(strides).try_fold(1usize, |span, (&length, &stride)| {
            span.checked_add(length.saturating_sub(1).checked_mul(stride)?)
        });
        let fits = span.and_then(|span| span.checked_mul(width)).is_some_and(|span| span <= bytes.len());
        if !fits && !shape.contains(&0) {
            return Err(Error::InvalidArgument(format!(
                "a view of shape {shape:?} and strides {strides:?} with {width}-byte elements overruns {} bytes",
                bytes.len()
            )));
        }
        Ok(Self { bytes, width, shape, strides })
    }

    /// Whether every element equals `fill`.
    pub fn is_fill(&self, fill: &[u8]) -> bool {
        self.all_runs(&|run| fill.len() == self.width && is_fill(run, fill))
    }

    /// Whether every element is a NaN, as in [`is_nan`].
    pub fn is_nan(&self) -> bool {
        self.all_runs(&|run| is_nan(run, self.width))
    }

    /// Tests each longest run of adjacent elements, in memory order whatever the order of the axes.
    fn all_runs(&self, test: &dyn Fn(&[u8]) -> bool) -> bool {
        if self.shape.contains(&0) {
            return true;
        }
        let axes = self.shape.iter().zip(self.strides).filter(|&(&length, &stride)| length > 1 && stride > 0);
        let mut axes: Vec<_> = axes.map(|(&length, &stride)| (stride * self.width, length)).collect();
        axes.sort_unstable_by(|left, right| right.cmp(left));
        let mut run = self.width;
        while let Some((_, length)) = axes.pop_if(|(stride, _)| *stride == run) {
            run *= length;
        }
        walk(self.bytes, &axes, run, test)
    }
}

fn walk(bytes: &[u8], axes: &[(usize, usize)], run: usize, test: &dyn Fn(&[u8]) -> bool) -> bool {
    match axes.split_first() {
        None => test(&bytes[..run]),
        Some((&(stride, length), inner)) => (0..length).all(|index| walk(&bytes[index * stride..], inner, run, test)),
    }
}
