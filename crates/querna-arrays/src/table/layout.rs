//! The columns that one file gives for an array or a group: one for each dimension, and one for each array.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use querna_expr::{Scalar, Type};

use super::advice::listing;
use super::dimensions::{self, Dimension, fits, has_names};
use super::members::{Members, Nested};
use super::request::Request;
use super::{roles, subgroups};
use crate::cf::{Conventions, Decoding};
use crate::element::{Element, Member};
use crate::error::{Error, Result, invalid};
use crate::format::Opened;
use crate::grid::{Content, Labels};
use crate::model::{Array, Attributes};
use crate::variable::Variable;

pub(super) struct Layout {
    pub path: PathBuf,
    /// The name and the length of each.
    pub dimensions: Vec<(String, u64)>,
    pub columns: Vec<Column>,
    /// The paths of the subgroups and their members that have no column.
    pub left_out: Vec<String>,
    pub is_group: bool,
    /// Those of the group.
    pub attributes: Attributes,
    /// Why only a query that names its arrays can read it.
    pub no_main_table: Option<Error>,
}

pub(super) struct Column {
    pub name: String,
    pub role: Role,
    pub content: Content,
    /// Whether it is an array, and no coordinate, bounds or mesh topology.
    pub is_data: bool,
    /// For an array of a subgroup, the names that lead to it.
    pub path: Vec<String>,
    /// Whether it is such an array, or a dimension that only those have.
    pub is_nested: bool,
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
    /// What a `{name}` in the object's path stands for.
    Key,
    Filename,
}

impl Column {
    pub fn new(name: impl Into<String>, role: Role, content: Content) -> Self {
        Self { name: name.into(), role, content, is_data: false, path: Vec::new(), is_nested: false, fault: None }
    }
}

impl Layout {
    pub fn of(opened: &Opened, object: &str, request: &Request) -> Result<Self> {
        let mut members = Members::of(opened, object, request)?;
        subgroups::gather(&mut members)?;
        if members.arrays.is_empty() && members.nested.is_empty() {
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

        // The main table is that of the group's own arrays, if it has any.
        let nested = members.nested.iter().filter(|nested| nested.is_data && members.arrays.is_empty());
        let leading: Vec<&Array> = members.arrays.iter().chain(nested.map(|nested| &nested.array)).collect();
        let shapes = leading.iter().filter(|array| !array.axes.is_empty()).map(|array| array.shape());
        let are_unrelated = !leading.iter().any(|array| has_names(array)) && shapes.collect::<HashSet<_>>().len() > 1;
        let no_main_table = (are_unrelated && request.dims.is_none())
            .then(|| listing(opened, object, object, "its arrays differ in shape and name no dimensions"));
        Ok(Self {
            path: opened.path.clone(),
            dimensions: dimensions.into_iter().map(|dimension| (dimension.name, dimension.len)).collect(),
            columns,
            is_group: members.is_group,
            no_main_table,
            left_out: members.left_out,
            attributes: members.attributes,
        })
    }
}

/// The columns of the arrays that are not the coordinate of a dimension. A compound gives one for each member.
fn array_columns(members: &Members, dimensions: &[Dimension], placements: Vec<Vec<usize>>) -> Result<Vec<Column>> {
    let conventions = members.request.conventions;
    let descriptive = roles::descriptive(&members.attributes, &members.arrays);
    let (mut columns, mut placements) = (Vec::new(), placements.into_iter());
    for (number, (array, placement)) in members.arrays.iter().zip(&mut placements).enumerate() {
        if let [only] = placement[..] {
            let Dimension { name, coordinate, .. } = &dimensions[only];
            // A raw table shows a coordinate only if it was asked for alone.
            let is_hidden = conventions.raw && members.arrays.len() > 1 && *name == array.name;
            if is_hidden || coordinate.as_ref().is_some_and(|coordinate| coordinate.path == array.path) {
                continue;
            }
        }
        // An array that is read by name comes first, and is followed by what describes it.
        let is_data = if members.is_group { !descriptive.contains(array.name.as_str()) } else { number == 0 };
        let own = columns_of(array, members.bounded_by(array)?, dimensions, placement, conventions);
        columns.extend(own.into_iter().map(|column| Column { is_data, ..column }));
    }
    for (Nested { path, array, is_data, bounded }, placement) in members.nested.iter().zip(placements) {
        for column in columns_of(array, bounded.as_ref(), dimensions, placement, conventions) {
            let member = matches!(array.element, Element::Compound { .. }).then(|| column.name.clone());
            let path: Vec<String> = path.iter().cloned().chain(member).collect();
            columns.push(Column { name: path.join("."), path, is_data: *is_data, is_nested: true, ..column });
        }
    }
    Ok(columns)
}

fn columns_of(
    array: &Array,
    bounded: Option<&Attributes>,
    dimensions: &[Dimension],
    placement: Vec<usize>,
    conventions: Conventions,
) -> Vec<Column> {
    let misfit = array.axes.iter().zip(&placement).find(|&(axis, &at)| !fits(axis, dimensions[at].len));
    let fault = misfit.map(|(axis, &at)| {
        let Dimension { name, len, .. } = &dimensions[at];
        array.error(invalid!("it has {} cells along the dimension '{name}', and other arrays {len}", axis.len))
    });
    let column = |name: &str, variable| Column {
        fault: fault.clone(),
        ..Column::new(name, Role::Array, Content::Variable(Box::new(variable)))
    };
    let Element::Compound { members: parts, .. } = &array.element else {
        return vec![column(&array.name, variable(array, bounded, placement, conventions))];
    };
    let shared = Arc::new(array.clone());
    let of_part = |(number, part): (usize, &Member)| {
        let decoding = Decoding::of_element(&part.element, conventions);
        column(&part.name, Variable::new(shared.clone(), placement.clone(), Some(number), decoding))
    };
    parts.iter().enumerate().map(of_part).collect()
}

fn dimension_columns(members: &Members, dimensions: &[Dimension], arrays: &[Column]) -> Result<Vec<Column>> {
    let array_names: HashSet<String> = arrays.iter().map(|column| column.name.clone()).collect();
    let mut columns = Vec::new();
    for (number, Dimension { name, len, coordinate, is_nested }) in dimensions.iter().enumerate() {
        let (indices, index_name) = (Content::Dimension(number, Labels::new(*len, None)), format!("{name}_index"));
        let coordinate = match coordinate {
            Some(array) => Some(variable(array, members.bounded_by(array)?, vec![number], members.request.conventions)),
            None => None,
        };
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
        let column = |name, role, content| Column { is_nested: *is_nested, ..Column::new(name, role, content) };
        columns.push(column(own_name, Role::Dimension, content));
        columns.extend(has_index.then(|| column(index_name, Role::Index, indices)));
    }
    Ok(columns)
}

fn variable(array: &Array, bounded: Option<&Attributes>, dimensions: Vec<usize>, conventions: Conventions) -> Variable {
    let decoding = Decoding::of_array(array, bounded, conventions)
        .unwrap_or_else(|fault| Decoding::failed(&array.element, conventions, fault));
    Variable::new(Arc::new(array.clone()), dimensions, None, decoding)
}
