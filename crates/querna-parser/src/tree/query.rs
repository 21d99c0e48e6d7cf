//! Queries, and the tables in their `FROM`.

use super::{Argument, Ident, Name, ParsedExpr, ParsedStatement, WindowSpec};
use crate::TextSpan;

/// Anything that gives rows.
#[derive(Clone, Debug)]
pub struct ParsedQuery {
    pub with: Option<With>,
    pub body: Body,
    pub order: Vec<OrderKey>,
    /// `LIMIT` or `FETCH`.
    pub limit: Option<Limit>,
    pub offset: Option<ParsedExpr>,
    pub span: TextSpan,
}

impl ParsedQuery {
    /// Whether the body's rows are ordered or counted.
    pub fn has_modifiers(&self) -> bool {
        !self.order.is_empty() || self.limit.is_some() || self.offset.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct With {
    pub recursive: bool,
    pub tables: Vec<CommonTable>,
}

#[derive(Clone, Debug)]
pub struct CommonTable {
    pub alias: Alias,
    /// `USING KEY (...)`.
    pub key: Vec<Item>,
    /// `MATERIALIZED` or `NOT MATERIALIZED`.
    pub materialized: Option<bool>,
    /// A query, or another statement that gives rows.
    pub definition: ParsedStatement,
}

#[derive(Clone, Debug)]
pub enum Body {
    Select(Box<Select>),
    Values(Vec<Row>),
    /// A query in brackets.
    Query(Box<ParsedQuery>),
    /// A first part, and what is combined with it in turn.
    Combined(Box<Body>, Vec<SetOperation>),
    /// `TABLE name`.
    Table(Name),
    Describe(Box<TableRef>),
    Summarize(Box<TableRef>),
    /// `SHOW` of a list, such as `TABLES` or `ALL TABLES`, with the schema after `FROM`.
    Show(&'static str, Option<Name>),
    Pivot(Box<Pivot>),
    Unpivot(Box<Unpivot>),
}

#[derive(Clone, Debug)]
pub struct Row {
    pub values: Vec<ParsedExpr>,
    pub span: TextSpan,
}

#[derive(Clone, Debug)]
pub struct SetOperation {
    pub operator: SetOperator,
    pub right: Body,
    /// The place of the operator.
    pub span: TextSpan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetOperator {
    pub kind: SetKind,
    pub all: bool,
    pub by_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetKind {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug)]
pub struct OrderKey {
    /// `ALL` has none.
    pub value: Option<ParsedExpr>,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub count: ParsedExpr,
    pub is_percent: bool,
    pub with_ties: bool,
}

#[derive(Clone, Debug)]
pub struct Select {
    /// The keys of `DISTINCT ON`, or none for a plain `DISTINCT`.
    pub distinct: Option<Vec<ParsedExpr>>,
    /// A query with no `SELECT` has a star.
    pub items: Vec<Item>,
    pub from: Vec<TableRef>,
    pub filter: Option<ParsedExpr>,
    pub group_by: GroupByClause,
    pub having: Option<ParsedExpr>,
    pub windows: Vec<(Ident, WindowSpec)>,
    pub qualify: Option<ParsedExpr>,
    pub sample: Option<Box<Sample>>,
    /// The place of the first word.
    pub span: TextSpan,
}

/// `value [AS] alias` or `alias: value`.
#[derive(Clone, Debug)]
pub struct Item {
    pub value: ParsedExpr,
    pub alias: Option<Ident>,
}

#[derive(Clone, Debug)]
pub enum GroupByClause {
    All,
    Items(Vec<Grouping>),
}

#[derive(Clone, Debug)]
pub enum Grouping {
    /// A key, or a row of keys.
    Keys(ParsedExpr),
    Rollup(Vec<ParsedExpr>),
    Cube(Vec<ParsedExpr>),
    Sets(Vec<Grouping>),
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub size: ParsedExpr,
    pub is_percent: bool,
    pub method: Option<Ident>,
    pub seed: Option<ParsedExpr>,
}

/// An item of `FROM`.
#[derive(Clone, Debug)]
pub struct TableRef {
    pub kind: TableKind,
    pub alias: Option<Alias>,
    pub sample: Option<Box<Sample>>,
    pub span: TextSpan,
}

#[derive(Clone, Debug)]
pub enum TableKind {
    /// A table, a view or a path, with the argument of `AT (VERSION => ...)`.
    Named(Name, Option<Box<Argument>>),
    Function {
        name: Name,
        arguments: Vec<Argument>,
        with_ordinality: bool,
    },
    Query(Box<ParsedQuery>),
    /// A first table, and what is joined to it in turn.
    Joined(Box<TableRef>, Vec<JoinClause>),
    Pivot(Box<Pivot>),
    Unpivot(Box<Unpivot>),
}

/// `name(columns)`.
#[derive(Clone, Debug)]
pub struct Alias {
    pub name: Ident,
    pub columns: Vec<Ident>,
}

#[derive(Clone, Debug)]
pub struct JoinClause {
    pub kind: JoinKeyword,
    pub is_asof: bool,
    pub right: TableRef,
    pub pairing: Pairing,
    /// The place of the words up to `JOIN`.
    pub span: TextSpan,
}

#[derive(Clone, Debug)]
pub enum JoinKeyword {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    RightSemi,
    RightAnti,
    /// `JOIN BY (TYPE name)`.
    Named(Ident),
}

/// Which rows of a join's sides belong together.
#[derive(Clone, Debug)]
pub enum Pairing {
    Cross,
    Natural,
    Positional,
    On(ParsedExpr),
    Using(Vec<Ident>),
    Nearest(Box<Nearest>),
}

/// `[APPROX] NEAREST count BY DISTANCE measure`.
#[derive(Clone, Debug)]
pub struct Nearest {
    pub is_approximate: bool,
    pub count: Option<ParsedExpr>,
    /// Whether the greatest measure is the nearest.
    pub is_similarity: bool,
    pub measure: ParsedExpr,
}

/// Turns values into columns.
#[derive(Clone, Debug)]
pub struct Pivot {
    pub source: TableRef,
    /// What gives the new columns.
    pub on: Vec<(ParsedExpr, PivotValues)>,
    /// What fills the cells.
    pub using: Vec<Item>,
    /// What gives the rows: all other columns if nothing.
    pub group_by: Vec<ParsedExpr>,
}

#[derive(Clone, Debug)]
pub enum PivotValues {
    /// Those that the data holds.
    Found,
    List(Vec<Item>),
    Query(Box<ParsedQuery>),
    Enum(Ident),
}

/// Turns columns into values.
#[derive(Clone, Debug)]
pub struct Unpivot {
    pub source: TableRef,
    pub columns: Vec<Item>,
    /// The new column for the old ones' names.
    pub name: Ident,
    /// The new columns for their values.
    pub values: Vec<Ident>,
    pub keeps_nulls: bool,
}
