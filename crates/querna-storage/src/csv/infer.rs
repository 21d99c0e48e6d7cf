//! Chooses each column's type from the first rows. Columns of one name get one type in all files.

use std::sync::Arc;

use hashbrown::HashMap;
use querna_source::{Failure, Result};

use super::blocks::{Block, Blocks};
use super::convert::Kind;
use super::evidence::{Evidence, Habits};
use super::options::SAMPLE_ROWS;
use super::{CsvFile, boundaries};
use crate::error::cannot_read;

const MIN_ROWS_PER_FILE: usize = 512;

/// Long rows are looked at only up to this, unless a number of rows is given.
const SAMPLE_BYTES: usize = 4 << 20;

const BLOCK_BYTES: usize = 64 << 10;
const END_BYTES: u64 = 16 << 10;

/// What was inferred for one file.
pub(super) struct Inferred {
    pub kinds: Vec<Kind>,
    /// The average length of a row.
    pub row_bytes: f64,
    pub warnings: Vec<(usize, String)>,
}

pub(super) fn infer(files: &[CsvFile]) -> Result<Vec<Inferred>> {
    let Some(CsvFile { options, text, .. }) = files.first() else { return Ok(Vec::new()) };
    let (mut evidence, mut by_name, mut positions) = (Vec::new(), HashMap::new(), Vec::new());
    for file in files {
        let positions_here = file.layout.names.iter().map(|name| {
            *by_name.entry(name.to_lowercase()).or_insert_with(|| {
                evidence.push(Evidence::new(name, options));
                evidence.len() - 1
            })
        });
        positions.push(positions_here.collect::<Vec<_>>());
    }
    if let Some((name, _)) = options.types.iter().find(|(name, _)| !by_name.contains_key(&name.to_lowercase())) {
        let cause = format!("a type is given for {name:?}, but there is no such column");
        return Err(cannot_read(text.path(), Failure::invalid(cause)));
    }
    if let Some(name) = options.never_null.iter().find(|name| !by_name.contains_key(&name.to_lowercase())) {
        let cause = format!("force_not_null names {name:?}, but there is no such column");
        return Err(cannot_read(text.path(), Failure::invalid(cause)));
    }
    let rows = options.sample_rows.unwrap_or((SAMPLE_ROWS / files.len()).max(MIN_ROWS_PER_FILE));
    let sampled = files.iter().zip(&positions).map(|(file, positions)| sample(file, rows, positions, &mut evidence));
    let row_bytes = sampled.collect::<Result<Vec<_>>>()?;

    let habits = Habits::of(&evidence);
    let decided = evidence.iter().map(|column| column.decide(&habits, files)).collect::<Result<Vec<_>>>()?;
    let inferred = files.iter().zip(positions).zip(row_bytes).map(|((file, positions), row_bytes)| {
        let mut warnings = Vec::new();
        for (column, &position) in
            positions.iter().enumerate().filter(|&(_, &position)| decided[position] == Kind::Text)
        {
            warnings.extend(evidence[position].why_text(file)?.map(|warning| (column, warning)));
        }
        Ok(Inferred {
            kinds: positions.iter().map(|&position| decided[position].clone()).collect(),
            row_bytes,
            warnings,
        })
    });
    inferred.collect()
}

/// Looks at `rows` rows of a file, at its end, and further while a column is ambiguous. Gives their average length.
fn sample<'a>(file: &'a CsvFile, rows: usize, positions: &[usize], evidence: &mut [Evidence<'a>]) -> Result<f64> {
    let part = file.layout.body_start..u64::MAX;
    let mut blocks = Blocks::new(file, part, BLOCK_BYTES.min(file.options.morsel_bytes), Arc::default())?;
    // Where many files share the sample, each is too small a part of the table to repay another read.
    let mut is_end_due = file.options.sample_rows.is_none() && rows > MIN_ROWS_PER_FILE;
    let (mut seen, mut bytes) = (0, 0);
    loop {
        let enough = match file.options.sample_rows {
            None => (seen >= rows || bytes >= SAMPLE_BYTES) && !file.lessons.has_late_values,
            Some(_) => seen >= rows,
        };
        if enough
            && std::mem::take(&mut is_end_due)
            && let Some(last) = last_block(file, blocks.block.offset + blocks.block.text.len() as u64)
        {
            see_rows(&last.block, file, positions, evidence);
        }
        let habits = Habits::of(positions.iter().map(|&position| &evidence[position]));
        let ambiguous = positions.iter().any(|&position| evidence[position].rivals(&habits).is_some());
        if enough && !ambiguous || !blocks.advance(file)? {
            return Ok((bytes as f64 + 1.0) / seen.max(1) as f64);
        }
        see_rows(&blocks.block, file, positions, evidence);
        (seen, bytes) = (seen + blocks.block.rows.len(), bytes + blocks.block.text.len());
    }
}

/// The last rows of a file, after `sampled`. Totals stand there, and values that have changed over time. What is wrong
/// there is left to the scan, which may never get so far.
fn last_block(file: &CsvFile, sampled: u64) -> Option<Blocks> {
    let len = file.text.seekable_len()?;
    let start = boundaries::record_near_end(file, len.saturating_sub(END_BYTES).max(sampled.saturating_sub(1))..len)?;
    let mut blocks = Blocks::new(file, start..len, END_BYTES as usize + 1, Arc::default()).ok()?;
    blocks.advance(file).ok()?.then_some(blocks)
}

fn see_rows<'a>(block: &Block, file: &'a CsvFile, positions: &[usize], evidence: &mut [Evidence<'a>]) {
    for (column, &position) in positions.iter().enumerate() {
        let evidence = &mut evidence[position];
        for &row in &block.rows {
            if evidence.is_settled() {
                break;
            }
            let field = block.field(row, column);
            if !field.is_blank() && !file.is_null(field.value.trim_ascii(), field.quoted) {
                evidence.see(field.value.trim_ascii(), file, block.offset_of(row));
            }
        }
    }
}
