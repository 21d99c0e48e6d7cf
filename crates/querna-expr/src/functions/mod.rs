//! The registry of scalar functions, by subject.

mod arithmetic;
mod arithmetic_ranges;
mod backtrack;
mod bit_strings;
mod conditional;
mod date_parts;
mod date_units;
mod dates;
mod distances;
mod encodings;
mod enums;
mod hashes;
mod json;
mod lambdas;
mod late;
mod like;
mod list_order;
mod list_sets;
mod list_shapes;
mod list_summaries;
mod lists;
mod maps;
mod matcher;
mod math;
mod overloads;
mod paths;
mod printf;
mod regexp;
mod remap;
mod rounding;
mod series;
mod similarity;
mod structs;
mod substring;
mod text;
mod time_arithmetic;
mod time_text;
pub(crate) mod unicode;

use std::sync::LazyLock;

use hashbrown::HashMap;

pub use self::encodings::parse_size;
pub(crate) use self::lambdas::Form;
pub use self::lambdas::Lambda;
use crate::function::{Call, Definition};
use crate::{Error, Expr, Result, aggregates};

const SUBJECTS: &[(&str, &[&[Definition]])] = &[
    ("Numbers", &[arithmetic::FUNCTIONS, rounding::FUNCTIONS, math::FUNCTIONS]),
    ("Choices", &[conditional::FUNCTIONS]),
    ("Text", &[text::FUNCTIONS, substring::FUNCTIONS, unicode::FUNCTIONS, similarity::FUNCTIONS, printf::FUNCTIONS]),
    ("Bytes, digests and paths", &[encodings::FUNCTIONS, paths::FUNCTIONS]),
    ("Patterns", &[like::FUNCTIONS, regexp::FUNCTIONS]),
    ("Parts of dates and times", &[date_parts::FUNCTIONS]),
    ("Dates and times", &[dates::FUNCTIONS, date_units::FUNCTIONS, time_text::FUNCTIONS]),
    (
        "Lists and structs",
        &[
            lists::FUNCTIONS,
            list_order::FUNCTIONS,
            list_sets::FUNCTIONS,
            list_shapes::FUNCTIONS,
            series::FUNCTIONS,
            list_summaries::FUNCTIONS,
            lambdas::FUNCTIONS,
            structs::FUNCTIONS,
            remap::FUNCTIONS,
        ],
    ),
    ("Maps", &[maps::FUNCTIONS]),
    ("Enums and unions", &[enums::FUNCTIONS]),
    ("Strings of bits", &[bit_strings::FUNCTIONS]),
    ("Distances", &[distances::FUNCTIONS]),
    ("JSON", &[json::FUNCTIONS]),
    ("Hashes and identifiers", &[hashes::FUNCTIONS, crate::types::UUID_FUNCTIONS]),
];

fn definitions() -> impl Iterator<Item = &'static Definition> {
    SUBJECTS.iter().flat_map(|(_, files)| files.iter().copied().flatten())
}

/// The names of all functions and aggregates, without the operators.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    let names = definitions().flat_map(Definition::names).chain(aggregates::entries().flat_map(Definition::names));
    names.filter(|name| name.starts_with(char::is_alphabetic))
}

/// What the manual says of a function or an aggregate.
#[derive(Clone, Copy, Debug)]
pub struct ManualEntry {
    /// The main name and then any others, separated by spaces.
    pub names: &'static str,
    /// What it takes.
    pub parameters: &'static str,
    /// What it gives.
    pub help: &'static str,
}

/// The entries of all functions and aggregates, without the operators.
pub fn function_manual() -> impl Iterator<Item = ManualEntry> {
    fn entry<Bound>(&Definition { names, parameters, help, .. }: &Definition<Bound>) -> ManualEntry {
        ManualEntry { names, parameters, help }
    }
    let all = definitions().map(entry).chain(aggregates::entries().map(entry));
    all.filter(|entry| entry.names.starts_with(char::is_alphabetic))
}

/// The reference to all functions and aggregates, in Markdown.
pub fn function_reference() -> String {
    fn section<'a, Bound: 'a>(subject: &str, definitions: impl Iterator<Item = &'a Definition<Bound>>) -> String {
        let rows: String = definitions.map(Definition::table_row).collect();
        format!("\n## {subject}\n\n| Function | Result | Also named |\n| --- | --- | --- |\n{rows}")
    }
    let sections = SUBJECTS.iter().map(|(subject, files)| section(subject, files.iter().copied().flatten()));
    sections.chain([section("Aggregates", aggregates::entries())]).collect()
}

pub(crate) fn bind(name: &str, args: Vec<Expr>) -> Result<Expr> {
    static BY_NAME: LazyLock<HashMap<&str, &Definition, ahash::RandomState>> = LazyLock::new(|| {
        definitions().flat_map(|definition| definition.names().map(move |name| (name, definition))).collect()
    });
    let name = name.to_ascii_lowercase();
    let definition = BY_NAME.get(name.as_str());
    if let Some((name, bind)) =
        overloads::find(|own| own == name || definition.is_some_and(|it| it.is_named(own)), &args)
    {
        return bind(Call::new(name, definition.map_or("x", |definition| definition.parameters), args));
    }
    if let Some(definition) = definition {
        return definition.call(args.into_iter().map(Expr::in_session_zone).collect::<Result<_>>()?);
    }
    let distances = function_names().map(|known| (strsim::damerau_levenshtein(&name, known), known));
    let nearest = distances.min().filter(|(distance, _)| (1..=1 + name.len() / 4).contains(distance));
    let hint = nearest.map(|(_, known)| format!("; did you mean {known}?")).unwrap_or_default();
    Err(Error::Type(format!("there is no function named {name}{hint}")))
}
