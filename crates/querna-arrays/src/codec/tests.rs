//! Decoding part of a chunk, against what was encoded.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use rust_hdf5::format::messages::filter::{BloscCompressor, BloscShuffle, FilterPipeline, apply_filters};

use super::{Codec, Expected, decode, shuffle};

/// Cells of four bytes, none of them zero.
fn chunk(cells: u32) -> Vec<u8> {
    (0..cells).flat_map(|cell| (0x4141_4141 | (cell * 7 % 1009) | (cell / 500) << 16).to_le_bytes()).collect()
}

fn blosc(bytes: &[u8], compressor: BloscCompressor, shuffle: BloscShuffle) -> Vec<(Vec<Codec>, Vec<u8>)> {
    let mut pipeline = FilterPipeline::blosc_with_blocksize(compressor, 1, shuffle, 1 << 14).unwrap();
    pipeline.filters[0].cd_values[2] = 4;
    let frame = apply_filters(&pipeline, bytes).unwrap();
    vec![(vec![Codec::Identity, Codec::Blosc], frame.clone()), (vec![Codec::of_filter(&pipeline.filters[0])], frame)]
}

/// The chunk under each list of codecs that can leave cells out.
fn encodings(bytes: &[u8]) -> Vec<(Vec<Codec>, Vec<u8>)> {
    let mut deflated = vec![0; 2 * bytes.len()];
    let len = libdeflater::Compressor::default().zlib_compress(&shuffle(bytes, 4), &mut deflated).unwrap();
    let others = vec![
        (vec![Codec::Shuffle(4), Codec::Zlib], deflated[..len].to_vec()),
        (vec![Codec::Shuffle(6), Codec::Zstd], zstd::bulk::compress(&shuffle(bytes, 6), 1).unwrap()),
        (vec![Codec::Zstd], zstd::bulk::compress(bytes, 1).unwrap()),
    ];
    [
        blosc(bytes, BloscCompressor::BloscLz, BloscShuffle::Byte),
        blosc(bytes, BloscCompressor::Lz4, BloscShuffle::Bit),
        others,
    ]
    .concat()
}

#[test]
fn cells_that_are_not_needed_are_left_out() {
    let bytes = chunk(70_000);
    for (codecs, stored) in encodings(&bytes) {
        let decoded = decode(&codecs, 0, stored, &Expected::cells(bytes.len(), 4, Some(&[10..20, 40..50]))).unwrap();
        assert_eq!((decoded.len(), &decoded[40..80]), (bytes.len(), &bytes[40..80]), "{codecs:?}");
        assert_eq!(decoded[270_000..270_004], [0; 4], "{codecs:?}");
    }
}

#[test]
fn a_zstd_frame_that_is_cut_short_or_fails_its_checksum_is_an_error_whatever_is_needed() {
    let bytes = chunk(70_000);
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    let mut cut = compressor.compress(&bytes).unwrap();
    cut.pop();
    compressor.include_checksum(true).unwrap();
    let mut changed = compressor.compress(&bytes).unwrap();
    *changed.last_mut().unwrap() ^= 1;
    for stored in [cut, changed] {
        assert!(decode(&[Codec::Zstd], 0, stored, &Expected::cells(bytes.len(), 4, Some(&[0..1, 5..9]))).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn needed_cells_are_those_that_were_encoded(cells in 40_000..60_000_u32, steps in vec(vec((1..25_000_usize, 1..3000_usize), 1..5), 6)) {
        let bytes = chunk(cells);
        let encodings = encodings(&bytes);
        for steps in steps {
            let after = |end: &mut usize, (gap, len): (usize, usize)| {
                let start = *end + gap;
                *end = start + len;
                (start < cells as usize).then(|| start..(cells as usize).min(*end))
            };
            let needed: Vec<Range<usize>> = steps.into_iter().scan(0, after).collect();
            for (codecs, stored) in encodings.clone() {
                let decoded = decode(&codecs, 0, stored, &Expected::cells(bytes.len(), 4, Some(&needed))).unwrap();
                let is_same = |cells: &Range<usize>| decoded[4 * cells.start..4 * cells.end] == bytes[4 * cells.start..4 * cells.end];
                prop_assert!(decoded.len() == bytes.len() && needed.iter().all(is_same), "{codecs:?}");
            }
        }
    }
}
