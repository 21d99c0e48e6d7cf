//! Checks of transfers, filters and row-by-row kernels.

use std::cmp::Ordering;

use arrow::array::Datum;
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use querna_cuda::{DeviceColumn, DeviceComparison, Operator};

use super::{MONEY, TYPES, WIDE};
use crate::model::{self, ModelValue};
use crate::trial::{Spread, ensure, expect, read, same};
use crate::{Outcome, Trial};

pub fn transfers(trial: &mut Trial) -> Outcome {
    for data_type in &TYPES {
        let first = trial.sample(data_type, Spread::Wide, 500, true)?;
        let second = trial.sample(data_type, Spread::Wide, 500, false)?;
        ensure(*first.column.download()? == *first.array, format_args!("a round trip of {data_type}"))?;
        let parts = [first.column.clone(), second.column, first.column.copy()?];
        let whole = [&first.values[..], &second.values, &first.values].concat();
        same(format_args!("concatenated {data_type}"), &read(&DeviceColumn::concat(&parts)?)?, &whole)?;
    }
    let text = trial.sample(&Utf8View, Spread::Wide, 50, true)?;
    let plain = cast(&text.array, &Utf8)?;
    let coded = cast(&plain, &Dictionary(Box::new(Int32), Box::new(Utf8)))?;
    same("other layouts of text", &read(&trial.device.upload(&[plain, coded])?)?, &[&text.values[..]; 2].concat())
}

pub fn filters(trial: &mut Trial) -> Outcome {
    let flags = trial.sample(&Boolean, Spread::Wide, 2, true)?;
    let rows = flags.column.true_rows()?;
    for data_type in [Boolean, Int16, Float32, Int64, Utf8View] {
        let sample = trial.sample(&data_type, Spread::Wide, 500, true)?;
        let kept = sample.values.iter().zip(&flags.values).filter(|(_, flag)| **flag == ModelValue::flag(true));
        expect("a filter", sample.column.gather(&rows), Some(kept.map(|(value, _)| value.clone()).collect()))?;
        let repeated = sample.column.slice(0, 1)?.broadcast(trial.rows);
        expect("a broadcast", repeated, Some(vec![sample.values[0].clone(); trial.rows]))?;
    }
    for (flag, rows) in [(true, trial.rows), (false, trial.rows), (true, 0)] {
        let kept = trial.upload(&Boolean, vec![ModelValue::flag(flag); rows])?.column.true_rows()?;
        let expected = (0..rows as i128).filter(|_| flag).map(ModelValue::Integer).collect();
        expect("a filter that keeps all or nothing", kept.to_column(), Some(expected))?;
    }
    Ok(())
}

/// Applies `function` to each pair, where NULL gives NULL. `None` anywhere is an overflow.
pub(super) fn strict(
    left: &[ModelValue],
    right: &[ModelValue],
    function: impl Fn(&ModelValue, &ModelValue) -> Option<ModelValue>,
) -> Option<Vec<ModelValue>> {
    let one = |(a, b): (&ModelValue, &ModelValue)| {
        if *a == ModelValue::Null || *b == ModelValue::Null { Some(ModelValue::Null) } else { function(a, b) }
    };
    left.iter().zip(right.iter().cycle()).map(one).collect()
}

pub fn comparisons(trial: &mut Trial) -> Outcome {
    type Holds = fn(Ordering) -> bool;
    let all: [(_, Holds); 6] = [
        (DeviceComparison::Less, Ordering::is_lt),
        (DeviceComparison::Equal, Ordering::is_eq),
        (DeviceComparison::LessOrEqual, Ordering::is_le),
        (DeviceComparison::Greater, Ordering::is_gt),
        (DeviceComparison::NotEqual, Ordering::is_ne),
        (DeviceComparison::GreaterOrEqual, Ordering::is_ge),
    ];
    for data_type in [Boolean, Int8, Int64, UInt32, UInt64, Float32, Float64, Utf8View, WIDE] {
        let pool = trial.pool(&data_type, Spread::Wide, 12);
        for (comparison, holds) in all {
            let right_rows = if trial.random.u8(..4) == 0 { 1 } else { trial.rows };
            let (left, right) = (trial.draw(&pool, trial.rows, true), trial.draw(&pool, right_rows, true));
            let (left, right) = (trial.upload(&data_type, left)?, trial.upload(&data_type, right)?);
            let expected = strict(&left.values, &right.values, |a, b| Some(ModelValue::flag(holds(a.cmp(b)))));
            expect(
                format_args!("{comparison:?} of {data_type}"),
                left.column.compare(comparison, &right.column),
                expected,
            )?;
        }
    }
    Ok(())
}

fn calculate(operator: Operator, a: &ModelValue, b: &ModelValue, result: &DataType) -> Option<ModelValue> {
    macro_rules! apply {
        ($a:expr, $b:expr) => {
            match operator {
                Operator::Add => $a + $b,
                Operator::Subtract => $a - $b,
                Operator::Multiply => $a * $b,
                Operator::Divide => $a / $b,
            }
        };
    }
    match (a, b) {
        (ModelValue::Real(a), ModelValue::Real(b)) if result == &Float32 => {
            Some(ModelValue::float(apply!(a.0 as f32, b.0 as f32).into()))
        }
        (ModelValue::Real(a), ModelValue::Real(b)) => Some(ModelValue::float(apply!(a.0, b.0))),
        _ => model::checked(result, apply!(a.integer()?, b.integer()?)),
    }
}

pub fn arithmetic(trial: &mut Trial) -> Outcome {
    for data_type in [Int8, Int32, Int64, UInt32, MONEY, Float32, Float64] {
        let narrow = trial.sample(&data_type, Spread::Narrow, 20, true)?;
        let other = trial.sample(&data_type, Spread::Narrow, 20, false)?;
        let wide = trial.sample(&data_type, Spread::Wide, 20, true)?;
        for operator in [Operator::Add, Operator::Subtract, Operator::Multiply, Operator::Divide] {
            let result =
                if data_type == MONEY && operator == Operator::Multiply { Decimal64(18, 4) } else { data_type.clone() };
            if operator == Operator::Divide && !data_type.is_floating() {
                continue;
            }
            for right in [&other, &wide] {
                let expected = strict(&narrow.values, &right.values, |a, b| calculate(operator, a, b, &result));
                let found = narrow.column.arithmetic(operator, &right.column, &result);
                expect(format_args!("{operator:?} of {data_type}"), found, expected)?;
            }
        }
    }
    // One overflow fails a whole column, so the edges are tried one at a time.
    let (min, max) = (i128::from(i64::MIN), i128::from(i64::MAX));
    for (a, b) in
        [(max, 1), (max, 0), (min, -1), (min, 1), (-1, min), (0, min), (1 << 32, 1 << 31), (-1 << 32, 1 << 31)]
    {
        let [left, right] = [a, b].map(|value| trial.upload(&Int64, vec![ModelValue::Integer(value)]));
        let (left, right) = (left?, right?);
        for operator in [Operator::Add, Operator::Subtract, Operator::Multiply] {
            let expected = strict(&left.values, &right.values, |a, b| calculate(operator, a, b, &Int64));
            expect(
                format_args!("{operator:?} of {a} and {b}"),
                left.column.arithmetic(operator, &right.column, &Int64),
                expected,
            )?;
        }
    }
    Ok(())
}

pub fn casts(trial: &mut Trial) -> Outcome {
    let pairs = [
        (Boolean, Int32),
        (Int8, Int64),
        (Int64, Int16),
        (Int32, UInt32),
        (Int64, MONEY),
        (MONEY, Decimal64(18, 5)),
        (Int64, Float32),
        (Int64, Float64),
        (MONEY, Float64),
        (Float32, Float64),
    ];
    for (from, to) in pairs {
        for spread in [Spread::Narrow, Spread::Wide] {
            let sample = trial.sample(&from, spread, 100, true)?;
            let convert = |value: &ModelValue| match (value.integer(), &to) {
                (None, _) => Some(value.clone()),
                (Some(value), Float32) => Some(ModelValue::float((value as f64 as f32).into())),
                (Some(value), Float64) => Some(ModelValue::float(value as f64 / model::unit(&from) as f64)),
                (Some(value), _) => model::checked(&to, value * model::unit(&to) / model::unit(&from)),
            };
            expect(
                format_args!("{from} as {to}"),
                sample.column.cast(&to),
                sample.values.iter().map(convert).collect(),
            )?;
        }
    }
    Ok(())
}

pub fn logic(trial: &mut Trial) -> Outcome {
    let (a, b) = (trial.sample(&Boolean, Spread::Wide, 2, true)?, trial.sample(&Boolean, Spread::Wide, 2, true)?);
    let [no, unknown, yes] = [ModelValue::flag(false), ModelValue::Null, ModelValue::flag(true)];
    // AND is the lesser and OR the greater, with NULL between false and true.
    let truth = |value: &&ModelValue| [&no, &unknown, &yes].iter().position(|it| it == value);
    let pairs = || a.values.iter().zip(&b.values);
    let lesser = pairs().map(|(a, b)| std::cmp::min_by_key(a, b, truth).clone());
    expect("AND", a.column.and(&b.column), Some(lesser.collect()))?;
    let greater = pairs().map(|(a, b)| std::cmp::max_by_key(a, b, truth).clone());
    expect("OR", a.column.or(&b.column), Some(greater.collect()))?;
    expect("NOT", a.column.not(), strict(&a.values, &a.values, |a, _| Some(ModelValue::flag(*a == no))))?;
    expect(
        "IS NOT NULL",
        a.column.is_valid(),
        Some(a.values.iter().map(|a| ModelValue::flag(*a != unknown)).collect()),
    )?;

    let (then, otherwise) =
        (trial.sample(&Float32, Spread::Wide, 50, true)?, trial.sample(&Float32, Spread::Wide, 50, true)?);
    let chosen = (0..trial.rows).map(|row| if a.values[row] == yes { &then } else { &otherwise }.values[row].clone());
    expect("a choice", a.column.choose(&then.column, &otherwise.column), Some(chosen.collect()))
}

/// The CPU kernels are themselves checked against Spark and the reference implementation.
pub fn hashes(trial: &mut Trial) -> Outcome {
    let samples = TYPES.iter().map(|data_type| trial.sample(data_type, Spread::Wide, 500, true));
    let mut samples = samples.collect::<Outcome<Vec<_>>>()?;
    for sample in &samples {
        let seed = trial.random.u32(..);
        let expected = querna_kernels::hash::murmur3(&sample.array, seed)?;
        let found = sample.column.murmur3(seed)?.download()?;
        ensure(*found == expected, format_args!("Murmur3 of {}", sample.array.data_type()))?;
    }
    samples.retain(|sample| sample.array.data_type() != &UInt64);
    let arrays: Vec<&dyn Datum> = samples.iter().map(|sample| &sample.array as &dyn Datum).collect();
    let columns: Vec<_> = samples.iter().map(|sample| sample.column.clone()).collect();
    ensure(
        *DeviceColumn::spark_hash(&columns)?.download()? == querna_kernels::hash::spark_hash(&arrays)?,
        "Spark's hash",
    )
}
