//! Layouts that other libraries put on top of groups and arrays. Each reads as its library shows it, or is refused.
//!
//! As plain arrays they would mislead: codes for categories, a matrix with its axes swapped, a table in blocks.

mod anndata;
mod characters;
mod derived;
mod matlab;

use arrow::array::new_null_array;

pub(crate) use self::characters::{as_strings, dimensions_of_cells, is_characters};
use crate::element::Element;
use crate::error::{Fault, Result, unsupported};
use crate::format::Opened;
use crate::model::{Array, Attributes, Node, split};

/// What the object at `path` means. Inside, an error says that it has a layout which is not read.
pub(crate) fn interpret(opened: &Opened, path: &str, node: Node) -> Result<Result<Node, Fault>> {
    let array = |array: Array| Ok(Node::Array(Box::new(array)));
    Ok(match node {
        Node::Group { attributes, .. } if let Some(layout) = unread_layout(&attributes) => Err(refusal(&layout)),
        Node::Group { ref attributes, .. } => anndata::column(opened, path, attributes)?.map_or(Ok(node), array),
        Node::Array(stored) if stored.attributes.get("MATLAB_class").is_some() => array(matlab::variable(*stored)),
        Node::Array(stored) if is_part_of_a_pandas_table(opened, &stored)? => Err(refusal(PANDAS)),
        Node::Array(stored) => array(anndata::with_older_categories(opened, *stored)?),
        Node::BrokenLink(fault) => Err(fault),
    })
}

/// Puts a group's members in the order that its library gives them.
pub(crate) fn order(group: &Attributes, arrays: &mut [Array]) {
    anndata::order_columns(group, arrays);
}

const PANDAS: &str = "a table of pandas' HDFStore";

fn unread_layout(group: &Attributes) -> Option<String> {
    match group.text("encoding-type").or(group.text("h5sparse_format")) {
        Some(kind @ ("csr_matrix" | "csc_matrix" | "csr" | "csc" | "awkward-array")) => {
            Some(format!("AnnData's {kind}"))
        }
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
    let group = opened.node(split(&array.path).0)?;
    Ok(matches!(group, Some(Node::Group { attributes, .. }) if attributes.get("pandas_type").is_some()))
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
