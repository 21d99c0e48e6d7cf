//! Small tools for taking plans apart and putting them together.

use querna_expr::{Aggregate, Comparison, Expr, Op, Scalar, Symbol, Type};
use smallvec::{SmallVec, smallvec};

use crate::{JoinKind, Plan, SharedId};

pub(crate) type SymbolSet = hashbrown::HashSet<Symbol>;
pub(crate) type SymbolMap<T> = hashbrown::HashMap<Symbol, T>;

impl Plan {
    /// A copy that defines symbols of its own, so that both can stand in one tree. Its output matches by position.
    pub fn with_fresh_symbols(&self) -> Self {
        let mut copy = self.clone();
        Renamer::default().rename(&mut copy);
        copy
    }

    /// This node and all below it, parents first.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Plan> {
        let mut pending: SmallVec<[_; 8]> = smallvec![self];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.inputs())))
    }

    pub(crate) fn has_join(&self) -> bool {
        self.nodes().any(|node| matches!(node, Self::Join(_)))
    }

    /// No rows of these columns.
    pub(crate) fn empty(columns: Vec<Symbol>) -> Self {
        Self::Values { columns, rows: Vec::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Values { rows, .. } if rows.is_empty())
    }

    /// Moves the plan out, to be put back later.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::empty(Vec::new()))
    }

    pub(crate) fn map_inputs(mut self, mut change: impl FnMut(Plan) -> Plan) -> Self {
        self.inputs_mut().into_iter().for_each(|input| *input = change(input.take()));
        self
    }

    /// Adds computed columns.
    pub(crate) fn extend(self, columns: Vec<(Symbol, Expr)>) -> Self {
        if columns.is_empty() {
            return self;
        }
        let kept = passed(&self.output());
        self.project([kept, columns].concat())
    }

    pub(crate) fn output_set(&self) -> SymbolSet {
        self.output().into_iter().collect()
    }

    /// The id that this node defines.
    pub(crate) fn shared_id(&self) -> Option<SharedId> {
        if let Self::With { id, .. } = self { Some(*id) } else { None }
    }

    /// The symbols that this node lists as its own, including those that it passes through by name.
    fn listed_symbols_mut(&mut self) -> Vec<&mut Symbol> {
        fn firsts<T>(columns: &mut [(Symbol, T)]) -> impl Iterator<Item = &mut Symbol> {
            columns.iter_mut().map(|(symbol, _)| symbol)
        }
        match self {
            Self::Scan(scan) => scan.columns.iter_mut().map(|(_, symbol)| symbol).collect(),
            Self::Values { columns, .. }
            | Self::Union { columns, .. }
            | Self::Recursive { columns, .. }
            | Self::Previous { columns, .. } => columns.iter_mut().collect(),
            Self::Project { columns, .. } | Self::Unnest { lists: columns, .. } => firsts(columns).collect(),
            Self::Reference { columns, .. } => firsts(columns).collect(),
            Self::Aggregate { keys, aggregates, .. } => firsts(keys).chain(firsts(aggregates)).collect(),
            Self::Window(window) => firsts(&mut window.calls).collect(),
            Self::Join(join) => match &mut join.kind {
                JoinKind::Mark { mark, .. } => vec![mark],
                _ => Vec::new(),
            },
            Self::Nearest(_) => Vec::new(),
            Self::Filter { .. } | Self::Sort { .. } | Self::Limit { .. } | Self::With { .. } => Vec::new(),
        }
    }
}

#[derive(Default)]
struct Renamer {
    symbols: SymbolMap<Symbol>,
    shared: hashbrown::HashMap<SharedId, SharedId>,
}

impl Renamer {
    fn rename(&mut self, plan: &mut Plan) {
        if let Plan::With { id, .. } = plan {
            *id = *self.shared.entry(*id).insert(SharedId::fresh()).get();
        }
        // Inputs come in an order in which definitions precede their uses, lateral ones included.
        plan.inputs_mut().into_iter().for_each(|input| self.rename(input));
        for symbol in plan.listed_symbols_mut() {
            *symbol = self.symbols.entry(symbol.clone()).or_insert_with(|| symbol.fresh()).clone();
        }
        plan.exprs_mut().into_iter().for_each(|expr| rename(expr, &self.symbols));
        if let Plan::Reference { id, columns } = plan
            && let Some(renamed) = self.shared.get(id)
        {
            *id = *renamed;
            for (_, defined) in columns {
                *defined = self.symbols.get(defined).unwrap_or(defined).clone();
            }
        }
    }
}

/// Makes `expr` read other columns.
pub(crate) fn rename(expr: &mut Expr, names: &SymbolMap<Symbol>) {
    expr.replace(&mut |node| names.get(node.as_column()?).map(Expr::column));
}

/// A copy of `expr` that reads other columns.
pub(crate) fn renamed(expr: &Expr, names: &SymbolMap<Symbol>) -> Expr {
    let mut copy = expr.clone();
    rename(&mut copy, names);
    copy
}

/// A copy of `call` that reads other columns.
pub(crate) fn renamed_call(call: &Aggregate, names: &SymbolMap<Symbol>) -> Aggregate {
    let mut copy = call.clone();
    copy.exprs_mut().for_each(|expr| rename(expr, names));
    copy
}

/// A condition as a comparison of a column with a literal, in that order.
pub(crate) fn column_against_literal(condition: &Expr) -> Option<(&Symbol, Comparison, &Scalar)> {
    let (Op::Compare(comparison), [a, b]) = (&condition.op, &condition.args[..]) else { return None };
    match (&a.op, &b.op) {
        (Op::Column(column), Op::Literal(value)) => Some((column, *comparison, value)),
        (Op::Literal(value), Op::Column(column)) => Some((column, comparison.mirrored(), value)),
        _ => None,
    }
}

/// The two columns that a condition says are equal.
pub(crate) fn equal_columns(condition: &Expr) -> Option<(&Symbol, &Symbol)> {
    match (&condition.op, &condition.args[..]) {
        (Op::Compare(Comparison::Equal), [a, b]) => a.as_column().zip(b.as_column()),
        _ => None,
    }
}

/// Columns that pass through unchanged.
pub(crate) fn passed<'a>(symbols: impl IntoIterator<Item = &'a Symbol>) -> Vec<(Symbol, Expr)> {
    symbols.into_iter().map(|symbol| (symbol.clone(), Expr::column(symbol))).collect()
}

/// Puts in place of each of these columns the expression that defines it.
pub(crate) fn substitute(expr: &mut Expr, columns: &[(Symbol, Expr)]) {
    expr.replace(&mut |node| definition(node.as_column()?, columns).cloned());
}

pub(crate) fn definition<'a>(symbol: &Symbol, columns: &'a [(Symbol, Expr)]) -> Option<&'a Expr> {
    columns.iter().find(|(defined, _)| defined == symbol).map(|(_, expr)| expr)
}

/// Whether [`substitute`] keeps the meaning of `expr` and leaves it a fair size. Substituting without a limit would
/// double an expression at each of a chain of projections.
pub(crate) fn can_substitute(expr: &Expr, columns: &[(Symbol, Expr)]) -> bool {
    const MOST_ADDED_NODES: usize = 256;
    const MOST_DEPTH: usize = 40;
    let used = || expr.symbols().filter_map(|symbol| definition(symbol, columns));
    let added: usize = used().map(|used| used.nodes().count() - 1).sum();
    let is_shallow = || depth(expr) + used().map(depth).max().unwrap_or(0) <= MOST_DEPTH;
    let is_mere_name = expr.args.is_empty();
    !used().any(Expr::is_volatile) && added <= MOST_ADDED_NODES && (added == 0 || is_mere_name || is_shallow())
}

fn depth(expr: &Expr) -> usize {
    1 + expr.args.iter().map(depth).max().unwrap_or(0)
}

pub(crate) fn reads_only(expr: &Expr, symbols: &SymbolSet) -> bool {
    expr.symbols().all(|symbol| symbols.contains(symbol))
}

pub(crate) fn reads_any(expr: &Expr, symbols: &SymbolSet) -> bool {
    expr.symbols().any(|symbol| symbols.contains(symbol))
}

/// Whether values that compare equal are alike in every way, as `0.0` and `-0.0` are not.
pub(crate) fn equal_means_same(data_type: &Type) -> bool {
    !(data_type.is_floating() || data_type.is_nested() || matches!(data_type, Type::Interval))
}

/// Whether an expression gives one result for values that compare equal, such as `1 month` and `30 days`.
pub(crate) fn treats_equals_alike(expr: &Expr) -> bool {
    /// The same, except that the results need only compare equal.
    fn keeps_equals_equal(expr: &Expr) -> bool {
        match &expr.op {
            Op::Column(_) => true,
            Op::Cast { .. } if expr.data_type.is_numeric() => keeps_equals_equal(&expr.args[0]),
            Op::Call(function) if expr.data_type.is_floating() && function.keeps_zeros_equal() => {
                expr.args.iter().all(keeps_equals_equal)
            }
            _ => treats_equals_alike(expr),
        }
    }
    match &expr.op {
        Op::Column(symbol) => equal_means_same(symbol.data_type()),
        Op::Compare(_) | Op::InList(_) | Op::IsNull => expr.args.iter().all(keeps_equals_equal),
        _ => expr.args.iter().all(treats_equals_alike),
    }
}

pub(crate) fn compare(comparison: Comparison, a: Expr, b: Expr) -> Expr {
    Expr::boolean(Op::Compare(comparison), vec![a, b])
}

pub(crate) fn not(expr: Expr) -> Expr {
    Expr::boolean(Op::Not, vec![expr])
}

pub(crate) fn null(data_type: &Type) -> Expr {
    Expr::literal(Scalar::null(data_type))
}

/// `CASE WHEN condition THEN value ELSE otherwise END`, for branches of one type.
pub(crate) fn when(condition: Expr, value: Expr, otherwise: Expr) -> Expr {
    Expr { op: Op::Case, data_type: value.data_type.clone(), args: vec![condition, value, otherwise] }
}

/// `coalesce(value, otherwise)`, for arguments of one type.
pub(crate) fn or_else(value: Expr, otherwise: Expr) -> Expr {
    Expr { op: Op::Coalesce, data_type: value.data_type.clone(), args: vec![value, otherwise] }
}
