//! Checks of group-bys and reductions.

use std::collections::BTreeMap;

use arrow::datatypes::DataType::{self, *};
use querna_cuda::DeviceAggregate::{self, *};
use querna_cuda::{Error, Grouped, Measure, Segments};

use super::{MONEY, TYPES};
use crate::model::{self, ModelValue};
use crate::trial::{Sample, Spread, ensure, expect, read, same, same_by, transpose};
use crate::{Outcome, Trial};

fn functions_of(data_type: &DataType) -> impl Iterator<Item = DeviceAggregate> {
    [Count, Sum, Min, Max, Avg].into_iter().filter(|function| function.result_type(data_type).is_some())
}

fn group(
    trial: &Trial,
    keys: &[Sample],
    measures: &[(DeviceAggregate, &Sample)],
    start: usize,
    rows: usize,
) -> Outcome<Grouped> {
    let part = |sample: &Sample| sample.column.slice(start, rows);
    let keys = keys.iter().map(part).collect::<Result<Vec<_>, _>>()?;
    let measures = measures.iter().map(|(function, sample)| Ok(Measure::Of(*function, part(sample)?)));
    let measures = measures.chain([Ok(Measure::Rows)]).collect::<Outcome<Vec<_>>>()?;
    Ok(trial.device.group_by(rows, &keys, &measures)?)
}

/// Compares with the groups of the first `rows` rows. The last measure is the number of rows.
fn compare(grouped: &Grouped, keys: &[Sample], measures: &[(DeviceAggregate, &Sample)], rows: usize) -> Outcome {
    let mut members = BTreeMap::<_, Vec<usize>>::from_iter(keys.is_empty().then(Default::default));
    let key_values: Vec<_> = keys.iter().map(|key| key.values.as_slice()).collect();
    transpose(&key_values, rows)
        .into_iter()
        .enumerate()
        .for_each(|(row, key)| members.entry(key).or_default().push(row));
    let result_of = |(key, rows): (Vec<ModelValue>, Vec<usize>)| {
        let results = measures.iter().map(|(function, sample)| {
            model::aggregate(*function, sample.array.data_type(), rows.iter().map(|&row| &sample.values[row]))
        });
        key.into_iter().map(Some).chain(results).chain([Some(ModelValue::Integer(rows.len() as i128))]).collect()
    };
    let expected: Option<Vec<Vec<ModelValue>>> = members.into_iter().map(result_of).collect();

    let shown: Vec<_> = measures.iter().map(|(function, sample)| (function, &sample.column)).collect();
    let what = format!("{shown:?} by {:?}", grouped.keys());
    let (results, expected) = match (grouped.finish(), expected) {
        (Err(Error::Overflow(_)), None) => return Ok(()),
        (Ok(_), None) => return ensure(false, format_args!("{what} should overflow")),
        (results, expected) => (results?, expected.unwrap_or_default()),
    };
    let columns = grouped.keys().iter().chain(&results).map(read).collect::<Outcome<Vec<_>>>()?;
    let mut found = transpose(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), results[0].len());
    found.sort();
    same_by(what, &found, &expected, |a, b| a.iter().zip(b).all(|(a, b)| a.is_close(b)))
}

fn group_and_compare(trial: &Trial, keys: &[Sample], measures: &[(DeviceAggregate, &Sample)], rows: usize) -> Outcome {
    compare(&group(trial, keys, measures, 0, rows)?, keys, measures, rows)
}

pub fn group_keys(trial: &mut Trial) -> Outcome {
    let rows = trial.rows;
    let values = trial.sample(&Int32, Spread::Wide, 1000, false)?;
    let measures = [(Sum, &values)];
    for data_type in &TYPES {
        let distinct = [8, 100, rows][trial.random.usize(..3)];
        let keys = [trial.sample(data_type, Spread::Wide, distinct, true)?];
        group_and_compare(trial, &keys, &measures, rows)?;
    }
    let shapes: [(&[DataType], _, _); 4] = [
        (&[Int64], Spread::Narrow, rows),
        (&[Int8, Boolean, Date32], Spread::Narrow, 9),
        (&[Utf8View, Float64, Int32], Spread::Wide, 7),
        // Nearly every row is a group, which outgrows the first table.
        (&[Int64, Utf8View], Spread::Wide, rows),
    ];
    for (types, spread, distinct) in shapes {
        let keys = types.iter().map(|data_type| trial.sample(data_type, spread, distinct, true));
        let keys = keys.collect::<Outcome<Vec<_>>>()?;
        for rows in [rows, 1, 0] {
            group_and_compare(trial, &keys, &measures, rows)?;
        }
    }
    Ok(())
}

pub fn group_measures(trial: &mut Trial) -> Outcome {
    let (rows, turn) = (trial.rows, trial.random.usize(..3));
    for (index, data_type) in TYPES.iter().enumerate() {
        // With more groups than a block keeps in shared memory, some go straight to global memory.
        let groups = [1, 30, rows][(index + turn) % 3];
        let keys = [trial.sample(&Int32, Spread::Narrow, groups, false)?];
        let narrow = trial.sample(data_type, Spread::Narrow, 200, false)?;
        let wide = trial.sample(data_type, Spread::Wide, 200, true)?;
        let safe = functions_of(data_type).flat_map(|function| [(function, &narrow), (function, &wide)]);
        let (sums, others): (Vec<_>, Vec<_>) =
            safe.partition(|(function, sample)| *function == Sum && std::ptr::eq(*sample, &wide));
        // A sum that overflows would hide the other results.
        group_and_compare(trial, &keys, &others, rows)?;
        group_and_compare(trial, &keys, &sums, rows)?;
    }
    Ok(())
}

pub fn merged_groups(trial: &mut Trial) -> Outcome {
    let rows = trial.rows;
    let money = trial.sample(&MONEY, Spread::Wide, 500, true)?;
    let floats = trial.sample(&Float32, Spread::Narrow, 500, false)?;
    let small = trial.sample(&Int8, Spread::Wide, 500, false)?;
    let measures = [(Sum, &money), (Avg, &money), (Count, &money), (Sum, &floats), (Min, &floats), (Max, &small)];
    let keys = [trial.sample(&Utf8View, Spread::Wide, 40, true)?, trial.sample(&Int32, Spread::Narrow, 5, false)?];
    for keys in [&keys[..], &[]] {
        let mut merged = group(trial, keys, &measures, 0, 0)?;
        for (start, len) in [(0, rows / 3), (rows / 3, rows - rows / 3)] {
            merged = merged.merge(&group(trial, keys, &measures, start, len)?)?;
        }
        compare(&merged, keys, &measures, rows)?;
    }

    // Pieces uploaded apart have their own text buffers, and one may have NULLs where the other has none.
    let piece = |trial: &mut Trial, nulls| {
        let keys = trial.sample(&Utf8View, Spread::Wide, 40, nulls)?;
        let values = trial.sample(&Int64, Spread::Narrow, 500, nulls)?;
        let grouped = group(trial, std::slice::from_ref(&keys), &[(Sum, &values)], 0, rows)?;
        Outcome::Ok((keys.values, values.values, grouped))
    };
    let (first, second) = (piece(trial, false)?, piece(trial, true)?);
    let keys = trial.upload(&Utf8View, [first.0, second.0].concat())?;
    let values = trial.upload(&Int64, [first.1, second.1].concat())?;
    compare(&first.2.merge(&second.2)?, &[keys], &[(Sum, &values)], 2 * rows)
}

/// Sorted keys are reduced as runs. Their states must merge with those that come from a table.
pub fn sorted_groups(trial: &mut Trial) -> Outcome {
    let (rows, half) = (trial.rows, trial.rows / 2);
    let (bytes, money) =
        (trial.sample(&UInt8, Spread::Wide, 99, false)?, trial.sample(&MONEY, Spread::Wide, 99, true)?);
    let measures = [(Min, &bytes), (Max, &bytes), (Sum, &bytes), (Avg, &bytes), (Sum, &money), (Count, &money)];
    for data_type in [Float64, Utf8View] {
        let pool = trial.pool(&data_type, Spread::Wide, 90);
        let mut keys = trial.draw(&pool, rows, false);
        keys[..half].sort();
        let keys = [trial.upload(&data_type, keys)?];
        let (sorted, other) =
            (group(trial, &keys, &measures, 0, half)?, group(trial, &keys, &measures, half, rows - half)?);
        compare(&sorted, &keys, &measures, half)?;
        compare(&sorted.merge(&other)?, &keys, &measures, rows)?;
    }
    Ok(())
}

pub fn whole(trial: &mut Trial) -> Outcome {
    for data_type in &TYPES {
        for (spread, nulls) in [(Spread::Narrow, false), (Spread::Wide, true)] {
            let sample = trial.sample(data_type, spread, 200, nulls)?;
            for function in functions_of(data_type) {
                let expected = model::aggregate(function, data_type, sample.values.iter()).map(|value| vec![value]);
                expect(format_args!("{function:?} of {data_type}"), sample.column.reduce(function), expected)?;
            }
        }
    }
    // Only the total must fit, whatever the order.
    let (max, min) = (ModelValue::Integer(i64::MAX.into()), ModelValue::Integer(i64::MIN.into()));
    let cancelling = trial.upload(&Int64, vec![max.clone(), max, min.clone(), min])?;
    expect("a sum that passes its limits", cancelling.column.reduce(Sum), Some(vec![ModelValue::Integer(-2)]))?;
    expect("a sum of nothing", cancelling.column.slice(0, 0)?.reduce(Sum), Some(vec![ModelValue::Null]))
}

pub fn segmented(trial: &mut Trial) -> Outcome {
    let rows = trial.rows;
    type Length = fn(&mut fastrand::Rng, usize) -> usize;
    let lengths: [(_, Length); 5] = [
        ("tiny", |random, _| random.usize(..3)),
        ("short", |random, _| random.usize(..40)),
        ("medium", |random, _| random.usize(..400)),
        ("huge", |random, rows| random.usize(..rows)),
        ("skewed", |random, rows| if random.usize(..rows / 4) == 0 { rows / 3 } else { random.usize(..4) / 3 }),
    ];
    for (shape, length) in lengths {
        let mut offsets = vec![trial.random.u32(..5)];
        while let Some(&last) = offsets.last().filter(|&&last| (last as usize) < rows - 3) {
            offsets.push((last as usize + length(&mut trial.random, rows)).min(rows - 3) as u32);
        }
        let segments = Segments::new(&trial.device, &offsets)?;
        for (data_type, spread, nulls) in [(Float32, Spread::Narrow, false), (MONEY, Spread::Wide, true)] {
            let sample = trial.sample(&data_type, spread, 200, nulls)?;
            for function in [Count, Sum, Min] {
                let reduce = |&[from, to]: &[u32; 2]| {
                    model::aggregate(function, &data_type, sample.values[from as usize..to as usize].iter())
                };
                let (found, expected) =
                    (sample.column.reduce_segments(function, &segments), offsets.array_windows().map(reduce));
                expect(format_args!("{function:?} of {shape} segments of {data_type}"), found, expected.collect())?;
            }
        }
    }
    Ok(())
}

pub fn by_key(trial: &mut Trial) -> Outcome {
    for (key_type, rows) in [(Float64, trial.rows), (Utf8View, trial.rows), (Int32, 1), (Int32, 0)] {
        let pool = trial.pool(&key_type, Spread::Wide, 9);
        let heads = trial.draw(&pool, rows, true);
        let keys = heads.into_iter().flat_map(|key| vec![key; trial.random.usize(1..4).pow(3)]).take(rows).collect();
        let values = trial.pool(&Int64, Spread::Narrow, 100);
        let values = trial.draw(&values, rows, true);
        let (mut keys, mut values) = (trial.upload(&key_type, keys)?, trial.upload(&Int64, values)?);

        let mut rest = values.values.iter();
        let runs = || keys.values.chunk_by(ModelValue::eq);
        let sums: Option<Vec<_>> =
            runs().map(|run| model::aggregate(Sum, &Int64, rest.by_ref().take(run.len()))).collect();
        let run_keys: Vec<_> = runs().map(|run| run[0].clone()).collect();

        let (found_keys, found) = values.column.reduce_by_key(Sum, std::slice::from_ref(&keys.column))?;
        same("the keys of runs", &read(&found_keys[0])?, &run_keys)?;
        expect("a sum by key", Ok(found), sums.clone())?;

        let refused = values.column.clone().reduce_by_key_in_place(Sum, &mut keys.column);
        ensure(matches!(refused, Err(Error::Invalid(_))), "a shared column is not reduced in place")?;
        values.column.reduce_by_key_in_place(Sum, &mut keys.column)?;
        same("the keys of runs, in place", &read(&keys.column)?, &run_keys)?;
        expect("a sum by key, in place", Ok(values.column), sums)?;
    }
    Ok(())
}
