//! Guesses the conditions on a table from a query that cannot be bound yet, since that table's columns are not known.

use querna_expr::{Batch, Expr, Symbol};
use querna_parser::lexer::{Kind, Lexeme, lexemes};
use querna_parser::tree::ExprKind;
use querna_plan::Plan;
use querna_source::{OptionValue, Options};

use super::frame::{Form, Term};
use super::scope::{Field, Scope};
use super::{Context, syntax};
use crate::{Catalog, Error, HostFunction, ParameterValues, QualifiedName, Relation, Result, View};

/// The words that end a condition.
const CLAUSES: &[&str] = &[
    "ANTI",
    "ASOF",
    "CROSS",
    "EXCEPT",
    "FULL",
    "GROUP",
    "HAVING",
    "INNER",
    "INTERSECT",
    "JOIN",
    "LEFT",
    "LIMIT",
    "NATURAL",
    "OFFSET",
    "ORDER",
    "QUALIFY",
    "RIGHT",
    "SELECT",
    "SEMI",
    "UNION",
    "USING",
    "WHERE",
    "WINDOW",
];

/// A part of a query that may hold conditions.
#[derive(Clone, Copy)]
pub enum Clue<'a> {
    /// A statement.
    Sql(&'a str, &'a ParameterValues),
    /// A view that it uses.
    View(&'a View),
    /// The condition of a dataframe's filter.
    Filter(&'a Term),
}

impl Clue<'_> {
    /// Its conditions that need only these columns. They may well be about another table with columns of those names.
    pub fn conditions(self, columns: &[Symbol]) -> Vec<Expr> {
        match self {
            Self::Sql(sql, parameters) => in_statement(sql, parameters, columns),
            Self::View(view) => in_statement(&view.sql, ParameterValues::NONE, columns),
            Self::Filter(term) => match term.parts() {
                (Form::And, terms) => terms.iter().flat_map(|term| Clue::Filter(term).conditions(columns)).collect(),
                (Form::Sql(sql), _) => in_condition(sql, 0, ParameterValues::NONE, columns),
                _ => {
                    let context = Context::new(&NoTables, ParameterValues::NONE);
                    let mut binder = context.binder(Default::default());
                    let bound = binder.in_block(Scope::of_table(None, columns), |binder| binder.key(term));
                    bound.ok().and_then(|(condition, _)| condition.into_condition().ok()).into_iter().collect()
                }
            },
        }
    }
}

fn is_word(lexeme: &Lexeme, words: &[&str]) -> bool {
    lexeme.kind == Kind::Word && words.iter().any(|word| lexeme.text.eq_ignore_ascii_case(word))
}

fn in_statement(sql: &str, parameters: &ParameterValues, columns: &[Symbol]) -> Vec<Expr> {
    let (mut conditions, mut end, mut question_marks) = (Vec::new(), 0, parameters.question_marks());
    for lexeme in lexemes(sql) {
        end += lexeme.text.len();
        question_marks += u32::from(lexeme.text == "?");
        if is_word(&lexeme, &["WHERE", "ON", "HAVING"]) {
            conditions.extend(in_condition(leading_condition(&sql[end..]), question_marks, parameters, columns));
        }
    }
    conditions
}

/// The text up to the next clause.
fn leading_condition(sql: &str) -> &str {
    let (mut length, mut depth) = (0, 0);
    for lexeme in lexemes(sql) {
        let is_call = sql[length + lexeme.text.len()..].starts_with('(');
        match lexeme.text {
            ")" | "]" | "}" | "," | ";" if depth == 0 => break,
            ")" | "]" | "}" => depth -= 1,
            "(" | "[" | "{" => depth += 1,
            _ if depth == 0 && !is_call && is_word(&lexeme, CLAUSES) => break,
            _ => {}
        }
        length += lexeme.text.len();
    }
    &sql[..length]
}

fn in_condition(sql: &str, question_marks: u32, parameters: &ParameterValues, columns: &[Symbol]) -> Vec<Expr> {
    let Ok((condition, text)) = querna_parser::parse_expr(sql, syntax(question_marks)) else { return Vec::new() };
    let context = Context::new(&NoTables, parameters);
    let (mut binder, mut pending, mut conditions) = (context.binder(text.into()), vec![&condition], Vec::new());
    let scope = under_any_table(sql, columns);
    while let Some(part) = pending.pop() {
        match &part.kind {
            ExprKind::And(parts) => pending.extend(parts.iter().rev()),
            ExprKind::Nested(inner) => pending.push(inner),
            _ => {
                let bound = binder.in_block(scope.iter().cloned().collect(), |binder| binder.condition(part));
                conditions.extend(bound.ok().map(|(condition, _)| condition));
            }
        }
    }
    conditions
}

/// These columns by their bare names, and after each name that qualifies one in the text.
fn under_any_table(sql: &str, columns: &[Symbol]) -> Vec<Field> {
    let words: Vec<_> = lexemes(sql).filter(|lexeme| !lexeme.is_blank()).map(|it| it.text.trim_matches('"')).collect();
    let is_column = |name: &str| columns.iter().any(|column| column.name().eq_ignore_ascii_case(name));
    let qualified = words.array_windows().filter(|[_, dot, name]| *dot == "." && is_column(name));
    let tables: std::collections::BTreeSet<_> = qualified.map(|[table, ..]| table.to_ascii_lowercase()).collect();
    let hidden = tables.iter().flat_map(|table| Scope::of_table(Some(table), columns).into_fields());
    let hidden = hidden.map(|field| Field { hidden: true, ..field });
    Scope::of_table(None, columns).into_fields().into_iter().chain(hidden).collect()
}

/// Fails if these may not be all of a table's columns, so that the statement is bound again once they are.
pub(super) fn require_all<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    match names.any(querna_source::fileset::stands_for_other_columns) {
        true => Err(Error::invalid("the columns of some files are not known yet")),
        false => Ok(()),
    }
}

/// A guess opens no table.
struct NoTables;

impl Catalog for NoTables {
    fn table(&self, _: &QualifiedName) -> Option<Result<Relation>> {
        None
    }

    fn table_names(&self) -> Vec<QualifiedName> {
        Vec::new()
    }

    fn file(&self, _: &str) -> Option<Result<Plan>> {
        None
    }

    fn table_function(&self, name: &str, _: Vec<OptionValue>, _: Options) -> Result<Plan> {
        Err(Error::unsupported(format!("{name} in a guess")))
    }

    fn function(&self, _: &str) -> Option<HostFunction> {
        None
    }

    fn run(&self, _: Plan) -> Result<Vec<Batch>> {
        Err(Error::unsupported("a query in a guess"))
    }
}
