//! The simplest transforms.

use querna_expr::{Batch, Evaluator, Expr, Predicate, Symbol};
use querna_source::Result;

use super::protocol::Transform;
use crate::columns::{pick, positions};
use crate::meter::Meter;

#[derive(Clone)]
pub(super) struct Project(pub(super) Evaluator);

impl Transform for Project {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(self.clone())
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        Ok(Batch { columns: self.0.evaluate(&batch)?, ..batch })
    }
}

/// A projection that computes nothing.
#[derive(Clone)]
pub(super) struct Pick(pub(super) Vec<usize>);

impl Transform for Pick {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(self.clone())
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        Ok(pick(&batch, &self.0))
    }
}

#[derive(Clone)]
pub(crate) struct Filter {
    predicate: Predicate,
    kept: Vec<usize>,
}

impl Filter {
    /// Copies only the `output` columns of the rows that pass.
    pub(crate) fn new(condition: &Expr, input: &[Symbol], output: &[Symbol]) -> Result<Self> {
        Ok(Self { predicate: Predicate::new(condition, input)?, kept: positions(output, input)? })
    }
}

impl Transform for Filter {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(self.clone())
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        let mask = self.predicate.test(&batch)?;
        Ok(pick(&batch, &self.kept).filter(&mask)?)
    }
}

#[derive(Clone)]
pub(super) struct Count(pub(super) Meter);

impl Transform for Count {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(self.clone())
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        self.0.count(batch.rows);
        Ok(batch)
    }
}

/// Repeats each weighted row as many times as it stands for.
pub(crate) struct ExpandWeights {
    batch_rows: usize,
    /// The rows that are left, without their weights.
    rows: Batch,
    /// Those rows' numbers from the last to the first, each with how many times it is still to come.
    repeats: Vec<(u32, u64)>,
}

impl ExpandWeights {
    pub(crate) fn new(batch_rows: usize) -> Self {
        Self { batch_rows, rows: Batch::default(), repeats: Vec::new() }
    }
}

impl Transform for ExpandWeights {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(Self::new(self.batch_rows))
    }

    fn push(&mut self, mut batch: Batch) -> Result<Batch> {
        let Some(weights) = batch.weights.take() else { return Ok(batch) };
        self.repeats = (0..batch.rows as u32).zip(weights.iter().copied()).rev().collect();
        self.rows = batch;
        Ok(Batch::default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        let mut picked = Vec::new();
        while picked.len() < self.batch_rows
            && let Some((row, times)) = self.repeats.last_mut()
        {
            let now = (*times).min((self.batch_rows - picked.len()) as u64);
            picked.resize(picked.len() + now as usize, *row);
            *times -= now;
            self.repeats.pop_if(|(_, times)| *times == 0);
        }
        Ok((!picked.is_empty()).then(|| self.rows.take(&picked)).transpose()?)
    }
}
