//! Evaluates expressions on batches.
//!
//! Expressions are compiled once into a [`Program`], in which equal subexpressions are one node. A [`Frame`] then
//! computes nodes on demand, for all rows of a batch or for those that reach a branch.

mod branch;
mod frame;
mod program;

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;

use self::frame::{Frame, Memory};
use self::program::{NodeId, Program};
use crate::{Batch, Column, Expr, Result, Symbol};

/// Computes a list of expressions. Clone it for each thread.
#[derive(Clone)]
pub struct Evaluator {
    program: Arc<Program>,
    outputs: Vec<NodeId>,
    memories: Vec<Memory>,
}

impl Evaluator {
    /// Compiles `exprs` for batches whose columns are `input`.
    pub fn new(exprs: &[Expr], input: &[Symbol]) -> Result<Self> {
        let (program, outputs) = Program::compile(exprs, input)?;
        Ok(Self { memories: vec![Memory::default(); program.nodes.len()], program: Arc::new(program), outputs })
    }

    /// One column for each expression.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vec<Column>> {
        let frame = Frame::of_batch(&self.program, batch);
        self.outputs.iter().map(|&output| frame.value(output, &mut self.memories)).collect()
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
        let Evaluator { program, outputs, memories } = &mut self.0;
        Frame::of_batch(program, batch).holds(outputs[0], memories)
    }
}
