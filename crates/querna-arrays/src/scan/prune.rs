//! Works out from filters which cells cannot pass. The engine filters again, so to keep too much is safe.
//!
//! A filter that fails here prunes nothing: in the query, another filter may keep it from the rows that it fails on.

use std::sync::Arc;

use arrow::array::Int64Array;
use querna_expr::{Batch, Column, Comparison, Expr, Op, Predicate, Scalar, Symbol};
use querna_source::ScanRequest;

use crate::error::Result;
use crate::grid::{Content, Grid, Labels};
use crate::indices::Indices;
use crate::variable::Variable;

/// An arbitrary filter is tried on each index of a dimension up to this long, which takes tens of milliseconds.
const MAX_TRIED: u64 = 1 << 24;
const TRIED_AT_ONCE: u64 = 1 << 16;

/// The indices along each dimension at which a request's filters may be true, unless that leaves no cell.
pub(super) fn cells(grid: &Grid, request: &ScanRequest) -> Result<Option<Vec<Indices>>> {
    request.columns.iter().filter_map(|(column, _)| grid.variable(*column)).try_for_each(Variable::check_readable)?;
    let mut selection: Vec<_> = grid.windows.iter().map(|window| Indices::from_iter([window.clone()])).collect();
    for (column, symbol) in &request.columns {
        if let Content::Dimension(number, labels) = &grid.columns[*column] {
            selection[*number] = selection[*number].intersection(&select(labels, symbol, &request.filters)?);
        }
    }
    let is_empty = grid.is_void || selection.iter().any(|indices| indices.len() == 0);
    Ok((!is_empty && !rejects(&request.filters, &constants(grid, request))).then_some(selection))
}

/// The requested columns that have one value in the whole grid.
pub(super) fn constants(grid: &Grid, request: &ScanRequest) -> Vec<(Symbol, Scalar)> {
    let constant = |(column, symbol): &(usize, Symbol)| match &grid.columns[*column] {
        Content::Constant(value) => Some((symbol.clone(), value.clone())),
        _ => None,
    };
    request.columns.iter().filter_map(constant).collect()
}

/// The indices of the dimension behind `symbol` at which all `filters` may be true.
fn select(labels: &Labels, symbol: &Symbol, filters: &[Expr]) -> Result<Indices> {
    let mut selected = Indices::all(labels.len);
    for filter in filters {
        if let Some(passing) = passing(labels, symbol, filter)? {
            selected = selected.intersection(&passing);
        }
    }
    Ok(selected)
}

fn passing(labels: &Labels, symbol: &Symbol, filter: &Expr) -> Result<Option<Indices>> {
    if !filter.symbols().any(|used| used == symbol) {
        return Ok(None);
    }
    match filter.op {
        Op::And => select(labels, symbol, &filter.args).map(Some),
        Op::Or => {
            let mut any = Indices::default();
            for term in &filter.args {
                let Some(passing) = passing(labels, symbol, term)? else { return Ok(None) };
                any = any.union(&passing);
            }
            Ok(Some(any))
        }
        _ if filter.is_volatile() || filter.symbols().any(|used| used != symbol) => Ok(None),
        _ if labels.are_listed => {
            let entries = Column::Flat(labels.entries()?.clone());
            Ok(tried(filter, symbol, std::iter::once((0, entries))))
        }
        _ => Ok(solved(filter, labels.len).or_else(|| {
            let starts = (0..labels.len).step_by(TRIED_AT_ONCE as usize);
            let indices =
                |start: u64| Int64Array::from_iter_values(start as i64..(start + TRIED_AT_ONCE).min(labels.len) as i64);
            let batches = starts.map(|start| (start, Column::Flat(Arc::new(indices(start)))));
            if labels.len <= MAX_TRIED { tried(filter, symbol, batches) } else { None }
        })),
    }
}

/// Comparisons of an index with constants need no trying, however long the dimension.
fn solved(filter: &Expr, len: u64) -> Option<Indices> {
    let bound = |value: i128| value.clamp(0, len.into()) as u64;
    let (comparison, value) = match (&filter.op, &filter.args[..]) {
        (Op::InList(values), [index]) if index.as_column().is_some() => {
            return Some(
                values.iter().filter_map(Scalar::stored_integer).map(|value| bound(value)..bound(value + 1)).collect(),
            );
        }
        (Op::Compare(comparison), [index, value]) if index.as_column().is_some() => (*comparison, value),
        (Op::Compare(comparison), [value, index]) if index.as_column().is_some() => (comparison.mirrored(), value),
        _ => return None,
    };
    let value = value.as_literal()?.stored_integer()?;
    let (at, after) = (bound(value), bound(value + 1));
    let runs = match comparison {
        Comparison::Equal | Comparison::NotDistinct => [at..after, 0..0],
        Comparison::NotEqual | Comparison::Distinct => [0..at, after..len],
        Comparison::Less => [0..at, 0..0],
        Comparison::LessOrEqual => [0..after, 0..0],
        Comparison::Greater => [after..len, 0..0],
        Comparison::GreaterOrEqual => [at..len, 0..0],
    };
    Some(runs.into_iter().collect())
}

/// Runs the filter on batches of a dimension's values, each with the index that it starts at.
fn tried(filter: &Expr, symbol: &Symbol, batches: impl Iterator<Item = (u64, Column)>) -> Option<Indices> {
    let mut predicate = Predicate::new(filter, std::slice::from_ref(symbol)).ok()?;
    let mut runs = Vec::new();
    for (first, values) in batches {
        let rows = values.rows();
        let passed = predicate.test(&Batch::new(vec![values], rows)).ok()?;
        runs.extend(passed.set_slices().map(|(start, end)| first + start as u64..first + end as u64));
    }
    Some(runs.into_iter().collect())
}

/// Whether some filter drops every row in which these columns have these values.
pub(super) fn rejects(filters: &[Expr], known: &[(Symbol, Scalar)]) -> bool {
    let symbols: Vec<Symbol> = known.iter().map(|(symbol, _)| symbol.clone()).collect();
    let row = Batch::new(known.iter().map(|(_, value)| Column::Flat(value.array().clone())).collect(), 1);
    filters.iter().any(|filter| is_never_true(filter, &symbols, &row))
}

fn is_never_true(filter: &Expr, symbols: &[Symbol], row: &Batch) -> bool {
    match filter.op {
        Op::And => filter.args.iter().any(|term| is_never_true(term, symbols, row)),
        Op::Or => filter.args.iter().all(|term| is_never_true(term, symbols, row)),
        _ if filter.is_volatile() || !filter.symbols().all(|symbol| symbols.contains(symbol)) => false,
        _ => Predicate::new(filter, symbols).and_then(|mut it| it.test(row)).is_ok_and(|passed| !passed.value(0)),
    }
}
