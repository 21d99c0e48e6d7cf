//! The sorted rows of a window, and where its partitions and peers start. Rows are known by their place in the order.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use querna_expr::{Batch, Column, Comparison, Evaluator, Expr, Op, Predicate, Symbol, gather};
use querna_source::{Result, Workers};

use super::Prepared;
use super::paged::Pages;
use crate::columns::{intern, pick, positions};
use crate::concat::concat;
use crate::order::key::{Key, TASK_ROWS, cut};
use crate::order::sorted::Sorted;

pub(super) struct Layout {
    pub sorted: Sorted,
    pub columns: Vec<Symbol>,
    pub order: Vec<Key>,
    pub partitions: Runs,
    /// Rows that are equal in the order. Whole partitions, if no call asks.
    pub peers: Runs,
    /// The place of the first of `sorted`, which is zero unless it is one of `pages`.
    first: usize,
    pages: Option<Arc<Pages>>,
}

/// What a page cannot see of its runs of peers.
#[derive(Clone, Copy)]
pub(super) struct Neighbours {
    /// Where its first run starts, and where its last ends.
    pub start: u32,
    pub end: u32,
    pub earlier_runs: usize,
}

impl Layout {
    pub fn new(
        workers: &dyn Workers,
        sorted: Sorted,
        columns: Vec<Symbol>,
        (partition, order): (&[Key], &[Key]),
        needs_peers: bool,
    ) -> Result<Self> {
        let order_keys = if needs_peers { order } else { &[] };
        let (partition_change, order_change) = (Change::new(&columns, partition)?, Change::new(&columns, order_keys)?);
        let rows = sorted.order.len();
        let starts = workers.unless_few(rows, TASK_ROWS).map(cut(1..rows, TASK_ROWS), |places| {
            let partitions = partition_change.test(&sorted, places.clone())?;
            let peers = &partitions | &order_change.test(&sorted, places.clone())?;
            Ok([partitions, peers]
                .map(|starts| Vec::from_iter(gather::set_rows(&starts).iter().map(|row| row + places.start as u32))))
        })?;
        let runs = |kind: usize| {
            let inner = starts.iter().map(|starts| &starts[kind][..]);
            let starts = Vec::from_iter([&[0][..]].into_iter().chain(inner).chain([&[rows as u32][..]])).concat();
            Runs { starts, earlier: 0 }
        };
        Ok(Self { partitions: runs(0), peers: runs(1), sorted, columns, order: order.to_vec(), first: 0, pages: None })
    }

    /// Makes these the rows from place `first` on of a partition of so many `rows`.
    pub fn within(self, pages: Arc<Pages>, rows: usize, first: usize, neighbours: Neighbours) -> Self {
        let inner = self.peers.inner_starts().iter().map(|start| start + first as u32);
        let starts = [neighbours.start].into_iter().chain(inner).chain([neighbours.end]).collect();
        let peers = Runs { starts, earlier: neighbours.earlier_runs };
        Self { partitions: Runs { starts: vec![0, rows as u32], earlier: 0 }, peers, first, pages: Some(pages), ..self }
    }

    /// The `kept` columns at these places, and then each call's results.
    pub fn results(&self, kept: &[usize], calls: &[Prepared], places: Range<usize>) -> Result<Batch> {
        let mut batch = self.gather(kept, places.clone())?;
        calls.iter().try_for_each(|call| call(self, places.clone()).map(|column| batch.columns.push(column)))?;
        Ok(batch)
    }

    fn gather(&self, columns: &[usize], places: Range<usize>) -> Result<Batch> {
        self.sorted.gather(columns.iter().copied(), places.start - self.first..places.end - self.first)
    }

    pub fn rows(&self) -> usize {
        self.sorted.order.len()
    }

    /// Prepares an expression for evaluation on stretches of rows.
    pub fn reader(&self, expr: &Expr) -> Result<Reader> {
        let mut read = Vec::new();
        expr.symbols().for_each(|symbol| _ = intern(&mut read, symbol));
        Ok(Reader {
            positions: positions(&read, &self.columns)?,
            evaluator: Evaluator::new(std::slice::from_ref(expr), &read)?,
            data_type: expr.data_type.physical(),
        })
    }

    /// Prepares an expression for evaluation at any places.
    pub fn values(&self, workers: &dyn Workers, expr: &Expr) -> Result<Values> {
        Ok(match &self.pages {
            Some(pages) => Values::Paged(pages.clone(), self.reader(expr)?),
            None => Values::Whole(self.whole(workers, expr)?),
        })
    }

    /// An expression's value at every place, of rows that are all in memory.
    pub fn whole(&self, workers: &dyn Workers, expr: &Expr) -> Result<ArrayRef> {
        let (reader, workers) = (self.reader(expr)?, workers.unless_few(self.rows(), TASK_ROWS));
        let parts = workers
            .map(cut(0..self.rows(), TASK_ROWS), |places| Ok(Column::Flat(reader.read(self, places)?.to_array()?)))?;
        let whole = concat(workers, &expr.data_type.physical(), &parts.iter().collect::<Vec<_>>())?;
        self.sorted.memory.hold(std::slice::from_ref(&whole))?;
        Ok(whole.to_array()?)
    }
}

/// An expression's values at all places.
pub(super) enum Values {
    Whole(ArrayRef),
    Paged(Arc<Pages>, Reader),
}

impl Values {
    /// NULL where there is no place.
    pub fn at(&self, places: &UInt32Array) -> Result<ArrayRef> {
        match self {
            Self::Whole(values) => Ok(take(values, places, None)?),
            Self::Paged(pages, reader) => pages.values_at(reader, places),
        }
    }
}

pub(super) struct Reader {
    positions: Vec<usize>,
    evaluator: Evaluator,
    pub data_type: DataType,
}

impl Reader {
    pub fn read(&self, layout: &Layout, places: Range<usize>) -> Result<Column> {
        Ok(self.evaluator.clone().evaluate(&layout.gather(&self.positions, places)?)?.remove(0))
    }

    /// `rows` have all of the layout's columns.
    pub fn evaluate(&self, rows: &Batch) -> Result<Column> {
        Ok(self.evaluator.clone().evaluate(&pick(rows, &self.positions))?.remove(0))
    }
}

/// Tests whether rows differ from those before them in some keys.
struct Change {
    positions: Vec<usize>,
    differs: Predicate,
}

impl Change {
    fn new(columns: &[Symbol], keys: &[Key]) -> Result<Self> {
        let positions: Vec<_> = keys.iter().map(|key| key.position).collect();
        let pairs: Vec<_> =
            positions.iter().map(|&position| [columns[position].fresh(), columns[position].fresh()]).collect();
        let distinct = |pair: &[Symbol; 2]| {
            Expr::boolean(Op::Compare(Comparison::Distinct), pair.iter().map(Expr::column).collect())
        };
        Ok(Self { positions, differs: Predicate::new(&Expr::any(pairs.iter().map(distinct)), pairs.as_flattened())? })
    }

    fn test(&self, sorted: &Sorted, places: Range<usize>) -> Result<BooleanBuffer> {
        let keys = sorted.gather(self.positions.iter().copied(), places.start - 1..places.end)?;
        let pairs = keys.columns.iter().flat_map(|key| [0, 1].map(|start| key.slice(start, places.len())));
        Ok(self.differs.clone().test(&Batch::new(pairs.collect(), places.len()))?)
    }
}

/// Consecutive runs of places.
pub(super) struct Runs {
    /// Where each starts, and then where the last ends.
    starts: Vec<u32>,
    /// How many runs of the same partition came before these.
    earlier: usize,
}

impl Runs {
    /// The number of the run that holds a place.
    fn number(&self, place: usize) -> usize {
        self.starts.partition_point(|&start| start as usize <= place).saturating_sub(1)
    }

    /// How many runs there are from the start of a partition to a place in it.
    pub fn count(&self, partition_start: usize, place: usize) -> usize {
        self.earlier + self.number(place) - self.number(partition_start) + 1
    }

    /// Where each run but the first starts.
    pub fn inner_starts(&self) -> &[u32] {
        &self.starts[1..self.starts.len() - 1]
    }

    /// For each of `places`, the run that holds it.
    pub fn of(&self, places: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut run = self.number(places.start);
        places.map(move |place| {
            run += usize::from(self.starts[run + 1] as usize == place);
            self.starts[run] as usize..self.starts[run + 1] as usize
        })
    }
}
