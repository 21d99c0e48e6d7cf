//! querna's driver for ADBC, Arrow's interface to databases.
//!
//! As a C library, `libquerna_adbc`, its entry point is `AdbcDriverQuernaInit`. A database is a [`querna::Session`] and
//! a connection is one of [its own](querna::Session::connect). Their options are querna's settings.

mod connection;
mod error;
mod ingest;
mod metadata;
mod running;
mod statement;

use adbc_core::error::{Result, Status};
use adbc_core::options::{OptionConnection, OptionDatabase, OptionValue};
use adbc_core::{Database, Driver, Optionable};
use querna::Session;

pub use self::connection::QuernaConnection;
use self::error::{failure, no_option};
pub use self::statement::QuernaStatement;

/// The C interface.
#[expect(missing_docs, reason = "the macro writes ADBC's entry points")]
pub mod c {
    adbc_ffi::export_driver!(AdbcDriverQuernaInit, super::QuernaDriver);
}

/// Makes databases, each with no tables.
#[derive(Debug, Default)]
pub struct QuernaDriver;

impl Driver for QuernaDriver {
    type DatabaseType = QuernaDatabase;

    fn new_database(&mut self) -> Result<QuernaDatabase> {
        Ok(Session::new().into())
    }

    fn new_database_with_opts(
        &mut self,
        options: impl IntoIterator<Item = (OptionDatabase, OptionValue)>,
    ) -> Result<QuernaDatabase> {
        let mut database = self.new_database()?;
        options.into_iter().try_for_each(|(key, value)| database.set_option(key, value))?;
        Ok(database)
    }
}

/// Tables that its connections share. Any session converts into one.
#[derive(Debug)]
pub struct QuernaDatabase(Session);

impl From<Session> for QuernaDatabase {
    fn from(session: Session) -> Self {
        Self(session)
    }
}

impl Database for QuernaDatabase {
    type ConnectionType = QuernaConnection;

    fn new_connection(&self) -> Result<QuernaConnection> {
        Ok(QuernaConnection::new(self.0.connect()))
    }

    fn new_connection_with_opts(
        &self,
        options: impl IntoIterator<Item = (OptionConnection, OptionValue)>,
    ) -> Result<QuernaConnection> {
        let mut connection = self.new_connection()?;
        options.into_iter().try_for_each(|(key, value)| connection.set_option(key, value))?;
        Ok(connection)
    }
}

impl Optionable for QuernaDatabase {
    type Option = OptionDatabase;

    fn set_option(&mut self, key: OptionDatabase, value: OptionValue) -> Result<()> {
        match (&key, &value) {
            (OptionDatabase::Uri, OptionValue::String(uri)) if ["", ":memory:", "querna:"].contains(&&**uri) => Ok(()),
            (OptionDatabase::Other(name), _) => connection::set(&self.0, name, value),
            _ => Err(failure(Status::InvalidArguments, "querna has no database file, and no users")),
        }
    }

    fn get_option_string(&self, key: OptionDatabase) -> Result<String> {
        Err(no_option(key))
    }

    error::options_of_other_types!();
}
