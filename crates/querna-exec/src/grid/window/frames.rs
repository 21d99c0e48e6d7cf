//! The ranks and frames along a window's dimension, which are the same for all its lanes.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int64Array};
use querna_expr::{Expr, SortKey, comparator};
use querna_plan::{Frame, FrameBound, FrameUnit, WindowCall, WindowFunction};

use crate::grid::keys::{IndexKey, IndexOrder};
use crate::grid::tiled::Tiled;

/// The first dimension of a grid that is in the order of a window.
pub(super) struct Sequence<'a> {
    input: &'a Tiled,
    order: &'a [SortKey],
    /// For each index, those that are in its partition, and those that are also equal in the order.
    partitions: Vec<Range<u32>>,
    peers: Vec<Range<u32>>,
}

impl<'a> Sequence<'a> {
    pub fn new(input: &'a Tiled, partition: &[Expr], order: &'a [SortKey]) -> Option<Self> {
        let own_keys = |exprs: &mut dyn Iterator<Item = &Expr>| -> Option<Vec<IndexKey>> {
            let coordinates = exprs.map(|expr| input.coordinate(expr)).collect::<Option<Vec<_>>>()?;
            Some(
                coordinates
                    .into_iter()
                    .filter(|it| it.dimension == 0)
                    .map(|it| IndexKey::ascending(it.values))
                    .collect(),
            )
        };
        let length = input.shape().dimensions[0].length() as u32;
        let partition_keys = own_keys(&mut partition.iter())?;
        let all_keys = [partition_keys.clone(), own_keys(&mut order.iter().map(|key| &key.expr))?].concat();
        Some(Self { input, order, partitions: stretches(partition_keys, length)?, peers: stretches(all_keys, length)? })
    }

    fn places(&self) -> impl Iterator<Item = (u32, &Range<u32>, &Range<u32>)> {
        (0..).zip(&self.partitions).zip(&self.peers).map(|((index, partition), peers)| (index, partition, peers))
    }

    /// The value at each index, if the function depends on nothing else.
    pub fn ranks(&self, function: &WindowFunction) -> Option<ArrayRef> {
        use WindowFunction::*;
        let mut dense_rank = 0;
        let integer = |(index, all, peers): (u32, &Range<u32>, &Range<u32>)| {
            dense_rank = if index == all.start { 1 } else { dense_rank + u32::from(index == peers.start) };
            i64::from(match function {
                RowNumber => index - all.start + 1,
                Rank => peers.start - all.start + 1,
                _ => dense_rank,
            })
        };
        let share = |(_, all, peers): (u32, &Range<u32>, &Range<u32>)| match function {
            PercentRank => f64::from(peers.start - all.start) / (all.len() - 1).max(1) as f64,
            _ => f64::from(peers.end - all.start) / all.len() as f64,
        };
        match function {
            RowNumber | Rank | DenseRank => Some(Arc::new(Int64Array::from_iter_values(self.places().map(integer)))),
            PercentRank | CumeDist => Some(Arc::new(Float64Array::from_iter_values(self.places().map(share)))),
            _ => None,
        }
    }

    /// For each index, the one that a positional function takes its value from, as a frame of one index or none.
    pub fn sources(&self, call: &WindowCall) -> Option<Vec<Range<u32>>> {
        let of_frames = |pick: &dyn Fn(Range<u32>) -> Option<u32>| {
            Some(self.frames(&call.frame)?.into_iter().map(pick).collect::<Vec<_>>())
        };
        let shifted = |by: i64| {
            let source = |(index, partition, _): (u32, &Range<u32>, _)| {
                u32::try_from(i64::from(index).checked_add(by)?).ok().filter(|source| partition.contains(source))
            };
            self.places().map(source).collect()
        };
        let sources: Vec<Option<u32>> = match call.function {
            WindowFunction::Lag => shifted(constant(&call.args[1])?.checked_neg()?),
            WindowFunction::Lead => shifted(constant(&call.args[1])?),
            WindowFunction::FirstValue => of_frames(&|mut frame| frame.next())?,
            WindowFunction::LastValue => of_frames(&|mut frame| frame.next_back())?,
            WindowFunction::NthValue => {
                let skipped = usize::try_from(constant(&call.args[1])?).ok()?.checked_sub(1)?;
                of_frames(&|mut frame| frame.nth(skipped))?
            }
            _ => return None,
        };
        Some(sources.into_iter().map(|source| source.map_or(0..0, |source| source..source + 1)).collect())
    }

    /// The frame of each index, which may be empty.
    pub fn frames(&self, Frame { unit, start, end, exclusion }: &Frame) -> Option<Vec<Range<u32>>> {
        exclusion.is_none().then_some(())?;
        let (starts, ends) = (self.bounds(*unit, start, false)?, self.bounds(*unit, end, true)?);
        Some(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }

    /// The first index in each frame, or the first after it.
    fn bounds(&self, unit: FrameUnit, bound: &FrameBound, is_end: bool) -> Option<Vec<u32>> {
        let side = |stretch: &Range<u32>| if is_end { stretch.end } else { stretch.start };
        let rows_away = |distance: i64| {
            let bound = |(index, partition, _): (u32, &Range<u32>, _)| {
                let reached = i64::from(side(&(index..index + 1))).saturating_add(distance);
                reached.clamp(partition.start.into(), partition.end.into()) as u32
            };
            self.places().map(bound).collect()
        };
        Some(match (bound, unit) {
            (FrameBound::Unbounded, _) => self.partitions.iter().map(side).collect(),
            (FrameBound::Current, FrameUnit::Range) => self.peers.iter().map(side).collect(),
            (FrameBound::Current, FrameUnit::Rows) => rows_away(0),
            (FrameBound::At(distance), FrameUnit::Rows) => rows_away(constant(distance)?),
            (FrameBound::At(value), FrameUnit::Range) => self.search(value, is_end)?,
        })
    }

    /// Where the ordering key reaches each index's `value`, or for the end of a frame passes it.
    fn search(&self, value: &Expr, is_end: bool) -> Option<Vec<u32>> {
        let [key] = self.order else { return None };
        let along =
            |expr: &Expr| self.input.coordinate(expr).filter(|it| it.dimension == 0 && it.values.null_count() == 0);
        let (keys, values) = (along(&key.expr.clone().cast(&value.data_type).ok()?)?, along(value)?);
        let compare = comparator(&keys.values, &values.values).ok()?;
        let indices: Vec<usize> = (0..self.peers.len()).collect();
        let bound = |(index, partition, _): (u32, &Range<u32>, _)| {
            let is_before = |&place: &usize| {
                let order = compare(place, index as usize);
                let order = if key.descending { order.reverse() } else { order };
                order == Ordering::Less || is_end && order == Ordering::Equal
            };
            partition.start
                + indices[partition.start as usize..partition.end as usize].partition_point(is_before) as u32
        };
        Some(self.places().map(bound).collect())
    }
}

fn constant(expr: &Expr) -> Option<i64> {
    expr.evaluate_constant().ok().filter(|_| !expr.is_volatile())?.stored_integer()?.try_into().ok()
}

/// For each index, the stretch around it in which `keys` are equal.
fn stretches(keys: Vec<IndexKey>, length: u32) -> Option<Vec<Range<u32>>> {
    if keys.is_empty() {
        return Some(vec![0..length; length as usize]);
    }
    let (order, indices) = (IndexOrder::new(keys)?, Vec::from_iter(0..length));
    let each = |equal: &[u32]| std::iter::repeat_n(equal[0]..equal[0] + equal.len() as u32, equal.len());
    Some(order.peers(&indices).flat_map(each).collect())
}
