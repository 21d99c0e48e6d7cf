//! What every file format needs: reading files consistently, and writing them whole.

mod batch_cursor;
mod buffers;
mod compression;
mod group_writer;
mod input;
mod mend;
pub(crate) mod precision;
mod prefetch;
mod regroup;
mod relay;
mod speller;
mod task_queue;
mod text;
mod text_sink;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use querna_expr::types;

pub(crate) use self::batch_cursor::BatchCursor;
pub(crate) use self::buffers::{BufferPool, ThreadPools};
pub(crate) use self::compression::Compression;
pub(crate) use self::group_writer::{Encode, GroupWriter, GroupedFile};
pub(crate) use self::input::{FileCache, FileStream, InputFile, OpenFile, SharedQueue};
pub(crate) use self::mend::{MendLine, Mending};
pub(crate) use self::prefetch::{Download, Prefetch};
pub(crate) use self::regroup::{Regrouper, joined};
pub(crate) use self::relay::{Reach, Relay};
pub(crate) use self::speller::{Speller, TimeFormats};
pub(crate) use self::task_queue::TaskQueue;
pub(crate) use self::text::{NOT_UTF8, TextFile, TextOptions};
pub(crate) use self::text_sink::{TextEncoder, TextSink};

/// These columns in the engine's types, with the ids that a log may know them by.
pub(crate) fn engine_schema(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| {
        let mut internal = types::internal_field(field);
        internal.metadata_mut().extend(field.metadata().iter().filter(|(key, _)| *key == PARQUET_FIELD_ID_META_KEY));
        internal
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
