//! A wavelet matrix: order statistics of any range of a list of numbers, in one step for each bit of a number.
//!
//! Each level holds one bit of every number, highest first. Between levels, the numbers whose bit is zero move to the
//! front and keep their order, so a range of one level maps to one range of zeros and one of ones in the next.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

/// Bits that can be counted up to any position in constant time.
pub(super) struct Counted(Vec<(u64, u32)>);

impl Counted {
    pub fn new(bits: &BooleanBuffer) -> Self {
        let mut ones = 0;
        let with_ones_before = |word: u64| {
            ones += word.count_ones();
            (word, ones - word.count_ones())
        };
        Self(bits.bit_chunks().iter_padded().chain([0]).map(with_ones_before).collect())
    }

    /// Where the set bits of a range stand among all set bits.
    #[inline]
    pub fn ones(&self, range: Range<usize>) -> Range<usize> {
        let before = |position: usize| {
            let (word, earlier) = self.0[position / 64];
            (earlier + (word & ((1 << (position % 64)) - 1)).count_ones()) as usize
        };
        before(range.start)..before(range.end)
    }
}

pub(super) struct Wavelet(Vec<Level>);

struct Level {
    bits: Counted,
    zeros: usize,
}

impl Level {
    /// The ranges of the next level that hold those of `range` whose bit is zero, and one.
    #[inline]
    fn split(&self, range: Range<usize>) -> (Range<usize>, Range<usize>) {
        let ones = self.bits.ones(range.clone());
        (range.start - ones.start..range.end - ones.end, self.zeros + ones.start..self.zeros + ones.end)
    }
}

impl Wavelet {
    /// No number may be above the length of the list.
    pub fn new(mut numbers: Vec<u32>) -> Self {
        let length = numbers.len();
        let mut moved = vec![0; length];
        let level = |bit: u32| {
            let bits = BooleanBuffer::collect_bool(length, |position| numbers[position] >> bit & 1 == 1);
            let zeros = length - bits.count_set_bits();
            let (mut next_zero, mut next_one) = (0, zeros);
            for &number in &numbers {
                let is_one = (number >> bit & 1) as usize;
                moved[std::hint::select_unpredictable(is_one == 1, next_one, next_zero)] = number;
                (next_zero, next_one) = (next_zero + 1 - is_one, next_one + is_one);
            }
            std::mem::swap(&mut numbers, &mut moved);
            Level { bits: Counted::new(&bits), zeros }
        };
        Self((0..usize::BITS - length.leading_zeros()).rev().map(level).collect())
    }

    /// The number in `ranges` that `rank` others there come before.
    pub fn nth<const N: usize>(&self, mut ranges: [Range<usize>; N], mut rank: usize) -> usize {
        self.0.iter().fold(0, |number, level| {
            let halves = ranges.clone().map(|range| level.split(range));
            let zeros: usize = halves.iter().map(|(zeros, _)| zeros.len()).sum();
            let is_one = rank >= zeros;
            rank -= if is_one { zeros } else { 0 };
            ranges = halves.map(|(zeros, ones)| if is_one { ones } else { zeros });
            number << 1 | usize::from(is_one)
        })
    }

    /// How many numbers in `range` are below `limit`, which is not above the length of the list.
    pub fn count_below(&self, mut range: Range<usize>, limit: usize) -> usize {
        self.0.iter().zip((0..self.0.len()).rev()).fold(0, |count, (level, bit)| {
            let (zeros, ones) = level.split(range.clone());
            let below;
            (below, range) = if limit >> bit & 1 == 1 { (zeros.len(), ones) } else { (0, zeros) };
            count + below
        })
    }
}
