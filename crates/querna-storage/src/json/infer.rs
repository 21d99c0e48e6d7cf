//! Finds the types that hold all values in a file.

use arrow::datatypes::Fields;
use hashbrown::HashMap;
use querna_expr::Type;
use querna_expr::json::{Observer, Word};

use super::scalar::Scalar;

/// An object with more keys than this uses them as data.
const MAX_KEYS: usize = 1 << 16;

/// The narrowest type that holds the values seen in one place.
#[derive(Clone, Debug, Default)]
pub(super) enum Shape {
    #[default]
    Unseen,
    Scalar(Scalar),
    List(Box<Shape>),
    Object(Keys),
    /// Lists or objects among other values. It takes in anything, and stays as it is.
    Mixed,
}

impl Shape {
    #[inline(always)]
    fn see(&mut self, scalar: Scalar) {
        match self {
            Self::Scalar(before) if *before == scalar => {}
            Self::Scalar(before) => *before = before.common(scalar),
            Self::Unseen => *self = Self::Scalar(scalar),
            _ => *self = Self::Mixed,
        }
    }

    pub(super) fn into_keys(self) -> Keys {
        if let Self::Object(keys) = self { keys } else { Keys::default() }
    }

    fn merge(&mut self, other: Self) -> Result<(), String> {
        match (&mut *self, other) {
            (_, Self::Unseen) => {}
            (Self::Unseen, other) => *self = other,
            (_, Self::Scalar(scalar)) => self.see(scalar),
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
            Self::Object(keys) if keys.are_data() => {
                let mut value = Self::Unseen;
                let merged = keys.shapes.iter().try_for_each(|(_, shape)| value.merge(shape.clone()));
                Type::map(&Type::Text, &merged.map_or(Type::Text, |()| value.data_type()))
            }
            Self::Object(keys) => Type::Struct(keys.fields()),
        }
    }
}

impl Observer for Shape {
    #[inline(always)]
    fn wants_text(&self) -> bool {
        !matches!(self, Self::Scalar(Scalar::Text) | Self::Mixed)
    }

    fn see_text(&mut self, text: &str) {
        self.see(Scalar::of_text(text));
    }

    #[inline(always)]
    fn see_word(&mut self, word: Word, spelled: &str) -> bool {
        let before = if let Self::Scalar(scalar) = self { Some(*scalar) } else { None };
        Scalar::of_word(word, spelled, before).into_iter().for_each(|scalar| self.see(scalar));
        true
    }

    fn items(&mut self) -> &mut Self {
        match self {
            Self::List(_) => {}
            Self::Unseen => *self = Self::List(Box::default()),
            _ => *self = Self::Mixed,
        }
        if let Self::List(item) = self { item } else { self }
    }

    fn see_object(&mut self) {
        match self {
            Self::Object(_) => {}
            Self::Unseen => *self = Self::Object(Keys::default()),
            _ => *self = Self::Mixed,
        }
    }

    fn member(&mut self, key: &str) -> Result<&mut Self, String> {
        let Self::Object(keys) = self else { return Ok(self) };
        keys.last = keys.position(key)?;
        Ok(&mut keys.shapes[keys.last].1)
    }

    #[inline(always)]
    fn expected_key(&self) -> Option<&str> {
        if let Self::Object(keys) = self { Some(keys.quoted.get(keys.expected())?) } else { None }
    }

    #[inline(always)]
    fn expected_member(&mut self) -> &mut Self {
        let Self::Object(keys) = self else { return self };
        keys.last = keys.expected();
        &mut keys.shapes[keys.last].1
    }

    fn see_width(&mut self, members: usize) {
        if let Self::Object(keys) = self {
            keys.widest = keys.widest.max(members);
        }
    }
}

/// The keys of the objects in one place, in order of first appearance.
#[derive(Clone, Debug, Default)]
pub(super) struct Keys {
    shapes: Vec<(String, Shape)>,
    /// Each key as it is usually spelled.
    quoted: Vec<String>,
    positions: HashMap<String, usize>,
    /// The position of the key that was seen last.
    last: usize,
    /// The most members that one object has had.
    widest: usize,
}

impl Keys {
    /// Whether there are many keys and each object has few, so that a struct would be nearly all NULL.
    fn are_data(&self) -> bool {
        self.shapes.len() > 200.max(10 * self.widest)
    }

    /// Takes in the keys of later objects.
    pub(super) fn merge(&mut self, other: Self) -> Result<(), String> {
        self.widest = self.widest.max(other.widest);
        other.shapes.into_iter().try_for_each(|(key, shape)| {
            let position = self.position(&key)?;
            self.shapes[position].1.merge(shape)
        })
    }

    /// The position of the key that should come next. Most objects list their keys in one order.
    #[inline(always)]
    fn expected(&self) -> usize {
        if self.last + 1 < self.shapes.len() { self.last + 1 } else { 0 }
    }

    fn position(&mut self, key: &str) -> Result<usize, String> {
        if self.shapes.len() > MAX_KEYS {
            return Err(format!("more than {MAX_KEYS} different keys"));
        }
        Ok(*self.positions.entry_ref(key).or_insert_with(|| {
            self.shapes.push((key.to_owned(), Shape::Unseen));
            self.quoted.push(serde_json::Value::from(key).to_string());
            self.shapes.len() - 1
        }))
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
