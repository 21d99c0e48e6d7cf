//! How often each value occurs, and what is made of that: counts by bin, and a bit for each value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::concat;

use super::formula::typed_value;
use super::tally::tallies;
use super::{Aggregate, AggregateFunction, Entry, Formula, GroupedRows, Holistic, State};
use crate::Type::{self, *};
use crate::args::Args;
use crate::function::{Call, define};
use crate::map::Entries;
use crate::stop::paced;
use crate::types::values;
use crate::{Error, Expr, Lists, Result, Scalar, comparator, gather};

pub(super) const ENTRIES: &[Entry] = &[
    define(
        "histogram",
        "x[, bounds]",
        "A map from each value to its count. With a list of bounds, a value counts for the least that is not below it.",
        |call| {
            if call.args.len() == 2 {
                return binned(call, false);
            }
            let (call, key) = typed_value(call.arity(1..=1)?)?;
            let data_type = Type::map(&key, &UInt64);
            Formula::plain(Histogram(data_type.clone()), call, data_type)
        },
    ),
    define("histogram_exact", "x, values", "A map from each value of a list to its count.", |call| binned(call, true)),
    define("bitstring_agg", "integer, least, greatest", "A bit for each integer of a range, set if it occurs.", bits),
];

/// It holds the type of its result.
struct Histogram(Type);

impl AggregateFunction for Histogram {
    fn name(&self) -> &str {
        "histogram"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::AllRows { value: call.args[0].clone(), order: Vec::new(), function: Arc::new(Self(self.0.clone())) })
    }
}

impl Holistic for Histogram {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let (mut places, mut counts) = (Vec::new(), Vec::new());
        let lengths = tallies(rows, |group, tallies| {
            places.extend(tallies.iter().map(|tally| group[tally.place as usize]));
            counts.extend(tallies.iter().map(|tally| u64::try_from(tally.count.0).unwrap_or(u64::MAX)));
            tallies.len()
        })?;
        let nulls = lengths.iter().map(|&length| length > 0).collect();
        let (keys, values) = (gather::array(rows.values, &places)?, Arc::new(UInt64Array::from(counts)));
        Entries { offsets: OffsetBuffer::from_lengths(lengths), keys, values }.into_maps(&self.0, Some(nulls))
    }

    fn takes_weights(&self) -> bool {
        true
    }
}

fn binned(call: Call, is_exact: bool) -> Result<Formula> {
    let (name, mismatch) = (call.name, call.mismatch());
    let [value, bounds] = call.into_args()?;
    let key = bounds.data_type.item().and_then(|item| item.common(&value.data_type)).ok_or(mismatch)?;
    let key = if matches!(key, Decimal(..) | Null) { Float64 } else { key };
    let (value, bounds, rest) = (value.cast(&key)?, bounds.cast(Type::list(&key))?, key_of_the_rest(&key)?);
    Formula::of(|parts| {
        let bounds = match bounds.constant() {
            Some(constant) => Expr::literal(constant),
            None => parts.add("any_value", vec![bounds], None)?,
        };
        let args = vec![parts.add("histogram", vec![value], None)?, bounds];
        let call = Call::new(name, "counts, bounds", args).fallible();
        call.returns(Type::map(&key, &UInt64), move |args| into_bins(args, rest.as_ref(), is_exact))
    })
}

/// The key under which the values that have no bin are counted, if the type has one.
pub(crate) fn key_of_the_rest(key: &Type) -> Result<Option<Scalar>> {
    let text = match key {
        _ if key.is_integer() => {
            return Ok(key.stored_range().and_then(|all| Scalar::from_stored_integer(key, *all.end())));
        }
        _ if key.is_floating() || key.has_date() => "infinity",
        _ if key.is_list() => "[]",
        Text | Blob => "",
        Boolean => "true",
        Time(_) => "24:00:00",
        Struct(_) => "{}",
        _ => return Ok(None),
    };
    Ok(Some(Scalar::from(text).cast(key, true)?).filter(|rest| !rest.is_null()))
}

fn into_bins(args: &Args, rest: Option<&Scalar>, is_exact: bool) -> Result<ArrayRef> {
    let (found, bounds) = (Entries::of(&args.expanded(0)?)?, Lists::of(&args.arrays[1])?);
    if bounds.items.logical_null_count() > 0 {
        return Err(Error::Value("the bounds of a histogram cannot hold NULL".into()));
    }
    let keys = concat(&Vec::from_iter([&*bounds.items].into_iter().chain(rest.map(|rest| &**rest.array()))))?;
    let (among, against) = (comparator(&keys, &keys)?, comparator(&keys, &found.keys)?);
    let (weights, other) = (values::<u64>(&found.values), bounds.items.len());
    let (mut places, mut counts, mut lengths) = (Vec::new(), Vec::<u64>::new(), Vec::new());
    for row in (0..args.rows).map(paced(|row| row)) {
        let mut bins: Vec<_> = bounds.row(row).filter(|_| args.is_valid(row)).collect();
        bins.sort_unstable_by(|&a, &b| among(a, b));
        bins.dedup_by(|a, b| among(*a, *b).is_eq());
        let mut totals = vec![0_u64; bins.len() + 1];
        let entries = found.offsets[row] as usize..found.offsets[row + 1] as usize;
        for (entry, weight) in entries.clone().zip(&weights[entries]) {
            let bin = bins.partition_point(|&bound| against(bound, entry).is_lt());
            let misses = is_exact && bins.get(bin).is_none_or(|&bound| against(bound, entry).is_ne());
            totals[if misses { bins.len() } else { bin }] += weight;
        }
        if rest.is_some() && args.is_valid(row) && totals[bins.len()] > 0 {
            match bins.iter().position(|&bound| among(bound, other).is_eq()) {
                Some(bin) => totals[bin] += totals[bins.len()],
                None => bins.push(other),
            }
        }
        places.extend(bins.iter().map(|&bound| bound as u32));
        counts.extend(&totals[..bins.len()]);
        lengths.push(bins.len());
    }
    let (keys, values) = (gather::array(&keys, &places)?, Arc::new(UInt64Array::from(counts)));
    Entries { offsets: OffsetBuffer::from_lengths(lengths), keys, values }.into_maps(args.data_type, args.nulls.clone())
}

/// DuckDB's form with no bounds takes them from its statistics of the table, which are no part of the query.
fn bits(call: Call) -> Result<Formula> {
    const LONGEST: i128 = 1_000_000_000;
    if call.args.len() == 1 {
        return Err(Error::Unsupported("bitstring_agg without the least and the greatest value".into()));
    }
    let name = call.name;
    let [value, least, greatest] = call.takes(&[HugeInt, HugeInt, HugeInt])?.into_args()?;
    let bound = |bound: &Expr| bound.constant()?.stored_integer();
    let (first, count) = bound(&least)
        .and_then(|least| Some((least, bound(&greatest)?.checked_sub(least)?.checked_add(1)?)))
        .filter(|(_, count)| (1..=LONGEST).contains(count))
        .ok_or_else(|| Error::Type(format!("{name} takes constant bounds that span 1 to {LONGEST} integers")))?;
    Formula::of(|parts| {
        let args = vec![parts.add("histogram", vec![value], None)?, least, greatest];
        Call::new(name, "counts, least, greatest", args).fallible().widens().returns(Bit, move |args| {
            let found = Entries::of(&args.expanded(0)?)?;
            args.each_text(|row, out| {
                for &value in &values::<i128>(&found.keys)[found.offsets[row] as usize..found.offsets[row + 1] as usize]
                {
                    let place = value.checked_sub(first).filter(|place| (0..count).contains(place));
                    let place =
                        place.ok_or_else(|| Error::Value(format!("{value} is outside the bounds of {name}")))?;
                    out.extend(std::iter::repeat_n('0', place as usize - out.len()).chain(['1']));
                }
                out.extend(std::iter::repeat_n('0', count as usize - out.len()));
                Ok(())
            })
        })
    })
}
