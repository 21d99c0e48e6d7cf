//! The option `ignore_errors`: a line that is no JSON object becomes a row of NULLs, as in DuckDB.

use std::io::{BufRead, BufReader};

use querna_expr::json::check;
use querna_source::Result;

use super::infer::Shape;
use crate::error::InFile;
use crate::files::{MendLine, Mending, TextFile};

/// So much of a text shows whether it has a row on each line.
const SAMPLE_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub(super) struct BadLines {
    pub stand_in: &'static str,
}

impl Mending for BadLines {
    fn start(&self) -> MendLine {
        let stand_in = self.stand_in;
        Box::new(move |line, text| {
            if line.trim_ascii().is_empty() || is_row(line) {
                text.extend_from_slice(line);
            } else {
                text.extend(stand_in.bytes().chain([b'\n']));
            }
            Ok(())
        })
    }
}

fn is_row(line: &[u8]) -> bool {
    let Ok(line) = simdutf8::basic::from_utf8(line.trim_ascii()) else { return false };
    line.starts_with('{') && check(line, &mut Shape::Mixed).is_ok_and(|len| len == line.len())
}

/// Whether at least half of the first lines look like rows. In any other layout, a mistake spoils all that follows.
pub(super) fn has_a_row_on_each_line(text: &TextFile) -> Result<bool> {
    let sample = BufReader::new(text.stream(&text.input.open()?, 0..SAMPLE_BYTES).reading(text.path())?);
    let (mut lines, mut rows) = (0, 0);
    for line in sample.split(b'\n') {
        let line = line.reading(text.path())?;
        let line = line.trim_ascii();
        lines += usize::from(!line.is_empty());
        rows += usize::from(line.len() > 1 && line.starts_with(b"{") && !line.ends_with(b","));
    }
    Ok(2 * rows >= lines)
}
