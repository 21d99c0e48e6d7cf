//! Finds the right rows that meet one or two inequalities, without trying the others.
//!
//! The rows of each key are sorted by the first inequality's value, so that those that meet it come last, the nearest
//! first. A tournament tree over that order knows the row of any stretch that comes closest to meeting the second, and
//! so skips those in which none does. Each pair, and each left row, costs a logarithm at most.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::buffer::NullBuffer;
use querna_expr::{Batch, Column, Comparison, Evaluator, Expr, Op, Symbol};
use querna_source::Result;

use crate::context::Context;
use crate::keys::ABSENT;
use crate::keys::{ByteKeys, ByteLayout};
use crate::order;

/// `left comparison right`, between the two sides of a join.
#[derive(Clone)]
pub(super) struct Inequality {
    left: Expr,
    comparison: Comparison,
    right: Expr,
    /// The side of a range that may have no end, if the condition is `... OR side IS NULL`.
    open: Option<Side>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

impl Inequality {
    /// Those among the conjuncts of `condition`, unless all are open.
    pub(super) fn all_in(condition: &Expr, right: &[Symbol]) -> Option<Vec<Self>> {
        let all: Vec<_> = condition.clone().into_conjuncts().iter().filter_map(|term| Self::of(term, right)).collect();
        all.iter().any(|inequality| inequality.open.is_none()).then_some(all)
    }

    /// The two that should leave fewest pairs: by the most varied right values, and then from the other side.
    fn best_pair(all: Vec<Self>, right: &Batch, columns: &[Symbol]) -> Result<(Self, Option<Self>)> {
        const SAMPLE_ROWS: usize = 512;
        let mut varieties = vec![0; all.len()];
        if all.len() > 2 {
            let sample = right.take(&Vec::from_iter((0..right.rows as u32).step_by(right.rows / SAMPLE_ROWS + 1)))?;
            let exprs: Vec<_> = all.iter().map(|inequality| inequality.right.clone()).collect();
            for (variety, values) in varieties.iter_mut().zip(Evaluator::new(&exprs, columns)?.evaluate(&sample)?) {
                let values = Values::new(&values)?;
                *variety = BTreeSet::from_iter((0..sample.rows).map(|row| values.get(row))).len();
            }
        }
        let mut all: Vec<_> = all.into_iter().zip(varieties).collect();
        all.sort_by_key(|(inequality, variety)| (inequality.open.is_some(), Reverse(*variety)));
        let (first, _) = all.remove(0);
        let agrees = |other: &Self| other.favours_greater() == first.favours_greater();
        let second = all.into_iter().min_by_key(|(other, variety)| (Reverse(*variety), agrees(other)));
        Ok((first, second.map(|(second, _)| second)))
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
                    open: None,
                })
            }
            (Op::Or, [bound, missing] | [missing, bound]) if missing.op == Op::IsNull => {
                let bound = Self::of(bound, right).filter(|bound| bound.open.is_none())?;
                let sides = [(Side::Left, &bound.left), (Side::Right, &bound.right)];
                let (side, _) = sides.into_iter().find(|(_, value)| **value == missing.args[0])?;
                Some(Self { open: Some(side), ..bound })
            }
            _ => None,
        }
    }

    fn holds(&self, left: Option<Value>, right: Option<Value>) -> bool {
        let (Some(left), Some(right)) = (left, right) else {
            return self.open.is_some_and(|side| if side == Side::Left { left.is_none() } else { right.is_none() });
        };
        match left.cmp(&right) {
            Ordering::Equal => matches!(self.comparison, Comparison::LessOrEqual | Comparison::GreaterOrEqual),
            unequal => unequal.is_lt() == self.favours_greater(),
        }
    }

    /// [`Self::holds`] for two words, without a branch.
    fn on_words(&self) -> impl Fn(u64, u64) -> bool {
        let flip = if self.favours_greater() { 0 } else { u64::MAX };
        let is_inclusive = matches!(self.comparison, Comparison::LessOrEqual | Comparison::GreaterOrEqual);
        move |left, right| (left ^ flip < right ^ flip) | (is_inclusive & (left == right))
    }

    /// Whether a greater right value meets it more easily.
    fn favours_greater(&self) -> bool {
        matches!(self.comparison, Comparison::Less | Comparison::LessOrEqual)
    }

    /// Whether the right value `a` meets it wherever `b` does.
    fn covers(&self, a: Option<Value>, b: Option<Value>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => (a >= b) == self.favours_greater(),
            _ => a.is_none() == (self.open == Some(Side::Right)),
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
        let (array, nulls) = (column.to_array()?, column.nulls());
        if let Some(words) = order::exact_words(&array) {
            return Ok(Self { words, bytes: ByteKeys::default(), nulls });
        }
        let layout = ByteLayout::new(std::slice::from_ref(column.data_type()))?;
        Ok(Self { words: Vec::new(), bytes: layout.encode(&[array])?, nulls })
    }

    #[inline(always)]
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
    second: Option<Second>,
}

/// The second inequality, and where its best values are.
struct Second {
    inequality: Inequality,
    values: Values,
    /// Node `n` has the children `2n` and `2n + 1`, and holds the place of the best value below it, or [`ABSENT`].
    tree: Vec<u32>,
    /// The place of the best value from each place to its key's last. Where ranges do not overlap, as in an `ASOF`
    /// join, this ends a search without a climb through the tree.
    best_onward: Vec<u32>,
}

/// The search of one left batch.
#[derive(Clone)]
pub(super) struct Search {
    /// For each left row, the places that are left to try.
    places: Vec<Range<u32>>,
    second: Values,
}

impl Ranges {
    /// `first_rows` gives each right row its key's first, or [`ABSENT`].
    pub(super) fn build(
        context: &Context,
        inequalities: Vec<Inequality>,
        (right, columns): (&Batch, &[Symbol]),
        first_rows: Vec<u32>,
    ) -> Result<Self> {
        let (first, second) = Inequality::best_pair(inequalities, right, columns)?;
        let exprs: Vec<_> = [&first].into_iter().chain(&second).map(|inequality| inequality.right.clone()).collect();
        let values = Evaluator::new(&exprs, columns)?.evaluate(right)?;
        let keys = Column::Flat(Arc::new(UInt32Array::from(first_rows.clone())));
        let mut rows = order::ascending(context, &Batch::new(vec![keys, values[0].clone()], right.rows))?;
        let nulls = values[0].nulls();
        rows.retain(|&row| {
            first_rows[row as usize] != ABSENT && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row as usize))
        });
        if !first.favours_greater() {
            rows.reverse();
        }
        let mut places = vec![0..0; right.rows];
        for (place, &row) in (0..).zip(&rows) {
            let places = &mut places[first_rows[row as usize] as usize];
            *places = if places.end == 0 { place } else { places.start }..place + 1;
        }
        let mut sorted = context.map(&values, |values| Values::new(&values.take(&rows)?))?;
        let second = second.zip(sorted.drain(1..).next()).map(|(second, values)| Second::new(second, values, &places));
        Ok(Self { rows, places, first: (first, sorted.remove(0)), second })
    }

    pub(super) fn memory_size(&self) -> usize {
        let second = self.second.iter().map(|it| it.values.memory_size() + 4 * (it.tree.len() + it.best_onward.len()));
        4 * (self.rows.len() + 2 * self.places.len()) + self.first.1.memory_size() + second.sum::<usize>()
    }

    /// What [`Self::search`] needs of each left row.
    pub(super) fn left_exprs(&self) -> Vec<Expr> {
        let second = self.second.iter().map(|second| &second.inequality);
        [&self.first.0].into_iter().chain(second).map(|inequality| inequality.left.clone()).collect()
    }

    /// Starts on left rows, given the first right row with each one's key.
    pub(super) fn search(&self, values: &[Column], first_rows: &[u32]) -> Result<Search> {
        let ((inequality, sorted), left) = (&self.first, Values::new(&values[0])?);
        let of_key = |(row, &first_row): (usize, &u32)| {
            self.places.get(first_row as usize).filter(|_| left.get(row).is_some()).cloned().unwrap_or_default()
        };
        let mut places: Vec<_> = first_rows.iter().enumerate().map(of_key).collect();
        if sorted.words.is_empty() {
            skip_failing(&mut places, |row, place| inequality.holds(left.get(row), sorted.get(place)));
        } else {
            let holds = inequality.on_words();
            skip_failing(&mut places, |row, place| holds(left.words[row], sorted.words[place]));
        }
        Ok(Search { places, second: values.get(1).map(Values::new).transpose()?.unwrap_or_default() })
    }

    /// Up to `most` further right rows for a left row at once, if none of them needs a second test.
    #[inline]
    pub(super) fn next_stretch(&self, search: &mut Search, row: usize, most: usize) -> &[u32] {
        let places = &mut search.places[row];
        let count = if self.second.is_none() { places.len().min(most) } else { 0 };
        places.start += count as u32;
        &self.rows[places.start as usize - count..places.start as usize]
    }

    /// The next right row for a left row, or [`ABSENT`].
    #[inline]
    pub(super) fn next(&self, search: &mut Search, row: usize) -> u32 {
        let places = &mut search.places[row];
        if let Some(second) = self.second.as_ref().filter(|_| places.start < places.end) {
            places.start = second.first_meeting(search.second.get(row), places.start).unwrap_or(places.end);
        }
        places.next().map_or(ABSENT, |place| self.rows[place as usize])
    }
}

/// Moves the start of each row's stretch to the first place that `holds`, as all after it do.
///
/// The binary searches advance in step, so that their cache misses overlap.
fn skip_failing(stretches: &mut [Range<u32>], holds: impl Fn(usize, usize) -> bool) {
    let mut unknown: Vec<u32> = stretches.iter().map(|stretch| stretch.end - stretch.start).collect();
    for _ in 0..u32::BITS - unknown.iter().max().unwrap_or(&0).leading_zeros() {
        for (row, (stretch, unknown)) in stretches.iter_mut().zip(&mut unknown).enumerate() {
            if *unknown > 0 {
                let half = *unknown / 2;
                let fails = !holds(row, (stretch.start + half) as usize);
                stretch.start += std::hint::select_unpredictable(fails, *unknown - half, 0);
                *unknown = half;
            }
        }
    }
}

impl Second {
    /// `keys` are the places of each key.
    fn new(inequality: Inequality, values: Values, keys: &[Range<u32>]) -> Self {
        let places: usize = keys.iter().map(Range::len).sum();
        let better = |a: u32, b: u32| {
            if b == ABSENT || inequality.covers(values.get(a as usize), values.get(b as usize)) { a } else { b }
        };
        let mut best_onward = vec![ABSENT; places];
        for key in keys {
            let mut best = ABSENT;
            for place in key.clone().rev() {
                best = better(place, best);
                best_onward[place as usize] = best;
            }
        }
        let leaves = places.next_power_of_two();
        let mut tree = vec![ABSENT; 2 * leaves];
        tree[leaves..][..places].iter_mut().zip(0..).for_each(|(leaf, place)| *leaf = place);
        for node in (1..leaves).rev() {
            tree[node] = better(tree[2 * node], tree[2 * node + 1]);
        }
        Self { inequality, values, tree, best_onward }
    }

    /// The first place from `start` to its key's last whose value meets the inequality.
    fn first_meeting(&self, left: Option<Value>, start: u32) -> Option<u32> {
        let holds = |place: u32| place != ABSENT && self.inequality.holds(left, self.values.get(place as usize));
        if holds(start) {
            return Some(start);
        }
        holds(self.best_onward[start as usize])
            .then(|| first_leaf(self.tree.len() / 2, start as usize, |node| holds(self.tree[node])) as u32)
    }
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
