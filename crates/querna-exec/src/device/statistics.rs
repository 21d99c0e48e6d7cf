//! Medians, deviations and correlations of doubles, from several passes of the plain reductions.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType::{Float64, Int64};
use querna_cuda::DeviceAggregate::{self, Avg, Count, Max, Min, Sum};
use querna_cuda::Operator::{self, Add, Divide, Multiply, Subtract};
use querna_cuda::{DeviceColumn, DeviceComparison, DeviceGroups, DeviceRows, Measure};

use super::Attempt;
use super::fragment::Fragment;

impl Fragment<'_> {
    pub(super) fn median(&self, groups: &DeviceGroups, values: &DeviceColumn) -> Attempt<DeviceColumn> {
        let (keys, nulls_last) = ([groups.of_rows().to_column()?, values.clone()], SortOptions::new(false, false));
        let order = DeviceRows::sorted(&keys, &[nulls_last; 2], usize::MAX)?;
        let (groups, values) = (&mut groups.reordered(&order)?, values.gather(&order)?);

        // Of `n` values, the middle one or two have a place `p` with `0 <= 2p - n <= 2`.
        let (places, counts) = (self.row_numbers(groups)?, reduce(groups, Count, &values)?.gather(&groups.of_rows())?);
        let excess = places.arithmetic(Add, &places, &Int64)?.arithmetic(Subtract, &counts, &Int64)?;
        let from_below = excess.compare(DeviceComparison::GreaterOrEqual, &self.constant(0i64)?)?;
        let is_middle = from_below.and(&excess.compare(DeviceComparison::LessOrEqual, &self.constant(2i64)?)?)?;
        let middle = self.only_where(values, Some(&is_middle))?;

        let (low, high, half) = (reduce(groups, Min, &middle)?, reduce(groups, Max, &middle)?, self.constant(0.5)?);
        let between = apply(&apply(&low, Multiply, &half)?, Add, &apply(&high, Multiply, &half)?)?;
        Ok(low.compare(DeviceComparison::Equal, &high)?.choose(&low, &between)?)
    }

    pub(super) fn deviation(&self, groups: &mut DeviceGroups, values: &DeviceColumn) -> Attempt<DeviceColumn> {
        let (distances, one) = (distances(groups, values)?, self.constant(1.0)?);
        let counts = reduce(groups, Count, values)?.cast(&Float64)?;
        let variances = apply(&products(groups, &distances, &distances)?, Divide, &apply(&counts, Subtract, &one)?)?;
        self.only_where(variances.square_root()?, Some(&counts.compare(DeviceComparison::Greater, &one)?))
    }

    pub(super) fn correlation(
        &self,
        groups: &mut DeviceGroups,
        y: DeviceColumn,
        x: DeviceColumn,
    ) -> Attempt<DeviceColumn> {
        let has_both = y.is_valid()?.and(&x.is_valid()?)?;
        let y = distances(groups, &self.only_where(y, Some(&has_both))?)?;
        let x = distances(groups, &self.only_where(x, Some(&has_both))?)?;
        let spreads = [products(groups, &y, &y)?.square_root()?, products(groups, &x, &x)?.square_root()?];
        apply(&products(groups, &y, &x)?, Divide, &apply(&spreads[0], Multiply, &spreads[1])?)
    }
}

fn apply(left: &DeviceColumn, operator: Operator, right: &DeviceColumn) -> Attempt<DeviceColumn> {
    Ok(left.arithmetic(operator, right, &Float64)?)
}

fn reduce(groups: &mut DeviceGroups, function: DeviceAggregate, values: &DeviceColumn) -> Attempt<DeviceColumn> {
    Ok(groups.reduce(&Measure::Of(function, values.clone()))?)
}

/// Each value less the mean of its group. Measuring from the least first makes that exactly zero for equal values.
fn distances(groups: &mut DeviceGroups, values: &DeviceColumn) -> Attempt<DeviceColumn> {
    [Min, Avg].into_iter().try_fold(values.clone(), |values, origin| {
        apply(&values, Subtract, &reduce(groups, origin, &values)?.gather(&groups.of_rows())?)
    })
}

fn products(groups: &mut DeviceGroups, left: &DeviceColumn, right: &DeviceColumn) -> Attempt<DeviceColumn> {
    reduce(groups, Sum, &apply(left, Multiply, right)?)
}
