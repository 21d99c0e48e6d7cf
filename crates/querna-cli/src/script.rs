//! Cuts the lines of a script into statements and dot commands.

use querna::text::statement_length;

use crate::words::first_word;

pub enum Piece {
    /// With the number of the line that it starts on.
    Statement(String, usize),
    /// It starts with a dot.
    Command(String),
}

pub struct Script {
    /// The text that is in no piece yet, and the number of the line that it starts on.
    pending: String,
    line: usize,
}

impl Script {
    pub fn new() -> Self {
        Self { pending: String::new(), line: 1 }
    }

    /// Takes in the next line, and gives the pieces that end on it.
    pub fn push(&mut self, next: &str) -> Vec<Piece> {
        let next = if self.line == 1 && self.pending.is_empty() { next.trim_start_matches('\u{feff}') } else { next };
        if let Some(command) = command(next).filter(|_| self.is_between_statements()) {
            self.line += 1 + std::mem::take(&mut self.pending).matches('\n').count();
            return vec![Piece::Command(command)];
        }
        self.pending.push_str(next);
        if !next.contains(';') {
            return Vec::new();
        }
        let (mut pieces, mut rest) = (Vec::new(), self.pending.as_str());
        while let Some(length) = statement_length(rest) {
            pieces.push(Piece::Statement(rest[..length].to_owned(), self.line));
            self.line += rest[..length].matches('\n').count();
            rest = &rest[length..];
            if let Some(command) = command(rest) {
                pieces.push(Piece::Command(command));
                (self.line, rest) = (self.line + 1, "");
            }
        }
        self.pending = rest.to_owned();
        pieces
    }

    /// Whether the next line would start a statement.
    pub fn is_between_statements(&self) -> bool {
        // The semicolon shows that no comment is still open.
        first_word(&self.pending).is_none() && statement_length(&format!("{}\n;", self.pending)).is_some()
    }

    /// The last statement, which needs no semicolon.
    pub fn finish(self) -> Piece {
        Piece::Statement(self.pending, self.line)
    }
}

/// The dot command that a line stands for. People who are lost try the words of other shells.
fn command(line: &str) -> Option<String> {
    let line = line.trim();
    if line.starts_with('.') {
        return Some(line.to_owned());
    }
    let words = line.trim_end_matches(';').trim_end();
    let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    let is_any = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(first));
    match rest {
        "" if is_any(&["exit", "quit", "exit()", "quit()", "\\q"]) => Some(".quit".into()),
        topic if is_any(&["help", "\\?", "\\h"]) => Some(format!(".help {topic}")),
        _ => None,
    }
}
