//! The worst leading key that can still be among a sort's first rows, as a filter for the scan below it.
//!
//! The sort tightens it while the scan runs, so the other columns are read only for rows that have a chance. A scan
//! that knows the range of its morsels starts with the most promising, and skips those that lie beyond the cutoff.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::make_comparator;
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use parking_lot::Mutex;
use querna_expr::types::is_stored_as_integer;
use querna_expr::{Batch, Comparison, Expr, Op, Predicate, Scalar, SortKey, Symbol};
use querna_source::{Morsels, Result};

/// Clones share one bound. Like a join's filter it is only a shortcut: the sort drops whatever it lets through.
#[derive(Clone)]
pub(crate) struct Cutoff {
    pub(crate) symbol: Symbol,
    options: SortOptions,
    bound: Arc<Mutex<Option<Scalar>>>,
    /// This clone's test, and the bound that it was made for.
    compiled: Option<(Scalar, Predicate)>,
}

impl Cutoff {
    /// A cutoff with no bound yet, if the key is a column.
    pub(crate) fn new(key: &SortKey) -> Option<Self> {
        let options = SortOptions::new(key.descending, key.nulls_first);
        Some(Self { symbol: key.expr.as_column()?.clone(), options, bound: Arc::default(), compiled: None })
    }

    /// The same cutoff, where its column goes by another symbol.
    pub(crate) fn on(&self, symbol: &Symbol) -> Self {
        Self { symbol: symbol.clone(), compiled: None, ..self.clone() }
    }

    /// Notes that the sort has all the rows that it needs, with keys no worse than `value`.
    pub(crate) fn tighten(&self, value: Scalar) -> Result<()> {
        let mut bound = self.bound.lock();
        let order = bound.as_ref().map(|old| make_comparator(value.array(), old.array(), self.options)).transpose()?;
        if order.is_none_or(|order| order(0, 0) == Ordering::Less) {
            *bound = Some(value);
        }
        Ok(())
    }

    /// The rows of a batch of the one column that are not beyond the cutoff.
    pub(crate) fn test(&mut self, batch: &Batch) -> Result<BooleanBuffer> {
        let bound = self.bound.lock().clone();
        if let Some(bound) = bound.filter(|bound| self.compiled.as_ref().is_none_or(|(old, _)| old != bound)) {
            let within = precedes(Expr::column(&self.symbol), bound.clone(), self.options, Some(Expr::literal(true)));
            self.compiled = Some((bound, Predicate::new(&within, std::slice::from_ref(&self.symbol))?));
        }
        match &mut self.compiled {
            Some((_, predicate)) => Ok(predicate.test(batch)?),
            None => Ok(BooleanBuffer::new_set(batch.rows)),
        }
    }

    /// How early the best of a range of stored integers comes: less is earlier.
    fn rank(&self, range: &RangeInclusive<i128>) -> i128 {
        if self.options.descending { !*range.end() } else { *range.start() }
    }

    /// Whether rows in this range, and NULLs, are all beyond the cutoff.
    fn excludes(&self, range: &RangeInclusive<i128>) -> bool {
        let bound = self.bound.lock().as_ref().and_then(Scalar::stored_integer);
        !self.options.nulls_first && bound.is_some_and(|bound| self.rank(range) > self.rank(&(bound..=bound)))
    }
}

/// The order in which to read a scan's morsels under a cutoff.
pub(crate) struct ReadOrder {
    cutoff: Cutoff,
    ranges: Vec<Option<RangeInclusive<i128>>>,
    pub(crate) morsels: Vec<usize>,
}

impl ReadOrder {
    /// `column` is the cutoff's position in the scan's request.
    pub(crate) fn new(morsels: &dyn Morsels, cutoff: Cutoff, column: usize) -> Self {
        let has_ranges = is_stored_as_integer(&cutoff.symbol.data_type().physical());
        let ranges: Vec<_> =
            (0..morsels.count()).map(|morsel| morsels.range(morsel, column).filter(|_| has_ranges)).collect();
        let mut order: Vec<_> = (0..ranges.len()).collect();
        order.sort_by_key(|&morsel| ranges[morsel].as_ref().map(|range| cutoff.rank(range)));
        Self { cutoff, ranges, morsels: order }
    }

    pub(crate) fn skips(&self, morsel: usize) -> bool {
        self.ranges[morsel].as_ref().is_some_and(|range| self.cutoff.excludes(range))
    }
}

/// Whether `key` comes before `bound`, or equals it and `on_tie` holds.
pub(crate) fn precedes(key: Expr, bound: Scalar, options: SortOptions, on_tie: Option<Expr>) -> Expr {
    let is_null = Expr::boolean(Op::IsNull, vec![key.clone()]);
    let compare = |comparison| Expr::boolean(Op::Compare(comparison), vec![key.clone(), Expr::literal(bound.clone())]);
    let (value_precedes, ties) = if bound.is_null() {
        ((!options.nulls_first).then(|| Expr::boolean(Op::Not, vec![is_null.clone()])), is_null.clone())
    } else {
        (
            Some(compare(if options.descending { Comparison::Greater } else { Comparison::Less })),
            compare(Comparison::Equal),
        )
    };
    let null_precedes = (options.nulls_first && !bound.is_null()).then_some(is_null);
    Expr::any([value_precedes, null_precedes, on_tie.map(|on_tie| Expr::all([ties, on_tie]))].into_iter().flatten())
}
