//! Several files as one table.
//!
//! ```text
//! patterns --Listing--> FileSet --FileSelection--> the files that can match --Reader--> one Source
//!       or a table's log --^
//! ```
//!
//! A [`FileSet`] knows its files' paths, their partitions and whatever a log says of them, and has opened none. A
//! [`FileSelection`] finds those that one query needs. Their tables are then united by `schema` and scanned by `scan`.

mod buckets;
mod deletions;
mod listing;
mod manifests;
mod partitions;
mod pruning;
mod references;
mod scan;
mod schema;
mod selection;
mod source;
mod table;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, StringViewArray};
use arrow::datatypes::{DataType, Field, Fields};
use querna_expr::{Scalar, Type};
use querna_files::{Location, Preload, preloading};

pub use self::buckets::Bucketing;
pub use self::deletions::Deletions;
pub use self::listing::{Folders, Listing, TableLog, Verdict};
use self::manifests::ManifestSelection;
pub use self::manifests::Manifests;
pub use self::partitions::{typed_as_partition, unescape};
pub use self::references::{contents, contents_if_present, names_in, referenced};
pub use self::schema::{Conversion, Identity, distinct_names, unite};
pub use self::selection::{FileSelection, stands_for_other_columns};
use self::table::FileTable;
use crate::prune::Zone;
use crate::{InFile, Options, Result, Source, Workers};

/// Opens the files of one format.
pub trait Reader: Send + Sync {
    /// The format's name.
    fn format(&self) -> &'static str;

    /// What opening a file needs first.
    fn preload(&self) -> Preload;

    /// The columns of a table whose files all have no content, if the format or the options give any.
    fn columns_of_empty(&self) -> Result<Option<Fields>> {
        Ok(None)
    }

    /// A table for each file, with the names as they are stored. A file with neither rows nor columns has none.
    ///
    /// Where types are inferred, they are inferred from all of these files together.
    fn open(&self, files: &[Location], workers: &dyn Workers) -> Result<Vec<Option<Arc<dyn Source>>>>;
}

/// Opens many files: those on a disk in parallel, and those on a server with many requests in flight.
///
/// The error is that of the first file that fails.
pub fn open_each<T: Send, U: Send>(
    files: Vec<T>,
    location: fn(&T) -> &Location,
    need: Preload,
    workers: &dyn Workers,
    open: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    if files.len() == 1 || files.iter().any(|file| location(file).is_remote()) {
        return preloading(files, location, need).map(open).collect();
    }
    workers.map(files, |file| Ok(open(file)))?.into_iter().collect()
}

/// The options that every reader of tables takes.
#[derive(Clone, Debug)]
pub struct SetOptions {
    /// The name of the column of paths, if there is to be one.
    filename: Option<String>,
    partitions: bool,
    partition_types: Vec<(String, Type)>,
    infers_partition_types: bool,
    union_by_name: bool,
}

impl SetOptions {
    /// Takes out `filename`, `union_by_name` and those of partitions.
    pub fn take(options: &mut Options) -> Result<Self> {
        let filename = match options.clone().flag("filename") {
            Ok(_) => options.flag("filename")?.unwrap_or(false).then(|| "filename".into()),
            Err(_) => options.text("filename")?,
        };
        Ok(Self {
            union_by_name: options.flag("union_by_name")?.unwrap_or(true),
            filename,
            partition_types: options.types("hive_types")?.unwrap_or_default(),
            infers_partition_types: options.flag("hive_types_autocast")?.unwrap_or(true),
            partitions: options.flag("hive_partitioning")?.unwrap_or(true),
        })
    }
}

/// A file of a table, as the table's log has it.
#[derive(Clone, Debug)]
pub struct LoggedFile {
    /// Where it is.
    pub location: Location,
    /// The values of columns that it may not store, each by its position in the table.
    pub unstored: Vec<(usize, Scalar)>,
    /// The rows that no longer count.
    pub deletions: Option<Arc<dyn Deletions>>,
}

impl LoggedFile {
    /// A file of which nothing else is known.
    pub fn new(location: Location) -> Self {
        Self { location, unstored: Vec::new(), deletions: None }
    }
}

/// What is certain of a column in each file, given its position. It is asked once, and only if a filter tests the column.
pub type Zones = Box<dyn Fn(usize) -> Vec<Zone> + Send + Sync>;

/// A table, as its log has it.
#[derive(Default)]
pub struct Snapshot {
    /// All columns, in the engine's types. Each field may be marked with its [`Identity`].
    pub columns: Fields,
    /// The files.
    pub files: Vec<LoggedFile>,
    /// The columns that have one value in each file: each one's position, and its value for each file.
    pub partitions: Vec<(usize, ArrayRef)>,
    /// The files' statistics.
    pub zones: Option<Zones>,
    /// The hashes by which rows are divided among the files.
    pub buckets: Vec<Bucketing>,
}

/// A column with one value in each file, which is known before the file is opened.
#[derive(Debug)]
struct PathColumn {
    field: Field,
    values: ArrayRef,
}

/// The files of a table, none of them opened.
pub struct FileSet {
    reader: Arc<dyn Reader>,
    files: Vec<LoggedFile>,
    /// The lists of its files, if those are yet to be read. It then has no `files`.
    manifests: Option<Arc<dyn Manifests>>,
    path_columns: Vec<PathColumn>,
    /// The columns, if a log gives them. Otherwise they are the union of the files'.
    declared: Option<Fields>,
    /// With what they have given for each declared column.
    zones: Option<(Zones, Vec<OnceLock<Vec<Zone>>>)>,
    buckets: Vec<Bucketing>,
    options: SetOptions,
    warnings: Vec<String>,
}

impl FileSet {
    /// Listed files, with the partitions in their paths. Those in `recorded` have the type given there.
    pub fn listed(reader: Box<dyn Reader>, listing: Listing, recorded: &Fields, options: SetOptions) -> Result<Self> {
        let paths = listing.files.iter().map(|file| &**file.path());
        let mut path_columns = Vec::new();
        for partition in if options.partitions { partitions::of(paths) } else { Vec::new() } {
            let given = options.partition_types.iter().find(|(name, _)| name.eq_ignore_ascii_case(&partition.name));
            let given = given.map(|(_, given)| given).or((!options.infers_partition_types).then_some(&Type::Text));
            let recorded = recorded.iter().find(|field| field.name().eq_ignore_ascii_case(&partition.name));
            let field = given.map(|given| given.field(&partition.name)).or(recorded.map(|it| it.as_ref().clone()));
            path_columns.push(match field {
                Some(field) => {
                    let texts = if Type::of(&field) == Type::Text { partition.texts() } else { partition.spellings() };
                    let conversion = Conversion::new(&Field::new("", DataType::Utf8View, true), &field);
                    PathColumn { values: conversion.apply(&texts?).reading(listing.files[0].path())?, field }
                }
                None => {
                    let values = partition.inferred()?;
                    PathColumn { field: Field::new(partition.name, values.data_type().clone(), true), values }
                }
            });
        }
        let is_partition =
            |name: &str| path_columns.iter().any(|column| column.field.name().eq_ignore_ascii_case(name));
        if let Some((name, _)) = options.partition_types.iter().find(|(name, _)| !is_partition(name)) {
            return Err(Options::invalid("hive_types", &format!("the names of partitions, and {name:?} is none")));
        }
        let (files, warnings) = (listing.files.into_iter().map(LoggedFile::new).collect(), listing.warnings);
        let (reader, (manifests, declared, zones, buckets)) = (reader.into(), Default::default());
        Ok(Self { reader, files, manifests, path_columns, declared, zones, buckets, options, warnings }.with_filename())
    }

    /// The same files, which are known to be divided so.
    #[must_use]
    pub fn with_buckets(self, buckets: Option<Bucketing>) -> Self {
        Self { buckets: buckets.into_iter().collect(), ..self }
    }

    /// The files that a log lists.
    pub fn logged(reader: impl Into<Arc<dyn Reader>>, snapshot: Snapshot, options: SetOptions) -> Self {
        let Snapshot { columns, files, partitions, zones, buckets } = snapshot;
        let path_column = |(column, values): (usize, _)| PathColumn { field: columns[column].as_ref().clone(), values };
        let path_columns = partitions.into_iter().map(path_column).collect();
        let zones = zones.map(|zones| (zones, vec![OnceLock::new(); columns.len()]));
        let (reader, declared, (manifests, warnings)) = (reader.into(), Some(columns), Default::default());
        Self { reader, files, manifests, path_columns, declared, zones, buckets, options, warnings }.with_filename()
    }

    fn with_filename(mut self) -> Self {
        if let Some(name) = &self.options.filename {
            let names = self.files.iter().map(|file| file.location.path().to_string_lossy());
            let values = Arc::new(StringViewArray::from_iter_values(names));
            self.path_columns.push(PathColumn { field: Field::new(name, DataType::Utf8View, true), values });
        }
        self
    }

    /// Whether a query could rule out some of the files before they are opened.
    pub fn can_be_pruned(&self) -> bool {
        let tells_files_apart = !self.path_columns.is_empty() || self.zones.is_some() || !self.buckets.is_empty();
        self.manifests.is_some() || self.files.len() > 1 && tells_files_apart
    }

    /// Opens all files. The table stands for them as they are now.
    pub fn open(self: &Arc<Self>, workers: &dyn Workers) -> Result<Arc<dyn Source>> {
        if let Some(mut manifests) = ManifestSelection::new(self)
            && let Some(listed) = manifests.need(self, &[pruning::EVERYTHING], workers)?
        {
            return listed.open(workers);
        }
        let opened = self.open_files(0..self.files.len(), workers)?;
        if let ([_], [only]) = (&self.files[..], &opened[..])
            && self.adds_nothing_to(&*only.table)
        {
            return Ok(only.table.clone());
        }
        let stored = self.stored_columns(&opened)?;
        Ok(Arc::new(FileTable::new(self, opened, &stored)?))
    }

    fn adds_nothing_to(&self, only: &dyn Source) -> bool {
        let is_plain = self.path_columns.is_empty() && self.declared.is_none() && self.warnings.is_empty();
        is_plain && !schema::has_clashes(only.schema().fields())
    }

    /// Those of these files that are not empty.
    fn open_files(&self, files: impl Iterator<Item = usize> + Clone, workers: &dyn Workers) -> Result<Vec<Opened>> {
        let locations: Vec<_> = files.clone().map(|file| self.files[file].location.clone()).collect();
        let tables = if locations.is_empty() { Vec::new() } else { self.reader.open(&locations, workers)? };
        Ok(files.zip(tables).filter_map(|(file, table)| Some(Opened::new(file, table?))).collect())
    }

    /// A log may list no file at all.
    fn path(&self, file: usize) -> &Path {
        self.files.get(file).map_or("".as_ref(), |file| file.location.path())
    }
}

impl fmt::Debug for FileSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} files", self.files.len(), self.reader.format())
    }
}

/// A file of a set, and its own table.
#[derive(Clone, Debug)]
struct Opened {
    file: usize,
    table: Arc<dyn Source>,
    fields: Fields,
}

impl Opened {
    fn new(file: usize, table: Arc<dyn Source>) -> Self {
        Self { file, fields: table.schema().fields().clone(), table }
    }
}
