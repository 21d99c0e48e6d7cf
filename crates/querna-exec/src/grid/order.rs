//! `ORDER BY` coordinates: the dimensions and their indices are put in that order, and the grid is read slab by slab.

use querna_expr::SortKey;
use querna_source::grid::{Block, GridShape};

use super::keys::{IndexKey, IndexOrder};
use super::reindex::{Arrangement, reindex};
use super::tiled::{Limits, MOST_BLOCKS, Tiled};

/// A grid whose cells in C order are sorted by `keys`, and blocks that have them in that order.
pub(super) fn order_by(input: Tiled, keys: &[SortKey], limits: &Limits) -> Option<(Tiled, Vec<Block>)> {
    // After a filter on values there may be far fewer rows to sort than cells to go through.
    if input.shape().marks.is_some() {
        return None;
    }
    let index_key = |key: &SortKey| {
        let coordinate = input.coordinate(&key.expr)?;
        let SortKey { descending, nulls_first, .. } = *key;
        Some((coordinate.dimension, IndexKey { values: coordinate.values, descending, nulls_first }))
    };
    let keys: Vec<(usize, IndexKey)> = keys.iter().map(index_key).collect::<Option<_>>()?;

    let (mut arrangement, mut has_ties) = (Arrangement::new(), false);
    for own in keys.chunk_by(|a, b| a.0 == b.0) {
        // Tied indices would have to be interleaved by the later keys.
        if has_ties {
            return None;
        }
        let dimension = own[0].0;
        if arrangement.iter().all(|(placed, _)| *placed != dimension) {
            let order = IndexOrder::new(own.iter().map(|(_, key)| key.clone()))?;
            let sorted = order.sorted();
            has_ties = order.peers(&sorted).any(|equal| equal.len() > 1);
            arrangement.push((dimension, Some(sorted)));
        }
    }
    for dimension in 0..input.shape().dimensions.len() {
        if arrangement.iter().all(|(placed, _)| *placed != dimension) {
            arrangement.push((dimension, None));
        }
    }
    let sorted = reindex(input, arrangement)?;
    let whole = sorted.shape().whole();
    let fits = whole.cells() / limits.piece_cells <= MOST_BLOCKS && slab_bytes(sorted.shape()) <= limits.memory;
    fits.then(|| (sorted, whole.slabs(limits.piece_cells).collect()))
}

/// About what a scan in C order holds: all chunks that some indices of the first long dimension need.
fn slab_bytes(shape: &GridShape) -> u64 {
    let mut dimensions = shape.dimensions.iter().skip_while(|dimension| dimension.length() == 1);
    let depth = dimensions.next().map_or(1, |first| first.reach.min(first.length()));
    let cells = dimensions.fold(depth, |cells, dimension| cells.saturating_mul(dimension.length()));
    cells.saturating_mul(shape.cell_bytes).saturating_add(shape.fixed_bytes)
}
