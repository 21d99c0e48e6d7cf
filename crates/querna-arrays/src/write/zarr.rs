//! Writes layers as a new Zarr group, with consolidated metadata.

use std::path::PathBuf;

use arrow::array::{ArrayRef, AsArray};
use base64::prelude::{BASE64_STANDARD, Engine};
use querna_files::NewFolder;
use querna_source::{Cause, InFile, Result};
use serde_json::{Map, Value, json};

use super::blueprint::Blueprint;
use super::layer::{Layer, LayerKind};
use super::medium::{Compression, ZarrVersion};
use super::writer::{Destination, Target};
use crate::model::{Attributes, Number};
use crate::values;
use crate::zarr::{Encoder, json};

const ZSTD_LEVEL: i32 = 3;
const GZIP_LEVEL: i32 = 6;
/// On shuffled floats this is five times as fast as Zstandard alone at its level, and smaller.
const BLOSC_LEVEL: i32 = 1;

pub(super) struct NewZarr {
    pub store: Box<dyn NewFolder>,
    pub version: ZarrVersion,
    pub compression: Compression,
    /// The shape of a chunk along `DIMS`, if a layer's own is that of a shard.
    pub inner_chunks: Option<Vec<u64>>,
    /// The name that errors give.
    pub path: PathBuf,
}

struct ZarrTarget {
    store: Box<dyn NewFolder>,
    encoders: Vec<Encoder>,
    /// The key and the contents of the document that makes the folder a store, which is written last.
    marker: (&'static str, Value),
}

impl Destination for NewZarr {
    fn declare(self: Box<Self>, blueprint: &Blueprint) -> Result<Box<dyn Target>> {
        let path = self.path.clone();
        Ok(Box::new(self.create(blueprint).writing(&path)?))
    }
}

impl NewZarr {
    fn create(self, blueprint: &Blueprint) -> Result<ZarrTarget, Cause> {
        let (mut encoders, mut consolidated) = (Vec::new(), Map::new());
        let put =
            |key: &str, document: &Value| Ok::<_, Cause>(self.store.put(key, &serde_json::to_vec_pretty(document)?)?);
        for layer in &blueprint.layers {
            let (name, dimensions) = (&layer.name, blueprint.names(layer));
            let mut attributes = attributes(&layer.attributes);
            attributes.extend(declared_marker(layer, self.version));
            let document = match self.version {
                ZarrVersion::Three => {
                    let document = self.version_3(layer, &dimensions, attributes);
                    put(&format!("{name}/zarr.json"), &document)?;
                    consolidated.insert(name.clone(), document.clone());
                    document
                }
                ZarrVersion::Two => {
                    attributes.insert("_ARRAY_DIMENSIONS".into(), dimensions.into());
                    let document = self.version_2(layer);
                    consolidated.insert(format!("{name}/.zarray"), document.clone());
                    consolidated.insert(format!("{name}/.zattrs"), attributes.into());
                    document
                }
            };
            encoders.push(Encoder::new(name, &document).map_err(|fault| fault.0)?);
        }
        let attributes = attributes(&blueprint.attributes);
        let marker = match self.version {
            ZarrVersion::Three => {
                let consolidated = json!({"kind": "inline", "must_understand": false, "metadata": consolidated});
                let group = json!({
                    "zarr_format": 3,
                    "node_type": "group",
                    "attributes": attributes,
                    "consolidated_metadata": consolidated,
                });
                ("zarr.json", group)
            }
            ZarrVersion::Two => {
                let group = json!({"zarr_format": 2});
                consolidated.insert(".zattrs".into(), attributes.into());
                consolidated.iter().try_for_each(|(key, document)| put(key, document))?;
                consolidated.insert(".zgroup".into(), group.clone());
                put(".zmetadata", &json!({"zarr_consolidated_format": 1, "metadata": consolidated}))?;
                (".zgroup", group)
            }
        };
        Ok(ZarrTarget { store: self.store, encoders, marker })
    }

    fn compression(&self, layer: &Layer) -> Compression {
        match self.compression {
            // Text has no cells of one size to shuffle.
            Compression::Blosc if layer.form.stored.primitive_width().is_none() => Compression::Zstd,
            chosen => chosen,
        }
    }

    fn version_3(&self, layer: &Layer, dimensions: &[&str], attributes: Map<String, Value>) -> Value {
        let (stored, checksum) = (&layer.form.stored, json!({"name": "crc32c"}));
        let bytes = json!({"name": "bytes", "configuration": {"endian": "little"}});
        let (data_type, mut codecs) = match stored.primitive_width() {
            None => ("string".to_owned(), vec![json!({"name": "vlen-utf8", "configuration": {}})]),
            Some(_) if layer.is_boolean() => ("bool".to_owned(), vec![bytes.clone()]),
            // Arrow and Zarr name numbers alike, as in `UInt8` and `uint8`.
            Some(_) => (stored.to_string().to_lowercase(), vec![bytes.clone()]),
        };
        // Each of these ends a chunk with a checksum.
        match self.compression(layer) {
            Compression::None => codecs.push(checksum.clone()),
            Compression::Gzip => codecs.push(json!({"name": "gzip", "configuration": {"level": GZIP_LEVEL}})),
            Compression::Zstd => {
                codecs.push(json!({"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": true}}))
            }
            Compression::Blosc => {
                let size = stored.primitive_width();
                let blosc = json!({"cname": "zstd", "clevel": BLOSC_LEVEL, "shuffle": "shuffle", "typesize": size, "blocksize": 0});
                codecs.extend([json!({"name": "blosc", "configuration": blosc}), checksum.clone()]);
            }
        }
        let has_shards = layer.column.is_some() && layer.kind != LayerKind::Coordinate && !layer.axes.is_empty();
        if let Some(chunks) = self.inner_chunks.as_ref().filter(|_| has_shards) {
            let sharding = json!({
                "chunk_shape": layer.axes.iter().map(|&axis| chunks[axis]).collect::<Vec<_>>(),
                "codecs": codecs,
                "index_codecs": [bytes, checksum],
                "index_location": "end",
            });
            codecs = vec![json!({"name": "sharding_indexed", "configuration": sharding})];
        }
        json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": layer.tiling.shape,
            "data_type": data_type,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": layer.tiling.chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": fill_value(layer),
            "codecs": codecs,
            "dimension_names": dimensions,
            "attributes": attributes,
        })
    }

    fn version_2(&self, layer: &Layer) -> Value {
        let stored = &layer.form.stored;
        let kind = if stored.is_floating() {
            'f'
        } else if stored.is_signed_integer() {
            'i'
        } else {
            'u'
        };
        let (dtype, filters) = match stored.primitive_width() {
            None => ("|O".to_owned(), json!([{"id": "vlen-utf8"}])),
            Some(_) if layer.is_boolean() => ("|b1".to_owned(), Value::Null),
            Some(1) => (format!("|{kind}1"), Value::Null),
            Some(size) => (format!("<{kind}{size}"), Value::Null),
        };
        let compressor = match self.compression(layer) {
            Compression::None => Value::Null,
            Compression::Gzip => json!({"id": "gzip", "level": GZIP_LEVEL}),
            Compression::Zstd => json!({"id": "zstd", "level": ZSTD_LEVEL}),
            Compression::Blosc => {
                json!({"id": "blosc", "cname": "zstd", "clevel": BLOSC_LEVEL, "shuffle": 1, "blocksize": 0})
            }
        };
        json!({
            "zarr_format": 2,
            "shape": layer.tiling.shape,
            "chunks": layer.tiling.chunk_shape,
            "dtype": dtype,
            "fill_value": fill_value(layer),
            "order": "C",
            "filters": filters,
            "compressor": compressor,
            "dimension_separator": ".",
        })
    }
}

fn attributes(attributes: &Attributes) -> Map<String, Value> {
    attributes.0.iter().map(|attribute| (attribute.name.clone(), json::of_attribute(attribute))).collect()
}

/// The attribute that names NULL's marker, as xarray reads it: it fails on a store whose text has a `_FillValue`, and in
/// version 2 it takes the fill value for that.
fn declared_marker(layer: &Layer, version: ZarrVersion) -> Option<(String, Value)> {
    let marker = layer.marker.as_ref()?;
    let (name, value) = match values::numbers(marker).first() {
        None => ("missing_value", json!(marker.as_string_view().value(0))),
        Some(_) if version == ZarrVersion::Two => return None,
        Some(Number::Float(value)) => ("_FillValue", json!(BASE64_STANDARD.encode(value.to_le_bytes()))),
        Some(&integer) => ("_FillValue", json::of_number(integer)),
    };
    Some((name.to_owned(), value))
}

fn fill_value(layer: &Layer) -> Value {
    let Some(fill) = &layer.absent else { return Value::Null };
    match values::numbers(fill).first() {
        None => json!(fill.as_string_view().value(0)),
        Some(Number::Integer(value)) if layer.is_boolean() => json!(*value != 0),
        Some(&number) => json::of_number(number),
    }
}

impl Target for ZarrTarget {
    fn put(&self, number: usize, layer: &Layer, position: &[u64], cells: ArrayRef) -> Result<(), Cause> {
        let encoder = &self.encoders[number];
        let bytes = encoder.encode(&cells, layer.absent.as_ref()).map_err(|fault| fault.0)?;
        Ok(self.store.put(&encoder.key(position), &bytes)?)
    }

    fn commit(self: Box<Self>, _: &Blueprint) -> Result<(), Cause> {
        Ok(self.store.commit(self.marker.0, &serde_json::to_vec_pretty(&self.marker.1)?)?)
    }
}
