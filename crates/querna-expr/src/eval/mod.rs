//! Evaluates expressions on batches.
//!
//! Expressions are compiled once into a [`Program`], in which equal subexpressions are one node. A [`Frame`] then
//! computes nodes on demand, for all rows of a batch or for those that reach a branch.

mod branch;
mod days;
mod frame;
mod program;
mod widening;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use self::days::Days;
use self::frame::{Frame, Memory};
use self::program::{NodeId, Program, Reads, Step};
use crate::{Batch, Column, Expr, Result, Symbol};

/// Computes a list of expressions. Clone it for each thread.
#[derive(Clone)]
pub struct Evaluator {
    program: Arc<Program>,
    outputs: Vec<NodeId>,
    memories: Vec<Memory>,
    /// By the position of a column that some node reads by the day.
    days: BTreeMap<usize, Days>,
}

impl Evaluator {
    /// Compiles `exprs` for batches whose columns are `input`.
    pub fn new(exprs: &[Expr], input: &[Symbol]) -> Result<Self> {
        let (program, outputs) = Program::compile(exprs, input)?;
        let by_day = program.nodes.iter().filter(|node| node.is_by_day).filter_map(|node| match node.reads {
            Reads::One(input) if let Step::Input(position) = program.nodes[input].step => Some(position),
            _ => None,
        });
        let days = by_day.map(|position| (position, Days::default())).collect();
        Ok(Self { memories: vec![Memory::default(); program.nodes.len()], days, program: Arc::new(program), outputs })
    }

    /// One column for each expression.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vec<Column>> {
        let days = self.days_of(batch);
        let frame = Frame::of_batch(&self.program, batch, &days);
        self.outputs.iter().map(|&output| frame.value(output, &mut self.memories)).collect()
    }

    fn days_of(&mut self, batch: &Batch) -> BTreeMap<usize, Column> {
        let code = |(&position, days): (&usize, &mut Days)| Some((position, days.code(batch.columns.get(position)?)?));
        self.days.iter_mut().filter_map(code).collect()
    }
}

/// Tests a condition. Clone it for each thread.
#[derive(Clone)]
pub struct Predicate(Evaluator);

impl Predicate {
    /// Compiles a boolean expression for batches whose columns are `input`.
    pub fn new(condition: &Expr, input: &[Symbol]) -> Result<Self> {
        Evaluator::new(&[condition.clone().into_condition()?], input).map(Self)
    }

    /// The rows in which the condition is true, and not NULL.
    pub fn test(&mut self, batch: &Batch) -> Result<BooleanBuffer> {
        let fitting_rows = self.0.fitting_rows(batch);
        if fitting_rows == batch.rows {
            return self.test_at_once(batch);
        }
        let mut passed = BooleanBufferBuilder::new(batch.rows);
        for start in (0..batch.rows).step_by(fitting_rows) {
            passed.append_buffer(&self.test_at_once(&batch.slice(start, fitting_rows.min(batch.rows - start)))?);
        }
        Ok(passed.finish())
    }

    fn test_at_once(&mut self, batch: &Batch) -> Result<BooleanBuffer> {
        let days = self.0.days_of(batch);
        let Evaluator { program, outputs, memories, .. } = &mut self.0;
        Frame::of_batch(program, batch, &days).holds(outputs[0], memories)
    }
}
