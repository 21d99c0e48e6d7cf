//! Aggregate calls and their types. The executor holds their accumulators.

use crate::{Expr, Type};

/// An aggregate function. Each skips rows in which an argument is NULL, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    /// The number of rows, or with an argument the number of values: BIGINT.
    Count,
    /// Signed integers give BIGINT, unsigned UBIGINT, decimals DECIMAL(38, s) and floats DOUBLE.
    Sum,
    /// The mean of integers, decimals or floats: DOUBLE.
    Avg,
    /// The least value of any ordered type. On booleans this is `bool_and`.
    Min,
    /// The greatest value of any ordered type. On booleans this is `bool_or`.
    Max,
    /// Some value of any type.
    AnyValue,
    /// The sample variance of DOUBLEs.
    VarSamp,
    /// The population variance of DOUBLEs.
    VarPop,
    /// The sample standard deviation of DOUBLEs.
    StddevSamp,
    /// The population standard deviation of DOUBLEs.
    StddevPop,
    /// The sample covariance of two DOUBLEs.
    CovarSamp,
    /// The population covariance of two DOUBLEs.
    CovarPop,
    /// Pearson's correlation of two DOUBLEs.
    Corr,
    /// The interpolated quantile of DOUBLEs, decimals or times, in their type. The second argument is a DOUBLE literal.
    QuantileCont,
    /// The quantile of any ordered type, without interpolation. The second argument is a DOUBLE literal.
    QuantileDisc,
    /// The commonest value.
    Mode,
    /// The first argument in the row where the second is least.
    ArgMin,
    /// The first argument in the row where the second is greatest.
    ArgMax,
    /// The value in the first row, even if NULL.
    First,
    /// The value in the last row, even if NULL.
    Last,
    /// Text joined by a separator, which is the second argument and a literal.
    StringAgg,
    /// A list of all values, NULLs included.
    List,
}

/// A call of an aggregate function, on arguments that already have the types it takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    /// The function.
    pub function: AggregateFunction,
    /// Its arguments.
    pub args: Vec<Expr>,
    /// Whether equal arguments count once in each group.
    pub distinct: bool,
    /// `FILTER (WHERE ...)`.
    pub filter: Option<Expr>,
    /// `ORDER BY` within the call, kept only for functions whose result depends on it.
    pub order: Vec<SortKey>,
    /// The type of the result.
    pub data_type: Type,
}

impl Aggregate {
    /// Every expression that the call evaluates.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.expr))
    }

    /// Every expression that the call evaluates.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(&mut self.filter).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}

/// One term of an `ORDER BY`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    /// What to order by.
    pub expr: Expr,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether NULLs come first, whatever the direction.
    pub nulls_first: bool,
}
