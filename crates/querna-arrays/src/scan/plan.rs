//! Plans the scan of one grid: which cells are selected, which chunks they need, and the regions that cover them.

use std::ops::Range;
use std::sync::Arc;

use querna_expr::{Scalar, Symbol};
use querna_files::ReadAhead;
use querna_source::{ScanRequest, Usage};

use super::fill::{FillMorsel, Shortcut};
use super::input::Input;
use super::prune;
use super::regions::{Region, Tiling};
use crate::error::{Result, too_large};
use crate::fetch::Tickets;
use crate::grid::{Content, Grid};
use crate::indices::Indices;
use crate::model::{Axis, StoredChunk, for_each_position};
use crate::variable::Variable;

pub(super) struct GridScan {
    /// Its place among the grids of the scan.
    pub number: usize,
    pub grid: Arc<Grid>,
    /// For each requested column, the grid's column and, for a variable, its input.
    pub outputs: Vec<(usize, Option<usize>)>,
    pub inputs: Vec<Input>,
    pub selection: Vec<Indices>,
    /// Whether the cells along each dimension must come one by one, where the tiled arrays are fill.
    pub used: Vec<bool>,
    /// Whether cells of fill can pass the filters.
    pub keeps_fill: bool,
    /// The inputs to decode before a tile's first row, to learn whether it is all fill. Empty if that does not pay.
    pub probes: Vec<usize>,
    /// Whether one cell may stand for several.
    pub is_weighted: bool,
    /// Whether the consumer is told for how many.
    pub gives_weights: bool,
}

/// The selected cells of a grid.
#[derive(Default)]
pub(super) struct Cover {
    /// Those that are given box by box.
    pub regions: Vec<Region>,
    /// The fill, if it has a shortcut.
    pub fill: Option<FillMorsel>,
}

impl GridScan {
    pub fn plan(grid: &Arc<Grid>, request: &ScanRequest) -> Result<(Self, Cover)> {
        // A dimension with no index selected stands for no rows, also where the grid has no dimensions.
        let selection =
            prune::cells(grid, request)?.unwrap_or_else(|| vec![Indices::default(); grid.shape.len().max(1)]);
        let is_weighted = request.weighted || request.usage.as_deref().is_some_and(Usage::ignores_repeats);
        let mut used = vec![!is_weighted; selection.len()];
        for (column, _) in &request.columns {
            if let Content::Dimension(number, _) = grid.columns[*column] {
                used[number] = true;
            }
        }

        let mut scan = Self {
            grid: grid.clone(),
            outputs: Vec::new(),
            inputs: Vec::new(),
            selection,
            used,
            number: 0,
            keeps_fill: true,
            probes: Vec::new(),
            is_weighted,
            gives_weights: request.weighted,
        };
        for (column, _) in &request.columns {
            let input = match &grid.columns[*column] {
                Content::Variable(variable) => Some(scan.input_for(variable)?),
                _ => None,
            };
            scan.outputs.push((*column, input));
        }
        if scan.selection.iter().any(|indices| indices.len() == 0) {
            return Ok((scan, Cover::default()));
        }
        let tile = scan.choose_tiles();
        let known = scan.weigh_fill(request, prune::constants(grid, request))?;
        let tiling = Tiling { selection: &scan.selection, tile: &tile, used: &scan.used, keeps_fill: scan.keeps_fill };
        let mut regions = tiling.cover(scan.stored_tiles(&tile));
        let fill: Vec<_> = regions.iter().filter(|region| region.is_fill).cloned().collect();
        let fill =
            Shortcut::plan(&scan, request, &known, &fill).map(|it| FillMorsel { shortcut: it.into(), regions: fill });
        regions.retain(|region| !region.is_fill || fill.is_none());
        Ok((scan, Cover { regions, fill }))
    }

    /// Queues each input's remote chunks in the order of the regions, which follow the used dimensions first.
    pub fn read_ahead(&mut self, queues: &mut Vec<Arc<ReadAhead>>) {
        let inputs = self.inputs.len();
        queues.resize_with(inputs.max(queues.len()), || Arc::new(ReadAhead::new(inputs)));
        for (input, queue) in self.inputs.iter_mut().zip(queues) {
            let used = (0..self.used.len()).filter(|&at| self.used[at]);
            let axes: Vec<_> = used.filter_map(|at| input.dimensions.iter().position(|&own| own == at)).collect();
            let order = |chunk: &StoredChunk| axes.iter().map(|&axis| chunk.position[axis]).collect::<Vec<_>>();
            input.tickets = Tickets::new(&input.stored, queue, order);
        }
    }

    /// The members of a compound share one input.
    fn input_for(&mut self, variable: &Variable) -> Result<usize> {
        let known = self.inputs.iter().position(|input| Arc::ptr_eq(&input.array, &variable.array));
        if known.is_none() {
            self.inputs.push(Input::list(variable, &self.selection)?);
        }
        Ok(known.unwrap_or(self.inputs.len() - 1))
    }

    /// Tiles the grid by the chunks of the largest array. Arrays on the same dimensions are tiled with it. The others,
    /// such as a mask, are treated as functions of their dimensions, so a dense one does not make every tile stored.
    fn choose_tiles(&mut self) -> Vec<Option<u64>> {
        let shape = &self.grid.shape;
        let is_whole = |input: &Input| {
            !input.is_shifted && input.array.axes.iter().zip(&input.dimensions).all(|(axis, &at)| axis.len == shape[at])
        };
        let size = |input: &&Input| {
            let product = |(cells, chunk): (u64, u64), axis: &Axis| {
                (cells.saturating_mul(axis.len), chunk * axis.chunk_len.min(axis.len))
            };
            input.array.axes.iter().fold((1, 1), product)
        };
        let mut tile = vec![None; shape.len()];
        if let Some(lead) = self.inputs.iter().filter(|input| is_whole(input)).max_by_key(size) {
            lead.array.axes.iter().zip(&lead.dimensions).for_each(|(axis, &at)| tile[at] = Some(axis.chunk_len));
        }
        let rank = tile.iter().flatten().count();
        for input in &mut self.inputs {
            input.is_tiled = is_whole(input)
                && input.dimensions.len() == rank
                && input.dimensions.iter().all(|&at| tile[at].is_some());
            input.is_aligned = input.is_tiled
                && input.array.axes.iter().zip(&input.dimensions).all(|(axis, &at)| tile[at] == Some(axis.chunk_len));
            if !input.is_tiled {
                input.dimensions.iter().for_each(|&at| self.used[at] = true);
            }
        }
        tile
    }

    /// Tests the fill values against the filters, and decides whether stored tiles are worth probing for them. Adds
    /// them to what is `known`.
    fn weigh_fill(&mut self, request: &ScanRequest, mut known: Vec<(Symbol, Scalar)>) -> Result<Vec<(Symbol, Scalar)>> {
        let unused = self.selection.iter().zip(&self.used).filter(|(_, used)| !**used);
        if unused
            .map(|(indices, _)| indices.len())
            .try_fold(1u64, u64::checked_mul)
            .is_none_or(|cells| cells > i64::MAX as u64)
        {
            return Err(
                too_large!("the table has more than 2^63 rows, which cannot be counted").in_file(&self.grid.path)
            );
        }
        let mut is_filtered = vec![false; self.inputs.len()];
        for (&(column, input), (_, symbol)) in self.outputs.iter().zip(&request.columns) {
            let Some((input, variable)) = input.zip(self.grid.variable(column)) else { continue };
            is_filtered[input] |= request.filters.iter().any(|filter| filter.symbols().any(|used| used == symbol));
            // A fill value that cannot be decoded is an error only if some cell has it.
            if self.inputs[input].is_tiled
                && let Ok(fill) = variable.fill()
            {
                known.push((symbol.clone(), fill));
            }
        }
        self.keeps_fill = !prune::rejects(&request.filters, &known);

        // A filter on a mask may spare a tile from being decoded at all, which beats finding it full of fill.
        let has_mask = self.inputs.iter().zip(&is_filtered).any(|(input, &is_filtered)| is_filtered && !input.is_tiled);
        let are_aligned = self.inputs.iter().all(|input| input.is_aligned || !input.is_tiled);
        if are_aligned && !has_mask && (self.is_weighted || !self.keeps_fill) {
            self.probes = (0..self.inputs.len()).filter(|&input| self.inputs[input].is_tiled).collect();
            self.probes.sort_by_key(|&input| !is_filtered[input]);
        }
        Ok(known)
    }

    /// The position of each tile in which a selected cell of a tiled array is stored.
    fn stored_tiles(&self, tile: &[Option<u64>]) -> Vec<Vec<u64>> {
        let mut tiles = Vec::new();
        let mut span: Vec<Range<u64>> = tile.iter().map(|_| 0..1).collect();
        for input in self.inputs.iter().filter(|input| input.is_tiled) {
            for chunk in &input.stored {
                for ((axis, &at), &index) in input.array.axes.iter().zip(&input.dimensions).zip(&chunk.position) {
                    let (cells, len) = (axis.chunk_cells(index), tile[at].unwrap_or(u64::MAX));
                    span[at] = cells.start / len..cells.end.div_ceil(len);
                }
                for_each_position(&span, |position| {
                    let is_selected = |at: usize, len: u64| {
                        !self.selection[at].ranks(position[at] * len..(position[at] + 1) * len).is_empty()
                    };
                    if tile.iter().enumerate().all(|(at, len)| len.is_none_or(|len| is_selected(at, len))) {
                        tiles.push(position.to_vec());
                    }
                });
            }
        }
        tiles
    }
}
