//! The expressions of dataframes: trees of names and values.

use std::borrow::Cow;
use std::sync::Arc;

use querna_expr::{Comparison, Expr, Scalar, SortKey, Type, aggregates};

use super::methods::{self, Kind};
use crate::bind::function;
use crate::limits;

/// An expression whose names are not looked up yet. It is cheap to clone, and never too deep to walk.
#[derive(Clone, Debug)]
pub struct Term(Arc<Node>);

#[derive(Debug)]
struct Node {
    form: Form,
    args: Vec<Term>,
    depth: usize,
    /// The number of nodes, counting shared ones each time.
    size: usize,
}

/// What a [`Term`] does with its arguments.
#[derive(Clone, Debug)]
pub enum Form {
    /// A column, by name.
    Column(String),
    /// Several columns. The whole term is repeated for each.
    Columns(Selector),
    /// The number of the row, from zero.
    Position,
    /// A constant.
    Literal(Scalar),
    /// An expression in SQL.
    Sql(String),
    /// The argument, under a name.
    Alias(String),
    /// The argument, with this before its name and that after.
    Affixed(String, String),
    /// A function, an operator, an aggregate or a window function.
    Call(String),
    /// What Polars means by a method of this name, such as `cum_sum` or `str.slice`.
    Method(String),
    /// One value from any number of columns.
    Across(Across),
    /// The first argument, in only the rows that meet the second. Of an aggregate, the rows that it sees.
    Filter,
    /// The first argument, in the order of the others or else in its own.
    SortBy(Vec<Direction>),
    /// The distinct values of the argument.
    Distinct,
    /// So many of the argument's first values.
    Head(usize),
    /// Compares two arguments.
    Compare(Comparison),
    /// AND.
    And,
    /// OR.
    Or,
    /// NOT.
    Not,
    /// `IS NULL`.
    IsNull,
    /// Whether the first argument is among the others.
    In,
    /// `when, then, ..., else`.
    Case,
    /// `CAST`.
    Cast(Type),
    /// `TRY_CAST`.
    TryCast(Type),
    /// The first argument over a window. The keys of the partition follow, and then those of the order.
    Over {
        /// One for each key of the order.
        order: Vec<Direction>,
        /// The first and last row, counted from the current one, unless they are the partition's.
        rows: [Option<i64>; 2],
    },
    /// A mistake that was made while the tree was built.
    Invalid(String),
}

/// Chooses columns.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// Each is a name, `*`, or a regular expression from `^` to `$`.
    pub patterns: Vec<String>,
    /// If there are any, a column must have one of them.
    pub types: Vec<Type>,
    /// Names or regular expressions.
    pub excluded: Vec<String>,
}

/// How [`Form::Across`] combines its arguments. Unless said otherwise, NULLs are passed over.
#[derive(Clone, Debug)]
pub enum Across {
    /// Their total.
    Sum,
    /// Their mean.
    Mean,
    /// A function of SQL that takes any number of arguments.
    Call(&'static str),
    /// `AND`.
    All,
    /// `OR`.
    Any,
    /// Their texts with this between them, or NULL if one is.
    Joined(String),
    /// A list of the items of those that are lists, and of the others themselves.
    List,
    /// A struct with a field for each.
    Struct,
}

/// Which way a key sorts.
#[derive(Clone, Copy, Debug)]
pub struct Direction {
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether NULLs come first.
    pub nulls_first: bool,
}

impl Direction {
    pub(super) const ASCENDING: Self = Self { descending: false, nulls_first: true };

    pub(super) fn of(self, expr: Expr) -> SortKey {
        SortKey { expr, descending: self.descending, nulls_first: self.nulls_first }
    }
}

impl Term {
    /// A node over these arguments. A chain of `And` or of `Or` becomes one node.
    pub fn new(form: Form, mut args: Vec<Term>) -> Self {
        if let (Form::And, Some(Form::And)) | (Form::Or, Some(Form::Or)) =
            (&form, args.first().map(|first| &first.0.form))
        {
            args = [&args[0].0.args[..], &args[1..]].concat();
        }
        let depth = 1 + args.iter().map(|arg| arg.0.depth).max().unwrap_or(0);
        let size = 1 + args.iter().map(|arg| arg.0.size).sum::<usize>();
        if depth > limits::EXPRESSION_DEPTH || size > limits::COPIED_NODES {
            let message = "the expression is too deep or too large".to_owned();
            return Self(Arc::new(Node { form: Form::Invalid(message), args: Vec::new(), depth: 1, size: 1 }));
        }
        Self(Arc::new(Node { form, args, depth, size }))
    }

    /// The column of this name.
    pub fn column(name: impl Into<String>) -> Self {
        Self::new(Form::Column(name.into()), Vec::new())
    }

    pub(super) fn literal(value: impl Into<Scalar>) -> Self {
        Self::new(Form::Literal(value.into()), Vec::new())
    }

    pub(super) fn under(self, form: Form) -> Self {
        Self::new(form, vec![self])
    }

    pub(super) fn method(self, name: &str, args: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Form::Method(name.to_owned()), [self].into_iter().chain(args).collect())
    }

    /// This term without these among the columns that it chooses.
    pub fn excluding(&self, names: &[String]) -> Self {
        let without = |mut selector: Selector| {
            selector.excluded.extend_from_slice(names);
            Self::new(Form::Columns(selector), Vec::new())
        };
        match &self.0.form {
            Form::Columns(selector) => without(selector.clone()),
            Form::Column(name) => without(Selector { patterns: vec![name.clone()], ..Selector::default() }),
            form => Self::new(form.clone(), self.0.args.iter().map(|arg| arg.excluding(names)).collect()),
        }
    }

    /// The name of the column that this gives: its alias, or else that of its leftmost part, as in Polars.
    pub(super) fn name(&self) -> Cow<'_, str> {
        match (&self.0.form, &self.0.args[..]) {
            (Form::Column(name) | Form::Alias(name) | Form::Sql(name), _) | (Form::Call(name), []) => name.into(),
            (Form::Affixed(before, after), [value]) => format!("{before}{}{after}", value.root_name()).into(),
            (Form::Case, [_, first, ..]) | (_, [first, ..]) => first.name(),
            (_, []) => "literal".into(),
        }
    }

    /// The name that it would have with no alias.
    fn root_name(&self) -> Cow<'_, str> {
        match (&self.0.form, &self.0.args[..]) {
            (Form::Case, [_, first, ..]) | (_, [first, ..]) => first.root_name(),
            _ => self.name(),
        }
    }

    pub(crate) fn parts(&self) -> (&Form, &[Term]) {
        (&self.0.form, &self.0.args)
    }

    pub(super) fn as_column(&self) -> Option<&str> {
        if let Form::Column(name) = &self.0.form { Some(name) } else { None }
    }

    /// What lies beneath its aliases.
    pub(super) fn unaliased(&self) -> &Self {
        match self.parts() {
            (Form::Alias(_) | Form::Affixed(..), [value]) => value.unaliased(),
            _ => self,
        }
    }

    fn is_aggregate(&self) -> bool {
        match &self.0.form {
            Form::Call(name) => aggregates::is_aggregate(name) || name == "len" && self.0.args.is_empty(),
            Form::Method(name) => methods::kind_of(name) == Some(Kind::Aggregate),
            _ => false,
        }
    }

    pub(super) fn has_aggregate(&self) -> bool {
        self.is_aggregate() || self.0.args.iter().any(Self::has_aggregate)
    }

    /// Whether this has a value for each row, and not just one for all.
    pub(super) fn is_per_row(&self) -> bool {
        match &self.0.form {
            Form::Column(_) | Form::Position | Form::Over { .. } => true,
            _ if self.is_aggregate() => false,
            Form::Call(name) if function::WINDOW_FUNCTIONS.contains(&name.as_str()) => true,
            Form::Filter => self.0.args.first().is_some_and(Term::is_per_row),
            _ => self.0.args.iter().any(Term::is_per_row),
        }
    }
}
