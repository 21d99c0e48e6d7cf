//! Gathers the arrays of a group's subgroups, at any depth, which become the fields of its structs.

use std::collections::HashMap;

use querna_source::FailureKind;

use super::members::{Members, Nested, Subgroup};
use super::roles;
use crate::error::{Result, too_large};
use crate::libraries;
use crate::model::{Node, join};

/// Every query on a group reads the metadata of its subgroups, which must not cost what a whole archive holds.
const MOST_OBJECTS: usize = 5000;
/// So that one large subgroup does not crowd out those after it.
const MOST_OBJECTS_IN_ONE: usize = 500;
const MOST_LEVELS: usize = 16;

/// Adds the arrays of the subgroups to `members`, or else says what is left out.
pub(super) fn gather(members: &mut Members) -> Result<()> {
    let mut room = MOST_OBJECTS;
    for subgroup in std::mem::take(&mut members.subgroups) {
        let allowed = room.min(MOST_OBJECTS_IN_ONE);
        let (nested, left_out, above) = (Vec::new(), Vec::new(), vec![members.identity.clone()]);
        let mut walk = Walk { table: members, nested, left_out, above, room: allowed };
        let name = subgroup.name.clone();
        let outcome = walk.enter(subgroup, &[]);
        let Walk { nested, left_out, room: left, .. } = walk;
        room -= allowed - left;
        match outcome {
            Ok(()) => {
                members.nested.extend(nested);
                members.left_out.extend(left_out);
            }
            // A failing disk must not change an answer.
            Err(error) if error.kind() == FailureKind::Io => return Err(error),
            Err(_) => members.left_out.push(name),
        }
    }
    share_dimensions(members)
}

struct Walk<'a> {
    table: &'a Members<'a>,
    nested: Vec<Nested>,
    left_out: Vec<String>,
    /// The identities of the groups on the way here.
    above: Vec<String>,
    /// How many more objects may be read.
    room: usize,
}

impl Walk<'_> {
    fn enter(&mut self, subgroup: Subgroup, parents: &[String]) -> Result<()> {
        let Members { opened, request, .. } = *self.table;
        let names = [parents, std::slice::from_ref(&subgroup.name)].concat();
        let path_of = |name: &String| [&names[..], std::slice::from_ref(name)].concat();
        if self.above.contains(&subgroup.identity) || names.len() > MOST_LEVELS {
            self.left_out.push(names.join("/"));
            return Ok(());
        }
        let too_many = || too_large!("it has too many members").in_object(&opened.path, &subgroup.object);
        self.room = self.room.checked_sub(opened.children(&subgroup.object)?.len()).ok_or_else(too_many)?;

        let mut own = Members::of_subgroup(opened, &subgroup, request)?;
        let descriptive = roles::descriptive(&own.attributes, &own.arrays);
        for array in &own.arrays {
            self.nested.push(Nested {
                path: path_of(&array.name),
                is_data: !descriptive.contains(array.name.as_str()),
                bounded: own.bounded_by(array)?.cloned(),
                array: array.clone(),
            });
        }
        self.left_out.extend(own.unreadable.iter().map(|(name, _)| path_of(name).join("/")));
        self.above.push(subgroup.identity.clone());
        std::mem::take(&mut own.subgroups).into_iter().try_for_each(|inner| self.enter(inner, &names))?;
        self.above.pop();
        Ok(())
    }
}

/// Makes the axes of different groups one dimension, where a convention or a name says that they are.
fn share_dimensions(members: &mut Members) -> Result<()> {
    let Members { opened, object, arrays, nested, request, .. } = members;
    if nested.is_empty() {
        return Ok(());
    }
    if !request.conventions.raw {
        let layout = libraries::Tree::of(opened, object)?;
        for array in arrays.iter_mut() {
            let path = [array.name.clone()];
            layout.name_axes(&path, array);
        }
        for Nested { path, array, is_data, .. } in nested.iter_mut() {
            layout.name_axes(path, array);
            *is_data &= layout.is_data(path);
        }
    }
    // Zarr names a dimension and no more. One that has no coordinate in its own group is that of the group above.
    let own_axes = arrays.iter().flat_map(|array| &array.axes);
    let mut lens: HashMap<String, u64> = own_axes.filter_map(|axis| Some((axis.name.clone()?, axis.len))).collect();
    let mut are_stored = HashMap::new();
    for axis in nested.iter_mut().flat_map(|nested| &mut nested.array.axes) {
        let (Some(name), Some(coordinate)) = (&axis.name, &mut axis.coordinate) else { continue };
        if !are_stored.contains_key(coordinate) {
            are_stored.insert(coordinate.clone(), matches!(opened.node(coordinate)?, Some(Node::Array(_))));
        }
        if !are_stored[coordinate] && *lens.entry(name.clone()).or_insert(axis.len) == axis.len {
            *coordinate = join(object, name);
        }
    }
    Ok(())
}
