//! A query's expressions as they are in the fill: functions of the coordinates.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use querna_expr::{Batch, Column, Evaluator, Expr, Op, Scalar, Symbol, simplify};
use querna_source::ScanRequest;
use querna_source::grid::DimensionSet;

use crate::error::Result;
use crate::grid::{Content, Labels};
use crate::indices::Indices;
use crate::scan::plan::GridScan;

/// A term is computed for each index of an axis up to this long, which takes about a tenth of a second.
const MOST_TABULATED: u64 = 1 << 24;
const TABULATED_AT_ONCE: u64 = 1 << 16;

pub(super) struct Axes<'a> {
    pub selection: &'a [Indices],
    /// The requested columns that are coordinates, each with its dimension.
    coordinates: Vec<(&'a Symbol, usize, &'a Labels)>,
    /// The values of all the others.
    known: &'a [(Symbol, Scalar)],
    most_tabulated: u64,
}

/// What an expression depends on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependence {
    Nothing,
    /// Only an axis that is short enough to compute it for each index.
    Axis(usize),
    /// Several axes, a long one, or a column from elsewhere in the query.
    More,
}

impl<'a> Axes<'a> {
    /// `None` unless each requested column is a coordinate or `known`. No more rows than `budget` are worth computing.
    pub fn of(
        scan: &'a GridScan,
        request: &'a ScanRequest,
        known: &'a [(Symbol, Scalar)],
        budget: u64,
    ) -> Option<Self> {
        let mut coordinates = Vec::new();
        for (column, symbol) in &request.columns {
            match &scan.grid.columns[*column] {
                Content::Dimension(at, labels) => coordinates.push((symbol, *at, labels)),
                _ if known.iter().any(|(known, _)| known == symbol) => {}
                _ => return None,
            }
        }
        Some(Self { selection: &scan.selection, coordinates, known, most_tabulated: budget.min(MOST_TABULATED) })
    }

    /// `expr`, with the fill values in place of the arrays.
    pub fn in_fill(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.replace(&mut |node| {
            let (_, value) = self.known.iter().find(|(symbol, _)| Some(symbol) == node.as_column())?;
            Some(Expr::literal(Scalar::typed(value.array(), 0, node.data_type.clone())))
        });
        simplify::simplify(&mut expr, &|value| self.is_never_null(value));
        expr
    }

    fn is_never_null(&self, value: &Expr) -> bool {
        let has_no_null =
            |labels: &Labels| !labels.are_listed || labels.entries().is_ok_and(|all| all.null_count() == 0);
        let keeps_values = match &value.op {
            Op::Column(symbol) => self.coordinate(symbol).is_some_and(|(_, labels)| has_no_null(labels)),
            Op::Literal(value) => !value.is_null(),
            Op::Call(function) => function.is_total(),
            Op::Cast { lenient } => !lenient,
            _ => false,
        };
        keeps_values && value.args.iter().all(|arg| self.is_never_null(arg))
    }

    /// The dimension and the labels of a coordinate.
    pub fn coordinate(&self, symbol: &Symbol) -> Option<(usize, &'a Labels)> {
        self.coordinates.iter().find(|(own, ..)| *own == symbol).map(|&(_, at, labels)| (at, labels))
    }

    pub fn dimensions(&self, expr: &Expr) -> DimensionSet {
        expr.symbols().filter_map(|symbol| self.coordinate(symbol)).map(|(at, _)| at).collect()
    }

    pub fn dependence(&self, expr: &Expr) -> Dependence {
        let mut dimensions = expr.symbols().map(|symbol| self.coordinate(symbol).map(|(at, _)| at));
        match dimensions.next() {
            None => Dependence::Nothing,
            Some(Some(at)) if dimensions.all(|other| other == Some(at)) && self.is_short(at) => Dependence::Axis(at),
            Some(_) => Dependence::More,
        }
    }

    fn is_short(&self, at: usize) -> bool {
        self.selection[at].len() <= self.most_tabulated
    }

    /// Computes `terms` of one axis for its selected indices, and visits them a batch at a time.
    ///
    /// It ends with `None` if `visit` does, or if a term fails: a filter may keep the query from that index.
    pub fn tabulate(
        &self,
        at: usize,
        terms: &[Expr],
        mut visit: impl FnMut(Vec<ArrayRef>) -> Option<()>,
    ) -> Option<()> {
        let own: Vec<_> = self.coordinates.iter().filter(|(_, dimension, _)| *dimension == at).collect();
        let symbols: Vec<Symbol> = own.iter().map(|&&(symbol, ..)| symbol.clone()).collect();
        let (mut evaluator, selected) = (Evaluator::new(terms, &symbols).ok()?, &self.selection[at]);
        for first in (0..selected.len()).step_by(TABULATED_AT_ONCE as usize) {
            querna_expr::stop::checkpoint();
            let mut indices = Vec::new();
            selected.runs(first..first + TABULATED_AT_ONCE).for_each(|run| indices.extend(run));
            // Flat, since a dictionary would have the terms computed for entries that are not selected.
            let flat = |labels: &Labels| Some(Column::Flat(labels_at(labels, &indices).ok()?.to_array().ok()?));
            let columns = own.iter().map(|(.., labels)| flat(labels)).collect::<Option<_>>()?;
            let results = evaluator.evaluate(&Batch::new(columns, indices.len())).ok()?;
            visit(results.iter().map(|column| column.to_array().ok()).collect::<Option<_>>()?)?;
        }
        Some(())
    }
}

/// A coordinate's values at these indices.
pub(super) fn labels_at(labels: &Labels, indices: &[u64]) -> Result<Column> {
    if labels.are_listed {
        let codes = indices.iter().map(|&index| index as u32).collect();
        return Ok(Column::Dictionary { codes, entries: labels.entries()?.clone() });
    }
    Ok(Column::Flat(Arc::new(Int64Array::from_iter_values(indices.iter().map(|&index| index as i64)))))
}
