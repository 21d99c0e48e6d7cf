//! Steps through regions one block of rows at a time, and builds a column when it is asked for.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::buffer::ScalarBuffer;
use querna_expr::{Column, Scalar};
use querna_source::{Cursor, Span};

use super::plan::GridScan;
use super::regions::Region;
use super::{Morsel, Scan};
use crate::error::Result;
use crate::grid::{Content, Labels};
use crate::model::slab_shape;
use crate::variable::{Variable, gather};

/// Up to this many indices, a dimension without a coordinate is coded against one lasting array of them all.
const MAX_CODED_INDICES: u64 = 1 << 16;

pub(super) struct GridCursor {
    scan: Arc<Scan>,
    morsel: usize,
    /// How many of the morsel's regions have been started.
    started: usize,
    region: Region,
    /// The most ranks along each dimension in one block.
    block_shape: Vec<u64>,
    /// The ranks of the current block, while a region is open.
    block: Option<Vec<Range<u64>>>,
    rows: usize,
    /// For each input, the chunks that its last block used.
    held: Vec<HashMap<usize, Option<ArrayRef>>>,
    /// For each column, its last value and what that depended on. Most blocks repeat the one before in some columns.
    last: Vec<Option<(Vec<Range<u64>>, Column)>>,
}

impl GridCursor {
    pub fn new(scan: Arc<Scan>, morsel: usize) -> Self {
        let grid = &scan.morsels[morsel].grid;
        Self {
            held: vec![HashMap::new(); grid.inputs.len()],
            last: vec![None; grid.outputs.len()],
            region: Region { sides: Vec::new(), weight: 1, is_fill: true },
            block_shape: Vec::new(),
            block: None,
            rows: 0,
            started: 0,
            scan,
            morsel,
        }
    }

    /// Moves to the next block of the open region, in C order.
    fn step(&mut self) -> Option<Vec<Range<u64>>> {
        let mut block = self.block.take()?;
        let sides = &self.region.sides;
        let moved = (0..sides.len()).rfind(|&at| block[at].end < sides[at].end)?;
        for at in moved..sides.len() {
            let start = if at == moved { block[at].end } else { sides[at].start };
            block[at] = start..(start + self.block_shape[at]).min(sides[at].end);
        }
        Some(block)
    }

    /// Opens the next region that has rows, and gives its first block.
    fn start(&mut self) -> Result<Option<Vec<Range<u64>>>> {
        let scan = self.scan.clone();
        let Morsel { grid, regions, .. } = &scan.morsels[self.morsel];
        while let Some(region) = regions.get(self.started) {
            self.started += 1;
            self.region = region.clone();
            if !region.is_fill && self.is_all_fill(grid)? {
                if !grid.keeps_fill {
                    continue;
                }
                self.region = Region { is_fill: true, ..region.clone() }.collapse(|dimension| !grid.used[dimension]);
            }
            self.block_shape = slab_shape(&self.region.extents(), scan.batch_rows as u64);
            return Ok(Some(
                self.region
                    .sides
                    .iter()
                    .zip(&self.block_shape)
                    .map(|(side, len)| side.start..side.start + len)
                    .collect(),
            ));
        }
        Ok(None)
    }

    /// Whether the region's stored chunks turn out to hold only fill.
    fn is_all_fill(&mut self, grid: &GridScan) -> Result<bool> {
        for &number in &grid.probes {
            let input = &grid.inputs[number];
            let corner =
                |at: usize| grid.selection[at].runs(self.region.sides[at].clone()).next().map_or(0, |run| run.start);
            let position: Vec<u64> =
                input.array.axes.iter().zip(&input.dimensions).map(|(axis, &at)| corner(at) / axis.chunk_len).collect();
            self.held[number].clear();
            if self.load(grid, number, &position, &mut HashMap::new())?.is_some() {
                return Ok(false);
            }
        }
        Ok(!grid.probes.is_empty())
    }

    /// The cells of a chunk, unless they are all fill. It is held until a block of its array does not need it.
    fn load(
        &mut self,
        grid: &GridScan,
        number: usize,
        position: &[u64],
        before: &mut HashMap<usize, Option<ArrayRef>>,
    ) -> Result<Option<ArrayRef>> {
        let input = &grid.inputs[number];
        let Some(chunk) = input.find(position) else { return Ok(None) };
        let cells = match before.remove(&chunk) {
            Some(cells) => cells,
            None if input.is_aligned && !self.scan.morsels[self.morsel].shares_tile => {
                // Freed first, so that the next chunk can take the same memory while it is still in the processor's cache.
                before.clear();
                input.read(chunk)?
            }
            None => self.scan.cache.read(input, [grid.number, number, chunk])?,
        };
        self.held[number].insert(chunk, cells.clone());
        Ok(cells)
    }

    fn column(&mut self, grid: &GridScan, output: usize) -> Result<Column> {
        let (column, input) = grid.outputs[output];
        let block = self.block.clone().unwrap_or_default();
        match (&grid.grid.columns[column], input) {
            (Content::Constant(value), _) => Ok(Column::Constant { value: value.clone(), rows: self.rows }),
            (Content::Dimension(at, labels), _) => {
                self.remembered(output, &block, &[*at], |_| dimension(grid, *at, labels, &block))
            }
            (Content::Variable(variable), Some(input)) if !grid.inputs[input].is_tiled => {
                self.remembered(output, &block, &variable.dimensions, |cursor| {
                    cursor.variable(grid, variable, input, &block)
                })
            }
            (Content::Variable(variable), Some(input)) if !self.region.is_fill => {
                self.variable(grid, variable, input, &block)
            }
            (Content::Variable(variable), _) => Ok(Column::Constant { value: variable.fill()?, rows: self.rows }),
        }
    }

    /// Builds a column that varies only along `dimensions`, unless the last block gave the same one.
    fn remembered(
        &mut self,
        output: usize,
        block: &[Range<u64>],
        dimensions: &[usize],
        build: impl FnOnce(&mut Self) -> Result<Column>,
    ) -> Result<Column> {
        let relevant = |(at, side): (usize, &Range<u64>)| {
            if dimensions.contains(&at) { side.clone() } else { 0..side.end - side.start }
        };
        let key: Vec<_> = block.iter().enumerate().map(relevant).collect();
        if let Some((_, column)) = self.last[output].as_ref().filter(|(last, _)| *last == key) {
            return Ok(column.clone());
        }
        let column = build(self)?;
        self.last[output] = Some((key, column.clone()));
        Ok(column)
    }

    fn variable(&mut self, grid: &GridScan, variable: &Variable, input: usize, block: &[Range<u64>]) -> Result<Column> {
        let runs: Vec<Vec<_>> =
            grid.selection.iter().zip(block).map(|(indices, ranks)| indices.runs(ranks.clone()).collect()).collect();
        let mut before = std::mem::take(&mut self.held[input]);
        gather(variable, &runs, &mut |position| self.load(grid, input, position, &mut before))
    }
}

/// A dimension's column: a constant, or codes into its values.
fn dimension(grid: &GridScan, at: usize, labels: &Labels, block: &[Range<u64>]) -> Result<Column> {
    let cells = |sides: &[Range<u64>]| sides.iter().map(|side| (side.end - side.start) as usize).product::<usize>();
    let (rows, inner) = (cells(block), cells(&block[at + 1..]));
    let indices = grid.selection[at].runs(block[at].clone()).flatten();
    let is_repeated = rows > cells(&block[at..=at]);

    let is_coded = labels.are_listed || labels.len <= MAX_CODED_INDICES && block.len() > 1;
    let (entries, codes): (ArrayRef, Vec<u32>) = if is_coded {
        (labels.entries()?.clone(), indices.map(|index| index as u32).collect())
    } else {
        let values = Int64Array::from_iter_values(indices.map(|index| index as i64));
        if !is_repeated {
            return Ok(Column::Flat(Arc::new(values)));
        }
        let codes = (0..values.len() as u32).collect();
        (Arc::new(values), codes)
    };
    if let [code] = codes[..] {
        return Ok(Column::Constant { value: Scalar::at(&entries, code as usize), rows });
    }
    let mut pattern = Vec::with_capacity(rows);
    match inner {
        1 => pattern.extend(codes),
        _ => codes.into_iter().for_each(|code| pattern.resize(pattern.len() + inner, code)),
    }
    while pattern.len() < rows {
        pattern.extend_from_within(..pattern.len().min(rows - pattern.len()));
    }
    Ok(Column::Dictionary { codes: pattern.into(), entries })
}

impl Drop for GridCursor {
    /// A filter may have spared some chunks from being read.
    fn drop(&mut self) {
        self.scan.morsels[self.morsel].remote_chunks().for_each(|(tickets, chunks)| tickets.pass_over(&chunks));
    }
}

impl Cursor for GridCursor {
    fn advance(&mut self) -> querna_source::Result<Option<Span>> {
        self.block = match self.step() {
            None => self.start()?,
            block => block,
        };
        let Some(block) = &self.block else { return Ok(None) };
        self.rows = block.iter().map(|side| (side.end - side.start) as usize).product();
        let is_heavy = self.region.weight > 1 && self.scan.morsels[self.morsel].grid.gives_weights;
        let weights = is_heavy.then(|| ScalarBuffer::from(vec![self.region.weight; self.rows]));
        Ok(Some(Span { rows: self.rows, weights }))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> querna_source::Result<Column> {
        let grid = self.scan.morsels[self.morsel].grid.clone();
        let column = self.column(&grid, column)?;
        Ok(match rows {
            Some(rows) => column.take(rows)?,
            None => column,
        })
    }
}
