//! What a kernel reads, and the plain loops in which most kernels run.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, FieldRef};

use crate::stop::{Pace, paced};
use crate::texts::TextBuilder;
use crate::types::{from_storage, values};
use crate::{Error, Result, Scalar, Type, gather, lanes};

/// The arguments of one call on one batch. An array of one row is a constant.
pub(crate) struct Args<'a> {
    pub arrays: &'a [ArrayRef],
    /// The type of each argument.
    pub types: &'a [Type],
    pub rows: usize,
    /// For a strict function, the rows in which some argument is NULL. Their values are arbitrary.
    pub nulls: Option<NullBuffer>,
    /// The type of the result.
    pub data_type: &'a Type,
}

/// Turns a row number into a position in `array`, with no branch: all ones, or zero for a constant.
pub(crate) fn row_mask(array: &dyn Array) -> usize {
    if array.len() == 1 { 0 } else { usize::MAX }
}

/// The rows in which any array that is not a constant is NULL.
pub(crate) fn any_null(arrays: &[ArrayRef], rows: usize) -> Option<NullBuffer> {
    let columns = arrays.iter().filter(|array| array.len() == rows);
    let masks = columns.filter_map(|array| array.logical_nulls().filter(|nulls| nulls.null_count() > 0));
    masks.reduce(|a, b| NullBuffer::new(a.inner() & b.inner()))
}

impl<'a> Args<'a> {
    /// The one argument of a strict kernel.
    pub fn of(array: &'a ArrayRef, from: &'a Type, data_type: &'a Type) -> Self {
        let (arrays, types) = (std::slice::from_ref(array), std::slice::from_ref(from));
        Self { arrays, types, rows: array.len(), nulls: array.logical_nulls(), data_type }
    }

    pub fn len(&self) -> usize {
        self.arrays.len()
    }

    /// An argument with one value for each row.
    pub fn expanded(&self, position: usize) -> Result<ArrayRef> {
        let array = &self.arrays[position];
        if array.len() == self.rows { Ok(array.clone()) } else { gather::array(array, &vec![0; self.rows]) }
    }

    /// The stored values of a fixed-width argument: one, if it is a constant.
    pub fn values<T: ArrowNativeType>(&self, position: usize) -> &'a [T] {
        values(&self.arrays[position])
    }

    /// Reads a fixed-width argument by row.
    pub fn get<T: ArrowNativeType>(&self, position: usize) -> impl Fn(usize) -> T + Copy + use<'a, T> {
        let (values, mask) = (self.values::<T>(position), row_mask(&self.arrays[position]));
        move |row| values[row & mask]
    }

    /// Reads a text argument by row.
    pub fn text(&self, position: usize) -> impl Fn(usize) -> &'a str + Copy + use<'a> {
        let (array, mask) = (self.arrays[position].as_string_view(), row_mask(&self.arrays[position]));
        #[inline(always)]
        move |row| array.value(row & mask)
    }

    /// Whether an argument is NULL in a row.
    pub fn is_null(&self, position: usize, row: usize) -> bool {
        let array = &self.arrays[position];
        array.data_type().is_null() || array.is_null(row & row_mask(array))
    }

    pub fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// An argument's value in one row.
    pub fn scalar(&self, position: usize, row: usize) -> Scalar {
        let array = &self.arrays[position];
        Scalar::typed(array, row & row_mask(array), &self.types[position])
    }

    /// An argument as another type, with one value for each row.
    pub fn cast(&self, position: usize, to: &Type) -> Result<ArrayRef> {
        crate::cast::cast(&self.expanded(position)?, &self.types[position], to, false)
    }

    /// The arguments of one row, for a message.
    pub fn show(&self, row: usize, separator: &str) -> String {
        let values = (0..self.len()).map(|position| self.scalar(position, row).to_string());
        values.collect::<Vec<_>>().join(separator)
    }

    /// The fixed-width result that holds `values`.
    pub fn finish<T: ArrowNativeType>(&self, values: Vec<T>) -> Result<ArrayRef> {
        from_storage(&self.data_type.physical(), values, self.nulls.clone())
    }

    /// The field of the items of a result that is a list.
    pub fn item_field(&self) -> Result<FieldRef> {
        match self.data_type {
            Type::List(item) => Ok(item.clone()),
            other => Err(Error::Internal(format!("{other} is not a list"))),
        }
    }

    /// The boolean result that holds `bits`.
    pub fn finish_bits(&self, bits: BooleanBuffer) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::new(bits, self.nulls.clone())))
    }

    /// Maps the first argument in a vectorised loop, NULL rows included.
    pub fn map<A: ArrowNativeType, T: ArrowNativeType>(&self, f: impl Fn(A) -> T) -> Result<ArrayRef> {
        self.finish(lanes::map(self.values(0), f))
    }

    /// Computes a fixed-width value for each row that is not NULL.
    pub fn each<T: ArrowNativeType>(&self, f: impl FnMut(usize) -> Result<T>) -> Result<ArrayRef> {
        let (mut values, mut f) = (Vec::with_capacity(self.rows), paced(f));
        for row in 0..self.rows {
            values.push(if self.is_valid(row) { f(row)? } else { T::default() });
        }
        self.finish(values)
    }

    /// Like [`Args::each`], for a result that may be NULL.
    pub fn each_or_null<T: ArrowNativeType>(&self, f: impl FnMut(usize) -> Result<Option<T>>) -> Result<ArrayRef> {
        let mut f = paced(f);
        let (mut values, mut valid) = (Vec::with_capacity(self.rows), BooleanBufferBuilder::new(self.rows));
        for row in 0..self.rows {
            let value = if self.is_valid(row) { f(row)? } else { None };
            valid.append(value.is_some());
            values.push(value.unwrap_or_default());
        }
        from_storage(
            &self.data_type.physical(),
            values,
            Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0),
        )
    }

    /// Tests each row, NULL rows included.
    pub fn each_test(&self, f: impl FnMut(usize) -> bool) -> Result<ArrayRef> {
        self.finish_bits(BooleanBuffer::collect_bool(self.rows, paced(f)))
    }

    /// Writes text for each row that is not NULL.
    pub fn each_text(&self, mut f: impl FnMut(usize, &mut String) -> Result<()>) -> Result<ArrayRef> {
        self.each_text_or_null(&mut |row, out| f(row, out).map(|()| true))
    }

    /// Like [`Args::each_text`], where a text depends only on a key that neighbours often share, as the times of a log do.
    pub fn each_text_by<K: PartialEq>(
        &self,
        key_of: impl Fn(usize) -> K,
        write: impl Fn(usize, &mut String),
    ) -> Result<ArrayRef> {
        let (mut builder, mut text, mut last) = (TextBuilder::new(self.rows), String::new(), None);
        for row in (0..self.rows).map(paced(|row| row)) {
            let before = std::mem::replace(&mut last, self.is_valid(row).then(|| key_of(row)));
            if last.is_none() {
                builder.push_null();
            } else if last == before {
                builder.repeat();
            } else {
                text.clear();
                write(row, &mut text);
                builder.push(&text)?;
            }
        }
        Ok(builder.finish())
    }

    /// Like [`Args::each_text`]; where `f` gives false, the result is NULL.
    pub fn each_text_or_null(&self, f: &mut dyn FnMut(usize, &mut String) -> Result<bool>) -> Result<ArrayRef> {
        let (mut builder, mut text) = (TextBuilder::new(self.rows), String::new());
        let mut pace = Pace::default();
        for row in 0..self.rows {
            pace.step();
            text.clear();
            if self.is_valid(row) && f(row, &mut text)? {
                builder.push(&text)?;
            } else {
                builder.push_null();
            }
        }
        Ok(builder.finish())
    }
}
