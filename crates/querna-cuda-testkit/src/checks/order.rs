//! Checks of sorts, and of what is done with row numbers.

use std::cmp::Ordering;

use arrow::compute::SortOptions;
use arrow::datatypes::DataType::*;
use querna_cuda::{DeviceRows, RowFlags};

use super::WIDE;
use crate::model::ModelValue;
use crate::trial::{Spread, expect};
use crate::{Outcome, Trial};

fn order(a: &ModelValue, b: &ModelValue, options: SortOptions) -> Ordering {
    let has_null = *a == ModelValue::Null || *b == ModelValue::Null;
    let is_reversed = if has_null { !options.nulls_first } else { options.descending };
    if is_reversed { b.cmp(a) } else { a.cmp(b) }
}

pub fn sorts(trial: &mut Trial) -> Outcome {
    let all = trial.rows;
    let shapes = [
        (vec![Int64], all, all, usize::MAX),
        (vec![Utf8View, Float64], 30, all, usize::MAX),
        (vec![WIDE, Boolean, UInt64], 9, all, all / 3),
        (vec![Float32], 200, all, 5),
        (vec![Int8], 4, 9, 0),
        (vec![Int8], 4, 1, 3),
        (vec![Int8], 4, 0, 3),
    ];
    for (types, distinct, rows, limit) in shapes {
        let keys = types.iter().map(|data_type| trial.sample(data_type, Spread::Wide, distinct, true));
        let keys = keys.collect::<Outcome<Vec<_>>>()?;
        let options: Vec<_> = keys.iter().map(|_| SortOptions::new(trial.random.bool(), trial.random.bool())).collect();
        let mut expected = Vec::from_iter(0..rows);
        expected.sort_by(|&a, &b| {
            let orders =
                keys.iter().zip(&options).map(|(key, options)| order(&key.values[a], &key.values[b], *options));
            orders.fold(Ordering::Equal, Ordering::then)
        });
        let expected = expected.into_iter().take(limit).map(|row| ModelValue::Integer(row as i128)).collect();
        let columns = keys.iter().map(|key| key.column.slice(0, rows)).collect::<Result<Vec<_>, _>>()?;
        let found = DeviceRows::sorted(&columns, &options, limit)?.to_column();
        expect(format_args!("the first {limit} by {types:?} in {options:?}"), found, Some(expected))?;
    }
    Ok(())
}

pub fn picks(trial: &mut Trial) -> Outcome {
    let rows = trial.rows;
    let numbers = trial.draw(&Vec::from_iter((0..rows as i128).map(ModelValue::Integer)), rows, true);
    let numbers = trial.upload(&UInt32, numbers)?;
    let mut expected = vec![ModelValue::flag(false); rows];
    numbers
        .values
        .iter()
        .filter_map(ModelValue::integer)
        .for_each(|row| expected[row as usize] = ModelValue::flag(true));
    let mut flags = RowFlags::new(&trial.device, rows)?;
    flags.set(&numbers.column.to_rows(rows)?)?;
    expect("flags", flags.finish(), Some(expected))?;

    let or_zero = numbers.values.iter().map(|value| ModelValue::Integer(value.integer().unwrap_or(0)));
    expect("zeros for NULLs", numbers.column.zero_nulls(), Some(or_zero.collect()))?;
    let padding = numbers.column.slice(0, 0)?.gather(&trial.device.no_rows(0, 5)?);
    expect("picks of no row", padding, Some(vec![ModelValue::Null; 5]))
}
