//! Compares the device's answer with the CPU's through a digest of each, so that only one is held at a time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{RowConverter, SortField};
use querna_cuda::Error as DeviceError;
use querna_expr::aggregates::Primitive;
use querna_expr::{Batch, Column, Symbol};
use querna_source::Result;

use super::Attempt;
use crate::context::Context;
use crate::physical::{Node, NodeId, Operator, PhysicalPlan};

/// How far apart two sums of the same floats may lie, as a share of the sum of their magnitudes.
const ROUNDING: f64 = 1e-9;

/// What two right answers to a fragment have in common.
pub(super) struct Yardstick {
    /// Whether its floats depend on the order in which they were added.
    rounds: bool,
    /// The columns whose values come in a fixed order.
    ordered: Vec<usize>,
    /// Whether answers that differ prove one wrong. Otherwise a tie or a rounding may have gone the other way.
    pub(super) has_one_answer: bool,
}

#[derive(Default)]
pub(super) struct Digest {
    rows: usize,
    /// A sum over the rows' hashes, which their order does not change.
    exact: u64,
    /// For each column that is rounded, sums in which each value is weighted by the hash of the rest of its row.
    rounded: Vec<Total>,
}

#[derive(Clone, Copy, Default)]
struct Total {
    sum: f64,
    magnitude: f64,
}

impl Digest {
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let is_close = |(a, b): (&Total, &Total)| (a.sum - b.sum).abs() <= ROUNDING * b.magnitude;
        (self.rows, self.exact) == (other.rows, other.exact) && self.rounded.iter().zip(&other.rounded).all(is_close)
    }

    fn merge(mut self, other: Self) -> Self {
        self.rounded.resize(other.rounded.len(), Total::default());
        for (own, part) in self.rounded.iter_mut().zip(other.rounded) {
            *own = Total { sum: own.sum + part.sum, magnitude: own.magnitude + part.magnitude };
        }
        Self { rows: self.rows + other.rows, exact: self.exact.wrapping_add(other.exact), ..self }
    }
}

impl Yardstick {
    pub(super) fn of(plan: &PhysicalPlan, top: NodeId) -> Self {
        let nodes = plan.subtree(top);
        let rounds = nodes.iter().any(rounds);
        let columns: Vec<_> = plan[top].columns.iter().cloned().map(Some).collect();
        let sorted_by = sorted_by(plan, top, columns.clone());
        let has_one_answer = !rounds && !nodes.iter().any(breaks_ties) && sorted_by.is_some();
        Self { rounds, ordered: sorted_by.unwrap_or_else(|| (0..columns.len()).collect()), has_one_answer }
    }

    pub(super) fn digest(&self, context: &Context, batches: &[Batch]) -> Attempt<Digest> {
        let batches: Vec<_> = batches.iter().filter(|batch| batch.rows > 0).collect();
        let is_sound = context.map(&batches, |batch| Ok(batch.columns.iter().all(is_sound)))?;
        if is_sound.contains(&false) {
            return Err(DeviceError::Mismatch.into());
        }
        let firsts = batches.iter().scan(0, |next, batch| Some(std::mem::replace(next, *next + batch.rows)));
        let parts = context.map(batches.iter().zip(firsts), |(batch, first)| self.of_batch(batch, first))?;
        Ok(parts.into_iter().fold(Digest::default(), Digest::merge))
    }

    fn of_batch(&self, batch: &Batch, first_row: usize) -> Result<Digest> {
        let (mut exact, mut rounded) = (Vec::new(), Vec::new());
        for (position, column) in batch.columns.iter().enumerate() {
            let array = column.to_array()?;
            if !array.data_type().is_floating() {
                exact.push(array);
                continue;
            }
            let floats = cast(&array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
            let exact_part = |value: f64| match value {
                _ if value.is_nan() => f64::NAN,
                _ if self.rounds && value.is_finite() => 0.0,
                _ => value,
            };
            exact.push(Arc::new(floats.unary::<_, Float64Type>(exact_part)));
            rounded.extend(self.rounds.then_some((floats, self.ordered.contains(&position))));
        }

        let keys: Vec<_> = self.ordered.iter().map(|&position| exact[position].clone()).collect();
        let (rows, keys) = (row_hashes(&exact, batch.rows)?, row_hashes(&keys, batch.rows)?);
        let places: Vec<_> = (first_row..).zip(keys).map(hash).collect();
        let total = |(floats, is_ordered): &(Float64Array, bool)| {
            let mut total = weighted(floats, &rows);
            total.sum += if *is_ordered { weighted(floats, &places).sum } else { 0.0 };
            total
        };
        let exact = rows.iter().chain(&places).fold(0, |sum: u64, &hash| sum.wrapping_add(hash));
        Ok(Digest { rows: batch.rows, exact, rounded: rounded.iter().map(total).collect() })
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn row_hashes(arrays: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    if arrays.is_empty() {
        return Ok(vec![0; rows]);
    }
    let converter = RowConverter::new(arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect())?;
    Ok(converter.convert_columns(arrays)?.iter().map(hash).collect())
}

fn weighted(floats: &Float64Array, hashes: &[u64]) -> Total {
    let weight = |hash: u64| 1.0 + (hash % 1024) as f64 / 1024.0;
    let terms =
        floats.iter().zip(hashes).filter_map(|(value, &hash)| Some(value.filter(|it| it.is_finite())? * weight(hash)));
    terms.fold(Total::default(), |total, term| Total { sum: total.sum + term, magnitude: total.magnitude + term.abs() })
}

/// Whether it can be read. Downloads trust the device's codes and views, which a faulty kernel may have written.
fn is_sound(column: &Column) -> bool {
    match column {
        Column::Dictionary { codes, entries } => codes.iter().all(|&code| (code as usize) < entries.len()),
        Column::Flat(array) if array.data_type() == &DataType::Utf8View => array.to_data().validate_full().is_ok(),
        _ => true,
    }
}

fn rounds(node: &Node) -> bool {
    let Operator::Aggregate(aggregate) = &node.operator else { return false };
    aggregate.calls.iter().any(|(_, call)| call.data_type.physical().is_floating() && !call.traits().picks_a_value)
}

fn breaks_ties(node: &Node) -> bool {
    match &node.operator {
        Operator::Sort(sort) => sort.limit.is_some(),
        Operator::Aggregate(node) => {
            node.calls.iter().any(|(_, call)| call.traits().device_form == Some(Primitive::Any))
        }
        operator => matches!(operator, Operator::Limit { .. } | Operator::Window(_)),
    }
}

/// The places among `columns` of the keys that a node's rows are sorted by. `None` if some key is not among them.
fn sorted_by(plan: &PhysicalPlan, id: NodeId, columns: Vec<Option<Symbol>>) -> Option<Vec<usize>> {
    let node = &plan[id];
    match &node.operator {
        Operator::Sort(sort) => {
            let place = |key: &Symbol| columns.iter().position(|column| column.as_ref() == Some(key));
            sort.keys.iter().map(|key| place(key.expr.as_column()?)).collect()
        }
        Operator::Project(defined) => {
            let below = |column: Option<Symbol>| {
                defined.iter().find(|(symbol, _)| Some(symbol) == column.as_ref())?.1.as_column().cloned()
            };
            sorted_by(plan, node.inputs[0], columns.into_iter().map(below).collect())
        }
        Operator::Filter(_) | Operator::Limit { .. } => sorted_by(plan, node.inputs[0], columns),
        Operator::With => sorted_by(plan, node.inputs[1], columns),
        _ => Some(Vec::new()),
    }
}
