//! Expressions, calls and windows.

use super::{Ident, Name, OrderKey, Query, Type};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

impl Expr {
    /// The expression within any brackets around it.
    pub fn bare(&self) -> &Self {
        if let ExprKind::Nested(inner) = &self.kind { inner.bare() } else { self }
    }

    /// The name that this is, if it has one part.
    pub fn as_name(&self) -> Option<&Ident> {
        if let ExprKind::Column(name) = &self.bare().kind { name.as_single() } else { None }
    }

    /// The digits of the number that this is.
    pub fn as_number(&self) -> Option<&str> {
        if let ExprKind::Literal(Literal::Number(digits)) = &self.bare().kind { Some(digits) } else { None }
    }

    /// The values of the row that this is, or else itself.
    pub fn as_row(&self) -> &[Self] {
        if let ExprKind::Row(values) = &self.bare().kind { values } else { std::slice::from_ref(self) }
    }
}

impl From<Ident> for Expr {
    fn from(name: Ident) -> Self {
        Self { span: name.span, kind: ExprKind::Column(name.into()) }
    }
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// `a.b.c`. Only the binder can tell tables from columns and fields.
    Column(Name),
    /// `#2`.
    Position(String),
    Literal(Literal),
    /// `DATE '2024-01-31'`, with the place of the text.
    Typed(Box<Type>, String, Span),
    /// `INTERVAL '3 days'`, `INTERVAL 3 DAY` or `INTERVAL '1:30' HOUR TO MINUTE`.
    Interval(Box<Expr>, Vec<Ident>),
    /// A parameter's name or number. Each `?` has been given its number.
    Parameter(String),
    Default,
    Star(Box<Star>),
    /// `COLUMNS(choice)`.
    Columns(Box<Expr>),
    /// `UNPACK(columns)`, or the star of `*COLUMNS(...)`.
    Unpack(Box<Expr>),
    /// `(value)`.
    Nested(Box<Expr>),
    /// `(a, b)` or `()`.
    Row(Vec<Expr>),
    List(Vec<Expr>),
    Struct(Vec<(Ident, Expr)>),
    Map(Vec<(Expr, Expr)>),
    Comprehension(Box<Comprehension>),
    Lambda(Box<Lambda>),
    Call(Box<Call>),
    /// `(value).name(...)`. After a bare name, this is a call with a qualified name.
    Method(Box<Expr>, Box<Call>),
    /// `extract(field FROM value)`.
    Extract(Ident, Box<Expr>),
    Field(Box<Expr>, Ident),
    Index(Box<Expr>, Box<Expr>),
    /// `value[start:end:step]`.
    Slice(Box<Expr>, Box<[Option<Expr>; 3]>),
    Cast {
        value: Box<Expr>,
        to: Box<Type>,
        is_try: bool,
    },
    Collate(Box<Expr>, Box<Name>),
    AtTimeZone(Box<Expr>, Box<Expr>),
    /// A symbol such as `-`, and its operand.
    Prefix(&'static str, Box<Expr>),
    /// A symbol between its operands. `==` is given as `=`, and `<>` as `!=`.
    Binary(Box<Expr>, &'static str, Box<Expr>),
    /// `left operator ANY right`, where `right` is a subquery or a list.
    Quantified {
        left: Box<Expr>,
        operator: &'static str,
        is_all: bool,
        right: Box<Expr>,
    },
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Test {
        value: Box<Expr>,
        negated: bool,
        test: Box<Test>,
    },
    Case(Box<Case>),
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// `ARRAY(query)`.
    ListOfRows(Box<Query>),
}

#[derive(Clone, Debug)]
pub enum Literal {
    Null,
    Boolean(bool),
    /// As it is written.
    Number(String),
    Text(String),
    /// The digits of `x'ff'`.
    Hex(String),
    /// The digits of `b'01'`.
    Bits(String),
}

/// What may follow a value, with or without `NOT`.
#[derive(Clone, Debug)]
pub enum Test {
    IsNull,
    IsUnknown,
    Is(bool),
    IsDistinctFrom(Expr),
    Between(Expr, Expr),
    InList(Vec<Expr>),
    InQuery(Box<Query>),
    /// `IN` before a list or a text, with no brackets.
    InValue(Expr),
    Matches {
        kind: Pattern,
        pattern: Expr,
        escape: Option<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Like,
    ILike,
    Glob,
    SimilarTo,
}

/// `*` or `table.*`.
#[derive(Clone, Debug, Default)]
pub struct Star {
    pub qualifiers: Vec<Ident>,
    pub exclude: Vec<Name>,
    pub replace: Vec<(Expr, Ident)>,
    pub rename: Vec<(Name, Ident)>,
}

impl Star {
    /// Whether this is `*` alone.
    pub fn is_plain(&self) -> bool {
        self.qualifiers.is_empty() && self.exclude.is_empty() && self.replace.is_empty() && self.rename.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct Lambda {
    pub parameters: Vec<Ident>,
    pub body: Expr,
}

/// `[value FOR parameters IN list IF condition]`.
#[derive(Clone, Debug)]
pub struct Comprehension {
    pub value: Expr,
    pub parameters: Vec<Ident>,
    pub list: Expr,
    pub condition: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub operand: Option<Expr>,
    pub branches: Vec<(Expr, Expr)>,
    pub otherwise: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Vec<Argument>,
    /// Whether the name and arguments stand for a form of its own, as `ltrim(x)` does for `trim(LEADING FROM x)`.
    pub has_own_syntax: bool,
    pub distinct: bool,
    pub order: Vec<OrderKey>,
    /// `IGNORE NULLS` or `RESPECT NULLS`.
    pub ignores_nulls: Option<bool>,
    pub within_group: Vec<OrderKey>,
    pub filter: Option<Expr>,
    pub exports_state: bool,
    pub over: Option<Box<Window>>,
}

impl Call {
    /// A call with no clauses.
    pub fn new(name: Name, arguments: Vec<Argument>) -> Self {
        Self {
            name,
            arguments,
            has_own_syntax: false,
            distinct: false,
            order: Vec::new(),
            ignores_nulls: None,
            within_group: Vec::new(),
            filter: None,
            exports_state: false,
            over: None,
        }
    }

    /// Whether it has no clauses.
    pub fn is_plain(&self) -> bool {
        let has_order = !self.order.is_empty() || !self.within_group.is_empty();
        let has_words = self.distinct || self.exports_state || self.ignores_nulls.is_some();
        !has_order && !has_words && self.filter.is_none() && self.over.is_none()
    }
}

/// `value`, `name := value` or `name => value`.
#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<Ident>,
    pub value: Expr,
}

impl From<Expr> for Argument {
    fn from(value: Expr) -> Self {
        Self { name: None, value }
    }
}

/// What follows `OVER`.
#[derive(Clone, Debug)]
pub struct Window {
    /// The window of the `WINDOW` clause that this is, or adds to.
    pub base: Option<Ident>,
    pub partition: Vec<Expr>,
    pub order: Vec<OrderKey>,
    pub frame: Option<Frame>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub unit: FrameUnit,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclude: Option<Exclusion>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnit {
    Rows,
    Range,
    Groups,
}

/// A bound with no distance is `UNBOUNDED`.
#[derive(Clone, Debug)]
pub enum FrameBound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    CurrentRow,
    Group,
    Ties,
}
