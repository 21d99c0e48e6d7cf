//! The compressors, checksums and filters of both formats, as steps from bytes to bytes.

mod blosc;
mod deflate;
mod encode;
mod expected;
mod lzma;
mod numeric;
mod pcodec;
mod scale_offset;
mod shuffle;
#[cfg(test)]
mod tests;
mod zstandard;

use libdeflater::Decompressor;
use rust_hdf5::format::messages::filter::{self, Filter, FilterPipeline};

pub(crate) use self::deflate::inflate;
pub(crate) use self::expected::Expected;
use self::expected::declared_room;
pub(crate) use self::lzma::Lzma;
pub(crate) use self::numeric::Conversion;
pub(crate) use self::shuffle::shuffle;
use self::shuffle::unshuffle;
use crate::error::{Fault, ensure, fault, unsupported};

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

    /// Undoes this step.
    fn decode(&self, mut bytes: Vec<u8>, expected: &Expected) -> Result<Vec<u8>, Fault> {
        let most = expected.most_bytes();
        match self {
            Self::Zlib => inflate(&bytes, expected.len, Decompressor::zlib_decompress),
            Self::Gzip => inflate(&bytes, expected.len, Decompressor::gzip_decompress),
            Self::Zstd => zstandard::decode(&bytes, expected).map_err(|fault| fault.within("zstd")),
            Self::Blosc => blosc::decode(bytes, expected),
            Self::Lz4 => {
                let mut decoded = declared_room(&bytes, 0, most)?;
                let len = lz4_flex::block::decompress_into(&bytes[4..], &mut decoded)?;
                decoded.truncate(len);
                Ok(decoded)
            }
            Self::Lzma(form) => form.decode(&bytes, most).map_err(|fault| fault.within("lzma")),
            Self::Pcodec => pcodec::decode(&bytes, most).map_err(|fault| fault.within("pcodec")),
            Self::Shuffle(size) => Ok(unshuffle(&bytes, *size, expected)),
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
            Self::Registered(filter)
                if filter.id == filter::FILTER_BLOSC && blosc::needed_blocks(&bytes, expected).is_some() =>
            {
                blosc::decode(bytes, expected).map_err(|fault| fault.within(filter_name(filter)))
            }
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
pub(crate) fn decode(
    codecs: &[Codec],
    skipped: u32,
    mut bytes: Vec<u8>,
    expected: &Expected,
) -> Result<Vec<u8>, Fault> {
    let changes_bytes = |&(number, codec): &(u32, &Codec)| {
        skipped.checked_shr(number).unwrap_or(0) & 1 == 0 && !matches!(codec, Codec::Identity | Codec::Shuffle(..=1))
    };
    let applied: Vec<&Codec> = (0..).zip(codecs).filter(changes_bytes).map(|(_, codec)| codec).collect();
    // Only the last step knows where the cells lie.
    let (mut left, on_the_way) = (&applied[..], Expected::whole(expected.len));
    loop {
        match left {
            [] => return Ok(bytes),
            [last] => return last.decode(bytes, expected),
            [Codec::Shuffle(size), Codec::Zlib] => {
                let unshuffled = |planes: &[u8]| unshuffle(planes, *size, expected);
                return deflate::with_inflated(&bytes, expected.len, Decompressor::zlib_decompress, unshuffled);
            }
            [earlier @ .., next] => (bytes, left) = (next.decode(bytes, &on_the_way)?, earlier),
        }
    }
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
