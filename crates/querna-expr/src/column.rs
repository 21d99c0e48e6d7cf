//! A column of a batch, in whichever layout is cheapest.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::{CastOptions, cast_with_options, concat};
use arrow::datatypes::{DataType, Date32Type, Date64Type, Decimal64Type, Decimal128Type, Field};
use arrow::temporal_conversions::MILLISECONDS_IN_DAY;

use crate::gather::Selection;
use crate::{Result, Scalar, Type, gather, types};

/// The values of one column for the rows of one batch. Arrays have the engine's [`types`].
#[derive(Clone, Debug)]
pub enum Column {
    /// One value for each row.
    Flat(ArrayRef),
    /// The same value in every row.
    Constant {
        /// The value.
        value: Scalar,
        /// How many rows hold it.
        rows: usize,
    },
    /// Row `i` holds `entries[codes[i]]`.
    ///
    /// There is one kind of NULL: an entry that is NULL. Entries may repeat or go unused. A producer should hand out
    /// the same `Arc` for as long as it can, since consumers remember per-entry results by its address.
    Dictionary {
        /// Positions in `entries`.
        codes: ScalarBuffer<u32>,
        /// The values that codes stand for.
        entries: ArrayRef,
    },
}

impl Column {
    /// Takes in any Arrow array, converting it to the engine's type. Dictionaries stay encoded.
    pub fn import(array: &ArrayRef) -> Result<Self> {
        let Some(dictionary) = array.as_any_dictionary_opt() else {
            let own = types::internal(array.data_type());
            if own.is_nested() && own != *array.data_type() {
                let coded = types::respelled(array.clone(), &Field::new("", own.clone(), true))?;
                return Ok(Self::Flat(convert(&coded, &own)?));
            }
            return Ok(Self::Flat(convert(array, &own)?));
        };
        let mut entries = Self::import(dictionary.values())?.to_array()?;
        let codes = Self::codes_of(dictionary.keys(), entries.len() as u32)?;
        if dictionary.keys().null_count() > 0 {
            entries = concat(&[&entries, &new_null_array(entries.data_type(), 1)])?;
        }
        Ok(Self::Dictionary { codes, entries })
    }

    /// The keys of an Arrow dictionary as codes, with `null_code` for each that is NULL.
    pub fn codes_of(keys: &dyn Array, null_code: u32) -> Result<ScalarBuffer<u32>> {
        let keys = convert_keys(keys)?;
        let codes = types::storage::<u32>(&keys);
        Ok(match keys.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => codes.iter().zip(nulls).map(|(&code, valid)| if valid { code } else { null_code }).collect(),
            None => codes,
        })
    }

    /// Like [`Column::import`], for an array whose field may name a type that is held in another form.
    pub fn import_field(array: &ArrayRef, field: &Field) -> Result<Self> {
        match Type::of(field) {
            Type::Boolean if array.data_type().is_integer() => Ok(Self::Flat(convert(array, &DataType::Boolean)?)),
            own @ (Type::Enum(_) | Type::TimeTz) => Ok(Self::Flat(types::respelled(array.clone(), &own.field(""))?)),
            _ => Self::import(array),
        }
    }

    /// The flat array that leaves the engine, of type [`types::external`].
    pub fn export(&self) -> Result<ArrayRef> {
        convert(&self.to_array()?, &types::external(self.data_type()))
    }

    /// A column of NULLs.
    pub fn null(data_type: impl Into<Type>, rows: usize) -> Self {
        Self::Constant { value: Scalar::null(data_type), rows }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Flat(array) => array.len(),
            Self::Constant { rows, .. } => *rows,
            Self::Dictionary { codes, .. } => codes.len(),
        }
    }

    /// The array that holds the values: one per row, the constant, or the entries.
    pub fn values(&self) -> &ArrayRef {
        match self {
            Self::Flat(values) | Self::Dictionary { entries: values, .. } => values,
            Self::Constant { value, .. } => value.array(),
        }
    }

    /// The physical form of the values.
    pub fn data_type(&self) -> &DataType {
        self.values().data_type()
    }

    /// Which rows are NULL, if any may be.
    pub fn nulls(&self) -> Option<NullBuffer> {
        let nulls = self.values().logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(match self {
            Self::Flat(_) => nulls,
            Self::Constant { rows, .. } => NullBuffer::new_null(*rows),
            Self::Dictionary { codes, .. } => NullBuffer::new(gather::bits(nulls.inner(), codes)),
        })
    }

    /// Whether both hold the same rows, as far as can be told without reading them.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Constant { value, rows }, Self::Constant { value: other, rows: other_rows }) => {
                rows == other_rows && value.array() == other.array()
            }
            (Self::Dictionary { codes, entries }, Self::Dictionary { codes: other, entries: other_entries }) => {
                codes.ptr_eq(other) && Arc::ptr_eq(entries, other_entries)
            }
            (Self::Flat(array), Self::Flat(other)) => Arc::ptr_eq(array, other),
            _ => false,
        }
    }

    /// One value for each row.
    pub fn to_array(&self) -> Result<ArrayRef> {
        match self {
            Self::Flat(array) => Ok(array.clone()),
            Self::Constant { value, rows } => gather::array(value.array(), &vec![0; *rows]),
            Self::Dictionary { codes, entries } => gather::array(entries, codes),
        }
    }

    /// The given rows in the given order, in the same layout.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        Ok(match self {
            Self::Flat(array) => Self::Flat(gather::array(array, rows)?),
            Self::Constant { value, .. } => Self::Constant { value: value.clone(), rows: rows.len() },
            Self::Dictionary { codes, entries } => {
                Self::Dictionary { codes: gather::values(codes, rows).into(), entries: entries.clone() }
            }
        })
    }

    /// The selected rows, in the same layout.
    pub fn filter(&self, selection: &Selection) -> Result<Self> {
        Ok(match self {
            Self::Flat(array) => Self::Flat(selection.array(array)?),
            Self::Constant { value, .. } => Self::Constant { value: value.clone(), rows: selection.count() },
            Self::Dictionary { codes, entries } => {
                Self::Dictionary { codes: selection.values(codes).into(), entries: entries.clone() }
            }
        })
    }

    /// `rows` rows from `start` on, with no copy.
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        match self {
            Self::Flat(array) => Self::Flat(array.slice(start, rows)),
            Self::Constant { value, .. } => Self::Constant { value: value.clone(), rows },
            Self::Dictionary { codes, entries } => {
                Self::Dictionary { codes: codes.slice(start, rows), entries: entries.clone() }
            }
        }
    }
}

fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    // Arrow's cast panics on a value that is too large, even in the slot of a NULL.
    if let (Some(wide), &DataType::Decimal64(digits, scale)) = (array.as_primitive_opt::<Decimal128Type>(), to) {
        wide.validate_decimal_precision(digits)?;
        return Ok(Arc::new(
            wide.unary::<_, Decimal64Type>(|value| value as i64).with_precision_and_scale(digits, scale)?,
        ));
    }
    // Arrow's cast rounds towards 1970, which puts a time of day before then on the next day.
    if let (Some(times), DataType::Date32) = (array.as_primitive_opt::<Date64Type>(), to) {
        let day = |milliseconds: i64| i32::try_from(milliseconds.div_euclid(MILLISECONDS_IN_DAY));
        let overflow = |_| crate::Error::Overflow("a date of 64 bits".into());
        return Ok(Arc::new(times.try_unary::<_, Date32Type, _>(day).map_err(overflow)?));
    }
    Ok(cast_with_options(array, to, &STRICT)?)
}

fn convert_keys(keys: &dyn Array) -> Result<ArrayRef> {
    Ok(cast_with_options(keys, &DataType::UInt32, &STRICT)?)
}

/// Arrow's default turns what does not fit into NULL.
const STRICT: CastOptions<'static> =
    CastOptions { safe: false, format_options: arrow::util::display::FormatOptions::new() };
