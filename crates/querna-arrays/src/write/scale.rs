//! Makes a dimension of a column's distinct values: in which order they lie, and so which index each has.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::compute::take;
use hashbrown::HashMap;
use querna_expr::stop::paced;
use querna_source::{Failure, Result};

use super::encoding::Encoding;
use super::key::{Key, keys};
use crate::provenance::{descends, is_monotonic};
use crate::values;

/// What decides the order of a dimension.
pub(super) enum Guide {
    Ascending,
    Descending,
    /// That of these values. Any others come last.
    Listed(ArrayRef),
    /// It has just the values that it has in `owner`, and the rows may have to bring them all.
    Fixed {
        values: ArrayRef,
        owner: &'static str,
        needs_all: bool,
    },
    /// Its values follow the `len` that a store has, which are `values` unless they are mere indices.
    After {
        len: u64,
        values: Option<ArrayRef>,
    },
}

/// A dimension of the output.
pub(super) struct Scale {
    pub len: u64,
    /// The first index that is written.
    pub start: u64,
    /// Those from `start` on, unless they are too many to hold.
    pub values: Option<ArrayRef>,
    /// Whether they are 0, 1, 2, ...
    pub are_indices: bool,
    pub places: Places,
}

/// The index in the output of each value that a scale was made of.
#[derive(Clone)]
pub(super) enum Places {
    Shifted(u64),
    Listed(Arc<[Option<u64>]>),
}

impl Places {
    pub fn of(&self, value: u64) -> Option<u64> {
        match self {
            Self::Shifted(shift) => Some(value + shift),
            Self::Listed(places) => places[value as usize],
        }
    }

    /// The chunks of this side that some `values` go to, ascending. Each comes with the least range that has its share.
    pub fn chunks(&self, values: Range<u64>, side: u64) -> Vec<(u64, Range<u64>)> {
        if let Self::Shifted(shift) = self {
            let (first, end) = (values.start + shift, values.end + shift);
            let share = |chunk: u64| (chunk, (chunk * side).max(first) - shift..((chunk + 1) * side).min(end) - shift);
            return (first / side..end.div_ceil(side)).map(share).collect();
        }
        let mut shares = BTreeMap::new();
        for (value, place) in values.filter_map(|value| Some((value, self.of(value)?))) {
            shares.entry(place / side).or_insert(value..value).end = value + 1;
        }
        shares.into_iter().collect()
    }
}

impl Guide {
    /// That of a dimension which has these values in each of its files.
    pub fn of_files(files: &[ArrayRef]) -> Self {
        match files {
            _ if descends(files) => Self::Descending,
            [first, rest @ ..] if !is_monotonic(first, false) && rest.iter().all(|other| other == first) => {
                Self::Listed(first.clone())
            }
            _ => Self::Ascending,
        }
    }

    /// The scale of some values of `column`, none of them NULL, unless two are equal.
    pub fn scale(&self, column: &Encoding, values: &ArrayRef) -> Result<Option<Scale>> {
        let is_in_order = match self {
            Self::Ascending => is_monotonic(values, false),
            Self::Descending => is_monotonic(values, true),
            _ => false,
        };
        if is_in_order {
            return Ok(Some(Scale::new(0, values.clone(), Places::Shifted(0))));
        }
        let own = keys(values);
        let (mut order, mut compare): (Vec<usize>, _) =
            ((0..own.len()).collect(), paced(|(a, b): (Key, Key)| a.cmp(&b)));
        order.sort_by(|&a, &b| compare((own[a], own[b])));
        if order.array_windows().any(|&[a, b]| own[a] == own[b]) {
            return Ok(None);
        }
        let mut start = 0;
        match self {
            Self::Ascending => {}
            Self::Descending => order.reverse(),
            Self::Listed(known) => {
                let ranks = ranks(known);
                order.sort_by_cached_key(|&at| ranks.get(&own[at]).copied().unwrap_or(u64::MAX));
            }
            Self::Fixed { values: known, owner, needs_all } => {
                let places = find(column, values, known, (owner, *needs_all))?;
                return Ok(Some(Scale::new(0, known.clone(), compact(places))));
            }
            Self::After { len, values: known } => {
                if known.as_ref().is_some_and(|known| descends(&[known])) {
                    order.reverse();
                }
                start = *len;
            }
        }
        let mut places = vec![None; own.len()];
        order.iter().zip(start..).for_each(|(&at, place)| places[at] = Some(place));
        let ordered = take(values, &UInt64Array::from_iter_values(order.iter().map(|&at| at as u64)), None)?;
        if let Self::After { values: known, .. } = self {
            check_follow(column, &ordered, start, known.as_ref())?;
        }
        Ok(Some(Scale::new(start, ordered, compact(places))))
    }
}

impl Scale {
    fn new(start: u64, values: ArrayRef, places: Places) -> Self {
        let are_indices = count_from(0, &values) && is_monotonic(&values, false);
        Self { len: start + values.len() as u64, start, are_indices, values: Some(values), places }
    }

    /// The number of indices that are written.
    pub fn written(&self) -> u64 {
        self.len - self.start
    }
}

/// The number that an array has in a row, if it is one of integers.
pub(super) fn integer_at(values: &dyn Array, row: usize) -> Option<i128> {
    values::numbers(&values.slice(row, 1)).pop()?.as_integer().filter(|_| values.data_type().is_integer())
}

/// Whether ascending values are consecutive integers, from `first` on.
fn count_from(first: u64, values: &dyn Array) -> bool {
    let is_at_its_place = |row: usize| integer_at(values, row) == Some(i128::from(first) + row as i128);
    !values.is_empty() && is_at_its_place(0) && is_at_its_place(values.len() - 1)
}

fn ranks(values: &dyn Array) -> HashMap<Key<'_>, u64> {
    keys(values).into_iter().zip(0..).collect()
}

fn compact(places: Vec<Option<u64>>) -> Places {
    let shift = places.first().copied().flatten().unwrap_or(0);
    let is_shifted = places.iter().zip(shift..).all(|(place, shifted)| *place == Some(shifted));
    if is_shifted { Places::Shifted(shift) } else { Places::Listed(places.into()) }
}

/// The index of each of `values` among the `known` ones.
fn find(
    column: &Encoding,
    values: &dyn Array,
    known: &dyn Array,
    (owner, needs_all): (&str, bool),
) -> Result<Vec<Option<u64>>, Failure> {
    let ranks = ranks(known);
    if ranks.len() < known.len() || known.null_count() > 0 {
        return Err(Failure::invalid(format!("'{}' repeats a value or is NULL in {owner}", column.name)));
    }
    let places: Vec<_> = keys(values).iter().map(|key| ranks.get(key).copied()).collect();
    if let Some(row) = places.iter().position(Option::is_none) {
        return Err(Failure::invalid(format!("a row has {}, which {owner} lacks", column.cell(values, row))));
    }
    if needs_all && (1..known.len()).contains(&values.len()) {
        let own = self::ranks(values);
        let row = keys(known).iter().position(|key| !own.contains_key(key)).unwrap_or(0);
        return Err(Failure::invalid(format!(
            "{owner} has {}, and no row does; FILL_VALUE NULL leaves such cells empty",
            column.cell(known, row)
        )));
    }
    Ok(places)
}

/// Fails unless `new` values can be added after the `len` that a store has.
fn check_follow(column: &Encoding, new: &dyn Array, len: u64, known: Option<&ArrayRef>) -> Result<(), Failure> {
    let refused = |message: String| Err(Failure::invalid(message));
    let known = match known {
        _ if new.is_empty() => return Ok(()),
        None if count_from(len, new) => return Ok(()),
        None => {
            return refused(format!(
                "'{}' is mere indices in the store, so the rows must count on from {len}",
                column.name
            ));
        }
        Some(known) => known,
    };
    let (stored, added) = (keys(known), keys(new));
    let is_descending = descends(&[known]);
    let is_ordered = !matches!(added[0], Key::Bytes(_)) && (is_descending || is_monotonic(known, false));
    let follows = |last: &Key| if is_descending { added[0] < *last } else { added[0] > *last };
    if is_ordered && stored.last().is_none_or(follows) {
        return Ok(());
    }
    let ranks = ranks(known);
    match added.iter().position(|key| ranks.contains_key(key)) {
        Some(row) => refused(format!("the store already has {}", column.cell(new, row))),
        None if is_ordered => {
            let (first, last) = (column.cell(new, 0), column.cell(known, known.len() - 1));
            refused(format!("{first} does not come after the store's last, {last}"))
        }
        None => Ok(()),
    }
}
