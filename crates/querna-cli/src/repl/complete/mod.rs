//! Completes keywords, functions, tables, columns, fields, arrays, options, paths and dot commands.

mod place;
mod scope;

use std::collections::HashSet;

use querna::Session;
use querna::text::{Kind, Lexeme, lexemes, printable, setting_names};
use reedline::{Completer, CompletionResult, Span, Suggestion};

use self::place::{Place, statement_around};
pub use self::scope::LastColumns;
use self::scope::{Scope, objects};
use crate::help;
use crate::words::{KEYWORDS, quoted_name};

const FORMATS: [&str; 6] = ["arrow", "csv", "hdf5", "json", "parquet", "zarr"];

pub struct Names {
    session: Session,
    last_columns: LastColumns,
}

impl Names {
    pub fn new(session: Session, last_columns: LastColumns) -> Self {
        Self { session, last_columns }
    }

    /// The end of the text before the cursor that is to be replaced, and what may replace it.
    fn candidates<'a>(&self, entry: &'a str, cursor: usize) -> (&'a str, Vec<String>) {
        let (before, statement) = statement_around(entry, cursor);
        if before.starts_with('.') {
            return self.in_command(before);
        }
        let scope = || Scope::of(statement, &self.session, &self.last_columns);
        let last = lexemes(before).last();
        let start = last.filter(|last| last.is_open || last.kind == Kind::Word).map_or("", |last| last.text);
        let place = Place::after(&before[..before.len() - start.len()], start.starts_with('\''));
        match (last, place) {
            (Some(Lexeme { kind: Kind::Text, is_open: true, .. }), place)
                if let Some(start) = start.strip_prefix('\'') =>
            {
                let found = if let Place::Object(file) = place {
                    matching(start, objects(&self.session, &file))
                } else {
                    paths(start)
                };
                (start, found.iter().map(|text| text.replace('\'', "''")).collect())
            }
            (Some(Lexeme { kind: Kind::QuotedName, is_open: true, .. }), place) => {
                let names = if let Place::Member(path) = place { scope().members(&path) } else { scope().names() };
                (start, matching(start, names.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\"")))))
            }
            (
                Some(Lexeme {
                    kind: Kind::Text | Kind::QuotedName | Kind::Number | Kind::Comment | Kind::Parameter,
                    ..
                }),
                _,
            ) => ("", Vec::new()),
            (_, Place::Member(path)) => (start, quoted(matching(start, scope().members(&path)))),
            (_, Place::Option(function)) => {
                (start, matching(start, help::options(function).map(|name| format!("{name} = "))))
            }
            (_, Place::CopyOption) => {
                (start, matching(start, help::options("copy").map(|name| in_case_of(start, name))))
            }
            (_, Place::Format) => (start, matching(start, FORMATS)),
            (_, Place::Setting) => (start, matching(start, setting_names().iter().copied())),
            _ if start.is_empty() => ("", quoted(scope().names())),
            _ => {
                let words =
                    KEYWORDS.split(' ').map(|word| in_case_of(start, word)).chain(self.session.function_names());
                (start, [quoted(matching(start, scope().names())), matching(start, words)].concat())
            }
        }
    }

    fn in_command<'a>(&self, line: &'a str) -> (&'a str, Vec<String>) {
        let commands = help::commands::COMMANDS.iter().map(|command| command.name());
        let Some((name, start)) = line.split_once(' ') else { return (line, matching(line, commands)) };
        let start = start.trim_start();
        let choices = help::commands::named(name).map_or("", |command| command.choices).split_whitespace();
        match (name, start.split_once(' ')) {
            (".schema", _) => (start, matching(start, self.session.table_names())),
            (".functions", _) => (start, matching(start, self.session.function_names())),
            (".help", _) => {
                let topics =
                    help::topic_names().chain(commands.map(|name| &name[usize::from(!start.starts_with('.'))..]));
                let functions = self.session.function_names().into_iter().filter(|_| !start.is_empty());
                (start, matching(start, topics.map(str::to_owned).chain(functions)))
            }
            (".plot", Some((_, file))) => (file, paths(file)),
            (".read" | ".tree" | ".output", _) => {
                let start = start.trim_start_matches(['\'', '"']);
                (start, paths(start))
            }
            _ => (start, matching(start, choices)),
        }
    }
}

impl Completer for Names {
    fn complete(&mut self, entry: &str, cursor: usize) -> CompletionResult {
        let (start, mut candidates) = self.candidates(entry, cursor);
        // Names come from files, and must not reach the terminal with control characters in them.
        let mut seen = HashSet::new();
        candidates.retain(|candidate| printable(candidate) == *candidate && seen.insert(candidate.to_lowercase()));
        let span = Span::new(cursor - start.len(), cursor);
        let suggestions = candidates.into_iter().map(|value| Suggestion { value, span, ..Suggestion::default() });
        CompletionResult::fresh(suggestions.collect::<Vec<_>>())
    }
}

fn in_case_of(start: &str, keyword: &str) -> String {
    if start.starts_with(char::is_lowercase) { keyword.to_lowercase() } else { keyword.into() }
}

fn quoted(names: Vec<String>) -> Vec<String> {
    names.iter().map(|name| quoted_name(name)).collect()
}

fn matching(start: &str, names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    let start = start.to_lowercase();
    names.into_iter().map(Into::<String>::into).filter(|name| name.to_lowercase().starts_with(&start)).collect()
}

/// The files and folders whose paths start with this. Hidden ones show once their dot is typed.
fn paths(start: &str) -> Vec<String> {
    let (folder, name) = start.split_at(start.rfind(std::path::is_separator).map_or(0, |separator| separator + 1));
    let entries = std::fs::read_dir(if folder.is_empty() { "." } else { folder }).into_iter().flatten().flatten();
    let path = |entry: std::fs::DirEntry| {
        let found = entry.file_name().into_string().ok()?;
        let is_wanted = found.starts_with(name) && found.starts_with('.') == name.starts_with('.');
        is_wanted.then(|| format!("{folder}{found}{}", if entry.path().is_dir() { "/" } else { "" }))
    };
    let mut paths: Vec<_> = entries.filter_map(path).collect();
    paths.sort();
    paths
}
