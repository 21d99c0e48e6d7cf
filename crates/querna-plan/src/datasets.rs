//! Gives the scan of a [`Dataset`] the rows that its query means.
//!
//! This decides answers, so it sees the plan as it was written: no rewrite has yet dropped or added a column.

use querna_expr::{Aggregate, Expr, Symbol, Type};
use querna_source::{Dataset, Result};

use crate::walk::SymbolSet;
use crate::{Plan, Scan, SharedId, WindowFunction};

/// What a query says about one scan of a dataset, while that query is being bound.
pub struct Naming {
    /// Every column, starting with those of the main table.
    columns: Vec<Symbol>,
    main_columns: usize,
    named: SymbolSet,
    has_star: bool,
}

impl Naming {
    /// If `plan` scans a dataset, adds the columns that its main table lacks, until [`settle`](Self::settle).
    pub fn start(plan: &mut Plan) -> Option<Self> {
        let Plan::Scan(scan) = plan else { return None };
        let main_columns = scan.columns.len();
        let others = scan.source.dataset()?.other_columns().iter();
        let others = others.map(|field| Symbol::of(field));
        scan.columns.extend((main_columns..).zip(others));
        Some(Self { columns: plan.output(), main_columns, named: SymbolSet::new(), has_star: false })
    }

    /// The columns that only their own names find.
    pub fn other_columns(&self) -> &[Symbol] {
        &self.columns[self.main_columns..]
    }

    /// Notes that the query names a column, even if its expression is then folded to a constant.
    pub fn name(&mut self, column: &Expr) {
        self.named.extend(column.symbols().cloned());
    }

    /// Notes that a `*` stands for a column, be it this scan's or not.
    pub fn star(&mut self, column: &Expr) {
        self.has_star = self.has_star || column.symbols().any(|symbol| self.columns.contains(symbol));
    }

    /// Makes the scan in `query` read the table that the named columns span, or else the main table.
    pub fn settle(mut self, query: &mut Plan) -> Result<()> {
        if !self.has_star {
            self.read_fields_alone(query);
        }
        self.named.extend(query.nodes().flat_map(read_by).cloned());
        self.visit(query, &mut SymbolSet::new())
    }

    /// Makes `position.x` name just that array, and not all of its subgroup.
    fn read_fields_alone(&mut self, query: &mut Plan) {
        let has_struct = self.named.iter().any(|column| matches!(column.data_type(), Type::Struct(_)));
        let source = query.nodes().filter(|_| has_struct).find_map(|node| match node {
            Plan::Scan(scan) if self.is_own(scan) => Some(scan.source.clone()),
            _ => None,
        });
        let Some(dataset) = source.as_ref().and_then(|source| source.dataset()) else { return };
        let mut opened = SymbolSet::new();
        self.replace_fields(dataset, query, &mut opened);
        let shown = query.output_set();
        self.named.retain(|column| !opened.contains(column) || shown.contains(column));
    }

    /// `opened` gets the structs from which a field has been taken.
    fn replace_fields(&self, dataset: &dyn Dataset, plan: &mut Plan, opened: &mut SymbolSet) {
        plan.inputs_mut().into_iter().for_each(|input| self.replace_fields(dataset, input, opened));
        let at_hand: SymbolSet = plan.inputs().into_iter().flat_map(Plan::output).collect();
        let mut field_alone = |expr: &Expr| {
            let (whole, field) = self.column_of(dataset, expr).filter(|(whole, field)| whole != field)?;
            at_hand.contains(&self.columns[field]).then(|| {
                opened.insert(self.columns[whole].clone());
                Expr::column(&self.columns[field])
            })
        };
        plan.exprs_mut().into_iter().for_each(|expr| expr.replace(&mut field_alone));
    }

    /// For a column or a field of it at any depth, the number of that column, and of the one that has just this value.
    fn column_of(&self, dataset: &dyn Dataset, expr: &Expr) -> Option<(usize, usize)> {
        let Some((parent, position)) = expr.as_field() else {
            let symbol = expr.as_column()?;
            return self.columns.iter().position(|column| column == symbol).map(|column| (column, column));
        };
        let (whole, parent) = self.column_of(dataset, parent)?;
        Some((whole, dataset.field_of(parent, position)?))
    }

    fn is_own(&self, scan: &Scan) -> bool {
        scan.columns.iter().map(|(_, symbol)| symbol).eq(&self.columns)
    }

    /// Narrows the scan, and keeps the nodes above it from passing on the columns that it has `dropped`.
    fn visit(&self, plan: &mut Plan, dropped: &mut SymbolSet) -> Result<()> {
        plan.inputs_mut().into_iter().try_for_each(|input| self.visit(input, dropped))?;
        match plan {
            Plan::Scan(scan) if self.is_own(scan) => {
                self.narrow(scan)?;
                dropped.extend(self.columns.iter().cloned());
                for (_, kept) in &scan.columns {
                    dropped.remove(kept);
                }
            }
            Plan::Project { columns, .. } => columns.retain(|(symbol, _)| !dropped.contains(symbol)),
            Plan::Reference { columns, .. } => columns.retain(|(_, defined)| !dropped.contains(defined)),
            _ => {}
        }
        Ok(())
    }

    fn narrow(&self, scan: &mut Scan) -> Result<()> {
        let Some(dataset) = scan.source.dataset() else { return Ok(()) };
        let named: Vec<usize> = (0..self.columns.len()).filter(|&at| self.named.contains(&self.columns[at])).collect();
        if !self.has_star
            && let Some(table) = dataset.spanning(&named)?
        {
            *scan = Scan::new(table, named.iter().map(|&at| self.columns[at].clone()).enumerate().collect());
            return Ok(());
        }
        if let Some(&other) = named.iter().find(|&&at| at >= self.main_columns) {
            return Err(dataset.not_in_main_table(other));
        }
        scan.columns.truncate(self.main_columns);
        Ok(())
    }
}

/// The columns that a node does more with than pass on.
fn read_by(plan: &Plan) -> Vec<&Symbol> {
    let Plan::Project { columns, .. } = plan else { return plan.exprs().into_iter().flat_map(Expr::symbols).collect() };
    let computed = columns.iter().filter(|(symbol, value)| value.as_column() != Some(symbol));
    computed.flat_map(|(_, value)| value.symbols()).collect()
}

/// Fails if a sum or a count would take each cell of an array many times, because a main table repeats it.
pub(crate) fn check_sums(plan: &Plan) -> Result<()> {
    let is_main_table = |node: &Plan| matches!(node, Plan::Scan(scan) if scan.source.dataset().is_some());
    if !plan.nodes().any(is_main_table) {
        return Ok(());
    }
    Sums { whole: plan, entered: Vec::new(), is_of_one_sum: false }.check(plan, &mut plan.output_set(), false)
}

struct Sums<'a> {
    whole: &'a Plan,
    /// Each way in which a shared subplan has been read, so that a chain of them is not walked exponentially often.
    entered: Vec<(SharedId, SymbolSet, bool)>,
    /// Whether this follows the rows of just one sum, and leaves those below it to the check of the whole plan.
    is_of_one_sum: bool,
}

impl Sums<'_> {
    /// `used` has what the nodes above read, and `is_summed` says whether one of them adds up these rows.
    fn check(&mut self, plan: &Plan, used: &mut SymbolSet, is_summed: bool) -> Result<()> {
        match plan {
            Plan::Scan(scan) => {
                let Some(dataset) = scan.source.dataset().filter(|_| is_summed) else { return Ok(()) };
                let read = scan.columns.iter().filter(|(_, symbol)| used.contains(symbol));
                dataset.check_sum(&read.map(|(column, _)| *column).collect::<Vec<_>>())
            }
            Plan::Project { input, columns } => {
                let values: Vec<_> = in_use(columns, used).collect();
                used.extend(values.into_iter().flat_map(Expr::symbols).cloned());
                self.check(input, used, is_summed)
            }
            Plan::Aggregate { .. } if self.is_of_one_sum => Ok(()),
            Plan::Aggregate { input, keys, aggregates } => {
                let calls: Vec<_> = in_use(aggregates, used).collect();
                self.check_each(input, keys.iter().map(|(_, key)| key).collect(), &calls)?;
                let values = keys.iter().map(|(_, key)| key).chain(calls.iter().flat_map(|call| call.exprs()));
                used.extend(values.flat_map(Expr::symbols).cloned());
                self.check(input, used, calls.into_iter().any(adds_up_rows))
            }
            Plan::Window(window) => {
                let calls = in_use(&window.calls, used).filter_map(|call| match &call.function {
                    WindowFunction::Aggregate(call) => Some(&**call),
                    _ => None,
                });
                let calls: Vec<&Aggregate> = calls.collect();
                if !self.is_of_one_sum {
                    let keys = window.partition.iter().chain(window.order.iter().map(|key| &key.expr));
                    self.check_each(&window.input, keys.collect(), &calls)?;
                }
                let sums = calls.into_iter().any(adds_up_rows);
                used.extend(read_by(plan).into_iter().cloned());
                self.check(&window.input, used, is_summed || sums)
            }
            Plan::Join(join) => {
                used.extend(read_by(plan).into_iter().cloned());
                // The right side may read the left's columns.
                self.check(&join.right, used, is_summed && join.kind.outputs_right())?;
                self.check(&join.left, used, is_summed && join.kind.outputs_left())
            }
            Plan::Union { inputs, columns } => inputs.iter().try_for_each(|input| {
                let matching = input.output().into_iter().zip(columns).filter(|(_, column)| used.contains(*column));
                let matching: Vec<_> = matching.map(|(own, _)| own).collect();
                used.extend(matching);
                self.check(input, used, is_summed)
            }),
            Plan::With { input, .. } => self.check(input, used, is_summed),
            Plan::Reference { id, columns } => self.enter(*id, in_use(columns, used).cloned().collect(), is_summed),
            Plan::Recursive { inputs, .. } => inputs.iter().try_for_each(|input| {
                used.extend(input.output());
                self.check(input, used, false)
            }),
            _ => {
                used.extend(read_by(plan).into_iter().cloned());
                plan.inputs().into_iter().try_for_each(|input| self.check(input, used, is_summed))
            }
        }
    }

    /// Checks each sum by what it reads itself, so that `avg(t)` beside `sum(area)` does not excuse it. Only a sum that
    /// it weights does: in `sum(t * area) / sum(area)`, both are meant to run over the cells of `t`.
    fn check_each(&self, input: &Plan, keys: Vec<&Expr>, calls: &[&Aggregate]) -> Result<()> {
        let sums = calls.iter().filter(|call| adds_up_rows(call));
        let sums: Vec<_> = sums.map(|call| (call, self.origins(call))).collect();
        // A count of rows reads nothing, and is about whatever the query is about.
        for (_, own) in sums.iter().filter(|(_, own)| !own.is_empty()) {
            let weighted = sums.iter().filter(|(_, other)| own.is_subset(other)).flat_map(|(call, _)| call.exprs());
            let mut used = weighted.chain(keys.iter().copied()).flat_map(Expr::symbols).cloned().collect();
            Self { whole: self.whole, entered: Vec::new(), is_of_one_sum: true }.check(input, &mut used, true)?;
        }
        Ok(())
    }

    /// The columns that a call's arguments are computed from, followed through projections and shared subplans.
    fn origins(&self, call: &Aggregate) -> SymbolSet {
        let mut origins: SymbolSet = call.exprs().flat_map(Expr::symbols).cloned().collect();
        // A node comes before those that define its columns.
        for node in self.whole.nodes() {
            let sources: Vec<&Symbol> = match node {
                Plan::Project { columns, .. } => taken(columns, &mut origins).flat_map(Expr::symbols).collect(),
                Plan::Reference { columns, .. } => taken(columns, &mut origins).collect(),
                _ => continue,
            };
            origins.extend(sources.into_iter().cloned());
        }
        origins
    }

    fn enter(&mut self, id: SharedId, mut used: SymbolSet, is_summed: bool) -> Result<()> {
        let way = (id, used.clone(), is_summed);
        match self.whole.nodes().find(|node| node.shared_id() == Some(id)) {
            Some(Plan::With { definition, .. }) if !self.entered.contains(&way) => {
                self.entered.push(way);
                self.check(definition, &mut used, is_summed)
            }
            _ => Ok(()),
        }
    }
}

/// What defines those of `columns` that are used.
fn in_use<'a, T>(columns: &'a [(Symbol, T)], used: &SymbolSet) -> impl Iterator<Item = &'a T> {
    columns.iter().filter(|(symbol, _)| used.contains(symbol)).map(|(_, definition)| definition)
}

/// What defines those of `columns` that are `wanted`, which they then no longer are.
fn taken<'a, T>(columns: &'a [(Symbol, T)], wanted: &mut SymbolSet) -> impl Iterator<Item = &'a T> {
    columns.iter().filter(|(symbol, _)| wanted.remove(symbol)).map(|(_, definition)| definition)
}

fn adds_up_rows(call: &Aggregate) -> bool {
    call.traits().adds_up_rows && !call.distinct
}
