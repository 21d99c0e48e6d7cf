//! Gives any bytes to a confined session, as SQL or as files, and judges what happens.

mod bundle;
mod files;
pub mod libfuzzer;
mod statements;
pub mod watch;

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use querna::{Confinement, DataFrame, Session, text};

use self::files::{Files, damage};
use self::statements::Statements;
pub use self::watch::Find;

/// What a harness takes its inputs for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Sql,
    Text,
    Columns,
    Arrays,
}

impl Target {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The inputs in `tests/fuzz/<folder>/<name>/`, with their names.
    pub fn stored(self, folder: &str) -> Vec<(String, Vec<u8>)> {
        let folder = root().join("tests/fuzz").join(folder).join(self.name());
        let paths = if folder.exists() { files_under(&folder) } else { Vec::new() };
        paths.iter().map(|path| (path.file_name().unwrap().display().to_string(), fs::read(path).unwrap())).collect()
    }
}

pub struct Harness {
    target: Target,
    subject: Subject,
}

enum Subject {
    Statements(Statements),
    Files(Files),
}

impl Harness {
    pub fn new(target: Target) -> Self {
        let subject = match target {
            Target::Sql => Subject::Statements(Statements::new()),
            _ => Subject::Files(Files::new()),
        };
        Self { target, subject }
    }

    /// The inputs to start from, with their names.
    pub fn seeds(&self) -> Vec<(String, Vec<u8>)> {
        match &self.subject {
            Subject::Statements(statements) => statements.seeds(),
            Subject::Files(_) => self.target.stored("seeds"),
        }
    }

    pub fn mutate(&self, input: &[u8], random: &mut Rng) -> Vec<u8> {
        match &self.subject {
            Subject::Statements(statements) => statements.mutate(input, random),
            Subject::Files(_) => damage(input, random),
        }
    }

    /// The input's first ordinary error, if it has one.
    pub fn run(&mut self, input: &[u8]) -> Result<Option<querna::Error>, Find> {
        // A statement may rightly ask for a gigabyte of text.
        watch::watched(self.target == Target::Sql, || match &mut self.subject {
            Subject::Statements(statements) => statements.run(input),
            Subject::Files(files) => files.run(input),
        })
    }
}

/// The repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().find(|folder| folder.join("sql-tests").is_dir()).unwrap()
}

/// A file, or all files under a folder, in order.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let mut files: Vec<_> = entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect();
    files.sort();
    files
}

/// A session that works on the caller's thread alone, which is the one that is watched.
fn session() -> Session {
    let session = Session::new();
    session.sql("SET threads = 1; SET backend = 'cpu'; SET memory_limit = '100MB'").unwrap();
    session
}

fn confine(session: &Session, confinement: Confinement) {
    session.set("timeout", "300ms").unwrap();
    session.confine(confinement).unwrap();
}

/// A few bytes may stand for any number of rows, so only about this many are read.
const MOST_ROWS: usize = 2000;

/// Reads the start of a result and gives its number of rows. Arrays must be valid, and the first rows are made text.
fn consume(frame: &DataFrame) -> querna::Result<usize> {
    let (mut stream, mut rows) = (frame.stream()?, 0);
    while rows < MOST_ROWS
        && let Some(batch) = stream.next_batch()?
    {
        for (column, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
            if let Err(error) = column.to_data().validate_full() {
                watch::report("an invalid array", error);
            } else if rows == 0
                && let Err(error) = text::values(&column.slice(0, column.len().min(50)), field)
            {
                // A valid value may have no text, such as a timestamp beyond the calendar. That is no fault of a file.
                watch::judge(&error);
            }
        }
        rows += batch.num_rows();
    }
    Ok(rows)
}
