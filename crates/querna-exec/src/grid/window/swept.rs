//! Computes the pieces of a window along the first dimension, each from its own cells and those that its frames reach.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::compute::kernels::zip::zip;
use querna_expr::{Batch, Column};
use querna_source::Result;
use querna_source::grid::{Block, Grid, GridShape, Host, Tile};

use super::sweep::Sweep;
use crate::aggregate::Calls;
use crate::grid::cached::{ComputePiece, Held, Pieces};
use crate::grid::keys::MISSING;
use crate::grid::lookup::{Along, Gather, Lookup, null_unless, nulls_like};

/// One call of a window, which reads cells.
pub(super) struct SweptCall {
    /// For each index, those that its result depends on.
    pub frames: Vec<Range<u32>>,
    /// The input's arrays that are its arguments.
    pub arguments: Range<usize>,
    pub method: Method,
}

pub(super) enum Method {
    /// The first argument at another index. Where there is none, the second if it is given.
    Shift(Lookup),
    Aggregate(Calls, Sweep),
}

impl Method {
    /// For frames of one index or none, in a grid of `rank` dimensions.
    pub fn shift(frames: &[Range<u32>], rank: usize) -> Self {
        let sources = frames.iter().map(|frame| frame.clone().next().unwrap_or(MISSING)).collect();
        Self::Shift(Lookup([Along::Listed(0, sources)].into_iter().chain((1..rank).map(Along::Same)).collect()))
    }
}

/// How many indices the frames reach before and after their own, at most.
#[derive(Clone, Copy, Default)]
pub(super) struct Halo {
    pub before: u64,
    pub after: u64,
}

impl Halo {
    pub fn of(calls: &[SweptCall]) -> Self {
        let frames = calls.iter().flat_map(|call| (0_u32..).zip(&call.frames)).filter(|(_, frame)| !frame.is_empty());
        frames.fold(Self::default(), |halo, (index, frame)| Self {
            before: halo.before.max(index.saturating_sub(frame.start).into()),
            after: halo.after.max(frame.end.saturating_sub(index + 1).into()),
        })
    }
}

pub(super) struct Swept {
    pub input: Arc<dyn Grid>,
    /// How many of the input's first arrays are passed on. The results of the calls follow them.
    pub kept: usize,
    pub calls: Vec<SweptCall>,
    pub halo: Halo,
    /// The indices at which fill gives other results than elsewhere, since a frame is cut short.
    pub edges: Vec<Range<u64>>,
    pub shape: GridShape,
}

impl Pieces for Swept {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn stored(&self) -> Result<Option<Vec<Block>>> {
        let Some(stored) = self.input.stored()? else { return Ok(None) };
        let whole = self.shape.whole();
        let reached = stored.iter().map(|block| {
            let (start, end) = (block[0].start.saturating_sub(self.halo.after), block[0].end + self.halo.before);
            block.with_side(0, start..end.min(whole[0].end))
        });
        Ok(Some(reached.chain(self.edges.iter().map(|edge| whole.with_side(0, edge.clone()))).collect()))
    }

    fn scan(self: Arc<Self>, pieces: &[Block], host: &dyn Host) -> Result<ComputePiece> {
        let (pieces, hulls): (Vec<_>, Vec<_>) = pieces.iter().map(|piece| (piece.clone(), self.hull(piece))).unzip();
        let input = self.input.clone().scan(&hulls, host)?;
        Ok(Box::new(move |number| {
            let (piece, hull) = (&pieces[number], &hulls[number]);
            self.compute(piece, hull, input.clone().open(number)?.read(hull)?)
        }))
    }
}

impl Swept {
    /// A piece with the cells that its frames reach.
    fn hull(&self, piece: &Block) -> Block {
        let frames = self.calls.iter().flat_map(|call| call.frames_of(piece)).filter(|frame| !frame.is_empty());
        let side =
            frames.fold(piece[0].clone(), |side, it| side.start.min(it.start.into())..side.end.max(it.end.into()));
        piece.with_side(0, side)
    }

    /// `tile` has the cells of `hull`.
    fn compute(&self, piece: &Block, hull: &Block, tile: Tile) -> Result<Tile> {
        let (cells, lanes) = (piece.cells() as usize, piece.strides()[0]);
        let skipped = (piece[0].start - hull[0].start) as usize * lanes;
        let own = |array: &Column| array.slice(skipped, cells);
        let mut arrays: Vec<Column> = tile.arrays[..self.kept].iter().map(own).collect();
        for call in &self.calls {
            let arguments = &tile.arrays[call.arguments.clone()];
            match &call.method {
                Method::Shift(lookup) => {
                    let values = Tile { arrays: vec![arguments[0].clone()], marks: None };
                    let shifted =
                        Gather::new(lookup.clone()).read(&mut Held::new(vec![(hull.clone(), values)])?, piece)?;
                    arrays.push(match (shifted, arguments.get(1).map(own)) {
                        (None, default) => default.unwrap_or_else(|| nulls_like(&arguments[0], cells)),
                        (Some(Tile { arrays, marks: Some(found) }), Some(default)) => {
                            let found = BooleanArray::new(found, None);
                            Column::Flat(zip(&found, &arrays[0].to_array()?, &default.to_array()?)?)
                        }
                        (Some(Tile { arrays, marks }), _) => null_unless(&arrays[0], marks.as_ref())?,
                    });
                }
                Method::Aggregate(calls, sweep) => {
                    // A lane that has no rows must not make a sum overflow.
                    let inputs = arguments.iter().map(|array| null_unless(array, tile.marks.as_ref()));
                    let inputs = Batch::new(inputs.collect::<Result<_>>()?, hull.cells() as usize);
                    arrays.extend(sweep(calls, &inputs, hull[0].start as u32, lanes, call.frames_of(piece))?);
                }
            }
        }
        Ok(Tile { arrays, marks: tile.marks.map(|marks| marks.slice(skipped, cells)) })
    }
}

impl SweptCall {
    fn frames_of(&self, piece: &Block) -> &[Range<u32>] {
        &self.frames[piece[0].start as usize..piece[0].end as usize]
    }
}
