//! Reads Parquet's mixture of repeated and bit-packed runs, which holds dictionary codes and definition levels.

use arrow::buffer::BooleanBuffer;
use querna_kernels::simd::dispatch;

use super::header::varint;
use super::pages::PageBytes;
use super::unpack::{Unpack, bits_from, unpack_one};
use super::{CUT_SHORT, Picks};
use crate::error::Attempt;

/// With fewer than one value in this many wanted, taking each by itself beats unpacking them all. Measured: it is no
/// slower at any share up to a half.
const SPARSE: usize = 2;

#[derive(Clone)]
pub(super) struct Hybrid {
    bytes: PageBytes,
    position: Position,
}

/// A place in a sequence of runs.
#[derive(Clone, Copy)]
struct Position {
    /// The bits in a value.
    width: usize,
    /// The byte at which the next run starts.
    next_run: usize,
    /// The values that the current run still has.
    left: usize,
    run: Run,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Run {
    Repeated(u32),
    /// The next value starts at this bit.
    Packed(usize),
}

impl Position {
    /// Moves on to a run that has values left.
    #[inline(always)]
    fn refill(&mut self, bytes: &[u8]) -> Option<()> {
        while self.left == 0 {
            let mut rest = bytes.get(self.next_run..)?;
            let header = match *rest {
                [short @ ..0x80, ref after @ ..] => {
                    rest = after;
                    short.into()
                }
                _ => varint(&mut rest)?,
            };
            let (start, count) = (bytes.len() - rest.len(), u32::try_from(header >> 1).ok()? as usize);
            if header & 1 == 0 {
                let value = rest.get(..self.width.div_ceil(8))?;
                self.run = Run::Repeated(value.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte)));
                (self.left, self.next_run) = (count, start + value.len());
            } else {
                self.run = Run::Packed(8 * start);
                (self.left, self.next_run) = (8 * count, start + count * self.width);
                if self.next_run > bytes.len() {
                    // Some writers leave out the padding of the last run.
                    self.left = 8 * rest.len() / self.width;
                }
            }
        }
        Some(())
    }

    /// Moves past `most` values or the rest of a run. Gives the run as it was, and how many values were passed.
    #[inline(always)]
    fn step(&mut self, bytes: &[u8], most: usize) -> Option<(Run, usize)> {
        self.refill(bytes)?;
        let (run, count) = (self.run, self.left.min(most));
        self.left -= count;
        if let Run::Packed(bit) = &mut self.run {
            *bit += count * self.width;
        }
        Some((run, count))
    }
}

impl Hybrid {
    pub(super) fn new(bytes: PageBytes, width: u8) -> Attempt<Self> {
        if width > 32 {
            return Err(format!("a page has codes of {width} bits").into());
        }
        Ok(Self { bytes, position: Position { width: width.into(), next_run: 0, left: 0, run: Run::Repeated(0) } })
    }

    /// Bits that lie side by side, with no header.
    pub(super) fn of_bits(bytes: PageBytes) -> Self {
        Self {
            position: Position { width: 1, next_run: bytes.len(), left: 8 * bytes.len(), run: Run::Packed(0) },
            bytes,
        }
    }

    /// Moves past the next `count` values if one run repeats `value` for all of them.
    pub(super) fn skip_if_all(&mut self, value: u32, count: usize) -> Attempt<bool> {
        self.position.refill(self.bytes.bytes()).ok_or(CUT_SHORT)?;
        let all = self.position.run == Run::Repeated(value) && self.position.left >= count;
        self.position.left -= if all { count } else { 0 };
        Ok(all)
    }

    /// The next values of a sequence whose width is one bit.
    pub(super) fn read_bits(&mut self, count: usize) -> Attempt<BooleanBuffer> {
        /// So many bits lie within one word, at whichever bit they start.
        const STEP: usize = 56;
        let (bytes, padded, mut position) = (self.bytes.bytes(), self.bytes.padded(), self.position);
        // Most runs are of ones, which are then only passed.
        let (mut words, mut start) = (vec![u64::MAX; count / 64 + 2], 0);
        while start < count {
            let (run, passed) = position.step(bytes, count - start).ok_or(CUT_SHORT)?;
            for done in (0..if run == Run::Repeated(1) { 0 } else { passed }).step_by(STEP) {
                let zeros = match run {
                    Run::Repeated(value) => {
                        if value == 0 {
                            u64::MAX
                        } else {
                            0
                        }
                    }
                    Run::Packed(bit) => !bits_from(padded, bit + done),
                };
                let (at, zeros) = (start + done, zeros & !(u64::MAX << STEP.min(passed - done)));
                words[at / 64] &= !(zeros << (at % 64));
                words[at / 64 + 1] &= !(zeros >> 1 >> (63 - at % 64));
            }
            start += passed;
        }
        self.position = position;
        Ok(BooleanBuffer::new(words.into(), 0, count))
    }

    /// Moves past the next values, and appends the picked ones to `values`.
    pub(super) fn read(&mut self, picks: Picks, values: &mut Vec<u32>) -> Attempt<()> {
        let start = values.len();
        match picks.chosen {
            None => self.read_all(picks.count, values),
            Some(chosen) if chosen.len() * SPARSE < picks.count => {
                dispatch!(up_to_avx2: self.read_some(picks, chosen, values))
            }
            Some(chosen) => self.read_all(picks.count, values).map(|()| {
                // The rows ascend, so no value is overwritten before it is moved.
                let all = &mut values[start..];
                chosen.iter().enumerate().for_each(|(slot, row)| all[slot] = all[(row - picks.first) as usize]);
                values.truncate(start + chosen.len());
            }),
        }
        .ok_or_else(|| CUT_SHORT.into())
    }

    fn read_all(&mut self, count: usize, values: &mut Vec<u32>) -> Option<()> {
        dispatch!(up_to_avx2: isa => self.read_all_with(isa, count, values))
    }

    #[inline(always)]
    fn read_all_with(&mut self, unpack: impl Unpack, mut count: usize, values: &mut Vec<u32>) -> Option<()> {
        let (bytes, padded, mut position) = (self.bytes.bytes(), self.bytes.padded(), self.position);
        values.reserve(count + 8);
        while count > 0 {
            let (run, passed) = position.step(bytes, count)?;
            match run {
                Run::Repeated(value) => unpack.repeat(value, passed, values),
                Run::Packed(bit) => unpack.unpack(padded, bit, position.width, passed, values),
            }
            count -= passed;
        }
        self.position = position;
        Some(())
    }

    #[inline(always)]
    fn read_some(&mut self, picks: Picks, chosen: &[u32], values: &mut Vec<u32>) -> Option<()> {
        let (bytes, padded, mut position) = (self.bytes.bytes(), self.bytes.padded(), self.position);
        // Each row makes way for its value.
        let (known, mut start) = (values.len(), picks.first as usize);
        values.extend_from_slice(chosen);
        let (slots, mut done, end) = (&mut values[known..], 0, start + picks.count);
        while start < end {
            let (run, passed) = position.step(bytes, end - start)?;
            let (first, width) = (start, position.width);
            start += passed;
            while let Some(slot) = slots.get_mut(done).filter(|row| (**row as usize) < start) {
                *slot = match run {
                    Run::Repeated(value) => value,
                    Run::Packed(bit) => unpack_one(padded, bit + (*slot as usize - first) * width, width),
                };
                done += 1;
            }
        }
        self.position = position;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use querna_kernels::simd::Portable;

    use super::*;

    /// Two groups of packed values, a run of eleven, and a packed group whose padding is left out.
    fn runs(width: usize) -> (Vec<u8>, Vec<u32>) {
        let value = |index: u64| (index.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32 >> (32 - width)) as u32;
        let pack = |values: &[u32]| {
            let mut bytes = vec![0; (values.len() * width).div_ceil(8)];
            (0..values.len() * width)
                .for_each(|bit| bytes[bit / 8] |= (((values[bit / width] >> (bit % width)) & 1) as u8) << (bit % 8));
            bytes
        };
        let (first, last): (Vec<_>, Vec<_>) = ((1..17).map(value).collect(), (17..20).map(value).collect());
        let bytes = [vec![2 << 1 | 1], pack(&first), vec![11 << 1], pack(&[value(99)]), vec![1 << 1 | 1], pack(&last)];
        (bytes.concat(), [first, vec![value(99); 11], last].concat())
    }

    #[test]
    fn every_width_reads_from_every_position() {
        for width in 0..=32 {
            let (bytes, expected) = runs(width);
            for skipped in 0..expected.len() {
                let rest = &expected[skipped..];
                let mut start = Hybrid::new(PageBytes::copy_of(&bytes), width as u8).unwrap();
                start.read(Picks::none(skipped), &mut Vec::new()).unwrap();
                let resumed = || Hybrid { bytes: start.bytes.clone(), position: start.position };
                for step in [1, 2, 15] {
                    let (chosen, mut found): (Vec<_>, _) =
                        ((5..5 + rest.len() as u32).step_by(step).collect(), Vec::new());
                    let picks = Picks { count: rest.len(), chosen: (step > 1).then_some(&chosen), first: 5 };
                    resumed().read(picks, &mut found).unwrap();
                    assert_eq!(found, rest.iter().copied().step_by(step).collect::<Vec<_>>());
                }
                if width == 1 {
                    assert!(resumed().read_bits(rest.len()).unwrap().iter().map(u32::from).eq(rest.iter().copied()));
                }
                let mut portable = Vec::new();
                resumed().read_all_with(Portable, rest.len(), &mut portable).unwrap();
                assert_eq!(portable, rest);
                assert!(resumed().read(Picks::all(rest.len() + 9), &mut portable).is_err());
            }
        }
    }
}
