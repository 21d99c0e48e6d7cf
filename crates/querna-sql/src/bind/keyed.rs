//! `WITH RECURSIVE t USING KEY (...)`, which holds one row for each key and lets later rounds change it.
//!
//! It is a plain recursion in which each round passes on all that is known, beside its new rows. Each row has its place
//! in the order of their coming, and its age. The round that finds nothing left to do marks the rows as final.

use querna_expr::{Aggregate, Comparison, Expr, Op, SortKey, Symbol, Type};
use querna_parser::tree::Item;
use querna_plan::{JoinKind, Plan, SharedId};

use super::collation::is_collated;
use super::position::numbered;
use super::scope::Scope;
use super::{Binder, Clause, function, named, pass};
use crate::error::At;
use crate::{Error, Result};

const NEW: i64 = 0;
const OLD: i64 = 1;
const FINAL: i64 = 2;

/// How the rows of one key become one.
pub(super) struct Keyed {
    /// The columns of the rows that the rounds give.
    given: Vec<Symbol>,
    place: Symbol,
    age: Symbol,
    keys: Vec<(Symbol, Expr)>,
    calls: Vec<(Symbol, Aggregate)>,
    /// The table's columns, from the keys and the calls.
    values: Vec<Expr>,
    /// Whether a key's one row can stand for all that it was made from.
    is_idempotent: bool,
}

/// The table as a round finds it.
pub(super) struct Round {
    id: SharedId,
    /// The table's columns, the greatest place of the key's rows, and whether the key has work to do.
    table: Plan,
    previous: Plan,
    /// Whether the next round reads the keys that have changed, or else the rows as they were given.
    by_change: bool,
}

fn is(column: &Symbol, comparison: Comparison, number: i64) -> Expr {
    Expr::boolean(Op::Compare(comparison), vec![Expr::column(column), Expr::literal(number)])
}

/// Adds the calls of an aggregate, and gives its value.
fn call(calls: &mut Vec<(Symbol, Aggregate)>, name: &str, argument: Expr) -> Result<Expr> {
    function::aggregate(name, vec![argument], false)?.with(|call| {
        let symbol = call.symbol(name);
        calls.push((symbol.clone(), call));
        Ok(Expr::column(&symbol))
    })
}

fn first_columns(plan: Plan, count: usize) -> Plan {
    let columns = pass(&plan.output()[..count]);
    plan.project(columns)
}

impl Binder<'_> {
    /// The list after `USING KEY`, for rows with these columns.
    pub(super) fn keyed(&mut self, items: &[Item], columns: &[Symbol]) -> Result<Keyed> {
        let given: Vec<_> = columns.iter().map(Symbol::fresh).collect();
        let (mut keys, mut values, mut is_idempotent) = (Vec::new(), vec![None; given.len()], true);
        let ((), block) = self.in_block(Scope::of_table(None, &given), |binder| {
            for Item { value: written, alias } in items {
                let (earlier, wrong) = (binder.block.aggregates.len(), |text| Error::invalid(text).at(written.span));
                let value = binder.in_clause(Clause::Having, |binder| binder.expr(written))?;
                let read = |value: &Expr| given.iter().position(|column| value.symbols().next() == Some(column));
                let position = if let (Some(position), Some(key), None) = (read(&value), value.as_column(), alias) {
                    if keys.contains(key) {
                        continue;
                    }
                    keys.push(key.clone());
                    position
                } else if value.symbols().all(|symbol| binder.block.aggregates.gives(symbol)) {
                    let calls = &binder.block.aggregates[earlier..];
                    let first = calls.first().and_then(|(_, call)| call.args.first());
                    let position = alias.as_ref().map(|alias| binder.block.scope.require(alias)).transpose()?;
                    let position = position
                        .or(first.and_then(read))
                        .ok_or_else(|| wrong("say which column this gives, with AS"))?;
                    is_idempotent &= matches!(calls, [(symbol, call)] if value.as_column() == Some(symbol)
                        && matches!(call.function.name(), "min" | "max")
                        && call.exprs().eq([&Expr::column(&given[position])]));
                    position
                } else {
                    return Err(wrong("USING KEY takes columns and aggregates"));
                };
                if values[position].replace(value).is_some() {
                    return Err(wrong("USING KEY gives this column twice"));
                }
            }
            Ok(())
        })?;
        if keys.is_empty() || !block.steps.is_empty() {
            return Err(Error::invalid("USING KEY needs a column as the key, and takes no subquery"))
                .at(items[0].value.span);
        }
        Keyed::new(given, &keys, values, block.aggregates.into_vec(), is_idempotent)
    }
}

impl Keyed {
    /// A column with no value is that of the key's last row.
    fn new(
        given: Vec<Symbol>,
        keys: &[Symbol],
        values: Vec<Option<Expr>>,
        mut calls: Vec<(Symbol, Aggregate)>,
        is_idempotent: bool,
    ) -> Result<Self> {
        // Keys that are equal and not alike stay as they first came.
        let has_twins = |key: &Symbol| key.data_type().is_floating() || is_collated(&Expr::column(key));
        let value_of = |(value, column): (Option<Expr>, &Symbol)| match value {
            Some(key) if keys.contains(column) && has_twins(column) => call(&mut calls, "first", key),
            Some(value) => Ok(value),
            None => call(&mut calls, "last", Expr::column(column)),
        };
        let values = values.into_iter().zip(&given).map(value_of).collect::<Result<_>>()?;
        let group = |key: &Symbol| match has_twins(key) {
            true => Ok(named(key.name(), Expr::column(key).collation_key()?)),
            false => Ok((key.clone(), Expr::column(key))),
        };
        let (keys, place) = (keys.iter().map(group).collect::<Result<_>>()?, Symbol::new("place", Type::Int64));
        for (_, call) in calls.iter_mut().filter(|(_, call)| call.traits().depends_on_order) {
            call.order.push(SortKey { expr: Expr::column(&place), descending: false, nulls_first: false });
        }
        Ok(Self { given, place, age: Symbol::new("age", Type::Int64), keys, calls, values, is_idempotent })
    }

    fn carried(&self) -> Vec<Symbol> {
        self.given.iter().chain([&self.place, &self.age]).cloned().collect()
    }

    /// One row for each key of rows that have the symbols of [`carried`](Self::carried), and `more` columns.
    fn table(&self, rows: Plan, calls: Vec<(Symbol, Aggregate)>, more: Vec<Expr>) -> Plan {
        let own = self.given.iter().zip(&self.values).map(|(column, value)| {
            let attributes = Expr::column(column).collation().among(Default::default());
            (Symbol::with_attributes(column.name(), value.data_type.clone(), attributes), value.clone())
        });
        rows.aggregate(self.keys.clone(), calls)
            .project(own.chain(more.into_iter().map(|it| named("state", it))).collect())
    }

    /// Prepares the rounds of the recursion `id`.
    pub fn round(&self, id: SharedId, by_change: bool) -> Result<Round> {
        let previous =
            Plan::Previous { id, columns: self.carried() }.filter(vec![is(&self.age, Comparison::Less, FINAL)]);
        let (mut calls, is_old) = (self.calls.clone(), is(&self.age, Comparison::Equal, OLD));
        let last_place = call(&mut calls, "max", Expr::column(&self.place))?;
        let mut is_active = Expr::boolean(Op::Not, vec![call(&mut calls, "bool_and", is_old.clone())?]);
        if by_change {
            let mut before = self.values.clone();
            for (symbol, call) in &self.calls {
                let (old, mut call) = (symbol.fresh(), call.clone());
                call.filter = Some(Expr::all(call.filter.take().into_iter().chain([is_old.clone()])));
                let mut as_before = |node: &Expr| (node.as_column() == Some(symbol)).then(|| Expr::column(&old));
                before.iter_mut().for_each(|value| value.replace(&mut as_before));
                calls.push((old, call));
            }
            let is_new = Expr::boolean(Op::Not, vec![call(&mut calls, "bool_or", is_old)?]);
            let mut changes = vec![is_new];
            for ((now, before), column) in self.values.iter().zip(before).zip(&self.given) {
                if *now != before {
                    let collation = Expr::column(column).collation();
                    let pair = vec![collation.key_of(now.clone())?, collation.key_of(before)?];
                    changes.push(Expr::boolean(Op::Compare(Comparison::Distinct), pair));
                }
            }
            is_active = Expr::all([is_active, Expr::any(changes)]);
        }
        let table = self.table(previous.clone(), calls, vec![last_place, is_active]).with_fresh_symbols();
        Ok(Round { id: SharedId::fresh(), table, previous, by_change })
    }

    /// Rows of the types of the given ones, with these places and this age.
    fn carry(&self, rows: Plan, place: Expr, age: Expr) -> Plan {
        let own = rows.output().into_iter().take(self.given.len()).map(|column| Expr::column(&column));
        rows.project(own.chain([place, age]).map(|value| named("value", value)).collect())
    }

    fn as_new(&self, rows: Plan) -> Plan {
        let (rows, place) = numbered(rows);
        self.carry(rows, place, Expr::literal(NEW))
    }

    /// The table, if the second part does not read it.
    pub fn of_both(&self, parts: [Plan; 2]) -> Plan {
        let rows =
            self.as_new(Plan::Union { inputs: parts.into(), columns: self.given.iter().map(Symbol::fresh).collect() });
        let columns = self.carried().into_iter().zip(rows.output().iter().map(Expr::column)).collect();
        self.table(rows.project(columns), self.calls.clone(), Vec::new())
    }

    /// The table when no round changes it any more. Both parts have the types of the given rows.
    pub fn of_rounds(&self, id: SharedId, round: Round, [first, step]: [Plan; 2]) -> Result<Plan> {
        let width = self.given.len();
        let beside_totals = |rows: Plan| -> Result<_> {
            let (table, mut calls) = (round.read(), Vec::new());
            let state = table.output();
            let last_place = call(&mut calls, "max", Expr::column(&state[width]))?;
            let goes_on = call(&mut calls, "bool_or", Expr::column(&state[width + 1]))?;
            Ok((rows.join(JoinKind::Inner, table.aggregate(Vec::new(), calls), Vec::new()), last_place, goes_on))
        };
        let known = if self.is_idempotent { round.read() } else { round.previous.with_fresh_symbols() };
        let place = Expr::column(&known.output()[width]);
        let (known, _, goes_on) = beside_totals(known)?;
        let known =
            self.carry(known, place, Expr::case(vec![(goes_on, Expr::literal(OLD))], Some(Expr::literal(FINAL)))?);

        let (step, number) = numbered(step);
        let (step, last_place, goes_on) = beside_totals(step)?;
        let step =
            self.carry(step.filter(vec![goes_on]), Expr::call("+", vec![last_place, number])?, Expr::literal(NEW));

        let both =
            Plan::Union { inputs: vec![known, step], columns: self.carried().iter().map(Symbol::fresh).collect() };
        let next = Plan::With { id: round.id, definition: Box::new(round.table), input: Box::new(both) };
        let all = Plan::Recursive {
            id,
            inputs: Box::new([self.as_new(first), next]),
            columns: self.carried(),
            distinct: false,
        };
        Ok(self.table(all.filter(vec![is(&self.age, Comparison::Equal, FINAL)]), self.calls.clone(), Vec::new()))
    }
}

impl Round {
    fn read(&self) -> Plan {
        Plan::Reference { id: self.id, columns: self.table.output().into_iter().map(|it| (it.fresh(), it)).collect() }
    }

    fn width(&self) -> usize {
        self.table.output().len() - 2
    }

    /// What `recurring.name` reads.
    pub fn whole_table(&self) -> Plan {
        first_columns(self.read(), self.width())
    }

    /// What the table's bare name reads.
    pub fn work(&self) -> Plan {
        let rows = if self.by_change { self.read() } else { self.previous.clone() };
        let last = &rows.output()[self.width() + 1];
        let is_work = if self.by_change { Expr::column(last) } else { is(last, Comparison::Equal, NEW) };
        first_columns(rows.filter(vec![is_work]), self.width())
    }
}
