//! Sorts, groups and matches the indices of one dimension by their coordinates, as SQL compares them.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, DynComparator};
use querna_expr::comparator;

/// Stands for the index of a match that is not there.
pub(super) const MISSING: u32 = u32::MAX;

/// Values to compare, one for each index.
#[derive(Clone)]
pub(super) struct IndexKey {
    pub values: ArrayRef,
    pub descending: bool,
    pub nulls_first: bool,
}

impl IndexKey {
    pub fn ascending(values: ArrayRef) -> Self {
        Self { values, descending: false, nulls_first: false }
    }
}

/// An order of the indices of a dimension, by one or more keys.
pub(super) struct IndexOrder {
    keys: Vec<(IndexKey, DynComparator)>,
    length: u32,
}

impl IndexOrder {
    pub fn new(keys: impl IntoIterator<Item = IndexKey>) -> Option<Self> {
        let compared = |key: IndexKey| comparator(&key.values, &key.values).ok().map(|compare| (key, compare));
        let keys: Vec<_> = keys.into_iter().map(compared).collect::<Option<_>>()?;
        Some(Self { length: keys.first()?.0.values.len() as u32, keys })
    }

    pub fn compare(&self, a: u32, b: u32) -> Ordering {
        let (a, b) = (a as usize, b as usize);
        let by_key = |(key, compare): &(IndexKey, DynComparator)| {
            // The comparator puts NULL last.
            let is_reversed = match (key.nulls_first, key.descending) {
                (nulls_first, descending) if nulls_first == descending => descending,
                (nulls_first, _) if key.values.is_null(a) || key.values.is_null(b) => nulls_first,
                (_, descending) => descending,
            };
            if is_reversed { compare(a, b).reverse() } else { compare(a, b) }
        };
        self.keys.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// All indices in order. Those with equal keys stay in theirs.
    pub fn sorted(&self) -> Vec<u32> {
        let mut indices: Vec<u32> = (0..self.length).collect();
        indices.sort_by(|&a, &b| self.compare(a, b));
        indices
    }

    /// The stretches of `indices` that have equal keys.
    pub fn peers<'a>(&'a self, indices: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        indices.chunk_by(|&a, &b| self.compare(a, b).is_eq())
    }
}

/// The groups of indices that have equal keys, numbered in the order of their first indices.
pub(super) struct Grouping {
    /// The group of each index.
    pub groups: Vec<u32>,
    /// The first index of each group.
    pub firsts: Vec<u32>,
    /// The most indices in a group.
    pub largest: u64,
}

impl Grouping {
    pub fn new(keys: impl IntoIterator<Item = ArrayRef>) -> Option<Self> {
        let order = IndexOrder::new(keys.into_iter().map(IndexKey::ascending))?;
        let sorted = order.sorted();
        let mut members: Vec<&[u32]> = order.peers(&sorted).collect();
        members.sort_by_key(|indices| indices[0]);
        let mut groups = vec![0; sorted.len()];
        for (group, indices) in (0..).zip(&members) {
            indices.iter().for_each(|&index| groups[index as usize] = group);
        }
        let largest = members.iter().map(|indices| indices.len() as u64).max()?;
        Some(Self { groups, firsts: members.iter().map(|indices| indices[0]).collect(), largest })
    }
}

/// An equality between the coordinates of two dimensions.
pub(super) struct KeyPair {
    pub left: ArrayRef,
    pub right: ArrayRef,
    pub nulls_match: bool,
}

/// For each left index, the right one that meets all `pairs`, or [`MISSING`]. `None` if some might meet several.
pub(super) fn matches(pairs: &[KeyPair]) -> Option<Vec<u32>> {
    let order = IndexOrder::new(pairs.iter().map(|pair| IndexKey::ascending(pair.right.clone())))?;
    let mut candidates = order.sorted();
    for nulls in pairs.iter().filter(|pair| !pair.nulls_match).filter_map(|pair| pair.right.logical_nulls()) {
        candidates.retain(|&index| nulls.is_valid(index as usize));
    }
    if order.peers(&candidates).any(|equal| equal.len() > 1) {
        return None;
    }
    let across: Vec<_> = pairs.iter().map(|pair| comparator(&pair.right, &pair.left).ok()).collect::<Option<_>>()?;
    let mut last = 0_usize;
    let find = |left: usize| {
        let compare = |&right: &u32| {
            let mut orders = across.iter().map(|compare| compare(right as usize, left));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        // Coordinates mostly ascend or descend in step, so a neighbour of the last match saves the search.
        let is_match = |&place: &usize| candidates.get(place).is_some_and(|right| compare(right).is_eq());
        let near = [last + 1, last.wrapping_sub(1), last].into_iter().find(is_match);
        let Some(place) = near.or_else(|| candidates.binary_search_by(compare).ok()) else { return MISSING };
        last = place;
        candidates[place]
    };
    Some((0..pairs[0].left.len()).map(find).collect())
}
