//! The pass over a grid that learns what must be known before its first chunk is written.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter;
use parking_lot::Mutex;
use querna_expr::stop::checkpoint;
use querna_source::Result;
use querna_source::grid::{Block, TILE_CELLS, TileColumns};

use super::{MOST_BLOCKS, Tiled};
use crate::write::layer::Findings;

/// The cells of a grid with marks that are rows.
pub(super) struct Marked {
    pub rows: u64,
    /// For each index along each dimension, whether some row has it.
    pub used: Vec<Vec<bool>>,
}

impl Tiled<'_> {
    /// Reads nothing unless a column needs it or the grid has marks. `None` if there is too much to list or to hold, or
    /// if an array differs along a dimension that it lacks.
    pub(super) fn survey(&self, findings: &mut [Findings]) -> Result<Option<Marked>> {
        let (export, has_marks) = (self.export, self.shape.marks.is_some());
        let mut columns = export.variables.clone();
        columns.retain(|&column| export.encodings[column].needs_survey(export.medium));
        let Some(blocks) = self.blocks_with(&columns) else { return Ok(None) };
        let Some(repeats) = self.repeats()? else { return Ok(None) };
        let have_differed = AtomicBool::new(false);
        let unused = |length: u64| vec![false; if has_marks { length as usize } else { 0 }];
        let marked = Marked { rows: 0, used: self.shape.dimensions.iter().map(|it| unused(it.length())).collect() };
        if blocks.is_empty() {
            return Ok(Some(marked));
        }

        let (scan, found) = (self.grid.clone().scan(&blocks, self.host)?, Mutex::new((marked, findings)));
        self.host.run(blocks.len(), &|number| {
            if have_differed.load(Relaxed) {
                return Ok(());
            }
            let (block, mut tiles) = (&blocks[number], scan.clone().open(number)?);
            let mut batches = TileColumns::new(self.shape, columns.iter().copied());
            let mut surveys: Vec<_> = columns.iter().map(|&column| export.encodings[column].surveys()).collect();
            for cells in block.slabs(TILE_CELLS) {
                checkpoint();
                let tile = tiles.read(&cells)?;
                for ((values, &column), surveys) in
                    batches.batch(&cells, &tile).columns.iter().zip(&columns).zip(&mut surveys)
                {
                    let values = match &tile.marks {
                        Some(marks) => filter(&values.to_array()?, &BooleanArray::from(marks.clone()))?,
                        None => values.to_array()?,
                    };
                    export.encodings[column].survey(surveys, &values);
                }
                have_differed.fetch_or(!repeats.hold_in(self.shape, &cells, &tile)?, Relaxed);
                if has_marks {
                    found.lock().0.add(&cells, tile.marks.as_ref());
                }
            }
            let findings = &mut *found.lock().1;
            for (&column, own) in columns.iter().zip(&surveys) {
                findings[column].surveys.iter_mut().zip(own).for_each(|(all, own)| all.merge(own));
            }
            Ok(())
        })?;
        Ok(Some(found.into_inner().0).filter(|_| !have_differed.into_inner()))
    }

    /// Blocks that have every value of these columns but the fill, and every mark once.
    fn blocks_with(&self, columns: &[usize]) -> Option<Vec<Block>> {
        let (sparse, dense): (Vec<usize>, Vec<usize>) = columns.iter().partition(|&&column| self.is_sparse(column));
        let (whole, mut regions): (_, Vec<Block>) = (self.shape.whole(), Vec::new());
        let all = (self.shape.marks.is_some() || !self.doubtful.is_empty()).then(|| whole.clone());
        for region in dense.iter().map(|&column| self.cells_of(column)).chain(all) {
            if !regions.iter().any(|known| known.contains(&region)) {
                regions.retain(|known| !region.contains(known));
                regions.push(region);
            }
        }
        let stored = self.sparse.iter().filter(|_| !sparse.is_empty() && !regions.contains(&whole));
        let mut blocks: Vec<Block> = stored.flat_map(|(blocks, _)| blocks.clone()).collect();
        for region in &regions {
            let counts = self.shape.dimensions.iter().zip(region.iter()).map(|(it, side)| it.sides(side).len() as u64);
            if counts.fold(1, u64::saturating_mul) > MOST_BLOCKS {
                return None;
            }
            blocks.extend(self.shape.blocks_within(region));
        }
        Some(blocks)
    }
}

impl Marked {
    fn add(&mut self, cells: &Block, marks: Option<&BooleanBuffer>) {
        self.rows += marks.map_or(cells.cells(), |marks| marks.count_set_bits() as u64);
        for ((used, side), stride) in self.used.iter_mut().zip(cells.iter()).zip(cells.strides()) {
            let used = &mut used[side.start as usize..side.end as usize];
            match marks {
                _ if !used.contains(&false) => {}
                None => used.fill(true),
                Some(marks) => {
                    let extent = used.len();
                    marks.set_indices().for_each(|cell| used[cell / stride % extent] = true);
                }
            }
        }
    }
}
