//! Runs the operators of a fragment. Each hands its output on in pieces, so input may be larger than the device.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use hashbrown::HashMap;
use querna_cuda::{Device, DeviceColumn, MAX_ROWS};
use querna_expr::{Expr, Scalar, Symbol};
use querna_source::{Error, Result};

use super::cache::Cache;
use super::eval::Evaluator;
use super::frame::Frame;
use super::{Attempt, Job};
use crate::context::Context;
use crate::meter::Meter;
use crate::physical::{Backends, NodeId, Operator, PhysicalPlan};
use crate::pipeline::Pipeline;

/// A piece has a row for every this many bytes of the device: 256 bytes a row, in the half that is not the cache's.
const MEMORY_PER_ROW: usize = 512;

/// Takes the pieces of an operator's output. There is always at least one, though it may be empty.
pub(super) type Emit<'a> = &'a mut dyn FnMut(Frame) -> Attempt;

/// Runs a subtree of the plan as pipelines.
pub(crate) type RowsOf<'a> = &'a dyn Fn(NodeId, Backends) -> Result<Pipeline>;

pub(super) struct Fragment<'a> {
    pub(super) context: &'a Context,
    pub(super) device: &'a Device,
    pub(super) cache: &'a Arc<Cache>,
    /// The bytes of the device that were available at the start.
    pub(super) memory: usize,
    /// Whether `min` or `max` has been given a `-0.0`.
    pub(super) has_met_negative_zero: Cell<bool>,
    pub(super) plan: &'a PhysicalPlan,
    pub(super) meters: &'a [Meter],
    pub(super) rows_of: RowsOf<'a>,
    /// The rows of each `WITH` that is running.
    shared: RefCell<HashMap<NodeId, Frame>>,
}

impl<'a> Fragment<'a> {
    pub(super) fn new(job: &Job<'a>, device: &'a Device) -> Attempt<Self> {
        let &Job { context, plan, meters, rows_of, accelerator, .. } = job;
        let (cache, memory) = (&accelerator.cache, device.available_memory()?);
        accelerator.note_use();
        let (has_met_negative_zero, shared) = Default::default();
        Ok(Self { context, device, cache, memory, has_met_negative_zero, plan, meters, rows_of, shared })
    }

    pub(super) fn piece_rows(&self) -> usize {
        (self.memory / MEMORY_PER_ROW).clamp(1, MAX_ROWS / 2)
    }

    /// Runs an operator that is placed on the device.
    pub(super) fn operator(&self, id: NodeId, emit: Emit) -> Attempt {
        let node = &self.plan[id];
        match &node.operator {
            Operator::Scan(scan) => self.in_pieces(&self.resident(scan)?, &mut |piece| {
                emit(self.filter(piece, &scan.conditions, &node.columns)?)
            }),
            Operator::Filter(conditions) => {
                self.input(node.inputs[0], &mut |frame| emit(self.filter(frame, conditions, &node.columns)?))
            }
            Operator::Project(columns) => self.input(node.inputs[0], &mut |frame| {
                let columns = columns.iter().map(|(symbol, expr)| Ok((symbol.clone(), self.on(&frame).values(expr)?)));
                emit(Frame { rows: frame.rows, columns: columns.collect::<Attempt<_>>()? })
            }),
            Operator::Join(join) => self.join(node, join, emit),
            Operator::Aggregate(aggregate) => emit(self.aggregate(node, aggregate)?),
            Operator::Sort(sort) => emit(self.sort(node, sort)?),
            Operator::Window(window) => emit(self.window(node, window)?),
            &Operator::Limit { offset, limit } => self.limit(node, offset, limit, emit),
            Operator::With => {
                let rows = self.whole(node.inputs[0])?;
                self.shared.borrow_mut().insert(id, rows);
                self.input(node.inputs[1], emit)?;
                self.shared.borrow_mut().remove(&id);
                Ok(())
            }
            Operator::Reference { with, defined } => {
                let shared = self.shared.borrow().get(with).cloned();
                let shared = shared.ok_or_else(|| Error::internal("a reference is outside its WITH's fragment"))?;
                let rename = |(own, defined): (&Symbol, _)| Ok((own.clone(), shared.get(defined)?.clone()));
                let columns = node.columns.iter().zip(defined).map(rename).collect::<Attempt<_>>()?;
                self.in_pieces(&Frame { rows: shared.rows, columns }, emit)
            }
            _ => Err(Error::internal("an operator without a kernel was placed on the device").into()),
        }
    }

    /// Runs an operator's input, wherever it is placed.
    pub(super) fn input(&self, id: NodeId, emit: Emit) -> Attempt {
        if !self.plan[id].placement.is_on_device {
            return self.stream(self.on_cpu(id)?, None, emit);
        }
        self.operator(id, &mut |frame| {
            self.context.check_cancelled()?;
            self.meters.get(id.0).inspect(|meter| meter.count(frame.rows));
            emit(frame)
        })
    }

    pub(super) fn on_cpu(&self, id: NodeId) -> Result<Pipeline> {
        (self.rows_of)(id, Backends::AsPlaced)
    }

    /// All of an input, as one piece.
    pub(super) fn whole(&self, id: NodeId) -> Attempt<Frame> {
        let mut pieces = Vec::new();
        self.input(id, &mut |frame| {
            pieces.push(frame.slice(0, frame.rows, &self.plan[id].columns)?);
            Ok(())
        })?;
        Frame::concat(&pieces)
    }

    fn in_pieces(&self, whole: &Frame, emit: Emit) -> Attempt {
        let all: Vec<_> = whole.columns.iter().map(|(symbol, _)| symbol.clone()).collect();
        let mut starts = (0..whole.rows.max(1)).step_by(self.piece_rows());
        starts.try_for_each(|start| emit(whole.slice(start, self.piece_rows().min(whole.rows - start), &all)?))
    }

    pub(super) fn on<'b>(&'b self, frame: &'b Frame) -> Evaluator<'b> {
        Evaluator { device: self.device, frame }
    }

    /// One value, which stands for every row.
    pub(super) fn constant(&self, value: impl Into<Scalar>) -> Attempt<DeviceColumn> {
        self.on(&Frame { rows: 1, columns: Vec::new() }).constant(&value.into())
    }

    pub(super) fn filter(&self, frame: Frame, conditions: &[Expr], wanted: &[Symbol]) -> Attempt<Frame> {
        if conditions.is_empty() {
            return Ok(frame);
        }
        frame.gather(&self.on(&frame).column(&Expr::all(conditions.iter().cloned()))?.true_rows()?, wanted)
    }
}
