//! Computes the pieces of a reduction, with the states that any group-by uses.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;
use querna_expr::types::storage;
use querna_expr::{Batch, gather};
use querna_source::grid::{
    BLOCK_CELLS, Block, Charge, Dimension, DimensionSet, Fill, Grid, GridColumn, GridScan, GridShape, Host,
    StoredBlocks, Tile, TileColumns, TileReader,
};
use querna_source::{Error, Result};

use super::groups::{of_cells, one_each};
use crate::aggregate::{Calls, States};
use crate::grid::cached::{ComputePiece, Pieces};
use crate::grid::keys::Grouping;
use crate::grid::lookup::{Along, Gather, Lookup, outer};

/// A dimension of the input that has keys, and so one of the result.
pub(super) struct KeyedDimension {
    pub source: usize,
    pub grouping: Grouping,
    /// Whether the indices of each group follow each other. Otherwise the dimension is never cut.
    pub is_contiguous: bool,
}

impl KeyedDimension {
    pub fn new(source: usize, grouping: Grouping) -> Self {
        Self { source, is_contiguous: grouping.groups.is_sorted(), grouping }
    }

    /// The input's index at a cut of the result.
    pub fn first_index(&self, cut: u64) -> u64 {
        let Grouping { groups, firsts, .. } = &self.grouping;
        firsts.get(cut as usize).map_or(groups.len() as u64, |&first| first.into())
    }

    /// The result's dimension, cut before each group that a block of the input starts in.
    pub fn dimension(&self, source: &Dimension) -> Dimension {
        let length = self.grouping.firsts.len() as u64;
        if !self.is_contiguous {
            return Dimension::chunked([0, length]);
        }
        let group_at = |&cut: &u64| self.grouping.groups.get(cut as usize).map_or(length, |&group| group.into());
        let mut cuts: Vec<u64> = source.cuts.iter().map(group_at).collect();
        cuts.dedup();
        let is_seam = |cut: &u64| source.seams.binary_search(&self.first_index(*cut)).is_ok();
        let seams = cuts.iter().copied().filter(is_seam).collect();
        let chunked = Dimension::chunked(cuts);
        Dimension { seams, reach: chunked.reach * source.reach.div_ceil(source.longest_side()), ..chunked }
    }
}

pub(super) struct Reduction {
    /// Its columns are the inputs of `calls`.
    pub input: Arc<dyn Grid>,
    pub keyed: Vec<KeyedDimension>,
    /// If the input has marks, the last counts the rows.
    pub calls: Calls,
    pub takes_weights: bool,
    /// Whether all threads compute the pieces together, at the start of a scan.
    pub is_shared: bool,
    pub tile_cells: u64,
    pub shape: GridShape,
}

/// Some of the input's cells, which all go to one piece.
struct Task {
    piece: usize,
    cells: Block,
    /// If they are fill: how many cells each stands for.
    weight: Option<u64>,
}

impl Pieces for Reduction {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn stored(&self) -> Result<Option<Vec<Block>>> {
        Ok(None)
    }

    fn scan(self: Arc<Self>, wanted: &[Block], host: &dyn Host) -> Result<ComputePiece> {
        // Keys alone need no cell to be read.
        let is_key = |column: &GridColumn| matches!(column, GridColumn::Coordinate { .. });
        if self.shape.columns.iter().all(is_key) && self.shape.marks.is_none() {
            return Ok(Box::new(|_| Ok(Tile::default())));
        }
        let pieces: Vec<Block> = wanted.iter().map(|block| self.widened(block)).collect();
        let mut tasks = self.tasks(&pieces, host)?;
        if self.is_shared {
            self.input.shape().sort(&mut tasks, |task| &task.cells);
        }
        let to_read = |task: &Task| match task.weight {
            Some(_) => task.cells.collapsed(self.varying()),
            None => task.cells.clone(),
        };
        let input = self.input.clone().scan(&tasks.iter().map(to_read).collect::<Vec<_>>(), host)?;
        let (is_shared, cell_bytes) = (self.is_shared, self.shape.cell_bytes);
        let work = Work { reduction: self, input, pieces: pieces.clone(), tasks };

        let compute: ComputePiece = if is_shared {
            let _charge = host.charge((pieces.iter().map(Block::cells).sum::<u64>() * cell_bytes) as usize);
            let results = Results { tiles: work.all_pieces(host)?, _charge };
            Box::new(move |piece| Ok(results.get(piece)))
        } else {
            Box::new(move |piece| work.one_piece(piece))
        };
        let wanted = wanted.to_vec();
        Ok(Box::new(move |piece| Tile::assemble(&wanted[piece], &[(pieces[piece].clone(), compute(piece)?)])))
    }
}

impl Reduction {
    /// With all groups along the dimensions that cannot be cut.
    fn widened(&self, block: &Block) -> Block {
        let sides = self.keyed.iter().zip(block.iter()).zip(&self.shape.dimensions);
        sides
            .map(|((it, side), dimension)| if it.is_contiguous { side.clone() } else { 0..dimension.length() })
            .collect()
    }

    /// The dimensions along which the calls' inputs differ in the fill.
    fn varying(&self) -> DimensionSet {
        self.input.shape().varying_in_fill(0..self.calls.inputs().len())
    }

    /// In the order of the pieces.
    fn tasks(&self, pieces: &[Block], host: &dyn Host) -> Result<Vec<Task>> {
        // Stored blocks and fill come in no order.
        let stored = match self.calls.depends_on_order() {
            true => StoredBlocks::all(),
            false => StoredBlocks::of(&self.input, host)?,
        };
        let (source, mut tasks) = (self.input.shape(), Vec::new());
        let used = match self.takes_weights {
            true => self.varying() | self.keyed.iter().map(|it| it.source).collect(),
            false => (0..source.dimensions.len()).collect(),
        };
        for (piece, groups) in pieces.iter().enumerate() {
            let mut cells = source.whole();
            for (keyed, side) in self.keyed.iter().zip(groups.iter()) {
                cells[keyed.source] = keyed.first_index(side.start)..keyed.first_index(side.end);
            }
            let cover = stored.cover(source, &cells, used);
            tasks.extend(cover.blocks.into_iter().map(|cells| Task { piece, cells, weight: None }));
            for Fill { cells, weight } in cover.fill {
                let weight = self.takes_weights.then_some(weight);
                tasks.extend(cells.slabs(BLOCK_CELLS).map(|cells| Task { piece, cells, weight }));
            }
        }
        Ok(tasks)
    }

    /// For each dimension of `cells` and each index along it, what that adds to the number of a group in `piece`.
    fn offsets(&self, piece: &Block, cells: &Block) -> Vec<Vec<u32>> {
        let mut offsets: Vec<Vec<u32>> = (0..cells.len()).map(|at| vec![0; cells.extent(at) as usize]).collect();
        for ((keyed, side), stride) in self.keyed.iter().zip(piece.iter()).zip(piece.strides()) {
            let groups = &keyed.grouping.groups[cells[keyed.source].start as usize..];
            for (offset, group) in offsets[keyed.source].iter_mut().zip(groups) {
                *offset = (group - side.start as u32) * stride as u32;
            }
        }
        offsets
    }
}

/// Pieces that were computed at the start.
struct Results {
    tiles: Vec<Tile>,
    _charge: Charge,
}

impl Results {
    fn get(&self, piece: usize) -> Tile {
        self.tiles[piece].clone()
    }
}

struct Work {
    reduction: Arc<Reduction>,
    /// A block for each task.
    input: Arc<dyn GridScan>,
    pieces: Vec<Block>,
    tasks: Vec<Task>,
}

impl Work {
    fn one_piece(&self, piece: usize) -> Result<Tile> {
        let mut states = self.reduction.calls.start()?;
        let first_of = |piece: usize| self.tasks.partition_point(|task| task.piece < piece);
        (first_of(piece)..first_of(piece + 1)).try_for_each(|task| self.add(&mut states, task))?;
        self.finish(piece, vec![states])
    }

    /// A task borrows states of its piece that no other is using. The last task of a piece merges them.
    fn all_pieces(&self, host: &dyn Host) -> Result<Vec<Tile>> {
        #[derive(Default)]
        struct Progress {
            spare: Vec<States>,
            tasks_left: usize,
        }
        let mut progress: Vec<Mutex<Progress>> = self.pieces.iter().map(|_| Mutex::default()).collect();
        self.tasks.iter().for_each(|task| progress[task.piece].get_mut().tasks_left += 1);
        let results: Vec<OnceLock<Tile>> = self.pieces.iter().map(|_| OnceLock::new()).collect();
        host.run(self.tasks.len(), &|task| {
            let piece = self.tasks[task].piece;
            let spare = progress[piece].lock().spare.pop();
            let mut states = spare.map_or_else(|| self.reduction.calls.start(), Ok)?;
            self.add(&mut states, task)?;

            let mut progress = progress[piece].lock();
            progress.spare.push(states);
            progress.tasks_left -= 1;
            if progress.tasks_left == 0 {
                let tile = self.finish(piece, std::mem::take(&mut progress.spare))?;
                results[piece].get_or_init(|| tile);
            }
            Ok(())
        })?;
        let result = |(piece, tile): (usize, OnceLock<Tile>)| {
            tile.into_inner().map_or_else(|| self.finish(piece, Vec::new()), Ok)
        };
        results.into_iter().enumerate().map(result).collect()
    }

    fn add(&self, states: &mut States, number: usize) -> Result<()> {
        let (reduction, task) = (&*self.reduction, &self.tasks[number]);
        let mut adder = Adder {
            reduction,
            piece: &self.pieces[task.piece],
            reader: self.input.clone().open(number)?,
            columns: TileColumns::for_arithmetic(reduction.input.shape(), 0..reduction.calls.inputs().len()),
            states,
        };
        match task.weight {
            None => task.cells.slabs(reduction.tile_cells).try_for_each(|cells| adder.add_tile(&cells)),
            Some(weight) => adder.add_fill(&task.cells, weight),
        }
    }

    fn finish(&self, piece: usize, mut parts: Vec<States>) -> Result<Tile> {
        let (calls, groups) = (&self.reduction.calls, self.pieces[piece].cells() as usize);
        let mut states = parts.pop().map_or_else(|| calls.start(), Ok)?;
        for mut part in parts {
            states.merge(&one_each(0, groups), groups, &part.take(groups)?)?;
        }
        let mut tile = Tile { arrays: calls.finish(states, groups)?, marks: None };
        if let Some(counts) = tile.arrays.pop_if(|_| self.reduction.shape.marks.is_some()) {
            let counts = storage::<i64>(&counts.to_array()?);
            tile.marks = Some(BooleanBuffer::collect_bool(groups, |group| counts[group] > 0));
        }
        Ok(tile)
    }
}

/// Adds the cells of one task to the states of its piece.
struct Adder<'a> {
    reduction: &'a Reduction,
    piece: &'a Block,
    reader: Box<dyn TileReader>,
    columns: TileColumns,
    states: &'a mut States,
}

impl Adder<'_> {
    fn add_tile(&mut self, cells: &Block) -> Result<()> {
        let tile = self.reader.read(cells)?;
        let batch = self.columns.batch(cells, &tile);
        self.update(&self.reduction.offsets(self.piece, cells), batch, tile.marks)
    }

    /// Along a dimension where fill is all alike, one weighted row stands for each run of indices in one group.
    fn add_fill(&mut self, cells: &Block, weight: u64) -> Result<()> {
        let varying = self.reduction.varying();
        let runs = |(at, offsets): (usize, Vec<u32>)| -> Vec<(u32, u64)> {
            let runs = offsets.chunk_by(|a, b| a == b && !varying.contains(at));
            runs.map(|run| (run[0], run.len() as u64)).collect()
        };
        let runs: Vec<_> = self.reduction.offsets(self.piece, cells).into_iter().enumerate().map(runs).collect();
        // Runs are numbered from the first index, so that they are the indices themselves where fill varies.
        let numbers: Block =
            cells.iter().zip(&runs).map(|(side, own)| side.start..side.start + own.len() as u64).collect();
        let along = |at: usize| if varying.contains(at) { Along::Same(at) } else { Along::Fixed(cells[at].start) };
        let mut gather = Gather::new(Lookup((0..cells.len()).map(along).collect()));

        for part in numbers.slabs(self.reduction.tile_cells) {
            let own = |at: usize| {
                let Range { start, end } = part[at];
                runs[at][(start - cells[at].start) as usize..(end - cells[at].start) as usize].iter().copied().unzip()
            };
            let (offsets, lengths): (Vec<Vec<u32>>, Vec<Vec<u64>>) = (0..part.len()).map(own).unzip();
            let tile = gather.read(&mut *self.reader, &part)?.ok_or_else(|| Error::internal("fill has a gap"))?;
            let weights = Some(outer(&lengths, weight, |weight, length| weight * length).into());
            let batch = Batch { weights, ..self.columns.batch(&part, &tile) };
            self.update(&offsets, batch, tile.marks)?;
        }
        Ok(())
    }

    fn update(&mut self, offsets: &[Vec<u32>], batch: Batch, marks: Option<BooleanBuffer>) -> Result<()> {
        querna_expr::stop::checkpoint();
        let (groups, batch) = match marks {
            Some(marks) if !marks.has_true() => return Ok(()),
            Some(marks) => (gather::groups(&of_cells(offsets), &marks), batch.filter(&marks)?),
            None => (of_cells(offsets), batch),
        };
        self.states.update(&self.reduction.calls, &groups, self.piece.cells() as usize, &batch)
    }
}
