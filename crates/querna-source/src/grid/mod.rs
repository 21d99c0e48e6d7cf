//! How rows that are the cells of a grid keep their shape.
//!
//! A [`Grid`] can give any box of its cells. Its consumer lists the [`Block`]s that it wants, in the order that suits it,
//! and threads then open those independently, as they do morsels. Since the grid knows the whole list, it decodes each
//! chunk once and frees it after its last block. An open block is read in [`Tile`]s, which are small enough for the cache.
//!
//! ```text
//! let blocks = grid.shape().blocks();                      // or any others
//! let scan = grid.clone().scan(&blocks, host)?;
//! host.run(blocks.len(), &|number| {
//!     let mut tiles = scan.clone().open(number)?;
//!     blocks[number].slabs(TILE_CELLS).try_for_each(|cells| consume(&cells, tiles.read(&cells)?))
//! })
//! ```
//!
//! A consumer that knows nothing of this gets plain [`rows`].

mod block;
mod cover;
mod rows;
mod shape;
mod shared;
mod tile;

use std::sync::Arc;
use std::task::{Poll, Waker};

pub use self::block::{Block, DimensionSet};
pub use self::cover::{Cover, Fill, StoredBlocks};
pub use self::rows::rows;
pub use self::shape::{BLOCK_CELLS, Dimension, GridColumn, GridShape, Variation};
pub use self::shared::SharedChunks;
pub use self::tile::{TILE_CELLS, Tile, TileColumns};
use crate::{Result, Serial, Workers};

/// Rows that are the cells of a box with at least one dimension and one cell.
pub trait Grid: Send + Sync {
    /// Its dimensions and columns.
    fn shape(&self) -> &GridShape;

    /// If much of it is fill: blocks, which may overlap, outside which the arrays and the marks depend on nothing but the
    /// indices along [`Variation::in_fill`]. This may list a store.
    fn stored(&self) -> Result<Option<Vec<Block>>> {
        Ok(None)
    }

    /// Prepares to give these blocks, none of them empty. They may overlap, and need not follow the grid's own cuts.
    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> Result<Arc<dyn GridScan>>;

    /// Figures for `EXPLAIN ANALYZE`, over all its scans.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// What the user should know about it.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The blocks that a consumer has asked for.
pub trait GridScan: Send + Sync {
    /// Whether a block can be opened without waiting for a server, as for [`Morsels::poll`](crate::Morsels::poll).
    fn poll(&self, _block: usize, _waker: &Waker) -> Poll<()> {
        Poll::Ready(())
    }

    /// Loads or computes what the block with this number needs. Each is opened at most once, and roughly in order.
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>>;
}

/// An open block.
pub trait TileReader: Send {
    /// Any box of cells within the block, in any order and as often as wanted.
    fn read(&mut self, cells: &Block) -> Result<Tile>;
}

/// The engine's threads and memory, as a grid's scan borrows them.
pub trait Host: Workers {
    /// Charges the memory limit, as far as it has room, until the result is dropped.
    fn charge(&self, bytes: usize) -> Charge;

    /// How many bytes a scan and its consumer may plan to hold.
    fn room(&self) -> u64 {
        u64::MAX
    }

    /// A scan of blocks that run across a grid's chunks so far that those do not fit in memory. The cells go through
    /// disk, once. `None` if that cannot be done.
    fn scan_through_disk(&self, _grid: &Arc<dyn Grid>, _blocks: &[Block]) -> Result<Option<Arc<dyn GridScan>>> {
        Ok(None)
    }
}

/// Memory that is accounted for while this lives.
pub type Charge = Box<dyn Send + Sync>;

impl Host for Serial {
    fn charge(&self, _bytes: usize) -> Charge {
        Box::new(())
    }
}
