//! Values on their way out as Python objects, so that reading a small result needs no other package.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDateTime, PyDelta, PyDict, PyInt, PyString, PyTuple, PyTzInfo};
use querna::arrow::array::{Array, ArrayRef, AsArray};
use querna::arrow::compute::cast;
use querna::arrow::datatypes::{DataType, Float64Type, Int32Type, Int64Type, IntervalMonthDayNanoType, UInt64Type};
use querna::arrow::datatypes::{Field, IntervalUnit, TimeUnit};
use querna::text::{self, Type};

use crate::durations::DAY_MICROS;
use crate::error::{DataError, UnsupportedError, exception};

type Object<'py> = Bound<'py, PyAny>;

/// One object for each row. As in DuckDB's package, nanoseconds are dropped and a month is 30 days.
pub fn of<'py>(py: Python<'py>, array: &ArrayRef, field: &Field) -> PyResult<Vec<Object<'py>>> {
    let class = match Type::of(field) {
        Type::HugeInt | Type::UHugeInt => py.get_type::<PyInt>().into_any(),
        Type::Uuid => py.import("uuid")?.getattr("UUID")?,
        // Python has no class for a date such as 30 February.
        Type::CalendarTime(_) => py.get_type::<PyString>().into_any(),
        Type::TimeTz => return zoned_times(py, array, field),
        Type::Union(_) => return members(py, array),
        tuple if tuple.is_tuple() => return tuples(py, array),
        _ => return plain(py, array),
    };
    each(py, &text::values(array, field).map_err(exception)?, |text| class.call1((text,)))
}

fn zoned_times<'py>(py: Python<'py>, array: &ArrayRef, field: &Field) -> PyResult<Vec<Object<'py>>> {
    let datetime = py.import("datetime")?.getattr("datetime")?;
    each(py, &text::values(array, field).map_err(exception)?, |text| {
        // Python wants the minutes of an offset.
        let minutes = if text.rsplit(['+', '-']).next().is_some_and(|offset| offset.len() == 2) { ":00" } else { "" };
        let format = if text.contains('.') { "%H:%M:%S.%f%z" } else { "%H:%M:%S%z" };
        let time = datetime.call_method1("strptime", (format!("{text}{minutes}"), format));
        time.map_err(|_| DataError::new_err(format!("Python has no time {text}; cast it to VARCHAR")))?
            .call_method0("timetz")
    })
}

/// The objects of each field of an array of structs.
fn columns<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Vec<Object<'py>>>> {
    let structs = array.as_struct();
    structs.columns().iter().zip(structs.fields()).map(|(column, field)| of(py, column, field)).collect()
}

fn present(array: &ArrayRef) -> impl Iterator<Item = Option<usize>> {
    (0..array.len()).map(|row| array.is_valid(row).then_some(row))
}

fn tuples<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Object<'py>>> {
    let columns = columns(py, array)?;
    each(py, present(array), |row| PyTuple::new(py, columns.iter().map(|column| &column[row])))
}

/// After a union's tag, all members but the one that it holds are NULL.
fn members<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Object<'py>>> {
    let columns = columns(py, array)?;
    each(py, present(array), |row| Ok(columns[1..].iter().map(|column| column[row].clone()).find(|it| !it.is_none())))
}

/// The objects for a type that its array tells all about.
fn plain<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Object<'py>>> {
    use DataType::*;
    let convert = |to| cast(array, &to).map_err(|error| DataError::new_err(error.to_string()));
    // A time is Python's own origin plus a difference.
    let since = |origin: &Object<'py>, micros: i128| {
        let time = delta(py, micros).and_then(|delta| origin.add(delta));
        time.map_err(|_| DataError::new_err("a date lies outside Python's years, 1 to 9999; cast it to VARCHAR"))
    };
    let epoch = |zone| PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, zone).map(Bound::into_any);

    match array.data_type() {
        Null => Ok(vec![py.None().into_bound(py); array.len()]),
        Boolean => each(py, array.as_boolean(), Ok),
        UInt64 => each(py, array.as_primitive::<UInt64Type>(), Ok),
        other if other.is_integer() => each(py, convert(Int64)?.as_primitive::<Int64Type>(), Ok),
        other if other.is_floating() => each(py, convert(Float64)?.as_primitive::<Float64Type>(), Ok),
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            each(py, convert(Utf8View)?.as_string_view(), |text| decimal.call1((text,)))
        }
        Utf8 | LargeUtf8 | Utf8View => each(py, convert(Utf8View)?.as_string_view(), Ok),
        Binary | LargeBinary | BinaryView => each(py, convert(BinaryView)?.as_binary_view(), Ok),
        FixedSizeBinary(_) => each(py, array.as_fixed_size_binary(), Ok),
        Date64 => plain(py, &convert(Date32)?),
        Date32 => {
            let origin = PyDate::new(py, 1970, 1, 1)?.into_any();
            each(py, convert(Int32)?.as_primitive::<Int32Type>(), |days| since(&origin, i128::from(days) * DAY_MICROS))
        }
        Timestamp(unit, zone) => {
            let utc = PyTzInfo::utc(py)?;
            let origin = epoch(zone.as_ref().map(|_| &*utc))?;
            each(py, convert(Int64)?.as_primitive::<Int64Type>(), |count| since(&origin, micros(count, unit)))
        }
        Time32(_) => plain(py, &convert(Time64(TimeUnit::Microsecond))?),
        Time64(unit) => {
            let origin = epoch(None)?;
            let time = |count| since(&origin, micros(count, unit))?.call_method0("time");
            each(py, convert(Int64)?.as_primitive::<Int64Type>(), time)
        }
        Duration(unit) => each(py, convert(Int64)?.as_primitive::<Int64Type>(), |count| delta(py, micros(count, unit))),
        Interval(_) => {
            let intervals = convert(Interval(IntervalUnit::MonthDayNano))?;
            each(py, intervals.as_primitive::<IntervalMonthDayNanoType>(), |interval| {
                delta(py, crate::durations::microseconds(interval))
            })
        }
        List(item) => each(py, array.as_list::<i32>().iter(), |items| of(py, &items, item)),
        LargeList(item) => each(py, array.as_list::<i64>().iter(), |items| of(py, &items, item)),
        FixedSizeList(item, _) => each(py, array.as_fixed_size_list().iter(), |items| of(py, &items, item)),
        Struct(fields) => {
            let columns = columns(py, array)?;
            each(py, present(array), |row| {
                let object = PyDict::new(py);
                fields
                    .iter()
                    .zip(&columns)
                    .try_for_each(|(field, column)| object.set_item(field.name(), &column[row]))?;
                Ok(object)
            })
        }
        Map(..) => each(py, array.as_map().iter(), |entries| {
            let object = PyDict::new(py);
            let part = |position| of(py, entries.column(position), &entries.fields()[position]);
            let (keys, values) = (part(0)?, part(1)?);
            keys.iter().zip(values).try_for_each(|(key, value)| object.set_item(key, value))?;
            Ok(object)
        }),
        Dictionary(_, values) => plain(py, &convert(values.as_ref().clone())?),
        other => Err(UnsupportedError::new_err(format!("values of the type {other} can only leave as Arrow"))),
    }
}

fn each<'py, T, U: IntoPyObject<'py>>(
    py: Python<'py>,
    values: impl IntoIterator<Item = Option<T>>,
    convert: impl Fn(T) -> PyResult<U>,
) -> PyResult<Vec<Object<'py>>> {
    values.into_iter().map(|value| value.map(&convert).transpose()?.into_bound_py_any(py)).collect()
}

fn micros(count: i64, unit: &TimeUnit) -> i128 {
    let count = i128::from(count);
    match unit {
        TimeUnit::Second => count * 1_000_000,
        TimeUnit::Millisecond => count * 1000,
        TimeUnit::Microsecond => count,
        TimeUnit::Nanosecond => count.div_euclid(1000),
    }
}

fn delta(py: Python<'_>, micros: i128) -> PyResult<Bound<'_, PyDelta>> {
    let (days, rest) = (micros.div_euclid(DAY_MICROS), micros.rem_euclid(DAY_MICROS));
    let delta = i32::try_from(days).map_err(PyErr::from);
    let delta =
        delta.and_then(|days| PyDelta::new(py, days, (rest / 1_000_000) as i32, (rest % 1_000_000) as i32, false));
    delta.map_err(|_| DataError::new_err("an interval is too long for Python's timedelta; cast it to VARCHAR"))
}
