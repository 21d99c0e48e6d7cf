//! The steps of dataframes. They use the same binder as SQL, and so give the same plans.

mod term;

use hashbrown::HashSet;
use querna_expr::{Comparison, Expr, Symbol};
use querna_parser::tree::{Ident, SetKind, SetOperator};
use querna_plan::{JoinKind, Plan};

use self::term::Sight;
pub use self::term::{Direction, Form, Term};
use super::grouping::Grouping;
use super::scope::{Field, Scope};
use super::{Binder, Clause, Context, join, named, pass, set_operation, with_distinct_names};
use crate::{Catalog, Error, ParameterValues, Result, limits};

/// What a join adds to the name of a right column, if a left one has it too.
const RIGHT_SUFFIX: &str = "_right";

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
    /// Adds the rows of a plan, whose columns match by position.
    Union(Plan),
    /// Joins on equal keys. Where a pair of keys are columns with the same values, only one comes out.
    Join {
        /// The other side.
        right: Plan,
        /// Which rows come out.
        kind: JoinKind,
        /// Each left key with its right one.
        keys: Vec<(Term, Term)>,
    },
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
        let columns = input.output();
        Ok(match step {
            FrameStep::Select(terms) if !terms.iter().any(Term::is_per_row) => self.reduce(input, &[], &terms)?,
            FrameStep::Select(terms) => {
                let columns = self.columns(&terms, &Sight::all_rows())?;
                self.project(input, columns)?
            }
            FrameStep::WithColumns(terms) => {
                let mut columns = pass(&columns);
                let mut replaced = HashSet::new();
                for column in self.columns(&terms, &Sight::all_rows())? {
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
                let conditions = self.term(&condition, &Sight::all_rows())?.into_condition()?.into_conjuncts();
                let plan = self.block.steps.provide(input, &conditions).filter(conditions);
                self.project(plan, pass(&columns))?
            }
            FrameStep::Aggregate { keys, aggregates } => self.reduce(input, &keys, &aggregates)?,
            FrameStep::Sort(keys) => {
                let key =
                    |(term, direction): &(Term, Direction)| Ok(direction.of(self.term(term, &Sight::all_rows())?));
                let keys = keys.iter().map(key).collect::<Result<Vec<_>>>()?;
                let input = self.block.steps.provide(input, keys.iter().map(|key| &key.expr));
                let sorted =
                    if keys.is_empty() { input } else { Plan::Sort { input: Box::new(input), keys, limit: None } };
                self.project(sorted, pass(&columns))?
            }
            FrameStep::Slice { offset, limit } => Plan::Limit { input: Box::new(input), offset, limit: Some(limit) },
            FrameStep::Distinct => input.aggregate(pass(&columns), Vec::new()),
            FrameStep::Union(other) => {
                let union_all = SetOperator { kind: SetKind::Union, all: true, by_name: false };
                set_operation::combine(union_all, vec![input, other])?
            }
            FrameStep::Join { right, kind, keys } => {
                self.join_on_keys(input, with_distinct_names(right), kind, &keys)?
            }
            FrameStep::JoinWhere { right, kind, condition } => {
                let right = with_distinct_names(right);
                let both = side_by_side(&columns, &right.output());
                let scope =
                    both.iter().map(|(symbol, value)| Field::unqualified(symbol.name(), value.clone())).collect();
                let (condition, block) = self.in_block(scope, |binder| binder.key(&condition))?;
                let conditions = condition.into_condition()?.into_conjuncts();
                let outputs = if kind.outputs_right() { both } else { pass(&columns) };
                let join = querna_plan::Join { kind, left: input, right, conditions, lateral: false };
                join::with_subqueries(join, block.steps)?.project(outputs)
            }
        })
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.block.scope.require(&Ident::new(name))
    }

    pub(super) fn key(&mut self, key: &Term) -> Result<Expr> {
        self.in_clause(Clause::Plain("a key or a join's condition"), |binder| binder.term(key, &Sight::default()))
    }

    fn columns(&mut self, terms: &[Term], sight: &Sight) -> Result<Vec<(Symbol, Expr)>> {
        terms.iter().map(|term| Ok(named(term.name(), self.term(term, sight)?))).collect()
    }

    fn project(&mut self, input: Plan, columns: Vec<(Symbol, Expr)>) -> Result<Plan> {
        if !self.block.aggregates.is_empty() || !self.block.groupings.is_empty() {
            return Err(Error::invalid("an aggregate in SQL text needs OVER here"));
        }
        let input = self.block.steps.provide(input, columns.iter().map(|(_, value)| value));
        Ok(if columns == pass(&input.output()) { input } else { input.project(columns) })
    }

    /// With neither keys nor aggregates, each row stays a row.
    fn reduce(&mut self, mut plan: Plan, keys: &[Term], aggregates: &[Term]) -> Result<Plan> {
        let mut columns = keys.iter().map(|key| Ok(named(key.name(), self.key(key)?))).collect::<Result<Vec<_>>>()?;
        let grouping = Grouping::by(columns.iter().map(|(_, key)| key.clone()));
        columns.extend(self.columns(aggregates, &Sight::default())?);
        if !keys.is_empty() || !self.block.aggregates.is_empty() {
            plan = self.aggregate(plan, grouping, columns.iter_mut().map(|(_, value)| value).collect())?;
        }
        self.project(plan, columns)
    }

    fn join_on_keys(&mut self, left: Plan, right: Plan, kind: JoinKind, keys: &[(Term, Term)]) -> Result<Plan> {
        let (mut left_columns, mut right_columns) = (left.output(), right.output());
        let left_keys = keys.iter().map(|(key, _)| self.key(key)).collect::<Result<Vec<_>>>()?;
        let (right_keys, mut right_block) = self.in_block(Scope::of_table(None, &right_columns), |binder| {
            keys.iter().map(|(_, key)| binder.key(key)).collect::<Result<Vec<_>>>()
        })?;
        let (left, right) = (self.block.steps.provide(left, &left_keys), right_block.steps.provide(right, &right_keys));

        let mut conditions = Vec::new();
        for ((a, b), (left_term, right_term)) in left_keys.into_iter().zip(right_keys).zip(keys) {
            match kind {
                _ if left_term.as_column().is_none() || right_term.as_column().is_none() => {}
                JoinKind::Inner | JoinKind::Left => right_columns.retain(|column| b.as_column() != Some(column)),
                JoinKind::Right => left_columns.retain(|column| a.as_column() != Some(column)),
                _ => {}
            }
            conditions.push(Expr::compare(Comparison::Equal, a, b)?);
        }
        let outputs = side_by_side(&left_columns, if kind.outputs_right() { &right_columns } else { &[] });
        Ok(left.join(kind, right, conditions).project(outputs))
    }
}

fn side_by_side(left: &[Symbol], right: &[Symbol]) -> Vec<(Symbol, Expr)> {
    let taken: HashSet<_> = left.iter().map(|column| column.name().to_ascii_lowercase()).collect();
    let rename = |column: &Symbol| {
        let suffix = if taken.contains(&column.name().to_ascii_lowercase()) { RIGHT_SUFFIX } else { "" };
        named(format!("{}{suffix}", column.name()), Expr::column(column))
    };
    pass(left).into_iter().chain(right.iter().map(rename)).collect()
}
