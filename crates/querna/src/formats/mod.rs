//! The tables of table functions and of writers, and the extensions that pick them.

#[cfg(feature = "arrays")]
mod arrays;
mod detect;
mod files;
mod lakes;
mod load;
mod series;
#[cfg(not(feature = "arrays"))]
mod without_arrays;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_expr::Collation;
use querna_files::{Access, Output, is_url};
use querna_plan::Plan;
use querna_source::fileset::{FileSet, TableLog};
use querna_source::{Error, FailureKind, OptionValue, Options, Result, Sink, Workers};
use querna_storage::{Content, Format, MemoryTable, ParquetFacts, RejectLog};

#[cfg(feature = "arrays")]
pub(crate) use self::arrays::array_sources;
pub(crate) use self::arrays::lasting_schema;
pub(crate) use self::load::load_options;
use self::series::series;
#[cfg(not(feature = "arrays"))]
use self::without_arrays as arrays;

/// What a table function gives.
pub(crate) enum Found {
    /// A table.
    Plan(Plan),
    /// Files that are not opened yet, since a query may need only some.
    Files(Arc<FileSet>),
    /// A table whose scans log its bad rows.
    Rejecting(Plan, Arc<RejectLog>),
}

impl Found {
    fn of_files(files: Arc<FileSet>, access: &Access, workers: &dyn Workers) -> Result<Self> {
        // To choose among files may mean opening one twice.
        if files.can_be_pruned() && !access.observed().has_pipe() {
            return Ok(Self::Files(files));
        }
        Ok(Self::Plan(Plan::scan(files.open(workers)?)))
    }

    fn of_rows(rows: RecordBatch) -> Result<Self> {
        Ok(Self::Plan(Plan::scan(Arc::new(MemoryTable::from_arrow(&rows.schema(), [rows])?))))
    }
}

/// The arguments of a table function.
pub(crate) struct Arguments<'a> {
    /// The function's name.
    pub function: &'static str,
    /// The arguments that have no name.
    pub positional: Vec<OptionValue>,
    /// Those that have.
    pub options: Options,
    /// The files that it may read.
    pub access: &'a Access,
    /// The threads that it may borrow.
    pub workers: &'a dyn Workers,
}

type TableFunction = fn(Arguments) -> Result<Found>;

const TABLE_FUNCTIONS: &[(&str, TableFunction)] = &[
    ("range", |arguments| series(arguments, false).map(Found::Plan)),
    ("generate_series", |arguments| series(arguments, true).map(Found::Plan)),
    ("read_parquet", |arguments| read(Format::Parquet, arguments)),
    ("parquet_scan", |arguments| read(Format::Parquet, arguments)),
    ("read_csv", |arguments| read(Format::Csv, arguments)),
    ("read_csv_auto", |arguments| read(Format::Csv, arguments)),
    ("read_json", |arguments| read(Format::Json, arguments)),
    ("read_json_auto", |arguments| read(Format::Json, arguments)),
    ("read_ndjson", |arguments| read(Format::Json, arguments)),
    ("read_ndjson_auto", |arguments| read(Format::Json, arguments)),
    ("read_json_objects", files::json_objects),
    ("read_json_objects_auto", files::json_objects),
    ("read_ndjson_objects", files::json_objects),
    ("read_text", |arguments| files::whole(Content::Text, arguments)),
    ("read_blob", |arguments| files::whole(Content::Blob, arguments)),
    ("glob", files::glob),
    ("parquet_metadata", |arguments| files::footers(ParquetFacts::Chunks, arguments)),
    ("parquet_schema", |arguments| files::footers(ParquetFacts::Schema, arguments)),
    ("parquet_file_metadata", |arguments| files::footers(ParquetFacts::Files, arguments)),
    ("parquet_kv_metadata", |arguments| files::footers(ParquetFacts::KeyValues, arguments)),
    ("read_arrow", |arguments| read(Format::Arrow, arguments)),
    ("delta_scan", |arguments| lakes::scan(TableLog::Delta, arguments)),
    ("iceberg_scan", |arguments| lakes::scan(TableLog::Iceberg, arguments)),
    ("read_hdf5", |arguments| arrays::read("hdf5", arguments)),
    ("read_zarr", |arguments| arrays::read("zarr", arguments)),
    ("arrays", arrays::list_arrays),
    ("attributes", arrays::list_attributes),
];

/// Starts an output, for rows in the engine's types. It may ask the plan's sources, and read what the access allows.
type Writer = fn(&dyn Output, SchemaRef, Options, (&Plan, &Access)) -> Result<Box<dyn Sink>>;

const WRITERS: &[(&str, Writer)] = &[
    ("parquet", |output, schema, options, _| Format::Parquet.write(output, schema, options)),
    ("csv", |output, schema, options, _| Format::Csv.write(output, schema, options)),
    ("json", |output, schema, options, _| Format::Json.write(output, schema, options)),
    ("arrow", |output, schema, options, _| Format::Arrow.write(output, schema, options)),
    ("hdf5", |output, schema, options, inputs| arrays::write("hdf5", output, schema, options, inputs)),
    ("zarr", |output, schema, options, inputs| arrays::write("zarr", output, schema, options, inputs)),
];

pub(crate) fn table_function_names() -> impl Iterator<Item = &'static str> {
    // The binder takes `interpolate`, whose arguments are tables.
    TABLE_FUNCTIONS.iter().map(|(name, _)| *name).chain(["interpolate"])
}

/// Calls a table function, if there is one of this name.
pub(crate) fn call(
    access: &Access,
    workers: &dyn Workers,
    name: &str,
    positional: Vec<OptionValue>,
    options: Options,
) -> Option<Result<Found>> {
    let (function, call) = TABLE_FUNCTIONS.iter().find(|(known, _)| *known == name)?;
    Some(call(Arguments { function, positional, options, access, workers }))
}

/// Reads a path in the format of its `format` option, or else in the one that it is seen to have.
pub(crate) fn open(access: &Access, workers: &dyn Workers, path: &str, mut options: Options) -> Result<Option<Found>> {
    let named = options.text("format")?.map(|format| format.to_ascii_lowercase());
    let read = |format: &str| {
        let function =
            if ["delta", "iceberg"].contains(&format) { format!("{format}_scan") } else { format!("read_{format}") };
        call(access, workers, &function, vec![path.into()], options.clone())
    };
    if let Some(format) = named {
        return read(&format).transpose();
    }
    let Some(guess) = detect::guess(path.as_ref(), access, workers)? else { return Ok(None) };
    match read(guess).transpose() {
        Err(Error::Failed(failure))
            if failure.kind() != FailureKind::Io
                && let Some(format) =
                    detect::second_guess(path.as_ref(), access, workers).filter(|format| *format != guess) =>
        {
            read(format).transpose()
        }
        outcome => outcome,
    }
}

/// Starts an output in the format of its `format` option or its extension.
pub(crate) fn create(output: &dyn Output, rows: &Plan, reads: &Access, mut options: Options) -> Result<Box<dyn Sink>> {
    let path = output.name();
    let named = options.text("format")?;
    let format = named.as_deref().or_else(|| detect::by_name(path));
    if let Some((_, write)) =
        WRITERS.iter().find(|(name, _)| format.is_some_and(|format| name.eq_ignore_ascii_case(format)))
    {
        let schema = lasting_schema(rows);
        let fields: Fields = schema.fields().iter().map(|field| Collation::removed_from(field)).collect();
        let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
        return write(output, Arc::new(schema), options, (rows, reads));
    }
    let names = WRITERS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    Err(wrong(match format {
        Some(format) => format!("there is no format \"{format}\"; FORMAT takes {names}"),
        None => format!("the extension of '{}' names no format; give FORMAT, which takes {names}", path.display()),
    }))
}

fn wrong(message: String) -> Error {
    querna_expr::Error::Type(message).into()
}

impl Arguments<'_> {
    /// Takes out the first argument: a path or a list of them.
    pub fn take_paths(&mut self) -> Result<Vec<String>> {
        let first = (!self.positional.is_empty()).then(|| self.positional.remove(0));
        let paths = first.and_then(|first| Options::new().with("path", first).texts("path").ok()?);
        let missing = || wrong(format!("{} takes a path or a list of paths first", self.function));
        paths.filter(|paths| !paths.is_empty()).ok_or_else(missing)
    }

    /// The named arguments, once all others are taken out.
    pub fn into_options(self) -> Result<Options> {
        if self.positional.is_empty() {
            return Ok(self.options);
        }
        Err(wrong(format!("{} has too many arguments; options are written as name => value", self.function)))
    }
}

fn read(format: Format, mut arguments: Arguments) -> Result<Found> {
    let (paths, access, workers) = (arguments.take_paths()?, arguments.access, arguments.workers);
    let mut options = arguments.into_options()?;
    let logged = |options: &Options| match &paths[..] {
        [path] => lakes::find(path, options, access, workers),
        _ => Ok(None),
    };
    // On a server, to look for a log first would cost each plain folder its requests. The listing refuses one that has it.
    if !is_url(paths[0].as_ref())
        && let Some(table) = logged(&options)?
    {
        return Ok(table);
    }
    let rejects = if format == Format::Csv { RejectLog::take(&mut options)? } else { None };
    let files = match format.list_with_rejects(access, workers, &paths, options.clone(), rejects.clone()) {
        Err(Error::Failed(failure)) if failure.kind() == FailureKind::Unsupported => {
            return logged(&options)?.ok_or(failure.into());
        }
        files => files?,
    };
    match rejects {
        Some(rejects) => Ok(Found::Rejecting(Plan::scan(files.open(workers)?), rejects)),
        None => Found::of_files(files, access, workers),
    }
}
