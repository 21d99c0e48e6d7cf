//! The registry of aggregates, and the interface through which rewrites and the executor know them.
//!
//! An aggregate is one file: its entries, which bind a call, and an [`AggregateFunction`], which says what may be assumed
//! of it and what [`State`] it keeps. That one state serves groups, window frames and tiles. `product.rs` is a whole one.
//!
//! A state is a [`Fold`] of plain values, one row, or all rows. An aggregate that is an expression over others needs only
//! a [`Formula`], as in `regression.rs`. Rewrites and the device go by `traits` and `split`, so promise what holds.
//!
//! A new file goes in `FILES` below. Its entry, its `name` and its fold's `NAME` must be its own, since equal names share
//! states. Set `adds_up_rows` if it is a sum, and test its weights in `sql-tests/arrays/fill.slt`.

mod bits;
mod call;
mod compensated;
mod count;
mod deviation;
mod extreme;
mod fold;
mod formula;
mod function;
mod histogram;
mod json;
mod keyed;
mod layers;
mod list;
mod mean;
mod mode;
mod moments;
mod over_lists;
mod pick;
mod product;
mod quantile;
mod regression;
mod shape;
mod state;
mod string_agg;
mod sum;
mod tally;

use std::sync::LazyLock;

use hashbrown::HashMap;

pub use self::call::{Aggregate, Choice, SortKey};
pub use self::fold::Fold;
pub use self::formula::Formula;
pub(crate) use self::formula::is_present;
pub use self::function::{AggregateFunction, AggregateTraits, Primitive, Splitter};
pub(crate) use self::histogram::key_of_the_rest;
pub(crate) use self::over_lists::over_lists;
pub use self::quantile::{Quantile, Straddle};
pub use self::state::{Accumulator, GroupedRows, Holistic, Mergeable, Pick, PrefixScan, Shortcut, State};
use crate::function::Definition;
use crate::{Expr, Result};

type Entry = Definition<Formula>;

/// In the order of the manual.
const FILES: &[&[Entry]] = &[
    count::ENTRIES,
    sum::ENTRIES,
    product::ENTRIES,
    mean::ENTRIES,
    compensated::ENTRIES,
    extreme::ENTRIES,
    bits::ENTRIES,
    pick::ENTRIES,
    mode::ENTRIES,
    quantile::ENTRIES,
    moments::ENTRIES,
    deviation::ENTRIES,
    shape::ENTRIES,
    regression::ENTRIES,
    string_agg::ENTRIES,
    list::ENTRIES,
    histogram::ENTRIES,
    json::ENTRIES,
];

pub(crate) fn entries() -> impl Iterator<Item = &'static Entry> {
    FILES.iter().copied().flatten()
}

fn entry(name: &str) -> Option<&'static Entry> {
    static BY_NAME: LazyLock<HashMap<&str, &Entry, ahash::RandomState>> =
        LazyLock::new(|| entries().flat_map(|entry| entry.names().map(move |name| (name, entry))).collect());
    BY_NAME.get(name.to_ascii_lowercase().as_str()).copied()
}

/// Whether an aggregate has this name.
pub fn is_aggregate(name: &str) -> bool {
    entry(name).is_some()
}

/// Whether `WITHIN GROUP (ORDER BY x)` gives the aggregate of this name its first argument.
pub fn is_ordered_set(name: &str) -> bool {
    entry(name).is_some_and(|entry| entry.is_ordered_set)
}

impl Formula {
    /// A call of the aggregate with this name, or `None` if there is none. `count(*)` has no arguments.
    pub fn call(name: &str, args: Vec<Expr>) -> Result<Option<Self>> {
        entry(name).map(|entry| entry.call(args)).transpose()
    }
}

impl Aggregate {
    /// A call of the aggregate with this name, or `None` if there is none or its [`Formula`] is more than one call.
    pub fn call(name: &str, args: Vec<Expr>) -> Result<Option<Self>> {
        Ok(Formula::call(name, args)?.and_then(Formula::into_plain))
    }
}
