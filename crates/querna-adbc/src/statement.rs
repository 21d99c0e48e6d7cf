//! Statements: SQL with parameters, or a table to fill.

use std::sync::Arc;

use adbc_core::error::{Result, Status};
use adbc_core::options::{OptionStatement, OptionValue};
use adbc_core::{CancelHandle, Optionable, PartitionedResult, Statement};
use querna::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use querna::arrow::datatypes::{DataType, Field, Fields, Schema};
use querna::arrow::error::ArrowError;
use querna::{DataFrame, Parameters, Session, Value};

use crate::connection::{QuernaConnection, flag, text};
use crate::error::{failure, from_arrow, from_querna, no_option, options_of_other_types, unsupported};
use crate::ingest::Target;
use crate::metadata::Reader;
use crate::running::LatestRun;

/// With this option, the columns of parameters go by their names.
const BIND_BY_NAME: &str = "adbc.statement.bind_by_name";

/// Runs once for each row of its parameters.
pub struct QuernaStatement {
    connection: QuernaConnection,
    sql: Option<String>,
    /// It is filled if there is no SQL.
    target: Target,
    bound: Option<Reader>,
    binds_by_name: bool,
    latest: LatestRun,
}

impl QuernaStatement {
    pub(crate) fn new(connection: QuernaConnection) -> Self {
        let (target, latest) = Default::default();
        Self { connection, sql: None, target, bound: None, binds_by_name: false, latest }
    }

    fn sql(&self) -> Result<&str> {
        self.sql.as_deref().ok_or_else(|| failure(Status::InvalidState, "the statement has no SQL"))
    }

    fn parameter_names(&self) -> Result<Vec<String>> {
        Ok(self.connection.session()?.prepare(self.sql()?).map_err(from_querna)?.parameter_names())
    }

    /// The parameters of each run. With none bound, there is one.
    fn runs(&mut self) -> Result<Vec<Parameters>> {
        let Some(batches) = self.bound.take() else { return Ok(vec![Parameters::new()]) };
        let (names, mut runs) = (self.parameter_names()?, Vec::new());
        let columns = batches.schema().fields().clone();
        let by_name =
            self.binds_by_name || columns.len() == names.len() && names.iter().all(|it| is_column(&columns, it));
        for batch in batches {
            let batch = batch.map_err(from_arrow)?;
            for row in 0..batch.num_rows() {
                let mut parameters = Parameters::new();
                for (field, column) in columns.iter().zip(batch.columns()) {
                    let value = Value::from_field(column, field, row).map_err(from_querna)?;
                    parameters =
                        if by_name { parameters.with_named(field.name(), value) } else { parameters.with(value) };
                }
                runs.push(parameters);
            }
        }
        Ok(runs)
    }

    fn results(&mut self, session: &Session) -> Result<Vec<DataFrame>> {
        let (runs, sql) = (self.runs()?, self.sql()?);
        runs.into_iter().map(|run| Ok(session.sql_with(sql, run).map_err(from_querna)?.with_input_types())).collect()
    }
}

/// Whether a parameter is named, and as one of these columns is. Some clients name theirs `0`, `1` and so on.
fn is_column(columns: &Fields, parameter: &str) -> bool {
    parameter.parse::<u64>().is_err() && columns.iter().any(|column| column.name().eq_ignore_ascii_case(parameter))
}

impl Statement for QuernaStatement {
    fn bind(&mut self, batch: RecordBatch) -> Result<()> {
        let schema = batch.schema();
        self.bind_stream(Box::new(RecordBatchIterator::new([Ok(batch)], schema)))
    }

    fn bind_stream(&mut self, reader: Reader) -> Result<()> {
        self.bound = Some(reader);
        Ok(())
    }

    fn execute(&mut self) -> Result<Reader> {
        if self.sql.is_none() {
            self.execute_update()?;
            return Ok(Box::new(RecordBatchIterator::new([], Arc::new(Schema::empty()))));
        }
        let session = self.latest.start(self.connection.session()?);
        let mut results = self.results(&session)?.into_iter();
        let Some(first) = results.next() else {
            return Ok(Box::new(RecordBatchIterator::new([], Arc::new(Schema::empty()))));
        };
        let first = first.stream().map_err(from_querna)?;
        let (schema, expected) = (first.schema(), first.schema());
        let later = results.flat_map(move |result| -> Box<dyn Iterator<Item = _> + Send> {
            match result.stream() {
                Ok(stream) if stream.schema() == expected => Box::new(stream),
                Ok(_) => Box::new(
                    [Err(ArrowError::SchemaError("the parameters give results of several types".into()))].into_iter(),
                ),
                Err(error) => Box::new([Err(ArrowError::ExternalError(Box::new(error)))].into_iter()),
            }
        });
        let for_c = |error: ArrowError| ArrowError::ExternalError(error.to_string().replace('\0', "\\0").into());
        Ok(Box::new(RecordBatchIterator::new(first.chain(later).map(move |batch| batch.map_err(for_c)), schema)))
    }

    fn execute_update(&mut self) -> Result<Option<i64>> {
        let session = self.latest.start(self.connection.session()?);
        if self.sql.is_none() {
            let rows = self.bound.take().ok_or_else(|| failure(Status::InvalidState, "no rows are bound"))?;
            return self.target.fill(&session, rows).map(|count| Some(count as i64));
        }
        let (runs, sql) = (self.runs()?, self.sql()?);
        let counts = runs.into_iter().map(|parameters| session.execute(sql, parameters).map_err(from_querna));
        counts.sum::<Result<u64>>().map(|count| Some(count as i64))
    }

    fn execute_schema(&mut self) -> Result<Schema> {
        let session = self.connection.session()?.clone();
        if !session.prepare(self.sql()?).map_err(from_querna)?.is_query() {
            return Err(unsupported("asking for the columns of anything but a query"));
        }
        let first = self.results(&session)?.into_iter().next();
        let first = first.ok_or_else(|| failure(Status::InvalidState, "the parameters have no row"))?;
        Ok(Schema::clone(&*first.schema().map_err(from_querna)?))
    }

    fn execute_partitions(&mut self) -> Result<PartitionedResult> {
        Err(unsupported("a result in partitions"))
    }

    /// A parameter takes a value of any type.
    fn get_parameter_schema(&self) -> Result<Schema> {
        let fields = self.parameter_names()?.into_iter().map(|name| Field::new(name, DataType::Null, true));
        Ok(Schema::new(fields.collect::<Fields>()))
    }

    fn prepare(&mut self) -> Result<()> {
        self.parameter_names().map(drop)
    }

    fn set_sql_query(&mut self, query: impl AsRef<str>) -> Result<()> {
        (self.sql, self.target) = (Some(query.as_ref().to_owned()), Target::default());
        Ok(())
    }

    fn set_substrait_plan(&mut self, _: impl AsRef<[u8]>) -> Result<()> {
        Err(unsupported("Substrait"))
    }

    fn get_cancel_handle(&self) -> Box<dyn CancelHandle> {
        Box::new(self.latest.clone())
    }
}

impl Optionable for QuernaStatement {
    type Option = OptionStatement;

    fn set_option(&mut self, key: OptionStatement, value: OptionValue) -> Result<()> {
        match &key {
            OptionStatement::TargetTable => (self.target.table, self.sql) = (Some(text(&key, value)?), None),
            OptionStatement::TargetDbSchema => self.target.schema = Some(text(&key, value)?),
            OptionStatement::TargetCatalog => self.target.catalog = Some(text(&key, value)?),
            OptionStatement::Temporary => self.target.is_temporary = flag(&key, value)?,
            OptionStatement::IngestMode => self.target.mode = Some(text(&key, value)?),
            OptionStatement::Other(name) if name == BIND_BY_NAME => self.binds_by_name = flag(&key, value)?,
            _ => return Err(unsupported(&format!("the option {}", key.as_ref()))),
        }
        Ok(())
    }

    fn get_option_string(&self, key: OptionStatement) -> Result<String> {
        let value = match key {
            OptionStatement::TargetTable => &self.target.table,
            OptionStatement::TargetDbSchema => &self.target.schema,
            OptionStatement::IngestMode => &self.target.mode,
            _ => &None,
        };
        value.clone().ok_or_else(|| no_option(key))
    }

    options_of_other_types!();
}
