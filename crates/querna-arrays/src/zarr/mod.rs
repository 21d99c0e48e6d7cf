//! Zarr stores of version 2 and 3 as a [`Hierarchy`].
//!
//! Each node's own metadata is the authority. Consolidated metadata can be stale, and would then show a deleted
//! array as all fill, so it is used only where a store has nothing else, and for the names in a group on a web
//! server, which cannot list them.

mod chunks;
mod codecs;
mod datatype;
mod encoder;
mod growth;
mod host;
pub(crate) mod json;
mod keys;
mod packbits;
mod shard;
mod store;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use querna_files::{Location, Part, ReadAhead};
use serde_json::Value;

use self::chunks::ZarrChunks;
use self::codecs::Pipeline;
pub(crate) use self::encoder::Encoder;
pub(crate) use self::growth::GrowingStore;
pub(crate) use self::host::HostGroup;
pub use self::host::{HostArray, HostCells};
use self::keys::Keys;
pub(crate) use self::store::MARKERS;
pub(crate) use self::store::is_zip_name;
use self::store::{REPOSITORY_MARKERS, Store};
use crate::element::Element;
use crate::error::{Fault, ensure, fault, unsupported};
use crate::model::{Array, Attributes, Axis, Chunks, Hierarchy, Node, join, split};

/// A node may be of version 3 whatever its root is, so that document is looked for first.
const VERSION_2_DOCUMENTS: [&str; 4] = ["zarr.json", ".zattrs", ".zarray", ".zgroup"];

/// The fields of a document of version 3 that are read, or that change no value.
const KNOWN_FIELDS: [&str; 12] = [
    "zarr_format",
    "node_type",
    "attributes",
    "consolidated_metadata",
    "shape",
    "data_type",
    "chunk_grid",
    "chunk_key_encoding",
    "fill_value",
    "codecs",
    "storage_transformers",
    "dimension_names",
];

pub(crate) struct Zarr {
    path: Arc<Path>,
    store: Arc<dyn Store>,
    consolidated: BTreeMap<String, Value>,
    /// The documents that a node has in the version of the root.
    documents: &'static [&'static str],
}

/// What the two versions say about an array, in common terms.
struct Metadata<'a> {
    document: &'a Value,
    attributes: &'a Value,
    dimension_names: &'a Value,
    /// The shape of what one key stores: a chunk, or a shard.
    value_shape: Vec<u64>,
    keys: Keys,
    declares_separator: bool,
    pipeline: Pipeline,
    element: Element,
}

impl<'a> Metadata<'a> {
    fn of_version_2(document: &'a Value, attributes: &'a Value) -> Result<Self, Fault> {
        let value_shape = json::sizes(document, "chunks")?;
        let pipeline = Pipeline::of_version_2(document, value_shape.len());
        Ok(Self {
            document,
            attributes,
            dimension_names: &attributes["_ARRAY_DIMENSIONS"],
            value_shape,
            keys: Keys { prefixed: false, separator: if document["dimension_separator"] == "/" { "/" } else { "." } },
            declares_separator: document["dimension_separator"].is_string(),
            element: pipeline.variable.clone().unwrap_or_else(|| datatype::numpy(&document["dtype"])),
            pipeline,
        })
    }

    fn of_version_3(document: &'a Value) -> Result<Self, Fault> {
        let value_shape = match json::extension(&document["chunk_grid"]) {
            ("regular", configuration) => json::sizes(configuration, "chunk_shape")?,
            _ => vec![1; json::sizes(document, "shape")?.len()],
        };
        let (encoding, configuration) = json::extension(&document["chunk_key_encoding"]);
        let prefixed = encoding == "default";
        let has_slashes = configuration["separator"].as_str().map_or(prefixed, |separator| separator == "/");
        let pipeline = Pipeline::of_version_3(&document["codecs"], value_shape.len())?;
        let order = pipeline.sharding.as_ref().map_or(&pipeline, |sharding| &sharding.chunks).byte_order;
        Ok(Self {
            document,
            attributes: &document["attributes"],
            dimension_names: &document["dimension_names"],
            value_shape,
            keys: Keys { prefixed, separator: if has_slashes { "/" } else { "." } },
            declares_separator: true,
            pipeline,
            element: datatype::named(&document["data_type"], order),
        })
    }
}

/// Fails unless we know where the chunks of an array of version 3 lie, and what they mean.
fn check_layout(document: &Value) -> Result<(), Fault> {
    let [grid, encoding] = ["chunk_grid", "chunk_key_encoding"].map(|field| json::extension(&document[field]).0);
    let (kind, name) = match document["storage_transformers"].get(0) {
        _ if grid != "regular" => ("chunk grid", grid),
        _ if !matches!(encoding, "default" | "v2") => ("chunk key encoding", encoding),
        Some(transformer) => ("storage transformer", json::extension(transformer).0),
        None => return check_understood(document),
    };
    Err(unsupported!("the {kind} '{name}' is not supported"))
}

/// Whether a folder is a Zarr group or array.
pub(crate) fn is_node(folder: &Path) -> bool {
    MARKERS.iter().any(|marker| folder.join(marker).is_file())
}

/// Whether a folder on a disk is a node or an Icechunk repository.
pub(crate) fn is_store(folder: &Path) -> bool {
    is_node(folder)
        || REPOSITORY_MARKERS.iter().any(|key| folder.join(key).is_file()) && folder.join("snapshots").is_dir()
}

/// Like [`is_node`], also on a server. What may not be read is no node.
pub(crate) fn is_node_at(folder: &Location) -> Result<bool, Fault> {
    is_marked(folder, is_node, &MARKERS)
}

/// Like [`is_store`], also on a server.
pub(crate) fn is_store_at(folder: &Location) -> Result<bool, Fault> {
    is_marked(folder, is_store, &[&MARKERS[..], &REPOSITORY_MARKERS].concat())
}

fn is_marked(folder: &Location, on_disk: fn(&Path) -> bool, markers: &[&str]) -> Result<bool, Fault> {
    if !folder.is_remote() {
        return Ok(folder.check().is_ok() && folder.is_folder()? && on_disk(folder.path()));
    }
    folder.as_committed(|| has_marker(folder, markers))?
}

fn has_marker(folder: &Location, markers: &[&str]) -> Result<bool, Fault> {
    for found in ReadAhead::each(markers.iter().filter_map(|marker| folder.join(marker).extent(Part::Whole, 0))) {
        match found {
            Ok(Some(_)) => return Ok(true),
            Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(error.into()),
            _ => {}
        }
    }
    Ok(false)
}

/// netCDF-C names each unnamed dimension after its length, so two axes may get the same name.
fn is_name(dimension: &str) -> bool {
    !dimension.is_empty() && !dimension.starts_with("_Anonymous_Dim_") && !dimension.starts_with("_zdim_")
}

/// Any other field of a document of version 3 may change what the data means, unless it says that it does not.
fn check_understood(document: &Value) -> Result<(), Fault> {
    let is_optional = |extension: &Value| extension["must_understand"] == false;
    let is_harmless = |name: &str, value: &Value| match value.as_array() {
        Some(extensions) if name == "extensions" => extensions.iter().all(is_optional),
        _ => KNOWN_FIELDS.contains(&name) || is_optional(value),
    };
    ensure!(document["zarr_format"] == 3, unsupported!("Zarr of version {} is not supported", document["zarr_format"]));
    match document.as_object().into_iter().flatten().find(|(name, value)| !is_harmless(name, value)) {
        Some((name, _)) => Err(unsupported!("the extension '{name}' must be understood, and is not supported")),
        None => Ok(()),
    }
}

impl Zarr {
    /// `version` chooses among those of an Icechunk repository.
    pub fn open(root: &Location, version: Option<&str>) -> Result<Self, Fault> {
        Self::over(root.path().clone(), store::open(root, version)?)
    }

    fn over(path: Arc<Path>, store: Arc<dyn Store>) -> Result<Self, Fault> {
        let mut zarr = Self { path, store, consolidated: BTreeMap::new(), documents: &VERSION_2_DOCUMENTS };
        if zarr.store.read("zarr.json", Part::Whole)?.is_some() {
            zarr.documents = &["zarr.json"];
            return Ok(zarr);
        }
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

    /// The names in a group, from the consolidated metadata of the group or of the root.
    fn consolidated_names(&self, group: &str) -> Result<Vec<String>, Fault> {
        for (holder, inside) in [(group, ""), ("", group)] {
            let mut listed =
                self.document(&join(holder, "zarr.json"))?.map(|mut it| it["consolidated_metadata"].take());
            if listed.is_none() {
                listed = self.document(&join(holder, ".zmetadata"))?;
            }
            if let Some(Value::Object(nodes)) = listed.as_ref().map(|listed| &listed["metadata"]) {
                return Ok(store::names_under(&nodes.keys().map(|path| (path.clone(), ())).collect(), inside));
            }
        }
        Err(unsupported!(
            "a web server cannot list a group that has no consolidated metadata; name one array to read it"
        ))
    }

    /// Has a server send the metadata of these nodes all at once.
    fn expect(&self, paths: impl IntoIterator<Item = String>) {
        let mut keys = paths.into_iter().flat_map(|path| self.documents.iter().map(move |name| join(&path, name)));
        self.store.expect(&mut keys);
    }

    fn version_2(&self, path: &str, document: &Value, attributes: &Value) -> Result<Array, Fault> {
        let metadata = Metadata::of_version_2(document, attributes)?;
        let fill_is_missing = metadata.dimension_names.is_array() && !document["fill_value"].is_null();
        Ok(Array { fill_is_missing, ..self.array(path, metadata)? })
    }

    fn version_3(&self, path: &str, document: &Value) -> Result<Array, Fault> {
        let mut array = self.array(path, Metadata::of_version_3(document)?)?;
        if let Err(fault) = check_layout(document) {
            array.chunks = Arc::new(fault);
        }
        Ok(array)
    }

    fn array(&self, path: &str, metadata: Metadata) -> Result<Array, Fault> {
        let Metadata {
            document,
            attributes,
            dimension_names,
            value_shape,
            keys,
            declares_separator,
            pipeline,
            element,
        } = metadata;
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
            declared_keys: keys,
            declares_separator,
            found_keys: OnceLock::new(),
            chunks_per_value: value_shape.iter().zip(&axes).map(|(len, axis)| len.max(&1) / axis.chunk_len).collect(),
            axes: axes.clone(),
            cell_size: element.size(),
            pipeline,
        });
        Ok(Array {
            file: self.path.clone(),
            path: path.to_owned(),
            name: if path.is_empty() { self.stem() } else { split(path).1.to_owned() },
            axes,
            fill: datatype::fill(&element, &document["fill_value"])?,
            literal_fill: datatype::literal_fill(&element, &document["fill_value"]),
            element,
            fill_is_missing: false,
            is_netcdf: false,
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
        self.expect([path.to_owned()]);
        let group = |attributes: Attributes| Ok(Some(Node::Group { identity: self.store.identity(path), attributes }));
        let array = |array: Array| Ok(Some(Node::Array(Box::new(array))));
        if let Some(document) = self.document(&join(path, "zarr.json"))? {
            return match document["node_type"].as_str() {
                Some("array") => array(self.version_3(path, &document)?),
                Some("group") => {
                    check_understood(&document).and_then(|()| group(json::attributes(&document["attributes"])))
                }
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
        let mut names = if !self.consolidated.is_empty() {
            store::names_under(&self.consolidated, path)
        } else if let Some(names) = self.store.names(path)? {
            names
        } else {
            self.consolidated_names(path)?
        };
        names.retain(|name| name != ".zattrs" && !MARKERS.contains(&name.as_str()));
        names.sort_unstable();
        names.dedup();
        self.expect(names.iter().map(|name| join(path, name)));
        Ok(names)
    }
}
