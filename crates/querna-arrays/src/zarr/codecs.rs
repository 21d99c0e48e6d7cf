//! Reads the codecs of either version of Zarr into one pipeline.

use rust_hdf5::format::messages::filter::{FILTER_BZIP2, FILTER_FLETCHER32};
use serde_json::Value;

use super::packbits::BitPacking;
use super::{datatype, json};
use crate::codec::{Codec, Conversion, Lzma};
use crate::element::{Element, Order};
use crate::error::{Fault, ensure, fault};

/// How the cells of a chunk become its stored bytes.
pub(super) struct Pipeline {
    /// The axes from slowest to fastest in the stored order.
    pub axis_order: Vec<usize>,
    pub byte_order: Order,
    /// The type that a codec for values of variable length stores.
    pub variable: Option<Element>,
    pub bit_packing: Option<BitPacking>,
    pub codecs: Vec<Codec>,
    /// The configuration of each, which only a writer needs.
    pub settings: Vec<Value>,
    /// The codecs' names, for people.
    pub names: Vec<String>,
    pub sharding: Option<Box<Sharding>>,
}

impl Pipeline {
    fn new(rank: usize) -> Self {
        let (codecs, names) = (Vec::new(), Vec::new());
        Self {
            axis_order: (0..rank).collect(),
            byte_order: Order::Little,
            variable: None,
            bit_packing: None,
            codecs,
            settings: Vec::new(),
            names,
            sharding: None,
        }
    }

    pub fn of_version_2(document: &Value, rank: usize) -> Self {
        let mut pipeline = Self::new(rank);
        if document["order"] == "F" {
            pipeline.axis_order.reverse();
        }
        let steps = document["filters"].as_array().into_iter().flatten().chain([&document["compressor"]]);
        steps
            .filter(|step| !step.is_null())
            .for_each(|step| pipeline.push(step["id"].as_str().unwrap_or_default(), step));
        pipeline
    }

    pub fn of_version_3(codecs: &Value, rank: usize) -> Result<Self, Fault> {
        let mut pipeline = Self::new(rank);
        for codec in codecs.as_array().ok_or_else(|| fault!("'codecs' is {codecs}, not a list"))? {
            let (name, configuration) = json::extension(codec);
            match name {
                "bytes" | "endian" if configuration["endian"] == "big" => pipeline.byte_order = Order::Big,
                "bytes" | "endian" => {}
                "transpose" => {
                    let order = json::sizes(configuration, "order")?;
                    let is_permutation = order.len() == rank && (0..rank as u64).all(|axis| order.contains(&axis));
                    ensure!(is_permutation, "the transpose order {order:?} is not a permutation of {rank} axes");
                    pipeline.axis_order = order.iter().map(|&axis| pipeline.axis_order[axis as usize]).collect();
                    pipeline.names.push(name.to_owned());
                }
                "packbits" if pipeline.codecs.is_empty() => {
                    pipeline.bit_packing = Some(BitPacking::parse(configuration));
                    pipeline.names.push(name.to_owned());
                }
                "sharding_indexed" => {
                    let sharding = Sharding::parse(configuration, &pipeline.axis_order)?;
                    pipeline.codecs.retain(|codec| !matches!(codec, Codec::Identity));
                    if !pipeline.codecs.is_empty() || sharding.chunks.sharding.is_some() {
                        pipeline.codecs.push(Codec::Unknown("sharding_indexed, nested or after a filter".into()));
                    }
                    pipeline.names.extend(sharding.chunks.names.iter().cloned().chain([name.to_owned()]));
                    pipeline.sharding = Some(Box::new(sharding));
                }
                "packbits" => pipeline.codecs.push(Codec::Unknown("packbits, after a filter".into())),
                _ => pipeline.push(name.trim_start_matches("numcodecs."), configuration),
            }
        }
        Ok(pipeline)
    }

    fn push(&mut self, name: &str, configuration: &Value) {
        self.names.push(name.to_owned());
        let checksum = |function, usually: &str| Codec::Checksum {
            function,
            at_start: configuration["location"].as_str().unwrap_or(usually) == "start",
        };
        let convert = |stored: &str, decoded: &str, scale_and_offset| {
            let stored = if configuration[stored].is_null() { decoded } else { stored };
            let [stored, decoded] = [stored, decoded].map(|field| datatype::numpy(&configuration[field]));
            Codec::Convert(Conversion { stored, decoded, delta: name == "delta", scale_and_offset })
        };
        let scale_and_offset = configuration["scale"].as_f64().zip(configuration["offset"].as_f64());
        self.codecs.push(match name {
            "vlen-utf8" | "vlen-bytes" => {
                self.variable = Some(if name == "vlen-utf8" { datatype::TEXT } else { datatype::BYTES });
                return;
            }
            "zstd" => Codec::Zstd,
            "gzip" => Codec::Gzip,
            "zlib" => Codec::Zlib,
            "blosc" => Codec::Blosc,
            "lz4" => Codec::Lz4,
            "lzma" => lzma(configuration),
            "pcodec" => Codec::Pcodec,
            "bz2" => Codec::registered(FILTER_BZIP2),
            "fletcher32" => Codec::registered(FILTER_FLETCHER32),
            "crc32c" => checksum(crc32c::crc32c, "end"),
            "crc32" => checksum(libdeflater::crc32, "start"),
            "adler32" => checksum(libdeflater::adler32, "start"),
            "shuffle" => Codec::Shuffle(configuration["elementsize"].as_u64().unwrap_or(4) as usize),
            "packbits" => Codec::PackBits,
            "bitround" => Codec::Identity,
            "delta" | "quantize" => convert("astype", "dtype", None),
            "astype" => convert("encode_dtype", "decode_dtype", None),
            "fixedscaleoffset" if scale_and_offset.is_some() => convert("astype", "dtype", scale_and_offset),
            _ => Codec::Unknown(name.to_owned()),
        });
        self.settings.push(configuration.clone());
    }
}

/// How several chunks become one stored value.
pub(super) struct Sharding {
    /// Along the array's own axes.
    pub chunk_shape: Vec<u64>,
    pub chunks: Pipeline,
    pub index: Pipeline,
    pub index_at_start: bool,
    /// The array's axes from slowest to fastest in the index.
    pub axis_order: Vec<usize>,
}

impl Sharding {
    /// A transposition before the shard has put the array's axes in `axis_order`, and `configuration` is in its terms.
    fn parse(configuration: &Value, axis_order: &[usize]) -> Result<Self, Fault> {
        let (rank, transposed_shape) = (axis_order.len(), json::sizes(configuration, "chunk_shape")?);
        ensure!(transposed_shape.len() == rank, "a shard's chunks of shape {transposed_shape:?} lack {rank} axes");
        let mut chunks = Pipeline::of_version_3(&configuration["codecs"], rank)?;
        chunks.axis_order.iter_mut().for_each(|axis| *axis = axis_order[*axis]);
        Ok(Self {
            chunk_shape: untransposed(&transposed_shape, axis_order),
            chunks,
            index: Pipeline::of_version_3(&configuration["index_codecs"], rank + 1)?,
            index_at_start: configuration["index_location"] == "start",
            axis_order: axis_order.to_vec(),
        })
    }
}

/// Numbers that are given for the axes in `axis_order`, put in the array's own order.
pub(super) fn untransposed(numbers: &[u64], axis_order: &[usize]) -> Vec<u64> {
    let mut own = vec![0; numbers.len()];
    axis_order.iter().zip(numbers).for_each(|(&axis, &number)| own[axis] = number);
    own
}

/// The configuration holds the arguments of Python's `lzma.decompress`.
fn lzma(configuration: &Value) -> Codec {
    const FORMAT_RAW: u64 = 3;
    const FILTER_DELTA: u64 = 0x03;
    const FILTER_LZMA2: u64 = 0x21;
    if configuration["format"] != FORMAT_RAW {
        return Codec::Lzma(Lzma::Framed);
    }
    let distance = |filter: &Value| {
        let distance = filter["dist"].as_u64().unwrap_or(1);
        (filter["id"] == FILTER_DELTA && (1..=256).contains(&distance)).then_some(distance as usize)
    };
    let deltas = match configuration["filters"].as_array().and_then(|filters| filters.split_last()) {
        Some((last, before)) if last["id"] == FILTER_LZMA2 && before.len() < 4 => before.iter().map(distance).collect(),
        _ => None,
    };
    let unknown = || Codec::Unknown(format!("lzma with the filters {}", configuration["filters"]));
    deltas.map_or_else(unknown, |deltas| Codec::Lzma(Lzma::Raw { deltas }))
}
