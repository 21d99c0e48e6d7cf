//! The columns that one file gives for an array or a group: one for each dimension, and one for each array.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use querna_expr::{Scalar, Type};

use super::advice::listing;
use super::dimensions::{self, Dimension, fits, has_names};
use super::members::Members;
use super::request::Request;
use super::roles;
use crate::cf::Decoding;
use crate::element::Element;
use crate::error::{Error, Result, invalid};
use crate::format::Opened;
use crate::grid::{Content, Labels};
use crate::model::Array;
use crate::variable::Variable;

pub(super) struct Layout {
    pub path: PathBuf,
    /// The name and the length of each.
    pub dimensions: Vec<(String, u64)>,
    pub columns: Vec<Column>,
    /// The names of the arrays that are not data: coordinates, bounds and mesh topology.
    pub descriptive: HashSet<String>,
    pub is_group: bool,
    /// Why only a query that names its arrays can read it.
    pub no_main_table: Option<Error>,
}

pub(super) struct Column {
    pub name: String,
    pub role: Role,
    pub content: Content,
    /// Why no table can have it.
    pub fault: Option<Error>,
}

/// In the order of a table's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Role {
    /// A dimension's coordinate, or its indices if it has none.
    Dimension,
    /// A dimension's indices beside that.
    Index,
    Array,
    /// A member that is known only by its name and its fault. Every table has it, so that `*` cannot pass over it.
    Unreadable,
    Filename,
}

impl Column {
    pub fn new(name: impl Into<String>, role: Role, content: Content) -> Self {
        Self { name: name.into(), role, content, fault: None }
    }
}

impl Layout {
    pub fn of(opened: &Opened, object: &str, request: &Request) -> Result<Self> {
        let members = Members::of(opened, object, request)?;
        if members.arrays.is_empty() {
            let refusal = members.unreadable.first().map(|(_, error)| error.clone());
            return Err(
                refusal.unwrap_or_else(|| listing(opened, object, object, "it holds no arrays that make a table"))
            );
        }
        let (dimensions, placements) = dimensions::find(&members)?;
        let arrays = array_columns(&members, &dimensions, placements)?;
        let mut columns = dimension_columns(&members, &dimensions, &arrays)?;
        columns.extend(arrays);
        columns.extend(members.unreadable.iter().map(|(name, error)| Column {
            fault: Some(error.clone()),
            ..Column::new(name, Role::Unreadable, Content::Constant(Scalar::null(Type::Null)))
        }));

        let shapes = members.arrays.iter().filter(|array| !array.axes.is_empty()).map(Array::shape);
        let are_unrelated = !members.arrays.iter().any(has_names) && shapes.collect::<HashSet<_>>().len() > 1;
        let no_main_table = (are_unrelated && request.dims.is_none())
            .then(|| listing(opened, object, object, "its arrays differ in shape and name no dimensions"));
        let descriptive = roles::descriptive(&members.attributes, &members.arrays);
        Ok(Self {
            descriptive: descriptive.into_iter().filter(|_| members.is_group).map(str::to_owned).collect(),
            path: opened.path.clone(),
            dimensions: dimensions.into_iter().map(|dimension| (dimension.name, dimension.len)).collect(),
            columns,
            is_group: members.is_group,
            no_main_table,
        })
    }
}

/// The columns of the arrays that are not the coordinate of a dimension. A compound gives one for each member.
fn array_columns(members: &Members, dimensions: &[Dimension], placements: Vec<Vec<usize>>) -> Result<Vec<Column>> {
    let conventions = members.request.conventions;
    let mut columns = Vec::new();
    for (array, placement) in members.arrays.iter().zip(placements) {
        if let [only] = placement[..] {
            let Dimension { name, coordinate, .. } = &dimensions[only];
            // A raw table shows a coordinate only if it was asked for alone.
            let is_hidden = conventions.raw && members.arrays.len() > 1 && *name == array.name;
            if is_hidden || coordinate.as_ref().is_some_and(|coordinate| coordinate.path == array.path) {
                continue;
            }
        }
        let misfit = array.axes.iter().zip(&placement).find(|&(axis, &at)| !fits(axis, dimensions[at].len));
        let fault = misfit.map(|(axis, &at)| {
            let Dimension { name, len, .. } = &dimensions[at];
            array.error(invalid!("it has {} cells along the dimension '{name}', and other arrays {len}", axis.len))
        });
        let mut add = |name: &str, variable| {
            let content = Content::Variable(Box::new(variable));
            columns.push(Column { fault: fault.clone(), ..Column::new(name, Role::Array, content) });
        };
        let Element::Compound { members: parts, .. } = &array.element else {
            add(&array.name, variable(members, array, placement)?);
            continue;
        };
        let shared = Arc::new(array.clone());
        for (number, part) in parts.iter().enumerate() {
            let decoding = Decoding::of_element(&part.element, conventions);
            add(&part.name, Variable::new(shared.clone(), placement.clone(), Some(number), decoding));
        }
    }
    Ok(columns)
}

fn dimension_columns(members: &Members, dimensions: &[Dimension], arrays: &[Column]) -> Result<Vec<Column>> {
    let array_names: HashSet<String> = arrays.iter().map(|column| column.name.clone()).collect();
    let mut columns = Vec::new();
    for (number, Dimension { name, len, coordinate }) in dimensions.iter().enumerate() {
        let (indices, index_name) = (Content::Dimension(number, Labels::new(*len, None)), format!("{name}_index"));
        let coordinate = coordinate.as_ref().map(|array| variable(members, array, vec![number])).transpose()?;
        // An array that has the name of a dimension, but is not its coordinate, keeps that name.
        let is_displaced = coordinate.is_none() && array_names.contains(name);
        let own_name = match is_displaced {
            true if members.request.conventions.raw => format!("dim_{number}"),
            true => index_name.clone(),
            false => name.clone(),
        };
        let content = match coordinate {
            Some(coordinate) if *len > Labels::MAX_HELD => Content::Variable(Box::new(coordinate)),
            coordinate => Content::Dimension(number, Labels::new(*len, coordinate)),
        };
        let has_index = members.request.indices && own_name != index_name;
        columns.push(Column::new(own_name, Role::Dimension, content));
        columns.extend(has_index.then(|| Column::new(index_name, Role::Index, indices)));
    }
    Ok(columns)
}

fn variable(members: &Members, array: &Array, dimensions: Vec<usize>) -> Result<Variable> {
    let conventions = members.request.conventions;
    let decoding = Decoding::of_array(array, members.bounded_by(array)?, conventions)
        .unwrap_or_else(|fault| Decoding::failed(&array.element, conventions, fault));
    Ok(Variable::new(Arc::new(array.clone()), dimensions, None, decoding))
}
