//! Arrow fields, which take a column's type and attributes across every boundary of the engine.

use arrow::datatypes::{Field, Metadata};

use super::{Type, rules};

const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";
const REFINEMENT: &str = "querna:type";

/// What is known of a column besides its type, such as its `units`.
pub type Attributes = Metadata;

/// How the metadata of a field names a type.
pub(crate) enum Mark {
    /// An Arrow extension type and its parameter, for values that their physical form alone would misrepresent.
    Extension(&'static str, &'static str),
    /// A key of our own, for values that are right as their physical form. Polars, for one, computes nothing with an
    /// extension type that it does not know.
    Refinement(&'static str),
}

impl Mark {
    pub(super) fn is_on(&self, field: &Field) -> bool {
        match *self {
            Self::Extension(name, parameter) => {
                field.extension_type_name() == Some(name)
                    && field.extension_type_metadata().unwrap_or_default() == parameter
            }
            Self::Refinement(name) => field.metadata().get(REFINEMENT).is_some_and(|given| given == name),
        }
    }

    fn into_metadata(self) -> Metadata {
        match self {
            Self::Extension(name, parameter) => [(EXTENSION_NAME, name), (EXTENSION_METADATA, parameter)].into(),
            Self::Refinement(name) => [(REFINEMENT, name)].into(),
        }
    }
}

impl Type {
    /// The type of a field's values. An extension type that querna does not know is read as its storage.
    pub fn of(field: &Field) -> Self {
        let marked = if field.metadata().is_empty() { None } else { rules::marked(field) };
        marked.unwrap_or_else(|| field.data_type().into())
    }

    /// A nullable field of this type, in its physical form: the inverse of [`Type::of`].
    pub fn field(&self, name: impl Into<String>) -> Field {
        let metadata = self.rules().map(|rules| rules.mark().into_metadata());
        Field::new(name, self.physical(), true).with_metadata(metadata.unwrap_or_default())
    }
}

/// The metadata of a field that describes its values, and not their type or their place in one file.
pub(crate) fn attributes_of(field: &Field) -> Attributes {
    let is_attribute = |key: &str| !(key.starts_with("ARROW:") || key.starts_with("PARQUET:") || key == REFINEMENT);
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
