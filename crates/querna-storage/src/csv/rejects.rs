//! The option `store_rejects`: a log of the scans of a table and of their bad rows, in the columns that DuckDB has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use parking_lot::Mutex;
use querna_source::{Options, Result};

use super::CsvTable;
use crate::report::Report;

/// What is wrong with a row.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    Cast,
    Missing,
    Surplus,
    Quote,
    Encoding,
}

impl Flaw {
    fn name(self) -> &'static str {
        match self {
            Self::Cast => "CAST",
            Self::Missing => "MISSING COLUMNS",
            Self::Surplus => "TOO MANY COLUMNS",
            Self::Quote => "UNQUOTED VALUE",
            Self::Encoding => "INVALID ENCODING",
        }
    }
}

/// One flaw of one row.
#[derive(Debug)]
pub(super) struct Reject {
    pub line: u64,
    pub line_position: u64,
    pub position: u64,
    pub column_number: u64,
    pub column_name: Option<String>,
    pub flaw: Flaw,
    pub text: String,
    pub message: String,
}

/// What the scans of one `read_csv` have set aside, until its session moves that into tables.
#[derive(Debug)]
pub struct RejectLog {
    /// The names of the table of errors and of the table of scans.
    tables: [String; 2],
    scan_id: u64,
    most_errors: u64,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    files: u64,
    errors: u64,
    /// Each with the number of its file.
    new_rejects: Vec<(u64, Reject)>,
    new_scans: Vec<RecordBatch>,
}

impl RejectLog {
    /// Takes out the options that ask for a log. With one, errors are ignored.
    pub fn take(options: &mut Options) -> Result<Option<Arc<Self>>> {
        static NEXT_SCAN: AtomicU64 = AtomicU64::new(0);
        let (errors, scans) = (options.text("rejects_table")?, options.text("rejects_scan")?);
        let (is_named, limit) = (errors.is_some() || scans.is_some(), options.integer("rejects_limit")?);
        if !options.flag("store_rejects")?.unwrap_or(is_named) {
            let needless = || Options::invalid("store_rejects", "true if another option speaks of rejects");
            return if is_named || limit.is_some() { Err(needless()) } else { Ok(None) };
        } else if options.flag("ignore_errors")? == Some(false) {
            return Err(Options::invalid("ignore_errors", "true if rejects are stored"));
        }
        options.set("ignore_errors", true);
        let tables = [errors.unwrap_or_else(|| "reject_errors".into()), scans.unwrap_or_else(|| "reject_scans".into())];
        if tables[0].eq_ignore_ascii_case(&tables[1]) || tables.iter().any(String::is_empty) {
            return Err(Options::invalid("rejects_table", "a name, and rejects_scan another"));
        }
        let most_errors = match limit {
            None | Some(0) => u64::MAX,
            Some(limit) => {
                limit.try_into().map_err(|_| Options::invalid("rejects_limit", "a number that is not negative"))?
            }
        };
        let scan_id = NEXT_SCAN.fetch_add(1, Ordering::Relaxed);
        Ok(Some(Arc::new(Self { tables, scan_id, most_errors, state: Mutex::default() })))
    }

    /// Whether [`Self::drain`] would give any row.
    pub fn has_news(&self) -> bool {
        let state = self.state.lock();
        !(state.new_rejects.is_empty() && state.new_scans.is_empty())
    }

    /// Forgets what a run has found that is to be repeated.
    pub fn discard(&self) {
        *self.state.lock() = State::default();
    }

    /// The name of each table, and the rows that have come for it since the last call.
    pub fn drain(&self) -> Result<[(&str, RecordBatch); 2]> {
        let mut state = self.state.lock();
        let (mut rejects, scans) = (std::mem::take(&mut state.new_rejects), std::mem::take(&mut state.new_scans));
        drop(state);
        rejects.sort_by_key(|(file, _)| *file);
        let scans = concat_batches(&self.scans(&[])?.schema(), &scans)?;
        Ok([(&self.tables[0], self.errors(&rejects)?), (&self.tables[1], scans)])
    }

    fn errors(&self, rejects: &[(u64, Reject)]) -> Result<RecordBatch> {
        Report::of(rejects)
            .count("scan_id", |_| Some(self.scan_id))
            .count("file_id", |(file, _)| Some(*file))
            .count("line", |(_, reject)| Some(reject.line))
            .count("line_byte_position", |(_, reject)| Some(reject.line_position))
            .count("byte_position", |(_, reject)| Some(reject.position))
            .count("column_idx", |(_, reject)| Some(reject.column_number))
            .text("column_name", |(_, reject)| reject.column_name.as_ref())
            .text("error_type", |(_, reject)| Some(reject.flaw.name()))
            .text("csv_line", |(_, reject)| Some(&reject.text))
            .text("error_message", |(_, reject)| Some(&reject.message))
            .finish()
    }

    fn scans(&self, scans: &[(u64, &CsvTable)]) -> Result<RecordBatch> {
        let character = |byte: Option<u8>| byte.map_or("(empty)".into(), |byte| char::from(byte).to_string());
        let columns = |table: &CsvTable| {
            let typed = table.file.layout.names.iter().zip(&table.kinds);
            let typed: Vec<_> = typed.map(|(name, kind)| format!("'{name}': '{}'", kind.data_type())).collect();
            format!("{{{}}}", typed.join(","))
        };
        Report::of(scans)
            .count("scan_id", |_| Some(self.scan_id))
            .count("file_id", |(file, _)| Some(*file))
            .text("file_path", |(_, table)| Some(table.file.text.path().to_string_lossy()))
            .text("delimiter", |(_, table)| Some(table.file.delimiter()))
            .text("quote", |(_, table)| Some(character(table.file.options.quote)))
            .text("escape", |(_, table)| Some(character(table.file.layout.dialect.escape.or(table.file.options.quote))))
            .text("newline_delimiter", |(_, table)| Some(table.file.layout.line_break.escape_debug().to_string()))
            .count("skip_rows", |(_, table)| {
                Some(table.file.layout.records_above - u64::from(table.file.layout.has_header))
            })
            .flag("has_header", |(_, table)| Some(table.file.layout.has_header))
            .text("columns", |(_, table)| Some(columns(table)))
            .finish()
    }
}

/// Passes the rejects of one scan on to the log. Threads finish blocks in any order, and a line's number is known only
/// once all blocks before it are counted.
pub(super) struct Ledger {
    log: Arc<RejectLog>,
    file_id: u64,
    tally: Mutex<Tally>,
}

struct Tally {
    /// How far the text is counted, and the lines so far.
    offset: u64,
    lines: u64,
    /// By their offsets.
    waiting: BTreeMap<u64, BlockReport>,
}

pub(super) struct BlockReport {
    pub bytes: u64,
    pub lines: u64,
    /// Their lines are counted from the block's first, which is 0.
    pub rejects: Vec<Reject>,
}

impl Ledger {
    pub(super) fn new(log: &Arc<RejectLog>, table: &CsvTable) -> Result<Self> {
        let (state, layout) = (&mut *log.state.lock(), &table.file.layout);
        let file_id = state.files;
        state.files += 1;
        state.new_scans.push(log.scans(&[(file_id, table)])?);
        let tally = Tally { offset: layout.body_start, lines: layout.records_above, waiting: BTreeMap::new() };
        Ok(Self { log: log.clone(), file_id, tally: Mutex::new(tally) })
    }

    pub(super) fn add(&self, offset: u64, block: BlockReport) {
        let tally = &mut *self.tally.lock();
        tally.waiting.insert(offset, block);
        while let Some(BlockReport { bytes, lines, rejects }) = tally.waiting.remove(&tally.offset) {
            let state = &mut *self.log.state.lock();
            for reject in rejects.into_iter().take((self.log.most_errors - state.errors) as usize) {
                state.errors += 1;
                state.new_rejects.push((self.file_id, Reject { line: tally.lines + 1 + reject.line, ..reject }));
            }
            (tally.offset, tally.lines) = (tally.offset + bytes, tally.lines + lines);
        }
    }
}
