//! The operators on the device. Each hands its output on in pieces, so input may be larger than the device.

use std::sync::Arc;

use querna_cuda::{Device, DeviceColumn, DeviceJoinKind, Grouped, JoinTable, MAX_ROWS, Measure};
use querna_expr::{Aggregate, Expr, Scalar, Symbol};
use querna_source::{Error, Result};

use super::cache::Cache;
use super::eval::Evaluator;
use super::frame::{Frame, Values};
use super::{Attempt, support};
use crate::context::Context;
use crate::meter::Meter;
use crate::physical::{Backends, HashJoin, Node, NodeId, Operator, PhysicalPlan};
use crate::pipeline::Pipeline;

/// A piece has a row for every this many bytes of the device: 256 bytes a row, in the half that is not the cache's.
const MEMORY_PER_ROW: usize = 512;

/// Takes the pieces of an operator's output. There is always at least one, though it may be empty.
pub(super) type Emit<'a> = &'a mut dyn FnMut(Frame) -> Attempt;

/// Runs a subtree of the plan as pipelines.
pub(crate) type RowsOf<'a> = &'a dyn Fn(NodeId, Backends) -> Result<Pipeline>;

pub(super) struct Fragment<'a> {
    pub(super) context: &'a Context,
    pub(super) plan: &'a PhysicalPlan,
    pub(super) meters: &'a [Meter],
    pub(super) rows_of: RowsOf<'a>,
    pub(super) device: &'a Device,
    pub(super) cache: &'a Arc<Cache>,
}

impl Fragment<'_> {
    pub(super) fn piece_rows(&self) -> usize {
        (self.device.memory() / MEMORY_PER_ROW).clamp(1, MAX_ROWS / 2)
    }

    /// Runs an operator that is placed on the device.
    pub(super) fn operator(&self, id: NodeId, emit: Emit) -> Attempt {
        let node = &self.plan[id];
        match &node.operator {
            Operator::Scan(scan) => {
                let (table, piece_rows) = (self.resident(scan)?, self.piece_rows());
                let read: Vec<_> = scan.columns.iter().map(|(_, symbol)| symbol.clone()).collect();
                (0..table.rows.max(1)).step_by(piece_rows).try_for_each(|start| {
                    let rows = piece_rows.min(table.rows - start);
                    let piece = table.map(rows, &read, |values| Ok(values.with(values.stored.slice(start, rows)?)))?;
                    emit(self.filter(piece, &scan.conditions, &node.columns)?)
                })
            }
            Operator::Filter(conditions) => {
                self.input(node.inputs[0], &mut |frame| emit(self.filter(frame, conditions, &node.columns)?))
            }
            Operator::Project(columns) => self.input(node.inputs[0], &mut |frame| {
                let columns = columns.iter().map(|(symbol, expr)| Ok((symbol.clone(), self.on(&frame).values(expr)?)));
                emit(Frame { rows: frame.rows, columns: columns.collect::<Attempt<_>>()? })
            }),
            Operator::Join(join) => self.join(node, join, emit),
            Operator::Aggregate(aggregate) => {
                let wanted: Vec<_> =
                    aggregate.calls.iter().filter(|(symbol, _)| node.columns.contains(symbol)).collect();
                emit(self.aggregate(node.inputs[0], &aggregate.keys, &wanted)?)
            }
            _ => Err(Error::internal("an operator without a kernel was placed on the device").into()),
        }
    }

    /// Runs an operator's input, wherever it is placed.
    fn input(&self, id: NodeId, emit: Emit) -> Attempt {
        if !self.plan[id].placement.is_on_device {
            return self.stream((self.rows_of)(id, Backends::AsPlaced)?, emit);
        }
        self.operator(id, &mut |frame| {
            self.context.check_cancelled()?;
            self.meters.get(id.0).inspect(|meter| meter.count(frame.rows));
            emit(frame)
        })
    }

    fn on<'b>(&'b self, frame: &'b Frame) -> Evaluator<'b> {
        Evaluator { device: self.device, frame }
    }

    fn filter(&self, frame: Frame, conditions: &[Expr], wanted: &[Symbol]) -> Attempt<Frame> {
        if conditions.is_empty() {
            return Ok(frame);
        }
        frame.gather(&self.on(&frame).column(&Expr::all(conditions.iter().cloned()))?.true_rows()?, wanted)
    }

    fn join(&self, node: &Node, join: &HashJoin, emit: Emit) -> Attempt {
        let (kind, is_swapped) =
            support::join_kind(&join.kind).ok_or_else(|| Error::internal("a join has no kernel"))?;
        let (keys, conditions) = (&join.keys, join.residual.as_slice());
        let mut sides = [
            (node.inputs[0], keys.iter().map(|key| &key.left).collect::<Vec<_>>()),
            (node.inputs[1], keys.iter().map(|key| &key.right).collect()),
        ];
        if is_swapped {
            sides.reverse();
        }
        let [(probe_side, probe_keys), (build_side, build_keys)] = sides;
        let paired: Vec<_> = node.columns.iter().chain(conditions.iter().flat_map(Expr::symbols)).cloned().collect();
        let evaluate = |frame: &Frame, keys: &[&Expr]| {
            keys.iter().map(|key| self.on(frame).column(key)).collect::<Attempt<Vec<_>>>()
        };

        let mut pieces = Vec::new();
        self.input(build_side, &mut |frame| {
            pieces.push(frame);
            Ok(())
        })?;
        let mut build = Frame::concat(&std::mem::take(&mut pieces))?;
        let table = JoinTable::build(&evaluate(&build, &build_keys)?)?;
        if kind == DeviceJoinKind::Left {
            // Unpaired rows get NULLs, which a dictionary may have no code for.
            build = build.map(build.rows, &paired, |values| values.decoded().map(Values::from))?;
        }

        self.input(probe_side, &mut |probe| {
            for pairs in table.probe(&evaluate(&probe, &probe_keys)?, kind)?.pieces(self.piece_rows()) {
                self.context.check_cancelled()?;
                let pairs = pairs?;
                let mut frame = probe.gather(&pairs.probe, &paired)?;
                if let Some(rows) = &pairs.build {
                    frame.columns.extend(build.gather(rows, &paired)?.columns);
                }
                emit(self.filter(frame, conditions, &node.columns)?)?;
            }
            Ok(())
        })
    }

    fn aggregate(&self, input: NodeId, keys: &[(Symbol, Expr)], calls: &[&(Symbol, Aggregate)]) -> Attempt<Frame> {
        let mut so_far: Option<(Grouped, Vec<Values>)> = None;
        self.input(input, &mut |frame| {
            let keys = keys.iter().map(|(_, key)| self.on(&frame).values(key)).collect::<Attempt<Vec<_>>>()?;
            let stored: Vec<DeviceColumn> = keys.iter().map(|key| key.stored.clone()).collect();
            let measures = calls.iter().map(|(_, call)| self.measure(&frame, call)).collect::<Attempt<Vec<_>>>()?;
            let mut grouped = self.device.group_by(frame.rows, &stored, &measures)?;
            if let Some((earlier, _)) = so_far.take() {
                grouped = earlier.merge(&grouped)?;
            }
            let keys = keys.iter().zip(grouped.keys()).map(|(key, groups)| key.with(groups.clone())).collect();
            so_far = Some((grouped, keys));
            Ok(())
        })?;

        let (grouped, key_values) = so_far.ok_or_else(|| Error::internal("an operator gave no piece"))?;
        let symbols = keys.iter().map(|(symbol, _)| symbol).chain(calls.iter().map(|(symbol, _)| symbol));
        let values = key_values.into_iter().chain(grouped.finish()?.into_iter().map(Values::from));
        Ok(Frame {
            rows: grouped.keys().first().map_or(1, DeviceColumn::len),
            columns: symbols.cloned().zip(values).collect(),
        })
    }

    fn measure(&self, frame: &Frame, call: &Aggregate) -> Attempt<Measure> {
        let function = support::aggregate(call).ok_or_else(|| Error::internal("an aggregate has no kernel"))?;
        let evaluator = self.on(frame);
        let argument = call.args.first().map(|argument| evaluator.column(argument)).transpose()?;
        let Some(filter) = &call.filter else {
            return Ok(argument.map_or(Measure::Rows, |values| Measure::Of(function, values)));
        };
        // Every aggregate here skips NULLs, so a row is left out by making it one.
        let passes = evaluator.column(filter)?;
        let values = argument.unwrap_or_else(|| passes.clone());
        Ok(Measure::Of(function, passes.choose(&values, &evaluator.constant(&Scalar::null(values.data_type()))?)?))
    }
}
