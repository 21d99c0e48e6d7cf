//! What a check works with: a device, seeded random columns, and ways to compare.

use std::fmt::{Debug, Display};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use querna_cuda::{Device, DeviceColumn, Error};

use crate::model::{self, ModelValue};

/// A device's error, or a description of a wrong answer.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs some kernels and compares their answers with the CPU's.
pub type KernelCheck = fn(&mut Trial) -> Outcome;

/// One run of a check.
pub struct Trial {
    pub(crate) device: Device,
    pub(crate) rows: usize,
    pub(crate) random: fastrand::Rng,
}

/// One column, three ways.
#[derive(Clone)]
pub(crate) struct Sample {
    pub values: Vec<ModelValue>,
    pub array: ArrayRef,
    pub column: DeviceColumn,
}

/// Where random values lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spread {
    /// Near zero. Floats are small multiples of a quarter, so that their sums are exact in any order.
    Narrow,
    /// All over the type, with its extremes, both zeros, infinities and several NaNs.
    Wide,
}

impl Trial {
    /// A trial on columns of about `rows` rows, which `seed` decides.
    pub fn new(device: &Device, rows: usize, seed: u64) -> Self {
        Self { device: device.clone(), rows, random: fastrand::Rng::with_seed(seed) }
    }

    /// `count` values, mostly different if the type has room.
    pub(crate) fn pool(&mut self, data_type: &DataType, spread: Spread, count: usize) -> Vec<ModelValue> {
        let random = &mut self.random;
        let near_zero = (0..count as i128).map(|index| index - count as i128 / 2);
        match (data_type, spread) {
            (DataType::Utf8View, _) => {
                let stems = if spread == Spread::Wide { &["", "é", "shared prefix, ", "a\0"][..] } else { &["id"] };
                let mut text = |index: usize| {
                    let stem = stems[random.usize(..stems.len())];
                    format!("{stem}{index:0>width$}", width = random.usize(..11))
                };
                (0..count)
                    .map(|index| ModelValue::Text(if index == 1 { "".into() } else { text(index).into() }))
                    .collect()
            }
            (DataType::Float32 | DataType::Float64, _) => {
                let odd_nan = f64::from_bits(0xfff8_0000_8000_0000);
                let special = [-0.0, 0.0, f64::NAN, odd_nan, f64::INFINITY, f64::NEG_INFINITY];
                let special = special.into_iter().filter(|_| spread == Spread::Wide);
                special.chain(near_zero.map(|value| value as f64 / 4.0)).take(count).map(ModelValue::float).collect()
            }
            (_, Spread::Narrow) => {
                let (low, high) = model::range(data_type);
                let fit = |value: i128| ModelValue::Integer((value - low).rem_euclid(high - low + 1) + low);
                near_zero.map(|value| fit(if low == 0 { value.abs() } else { value })).collect()
            }
            (_, Spread::Wide) => {
                let (low, high) = model::range(data_type);
                let special = [high, low, (-1).max(low), 0];
                let rest = std::iter::repeat_with(|| random.i128(low..=high));
                special.into_iter().chain(rest).take(count).map(ModelValue::Integer).collect()
            }
        }
    }

    /// `rows` values drawn from `pool`, a tenth of them NULL if `nulls`.
    pub(crate) fn draw(&mut self, pool: &[ModelValue], rows: usize, nulls: bool) -> Vec<ModelValue> {
        let mut one = || match nulls && self.random.u8(..10) == 0 {
            true => ModelValue::Null,
            false => pool[self.random.usize(..pool.len())].clone(),
        };
        (0..rows).map(|_| one()).collect()
    }

    /// A random column of the trial's length, with about `distinct` values.
    pub(crate) fn sample(&mut self, of: &DataType, spread: Spread, distinct: usize, nulls: bool) -> Outcome<Sample> {
        let pool = self.pool(of, spread, distinct);
        let values = self.draw(&pool, self.rows, nulls);
        self.upload(of, values)
    }

    /// Uploads in uneven chunks, and slices a few rows off the front so that the column starts out of alignment.
    pub(crate) fn upload(&mut self, data_type: &DataType, values: Vec<ModelValue>) -> Outcome<Sample> {
        let skipped = self.random.usize(..4).min(values.len());
        let padded = model::array(data_type, &[&values[..skipped], &values].concat());
        let cut = self.random.usize(..=padded.len());
        let chunks = [padded.slice(0, cut), padded.slice(cut, 0), padded.slice(cut, padded.len() - cut)];
        let column = self.device.upload(&chunks)?.slice(skipped, values.len())?;
        Ok(Sample { array: padded.slice(skipped, values.len()), values, column })
    }
}

pub(crate) fn read(column: &DeviceColumn) -> Outcome<Vec<ModelValue>> {
    let array = column.download()?;
    array.to_data().validate_full()?;
    Ok(model::values(&array))
}

/// Turns columns into rows.
pub(crate) fn transpose(columns: &[&[ModelValue]], rows: usize) -> Vec<Vec<ModelValue>> {
    (0..rows).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect()
}

pub(crate) fn ensure(holds: bool, what: impl Display) -> Outcome {
    if holds { Ok(()) } else { Err(format!("wrong answer: {what}").into()) }
}

pub(crate) fn same<T: PartialEq + Debug>(what: impl Display, found: &[T], expected: &[T]) -> Outcome {
    same_by(what, found, expected, T::eq)
}

pub(crate) fn same_by<T: Debug>(what: impl Display, found: &[T], expected: &[T], eq: fn(&T, &T) -> bool) -> Outcome {
    ensure(found.len() == expected.len(), format_args!("{what} has {} rows, not {}", found.len(), expected.len()))?;
    match found.iter().zip(expected).position(|(found, expected)| !eq(found, expected)) {
        Some(row) => ensure(false, format_args!("{what} has {:?} in row {row}, not {:?}", found[row], expected[row])),
        None => Ok(()),
    }
}

/// Compares with the values expected, or with `None` for an overflow.
pub(crate) fn expect(
    what: impl Display,
    found: Result<DeviceColumn, Error>,
    expected: Option<Vec<ModelValue>>,
) -> Outcome {
    match (found, expected) {
        (Err(Error::Overflow(_)), None) => Ok(()),
        (Err(error), _) => Err(error.into()),
        (Ok(_), None) => ensure(false, format_args!("{what} should overflow")),
        (Ok(found), Some(expected)) => same_by(what, &read(&found)?, &expected, ModelValue::is_close),
    }
}
