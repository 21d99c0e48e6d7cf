//! Finds the types that hold all values in a file.

use std::fmt;

use arrow::datatypes::Fields;
use hashbrown::HashMap;
use querna_expr::Type;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::scalar::Scalar;
use crate::files::precision::LARGE;

/// An object with more keys than this uses them as data.
const MAX_KEYS: usize = 1 << 16;

/// The narrowest type that holds the values seen in one place.
#[derive(Clone, Debug, Default)]
enum Shape {
    #[default]
    Unseen,
    Scalar(Scalar),
    List(Box<Shape>),
    Object(Keys),
    /// Lists or objects among other values.
    Mixed,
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

    #[inline]
    fn see_integer<E>(&mut self, value: i128) -> Result<(), E> {
        let before = if let Self::Scalar(before) = self { Some(*before) } else { None };
        self.see(Scalar::of_integer(value, before))
    }

    fn merge(&mut self, other: Self) -> Result<(), String> {
        match (&mut *self, other) {
            (_, Self::Unseen) => {}
            (Self::Unseen, other) => *self = other,
            (_, Self::Scalar(scalar)) => return self.see(scalar),
            (Self::List(item), Self::List(other)) => item.merge(*other)?,
            (Self::Object(keys), Self::Object(other)) => keys.merge(other)?,
            _ => *self = Self::Mixed,
        }
        Ok(())
    }

    fn data_type(&self) -> Type {
        match self {
            Self::Unseen | Self::Mixed => Type::Text,
            Self::Scalar(scalar) => scalar.data_type(),
            Self::List(item) => Type::list(&item.data_type()),
            Self::Object(keys) => Type::Struct(keys.fields()),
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

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.see_integer(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.see_integer(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        // Only its spelling tells whether a double holds it, so the row is parsed again with a stand-in.
        if value.abs() >= LARGE {
            return Err(E::custom("a number is too long"));
        }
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
#[derive(Clone, Debug, Default)]
pub(super) struct Keys {
    shapes: Vec<(String, Shape)>,
    positions: HashMap<String, usize>,
    /// The position of the key that was seen last.
    last: usize,
}

impl Keys {
    fn see<'de, A: MapAccess<'de>>(&mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(position) = entries.next_key_seed(&mut *self)? {
            entries.next_value_seed(&mut self.shapes[position].1)?;
        }
        Ok(())
    }

    /// Takes in the keys of later objects.
    pub(super) fn merge(&mut self, other: Self) -> Result<(), String> {
        other.shapes.into_iter().try_for_each(|(key, shape)| {
            let position = self.position(&key)?;
            self.shapes[position].1.merge(shape)
        })
    }

    #[inline]
    fn position(&mut self, key: &str) -> Result<usize, String> {
        if self.shapes.len() > MAX_KEYS {
            return Err(format!("more than {MAX_KEYS} different keys"));
        }
        // Most objects list their keys in one order.
        let expected = if self.last + 1 < self.shapes.len() { self.last + 1 } else { 0 };
        self.last = match self.shapes.get(expected) {
            Some((next, _)) if next == key => expected,
            _ => *self.positions.entry_ref(key).or_insert_with(|| {
                self.shapes.push((key.to_owned(), Shape::Unseen));
                self.shapes.len() - 1
            }),
        };
        Ok(self.last)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shapes.is_empty()
    }

    /// Of this one's `fields`, those for the keys of `part`, which it has taken in.
    pub(super) fn fields_of(&self, part: &Self, fields: &Fields) -> Fields {
        part.shapes.iter().filter_map(|(key, _)| Some(fields[*self.positions.get(key)?].clone())).collect()
    }

    pub(super) fn fields(&self) -> Fields {
        self.shapes.iter().map(|(key, shape)| shape.data_type().field(key)).collect()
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
        self.position(key).map_err(E::custom)
    }
}

/// Takes in the object of one row, or with no keys to add to only checks it.
pub(super) struct Row<'a>(pub Option<&'a mut Keys>);

impl<'de> Visitor<'de> for Row<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object for each row")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        match self.0 {
            Some(keys) => keys.see(entries),
            None => IgnoredAny.visit_map(entries).map(drop),
        }
    }
}
