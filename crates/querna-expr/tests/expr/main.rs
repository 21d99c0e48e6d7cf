//! Holds the kernels and the evaluator against plain models. `sql-tests/functions/` holds them against DuckDB.

mod compact;
mod evaluator;
mod gather;
mod manual;
mod numbers;
mod text;

use arrow::array::ArrayRef;
use proptest::prelude::*;
use querna_expr::{Batch, Column, Evaluator, Expr, Result, Symbol};

fn config() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases: 96, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Evaluates what `build` makes of some columns.
fn run<const N: usize>(columns: [Column; N], build: impl FnOnce([Expr; N]) -> Result<Expr>) -> Result<ArrayRef> {
    let symbols = columns.each_ref().map(|column| Symbol::new("x", column.data_type().clone()));
    let expr = build(symbols.each_ref().map(Expr::column))?;
    let rows = columns[0].rows();
    Evaluator::new(&[expr], &symbols)?.evaluate(&Batch::new(columns.into(), rows))?[0].to_array()
}

/// A column that starts in the middle of its buffers.
fn sliced<A: arrow::array::Array + FromIterator<Option<T>> + 'static, T>(
    values: impl IntoIterator<Item = Option<T>>,
) -> Column {
    let array: A = [None, None, None].into_iter().chain(values).collect();
    Column::Flat(array.slice(3, array.len() - 3))
}
