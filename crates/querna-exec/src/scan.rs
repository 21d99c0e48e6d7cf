//! Scans: runs filters in the order that drops rows soonest, and reads each column only for the rows that are left.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use parking_lot::Mutex;
use querna_expr::{Batch, Column, Expr, Predicate, Symbol, gather, integers_within, size};
use querna_plan::compared_range;
use querna_source::grid::Grid;
use querna_source::{Cursor, Morsels, Offsets, Result, ScanRequest, Span};

use crate::columns::positions;
use crate::columns::read_by;
use crate::context::Context;
use crate::cutoff::{Cutoff, ReadOrder};
use crate::key_filter::{KeyFilter, KeySet};
use crate::physical::TableScan;
use crate::pipeline::{Batches, Pipeline, Producer};

/// A join's filter that passes more than this share saves less than it costs, so it rests for some spans. Measured on
/// TPC-H in memory: 0.1 is 6% slower, and 0.3 and 0.9 are 2% slower.
const USEFUL_PASS_RATE: f32 = 0.6;
/// Measured on TPC-H in memory: a quarter of it and four times it are both 1% slower.
const RESTING_SPANS: u32 = 32;
/// Reading and testing text that has no dictionary, against a number or a code. Measured on a `LIKE` beside a range: 0
/// and 64 are both 19% slower.
const TEXT_COST: f32 = 8.0;

/// What a scan asks of its source, before any join has run.
pub(crate) fn request(context: &Context, scan: &TableScan) -> ScanRequest {
    let fixed_bytes =
        scan.columns.iter().filter_map(|(_, column)| size::gathered(&column.data_type().physical())).sum();
    ScanRequest {
        columns: scan.columns.clone(),
        filters: scan.conditions.clone(),
        limit: scan.limit,
        weighted: scan.weighted,
        usage: scan.usage.clone(),
        batch_rows: size::rows_in_batch(fixed_bytes, context.settings().batch_rows),
        threads: context.threads(),
    }
}

/// A scan's cells before its conditions, if they make a grid. An error counts as no: if rows meet it too, they report it.
pub(crate) fn grid(context: &Context, scan: &TableScan) -> Option<Arc<dyn Grid>> {
    scan.source
        .clone()
        .grid(&ScanRequest { limit: None, weighted: true, usage: None, ..request(context, scan) })
        .ok()?
}

/// Gives the `output` columns. `key_filters` and `cutoff` are what the operators that the scan names have made.
pub(crate) fn scan(
    context: &Context,
    scan: &TableScan,
    output: Vec<Symbol>,
    key_filters: Vec<KeyFilter>,
    cutoff: Option<Cutoff>,
) -> Result<Pipeline> {
    let read: Vec<_> = scan.columns.iter().map(|(_, symbol)| symbol.clone()).collect();
    let mut request = request(context, scan);
    request.filters.extend(key_filters.iter().flat_map(KeyFilter::hints));
    let morsels = scan.source.clone().scan(request)?;
    let watched = morsels.clone();
    context.meter.watch(move || watched.counters());
    context.warnings.extend(morsels.warnings());

    let mut tests = Test::of_conditions(&scan.conditions, &read)?;
    for KeyFilter { symbol, keys } in key_filters {
        context.meter.note(|| format!("join keys filter {}", symbol.name()));
        let column = positions(&[symbol], &read)?;
        tests.extend(keys.set.map(|set| Test::new(Check::Keys(set), column, false)));
    }
    let mut read_order = None;
    if let Some(cutoff) = cutoff {
        context.meter.note(|| format!("a sort's cutoff filters {}", cutoff.symbol.name()));
        let column = positions(std::slice::from_ref(&cutoff.symbol), &read)?;
        read_order = Some(ReadOrder::new(&*morsels, cutoff.clone(), column[0]));
        tests.push(Test::new(Check::Cutoff(cutoff), column, false));
    }
    let (width, output_positions) = (read.len(), positions(&output, &read)?);
    let scanner = Scanner { morsels, read_order, width, output: output_positions, tests, trained: Mutex::default() };
    Ok(Pipeline::new(output, scanner).bounded())
}

struct Scanner {
    morsels: Arc<dyn Morsels>,
    read_order: Option<ReadOrder>,
    /// How many columns were requested.
    width: usize,
    output: Vec<usize>,
    tests: Vec<Test>,
    /// Copies of `tests` from finished morsels, with what they have learnt.
    trained: Mutex<Vec<Vec<Test>>>,
}

impl Scanner {
    fn skips(&self, morsel: usize) -> bool {
        self.read_order.as_ref().is_some_and(|read_order| read_order.skips(morsel))
    }
}

impl Producer for Scanner {
    fn morsels(&self) -> usize {
        self.morsels.count()
    }

    fn morsel_bytes(&self) -> usize {
        self.morsels.cursor_bytes()
    }

    fn morsel_in_turn(&self, turn: usize) -> usize {
        self.read_order.as_ref().map_or(turn, |read_order| read_order.morsels[turn])
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        if self.skips(morsel) { Poll::Ready(()) } else { self.morsels.poll(morsel, waker) }
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        if self.skips(morsel) {
            return Ok(Box::new(std::iter::empty()));
        }
        let cursor = self.morsels.clone().open(morsel)?;
        let tests = self.trained.lock().pop().unwrap_or_else(|| self.tests.clone());
        Ok(Box::new(Reader { scanner: self, cursor, tests }))
    }
}

#[derive(Clone)]
struct Test {
    check: Check,
    columns: Vec<usize>,
    /// One that can fail goes last, so that the others guard it whatever their order.
    can_fail: bool,
    cost: f32,
    pass_rate: f32,
    resting: u32,
}

#[derive(Clone)]
enum Check {
    /// With the stored integers that pass, if it only compares one column with constants.
    Condition(Predicate, Option<RangeInclusive<i128>>),
    Keys(Arc<KeySet>),
    Cutoff(Cutoff),
}

impl Check {
    fn of_conditions(conditions: Vec<Expr>, columns: &[Symbol]) -> Result<Self> {
        let range = conditions.iter().try_fold(i128::MIN..=i128::MAX, |all, condition| {
            let (_, range) = compared_range(condition)?;
            Some(*all.start().max(range.start())..=*all.end().min(range.end()))
        });
        Ok(Self::Condition(Predicate::new(&Expr::all(conditions), columns)?, range))
    }

    fn test(&mut self, batch: &Batch) -> Result<BooleanBuffer> {
        match self {
            Self::Condition(predicate, _) => Ok(predicate.test(batch)?),
            Self::Keys(keys) => keys.contains(&batch.columns[0].to_array()?, 0),
            Self::Cutoff(cutoff) => cutoff.test(batch),
        }
    }

    /// Tests integers as their source holds them, if this check can. It then works while they arrive from memory.
    fn test_offsets(&self, cursor: &dyn Cursor, column: usize) -> Result<Option<BooleanBuffer>> {
        match self {
            Self::Condition(_, Some(range)) => Ok(cursor.offsets(column)?.and_then(|Offsets { base, distances }| {
                integers_within(&distances, range.start().saturating_sub(base)..=range.end().saturating_sub(base))
            })),
            Self::Keys(keys) => {
                cursor.offsets(column)?.map(|held| keys.contains(&held.distances, held.base)).transpose()
            }
            _ => Ok(None),
        }
    }
}

impl Test {
    fn new(check: Check, columns: Vec<usize>, can_fail: bool) -> Self {
        // Untried tests look selective, so each gets an early turn.
        Self { check, columns, can_fail, cost: 1.0, pass_rate: 0.0, resting: 0 }
    }

    /// Conditions on the same columns, such as the two ends of a range, become one test.
    fn of_conditions(conditions: &[Expr], read: &[Symbol]) -> Result<Vec<Self>> {
        let mut groups: Vec<(Vec<Symbol>, bool, Vec<Expr>)> = Vec::new();
        for condition in conditions {
            let (columns, can_fail) = (read_by([condition], read), condition.can_fail());
            match groups.iter_mut().find(|group| group.0 == columns && !group.1 && !can_fail) {
                Some(group) => group.2.push(condition.clone()),
                None => groups.push((columns, can_fail, vec![condition.clone()])),
            }
        }
        let test = |(columns, can_fail, conditions): (Vec<_>, _, _)| {
            Ok(Self::new(Check::of_conditions(conditions, &columns)?, positions(&columns, read)?, can_fail))
        };
        groups.into_iter().map(test).collect()
    }

    /// The cost of each row that this drops.
    fn rank(&self) -> f32 {
        if self.can_fail { f32::INFINITY } else { self.cost / (1.001 - self.pass_rate) }
    }

    fn mask(&mut self, left: &mut Remainder, cursor: &mut dyn Cursor) -> Result<BooleanBuffer> {
        if let ([column], None) = (&self.columns[..], &left.rows)
            && let Some(mask) = self.check.test_offsets(cursor, *column)?
        {
            return Ok(mask);
        }
        let batch = left.read(cursor, &self.columns)?;
        let is_text =
            |column: &&Column| matches!(column, Column::Flat(array) if *array.data_type() == DataType::Utf8View);
        self.cost = batch.columns.len() as f32 + TEXT_COST * batch.columns.iter().filter(is_text).count() as f32;
        self.check.test(&batch)
    }

    /// The rows that pass, unless it is not worth dropping the rest.
    fn run(&mut self, left: &mut Remainder, cursor: &mut dyn Cursor) -> Result<Option<BooleanBuffer>> {
        let (mask, rows) = (self.mask(left, cursor)?, left.count);
        let passed = mask.count_set_bits();
        let pass_rate = passed as f32 / rows as f32;
        let trust = rows as f32 / (rows as f32 + 1024.0) / 2.0;
        self.pass_rate += trust * (pass_rate - self.pass_rate);

        if matches!(self.check, Check::Keys(_)) && pass_rate > USEFUL_PASS_RATE {
            self.resting = if self.pass_rate > USEFUL_PASS_RATE { RESTING_SPANS } else { 0 };
            return Ok(None);
        }
        Ok((passed < rows).then_some(mask))
    }
}

struct Reader {
    scanner: Arc<Scanner>,
    cursor: Box<dyn Cursor>,
    tests: Vec<Test>,
}

impl Reader {
    fn read_span(&mut self, span: Span) -> Result<Batch> {
        self.tests.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
        let mut left = Remainder { rows: None, count: span.rows, columns: vec![None; self.scanner.width] };
        let mut pending = &mut self.tests[..];
        while let Some(test) = pending.split_off_first_mut().filter(|_| left.count > 0) {
            if test.resting > 0 {
                test.resting -= 1;
            } else if let Some(mask) = test.run(&mut left, &mut *self.cursor)? {
                let needed_later = |column| {
                    self.scanner.output.contains(&column) || pending.iter().any(|test| test.columns.contains(&column))
                };
                left.narrow(&mask, needed_later)?;
            }
        }
        if left.count == 0 {
            return Ok(Batch::default());
        }
        let weights = match (span.weights, &left.rows) {
            (Some(weights), Some(rows)) => Some(gather::values(&weights, rows).into()),
            (weights, _) => weights,
        };
        Ok(Batch { weights, ..left.read(&mut *self.cursor, &self.scanner.output)? })
    }
}

impl Iterator for Reader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.cursor.advance().transpose()?.and_then(|span| self.read_span(span)))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.scanner.trained.lock().push(std::mem::take(&mut self.tests));
    }
}

/// The rows of a span that have passed so far, and the columns that have been read for them.
struct Remainder {
    rows: Option<Vec<u32>>,
    count: usize,
    columns: Vec<Option<Column>>,
}

impl Remainder {
    fn read(&mut self, cursor: &mut dyn Cursor, columns: &[usize]) -> Result<Batch> {
        let read = |&index: &usize| match &mut self.columns[index] {
            Some(column) => Ok(column.clone()),
            unread => Ok(unread.insert(cursor.read(index, self.rows.as_deref())?).clone()),
        };
        Ok(Batch::new(columns.iter().map(read).collect::<Result<_>>()?, self.count))
    }

    fn narrow(&mut self, mask: &BooleanBuffer, needed_later: impl Fn(usize) -> bool) -> Result<()> {
        let kept = gather::Selection::new(mask);
        for (index, slot) in self.columns.iter_mut().enumerate() {
            *slot = slot.take().filter(|_| needed_later(index)).map(|column| column.filter(&kept)).transpose()?;
        }
        self.count = kept.count();
        self.rows = Some(match &self.rows {
            Some(rows) => kept.values(rows),
            None => kept.rows().to_vec(),
        });
        Ok(())
    }
}
