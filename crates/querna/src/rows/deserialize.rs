//! Shows one row, or one value, to serde.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::cells::{Cells, Values};
use crate::{Error, ErrorKind};

type Mismatch = de::value::Error;
type Result<T> = std::result::Result<T, Mismatch>;

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub columns: &'a [(String, Cells)],
    pub row: usize,
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    cells: &'a Cells,
    row: usize,
}

/// The columns of a row in turn, which adds the column's name to an error.
struct Columns<'a> {
    rest: &'a [(String, Cells)],
    row: usize,
}

fn mismatch(message: impl Display) -> Mismatch {
    de::Error::custom(message)
}

impl<'a> Row<'a> {
    pub fn read<T: DeserializeOwned>(self) -> crate::Result<T> {
        let failed = |error| format!("cannot read a row as {}: {error}", std::any::type_name::<T>());
        T::deserialize(self).map_err(|error| Error::new(ErrorKind::Value, failed(error)))
    }

    fn in_turn(self) -> Columns<'a> {
        Columns { rest: self.columns, row: self.row }
    }

    fn only<T>(self, read: impl FnOnce(Cell<'a>) -> Result<T>) -> Result<T> {
        match self.columns {
            [_] => self.in_turn().read_next(read),
            all => Err(mismatch(format_args!("it has {} columns; take a tuple or a struct", all.len()))),
        }
    }
}

impl<'a> Columns<'a> {
    fn read_next<T>(&mut self, read: impl FnOnce(Cell<'a>) -> Result<T>) -> Result<T> {
        let (name, cells) = self.rest.split_off_first().ok_or_else(|| mismatch("it has no more columns"))?;
        read(Cell { cells, row: self.row }).map_err(|error| mismatch(format_args!("\"{name}\": {error}")))
    }
}

impl<'de> de::SeqAccess<'de> for Columns<'_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        (!self.rest.is_empty()).then(|| self.read_next(|cell| seed.deserialize(cell))).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Columns<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.rest.first().map(|(name, _)| seed.deserialize(name.as_str().into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.read_next(|cell| seed.deserialize(cell))
    }
}

macro_rules! forward_to_only_column {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.only(|cell| cell.$method(visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.in_turn())
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        if len != self.columns.len() {
            return Err(mismatch(format_args!("it has {} columns, not {len}", self.columns.len())));
        }
        visitor.visit_seq(self.in_turn())
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        self.only(|cell| cell.deserialize_enum("", &[], visitor))
    }

    forward_to_only_column! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f32 deserialize_f64 deserialize_char
        deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf deserialize_option deserialize_seq
    }

    forward_to_deserialize_any!(unit unit_struct map struct identifier ignored_any);
}

impl<'a> Cell<'a> {
    fn values(self) -> Option<&'a Values> {
        self.cells.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(self.row)).then_some(&self.cells.values)
    }

    fn each(cells: &'a Cells, offsets: &[i32], row: usize) -> impl Iterator<Item = Self> + use<'a> {
        (offsets[row] as usize..offsets[row + 1] as usize).map(move |row| Self { cells, row })
    }

    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Some(Values::Digits(numbers)) = self.values() else { return self.deserialize_any(visitor) };
        let digits = numbers.value(self.row);
        let whole = digits.split_once('.').filter(|(_, places)| places.bytes().all(|it| it == b'0'));
        let whole = whole.map_or(digits, |(whole, _)| whole);
        match (whole.parse(), whole.parse(), whole.parse(), whole.parse()) {
            (Ok(number), ..) => visitor.visit_i64(number),
            (_, Ok(number), ..) => visitor.visit_u64(number),
            (.., Ok(number), _) => visitor.visit_i128(number),
            (.., Ok(number)) => visitor.visit_u128(number),
            _ => Err(mismatch(format_args!("{digits} is no integer"))),
        }
    }

    fn float<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.values() {
            Some(Values::Digits(numbers)) => visitor.visit_f64(numbers.value(self.row).parse().map_err(mismatch)?),
            _ => self.deserialize_any(visitor),
        }
    }
}

macro_rules! forward_to {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (row, Some(values)) = (self.row, self.values()) else {
            return visitor.visit_unit::<Mismatch>().map_err(|_| mismatch("it is NULL; take an Option"));
        };
        match values {
            Values::Boolean(values) => visitor.visit_bool(values.value(row)),
            Values::Signed(values) => visitor.visit_i64(values.value(row)),
            Values::Unsigned(values) => visitor.visit_u64(values.value(row)),
            Values::Float(values) => visitor.visit_f64(values.value(row)),
            Values::Digits(values) | Values::Text(values) => visitor.visit_str(values.value(row)),
            Values::Bytes(values) => visitor.visit_bytes(values.value(row)),
            Values::List(offsets, items) => {
                SeqDeserializer::new(Self::each(items, offsets, row)).deserialize_any(visitor)
            }
            Values::Struct(columns) => Row { columns, row }.deserialize_any(visitor),
            Values::Map(offsets, parts) => {
                let [keys, values] = parts.each_ref().map(|part| Self::each(part, offsets, row));
                MapDeserializer::new(keys.zip(values)).deserialize_any(visitor)
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.values().is_some() { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.values() {
            Some(Values::Bytes(bytes)) => {
                SeqDeserializer::new(bytes.value(self.row).iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        match self.values() {
            Some(Values::Struct(columns)) => Row { columns, row: self.row }.deserialize_tuple(len, visitor),
            _ => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.values() {
            Some(Values::Text(labels)) => visitor.visit_enum(labels.value(self.row).into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to! {
        integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    forward_to!(float: deserialize_f32 deserialize_f64);

    forward_to_deserialize_any!(bool char str string bytes byte_buf unit unit_struct map struct identifier ignored_any);
}

impl IntoDeserializer<'_, Mismatch> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
