//! The steps of dataframes. They use the same binder as SQL, and so give the same plans.

mod expression;
mod joins;
mod methods;
mod reshape;
mod selection;
mod term;

use hashbrown::HashSet;
use querna_expr::{Expr, Symbol};
use querna_parser::tree::Ident;
use querna_plan::{JoinKind, Plan};
use querna_source::Backing;

use self::expression::Sight;
pub use self::joins::KeyJoin;
pub use self::reshape::{PivotStep, UnpivotStep};
use self::selection::expanded;
pub use self::term::{Across, Direction, Form, Selector, Term};
use super::grouping::Grouping;
use super::scope::Scope;
use super::{Binder, Clause, Context, function, named, pass, with_distinct_names};
use crate::{Catalog, Error, ParameterValues, Result, limits};

/// One step on top of a plan.
#[derive(Clone, Debug)]
pub enum FrameStep {
    /// Computes columns and drops the rest. Aggregates alone give one row; beside columns, they repeat in each row.
    Select(Vec<Term>),
    /// Adds columns, or replaces those of the same name.
    WithColumns(Vec<Term>),
    /// Drops columns.
    Drop(Vec<String>),
    /// Renames columns, from the first name to the second.
    Rename(Vec<(String, String)>),
    /// Keeps the rows that meet a condition.
    Filter(Term),
    /// Gives the keys and then the aggregates of each group.
    Aggregate {
        /// What to group by.
        keys: Vec<Term>,
        /// What to compute.
        aggregates: Vec<Term>,
        /// Whether the groups come in the order of their first rows.
        keeps_order: bool,
    },
    /// Orders the rows.
    Sort(Vec<(Term, Direction)>),
    /// Skips and counts rows.
    Slice {
        /// How many to skip.
        offset: usize,
        /// How many to keep.
        limit: usize,
    },
    /// Keeps one of each set of equal rows.
    Distinct,
    /// Gives a row for each item of the lists in these columns.
    Explode(Vec<String>),
    /// Replaces these structs by their fields.
    Unnest(Vec<String>),
    /// Turns values into columns.
    Pivot(PivotStep),
    /// Turns columns into rows.
    Unpivot(UnpivotStep),
    /// Summarises each column.
    Describe,
    /// Adds the rows of a plan.
    Union {
        /// The other rows.
        other: Plan,
        /// Whether columns match by name, and not by position.
        by_name: bool,
    },
    /// Joins a plan on keys.
    Join(Plan, KeyJoin),
    /// Joins on any condition over the columns of both sides, under the names that they come out with.
    JoinWhere {
        /// The other side.
        right: Plan,
        /// Which rows come out.
        kind: JoinKind,
        /// Which pairs match.
        condition: Term,
    },
}

/// Puts a step on top of a plan. The plans in a step must have symbols of their own.
pub fn apply(input: Plan, step: FrameStep, catalog: &dyn Catalog) -> Result<Plan> {
    crate::with_deep_stack(|| {
        let (input, context) = (with_distinct_names(input), Context::new(catalog, ParameterValues::NONE));
        let scope = Scope::of_table(None, &input.output());
        let plan = context
            .binder(Default::default())
            .in_block(scope, |binder| binder.step(input, step))
            .map_err(Error::elsewhere)?
            .0;
        limits::check_depth(&plan)?;
        let (columns, mut names) = (plan.output(), HashSet::new());
        match columns.iter().find(|column| !names.insert(column.name().to_ascii_lowercase())) {
            Some(column) => {
                Err(Error::invalid(format!("two columns are named \"{}\"; give one an alias", column.name())))
            }
            None if columns.is_empty() => Err(Error::invalid("a dataframe needs at least one column")),
            None => Ok(plan),
        }
    })?
}

impl Binder<'_> {
    fn step(&mut self, input: Plan, step: FrameStep) -> Result<Plan> {
        self.block.clause = Clause::Output;
        self.row_number()?;
        let columns = input.output();
        let expand = |terms: &[Term]| expanded(terms, &columns, &[]);
        Ok(match step {
            FrameStep::Select(terms) => self.select_terms(input, &expand(&terms)?)?,
            FrameStep::WithColumns(terms) => {
                let mut columns = pass(&columns);
                let mut replaced = HashSet::new();
                for column in self.columns(&expand(&terms)?, &Sight::all_rows())? {
                    match self.block.scope.position(None, column.0.name())?.filter(|&old| replaced.insert(old)) {
                        Some(old) => columns[old] = column,
                        None => columns.push(column),
                    }
                }
                self.project(input, columns)?
            }
            FrameStep::Drop(names) => {
                let dropped = names.iter().map(|name| self.position(name)).collect::<Result<HashSet<_>>>()?;
                let kept = pass(&columns).into_iter().enumerate().filter(|(position, _)| !dropped.contains(position));
                input.project(kept.map(|(_, column)| column).collect())
            }
            FrameStep::Rename(names) => {
                let mut renamed = pass(&columns);
                for (old, new) in names {
                    let position = self.position(&old)?;
                    renamed[position] = named(new, Expr::column(&columns[position]));
                }
                input.project(renamed)
            }
            FrameStep::Filter(condition) => {
                let conditions = Term::new(Form::Across(Across::All), expand(&[condition])?);
                let conditions = self.term(&conditions, &Sight::all_rows())?.into_conjuncts();
                let kept = self.in_row_order(input, &conditions, |rows| rows.filter(conditions.clone()))?;
                self.project(kept, pass(&columns))?
            }
            FrameStep::Aggregate { keys, aggregates, keeps_order } => {
                let keys = expand(&keys)?;
                let aggregates: Vec<_> =
                    expanded(&aggregates, &columns, &keys)?.into_iter().map(one_for_group).collect();
                self.reduce(input, &keys, &aggregates, keeps_order)?
            }
            FrameStep::Sort(terms) => {
                let mut keys = Vec::new();
                for (term, direction) in terms {
                    keys.extend(
                        self.terms(&expand(&[term])?, &Sight::all_rows())?.into_iter().map(|it| direction.of(it)),
                    );
                }
                let input = self.block.steps.provide(input, keys.iter().map(|key| &key.expr));
                let sorted =
                    if keys.is_empty() { input } else { Plan::Sort { input: Box::new(input), keys, limit: None } };
                self.project(sorted, pass(&columns))?
            }
            FrameStep::Slice { offset, limit } => Plan::Limit { input: Box::new(input), offset, limit: Some(limit) },
            FrameStep::Distinct => input.aggregate(pass(&columns), Vec::new()),
            FrameStep::Explode(names) => self.explode(input, &names)?,
            FrameStep::Unnest(names) => self.unnest_structs(input, &names)?,
            FrameStep::Pivot(pivot) => self.pivot_frame(input, &pivot)?,
            FrameStep::Unpivot(unpivot) => self.unpivot_frame(&input, &unpivot)?,
            FrameStep::Describe => self.describe_frame(input)?,
            FrameStep::Union { other, by_name } => reshape::union_all(vec![input, other], by_name)?,
            FrameStep::Join(right, how) => self.join_on_keys(input, with_distinct_names(right), &how)?,
            FrameStep::JoinWhere { right, kind, condition } => {
                self.join_where(input, with_distinct_names(right), kind, &condition)?
            }
        })
    }

    fn select_terms(&mut self, input: Plan, terms: &[Term]) -> Result<Plan> {
        if let [only] = terms
            && only.is_per_row()
            && let Some(steps) = as_steps(only)
        {
            return steps.into_iter().try_fold(input, |rows, step| apply(rows, step, self.catalog()));
        } else if !terms.iter().any(Term::is_per_row) {
            return self.reduce(input, &[], terms, false);
        }
        let columns = self.columns(terms, &Sight::all_rows())?;
        self.project(input, columns)
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.block.scope.require(&Ident::new(name))
    }

    pub(super) fn key(&mut self, key: &Term) -> Result<Expr> {
        let sight = Sight::groups(Vec::new());
        self.in_clause(Clause::Plain("a key or a join's condition"), |binder| binder.term(key, &sight))
    }

    fn columns(&mut self, terms: &[Term], sight: &Sight) -> Result<Vec<(Symbol, Expr)>> {
        terms.iter().map(|term| Ok(named(term.name(), self.term(term, sight)?))).collect()
    }

    /// Computes what `exprs` need, applies `then`, and puts the rows back in their order if a window has moved them.
    ///
    /// The cells of arrays have no order to keep, and to number them would take them off their grid.
    fn in_row_order(&mut self, input: Plan, exprs: &[Expr], then: impl FnOnce(Plan) -> Plan) -> Result<Plan> {
        let order = self.row_order()?;
        let is_grid = input.scans().any(|scan| matches!(scan.source.backing(), Backing::Grid));
        let is_numbered = order.expr.symbols().all(|number| self.block.steps.sources(exprs).contains(number));
        if !self.block.steps.reorders(exprs, &order) || is_grid && !is_numbered {
            return Ok(then(self.block.steps.provide(input, exprs)));
        }
        let rows = then(self.block.steps.provide(input, exprs.iter().chain([&order.expr])));
        Ok(Plan::Sort { input: Box::new(rows), keys: vec![order], limit: None })
    }

    fn project(&mut self, input: Plan, columns: Vec<(Symbol, Expr)>) -> Result<Plan> {
        if !self.block.aggregates.is_empty() || !self.block.groupings.is_empty() {
            return Err(Error::invalid("an aggregate in SQL text needs OVER here"));
        }
        let values: Vec<_> = columns.iter().map(|(_, value)| value.clone()).collect();
        let input = self.in_row_order(input, &values, |rows| rows)?;
        Ok(if columns == pass(&input.output()) { input } else { input.project(columns) })
    }

    /// With neither keys nor aggregates, each row stays a row.
    fn reduce(&mut self, mut plan: Plan, keys: &[Term], aggregates: &[Term], keeps_order: bool) -> Result<Plan> {
        let mut columns = keys.iter().map(|key| Ok(named(key.name(), self.key(key)?))).collect::<Result<Vec<_>>>()?;
        let key_values: Vec<_> = columns.iter().map(|(_, key)| key.clone()).collect();
        columns.extend(self.columns(aggregates, &Sight::groups(key_values.clone()))?);
        if keys.is_empty() && self.block.aggregates.is_empty() {
            // As in Polars, constants alone give one row.
            let is_constant = |(_, expr): &(Symbol, Expr)| expr.symbols().next().is_none() && !expr.is_volatile();
            return self.project(if columns.iter().all(is_constant) { Plan::unit() } else { plan }, columns);
        }
        let mut first_row = None;
        if keeps_order {
            let number = self.row_number()?;
            first_row = Some(function::aggregate("min", vec![number], false)?.with(|call| self.add_aggregate(call))?);
        }
        let taken: Vec<_> = self.block.aggregates.iter().flat_map(|(_, call)| call.exprs()).cloned().collect();
        if self.block.aggregates.iter().any(|(_, call)| call.traits().depends_on_order) {
            plan = self.in_row_order(plan, &taken, |rows| rows)?;
        }
        plan = self.aggregate(plan, Grouping::by(key_values), columns.iter_mut().map(|(_, value)| value).collect())?;
        plan = self.block.steps.provide(plan, columns.iter().map(|(_, value)| value));
        if let Some(first_row) = first_row {
            plan = Plan::Sort { input: Box::new(plan), keys: vec![Direction::ASCENDING.of(first_row)], limit: None };
        }
        Ok(if columns == pass(&plan.output()) { plan } else { plan.project(columns) })
    }
}

/// In a grouping, a value for each row stands for the list of the group's values.
fn one_for_group(term: Term) -> Term {
    let list = match term.unaliased().parts() {
        (Form::Head(count), [value]) => {
            value.clone().method("implode", []).method("list.head", [Term::literal(*count as i64)])
        }
        (Form::Filter | Form::SortBy(_) | Form::Distinct, _) if term.is_per_row() => term.clone().method("implode", []),
        (Form::Over { .. }, _) if term.has_aggregate() => return term,
        _ if term.is_per_row() => term.clone().method("implode", []),
        _ => return term,
    };
    list.under(Form::Alias(term.name().into_owned()))
}

/// The steps that give a lone column whose term changes its rows, as `col("x").unique()` does.
fn as_steps(term: &Term) -> Option<Vec<FrameStep>> {
    let select = |value: &Term| FrameStep::Select(vec![value.clone().under(Form::Alias(term.name().into_owned()))]);
    let own = || Term::column(term.name());
    Some(match term.unaliased().parts() {
        (Form::Filter, [value, condition]) if as_steps(value).is_none() => {
            vec![FrameStep::Filter(condition.clone()), select(value)]
        }
        (Form::SortBy(order), [value]) => vec![select(value), FrameStep::Sort(vec![(own(), *order.first()?)])],
        (Form::SortBy(order), [value, keys @ ..]) if as_steps(value).is_none() => {
            vec![FrameStep::Sort(keys.iter().cloned().zip(order.iter().copied()).collect()), select(value)]
        }
        (Form::Distinct, [value]) => {
            vec![select(value), FrameStep::Aggregate { keys: vec![own()], aggregates: Vec::new(), keeps_order: true }]
        }
        (Form::Head(count), [value]) => vec![select(value), FrameStep::Slice { offset: 0, limit: *count }],
        _ => return None,
    })
}
