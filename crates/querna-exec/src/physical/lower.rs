//! Makes the physical plan of a logical one, from the top down.

use std::sync::Arc;

use hashbrown::HashMap;
use querna_expr::{Aggregate, Expr, SortKey, Symbol};
use querna_plan::{Join, JoinKey, JoinKind, NearestJoin, Plan, PlanProperties, Scan, SharedId, WindowNode};
use querna_source::{Error, Result};

use super::demand::Demand;
use super::join::HashJoin;
use super::operator::{HashAggregate, IndexedNearest, JoinFilter, Operator, Sort, SortWindow, TableScan};
use super::plan::{Node, NodeId, PhysicalPlan, Placement};

/// The root gives the logical plan's output, and every node is on the CPU.
pub(crate) fn lower(plan: &Plan) -> Result<PhysicalPlan> {
    let mut lowering = Lowering::default();
    lowering.whole((plan, &Arc::new(PlanProperties::of(plan))))?;
    Ok(PhysicalPlan { nodes: lowering.nodes })
}

/// A logical plan, with what is known about its rows.
type Logical<'a> = (&'a Plan, &'a Arc<PlanProperties>);

#[derive(Default)]
struct Lowering {
    nodes: Vec<Node>,
    /// The node of each `WITH` and recursion so far.
    shared: HashMap<SharedId, NodeId>,
}

impl Lowering {
    fn whole(&mut self, logical: Logical) -> Result<NodeId> {
        self.node(logical, Demand::of(&logical.0.output()))
    }

    fn node(&mut self, (plan, known): Logical, demand: Demand) -> Result<NodeId> {
        // Its inputs may need its id, so it takes its place before it has its operator.
        let id = NodeId(self.nodes.len());
        self.nodes.push(Node {
            operator: Operator::With,
            inputs: Vec::new(),
            columns: demand.among(&plan.output()),
            may_have_weights: demand.weighted,
            placement: Placement::default(),
            grid: None,
            estimated_rows: known.rows(),
        });
        let inputs: Vec<_> = plan.inputs().into_iter().zip(&known.inputs).collect();
        let (operator, inputs) = self.operator(id, plan, &inputs, demand)?;
        (self.nodes[id.0].operator, self.nodes[id.0].inputs) = (operator, inputs);
        Ok(id)
    }

    fn operator(
        &mut self,
        id: NodeId,
        plan: &Plan,
        inputs: &[Logical],
        demand: Demand,
    ) -> Result<(Operator, Vec<NodeId>)> {
        let (operator, below) = match plan {
            Plan::Scan(table) => return Ok((scan(table, demand), Vec::new())),
            Plan::Values { columns, rows } => return Ok((values(columns, rows, &demand), Vec::new())),
            Plan::Filter { conditions, .. } => (Operator::Filter(conditions.clone()), demand.reading(conditions)),
            Plan::Project { columns, .. } => {
                let wanted: Vec<_> =
                    columns.iter().filter(|(symbol, _)| demand.columns.contains(symbol)).cloned().collect();
                let below = demand.below(&wanted);
                (Operator::Project(wanted), below)
            }
            Plan::Join(join) => return self.join(id, join, inputs, demand),
            Plan::Nearest(join) => return self.nearest(join, inputs, &demand),
            Plan::Aggregate { keys, aggregates, .. } => aggregate(keys, aggregates, inputs[0], &demand),
            Plan::Window(node) => window(plan, node, inputs[0].1, &demand),
            Plan::Sort { keys, limit, .. } => sort(id, keys, *limit, demand),
            Plan::Unnest { lists, .. } => (Operator::Unnest(lists.clone()), demand.reading(plan.exprs())),
            &Plan::Limit { ref input, offset, limit } => {
                let read = limit.filter(|_| matches!(**input, Plan::Scan(_))).map(|rows| rows.saturating_add(offset));
                (
                    Operator::Limit { offset, limit },
                    Demand { columns: demand.columns, limit: read, ..Demand::default() },
                )
            }
            Plan::Union { columns, .. } => return self.union(columns, inputs, &demand),
            Plan::Recursive { id: name, columns, distinct, .. } => {
                self.shared.insert(*name, id);
                self.nodes[id.0].columns.clone_from(columns);
                let rounds = vec![self.whole(inputs[0])?, self.whole(inputs[1])?];
                return Ok((Operator::Recursive { distinct: *distinct }, rounds));
            }
            Plan::Previous { id: name, columns } => {
                self.nodes[id.0].columns.clone_from(columns);
                return Ok((Operator::Previous { recursion: self.named(name)? }, Vec::new()));
            }
            Plan::With { id: name, .. } => {
                let definition = self.whole(inputs[0])?;
                self.shared.insert(*name, id);
                return Ok((Operator::With, vec![definition, self.node(inputs[1], demand)?]));
            }
            Plan::Reference { id: name, columns } => {
                let wanted = columns.iter().filter(|(symbol, _)| demand.columns.contains(symbol));
                let defined = wanted.map(|(_, defined)| defined.clone()).collect();
                return Ok((Operator::Reference { with: self.named(name)?, defined }, Vec::new()));
            }
        };
        Ok((operator, vec![self.node(inputs[0], below)?]))
    }

    fn named(&self, name: &SharedId) -> Result<NodeId> {
        self.shared.get(name).copied().ok_or_else(|| Error::internal("a reference has no WITH or recursion"))
    }

    fn union(&mut self, columns: &[Symbol], arms: &[Logical], demand: &Demand) -> Result<(Operator, Vec<NodeId>)> {
        let (mut matching, mut inputs) = (Vec::new(), Vec::new());
        for &arm in arms {
            let pairs = columns.iter().zip(arm.0.output()).filter(|(symbol, _)| demand.columns.contains(*symbol));
            let (renamed, own): (Vec<_>, _) =
                pairs.map(|(symbol, own)| ((symbol.clone(), Expr::column(&own)), own)).unzip();
            inputs.push(self.node(arm, demand.below(&renamed))?);
            matching.push(own);
        }
        Ok((Operator::Union(matching), inputs))
    }

    fn nearest(&mut self, join: &NearestJoin, inputs: &[Logical], demand: &Demand) -> Result<(Operator, Vec<NodeId>)> {
        let outputs = [&join.left, &join.right].map(|side| demand.among(&side.output()));
        let needs =
            |side: usize| Demand::of(&outputs[side]).reading(join.metric.coordinates.iter().map(|pair| &pair[side]));
        let inputs = vec![self.node(inputs[0], needs(0))?, self.node(inputs[1], needs(1))?];
        let ([left, right], measure, metric) = (outputs, join.measure.clone(), join.metric.clone());
        let node = IndexedNearest { measure, metric, count: join.count, is_outer: join.is_outer, left, right };
        Ok((Operator::Nearest(Arc::new(node)), inputs))
    }

    fn join(&mut self, id: NodeId, join: &Join, inputs: &[Logical], demand: Demand) -> Result<(Operator, Vec<NodeId>)> {
        let node = HashJoin::new(join, |symbol| demand.columns.contains(symbol), inputs[0].1.rows());
        let needs = |output: &[Symbol], side: fn(&JoinKey) -> &Expr| {
            Demand::of(output).reading(node.keys.iter().map(side).chain(node.pair_exprs()))
        };
        let right =
            Demand { filters: filters_for_right(&node, &demand.filters), ..needs(&node.right, |key| &key.right) };

        let mut left = needs(&node.left, |key| &key.left);
        left.weighted = demand.weighted && !join.conditions.iter().chain(&node.test).any(Expr::is_volatile);
        // A left row that is dropped early would make a right row seem unpaired.
        if !node.has_tail() {
            left.filters.extend(demand.filters.into_iter().filter(|filter| node.left.contains(&filter.column)));
            left.cutoff = demand.cutoff.filter(|(_, key)| node.left.contains(key));
        }
        let filtering_keys = node.keys.iter().enumerate().filter(|(_, key)| node.filters_by(key));
        left.filters.extend(filtering_keys.filter_map(|(position, key)| JoinFilter::new(id, position, &key.left)));

        let inputs = vec![self.node(inputs[0], left)?, self.node(inputs[1], right)?];
        Ok((Operator::Join(Arc::new(node)), inputs))
    }
}

/// Filters from above that may go to a join's right side: its own, and those on left columns that equal a right key.
fn filters_for_right(join: &HashJoin, filters: &[JoinFilter]) -> Vec<JoinFilter> {
    use JoinKind::*;
    let drops_with_right_row = matches!(join.kind, Inner | Right | RightSemi | RightAnti);
    let own = filters.iter().filter(|filter| drops_with_right_row && join.right.contains(&filter.column)).cloned();
    let keys = join.keys.iter().filter(|_| !join.has_tail() && !join.is_in_test);
    let carried = keys.flat_map(|key| {
        let on_left = filters.iter().filter(|filter| key.left.as_column() == Some(&filter.column));
        on_left.filter_map(|filter| filter.on(&key.right))
    });
    own.chain(carried).collect()
}

fn scan(table: &Scan, demand: Demand) -> Operator {
    let has = |column: &Symbol| table.columns.iter().any(|(_, symbol)| symbol == column);
    let cutoff = demand.cutoff.clone().filter(|(_, key)| demand.columns.contains(key) && has(key));
    let mut demand = demand.reading(&table.filters);
    demand.filters.retain(|filter| has(&filter.column));
    demand.columns.extend(demand.filters.iter().map(|filter| filter.column.clone()));
    Operator::Scan(TableScan {
        source: table.source.clone(),
        columns: table.columns.iter().filter(|(_, symbol)| demand.columns.contains(symbol)).cloned().collect(),
        conditions: table.filters.clone(),
        join_filters: demand.filters,
        cutoff,
        limit: demand.limit.filter(|_| table.filters.is_empty()),
        weighted: demand.weighted,
        usage: table.usage.clone(),
    })
}

fn values(columns: &[Symbol], rows: &[Vec<Expr>], demand: &Demand) -> Operator {
    let wanted: Vec<_> = (0..columns.len()).filter(|&column| demand.columns.contains(&columns[column])).collect();
    Operator::Values(rows.iter().map(|row| wanted.iter().map(|&column| row[column].clone()).collect()).collect())
}

fn aggregate(
    keys: &[(Symbol, Expr)],
    calls: &[(Symbol, Aggregate)],
    (input, known): Logical,
    demand: &Demand,
) -> (Operator, Demand) {
    let merges = calls.iter().all(|(_, call)| call.can_merge());
    let weighted = merges || input.streams_weights() && calls.iter().all(|(_, call)| call.takes_weights());
    let below = Demand { filters: demand.below(keys).filters, weighted, ..Demand::default() };
    let exprs = keys.iter().map(|(_, key)| key).chain(calls.iter().flat_map(|(_, call)| call.exprs()));
    let node = HashAggregate { keys: keys.to_vec(), calls: calls.to_vec(), weighted, input: known.clone() };
    (Operator::Aggregate(node), below.reading(exprs))
}

fn window(plan: &Plan, window: &WindowNode, input: &Arc<PlanProperties>, demand: &Demand) -> (Operator, Demand) {
    let kept = demand.among(&window.input.output());
    let below = Demand::of(&kept).reading(plan.exprs());
    let node = SortWindow {
        partition: window.partition.clone(),
        order: window.order.clone(),
        calls: window.calls.clone(),
        first_rows: window.first_rows,
        kept,
        input: input.clone(),
    };
    (Operator::Window(node), below)
}

fn sort(id: NodeId, keys: &[SortKey], limit: Option<usize>, demand: Demand) -> (Operator, Demand) {
    let node = Sort { keys: keys.to_vec(), limit };
    let cutoff = node.cutoff_key().and_then(|key| key.expr.as_column()).map(|column| (id, column.clone()));
    let below = Demand { columns: demand.columns, cutoff, ..Demand::default() };
    (Operator::Sort(node), below.reading(keys.iter().map(|key| &key.expr)))
}
