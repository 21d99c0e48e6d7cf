//! The selected cells of one file's grid. Its indices here are ranks in the selection.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use querna_expr::{Column, gather};
use querna_source::ScanRequest;
use querna_source::grid::{Block, Dimension, DimensionSet, GridShape, Variation};

use crate::error::{Fault, Result};
use crate::grid::{Content, Grid, Labels};
use crate::indices::Indices;
use crate::scan::input::Input;
use crate::scan::prune;
use crate::variable::{self, Variable};

/// With more chunks than this along a dimension, their edges are not worth listing.
const MOST_CUTS: u64 = 1 << 21;
/// Chunks that make fewer batches than this are read several to a block.
const LEAST_BLOCK_BATCHES: u64 = 4;
/// Wider cells would make a tile far larger than the cache, so they are scanned as rows.
const MOST_CELL_BYTES: usize = 256;

pub(super) struct Part {
    grid: Arc<Grid>,
    /// The grid's column for each one that is requested.
    pub columns: Vec<usize>,
    /// None is empty.
    pub selection: Vec<Indices>,
    /// The requested columns that read an array, with only the first member of each compound.
    inputs: Vec<usize>,
    least_block_cells: u64,
}

impl Part {
    /// `None` if the filters leave no cell.
    pub fn select(grid: &Arc<Grid>, request: &ScanRequest) -> Result<Option<Self>> {
        let Some(selection) = prune::cells(grid, request)? else { return Ok(None) };
        let columns = request.columns.iter().map(|(column, _)| *column).collect();
        let least_block_cells = LEAST_BLOCK_BATCHES * request.batch_rows as u64;
        let mut part = Self { grid: grid.clone(), columns, selection, inputs: Vec::new(), least_block_cells };
        for column in 0..part.columns.len() {
            if matches!(part.content(column), Content::Variable(variable) if part.input_of(variable).is_none()) {
                part.inputs.push(column);
            }
        }
        Ok(Some(part))
    }

    fn content(&self, column: usize) -> &Content {
        &self.grid.columns[self.columns[column]]
    }

    fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.inputs.iter().filter_map(|&column| self.content(column).variable())
    }

    fn input_of(&self, variable: &Variable) -> Option<usize> {
        self.variables().position(|known| Arc::ptr_eq(&known.array, &variable.array))
    }

    /// Whether a variable has every dimension along which there are several cells. Others, such as a mask, are taken as
    /// functions of their dimensions, so a dense one does not make all cells stored.
    fn is_spanned_by(&self, variable: &Variable) -> bool {
        (0..self.selection.len()).all(|at| variable.dimensions.contains(&at) || self.selection[at].len() == 1)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.columns.iter().filter_map(|&column| self.grid.variable(column)?.decoding.warning.clone())
    }

    /// The dimension of a column that is a coordinate.
    pub fn dimension_of(&self, column: usize) -> Option<usize> {
        let Content::Dimension(at, _) = *self.content(column) else { return None };
        (self.selection[at].len() <= Labels::MAX_HELD).then_some(at)
    }

    /// The values of a dimension's column at these ranks.
    fn labels(&self, at: usize, labels: &Labels, ranks: Range<u64>) -> Result<ArrayRef> {
        let is_whole = ranks.end - ranks.start == labels.len;
        let indices = self.selection[at].runs(ranks).flatten();
        if is_whole && labels.len <= Labels::MAX_HELD {
            Ok(labels.entries()?.clone())
        } else if labels.are_listed {
            let rows: Vec<u32> = indices.map(|index| index as u32).collect();
            gather::array(labels.entries()?, &rows).map_err(|error| Fault::from(error).in_file(&self.grid.path))
        } else {
            Ok(Arc::new(Int64Array::from_iter_values(indices.map(|index| index as i64))))
        }
    }

    /// All values of a column that is a coordinate.
    pub fn coordinate(&self, column: usize) -> Result<Option<ArrayRef>> {
        let Content::Dimension(at, labels) = self.content(column) else { return Ok(None) };
        self.labels(*at, labels, 0..self.selection[*at].len()).map(Some)
    }

    pub fn variation(&self, column: usize) -> Variation {
        let content = self.content(column);
        let variation = Variation::along(content.dimensions().iter().copied());
        match content {
            Content::Variable(variable) if self.is_spanned_by(variable) => {
                Variation { in_fill: DimensionSet::NONE, ..variation }
            }
            _ => variation,
        }
    }

    /// Its dimensions, cut by the chunks of its largest array, and no columns. `None` if it is not fit to be tiled.
    pub fn shape(&self) -> Option<GridShape> {
        // The texts of a label are shared by the cells that have it.
        let bytes =
            |it: &Variable| if self.is_spanned_by(it) { it.array.cell_bytes() } else { it.array.element.size() };
        let cell_bytes: usize = self.variables().map(bytes).sum();
        if self.selection.is_empty() || cell_bytes > MOST_CELL_BYTES {
            return None;
        }
        let mut variables: Vec<&Variable> = self.variables().collect();
        variables.sort_by_key(|it| std::cmp::Reverse((self.is_spanned_by(it), it.array.chunk_bytes())));
        let dimensions = self.selection.iter().map(|indices| Dimension::chunked([0, indices.len()])).collect();
        let mut shape = GridShape { dimensions, columns: Vec::new(), marks: None, cell_bytes: 0, fixed_bytes: 0 };
        for (number, variable) in variables.iter().enumerate() {
            let axes = (0..variable.dimensions.len()).map(|axis| self.chunked(variable, axis));
            let axes: Vec<Dimension> = axes.collect::<Option<_>>()?;
            let chunk_bytes = variable.array.chunk_bytes() as u64;
            if self.is_spanned_by(variable) {
                shape.cell_bytes += chunk_bytes.div_ceil(axes.iter().map(Dimension::longest_side).product());
            } else {
                let bytes =
                    axes.iter().fold(chunk_bytes, |bytes, axis| bytes.saturating_mul(axis.cuts.len() as u64 - 1));
                shape.fixed_bytes = shape.fixed_bytes.saturating_add(bytes);
            }
            for (axis, &at) in axes.into_iter().zip(&variable.dimensions) {
                if number == 0 {
                    shape.dimensions[at] = axis;
                } else if self.is_spanned_by(variable) {
                    shape.dimensions[at] = shape.dimensions[at].beside(&axis);
                }
            }
        }
        let chunk_cells = variables.first().map(|lead| lead.array.axes.iter().map(|axis| axis.chunk_len).product());
        let mut chunks_to_a_block = chunk_cells.map_or(1, |cells: u64| self.least_block_cells / cells);
        for dimension in shape.dimensions.iter_mut().rev() {
            let together = chunks_to_a_block.min(dimension.cuts.len() as u64 - 1);
            if together > 1 {
                let cuts = dimension.cuts[..dimension.cuts.len() - 1].iter().copied().step_by(together as usize);
                *dimension = dimension.recut(cuts.chain([dimension.length()]).collect::<Vec<_>>());
                chunks_to_a_block /= together;
            }
        }
        Some(shape)
    }

    /// A dimension as the chunks along one axis of a variable cut it.
    fn chunked(&self, variable: &Variable, axis: usize) -> Option<Dimension> {
        let (selected, chunk_len) = (&self.selection[variable.dimensions[axis]], variable.array.axes[axis].chunk_len);
        let (mut edges, mut last_chunk, mut rank) = (Vec::new(), None, 0);
        for run in selected.runs(0..selected.len()).map(|run| variable.own_indices(axis, run)) {
            let chunks = run.start / chunk_len..run.end.div_ceil(chunk_len);
            if edges.len() as u64 + (chunks.end - chunks.start) > MOST_CUTS {
                return None;
            }
            let entered = chunks.clone().filter(|&chunk| Some(chunk) != last_chunk);
            edges.extend(entered.map(|chunk| rank + (chunk * chunk_len).saturating_sub(run.start)));
            (last_chunk, rank) = (Some(chunks.end - 1), rank + (run.end - run.start));
        }
        edges.push(selected.len());
        Some(Dimension::chunked(edges))
    }

    pub fn list(&self) -> Result<Vec<Input>> {
        self.variables().map(|variable| Input::list(variable, &self.selection)).collect()
    }

    /// The selected cells of each stored chunk, unless the rest are not all alike.
    pub fn stored(&self, inputs: &[Input]) -> Option<Vec<Block>> {
        let spanning: Vec<_> = self.variables().zip(inputs).filter(|(it, _)| self.is_spanned_by(it)).collect();
        if spanning.is_empty() && !inputs.is_empty() {
            return None;
        }
        let whole: Block = self.selection.iter().map(|indices| 0..indices.len()).collect();
        let mut blocks = Vec::new();
        for (_, input) in spanning {
            let axes = || input.array.axes.iter().zip(&input.dimensions);
            if input.is_shifted || axes().any(|(axis, &at)| axis.len != self.grid.shape[at]) {
                return None;
            }
            blocks.extend(input.stored.iter().map(|chunk| {
                let mut block = whole.clone();
                for ((axis, &at), &index) in axes().zip(&chunk.position) {
                    block[at] = self.selection[at].ranks(axis.chunk_cells(index));
                }
                block
            }));
        }
        Some(blocks)
    }

    /// The numbers of an input's stored chunks that hold some of `cells`.
    pub fn chunks(&self, input: &Input, cells: &Block) -> Vec<usize> {
        let variable = self.variables().find(|variable| Arc::ptr_eq(&variable.array, &input.array));
        variable.map_or_else(Vec::new, |variable| input.chunks_within(variable, &self.selection, cells))
    }

    /// These requested columns for a box. `chunk` gives the cells at a position in an input, unless they are fill.
    pub fn read(
        &self,
        columns: &[usize],
        cells: &Block,
        chunk: &dyn Fn(usize, &[u64]) -> Option<ArrayRef>,
    ) -> Result<Vec<Column>> {
        let runs =
            self.selection.iter().zip(cells.iter()).map(|(indices, ranks)| indices.runs(ranks.clone()).collect());
        let (runs, rows): (Vec<Vec<_>>, _) = (runs.collect(), cells.cells() as usize);
        let read = |&column: &usize| match self.content(column) {
            Content::Constant(value) => Ok(Column::Constant { value: value.clone(), rows }),
            Content::Dimension(at, labels) => {
                let (repeats, extent) = (cells.strides()[*at], cells.extent(*at) as usize);
                let codes = (0..rows).map(|row| (row / repeats % extent) as u32).collect();
                Ok(Column::Dictionary { codes, entries: self.labels(*at, labels, cells[*at].clone())? })
            }
            Content::Variable(variable) => {
                let input = self.input_of(variable);
                variable::gather(variable, &runs, &mut |position| Ok(input.and_then(|input| chunk(input, position))))
            }
        };
        columns.iter().map(read).collect()
    }
}
