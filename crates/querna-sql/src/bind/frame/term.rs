//! The expressions of dataframes: trees of names and values, which bind as SQL's do.

use std::sync::Arc;

use querna_expr::{Comparison, Expr, Op, Scalar, SortKey, Type, aggregates};
use querna_parser::tree::Ident;
use querna_plan::{Frame, FrameBound, FrameUnit};

use crate::bind::window::{self, Over};
use crate::bind::{Binder, Clause, function, not, syntax};
use crate::{Error, Result, limits};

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
    /// A constant.
    Literal(Scalar),
    /// An expression in SQL.
    Sql(String),
    /// The argument, under a name.
    Alias(String),
    /// A function, an operator, an aggregate or a window function.
    Call(String),
    /// An aggregate of distinct values.
    DistinctCall(String),
    /// The first argument, whose aggregates see only the rows that meet the second.
    Filter,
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

/// Which way a key sorts.
#[derive(Clone, Copy, Debug)]
pub struct Direction {
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether NULLs come first.
    pub nulls_first: bool,
}

impl Direction {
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

    /// The name of the column that this gives: its alias, or else that of its leftmost part, as in Polars.
    pub(super) fn name(&self) -> &str {
        match (&self.0.form, &self.0.args[..]) {
            (Form::Column(name) | Form::Alias(name) | Form::Sql(name), _) | (Form::Call(name), []) => name,
            (Form::Case, [_, first, ..]) | (_, [first, ..]) => first.name(),
            (_, []) => "literal",
        }
    }

    pub(crate) fn parts(&self) -> (&Form, &[Term]) {
        (&self.0.form, &self.0.args)
    }

    pub(super) fn as_column(&self) -> Option<&str> {
        if let Form::Column(name) = &self.0.form { Some(name) } else { None }
    }

    /// Whether this has a value for each row, and not just one for all.
    pub(super) fn is_per_row(&self) -> bool {
        match &self.0.form {
            Form::Column(_) | Form::Over { .. } => true,
            Form::Call(name) | Form::DistinctCall(name) if aggregates::is_aggregate(name) => false,
            Form::Call(name) if function::WINDOW_FUNCTIONS.contains(&name.as_str()) => true,
            Form::Filter => self.0.args.first().is_some_and(Term::is_per_row),
            _ => self.0.args.iter().any(Term::is_per_row),
        }
    }
}

/// What the aggregates in a term see.
#[derive(Clone, Default)]
pub(super) struct Sight {
    /// Their window, unless they are of groups.
    over: Option<Over>,
    filter: Option<Expr>,
}

impl Sight {
    /// Each row gets the aggregate of all rows.
    pub fn all_rows() -> Self {
        let frame = Frame::new(FrameUnit::Rows, FrameBound::Unbounded, FrameBound::Unbounded);
        Self { over: Some(Over { frame: Some(frame), ..Over::default() }), filter: None }
    }
}

impl Binder<'_> {
    pub(super) fn term(&mut self, term: &Term, sight: &Sight) -> Result<Expr> {
        self.deeper(|binder| binder.node(&term.0, sight))
    }

    pub(super) fn terms(&mut self, terms: &[Term], sight: &Sight) -> Result<Vec<Expr>> {
        terms.iter().map(|term| self.term(term, sight)).collect()
    }

    fn node(&mut self, Node { form, args, .. }: &Node, sight: &Sight) -> Result<Expr> {
        Ok(match (form, &args[..]) {
            (Form::Column(name), []) => self.column(&[], &Ident::new(name))?,
            (Form::Literal(value), []) => Expr::literal(value.clone()),
            (Form::Sql(sql), []) => {
                let (expr, text) = querna_parser::parse_expr(sql, syntax(0))?;
                self.text = text.into();
                self.expr(&expr)?
            }
            (Form::Alias(_), [value]) => self.term(value, sight)?,
            (Form::Call(name), _) => self.named_call(name, args, false, sight)?,
            (Form::DistinctCall(name), _) => self.named_call(name, args, true, sight)?,
            (Form::Filter, [value, _]) if value.is_per_row() => {
                return Err(Error::invalid("filter applies to an aggregate, as in col(\"x\").sum().filter(...)"));
            }
            (Form::Filter, [value, condition]) => {
                let condition =
                    self.in_clause(Clause::AggregateArgument, |binder| binder.term(condition, &Sight::default()))?;
                let filter = Expr::all(sight.filter.iter().cloned().chain([condition.into_condition()?]));
                self.term(value, &Sight { over: sight.over.clone(), filter: Some(filter) })?
            }
            (Form::Compare(comparison), [a, b]) => {
                Expr::compare(*comparison, self.term(a, sight)?, self.term(b, sight)?)?
            }
            (Form::And | Form::Or, _) => {
                let terms =
                    self.terms(args, sight)?.into_iter().map(Expr::into_condition).collect::<Result<Vec<_>, _>>()?;
                if matches!(form, Form::And) { Expr::all(terms) } else { Expr::any(terms) }
            }
            (Form::Not, [value]) => not(self.term(value, sight)?.into_condition()?),
            (Form::IsNull, [value]) => Expr::boolean(Op::IsNull, vec![self.term(value, sight)?]),
            (Form::In, [value, items @ ..]) => {
                let (value, items) = (self.term(value, sight)?, self.terms(items, sight)?);
                self.in_list(value, items)?
            }
            (Form::Case, [branches @ .., otherwise]) => {
                let otherwise = self.term(otherwise, sight)?;
                let branch = |[when, then]: &[Term; 2]| Ok((self.term(when, sight)?, self.term(then, sight)?));
                Expr::case(branches.as_chunks().0.iter().map(branch).collect::<Result<_>>()?, Some(otherwise))?
            }
            (Form::Cast(to), [value]) => self.term(value, sight)?.cast(to)?,
            (Form::TryCast(to), [value]) => self.term(value, sight)?.try_cast(to)?,
            (Form::Over { order, rows }, [value, keys @ ..]) if order.len() <= keys.len() => {
                let over = self.window_of(keys, order, *rows)?;
                self.term(value, &Sight { over: Some(over), filter: sight.filter.clone() })?
            }
            (Form::Invalid(message), _) => return Err(Error::invalid(message)),
            _ => return Err(querna_source::Error::internal(format!("{form:?} has {} arguments", args.len())).into()),
        })
    }

    fn window_of(&mut self, keys: &[Term], order: &[Direction], rows: [Option<i64>; 2]) -> Result<Over> {
        let mut partition = self.in_clause(Clause::WindowArgument, |binder| binder.terms(keys, &Sight::default()))?;
        let keys = partition.split_off(keys.len() - order.len());
        let [start, end] = rows.map(|row| match row {
            None => FrameBound::Unbounded,
            Some(0) => FrameBound::Current,
            Some(distance) => FrameBound::At(Expr::literal(distance)),
        });
        let order = order.iter().zip(keys).map(|(direction, key)| direction.of(key)).collect();
        Ok(Over { partition, order, frame: Some(Frame::new(FrameUnit::Rows, start, end)) })
    }

    fn named_call(&mut self, name: &str, args: &[Term], distinct: bool, sight: &Sight) -> Result<Expr> {
        let name = if name == "len" && args.is_empty() { "count" } else { name };
        let is_aggregate = aggregates::is_aggregate(name);
        if !is_aggregate && !function::WINDOW_FUNCTIONS.contains(&name) {
            return self.terms(args, sight).and_then(|args| self.scalar(name, args));
        }
        let args = self.in_clause(Clause::AggregateArgument, |binder| binder.terms(args, &Sight::default()))?;
        let over = |binder: &Self| {
            binder.block.clause.allow_window()?;
            // Rows have no order of their own, so a rank or a shift that names none would be arbitrary.
            let over = sight.over.clone().filter(|over| is_aggregate || !over.order.is_empty());
            over.ok_or_else(|| Error::invalid(format!("{name} needs over(...) with a window that has an order")))
        };
        if is_aggregate {
            let mut formula = function::aggregate(name, args, distinct)?;
            sight.filter.iter().for_each(|filter| formula.filter(filter));
            return match sight.over {
                Some(_) => self.add_formula_window(name, formula, &over(self)?),
                None => formula.with(|call| self.add_aggregate(call)),
            };
        }
        let ((function, args), over) = (window::window_function(name, args)?, over(self)?);
        self.add_window(name, function, args, over)
    }
}
