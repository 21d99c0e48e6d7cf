//! The expression tree.

use std::sync::Arc;

use crate::{Function, Scalar, Symbol, Type};

/// A typed expression. Casts are explicit: the arguments already have the types that the operation needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    /// What is computed.
    pub op: Op,
    /// What it is computed from.
    pub args: Vec<Expr>,
    /// The type of the result.
    pub data_type: Type,
}

/// The operations that rewrites reason about. Everything else is a [`Op::Call`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A column of the input.
    Column(Symbol),
    /// A constant.
    Literal(Scalar),
    /// Compares two arguments of one type.
    Compare(Comparison),
    /// Three-valued AND of two or more arguments.
    And,
    /// Three-valued OR of two or more arguments.
    Or,
    /// Three-valued NOT.
    Not,
    /// Whether the argument is NULL.
    IsNull,
    /// Three-valued `IN` over constants of the argument's type.
    InList(Arc<[Scalar]>),
    /// The arguments are `when, then, when, then, ..., else`. A branch runs only on the rows that reach it.
    Case,
    /// The first argument that is not NULL. An argument runs only on the rows that reach it.
    Coalesce,
    /// Converts the argument to the expression's type.
    Cast {
        /// Whether a value that cannot be converted becomes NULL instead of an error.
        lenient: bool,
    },
    /// A function or an arithmetic operator.
    Call(Function),
}

/// A comparison. All NaNs are one value, above infinity, and `-0.0` equals `0.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `IS DISTINCT FROM`
    Distinct,
    /// `IS NOT DISTINCT FROM`
    NotDistinct,
}

impl Comparison {
    /// The comparison that gives the same answer with its arguments swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    /// The comparison that gives the opposite answer.
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::Distinct => Self::NotDistinct,
            Self::NotDistinct => Self::Distinct,
        }
    }
}

impl Expr {
    /// A reference to a column.
    pub fn column(symbol: &Symbol) -> Self {
        Self { op: Op::Column(symbol.clone()), args: Vec::new(), data_type: symbol.data_type().clone() }
    }

    /// A constant.
    pub fn literal(value: impl Into<Scalar>) -> Self {
        let value = value.into();
        Self { data_type: value.data_type().clone(), op: Op::Literal(value), args: Vec::new() }
    }

    /// An operation whose result is a boolean, on arguments that already have the right types.
    pub fn boolean(op: Op, args: Vec<Expr>) -> Self {
        Self { op, args, data_type: Type::Boolean }
    }

    /// The AND of boolean expressions: true if there are none.
    pub fn all(terms: impl IntoIterator<Item = Expr>) -> Self {
        Self::connect(Op::And, terms, true)
    }

    /// The OR of boolean expressions: false if there are none.
    pub fn any(terms: impl IntoIterator<Item = Expr>) -> Self {
        Self::connect(Op::Or, terms, false)
    }

    fn connect(op: Op, terms: impl IntoIterator<Item = Expr>, empty: bool) -> Self {
        let mut args: Vec<_> = terms.into_iter().flat_map(|term| term.into_terms(&op)).collect();
        if args.len() > 1 { Self::boolean(op, args) } else { args.pop().unwrap_or_else(|| Self::literal(empty)) }
    }

    /// The expressions whose AND this is.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        self.into_terms(&Op::And)
    }

    fn into_terms(self, op: &Op) -> Vec<Expr> {
        if self.op == *op { self.args.into_iter().flat_map(|arg| arg.into_terms(op)).collect() } else { vec![self] }
    }

    /// The column, if this is a bare reference to one.
    pub fn as_column(&self) -> Option<&Symbol> {
        if let Op::Column(symbol) = &self.op { Some(symbol) } else { None }
    }

    /// The value, if this is a literal.
    pub fn as_literal(&self) -> Option<&Scalar> {
        if let Op::Literal(value) = &self.op { Some(value) } else { None }
    }

    /// This expression and all below it, parents first and left to right.
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        // Most expressions are a column or one operation on leaves, and those are walked without allocating.
        let (mut siblings, mut later) = (std::slice::from_ref(self), Vec::new());
        std::iter::from_fn(move || {
            if siblings.is_empty() {
                siblings = later.pop()?;
            }
            let node = siblings.split_off_first()?;
            if !node.args.is_empty() {
                later.extend(Some(std::mem::replace(&mut siblings, &node.args)).filter(|rest| !rest.is_empty()));
            }
            Some(node)
        })
    }

    /// The columns that this reads, with repeats.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.nodes().filter_map(Expr::as_column)
    }

    /// Replaces each outermost subexpression for which `replacement` gives something.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) {
        match replacement(self) {
            Some(new) => *self = new,
            None => self.args.iter_mut().for_each(|arg| arg.replace(replacement)),
        }
    }
}
