//! Gives blocks that run across a grid's chunks, by way of disk.
//!
//! The grid is read once in its own blocks. Each is cut into the pieces that the wanted blocks have of it, and those wait
//! in a temporary file. A block is then put together from its pieces.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use hashbrown::HashMap;
use querna_expr::{Batch, Column};
use querna_source::Result;
use querna_source::grid::{Block, Charge, Grid, GridScan, GridShape, Host, Tile, TileReader};

use crate::context::Context;
use crate::spill::{SpillFile, Spilled};

/// About what it takes to remember where a piece is.
const PIECE_BYTES: u64 = 256;
/// Larger pieces would be no faster.
const AMPLE_PIECE_CELLS: u64 = 1 << 14;

pub(super) fn scan(context: &Context, grid: &Arc<dyn Grid>, wanted: &[Block]) -> Result<Option<Arc<dyn GridScan>>> {
    let room = context.room() / 2;
    let Some(shape) = with_large_pieces(grid.shape(), wanted, room / context.threads() as u64) else { return Ok(None) };
    let pieces_of = |block: &Block| {
        let sides = shape.dimensions.iter().zip(block.iter()).map(|(it, side)| it.sides(side).len() as u64);
        sides.fold(1, u64::saturating_mul)
    };
    let list_bytes = wanted.iter().map(pieces_of).fold(0, u64::saturating_add).saturating_mul(PIECE_BYTES);
    if list_bytes > room {
        return Ok(None);
    }
    let charge = context.charge(list_bytes as usize);

    let mut by_owner = HashMap::<Block, Vec<(usize, Block)>>::new();
    for (number, block) in wanted.iter().enumerate() {
        for piece in shape.blocks_within(block) {
            by_owner.entry(owner(&shape, &piece)).or_default().push((number, piece));
        }
    }
    let mut owners: Vec<_> = by_owner.into_iter().collect();
    shape.sort(&mut owners, |(block, _)| block);
    let blocks: Vec<Block> = owners.iter().map(|(block, _)| block.clone()).collect();
    let (input, file) = (grid.clone().scan(&blocks, context)?, SpillFile::new(context));
    let spilled = context.map(owners.into_iter().enumerate(), |(number, (_, pieces))| {
        let mut tiles = input.clone().open(number)?;
        let spill = |(block, cells): (usize, Block)| {
            querna_expr::stop::checkpoint();
            let Tile { mut arrays, marks } = tiles.read(&cells)?;
            let has_marks = marks.is_some();
            arrays.extend(marks.map(|marks| Column::Flat(Arc::new(BooleanArray::from(marks)))));
            let batch = file.write(&Batch::new(arrays, cells.cells() as usize))?;
            Ok((block, Piece { cells, batch, has_marks }))
        };
        pieces.into_iter().map(spill).collect::<Result<Vec<_>>>()
    })?;

    let mut blocks: Vec<_> = wanted.iter().map(|block| (block.clone(), Vec::new())).collect();
    spilled.into_iter().flatten().for_each(|(block, piece)| blocks[block].1.push(piece));
    Ok(Some(Arc::new(Staged { blocks, _charge: charge })))
}

/// The grid's own blocks, joined along the sides on which the wanted ones are longer for as long as they fit in `room`.
fn with_large_pieces(shape: &GridShape, wanted: &[Block], room: u64) -> Option<GridShape> {
    let longest = |at: usize| wanted.iter().map(|block| block.extent(at)).max().unwrap_or(1);
    let (mut shape, sides): (_, Vec<u64>) = (shape.clone(), (0..shape.dimensions.len()).map(longest).collect());
    let piece_cells = |shape: &GridShape| {
        shape.dimensions.iter().zip(&sides).map(|(it, &side)| side.min(it.longest_side())).product::<u64>()
    };
    for (at, &side) in sides.iter().enumerate() {
        while shape.dimensions[at].longest_side() < side && piece_cells(&shape) < AMPLE_PIECE_CELLS {
            let mut joined = shape.clone();
            joined.dimensions[at] = shape.dimensions[at].coarsened(2 * shape.dimensions[at].longest_side());
            if joined.working_bytes() > room {
                break;
            }
            shape = joined;
        }
    }
    (shape.working_bytes() <= room).then_some(shape)
}

/// The block between cuts in which a piece lies.
fn owner(shape: &GridShape, piece: &Block) -> Block {
    let sides = shape.dimensions.iter().zip(piece.iter()).map(|(dimension, side)| {
        let next = dimension.cuts.partition_point(|&cut| cut <= side.start);
        dimension.cuts[next - 1]..dimension.cuts[next]
    });
    sides.collect()
}

struct Piece {
    cells: Block,
    /// The tile's arrays, and then any marks.
    batch: Spilled,
    has_marks: bool,
}

struct Staged {
    blocks: Vec<(Block, Vec<Piece>)>,
    _charge: Charge,
}

impl GridScan for Staged {
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>> {
        let (cells, pieces) = &self.blocks[block];
        let read = |piece: &Piece| {
            let mut arrays = piece.batch.read()?.columns;
            let marks = arrays.pop_if(|_| piece.has_marks).map(|marks| marks.values().as_boolean().values().clone());
            Ok((piece.cells.clone(), Tile { arrays, marks }))
        };
        let pieces = pieces.iter().map(read).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(Whole([(cells.clone(), Tile::assemble(cells, &pieces)?)])))
    }
}

struct Whole([(Block, Tile); 1]);

impl TileReader for Whole {
    fn read(&mut self, cells: &Block) -> Result<Tile> {
        Tile::assemble(cells, &self.0)
    }
}
