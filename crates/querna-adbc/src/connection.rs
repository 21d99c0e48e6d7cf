//! Connections, and their transactions.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use adbc_core::error::{Result, Status};
use adbc_core::options::{InfoCode, ObjectDepth, OptionConnection, OptionValue};
use adbc_core::{CancelHandle, Connection, Optionable};
use querna::Session;
use querna::arrow::datatypes::Schema;

use crate::error::{failure, from_querna, no_option, options_of_other_types, unsupported};
use crate::ingest::qualified;
use crate::metadata::{self, CATALOG, Patterns, Reader};
use crate::running::AllRuns;
use crate::statement::QuernaStatement;

/// Has its own temporary tables, settings and transaction.
#[derive(Clone, Debug)]
pub struct QuernaConnection {
    session: Session,
    commits_each: Arc<AtomicBool>,
}

impl QuernaConnection {
    pub(crate) fn new(session: Session) -> Self {
        Self { session, commits_each: Arc::new(AtomicBool::new(true)) }
    }

    /// The session for a statement. Without autocommit, the first one begins a transaction.
    pub(crate) fn session(&self) -> Result<&Session> {
        if !self.commits_each.load(Ordering::Relaxed) && !self.session.is_in_transaction() {
            self.session.sql("BEGIN").map_err(from_querna)?;
        }
        Ok(&self.session)
    }

    fn end_transaction(&self, statement: &str) -> Result<()> {
        if self.session.is_in_transaction() {
            self.session.sql(statement).map_err(from_querna)?;
        } else if self.commits_each.load(Ordering::Relaxed) {
            return Err(failure(Status::InvalidState, "autocommit is on, and no transaction has begun"));
        }
        Ok(())
    }
}

/// Changes a setting, whose name may start with `querna.`.
pub(crate) fn set(session: &Session, name: &str, value: OptionValue) -> Result<()> {
    let value: querna::Value = match value {
        OptionValue::String(text) => text.into(),
        OptionValue::Int(number) => number.into(),
        OptionValue::Double(number) => number.into(),
        _ => return Err(failure(Status::InvalidArguments, format!("{name} takes text or a number"))),
    };
    session.set(name.strip_prefix("querna.").unwrap_or(name), value).map_err(from_querna)
}

pub(crate) fn text(key: &impl AsRef<str>, value: OptionValue) -> Result<String> {
    let OptionValue::String(text) = value else {
        return Err(failure(Status::InvalidArguments, format!("{} takes text", key.as_ref())));
    };
    Ok(text)
}

pub(crate) fn flag(key: &impl AsRef<str>, value: OptionValue) -> Result<bool> {
    let wrong = |_| failure(Status::InvalidArguments, format!("{} takes true or false", key.as_ref()));
    text(key, value)?.parse().map_err(wrong)
}

impl Optionable for QuernaConnection {
    type Option = OptionConnection;

    fn set_option(&mut self, key: OptionConnection, value: OptionValue) -> Result<()> {
        match &key {
            OptionConnection::AutoCommit => {
                let commits_each = flag(&key, value)?;
                if commits_each && self.session.is_in_transaction() {
                    self.commit()?;
                }
                self.commits_each.store(commits_each, Ordering::Relaxed);
                Ok(())
            }
            OptionConnection::CurrentSchema => {
                self.session.sql_with("SET schema = ?", [text(&key, value)?]).map(drop).map_err(from_querna)
            }
            OptionConnection::Other(name) => set(&self.session, name, value),
            _ => Err(unsupported(&format!("the option {}", key.as_ref()))),
        }
    }

    fn get_option_string(&self, key: OptionConnection) -> Result<String> {
        match key {
            OptionConnection::AutoCommit => Ok(self.commits_each.load(Ordering::Relaxed).to_string()),
            OptionConnection::CurrentCatalog => Ok(CATALOG.to_owned()),
            OptionConnection::CurrentSchema => {
                self.session.sql("SELECT current_schema()").and_then(|result| result.value()).map_err(from_querna)
            }
            _ => Err(no_option(key)),
        }
    }

    options_of_other_types!();
}

impl Connection for QuernaConnection {
    type StatementType = QuernaStatement;

    fn new_statement(&mut self) -> Result<QuernaStatement> {
        Ok(QuernaStatement::new(self.clone()))
    }

    fn get_cancel_handle(&self) -> Box<dyn CancelHandle> {
        Box::new(AllRuns(self.session.clone()))
    }

    fn get_info(&self, codes: Option<HashSet<InfoCode>>) -> Result<Reader> {
        metadata::info(codes.as_ref())
    }

    fn get_objects(
        &self,
        depth: ObjectDepth,
        catalog: Option<&str>,
        schema: Option<&str>,
        table: Option<&str>,
        table_types: Option<Vec<&str>>,
        column: Option<&str>,
    ) -> Result<Reader> {
        metadata::objects(&self.session, depth, &Patterns { catalog, schema, table, table_types, column })
    }

    fn get_table_schema(&self, catalog: Option<&str>, schema: Option<&str>, table: &str) -> Result<Schema> {
        // Unlike a name in `FROM`, this is never taken for a path.
        if !metadata::has_table(&self.session, schema, table)? {
            return Err(failure(Status::NotFound, format!("there is no table \"{table}\"")));
        }
        let rows = self.session.sql(&format!("FROM {}", qualified(catalog, schema, table)));
        Ok(Schema::clone(&*rows.and_then(|rows| rows.with_input_types().schema()).map_err(from_querna)?))
    }

    fn get_table_types(&self) -> Result<Reader> {
        metadata::table_types()
    }

    fn get_statistic_names(&self) -> Result<Reader> {
        Err(unsupported("asking for statistics"))
    }

    fn get_statistics(&self, _: Option<&str>, _: Option<&str>, _: Option<&str>, _: bool) -> Result<Reader> {
        Err(unsupported("asking for statistics"))
    }

    fn commit(&mut self) -> Result<()> {
        self.end_transaction("COMMIT")
    }

    fn rollback(&mut self) -> Result<()> {
        self.end_transaction("ROLLBACK")
    }

    fn read_partition(&self, _: impl AsRef<[u8]>) -> Result<Reader> {
        Err(unsupported("a result in partitions"))
    }
}
