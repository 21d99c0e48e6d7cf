//! Reductions of the cells of arrays, in which fill stays a weight.
//!
//! The CPU decodes the chunks. A row that stands for many cells counts as its weight, and adds its value times that.

use arrow::datatypes::DataType::{self, Float64, Int64};
use querna_cuda::DeviceAggregate::{Avg, Count, Sum};
use querna_cuda::{DeviceColumn, Measure, Operator};
use querna_expr::{Aggregate, Symbol, Type};
use querna_source::Error;

use super::aggregate::Results;
use super::fragment::{Emit, Fragment};
use super::frame::Frame;
use super::{Attempt, support};
use crate::physical::{self, Backends, HashAggregate, Node, NodeId};

impl Fragment<'_> {
    pub(super) fn of_cells(&self, node: &Node, aggregate: &HashAggregate, calls: &[&Aggregate]) -> Attempt<Results> {
        let weight = Symbol::new("weight", Type::Int64);
        let input = |emit: Emit| self.weighted_rows(node.inputs[0], &weight, emit);
        let measures = |frame: &Frame| {
            let (weights, mut measures) = (&frame.get(&weight)?.stored, Vec::new());
            for call in calls {
                measures.extend(self.weighed(self.measure(frame, call, self.passes(frame, call)?.as_ref())?, weights)?);
            }
            Ok(measures)
        };
        let (keys, parts) = self.piece_by_piece(aggregate, &input, &measures)?;

        let mut parts = parts.into_iter();
        let mut next = || parts.next().ok_or_else(|| Error::internal("a measure has no result"));
        let result = |call: &&Aggregate| {
            Ok(match support::reduction(call) {
                Some(Count) => next()?.zero_nulls()?,
                Some(Avg) => self.mean(next()?, &next()?)?,
                _ => next()?,
            })
        };
        Ok((keys, calls.iter().map(result).collect::<Attempt<_>>()?))
    }

    /// Decimals are divided as their digits, so that the quotient is rounded once, as on the CPU.
    fn mean(&self, total: DeviceColumn, count: &DeviceColumn) -> Attempt<DeviceColumn> {
        let (digits, unit) = match *total.data_type() {
            DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
                (total.with_digits_as(&DataType::Decimal128(38, 0))?, 10_f64.powi(scale.into()))
            }
            _ => (total, 1.0),
        };
        let divisor = count.cast(&Float64)?.arithmetic(Operator::Multiply, &self.constant(unit)?, &Float64)?;
        Ok(digits.cast(&Float64)?.arithmetic(Operator::Divide, &divisor, &Float64)?)
    }

    /// The rows of a node, with their weights. On the device it can only be a filter or a scan.
    fn weighted_rows(&self, id: NodeId, weight: &Symbol, emit: Emit) -> Attempt {
        let node = &self.plan[id];
        let wanted: Vec<_> = node.columns.iter().chain([weight]).cloned().collect();
        let mut pass_on = |frame, conditions| {
            let frame = self.filter(frame, conditions, &wanted)?;
            self.meters.get(id.0).inspect(|meter| meter.count(frame.rows));
            emit(frame)
        };
        match &node.operator {
            physical::Operator::Filter(conditions) if node.placement.is_on_device => {
                self.weighted_rows(node.inputs[0], weight, &mut |frame| pass_on(frame, conditions))
            }
            physical::Operator::Scan(scan) if node.placement.is_on_device => {
                let meter = self.meters.get(id.0);
                let Some(cells) = self.cells_of(scan)? else {
                    meter.inspect(|meter| meter.note(|| "its cells came as rows from the cpu".into()));
                    return self.stream((self.rows_of)(id, Backends::CpuOnly)?, Some(weight), emit);
                };
                let grid = cells.grid.clone();
                self.context.warnings.extend(grid.warnings());
                meter.inspect(|meter| meter.watch(move || grid.counters()));
                self.tiles(scan, &cells, weight, &mut |frame| pass_on(frame, &scan.conditions))
            }
            _ => self.stream(self.on_cpu(id)?, Some(weight), emit),
        }
    }

    /// The measures that give the result of one over weighted rows: two for a mean, and otherwise one.
    fn weighed(&self, measure: Measure, weights: &DeviceColumn) -> Attempt<Vec<Measure>> {
        let Measure::Of(function, values) = &measure else { return Ok(vec![Measure::Of(Sum, weights.clone())]) };
        let count = || Attempt::Ok(Measure::Of(Sum, self.only_where(weights.clone(), Some(&values.is_valid()?))?));
        let total = || {
            let product = match values.data_type() {
                DataType::Float32 | Float64 => {
                    values.cast(&Float64)?.arithmetic(Operator::Multiply, &weights.cast(&Float64)?, &Float64)
                }
                decimal @ DataType::Decimal64(..) => values.arithmetic(Operator::Multiply, weights, decimal),
                _ => values.arithmetic(Operator::Multiply, weights, &Int64),
            };
            Attempt::Ok(Measure::Of(Sum, product?))
        };
        Ok(match function {
            Count => vec![count()?],
            Sum => vec![total()?],
            Avg => vec![total()?, count()?],
            _ => vec![measure],
        })
    }
}
