//! Completes keywords, functions, tables, columns, paths and dot commands.

use std::collections::HashSet;

use querna::Session;
use querna::text::{Kind, Lexeme, lexemes, printable};
use reedline::{Completer, CompletionResult, Span, Suggestion};

use crate::commands;
use crate::words::quoted_name;
use crate::words::{KEYWORDS, is_keyword};

pub struct Names {
    session: Session,
}

impl Names {
    pub fn new(session: Session) -> Self {
        Self { session }
    }

    /// The end of the text before the cursor that is to be replaced, and what may replace it.
    fn candidates<'a>(&self, entry: &'a str, cursor: usize) -> (&'a str, Vec<String>) {
        let before = &entry[..cursor];
        if before.starts_with('.') {
            return match before.split_once(' ') {
                None => (before, matching(before, commands::names().map(str::to_owned))),
                Some((".schema", start)) => (start, matching(start, self.session.table_names())),
                Some((_, start)) => (start, paths(start)),
            };
        }
        match lexemes(before).last() {
            Some(Lexeme { kind: Kind::Text, text, is_open: true }) if text.starts_with('\'') => {
                (&text[1..], paths(&text[1..]).iter().map(|path| path.replace('\'', "''")).collect())
            }
            Some(Lexeme { kind: Kind::Word, text: start, .. }) => {
                let in_case =
                    |word: &str| if start.starts_with(char::is_lowercase) { word.to_lowercase() } else { word.into() };
                let names = matching(start, self.names(entry)).into_iter().map(|name| quoted_name(&name));
                let words = KEYWORDS.split(' ').map(in_case).chain(self.session.function_names());
                (start, names.chain(matching(start, words)).collect())
            }
            Some(Lexeme { kind: Kind::QuotedName, text: start, is_open: true }) => {
                let quote = |name: String| format!("\"{}\"", name.replace('"', "\"\""));
                (start, matching(start, self.names(entry).into_iter().map(quote)))
            }
            Some(Lexeme { kind: Kind::Symbol | Kind::Space, .. }) => {
                ("", self.names(entry).iter().map(|name| quoted_name(name)).collect())
            }
            _ => ("", Vec::new()),
        }
    }

    /// The columns of the tables and files that the entry names, or of all tables if it names none, and the tables.
    fn names(&self, entry: &str) -> Vec<String> {
        let tables = self.session.table_names();
        let named = lexemes(entry).filter_map(|Lexeme { kind, text, .. }| match kind {
            Kind::Word if !is_keyword(text) => self.session.table(text).ok(),
            Kind::QuotedName => self.session.table(text.trim_matches('"')).ok(),
            Kind::Text => Some(text.trim_matches('\''))
                .filter(|path| std::path::Path::new(path).is_file())
                .and_then(|path| self.session.read(path).ok()),
            _ => None,
        });
        let mut frames: Vec<_> = named.collect();
        if frames.is_empty() {
            frames.extend(tables.iter().filter_map(|table| self.session.table(table).ok()));
        }
        let schemas: Vec<_> = frames.iter().filter_map(|frame| frame.schema().ok()).collect();
        schemas.iter().flat_map(|schema| schema.fields()).map(|field| field.name().clone()).chain(tables).collect()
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

fn matching(start: &str, names: impl IntoIterator<Item = String>) -> Vec<String> {
    let start = start.to_lowercase();
    names.into_iter().filter(|name| name.to_lowercase().starts_with(&start)).collect()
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
