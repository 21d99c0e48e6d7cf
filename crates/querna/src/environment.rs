//! `getenv`, which only a session that is not confined has.

use std::sync::Arc;

use arrow::array::{AsArray, StringViewArray};
use querna_expr::{Error, Expr, Type};
use querna_sql::HostFunction;

pub(crate) const GETENV: &str = "getenv";

/// As in DuckDB's shell, a variable that is not set is empty text.
pub(crate) fn getenv(is_confined: bool) -> HostFunction {
    Arc::new(move |arguments| match &arguments[..] {
        _ if is_confined => Err(Error::Type("this session is confined, and cannot read the environment".into())),
        [name] if matches!(name.data_type, Type::Text | Type::Null) => {
            Ok(Expr::custom(GETENV, vec![name.clone().cast(Type::Text)?], Type::Text, |names, _| {
                let values = names[0].as_string_view().iter().map(|name| name.map(value).transpose());
                Ok(Arc::new(values.collect::<Result<StringViewArray, _>>()?))
            }))
        }
        _ => Err(Error::Type("getenv(name) takes one text".into())),
    })
}

fn value(name: &str) -> Result<String, Error> {
    let value = std::env::var_os(name).unwrap_or_default().into_string();
    value.map_err(|_| Error::Value(format!("the environment variable {name} is not UTF-8")))
}
