//! What a session may do for people whom its host does not trust.

use std::path::{Path, PathBuf};

use querna_files::{Access, DiskOutput, Output, StoreOutput, is_url, shown};
use querna_sql::BoundStatement;

use crate::connection::{Connection, changes_catalog};
use crate::settings::Configuration;
use crate::{Error, ErrorKind, Result};

/// What is left to a session after [`Session::confine`](crate::Session::confine).
///
/// [`new`](Self::new) allows queries on the session's tables and nothing else: no files or URLs, no `SET`, `PREPARE` or `BEGIN`, and no
/// statement that changes a table. The limit on files binds dataframes too, apart from those that were made before. The
/// program can still call [`set`](crate::Session::set), [`register`](crate::Session::register) and their like.
///
/// ```
/// use querna::{Confinement, ErrorKind, Session};
///
/// let session = Session::new();
/// session.set("timeout", "10s")?;
/// session.confine(Confinement::new().allow_reading("../../examples/data"))?;
///
/// assert!(session.sql("FROM '../../examples/data/orders.parquet'").is_ok());
/// assert!(session.sql("FROM read_csv('../../examples/data/../revenue.sql')").is_err());
/// assert_eq!(session.sql("RESET timeout").unwrap_err().kind(), ErrorKind::Denied);
/// # Ok::<(), querna::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Confinement {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    changes_tables: bool,
}

impl Confinement {
    /// Allows only queries on the session's tables.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also allows reading what lies in this folder, at any depth.
    pub fn allow_reading(mut self, folder: impl Into<PathBuf>) -> Self {
        self.readable.push(folder.into());
        self
    }

    /// Also allows reading the URL `prefix` and what lies under it, such as `s3://bucket/open-data`, with the session's
    /// credentials. Without this, a confined session has no network. Redirects and links in files are held to it too.
    pub fn allow_url(self, prefix: &str) -> Self {
        self.allow_reading(prefix)
    }

    /// Also allows creating and replacing what lies in this folder, at any depth. It does not allow reading it.
    pub fn allow_writing(mut self, folder: impl Into<PathBuf>) -> Self {
        self.writable.push(folder.into());
        self
    }

    /// Also allows creating and replacing what lies under the URL `prefix` of an object store, with the session's
    /// credentials. It does not allow reading it, and [`allow_url`](Self::allow_url) allows no writing.
    pub fn allow_writing_url(self, prefix: &str) -> Self {
        self.allow_writing(prefix)
    }

    /// Also allows the statements that make, change or drop any table, view, schema, macro or sequence. Tables do not count towards
    /// `memory_limit`.
    pub fn allow_table_changes(mut self) -> Self {
        self.changes_tables = true;
        self
    }

    pub(crate) fn resolve(self) -> Result<Rights> {
        let failed = |error| Error::new(ErrorKind::Io, format!("cannot confine the session to {error}"));
        Ok(Rights {
            reads: Access::within(&self.readable).map_err(failed)?,
            writes: Access::within(&self.writable).map_err(failed)?,
            changes_tables: self.changes_tables,
            changes_settings: false,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Rights {
    pub reads: Access,
    writes: Access,
    pub changes_tables: bool,
    changes_settings: bool,
}

impl Rights {
    pub fn all() -> Self {
        Self { reads: Access::default(), writes: Access::default(), changes_tables: true, changes_settings: true }
    }

    pub fn check(&self, statement: &BoundStatement, connection: &Connection) -> Result<()> {
        let (is_allowed, what) = match statement {
            BoundStatement::Set { .. } | BoundStatement::Local(_) => (self.changes_settings, "settings"),
            // The first connection's transaction takes in the statements of all who share the session.
            BoundStatement::Begin { .. } | BoundStatement::Commit | BoundStatement::Rollback => {
                (self.changes_settings || connection.number != 0, "its transaction")
            }
            _ if changes_catalog(statement) => (self.changes_tables, "tables and views"),
            // The others are judged by their paths.
            _ => return Ok(()),
        };
        let denied = || Error::new(ErrorKind::Denied, format!("this session is confined, and cannot change {what}"));
        is_allowed.then_some(()).ok_or_else(denied)
    }

    pub fn check_table_changes(&self) -> Result<()> {
        let denied = || Error::new(ErrorKind::Denied, "this session is confined, and cannot change tables and views");
        self.changes_tables.then_some(()).ok_or_else(denied)
    }

    /// Writers touch only their target, and a hidden name beside it.
    pub fn output(&self, path: &Path, configuration: &Configuration) -> Result<Box<dyn Output>> {
        let refused = |error| Error::new(ErrorKind::Io, format!("cannot write '{}': {error}", shown(path).display()));
        let Some(url) = path.to_str().filter(|_| is_url(path)) else {
            return Ok(Box::new(DiskOutput::within(path, &self.writes).map_err(refused)?));
        };
        let writes = self.writes.for_table(configuration.network.clone(), querna_expr::stop::checkpoint);
        Ok(Box::new(StoreOutput::within(url, &writes, configuration.upload_room()).map_err(refused)?))
    }
}
