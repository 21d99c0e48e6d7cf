//! Finds the dimensions that the arrays of a group share.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::members::Members;
use crate::error::Result;
use crate::model::{Array, Axis, split};

pub(super) struct Dimension {
    /// No other dimension of the group has it.
    pub name: String,
    pub len: u64,
    pub coordinate: Option<Array>,
    /// Whether only the arrays of subgroups lie on it.
    pub is_nested: bool,
}

/// What makes the axes of different arrays one dimension.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity<'a> {
    /// The path of a coordinate or a scale. Two scales of one name are two dimensions.
    Scale(&'a str),
    Label(&'a str),
    /// An axis with no name beside some that have one, by its number and length.
    Position(usize, u64),
    /// An axis of an array that names none. Such arrays lie side by side if they have one shape.
    Shape(usize, Vec<u64>),
}

pub(super) fn has_names(array: &Array) -> bool {
    array.axes.iter().any(|axis| axis.name.is_some())
}

/// NetCDF lets a variable end before its unlimited dimension does.
pub(super) fn fits(axis: &Axis, len: u64) -> bool {
    axis.len == len || axis.len < len && axis.unlimited && axis.coordinate.is_some()
}

/// The dimensions, and the dimension of each axis of each array: the group's own, and then those of its subgroups.
///
/// The subgroups change nothing about the dimensions of the group's own arrays.
pub(super) fn find(members: &Members) -> Result<(Vec<Dimension>, Vec<Vec<usize>>)> {
    let nested = members.nested.iter().map(|nested| (&nested.array, true));
    let arrays: Vec<(&Array, bool)> = members.arrays.iter().map(|array| (array, false)).chain(nested).collect();
    let axes = members.arrays.iter().flat_map(|array| &array.axes).rev();
    let scale_named: HashMap<_, _> =
        axes.filter_map(|axis| axis.name.as_deref().zip(axis.coordinate.as_deref())).collect();

    let (mut numbers, mut placements) = (HashMap::new(), vec![Vec::new(); arrays.len()]);
    let mut users: Vec<Vec<(&Array, usize)>> = Vec::new();
    // Arrays that name their axes have the first pick of the names `dim_0`, `dim_1` and so on.
    let mut in_turn: Vec<_> = arrays.iter().zip(&mut placements).collect();
    in_turn.sort_by_key(|&(&(array, is_nested), _)| {
        (is_nested, !has_names(array), is_nested.then(|| Reverse(array.cells())))
    });
    let mut own_dimensions = 0;
    for (&(array, is_nested), placement) in in_turn {
        let mut earlier = Vec::new();
        for (number, axis) in array.axes.iter().enumerate() {
            let identity = match (axis.coordinate.as_deref(), axis.name.as_deref()) {
                (Some(scale), _) => Identity::Scale(scale),
                (None, Some(name)) => scale_named.get(name).map_or(Identity::Label(name), |it| Identity::Scale(it)),
                (None, None) if has_names(array) => Identity::Position(number, axis.len),
                (None, None) => Identity::Shape(number, array.shape()),
            };
            // A matrix on one dimension twice, such as a covariance, has a cell for each pair.
            let repeat = earlier.iter().filter(|other| **other == identity).count();
            earlier.push(identity.clone());
            let dimension = *numbers.entry((identity, repeat)).or_insert(users.len());
            users.resize_with(users.len().max(dimension + 1), Vec::new);
            if !is_nested || dimension >= own_dimensions {
                users[dimension].push((array, number));
            }
            placement.push(dimension);
        }
        if !is_nested {
            own_dimensions = users.len();
        }
    }

    let mut taken = HashSet::new();
    let dimensions = users.iter().enumerate().map(|(number, users)| {
        let (len, coordinate) = measure(members, users)?;
        Ok(Dimension { name: free_name(users[0], &mut taken), len, coordinate, is_nested: number >= own_dimensions })
    });
    Ok((dimensions.collect::<Result<_>>()?, placements))
}

/// The name of the first axis along a dimension or, if another dimension has that, one which tells them apart.
fn free_name((array, number): (&Array, usize), taken: &mut HashSet<String>) -> String {
    let (axis, plain) = (&array.axes[number], array.axis_name(number));
    let is_repeat = array.axes[..number].iter().any(|other| other.name.is_some() && other.name == axis.name);
    let qualified = match &axis.coordinate {
        _ if is_repeat => None,
        Some(scale) => Some(scale.clone()).filter(|scale| !split(scale).0.is_empty()),
        None => Some(format!("{}_{plain}", array.name)),
    };
    let mut numbered = (1..).map(|suffix| format!("{plain}_{suffix}"));
    let mut candidates = std::iter::once(plain.clone()).chain(qualified).chain(&mut numbered);
    candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// A dimension's length, and its coordinate if it has one. Where arrays disagree, the largest decides.
fn measure(members: &Members, users: &[(&Array, usize)]) -> Result<(u64, Option<Array>)> {
    let axes = || users.iter().map(|&(array, number)| &array.axes[number]);
    let largest = users.iter().max_by_key(|(array, _)| (array.axes.len(), array.cells()));
    let Some(own) = largest.map(|&(array, number)| &array.axes[number]) else { return Ok((0, None)) };
    let mut len = axes().map(|axis| axis.len).filter(|&len| fits(own, len)).max().unwrap_or(own.len);
    let Some(path) = axes().find_map(|axis| axis.coordinate.as_deref()).filter(|_| !members.request.conventions.raw)
    else {
        return Ok((len, None));
    };
    let may_be_short = fits(own, u64::MAX);
    if may_be_short && users.iter().any(|(array, _)| array.is_netcdf) {
        len = len.max(members.opened.longest_along(path)?);
    }
    let Some(scale) = members.scale(path)? else { return Ok((len, None)) };
    let [axis] = &scale.axes[..] else { return Ok((len, None)) };
    if may_be_short && axis.unlimited {
        len = len.max(axis.len);
    }
    let is_along_it = axis.name.as_ref().is_none_or(|name| name == split(path).1);
    let is_coordinate = fits(axis, len) && is_along_it && !scale.element.data_type().is_nested();
    Ok((len, is_coordinate.then_some(scale)))
}
