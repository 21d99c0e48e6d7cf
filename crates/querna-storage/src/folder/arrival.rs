//! What becomes of the folder that is in an export's place: it is replaced, added to, or in the way.

use hashbrown::HashSet;
use querna_expr::Type;
use querna_files::{Keep, Output, if_present};
use querna_source::{Failure, InFile, Options, Result};

use super::layout::Layout;
use super::{names, record};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Create,
    Overwrite,
    /// `OVERWRITE_OR_IGNORE`: a new file takes the place of the one that the same statement wrote before.
    Update,
    Append,
}

pub(super) struct Arrival {
    mode: Mode,
    /// The `FILENAME_PATTERN`.
    pub pattern: Option<String>,
    /// The folders that have been given a file.
    written: HashSet<String>,
}

impl Arrival {
    pub(super) fn take(options: &mut Options) -> Result<Self> {
        let mut mode = Mode::Create;
        for (name, named) in
            [("overwrite", Mode::Overwrite), ("overwrite_or_ignore", Mode::Update), ("append", Mode::Append)]
        {
            if options.flag(name)? == Some(true) && std::mem::replace(&mut mode, named) != Mode::Create {
                return Err(Failure::invalid("give only one of OVERWRITE, OVERWRITE_OR_IGNORE and APPEND").into());
            }
        }
        let pattern = options.text("filename_pattern")?.map(|pattern| pattern.replace("{uuidv4}", "{uuid}"));
        let pattern = pattern.or_else(|| (mode == Mode::Append).then(|| "{uuid}".into()));
        let expected = match &pattern {
            Some(pattern) if mode == Mode::Append && !pattern.contains("{uuid}") => "{uuid} when it appends",
            // Readers would leave such files out.
            Some(pattern) if pattern.starts_with(['.', '_']) => "a name that starts with neither . nor _",
            Some(pattern) if pattern.replace("{i}", "").replace("{uuid}", "").contains(['/', '\\', '{']) => {
                "the name of a file, which may hold {i} and {uuid}"
            }
            _ => return Ok(Self { mode, pattern, written: HashSet::new() }),
        };
        Err(Options::invalid("filename_pattern", expected))
    }

    pub(super) fn allows_old_folder(&self) -> bool {
        self.mode != Mode::Create
    }

    pub(super) fn adds(&self) -> bool {
        matches!(self.mode, Mode::Update | Mode::Append)
    }

    /// Fails if the new files would not suit the old. Tells whether the layout will be that of the whole folder.
    pub(super) fn check(&self, output: &dyn Output, layout: &Layout) -> Result<bool> {
        let refuse = |cause: &str| Err(Failure::invalid(cause).writing(output.name()).into());
        if layout.buckets.is_some() && (self.adds() || self.pattern.is_some() || layout.stores_partitions()) {
            return refuse(
                "buckets go with none of APPEND, OVERWRITE_OR_IGNORE, FILENAME_PATTERN and WRITE_PARTITION_COLUMNS",
            );
        }
        let Some(place) = output.location().writing(output.name())?.filter(|_| self.adds()) else { return Ok(true) };
        let partitions = |layout: &Layout| {
            let fields = layout.partitions.iter().map(|&column| &layout.fields[column]);
            Vec::from_iter(fields.map(|field| format!("{} {}", field.name(), Type::of(field)))).join(", ")
        };
        match record::read(&place)? {
            None => Ok(if_present(place.stamp()).writing(output.name())?.is_none()),
            Some(old) if old.buckets.is_some() => refuse("it has buckets, which the new files would lack"),
            Some(old) if partitions(&old) != partitions(layout) => {
                refuse(&format!("it is partitioned by ({}), and not by ({})", partitions(&old), partitions(layout)))
            }
            Some(_) => Ok(true),
        }
    }

    pub(super) fn note_file(&mut self, key: &str) {
        if self.mode == Mode::Update && self.pattern.is_none() {
            self.written.insert(split(key).0.to_owned());
        }
    }

    /// Which old files stay, if any do.
    pub(super) fn into_keep(self) -> Option<Keep> {
        let (adds, written) = (self.adds(), self.written);
        let keeps = move |key: &str| !(written.contains(split(key).0) && names::is_default(split(key).1));
        adds.then(|| Box::new(keeps) as _)
    }
}

/// The folder and the name of a file.
fn split(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}
