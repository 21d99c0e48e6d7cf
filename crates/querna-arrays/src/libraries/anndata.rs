//! AnnData's categorical and nullable columns, each of which is stored as two arrays.

use std::sync::OnceLock;

use arrow::array::{ArrayRef, AsArray, UInt64Array};
use arrow::compute::{cast, nullif, take};
use arrow::datatypes::{DataType, Int64Type};

use super::derived::derived;
use super::unreadable;
use crate::element::{Element, NoHeap};
use crate::error::{Fault, Result, ensure, fault};
use crate::format::Opened;
use crate::model::{Array, Attributes, Node, join, split};
use crate::variable::{Reader, Variable};

/// The column that the group at `path` stands for, if it is one.
pub(super) fn column(opened: &Opened, path: &str, attributes: &Attributes) -> Result<Option<Array>> {
    let placed = |fault: Fault| fault.in_object(&opened.path, path);
    let part = |name| array_at(opened, &join(path, name))?.ok_or_else(|| placed(fault!("it lacks its array '{name}'")));
    let column = match attributes.text("encoding-type") {
        Some("categorical") => categorical(part("codes")?, part("categories")?),
        Some(kind) if kind.starts_with("nullable-") => nullable(part("values")?, part("mask")?),
        _ => return Ok(None),
    };
    Ok(Some(Array { path: path.to_owned(), name: split(path).1.to_owned(), ..column.map_err(placed)? }))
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
