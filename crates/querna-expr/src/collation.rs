//! Collations: ways of comparing text, each of which compares a key that is made of it.
//!
//! A collation is no part of a type. A column has it among its attributes, `COLLATE` is a call that changes no value,
//! and a function of text passes on that of its arguments. Whatever compares, sorts or groups asks for the key.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::datatypes::Field;

use crate::args::Args;
use crate::function::{Call, cost};
use crate::functions::unicode::{composed, lower_case, without_accents};
use crate::{Attributes, Error, Expr, Lists, Op, Result, Type};

/// The attribute that names a column's collation.
const ATTRIBUTE: &str = "querna:collation";
const COLLATE: &str = "collate";
const KEY: &str = "collation_key";

/// What a comparison of text overlooks. The default compares bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Collation {
    case: bool,
    accents: bool,
    composition: bool,
}

impl FromStr for Collation {
    type Err = Error;

    /// Reads names with dots between them, such as `NOCASE.NOACCENT`.
    fn from_str(names: &str) -> Result<Self> {
        let mut collation = Self::default();
        for name in names.split('.') {
            match name.to_ascii_lowercase().as_str() {
                "nocase" => collation.case = true,
                "noaccent" => collation.accents = true,
                "nfc" => collation.composition = true,
                "binary" | "c" | "posix" => {}
                _ => return Err(Error::Unsupported(format!("the collation {name}"))),
            }
        }
        Ok(collation)
    }
}

impl fmt::Display for Collation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [(self.case, "nocase"), (self.accents, "noaccent"), (self.composition, "nfc")];
        let names: Vec<_> = all.into_iter().filter_map(|(is_chosen, name)| is_chosen.then_some(name)).collect();
        if names.is_empty() { f.write_str("binary") } else { f.write_str(&names.join(".")) }
    }
}

impl Collation {
    /// Whether it compares bytes.
    pub fn is_binary(self) -> bool {
        self == Self::default()
    }

    /// The attributes of a column that has it.
    pub fn among(self, attributes: Attributes) -> Attributes {
        if self.is_binary() { attributes } else { attributes.with(ATTRIBUTE, self.to_string()) }
    }

    /// A field as it leaves the session, which a collation does not.
    pub fn removed_from(field: &Field) -> Field {
        let mut field = field.clone();
        field.metadata_mut().remove(ATTRIBUTE);
        field
    }

    fn write_key(self, text: &str, out: &mut String) {
        let text = if self.composition { composed(text) } else { Cow::Borrowed(text) };
        let text = if self.accents { without_accents(&text) } else { Cow::Borrowed(&*text) };
        if self.case { lower_case(&text, out) } else { out.push_str(&text) }
    }

    /// The keys of text, or of lists of it at any depth.
    fn keys(self, values: &ArrayRef, data_type: &Type) -> Result<ArrayRef> {
        let Some(item) = data_type.item() else {
            let texts = values.as_string_view();
            return Args::of(values, data_type, data_type).each_text(|row, out| {
                self.write_key(texts.value(row), out);
                Ok(())
            });
        };
        let lists = Lists::of(values)?;
        let keys = self.keys(&lists.items, &item)?;
        let field = Field::new_list_field(keys.data_type().clone(), true);
        Ok(Arc::new(ListArray::try_new(field.into(), lists.offsets, keys, values.logical_nulls())?))
    }

    /// What a value is compared by in this collation.
    pub fn key_of(self, value: Expr) -> Result<Expr> {
        fn key_type(given: &Type) -> Type {
            given.item().map_or(Type::Text, |item| Type::list(&key_type(&item)))
        }
        if self.is_binary() || !holds_text(&value.data_type) {
            return Ok(value);
        }
        let data_type = key_type(&value.data_type);
        let call = Call::new(KEY, "text, collation", vec![value, Expr::literal(self.to_string().as_str())]);
        call.total().returns(data_type, move |args| self.keys(&args.expanded(0)?, &args.types[0]))
    }
}

fn holds_text(data_type: &Type) -> bool {
    *data_type == Type::Text || data_type.item().is_some_and(|item| holds_text(&item))
}

/// The collation in which values are compared with each other. One that has none takes that of the others.
fn shared<'a>(values: impl IntoIterator<Item = &'a Expr>) -> Result<Collation> {
    let mut collations = values.into_iter().map(Expr::collation).filter(|collation| !collation.is_binary());
    let first = collations.next().unwrap_or_default();
    match collations.find(|other| *other != first) {
        Some(other) => Err(Error::Type(format!("cannot compare text in the collations {first} and {other}"))),
        None => Ok(first),
    }
}

/// The keys by which values are compared with each other.
pub(crate) fn keys(values: Vec<Expr>) -> Result<Vec<Expr>> {
    let collation = shared(&values)?;
    if collation.is_binary() { Ok(values) } else { values.into_iter().map(|value| collation.key_of(value)).collect() }
}

impl Expr {
    /// `self COLLATE collation`.
    pub fn collate(self, collation: Collation) -> Result<Self> {
        let call = Call::new(COLLATE, "text, collation", vec![self, Self::literal(collation.to_string().as_str())]);
        call.expect(0, &Type::Text)?.total().costs(cost::VECTOR).returns(Type::Text, |args| args.expanded(0))
    }

    /// How this is compared, if it is text or a list of it.
    pub fn collation(&self) -> Collation {
        let named = |name: Option<&str>| name.and_then(|name| name.parse().ok()).unwrap_or_default();
        match &self.op {
            _ if !holds_text(&self.data_type) => Collation::default(),
            Op::Column(symbol) => named(symbol.attributes().get(ATTRIBUTE).map(String::as_str)),
            Op::Call(function) if function.name() == COLLATE => {
                named(self.args.last().and_then(Self::as_literal).and_then(|name| name.as_str()))
            }
            Op::Call(function) if function.name() == KEY => Collation::default(),
            _ => self.args.iter().map(Self::collation).find(|collation| !collation.is_binary()).unwrap_or_default(),
        }
    }

    /// The keys by which some values are all compared with each other.
    pub fn collation_keys<const N: usize>(mut values: [Self; N]) -> Result<[Self; N]> {
        let collation = shared(&values)?;
        for value in values.iter_mut().filter(|_| !collation.is_binary()) {
            *value = collation.key_of(value.clone())?;
        }
        Ok(values)
    }

    /// What this is sorted and grouped by: itself, unless it has a collation.
    pub fn collation_key(self) -> Result<Self> {
        self.collation().key_of(self)
    }
}

impl Call {
    /// Makes the first two arguments, which the function compares, the keys of their collation.
    pub fn collated(mut self) -> Result<Self> {
        let others = self.args.split_off(self.args.len().min(2));
        self.args = keys(self.args)?;
        self.args.extend(others);
        Ok(self)
    }
}
