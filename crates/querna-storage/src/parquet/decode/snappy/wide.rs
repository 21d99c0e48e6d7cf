//! Decodes sixteen Snappy tags at a time, with AVX-512.
//!
//! Numbers and text compress to tags of about three bytes, and a plain decoder spends its time finding where each next
//! tag starts. Here every byte of a 64-byte window is taken for a tag, which gives a table of successors. Composing the
//! table with itself gives jumps of 2, 4 and 8 tags, and those lead from the first tag to all sixteen:
//!
//! ```text
//! position     0  1  2  3  4  5  6  7        tags start at 0, 3, 5, ...
//! successor    3  4  7  5  6  7  .  .
//! two on       5  6  .  7  .  .  .  .
//! ```
//!
//! What is left is sixteen copies of a fixed size, with no branch. On TPC-H pages this takes 1.6 to 2.4 ns for a tag
//! where the `snap` crate takes 2.8 to 4 (Zen 4). Without VBMI, permuting 16-bit lanes is slower than [`super::pairs`].

use std::arch::x86_64::*;

use querna_kernels::simd::Avx512Vbmi;

use super::BulkDecoder;

const TAGS: usize = 16;

/// The most bytes that a tag in a window stands for.
const LONGEST: usize = 64;

/// The wide decoder, if the processor has it and positions in the output fit its lanes.
pub(super) fn decoder(output_len: usize) -> Option<BulkDecoder> {
    let _proof = Avx512Vbmi::detect().filter(|_| i32::try_from(output_len).is_ok())?;
    // SAFETY: `_proof` is of the features.
    Some(|input, output, written| unsafe { decode_windows(input, output, written) })
}

/// Whether a window can be loaded, and its copies can run over their ends.
fn has_room(input: &[u8], output_left: usize) -> bool {
    input.len() >= 64 + LONGEST && output_left >= (TAGS + 1) * LONGEST
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,popcnt")]
fn decode_windows(input: &mut &[u8], output: &mut [u8], mut written: usize) -> usize {
    let (start, capacity, mut rest) = (output.as_mut_ptr(), output.len(), *input);
    // A window's copies run while the next is parsed. Each waits long for its own results, so that saves a quarter.
    let mut plans = [Plan::EMPTY; 2];
    let mut current = 0;
    while let Some(window) = rest.first_chunk().filter(|_| has_room(rest, capacity - written)) {
        let tags = Tags::find(vector(*window));
        let (usual, produced) = plans[current].prepare(&tags, rest.as_ptr(), start, written);
        current ^= 1;
        // SAFETY: `prepare` made this plan where there was room, and the plans before it have run.
        unsafe { plans[current].run() };
        if usual < TAGS {
            rest = &rest[lanes::<u32, TAGS>(tags.positions)[usual] as u8 as usize..];
            written += plans[current ^ 1].targets[usual] as usize;
            break;
        }
        (rest, written) = (&rest[tags.advance..], written + produced);
    }
    // SAFETY: as above.
    unsafe { plans[current ^ 1].run() };
    *input = rest;
    written
}

#[inline(always)]
fn vector(bytes: [u8; 64]) -> __m512i {
    // SAFETY: any 64 bytes are a vector.
    unsafe { std::mem::transmute(bytes) }
}

#[inline(always)]
fn lanes<T: bytemuck::Pod, const N: usize>(vector: __m512i) -> [T; N] {
    // SAFETY: a vector is 64 plain bytes.
    bytemuck::cast(unsafe { std::mem::transmute::<__m512i, [u8; 64]>(vector) })
}

/// The first sixteen tags of a window, one in each 32-bit lane.
struct Tags {
    /// Where each starts, in every byte of its lane.
    positions: __m512i,
    /// Its first four bytes.
    words: __m512i,
    /// Those that end within the window. The other lanes repeat the first that does not.
    whole: __mmask16,
    /// Where the tag after the whole ones starts.
    advance: usize,
}

impl Tags {
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi,popcnt")]
    fn find(window: __m512i) -> Self {
        let each = |byte| _mm512_set1_epi8(byte);
        let own = vector(std::array::from_fn(|position| position as u8));
        let (kinds, codes) =
            (_mm512_and_si512(window, each(3)), _mm512_and_si512(_mm512_srli_epi16::<2>(window), each(63)));
        let after_copy = _mm512_add_epi8(kinds, _mm512_add_epi8(own, each(1)));
        let literals = _mm512_testn_epi8_mask(window, each(3));
        let next = _mm512_mask_add_epi8(after_copy, literals, codes, _mm512_add_epi8(own, each(2)));

        let one_on = _mm512_mask_mov_epi8(own, _mm512_cmplt_epu8_mask(next, each(64)), next);
        let two_on = _mm512_permutexvar_epi8(one_on, one_on);
        let four_on = _mm512_permutexvar_epi8(two_on, two_on);
        let eight_on = _mm512_permutexvar_epi8(four_on, four_on);
        // Each lane makes the jumps that add up to its number.
        let mut positions = _mm512_maskz_permutexvar_epi8(0xF0F0_F0F0_F0F0_F0F0, _mm512_setzero_si512(), one_on);
        positions = _mm512_mask_permutexvar_epi8(positions, 0xFF00_FF00_FF00_FF00, positions, two_on);
        positions = _mm512_mask_permutexvar_epi8(positions, 0xFFFF_0000_FFFF_0000, positions, four_on);
        positions = _mm512_mask_permutexvar_epi8(positions, 0xFFFF_FFFF_0000_0000, positions, eight_on);
        Self {
            positions,
            words: _mm512_permutexvar_epi8(_mm512_add_epi8(positions, _mm512_set1_epi32(0x0302_0100)), window),
            whole: _mm512_cmpneq_epi32_mask(positions, _mm512_permutexvar_epi8(positions, one_on)),
            advance: (_mm512_cvtsi512_si32(_mm512_permutexvar_epi8(eight_on, eight_on)) & 0xFF) as usize,
        }
    }
}

/// Makes copies of copies read from where those did. Literals have the offset 0.
///
/// A sorted key is a literal byte and a copy from the key before it. A load from stores that are so recent waits for
/// them to reach the cache, and so eight keys would wait eight times. This saves a third of their time.
#[inline]
#[target_feature(enable = "avx512f,popcnt")]
fn shorten_chains(mut offsets: __m512i, targets: __m512i, ends: __m512i) -> __m512i {
    macro_rules! look_back {
        ($tags:literal) => {
            let earlier = |lanes| _mm512_alignr_epi32::<{ 16 - $tags }>(lanes, _mm512_setzero_si512());
            let starts_inside = _mm512_cmpge_epi32_mask(_mm512_sub_epi32(targets, offsets), earlier(targets));
            let inside = _mm512_mask_cmple_epi32_mask(starts_inside, _mm512_sub_epi32(ends, offsets), earlier(ends));
            offsets = _mm512_mask_add_epi32(offsets, inside, offsets, earlier(offsets));
        };
    }
    let near = _mm512_cmplt_epu32_mask(_mm512_sub_epi32(offsets, _mm512_set1_epi32(1)), _mm512_set1_epi32(16));
    if near.count_ones() >= 3 {
        look_back!(2);
        look_back!(4);
        look_back!(8);
    }
    offsets
}

/// The copies for one window. Each may run over its end, since the next overwrites that.
#[derive(Clone, Copy)]
struct Plan {
    sources: [usize; TAGS],
    /// Counted from `output`.
    targets: [u32; TAGS],
    output: *mut u8,
    copies: usize,
    /// Whether there are sixteen copies of at most sixteen bytes.
    short: bool,
}

impl Plan {
    const EMPTY: Self =
        Self { sources: [0; TAGS], targets: [0; TAGS], output: std::ptr::null_mut(), copies: 0, short: false };

    /// Plans the tags before the first unusual one, and gives their number and, if that is all, their output.
    ///
    /// Unusual are long literals, four-byte offsets, copies that overlap themselves and copies from before the start.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi,popcnt")]
    fn prepare(&mut self, tags: &Tags, window: *const u8, output: *mut u8, written: usize) -> (usize, usize) {
        let (each, zero) = (|value| _mm512_set1_epi32(value), _mm512_setzero_si512());
        let bits = |vector, mask| _mm512_and_si512(vector, each(mask));
        let (kinds, codes) = (bits(tags.words, 3), bits(_mm512_srli_epi32::<2>(tags.words), 63));
        let (copies, near) =
            (_mm512_mask_test_epi32_mask(tags.whole, kinds, kinds), _mm512_cmpeq_epi32_mask(kinds, each(1)));
        let lens = _mm512_mask_add_epi32(_mm512_add_epi32(codes, each(1)), near, bits(codes, 7), each(4));
        let lens = _mm512_maskz_mov_epi32(tags.whole, lens);
        let stored = _mm512_srli_epi32::<8>(tags.words);
        let high = _mm512_slli_epi32::<8>(_mm512_srli_epi32::<3>(codes));
        let offsets = _mm512_mask_or_epi32(bits(stored, 0xFFFF), near, bits(stored, 0xFF), high);

        let mut ends = _mm512_add_epi32(lens, _mm512_alignr_epi32::<15>(lens, zero));
        ends = _mm512_add_epi32(ends, _mm512_alignr_epi32::<14>(ends, zero));
        ends = _mm512_add_epi32(ends, _mm512_alignr_epi32::<12>(ends, zero));
        ends = _mm512_add_epi32(ends, _mm512_alignr_epi32::<8>(ends, zero));
        let targets = _mm512_sub_epi32(ends, lens);
        let overlapping = _mm512_mask_cmplt_epi32_mask(copies, offsets, lens);
        let offsets = shorten_chains(_mm512_maskz_mov_epi32(copies, offsets), targets, ends);
        // A copy's source is counted from the output, and a literal's from the window.
        let sources =
            _mm512_mask_sub_epi32(_mm512_add_epi32(bits(tags.positions, 0xFF), each(1)), copies, targets, offsets);
        let unusual = _mm512_mask_cmpgt_epi32_mask(!copies, lens, each(60))
            | _mm512_mask_cmpeq_epi32_mask(copies, kinds, each(3))
            | overlapping
            | _mm512_cmplt_epi32_mask(sources, each(-(written as i32)))
            | !tags.whole & 1;

        self.output = output.wrapping_add(written);
        let [window, output] =
            [window.expose_provenance(), self.output.expose_provenance()].map(|base| _mm512_set1_epi64(base as i64));
        let addresses =
            |half, copies| _mm512_add_epi64(_mm512_cvtepi32_epi64(half), _mm512_mask_mov_epi64(window, copies, output));
        let (low, high) = (_mm512_castsi512_si256(sources), _mm512_extracti64x4_epi64::<1>(sources));
        self.sources =
            bytemuck::cast([addresses(low, copies as u8), addresses(high, (copies >> 8) as u8)].map(lanes::<u64, 8>));
        self.targets = lanes(targets);
        self.copies = unusual.trailing_zeros() as usize;
        self.short = unusual | _mm512_cmpgt_epi32_mask(lens, each(16)) == 0;
        (self.copies, _mm_extract_epi32::<3>(_mm512_extracti32x4_epi32::<3>(ends)) as usize)
    }

    /// # Safety
    ///
    /// The plan is empty, or it was prepared where [`has_room`] held, on buffers that are still borrowed.
    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: a target lies at most `TAGS * LONGEST` bytes on, and a source in the window or between the start of the
        // output and its target. There is room for `LONGEST` bytes from each.
        unsafe { if self.short { self.copy::<16>(TAGS) } else { self.copy::<LONGEST>(self.copies) } }
    }

    #[inline(always)]
    unsafe fn copy<const BYTES: usize>(&self, copies: usize) {
        for (&source, &target) in self.sources.iter().zip(&self.targets).take(copies) {
            // SAFETY: see `run`.
            unsafe {
                let bytes = std::ptr::with_exposed_provenance::<[u8; BYTES]>(source).read();
                self.output.add(target as usize).cast::<[u8; BYTES]>().write(bytes);
            }
        }
    }
}
