//! Layouts that other libraries put on top of groups and arrays. Each reads as its library shows it, or is refused.
//!
//! As plain arrays they would mislead: codes for categories, a matrix with its axes swapped, a table in blocks.

mod anndata;
mod characters;
mod derived;
mod matlab;
mod openpmd;
mod sparse;

use arrow::array::new_null_array;

pub(crate) use self::characters::{as_strings, dimensions_of_cells, is_characters};
pub(crate) use self::derived::derived_in_chunks;
use crate::element::Element;
use crate::error::{Fault, Result, unsupported};
use crate::format::Opened;
use crate::model::{Array, Attributes, Node, split};

/// What the object at `path` means. Inside, an error says that it has a layout which is not read.
pub(crate) fn interpret(opened: &Opened, path: &str, node: Node) -> Result<Result<Node, Fault>> {
    let array = |array: Array| Ok(Node::Array(Box::new(array)));
    let is_component = openpmd::is_component(opened, &node)?;
    Ok(match node {
        Node::Group { attributes, .. } if let Some(layout) = unread_layout(&attributes) => Err(refusal(&layout)),
        Node::Group { ref attributes, .. } if is_component => match openpmd::constant(opened, attributes) {
            Ok(constant) => {
                array(openpmd::in_si_units(opened, Array { attributes: attributes.clone(), ..constant.named(path) })?)
            }
            Err(fault) => Err(fault),
        },
        Node::Group { ref attributes, .. } => {
            anndata::element(opened, path, attributes)?.map_or(Ok(node), |it| array(it?))
        }
        // Zarr has no empty dataspace, so there AnnData stores None as a value that means nothing.
        Node::Array(stored) if stored.attributes.text("encoding-type") == Some("null") => {
            array(Array { is_void: true, ..*stored })
        }
        Node::Array(stored) if is_component => array(openpmd::in_si_units(opened, *stored)?),
        Node::Array(stored) if stored.attributes.get("MATLAB_class").is_some() => array(matlab::variable(*stored)),
        Node::Array(stored) if is_part_of_a_pandas_table(opened, &stored)? => Err(refusal(PANDAS)),
        Node::Array(stored) => array(anndata::with_older_categories(opened, *stored)?),
        Node::BrokenLink(fault) => Err(fault),
    })
}

/// The path of each member of a group, with its name if that is not the last of its path.
pub(crate) fn members(opened: &Opened, group: &str, attributes: &Attributes) -> Result<Vec<(Option<String>, String)>> {
    if let Some(members) = anndata::members(opened, group, attributes)? {
        return Ok(members.into_iter().map(|(name, path)| (Some(name), path)).collect());
    }
    // AnnData 0.7 keeps the values of a dataframe's categorical columns there.
    let is_member = |path: &String| split(path).1 != "__categories" || attributes.get("column-order").is_none();
    Ok(opened.children(group)?.into_iter().filter(is_member).map(|path| (None, path)).collect())
}

/// What a convention says about how the arrays under a group belong together. Paths count from that group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tree {
    AnnData,
    OpenPmd,
    Plain,
}

impl Tree {
    pub fn of(opened: &Opened, group: &str) -> Result<Self> {
        Ok(match opened.root_attributes()?.get("openPMD") {
            Some(_) => Self::OpenPmd,
            None if anndata::is_whole(opened, group)? => Self::AnnData,
            None => Self::Plain,
        })
    }

    pub fn name_axes(self, path: &[String], array: &mut Array) {
        let names = match self {
            Self::AnnData => anndata::axis_names(path),
            Self::OpenPmd if openpmd::is_of_patches(path) => &["patch"],
            _ => &[],
        };
        for (axis, name) in array.axes.iter_mut().zip(names) {
            axis.name.get_or_insert_with(|| (*name).to_owned());
        }
    }

    /// Whether an array is data, and does not just say where that lies.
    pub fn is_data(self, path: &[String]) -> bool {
        self != Self::OpenPmd || !openpmd::is_of_patches(path)
    }
}

/// Puts a group's members in the order that its library gives them.
pub(crate) fn order(group: &Attributes, arrays: &mut [Array]) {
    anndata::order_columns(group, arrays);
}

const PANDAS: &str = "a table of pandas' HDFStore";

fn unread_layout(group: &Attributes) -> Option<String> {
    match group.text("encoding-type") {
        Some(kind @ "awkward-array") => Some(format!("AnnData's {kind}")),
        _ if group.get("pandas_type").is_some() => Some(PANDAS.into()),
        _ if group.get("MATLAB_sparse").is_some() => Some("a sparse matrix of MATLAB".into()),
        _ => group.text("MATLAB_class").filter(|class| *class != "struct").map(|class| format!("MATLAB's {class}")),
    }
}

/// pandas writes through PyTables, which gives every array a class.
fn is_part_of_a_pandas_table(opened: &Opened, array: &Array) -> Result<bool> {
    if array.attributes.text("CLASS").is_none_or(|class| class != "TABLE" && !class.ends_with("ARRAY")) {
        return Ok(false);
    }
    Ok(opened.group_attributes(split(&array.path).0)?.get("pandas_type").is_some())
}

fn refusal(layout: &str) -> Fault {
    unsupported!("it is {layout}, which is not supported; raw => true gives the arrays that store it")
}

/// A type of the same size, which fails only the queries that read it.
fn unreadable(stored: &Element, what: &str) -> Element {
    Element::Unsupported { size: stored.size(), description: format!("{what}; raw => true gives what is stored") }
}

fn with_unreadable_cells(array: Array, what: &str) -> Array {
    let element = unreadable(&array.element, what);
    Array { fill: new_null_array(&element.data_type(), 1), element, ..array }
}
