//! Sorts, top-n, limits and `row_number` on the device.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use querna_cuda::{DeviceAggregate, DeviceColumn, DeviceComparison, DeviceGroups, DeviceRows, Measure, Operator};
use querna_expr::{Expr, SortKey, Symbol};

use super::Attempt;
use super::fragment::{Emit, Fragment};
use super::frame::{Frame, Values};
use crate::physical::{Node, Sort, SortWindow};

impl Fragment<'_> {
    pub(super) fn sort(&self, node: &Node, sort: &Sort) -> Attempt<Frame> {
        let Some(limit) = sort.limit else {
            let all = self.whole(node.inputs[0])?;
            return all.gather(&self.order(&all, None, &sort.keys, usize::MAX)?, &node.columns);
        };
        let keys = sort.keys.iter().flat_map(|key| key.expr.symbols());
        let kept: Vec<Symbol> = node.columns.iter().chain(keys).cloned().collect();
        let first_of = |frame: &Frame| frame.gather(&self.order(frame, None, &sort.keys, limit)?, &kept);
        // The best rows so far go before those of each later piece, so that ties keep their order.
        let mut best = Vec::new();
        self.input(node.inputs[0], &mut |frame| {
            best.push(first_of(&frame)?);
            if best.len() > 1 {
                best = vec![first_of(&Frame::concat(&best)?)?];
            }
            Ok(())
        })?;
        Frame::concat(&best)
    }

    /// The first `limit` rows by these keys, with those of each group together.
    fn order(
        &self,
        frame: &Frame,
        groups: Option<&DeviceGroups>,
        keys: &[SortKey],
        limit: usize,
    ) -> Attempt<DeviceRows> {
        let group = groups.map(|groups| Ok((groups.of_rows().to_column()?, SortOptions::default())));
        let keys = keys.iter().map(|key| Ok((self.on(frame).column(&key.expr)?, key.options())));
        let (columns, options): (Vec<_>, Vec<_>) = group.into_iter().chain(keys).collect::<Attempt<_>>()?;
        Ok(DeviceRows::sorted(&columns, &options, limit)?)
    }

    pub(super) fn limit(&self, node: &Node, offset: usize, limit: Option<usize>, emit: Emit) -> Attempt {
        let (mut to_skip, mut wanted) = (offset, limit.unwrap_or(usize::MAX));
        self.input(node.inputs[0], &mut |frame| {
            let start = to_skip.min(frame.rows);
            let rows = wanted.min(frame.rows - start);
            (to_skip, wanted) = (to_skip - start, wanted - rows);
            emit(frame.slice(start, rows, &node.columns)?)
        })
    }

    /// Every call is `row_number`.
    pub(super) fn window(&self, node: &Node, window: &SortWindow) -> Attempt<Frame> {
        let all = self.whole(node.inputs[0])?;
        let stored = |key: &Expr| Ok(self.on(&all).values(key)?.stored);
        let partition = window.partition.iter().map(stored).collect::<Attempt<Vec<_>>>()?;
        let (groups, _) = self.device.groups(all.rows, &partition)?;
        let mut order = self.order(&all, Some(&groups), &window.order, usize::MAX)?;
        let mut numbers = self.row_numbers(&mut groups.reordered(&order)?)?;
        if let Some(most) = window.first_rows.and_then(|rows| i64::try_from(rows).ok()) {
            let kept = numbers.compare(DeviceComparison::LessOrEqual, &self.constant(most)?)?.true_rows()?;
            (order, numbers) = (order.gather(&kept)?, numbers.gather(&kept)?);
        }
        let columns = window.calls.iter().map(|(symbol, _)| (symbol.clone(), Values::from(numbers.clone()))).collect();
        Ok(all.gather(&order, &window.kept)?.beside(Frame { rows: order.len(), columns }))
    }

    /// Each row's place in its group, from 1, where the rows of a group are together.
    pub(super) fn row_numbers(&self, groups: &mut DeviceGroups) -> Attempt<DeviceColumn> {
        let (of_rows, result) = (groups.of_rows(), &DataType::Int64);
        let positions = self.device.sequence(of_rows.len())?;
        let starts = groups.reduce(&Measure::Of(DeviceAggregate::Min, positions.clone()))?;
        let before = starts.arithmetic(Operator::Subtract, &self.constant(1i64)?, result)?;
        Ok(positions.arithmetic(Operator::Subtract, &before.gather(&of_rows)?, result)?)
    }
}
