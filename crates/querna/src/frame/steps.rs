//! The steps that make one dataframe from another.

use querna_plan::{JoinKind, Plan};
use querna_sql::frame::{Step, Term, apply};

use super::{DataFrame, Expr, SortKey, lit};
use crate::catalog::Lookup;
use crate::error::{Public, guarded};
use crate::{Error, Result};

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
        self.frame.then(Step::Aggregate { keys: self.keys.clone(), aggregates: terms(aggregates) })
    }
}

fn terms(exprs: impl IntoIterator<Item = impl Into<Expr>>) -> Vec<Term> {
    exprs.into_iter().map(|expr| expr.into().0).collect()
}

impl DataFrame {
    fn then(&self, step: Step) -> Self {
        self.try_then(|| Ok(step))
    }

    fn try_then(&self, step: impl FnOnce() -> Result<Step>) -> Self {
        Self::new(&self.session, guarded(|| apply(self.plan()?.clone(), step()?, &Lookup::new(&self.session)).public()))
    }

    /// A copy of the plan that can stand beside any other, this one's own included.
    fn fresh_plan(&self) -> Result<Plan> {
        Ok(self.plan()?.with_fresh_symbols())
    }

    /// Computes these columns and drops all others. Aggregates alone give one row; beside a column, each row gets them.
    #[must_use]
    pub fn select(&self, columns: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        self.then(Step::Select(terms(columns)))
    }

    /// Adds columns, or replaces those of the same name. All are computed from the columns as they were.
    #[must_use]
    pub fn with_columns(&self, columns: impl IntoIterator<Item = Expr>) -> Self {
        self.then(Step::WithColumns(terms(columns)))
    }

    /// Drops columns.
    #[must_use]
    pub fn drop(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.then(Step::Drop(names.into_iter().map(Into::into).collect()))
    }

    /// Renames columns, each from its first name to its second.
    #[must_use]
    pub fn rename(&self, names: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.then(Step::Rename(names.into_iter().map(|(old, new)| (old.into(), new.into())).collect()))
    }

    /// Keeps the rows for which a condition is true. An aggregate in it is of all rows.
    #[must_use]
    pub fn filter(&self, condition: Expr) -> Self {
        self.then(Step::Filter(condition.0))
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
        self.then(Step::Sort(keys.into_iter().map(Into::into).map(|key| (key.expr.0, key.direction)).collect()))
    }

    /// Keeps the first rows.
    #[must_use]
    pub fn limit(&self, rows: usize) -> Self {
        self.slice(0, rows)
    }

    /// Skips `offset` rows and keeps the next ones.
    #[must_use]
    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        self.then(Step::Slice { offset, limit: rows })
    }

    /// Keeps one of each set of equal rows.
    #[must_use]
    pub fn unique(&self) -> Self {
        self.then(Step::Distinct)
    }

    /// The rows of both, repeats included. Columns match by position.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.try_then(|| Ok(Step::Union(other.fresh_plan()?)))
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
        self.try_then(|| {
            if left.len() != right.len() || left.is_empty() {
                let (left, right) = (left.len(), right.len());
                return Err(Error::invalid(format!(
                    "a join needs keys in pairs, and has {left} left and {right} right"
                )));
            }
            Ok(Step::Join { right: other.fresh_plan()?, kind: how.kind(), keys: left.into_iter().zip(right).collect() })
        })
    }

    /// Joins on any condition. It knows a right column whose name is taken by the suffix `_right`.
    #[must_use]
    pub fn join_where(&self, other: &Self, condition: Expr, how: JoinType) -> Self {
        self.try_then(|| Ok(Step::JoinWhere { right: other.fresh_plan()?, kind: how.kind(), condition: condition.0 }))
    }

    /// Pairs every row with every row of `other`.
    #[must_use]
    pub fn cross_join(&self, other: &Self) -> Self {
        self.join_where(other, lit(true), JoinType::Inner)
    }
}
