//! What becomes of the folder that is in an export's place: it is replaced, added to, or in the way.

use arrow::datatypes::Field;
use hashbrown::HashSet;
use querna_files::{Keep, Output};
use querna_source::{Failure, InFile, Options, Result};

use super::layout::Layout;
use super::{existing, names};
use crate::Format;

/// Parquet's list of the row groups of all files, which would lack the new ones.
const SUMMARY: &str = "_metadata";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Create,
    Overwrite,
    /// `OVERWRITE_OR_IGNORE`: a new file takes the place of the one that the same statement wrote before.
    Update,
    /// `OVERWRITE_PARTITIONS`: a new file takes the place of all in its partition.
    Partitions,
    Append,
}

pub(super) struct Arrival {
    mode: Mode,
    /// The `FILENAME_PATTERN`.
    pub pattern: Option<String>,
    /// The folders that have been given a file.
    written: HashSet<String>,
    partitions: Vec<Field>,
}

impl Arrival {
    pub(super) fn take(options: &mut Options, layout: &Layout) -> Result<Self> {
        let refuse = |cause: &str| Err(Failure::invalid(cause).into());
        let mut mode = Mode::Create;
        for (name, named) in [
            ("overwrite", Mode::Overwrite),
            ("overwrite_or_ignore", Mode::Update),
            ("overwrite_partitions", Mode::Partitions),
            ("append", Mode::Append),
        ] {
            if options.flag(name)? == Some(true) && std::mem::replace(&mut mode, named) != Mode::Create {
                return refuse("give only one of OVERWRITE, OVERWRITE_OR_IGNORE, OVERWRITE_PARTITIONS and APPEND");
            }
        }
        let pattern = options.text("filename_pattern")?.map(|pattern| pattern.replace("{uuidv4}", "{uuid}"));
        let is_bucketed = layout.buckets.is_some();
        if is_bucketed && (mode == Mode::Update || pattern.is_some() || layout.stores_partitions()) {
            return refuse("buckets go with none of OVERWRITE_OR_IGNORE, FILENAME_PATTERN and WRITE_PARTITION_COLUMNS");
        } else if mode == Mode::Partitions && layout.partitions.is_empty() {
            return refuse("OVERWRITE_PARTITIONS needs PARTITION_BY; OVERWRITE replaces a whole folder");
        }
        // The names of buckets hold an id anyway.
        let pattern = pattern.or_else(|| (mode == Mode::Append && !is_bucketed).then(|| "{uuid}".into()));
        let expected = match &pattern {
            Some(pattern) if mode == Mode::Append && !pattern.contains("{uuid}") => "{uuid} when it appends",
            // Readers would leave such files out.
            Some(pattern) if pattern.starts_with(['.', '_']) => "a name that starts with neither . nor _",
            Some(pattern) if pattern.replace("{i}", "").replace("{uuid}", "").contains(['/', '\\', '{']) => {
                "the name of a file, which may hold {i} and {uuid}"
            }
            _ => return Ok(Self { mode, pattern, written: HashSet::new(), partitions: layout.partition_fields() }),
        };
        Err(Options::invalid("filename_pattern", expected))
    }

    pub(super) fn allows_old_folder(&self) -> bool {
        self.mode != Mode::Create
    }

    pub(super) fn adds(&self) -> bool {
        matches!(self.mode, Mode::Update | Mode::Partitions | Mode::Append)
    }

    /// Fails if the new files would not suit the old. Tells whether the layout will be that of the whole folder.
    pub(super) fn check(&self, output: &dyn Output, format: Format, layout: &Layout) -> Result<bool> {
        let place = output.location().writing(output.name())?.filter(|_| self.adds());
        place.map_or(Ok(true), |place| existing::check(&place, format, layout))
    }

    pub(super) fn note_file(&mut self, key: &str) {
        self.written.insert(split(key).0.to_owned());
    }

    /// Which old files stay, if any do.
    pub(super) fn into_keep(self) -> Option<Keep> {
        let (adds, Self { mode, pattern, written, partitions }) = (self.adds(), self);
        let values: HashSet<_> = written.iter().map(|folder| names::partition_values(folder, &partitions)).collect();
        let is_replaced = move |(folder, name): (&str, &str)| match mode {
            Mode::Update => pattern.is_none() && written.contains(folder) && names::is_default(name),
            Mode::Partitions => !folder.is_empty() && values.contains(&names::partition_values(folder, &partitions)),
            _ => false,
        };
        adds.then(|| Box::new(move |key: &str| key != SUMMARY && !is_replaced(split(key))) as _)
    }
}

/// The folder and the name of a file.
fn split(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}
