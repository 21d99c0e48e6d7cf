//! Writes layers as a Zarr version 3 group, with consolidated metadata.

use arrow::array::{ArrayRef, AsArray};
use base64::prelude::{BASE64_STANDARD, Engine};
use libdeflater::{CompressionLvl, Compressor};
use querna_files::NewFolder;
use querna_source::Cause;
use serde_json::{Map, Value, json};

use super::layer::{Cells, Layer};
use super::{Compression, Target};
use crate::element::Order;
use crate::model::Number;
use crate::values;

const METADATA: &str = "zarr.json";

const ZSTD_LEVEL: i32 = 3;
const GZIP_LEVEL: i32 = 6;

pub(super) struct ZarrTarget {
    store: Box<dyn NewFolder>,
    names: Vec<String>,
    /// The metadata of the root, which is written last.
    group: Value,
    compression: Compression,
}

impl ZarrTarget {
    pub fn create(store: Box<dyn NewFolder>, layers: &[Layer], compression: Compression) -> Result<Self, Cause> {
        let (mut names, mut consolidated) = (Vec::new(), Map::new());
        for layer in layers {
            let (name, metadata) = (&layer.encoding.name, metadata(layer, compression));
            store.put(&format!("{name}/{METADATA}"), &serde_json::to_vec_pretty(&metadata)?)?;
            consolidated.insert(name.clone(), metadata);
            names.push(name.clone());
        }
        let consolidated = json!({"kind": "inline", "must_understand": false, "metadata": consolidated});
        let group =
            json!({"zarr_format": 3, "node_type": "group", "attributes": {}, "consolidated_metadata": consolidated});
        Ok(Self { store, names, group, compression })
    }
}

fn metadata(layer: &Layer, compression: Compression) -> Value {
    let encoding = &layer.encoding;
    let endian = if Order::NATIVE == Order::Big { "big" } else { "little" };
    let bytes = json!({"name": "bytes", "configuration": {"endian": endian}});
    let (data_type, mut codecs) = match encoding.stored.primitive_width() {
        None => ("string".to_owned(), vec![json!({"name": "vlen-utf8", "configuration": {}})]),
        Some(_) if layer.is_boolean() => ("bool".to_owned(), vec![bytes]),
        // Arrow and Zarr name numbers alike, as in `UInt8` and `uint8`.
        Some(_) => (encoding.stored.to_string().to_lowercase(), vec![bytes]),
    };
    // Each of these ends a chunk with a checksum.
    codecs.push(match compression {
        Compression::None => json!({"name": "crc32c"}),
        Compression::Gzip => json!({"name": "gzip", "configuration": {"level": GZIP_LEVEL}}),
        Compression::Zstd => json!({"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": true}}),
    });
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": layer.tiling.shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": layer.tiling.chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": fill_value(layer),
        "codecs": codecs,
        "dimension_names": layer.dimensions,
        "attributes": attributes(layer),
    })
}

fn attributes(layer: &Layer) -> Map<String, Value> {
    let own = layer.encoding.attributes.iter().map(|(name, value)| (*name, json!(value)));
    own.chain(layer.marker.as_ref().map(declared)).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The attribute that names NULL's marker, as xarray reads it: it fails on a store whose text has a `_FillValue`.
fn declared(marker: &ArrayRef) -> (&'static str, Value) {
    match values::numbers(marker).first() {
        None => ("missing_value", json!(marker.as_string_view().value(0))),
        Some(Number::Integer(value)) => ("_FillValue", json!(value)),
        Some(Number::Float(value)) => ("_FillValue", json!(BASE64_STANDARD.encode(value.to_le_bytes()))),
    }
}

fn fill_value(layer: &Layer) -> Value {
    match values::numbers(&layer.fill).first() {
        None => json!(layer.fill.as_string_view().value(0)),
        Some(Number::Integer(value)) if layer.is_boolean() => json!(*value != 0),
        Some(Number::Integer(value)) => json!(value),
        Some(Number::Float(value)) if value.is_nan() => json!("NaN"),
        Some(Number::Float(f64::INFINITY)) => json!("Infinity"),
        Some(Number::Float(f64::NEG_INFINITY)) => json!("-Infinity"),
        Some(Number::Float(value)) => json!(value),
    }
}

impl Target for ZarrTarget {
    fn put(&self, layer: usize, position: &[u64], cells: Cells) -> Result<(), Cause> {
        let mut bytes = match cells {
            Cells::Bytes(bytes) => bytes,
            Cells::Texts(texts) => {
                let mut bytes = u32::try_from(texts.len())?.to_le_bytes().to_vec();
                for text in texts {
                    bytes.extend(u32::try_from(text.len())?.to_le_bytes().iter().chain(text.as_bytes()));
                }
                bytes
            }
        };
        let bytes = match self.compression {
            Compression::None => {
                bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
                bytes
            }
            Compression::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
                compressor.set_parameter(zstd::zstd_safe::CParameter::ChecksumFlag(true))?;
                compressor.compress(&bytes)?
            }
            Compression::Gzip => {
                let mut compressor = Compressor::new(CompressionLvl::default());
                let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
                let len = compressor.gzip_compress(&bytes, &mut packed)?;
                packed.truncate(len);
                packed
            }
        };
        let key = position.iter().fold(format!("{}/c", self.names[layer]), |key, index| format!("{key}/{index}"));
        Ok(self.store.put(&key, &bytes)?)
    }

    fn commit(self: Box<Self>) -> Result<(), Cause> {
        Ok(self.store.commit(METADATA, &serde_json::to_vec_pretty(&self.group)?)?)
    }
}
