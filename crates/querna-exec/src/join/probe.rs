//! The step that streams a join's left side past its table.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use querna_expr::{Batch, Column, Evaluator, Predicate, Symbol, gather, lanes};
use querna_plan::JoinKind;
use querna_source::Result;

use super::build::JoinTable;
use super::ranges::Search;
use crate::columns::read_by;
use crate::columns::{pick, positions};
use crate::context::Context;
use crate::keys::ABSENT;
use crate::keys::{Encoder, Memo};
use crate::pipeline::{Transform, fitting_ranges, is_costly_to_gather, row_sizes};

/// A build side's text serves as a dictionary when each row should be used at least this often. Later steps
/// then copy codes, not views. Measured on group-bys by such text: within 15% either way.
const USES_PER_ENTRY: f64 = 4.0;

#[derive(Clone)]
pub(super) struct Probe {
    table: Arc<JoinTable>,
    batch_rows: usize,
    keys: Evaluator,
    encoder: Encoder,
    memo: Memo,
    /// What the table's ranges are searched by.
    bounds: Option<Evaluator>,
    residual: Option<Predicate>,
    test: Option<Evaluator>,
    /// What `residual` and `test` read.
    tested: Sides,
    output: Sides,
    current: Option<Current>,
}

/// Positions of columns in the left batch and in the table's payload.
#[derive(Clone)]
struct Sides {
    left: Vec<usize>,
    right: Vec<usize>,
}

/// A left batch whose pairs have not all been visited.
#[derive(Clone)]
struct Current {
    batch: Batch,
    /// For each left row, the next right row to pair it with.
    candidates: Vec<u32>,
    /// Gives the candidates after those, if the table has ranges.
    search: Option<Search>,
    /// The first left row that may have candidates left.
    row: usize,
    /// How many candidates each row may try in this pass over the batch.
    quota: usize,
    outcomes: Vec<Outcome>,
    /// Pairs that have been found and not visited, with the next last.
    unvisited: Vec<Pairs>,
}

/// What a left row's pairs have come to so far, in the order of a three-valued OR.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Unpaired,
    Unknown,
    Paired,
}

#[derive(Clone)]
struct Pairs {
    /// None if each left row stands once, in order.
    left: Option<Vec<u32>>,
    right: Vec<u32>,
}

impl Pairs {
    fn left_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.right.len()).map(|pair| self.left.as_ref().map_or(pair, |left| left[pair] as usize))
    }

    fn filter(self, mask: &BooleanBuffer) -> Self {
        if mask.count_set_bits() == mask.len() {
            return self;
        }
        let kept = gather::set_rows(mask);
        let right = gather::values(&self.right, &kept);
        Self { left: Some(self.left.map(|left| gather::values(&left, &kept)).unwrap_or(kept)), right }
    }
}

impl Probe {
    pub(super) fn new(context: &Context, table: Arc<JoinTable>, input: &[Symbol]) -> Result<Self> {
        let (spec, payload) = (&table.spec, &table.payload_symbols);
        let sides = |left, right| -> Result<_> {
            Ok(Sides { left: positions(left, input)?, right: positions(right, payload)? })
        };
        let (left, right) = (read_by(spec.pair_exprs(), input), read_by(spec.pair_exprs(), payload));
        let pair = [&left[..], &right].concat();
        Ok(Self {
            batch_rows: context.settings().batch_rows,
            keys: Evaluator::new(&spec.keys.iter().map(|key| key.left.clone()).collect::<Vec<_>>(), input)?,
            encoder: table.encoder.clone(),
            memo: Memo::default(),
            bounds: table.ranges.as_ref().map(|ranges| Evaluator::new(&ranges.left_exprs(), input)).transpose()?,
            residual: spec.residual.as_ref().map(|residual| Predicate::new(residual, &pair)).transpose()?,
            test: spec.test.clone().map(|test| Evaluator::new(&[test], &pair)).transpose()?,
            tested: sides(&left, &right)?,
            output: sides(&spec.left, &spec.right)?,
            current: None,
            table,
        })
    }

    pub(super) fn keys(&self) -> &Evaluator {
        &self.keys
    }

    /// The first right row with each left row's key.
    fn find(&mut self, keys: &[Column], rows: usize) -> Result<Vec<u32>> {
        let find = |keys: &[Column]| {
            self.table.index.find_rows(&mut self.encoder, keys, keys.first().map_or(rows, Column::rows))
        };
        self.memo.answer(keys, find)
    }

    /// Whether left rows with no pair are given the NULL row as their candidate, which keeps them in order.
    fn pads_at_once(&self) -> bool {
        self.table.spec.pads_right() && self.residual.is_none()
    }

    fn next_pairs(&self, current: &mut Current) -> Pairs {
        let Some(next) = &self.table.index.next else {
            current.row = current.batch.rows;
            let found = found(&current.candidates);
            return Pairs { left: None, right: std::mem::take(&mut current.candidates) }.filter(&found);
        };
        let one_pair_settles = !self.table.spec.kind.outputs_right();
        let (mut left, mut right) = (Vec::with_capacity(self.batch_rows), Vec::with_capacity(self.batch_rows));
        let mut tried = 0;
        while let Some(candidate) = current.candidates.get_mut(current.row).filter(|_| left.len() < self.batch_rows) {
            if one_pair_settles && current.outcomes[current.row] == Outcome::Paired {
                *candidate = ABSENT;
            }
            if *candidate == ABSENT || tried == current.quota {
                (current.row, tried) = (current.row + 1, 0);
            } else {
                let before = right.len();
                right.push(*candidate);
                *candidate = match self.table.ranges.as_ref().zip(current.search.as_mut()) {
                    Some((ranges, search)) => {
                        let room = (self.batch_rows - right.len()).min(current.quota - tried - 1);
                        right.extend_from_slice(ranges.next_stretch(search, current.row, room));
                        left.resize(right.len() - 1, current.row as u32);
                        ranges.next(search, current.row)
                    }
                    None => next[*candidate as usize],
                };
                left.push(current.row as u32);
                tried += right.len() - before;
            }
        }
        if one_pair_settles && current.row == current.batch.rows {
            current.row = current.candidates.iter().position(|&candidate| candidate != ABSENT).unwrap_or(current.row);
            current.quota = current.quota.saturating_mul(4);
        }
        Pairs { left: Some(left), right }
    }

    /// Parts of `pairs` whose columns each fit in a batch, with the first last. There is at least one.
    fn split(&self, batch: &Batch, pairs: Pairs) -> Vec<Pairs> {
        let left = || self.output.left.iter().chain(&self.tested.left).map(|&position| &batch.columns[position]);
        let right = &self.table.payload;
        let copied_left = left().filter(|_| pairs.left.is_some());
        if pairs.right.is_empty() || !is_costly_to_gather(copied_left.chain(right), pairs.right.len()) {
            return vec![pairs];
        }
        let left_rows: Vec<_> = pairs.left_rows().map(|row| row as u32).collect();
        let sides = row_sizes(left(), &left_rows).into_iter().zip(row_sizes(right, &pairs.right));
        let ranges = fitting_ranges(&Vec::from_iter(sides.map(|(left, right)| left + right)));
        if ranges.len() == 1 {
            return vec![pairs];
        }
        let part = |range: std::ops::Range<usize>| Pairs {
            left: Some(left_rows[range.clone()].to_vec()),
            right: pairs.right[range].to_vec(),
        };
        ranges.into_iter().rev().map(part).collect()
    }

    fn visit(&mut self, current: &mut Current, mut pairs: Pairs) -> Result<Batch> {
        if let Some(residual) = self.residual.as_mut().filter(|_| !pairs.right.is_empty()) {
            let mask = residual.test(&self.table.columns_of(&current.batch, &pairs, &self.tested)?)?;
            pairs = pairs.filter(&mask);
        }
        if pairs.right.is_empty() {
            return Ok(Batch::default());
        }
        let spec = &self.table.spec;
        if spec.has_tail() {
            self.table.record_paired(&pairs.right);
        }
        if let Some(test) = &mut self.test {
            let results =
                test.evaluate(&self.table.columns_of(&current.batch, &pairs, &self.tested)?)?[0].to_array()?;
            for (row, result) in pairs.left_rows().zip(results.as_boolean()) {
                let outcome =
                    result.map_or(Outcome::Unknown, |holds| if holds { Outcome::Paired } else { Outcome::Unpaired });
                current.outcomes[row] = outcome.max(current.outcomes[row]);
            }
        } else if !current.outcomes.is_empty() {
            for row in pairs.left_rows() {
                let before = std::mem::replace(&mut current.outcomes[row], Outcome::Paired);
                if before == Outcome::Paired && spec.kind == JoinKind::Single {
                    return Err(
                        querna_expr::Error::Value("a subquery used as a value gave more than one row".into()).into()
                    );
                }
            }
        }
        if spec.gives_pairs() {
            self.table.columns_of(&current.batch, &pairs, &self.output)
        } else {
            Ok(Batch::default())
        }
    }

    /// What the left rows give by themselves, once all their pairs are known.
    fn conclude(&self, batch: &Batch, paired: BooleanBuffer, known: Option<NullBuffer>) -> Result<Batch> {
        let mut output = pick(batch, &self.output.left);
        match &self.table.spec.kind {
            JoinKind::Semi => return Ok(output.filter(&paired)?),
            JoinKind::Mark { .. } => output.columns.push(Column::Flat(Arc::new(BooleanArray::new(paired, known)))),
            _ => {
                output = output.filter(&!&paired)?;
                let padding = self.table.spec.right.iter().map(|symbol| Column::null(symbol.data_type(), output.rows));
                output.columns.extend(padding);
            }
        }
        Ok(output)
    }

    /// For `key IN (...)`: which rows' answers are not NULL, unless all are.
    fn known_answers(&self, key: &Column, paired: &BooleanBuffer) -> Option<NullBuffer> {
        let has_null_key =
            self.table.spec.null_key_elsewhere.or((self.table.rows > 0).then_some(self.table.has_null_key))?;
        if has_null_key { Some(NullBuffer::new(paired.clone())) } else { key.nulls() }
    }

    /// Whether the outcome of each left row has to be tracked.
    fn tracks_left_rows(&self) -> bool {
        match self.table.spec.kind {
            JoinKind::Inner | JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => false,
            JoinKind::Single => self.table.index.next.is_some() || !self.pads_at_once(),
            _ => !self.pads_at_once(),
        }
    }
}

impl Transform for Probe {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(self.clone())
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        let keys = self.keys.evaluate(&batch)?;
        let mut candidates = self.find(&keys, batch.rows)?;
        let spec = &self.table.spec;
        if spec.needs_only_keys() {
            let paired = found(&candidates);
            let known = keys.first().filter(|_| spec.is_in_test).and_then(|key| self.known_answers(key, &paired));
            return self.conclude(&batch, paired, known);
        }
        if !spec.kind.outputs_left() && self.residual.is_none() {
            self.table.record_keys_paired(&gather::values(&candidates, &gather::set_rows(&found(&candidates))));
            return Ok(Batch::default());
        }
        if self.pads_at_once() {
            candidates.iter_mut().for_each(|candidate| *candidate = (*candidate).min(self.table.rows as u32));
        }
        let outcomes = vec![Outcome::Unpaired; if self.tracks_left_rows() { batch.rows } else { 0 }];
        let mut search = None;
        if let Some((ranges, bounds)) = self.table.ranges.as_ref().zip(self.bounds.as_mut()) {
            let search = search.insert(ranges.search(&bounds.evaluate(&batch)?, &candidates)?);
            candidates = (0..batch.rows).map(|row| ranges.next(search, row)).collect();
        }
        // Where one pair settles a row, it first tries few.
        let quota = if spec.kind.outputs_right() { usize::MAX } else { 2 };
        self.current = Some(Current { batch, candidates, search, row: 0, quota, outcomes, unvisited: Vec::new() });
        Ok(self.resume()?.unwrap_or_default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        if current.unvisited.is_empty() && current.row < current.batch.rows {
            let pairs = self.next_pairs(&mut current);
            current.unvisited = self.split(&current.batch, pairs);
        }
        if let Some(pairs) = current.unvisited.pop() {
            let output = self.visit(&mut current, pairs)?;
            self.current = Some(current);
            return Ok(Some(output));
        }
        let Current { batch, outcomes, .. } = current;
        if outcomes.is_empty() {
            return Ok(None);
        }
        let having = |outcome| BooleanBuffer::collect_bool(batch.rows, |row| outcomes[row] == outcome);
        let known = self.test.is_some().then(|| NullBuffer::new(!&having(Outcome::Unknown)));
        self.conclude(&batch, having(Outcome::Paired), known).map(Some)
    }
}

impl JoinTable {
    fn record_paired(&self, rows: &[u32]) {
        // Writing only once keeps the cache line shared between threads.
        let unrecorded = rows.iter().map(|&row| &self.paired[row as usize]).filter(|paired| !paired.load(Relaxed));
        unrecorded.for_each(|paired| paired.store(true, Relaxed));
    }

    /// Records every row of each key, walking its chain only the first time.
    fn record_keys_paired(&self, first_rows: &[u32]) {
        for mut row in first_rows.iter().copied() {
            while self.paired.get(row as usize).is_some_and(|paired| !paired.load(Relaxed)) {
                self.paired[row as usize].store(true, Relaxed);
                row = self.index.next.as_ref().map_or(ABSENT, |next| next[row as usize]);
            }
        }
    }

    fn columns_of(&self, left: &Batch, pairs: &Pairs, sides: &Sides) -> Result<Batch> {
        let mut output = pick(left, &sides.left);
        if let Some(rows) = &pairs.left {
            output = output.take(rows)?;
        }
        let is_reused = self.rows as f64 * USES_PER_ENTRY <= self.spec.estimated_probes;
        for &position in &sides.right {
            output.columns.push(match &self.payload[position] {
                Column::Flat(entries) if is_reused && *entries.data_type() == DataType::Utf8View => {
                    Column::Dictionary { codes: pairs.right.clone().into(), entries: entries.clone() }
                }
                column => column.take(&pairs.right)?,
            });
        }
        Ok(output)
    }
}

fn found(rows: &[u32]) -> BooleanBuffer {
    lanes::test(rows, |row| row != ABSENT)
}
