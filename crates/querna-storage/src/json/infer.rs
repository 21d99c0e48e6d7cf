//! Reads a whole file once to find its columns, so that no late key or value is lost.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::{DataType, Date32Type, Field, Fields, Schema};
use hashbrown::HashMap;
use querna_expr::types;
use querna_plan::Result;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::READ_BYTES;
use crate::error::{InFile, cannot_read};
use crate::files::{NOT_UTF8, TextFile};

const PIECE_BYTES: u64 = 4 << 20;

/// An object with more keys than this uses them as data.
const MAX_KEYS: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Survey {
    pub schema: Schema,
    pub rows: u64,
    /// Offsets between top-level values, from which the text can be read.
    pub piece_starts: Vec<u64>,
}

impl Survey {
    pub(super) fn of(text: &TextFile) -> Result<Self> {
        let stream = text.stream(&text.input.open()?, 0..u64::MAX).reading(text.path())?;
        let offset = Cell::new(0);
        let mut parser =
            serde_json::Deserializer::from_reader(Counted(BufReader::with_capacity(READ_BYTES, stream), &offset));
        let (mut rows, mut piece_starts) = (Rows::default(), vec![0]);
        // `end` looks past white space, and fails if a value follows.
        while let Err(more) = parser.end() {
            let parsed = if more.is_io() { Err(more) } else { (&mut rows).deserialize(&mut parser) };
            parsed.map_err(explain).reading(text.path())?;
            if text.seekable_len().is_some() && offset.get() >= piece_starts.len() as u64 * PIECE_BYTES {
                piece_starts.push(offset.get());
            }
        }
        if rows.keys.shapes.is_empty() {
            return Err(cannot_read(text.path(), "it holds no JSON object with a key"));
        }
        Ok(Self { schema: Schema::new(rows.keys.fields()), rows: rows.count, piece_starts })
    }

    /// About how much memory this takes.
    pub(super) fn bytes(&self) -> usize {
        self.schema.fields().size() + size_of_val(self.piece_starts.as_slice())
    }
}

fn explain(error: serde_json::Error) -> String {
    match error.to_string() {
        message if message.starts_with("invalid unicode code point") => format!("line {}: {NOT_UTF8}", error.line()),
        message if error.is_io() => message,
        message => format!("it is not a table in JSON: {message}"),
    }
}

/// Counts the bytes that pass.
struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.set(self.1.get() + read as u64))
    }
}

/// The narrowest type that holds the values seen in one place.
#[derive(Default)]
enum Shape {
    #[default]
    Unseen,
    Scalar(Scalar),
    List(Box<Shape>),
    Object(Keys),
    /// Lists or objects among other values.
    Mixed,
}

/// Within each family, a later kind holds the earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scalar {
    Boolean,
    Integer,
    HugeInteger,
    Float,
    Date,
    Timestamp,
    ZonedTimestamp,
    Text,
}

impl Scalar {
    fn of_text(text: &str) -> Self {
        match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _] if Date32Type::parse(text).is_some() => Self::Date,
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', time @ ..]
                if string_to_datetime(&chrono::Utc, text).is_ok() =>
            {
                if time.iter().all(|byte| b"0123456789:.".contains(byte)) {
                    Self::Timestamp
                } else {
                    Self::ZonedTimestamp
                }
            }
            _ => Self::Text,
        }
    }

    fn common(self, other: Self) -> Self {
        let families = [Self::Boolean..=Self::Boolean, Self::Integer..=Self::Float, Self::Date..=Self::ZonedTimestamp];
        let related = families.iter().any(|family| family.contains(&self) && family.contains(&other));
        if related { self.max(other) } else { Self::Text }
    }
}

impl Shape {
    fn see<E>(&mut self, scalar: Scalar) -> Result<(), E> {
        *self = match self {
            Self::Unseen => Self::Scalar(scalar),
            Self::Scalar(before) => Self::Scalar(before.common(scalar)),
            _ => Self::Mixed,
        };
        Ok(())
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Unseen | Self::Mixed | Self::Scalar(Scalar::Text) => DataType::Utf8View,
            Self::Scalar(Scalar::Boolean) => DataType::Boolean,
            Self::Scalar(Scalar::Integer) => DataType::Int64,
            Self::Scalar(Scalar::HugeInteger) => types::decimal(types::DECIMAL_DIGITS, 0),
            Self::Scalar(Scalar::Float) => DataType::Float64,
            Self::Scalar(Scalar::Date) => DataType::Date32,
            Self::Scalar(Scalar::Timestamp) => types::TIMESTAMP,
            Self::Scalar(Scalar::ZonedTimestamp) => types::timestamp_tz(),
            Self::List(item) => types::list(item.data_type()),
            Self::Object(keys) => DataType::Struct(keys.fields()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Shape {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Shape {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        self.see(Scalar::Boolean)
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        self.see(Scalar::Integer)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.see(if i64::try_from(value).is_ok() { Scalar::Integer } else { Scalar::HugeInteger })
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        self.see(Scalar::Float)
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        if matches!(self, Shape::Scalar(Scalar::Text)) { Ok(()) } else { self.see(Scalar::of_text(text)) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if matches!(self, Shape::Unseen) {
            *self = Shape::List(Box::default());
        }
        let Shape::List(item) = self else {
            *self = Shape::Mixed;
            return Shape::Unseen.visit_seq(items);
        };
        while items.next_element_seed(&mut **item)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        if matches!(self, Shape::Unseen) {
            *self = Shape::Object(Keys::default());
        }
        let Shape::Object(keys) = self else {
            *self = Shape::Mixed;
            return Shape::Unseen.visit_map(entries);
        };
        keys.see(entries)
    }
}

/// The keys of the objects in one place, in order of first appearance.
#[derive(Default)]
struct Keys {
    shapes: Vec<(String, Shape)>,
    positions: HashMap<String, usize>,
}

impl Keys {
    fn see<'de, A: MapAccess<'de>>(&mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(position) = entries.next_key_seed(&mut *self)? {
            entries.next_value_seed(&mut self.shapes[position].1)?;
        }
        Ok(())
    }

    fn fields(&self) -> Fields {
        self.shapes.iter().map(|(key, shape)| Field::new(key, shape.data_type(), true)).collect()
    }
}

/// Reads a key, and gives its position.
impl<'de> DeserializeSeed<'de> for &mut Keys {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<usize, D::Error> {
        key.deserialize_str(self)
    }
}

impl Visitor<'_> for &mut Keys {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<usize, E> {
        if self.shapes.len() > MAX_KEYS {
            return Err(E::custom(format!("more than {MAX_KEYS} different keys")));
        }
        Ok(*self.positions.entry_ref(key).or_insert_with(|| {
            self.shapes.push((key.to_owned(), Shape::Unseen));
            self.shapes.len() - 1
        }))
    }
}

/// The objects at the top of a file, or in arrays there.
#[derive(Default)]
struct Rows {
    keys: Keys,
    count: u64,
    in_array: bool,
}

impl<'de> DeserializeSeed<'de> for &mut Rows {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        if self.in_array { value.deserialize_map(self) } else { value.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for &mut Rows {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object for each row")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        self.in_array = true;
        while rows.next_element_seed(&mut *self)?.is_some() {}
        self.in_array = false;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        self.count += 1;
        self.keys.see(entries)
    }
}
