//! Sums. Those of integers and decimals are exact.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, i256};
use querna_kernels::reduce::{Float, Groups, Integer, by_group};

use super::function::the_value;
use super::state::{take_states, values};
use super::{
    Accumulator, Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, Mergeable, PrefixScan, Primitive,
    Splitter, State,
};
use crate::Type::{self, Boolean, Float64, Int32, Int64};
use crate::args::Args;
use crate::cast::narrow;
use crate::function::{Call, define};
use crate::ranges::IntegerRange;
use crate::types::{DECIMAL_DIGITS, NARROW_DECIMAL_DIGITS, from_storage, sql_name, storage};
use crate::{Batch, Column, Error, Expr, Result, with_integer_storage};

pub(super) const ENTRIES: &[Entry] = &[define(
    "sum",
    "number",
    "The total: BIGINT for signed integers of up to 64 bits, HUGEINT for others, DECIMAL(38, s) for decimals.",
    |call| {
        let call = summable(call)?;
        let data_type = total_type(&call.type_of(0));
        Formula::plain(Sum, call, data_type)
    },
)];

/// How an exact total travels, whatever its scale.
pub(super) const EXACT: DataType = DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0);
/// The same, for totals beyond 128 bits. They may yet come back within them.
const VAST: DataType = DataType::Decimal256(DECIMAL256_MAX_PRECISION, 0);

pub(super) fn summable(call: Call) -> Result<Call> {
    let call = call.arity(1..=1)?;
    match call.type_of(0) {
        Type::Null | Boolean => call.convert(0, &Int32),
        Type::WideDecimal(..) => call.convert(0, &Float64),
        number if number.is_numeric() => Ok(call),
        _ => Err(call.mismatch()),
    }
}

fn total_type(number: &Type) -> Type {
    match number {
        Type::Decimal(_, scale) => Type::Decimal(DECIMAL_DIGITS, *scale),
        integer if integer.is_integer() => integer_total(integer),
        _ => Float64,
    }
}

/// The type of a sum of integers. DuckDB's is always HUGEINT, which Arrow does not have.
fn integer_total(integer: &Type) -> Type {
    if matches!(integer, Type::Int8 | Type::Int16 | Int32 | Int64) { Int64 } else { Type::HugeInt }
}

/// Whether the sum of any table's worth of this type fits the sum's type.
fn has_room(number: &Type) -> bool {
    number.is_floating()
        || number.is_unsigned_integer()
        || matches!(number, Type::Decimal(..=NARROW_DECIMAL_DIGITS, _))
        || number.physical().primitive_width() <= Some(4)
}

/// The sum of what `call` aggregates, if there is a type in which it cannot overflow.
pub(super) fn roomy_sum(call: &Aggregate) -> Option<Aggregate> {
    let data_type = match &call.args[0].data_type {
        Int64 => Type::HugeInt,
        number if has_room(number) => total_type(number),
        _ => return None,
    };
    Some(Aggregate { function: Arc::new(Sum), data_type, ..call.clone() })
}

pub(super) struct Sum;

impl AggregateFunction for Sum {
    fn name(&self) -> &str {
        "sum"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::Mergeable(sums(call)))
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits {
            ignores_zeros: true,
            adds_up_rows: true,
            has_value_for_any_row: true,
            keeps_units: true,
            device_form: Some(Primitive::Sum),
            ..AggregateTraits::default()
        }
    }

    fn of_one_row(&self, call: &Aggregate) -> Option<Expr> {
        the_value(call)
    }

    fn split(&self, call: &Aggregate, splitter: &mut dyn Splitter) -> Option<Expr> {
        // A part's total may not fit where the whole does.
        if self.may_overflow(call, &|value| splitter.range_of(value)) {
            let total = Call::new("narrowed", "total", vec![splitter.stage(roomy_sum(call)?, Arc::new(Self))]);
            let narrowed = |args: &Args| args.cast(0, args.data_type).map_err(|_| overflow(args.data_type));
            return total.fallible().total().returns(call.data_type.clone(), narrowed).ok();
        }
        Some(splitter.stage(call.clone(), Arc::new(Self)))
    }

    fn may_overflow(&self, call: &Aggregate, range_of: &dyn Fn(&Expr) -> Option<IntegerRange>) -> bool {
        let value = &call.args[0];
        let limit = if value.data_type == Int64 { 1 << 32 } else { 1 << 64 };
        let is_small = |range: IntegerRange| *range.start() > -limit && *range.end() < limit;
        !has_room(&value.data_type) && !range_of(value).is_some_and(is_small)
    }

    fn in_sequence(&self) -> Option<&'static str> {
        Some("list_sum")
    }
}

/// The state of the sum of what `call` aggregates.
pub(super) fn sums(call: &Aggregate) -> Mergeable {
    let (args, data_type) = (call.args.clone(), call.data_type.clone());
    match args[0].data_type.is_floating() {
        true => Mergeable::new("sum", args, FloatSums::default, Column::to_array),
        false => Mergeable::new("sum", args, ExactSums::default, move |states| exact_totals(states, &data_type)),
    }
}

fn overflow(data_type: &Type) -> Error {
    let advice = if *data_type == Int64 { "; cast the values to HUGEINT" } else { "" };
    Error::Overflow(format!("sum: the total does not fit in {data_type}{advice}"))
}

/// Exact sums in the type of their result, if they fit.
fn exact_totals(states: &Column, data_type: &Type) -> Result<ArrayRef> {
    let states = states.to_array()?;
    let totals: Vec<i128> = match states.data_type() {
        DataType::Int64 if *data_type == Int64 => return Ok(states),
        DataType::Int64 => storage::<i64>(&states).iter().map(|&total| total.into()).collect(),
        DataType::Decimal128(..) => storage::<i128>(&states).to_vec(),
        _ => storage::<i256>(&states)
            .iter()
            .map(|total| total.to_i128())
            .collect::<Option<_>>()
            .ok_or_else(|| overflow(data_type))?,
    };
    let fits = data_type.stored_range().is_some_and(|range| totals.iter().all(|total| range.contains(total)));
    if fits { narrow(totals, data_type, None) } else { Err(overflow(data_type)) }
}

/// Sums in 256 bits, but touches only the low 64 of a group until they overflow, which keeps the table small.
/// The order of the rows therefore never decides whether a sum fits.
#[derive(Default)]
struct ExactSums {
    low: Vec<i64>,
    carried: Carried,
}

/// What to add to the low bits, once a group has needed it.
#[derive(Default)]
struct Carried {
    group_count: usize,
    rest: Vec<i128>,
    /// What `rest` could not hold. No count of rows, even with weights, can overflow this.
    excess: Vec<i256>,
}

impl Carried {
    fn is_empty(&self) -> bool {
        self.rest.is_empty() && self.excess.is_empty()
    }

    fn add(&mut self, group: usize, amount: i128) {
        self.rest.resize(self.group_count, 0);
        match self.rest[group].checked_add(amount) {
            Some(sum) => self.rest[group] = sum,
            None => self.add_excess(group, i256::from_i128(amount)),
        }
    }

    #[cold]
    fn add_excess(&mut self, group: usize, amount: i256) {
        self.excess.resize(self.group_count, i256::ZERO);
        self.excess[group] = self.excess[group].wrapping_add(amount);
    }

    fn add_times(&mut self, group: usize, value: i128, times: i128) {
        match value.checked_mul(times) {
            Some(amount) => self.add(group, amount),
            None => self.add_excess(group, i256::from_i128(value).wrapping_mul(i256::from_i128(times))),
        }
    }
}

impl ExactSums {
    /// Each group's total, leaving no groups.
    fn take_vast(&mut self, group_count: usize) -> Vec<i256> {
        let Carried { rest, excess: mut totals, .. } = std::mem::take(&mut self.carried);
        totals.resize(group_count, i256::ZERO);
        let add = |(total, part): (&mut i256, i128)| *total = total.wrapping_add(i256::from_i128(part));
        totals.iter_mut().zip(rest).for_each(add);
        totals.iter_mut().zip(std::mem::take(&mut self.low).into_iter().map(i128::from)).for_each(add);
        totals
    }

    fn add_all<T: Integer + Into<i128>>(&mut self, groups: &Groups, values: &[T], weights: Option<&[u64]>) {
        let Self { low, carried } = self;
        match weights {
            Some(weights) => {
                groups.for_each(|group, row| carried.add_times(group, values[row].into(), weights[row].into()))
            }
            None => by_group::sum_integers(low, groups, values, |group, amount| carried.add(group, amount)),
        }
    }
}

impl Accumulator for ExactSums {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.low.resize(group_count, 0);
        self.carried.group_count = group_count;
        let (array, weights) = (args.columns[0].to_array()?, args.weights.as_deref());
        if *array.data_type() == VAST {
            let totals = storage::<i256>(&array);
            groups.for_each(|group, row| self.carried.add_excess(group, totals[row]));
            return Ok(());
        }
        with_integer_storage!(array.data_type(), T => self.add_all(groups, &storage::<T>(&array), weights), _ => {
            return Err(Error::Unsupported(format!("a sum of {}", sql_name(array.data_type()))));
        });
        Ok(())
    }

    fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.low.resize(group_count, 0);
        let magnitudes = self.low.iter().map(|low| u128::from(low.unsigned_abs())).sum::<u128>();
        if self.carried.is_empty() && i64::try_from(magnitudes).is_ok() {
            return PrefixScan::run_all(scans, &mut self.low, |earlier, later| earlier + later);
        }
        self.carried.excess = self.take_vast(group_count);
        PrefixScan::run_all(scans, &mut self.carried.excess, i256::wrapping_add);
    }

    /// In the narrowest of three types that holds all of them.
    fn take(&mut self, group_count: usize) -> Result<Column> {
        if self.carried.is_empty() {
            return Ok(Column::Flat(from_storage(&DataType::Int64, take_states(&mut self.low, group_count, 0), None)?));
        }
        let totals = self.take_vast(group_count);
        Ok(Column::Flat(match totals.iter().map(|total| total.to_i128()).collect::<Option<Vec<_>>>() {
            Some(totals) => from_storage(&EXACT, totals, None)?,
            None => from_storage(&VAST, totals, None)?,
        }))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.low[..]) + size_of_val(&self.carried.rest[..]) + size_of_val(&self.carried.excess[..])
    }
}

#[derive(Default)]
struct FloatSums(Vec<f64>);

impl FloatSums {
    fn add_all<T: Float + Into<f64>>(&mut self, groups: &Groups, values: &[T], weights: Option<&[u64]>) {
        let sums = &mut self.0[..];
        match weights {
            Some(weights) => groups.for_each(|group, row| sums[group] += values[row].into() * weights[row] as f64),
            None => by_group::sum_floats(sums, groups, values),
        }
    }
}

impl Accumulator for FloatSums {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.0.resize(group_count, 0.0);
        let (column, weights) = (&args.columns[0], args.weights.as_deref());
        match column.data_type() {
            DataType::Float32 => self.add_all(groups, &values::<f32>(column)?, weights),
            _ => self.add_all(groups, &values::<f64>(column)?, weights),
        }
        Ok(())
    }

    fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.0.resize(group_count, 0.0);
        PrefixScan::run_all(scans, &mut self.0, |earlier, later| earlier + later);
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        Ok(Column::Flat(Arc::new(Float64Array::from(take_states(&mut self.0, group_count, 0.0)))))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.0[..])
    }
}
