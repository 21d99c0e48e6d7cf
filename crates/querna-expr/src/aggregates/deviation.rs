//! The median absolute deviation.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::concat;
use arrow::datatypes::ArrowNativeType;

use super::quantile::{interval_length, of_length};
use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, Quantile, State};
use crate::Type::{self, Float32, Float64};
use crate::function::{Call, define};
use crate::types::{DECIMAL_DIGITS, from_storage, values};
use crate::{Error, Result, stop};

pub(super) const ENTRIES: &[Entry] =
    &[define("mad", "x", "The median of the distances from the median. Dates and times give an interval.", bind)];

const MEDIAN: Quantile = Quantile { fraction: 0.5, is_continuous: true };

fn bind(call: Call) -> Result<Formula> {
    let call = call.arity(1..=1)?;
    let length = match call.type_of(0) {
        number @ (Type::Decimal(..) | Float32) => return Formula::plain(Deviation, call, number),
        other if !other.is_temporal() => return Formula::plain(Deviation, call.takes(&[Float64])?, Float64),
        other if other.is_interval() => interval_length(&call.args[0].clone().coerce(&Type::Interval)?)?,
        // As they are stored, so that an infinite one counts as far away.
        other => {
            let in_micros = if matches!(other, Type::Time(_)) { Type::TIME } else { other.in_microseconds() };
            let call = Call::new("microseconds", "x", call.args).takes(&[in_micros])?;
            call.returns(Type::Decimal(DECIMAL_DIGITS, 0), |args| args.map(|micros: i64| i128::from(micros)))?
        }
    };
    // With a place to spare, halves of a microsecond are rounded and not cut.
    let length = length.coerce(&Type::Decimal(DECIMAL_DIGITS, 1))?;
    Formula::of(|parts| of_length(parts.add("mad", vec![length], None)?.coerce(&Type::Decimal(DECIMAL_DIGITS, 0))?))
}

struct Deviation;

impl AggregateFunction for Deviation {
    fn name(&self) -> &str {
        "mad"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::AllRows { value: call.args[0].clone(), order: Vec::new(), function: Arc::new(Self) })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { has_value_for_any_row: true, keeps_units: true, ..AggregateTraits::default() }
    }
}

impl Holistic for Deviation {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let data_type = rows.values.data_type();
        match (data_type.is_floating(), data_type.primitive_width()) {
            (true, Some(4)) => deviations(rows, |a: f32, b| Some((a - b).abs())),
            (true, _) => deviations(rows, |a: f64, b| Some((a - b).abs())),
            (false, Some(8)) => deviations(rows, |a: i64, b| a.checked_sub(b)?.checked_abs()),
            (false, _) => deviations(rows, |a: i128, b| a.checked_sub(b)?.checked_abs()),
        }
    }
}

/// Frames overlap, so the distances of all of them might not fit in memory at once.
fn deviations<T: ArrowNativeType>(rows: &GroupedRows, distance: fn(T, T) -> Option<T>) -> Result<ArrayRef> {
    const GROUPS_AT_ONCE: usize = 64;
    let medians = MEDIAN.finish(rows)?;
    let (all, centres, mut results) = (values::<T>(rows.values), values::<T>(&medians), vec![medians.slice(0, 0)]);
    for (groups, centres) in rows.groups.chunks(GROUPS_AT_ONCE).zip(centres.chunks(GROUPS_AT_ONCE)) {
        stop::checkpoint();
        let members =
            groups.iter().zip(centres).flat_map(|(group, &centre)| group.iter().map(move |&row| (row, centre)));
        let distances: Option<Vec<_>> = members.map(|(row, centre)| distance(all[row as usize], centre)).collect();
        let distances = distances.ok_or_else(|| Error::Overflow("mad".into()))?;
        let places: Vec<_> = (0..distances.len() as u32).collect();
        let mut rest = &places[..];
        let groups = groups.iter().map(|group| rest.split_off(..group.len()).unwrap_or_default()).collect();
        let values = &from_storage(rows.values.data_type(), distances, None)?;
        results.push(MEDIAN.finish(&GroupedRows { values, weights: None, groups })?);
    }
    Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}
