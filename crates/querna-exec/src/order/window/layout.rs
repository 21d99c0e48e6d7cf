//! The sorted rows of a window, and where its partitions and peers start. Rows are known by their place in the order.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Column, Comparison, Evaluator, Expr, Op, Predicate, Symbol, gather};
use querna_plan::{Result, Workers};

use crate::concat::concat;
use crate::order::{Key, Sorted, TASK_ROWS, cut, workers_for};
use crate::steps::{intern, positions};

pub(super) struct Layout {
    pub sorted: Sorted,
    pub columns: Vec<Symbol>,
    pub order: Vec<Key>,
    pub partitions: Runs,
    /// Rows that are equal in the order. Whole partitions, if no call asks.
    pub peers: Runs,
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
        let starts = workers_for(workers, rows).map(cut(1..rows, TASK_ROWS), |places| {
            let partitions = partition_change.test(&sorted, places.clone())?;
            let peers = &partitions | &order_change.test(&sorted, places.clone())?;
            Ok([partitions, peers]
                .map(|starts| Vec::from_iter(gather::set_rows(&starts).iter().map(|row| row + places.start as u32))))
        })?;
        let runs = |kind: usize| {
            let inner = starts.iter().map(|starts| &starts[kind][..]);
            Runs(Vec::from_iter([&[0][..]].into_iter().chain(inner).chain([&[rows as u32][..]])).concat())
        };
        Ok(Self { partitions: runs(0), peers: runs(1), sorted, columns, order: order.to_vec() })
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
        })
    }

    /// An expression's value at every place.
    pub fn whole(&self, workers: &dyn Workers, expr: &Expr) -> Result<ArrayRef> {
        let (reader, workers) = (self.reader(expr)?, workers_for(workers, self.rows()));
        let parts = workers
            .map(cut(0..self.rows(), TASK_ROWS), |places| Ok(Column::Flat(reader.read(self, places)?.to_array()?)))?;
        let whole = concat(workers, &expr.data_type, &parts.iter().collect::<Vec<_>>())?;
        self.sorted.memory.hold(std::slice::from_ref(&whole))?;
        Ok(whole.to_array()?)
    }
}

pub(super) struct Reader {
    positions: Vec<usize>,
    evaluator: Evaluator,
}

impl Reader {
    pub fn read(&self, layout: &Layout, places: Range<usize>) -> Result<Column> {
        let batch = layout.sorted.gather(self.positions.iter().copied(), places)?;
        Ok(self.evaluator.clone().evaluate(&batch)?.remove(0))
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

/// Consecutive runs of places: where each starts, and then where the last ends.
pub(super) struct Runs(Vec<u32>);

impl Runs {
    /// The number of the run that holds a place.
    pub fn number(&self, place: usize) -> usize {
        self.0.partition_point(|&start| start as usize <= place) - 1
    }

    /// For each of `places`, the run that holds it.
    pub fn of(&self, places: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut run = self.number(places.start);
        places.map(move |place| {
            run += usize::from(self.0[run + 1] as usize == place);
            self.0[run] as usize..self.0[run + 1] as usize
        })
    }
}
