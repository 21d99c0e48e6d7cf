//! The compressors, checksums and filters of both formats, as steps from bytes to bytes.

mod lzma;
mod numeric;
mod pcodec;
mod scale_offset;
mod shuffle;

use std::io::Read;

use libdeflater::{DecompressionError, Decompressor};
use rust_hdf5::format::messages::filter::{self, Filter, FilterPipeline};

pub(crate) use self::lzma::Lzma;
pub(crate) use self::numeric::Conversion;
pub(crate) use self::shuffle::shuffle;
use crate::error::{Fault, ensure, fault, unsupported};
use crate::model::MAX_CHUNK_BYTES;

#[derive(Clone, Debug)]
pub(crate) enum Codec {
    Zlib,
    Gzip,
    Zstd,
    Blosc,
    /// One LZ4 block after its decoded length, as numcodecs writes it.
    Lz4,
    Lzma(Lzma),
    Pcodec,
    /// Byte shuffling of cells of this size.
    Shuffle(usize),
    Checksum {
        function: fn(&[u8]) -> u32,
        at_start: bool,
    },
    Convert(Conversion),
    /// Booleans as bits, after a byte that counts the spare ones.
    PackBits,
    /// A lossy filter that leaves nothing to undo.
    Identity,
    /// Any other filter of HDF5's registry.
    Registered(Filter),
    Unknown(String),
}

impl Codec {
    /// The codec for an HDF5 filter. Those that bound the speed of most scans go to the fastest decoder.
    pub fn of_filter(filter: &Filter) -> Self {
        match (filter.id, filter.cd_values.first()) {
            (filter::FILTER_DEFLATE, _) => Self::Zlib,
            (filter::FILTER_ZSTD, _) => Self::Zstd,
            (filter::FILTER_SHUFFLE, Some(&size)) => Self::Shuffle(size as usize),
            _ => Self::Registered(filter.clone()),
        }
    }

    /// A filter of HDF5's registry whose stream Zarr uses too.
    pub fn registered(id: u16) -> Self {
        Self::Registered(Filter { id, flags: 0, cd_values: Vec::new(), name: None })
    }

    /// Undoes this step. `expected` is the size of the chunk, or zero if that is not known.
    pub fn decode(&self, mut bytes: Vec<u8>, expected: usize) -> Result<Vec<u8>, Fault> {
        let most = most_bytes(expected);
        match self {
            Self::Zlib => inflate(&bytes, expected, Decompressor::zlib_decompress),
            Self::Gzip => inflate(&bytes, expected, Decompressor::gzip_decompress),
            Self::Zstd => unzstd(&bytes, expected).map_err(|fault| fault.within("zstd")),
            Self::Blosc => {
                let mut decoded = declared_room(&bytes, 4, most)?;
                rust_hdf5::blosc_decompress_ctx(&bytes, &mut decoded, 1)?;
                Ok(decoded)
            }
            Self::Lz4 => {
                let mut decoded = declared_room(&bytes, 0, most)?;
                let len = lz4_flex::block::decompress_into(&bytes[4..], &mut decoded)?;
                decoded.truncate(len);
                Ok(decoded)
            }
            Self::Lzma(form) => form.decode(&bytes, most).map_err(|fault| fault.within("lzma")),
            Self::Pcodec => pcodec::decode(&bytes, most).map_err(|fault| fault.within("pcodec")),
            Self::Shuffle(size) => Ok(shuffle::unshuffle(bytes, *size)),
            Self::Checksum { function, at_start } => {
                let len = bytes.len().checked_sub(4).ok_or_else(|| fault!("the checksum is missing"))?;
                let at = if *at_start { 0 } else { len };
                let stored: Vec<u8> = bytes.drain(at..at + 4).collect();
                ensure!(stored == function(&bytes).to_le_bytes(), "the checksum does not match");
                Ok(bytes)
            }
            Self::Convert(conversion) => conversion.decode(&bytes),
            Self::PackBits => {
                let (&spare, packed) = bytes.split_first().ok_or_else(|| fault!("the packed bits are missing"))?;
                let len = (8 * packed.len()).saturating_sub(spare.into());
                Ok((0..len).map(|bit| packed[bit / 8] >> (7 - bit % 8) & 1).collect())
            }
            Self::Identity => Ok(bytes),
            Self::Registered(filter) => {
                let pipeline = FilterPipeline { filters: vec![filter.clone()] };
                let mut decoded = filter::reverse_filters_masked_bounded(&pipeline, &bytes, 0, most)
                    .map_err(|error| Fault::from(error).within(filter_name(filter)))?;
                if filter.id == filter::FILTER_SCALEOFFSET
                    && let Some(size) = scale_offset::reversed_cell_size(filter, &bytes)
                {
                    decoded.chunks_exact_mut(size).for_each(<[u8]>::reverse);
                }
                Ok(decoded)
            }
            Self::Unknown(name) => Err(unsupported!("the codec '{name}' is not supported")),
        }
    }
}

/// Undoes `codecs`, which are in the order that a writer applies them, but for those with a bit in `skipped`.
pub(crate) fn decode(codecs: &[Codec], skipped: u32, mut bytes: Vec<u8>, expected: usize) -> Result<Vec<u8>, Fault> {
    for (number, codec) in codecs.iter().enumerate().rev() {
        if skipped.checked_shr(number as u32).unwrap_or(0) & 1 == 0 {
            bytes = codec.decode(bytes, expected)?;
        }
    }
    Ok(bytes)
}

pub(crate) fn filter_name(filter: &Filter) -> String {
    let known = match filter.id {
        filter::FILTER_DEFLATE => "gzip",
        filter::FILTER_SHUFFLE => "shuffle",
        filter::FILTER_FLETCHER32 => "fletcher32",
        filter::FILTER_SZIP => "szip",
        filter::FILTER_NBIT => "nbit",
        filter::FILTER_SCALEOFFSET => "scaleoffset",
        filter::FILTER_BZIP2 => "bzip2",
        filter::FILTER_LZF => "lzf",
        filter::FILTER_BLOSC => "blosc",
        filter::FILTER_BLOSC2 => "blosc2",
        filter::FILTER_LZ4 => "lz4",
        filter::FILTER_BSHUF => "bitshuffle",
        filter::FILTER_ZSTD => "zstd",
        id => return format!("filter {id}{}", filter.name.as_ref().map_or(String::new(), |name| format!(" ({name})"))),
    };
    known.to_owned()
}

/// The most that any step may give on the way to a chunk of `expected` bytes, or of unknown size if that is zero.
fn most_bytes(expected: usize) -> usize {
    /// A filter may store a cell of one byte in eight, and a compressor may add to what it cannot shrink.
    const WIDEST: usize = 10;
    const HEADERS: usize = 1 << 16;
    if expected == 0 {
        MAX_CHUNK_BYTES
    } else {
        expected.saturating_mul(WIDEST).saturating_add(HEADERS).min(MAX_CHUNK_BYTES)
    }
}

fn overlong(most: usize) -> Fault {
    fault!("it decodes to more than {most} bytes, so it is damaged")
}

/// A buffer of the size that a header declares in the four bytes from `at` on.
fn declared_room(bytes: &[u8], at: usize, most: usize) -> Result<Vec<u8>, Fault> {
    /// Zstandard's, for a run of one byte. No other compressor here does better.
    const BEST_RATIO: usize = 1 << 15;
    let field = bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(|| fault!("the header is cut short"))?;
    let (len, most) = (u32::from_le_bytes(*field) as usize, most.min(bytes.len().saturating_mul(BEST_RATIO)));
    if len <= most { Ok(vec![0; len]) } else { Err(overlong(most)) }
}

type Inflater = fn(&mut Decompressor, &[u8], &mut [u8]) -> Result<usize, DecompressionError>;

pub(crate) fn inflate(bytes: &[u8], expected: usize, inflater: Inflater) -> Result<Vec<u8>, Fault> {
    /// Room for a checksum or a small header under the compressor, which would otherwise cost a second attempt.
    const SLACK: usize = 64;
    /// DEFLATE can do no better than this, so a stream cannot claim more memory.
    const BEST_RATIO: usize = 1032;
    let limit = bytes.len().saturating_mul(BEST_RATIO).min(most_bytes(expected));
    let mut decompressor = Decompressor::new();
    let mut room = expected.saturating_add(SLACK).min(limit);
    loop {
        let mut decoded = vec![0; room];
        match inflater(&mut decompressor, bytes, &mut decoded) {
            Ok(len) => {
                decoded.truncate(len);
                return Ok(decoded);
            }
            Err(DecompressionError::InsufficientSpace) if room < limit => room = room.saturating_mul(4).min(limit),
            Err(_) => return Err(fault!("the deflate stream is damaged")),
        }
    }
}

fn unzstd(bytes: &[u8], expected: usize) -> Result<Vec<u8>, Fault> {
    // One call into a buffer of the right size is fastest. Only streaming can take a frame of unknown size.
    let mut decoded = Vec::new();
    decoded.try_reserve_exact(expected)?;
    if zstd::bulk::Decompressor::new()?.decompress_to_buffer(bytes, &mut decoded).is_err() {
        return read_at_most(zstd::Decoder::with_buffer(bytes)?, most_bytes(expected));
    }
    Ok(decoded)
}

/// All that a streaming decompressor gives.
fn read_at_most(decompressor: impl Read, most: usize) -> Result<Vec<u8>, Fault> {
    let mut decoded = Vec::new();
    decompressor.take(most as u64 + 1).read_to_end(&mut decoded).map_err(Fault::damaged)?;
    if decoded.len() > most { Err(overlong(most)) } else { Ok(decoded) }
}
