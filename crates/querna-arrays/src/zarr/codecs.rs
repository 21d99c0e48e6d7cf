//! Reads the codecs of either version of Zarr into one pipeline.

use rust_hdf5::format::messages::filter::{FILTER_BZIP2, FILTER_FLETCHER32};
use serde_json::Value;

use super::{datatype, json};
use crate::codec::{Codec, Conversion};
use crate::element::{Element, Order};
use crate::error::{Fault, ensure, fault};

/// How the cells of a chunk become its stored bytes.
pub(super) struct Pipeline {
    /// The axes from slowest to fastest in the stored order.
    pub axis_order: Vec<usize>,
    pub byte_order: Order,
    /// The type that a codec for values of variable length stores.
    pub variable: Option<Element>,
    pub codecs: Vec<Codec>,
    /// The codecs' names, for people.
    pub names: Vec<String>,
    pub sharding: Option<Box<Sharding>>,
}

/// Several chunks in one value, with an index of where each lies.
pub(super) struct Sharding {
    pub chunk_shape: Vec<u64>,
    pub chunks: Pipeline,
    pub index: Pipeline,
    pub index_at_start: bool,
}

impl Pipeline {
    fn new(rank: usize) -> Self {
        let (codecs, names) = (Vec::new(), Vec::new());
        Self {
            axis_order: (0..rank).collect(),
            byte_order: Order::Little,
            variable: None,
            codecs,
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
                "sharding_indexed" => {
                    let sharding = Sharding {
                        chunk_shape: json::sizes(configuration, "chunk_shape")?,
                        chunks: Self::of_version_3(&configuration["codecs"], rank)?,
                        index: Self::of_version_3(&configuration["index_codecs"], rank + 1)?,
                        index_at_start: configuration["index_location"] == "start",
                    };
                    let is_plain = pipeline.names.is_empty() && sharding.chunks.sharding.is_none();
                    if !is_plain || !sharding.index.axis_order.is_sorted() {
                        pipeline.codecs.push(Codec::Unknown("sharding_indexed, nested or after a filter".into()));
                    }
                    pipeline.names.extend(sharding.chunks.names.iter().cloned().chain([name.to_owned()]));
                    pipeline.sharding = Some(Box::new(sharding));
                }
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
    }
}
