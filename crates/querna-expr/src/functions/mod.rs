//! The registry of scalar functions, by subject.

use std::sync::LazyLock;

use hashbrown::HashMap;

use crate::aggregate_call::AGGREGATES;
use crate::function::Definition;
use crate::{Error, Expr, Result};

const SUBJECTS: &[(&str, &[Definition])] = &[];

fn definitions() -> impl Iterator<Item = &'static Definition> {
    SUBJECTS.iter().flat_map(|(_, definitions)| definitions.iter())
}

/// The names of all functions and aggregates, without the operators.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    let names = definitions().flat_map(Definition::names).chain(AGGREGATES.iter().flat_map(Definition::names));
    names.filter(|name| name.starts_with(char::is_alphabetic))
}

pub(crate) fn bind(name: &str, args: Vec<Expr>) -> Result<Expr> {
    static BY_NAME: LazyLock<HashMap<&str, &Definition, ahash::RandomState>> = LazyLock::new(|| {
        definitions().flat_map(|definition| definition.names().map(move |name| (name, definition))).collect()
    });
    let name = name.to_ascii_lowercase();
    if let Some(definition) = BY_NAME.get(name.as_str()) {
        return definition.call(args);
    }
    let distances = function_names().map(|known| (strsim::damerau_levenshtein(&name, known), known));
    let nearest = distances.min().filter(|(distance, _)| (1..=1 + name.len() / 4).contains(distance));
    let hint = nearest.map(|(_, known)| format!("; did you mean {known}?")).unwrap_or_default();
    Err(Error::Type(format!("there is no function named {name}{hint}")))
}
