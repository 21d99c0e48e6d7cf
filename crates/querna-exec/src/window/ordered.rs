//! Ranks and values of other rows where those have an order of their own within the frame, or NULLs are skipped.
//!
//! The rows that count are ranked in that order, once. A wavelet matrix then finds the nth of any frame, or the number
//! of those there that come before a row.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use querna_expr::{Column, Expr, SortKey, Type, comparator, gather};
use querna_plan::{OrderedCall, WindowCall, WindowFunction};
use querna_source::{Error, Result, Workers};

use super::Prepared;
use super::frames::{Frames, Parts};
use super::layout::Layout;
use super::positional::{counts, doubles, integers, tile, values_at};
use super::wavelet::{Counted, Wavelet};

struct Ranking {
    frames: Frames,
    counted: BooleanBuffer,
    counted_before: Counted,
    /// For each place, how many of the counted rows come before it in the order.
    ranks: Vec<u32>,
    /// The place of the counted row that has each rank.
    places: Vec<u32>,
    /// The ranks of the counted rows.
    wavelet: Wavelet,
}

/// The counted rows of one frame.
struct Ranked<'a> {
    all: &'a Ranking,
    parts: Parts,
    len: usize,
}

impl Ranking {
    fn new(frames: Frames, in_order: &[u32], counted: BooleanBuffer) -> Self {
        let (mut ranks, mut places) = (vec![0; in_order.len()], Vec::new());
        for &place in in_order {
            ranks[place as usize] = places.len() as u32;
            places.extend(counted.value(place as usize).then_some(place));
        }
        let wavelet = Wavelet::new(gather::values(&ranks, &gather::set_rows(&counted)));
        Self { frames, counted_before: Counted::new(&counted), counted, ranks, places, wavelet }
    }

    /// Each of `places`, with its frame.
    fn frames(&self, layout: &Layout, places: Range<usize>) -> Result<impl Iterator<Item = (usize, Ranked<'_>)>> {
        let ranked = |parts: Parts| {
            let parts = parts.map(|part| self.counted_before.ones(part));
            Ranked { all: self, len: parts.iter().map(Range::len).sum(), parts }
        };
        Ok(places.clone().zip(self.frames.parts(layout, places)?.into_iter().map(ranked)))
    }

    /// For each rank, those of the rows that are equal to its row in the order.
    fn ties(&self, workers: &dyn Workers, layout: &Layout, order: &[SortKey]) -> Result<Vec<Range<u32>>> {
        let keys = order.iter().map(|key| layout.whole(workers, &key.expr)).collect::<Result<Vec<_>>>()?;
        let comparators = keys.iter().map(|key| comparator(key, key)).collect::<Result<Vec<_>, _>>()?;
        let are_equal = |&a: &u32, &b: &u32| comparators.iter().all(|compare| compare(a as usize, b as usize).is_eq());
        let mut ties = Vec::with_capacity(self.places.len());
        for equal in self.places.chunk_by(are_equal) {
            let (start, end) = (ties.len(), ties.len() + equal.len());
            ties.resize(end, start as u32..end as u32);
        }
        Ok(ties)
    }
}

impl Ranked<'_> {
    /// How many of its rows have a lesser rank.
    fn before(&self, rank: u32) -> usize {
        self.parts.iter().map(|part| self.all.wavelet.count_below(part.clone(), rank as usize)).sum()
    }

    /// The place of the row that so many others come before.
    fn nth(&self, others: i64) -> Option<usize> {
        let others = usize::try_from(others).ok().filter(|&others| others < self.len)?;
        Some(self.all.places[self.all.wavelet.nth(self.parts.clone(), others)] as usize)
    }

    /// The place of the row so many steps after the one at `place`, which need not count itself.
    fn shifted(&self, place: usize, steps: i64) -> Option<usize> {
        let (own, counts) = (self.before(self.all.ranks[place]) as i64, self.all.counted.value(place));
        match steps {
            0 if !counts => Some(place),
            _ => self.nth(own.checked_add(steps)? - i64::from(steps > 0 && !counts)),
        }
    }
}

pub(super) fn prepare(
    workers: &dyn Workers,
    layout: &Layout,
    (call, OrderedCall { function, order, skips_nulls }): (&WindowCall, &OrderedCall),
    data_type: &Type,
) -> Result<Prepared> {
    use WindowFunction::*;
    let takes_value = matches!(function, Lag | Lead | FirstValue | LastValue | NthValue);
    let values = takes_value.then(|| layout.whole(workers, &call.args[0].clone().cast(data_type)?)).transpose()?;
    let present = values.as_ref().filter(|_| *skips_nulls).and_then(|values| values.logical_nulls());
    let counted = present.map_or_else(|| BooleanBuffer::new_set(layout.rows()), |present| present.into_inner());
    let ranking = Ranking::new(Frames::new(workers, layout, &call.frame)?, &layout.places_in(workers, order)?, counted);
    match values {
        Some(values) => of_values(ranking, layout, function.clone(), values, &call.args, data_type),
        None if *function == Ntile => tiles(ranking, layout, &call.args[0]),
        None => {
            let ties = ranking.ties(workers, layout, order)?;
            Ok(ranks(ranking, function.clone(), ties))
        }
    }
}

fn of_values(
    ranking: Ranking,
    layout: &Layout,
    function: WindowFunction,
    values: ArrayRef,
    args: &[Expr],
    data_type: &Type,
) -> Result<Prepared> {
    let numbers = layout.reader(args.get(1).unwrap_or(&Expr::literal(1_i64)))?;
    let defaults = args.get(2).map(|default| layout.reader(&default.clone().cast(data_type)?)).transpose()?;
    Ok(Box::new(move |layout, places| {
        let numbers = numbers.read(layout, places.clone())?.to_array()?;
        let source = |((place, frame), number): ((usize, Ranked), Option<i64>)| match function {
            WindowFunction::Lag => frame.shifted(place, number?.checked_neg()?),
            WindowFunction::Lead => frame.shifted(place, number?),
            WindowFunction::LastValue => frame.nth(frame.len as i64 - 1),
            _ => frame.nth(number?.checked_sub(1)?),
        };
        let sources: Vec<_> = ranking.frames(layout, places.clone())?.zip(counts(&numbers)).map(source).collect();
        let found = values_at(&values, sources.iter().copied())?;
        let Some(defaults) = &defaults else { return Ok(found) };
        let is_outside =
            sources.iter().enumerate().map(|(row, source)| Some(source.is_none() && numbers.is_valid(row)));
        let defaults = defaults.read(layout, places)?.to_array()?;
        Ok(Column::Flat(zip(&is_outside.collect::<BooleanArray>(), &defaults, &found.to_array()?)?))
    }))
}

fn tiles(ranking: Ranking, layout: &Layout, buckets: &Expr) -> Result<Prepared> {
    let buckets = layout.reader(buckets)?;
    Ok(Box::new(move |layout, places| {
        let buckets = buckets.read(layout, places.clone())?.to_array()?;
        let tiles = ranking.frames(layout, places)?.zip(counts(&buckets)).map(|((place, frame), buckets)| {
            let row = frame.len.checked_sub(1).map(|last| frame.before(ranking.ranks[place]).min(last));
            row.zip(buckets).map(|(row, buckets)| tile(row, 0..frame.len, buckets)).transpose()
        });
        Ok(Column::Flat(Arc::new(tiles.collect::<Result<Int64Array>>()?)))
    }))
}

fn ranks(ranking: Ranking, function: WindowFunction, ties: Vec<Range<u32>>) -> Prepared {
    Box::new(move |layout, places| {
        let rows = ranking.frames(layout, places)?.map(|(place, frame)| (ranking.ranks[place], frame));
        let rows = rows.map(|(rank, frame)| (rank, &ties[rank as usize], frame));
        let share = |part: usize, whole: usize| if whole == 0 { 0.0 } else { part as f64 / whole as f64 };
        Ok(match function {
            WindowFunction::RowNumber => integers(rows.map(|(rank, _, frame)| frame.before(rank) as i64 + 1).collect()),
            WindowFunction::Rank => {
                integers(rows.map(|(_, ties, frame)| frame.before(ties.start) as i64 + 1).collect())
            }
            WindowFunction::PercentRank => doubles(
                rows.map(|(_, ties, frame)| share(frame.before(ties.start), frame.len.saturating_sub(1))).collect(),
            ),
            WindowFunction::CumeDist => {
                doubles(rows.map(|(_, ties, frame)| share(frame.before(ties.end), frame.len)).collect())
            }
            _ => return Err(Error::internal("this window function takes no order of its own")),
        })
    })
}
