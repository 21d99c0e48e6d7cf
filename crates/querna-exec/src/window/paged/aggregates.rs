//! Chooses how an aggregate runs over the frames of a partition on disk.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, UInt32Array};
use arrow::compute::SortOptions;
use querna_expr::aggregates::{Pick, State};
use querna_expr::{Aggregate, Batch, Column, Evaluator, Expr, Op, SortKey, Symbol, Type};
use querna_plan::{Frame, FrameBound, FrameUnit};
use querna_source::Result;

use super::Pages;
use super::merged::Merged;
use crate::aggregate::Calls;
use crate::order::ordered_bytes;
use crate::window::frames::Frames;
use crate::window::layout::Layout;
use crate::window::{Prepared, aggregates};

pub(super) enum Method {
    /// Every frame is the whole partition, so a group-by gives the one result.
    Whole,
    Merge(Calls),
    /// The result is one row's value, which is found as the least of some keys.
    Pick(Picked),
    /// Reads the rows that a page's frames cover, and goes on as in memory.
    Surroundings,
}

pub(super) struct Picked {
    value: Expr,
    order: Vec<SortKey>,
    pick: Pick,
}

impl Method {
    /// None if the call needs about all of the partition in memory.
    pub(super) fn of(
        call: &Aggregate,
        Frame { unit, start, end, exclusion }: &Frame,
        is_ordered: bool,
    ) -> Result<Option<Self>> {
        let is_edge = |bound: &FrameBound| match bound {
            FrameBound::Unbounded => true,
            FrameBound::Current => *unit == FrameUnit::Range && !is_ordered,
            FrameBound::At(_) => false,
        };
        let calls = Calls::of_frames(call)?;
        Ok(Some(match call.state()? {
            _ if exclusion.is_some() => return Ok(None),
            _ if is_edge(start) && is_edge(end) => Self::Whole,
            // A row that comes again cannot be the first.
            State::OneRow { value, order, pick } if pick != Pick::Last || !call.drops_repeats() => {
                Self::Pick(Picked { value, order, pick })
            }
            _ if calls.can_merge() => Self::Merge(calls),
            _ if is_edge(start) || is_edge(end) => return Ok(None),
            _ => Self::Surroundings,
        }))
    }

    pub(super) fn prepare(
        self,
        pages: &Arc<Pages>,
        layout: &Layout,
        call: &Aggregate,
        frame: &Frame,
    ) -> Result<Prepared> {
        let frames = || Frames::new(&pages.context, layout, frame);
        match self {
            Self::Whole => whole(pages, call),
            Self::Merge(calls) => {
                let (inputs, table) = (Evaluator::new(calls.inputs(), &pages.columns)?, pages.table.clone());
                let inputs = move |places: Range<usize>| {
                    Ok(Batch::new(inputs.clone().evaluate(&table.read(places.clone())?)?, places.len()))
                };
                let (merged, frames) = (Merged::new(pages.clone(), calls, Box::new(inputs))?, frames()?);
                Ok(Box::new(move |layout, places| merged.of(&frames.of(layout, places)?)))
            }
            Self::Pick(picked) => pick(pages, layout, call, picked, frames()?),
            Self::Surroundings => Ok(surroundings(pages.clone(), call.clone(), frame.clone(), frames()?)),
        }
    }
}

fn whole(pages: &Pages, call: &Aggregate) -> Result<Prepared> {
    let result = (Symbol::new("", call.data_type.clone()), call.clone());
    let plan = pages.table.scan_plan().0.aggregate(Vec::new(), vec![result]);
    let value = pages.context.value_of(&plan)?;
    Ok(Box::new(move |_, places| Ok(Column::Constant { value: value.clone(), rows: places.len() })))
}

fn surroundings(pages: Arc<Pages>, call: Aggregate, frame: Frame, frames: Frames) -> Prepared {
    Box::new(move |layout, places| {
        let frames = frames.of(layout, places.clone())?.into_iter().filter(|frame| !frame.is_empty());
        let reach = frames.fold(places.clone(), |a, b| a.start.min(b.start)..a.end.max(b.end));
        let near = pages.layout(reach.clone(), frame.unit == FrameUnit::Range)?;
        let prepared = aggregates::prepare(&pages.context, &near, &call, &frame)?;
        prepared(&near, places.start - reach.start..places.end - reach.start)
    })
}

/// Gives each row that counts a key that ends in its place, and finds each frame's least or greatest.
fn pick(pages: &Arc<Pages>, layout: &Layout, call: &Aggregate, picked: Picked, frames: Frames) -> Result<Prepared> {
    let (mut exprs, mut options): (Vec<_>, Vec<_>) =
        picked.order.iter().map(|key| (key.expr.clone(), key.options())).unzip();
    options.push(SortOptions::default());
    let is_present = |arg: &Expr| Expr::boolean(Op::Not, vec![Expr::boolean(Op::IsNull, vec![arg.clone()])]);
    exprs.push(Expr::all(call.required().map(is_present).chain(call.filter.clone())));

    let (evaluator, table) = (Evaluator::new(&exprs, &pages.columns)?, pages.table.clone());
    let keys = move |places: Range<usize>| {
        let columns = evaluator.clone().evaluate(&table.read(places.clone())?)?;
        let mut arrays = columns.iter().map(Column::to_array).collect::<Result<Vec<_>, _>>()?;
        let numbers: ArrayRef = Arc::new(UInt32Array::from_iter_values(places.start as u32..places.end as u32));
        let counts = std::mem::replace(&mut arrays[options.len() - 1], numbers);
        let rows = ordered_bytes(&arrays, &options)?;
        let keys = rows.iter().zip(counts.as_boolean()).zip(places.clone()).map(|((row, counts), place)| {
            (counts == Some(true)).then(|| [row.as_ref(), &(place as u32).to_le_bytes()].concat())
        });
        Ok(Batch::new(vec![Column::Flat(Arc::new(keys.collect::<BinaryViewArray>()))], places.len()))
    };
    let merged = Merged::new(pages.clone(), aggregates::extreme_key(Type::Blob, picked.pick)?, Box::new(keys))?;
    let values = layout.values(&pages.context, &picked.value)?;
    Ok(Box::new(move |layout, places| {
        let keys = merged.of(&frames.of(layout, places)?)?.to_array()?;
        let place = |key: Option<&[u8]>| Some(u32::from_le_bytes(*key?.last_chunk()?));
        Ok(Column::Flat(values.at(&keys.as_binary_view().iter().map(place).collect())?))
    }))
}
