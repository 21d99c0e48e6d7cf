//! Applies the codecs that exports and the stores of xarray use.

use libdeflater::{CompressionLvl, Compressor};
use rust_hdf5::blosc_compress_ctx;
use rust_hdf5::format::messages::filter::{BloscCompressor, BloscShuffle};
use serde_json::Value;
use zstd::zstd_safe::CParameter;

use super::{Codec, shuffle};
use crate::error::{Fault, too_large, unsupported};

const BLOSC_HEADER_BYTES: usize = 16;

/// Zstandard counts its symbols anew for each block of this size, so each plane of shuffled bytes gets its own counts.
const PLANE_BYTES: usize = 128 << 10;

impl Codec {
    /// Whether [`Self::encode`] can apply it.
    pub fn is_writable(&self) -> bool {
        use Codec::*;
        matches!(self, Zlib | Gzip | Zstd | Blosc | Lz4 | Shuffle(_) | Checksum { .. } | Identity)
    }

    /// Applies this step to cells of `size` bytes. `settings` are its configuration in Zarr.
    pub fn encode(&self, mut bytes: Vec<u8>, size: usize, settings: &Value) -> Result<Vec<u8>, Fault> {
        let level = settings["level"].as_i64().and_then(|level| i32::try_from(level).ok());
        Ok(match self {
            Self::Zlib | Self::Gzip => {
                let level = level.and_then(|level| CompressionLvl::new(level).ok());
                let mut compressor = Compressor::new(level.unwrap_or_default());
                let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
                let len = match self {
                    Self::Zlib => compressor.zlib_compress(&bytes, &mut packed)?,
                    _ => compressor.gzip_compress(&bytes, &mut packed)?,
                };
                packed.truncate(len);
                packed
            }
            Self::Zstd => zstandard(level.unwrap_or_default())?.compress(&bytes)?,
            Self::Blosc => blosc(&bytes, size, settings)?,
            Self::Lz4 => lz4_flex::block::compress_prepend_size(&bytes),
            Self::Shuffle(size @ 2..) => shuffle(&bytes, *size),
            Self::Checksum { function, at_start } => {
                let (at, sum) = (if *at_start { 0 } else { bytes.len() }, function(&bytes));
                bytes.splice(at..at, sum.to_le_bytes());
                bytes
            }
            Self::Identity | Self::Shuffle(_) => bytes,
            other => return Err(unsupported!("the codec {other:?} cannot be written")),
        })
    }
}

/// Its frames end with a checksum.
fn zstandard(level: i32) -> Result<zstd::bulk::Compressor<'static>, Fault> {
    let mut compressor = zstd::bulk::Compressor::new(level)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    Ok(compressor)
}

fn blosc(bytes: &[u8], size: usize, settings: &Value) -> Result<Vec<u8>, Fault> {
    if bytes.len() > i32::MAX as usize - BLOSC_HEADER_BYTES {
        return Err(too_large!("Blosc takes no chunk of 2 GiB; give smaller CHUNKS"));
    }
    let (level, size) = (settings["clevel"].as_u64().unwrap_or(5).min(9) as u32, if size < 256 { size } else { 1 });
    // Version 2 numbers these, and version 3 names them.
    let shuffle = match (settings["shuffle"].as_u64(), settings["shuffle"].as_str()) {
        (Some(0), _) | (_, Some("noshuffle")) => BloscShuffle::None,
        (Some(2), _) | (_, Some("bitshuffle")) => BloscShuffle::Bit,
        _ => BloscShuffle::Byte,
    };
    let compressor = match settings["cname"].as_str() {
        Some("zstd") if level > 0 && shuffle == BloscShuffle::Byte => return shuffled_zstandard(bytes, size, level),
        Some("zstd") => BloscCompressor::Zstd,
        Some("blosclz") => BloscCompressor::BloscLz,
        Some("lz4hc") => BloscCompressor::Lz4Hc,
        Some("zlib") => BloscCompressor::Zlib,
        _ => BloscCompressor::Lz4,
    };
    Ok(blosc_compress_ctx(level, shuffle, size, bytes, bytes.len() + BLOSC_HEADER_BYTES, compressor, 1)?)
}

/// The frame of Blosc that exports have. It is made here so that libzstd compresses its blocks.
fn shuffled_zstandard(bytes: &[u8], size: usize, level: u32) -> Result<Vec<u8>, Fault> {
    const VERSIONS: [u8; 2] = [2, 1];
    const SHUFFLED: u8 = 1;
    const COPIED: u8 = 2;
    const UNSPLIT_ZSTD: u8 = 0x10 | 4 << 5;
    let word = |number: usize| (number as u32).to_le_bytes();
    let block_size = bytes.len().min(size * PLANE_BYTES);
    let header = |flags: u8, len: usize| {
        [[VERSIONS[0], VERSIONS[1], UNSPLIT_ZSTD | flags, size as u8], word(bytes.len()), word(block_size), word(len)]
    };

    let mut compressor = zstandard(2 * level as i32 - 1)?;
    let mut frame = vec![0; BLOSC_HEADER_BYTES + 4 * bytes.len().div_ceil(block_size)];
    for (number, block) in bytes.chunks(block_size).enumerate() {
        let start = word(frame.len());
        frame[BLOSC_HEADER_BYTES + 4 * number..][..4].copy_from_slice(&start);
        let planes = shuffle(block, size);
        let packed = compressor.compress(&planes)?;
        // A block that is as long as its cells is not compressed.
        let stored = if packed.len() < planes.len() { packed } else { planes };
        frame.extend(word(stored.len()));
        frame.extend(stored);
    }
    let copied_len = BLOSC_HEADER_BYTES + bytes.len();
    if frame.len() > copied_len {
        return Ok([header(SHUFFLED | COPIED, copied_len).as_flattened(), bytes].concat());
    }
    let header = header(SHUFFLED, frame.len());
    frame[..BLOSC_HEADER_BYTES].copy_from_slice(header.as_flattened());
    Ok(frame)
}
