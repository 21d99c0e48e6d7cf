//! Which stored values mean NULL.

use std::sync::Arc;

use arrow::array::{Array as _, ArrayRef, Decimal128Array, Float64Array, Scalar, StringViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::neq;
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_expr::missing::{all_but, not_nan};
use querna_expr::types::storage;
use querna_expr::with_integer_storage;

use super::packing::Packing;
use super::{is_dimension_coordinate, reinterpreted};
use crate::error::Fault;
use crate::model::{Array, Attribute, Number};
use crate::values;

/// What NetCDF writes to the cells of a variable that has no `_FillValue`.
pub(crate) fn default_fill(stored: &DataType) -> Option<Number> {
    Some(Number::Integer(match stored {
        DataType::Float32 | DataType::Float64 => return Some(Number::Float(9.969_209_968_386_869e36)),
        DataType::Int8 => -127,
        DataType::Int16 => -32_767,
        DataType::Int32 => -2_147_483_647,
        DataType::Int64 => -9_223_372_036_854_775_806,
        DataType::UInt8 => 255,
        DataType::UInt16 => 65_535,
        DataType::UInt32 => 4_294_967_295,
        DataType::UInt64 => 18_446_744_073_709_551_614,
        _ => return None,
    }))
}

/// Single values that stand for NULL.
#[derive(Clone, Debug)]
pub(super) struct Mask {
    nan: bool,
    /// Each an array of one, of the stored type.
    markers: Vec<ArrayRef>,
}

impl Mask {
    pub fn new(nan: bool) -> Self {
        Self { nan, markers: Vec::new() }
    }

    /// Takes in what an array declares, whose integers are `meant` as this type. Gives a warning if one is due.
    pub fn add_markers(
        &mut self,
        array: &Array,
        meant: &DataType,
        fill_as_null: Option<bool>,
    ) -> Result<Option<String>, Fault> {
        let stored = array.element.data_type();
        let [fill_value, missing_value] = ["_FillValue", "missing_value"].map(|name| array.attributes.get(name));
        // Bytes have too few values to spare one.
        let has_default = array.is_netcdf && fill_value.is_none() && stored.primitive_width() > Some(1);
        let mut numbers = Vec::new();
        for attribute in fill_value.into_iter().chain(missing_value) {
            match stored {
                DataType::Utf8View => self.markers.push(Arc::new(StringViewArray::from(vec![attribute.text.as_str()]))),
                _ => numbers.extend(numbers_in(attribute)),
            }
        }
        numbers.extend(default_fill(&stored).filter(|_| has_default));

        // Every index of a dimension has its coordinate, so there the storage's fill is a value like any other.
        let is_coordinate = is_dimension_coordinate(array);
        let is_asked = fill_as_null == Some(true) && !is_coordinate;
        let mut warning = None;
        if is_asked || array.fill_is_missing && fill_as_null != Some(false) && stored != DataType::Boolean {
            let mut fill = values::numbers(&array.fill);
            if fill.is_empty() && !stored.is_nested() && !stored.is_null() {
                self.markers.push(array.fill.clone());
            } else if !is_asked && fill.first().is_some_and(|fill| fill.as_f64() == 0.0) {
                if is_coordinate {
                    fill.clear();
                } else {
                    warning = Some(format!(
                        "every 0 in '{}' is NULL, because xarray takes the fill value of a Zarr v2 array to mean \
                         missing; fill_as_null => false keeps the zeros",
                        array.name
                    ));
                }
            }
            numbers.extend(fill);
        }
        for number in numbers {
            // Under `_Unsigned`, files give a byte's marker as -1 or as 255.
            let marker = match in_type(number, &stored)? {
                None => in_type(number, meant)?.map(|value| reinterpreted(&value, &stored)).transpose()?,
                marker => marker,
            };
            self.markers.extend(marker.filter(|marker| !self.markers.contains(marker)));
        }
        Ok(warning)
    }

    /// Takes NaN for a value like any other.
    pub fn keep_nan(&mut self) {
        self.nan = false;
    }

    pub fn first_marker(&self) -> Option<&ArrayRef> {
        self.markers.first()
    }

    /// Which cells are present, or `None` if all are.
    pub fn present(&self, stored: &ArrayRef) -> Result<Option<NullBuffer>, Fault> {
        let mut nulls = if self.nan { not_nan(stored).map(NullBuffer::new) } else { None };
        for marker in &self.markers {
            let present = match stored.data_type().is_numeric() {
                true => not_equal(stored, marker),
                false => Some(neq(stored, &Scalar::new(marker))?.into_parts().0),
            };
            nulls = NullBuffer::union(nulls.as_ref(), present.map(NullBuffer::new).as_ref());
        }
        Ok(nulls)
    }
}

/// `valid_range`, or `valid_min` and `valid_max`.
#[derive(Clone, Debug)]
pub(super) struct ValidRange {
    least: Number,
    greatest: Number,
    /// Whether it bounds the values after unpacking.
    pub is_unpacked: bool,
}

impl ValidRange {
    pub fn of(array: &Array, meant: &DataType, packing: Option<&Packing>) -> Option<Self> {
        let given = |name| array.attributes.get(name).map(numbers_in).unwrap_or_default();
        let bounds = match given("valid_range")[..] {
            [least, greatest] => [Some(least), Some(greatest)],
            _ => ["valid_min", "valid_max"].map(|name| given(name).first().copied()),
        };
        let bounds = bounds.map(|bound| bound.filter(|bound| !bound.as_f64().is_nan()));
        if bounds == [None, None] {
            return None;
        }
        // CF gives the range as it is packed. Older conventions give it unpacked, and so as floats.
        let has_floats = bounds.iter().flatten().any(|bound| matches!(bound, Number::Float(_)));
        let unpacked = packing.filter(|_| has_floats && meant.is_integer());
        let bits = 8 * meant.primitive_width()?;
        let is_reinterpreted = *meant != array.element.data_type();
        let as_meant = |bound, outward: f64| match (bound, unpacked) {
            // Packing rounds a value that lies on the bound by up to half a step.
            (Some(bound), Some(packing)) => Number::Float(Number::as_f64(bound) + outward * packing.scale.abs() / 2.0),
            (Some(Number::Integer(value @ ..0)), _) if is_reinterpreted && meant.is_unsigned_integer() => {
                Number::Integer(value + (1 << bits))
            }
            (Some(bound), _) => bound,
            (None, _) => Number::Float(outward * f64::INFINITY),
        };
        let (least, greatest) = (as_meant(bounds[0], -1.0), as_meant(bounds[1], 1.0));
        // A range that holds no value is a mistake in the file, and says nothing of its values.
        (least.as_f64() <= greatest.as_f64()).then_some(Self { least, greatest, is_unpacked: unpacked.is_some() })
    }

    /// Which cells are not outside it, or `None` if none is.
    pub fn within(&self, cells: &ArrayRef) -> Option<NullBuffer> {
        not_outside(cells, self.least, self.greatest).map(NullBuffer::new)
    }
}

/// Classic NetCDF has only signed bytes. Before `_Unsigned`, a valid range such as 0 to 255 said that they were not.
pub(super) fn has_range_of_unsigned_bytes(array: &Array) -> bool {
    // The range of packed values may be that of the unpacked ones.
    let is_packed = || ["scale_factor", "add_offset"].iter().any(|name| array.attributes.get(name).is_some());
    let is_unsigned =
        |range: ValidRange| matches!((range.least, range.greatest), (Number::Integer(0..), Number::Integer(128..=255)));
    array.is_netcdf
        && array.element.data_type() == DataType::Int8
        && !is_packed()
        && ValidRange::of(array, &DataType::Int8, None).is_some_and(is_unsigned)
}

/// An attribute's numbers, also if they are written as text, such as `-999.` or `0.f, 1.e20f`.
fn numbers_in(attribute: &Attribute) -> Vec<Number> {
    if !attribute.numbers.is_empty() {
        return attribute.numbers.clone();
    }
    let number = |word: &str| {
        let float = || word.parse().or_else(|_| word.trim_end_matches(['f', 'F']).parse()).map(Number::Float);
        word.parse().map(Number::Integer).or_else(|_| float()).ok()
    };
    let words = attribute.text.split([',', ' ', '[', ']']).filter(|word| !word.is_empty());
    words.map(number).collect::<Option<_>>().unwrap_or_default()
}

/// The value of a type that equals `number`, or for floats is nearest to it.
fn in_type(number: Number, data_type: &DataType) -> Result<Option<ArrayRef>, Fault> {
    let wide: ArrayRef = match (number.as_f64(), number.as_integer()) {
        (value, _) if value.is_nan() => return Ok(None),
        (value, _) if data_type.is_floating() => Arc::new(Float64Array::from(vec![value])),
        (_, Some(value)) if data_type.is_integer() => {
            Arc::new(Decimal128Array::from(vec![value]).with_precision_and_scale(38, 0)?)
        }
        _ => return Ok(None),
    };
    Ok(Some(cast(&wide, data_type)?).filter(|narrow| narrow.is_valid(0)))
}

fn not_equal(cells: &ArrayRef, marker: &ArrayRef) -> Option<BooleanBuffer> {
    fn test<T: ArrowNativeType>(cells: &ArrayRef, marker: &ArrayRef) -> Option<BooleanBuffer> {
        let marker = storage::<T>(marker)[0];
        all_but(cells, move |value: T| value == marker)
    }
    with_integer_storage!(cells.data_type(), T => test::<T>(cells, marker), _ => match cells.data_type() {
        DataType::Float32 => test::<f32>(cells, marker),
        _ => test::<f64>(cells, marker),
    })
}

fn not_outside(cells: &ArrayRef, least: Number, greatest: Number) -> Option<BooleanBuffer> {
    fn test<T: ArrowNativeType>(cells: &ArrayRef, least: T, greatest: T) -> Option<BooleanBuffer> {
        all_but(cells, move |value: T| (value < least) | (value > greatest))
    }
    fn test_integers<T>(cells: &ArrayRef, bounds: [i128; 2], limits: [T; 2]) -> Option<BooleanBuffer>
    where
        T: ArrowNativeType + TryFrom<i128>,
    {
        let [least, greatest] = bounds.map(|bound| T::try_from(bound).unwrap_or(limits[usize::from(bound > 0)]));
        test(cells, least, greatest)
    }
    let whole = |bound: Number, round: fn(f64) -> f64| bound.as_integer().unwrap_or(round(bound.as_f64()) as i128);
    let integers = [whole(least, f64::ceil), whole(greatest, f64::floor)];
    with_integer_storage!(cells.data_type(), T => test_integers(cells, integers, [T::MIN, T::MAX]), _ => {
        match cells.data_type() {
            DataType::Float32 => test(cells, least.as_f64() as f32, greatest.as_f64() as f32),
            _ => test(cells, least.as_f64(), greatest.as_f64()),
        }
    })
}
