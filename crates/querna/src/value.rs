//! Values that a program hands to a query: parameters, literals, settings and options.

use arrow::array::*;
use arrow::datatypes::{Date32Type, Field, IntervalMonthDayNano};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use querna_expr::{Column, Scalar, Type};
use querna_source::OptionValue;

use crate::error::Public;
use crate::{Error, Result};

/// One value, or a list of them. It is made with `From` from numbers, booleans, text, bytes and chrono's times, from an
/// `Option`, an array, a slice or a `Vec` of those, or with [`Value::from_array`] in any Arrow type. `u8` is left out, so
/// that bytes cannot become a list by mistake.
#[derive(Clone, Debug, PartialEq)]
pub struct Value(pub(crate) OptionValue);

impl Value {
    /// The NULL that suits any type.
    pub fn null() -> Self {
        Self(Scalar::null(Type::Null).into())
    }

    /// The value in one row of an Arrow array.
    pub fn from_array(array: &dyn Array, row: usize) -> Result<Self> {
        Self::from_field(array, &Field::new("", array.data_type().clone(), true), row)
    }

    /// Like [`from_array`](Self::from_array), for an array whose field may name a type such as UUID.
    pub fn from_field(array: &dyn Array, field: &Field, row: usize) -> Result<Self> {
        if row >= array.len() {
            return Err(Error::invalid(format!("an array of {} rows has no row {row}", array.len())));
        }
        let array = Column::import_field(&array.slice(row, 1), field).and_then(|column| column.to_array()).public()?;
        Ok(Self(Scalar::typed(&array, 0, Type::of(field)).into()))
    }

    /// The value as another type, by SQL's `CAST`. This is how text becomes a UUID or a HUGEINT.
    pub fn cast(self, to: impl Into<crate::SqlType>) -> Result<Self> {
        let cast = querna_expr::Expr::literal(self.into_scalar()?).cast(to.into().logical()?);
        Ok(Self(cast.and_then(|cast| cast.evaluate_constant()).public()?.into()))
    }

    /// Named values, for an option such as `types => {'zip': 'VARCHAR'}`.
    pub fn named(values: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>) -> Self {
        Self(OptionValue::Map(values.into_iter().map(|(name, value)| (name.into(), value.into().0)).collect()))
    }

    pub(crate) fn into_scalar(self) -> Result<Scalar> {
        match self.0 {
            OptionValue::Scalar(value) => Ok(value),
            OptionValue::List(items) => {
                let items = items.into_iter().map(|item| Self(item).into_scalar().map(querna_expr::Expr::literal));
                let list = querna_expr::Expr::call("list_value", items.collect::<Result<_>>()?);
                list.and_then(|list| list.evaluate_constant()).public()
            }
            OptionValue::Map(_) => Err(Error::invalid("named values are only for options")),
        }
    }

    fn of(array: impl Array) -> Self {
        Self(Scalar::at(&array, 0).into())
    }
}

macro_rules! value_from {
    ($($native:ty => $array:ty,)*) => {$(
        impl From<$native> for Value {
            fn from(value: $native) -> Self {
                Self::of(<$array>::from(vec![value]))
            }
        }
    )*};
}

value_from! {
    bool => BooleanArray,
    i8 => Int8Array,
    i16 => Int16Array,
    i32 => Int32Array,
    i64 => Int64Array,
    u16 => UInt16Array,
    u32 => UInt32Array,
    u64 => UInt64Array,
    f32 => Float32Array,
    f64 => Float64Array,
    &str => StringViewArray,
    String => StringViewArray,
    &[u8] => BinaryViewArray,
}

macro_rules! value_by_way_of {
    ($($type:ty => |$value:ident| $convert:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $convert
            }
        }
    )*};
}

value_by_way_of! {
    // A count is compared with the BIGINTs of SQL far more often than it is beyond them.
    usize => |value| i64::try_from(value).map_or_else(|_| (value as u64).into(), Self::from),
    isize => |value| (value as i64).into(),
    Vec<u8> => |value| value.as_slice().into(),
    NaiveDate => |value| Self::of(Date32Array::from(vec![Date32Type::from_naive_date(value)])),
    NaiveTime => |value| {
        let micros = (value - NaiveTime::MIN).num_microseconds();
        Self::of(Time64MicrosecondArray::from(vec![micros]))
    },
    NaiveDateTime => |value| Self::of(TimestampMicrosecondArray::from(vec![value.and_utc().timestamp_micros()])),
    TimeDelta => |value| {
        let nanos = (value - TimeDelta::days(value.num_days())).num_nanoseconds();
        let parts = i32::try_from(value.num_days()).ok().zip(nanos);
        match parts.map(|(days, nanos)| IntervalMonthDayNano::new(0, days, nanos)) {
            Some(interval) => Self::of(IntervalMonthDayNanoArray::from(vec![interval])),
            // It fails where it is used as an interval.
            None => format!("{} days", value.num_days()).into(),
        }
    },
}

impl<Zone: TimeZone> From<DateTime<Zone>> for Value {
    fn from(value: DateTime<Zone>) -> Self {
        Self::of(TimestampMicrosecondArray::from(vec![value.timestamp_micros()]).with_timezone("UTC"))
    }
}

impl<T: Into<Value> + Clone> From<&T> for Value {
    fn from(value: &T) -> Self {
        value.clone().into()
    }
}

impl<T: Into<Value> + Clone> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self(OptionValue::List(items.into_iter().map(|item| item.into().0).collect()))
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

/// The values of a statement's parameters. They are bound as values, and never become part of its text.
///
/// `()`, a tuple, an array or a `Vec` of values converts into those of `?`, or of `$1`, `$2` and so on.
///
/// ```
/// use querna::{Parameters, Session};
///
/// let parameters = Parameters::new().with(2).with_named("greeting", "it's me");
/// let result = Session::new().sql_with("SELECT $1 + 1, $greeting", parameters)?.collect()?;
/// assert_eq!(result[0].num_columns(), 2);
/// # Ok::<(), querna::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Parameters {
    values: Vec<(String, Value)>,
    positional: usize,
}

impl Parameters {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the value of the next `?`, which is also `$1`, `$2` and so on.
    pub fn with(mut self, value: impl Into<Value>) -> Self {
        self.positional += 1;
        self.values.push((self.positional.to_string(), value.into()));
        self
    }

    /// Sets the value of `$name`.
    pub fn with_named(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.values.push((name.to_owned(), value.into()));
        self
    }

    pub(crate) fn into_scalars(self) -> Result<Vec<(String, Scalar)>> {
        self.values.into_iter().map(|(name, value)| Ok((name, value.into_scalar()?))).collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Parameters {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        values.into_iter().fold(Self::new(), Self::with)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Parameters {
    fn from(values: Vec<T>) -> Self {
        Self::from_iter(values)
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Parameters {
    fn from(values: [T; N]) -> Self {
        Self::from_iter(values)
    }
}

/// Each shorter tuple gets the same.
macro_rules! parameters_from_tuples {
    () => {
        impl From<()> for Parameters {
            fn from((): ()) -> Self {
                Self::new()
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Into<Value>, $($rest: Into<Value>),*> From<($first, $($rest),*)> for Parameters {
            #[allow(non_snake_case)]
            fn from(($first, $($rest),*): ($first, $($rest),*)) -> Self {
                Self::new().with($first)$(.with($rest))*
            }
        }
        parameters_from_tuples!($($rest)*);
    };
}

parameters_from_tuples!(A B C D E F G H I J K L);

/// The named options of a reader or a writer, as SQL spells them: `Options::new().with("delim", ";")`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options(pub(crate) querna_source::Options);

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option.
    pub fn with(self, name: &str, value: impl Into<Value>) -> Self {
        Self(self.0.with(name, value.into().0))
    }
}
