//! Counts, sums and means.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, i256};
use querna_expr::types::{from_storage, sql_name, storage};
use querna_expr::{Batch, Column, Type, exact_mean, with_integer_storage};
use querna_kernels::reduce::{Float, Integer, by_group};
use querna_source::{Error, Result};

use super::{Accumulator, take_states, values};
use crate::keys::{Groups, Stored};

/// How an exact total travels, whatever its scale.
const EXACT: DataType = DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0);
/// The same, for totals beyond 128 bits. They may yet come back within them.
const VAST: DataType = DataType::Decimal256(DECIMAL256_MAX_PRECISION, 0);

fn overflow(what: &str) -> Error {
    querna_expr::Error::Overflow(what.into()).into()
}

#[derive(Default)]
pub(super) struct Count(Vec<i64>);

impl Count {
    fn add_each(&mut self, groups: &Groups, amounts: &[u64]) -> Result<()> {
        let mut fits = true;
        groups.for_each(|group, row| match self.0[group].checked_add_unsigned(amounts[row]) {
            Some(count) => self.0[group] = count,
            None => fits = false,
        });
        if fits { Ok(()) } else { Err(overflow("count")) }
    }
}

impl Accumulator for Count {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.0.resize(group_count, 0);
        match &args.weights {
            Some(weights) => self.add_each(groups, weights)?,
            None => by_group::count(&mut self.0, groups),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.0.resize(group_count, 0);
        self.add_each(groups, &values(&states.columns[0])?)
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        Ok(Column::Flat(from_storage(&DataType::Int64, take_states(&mut self.0, group_count, 0), None)?))
    }
}

pub(super) fn start(data_type: &DataType) -> Box<dyn Accumulator> {
    if data_type.is_floating() { Box::new(FloatSum::default()) } else { Box::new(ExactSum::default()) }
}

/// Sums in 256 bits, but touches only the low 64 of a group until they overflow, which keeps the table small.
/// The order of the rows therefore never decides whether a sum fits.
#[derive(Default)]
struct ExactSum {
    low: Vec<i64>,
    /// What to add to `low`, for as many groups as have needed it.
    rest: Vec<i128>,
    /// Likewise, what `rest` could not hold.
    excess: Vec<i256>,
}

impl ExactSum {
    #[cold]
    fn carry(&mut self, group: usize, amount: i128) {
        self.rest.resize(self.low.len(), 0);
        let low = i128::from(self.low[group]);
        match self.rest[group].checked_add(low).and_then(|sum| sum.checked_add(amount)) {
            Some(sum) => (self.low[group], self.rest[group]) = (0, sum),
            None => self.add_excess(group, i256::from_i128(amount)),
        }
    }

    /// No count of rows, even with weights, can overflow this.
    #[cold]
    fn add_excess(&mut self, group: usize, amount: i256) {
        self.excess.resize(self.low.len(), i256::ZERO);
        self.excess[group] = self.excess[group].wrapping_add(amount);
    }

    fn add_times(&mut self, group: usize, value: i128, times: i128) {
        match value.checked_mul(times) {
            Some(amount) => self.carry(group, amount),
            None => self.add_excess(group, i256::from_i128(value).wrapping_mul(i256::from_i128(times))),
        }
    }

    fn add_all<T: Integer>(&mut self, groups: &Groups, values: &[T], weights: Option<&[u64]>) {
        if let Some(weights) = weights {
            return groups.for_each(|group, row| self.add_times(group, values[row].into(), weights[row].into()));
        }
        let mut carried = Vec::new();
        by_group::sum_integers(&mut self.low, groups, values, |group, amount| carried.push((group, amount)));
        carried.into_iter().for_each(|(group, amount)| self.carry(group, amount));
    }
}

impl Accumulator for ExactSum {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.low.resize(group_count, 0);
        let array = args.columns[0].to_array()?;
        if *array.data_type() == VAST {
            let totals = storage::<i256>(&array);
            groups.for_each(|group, row| self.add_excess(group, totals[row]));
            return Ok(());
        }
        with_integer_storage!(array.data_type(), T => self.add_all(groups, &storage::<T>(&array), args.weights.as_deref()), _ => {
            return Err(Error::unsupported(format!("a sum of {}", sql_name(array.data_type()))));
        });
        Ok(())
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let low = take_states(&mut self.low, group_count, 0);
        if self.rest.is_empty() && self.excess.is_empty() {
            return Ok(Column::Flat(from_storage(&DataType::Int64, low, None)?));
        }
        let rest = take_states(&mut self.rest, group_count, 0);
        let totals: Option<Vec<_>> = rest.iter().zip(&low).map(|(rest, &low)| rest.checked_add(low.into())).collect();
        if let Some(totals) = totals.filter(|_| self.excess.is_empty()) {
            return Ok(Column::Flat(from_storage(&EXACT, totals, None)?));
        }
        let mut totals = take_states(&mut self.excess, group_count, i256::ZERO);
        for (group, total) in totals.iter_mut().enumerate() {
            *total = total.wrapping_add(i256::from_i128(rest[group])).wrapping_add(low[group].into());
        }
        Ok(Column::Flat(from_storage(&VAST, totals, None)?))
    }
}

#[derive(Default)]
struct FloatSum(Vec<f64>);

impl FloatSum {
    fn add_all<T: Float>(&mut self, groups: &Groups, values: &[T], weights: Option<&[u64]>) {
        let sums = &mut self.0[..];
        match weights {
            Some(weights) => groups.for_each(|group, row| sums[group] += values[row].into() * weights[row] as f64),
            None => by_group::sum_floats(sums, groups, values),
        }
    }
}

impl Accumulator for FloatSum {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.0.resize(group_count, 0.0);
        let (column, weights) = (&args.columns[0], args.weights.as_deref());
        match column.data_type() {
            DataType::Float32 => self.add_all(groups, &values::<f32>(column)?, weights),
            _ => self.add_all(groups, &values::<f64>(column)?, weights),
        }
        Ok(())
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        Ok(Column::Flat(Arc::new(Float64Array::from(take_states(&mut self.0, group_count, 0.0)))))
    }
}

/// The sums in the type of their result, if they fit.
pub(super) fn total(states: &Column, result_type: &Type) -> Result<ArrayRef> {
    let (states, physical) = (states.to_array()?, &result_type.physical());
    if states.data_type() == physical && *physical != EXACT {
        return Ok(states);
    }
    let sums: Vec<i128> = match states.data_type() {
        DataType::Int64 => storage::<i64>(&states).iter().map(|&sum| sum.into()).collect(),
        DataType::Decimal128(..) => storage::<i128>(&states).to_vec(),
        _ => {
            let narrowed = storage::<i256>(&states).iter().map(|sum| sum.to_i128()).collect::<Option<_>>();
            narrowed.ok_or_else(|| total_overflow(result_type))?
        }
    };
    if !result_type.stored_range().is_some_and(|range| sums.iter().all(|sum| range.contains(sum))) {
        return Err(total_overflow(result_type).into());
    }
    with_integer_storage!(physical, T => {
        Ok(from_storage(physical, sums.into_iter().map(T::truncate).collect::<Vec<_>>(), None)?)
    }, _ => Err(Error::unsupported(format!("a sum of {result_type}"))))
}

pub(crate) fn total_overflow(result_type: &Type) -> querna_expr::Error {
    let advice = if *result_type == Type::Int64 { "; cast the values to HUGEINT" } else { "" };
    querna_expr::Error::Overflow(format!("sum: the total does not fit in {result_type}{advice}"))
}

pub(super) fn mean(states: &Column, counts: &[i64], argument_type: &Type) -> Result<ArrayRef> {
    let scale = if let Type::Decimal(_, scale) = argument_type { *scale } else { 0 };
    let (states, unit) = (states.to_array()?, 10_f64.powi(scale.into()));
    let sums = storage::<f64>(&cast(&states, &DataType::Float64)?);
    let mut means: Vec<_> = sums.iter().zip(counts).map(|(sum, &count)| sum / (count as f64 * unit)).collect();
    if !states.data_type().is_floating() && sums.iter().any(|&sum| is_rounded(sum)) {
        let totals = cast(&states, &EXACT)?;
        let stored = storage::<i128>(&totals);
        for group in (0..means.len()).filter(|&group| is_rounded(sums[group]) && totals.is_valid(group)) {
            means[group] = exact_mean(stored[group], counts[group] as u64, scale).unwrap_or(means[group]);
        }
    }
    Ok(Arc::new(Float64Array::from(means)))
}

/// Whether an integer may have lost digits in becoming this double, so that a quotient would be rounded twice.
fn is_rounded(total: f64) -> bool {
    total.abs() >= (1_u64 << f64::MANTISSA_DIGITS) as f64
}
