//! Values and aggregates in the plainest form, to say what the kernels should answer.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, StringViewArray, UInt64Array, make_array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, UInt64Type};
use querna_cuda::DeviceAggregate;

/// A value, ordered and compared as in SQL but for NULL, which equals itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModelValue {
    Null,
    /// Also a boolean, a date, a timestamp, or the digits of a decimal.
    Integer(i128),
    Real(Real),
    Text(Arc<str>),
}

#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.partial_cmp(&other.0).unwrap_or_else(|| self.0.is_nan().cmp(&other.0.is_nan()))
    }
}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Real {}

impl ModelValue {
    pub fn float(value: f64) -> Self {
        Self::Real(Real(value))
    }

    pub fn flag(value: bool) -> Self {
        Self::Integer(value.into())
    }

    pub fn integer(&self) -> Option<i128> {
        if let Self::Integer(value) = self { Some(*value) } else { None }
    }

    /// Equal, but for the rounding of floats.
    pub fn is_close(&self, other: &Self) -> bool {
        self == other
            || matches!((self, other), (Self::Real(a), Self::Real(b))
                if b.0.is_finite() && (a.0 - b.0).abs() <= 1e-12 * b.0.abs())
    }
}

fn relabel(array: &ArrayRef, data_type: &DataType) -> ArrayRef {
    make_array(array.to_data().into_builder().data_type(data_type.clone()).build().expect("the widths are equal"))
}

pub fn values(array: &ArrayRef) -> Vec<ModelValue> {
    fn each<T>(items: impl IntoIterator<Item = Option<T>>, wrap: impl Fn(T) -> ModelValue) -> Vec<ModelValue> {
        items.into_iter().map(|item| item.map_or(ModelValue::Null, &wrap)).collect()
    }
    let to = |data_type| cast(array, &data_type).expect("Arrow has this cast");
    match array.data_type() {
        DataType::Utf8View => each(array.as_string_view(), |text| ModelValue::Text(text.into())),
        DataType::Float32 | DataType::Float64 => {
            each(to(DataType::Float64).as_primitive::<Float64Type>(), ModelValue::float)
        }
        DataType::UInt64 => each(array.as_primitive::<UInt64Type>(), |value| ModelValue::Integer(value.into())),
        DataType::Decimal128(..) => each(array.as_primitive::<Decimal128Type>(), ModelValue::Integer),
        DataType::Decimal64(..) => values(&relabel(array, &DataType::Int64)),
        _ => each(to(DataType::Int64).as_primitive::<Int64Type>(), |value| ModelValue::Integer(value.into())),
    }
}

pub fn array(data_type: &DataType, values: &[ModelValue]) -> ArrayRef {
    let integers = values.iter().map(ModelValue::integer);
    let wide: ArrayRef = match data_type {
        DataType::Utf8View => {
            let texts =
                values.iter().map(|value| if let ModelValue::Text(text) = value { Some(&**text) } else { None });
            Arc::new(StringViewArray::from_iter(texts))
        }
        DataType::Float32 | DataType::Float64 => {
            let floats =
                values.iter().map(|value| if let ModelValue::Real(float) = value { Some(float.0) } else { None });
            Arc::new(Float64Array::from_iter(floats))
        }
        DataType::Decimal128(..) => {
            return Arc::new(Decimal128Array::from_iter(integers).with_data_type(data_type.clone()));
        }
        DataType::UInt64 => Arc::new(UInt64Array::from_iter(integers.map(|value| Some(value? as u64)))),
        _ => Arc::new(Int64Array::from_iter(integers.map(|value| Some(value? as i64)))),
    };
    match data_type {
        DataType::Decimal64(..) => relabel(&wide, data_type),
        _ => cast(&wide, data_type).expect("Arrow has this cast"),
    }
}

/// The least and greatest values of a type that is stored as an integer.
pub fn range(data_type: &DataType) -> (i128, i128) {
    let bits = data_type.primitive_width().unwrap_or(0) * 8;
    match data_type {
        DataType::Boolean => (0, 1),
        DataType::Decimal64(digits, _) | DataType::Decimal128(digits, _) => {
            (1 - 10i128.pow((*digits).into()), 10i128.pow((*digits).into()) - 1)
        }
        _ if data_type.is_unsigned_integer() => (0, (1 << bits) - 1),
        _ => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
    }
}

/// An integer of this type, or `None` for overflow.
pub fn checked(data_type: &DataType, value: i128) -> Option<ModelValue> {
    let (low, high) = range(data_type);
    (low..=high).contains(&value).then_some(ModelValue::Integer(value))
}

/// What one unit of the type's stored integer is divided by.
pub fn unit(data_type: &DataType) -> i128 {
    if let DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) = data_type {
        10i128.pow(*scale as u32)
    } else {
        1
    }
}

/// The aggregate of some values of type `input`, or `None` for overflow.
pub fn aggregate<'a>(
    function: DeviceAggregate,
    input: &DataType,
    values: impl Iterator<Item = &'a ModelValue>,
) -> Option<ModelValue> {
    let values: Vec<_> = values.filter(|value| **value != ModelValue::Null).collect();
    let exact = || values.iter().filter_map(|value| value.integer()).sum::<i128>();
    let floats =
        || values.iter().map(|value| if let ModelValue::Real(float) = value { float.0 } else { 0.0 }).sum::<f64>();
    Some(match function {
        DeviceAggregate::Count => ModelValue::Integer(values.len() as i128),
        _ if values.is_empty() => ModelValue::Null,
        DeviceAggregate::Min => (*values.iter().min()?).clone(),
        DeviceAggregate::Max => (*values.iter().max()?).clone(),
        DeviceAggregate::Sum if input.is_floating() => ModelValue::float(floats()),
        DeviceAggregate::Sum => checked(&function.result_type(input)?, exact())?,
        DeviceAggregate::Avg => {
            ModelValue::float((floats() + exact() as f64 / unit(input) as f64) / values.len() as f64)
        }
    })
}
