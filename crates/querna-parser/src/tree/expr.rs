//! Expressions, calls and windows.

use super::{Ident, Name, OrderKey, ParsedQuery, TypeName};
use crate::TextSpan;

#[derive(Clone, Debug)]
pub struct ParsedExpr {
    pub kind: ExprKind,
    pub span: TextSpan,
}

impl ParsedExpr {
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

impl From<Ident> for ParsedExpr {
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
    Typed(Box<TypeName>, String, TextSpan),
    /// `INTERVAL '3 days'`, `INTERVAL 3 DAY` or `INTERVAL '1:30' HOUR TO MINUTE`.
    Interval(Box<ParsedExpr>, Vec<Ident>),
    /// A parameter's name or number. Each `?` has been given its number.
    Parameter(String),
    Default,
    Star(Box<Star>),
    /// `COLUMNS(choice)`.
    Columns(Box<ParsedExpr>),
    /// `UNPACK(columns)`, or the star of `*COLUMNS(...)`.
    Unpack(Box<ParsedExpr>),
    /// `(value)`.
    Nested(Box<ParsedExpr>),
    /// `(a, b)` or `()`.
    Row(Vec<ParsedExpr>),
    List(Vec<ParsedExpr>),
    Struct(Vec<(Ident, ParsedExpr)>),
    Map(Vec<(ParsedExpr, ParsedExpr)>),
    Comprehension(Box<Comprehension>),
    Lambda(Box<LambdaExpr>),
    Call(Box<Call>),
    /// `(value).name(...)`. After a bare name, this is a call with a qualified name.
    Method(Box<ParsedExpr>, Box<Call>),
    /// `extract(field FROM value)`.
    Extract(Ident, Box<ParsedExpr>),
    Field(Box<ParsedExpr>, Ident),
    Index(Box<ParsedExpr>, Box<ParsedExpr>),
    /// `value[start:end:step]`.
    Slice(Box<ParsedExpr>, Box<[Option<ParsedExpr>; 3]>),
    Cast {
        value: Box<ParsedExpr>,
        to: Box<TypeName>,
        is_try: bool,
    },
    Collate(Box<ParsedExpr>, Box<Name>),
    AtTimeZone(Box<ParsedExpr>, Box<ParsedExpr>),
    /// A symbol such as `-`, and its operand.
    Prefix(&'static str, Box<ParsedExpr>),
    /// A symbol between its operands. `==` is given as `=`, and `<>` as `!=`.
    Binary(Box<ParsedExpr>, &'static str, Box<ParsedExpr>),
    /// `left operator ANY right`, where `right` is a subquery or a list.
    Quantified {
        left: Box<ParsedExpr>,
        operator: &'static str,
        is_all: bool,
        right: Box<ParsedExpr>,
    },
    Not(Box<ParsedExpr>),
    And(Vec<ParsedExpr>),
    Or(Vec<ParsedExpr>),
    Test {
        value: Box<ParsedExpr>,
        negated: bool,
        test: Box<ValueTest>,
    },
    Case(Box<Case>),
    Subquery(Box<ParsedQuery>),
    Exists(Box<ParsedQuery>),
    /// `ARRAY(query)`.
    ListOfRows(Box<ParsedQuery>),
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
pub enum ValueTest {
    IsNull,
    IsUnknown,
    Is(bool),
    IsDistinctFrom(ParsedExpr),
    Between(ParsedExpr, ParsedExpr),
    InList(Vec<ParsedExpr>),
    InQuery(Box<ParsedQuery>),
    /// `IN` before a list or a text, with no brackets.
    InValue(ParsedExpr),
    Matches {
        kind: PatternOperator,
        pattern: ParsedExpr,
        escape: Option<ParsedExpr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternOperator {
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
    pub replace: Vec<(ParsedExpr, Ident)>,
    pub rename: Vec<(Name, Ident)>,
}

impl Star {
    /// Whether this is `*` alone.
    pub fn is_plain(&self) -> bool {
        self.qualifiers.is_empty() && self.exclude.is_empty() && self.replace.is_empty() && self.rename.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct LambdaExpr {
    pub parameters: Vec<Ident>,
    pub body: ParsedExpr,
}

/// `[value FOR parameters IN list IF condition]`.
#[derive(Clone, Debug)]
pub struct Comprehension {
    pub value: ParsedExpr,
    pub parameters: Vec<Ident>,
    pub list: ParsedExpr,
    pub condition: Option<ParsedExpr>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub operand: Option<ParsedExpr>,
    pub branches: Vec<(ParsedExpr, ParsedExpr)>,
    pub otherwise: Option<ParsedExpr>,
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
    pub filter: Option<ParsedExpr>,
    pub exports_state: bool,
    pub over: Option<Box<WindowSpec>>,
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
    pub value: ParsedExpr,
}

impl From<ParsedExpr> for Argument {
    fn from(value: ParsedExpr) -> Self {
        Self { name: None, value }
    }
}

/// What follows `OVER`.
#[derive(Clone, Debug)]
pub struct WindowSpec {
    /// The window of the `WINDOW` clause that this is, or adds to.
    pub base: Option<Ident>,
    pub partition: Vec<ParsedExpr>,
    pub order: Vec<OrderKey>,
    pub frame: Option<FrameClause>,
    pub span: TextSpan,
}

#[derive(Clone, Debug)]
pub struct FrameClause {
    pub unit: FrameClauseUnit,
    pub start: FrameClauseBound,
    pub end: FrameClauseBound,
    pub exclude: Option<Exclusion>,
    pub span: TextSpan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameClauseUnit {
    Rows,
    Range,
    Groups,
}

/// A bound with no distance is `UNBOUNDED`.
#[derive(Clone, Debug)]
pub enum FrameClauseBound {
    Preceding(Option<ParsedExpr>),
    CurrentRow,
    Following(Option<ParsedExpr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    CurrentRow,
    Group,
    Ties,
}
