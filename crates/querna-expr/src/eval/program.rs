//! Compiles expression trees into one graph, in which equal subexpressions are one node.

use arrow::array::ArrayRef;
use arrow::compute::concat;
use hashbrown::HashMap;

use crate::compare::Range;
use crate::function::cost;
use crate::in_list::InList;
use crate::{Error, Expr, Op, Result, Symbol, Type, size};

/// A shorter constant cannot make a full batch much larger than it should be.
const LONG_CONSTANT_BYTES: usize = 256;

pub(super) type NodeId = usize;

pub(super) struct Program {
    /// Arguments come before the nodes that use them.
    pub nodes: Vec<Node>,
    /// Whether some value may be far larger than the rows that it is made from.
    pub widens: bool,
}

pub(super) struct Node {
    pub step: Step,
    pub args: Vec<NodeId>,
    pub arg_types: Vec<Type>,
    pub data_type: Type,
    pub reads: Reads,
    /// Whether more than one place uses the value, so that it is worth keeping.
    pub is_shared: bool,
    /// The cost of a row, without that of the arguments.
    pub cost: u32,
    /// Whether it depends on one column of dates alone, and costs more than looking its result up by the day.
    pub is_by_day: bool,
}

pub(super) enum Step {
    /// A column of the batch.
    Input(usize),
    Range(Range),
    InList(InList),
    /// A CASE whose results are all constant text: the arguments are the conditions, and these are the results.
    Label(ArrayRef),
    Op(Op),
}

/// What a node's value depends on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reads {
    Nothing,
    /// This input node alone.
    One(NodeId),
    More,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Op(&'a Op, &'a Type),
    Range(Range),
}

struct Compiler<'a> {
    input: &'a [Symbol],
    /// Positions in `input`, once so many columns have been sought that it pays to index them.
    positions: HashMap<&'a Symbol, usize>,
    nodes: Vec<Node>,
    known: HashMap<(Identity<'a>, Vec<NodeId>), NodeId>,
}

impl Program {
    /// The program, and the node of each expression.
    pub fn compile(exprs: &[Expr], input: &[Symbol]) -> Result<(Self, Vec<NodeId>)> {
        let mut compiler =
            Compiler { input, positions: HashMap::default(), nodes: Vec::new(), known: HashMap::default() };
        let outputs: Vec<_> = exprs.iter().map(|expr| compiler.add(expr)).collect::<Result<_>>()?;
        let mut nodes = compiler.nodes;
        let mut uses = vec![0_usize; nodes.len()];
        nodes.iter().flat_map(|node| &node.args).chain(&outputs).for_each(|&id| uses[id] += 1);
        nodes.iter_mut().zip(uses).for_each(|(node, uses)| node.is_shared = uses > 1);
        Ok((Self { widens: widens(&nodes, &outputs), nodes }, outputs))
    }
}

impl<'a> Compiler<'a> {
    fn add(&mut self, expr: &'a Expr) -> Result<NodeId> {
        if let Some((value, range)) = as_range(expr) {
            let value = self.add(value)?;
            return Ok(self.add_range(value, range));
        }
        let args = match expr.op {
            Op::And | Op::Or => self.add_terms(expr)?,
            _ => expr.args.iter().map(|arg| self.add(arg)).collect::<Result<_>>()?,
        };
        if let (Op::And | Op::Or, &[only]) = (&expr.op, &args[..]) {
            return Ok(only);
        }
        let key = (Identity::Op(&expr.op, &expr.data_type), args);
        if let Some(&id) = self.known.get(&key) {
            return Ok(id);
        }
        let mut args = key.1.clone();
        let step = match &expr.op {
            Op::Column(symbol) => {
                let position = self.position(symbol);
                Step::Input(position.ok_or_else(|| Error::Internal(format!("the input has no column {symbol:?}")))?)
            }
            Op::InList(items) => Step::InList(InList::new(items, &expr.args[0].data_type.physical())?),
            op => match labels(expr)? {
                Some(labels) => {
                    args = args.chunks_exact(2).map(|branch| branch[0]).collect();
                    Step::Label(labels)
                }
                None => Step::Op(op.clone()),
            },
        };
        let id = self.push(step, args, expr.data_type.clone(), own_cost(expr));
        if matches!(&expr.op, Op::Call(function) if function.is_volatile()) {
            self.nodes[id].reads = Reads::More;
        } else {
            self.known.insert(key, id);
        }
        Ok(id)
    }

    fn position(&mut self, symbol: &Symbol) -> Option<usize> {
        const MOST_SEARCHES: usize = 64;
        if self.nodes.len() < MOST_SEARCHES {
            return self.input.iter().position(|column| column == symbol);
        }
        if self.positions.is_empty() {
            self.positions = self.input.iter().enumerate().rev().map(|(position, column)| (column, position)).collect();
        }
        self.positions.get(symbol).copied()
    }

    /// The terms of an AND or OR: cheap ones first, those that can fail last and in their order, and the ranges that
    /// an AND sets on one value as one.
    fn add_terms(&mut self, expr: &'a Expr) -> Result<Vec<NodeId>> {
        let mut terms: Vec<_> = expr.args.iter().collect();
        terms.sort_by_cached_key(|term| if term.can_fail() { u32::MAX } else { term.nodes().map(own_cost).sum() });
        let mut ids: Vec<NodeId> = Vec::with_capacity(terms.len());
        for term in terms {
            let id = self.add(term)?;
            let mut earlier = ids.iter().enumerate().filter(|_| expr.op == Op::And);
            match earlier.find_map(|(place, &earlier)| Some((place, self.intersection(earlier, id)?))) {
                Some((place, range)) => ids[place] = self.add_range(self.nodes[id].args[0], range),
                None => ids.push(id),
            }
        }
        Ok(ids)
    }

    fn intersection(&self, a: NodeId, b: NodeId) -> Option<Range> {
        match (&self.nodes[a], &self.nodes[b]) {
            (Node { step: Step::Range(a), args: a_args, .. }, Node { step: Step::Range(b), args: b_args, .. }) => {
                a.intersection(*b).filter(|_| a_args == b_args)
            }
            _ => None,
        }
    }

    fn add_range(&mut self, value: NodeId, range: Range) -> NodeId {
        let key = (Identity::Range(range), vec![value]);
        self.known.get(&key).copied().unwrap_or_else(|| {
            let id = self.push(Step::Range(range), vec![value], Type::Boolean, cost::VECTOR);
            self.known.insert(key, id);
            id
        })
    }

    fn push(&mut self, step: Step, args: Vec<NodeId>, data_type: Type, cost: u32) -> NodeId {
        let id = self.nodes.len();
        let own = if matches!(step, Step::Input(_)) { Reads::One(id) } else { Reads::Nothing };
        let reads = args.iter().fold(own, |so_far, &arg| match (so_far, self.nodes[arg].reads) {
            (Reads::Nothing, only) | (only, Reads::Nothing) => only,
            (a, b) if a == b => a,
            _ => Reads::More,
        });
        let reads_dates = |input: NodeId| self.nodes.get(input).is_some_and(|input| input.data_type == Type::Date);
        let is_dear = cost >= cost::SCALAR || args.iter().any(|&arg| self.nodes[arg].is_by_day);
        let is_by_day = matches!(reads, Reads::One(input) if reads_dates(input)) && is_dear && !data_type.is_nested();
        let arg_types = args.iter().map(|&arg| self.nodes[arg].data_type.clone()).collect();
        self.nodes.push(Node { step, args, arg_types, data_type, reads, is_shared: false, cost, is_by_day });
        id
    }
}

/// Whether some node is a function that widens, or may copy a long constant into each row.
fn widens(nodes: &[Node], outputs: &[NodeId]) -> bool {
    let is_long_constant = |&id: &NodeId| match &nodes[id].step {
        Step::Op(Op::Literal(value)) => size::of_array(value.array()) > LONG_CONSTANT_BYTES,
        _ => false,
    };
    let node_widens = |node: &Node| match &node.step {
        Step::Op(Op::Call(function)) if function.widens() => true,
        _ => node.args.iter().any(is_long_constant) && size::of_type(&node.data_type.physical()).is_none(),
    };
    outputs.iter().any(is_long_constant) || nodes.iter().any(node_widens)
}

fn as_range(expr: &Expr) -> Option<(&Expr, Range)> {
    let (Op::Compare(comparison), [a, b]) = (&expr.op, &expr.args[..]) else { return None };
    match (a.as_literal(), b.as_literal()) {
        (_, Some(constant)) => Some((a, Range::new(*comparison, constant)?)),
        (Some(constant), _) => Some((b, Range::new(comparison.mirrored(), constant)?)),
        _ => None,
    }
}

/// The results of a CASE, if they are all constant text.
fn labels(expr: &Expr) -> Result<Option<ArrayRef>> {
    if expr.op != Op::Case || expr.data_type != Type::Text {
        return Ok(None);
    }
    let results = expr.args.chunks(2).map(|branch| Some(branch.last()?.as_literal()?.array().as_ref()));
    Ok(results.collect::<Option<Vec<_>>>().map(|results| concat(&results)).transpose()?)
}

fn own_cost(expr: &Expr) -> u32 {
    let is_plain = |data_type: &Type| data_type.is_numeric() || data_type.is_temporal() || *data_type == Type::Boolean;
    let all_plain = is_plain(&expr.data_type) && expr.args.iter().all(|arg| is_plain(&arg.data_type));
    let unit = if all_plain { cost::VECTOR } else { cost::SCALAR };
    match &expr.op {
        Op::Column(_) | Op::Literal(_) | Op::And | Op::Or | Op::Not | Op::IsNull => 0,
        Op::Call(function) => function.cost(),
        Op::Cast { .. } if !all_plain => cost::TEXT,
        Op::InList(items) => unit * items.len().min(16) as u32,
        Op::Cast { .. } | Op::Compare(_) | Op::Case | Op::Coalesce => unit,
    }
}
