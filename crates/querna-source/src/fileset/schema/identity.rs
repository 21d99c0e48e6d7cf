//! What a table's log says of a field, by which it is found in files that were written under other names, or without it.

use arrow::datatypes::Field;

/// Where Arrow keeps the number that stays with a Parquet field when it is renamed.
const ID: &str = "PARQUET:field_id";
/// The prefix keeps these from being taken for a column's attributes.
const NAMES: &str = "PARQUET:stored_names";
const DEFAULT: &str = "PARQUET:default";

/// A field of a table with a log.
pub struct Identity<'a> {
    /// What finds it in a file that has ids.
    pub id: Option<i64>,
    /// What it may be called in any other.
    pub names: Vec<&'a str>,
    /// Its value in a file that lacks it, as SQL spells that.
    pub default: Option<String>,
}

impl Identity<'_> {
    /// The field, with this in its metadata.
    pub fn mark(self, mut field: Field) -> Field {
        let entries =
            [(ID, self.id.map(|id| id.to_string())), (NAMES, Some(self.names.join("\0"))), (DEFAULT, self.default)];
        field.metadata_mut().extend(entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        field
    }
}

pub(super) fn id(field: &Field) -> Option<&str> {
    field.metadata().get(ID).map(String::as_str)
}

pub(super) fn stored_names(field: &Field) -> impl Iterator<Item = &str> + Clone {
    field.metadata().get(NAMES).unwrap_or(field.name()).split('\0')
}

pub(super) fn default(field: &Field) -> Option<&str> {
    field.metadata().get(DEFAULT).map(String::as_str)
}

/// The field as a query sees it.
pub(super) fn unmarked(mut field: Field) -> Field {
    if field.metadata().contains_key(NAMES) {
        [ID, NAMES, DEFAULT].into_iter().for_each(|key| _ = field.metadata_mut().remove(key));
    }
    field
}
