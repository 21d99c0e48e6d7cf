//! What a file holds: `arrays(path)` and `attributes(path)`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringViewArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use querna_files::{Access, Location};
use querna_source::fileset::{self, Folders};
use querna_source::{Options, Serial};

use crate::error::{Fault, Result};
use crate::format::{ArrayFormat, Opened};
use crate::model::{Array, Axis, Node, StoredChunk, join, split};
use crate::{values, zarr};

/// One row for each array in files or stores of either format.
///
/// The columns are `name`, `type`, `shape`, `dimensions`, `chunk_shape`, `codecs`, `fill_value`, `chunks_stored`,
/// `chunks_total`, `units` and `long_name`. The option `filename` adds the file's path.
/// With `count_chunks` off, no chunks are listed, and `chunks_stored` is NULL.
pub fn arrays(
    access: &Access,
    patterns: &[impl AsRef<Path>],
    mut options: Options,
) -> querna_source::Result<RecordBatch> {
    let counts_chunks = options.flag("count_chunks")?.unwrap_or(true);
    let Listing { nodes, has_filename } = Listing::of("arrays", access, patterns, options)?;
    let rows: Vec<(&str, &Array)> = nodes
        .iter()
        .filter_map(
            |(file, _, node)| if let Node::Array(array) = node { Some((file.as_str(), &**array)) } else { None },
        )
        .collect();
    let arrays = || rows.iter().map(|(_, array)| *array);
    let sizes = |size: fn(&Axis) -> u64| {
        let items = Int64Array::from_iter_values(arrays().flat_map(|array| &array.axes).map(|axis| size(axis) as i64));
        lists(arrays().map(|array| array.axes.len()), Arc::new(items))
    };
    let dimensions = arrays().flat_map(|array| (0..array.axes.len()).map(|axis| array.axis_name(axis)));
    let fill = |array: &Array| values::text(&array.fill).ok().filter(|_| array.element.unsupported().is_none());
    // Storage that cannot be listed has no count, and the error comes when the array is read.
    let is_certain = |chunk: &StoredChunk| chunk.remote.as_ref().is_none_or(|extent| extent.is_certain());
    let stored = |array: &Array| {
        let chunks = array
            .stored_chunks(&|_, _| true)
            .ok()
            .filter(|all| array.chunks.is_indexed() || all.iter().all(is_certain));
        chunks.map(|chunks| chunks.len() as i64)
    };
    let total = |array: &Array| {
        array
            .axes
            .iter()
            .try_fold(i64::from(!array.is_void), |total, axis| total.checked_mul(axis.chunk_count() as i64))
    };
    let attribute = |name| Arc::new(arrays().map(|array| array.attributes.text(name)).collect::<StringViewArray>());
    let mut columns = vec![
        ("name", texts(arrays().map(public_path))),
        ("type", texts(arrays().map(|array| array.element.to_string()))),
        ("shape", sizes(|axis| axis.len)),
        ("dimensions", lists(arrays().map(|array| array.axes.len()), texts(dimensions))),
        ("chunk_shape", sizes(|axis| axis.chunk_len)),
        ("codecs", lists(arrays().map(|array| array.codecs.len()), texts(arrays().flat_map(|array| &array.codecs)))),
        ("fill_value", Arc::new(arrays().map(fill).collect::<StringViewArray>())),
        (
            "chunks_stored",
            Arc::new(arrays().map(|array| counts_chunks.then(|| stored(array))?).collect::<Int64Array>()),
        ),
        ("chunks_total", Arc::new(arrays().map(total).collect::<Int64Array>())),
        ("units", attribute("units")),
        ("long_name", attribute("long_name")),
    ];
    columns.extend(has_filename.then(|| ("filename", texts(rows.iter().map(|(file, _)| file)))));
    table(columns)
}

/// One row for each attribute of each group and array in files or stores of either format.
///
/// The columns are `object`, `name` and `value`, all text. The option `filename` adds the file's path.
pub fn attributes(
    access: &Access,
    patterns: &[impl AsRef<Path>],
    options: Options,
) -> querna_source::Result<RecordBatch> {
    let Listing { nodes, has_filename } = Listing::of("attributes", access, patterns, options)?;
    let mut rows = Vec::new();
    for (file, path, node) in &nodes {
        let (object, attributes) = match node {
            Node::Group { attributes, .. } => (if path.is_empty() { "/" } else { path }.to_owned(), attributes),
            Node::Array(array) => (public_path(array), &array.attributes),
            Node::BrokenLink(_) => continue,
        };
        rows.extend(attributes.0.iter().map(|attribute| (object.clone(), attribute, file)));
    }
    let mut columns = vec![
        ("object", texts(rows.iter().map(|(object, ..)| object))),
        ("name", texts(rows.iter().map(|(_, attribute, _)| &attribute.name))),
        ("value", texts(rows.iter().map(|(_, attribute, _)| &attribute.text))),
    ];
    columns.extend(has_filename.then(|| ("filename", texts(rows.iter().map(|(.., file)| file)))));
    table(columns)
}

fn format_of(file: &Location) -> Result<ArrayFormat, Fault> {
    let is_store = match ArrayFormat::from_path(file.path()) {
        _ if zarr::is_zip_name(file) => true,
        _ if file.path().extension().is_some_and(|extension| extension == "json") => true,
        _ if !file.is_remote() => file.is_folder()?,
        Some(named) => named == ArrayFormat::Zarr,
        None => zarr::is_store_at(file)?,
    };
    Ok(if is_store { ArrayFormat::Zarr } else { ArrayFormat::Hdf5 })
}

struct Listing {
    /// Each object with its file and path.
    nodes: Vec<(String, String, Node)>,
    has_filename: bool,
}

impl Listing {
    fn of(
        function: &str,
        access: &Access,
        patterns: &[impl AsRef<Path>],
        mut options: Options,
    ) -> querna_source::Result<Self> {
        let has_filename = options.flag("filename")?.unwrap_or(false);
        options.finish(function)?;
        let mut nodes = Vec::new();
        for file in fileset::Listing::of(patterns, Folders::Stores, access, &Serial)?.files {
            let path = file.path();
            let opened = format_of(&file).map_err(|fault| fault.in_file(path))?.open(&file)?;
            nodes.extend(
                walk(&opened, "", usize::MAX)?
                    .into_iter()
                    .map(|(object, node)| (path.display().to_string(), object, node)),
            );
        }
        Ok(Self { nodes, has_filename })
    }
}

/// `root` and the objects under it, parents first, stopping after `most_arrays` arrays. A group is entered once.
pub(crate) fn walk(opened: &Opened, root: &str, most_arrays: usize) -> Result<Vec<(String, Node)>> {
    let (mut pending, mut seen, mut nodes, mut arrays) = (vec![root.to_owned()], HashSet::new(), Vec::new(), 0);
    while let Some(path) = pending.pop().filter(|_| arrays < most_arrays) {
        let Some(node) = opened.node(&path)? else { continue };
        match &node {
            Node::Array(array) if array.is_bare_dimension => continue,
            Node::Array(_) => arrays += 1,
            Node::BrokenLink(_) => continue,
            Node::Group { identity, .. } if !seen.insert(identity.clone()) => continue,
            Node::Group { .. } => pending.extend(opened.children(&path)?.into_iter().rev()),
        }
        nodes.push((path, node));
    }
    Ok(nodes)
}

/// The path by which users name an array.
pub(crate) fn public_path(array: &Array) -> String {
    if array.path.is_empty() { "/".to_owned() } else { join(split(&array.path).0, &array.name) }
}

fn texts(texts: impl Iterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(texts))
}

fn lists(lengths: impl Iterator<Item = usize>, items: ArrayRef) -> ArrayRef {
    let field = Field::new_list_field(items.data_type().clone(), true);
    Arc::new(ListArray::new(field.into(), OffsetBuffer::from_lengths(lengths), items, None))
}

fn table(columns: Vec<(&str, ArrayRef)>) -> querna_source::Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true)))?)
}
