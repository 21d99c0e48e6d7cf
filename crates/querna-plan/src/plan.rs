//! The logical plan: a tree of operators over [`Symbol`]s.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use querna_expr::{Aggregate, Expr, SortKey, Symbol};
use querna_source::{Source, Usage};
use smallvec::{SmallVec, smallvec};

use crate::{Join, JoinKind, NearestJoin, WindowNode};

/// A relation. Each symbol is defined by one node of a tree, and passes up from there.
#[derive(Clone, Debug)]
pub enum Plan {
    /// Reads a table.
    Scan(Scan),
    /// Rows of constant expressions. One row of no columns is the input of a `SELECT` without `FROM`.
    Values {
        /// The columns.
        columns: Vec<Symbol>,
        /// The rows, which may be none.
        rows: Vec<Vec<Expr>>,
    },
    /// Keeps the rows for which every condition is true.
    Filter {
        /// The rows.
        input: Box<Plan>,
        /// Conjuncts.
        conditions: Vec<Expr>,
    },
    /// Computes columns and drops all others.
    Project {
        /// The rows.
        input: Box<Plan>,
        /// The output. `(s, Expr::column(s))` passes `s` through.
        columns: Vec<(Symbol, Expr)>,
    },
    /// Pairs the rows of two inputs.
    Join(Box<Join>),
    /// Pairs each row of one input with the nearest of the other.
    Nearest(Box<NearestJoin>),
    /// One row for each group: the keys, then the aggregates. With no keys there is always one row.
    Aggregate {
        /// The rows.
        input: Box<Plan>,
        /// What to group by. `(s, Expr::column(s))` passes `s` through.
        keys: Vec<(Symbol, Expr)>,
        /// What to compute for each group.
        aggregates: Vec<(Symbol, Aggregate)>,
    },
    /// Adds window functions.
    Window(Box<WindowNode>),
    /// Repeats each row for each item of its longest list, and adds those items. Shorter lists are padded with NULLs.
    Unnest {
        /// The rows.
        input: Box<Plan>,
        /// The new columns, each with the list that it takes its values from.
        lists: Vec<(Symbol, Expr)>,
    },
    /// Orders rows. Filters, projections and limits above keep the order.
    Sort {
        /// The rows.
        input: Box<Plan>,
        /// The order.
        keys: Vec<SortKey>,
        /// How many of the first rows are wanted, if not all.
        limit: Option<usize>,
    },
    /// Skips and counts rows.
    Limit {
        /// The rows.
        input: Box<Plan>,
        /// How many to skip.
        offset: usize,
        /// How many to keep after those, if not all.
        limit: Option<usize>,
    },
    /// `UNION ALL`. Columns match by position and have equal types.
    Union {
        /// The parts.
        inputs: Vec<Plan>,
        /// The output.
        columns: Vec<Symbol>,
    },
    /// The rows of the first input, and then those of the second, run again and again until it gives none.
    Recursive {
        /// What a [`Plan::Previous`] in the second input calls it.
        id: SharedId,
        /// The first round, and each later one. Columns match by position and have equal types.
        inputs: Box<[Plan; 2]>,
        /// The output.
        columns: Vec<Symbol>,
        /// Whether a row that has been given before is dropped.
        distinct: bool,
    },
    /// Reads the last round of an enclosing [`Plan::Recursive`].
    Previous {
        /// Which one.
        id: SharedId,
        /// All of its columns, by position.
        columns: Vec<Symbol>,
    },
    /// Computes `definition` once, for the [`Plan::Reference`]s in `input`, and gives the rows of `input`.
    With {
        /// What references call it.
        id: SharedId,
        /// The shared rows.
        definition: Box<Plan>,
        /// The query that uses them.
        input: Box<Plan>,
    },
    /// Reads the definition of an enclosing [`Plan::With`].
    Reference {
        /// Which one.
        id: SharedId,
        /// The columns to read, each with the symbol that the definition outputs it as.
        columns: Vec<(Symbol, Symbol)>,
    },
}

/// Reads a table.
#[derive(Clone, Debug)]
pub struct Scan {
    /// The table.
    pub source: Arc<dyn Source>,
    /// The columns to read, each with its position in the source's schema.
    pub columns: Vec<(usize, Symbol)>,
    /// Conjuncts that a row must meet, in no particular order.
    pub filters: Vec<Expr>,
    /// The share of a sample that met them, once joins have their order.
    pub(crate) sampled: Option<f64>,
    /// What the operators above do with the rows of a grid. Set by the last rewrite.
    pub usage: Option<Arc<Usage>>,
}

impl Scan {
    /// Reads every row.
    pub fn new(source: Arc<dyn Source>, columns: Vec<(usize, Symbol)>) -> Self {
        Self { source, columns, filters: Vec::new(), sampled: None, usage: None }
    }
}

/// Names a shared subplan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedId(u64);

impl SharedId {
    /// Makes a name unlike any other.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Plan {
    /// Reads every column of a table, under new symbols.
    pub fn scan(source: Arc<dyn Source>) -> Self {
        let schema = source.schema();
        let symbols = schema.fields().iter().map(|field| Symbol::of(field));
        Self::Scan(Scan::new(source, symbols.enumerate().collect()))
    }

    /// One row of no columns.
    pub fn unit() -> Self {
        Self::Values { columns: Vec::new(), rows: vec![Vec::new()] }
    }

    /// Keeps the rows for which every condition is true.
    pub fn filter(self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() { self } else { Self::Filter { input: Box::new(self), conditions } }
    }

    /// Computes `columns` and drops all others.
    pub fn project(self, columns: Vec<(Symbol, Expr)>) -> Self {
        Self::Project { input: Box::new(self), columns }
    }

    /// Joins with a plan that does not refer to this one.
    pub fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Self {
        Self::Join(Box::new(Join { kind, left: self, right, conditions, lateral: false }))
    }

    /// Groups by `keys`.
    pub fn aggregate(self, keys: Vec<(Symbol, Expr)>, aggregates: Vec<(Symbol, Aggregate)>) -> Self {
        Self::Aggregate { input: Box::new(self), keys, aggregates }
    }

    /// The columns that this gives, in order.
    pub fn output(&self) -> Vec<Symbol> {
        fn defined<T>(columns: &[(Symbol, T)]) -> Vec<Symbol> {
            columns.iter().map(|(symbol, _)| symbol.clone()).collect()
        }
        match self {
            Self::Scan(scan) => scan.columns.iter().map(|(_, symbol)| symbol.clone()).collect(),
            Self::Values { columns, .. }
            | Self::Union { columns, .. }
            | Self::Recursive { columns, .. }
            | Self::Previous { columns, .. } => columns.clone(),
            Self::Unnest { input, lists } => [input.output(), defined(lists)].concat(),
            Self::Filter { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. }
            | Self::With { input, .. } => input.output(),
            Self::Project { columns, .. } => defined(columns),
            Self::Reference { columns, .. } => defined(columns),
            Self::Aggregate { keys, aggregates, .. } => [defined(keys), defined(aggregates)].concat(),
            Self::Window(window) => [window.input.output(), defined(&window.calls)].concat(),
            Self::Join(join) => join.output(),
            Self::Nearest(join) => [join.left.output(), join.right.output()].concat(),
        }
    }

    /// The plans directly below.
    pub fn inputs(&self) -> SmallVec<[&Plan; 2]> {
        match self {
            Self::Scan(_) | Self::Values { .. } | Self::Reference { .. } | Self::Previous { .. } => SmallVec::new(),
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Unnest { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. } => smallvec![&**input],
            Self::Join(join) => smallvec![&join.left, &join.right],
            Self::Nearest(join) => smallvec![&join.left, &join.right],
            Self::Window(window) => smallvec![&window.input],
            Self::Union { inputs, .. } => inputs.iter().collect(),
            Self::Recursive { inputs, .. } => inputs.iter().collect(),
            Self::With { definition, input, .. } => smallvec![&**definition, &**input],
        }
    }

    /// The plans directly below.
    pub fn inputs_mut(&mut self) -> SmallVec<[&mut Plan; 2]> {
        match self {
            Self::Scan(_) | Self::Values { .. } | Self::Reference { .. } | Self::Previous { .. } => SmallVec::new(),
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Unnest { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. } => smallvec![&mut **input],
            Self::Join(join) => smallvec![&mut join.left, &mut join.right],
            Self::Nearest(join) => smallvec![&mut join.left, &mut join.right],
            Self::Window(window) => smallvec![&mut window.input],
            Self::Union { inputs, .. } => inputs.iter_mut().collect(),
            Self::Recursive { inputs, .. } => inputs.iter_mut().collect(),
            Self::With { definition, input, .. } => smallvec![&mut **definition, &mut **input],
        }
    }

    /// The expressions of this node alone.
    pub fn exprs(&self) -> SmallVec<[&Expr; 8]> {
        match self {
            Self::Scan(Scan { filters: conditions, .. }) | Self::Filter { conditions, .. } => {
                conditions.iter().collect()
            }
            Self::Values { rows, .. } => rows.iter().flatten().collect(),
            Self::Project { columns, .. } | Self::Unnest { lists: columns, .. } => {
                columns.iter().map(|(_, expr)| expr).collect()
            }
            Self::Join(join) => match &join.kind {
                JoinKind::Mark { test, .. } => join.conditions.iter().chain(test).collect(),
                _ => join.conditions.iter().collect(),
            },
            Self::Aggregate { keys, aggregates, .. } => {
                keys.iter().map(|(_, key)| key).chain(aggregates.iter().flat_map(|(_, call)| call.exprs())).collect()
            }
            Self::Nearest(join) => join.metric.coordinates.iter().flatten().chain([&join.measure]).collect(),
            Self::Window(window) => window.exprs().into(),
            Self::Sort { keys, .. } => keys.iter().map(|key| &key.expr).collect(),
            Self::Limit { .. } | Self::Union { .. } | Self::With { .. } | Self::Reference { .. } => SmallVec::new(),
            Self::Recursive { .. } | Self::Previous { .. } => SmallVec::new(),
        }
    }

    /// The expressions of this node alone.
    pub fn exprs_mut(&mut self) -> SmallVec<[&mut Expr; 8]> {
        match self {
            Self::Scan(Scan { filters: conditions, .. }) | Self::Filter { conditions, .. } => {
                conditions.iter_mut().collect()
            }
            Self::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Self::Project { columns, .. } | Self::Unnest { lists: columns, .. } => {
                columns.iter_mut().map(|(_, expr)| expr).collect()
            }
            Self::Join(join) => match &mut join.kind {
                JoinKind::Mark { test, .. } => join.conditions.iter_mut().chain(test).collect(),
                _ => join.conditions.iter_mut().collect(),
            },
            Self::Aggregate { keys, aggregates, .. } => {
                let arguments = aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                keys.iter_mut().map(|(_, key)| key).chain(arguments).collect()
            }
            Self::Nearest(join) => join.metric.coordinates.iter_mut().flatten().chain([&mut join.measure]).collect(),
            Self::Window(window) => window.exprs_mut().into(),
            Self::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Self::Limit { .. } | Self::Union { .. } | Self::With { .. } | Self::Reference { .. } => SmallVec::new(),
            Self::Recursive { .. } | Self::Previous { .. } => SmallVec::new(),
        }
    }
}
