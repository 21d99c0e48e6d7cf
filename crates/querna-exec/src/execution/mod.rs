//! Runs a physical plan: makes each pipeline from its nodes, once the results that it reads are there.

mod graph;

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use querna_expr::{Expr, Symbol};
use querna_plan::Plan;
use querna_source::{Error, Result};

use self::graph::{Needless, Pipelines};
use crate::context::Context;
use crate::cutoff::Cutoff;
use crate::join::BuildSide;
use crate::join::nearest::{self, Candidates};
use crate::key_filter::KeyFilter;
use crate::meter::Meter;
use crate::physical::{
    Backends, HashJoin, JoinFilter, NodeId, Operator, PhysicalPlan, PlannedPipeline, TableScan, cut, lower,
};
use crate::pipeline::{BatchStream, Batches, Filter, Pipeline, Run};
use crate::spill::Store;
use crate::{aggregate, device, grid, join, limit, order, recursion, scan, unnest, values, window};

/// A pipeline over fewer rows than this ends before another thread could start on it.
const FEW_ROWS: f64 = 10_000.0;

/// The rows of a plan that an operator has made for its own use. Its pipelines join those of the running query.
pub(crate) fn run(context: &Context, plan: &Plan) -> Result<Pipeline> {
    Program::new(lower(plan)?).rows(context, PhysicalPlan::ROOT)
}

/// As [`run`], to be read in order.
pub(crate) fn stream(context: &Context, plan: &Plan) -> Result<Batches> {
    Ok(Box::new(BatchStream::new(context, run(context, plan)?, None)))
}

/// A plan, and all that is needed to run any subtree of it, any number of times.
#[derive(Clone)]
pub(crate) struct Program {
    pub(crate) plan: Arc<PhysicalPlan>,
    /// One for each node, or none.
    pub(crate) meters: Arc<[Meter]>,
    backends: Backends,
    /// The rows of each `WITH`, and of the last round of each recursion, around the subtree.
    shared: HashMap<NodeId, Store>,
}

impl Program {
    pub(crate) fn new(plan: PhysicalPlan) -> Self {
        Self { plan: Arc::new(plan), meters: Arc::default(), backends: Backends::AsPlaced, shared: HashMap::new() }
    }

    /// Runs all pipelines of a subtree but the last, and gives that one.
    pub(crate) fn rows(&self, context: &Context, top: NodeId) -> Result<Pipeline> {
        let mut pipelines = cut(&self.plan, top, self.backends);
        pipelines.pop();
        let results = Results { shared: self.shared.clone(), ..Results::default() };
        let execution = Execution { program: self, results: Arc::new(Mutex::new(results)) };
        graph::run(context, &pipelines, &execution)?;
        execution.exactly(context, top)
    }

    /// The rows of a node that is placed on a device, whose inputs run as subtrees.
    fn on_device(&self, context: &Context, top: NodeId) -> Result<Pipeline> {
        // The caller counts this node's rows, even if the CPU has to compute them after all.
        let below = |(id, meter): (usize, &Meter)| if id == top.0 { Meter::default() } else { meter.clone() };
        let meters: Arc<[_]> = self.meters.iter().enumerate().map(below).collect();
        let rows_of = |node, backends| Self { backends, meters: meters.clone(), ..self.clone() }.rows(context, node);
        device::run(context, &self.plan, &meters, top, &rows_of)
    }
}

/// One run of a subtree.
struct Execution<'a> {
    program: &'a Program,
    results: Arc<Mutex<Results>>,
}

/// What pipelines leave for later ones, by the node that consumed them.
#[derive(Default)]
struct Results {
    rows: HashMap<NodeId, Pipeline>,
    build_sides: HashMap<NodeId, BuildSide>,
    candidates: HashMap<NodeId, Candidates>,
    shared: HashMap<NodeId, Store>,
    cutoffs: HashMap<NodeId, Cutoff>,
}

fn missing() -> Error {
    Error::internal("a pipeline started before its input had ended")
}

impl Pipelines for Execution<'_> {
    fn start(&self, context: &Context, pipeline: &PlannedPipeline) -> Result<Run<Needless>> {
        let (id, results) = (pipeline.consumer.ok_or_else(missing)?, self.results.clone());
        let (context, input) = (&self.context_of(context, id), pipeline.nodes[0]);
        let run = match &self.program.plan[id].operator {
            Operator::Aggregate(node) => aggregate::aggregate(context, self.open(context, input)?, node)?,
            Operator::Window(node) => window::window(context, self.exactly(context, input)?, node)?,
            Operator::Sort(node) => {
                let cutoff = node.cutoff_key().and_then(Cutoff::new);
                results.lock().cutoffs.extend(cutoff.clone().map(|cutoff| (id, cutoff)));
                order::sort(context, self.exactly(context, input)?, &node.keys, node.limit, cutoff)?
            }
            Operator::Join(node) => {
                let probe_side = pipeline.probe_side.clone();
                return Ok(join::build(context, node.clone(), self.exactly(context, input)?).then(move |built| {
                    let needless = if matches!(built, BuildSide::Empty) { probe_side } else { 0..0 };
                    results.lock().build_sides.insert(id, built);
                    Ok(needless)
                }));
            }
            Operator::Nearest(node) => {
                return Ok(nearest::build(context, node.clone(), self.open(context, input)?)?.then(move |built| {
                    results.lock().candidates.insert(id, built);
                    Ok(0..0)
                }));
            }
            Operator::With => {
                return Ok(Store::collecting(context, self.exactly(context, input)?, "a shared subquery").then(
                    move |rows| {
                        results.lock().shared.insert(id, rows);
                        Ok(0..0)
                    },
                ));
            }
            _ => return Err(Error::internal("a pipeline ends in an operator that streams")),
        };
        Ok(run.then(move |rows| {
            results.lock().rows.insert(id, rows);
            Ok(0..0)
        }))
    }

    fn is_long(&self, pipeline: &PlannedPipeline) -> bool {
        pipeline.nodes.iter().map(|&id| &self.program.plan[id]).any(|node| match &node.operator {
            Operator::Scan(scan) => scan.source.estimated_rows() > FEW_ROWS,
            _ => node.estimated_rows > FEW_ROWS,
        })
    }
}

impl Execution<'_> {
    fn context_of(&self, context: &Context, id: NodeId) -> Context {
        Context { meter: self.program.meters.get(id.0).cloned().unwrap_or_default(), ..context.clone() }
    }

    /// The program for a subtree that runs later, and may read the shared rows that there are by now.
    fn subprogram(&self) -> Program {
        Program { shared: self.results.lock().shared.clone(), ..self.program.clone() }
    }

    /// A pipeline for just the node's columns, for an operator that keeps its input or knows it by position.
    fn exactly(&self, context: &Context, id: NodeId) -> Result<Pipeline> {
        self.open(context, id)?.select(&self.program.plan[id].columns)
    }

    fn open(&self, context: &Context, id: NodeId) -> Result<Pipeline> {
        // A grid counts its own rows.
        if self.program.meters.is_empty() || self.program.plan[id].grid.is_some() {
            return self.operator(context, id);
        }
        let context = self.context_of(context, id);
        Ok(self.operator(&context, id)?.metered(&context.meter))
    }

    fn operator(&self, context: &Context, id: NodeId) -> Result<Pipeline> {
        let node = &self.program.plan[id];
        let (columns, inputs) = (node.columns.clone(), &node.inputs);
        if node.placement.is_on_device && self.program.backends == Backends::AsPlaced {
            let (context, program) = (context.clone(), self.subprogram());
            return Ok(Pipeline::deferred(columns, move || program.on_device(&context, id)));
        }
        if node.grid.is_some() {
            let (context, plan) = (context.clone(), self.program.plan.clone());
            return Ok(Pipeline::deferred(columns, move || grid::rows(&context, &plan, id)));
        }
        match &node.operator {
            Operator::Scan(table) => self.scan(context, table, columns),
            Operator::Values(rows) => values::values(context, columns, rows),
            Operator::Filter(conditions) => {
                let input = self.open(context, inputs[0])?;
                let filter = Filter::new(&Expr::all(conditions.iter().cloned()), &input.columns, &columns)?;
                Ok(input.then(columns, filter))
            }
            Operator::Project(columns) => self.open(context, inputs[0])?.project(columns.iter().cloned()),
            Operator::Unnest(lists) => unnest::unnest(context, self.open(context, inputs[0])?, columns, lists),
            Operator::Join(join) => self.join(context, id, join),
            Operator::Nearest(join) => {
                let candidates = self.results.lock().candidates.remove(&id).ok_or_else(missing)?;
                candidates.probe(context, join.clone(), self.open(context, inputs[0])?)
            }
            Operator::Aggregate(_) | Operator::Window(_) | Operator::Sort(_) => {
                self.results.lock().rows.remove(&id).ok_or_else(missing)
            }
            &Operator::Limit { offset, limit } => {
                let below = context.child();
                let input = self.open(&below, inputs[0])?;
                Ok(limit::limit(below, input, offset, limit))
            }
            Operator::Union(arms) if self.program.plan.is_of_parts(id) => {
                Ok(inputs.iter().zip(arms).fold(Pipeline::empty(columns), |union, (&input, arm)| {
                    let (context, program, arm) = (context.clone(), self.subprogram(), arm.clone());
                    union.chain(Pipeline::deferred(arm.clone(), move || program.rows(&context, input)?.select(&arm)))
                }))
            }
            Operator::Union(arms) => {
                inputs.iter().zip(arms).try_fold(Pipeline::empty(columns), |union, (&input, arm)| {
                    Ok(union.beside(self.open(context, input)?.select(arm)?))
                })
            }
            &Operator::Recursive { distinct } => self.recursion(context, id, distinct),
            Operator::Previous { recursion } => Ok(Pipeline::empty(columns).beside(self.shared(context, *recursion)?)),
            Operator::With => self.open(context, inputs[1]),
            Operator::Reference { with, defined } => {
                self.shared(context, *with)?.project(columns.into_iter().zip(defined.iter().map(Expr::column)))
            }
        }
    }

    fn scan(&self, context: &Context, table: &TableScan, output: Vec<Symbol>) -> Result<Pipeline> {
        let results = self.results.lock();
        let key_filter = |filter: &JoinFilter| {
            let keys = results.build_sides.get(&filter.join)?.keys(filter.key)?;
            Some(KeyFilter { symbol: filter.column.clone(), keys })
        };
        let key_filters = table.join_filters.iter().filter_map(key_filter).collect();
        let cutoff = table.cutoff.as_ref().and_then(|(sort, column)| Some(results.cutoffs.get(sort)?.on(column)));
        drop(results);
        scan::scan(context, table, output, key_filters, cutoff)
    }

    fn join(&self, context: &Context, id: NodeId, join: &HashJoin) -> Result<Pipeline> {
        let is_empty = matches!(self.results.lock().build_sides.get(&id), Some(BuildSide::Empty));
        let left = self.program.plan[id].inputs[0];
        // The scans of the left side look up the build side's keys.
        let left = if is_empty { Pipeline::empty(Vec::new()) } else { self.open(context, left)? };
        let build_side = self.results.lock().build_sides.remove(&id).ok_or_else(missing)?;
        build_side.probe(context, join, left)
    }

    fn recursion(&self, context: &Context, id: NodeId, distinct: bool) -> Result<Pipeline> {
        let node = &self.program.plan[id];
        let (first, later) = (node.inputs[0], node.inputs[1]);
        // Notes from each of thousands of rounds would say nothing.
        let mut program = Program { meters: Arc::default(), ..self.subprogram() };
        let next_round = move |context: &Context, previous| {
            program.shared.insert(id, previous);
            program.rows(context, later)
        };
        recursion::recursion(
            context,
            node.columns.clone(),
            distinct,
            self.exactly(context, first)?,
            Box::new(next_round),
        )
    }

    fn shared(&self, context: &Context, id: NodeId) -> Result<Pipeline> {
        let rows = self.results.lock().shared.get(&id).cloned();
        Ok(rows.ok_or_else(missing)?.into_pipeline(context))
    }
}
