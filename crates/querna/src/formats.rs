//! The tables of table functions and of writers, and the extensions that pick them.

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use querna_arrays::Format as ArrayFormat;
use querna_exec::Engine;
use querna_files::{Access, Location, Output, is_url, shown};
use querna_plan::Plan;
use querna_source::{OptionValue, Options, Result, Sink};
use querna_storage::{Format, MemoryTable};

use crate::series::series;

/// The arguments of a table function.
pub(crate) struct Arguments {
    /// The function's name.
    pub function: &'static str,
    /// The arguments that have no name.
    pub positional: Vec<OptionValue>,
    /// Those that have.
    pub options: Options,
    /// The files that it may read.
    pub access: Access,
    /// The threads that it may borrow.
    pub engine: Engine,
}

type TableFunction = fn(Arguments) -> Result<Plan>;

const TABLE_FUNCTIONS: &[(&str, TableFunction)] = &[
    ("range", |arguments| series(arguments, false)),
    ("generate_series", |arguments| series(arguments, true)),
    ("read_parquet", |arguments| read(Format::Parquet, arguments)),
    ("parquet_scan", |arguments| read(Format::Parquet, arguments)),
    ("read_csv", |arguments| read(Format::Csv, arguments)),
    ("read_csv_auto", |arguments| read(Format::Csv, arguments)),
    ("read_json", |arguments| read(Format::Json, arguments)),
    ("read_json_auto", |arguments| read(Format::Json, arguments)),
    ("read_ndjson", |arguments| read(Format::Json, arguments)),
    ("read_arrow", |arguments| read(Format::Arrow, arguments)),
    ("read_hdf5", |arguments| read_arrays(ArrayFormat::Hdf5, arguments)),
    ("read_zarr", |arguments| read_arrays(ArrayFormat::Zarr, arguments)),
    ("arrays", |arguments| list(querna_arrays::arrays, arguments)),
    ("attributes", |arguments| list(querna_arrays::attributes, arguments)),
];

/// Starts an output, for rows in the engine's types.
type Writer = fn(&dyn Output, SchemaRef, Options) -> Result<Box<dyn Sink>>;

const WRITERS: &[(&str, Writer)] = &[
    ("parquet", |output, schema, options| Format::Parquet.write(output, schema, options)),
    ("csv", |output, schema, options| Format::Csv.write(output, schema, options)),
    ("json", |output, schema, options| Format::Json.write(output, schema, options)),
    ("arrow", |output, schema, options| Format::Arrow.write(output, schema, options)),
    ("hdf5", |output, schema, options| ArrayFormat::Hdf5.write(output, schema, options)),
    ("zarr", |output, schema, options| ArrayFormat::Zarr.write(output, schema, options)),
];

/// The format that a path's extension stands for. Its reader is `read_` and its name.
fn format_of(path: &Path) -> Option<&'static str> {
    Format::from_path(path).map(Format::name).or_else(|| ArrayFormat::from_path(path).map(ArrayFormat::name))
}

/// Without an extension, only the server can tell a Zarr store from a folder of Parquet files.
fn format_of_url(access: &Access, url: &Path) -> Result<&'static str> {
    let name = shown(url);
    if let Some(format) = format_of(&name) {
        return Ok(format);
    }
    // The reader says what is wrong with a URL.
    let Ok(place) = Location::new(url, access) else { return Ok("parquet") };
    if ArrayFormat::is_zarr_store(&place)? {
        Ok("zarr")
    } else if place.has_listing() && place.is_folder().unwrap_or(true) {
        Ok("parquet")
    } else {
        let name = name.display();
        Err(wrong(format!("'{name}' is no folder, and its extension names no format; call a reader, such as read_csv")))
    }
}

pub(crate) fn table_function_names() -> impl Iterator<Item = &'static str> {
    TABLE_FUNCTIONS.iter().map(|(name, _)| *name)
}

/// Calls a table function, if there is one of this name.
pub(crate) fn call(
    access: &Access,
    engine: Engine,
    name: &str,
    positional: Vec<OptionValue>,
    options: Options,
) -> Option<Result<Plan>> {
    let (function, call) = TABLE_FUNCTIONS.iter().find(|(known, _)| *known == name)?;
    Some(call(Arguments { function, positional, options, access: access.clone(), engine }))
}

/// Reads a path in the format of its `format` option or its extension. A plain folder holds Parquet.
pub(crate) fn open(access: &Access, engine: Engine, path: &str, mut options: Options) -> Option<Result<Plan>> {
    let format = match options.text("format") {
        Ok(Some(format)) => format.to_ascii_lowercase(),
        Ok(None) if is_url(path.as_ref()) => match format_of_url(access, path.as_ref()) {
            Ok(format) => format.to_owned(),
            Err(error) => return Some(Err(error)),
        },
        // Any reader refuses it, and none may look at it first. A bare word is more likely a misspelled table.
        Ok(None) if !access.allows(path.as_ref()) => path.contains(['.', '/', '\\']).then_some("parquet")?.to_owned(),
        Ok(None) => format_of(path.as_ref()).or_else(|| Path::new(path).is_dir().then_some("parquet"))?.to_owned(),
        Err(error) => return Some(Err(error)),
    };
    call(access, engine, &format!("read_{format}"), vec![path.into()], options)
}

/// Starts an output in the format of its `format` option or its extension.
pub(crate) fn create(output: &dyn Output, schema: SchemaRef, mut options: Options) -> Result<Box<dyn Sink>> {
    let path = output.name();
    let named = options.text("format")?;
    let format = named.as_deref().or_else(|| format_of(path));
    if let Some((_, write)) =
        WRITERS.iter().find(|(name, _)| format.is_some_and(|format| name.eq_ignore_ascii_case(format)))
    {
        return write(output, schema, options);
    }
    let names = WRITERS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    Err(wrong(match format {
        Some(format) => format!("there is no format \"{format}\"; FORMAT takes {names}"),
        None => format!("the extension of '{}' names no format; give FORMAT, which takes {names}", path.display()),
    }))
}

fn wrong(message: String) -> querna_source::Error {
    querna_expr::Error::Type(message).into()
}

impl Arguments {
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

fn read(format: Format, mut arguments: Arguments) -> Result<Plan> {
    let (paths, access, engine) = (arguments.take_paths()?, arguments.access.clone(), arguments.engine.clone());
    Ok(Plan::scan(format.list(&access, &engine, &paths, arguments.into_options()?)?.open(&engine)?))
}

/// After the paths may come the array or group to read.
fn read_arrays(format: ArrayFormat, mut arguments: Arguments) -> Result<Plan> {
    let (paths, access, engine) = (arguments.take_paths()?, arguments.access.clone(), arguments.engine.clone());
    if !arguments.positional.is_empty() {
        arguments.options.set("object", arguments.positional.remove(0));
    }
    let object = arguments.options.text("object")?;
    Ok(Plan::scan(format.read_within(&access, &engine, &paths, object.as_deref(), arguments.into_options()?)?))
}

/// A table that lists what files hold.
fn list(lister: fn(&Access, &[String], Options) -> Result<RecordBatch>, mut arguments: Arguments) -> Result<Plan> {
    let rows = lister(&arguments.access.clone(), &arguments.take_paths()?, arguments.into_options()?)?;
    Ok(Plan::scan(Arc::new(MemoryTable::from_arrow(&rows.schema(), [rows])?)))
}
