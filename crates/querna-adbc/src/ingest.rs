//! Bulk ingestion: a stream of batches into a table, as one statement.

use adbc_core::constants::{
    ADBC_INGEST_OPTION_MODE_APPEND as APPEND, ADBC_INGEST_OPTION_MODE_CREATE as CREATE,
    ADBC_INGEST_OPTION_MODE_CREATE_APPEND as CREATE_APPEND, ADBC_INGEST_OPTION_MODE_REPLACE as REPLACE,
};
use adbc_core::error::{Result, Status};
use querna::Session;

use crate::error::{failure, from_arrow, from_querna};
use crate::metadata::{Reader, has_table};

/// The name by which the statement knows its rows.
const ROWS: &str = "rows to ingest";

#[derive(Debug, Default)]
pub(crate) struct Target {
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub table: Option<String>,
    pub is_temporary: bool,
    pub mode: Option<String>,
}

/// A table's name in SQL, in which any text stays a name.
pub(crate) fn qualified(catalog: Option<&str>, schema: Option<&str>, table: &str) -> String {
    let schema = schema.or(catalog.map(|_| "main"));
    let parts = [catalog, schema, Some(table)].into_iter().flatten();
    parts.map(|part| format!("\"{}\"", part.replace('"', "\"\""))).collect::<Vec<_>>().join(".")
}

impl Target {
    /// Gives the number of rows.
    pub fn fill(&self, session: &Session, batches: Reader) -> Result<u64> {
        let table = self.table.as_deref().ok_or_else(|| failure(Status::InvalidState, "the statement has no SQL"))?;
        let (catalog, temporary) =
            if self.is_temporary { (Some("temp"), "TEMP") } else { (self.catalog.as_deref(), "") };
        let name = qualified(catalog, self.schema.as_deref(), table);
        let exists = has_table(session, self.schema.as_deref(), table)?;
        let start = match self.mode.as_deref().unwrap_or(CREATE) {
            CREATE if exists && !self.is_temporary => {
                return Err(failure(Status::AlreadyExists, format!("a table {name} exists already")));
            }
            APPEND if !exists => return Err(failure(Status::NotFound, format!("there is no table {name}"))),
            APPEND | CREATE_APPEND if exists => format!("INSERT INTO {name} BY NAME"),
            CREATE | CREATE_APPEND => format!("CREATE {temporary} TABLE {name} AS"),
            REPLACE => format!("CREATE OR REPLACE {temporary} TABLE {name} AS"),
            mode => return Err(failure(Status::InvalidArguments, format!("there is no mode {mode}"))),
        };
        let (schema, batches) = (batches.schema(), batches.collect::<std::result::Result<Vec<_>, _>>());
        let rows = session.read_batches(&schema, batches.map_err(from_arrow)?).map_err(from_querna)?;
        let session = session.with_table_finder(move |name| Ok((name == ROWS).then(|| rows.clone())));
        session.execute(&format!("{start} FROM \"{ROWS}\""), ()).map_err(from_querna)
    }
}
