//! The interpolated cells as a grid, each of whose blocks reads only the chunks of the source that its stencils touch.
//!
//! Along each factor, the stencils of a block are shared out among the source's chunks, as [`Part`]s. A *piece* is one part
//! of each factor and a stretch of each other dimension: a box of the source that is read, added in, and let go.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::Array;
use hashbrown::HashMap;
use querna_expr::{Column, gather, stop};
use querna_source::Result;
use querna_source::grid::{
    BLOCK_CELLS, Block, Charge, Dimension, Grid, GridColumn, GridScan, GridShape, Host, TileReader, Variation,
};

use super::held::HeldTile;
use super::source::{Interpolation, Origin};
use super::sums::{Step, Sums};
use super::table::read_first_column;
use super::weights::Factor;

pub(super) struct Regrid {
    interpolation: Arc<Interpolation>,
    /// The arrays to compute, each from the first column of the grid at its position in `inputs`.
    arrays: Vec<Origin>,
    /// There is at least one. The requested coordinates come next among their columns.
    inputs: Vec<Arc<dyn Grid>>,
    /// The target at each index along each of the targets' dimensions.
    orders: Vec<Vec<u32>>,
    shape: GridShape,
}

/// The entries of some stencils that lie in one chunk.
struct Part {
    /// The least box around their cells, along the factor's dimensions of the source.
    sides: Vec<Range<u64>>,
    entries: Vec<Entry>,
}

struct Entry {
    /// Its number among the stencils' entries.
    number: usize,
    /// Its target's place among those of the block, in C order.
    place: usize,
    is_heaviest: bool,
}

impl Regrid {
    /// `origins` are those of the requested columns, and `orders` has the selected targets.
    pub(super) fn new(
        interpolation: Arc<Interpolation>,
        origins: Vec<Origin>,
        inputs: Vec<Arc<dyn Grid>>,
        mut orders: Vec<Vec<u32>>,
    ) -> Result<Self> {
        let (source, others) = (inputs[0].shape(), &interpolation.others);
        let mut dimensions: Vec<_> = others.iter().map(|&dimension| source.dimensions[dimension].clone()).collect();
        for factor in &interpolation.factors {
            let orders = &mut orders[factor.target_dimensions.clone()];
            dimensions.extend(cut(factor, source, orders).into_iter().map(|cuts| {
                let length = cuts[cuts.len() - 1];
                // A stencil may reach into any neighbour's chunk.
                Dimension { seams: [0, length].into(), ..Dimension::chunked(cuts) }
            }));
        }

        let is_array = |origin: &Origin| matches!(origin, Origin::Weighted(_) | Origin::Picked(_));
        let arrays: Vec<_> = origins.iter().copied().filter(is_array).collect();
        let mut coordinates = source.columns.iter().skip(arrays.len().min(1));
        let (mut columns, mut position) = (Vec::new(), 0);
        for origin in origins {
            columns.push(match (origin, matches!(origin, Origin::Other(_)).then(|| coordinates.next()).flatten()) {
                (Origin::Target(dimension, column), _) => {
                    let values = gather::array(&interpolation.targets[dimension][column].1, &orders[dimension])?;
                    GridColumn::Coordinate { dimension: others.len() + dimension, values }
                }
                (_, Some(GridColumn::Coordinate { dimension, values })) => GridColumn::Coordinate {
                    dimension: others.partition_point(|other| other < dimension),
                    values: values.clone(),
                },
                (Origin::Other(_), _) => return Err(querna_source::Error::internal("a coordinate is no longer one")),
                _ => {
                    position += 1;
                    GridColumn::Array { position: position - 1, variation: Variation::along(0..dimensions.len()) }
                }
            });
        }

        let mut shape = GridShape { dimensions, columns, marks: None, cell_bytes: 0, fixed_bytes: 0 };
        shape.refine(BLOCK_CELLS, 0..shape.dimensions.len());
        let shapes = || inputs.iter().map(|input| input.shape());
        let cells_for_each = source.whole().cells().div_ceil(shape.whole().cells());
        shape.cell_bytes = shapes().map(|it| it.cell_bytes.saturating_mul(cells_for_each) + Sums::CELL_BYTES).sum();
        shape.fixed_bytes = shapes().map(|it| it.fixed_bytes).sum();
        Ok(Self { interpolation, arrays, inputs, orders, shape })
    }

    /// Shares out the stencils of the targets in a box among the source's chunks.
    fn parts(&self, factor: &Factor, sides: &[Range<u64>]) -> Vec<Part> {
        let mut targets = vec![0];
        for (dimension, side) in factor.target_dimensions.clone().zip(sides) {
            let order = &self.orders[dimension][side.start as usize..side.end as usize];
            let length = self.interpolation.targets[dimension][0].1.len();
            targets =
                targets.iter().flat_map(|outer| order.iter().map(move |&it| outer * length + it as usize)).collect();
        }
        let (stencils, source) = (&factor.stencils, self.inputs[0].shape());
        let (mut parts, mut pace) = (BTreeMap::new(), stop::Pace::default());
        for (place, target) in targets.into_iter().enumerate() {
            pace.step();
            let heaviest = stencils.heaviest(target);
            for number in stencils.entries(target) {
                let indices = || stencils.cell(number).iter().map(|&index| u64::from(index));
                let first = || Part { sides: indices().map(|index| index..index).collect(), entries: Vec::new() };
                let part = parts.entry(chunk_of(factor, source, number)).or_insert_with(first);
                for (side, index) in part.sides.iter_mut().zip(indices()) {
                    *side = side.start.min(index)..side.end.max(index + 1);
                }
                part.entries.push(Entry { number, place, is_heaviest: Some(number) == heaviest });
            }
        }
        parts.into_values().collect()
    }
}

/// A number for the chunk of an entry's cell. Chunks that the source gives in one block, or in several, are told apart.
fn chunk_of(factor: &Factor, source: &GridShape, entry: usize) -> u64 {
    factor.source_dimensions.iter().zip(factor.stencils.cell(entry)).fold(0, |outer: u64, (&dimension, &index)| {
        let (dimension, index) = (&source.dimensions[dimension], u64::from(index));
        let block_start = dimension.cuts[dimension.cuts.partition_point(|&cut| cut <= index) - 1];
        outer * dimension.length() + block_start.max(index - index % dimension.reach.max(1))
    })
}

/// Where each of a factor's dimensions of the targets passes from one chunk of the source to another. Points are put in
/// the order of their chunks.
fn cut(factor: &Factor, source: &GridShape, orders: &mut [Vec<u32>]) -> Vec<Vec<u64>> {
    let [order] = orders else { return orders.iter().map(|order| vec![0, order.len() as u64]).collect() };
    let home = |&target: &u32| Some(chunk_of(factor, source, factor.stencils.entries(target as usize).next()?));
    if factor.is_of_points {
        order.sort_by_cached_key(home);
    }
    let homes: Vec<_> = order.iter().map(home).collect();
    let changes = (1..homes.len()).filter(|&at| homes[at - 1].is_some() && homes[at - 1] != homes[at]);
    vec![[0].into_iter().chain(changes).chain([homes.len()]).map(|cut| cut as u64).collect()]
}

/// One block of the result.
struct Plan {
    cells: Block,
    /// Those of each factor.
    parts: Vec<Arc<[Part]>>,
    /// Its pieces, among the blocks of the inputs' scans.
    pieces: Range<usize>,
}

struct Piece {
    cells: Block,
    /// Which part of each factor it is.
    parts: Vec<usize>,
}

impl Grid for Regrid {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> Result<Arc<dyn GridScan>> {
        let Interpolation { factors, others, .. } = &*self.interpolation;
        let source = self.inputs[0].shape();
        // Blocks that differ only along the other dimensions have the same parts.
        let mut known: HashMap<_, Arc<[Part]>> = HashMap::new();
        let (mut plans, mut pieces) = (Vec::new(), Vec::new());
        for cells in blocks {
            stop::checkpoint();
            let (own_sides, target_sides) = cells.split_at(others.len());
            let parts = factors.iter().enumerate().filter(|_| !self.arrays.is_empty()).map(|(number, factor)| {
                let sides = &target_sides[factor.target_dimensions.clone()];
                known.entry((number, sides)).or_insert_with(|| self.parts(factor, sides).into()).clone()
            });
            let parts: Vec<_> = parts.collect();
            let stretches =
                others.iter().zip(own_sides).map(|(&dimension, side)| source.dimensions[dimension].sides(side));
            let choices = parts.iter().map(|parts| (0..parts.len() as u64).map(|part| part..part + 1).collect());
            let first = pieces.len();
            for choice in Block::product(&stretches.chain(choices).collect::<Vec<_>>()) {
                let mut piece = Piece { cells: source.whole(), parts: Vec::new() };
                others.iter().zip(choice.iter()).for_each(|(&dimension, side)| piece.cells[dimension] = side.clone());
                for ((factor, parts), chosen) in factors.iter().zip(&parts).zip(&choice[others.len()..]) {
                    let sides = factor.source_dimensions.iter().zip(&parts[chosen.start as usize].sides);
                    sides.for_each(|(&dimension, side)| piece.cells[dimension] = side.clone());
                    piece.parts.push(chosen.start as usize);
                }
                pieces.push(piece);
            }
            plans.push(Plan { cells: cells.clone(), parts, pieces: first..pieces.len() });
        }

        let boxes: Vec<_> = pieces.iter().map(|piece| piece.cells.clone()).collect();
        let inputs = self.inputs[..self.arrays.len()].iter().map(|input| input.clone().scan(&boxes, host));
        let inputs = inputs.collect::<Result<_>>()?;
        let entries: usize = known.values().flat_map(|parts| parts.iter()).map(|part| part.entries.len()).sum();
        let weight_bytes = entries * size_of::<Entry>() + factors.iter().map(|it| it.stencils.bytes()).sum::<usize>();
        let largest = blocks.iter().map(Block::cells).max().unwrap_or(0);
        let block_bytes = (largest * Sums::CELL_BYTES) as usize * self.arrays.len();
        let charge = host.charge(weight_bytes + block_bytes * host.threads().min(blocks.len()));
        Ok(Arc::new(RegridScan { regrid: self, plans, pieces, inputs, _charge: charge }))
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut totals: Vec<(&'static str, u64)> = Vec::new();
        for (name, count) in self.inputs.iter().flat_map(|input| input.counters()) {
            match totals.iter_mut().find(|(known, _)| *known == name) {
                Some((_, total)) => *total += count,
                None => totals.push((name, count)),
            }
        }
        totals
    }

    fn warnings(&self) -> Vec<String> {
        self.inputs.iter().flat_map(|input| input.warnings()).collect()
    }
}

struct RegridScan {
    regrid: Arc<Regrid>,
    plans: Vec<Plan>,
    pieces: Vec<Piece>,
    /// One for each array.
    inputs: Vec<Arc<dyn GridScan>>,
    _charge: Charge,
}

impl RegridScan {
    /// For each factor and other dimension, the steps from a piece's cells to the block's. The last has the least stride.
    fn levels(&self, plan: &Plan, piece: &Piece) -> Vec<Vec<Step>> {
        let Interpolation { factors, others, .. } = &*self.regrid.interpolation;
        let (from_strides, to_strides) = (piece.cells.strides(), plan.cells.strides());
        let from =
            |dimension: usize, index: u64| (index - piece.cells[dimension].start) as usize * from_strides[dimension];
        let mut levels: Vec<(usize, Vec<Step>)> = Vec::new();
        for (own, &dimension) in others.iter().enumerate() {
            let to = |index: u64| (index - plan.cells[own].start) as usize * to_strides[own];
            let step = |index| Step { from: from(dimension, index), to: to(index), ..Step::START };
            levels.push((dimension, piece.cells[dimension].clone().map(step).collect()));
        }
        for ((factor, parts), &part) in factors.iter().zip(&plan.parts).zip(&piece.parts) {
            let stride = to_strides[others.len() + factor.target_dimensions.end - 1];
            let step = |&Entry { number, place, is_heaviest }: &Entry| {
                let indices = factor.source_dimensions.iter().zip(factor.stencils.cell(number));
                let from = indices.map(|(&dimension, &index)| from(dimension, index.into())).sum();
                Step { from, to: place * stride, weight: factor.stencils.weight(number), is_heaviest }
            };
            let innermost = factor.source_dimensions.iter().copied().max().unwrap_or(0);
            levels.push((innermost, parts[part].entries.iter().map(step).collect()));
        }
        levels.sort_by_key(|(dimension, steps)| (steps.len() > 1, *dimension));
        levels.into_iter().map(|(_, steps)| steps).collect()
    }
}

impl GridScan for RegridScan {
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>> {
        let (plan, regrid) = (&self.plans[block], &self.regrid);
        let start = |&origin: &Origin| Sums::new(&regrid.interpolation, origin, plan.cells.cells() as usize);
        let mut arrays: Vec<_> = regrid.arrays.iter().filter_map(start).collect();
        for number in plan.pieces.clone().filter(|_| !self.inputs.is_empty()) {
            let piece = &self.pieces[number];
            let levels = self.levels(plan, piece);
            for ((sums, input), scan) in arrays.iter_mut().zip(&regrid.inputs).zip(&self.inputs) {
                stop::checkpoint();
                sums.add(&read_first_column(&**input, &mut *scan.clone().open(number)?, &piece.cells)?, &levels)?;
            }
        }
        let arrays = arrays.into_iter().map(|sums| sums.finish().map(Column::Flat)).collect::<Result<_>>()?;
        Ok(Box::new(HeldTile::new(plan.cells.clone(), arrays)))
    }
}
