//! Which field of one file is which of another, and names that SQL can tell apart.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use hashbrown::{HashMap, HashSet};

use super::identity;

/// What makes two fields the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Matching {
    /// Their names. Letter case counts only among names that differ in nothing else.
    ByName,
    /// Their ids, where both sides have them.
    ById,
}

impl Matching {
    /// For each of `wanted`, its position among `stored`.
    pub fn positions(self, stored: &Fields, wanted: &Fields) -> Vec<Option<usize>> {
        let by_id: HashMap<_, _> =
            stored.iter().zip(0..).filter_map(|(field, at)| Some((identity::id(field)?, at))).collect();
        let by_name = by_name(stored, &self.as_stored(wanted, stored)).into_iter();
        let position = |(field, by_name): (&FieldRef, _)| match identity::id(field)
            .filter(|_| self == Self::ById && !by_id.is_empty())
        {
            Some(id) => by_id.get(id).copied(),
            None => by_name,
        };
        wanted.iter().zip(by_name).map(position).collect()
    }

    /// The fields under the names that they would have in a file.
    fn as_stored(self, wanted: &Fields, stored: &Fields) -> Fields {
        if self == Self::ByName {
            return wanted.clone();
        }
        let present: HashSet<_> = stored.iter().map(|field| Caseless(field.name())).collect();
        let renamed = |field: &FieldRef| {
            let name = identity::stored_names(field).find(|name| present.contains(&Caseless(name)));
            Field::new(name.unwrap_or("\0"), DataType::Null, true)
        };
        wanted.iter().map(renamed).collect()
    }
}

fn by_name(stored: &Fields, wanted: &Fields) -> Vec<Option<usize>> {
    let mut namesakes: HashMap<Caseless, (Vec<usize>, Vec<usize>)> = HashMap::new();
    (0..).zip(stored).for_each(|(at, field)| namesakes.entry(Caseless(field.name())).or_default().0.push(at));
    (0..).zip(wanted).for_each(|(at, field)| namesakes.entry(Caseless(field.name())).or_default().1.push(at));
    let mut positions = vec![None; wanted.len()];
    for (candidates, seekers) in namesakes.into_values() {
        if let ([candidate], [seeker]) = (&candidates[..], &seekers[..]) {
            positions[*seeker] = Some(*candidate);
            continue;
        }
        // Names that repeat exactly pair off in order.
        let mut by_spelling: HashMap<&str, Vec<usize>> = HashMap::new();
        candidates.into_iter().rev().for_each(|at| by_spelling.entry(stored[at].name()).or_default().push(at));
        for seeker in seekers {
            positions[seeker] = by_spelling.get_mut(wanted[seeker].name().as_str()).and_then(Vec::pop);
        }
    }
    positions
}

/// Finds among many fields the few that may be those of one file.
#[derive(Default)]
pub(crate) struct Namesakes(HashMap<String, Vec<usize>>);

impl Namesakes {
    pub fn add(&mut self, field: &Field, position: usize) {
        self.0.entry(field.name().to_ascii_lowercase()).or_default().push(position);
    }

    /// The positions, in order, of those that are named as one of `fields` is, in any letter case.
    pub fn of(&self, fields: &Fields) -> Vec<usize> {
        let named = fields.iter().filter_map(|field| self.0.get(&field.name().to_ascii_lowercase()));
        let mut positions: Vec<_> = named.flatten().copied().collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

/// A name, as SQL compares it.
struct Caseless<'a>(&'a str);

impl Hash for Caseless<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.bytes().for_each(|byte| state.write_u8(byte.to_ascii_lowercase()));
    }
}

impl PartialEq for Caseless<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(other.0)
    }
}

impl Eq for Caseless<'_> {}

/// The field that holds the items of a list, or the entries of a map.
pub(super) fn item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    if let List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) = data_type { Some(item) } else { None }
}

/// A list or a map of the same kind, with other items.
pub(super) fn with_item(container: &DataType, item: Field) -> DataType {
    match container {
        DataType::Map(_, is_sorted) => DataType::Map(Arc::new(item), *is_sorted),
        DataType::FixedSizeList(_, len) => DataType::FixedSizeList(Arc::new(item), *len),
        DataType::LargeList(_) => DataType::LargeList(Arc::new(item)),
        _ => DataType::List(Arc::new(item)),
    }
}

/// Whether two fields side by side, at any depth, have one name in any letter case.
pub(crate) fn has_clashes(fields: &Fields) -> bool {
    fn within(data_type: &DataType) -> bool {
        match data_type {
            DataType::Struct(fields) => has_clashes(fields),
            other => item(other).is_some_and(|item| within(item.data_type())),
        }
    }
    let mut names = HashSet::with_capacity(fields.len());
    fields.iter().any(|field| !names.insert(Caseless(field.name())) || within(field.data_type()))
}

/// These fields with [distinct names](distinct_names), at any depth.
pub(crate) fn numbered(fields: &Fields) -> Fields {
    let names = distinct_names(fields.iter().map(|field| field.name().clone()));
    fields.iter().zip(names).map(|(field, name)| numbered_within(field).with_name(name)).collect()
}

pub(super) fn numbered_within(field: &Field) -> Field {
    let data_type = match (field.data_type(), item(field.data_type())) {
        (DataType::Struct(fields), _) => DataType::Struct(numbered(fields)),
        (container, Some(item)) => with_item(container, numbered_within(item)),
        (other, None) => other.clone(),
    };
    identity::unmarked(field.clone().with_data_type(data_type))
}

/// Adds `_1`, `_2`, ... to names that an earlier one has in any letter case, since SQL could not tell them apart.
pub fn distinct_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut last_suffix = HashMap::new();
    let distinct = names.into_iter().map(|mut name| {
        while let Some(suffix) = last_suffix.get_mut(&name.to_ascii_lowercase()) {
            *suffix += 1;
            name = format!("{name}_{suffix}");
        }
        last_suffix.insert(name.to_ascii_lowercase(), 0);
        name
    });
    distinct.collect()
}
