//! One array to be written: how a column's values are stored, and the chunks that they make.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewArray};
use arrow::buffer::Buffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, TimeUnit};
use arrow::error::ArrowError;
use querna_expr::Scalar;
use querna_expr::types::sql_name;
use querna_kernels::fill::{is_fill, is_nan};
use querna_source::{Cause, Failure};

use super::placement::{Run, Tiling};
use crate::values;

/// How a column is stored.
#[derive(Clone)]
pub(super) struct Encoding {
    pub name: String,
    /// An integer, a float, or text. Booleans are bytes.
    pub stored: DataType,
    pub is_boolean: bool,
    /// One value of the stored type.
    pub fill: ArrayRef,
    pub attributes: Vec<(&'static str, String)>,
}

pub(super) struct Layer {
    pub encoding: Encoding,
    pub dimensions: Vec<String>,
    pub tiling: Tiling,
    /// In bytes. It is known only for a format that needs it.
    pub longest_text: usize,
}

/// A chunk's cells in C order.
pub(super) enum Cells<'a> {
    /// Numbers in the host's byte order.
    Bytes(Vec<u8>),
    Texts(Vec<&'a str>),
}

impl Encoding {
    pub fn new(name: &str, data_type: &DataType, fill: Option<&Scalar>) -> Result<Self, Failure> {
        let invalid = |cause: String| Failure::invalid(format!("the column '{name}' cannot be an array: {cause}"));
        if matches!(name, "" | "." | ".." | "zarr.json") || name.starts_with("__") || name.contains(['/', '\\', '\0']) {
            return Err(invalid("its name is not valid as a path; rename it with AS".into()));
        }
        let unit = match data_type {
            DataType::Date32 => Some("days"),
            DataType::Timestamp(TimeUnit::Second, _) => Some("seconds"),
            DataType::Timestamp(TimeUnit::Millisecond, _) => Some("milliseconds"),
            DataType::Timestamp(TimeUnit::Microsecond, _) => Some("microseconds"),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => Some("nanoseconds"),
            _ => None,
        };
        let (stored, default): (_, ArrayRef) = match data_type {
            // xarray reads the least integer as "not a time".
            _ if unit.is_some() => (DataType::Int64, Arc::new(Int64Array::from(vec![i64::MIN]))),
            DataType::Boolean => (DataType::Int8, Scalar::from(0).array().clone()),
            DataType::Utf8View => (DataType::Utf8View, Arc::new(StringViewArray::from(vec![""]))),
            integer if integer.is_integer() => (integer.clone(), Scalar::from(0).array().clone()),
            DataType::Float32 => (DataType::Float32, Scalar::from(f64::NAN).array().clone()),
            number if number.is_numeric() => (DataType::Float64, Scalar::from(f64::NAN).array().clone()),
            other => return Err(invalid(format!("{} is not a number, boolean, time or text", sql_name(other)))),
        };
        // A number is no fill for text, nor anything for a time.
        let given = fill.filter(|fill| {
            unit.is_none() && !fill.is_null() && (stored != DataType::Utf8View || fill.as_str().is_some())
        });
        let given = given.map_or(&default, Scalar::array);
        let is_boolean = *data_type == DataType::Boolean;
        let misfit = || {
            invalid(format!(
                "the fill value {} does not fit {}",
                values::text(given).unwrap_or_default(),
                sql_name(data_type)
            ))
        };
        let fill = exactly(given, &stored)
            .filter(|fill| !is_boolean || matches!(Scalar::at(fill, 0).stored_integer(), Some(0 | 1)));
        let time = |unit| [("units", format!("{unit} since 1970-01-01")), ("calendar", "proleptic_gregorian".into())];
        let attributes = unit.into_iter().flat_map(time).collect();
        Ok(Self { name: name.to_owned(), fill: fill.ok_or_else(misfit)?, stored, is_boolean, attributes })
    }

    pub fn store(&self, values: &dyn Array) -> Result<ArrayRef, ArrowError> {
        cast(values, &self.stored)
    }

    /// The bytes of the fill value, unless it is text.
    pub fn fill_bytes(&self) -> Option<Vec<u8>> {
        self.stored.primitive_width().map(|width| bytes(&self.fill, width).to_vec())
    }
}

/// Casts to any float, and to an integer type that holds the same number.
fn exactly(value: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let converted = cast_with_options(value, to, &CastOptions { safe: false, ..CastOptions::default() }).ok()?;
    let is_exact = || cast(&converted, value.data_type()).is_ok_and(|back| &back == value);
    (!to.is_integer() || is_exact()).then_some(converted)
}

fn bytes(array: &dyn Array, width: usize) -> Buffer {
    let data = array.to_data();
    data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width)
}

/// In bytes, and zero for what is not text.
pub(super) fn longest_text(values: &ArrayRef) -> usize {
    values.as_string_view_opt().and_then(|texts| texts.iter().flatten().map(str::len).max()).unwrap_or(0)
}

impl Layer {
    pub fn is_coordinate(&self) -> bool {
        self.dimensions == [self.encoding.name.as_str()]
    }

    /// The chunk that these runs make of values in the stored type, unless it holds only fill.
    pub fn chunk<'a>(&'a self, batches: &'a [ArrayRef], runs: &[Run]) -> Result<Option<Cells<'a>>, Cause> {
        let cells = usize::try_from(self.tiling.chunk_shape.iter().product::<u64>())?;
        let Some(fill) = self.encoding.fill_bytes() else {
            let fill = self.encoding.fill.as_string_view().value(0);
            let mut texts = vec![fill; cells];
            for run in runs {
                let values = batches[run.batch as usize].as_string_view();
                for (text, row) in texts[run.offset as usize..][..run.len as usize].iter_mut().zip(run.row as usize..) {
                    *text = if values.is_valid(row) { values.value(row) } else { fill };
                }
            }
            return Ok(texts.iter().any(|text| *text != fill).then_some(Cells::Texts(texts)));
        };
        let width = fill.len();
        let mut chunk = fill.repeat(cells);
        for runs in runs.chunk_by(|a, b| a.batch == b.batch) {
            let values = &batches[runs[0].batch as usize];
            let source = bytes(values, width);
            for run in runs {
                let (row, len) = (run.row as usize, run.len as usize);
                let target = &mut chunk[run.offset as usize * width..][..len * width];
                target.copy_from_slice(&source[row * width..][..len * width]);
                if let Some(nulls) = values.nulls() {
                    (0..len)
                        .filter(|at| nulls.is_null(row + at))
                        .for_each(|at| target[at * width..][..width].copy_from_slice(&fill));
                }
            }
        }
        let is_nan_fill = self.encoding.stored.is_floating() && is_nan(&fill, width);
        let is_empty = if is_nan_fill { is_nan(&chunk, width) } else { is_fill(&chunk, &fill) };
        Ok((!is_empty).then_some(Cells::Bytes(chunk)))
    }
}
