//! Checks of wide decimals, and of the functions of text, dates and floats.

use arrow::compute;
use arrow::datatypes::DataType::*;
use querna_cuda::{DatePart, Operator};

use super::columns::strict;
use super::{MONEY, WIDE};
use crate::model::{self, ModelValue};
use crate::trial::{Sample, Spread, expect, read, same};
use crate::{Outcome, Trial};

/// Decimals of either sign, with any number of bits up to `bits`.
fn decimals(trial: &mut Trial, rows: usize, bits: u32) -> Outcome<Sample> {
    let random = &mut trial.random;
    let pool: Vec<_> = (0..rows).map(|_| ModelValue::Integer(random.i128(..) >> random.u32(127 - bits..127))).collect();
    let values = trial.draw(&pool, rows, true);
    trial.upload(&WIDE, values)
}

pub fn wide_decimals(trial: &mut Trial) -> Outcome {
    type Exact = fn(i128, i128) -> Option<i128>;
    let operations: [(_, Exact, _); 3] = [
        (Operator::Add, i128::checked_add, WIDE),
        (Operator::Subtract, i128::checked_sub, WIDE),
        (Operator::Multiply, i128::checked_mul, Decimal128(38, 8)),
    ];
    // One overflow fails a whole column, so large values are tried one at a time.
    let mut pairs = vec![(decimals(trial, trial.rows, 90)?, decimals(trial, trial.rows, 30)?)];
    for _ in 0..20 {
        pairs.push((decimals(trial, 1, 126)?, decimals(trial, 1, 126)?));
    }
    let greatest = trial.upload(&WIDE, vec![ModelValue::Integer(model::range(&WIDE).1)])?;
    pairs.push((greatest.clone(), greatest));
    for (left, right) in &pairs {
        for (operator, exact, result) in &operations {
            let calculate = |a: &ModelValue, b: &ModelValue| model::checked(result, exact(a.integer()?, b.integer()?)?);
            let found = left.column.arithmetic(*operator, &right.column, result);
            expect(format_args!("{operator:?} of {WIDE}"), found, strict(&left.values, &right.values, calculate))?;
        }
        let narrowed = strict(&left.values, &left.values, |a, _| model::checked(&Int64, a.integer()?));
        expect("digits in 64 bits", left.column.with_digits_as(&MONEY), narrowed)?;
    }

    let (money, wide) = (trial.sample(&MONEY, Spread::Wide, 500, true)?, decimals(trial, trial.rows, 126)?);
    let widened = strict(&money.values, &money.values, |a, _| model::checked(&WIDE, a.integer()? * 100));
    expect("a cast to a wide decimal", money.column.cast(&WIDE), widened)?;
    for (sample, scale) in [(&money, 2), (&wide, 4)] {
        let nearest =
            |a: &ModelValue, _: &_| Some(ModelValue::float(format!("{}e-{scale}", a.integer()?).parse().ok()?));
        let expected = strict(&sample.values, &sample.values, nearest).unwrap_or_default();
        same("the nearest doubles", &read(&sample.column.cast(&Float64)?)?, &expected)?;
    }
    let flags = trial.sample(&Boolean, Spread::Wide, 2, true)?;
    let other = &pairs[0].0;
    let chosen =
        |row: usize| if flags.values[row] == ModelValue::flag(true) { &wide } else { other }.values[row].clone();
    expect("a choice", flags.column.choose(&wide.column, &other.column), Some((0..trial.rows).map(chosen).collect()))
}

fn texts(trial: &mut Trial, alphabet: &[char], longest: usize) -> Outcome<Sample> {
    let random = &mut trial.random;
    let mut text =
        || (0..random.usize(..=longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect::<String>();
    let pool: Vec<_> = (0..trial.rows).map(|_| ModelValue::Text(text().into())).collect();
    let values = trial.draw(&pool, trial.rows, true);
    trial.upload(&Utf8View, values)
}

fn characters(value: &ModelValue) -> Vec<char> {
    if let ModelValue::Text(text) = value { text.chars().collect() } else { Vec::new() }
}

fn fits(text: &[char], pattern: &[char]) -> bool {
    match (pattern, text) {
        (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| fits(&text[skipped..], rest)),
        ([token, rest @ ..], [first, later @ ..]) => (*token == '_' || token == first) && fits(later, rest),
        _ => pattern.is_empty() && text.is_empty(),
    }
}

pub fn like(trial: &mut Trial) -> Outcome {
    let (text, pattern) = (texts(trial, &['a', 'é', '€', '%'], 9)?, texts(trial, &['a', 'é', '€', '%', '%', '_'], 6)?);
    let expected =
        strict(&text.values, &pattern.values, |a, b| Some(ModelValue::flag(fits(&characters(a), &characters(b)))));
    expect("LIKE", text.column.like(&pattern.column), expected)
}

pub fn substrings(trial: &mut Trial) -> Outcome {
    let text = texts(trial, &['a', 'b', 'é', '€', '😀'], 20)?;
    let counts: Vec<_> =
        (-22..=22).chain([i64::MIN, i64::MAX]).map(|count| ModelValue::Integer(count.into())).collect();
    let [starts, lengths] = [(); 2].map(|()| trial.draw(&counts, trial.rows, true));
    let part = |row: usize| {
        let (all, start, length) = (characters(&text.values[row]), starts[row].integer()?, lengths[row].integer()?);
        let from = if start < 0 { all.len() as i128 + start } else { start - 1 };
        let kept = from.min(from + length)..from.max(from + length);
        let part: String = (0..).zip(all).filter(|(at, _)| kept.contains(at)).map(|(_, it)| it).collect();
        (text.values[row] != ModelValue::Null).then(|| ModelValue::Text(part.into()))
    };
    let expected = (0..trial.rows).map(|row| part(row).unwrap_or(ModelValue::Null)).collect();
    let (starts, lengths) = (trial.upload(&Int64, starts)?, trial.upload(&Int64, lengths)?);
    expect("a substring", text.column.substring(&starts.column, &lengths.column), Some(expected))
}

pub fn dates_and_roots(trial: &mut Trial) -> Outcome {
    // Arrow has no answer for the infinite dates either.
    let infinite = [i32::MAX, -i32::MAX].map(i128::from);
    let days = (0..trial.rows).map(|_| trial.random.i128(-2_000_000..2_000_000)).chain(-800..800).chain(infinite);
    let days = days.map(ModelValue::Integer).chain([ModelValue::Null]).collect();
    let dates = trial.upload(&Date32, days)?;
    for (part, in_arrow) in [
        (DatePart::Year, compute::DatePart::Year),
        (DatePart::Quarter, compute::DatePart::Quarter),
        (DatePart::Month, compute::DatePart::Month),
        (DatePart::Day, compute::DatePart::Day),
    ] {
        let expected = model::values(&compute::date_part(&dates.array, in_arrow)?);
        expect(format_args!("the {part:?}"), dates.column.date_part(part), Some(expected))?;
    }

    let floats = trial.sample(&Float64, Spread::Wide, 500, true)?;
    let root = |value: &ModelValue| {
        if let ModelValue::Real(it) = value { ModelValue::float(it.0.sqrt()) } else { value.clone() }
    };
    same("square roots", &read(&floats.column.square_root()?)?, &Vec::from_iter(floats.values.iter().map(root)))
}
