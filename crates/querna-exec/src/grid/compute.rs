//! Projections and filters on a grid.
//!
//! What depends on one dimension alone is settled beforehand: it is a new coordinate, or selects indices. Any other filter
//! leaves the box as it is and marks cells.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Evaluator, Expr, Predicate, Symbol};
use querna_source::Result;
use querna_source::grid::{
    Block, Grid, GridColumn, GridScan, GridShape, Host, Tile, TileColumns, TileReader, Variation,
};

use super::reindex::select;
use super::tiled::{Coordinate, Tiled};

/// Just these columns.
pub(super) fn pick(input: Tiled, columns: &[Symbol]) -> Option<Tiled> {
    if input.columns == columns { Some(input) } else { project(input, &passed(columns), &[]) }
}

/// Columns that are defined as themselves.
pub(super) fn passed(columns: &[Symbol]) -> Vec<(Symbol, Expr)> {
    columns.iter().map(|symbol| (symbol.clone(), Expr::column(symbol))).collect()
}

/// Columns that are known only by their positions.
pub(super) fn unnamed<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<(Symbol, Expr)> {
    exprs.into_iter().map(|expr| (Symbol::new("", expr.data_type.clone()), expr.clone())).collect()
}

/// Computes `columns`, which are coordinates where they can be, and then `arrays`, which never are.
pub(super) fn project(input: Tiled, columns: &[(Symbol, Expr)], arrays: &[(Symbol, Expr)]) -> Option<Tiled> {
    let (mut shape, mut exprs) = (GridShape { columns: Vec::new(), ..input.shape().clone() }, Vec::new());
    for (number, (_, expr)) in columns.iter().chain(arrays).enumerate() {
        shape.columns.push(match (number < columns.len()).then(|| input.coordinate(expr)).flatten() {
            Some(Coordinate { dimension, values }) => GridColumn::Coordinate { dimension, values },
            None => {
                exprs.push(expr.clone());
                GridColumn::Array { position: exprs.len() - 1, variation: variation(&input, expr)? }
            }
        });
    }
    let step = Step::new(&input, exprs, |exprs, read| Evaluator::new(exprs, read).ok().map(Work::Project))?;
    let symbols = columns.iter().chain(arrays).map(|(symbol, _)| symbol.clone()).collect();
    Some(Tiled::new(Computed { input: input.grid, shape, step }, symbols))
}

/// Keeps the rows that meet all `conditions`, each of which may rely on those before it.
pub(super) fn filter(input: Tiled, conditions: &[Expr]) -> Option<Tiled> {
    let (mut passing, mut others) = (vec![None::<BooleanBuffer>; input.shape().dimensions.len()], Vec::new());
    for condition in conditions {
        let coordinate = input.coordinate(condition);
        match coordinate.as_ref().and_then(|it| Some((it.dimension, it.values.as_boolean_opt()?))) {
            Some((dimension, holds)) => {
                let masks = [Some(holds.values()), holds.nulls().map(|it| it.inner()), passing[dimension].as_ref()];
                passing[dimension] = masks.into_iter().flatten().cloned().reduce(|a, b| &a & &b);
            }
            None => others.push(condition.clone()),
        }
    }
    let input = select(input, passing.iter().map(|it| Some(it.as_ref()?.set_indices_u32().collect())).collect())?;
    if others.is_empty() {
        return Some(input);
    }
    let (condition, mut shape) = (Expr::all(others), input.shape().clone());
    shape.marks = Some(shape.marks.unwrap_or_default() | variation(&input, &condition)?);
    let work = |exprs: &[Expr], read: &[Symbol]| Predicate::new(&exprs[0], read).ok().map(Work::Filter);
    let step = Step::new(&input, vec![condition], work)?;
    Some(Tiled::new(Computed { input: input.grid, shape, step }, input.columns))
}

/// `None` for a volatile expression, since a cell may be read twice or stand for many.
fn variation(input: &Tiled, expr: &Expr) -> Option<Variation> {
    let read =
        expr.symbols().try_fold(Variation::default(), |all, symbol| Some(all | input.column(symbol)?.variation()));
    read.filter(|_| !expr.is_volatile())
}

#[derive(Clone)]
struct Step {
    read: TileColumns,
    work: Work,
    /// If so, it must not meet the cells that are no rows.
    can_fail: bool,
}

#[derive(Clone)]
enum Work {
    Project(Evaluator),
    Filter(Predicate),
}

impl Step {
    /// The parts of `exprs` that depend on one dimension, such as `cos(lat)`, are computed once, as coordinates.
    fn new(input: &Tiled, mut exprs: Vec<Expr>, work: impl FnOnce(&[Expr], &[Symbol]) -> Option<Work>) -> Option<Self> {
        let (mut shape, mut columns) = (input.shape().clone(), input.columns.clone());
        let mut as_coordinate = |part: &Expr| {
            let Coordinate { dimension, values } = (!part.args.is_empty()).then(|| input.coordinate(part))??;
            shape.columns.push(GridColumn::Coordinate { dimension, values });
            columns.push(Symbol::new("", part.data_type.clone()));
            columns.last().map(Expr::column)
        };
        exprs.iter_mut().for_each(|expr| expr.replace(&mut as_coordinate));

        let is_read = |&at: &usize| exprs.iter().flat_map(Expr::symbols).any(|symbol| *symbol == columns[at]);
        let positions: Vec<usize> = (0..columns.len()).filter(is_read).collect();
        let symbols: Vec<Symbol> = positions.iter().map(|&at| columns[at].clone()).collect();
        let (read, can_fail) = (TileColumns::for_arithmetic(&shape, positions), exprs.iter().any(Expr::can_fail));
        Some(Self { read, work: work(&exprs, &symbols)?, can_fail })
    }

    fn apply(&mut self, cells: &Block, mut tile: Tile) -> Result<Tile> {
        let all = self.read.batch(cells, &tile);
        let guard = tile.marks.clone().filter(|marks| self.can_fail && marks.has_false());
        let batch: Batch = match &guard {
            Some(marks) => all.filter(marks)?,
            None => all,
        };
        match (&mut self.work, guard) {
            (Work::Project(evaluator), None) => tile.arrays = evaluator.evaluate(&batch)?,
            (Work::Project(evaluator), Some(marks)) => {
                let (results, rows) = (evaluator.evaluate(&batch)?, nearest_rows(&marks));
                let spread = |result: &querna_expr::Column| match batch.rows {
                    0 => Ok(super::lookup::nulls_like(result, marks.len())),
                    _ => Ok(result.take(&rows)?),
                };
                tile.arrays = results.iter().map(spread).collect::<Result<_>>()?;
            }
            (Work::Filter(_), Some(_)) if batch.rows == 0 => {}
            (Work::Filter(predicate), None) => {
                tile.mark(Some(predicate.test(&batch)?).filter(BooleanBuffer::has_false))
            }
            (Work::Filter(predicate), Some(marks)) => {
                let mut kept = BooleanBufferBuilder::new(marks.len());
                kept.append_n(marks.len(), false);
                marks.set_indices().zip(&predicate.test(&batch)?).for_each(|(cell, holds)| kept.set_bit(cell, holds));
                tile.marks = Some(kept.finish());
            }
        }
        Ok(tile)
    }
}

/// For each marked cell its number among those, and for any other that of a neighbour.
fn nearest_rows(marks: &BooleanBuffer) -> Vec<u32> {
    let row = |rows: &mut u32, is_marked| {
        *rows += u32::from(is_marked);
        Some(rows.saturating_sub(1))
    };
    marks.iter().scan(0, row).collect()
}

struct Computed {
    input: Arc<dyn Grid>,
    shape: GridShape,
    step: Step,
}

impl Grid for Computed {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn stored(&self) -> Result<Option<Vec<Block>>> {
        self.input.stored()
    }

    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> Result<Arc<dyn GridScan>> {
        Ok(Arc::new(Scan { input: self.input.clone().scan(blocks, host)?, step: self.step.clone() }))
    }
}

struct Scan {
    input: Arc<dyn GridScan>,
    step: Step,
}

impl GridScan for Scan {
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>> {
        Ok(Box::new(Reader { input: self.input.clone().open(block)?, step: self.step.clone() }))
    }
}

struct Reader {
    input: Box<dyn TileReader>,
    step: Step,
}

impl TileReader for Reader {
    fn read(&mut self, cells: &Block) -> Result<Tile> {
        self.step.apply(cells, self.input.read(cells)?)
    }
}
