//! The tables and files that a half-typed statement names, and their columns.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use querna::arrow::array::AsArray;
use querna::arrow::datatypes::{DataType, Fields, SchemaRef};
use querna::text::{Kind, Lexeme, lexemes};
use querna::{Parameters, Session};

use crate::shell::LAST;
use crate::words::{is_keyword, plain};

/// The columns of the last result, which the shell knows and its editor needs.
#[derive(Clone, Default)]
pub struct LastColumns(Arc<Mutex<Option<SchemaRef>>>);

impl LastColumns {
    pub fn set(&self, schema: Option<SchemaRef>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = schema;
    }

    fn get(&self) -> Option<SchemaRef> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

struct Relation {
    /// Its own name, and its alias.
    names: Vec<String>,
    columns: Fields,
    /// The arrays that a query can name although `*` leaves them out.
    arrays: Vec<String>,
}

pub struct Scope {
    relations: Vec<Relation>,
    tables: Vec<String>,
}

impl Scope {
    /// A statement that names no table may come to name any.
    pub fn of(statement: &str, session: &Session, last: &LastColumns) -> Self {
        let tables = session.table_names();
        let (words, mut relations) = (Vec::from_iter(lexemes(statement).filter(|word| !word.is_blank())), Vec::new());
        let mut rest = &words[..];
        while let [first, ..] = rest {
            let call = call_of_reader(rest);
            let (taken, after) = rest.split_at(call.unwrap_or(1));
            let name = plain(first.text);
            let mut relation = match first.kind {
                _ if call.is_some() => Relation::of_file(session, taken, &plain(taken[2].text)),
                Kind::Text if !first.is_open => Relation::of_file(session, taken, &name),
                _ if tables.iter().any(|table| table.eq_ignore_ascii_case(&name)) => Relation::of_table(session, &name),
                _ if name == LAST => last.get().map(|schema| Relation::new(LAST, &schema)),
                _ => None,
            };
            relation.iter_mut().for_each(|relation| relation.names.extend(alias(after)));
            relations.extend(relation);
            rest = after;
        }
        if relations.is_empty() {
            relations.extend(tables.iter().filter_map(|table| Relation::of_table(session, table)));
        }
        Self { relations, tables }
    }

    /// The columns, and then the tables.
    pub fn names(&self) -> Vec<String> {
        self.relations.iter().flat_map(Relation::column_names).chain(self.tables.iter().cloned()).collect()
    }

    /// The columns of the table, or the fields of the struct, that these names lead to.
    pub fn members(&self, path: &[String]) -> Vec<String> {
        let members = |relation: &Relation| {
            let is_named = relation.names.iter().any(|name| name.eq_ignore_ascii_case(&path[0]));
            let fields = path[usize::from(is_named)..].iter().try_fold(&relation.columns, |fields, name| {
                let field = fields.iter().find(|field| field.name().eq_ignore_ascii_case(name))?;
                if let DataType::Struct(fields) = field.data_type() { Some(fields) } else { None }
            });
            match path {
                [_] if is_named => relation.column_names(),
                _ => fields.into_iter().flatten().map(|field| field.name().clone()).collect(),
            }
        };
        self.relations.iter().flat_map(members).collect()
    }
}

impl Relation {
    fn new(name: &str, schema: &SchemaRef) -> Self {
        Self { names: vec![name.to_owned()], columns: schema.fields().clone(), arrays: Vec::new() }
    }

    fn of_table(session: &Session, name: &str) -> Option<Self> {
        Some(Self::new(name, &session.table(name).ok()?.schema().ok()?))
    }

    /// `words` are a path, or the call of a reader on it.
    fn of_file(session: &Session, words: &[Lexeme], path: &str) -> Option<Self> {
        if !is_at_hand(path) {
            return None;
        }
        let stem = Path::new(path).file_prefix().unwrap_or_default().to_string_lossy();
        let from = format!("FROM {}", Vec::from_iter(words.iter().map(|word| word.text)).join(" "));
        let schema = session.sql(&from).and_then(|rows| rows.schema());
        let schema = schema.or_else(|_| session.read(path)?.schema()).ok()?;
        let group =
            words.get(4).filter(|word| word.kind == Kind::Text).map(|word| plain(word.text)).unwrap_or_default();
        let in_group = |array: String| {
            let (own_group, name) = array.rsplit_once('/').unwrap_or(("", &array));
            (own_group == group.trim_matches('/')).then(|| name.to_owned())
        };
        Some(Self {
            arrays: arrays(session, path).into_iter().filter_map(in_group).collect(),
            ..Self::new(&stem, &schema)
        })
    }

    fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|field| field.name().clone()).chain(self.arrays.iter().cloned()).collect()
    }
}

/// Whether a key press may open this: no server is asked, and no pipe is drained.
fn is_at_hand(path: &str) -> bool {
    let is_glob = path.contains(['*', '?']) && path.contains('.') && !path.contains("://") && !path.contains("**");
    is_glob || Path::new(path).is_file() || Path::new(path).is_dir()
}

/// How many words the call of a reader takes, if they start with one that can only read.
fn call_of_reader(words: &[Lexeme]) -> Option<usize> {
    let [reader, Lexeme { text: "(", .. }, Lexeme { kind: Kind::Text, .. }, rest @ ..] = words else { return None };
    let name = reader.text.to_ascii_lowercase();
    let end = rest.iter().position(|word| word.text == ")" || word.text == "(")?;
    let only_reads =
        rest[end].text == ")" && !rest[..end].iter().any(|word| word.text.to_ascii_lowercase().contains("reject"));
    (only_reads && (name.starts_with("read_") || name.starts_with("parquet_"))).then_some(4 + end)
}

fn alias(after_table: &[Lexeme]) -> Option<String> {
    let word = after_table.iter().find(|word| !word.text.eq_ignore_ascii_case("as"))?;
    (word.kind == Kind::QuotedName || word.kind == Kind::Word && !is_keyword(word.text)).then(|| plain(word.text))
}

/// The paths of the arrays in a file, if it is one of arrays.
fn arrays(session: &Session, file: &str) -> Vec<String> {
    let listing = session.sql_with("SELECT name FROM arrays($1, count_chunks => false)", Parameters::new().with(file));
    let batches = listing.and_then(|rows| rows.collect()).unwrap_or_default();
    let names = batches.iter().filter_map(|batch| batch.column(0).as_string_view_opt()).flatten().flatten();
    names.map(|name| name.trim_start_matches('/').to_owned()).collect()
}

/// The paths of the groups and the arrays in a file.
pub fn objects(session: &Session, file: &str) -> Vec<String> {
    let arrays = if is_at_hand(file) { arrays(session, file) } else { Vec::new() };
    let with_groups = |path: &String| {
        Vec::from_iter(
            path.match_indices('/').map(|(end, _)| end).chain([path.len()]).map(|end| path[..end].to_owned()),
        )
    };
    arrays.iter().flat_map(with_groups).collect()
}
