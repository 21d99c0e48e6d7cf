//! The expressions of dataframes.

use std::ops;

use querna_expr::{Comparison, Type};
use querna_sql::frame::{Form, Term};

use crate::{SqlType, Value};

/// A value for each row or each group, built from [`col`], [`lit`], operators and methods.
///
/// Expressions mean what they do in SQL: `/` is float division, overflow is an error, and NULL is unknown. A string
/// converts into the column of that name.
///
/// ```
/// use querna::{col, lit, when};
///
/// let net = (col("price") * (lit(1) - col("discount"))).alias("net");
/// let size = when(col("weight").gt(lit(10))).then(lit("large")).otherwise(lit("small"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr(pub(super) Term);

pub(super) fn node(form: Form, args: impl IntoIterator<Item = Expr>) -> Expr {
    Expr(Term::new(form, args.into_iter().map(|arg| arg.0).collect()))
}

/// The column of this name, in any letter case.
pub fn col(name: impl Into<String>) -> Expr {
    node(Form::Column(name.into()), [])
}

/// A constant. As in SQL, text stands for a value of whichever type it meets: `col("day").gt(lit("2024-01-31"))`.
pub fn lit(value: impl Into<Value>) -> Expr {
    node(value.into().into_scalar().map_or_else(|error| Form::Invalid(error.to_string()), Form::Literal), [])
}

/// Any function, aggregate or window function of SQL, by name: `call("date_trunc", [lit("month"), col("day")])`.
pub fn call(name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
    node(Form::Call(name.to_ascii_lowercase()), args)
}

/// An expression written in SQL, over the dataframe's columns: `sql_expr("day + INTERVAL 1 MONTH")`.
pub fn sql_expr(sql: impl Into<String>) -> Expr {
    node(Form::Sql(sql.into()), [])
}

/// The number of rows.
pub fn len() -> Expr {
    call("len", [])
}

macro_rules! aggregates {
    ($($(#[$doc:meta])* $name:ident => $sql:literal,)*) => {
        $(
            $(#[$doc])*
            pub fn $name(value: impl Into<Expr>) -> Expr {
                call($sql, [value.into()])
            }
        )*
        impl Expr {$(
            $(#[$doc])*
            pub fn $name(self) -> Expr {
                $name(self)
            }
        )*}
    };
}

aggregates! {
    /// The total of the values, or NULL if there are none.
    sum => "sum",
    /// The mean of the values.
    mean => "avg",
    /// The least value.
    min => "min",
    /// The greatest value.
    max => "max",
    /// The number of values that are not NULL.
    count => "count",
    /// The middle value.
    median => "median",
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident => $comparison:ident,)*) => {
        impl Expr {$(
            $(#[$doc])*
            pub fn $name(self, other: Expr) -> Expr {
                node(Form::Compare(Comparison::$comparison), [self, other])
            }
        )*}
    };
}

comparisons! {
    /// `self = other`.
    eq => Equal,
    /// `self <> other`.
    neq => NotEqual,
    /// `self < other`.
    lt => Less,
    /// `self <= other`.
    lt_eq => LessOrEqual,
    /// `self > other`.
    gt => Greater,
    /// `self >= other`.
    gt_eq => GreaterOrEqual,
    /// Equality in which NULL equals NULL.
    eq_missing => NotDistinct,
}

macro_rules! operators {
    ($($operator:ident $method:ident $sql:literal,)*) => {$(
        impl ops::$operator for Expr {
            type Output = Expr;

            fn $method(self, other: Expr) -> Expr {
                call($sql, [self, other])
            }
        }
    )*};
}

operators! {
    Add add "+",
    Sub sub "-",
    Mul mul "*",
    Div div "/",
    Rem rem "%",
}

impl ops::Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        call("-", [self])
    }
}

impl ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        node(Form::Not, [self])
    }
}

impl From<&str> for Expr {
    fn from(name: &str) -> Self {
        col(name)
    }
}

impl Expr {
    /// Names the column that this gives. Without an alias it is named after its leftmost column.
    pub fn alias(self, name: impl Into<String>) -> Expr {
        node(Form::Alias(name.into()), [self])
    }

    /// Both conditions.
    pub fn and(self, other: Expr) -> Expr {
        node(Form::And, [self, other])
    }

    /// Either condition.
    pub fn or(self, other: Expr) -> Expr {
        node(Form::Or, [self, other])
    }

    /// Whether the value is NULL.
    pub fn is_null(self) -> Expr {
        node(Form::IsNull, [self])
    }

    /// Whether the value is not NULL.
    pub fn is_not_null(self) -> Expr {
        !self.is_null()
    }

    /// Whether the value is one of these constants.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Value>>) -> Expr {
        node(Form::In, [self].into_iter().chain(values.into_iter().map(lit)))
    }

    /// Whether the value is from `low` to `high`, both included.
    pub fn is_between(self, low: Expr, high: Expr) -> Expr {
        self.clone().gt_eq(low).and(self.lt_eq(high))
    }

    /// Whether text matches a pattern of SQL's `LIKE`.
    pub fn like(self, pattern: &str) -> Expr {
        call("like", [self, lit(pattern)])
    }

    /// The value, or `other` where it is NULL.
    pub fn fill_null(self, other: Expr) -> Expr {
        call("coalesce", [self, other])
    }

    /// The value in another type. One that cannot be converted is an error.
    pub fn cast(self, to: impl Into<SqlType>) -> Expr {
        self.converted(Form::Cast, &to.into())
    }

    /// The value in another type, or NULL if it cannot be converted.
    pub fn try_cast(self, to: impl Into<SqlType>) -> Expr {
        self.converted(Form::TryCast, &to.into())
    }

    fn converted(self, cast: fn(Type) -> Form, to: &SqlType) -> Expr {
        node(to.logical().map_or_else(|error| Form::Invalid(error.to_string()), cast), [self])
    }

    /// The number of distinct values that are not NULL.
    pub fn n_unique(self) -> Expr {
        node(Form::DistinctCall("count".into()), [self])
    }

    /// Lets the aggregates in this expression see only the rows that meet a condition, as SQL's `FILTER` does.
    pub fn filter(self, condition: Expr) -> Expr {
        node(Form::Filter, [self, condition])
    }
}

/// Starts a choice between values, as SQL's `CASE` does.
pub fn when(condition: Expr) -> When {
    When(vec![condition])
}

/// A choice whose last condition has no value yet.
#[derive(Clone, Debug)]
#[must_use]
pub struct When(Vec<Expr>);

/// A choice that lacks only the value for rows that meet no condition.
#[derive(Clone, Debug)]
#[must_use]
pub struct Then(Vec<Expr>);

impl When {
    /// The value for the rows that meet the last condition and no earlier one.
    pub fn then(mut self, value: Expr) -> Then {
        self.0.push(value);
        Then(self.0)
    }
}

impl Then {
    /// Adds a condition.
    pub fn when(mut self, condition: Expr) -> When {
        self.0.push(condition);
        When(self.0)
    }

    /// Ends the choice with the value for all other rows.
    pub fn otherwise(self, value: Expr) -> Expr {
        node(Form::Case, self.0.into_iter().chain([value]))
    }
}
