//! Arrow fields, which take a column's type and attributes across every boundary of the engine.

use arrow::datatypes::{DataType, Field, FieldRef, Metadata};

use super::time_tz::TimeTz;
use super::{Labels, Rules, Type, rules};

const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";
const REFINEMENT: &str = "querna:type";
const LABELS: &str = "querna:type:labels";
pub(super) const POLARS_LABELS: &str = "_PL_ENUM_VALUES2";
/// The starts of keys that are no attributes. Polars keeps its own types under `_PL_`.
const RESERVED: [&str; 4] = ["ARROW:", "PARQUET:", "_PL_", REFINEMENT];

/// What is known of a column besides its type, such as its `units`.
pub type Attributes = Metadata;

/// How the metadata of a field names a type.
pub(crate) enum Mark {
    /// An Arrow extension type and its parameter, for values that their physical form alone would misrepresent.
    Extension(&'static str, &'static str),
    /// A key of our own, for values that are right as their physical form. Polars, for one, computes nothing with an
    /// extension type that it does not know.
    Refinement(&'static str),
    /// The labels of an ENUM.
    Labels(String),
}

impl Mark {
    pub(super) fn is_on(&self, field: &Field) -> bool {
        match *self {
            Self::Extension(name, parameter) => {
                field.extension_type_name() == Some(name)
                    && field.extension_type_metadata().unwrap_or_default() == parameter
            }
            Self::Refinement(name) => field.metadata().get(REFINEMENT).is_some_and(|given| given == name),
            Self::Labels(ref labels) => field.metadata().get(LABELS) == Some(labels),
        }
    }

    fn into_metadata(self) -> Metadata {
        match self {
            Self::Extension(name, parameter) => [(EXTENSION_NAME, name), (EXTENSION_METADATA, parameter)].into(),
            Self::Refinement(name) => [(REFINEMENT, name)].into(),
            Self::Labels(labels) => [(LABELS, labels)].into(),
        }
    }
}

impl Type {
    /// The type of a field's values. An extension type that querna does not know is read as its storage.
    pub fn of(field: &Field) -> Self {
        match field {
            _ if field.metadata().is_empty() => field.data_type().into(),
            _ if is_bool8(field) => Self::Boolean,
            _ if field.extension_type_name() == Some("arrow.json") && is_text(field) => Self::Json,
            _ => spelled_type(field).or_else(|| rules::marked(field)).unwrap_or_else(|| field.data_type().into()),
        }
    }

    /// A nullable field of this type, in its physical form: the inverse of [`Type::of`].
    pub fn field(&self, name: impl Into<String>) -> Field {
        let metadata = self.rules().map(|rules| rules.mark().into_metadata());
        Field::new(name, self.physical(), true).with_metadata(metadata.unwrap_or_default())
    }
}

/// Whether a field has Arrow's extension type for booleans of one byte each.
fn is_bool8(field: &Field) -> bool {
    field.extension_type_name() == Some("arrow.bool8") && *field.data_type() == DataType::Int8
}

fn is_text(field: &Field) -> bool {
    !field.data_type().is_nested() && Type::from(field.data_type()) == Type::Text
}

/// The type that a field is marked with, if that is one that leaves as text. The field may have either form.
pub(super) fn spelled_type(field: &Field) -> Option<Type> {
    let own = match field.metadata().get(LABELS).or_else(|| field.metadata().get(POLARS_LABELS)) {
        Some(encoded) => Type::Enum(Labels::decode(encoded)?.into()),
        None => TimeTz.mark().is_on(field).then_some(Type::TimeTz)?,
    };
    (is_text(field) || *field.data_type() == own.physical()).then_some(own)
}

/// Whether a list's items or a struct's field can be held as they come. Their layout can, but not bytes for bits, nor
/// text for a number.
pub(super) fn is_held_as_given(member: &FieldRef) -> bool {
    use DataType::*;
    match member.data_type() {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) | Map(item, _) => {
            is_held_as_given(item)
        }
        Struct(fields) => fields.iter().all(is_held_as_given),
        _ if member.metadata().is_empty() => true,
        _ => !(is_bool8(member) || is_text(member) && spelled_type(member).is_some()),
    }
}

/// The field in which a list's items or a struct's field are held.
pub(super) fn held(member: &FieldRef) -> FieldRef {
    if is_held_as_given(member) {
        member.clone()
    } else {
        internal_field(member).with_nullable(member.is_nullable()).into()
    }
}

/// The metadata of a field that describes its values, and not their type or their place in one file.
pub(crate) fn attributes_of(field: &Field) -> Attributes {
    let is_attribute = |key: &str| !RESERVED.iter().any(|prefix| key.starts_with(prefix));
    field.metadata().iter().filter(|(key, _)| is_attribute(key)).collect()
}

pub(crate) fn with_attributes(mut field: Field, attributes: &Attributes) -> Field {
    field.metadata_mut().extend(attributes);
    field
}

/// A field as a source offers it to the engine: nullable and in physical form, with its type and attributes kept.
pub fn internal_field(field: &Field) -> Field {
    with_attributes(Type::of(field).field(field.name()), &attributes_of(field))
}
