//! The lines of `EXPLAIN`, fitted to a terminal.

use querna::text::wrapped;
use unicode_width::UnicodeWidthStr;

/// An operator, and below it its notes if they do not fit beside it.
pub fn fitted(line: &str, width: usize) -> Vec<String> {
    let text = line.trim_start();
    // A deep plan must leave room for its words.
    let indent = " ".repeat((line.len() - text.len()).min(width / 2));
    let (operator, notes) = text.strip_suffix(']').and_then(|text| text.rsplit_once("  [")).unwrap_or((text, ""));
    // With no reason beside it, this only says that no GPU was asked for.
    let notes = notes.strip_prefix("cpu; ").unwrap_or(notes);
    let whole = if notes.is_empty() { format!("{indent}{operator}") } else { format!("{indent}{operator}  [{notes}]") };
    if whole.width() <= width {
        return vec![whole];
    }
    let room = width.saturating_sub(indent.len() + 4);
    let starts = std::iter::once("").chain(std::iter::repeat("    "));
    let operator = starts.zip(wrapped(operator, room));
    let notes = packed(notes, room);
    let notes = notes.iter().flat_map(|notes| wrapped(notes, room)).map(|piece| ("  · ", piece));
    operator.chain(notes).map(|(start, piece)| format!("{indent}{start}{}", piece.trim_end())).collect()
}

/// Whole notes, as many to a line as fit.
fn packed(notes: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for note in notes.split("; ").filter(|note| !note.is_empty()) {
        match lines.last_mut().filter(|last| last.width() + 2 + note.width() <= width) {
            Some(last) => last.extend(["; ", note]),
            None => lines.push(note.to_owned()),
        }
    }
    lines
}
