//! Computes the nodes of a program for one set of rows.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};

use super::program::{Node, NodeId, Program, Reads, Step};
use crate::args::{Args, any_null};
use crate::function::cost;
use crate::select::valid_rows;
use crate::{Batch, Column, Comparison, Error, Op, Result, Scalar, cast, compare, size};

/// Combinations are computed anew for each batch, so they must be far fewer than its rows. Measured: joining two texts
/// with 28 combinations and grouping by that is 15 times as fast.
const ROWS_PER_COMBINATION: usize = 4;

/// What one thread has learnt about a node from earlier batches.
#[derive(Clone, Default)]
pub(super) struct Memory {
    dictionary: Option<Remembered>,
    /// Whether the node has failed on a row that did not reach it.
    pub needs_exact_rows: bool,
    /// The bytes of the values that it has computed, if those are being measured.
    pub bytes_made: Option<usize>,
}

impl Memory {
    pub fn measuring() -> Self {
        Self { bytes_made: Some(0), ..Self::default() }
    }
}

#[derive(Clone)]
struct Remembered {
    /// Held so that no other array can take its address.
    entries: ArrayRef,
    state: PerEntry,
}

#[derive(Clone)]
enum PerEntry {
    /// So many rows have come, which is still fewer than the entries.
    Counting(usize),
    Known(ArrayRef),
    /// Some entry fails, and only the rows can say whether it is used.
    Failed,
}

enum Rows<'a> {
    /// A batch, and by position those of its columns of dates that have been coded by day.
    Batch(&'a Batch, &'a BTreeMap<usize, Column>),
    /// Some rows of another frame.
    Within(&'a Frame<'a>, &'a [u32]),
    /// The entries of a dictionary, which stand in for the only input that is read.
    Entries(&'a ArrayRef),
}

pub(super) struct Frame<'a> {
    pub program: &'a Program,
    pub rows: usize,
    source: Rows<'a>,
    kept: Vec<OnceCell<Column>>,
}

impl<'a> Frame<'a> {
    fn new(program: &'a Program, rows: usize, source: Rows<'a>) -> Self {
        Self { program, rows, source, kept: vec![OnceCell::new(); program.nodes.len()] }
    }

    pub fn of_batch(program: &'a Program, batch: &'a Batch, days: &'a BTreeMap<usize, Column>) -> Self {
        Self::new(program, batch.rows, Rows::Batch(batch, days))
    }

    pub fn within(&'a self, rows: &'a [u32]) -> Self {
        Self::new(self.program, rows.len(), Rows::Within(self, rows))
    }

    /// Whether this frame or one around it has the node's value.
    fn has(&self, id: NodeId) -> bool {
        self.kept[id].get().is_some() || matches!(self.source, Rows::Within(outer, _) if outer.has(id))
    }

    /// The entries of the node's only input, if that is a dictionary.
    fn dictionary_of(&self, id: NodeId) -> Option<(NodeId, &ArrayRef)> {
        let Reads::One(input) = self.program.nodes[id].reads else { return None };
        match (&self.source, &self.program.nodes[input].step) {
            (Rows::Within(outer, _), _) => outer.dictionary_of(id),
            (Rows::Batch(batch, days), Step::Input(position)) => {
                let by_day = days.get(position).filter(|_| self.program.nodes[id].is_by_day);
                match by_day.or(batch.columns.get(*position))? {
                    // Wide results for all entries would take more room than those for the rows.
                    Column::Dictionary { entries, .. } if self.program.widens && entries.len() > batch.rows => None,
                    Column::Dictionary { entries, .. } => Some((input, entries)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// An input's column in these rows, if it has been coded by day.
    fn by_day(&self, input: NodeId) -> Result<Option<Column>> {
        match (&self.source, &self.program.nodes[input].step) {
            (Rows::Within(outer, rows), _) => outer.by_day(input)?.map(|days| days.take(rows)).transpose(),
            (Rows::Batch(_, days), Step::Input(position)) => Ok(days.get(position).cloned()),
            _ => Ok(None),
        }
    }

    /// Whether the node is best computed for the entries of a dictionary, and then looked up.
    pub fn is_looked_up(&self, id: NodeId, memories: &[Memory]) -> bool {
        self.dictionary_of(id).is_some_and(|(_, entries)| match &memories[id].dictionary {
            Some(Remembered { entries: last, state }) if Arc::ptr_eq(last, entries) => match state {
                PerEntry::Counting(seen) => seen + self.rows >= entries.len(),
                PerEntry::Known(_) => true,
                PerEntry::Failed => false,
            },
            _ => self.rows >= entries.len(),
        })
    }

    /// The cost of a row of this node, with whatever it needs that is not yet there.
    pub fn cost(&self, id: NodeId, memories: &[Memory]) -> u64 {
        let node = &self.program.nodes[id];
        if self.has(id) || node.reads == Reads::Nothing {
            0
        } else if self.is_looked_up(id, memories) {
            cost::VECTOR.into()
        } else if self.dictionary_of(id).is_some_and(|(input, _)| input == id) {
            cost::SCALAR.into()
        } else {
            node.args.iter().map(|&arg| self.cost(arg, memories)).sum::<u64>() + u64::from(node.cost)
        }
    }

    pub fn value(&self, id: NodeId, memories: &mut [Memory]) -> Result<Column> {
        if let Some(column) = self.kept[id].get() {
            return Ok(column.clone());
        }
        let node = &self.program.nodes[id];
        let is_input = matches!(node.step, Step::Input(_));
        let column = match (&self.source, &node.step) {
            (Rows::Batch(batch, _), Step::Input(position)) => {
                let column = batch.columns.get(*position).cloned();
                return column.ok_or_else(|| Error::Internal("a batch has too few columns".into()));
            }
            (Rows::Entries(entries), Step::Input(_)) => return Ok(Column::Flat(Arc::clone(entries))),
            (Rows::Within(outer, rows), _) if is_input || outer.has(id) => outer.value(id, memories)?.take(rows)?,
            _ if self.rows == 0 => Column::null(&node.data_type, 0),
            _ => match self.look_up(id, memories)? {
                Some(column) => column,
                None => self.compute(node, memories)?,
            },
        };
        if let (Some(bytes), Column::Flat(values)) = (&mut memories[id].bytes_made, &column) {
            *bytes += size::of_array(values);
        }
        Ok(if node.is_shared || is_input { self.kept[id].get_or_init(|| column).clone() } else { column })
    }

    /// Computes a function of one dictionary once for each entry, as soon as that is no more work than the rows that
    /// have come with the same entries.
    fn look_up(&self, id: NodeId, memories: &mut [Memory]) -> Result<Option<Column>> {
        let Some((input, entries)) = self.dictionary_of(id) else { return Ok(None) };
        let last = memories[id].dictionary.take().filter(|last| Arc::ptr_eq(&last.entries, entries));
        let mut memory = last.unwrap_or_else(|| Remembered { entries: entries.clone(), state: PerEntry::Counting(0) });
        if let PerEntry::Counting(seen) = memory.state {
            memory.state = if seen + self.rows < entries.len() {
                PerEntry::Counting(seen + self.rows)
            } else {
                let results = Frame::new(self.program, entries.len(), Rows::Entries(entries)).value(id, memories);
                results.and_then(|results| results.to_array()).map_or(PerEntry::Failed, PerEntry::Known)
            };
        }
        let PerEntry::Known(results) = &memories[id].dictionary.insert(memory).state else { return Ok(None) };
        let entries = results.clone();
        Ok(match self.by_day(input)?.map_or_else(|| self.value(input, memories), Ok)? {
            Column::Dictionary { codes, .. } => Some(Column::Dictionary { codes, entries }),
            _ => None,
        })
    }

    fn compute(&self, node: &Node, memories: &mut [Memory]) -> Result<Column> {
        match &node.step {
            Step::Op(Op::Literal(value)) => Ok(Column::Constant { value: value.clone(), rows: self.rows }),
            Step::Op(Op::And) => self.connect(&node.args, false, memories),
            Step::Op(Op::Or) => self.connect(&node.args, true, memories),
            Step::Op(Op::Case) => self.case(node, memories),
            Step::Op(Op::Coalesce) => self.coalesce(node, memories),
            Step::Label(labels) => self.label(&node.args, labels, memories),
            _ => {
                let args: Vec<_> = node.args.iter().map(|&arg| self.value(arg, memories)).collect::<Result<_>>()?;
                match self.apply_to_combinations(node, &args) {
                    Some(column) => Ok(column),
                    None => apply(node, &args, self.rows),
                }
            }
        }
    }

    /// Runs a dear function of small dictionaries once for each combination of their entries. If one fails, only the rows
    /// can say whether it occurs.
    fn apply_to_combinations(&self, node: &Node, args: &[Column]) -> Option<Column> {
        let count = args.iter().try_fold(1_usize, |count, arg| match arg {
            Column::Flat(_) => None,
            encoded => count.checked_mul(encoded.values().len()),
        })?;
        let is_volatile = matches!(&node.step, Step::Op(Op::Call(function)) if function.is_volatile());
        if node.cost < cost::TEXT || is_volatile || !(2..=self.rows / ROWS_PER_COMBINATION).contains(&count) {
            return None;
        }
        let (mut combinations, mut stride) = (vec![0; self.rows], 1);
        let in_each_combination = |arg: &Column| match arg {
            Column::Dictionary { codes, entries } => {
                combinations.iter_mut().zip(codes).for_each(|(combination, code)| *combination += code * stride);
                let own = (0..count as u32).map(|combination| combination / stride % entries.len() as u32).collect();
                stride *= entries.len() as u32;
                Column::Dictionary { codes: own, entries: entries.clone() }
            }
            constant => constant.slice(0, count),
        };
        let args: Vec<_> = args.iter().map(in_each_combination).collect();
        let entries = apply(node, &args, count).and_then(|results| results.to_array()).ok()?;
        Some(Column::Dictionary { codes: combinations.into(), entries })
    }
}

/// Runs a step that needs all of its arguments in all rows.
fn apply(node: &Node, args: &[Column], all_rows: usize) -> Result<Column> {
    crate::stop::checkpoint();
    let (is_strict, is_volatile) = match &node.step {
        Step::Op(Op::Call(function)) => (function.is_strict(), function.is_volatile()),
        Step::Op(Op::IsNull | Op::Compare(Comparison::Distinct | Comparison::NotDistinct)) => (false, false),
        _ => (true, false),
    };
    if is_strict && args.iter().any(|arg| matches!(arg, Column::Constant { value, .. } if value.is_null())) {
        return Ok(Column::null(&node.data_type, all_rows));
    }
    let is_constant = !is_volatile && args.iter().all(|arg| matches!(arg, Column::Constant { .. }));
    let rows = if is_constant { 1 } else { all_rows };
    let arrays: Vec<_> = args.iter().map(operand).collect::<Result<_>>()?;
    let result: ArrayRef = match &node.step {
        Step::Range(range) => range.test(&arrays[0])?,
        Step::InList(list) => list.test(&arrays[0])?,
        Step::Op(Op::Compare(comparison)) => compare::compare(*comparison, &arrays[0], &arrays[1], rows)?,
        Step::Op(Op::Not) => Arc::new(arrow::compute::not(arrays[0].as_boolean())?),
        Step::Op(Op::IsNull) => Arc::new(BooleanArray::new(!&valid_rows(&arrays[0], rows), None)),
        Step::Op(Op::Cast { lenient }) => cast::cast(&arrays[0], &node.arg_types[0], &node.data_type, *lenient)?,
        Step::Op(Op::Call(function)) => {
            let nulls = if is_strict { any_null(&arrays, rows) } else { None };
            function.run(&Args { arrays: &arrays, types: &node.arg_types, rows, nulls, data_type: &node.data_type })?
        }
        _ => return Err(Error::Internal("a step with no kernel".into())),
    };
    debug_assert_eq!((result.data_type(), result.len()), (&node.data_type.physical(), rows));
    Ok(if is_constant {
        Column::Constant { value: Scalar::at(&result, 0), rows: all_rows }
    } else {
        Column::Flat(result)
    })
}

/// A column as kernels read it: one value for a constant, and else one for each row.
pub(super) fn operand(column: &Column) -> Result<ArrayRef> {
    if let Column::Constant { value, .. } = column { Ok(value.array().clone()) } else { column.to_array() }
}
