//! The options of `read_json`.

use arrow::datatypes::{Field, Fields};
use querna_expr::Type;
use querna_source::{Error, Options, Result};

use crate::files::{TextOptions, TimeFormats};

/// These tell DuckDB how much to sample and when to take objects for maps. We look at every row.
const HINTS: [&str; 5] = [
    "sample_size",
    "maximum_object_size",
    "maximum_sample_files",
    "map_inference_threshold",
    "field_appearance_threshold",
];

#[derive(Debug)]
pub(super) struct ReadOptions {
    pub text: TextOptions,
    /// Every layout is recognised without being named, so this is only checked.
    pub wants_array: Option<bool>,
    pub columns: Option<Fields>,
    /// Whether each key is a column. If not, one column has the whole object.
    pub has_records: bool,
    /// Below so many levels, values stay JSON.
    pub most_levels: Option<usize>,
    pub ignores_errors: bool,
    pub formats: TimeFormats,
}

impl ReadOptions {
    pub(super) fn take(mut options: Options) -> Result<Self> {
        HINTS.into_iter().try_for_each(|hint| options.scalar(hint).map(drop))?;
        let wants_array = match options.text("format")?.map(|name| name.to_ascii_lowercase()).as_deref() {
            None | Some("auto" | "unstructured") => None,
            Some("array") => Some(true),
            Some("newline_delimited" | "nd") => Some(false),
            Some(_) => {
                return Err(Options::invalid("format", "'auto', 'array', 'newline_delimited' or 'unstructured'"));
            }
        };
        let has_records = match options.clone().text("records") {
            Ok(Some(word)) if word.eq_ignore_ascii_case("auto") => options.take("records").is_some(),
            _ => options.flag("records")?.unwrap_or(true),
        };
        let fields =
            |columns: Vec<(String, Type)>| columns.iter().map(|(name, given)| given.field(name)).collect::<Fields>();
        let taken = Self {
            text: TextOptions::take(&mut options)?,
            columns: options.types("columns")?.map(fields),
            most_levels: options.integer("maximum_depth")?.and_then(|levels| levels.try_into().ok()),
            ignores_errors: options.flag("ignore_errors")?.unwrap_or(false),
            formats: TimeFormats::take(&mut options)?,
            wants_array: options.flag("array")?.or(wants_array),
            has_records,
        };
        let detects = options.flag("auto_detect")?.unwrap_or(true);
        options.finish("read_json")?;
        match &taken.columns {
            None if !detects => Err(Options::invalid("auto_detect", "false only together with the option columns")),
            None if taken.formats.date.is_some() || taken.formats.timestamp.is_some() => {
                Err(Error::unsupported("dateformat or timestampformat for JSON without the option columns"))
            }
            Some(columns) if columns.is_empty() || !has_records && columns.len() > 1 => {
                Err(Options::invalid("columns", "at least one column, and with records => false just one"))
            }
            _ => Ok(taken),
        }
    }

    /// Whether a row's keys become columns.
    pub(super) fn splits_rows(&self) -> bool {
        self.has_records && (self.most_levels != Some(0) || self.columns.is_some())
    }

    /// The columns of a table whose rows have these keys.
    pub(super) fn columns_for(&self, keys: Fields) -> Fields {
        match cut(&Type::Struct(keys), self.most_levels.unwrap_or(usize::MAX)) {
            Type::Struct(fields) if self.splits_rows() => fields,
            whole => vec![whole.field("json")].into(),
        }
    }
}

/// A type with JSON in place of all that lies so many levels down.
fn cut(data_type: &Type, levels: usize) -> Type {
    let Some(below) = levels.checked_sub(1) else { return Type::Json };
    let field = |field: &Field| cut(&Type::of(field), below).field(field.name());
    match data_type {
        Type::Struct(fields) => Type::Struct(fields.iter().map(|it| field(it)).collect()),
        other => other.item().map_or_else(|| other.clone(), |item| Type::list(&cut(&item, below))),
    }
}
