//! Prepared statements.

use querna_parser::lexer::statement_length;
use querna_sql::ParameterValues;

use crate::{DataFrame, Error, Parameters, Result, Session};

/// SQL whose syntax has been checked, to be run again and again with other parameters.
///
/// Each run sees the tables as they are then, and is planned for its own values, which takes some tens of microseconds.
///
/// ```
/// let session = querna::Session::new();
/// let next = session.prepare("SELECT range FROM range(100) WHERE range > ? LIMIT 1")?;
/// assert_eq!(next.query([41])?.value::<i64>()?, 42);
/// assert_eq!(next.query([99])?.optional_row::<i64>()?, None);
/// # Ok::<(), querna::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Statement {
    session: Session,
    sql: String,
}

impl Session {
    /// Checks the syntax of one or more statements, and runs none.
    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        let mut offset = 0;
        while offset < sql.len() {
            let rest = &sql[offset..];
            let text = &rest[..statement_length(rest).unwrap_or(rest.len())];
            querna_sql::check_syntax(text).map_err(|error| Error::in_statement(error, text, offset))?;
            offset += text.len();
        }
        Ok(Statement { session: self.clone(), sql: sql.to_owned() })
    }
}

impl Statement {
    /// Like [`Session::sql_with`].
    pub fn query(&self, parameters: impl Into<Parameters>) -> Result<DataFrame> {
        self.session.sql_with(&self.sql, parameters)
    }

    /// Like [`Session::execute`].
    pub fn execute(&self, parameters: impl Into<Parameters>) -> Result<u64> {
        self.session.execute(&self.sql, parameters)
    }

    /// Whether it is one query, which changes nothing.
    pub fn is_query(&self) -> bool {
        querna_sql::only_reads(&self.sql)
    }

    /// The parameters, each once and in lower case: those with numbers in order, and then those with names.
    pub fn parameter_names(&self) -> Vec<String> {
        let mut names: Vec<_> = ParameterValues::names_in(&self.sql).collect();
        names.sort_by_cached_key(|name| (name.parse().unwrap_or(u64::MAX), name.clone()));
        names.dedup();
        names
    }
}
