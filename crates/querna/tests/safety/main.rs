//! What a host can count on: confinement, stopping, whole writes, and errors in place of crashes.

#[cfg(unix)]
mod confinement;
mod damage;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod failures;
mod leaks;
mod memory;
mod memory_regime;
mod mutants;
mod object_store;
#[cfg(unix)]
mod outputs;
mod round_trip;
mod stopping;
mod versions;
mod writes;

use std::fs;
use std::path::PathBuf;

use querna::{DataFrame, Error, Result, Session, text};
use querna_harness::files_under;
use tempfile::TempDir;

/// A name and the options of `COPY` for each writer. They suit the columns `k`, which is unique, `p` and `v`.
const WRITERS: [(&str, &str); 8] = [
    ("t.parquet", "FORMAT parquet"),
    ("t.csv", "FORMAT csv"),
    ("t.json", "FORMAT json"),
    ("t.arrow", "FORMAT arrow"),
    ("parts", "FORMAT parquet, PARTITION_BY (p), OVERWRITE"),
    ("buckets", "FORMAT parquet, BUCKET_BY (k), BUCKETS 3, OVERWRITE"),
    ("t.h5", "FORMAT hdf5, DIMS (k), CHUNKS (16)"),
    ("t.zarr", "FORMAT zarr, DIMS (k), CHUNKS (16), OVERWRITE"),
];

/// A query for [`WRITERS`].
fn table(rows: usize, v: &str) -> String {
    format!("SELECT range AS k, range % 3 AS p, ({v})::BIGINT AS v FROM range({rows})")
}

/// A session and an empty folder, for which `$dir` stands in SQL.
struct Scratch {
    session: Session,
    folder: TempDir,
}

impl Scratch {
    fn new() -> Self {
        Self { session: Session::new(), folder: tempfile::tempdir().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn frame(&self, sql: &str) -> Result<DataFrame> {
        self.session.sql(&sql.replace("$dir", self.folder.path().to_str().unwrap()))
    }

    fn try_rows(&self, sql: &str) -> Result<Vec<String>> {
        rows(&self.frame(sql)?)
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    #[track_caller]
    fn fails(&self, sql: &str, cause: &str) -> Error {
        let error = self.try_rows(sql).expect_err(sql);
        assert!(error.to_string().contains(cause), "{sql}: {error}");
        error
    }

    /// The names in a folder, in order.
    fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// Each row's values, joined by spaces.
fn rows(frame: &DataFrame) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for batch in frame.collect()? {
        let columns = text::columns(&batch)?;
        let mut columns: Vec<_> = columns.iter().map(|column| column.iter()).collect();
        for _ in 0..batch.num_rows() {
            let values: Vec<_> = columns.iter_mut().map(|column| column.next().flatten().unwrap_or("NULL")).collect();
            rows.push(values.join(" "));
        }
    }
    Ok(rows)
}
