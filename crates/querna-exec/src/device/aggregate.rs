//! Group-bys on the device.
//!
//! Every aggregate here skips NULLs, so a row is left out, by `FILTER` or as a repeat under `DISTINCT`, by making it one.

use arrow::datatypes::DataType;
use querna_cuda::{
    DeviceAggregate, DeviceColumn, DeviceComparison, DeviceGroups, Error as DeviceError, Grouped, Measure, Operator,
    RowFlags,
};
use querna_expr::aggregates::Primitive;
use querna_expr::{Aggregate, Scalar};
use querna_source::Error;

use super::fragment::{Emit, Fragment};
use super::frame::{Frame, Values};
use super::{Attempt, support};
use crate::physical::{HashAggregate, Node};

/// Holds the stored integers of any decimal, if they fit in 64 bits.
const DIGITS: DataType = DataType::Decimal64(18, 0);

/// The keys of the groups, and then the calls' results.
pub(super) type Results = (Vec<Values>, Vec<DeviceColumn>);

impl Fragment<'_> {
    pub(super) fn aggregate(&self, node: &Node, aggregate: &HashAggregate) -> Attempt<Frame> {
        let wanted = aggregate.calls.iter().filter(|(symbol, _)| node.columns.contains(symbol));
        let (symbols, calls): (Vec<_>, Vec<_>) = wanted.map(|(symbol, call)| (symbol, call)).unzip();
        let (keys, results) = match calls.iter().all(|call| support::merges(call)) {
            true if support::reads_grid(self.plan, node) => self.of_cells(node, aggregate, &calls)?,
            true => self.of_rows(node, aggregate, &calls)?,
            false => self.all_at_once(node, aggregate, &calls)?,
        };
        calls.iter().zip(&results).try_for_each(|(call, result)| self.require_known_sign(call, result))?;
        let rows = keys.first().map_or(1, |key| key.stored.len());
        let keys = keys.into_iter().map(|key| self.without_negative_zero(key));
        let results = results.into_iter().zip(calls).map(|(result, call)| match support::is_wide(call) {
            true => Ok(result.with_digits_as(&call.data_type.physical())?.into()),
            false => Ok(result.into()),
        });
        let symbols = aggregate.keys.iter().map(|(symbol, _)| symbol).chain(symbols).cloned();
        Ok(Frame { rows, columns: symbols.zip(keys.chain(results).collect::<Attempt<Vec<_>>>()?).collect() })
    }

    /// Of two zeros, the CPU's `min` and `max` keep the first, and the device does not know which that was.
    fn require_known_sign(&self, call: &Aggregate, result: &DeviceColumn) -> Attempt {
        if self.has_met_negative_zero.get() && is_extreme(call) && result.data_type().is_floating() {
            let zero = self.constant(false)?.cast(result.data_type())?;
            if !result.compare(DeviceComparison::Equal, &zero)?.true_rows()?.is_empty() {
                return Err(DeviceError::Unsupported("an extreme that may be either zero".into()).into());
            }
        }
        Ok(())
    }

    /// The group of both zeros is called `0.0`, whichever came first.
    fn without_negative_zero(&self, key: Values) -> Attempt<Values> {
        let zero = match key.stored.data_type() {
            float @ (DataType::Float32 | DataType::Float64) => self.constant(false)?.cast(float)?,
            _ => return Ok(key),
        };
        Ok(key.stored.arithmetic(Operator::Add, &zero, zero.data_type())?.into())
    }

    /// The keys of each row, and how they are stored.
    fn keys(&self, frame: &Frame, aggregate: &HashAggregate) -> Attempt<(Vec<DeviceColumn>, Vec<Values>)> {
        let keys = aggregate.keys.iter().map(|(_, key)| self.on(frame).values(key));
        keys.map(|key| key.map(|key| (key.stored.clone(), key))).collect()
    }

    fn of_rows(&self, node: &Node, aggregate: &HashAggregate, calls: &[&Aggregate]) -> Attempt<Results> {
        self.piece_by_piece(aggregate, &|emit| self.input(node.inputs[0], emit), &|frame| {
            calls.iter().map(|call| self.measure(frame, call, self.passes(frame, call)?.as_ref())).collect()
        })
    }

    /// Groups each piece of `input` with the measures that it gives, and merges the results.
    pub(super) fn piece_by_piece(
        &self,
        aggregate: &HashAggregate,
        input: &dyn Fn(Emit) -> Attempt,
        measures_of: &dyn Fn(&Frame) -> Attempt<Vec<Measure>>,
    ) -> Attempt<Results> {
        let mut so_far: Option<(Grouped, Vec<Values>)> = None;
        input(&mut |frame| {
            let ((stored, keys), measures) = (self.keys(&frame, aggregate)?, measures_of(&frame)?);
            let mut grouped = self.device.group_by(frame.rows, &stored, &measures)?;
            if let Some((earlier, _)) = so_far.take() {
                grouped = earlier.merge(&grouped)?;
            }
            let keys = keys.iter().zip(grouped.keys()).map(|(key, groups)| key.with(groups.clone())).collect();
            so_far = Some((grouped, keys));
            Ok(())
        })?;
        let (grouped, keys) = so_far.ok_or_else(|| Error::internal("an operator gave no piece"))?;
        Ok((keys, grouped.finish()?))
    }

    fn all_at_once(&self, node: &Node, aggregate: &HashAggregate, calls: &[&Aggregate]) -> Attempt<Results> {
        let all = self.whole(node.inputs[0])?;
        let (stored, keys) = self.keys(&all, aggregate)?;
        let (mut groups, firsts) = self.device.groups(all.rows, &stored)?;
        let keys = keys.iter().map(|key| Ok(key.with(key.stored.gather(&firsts)?))).collect::<Attempt<_>>()?;
        Ok((keys, calls.iter().map(|call| self.result(&all, &mut groups, call)).collect::<Attempt<_>>()?))
    }

    fn result(&self, all: &Frame, groups: &mut DeviceGroups, call: &Aggregate) -> Attempt<DeviceColumn> {
        self.context.check_cancelled()?;
        let mut passes = self.passes(all, call)?;
        if call.distinct && !call.traits().ignores_repeats {
            passes = Some(self.first_of_each_value(all, groups, call, passes)?);
        }
        let argument = |position: usize| self.on(all).column(&call.args[position]);
        let kept = |position| self.only_where(argument(position)?, passes.as_ref());
        match call.traits().device_form {
            Some(Primitive::Any) => {
                let values = argument(0)?;
                let rows = self.only_where(
                    self.device.sequence(all.rows)?,
                    Some(&and_passing(values.is_valid()?, passes.as_ref())?),
                )?;
                Ok(values.gather(&groups.reduce(&Measure::Of(DeviceAggregate::Min, rows))?.to_rows(all.rows)?)?)
            }
            Some(Primitive::Median) => self.median(groups, &kept(0)?),
            Some(Primitive::Deviation) => self.deviation(groups, &kept(0)?),
            Some(Primitive::Correlation) => self.correlation(groups, kept(0)?, kept(1)?),
            _ => Ok(groups.reduce(&self.measure(all, call, passes.as_ref())?)?),
        }
    }

    pub(super) fn passes(&self, frame: &Frame, call: &Aggregate) -> Attempt<Option<DeviceColumn>> {
        call.filter.as_ref().map(|filter| self.on(frame).column(filter)).transpose()
    }

    /// True for one row with each value in each group, among those that pass.
    fn first_of_each_value(
        &self,
        all: &Frame,
        groups: &DeviceGroups,
        call: &Aggregate,
        passes: Option<DeviceColumn>,
    ) -> Attempt<DeviceColumn> {
        let values = call.args.iter().map(|argument| Ok(self.on(all).values(argument)?.stored));
        let mut keys = values.collect::<Attempt<Vec<_>>>()?;
        keys.extend(passes.iter().cloned().chain([groups.of_rows().to_column()?]));
        let mut flags = RowFlags::new(self.device, all.rows)?;
        flags.set(&self.device.groups(all.rows, &keys)?.1)?;
        and_passing(flags.finish()?, passes.as_ref())
    }

    pub(super) fn measure(&self, frame: &Frame, call: &Aggregate, passes: Option<&DeviceColumn>) -> Attempt<Measure> {
        let function = support::reduction(call).ok_or_else(|| Error::internal("an aggregate has no kernel"))?;
        let values = match (call.args.first().map(|argument| self.on(frame).column(argument)).transpose()?, passes) {
            (None, None) => return Ok(Measure::Rows),
            (None, Some(passes)) => passes.clone(),
            // Text cannot be made NULL, and a count needs no values.
            (Some(values), Some(_)) if function == DeviceAggregate::Count => {
                let valid = values.is_valid()?;
                self.only_where(valid.clone(), Some(&valid))?
            }
            (Some(values), _) if support::is_wide(call) => values.with_digits_as(&DIGITS)?,
            (Some(values), _) => values,
        };
        if is_extreme(call) && values.has_negative_zero()? {
            self.has_met_negative_zero.set(true);
        }
        Ok(Measure::Of(function, self.only_where(values, passes)?))
    }

    /// NULL in the rows that do not pass.
    pub(super) fn only_where(&self, values: DeviceColumn, passes: Option<&DeviceColumn>) -> Attempt<DeviceColumn> {
        let Some(passes) = passes else { return Ok(values) };
        Ok(passes.choose(&values, &self.constant(Scalar::null(values.data_type()))?)?)
    }
}

fn is_extreme(call: &Aggregate) -> bool {
    matches!(support::reduction(call), Some(DeviceAggregate::Min | DeviceAggregate::Max))
}

fn and_passing(flags: DeviceColumn, passes: Option<&DeviceColumn>) -> Attempt<DeviceColumn> {
    Ok(passes.map(|passes| flags.and(passes)).transpose()?.unwrap_or(flags))
}
