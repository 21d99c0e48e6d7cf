//! The steps that join two dataframes.

use querna_expr::Comparison;
use querna_plan::JoinKind;
use querna_sql::frame::{FrameStep, KeyJoin};

use super::steps::terms;
use super::{DataFrame, Expr, lit};
use crate::Error;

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

/// How a join treats its keys and its names. A [`JoinType`] converts into the defaults.
#[derive(Clone, Debug)]
#[must_use]
pub struct JoinOptions(KeyJoin);

impl From<JoinType> for JoinOptions {
    fn from(how: JoinType) -> Self {
        let (kind, suffix) = (how.kind(), KeyJoin::SUFFIX.to_owned());
        Self(KeyJoin { kind, keys: Vec::new(), suffix, nulls_equal: false, coalesces: None, as_of: None })
    }
}

impl JoinOptions {
    /// Adds this in place of `_right` to the name of a right column that a left one has too.
    pub fn suffix(self, suffix: &str) -> Self {
        Self(KeyJoin { suffix: suffix.to_owned(), ..self.0 })
    }

    /// Lets NULL match NULL.
    pub fn nulls_equal(self, nulls_equal: bool) -> Self {
        Self(KeyJoin { nulls_equal, ..self.0 })
    }

    /// Says whether a pair of keys comes out as one column. By default it does, but for a full join.
    pub fn coalesce(self, coalesces: bool) -> Self {
        Self(KeyJoin { coalesces: Some(coalesces), ..self.0 })
    }

    /// Pairs each left row with only the nearest right row by the last pair of keys: [`DataFrame::join_asof`].
    pub fn as_of(self, strategy: AsOfStrategy) -> Self {
        let comparison = match strategy {
            AsOfStrategy::Backward => Comparison::GreaterOrEqual,
            AsOfStrategy::Forward => Comparison::LessOrEqual,
        };
        Self(KeyJoin { as_of: Some(comparison), ..self.0 })
    }
}

/// Where an as-of join looks for the nearest row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AsOfStrategy {
    /// At or before the left row's key.
    #[default]
    Backward,
    /// At or after it.
    Forward,
}

impl DataFrame {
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
        how: impl Into<JoinOptions>,
    ) -> Self {
        let (left, right) = (terms(left_on), terms(right_on));
        if left.len() != right.len() || left.is_empty() {
            let (left, right) = (left.len(), right.len());
            let message = format!("a join needs keys in pairs, and has {left} left and {right} right");
            return Self::new(&self.session, Err(Error::invalid(message)), None);
        }
        let how = KeyJoin { keys: left.into_iter().zip(right).collect(), ..how.into().0 };
        self.with_other(other, move |right| FrameStep::Join(right, how.clone()))
    }

    /// Gives each row, in order, the nearest of `other` by the column `on`, among those that agree in the columns `by`.
    #[must_use]
    pub fn join_asof(&self, other: &Self, on: &str, by: &[&str], strategy: AsOfStrategy) -> Self {
        let keys = || by.iter().copied().chain([on]);
        self.join(other, keys(), keys(), JoinOptions::from(JoinType::Left).as_of(strategy))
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
