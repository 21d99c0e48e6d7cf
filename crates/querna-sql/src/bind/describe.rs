//! `DESCRIBE` and `SHOW TABLES`.

use querna_expr::{Expr, Scalar, Symbol, Type};
use querna_plan::Plan;

pub(super) fn tables(names: &[String]) -> Plan {
    text_table(&["name"], names.iter().map(|name| vec![Some(name.as_str())]))
}

pub(super) fn columns(columns: &[Symbol]) -> Plan {
    let types: Vec<_> = columns.iter().map(|column| column.data_type().to_string()).collect();
    let rows = columns.iter().zip(&types);
    let rows = rows.map(|(column, name)| vec![Some(column.name()), Some(name.as_str()), Some("YES"), None, None, None]);
    text_table(&["column_name", "column_type", "null", "key", "default", "extra"], rows)
}

fn text_table<'a>(names: &[&str], rows: impl Iterator<Item = Vec<Option<&'a str>>>) -> Plan {
    let value = |text: Option<&str>| Expr::literal(text.map_or_else(|| Scalar::null(Type::Text), Scalar::from));
    Plan::Values {
        columns: names.iter().map(|name| Symbol::new(*name, Type::Text)).collect(),
        rows: rows.map(|row| row.into_iter().map(value).collect()).collect(),
    }
}
