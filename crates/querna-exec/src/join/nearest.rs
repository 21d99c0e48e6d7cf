//! The `NEAREST` join: an index of the right side's points, which each left row searches.
//!
//! If the right side does not fit in memory, both sides are taken in blocks. Each left row keeps the numbers of its best
//! rows while the blocks of the right are indexed one by one, and a second pass over those fetches their columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_expr::{Batch, Column, Evaluator, Expr, Space, Symbol, stop};
use querna_source::Result;
use querna_spatial::{Neighbours, PointIndex, Points};

use crate::columns::{pick, positions};
use crate::concat::{concat, concat_with_null};
use crate::context::Context;
use crate::memory::Reservation;
use crate::physical::IndexedNearest;
use crate::pipeline::{Pipeline, Run, Transform, slices};
use crate::spill::Store;

const OPERATOR: &str = "a NEAREST join";

pub(crate) enum Candidates {
    Indexed(Arc<Indexed>),
    TooMany(Store),
}

pub(crate) struct Indexed {
    index: PointIndex,
    /// The right side's output, and then a row of NULLs.
    rows: Batch,
    _memory: Reservation,
}

pub(crate) fn build(context: &Context, join: Arc<IndexedNearest>, right: Pipeline) -> Result<Run<Candidates>> {
    let (right, context) = (with_coordinates(right, &join.right, &join, 1)?, context.clone());
    Ok(Store::collecting(&context, right, OPERATOR).then(move |rows| {
        let memory = context.reserve(OPERATOR);
        let index_bytes = rows.rows() * PointIndex::bytes_per_point(join.metric.coordinates.len());
        if rows.is_spilled() || u32::try_from(rows.rows()).is_err() || rows.try_reserve_work(index_bytes)?.is_none() {
            return Ok(Candidates::TooMany(rows));
        }
        let columns = whole(&context, rows.clone(), 0..join.right.len(), true)?;
        let index = index(&context, &join, rows.clone(), 0, &memory)?;
        let rows_then_null = Batch::new(columns, rows.rows() + 1);
        drop(rows);
        memory.hold(&rows_then_null.columns)?;
        Ok(Candidates::Indexed(Arc::new(Indexed { index, rows: rows_then_null, _memory: memory })))
    }))
}

impl Candidates {
    /// The join's rows.
    pub(crate) fn probe(self, context: &Context, join: Arc<IndexedNearest>, left: Pipeline) -> Result<Pipeline> {
        let output = [&join.left[..], &join.right[..]].concat();
        match self {
            Self::Indexed(right) => {
                let coordinates: Vec<_> = join.metric.coordinates.iter().map(|[left, _]| left.clone()).collect();
                let probe = Probe {
                    coordinates: Evaluator::new(&coordinates, &left.columns)?,
                    kept: positions(&join.left, &left.columns)?,
                    batch_rows: context.settings().batch_rows,
                    current: None,
                    join,
                    right,
                };
                Ok(left.then(output, probe).bounded())
            }
            Self::TooMany(right) => {
                let (left, context) = (with_coordinates(left, &join.left, &join, 0)?, context.clone());
                Ok(Pipeline::deferred(output.clone(), move || {
                    let left = Store::collect(&context, left, OPERATOR)?;
                    let best_bytes = Neighbours::bytes(join.count.min(right.rows()));
                    let blocks = left.blocks_with(best_bytes).into_iter();
                    Ok(blocks.fold(Pipeline::empty(output.clone()), |earlier, left| {
                        let (context, join, right) = (context.clone(), join.clone(), right.clone());
                        earlier
                            .chain(Pipeline::deferred(output.clone(), move || in_blocks(&context, &join, left, &right)))
                    }))
                }))
            }
        }
    }
}

/// A side's output, and then its coordinates.
fn with_coordinates(side: Pipeline, output: &[Symbol], join: &IndexedNearest, number: usize) -> Result<Pipeline> {
    let coordinates = join.metric.coordinates.iter().map(|pair| pair[number].clone());
    let coordinates = coordinates.map(|value| (Symbol::computed("coordinate", &value), value));
    side.project(output.iter().map(|symbol| (symbol.clone(), Expr::column(symbol))).chain(coordinates))
}

/// Some columns of all the rows, perhaps with one more row of NULLs.
fn whole(context: &Context, rows: Store, columns: Range<usize>, adds_null: bool) -> Result<Vec<Column>> {
    let symbols = rows.columns[columns].to_vec();
    let batches = rows.compute(context, &symbols.iter().map(Expr::column).collect::<Vec<_>>())?;
    let join = if adds_null { concat_with_null } else { concat };
    let column = |(position, symbol): (usize, &Symbol)| {
        let parts: Vec<_> = batches.iter().map(|batch| &batch.columns[position]).collect();
        join(context, &symbol.data_type().physical(), &parts)
    };
    symbols.iter().enumerate().map(column).collect()
}

/// The points of rows whose last columns are their coordinates.
fn stored_points(context: &Context, join: &IndexedNearest, rows: Store) -> Result<Points> {
    let coordinates = rows.columns.len() - join.metric.coordinates.len()..rows.columns.len();
    points(join.metric.space, &whole(context, rows, coordinates, false)?)
}

fn points(space: Space, coordinates: &[Column]) -> Result<Points> {
    Points::new(space, &coordinates.iter().map(Column::to_array).collect::<Result<Vec<ArrayRef>, _>>()?)
}

fn index(
    context: &Context,
    join: &IndexedNearest,
    rows: Store,
    first_row: usize,
    memory: &Reservation,
) -> Result<PointIndex> {
    let points = stored_points(context, join, rows)?;
    memory.grow(points.indexed_bytes())?;
    Ok(PointIndex::new(&points, first_row))
}

struct Probe {
    join: Arc<IndexedNearest>,
    right: Arc<Indexed>,
    coordinates: Evaluator,
    kept: Vec<usize>,
    batch_rows: usize,
    current: Option<Current>,
}

struct Current {
    batch: Batch,
    points: Points,
    /// The next row to search for.
    row: usize,
    /// Those partners of the row before it that have not come out.
    partners: std::vec::IntoIter<usize>,
}

impl Transform for Probe {
    fn fork(&self) -> Box<dyn Transform> {
        let (join, right, coordinates) = (self.join.clone(), self.right.clone(), self.coordinates.clone());
        Box::new(Self { join, right, coordinates, kept: self.kept.clone(), current: None, ..*self })
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        let points = points(self.join.metric.space, &self.coordinates.evaluate(&batch)?)?;
        self.current =
            Some(Current { batch: pick(&batch, &self.kept), points, row: 0, partners: Vec::new().into_iter() });
        Ok(Batch::default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        self.current.take_if(|current| current.row == current.batch.rows && current.partners.len() == 0);
        let Some(Current { batch, points, row, partners }) = &mut self.current else { return Ok(None) };
        let (mut lefts, mut rights, mut pace) = (Vec::new(), Vec::new(), stop::Pace::default());
        while lefts.len() < self.batch_rows {
            if let Some(partner) = partners.next() {
                lefts.push(*row as u32 - 1);
                rights.push(partner as u32);
            } else if *row < batch.rows {
                pace.step();
                let mut found = Neighbours::new(self.join.count);
                self.right.index.search(points, *row, &mut found)?;
                let mut found: Vec<_> = found.take_rows().collect();
                found.extend((found.is_empty() && self.join.is_outer).then_some(self.right.rows.rows - 1));
                (*partners, *row) = (found.into_iter(), *row + 1);
            } else {
                break;
            }
        }
        paired((batch, &lefts), (&self.right.rows, &rights)).map(Some)
    }
}

fn paired((left, left_rows): (&Batch, &[u32]), (right, right_rows): (&Batch, &[u32])) -> Result<Batch> {
    let mut pairs = left.take(left_rows)?;
    pairs.columns.extend(right.take(right_rows)?.columns);
    Ok(pairs)
}

/// Joins a block of the left side that fits in memory with all of a right side that does not.
fn in_blocks(context: &Context, join: &Arc<IndexedNearest>, left: Store, right: &Store) -> Result<Pipeline> {
    let (memory, count) = (context.reserve(OPERATOR), join.count.min(right.rows()));
    memory.grow(left.bytes() + left.rows() * Neighbours::bytes(count))?;
    let queries = stored_points(context, join, left.clone())?;
    let blocks = right.blocks_with(PointIndex::bytes_per_point(join.metric.coordinates.len()));
    let (mut best, mut first_row) = (vec![Neighbours::new(count); left.rows()], 0);
    for block in &blocks {
        let block_memory = memory.sibling();
        let index = index(context, join, block.clone(), first_row, &block_memory)?;
        let search = |(row, found)| index.search(&queries, row, found);
        best.iter_mut().enumerate().try_for_each(stop::paced(search))?;
        first_row += block.rows();
    }

    // A left row with no partner goes with the last block, as the row after its end.
    let mut pairs = Vec::new();
    for (left_row, mut found) in (0_u32..).zip(best) {
        let before = pairs.len();
        pairs.extend(found.take_rows().map(|right_row| (right_row, left_row)));
        pairs.extend((join.is_outer && pairs.len() == before).then_some((right.rows(), left_row)));
    }
    pairs.sort_unstable();
    let left = Batch::new(whole(context, left.clone(), 0..join.left.len(), false)?, left.rows());
    let (memory, output) = (Arc::new(memory), [&join.left[..], &join.right[..]].concat());
    let mut parts = Vec::new();
    for block in blocks.into_iter().rev() {
        first_row -= block.rows();
        let own = pairs.split_off(pairs.partition_point(|&(right_row, _)| right_row < first_row));
        let (rights, lefts): (Vec<_>, Vec<_>) =
            own.into_iter().map(|(right, left)| ((right - first_row) as u32, left)).unzip();
        let (context, left, memory, output) = (context.clone(), left.clone(), memory.clone(), output.clone());
        let columns = 0..join.right.len();
        parts.extend((!lefts.is_empty()).then(|| {
            Pipeline::deferred(output.clone(), move || {
                let right = Batch::new(whole(&context, block.clone(), columns, true)?, block.rows() + 1);
                let (rows, held) = (paired((&left, &lefts), (&right, &rights))?, memory.sibling());
                held.hold(&rows.columns)?;
                Ok(Store::of(output, slices(rows, context.settings().batch_rows), held)
                    .into_pipeline(&context)
                    .bounded())
            })
        }));
    }
    Ok(parts.into_iter().rev().fold(Pipeline::empty(output), Pipeline::chain))
}
