//! AnnData's elements that are stored as several arrays: categorical and nullable columns, and sparse matrices.

use std::sync::OnceLock;

use arrow::array::{ArrayRef, AsArray, UInt64Array};
use arrow::compute::{cast, nullif, take};
use arrow::datatypes::{DataType, Int64Type};

use super::derived::{derived, transposed};
use super::{sparse, unreadable};
use crate::element::{Element, NoHeap};
use crate::error::{Error, Fault, Result, ensure, fault};
use crate::format::Opened;
use crate::model::{Array, Attributes, Node, join, split};
use crate::variable::{Reader, Variable};

/// The array that the group at `path` stands for, if it is one. Inside, an error says that its parts do not fit.
pub(super) fn element(opened: &Opened, path: &str, attributes: &Attributes) -> Result<Option<Result<Array, Fault>>> {
    let Some(kind) = attributes.text("encoding-type").or(attributes.text("h5sparse_format")) else { return Ok(None) };
    let part = |name| {
        Ok::<_, Error>(array_at(opened, &join(path, name))?.ok_or_else(|| fault!("it lacks its array '{name}'")))
    };
    let element = match kind {
        "categorical" => {
            let (codes, categories) = (part("codes")?, part("categories")?);
            codes.and_then(|codes| categorical(codes, categories?))
        }
        "csr_matrix" | "csr" | "csc_matrix" | "csc" => {
            matrix(kind.starts_with("csc"), attributes, [part("data")?, part("indices")?, part("indptr")?])
        }
        _ if kind.starts_with("nullable-") => {
            let (values, mask) = (part("values")?, part("mask")?);
            values.and_then(|values| nullable(values, mask?))
        }
        _ => return Ok(None),
    };
    Ok(Some(element.map(|array| array.named(path))))
}

fn matrix(is_by_column: bool, attributes: &Attributes, parts: [Result<Array, Fault>; 3]) -> Result<Array, Fault> {
    let [data, indices, indptr] = parts;
    let Some(&[rows, columns]) = attributes.sizes("shape").or_else(|| attributes.sizes("h5sparse_shape")).as_deref()
    else {
        return Err(fault!("its shape is not two whole numbers"));
    };
    match is_by_column {
        true => sparse::matrix([columns, rows], data?, indices?, indptr?).map(transposed),
        false => sparse::matrix([rows, columns], data?, indices?, indptr?),
    }
}

/// The name and the path of each member of a group, if it is of the newest versions, which number their members
/// and keep the names in an array beside them.
pub(super) fn members(opened: &Opened, group: &str, attributes: &Attributes) -> Result<Option<Vec<(String, String)>>> {
    let (names, prefix) = match attributes.text("encoding-type").zip(attributes.text("encoding-version")) {
        Some(("dataframe", "0.3.0")) => ("columns", "column"),
        Some(("dict", "0.2.0")) => ("keys", "item"),
        _ => return Ok(None),
    };
    let unnamed = || fault!("it lacks the names of its members, '{names}'").in_object(&opened.path, group);
    let names = array_at(opened, &join(group, names))?.filter(|names| names.axes.len() == 1).ok_or_else(unnamed)?;
    let count = names.cells().min(opened.children(group)?.len() as u64);
    let names = reader(names).read_first(count)?;
    let member = |(number, name): (usize, Option<&str>)| {
        let name = name.filter(|name| !name.is_empty()).unwrap_or("_index");
        (name.to_owned(), join(group, &format!("{prefix}_{number}")))
    };
    Ok(Some(names.as_string_view_opt().ok_or_else(unnamed)?.iter().enumerate().map(member).collect()))
}

/// Whether a group is a whole AnnData object, or its `raw`. Older versions say so only on its dataframes.
pub(super) fn is_whole(opened: &Opened, group: &str) -> Result<bool> {
    Ok(opened.group_attributes(&join(group, "var"))?.text("encoding-type") == Some("dataframe"))
}

/// The dimensions of the first axes of an array of a whole object: `dim_0` is the observations, `dim_1` the variables.
pub(super) fn axis_names(path: &[String]) -> &'static [&'static str] {
    match (path[0].as_str(), path.get(1).map(String::as_str)) {
        ("X" | "layers", _) => &["dim_0", "dim_1"],
        ("obs" | "obsm", _) | ("raw", Some("X")) => &["dim_0"],
        ("var" | "varm", _) => &["dim_1"],
        ("obsp", _) => &["dim_0", "dim_0"],
        ("varp", _) => &["dim_1", "dim_1"],
        _ => &[],
    }
}

/// Version 0.7 kept the categories of a column in a group beside it, and versions before that under `uns`.
pub(super) fn with_older_categories(opened: &Opened, mut array: Array) -> Result<Array> {
    if array.attributes.get("categories").is_some()
        && let Some(categories) = array_at(opened, &join(split(&array.path).0, &join("__categories", &array.name)))?
    {
        return categorical(array.clone(), categories).map_err(|fault| array.error(fault));
    }
    if let ("obs" | "var" | "raw.var", Element::Compound { members, .. }) = (array.path.as_str(), &mut array.element) {
        let mut is_changed = false;
        for member in members {
            if array_at(opened, &format!("uns/{}_categories", member.name))?.is_some() {
                member.element = unreadable(&member.element, "a categorical column of AnnData before 0.7");
                is_changed = true;
            }
        }
        if is_changed {
            let zeros = vec![0; array.element.size()];
            array.fill = array.element.decode(zeros, &mut NoHeap).unwrap_or(array.fill);
        }
    }
    Ok(array)
}

/// A dataframe lists its index and its columns.
pub(super) fn order_columns(group: &Attributes, arrays: &mut [Array]) {
    let Some((index, listed)) = group.text("_index").zip(group.text("column-order")) else { return };
    let names = listed.trim_matches(['[', ']']).split(',').map(|name| name.trim().trim_matches('"'));
    let names: Vec<&str> = std::iter::once(index).chain(names).collect();
    arrays.sort_by_cached_key(|array| names.iter().position(|name| *name == array.name).unwrap_or(usize::MAX));
}

fn array_at(opened: &Opened, path: &str) -> Result<Option<Array>> {
    Ok(if let Some(Node::Array(array)) = opened.node(path)? { Some(*array) } else { None })
}

/// A negative code is a missing value.
fn categorical(codes: Array, categories: Array) -> Result<Array, Fault> {
    let (Element::Integer(_), [count]) = (&codes.element, &categories.shape()[..]) else {
        return Err(fault!("it is not integer codes into a list of categories"));
    };
    let like = Array { element: categories.element.clone(), fill: categories.fill.clone(), ..codes.clone() };
    let (codes, categories, count) = (reader(codes), reader(categories), *count);
    let held = OnceLock::<ArrayRef>::new();
    let compute = move |sides: &[_]| {
        let categories = match held.get() {
            Some(categories) => categories,
            None => categories.read_first(count).map(|read| held.get_or_init(|| read))?,
        };
        let codes = cast(&codes.read(sides)?, &DataType::Int64)?;
        let picks: UInt64Array = codes.as_primitive::<Int64Type>().iter().map(|code| code?.try_into().ok()).collect();
        ensure!(picks.iter().flatten().all(|code| code < count), "it has a code beyond its {count} categories");
        Ok(take(categories, &picks, None)?)
    };
    derived(like, Box::new(compute))
}

fn nullable(values: Array, mask: Array) -> Result<Array, Fault> {
    ensure!(values.shape() == mask.shape(), "its values and its mask differ in shape");
    let (like, values, mask) = (values.clone(), reader(values), reader(mask));
    let compute = move |sides: &[_]| {
        let is_missing = cast(&mask.read(sides)?, &DataType::Boolean)?;
        Ok(nullif(&values.read(sides)?, is_missing.as_boolean())?)
    };
    derived(like, Box::new(compute))
}

fn reader(array: Array) -> Reader {
    Reader::new(&Variable::stored(array))
}
