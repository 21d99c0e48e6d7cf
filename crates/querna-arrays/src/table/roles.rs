//! Tells data from the arrays that only describe where it lies, by the CF and UGRID conventions.

use std::collections::HashSet;

use crate::model::{Array, Attribute, Attributes, split};

/// Attributes whose words name such arrays.
const REFERENCES: [&str; 10] = [
    "coordinates",
    "bounds",
    "climatology",
    "grid_mapping",
    "cell_measures",
    "geometry",
    "node_coordinates",
    "node_count",
    "part_node_count",
    "interior_ring",
];

/// The names of the coordinates, bounds and mesh topology among the `arrays` of a group with these attributes.
pub(super) fn descriptive<'a>(group: &'a Attributes, arrays: &'a [Array]) -> HashSet<&'a str> {
    let is_reference = |attribute: &&Attribute| {
        let name = attribute.name.as_str();
        REFERENCES.contains(&name) || name.ends_with("_coordinates") || name.ends_with("_connectivity")
    };
    let attributes = arrays.iter().map(|array| &array.attributes).chain([group]).flat_map(|attributes| &attributes.0);
    let named = attributes.filter(is_reference).flat_map(|attribute| attribute.text.split_whitespace());
    let is_topology = |array: &&Array| {
        array
            .attributes
            .text("cf_role")
            .is_some_and(|role| role.ends_with("_topology") || role.ends_with("_connectivity"))
    };
    // Nothing names the bounds of a formula's terms, and tools that cut files drop the attribute `bounds`.
    let is_bounds = |array: &&Array| {
        let has_two_sides = array.axes.len() == 2 && array.axes[1].len == 2;
        has_two_sides && (array.name.ends_with("_bnds") || array.name.ends_with("_bounds"))
    };
    let marked = arrays.iter().filter(|array| is_topology(array) || is_bounds(array));
    named.map(|path| split(path).1).chain(marked.map(|array| array.name.as_str())).collect()
}
