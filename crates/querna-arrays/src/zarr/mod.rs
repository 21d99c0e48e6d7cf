//! Zarr stores of version 2 and 3 as a [`Hierarchy`].
//!
//! Each node's own metadata is the authority. Consolidated metadata can be stale, and would then show a deleted
//! array as all fill, so it is used only where a store has nothing else.

mod chunks;
mod codecs;
mod datatype;
mod json;
mod store;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use querna_files::Access;
use serde_json::Value;

use self::chunks::{Keys, ZarrChunks};
use self::codecs::Pipeline;
use self::store::{MARKERS, Part, Store};
use crate::element::Element;
use crate::error::{Fault, ensure, fault};
use crate::model::{Array, Attributes, Axis, Chunks, Hierarchy, Node, join, split};

pub(crate) struct Zarr {
    path: Arc<Path>,
    store: Arc<Store>,
    consolidated: BTreeMap<String, Value>,
}

/// What the two versions say about an array, in common terms.
struct Metadata<'a> {
    document: &'a Value,
    attributes: &'a Value,
    dimension_names: &'a Value,
    /// The shape of what one key stores: a chunk, or a shard.
    value_shape: Vec<u64>,
    keys: Keys,
    pipeline: Pipeline,
    element: Element,
}

/// Whether a folder is a Zarr group or array.
pub(crate) fn is_node(folder: &Path) -> bool {
    MARKERS.iter().any(|marker| folder.join(marker).is_file())
}

/// netCDF-C names each unnamed dimension after its length, so two axes may get the same name.
fn is_name(dimension: &str) -> bool {
    !dimension.is_empty() && !dimension.starts_with("_Anonymous_Dim_") && !dimension.starts_with("_zdim_")
}

impl Zarr {
    pub fn open(path: &Path, access: &Access) -> Result<Self, Fault> {
        let mut zarr =
            Self { path: path.into(), store: Arc::new(Store::open(path, access)?), consolidated: BTreeMap::new() };
        if zarr.document(".zgroup")?.is_none()
            && let Some(document) = zarr.document(".zmetadata")?
            && let Value::Object(documents) = &document["metadata"]
        {
            zarr.consolidated = documents.clone().into_iter().collect();
        }
        Ok(zarr)
    }

    fn document(&self, key: &str) -> Result<Option<Value>, Fault> {
        match self.store.read(key, Part::Whole)? {
            Some(bytes) => match json::parse(&bytes).map_err(|fault| fault.within(key))? {
                document @ Value::Object(_) => Ok(Some(document)),
                _ => Err(fault!("{key} is not a JSON object")),
            },
            None => Ok(self.consolidated.get(key).cloned()),
        }
    }

    fn version_2(&self, path: &str, document: &Value, attributes: &Value) -> Result<Array, Fault> {
        let value_shape = json::sizes(document, "chunks")?;
        let pipeline = Pipeline::of_version_2(document, value_shape.len());
        let element = pipeline.variable.clone().unwrap_or_else(|| datatype::numpy(&document["dtype"]));
        let keys = Keys { prefixed: false, separator: if document["dimension_separator"] == "/" { "/" } else { "." } };
        let dimension_names = &attributes["_ARRAY_DIMENSIONS"];
        let array =
            self.array(path, Metadata { document, attributes, dimension_names, value_shape, keys, pipeline, element })?;
        Ok(Array { fill_is_missing: dimension_names.is_array() && !document["fill_value"].is_null(), ..array })
    }

    fn version_3(&self, path: &str, document: &Value) -> Result<Array, Fault> {
        let (grid, configuration) = json::extension(&document["chunk_grid"]);
        let regular = (grid == "regular").then(|| json::sizes(configuration, "chunk_shape"));
        let (encoding, configuration) = json::extension(&document["chunk_key_encoding"]);
        let prefixed = encoding == "default";
        let has_slashes = configuration["separator"].as_str().map_or(prefixed, |separator| separator == "/");
        let unsupported = match document["storage_transformers"].get(0) {
            _ if regular.is_none() => Some(("chunk grid", grid)),
            _ if !matches!(encoding, "default" | "v2") => Some(("chunk key encoding", encoding)),
            transformer => transformer.map(|transformer| ("storage transformer", json::extension(transformer).0)),
        };
        let value_shape = regular.unwrap_or_else(|| Ok(vec![1; json::sizes(document, "shape")?.len()]))?;
        let pipeline = Pipeline::of_version_3(&document["codecs"], value_shape.len())?;
        let order = pipeline.sharding.as_ref().map_or(&pipeline, |sharding| &sharding.chunks).byte_order;
        let metadata = Metadata {
            document,
            attributes: &document["attributes"],
            dimension_names: &document["dimension_names"],
            value_shape,
            keys: Keys { prefixed, separator: if has_slashes { "/" } else { "." } },
            pipeline,
            element: datatype::named(&document["data_type"], order),
        };
        let mut array = self.array(path, metadata)?;
        if let Some((kind, name)) = unsupported {
            array.chunks = Arc::new(fault!("the {kind} '{name}' is not supported"));
        }
        Ok(array)
    }

    fn array(&self, path: &str, metadata: Metadata) -> Result<Array, Fault> {
        let Metadata { document, attributes, dimension_names, value_shape, keys, pipeline, element } = metadata;
        let (chunk_shape, inner) = match &pipeline.sharding {
            Some(sharding) => (&sharding.chunk_shape, &sharding.chunks),
            None => (&value_shape, &pipeline),
        };
        let mut axes = Axis::of(&json::sizes(document, "shape")?, chunk_shape)?;
        let divides = |(len, axis): (&u64, &Axis)| (*len).max(1).is_multiple_of(axis.chunk_len);
        ensure!(
            value_shape.len() == axes.len() && value_shape.iter().zip(&axes).all(divides),
            "chunks of shape {chunk_shape:?} do not divide shards of shape {value_shape:?}"
        );
        let mut stride = 1;
        for &number in inner.axis_order.iter().rev() {
            axes[number].stride = stride;
            stride *= axes[number].chunk_len as usize;
        }
        for (number, axis) in axes.iter_mut().enumerate() {
            axis.name = dimension_names[number].as_str().filter(|name| is_name(name)).map(str::to_owned);
            axis.coordinate = axis.name.as_ref().map(|name| join(split(path).0, name));
        }
        let codecs = pipeline.names.clone();
        let chunks: Arc<dyn Chunks> = Arc::new(ZarrChunks {
            store: self.store.clone(),
            path: path.to_owned(),
            keys,
            chunks_per_value: value_shape.iter().zip(&axes).map(|(len, axis)| len.max(&1) / axis.chunk_len).collect(),
            axes: axes.clone(),
            pipeline,
        });
        Ok(Array {
            file: self.path.clone(),
            path: path.to_owned(),
            name: if path.is_empty() { self.stem() } else { split(path).1.to_owned() },
            axes,
            fill: datatype::fill(&element, &document["fill_value"])?,
            element,
            fill_is_missing: false,
            is_bare_dimension: false,
            is_void: false,
            attributes: json::attributes(attributes),
            codecs,
            chunks,
        })
    }

    /// The name of an array that is the whole store.
    fn stem(&self) -> String {
        let name = self.path.file_name().map_or("value".into(), |name| name.to_string_lossy());
        name.trim_end_matches(".zip").trim_end_matches(".zarr").to_owned()
    }
}

impl Hierarchy for Zarr {
    fn node(&self, path: &str) -> Result<Option<Node>, Fault> {
        // Names come from metadata too, and must not lead out of the store.
        if !path.is_empty() && path.split(['/', '\\']).any(|name| matches!(name, "" | "." | "..")) {
            return Ok(None);
        }
        // Symbolic links can give a folder many paths.
        let identity =
            || self.path.join(path).canonicalize().map_or(path.to_owned(), |real| real.display().to_string());
        let group = |attributes: Attributes| Ok(Some(Node::Group { identity: identity(), attributes }));
        let array = |array: Array| Ok(Some(Node::Array(Box::new(array))));
        if let Some(document) = self.document(&join(path, "zarr.json"))? {
            return match document["node_type"].as_str() {
                Some("array") => array(self.version_3(path, &document)?),
                Some("group") => group(json::attributes(&document["attributes"])),
                _ => Err(fault!("zarr.json has the node type {}", document["node_type"])),
            };
        }
        let attributes = self.document(&join(path, ".zattrs"))?.unwrap_or_default();
        if let Some(document) = self.document(&join(path, ".zarray"))? {
            return array(self.version_2(path, &document, &attributes)?);
        }
        // Some writers leave out the root's metadata.
        let is_group = path.is_empty() || self.document(&join(path, ".zgroup"))?.is_some();
        if is_group { group(json::attributes(&attributes)) } else { Ok(None) }
    }

    fn children(&self, path: &str) -> Result<Vec<String>, Fault> {
        let mut names = if self.consolidated.is_empty() {
            self.store.list(path)?
        } else {
            store::names_under(&self.consolidated, path)
        };
        names.retain(|name| name != ".zattrs" && !MARKERS.contains(&name.as_str()));
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }
}
