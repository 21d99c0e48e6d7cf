//! The binder: from a query's tree to a plan.
//!
//! Each `SELECT` is a [`Block`]. Its expressions are all bound against the columns of its `FROM`. An aggregate, a
//! window or a subquery stands in them as a new symbol, and the block remembers how to compute it. The plan is then
//! stacked clause by clause, and each of those is computed just below the first clause that needs it.

mod access;
mod asof;
mod clues;
pub(crate) mod collation;
mod common_table;
mod constant;
mod dataset;
mod describe;
mod edit;
mod expansion;
mod expr;
pub mod frame;
mod from;
mod function;
mod grouping;
mod interpolate;
mod join;
mod keyed;
mod lambda;
mod literal;
mod macros;
mod merge;
mod naming;
mod nearest;
mod operator;
mod pivot;
mod position;
mod predicate;
mod query;
mod sample;
mod scope;
mod select;
mod session;
mod set_operation;
mod star;
mod steps;
mod subquery;
mod summarize;
mod tables;
mod types;
mod unnest;
mod unpivot;
mod window;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use querna_expr::{AggregateCalls, Expr, Lambda, Op, Symbol};
use querna_parser::tree::{Ident, Name};
use querna_parser::{Text, TextSpan};
use querna_plan::Naming;

pub use self::clues::Clue;
pub(crate) use self::edit::{Picking, with_generated};
pub(crate) use self::from::rename;
pub use self::function::function_names;
pub use self::scope::with_distinct_names;
pub(crate) use self::tables::dotted;
pub(crate) use self::types::is_built_in_type;
use self::{common_table::CommonTable, macros::MacroCall, scope::Scope, steps::Steps, window::NamedWindow};
use crate::{Catalog, Environment, Error, ParameterValues, QualifiedName, Result, limits};

/// What all binders of one statement share, those of its views included.
pub(crate) struct Context<'a> {
    catalog: &'a dyn Catalog,
    parameters: &'a ParameterValues,
    environment: Environment,
    relations: Cell<usize>,
    copied_nodes: Cell<usize>,
    /// The instant that `now()` gives throughout the statement.
    now: OnceCell<Expr>,
    reads_of_clock: Cell<usize>,
    /// How many macros are being expanded, one within another.
    macro_depth: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(catalog: &'a dyn Catalog, parameters: &'a ParameterValues) -> Self {
        Self {
            catalog,
            parameters,
            environment: catalog.environment(),
            relations: Cell::new(0),
            copied_nodes: Cell::new(0),
            now: OnceCell::new(),
            reads_of_clock: Cell::new(0),
            macro_depth: Cell::new(0),
        }
    }

    /// A binder for the trees of one text.
    pub fn binder(&'a self, text: Rc<Text>) -> Binder<'a> {
        Binder {
            context: self,
            text,
            block: Block::default(),
            lambda_parameters: Vec::new(),
            enclosing: Vec::new(),
            common_tables: Vec::new(),
            datasets: Vec::new(),
            views: Vec::new(),
            home: None,
            macro_call: MacroCall::default(),
            depth: 0,
        }
    }

    /// Counts one more table, subquery or window.
    fn count_relation(&self) -> Result<()> {
        spend(&self.relations, 1, limits::RELATIONS, "the statement has too many tables and subqueries")
    }

    /// Copies an expression. Copies of copies grow exponentially, so they are counted.
    fn copy(&self, expr: &Expr) -> Result<Expr> {
        let what = "the statement's expressions are too large once aliases are expanded";
        spend(&self.copied_nodes, expr.nodes().count(), limits::COPIED_NODES, what)?;
        Ok(expr.clone())
    }
}

fn spend(spent: &Cell<usize>, amount: usize, limit: usize, what: &str) -> Result<()> {
    spent.set(spent.get() + amount);
    if spent.get() > limit { Err(Error::too_large(what, limit)) } else { Ok(()) }
}

/// Binds one text: a statement or a view.
pub(crate) struct Binder<'a> {
    context: &'a Context<'a>,
    text: Rc<Text>,
    block: Block,
    /// The blocks around `block`, outermost first.
    enclosing: Vec<Block>,
    /// The `WITH` tables in sight, outermost first.
    common_tables: Vec<CommonTable>,
    /// The groups of arrays in the `FROM` of each unfinished `SELECT`, outermost first.
    datasets: Vec<Naming>,
    /// The views whose text led here.
    views: Vec<QualifiedName>,
    /// The schema of the view, macro or table that the text is stored with.
    home: Option<String>,
    macro_call: MacroCall,
    /// The parameters of the lambdas around the current expression, outermost first.
    lambda_parameters: Vec<Symbol>,
    /// How deep in expressions the binder is.
    depth: usize,
}

/// The state of one `SELECT`.
#[derive(Default)]
struct Block {
    scope: Scope,
    clause: Clause,
    /// The select list so far, by alias in lower case.
    aliases: HashMap<String, Expr>,
    named_windows: HashMap<String, NamedWindow>,
    aggregates: AggregateCalls,
    /// Calls of `grouping`, with their arguments.
    groupings: Vec<(Symbol, Vec<Expr>)>,
    /// The keys of `GROUP BY`, once it is known that the query has groups.
    grouped: Option<Vec<Expr>>,
    steps: Steps,
    /// Present while an expression that may hold `COLUMNS` is bound.
    expansion: Option<expansion::Expansion>,
    /// The regular expression that has chosen the columns of the current item, if one has.
    pattern: Option<Expr>,
    /// Whether `*` stands for a list of the columns' names, as it does within the argument of `COLUMNS`.
    star_is_names: bool,
    /// Where each column was first named outside an aggregate.
    mentions: HashMap<Symbol, TextSpan>,
}

/// The part of a query that an expression stands in, which decides what it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Clause {
    /// Rows one by one, with neither aggregates nor windows. It holds the clause's name.
    Plain(&'static str),
    AggregateArgument,
    Having,
    WindowArgument,
    /// The select list, `QUALIFY` and `ORDER BY`.
    Output,
}

impl Default for Clause {
    fn default() -> Self {
        Self::Plain("FROM")
    }
}

impl Clause {
    fn name(self) -> &'static str {
        match self {
            Self::Plain(name) => name,
            Self::AggregateArgument => "an aggregate's argument",
            Self::Having => "HAVING",
            Self::WindowArgument => "a window's definition or argument",
            Self::Output => "the select list",
        }
    }

    fn allow_aggregate(self) -> Result<()> {
        match self {
            Self::Having | Self::WindowArgument | Self::Output => Ok(()),
            _ => Err(Error::invalid(format!("{} cannot hold an aggregate", self.name()))),
        }
    }

    fn allow_window(self) -> Result<()> {
        match self {
            Self::Output => Ok(()),
            _ => Err(Error::invalid(format!("{} cannot hold a window function", self.name()))),
        }
    }
}

impl<'a> Binder<'a> {
    pub(crate) fn catalog(&self) -> &'a dyn Catalog {
        self.context.catalog
    }

    pub(crate) fn environment(&self) -> &'a Environment {
        &self.context.environment
    }

    /// How often the statement has asked for the time so far.
    pub(crate) fn reads_of_clock(&self) -> usize {
        self.context.reads_of_clock.get()
    }

    /// What is written at a place.
    pub(crate) fn written(&self, place: TextSpan) -> &str {
        self.text.at(place)
    }

    /// Runs `work` in a new block inside the current one, and gives that block back.
    fn in_block<T>(&mut self, scope: Scope, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Block)> {
        self.enclosing.push(std::mem::replace(&mut self.block, Block { scope, ..Block::default() }));
        let result = work(self);
        let outer = self.enclosing.pop().unwrap_or_default();
        let block = std::mem::replace(&mut self.block, outer);
        Ok((result?, block))
    }

    fn in_clause<T>(&mut self, clause: Clause, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.block.clause, clause);
        let result = work(self);
        self.block.clause = outer;
        result
    }
}

/// What the parser must know, in a statement that comes after so many `?`.
pub(crate) fn syntax(question_marks: u32) -> querna_parser::Context {
    querna_parser::Context { question_marks, takes_lambda: Lambda::is_taken_by }
}

fn not(condition: Expr) -> Expr {
    Expr::boolean(Op::Not, vec![condition])
}

fn not_if(negated: bool, condition: Expr) -> Expr {
    if negated { not(condition) } else { condition }
}

/// The columns of a projection or the keys of a grouping that pass `symbols` through.
pub(crate) fn pass(symbols: &[Symbol]) -> Vec<(Symbol, Expr)> {
    symbols.iter().map(|symbol| (symbol.clone(), Expr::column(symbol))).collect()
}

/// A column of a projection, under a new symbol.
pub(crate) fn named(name: impl Into<String>, value: Expr) -> (Symbol, Expr) {
    (Symbol::computed(name, &value), value)
}

/// Refuses the first of the clauses that is present.
pub(crate) fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(*name)))
}

/// A name without the schema `main`, which is the only one.
pub(crate) fn plain_name(name: &Name) -> Result<&Ident> {
    match &name.qualifiers[..] {
        [] => Ok(&name.last),
        [schema] if schema.is("main") => Ok(&name.last),
        _ => Err(Error::unsupported(format!("the qualified name {name}")).at(name.span())),
    }
}

pub(crate) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a Ident>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(name.value.to_ascii_lowercase())) {
        Some(name) => Err(Error::invalid(format!("the column \"{}\" is named twice", name.value)).at(name.span)),
        None => Ok(()),
    }
}

/// The name of a whole column that is to be defined or changed.
pub(crate) fn column_name(name: &Name) -> Result<&Ident> {
    name.as_single().ok_or_else(|| Error::unsupported(format!("a change to the field {name}")).at(name.span()))
}
