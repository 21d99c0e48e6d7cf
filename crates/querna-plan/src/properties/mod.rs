//! What is known, and what is estimated, about the rows of a plan.
//!
//! [`Properties`] flow from the leaves up. A rewrite that walks the same way derives each node's from its inputs', so that
//! no subtree is looked at twice.

pub(crate) mod exprs;
mod filters;
mod groups;
pub(crate) mod joins;
mod nodes;
pub(crate) mod selectivity;

use querna_expr::{Expr, Symbol, ranges};
use querna_source::ColumnStatistics;

pub use filters::compared_range;
pub(crate) use groups::distinct_draws;
pub use nodes::PlanProperties;

use crate::walk::SymbolMap;
use crate::{Plan, Scan, SharedId, WindowFunction, WindowNode};

/// The rows assumed of a shared subplan whose definition is out of sight.
const UNKNOWN_ROWS: f64 = 100_000.0;
/// The items assumed of a list, and the rounds of a recursion.
const GROWTH: f64 = 10.0;
/// The rows assumed of one round of a recursion.
const ROUND_ROWS: f64 = 100.0;

/// What is known about the rows of a plan.
#[derive(Clone, Debug, Default)]
pub(crate) struct Properties {
    /// An estimate of their number.
    pub rows: f64,
    /// The columns. Nothing is known about one that is missing.
    pub columns: SymbolMap<ColumnProperties>,
    /// Sets of columns in which no two rows agree, beside the columns that are unique alone. An empty set means that
    /// there is at most one row.
    pub keys: Vec<Vec<Symbol>>,
}

/// What is known about one column.
#[derive(Clone, Debug)]
pub(crate) struct ColumnProperties {
    /// Here `distinct` counts the values that rows are drawn from, so filters on other columns leave it alone.
    pub statistics: ColumnStatistics,
    /// The rows of the table that the column comes from.
    pub origin_rows: f64,
}

impl ColumnProperties {
    /// How many values the rows are drawn from. Without a count, the most that there could be.
    pub fn domain(&self) -> f64 {
        let ColumnStatistics { range, dictionary, distinct, .. } = &self.statistics;
        let limits = [*distinct, range.as_ref().map(ranges::width), dictionary.as_ref().map(|all| all.len() as f64)];
        limits.into_iter().flatten().fold(self.origin_rows, f64::min).max(1.0)
    }
}

impl Properties {
    pub fn statistics(&self, symbol: &Symbol) -> Option<&ColumnStatistics> {
        self.columns.get(symbol).map(|column| &column.statistics)
    }

    pub fn of_expr(&self, expr: &Expr) -> ColumnProperties {
        if let Some(column) = expr.as_column().and_then(|symbol| self.columns.get(symbol)) {
            return column.clone();
        }
        let origins = expr.symbols().filter_map(|symbol| self.columns.get(symbol)).map(|column| column.origin_rows);
        ColumnProperties {
            statistics: exprs::statistics(expr, &|symbol| self.statistics(symbol)),
            origin_rows: origins.reduce(f64::max).unwrap_or(self.rows),
        }
    }

    /// Bounds on the stored integers of a value.
    pub fn range_of(&self, value: &Expr) -> Option<ranges::IntegerRange> {
        self.of_expr(value).statistics.range
    }

    pub fn may_fail(&self, expr: &Expr) -> bool {
        exprs::may_fail(expr, &|symbol| self.statistics(symbol))
    }

    pub fn is_single_row(&self) -> bool {
        self.keys.iter().any(Vec::is_empty)
    }

    /// Whether no two rows agree in all of these values.
    pub fn is_key(&self, values: &[&Expr]) -> bool {
        let has = |symbol: &Symbol| values.iter().any(|value| value.as_column() == Some(symbol));
        self.keys.iter().any(|key| key.iter().all(has))
            || values.iter().any(|value| self.of_expr(value).statistics.unique)
    }

    fn define(&mut self, symbol: &Symbol, statistics: ColumnStatistics) {
        self.columns.insert(symbol.clone(), ColumnProperties { statistics, origin_rows: self.rows });
    }

    fn forget_keys(&mut self) {
        self.keys.clear();
        self.columns.values_mut().for_each(|column| column.statistics.unique = false);
    }

    fn project(&self, columns: &[(Symbol, Expr)]) -> Self {
        // In reverse, so that the first copy of a column stands for it.
        let copies = columns.iter().rev().filter_map(|(new, expr)| Some((expr.as_column()?, new)));
        let copies: hashbrown::HashMap<_, _> = copies.collect();
        let carried = |old: &Symbol| copies.get(old).copied().cloned();
        Self {
            rows: self.rows,
            columns: columns.iter().map(|(symbol, expr)| (symbol.clone(), self.of_expr(expr))).collect(),
            keys: self.keys.iter().filter_map(|key| key.iter().map(carried).collect()).collect(),
        }
    }

    fn limit(mut self, limit: Option<usize>) -> Self {
        let Some(limit) = limit else { return self };
        self.rows = self.rows.min(limit as f64);
        if limit <= 1 {
            self.mark_at_most_one_row();
        }
        self
    }

    fn mark_at_most_one_row(&mut self) {
        self.keys.push(Vec::new());
    }
}

/// Derives properties, and remembers those of shared subplans for their references.
#[derive(Default)]
pub(crate) struct Analyzer {
    samples: bool,
    shared: hashbrown::HashMap<SharedId, Properties>,
}

impl Analyzer {
    /// An analyzer that takes the time to run filters on samples.
    pub fn sampling() -> Self {
        Self { samples: true, ..Self::default() }
    }

    pub fn properties(&mut self, plan: &Plan) -> Properties {
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            inputs.push(self.properties(input));
            self.note_definition(plan.shared_id(), &inputs);
        }
        self.derive(plan, inputs)
    }

    /// Applies `rule` to each node from the leaves up, with the properties of the node's inputs.
    pub fn rewrite(&mut self, plan: &mut Plan, rule: &mut dyn FnMut(Plan, &[Properties]) -> Plan) {
        let inputs = self.rewrite_inputs(plan, rule);
        *plan = rule(plan.take(), &inputs);
    }

    fn rewrite_inputs(
        &mut self,
        plan: &mut Plan,
        rule: &mut dyn FnMut(Plan, &[Properties]) -> Plan,
    ) -> Vec<Properties> {
        let (mut inputs, shared) = (Vec::new(), plan.shared_id());
        for input in plan.inputs_mut() {
            let below = self.rewrite_inputs(input, rule);
            // A rule keeps the rows, so the properties of the old node hold of the new.
            inputs.push(self.derive(input, below.clone()));
            *input = rule(input.take(), &below);
            self.note_definition(shared, &inputs);
        }
        inputs
    }

    /// To be called after each input of a node, with the id that the node defines and the properties of its inputs so far.
    pub fn note_definition(&mut self, shared: Option<SharedId>, inputs: &[Properties]) {
        if let (Some(id), [definition]) = (shared, inputs) {
            self.shared.insert(id, definition.clone());
        }
    }

    /// The properties of a node, from those of its inputs.
    pub fn derive(&self, plan: &Plan, mut inputs: Vec<Properties>) -> Properties {
        let last = inputs.pop().unwrap_or_default();
        match plan {
            Plan::Scan(scan) => {
                let sampled = if self.samples { scan.sampled.or_else(|| selectivity::sampled(scan)) } else { None };
                table(scan).filter(&scan.filters, sampled)
            }
            Plan::Values { columns, rows } => values(columns, rows),
            Plan::Filter { conditions, .. } => last.filter(conditions, None),
            Plan::Project { columns, .. } => last.project(columns),
            Plan::Join(join) => joins::derive(join, inputs.pop().unwrap_or_default(), last),
            Plan::Nearest(join) => joins::nearest(join, inputs.pop().unwrap_or_default(), last),
            Plan::Aggregate { keys, aggregates, .. } => groups::derive(&last, keys, aggregates),
            Plan::Window(call) => window(call, last),
            Plan::Sort { limit, .. } | Plan::Limit { limit, .. } => last.limit(*limit),
            Plan::Union { inputs: parts, columns } => {
                inputs.push(last);
                union(parts, &inputs, columns)
            }
            Plan::Unnest { .. } => {
                let mut repeated = Properties { rows: last.rows * GROWTH, ..last };
                repeated.forget_keys();
                repeated
            }
            Plan::Recursive { .. } => Properties { rows: last.rows * GROWTH, ..Properties::default() },
            Plan::Previous { .. } => Properties { rows: ROUND_ROWS, ..Properties::default() },
            Plan::With { .. } => last,
            Plan::Reference { id, columns } => match self.shared.get(id) {
                Some(definition) => {
                    let columns = columns.iter().map(|(symbol, defined)| (symbol.clone(), Expr::column(defined)));
                    definition.project(&columns.collect::<Vec<_>>())
                }
                None => Properties { rows: UNKNOWN_ROWS, ..Properties::default() },
            },
        }
    }
}

/// The properties of a scan before its filters.
pub(crate) fn table(scan: &Scan) -> Properties {
    let mut properties = Properties { rows: scan.source.estimated_rows(), ..Properties::default() };
    properties.columns.reserve(scan.columns.len());
    for (position, symbol) in &scan.columns {
        let mut statistics = scan.source.statistics(*position);
        statistics.range = statistics.range.filter(|range| !range.is_empty());
        if statistics.unique {
            statistics.distinct = Some(properties.rows);
        }
        properties.define(symbol, statistics);
    }
    properties
}

fn values(columns: &[Symbol], rows: &[Vec<Expr>]) -> Properties {
    let mut properties = Properties { rows: rows.len() as f64, ..Properties::default() }.limit(Some(rows.len()));
    for (index, symbol) in columns.iter().enumerate() {
        let cells: Vec<_> = rows.iter().map(|row| exprs::statistics(&row[index], &|_| None)).collect();
        properties.define(symbol, exprs::either(cells.iter()));
    }
    properties
}

fn union(parts: &[Plan], inputs: &[Properties], columns: &[Symbol]) -> Properties {
    let mut properties = Properties { rows: inputs.iter().map(|input| input.rows).sum(), ..Properties::default() };
    let (outputs, unknown) = (parts.iter().map(Plan::output).collect::<Vec<_>>(), ColumnStatistics::default());
    for (index, symbol) in columns.iter().enumerate() {
        let parts = inputs.iter().zip(&outputs).map(|(input, output)| input.statistics(&output[index]));
        properties.define(symbol, exprs::either(parts.map(|part| part.unwrap_or(&unknown))));
    }
    properties
}

fn window(window: &WindowNode, mut properties: Properties) -> Properties {
    use WindowFunction::*;
    for (symbol, call) in &window.calls {
        let statistics = ColumnStatistics {
            never_null: matches!(call.function, RowNumber | Rank | DenseRank | PercentRank | CumeDist),
            unique: call.function == RowNumber && window.partition.is_empty(),
            ..ColumnStatistics::default()
        };
        properties.define(symbol, statistics);
    }
    properties
}
