//! Keeps the pieces of a computed grid for as long as blocks need them, just as a scan keeps chunks.
//!
//! So each piece is computed once, however its consumer cuts the grid, and however often it reads a cell.

use std::sync::Arc;

use hashbrown::HashMap;
use querna_expr::Column;
use querna_source::Result;
use querna_source::grid::{Block, Charge, Grid, GridScan, GridShape, Host, SharedChunks, Tile, TileReader};

/// A grid that is best computed in whole blocks between its own cuts.
pub(super) trait Pieces: Send + Sync + 'static {
    fn shape(&self) -> &GridShape;

    /// As [`Grid::stored`].
    fn stored(&self) -> Result<Option<Vec<Block>>>;

    /// Prepares to compute these boxes, each of which lies within a block of its own.
    fn scan(self: Arc<Self>, pieces: &[Block], host: &dyn Host) -> Result<ComputePiece>;
}

/// Gives all cells of the piece with this number.
pub(super) type ComputePiece = Box<dyn Fn(usize) -> Result<Tile> + Send + Sync>;

pub(super) struct Cached<P> {
    pub pieces: Arc<P>,
    /// What a cell of a computed piece takes.
    pub cell_bytes: u64,
}

impl<P: Pieces> Grid for Cached<P> {
    fn shape(&self) -> &GridShape {
        self.pieces.shape()
    }

    fn stored(&self) -> Result<Option<Vec<Block>>> {
        self.pieces.stored()
    }

    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> Result<Arc<dyn GridScan>> {
        let shape = self.shape();
        // Of each piece, only the box that blocks touch is computed.
        let (mut numbers, mut pieces) = (HashMap::new(), Vec::<Block>::new());
        let mut number = |part: Block| {
            let cut_before = |at: usize| shape.dimensions[at].cuts.partition_point(|&cut| cut <= part[at].start);
            let position: Vec<usize> = (0..part.len()).map(cut_before).collect();
            let number = *numbers.entry(position).or_insert(pieces.len());
            match pieces.get_mut(number) {
                Some(piece) => *piece = piece.hull(&part),
                None => pieces.push(part),
            }
            number
        };
        let needs_of = |block: &Block| shape.blocks_within(block).into_iter().map(&mut number).collect();
        let needs: Vec<Vec<usize>> = blocks.iter().map(needs_of).collect();
        let bytes = |&number: &usize| (pieces[number].cells() * self.cell_bytes) as usize;
        let shared = SharedChunks::new(needs.into_iter(), bytes, host.threads());
        let compute = self.pieces.clone().scan(&pieces, host)?;
        Ok(Arc::new(Scan { _charge: host.charge(shared.peak_bytes()), pieces, compute, shared }))
    }
}

struct Scan {
    /// In the order of their first use.
    pieces: Vec<Block>,
    compute: ComputePiece,
    shared: SharedChunks<usize, Tile>,
    _charge: Charge,
}

impl GridScan for Scan {
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>> {
        let tiles = self.shared.take(block, |piece| (self.compute)(piece))?.into_iter();
        Ok(Box::new(Held::new(tiles.map(|(piece, tile)| (self.pieces[piece].clone(), tile)).collect())?))
    }
}

/// Boxes of cells in memory.
pub(super) struct Held(Vec<(Block, Tile)>);

impl Held {
    pub fn new(mut parts: Vec<(Block, Tile)>) -> Result<Self> {
        // Each read of a part of a dictionary would expand all of it.
        for array in parts.iter_mut().flat_map(|(_, tile)| &mut tile.arrays) {
            if matches!(array, Column::Dictionary { .. }) {
                *array = Column::Flat(array.to_array()?);
            }
        }
        Ok(Self(parts))
    }
}

impl TileReader for Held {
    fn read(&mut self, cells: &Block) -> Result<Tile> {
        Tile::assemble(cells, &self.0)
    }
}
