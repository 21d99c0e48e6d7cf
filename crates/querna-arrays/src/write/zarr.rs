//! Writes layers as a Zarr version 3 group, with consolidated metadata.

use std::fs;
use std::path::{Path, PathBuf};

use arrow::array::AsArray;
use libdeflater::{CompressionLvl, Compressor};
use serde_json::{Map, Value, json};

use super::layer::{Cells, Encoding, Layer};
use super::{Compression, Target};
use crate::element::Order;
use crate::error::Fault;
use crate::model::Number;
use crate::values;

const ZSTD_LEVEL: i32 = 3;
const GZIP_LEVEL: i32 = 6;

pub(super) struct ZarrTarget {
    folders: Vec<PathBuf>,
    compression: Compression,
}

impl ZarrTarget {
    pub fn create(root: &Path, layers: &[Layer], compression: Compression) -> Result<Self, Fault> {
        fs::create_dir(root)?;
        let (mut folders, mut consolidated) = (Vec::new(), Map::new());
        for layer in layers {
            let (folder, metadata) = (root.join(&layer.encoding.name), metadata(layer, compression));
            fs::create_dir(&folder)?;
            fs::write(folder.join("zarr.json"), serde_json::to_vec_pretty(&metadata)?)?;
            consolidated.insert(layer.encoding.name.clone(), metadata);
            folders.push(folder);
        }
        let consolidated = json!({"kind": "inline", "must_understand": false, "metadata": consolidated});
        let group =
            json!({"zarr_format": 3, "node_type": "group", "attributes": {}, "consolidated_metadata": consolidated});
        fs::write(root.join("zarr.json"), serde_json::to_vec_pretty(&group)?)?;
        Ok(Self { folders, compression })
    }
}

fn metadata(layer: &Layer, compression: Compression) -> Value {
    let encoding = &layer.encoding;
    let endian = if Order::NATIVE == Order::Big { "big" } else { "little" };
    let bytes = json!({"name": "bytes", "configuration": {"endian": endian}});
    let (data_type, mut codecs) = match encoding.stored.primitive_width() {
        None => ("string".to_owned(), vec![json!({"name": "vlen-utf8", "configuration": {}})]),
        Some(_) if encoding.is_boolean => ("bool".to_owned(), vec![bytes]),
        // Arrow and Zarr name numbers alike, as in `UInt8` and `uint8`.
        Some(_) => (encoding.stored.to_string().to_lowercase(), vec![bytes]),
    };
    codecs.extend(match compression {
        Compression::None => None,
        Compression::Gzip => Some(json!({"name": "gzip", "configuration": {"level": GZIP_LEVEL}})),
        Compression::Zstd => Some(json!({"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": false}})),
    });
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": layer.tiling.shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": layer.tiling.chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": fill_value(encoding),
        "codecs": codecs,
        "dimension_names": layer.dimensions,
        "attributes": encoding.attributes.iter().map(|(name, value)| (name.to_string(), json!(value))).collect::<Map<_, _>>(),
    })
}

fn fill_value(encoding: &Encoding) -> Value {
    match values::numbers(&encoding.fill).first() {
        None => json!(encoding.fill.as_string_view().value(0)),
        Some(Number::Integer(value)) if encoding.is_boolean => json!(*value != 0),
        Some(Number::Integer(value)) => json!(value),
        Some(Number::Float(value)) if value.is_nan() => json!("NaN"),
        Some(Number::Float(f64::INFINITY)) => json!("Infinity"),
        Some(Number::Float(f64::NEG_INFINITY)) => json!("-Infinity"),
        Some(Number::Float(value)) => json!(value),
    }
}

impl Target for ZarrTarget {
    fn put(&self, layer: usize, position: &[u64], cells: Cells) -> Result<(), Fault> {
        let bytes = match cells {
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
            Compression::None => bytes,
            Compression::Zstd => zstd::bulk::compress(&bytes, ZSTD_LEVEL)?,
            Compression::Gzip => {
                let mut compressor = Compressor::new(CompressionLvl::default());
                let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
                let len = compressor.gzip_compress(&bytes, &mut packed)?;
                packed.truncate(len);
                packed
            }
        };
        let mut path = self.folders[layer].join("c");
        path.extend(position.iter().map(u64::to_string));
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, bytes)?)
    }

    fn close(self: Box<Self>) -> Result<(), Fault> {
        Ok(())
    }
}
