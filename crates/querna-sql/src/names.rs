//! Schemas, and everything with a name that is not a table or a view.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use querna_expr::{Scalar, Type};
use querna_parser::tree::{Name, Object};

use crate::sequence::Sequence;
use crate::{Error, Result};

/// The name of the one database.
pub(crate) const DATABASE: &str = "memory";

/// A name within its schema. Both parts keep their spelling, and compare without regard to case.
#[derive(Clone, Debug)]
pub struct QualifiedName {
    /// Empty in the name of a schema itself.
    pub schema: String,
    /// The name in that schema.
    pub name: String,
    /// The connection that a temporary thing belongs to, which alone sees it.
    owner: u64,
}

impl QualifiedName {
    /// The schema that every session has.
    pub const MAIN: &str = "main";
    /// The schema of temporary things, which is searched first.
    pub const TEMP: &str = "temp";

    /// `schema.name`.
    pub fn new(schema: &str, name: &str) -> Self {
        Self { schema: schema.to_owned(), name: name.to_owned(), owner: 0 }
    }

    /// This name as one connection means it.
    pub fn for_connection(self, connection: u64) -> Self {
        Self { owner: if self.is_in(Self::TEMP) { connection } else { 0 }, ..self }
    }

    /// Whether it is that of one of this connection's temporary things.
    pub fn belongs_to(&self, connection: u64) -> bool {
        self.is_in(Self::TEMP) && self.owner == connection
    }

    /// Whether a connection can name it.
    pub fn is_seen_by(&self, connection: u64) -> bool {
        !self.is_in(Self::TEMP) || self.owner == connection
    }

    /// The name of a schema.
    pub fn of_schema(schema: &str) -> Self {
        Self::new("", schema)
    }

    /// Whether it lies in this schema.
    pub fn is_in(&self, schema: &str) -> bool {
        self.schema.eq_ignore_ascii_case(schema)
    }
}

impl Ord for QualifiedName {
    fn cmp(&self, other: &Self) -> Ordering {
        let order = |a: &str, b: &str| {
            a.bytes().map(|byte| byte.to_ascii_lowercase()).cmp(b.bytes().map(|byte| byte.to_ascii_lowercase()))
        };
        order(&self.name, &other.name)
            .then_with(|| order(&self.schema, &other.schema))
            .then(self.owner.cmp(&other.owner))
    }
}

impl PartialOrd for QualifiedName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for QualifiedName {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for QualifiedName {}

/// Without the schema, if that is one that every session has.
impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.schema.is_empty() && !is_built_in(&self.schema) {
            write!(f, "{}.", self.schema)?;
        }
        f.write_str(&self.name)
    }
}

fn is_built_in(schema: &str) -> bool {
    [QualifiedName::MAIN, QualifiedName::TEMP].iter().any(|known| known.eq_ignore_ascii_case(schema))
}

/// SQL that is bound anew at each use.
#[derive(Clone, Debug)]
pub struct StoredSql {
    pub(crate) text: String,
    /// The schema in which its names are sought before those of the search path.
    pub(crate) home: String,
}

/// What `CREATE` makes, apart from tables, views and indexes.
#[derive(Debug)]
pub enum Defined {
    /// A schema.
    Schema,
    /// A macro, as the statement that made it.
    Macro(StoredSql),
    /// A sequence.
    Sequence(Arc<Sequence>),
    /// A name for a type. A column keeps the type, not the name.
    Type(Type),
}

/// Each kind of thing has names of its own.
pub type Definitions = BTreeMap<(Object, QualifiedName), Arc<Defined>>;

/// What belongs to one connection, and is no part of a transaction.
#[derive(Clone, Debug, Default)]
pub struct Locals {
    /// The schemas that are searched before `main`. New things go into the first.
    pub(crate) search_path: Vec<String>,
    /// By the name in lower case.
    pub(crate) variables: BTreeMap<String, Scalar>,
    /// The text of each `PREPARE`, likewise.
    pub(crate) prepared: BTreeMap<String, String>,
}

/// A change to the [`Locals`]. With no value, it removes the name.
#[derive(Debug)]
pub enum LocalChange {
    /// `USE`, or `SET search_path`.
    SearchPath(Vec<String>),
    /// `SET VARIABLE` or `RESET VARIABLE`.
    Variable(String, Option<Scalar>),
    /// `PREPARE` or `DEALLOCATE`.
    Prepared(String, Option<String>),
}

impl Locals {
    /// Makes a change.
    pub fn apply(&mut self, change: LocalChange) {
        fn set<T>(map: &mut BTreeMap<String, T>, name: &str, value: Option<T>) {
            match value {
                Some(value) => map.insert(name.to_ascii_lowercase(), value),
                None => map.remove(&name.to_ascii_lowercase()),
            };
        }
        match change {
            LocalChange::SearchPath(schemas) => self.search_path = schemas,
            LocalChange::Variable(name, value) => set(&mut self.variables, &name, value),
            LocalChange::Prepared(name, text) => set(&mut self.prepared, &name, text),
        }
    }
}

/// All that a statement can name besides tables and views, as it was when the statement began.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// Schemas, macros, sequences and types.
    pub definitions: Arc<Definitions>,
    /// The search path, variables and prepared statements.
    pub locals: Arc<Locals>,
    /// Whether even to advance a sequence is ruled out.
    pub is_read_only: bool,
    /// The number of the connection, whose temporary things are the only ones in sight.
    pub connection: u64,
}

/// The name of a schema as it was spelled when it was made, if it exists.
pub fn schema_named<'a>(definitions: &'a Definitions, schema: &'a str) -> Result<&'a str> {
    if let Some(known) = [QualifiedName::MAIN, QualifiedName::TEMP].iter().find(|it| it.eq_ignore_ascii_case(schema)) {
        return Ok(known);
    }
    let found = definitions.get_key_value(&(Object::Schema, QualifiedName::of_schema(schema)));
    let unknown = || Error::unknown("schema", schema, names_of(definitions, Object::Schema).map(|it| &it.name));
    found.map(|((_, name), _)| name.name.as_str()).ok_or_else(unknown)
}

pub(crate) fn names_of(definitions: &Definitions, object: Object) -> impl Iterator<Item = &QualifiedName> {
    definitions.keys().filter(move |(kind, _)| *kind == object).map(|(_, name)| name)
}

impl Environment {
    pub(crate) fn current_schema(&self) -> &str {
        self.locals.search_path.first().map_or(QualifiedName::MAIN, String::as_str)
    }

    /// The schema that stands before a name, if one does.
    fn written_schema<'n>(&self, name: &'n Name) -> Result<Option<&'n str>> {
        Ok(match &name.qualifiers[..] {
            [] => None,
            [only] if only.is(DATABASE) && schema_named(&self.definitions, DATABASE).is_err() => None,
            [schema] => Some(&schema.value),
            [database, schema] if database.is(DATABASE) || database.is("system") => Some(&schema.value),
            [database, schema] if database.is(QualifiedName::TEMP) && schema.is(QualifiedName::MAIN) => {
                Some(QualifiedName::TEMP)
            }
            [database, ..] => return Err(Error::unknown("database", &database.value, [DATABASE]).at(database.span)),
        })
    }

    /// What a name may stand for, in the order of the search, within SQL that was stored in the schema `home`.
    pub(crate) fn candidates(&self, name: &Name, home: Option<&str>) -> Vec<QualifiedName> {
        let (main, temp) = (QualifiedName::MAIN, QualifiedName::TEMP);
        let in_schema = |schema: &str| QualifiedName::new(schema, &name.last.value).for_connection(self.connection);
        match self.written_schema(name) {
            Ok(None) => {
                let path = self.locals.search_path.iter().map(String::as_str);
                [temp].into_iter().chain(home).chain(path).chain([main]).map(in_schema).collect()
            }
            Ok(Some(schema)) if schema.eq_ignore_ascii_case(main) => vec![in_schema(main), in_schema(temp)],
            Ok(Some(schema)) => vec![in_schema(schema)],
            Err(_) => Vec::new(),
        }
    }

    /// The full name of something new.
    pub(crate) fn place(&self, name: &Name, is_temporary: bool) -> Result<QualifiedName> {
        let schema = match (self.written_schema(name)?, is_temporary) {
            (None, false) => self.current_schema(),
            (Some(schema), false) => schema,
            (schema, true) if schema.is_none_or(is_built_in) => QualifiedName::TEMP,
            (_, true) => return Err(Error::invalid("what is temporary lies in no schema but temp")),
        };
        Ok(QualifiedName::new(schema_named(&self.definitions, schema)?, &name.last.value)
            .for_connection(self.connection))
    }

    pub(crate) fn find(&self, object: Object, name: &Name, home: Option<&str>) -> Option<(&QualifiedName, &Defined)> {
        if self.definitions.is_empty() {
            return None;
        }
        let mut keys = self.candidates(name, home).into_iter().map(|name| (object, name));
        keys.find_map(|key| self.definitions.get_key_value(&key)).map(|((_, name), defined)| (name, &**defined))
    }
}
