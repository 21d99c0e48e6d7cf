//! What a database holds, in the shapes that ADBC fixes. It comes from `information_schema`.

use std::collections::HashSet;
use std::sync::Arc;

use adbc_core::error::{Result, Status};
use adbc_core::options::{InfoCode, ObjectDepth};
use adbc_core::schemas::{GET_INFO_SCHEMA, GET_OBJECTS_SCHEMA, GET_TABLE_TYPES_SCHEMA};
use querna::arrow::array::*;
use querna::arrow::datatypes::{DataType, SchemaRef};
use querna::arrow::json::ReaderBuilder;
use querna::{Parameters, Session};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::{failure, from_arrow, from_querna};

pub(crate) type Reader = Box<dyn RecordBatchReader + Send>;

pub(crate) const CATALOG: &str = "memory";

/// Patterns of `LIKE`. One that is left out matches all.
pub(crate) struct Patterns<'a> {
    pub catalog: Option<&'a str>,
    pub schema: Option<&'a str>,
    pub table: Option<&'a str>,
    pub table_types: Option<Vec<&'a str>>,
    pub column: Option<&'a str>,
}

fn reader(schema: &SchemaRef, batch: Option<RecordBatch>) -> Reader {
    Box::new(RecordBatchIterator::new(batch.map(Ok), schema.clone()))
}

fn of_objects(schema: &SchemaRef, rows: &[Value]) -> Result<Reader> {
    let mut decoder = ReaderBuilder::new(schema.clone()).build_decoder().map_err(from_arrow)?;
    decoder.serialize(rows).and_then(|()| decoder.flush()).map(|batch| reader(schema, batch)).map_err(from_arrow)
}

fn query<T: DeserializeOwned>(session: &Session, sql: &str, parameters: impl Into<Parameters>) -> Result<Vec<T>> {
    session.sql_with(sql, parameters).and_then(|result| result.rows()).map_err(from_querna)
}

pub(crate) fn table_types() -> Result<Reader> {
    of_objects(&GET_TABLE_TYPES_SCHEMA, &["BASE TABLE", "LOCAL TEMPORARY", "VIEW"].map(|it| json!({"table_type": it})))
}

pub(crate) fn has_table(session: &Session, schema: Option<&str>, table: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM information_schema.tables
               WHERE lower(table_name) = lower($2) AND lower(table_schema) = lower(coalesce($1, current_schema()))";
    Ok(!query::<i32>(session, sql, (schema, table))?.is_empty())
}

pub(crate) fn info(codes: Option<&HashSet<InfoCode>>) -> Result<Reader> {
    const TEXT: i8 = 0;
    const FLAG: i8 = 1;
    const NUMBER: i8 = 2;
    let version = env!("CARGO_PKG_VERSION");
    let texts = StringArray::from(vec!["querna", version, "ADBC querna driver", version]);
    let (flags, numbers) = (BooleanArray::from(vec![true, false]), Int64Array::from(vec![1_001_000]));
    // Each fact, with the kind of its value and its place among those above.
    let facts = [
        (InfoCode::VendorName, TEXT, 0),
        (InfoCode::VendorVersion, TEXT, 1),
        (InfoCode::DriverName, TEXT, 2),
        (InfoCode::DriverVersion, TEXT, 3),
        (InfoCode::VendorSql, FLAG, 0),
        (InfoCode::VendorSubstrait, FLAG, 1),
        (InfoCode::DriverAdbcVersion, NUMBER, 0),
    ];
    let facts: Vec<_> = facts.into_iter().filter(|(code, ..)| codes.is_none_or(|codes| codes.contains(code))).collect();
    let DataType::Union(members, _) = GET_INFO_SCHEMA.field(1).data_type() else {
        return Err(failure(Status::Internal, "ADBC's information is no union"));
    };
    let mut children: Vec<ArrayRef> = vec![Arc::new(texts), Arc::new(flags), Arc::new(numbers)];
    children.extend(members.iter().skip(children.len()).map(|(_, member)| new_empty_array(member.data_type())));
    let (kinds, places) = (facts.iter().map(|fact| fact.1).collect(), facts.iter().map(|fact| fact.2).collect());
    let values = UnionArray::try_new(members.clone(), kinds, Some(places), children).map_err(from_arrow)?;
    let names = UInt32Array::from_iter_values(facts.iter().map(|(code, ..)| u32::from(code)));
    let batch = RecordBatch::try_new(GET_INFO_SCHEMA.clone(), vec![Arc::new(names), Arc::new(values)]);
    Ok(reader(&GET_INFO_SCHEMA, Some(batch.map_err(from_arrow)?)))
}

pub(crate) fn objects(session: &Session, depth: ObjectDepth, patterns: &Patterns) -> Result<Reader> {
    let schemas = |catalog: &str| {
        let sql = "SELECT schema_name FROM information_schema.schemata
                   WHERE catalog_name = ? AND schema_name LIKE coalesce(?, '%') ORDER BY ALL";
        let describe = |schema: String| {
            let shows_tables = !matches!(depth, ObjectDepth::Schemas);
            let tables = shows_tables.then(|| tables(session, [catalog, &schema], &depth, patterns)).transpose()?;
            Ok(json!({"db_schema_name": schema, "db_schema_tables": tables}))
        };
        query(session, sql, (catalog, patterns.schema))?.into_iter().map(describe).collect::<Result<Vec<_>>>()
    };
    let describe = |catalog: String| {
        let schemas = (!matches!(depth, ObjectDepth::Catalogs)).then(|| schemas(&catalog)).transpose()?;
        Ok(json!({"catalog_name": catalog, "catalog_db_schemas": schemas}))
    };
    let sql = "SELECT DISTINCT catalog_name FROM information_schema.schemata
               WHERE catalog_name LIKE coalesce(?, '%') ORDER BY ALL";
    let catalogs = query(session, sql, [patterns.catalog])?.into_iter().map(describe);
    of_objects(&GET_OBJECTS_SCHEMA, &catalogs.collect::<Result<Vec<_>>>()?)
}

fn tables(
    session: &Session,
    [catalog, schema]: [&str; 2],
    depth: &ObjectDepth,
    patterns: &Patterns,
) -> Result<Vec<Value>> {
    const TABLES: &str = "
        SELECT table_name, table_type FROM information_schema.tables
        WHERE table_catalog = ? AND table_schema = ? AND table_name LIKE coalesce(?, '%') ORDER BY ALL";
    const COLUMNS: &str = "
        SELECT column_name, ordinal_position, data_type AS xdbc_type_name, is_nullable AS xdbc_is_nullable,
               (is_nullable = 'YES')::SMALLINT AS xdbc_nullable, column_default AS xdbc_column_def
        FROM information_schema.columns
        WHERE table_catalog = ? AND table_schema = ? AND table_name = ? AND column_name LIKE coalesce(?, '%')
        ORDER BY ordinal_position";
    const CONSTRAINTS: &str = "
        SELECT constraint_name, constraint_type, list(column_name ORDER BY ordinal_position) AS constraint_column_names
        FROM information_schema.table_constraints
        JOIN information_schema.key_column_usage USING (table_catalog, table_schema, table_name, constraint_name)
        WHERE table_catalog = ? AND table_schema = ? AND table_name = ? GROUP BY ALL ORDER BY constraint_name";
    let mut found: Vec<(String, String)> = query(session, TABLES, (catalog, schema, patterns.table))?;
    found.retain(|(_, kind)| patterns.table_types.as_ref().is_none_or(|kinds| kinds.contains(&&**kind)));
    let describe = |(table, kind): (String, String)| {
        let mut object = json!({"table_name": table, "table_type": kind});
        if matches!(depth, ObjectDepth::All | ObjectDepth::Columns) {
            let columns: Vec<Value> = query(session, COLUMNS, (catalog, schema, &table, patterns.column))?;
            let constraints: Vec<Value> = query(session, CONSTRAINTS, (catalog, schema, &table))?;
            (object["table_columns"], object["table_constraints"]) = (columns.into(), constraints.into());
        }
        Ok(object)
    };
    found.into_iter().map(describe).collect()
}
