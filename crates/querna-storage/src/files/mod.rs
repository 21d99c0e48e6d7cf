//! What every file format needs: finding files, reading them consistently, and writing them whole.

mod batch_cursor;
mod buffers;
mod compression;
mod find;
mod input;
mod partitions;
mod regroup;
mod relay;
mod set;
mod text;
mod text_sink;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use querna_expr::types;

pub(crate) use self::batch_cursor::BatchCursor;
pub(crate) use self::buffers::BufferPool;
pub(crate) use self::compression::Compression;
pub(crate) use self::find::find;
pub(crate) use self::input::{FileCache, FileStream, InputFile, OpenFile};
pub(crate) use self::regroup::{Regrouper, joined};
pub(crate) use self::relay::{Reach, Relay};
pub(crate) use self::set::{FileSet, PathColumns};
pub(crate) use self::text::{NOT_UTF8, TextFile, TextOptions};
pub(crate) use self::text_sink::{Speller, TextEncoder, TextSink};

/// These columns in the engine's types.
pub(crate) fn engine_schema(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| types::internal_field(field));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Adds `_1`, `_2`, ... to names that an earlier one has in any letter case, since SQL could not tell them apart.
pub(crate) fn distinct_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut next_suffix = hashbrown::HashMap::new();
    let distinct = names.into_iter().map(|mut name| {
        while let Some(suffix) = next_suffix.get_mut(&name.to_lowercase()) {
            *suffix += 1;
            name = format!("{name}_{suffix}");
        }
        next_suffix.insert(name.to_lowercase(), 0);
        name
    });
    distinct.collect()
}

/// The columns of a file as a table has them: in the engine's types, and with distinct names.
pub(crate) fn table_schema(schema: &Schema) -> SchemaRef {
    let names = distinct_names(schema.fields().iter().map(|field| field.name().clone()));
    let fields = names.into_iter().zip(schema.fields());
    let fields = fields.map(|(name, field)| types::internal_field(field).with_name(name));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
