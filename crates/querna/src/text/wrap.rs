//! Text that is broken into lines.

use unicode_width::UnicodeWidthChar;

/// The pieces of a line that fit in `width` terminal cells. Together they are the line, and there is at least one.
///
/// A piece ends after a space, unless that would leave half of it empty.
pub fn wrapped(mut line: &str, width: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        let mut used = 0;
        let overflows = |&(at, c): &(usize, char)| {
            used += c.width().unwrap_or(0);
            used > width && at > 0
        };
        let Some((end, _)) = line.char_indices().find(overflows) else { break };
        let end = line[..end].rfind(' ').map(|space| space + 1).filter(|&after| 2 * after > end).unwrap_or(end);
        pieces.push(&line[..end]);
        line = &line[end..];
    }
    pieces.push(line);
    pieces
}
