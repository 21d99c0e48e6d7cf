//! The steps that make one dataframe from another.

use std::sync::Arc;

use querna_plan::{JoinKind, Plan};
use querna_sql::frame::{FrameStep, Term};

use super::{DataFrame, Expr, Recipe, SortKey, Source, lit};
use crate::binding::{Origin, Prepared, Surroundings};
use crate::error::{Public, guarded};
use crate::{Error, ErrorKind, Result};

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JoinType {
    /// The pairs that match.
    Inner,
    /// The pairs, and the left rows that have none.
    Left,
    /// The pairs, and the right rows that have none.
    Right,
    /// The pairs, and the rows of either side that have none.
    Full,
    /// The left rows that have a pair.
    Semi,
    /// The left rows that have none.
    Anti,
}

impl JoinType {
    fn kind(self) -> JoinKind {
        match self {
            Self::Inner => JoinKind::Inner,
            Self::Left => JoinKind::Left,
            Self::Right => JoinKind::Right,
            Self::Full => JoinKind::Full,
            Self::Semi => JoinKind::Semi,
            Self::Anti => JoinKind::Anti,
        }
    }
}

/// A dataframe's rows in groups, from [`DataFrame::group_by`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBy {
    frame: DataFrame,
    keys: Vec<Term>,
}

impl GroupBy {
    /// One row for each group: its keys, then these expressions over aggregates.
    #[must_use]
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Expr>) -> DataFrame {
        self.frame.then(FrameStep::Aggregate { keys: self.keys.clone(), aggregates: terms(aggregates) })
    }
}

fn terms(exprs: impl IntoIterator<Item = impl Into<Expr>>) -> Vec<Term> {
    exprs.into_iter().map(|expr| expr.into().0).collect()
}

impl DataFrame {
    fn then(&self, step: FrameStep) -> Self {
        self.derived(&[self], || Ok(Source::Step(self.recipe.clone()?, step)))
    }

    fn with_other(&self, other: &Self, step: impl Fn(Plan) -> FrameStep + Send + Sync + 'static) -> Self {
        self.derived(&[self, other], || Ok(Source::Pair([self.recipe.clone()?, other.recipe.clone()?], Box::new(step))))
    }

    /// A step is bound at once on top of the plans that its inputs have. Otherwise it waits for a run, which may need
    /// only some of their files.
    fn derived(&self, inputs: &[&Self], source: impl FnOnce() -> Result<Source>) -> Self {
        let inputs: Option<Vec<_>> = inputs.iter().map(|input| input.prepared.lock().clone()).collect();
        let made = guarded(|| {
            let recipe = Recipe::new(Origin::now(&self.session), source()?);
            if recipe.is_too_deep() {
                return Err(Error::new(ErrorKind::TooLarge, "the dataframe has too many steps on top of one another"));
            }
            let prepared = match inputs.as_ref().map(|inputs| self.bind_step(&recipe, inputs)).transpose() {
                // The files may have other columns by the time that it runs.
                Err(_) if !inputs.iter().flatten().all(Prepared::is_fixed) => None,
                prepared => prepared?.flatten(),
            };
            Ok(Self::new(&self.session, Ok(recipe), prepared))
        });
        made.unwrap_or_else(|error| Self::new(&self.session, Err(error), None))
    }

    fn bind_step(&self, recipe: &Recipe, inputs: &[Prepared]) -> Result<Option<Prepared>> {
        // The second may be the first, and needs symbols of its own.
        let input = |number: usize| match number {
            0 => Plan::clone(&inputs[0].plan),
            _ => inputs[number].plan.with_fresh_symbols(),
        };
        self.session.with_binding(|binding| {
            binding.trust_openings(true);
            inputs.iter().for_each(|input| _ = binding.adopt(input));
            let bind = || recipe.bind_with(Surroundings::top(binding), |number, _, _| Ok(input(number)));
            Ok(binding.prepared(&Arc::new(binding.settle(bind, |_| None).public()?)))
        })
    }

    /// Computes these columns and drops all others. Aggregates alone give one row; beside a column, each row gets them.
    #[must_use]
    pub fn select(&self, columns: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        self.then(FrameStep::Select(terms(columns)))
    }

    /// Adds columns, or replaces those of the same name. All are computed from the columns as they were.
    #[must_use]
    pub fn with_columns(&self, columns: impl IntoIterator<Item = Expr>) -> Self {
        self.then(FrameStep::WithColumns(terms(columns)))
    }

    /// Drops columns.
    #[must_use]
    pub fn drop(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.then(FrameStep::Drop(names.into_iter().map(Into::into).collect()))
    }

    /// Renames columns, each from its first name to its second.
    #[must_use]
    pub fn rename(&self, names: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.then(FrameStep::Rename(names.into_iter().map(|(old, new)| (old.into(), new.into())).collect()))
    }

    /// Keeps the rows for which a condition is true. An aggregate in it is of all rows.
    #[must_use]
    pub fn filter(&self, condition: Expr) -> Self {
        self.then(FrameStep::Filter(condition.0))
    }

    /// Groups the rows that agree in these keys.
    ///
    /// ```
    /// use querna::{Session, col, len, lit, sum};
    ///
    /// let numbers = Session::new().sql("FROM range(10) t(n)")?;
    /// let totals = numbers.group_by([(col("n") % lit(2)).alias("odd")]).agg([sum("n"), len()]).sort(["odd"]);
    /// assert!(totals.to_string().contains("│      1 │     25 │      5 │"));
    /// # Ok::<(), querna::Error>(())
    /// ```
    pub fn group_by(&self, keys: impl IntoIterator<Item = impl Into<Expr>>) -> GroupBy {
        GroupBy { frame: self.clone(), keys: terms(keys) }
    }

    /// Orders the rows. Selections, filters and limits keep the order; joins, groupings and windows do not.
    #[must_use]
    pub fn sort(&self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        self.then(FrameStep::Sort(keys.into_iter().map(Into::into).map(|key| (key.expr.0, key.direction)).collect()))
    }

    /// Keeps the first rows.
    #[must_use]
    pub fn limit(&self, rows: usize) -> Self {
        self.slice(0, rows)
    }

    /// Skips `offset` rows and keeps the next ones.
    #[must_use]
    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        self.then(FrameStep::Slice { offset, limit: rows })
    }

    /// Keeps one of each set of equal rows.
    #[must_use]
    pub fn unique(&self) -> Self {
        self.then(FrameStep::Distinct)
    }

    /// The rows of both, repeats included. Columns match by position.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.with_other(other, FrameStep::Union)
    }

    /// Joins on equal keys. NULL matches nothing.
    ///
    /// Where both keys of a pair are columns, an inner or left join drops the right one, and a right join the left one.
    /// A right column whose name is taken gets the suffix `_right`.
    ///
    /// ```
    /// use querna::{JoinType, Session};
    ///
    /// let session = Session::new();
    /// let orders = session.sql("SELECT 7 AS customer, 'tea' AS name")?;
    /// let customers = session.sql("SELECT 7 AS id, 'Corner Cafe' AS name")?;
    /// let schema = orders.join(&customers, ["customer"], ["id"], JoinType::Left).schema()?;
    /// assert_eq!(schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>(), ["customer", "name", "name_right"]);
    /// # Ok::<(), querna::Error>(())
    /// ```
    #[must_use]
    pub fn join(
        &self,
        other: &Self,
        left_on: impl IntoIterator<Item = impl Into<Expr>>,
        right_on: impl IntoIterator<Item = impl Into<Expr>>,
        how: JoinType,
    ) -> Self {
        let (left, right) = (terms(left_on), terms(right_on));
        if left.len() != right.len() || left.is_empty() {
            let (left, right) = (left.len(), right.len());
            let message = format!("a join needs keys in pairs, and has {left} left and {right} right");
            return Self::new(&self.session, Err(Error::invalid(message)), None);
        }
        let keys: Vec<_> = left.into_iter().zip(right).collect();
        self.with_other(other, move |right| FrameStep::Join { right, kind: how.kind(), keys: keys.clone() })
    }

    /// Joins on any condition. It knows a right column whose name is taken by the suffix `_right`.
    #[must_use]
    pub fn join_where(&self, other: &Self, condition: Expr, how: JoinType) -> Self {
        self.with_other(other, move |right| FrameStep::JoinWhere {
            right,
            kind: how.kind(),
            condition: condition.0.clone(),
        })
    }

    /// Pairs every row with every row of `other`.
    #[must_use]
    pub fn cross_join(&self, other: &Self) -> Self {
        self.join_where(other, lit(true), JoinType::Inner)
    }
}
