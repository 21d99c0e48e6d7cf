//! What can go wrong in the shell, and how it is shown.

use std::io::{self, Write};
use std::ops::Range;

use querna::text::printable;
use querna::without_secrets;
use unicode_width::UnicodeWidthStr;

use crate::help;

/// How many characters of a long line to show on each side of a mistake.
const CONTEXT: usize = 50;

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error(transparent)]
    Query(#[from] querna::Error),
    #[error("cannot write the result: {0}")]
    Output(#[from] io::Error),
    #[error("cannot write the result: {0}")]
    Encoding(#[from] querna::arrow::error::ArrowError),
    #[error("{}", without_secrets(.0))]
    Shell(String),
}

/// A statement, and where it stands in its input.
pub struct Origin<'a> {
    pub sql: &'a str,
    /// The script's name, if it is in one.
    pub file: Option<&'a str>,
    /// The number of the line on which `sql` starts.
    pub line: usize,
}

/// Writes a line to standard error. If that is closed, there is nobody left to tell.
pub fn tell(line: &str) {
    crate::watch::stop_clock();
    let _ = writeln!(io::stderr(), "{line}");
}

impl ShellError {
    /// Whether the reader of the output has gone, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }

    pub fn report(&self) {
        let lines: Vec<_> = self.to_string().lines().map(|line| printable(line).into_owned()).collect();
        tell(&format!("error: {}", lines.join("\n")));
    }

    /// Reports the failure, then the line that it is about with a caret under the place.
    pub fn report_in(&self, origin: &Origin) {
        self.report();
        let place = if let Self::Query(error) = self { error.place() } else { None };
        match (place.filter(|_| without_secrets(origin.sql) == origin.sql), origin.file) {
            (Some(place), _) => tell(&excerpt(origin, place)),
            (None, Some(file)) => {
                let blank = origin.sql.len() - origin.sql.trim_start().len();
                tell(&format!("  in {}:{}", printable(file), origin.line + origin.sql[..blank].matches('\n').count()));
            }
            (None, None) => {}
        }
        if let Self::Query(error) = self
            && error.kind() == querna::ErrorKind::Invalid
            && let Some(name) = help::miscalled(&error.to_string())
        {
            help::signatures(&name).iter().for_each(|line| tell(&format!("  {line}")));
        }
    }
}

fn excerpt(Origin { sql, file, line }: &Origin, place: Range<usize>) -> String {
    let line_start = sql[..place.start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = sql[place.start..].find(['\r', '\n']).map_or(sql.len(), |length| place.start + length);
    let end = place.end.min(line_end);
    let shown = |text: &str| printable(&text.replace('\t', " ")).into_owned();

    let before = &sql[line_start..place.start];
    let before = match before.char_indices().rev().nth(CONTEXT) {
        Some((cut, _)) => format!("…{}", shown(&before[cut..])),
        None => shown(before),
    };
    let rest = &sql[place.start..line_end];
    let rest =
        rest.char_indices().nth(CONTEXT).map_or_else(|| shown(rest), |(cut, _)| format!("{}…", shown(&rest[..cut])));
    let carets = shown(&sql[place.start..end]).width().clamp(1, CONTEXT);

    let number = line + sql[..place.start].matches('\n').count();
    let label = file.map_or_else(|| format!("line {number}"), |file| format!("{}:{number}", printable(file)));
    let indent = " ".repeat(label.width() + 2 + before.width());
    format!("  {label}: {before}{rest}\n  {indent}{}", "^".repeat(carets))
}
