//! From stored values to the values that users mean, by the CF conventions as xarray applies them:
//! mask, then scale, then read as time.

mod calendar;
mod time;

use std::sync::Arc;

use arrow::array::{Array as _, ArrayRef, AsArray, Decimal128Array, Float64Array, Scalar, StringViewArray, make_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::neq;
use arrow::datatypes::{ArrowNativeType, DataType, Float32Type, Float64Type};
use querna_expr::types::storage;
use querna_expr::{vectorised, with_integer_storage};

use self::time::Time;
use crate::element::Element;
use crate::error::{Fault, fault};
use crate::model::{Array, Attributes, Number};
use crate::values;

/// The user's choices about decoding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conventions {
    pub raw: bool,
    pub nan_as_null: bool,
    pub fill_as_null: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Decoding {
    /// Stored values that mean NULL, each an array of one.
    missing: Vec<ArrayRef>,
    nan_as_null: bool,
    /// The type that stored integers are meant as, under `_Unsigned`.
    signedness: Option<DataType>,
    scale_and_offset: Option<(f64, f64)>,
    time: Option<Time>,
    pub data_type: DataType,
    /// What a user who reads these values should know.
    pub warning: Option<String>,
    /// Why they cannot be decoded. Only a query that reads them fails.
    pub fault: Option<Fault>,
}

impl Decoding {
    /// What follows from the type alone.
    pub fn of_element(element: &Element, conventions: Conventions) -> Self {
        let time = match *element {
            Element::Instant(_, tick) => Some(Time::since_1970(tick)),
            Element::Duration(_, tick) => Some(Time::Duration(tick)),
            _ => None,
        };
        Self {
            missing: Vec::new(),
            nan_as_null: conventions.nan_as_null && !conventions.raw,
            signedness: None,
            scale_and_offset: None,
            data_type: time.as_ref().map_or_else(|| element.data_type(), Time::data_type),
            time,
            warning: None,
            fault: None,
        }
    }

    pub fn failed(element: &Element, conventions: Conventions, fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::of_element(element, conventions) }
    }

    /// What follows from the type and the attributes. `bounded` has those of the coordinate whose bounds this is.
    pub fn of_array(array: &Array, bounded: Option<&Attributes>, conventions: Conventions) -> Result<Self, Fault> {
        let mut decoding = Self::of_element(&array.element, conventions);
        if conventions.raw {
            return Ok(decoding);
        }
        decoding.read_missing(array, conventions)?;
        if !matches!(array.element, Element::Integer(_) | Element::Float(_)) {
            return Ok(decoding);
        }
        let attributes = &array.attributes;
        decoding.signedness = attributes.text("_Unsigned").and_then(|flag| with_signedness(&decoding.data_type, flag));
        let number = |name| match attributes.get(name).map(|attribute| (&attribute.numbers[..], &attribute.text)) {
            None => Ok(None),
            Some(([number], _)) => Ok(Some(number.as_f64())),
            Some((_, text)) => text
                .trim()
                .parse()
                .map(Some)
                .map_err(|_| fault!("its {name} is {text}, not a number; raw => true ignores it")),
        };
        decoding.scale_and_offset = match (number("scale_factor")?, number("add_offset")?) {
            (None, None) => None,
            (scale, offset) => Some((scale.unwrap_or(1.0), offset.unwrap_or(0.0))),
        };
        let inherited = |name| attributes.text(name).or_else(|| bounded?.text(name));
        if let Some(units) = inherited("units").filter(|units| units.to_ascii_lowercase().contains(" since ")) {
            let calendar = inherited("calendar").unwrap_or("standard");
            decoding.time = Time::of_units(units, calendar);
            if decoding.time.is_none() {
                let name = &array.name;
                decoding.warning =
                    Some(format!("'{name}' is left as numbers: '{units}' is not a time in the calendar '{calendar}'"));
            }
        }
        decoding.data_type = match (&decoding.time, decoding.scale_and_offset, &decoding.signedness) {
            (Some(time), ..) => time.data_type(),
            (_, Some(_), _) => DataType::Float64,
            (.., Some(data_type)) => data_type.clone(),
            _ if attributes.text("dtype") == Some("bool") => DataType::Boolean,
            _ => decoding.data_type,
        };
        Ok(decoding)
    }

    fn read_missing(&mut self, array: &Array, conventions: Conventions) -> Result<(), Fault> {
        let stored = array.element.data_type();
        let mut numbers = Vec::new();
        for attribute in ["_FillValue", "missing_value"].into_iter().filter_map(|name| array.attributes.get(name)) {
            match stored {
                DataType::Utf8View => self.missing.push(Arc::new(StringViewArray::from(vec![attribute.text.as_str()]))),
                _ => numbers.extend(&attribute.numbers),
            }
        }
        let by_convention = array.fill_is_missing && stored != DataType::Boolean;
        if conventions.fill_as_null || by_convention {
            let fill = values::numbers(&array.fill);
            if fill.is_empty() && !stored.is_nested() && !stored.is_null() {
                self.missing.push(array.fill.clone());
            } else if !conventions.fill_as_null && fill.first().is_some_and(|fill| fill.as_f64() == 0.0) {
                self.warning = Some(format!(
                    "every 0 in '{}' is NULL, because xarray takes the fill value of a Zarr v2 array to mean missing; \
                     raw => true keeps the zeros",
                    array.name
                ));
            }
            numbers.extend(fill);
        }
        for value in numbers.into_iter().map(|number| in_type(number, &stored)).collect::<Result<Vec<_>, _>>()?.concat()
        {
            if !self.missing.contains(&value) {
                self.missing.push(value);
            }
        }
        Ok(())
    }

    /// A stored value that decodes to NULL, if one is declared.
    pub fn missing_value(&self) -> Option<&ArrayRef> {
        self.missing.first()
    }

    pub fn apply(&self, stored: ArrayRef) -> Result<ArrayRef, Fault> {
        let mut nulls = if self.nan_as_null { not_nan(&stored).map(NullBuffer::new) } else { None };
        for value in &self.missing {
            let present = NullBuffer::new(neq(&stored, &Scalar::new(value))?.into_parts().0);
            nulls = NullBuffer::union(nulls.as_ref(), Some(&present));
        }
        let mut cells = stored;
        if nulls.as_ref().is_some_and(|nulls| nulls.null_count() > 0) || self.signedness.is_some() {
            let data_type = self.signedness.as_ref().unwrap_or(cells.data_type()).clone();
            cells = make_array(cells.to_data().into_builder().data_type(data_type).nulls(nulls).build()?);
        }
        if let Some((scale, offset)) = self.scale_and_offset {
            cells = Arc::new(Float64Array::new(unpack(&cells, scale, offset).into(), cells.nulls().cloned()));
        }
        if let Some(time) = &self.time {
            cells = time.decode(&cells)?;
        }
        Ok(if *cells.data_type() == self.data_type { cells } else { cast(&cells, &self.data_type)? })
    }
}

/// The stored values that equal `number`: none if it does not fit, and both zeros for a float zero.
fn in_type(number: Number, stored: &DataType) -> Result<Vec<ArrayRef>, Fault> {
    let wide: ArrayRef = match (number.as_f64(), number.as_integer()) {
        (value, _) if value.is_nan() => return Ok(Vec::new()),
        (0.0, _) if stored.is_floating() => Arc::new(Float64Array::from(vec![0.0, -0.0])),
        (value, _) if stored.is_floating() => Arc::new(Float64Array::from(vec![value])),
        (_, Some(value)) if stored.is_integer() => {
            Arc::new(Decimal128Array::from(vec![value]).with_precision_and_scale(38, 0)?)
        }
        _ => return Ok(Vec::new()),
    };
    let narrow = cast(&wide, stored)?;
    Ok((0..narrow.len()).filter(|&row| narrow.is_valid(row)).map(|row| narrow.slice(row, 1)).collect())
}

fn with_signedness(stored: &DataType, unsigned: &str) -> Option<DataType> {
    use DataType::*;
    let pairs = [(Int8, UInt8), (Int16, UInt16), (Int32, UInt32), (Int64, UInt64)];
    pairs.into_iter().find_map(|(signed, plain)| match unsigned.to_ascii_lowercase().as_str() {
        "true" if *stored == signed => Some(plain),
        "false" if *stored == plain => Some(signed),
        _ => None,
    })
}

vectorised! {
    up_to_avx2:
    /// Which cells are not NaN, unless all are not. Most batches have no NaN, and looking costs less than a bitmap.
    fn not_nan(cells: &ArrayRef) -> Option<BooleanBuffer> {
        #[inline(always)]
        fn test<T: Copy>(values: &[T], is_nan: impl Fn(T) -> bool) -> Option<BooleanBuffer> {
            let any = values.iter().fold(false, |any, &value| any | is_nan(value));
            any.then(|| BooleanBuffer::collect_bool(values.len(), |row| !is_nan(values[row])))
        }
        match cells.data_type() {
            DataType::Float32 => test(cells.as_primitive::<Float32Type>().values(), f32::is_nan),
            DataType::Float64 => test(cells.as_primitive::<Float64Type>().values(), f64::is_nan),
            _ => None,
        }
    }
}

vectorised! {
    up_to_avx2:
    fn unpack(cells: &ArrayRef, scale: f64, offset: f64) -> Vec<f64> {
        #[inline(always)]
        fn each<T: ArrowNativeType>(cells: &ArrayRef, unpack: impl Fn(T) -> f64) -> Vec<f64> {
            let mut values = vec![0.0; cells.len()];
            values.iter_mut().zip(&storage::<T>(cells)).for_each(|(value, &cell)| *value = unpack(cell));
            values
        }
        with_integer_storage!(cells.data_type(), T => each(cells, |cell: T| cell as f64 * scale + offset), _ => {
            match cells.data_type() {
                DataType::Float32 => each(cells, |cell: f32| f64::from(cell) * scale + offset),
                _ => each(cells, |cell: f64| cell * scale + offset),
            }
        })
    }
}
