//! Finds the right rows that meet one or two inequalities, without trying the others.
//!
//! The rows of each key are sorted by the first inequality's value, so those that meet it are one stretch. A
//! tournament tree over that order knows the row of any stretch that comes closest to meeting the second, and so
//! skips those in which none does. Each pair, and each left row, costs a logarithm at most.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::buffer::NullBuffer;
use querna_expr::{Batch, Column, Comparison, Evaluator, Expr, Op, Symbol};
use querna_plan::Result;

use super::directory::NONE;
use crate::context::Context;
use crate::keys::{ByteKeys, ByteLayout};
use crate::order;

/// `left comparison right`, between the two sides of a join.
#[derive(Clone)]
pub(super) struct Inequality {
    left: Expr,
    comparison: Comparison,
    right: Expr,
    /// Whether the condition is `... OR right IS NULL`: a range that may have no end.
    is_open: bool,
}

impl Inequality {
    /// The first two among the conjuncts of `condition`, if the first can be one that is not open.
    pub(super) fn pair_in(condition: &Expr, right: &[Symbol]) -> Option<(Self, Option<Self>)> {
        let mut all: Vec<_> =
            condition.clone().into_conjuncts().iter().filter_map(|term| Self::of(term, right)).collect();
        let first = all.remove(all.iter().position(|inequality| !inequality.is_open)?);
        Some((first, all.into_iter().next()))
    }

    fn of(condition: &Expr, right: &[Symbol]) -> Option<Self> {
        use Comparison::*;
        let reads_only = |expr: &Expr, is_right| {
            expr.symbols().next().is_some()
                && expr.symbols().all(|symbol| right.contains(symbol) == is_right)
                && !expr.is_volatile()
        };
        match (&condition.op, &condition.args[..]) {
            (Op::Compare(comparison @ (Less | LessOrEqual | Greater | GreaterOrEqual)), [a, b]) => {
                let mut orders = [(a, *comparison, b), (b, comparison.mirrored(), a)].into_iter();
                let (left, comparison, right) = orders.find(|(a, _, b)| reads_only(a, false) && reads_only(b, true))?;
                // The bytes of lists do not order as SQL compares them.
                (!left.data_type.is_nested()).then(|| Self {
                    left: left.clone(),
                    comparison,
                    right: right.clone(),
                    is_open: false,
                })
            }
            (Op::Or, [bound, missing]) if missing.op == Op::IsNull => Self::of(bound, right)
                .filter(|bound| bound.right == missing.args[0])
                .map(|bound| Self { is_open: true, ..bound }),
            _ => None,
        }
    }

    fn holds(&self, left: Option<Value>, right: Option<Value>) -> bool {
        let (Some(left), Some(right)) = (left, right) else { return self.is_open && right.is_none() };
        match left.cmp(&right) {
            Ordering::Equal => matches!(self.comparison, Comparison::LessOrEqual | Comparison::GreaterOrEqual),
            unequal => unequal.is_lt() == self.favours_greater(),
        }
    }

    /// Whether a greater right value meets it more easily.
    fn favours_greater(&self) -> bool {
        matches!(self.comparison, Comparison::Less | Comparison::LessOrEqual)
    }

    /// Whether the right value `a` meets it wherever `b` does.
    fn covers(&self, a: Option<Value>, b: Option<Value>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => (a >= b) == self.favours_greater(),
            _ => a.is_none() == self.is_open,
        }
    }
}

/// Orders as its value does. One of the two parts is used, the same for all values of a type.
type Value<'a> = (u64, &'a [u8]);

/// Values of up to 64 bits as words, which a search finds with one cache miss, and others as bytes.
#[derive(Clone, Default)]
pub(super) struct Values {
    words: Vec<u64>,
    bytes: ByteKeys,
    nulls: Option<NullBuffer>,
}

impl Values {
    fn new(column: &Column) -> Result<Self> {
        let layout = ByteLayout::new(std::slice::from_ref(column.data_type()))?;
        let (bytes, nulls) = (layout.encode(&[column.to_array()?])?, column.nulls());
        if column.data_type().primitive_width().is_none_or(|width| width > size_of::<u64>()) {
            return Ok(Self { words: Vec::new(), bytes, nulls });
        }
        // The first byte only tells whether there is a value.
        let word = |key: &[u8]| key[1..].iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        Ok(Self { words: bytes.iter(0..bytes.len()).map(word).collect(), bytes: ByteKeys::default(), nulls })
    }

    #[inline]
    fn get(&self, row: usize) -> Option<Value<'_>> {
        let value = || self.words.get(row).map_or_else(|| (0, self.bytes.get(row)), |&word| (word, &[]));
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(value)
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.words[..]) + self.bytes.memory_size()
    }
}

/// The right rows, by key and then by the first inequality's value.
pub(super) struct Ranges {
    rows: Vec<u32>,
    /// For each key's first row: where in `rows` the key's are.
    places: Vec<Range<u32>>,
    first: (Inequality, Values),
    second: Option<(Inequality, Values)>,
    /// Node `n` has the children `2n` and `2n + 1`, and holds the place of the best value below it, or [`NONE`].
    tree: Vec<u32>,
}

/// The search of one left batch.
#[derive(Clone)]
pub(super) struct Search {
    /// For each left row, the places that are left to try.
    places: Vec<Range<u32>>,
    second: Values,
}

impl Ranges {
    /// `first_rows` gives each right row its key's first, or [`NONE`].
    pub(super) fn build(
        context: &Context,
        (first, second): (Inequality, Option<Inequality>),
        (right, columns): (&Batch, &[Symbol]),
        first_rows: Vec<u32>,
    ) -> Result<Self> {
        let exprs: Vec<_> = [&first].into_iter().chain(&second).map(|inequality| inequality.right.clone()).collect();
        let values = Evaluator::new(&exprs, columns)?.evaluate(right)?;
        let keys = Column::Flat(Arc::new(UInt32Array::from(first_rows.clone())));
        let mut rows = order::ascending(context, &Batch::new(vec![keys, values[0].clone()], right.rows))?;
        let nulls = values[0].nulls();
        rows.retain(|&row| {
            first_rows[row as usize] != NONE && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row as usize))
        });
        let mut places = vec![0..0; right.rows];
        for (place, &row) in (0..).zip(&rows) {
            let places = &mut places[first_rows[row as usize] as usize];
            *places = if places.end == 0 { place } else { places.start }..place + 1;
        }
        let sorted =
            |inequality, values: &Column| -> Result<_> { Ok((inequality, Values::new(&values.take(&rows)?)?)) };
        let (first, second) =
            (sorted(first, &values[0])?, second.map(|second| sorted(second, &values[1])).transpose()?);
        let tree = second.as_ref().map(|second| tournament(second, rows.len())).unwrap_or_default();
        Ok(Self { rows, places, first, second, tree })
    }

    pub(super) fn memory_size(&self) -> usize {
        let values = [&self.first].into_iter().chain(&self.second).map(|(_, values)| values.memory_size());
        4 * (self.rows.len() + 2 * self.places.len() + self.tree.len()) + values.sum::<usize>()
    }

    /// What [`Self::search`] needs of each left row.
    pub(super) fn left_exprs(&self) -> Vec<Expr> {
        [&self.first].into_iter().chain(&self.second).map(|(inequality, _)| inequality.left.clone()).collect()
    }

    /// Starts on left rows, given the first right row with each one's key.
    pub(super) fn search(&self, values: &[Column], first_rows: &[u32]) -> Result<Search> {
        let ((inequality, sorted), left) = (&self.first, Values::new(&values[0])?);
        let stretch = |(row, &first_row): (usize, &u32)| {
            let Some(all) = self.places.get(first_row as usize).filter(|_| left.get(row).is_some()) else {
                return 0..0;
            };
            let Range { start: mut low, end: mut high } = *all;
            while low < high {
                let middle = low.midpoint(high);
                let holds = inequality.holds(left.get(row), sorted.get(middle as usize));
                if holds == inequality.favours_greater() { high = middle } else { low = middle + 1 }
            }
            if inequality.favours_greater() { low..all.end } else { all.start..low }
        };
        let second = values.get(1).map(Values::new).transpose()?.unwrap_or_default();
        Ok(Search { places: first_rows.iter().enumerate().map(stretch).collect(), second })
    }

    /// The next right row for a left row, or [`NONE`].
    pub(super) fn next(&self, search: &mut Search, row: usize) -> u32 {
        let places = &mut search.places[row];
        if let Some((inequality, values)) = self.second.as_ref().filter(|_| places.start < places.end) {
            let holds = |node: usize| {
                self.tree[node] != NONE
                    && inequality.holds(search.second.get(row), values.get(self.tree[node] as usize))
            };
            places.start = first_leaf(self.tree.len() / 2, places.start as usize, holds) as u32;
        }
        places.next().map_or(NONE, |place| self.rows[place as usize])
    }
}

fn tournament((inequality, values): &(Inequality, Values), places: usize) -> Vec<u32> {
    let leaves = places.next_power_of_two();
    let mut tree = vec![NONE; 2 * leaves];
    tree[leaves..][..places].iter_mut().zip(0..).for_each(|(leaf, place)| *leaf = place);
    for node in (1..leaves).rev() {
        let (a, b) = (tree[2 * node], tree[2 * node + 1]);
        tree[node] = if b == NONE || inequality.covers(values.get(a as usize), values.get(b as usize)) { a } else { b };
    }
    tree
}

/// The first leaf from `start` on that `holds`, or else the number of leaves. A node holds if a leaf below it does.
fn first_leaf(leaves: usize, start: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut node = leaves + start;
    while !holds(node) {
        // Up to the largest subtree that starts right after this one.
        node += 1;
        if node.is_power_of_two() {
            return leaves;
        }
        node >>= node.trailing_zeros();
    }
    while node < leaves {
        node = 2 * node + usize::from(!holds(2 * node));
    }
    node - leaves
}
