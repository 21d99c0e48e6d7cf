//! The expressions of dataframes.

use std::ops;

use querna_expr::{Comparison, Type};
use querna_sql::frame::{Across, Form, Selector, Term};

use crate::{SqlType, Value};

/// A value for each row or each group, built from [`col`], [`lit`], operators and methods.
///
/// A method gives what Polars' method of that name does, but overflow is an error. A string converts into the column of
/// that name.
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

/// The column of this name, in any letter case. `*`, or a regular expression from `^` to `$`, is as in [`cols`].
pub fn col(name: impl Into<String>) -> Expr {
    let name = name.into();
    if Selector::is_pattern(&name) { cols([name]) } else { Expr(Term::column(name)) }
}

/// Several columns, by their names or by patterns. The expression that it stands in is repeated for each.
pub fn cols(names: impl IntoIterator<Item = impl Into<String>>) -> Expr {
    node(Form::Columns(Selector { patterns: names.into_iter().map(Into::into).collect(), ..Selector::default() }), [])
}

/// The columns of these types.
pub fn dtype_cols(types: impl IntoIterator<Item = impl Into<SqlType>>) -> Expr {
    let types = types.into_iter().map(|it| it.into().logical()).collect::<crate::Result<_>>();
    let of_types = |types| Form::Columns(Selector { patterns: vec!["*".into()], types, excluded: Vec::new() });
    node(types.map_or_else(|error| Form::Invalid(error.to_string()), of_types), [])
}

/// All columns. In a grouping, all but its keys.
pub fn all() -> Expr {
    col("*")
}

/// The number of each row, from zero.
pub fn row_index() -> Expr {
    node(Form::Position, []).alias("index")
}

macro_rules! across {
    ($($(#[$doc:meta])* $name:ident => $how:expr,)*) => {$(
        $(#[$doc])*
        pub fn $name(values: impl IntoIterator<Item = impl Into<Expr>>) -> Expr {
            node(Form::Across($how), values.into_iter().map(Into::into))
        }
    )*};
}

across! {
    /// The total of a row's values that are not NULL.
    sum_horizontal => Across::Sum,
    /// Their mean.
    mean_horizontal => Across::Mean,
    /// The least of them.
    min_horizontal => Across::Call("least"),
    /// The greatest of them.
    max_horizontal => Across::Call("greatest"),
    /// The first of them.
    coalesce => Across::Call("coalesce"),
    /// Whether all conditions hold.
    all_horizontal => Across::All,
    /// Whether any condition holds.
    any_horizontal => Across::Any,
    /// One list of these lists and values.
    concat_list => Across::List,
    /// A struct with a field for each.
    as_struct => Across::Struct,
}

/// The values as text with a separator between them, or NULL if one is.
pub fn concat_str(values: impl IntoIterator<Item = impl Into<Expr>>, separator: &str) -> Expr {
    node(Form::Across(Across::Joined(separator.to_owned())), values.into_iter().map(Into::into))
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
    ($($(#[$doc:meta])* $name:ident,)*) => {
        $(
            $(#[$doc])*
            pub fn $name(value: impl Into<Expr>) -> Expr {
                value.into().method(stringify!($name), [])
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
    /// The total of the values, which is 0 if there are none.
    sum,
    /// The mean of the values.
    mean,
    /// The least value.
    min,
    /// The greatest value.
    max,
    /// The number of values that are not NULL.
    count,
    /// The middle value.
    median,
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
    ($($operator:ident $method:ident $result:expr,)*) => {$(
        impl ops::$operator for Expr {
            type Output = Expr;

            fn $method(self, other: Expr) -> Expr {
                $result(self, other)
            }
        }
    )*};
}

operators! {
    Add add |a: Expr, b| a.method("+", [b]),
    Sub sub |a: Expr, b| a.method("-", [b]),
    Mul mul |a, b| call("*", [a, b]),
    Div div |a, b| call("/", [a, b]),
    Rem rem |a: Expr, b| a.method("%", [b]),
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

    /// Names the column as its leftmost one, with text before and after. This suits expressions of several columns.
    pub fn name_affixed(self, prefix: &str, suffix: &str) -> Expr {
        node(Form::Affixed(prefix.to_owned(), suffix.to_owned()), [self])
    }

    /// Leaves these out of the columns that it stands for.
    pub fn exclude(self, names: impl IntoIterator<Item = impl Into<String>>) -> Expr {
        Expr(self.0.excluding(&Vec::from_iter(names.into_iter().map(Into::into))))
    }

    /// Polars' method of this name, as the Python package calls it.
    #[doc(hidden)]
    pub fn method(self, name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
        node(Form::Method(name.to_owned()), [self].into_iter().chain(args))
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

    /// Keeps the values in the rows that meet a condition. It may come before an aggregate, or after it as SQL's
    /// `FILTER` does.
    pub fn filter(self, condition: Expr) -> Expr {
        node(Form::Filter, [self, condition])
    }

    /// Keeps the values that are not NULL. Like [`unique`](Self::unique), it changes the rows.
    pub fn drop_nulls(self) -> Expr {
        self.clone().filter(self.is_not_null())
    }

    /// The distinct values. An aggregate must follow, unless this is all of a `select` or an item of `agg`.
    pub fn unique(self) -> Expr {
        node(Form::Distinct, [self])
    }

    /// The first values. It must be all of a `select`, or an item of `agg`.
    pub fn head(self, count: usize) -> Expr {
        node(Form::Head(count), [self])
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
