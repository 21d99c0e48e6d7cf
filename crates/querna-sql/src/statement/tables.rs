//! `CREATE`, `DROP` and `INSERT`.

use std::collections::{HashMap, HashSet};

use querna_expr::{Expr, Scalar, Symbol};
use querna_plan::Plan;
use sqlparser::ast::{self, ColumnOption, Ident, SetExpr};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::queries::parse_query;
use super::{Definition, IfTaken, Statement};
use crate::bind::{Binder, data_type, named, plain_name, rename};
use crate::error::{At, byte_offset};
use crate::{Error, Result, View, limits, with_distinct_names};

pub(super) fn name(parser: &mut Parser) -> Result<Ident> {
    plain_name(&parser.parse_object_name(false)?).cloned()
}

/// `(a, b, ...)` if that comes next, and not a query in brackets or columns with types.
pub(super) fn column_names(parser: &mut Parser) -> Result<Vec<Ident>> {
    if !matches!(parser.peek_tokens(), [Token::LParen, Token::Word(_), Token::Comma | Token::RParen]) {
        return Ok(Vec::new());
    }
    parser.advance_token();
    let names = parser.parse_comma_separated(Parser::parse_identifier)?;
    parser.expect_token(&Token::RParen)?;
    check_distinct(&names)?;
    Ok(names)
}

pub(super) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a Ident>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(name.value.to_ascii_lowercase())) {
        Some(name) => Err(Error::invalid(format!("the column \"{}\" is named twice", name.value)).at(name.span)),
        None => Ok(()),
    }
}

/// The columns with these names, or all if there are no names.
pub(super) fn pick(columns: &[Symbol], names: &[Ident]) -> Result<Vec<Symbol>> {
    let by_name: HashMap<_, _> =
        columns.iter().rev().map(|column| (column.name().to_ascii_lowercase(), column)).collect();
    let find = |name: &Ident| {
        let found = by_name.get(&name.value.to_ascii_lowercase()).map(|&column| column.clone());
        found.ok_or_else(|| Error::unknown("column", &name.value, columns.iter().map(Symbol::name)).at(name.span))
    };
    if names.is_empty() { Ok(columns.to_vec()) } else { names.iter().map(find).collect() }
}

pub(super) fn select(plan: Plan, names: &[Ident]) -> Result<Plan> {
    let columns = pick(&plan.output(), names)?;
    Ok(plan.project(columns.iter().map(|column| named(column.name(), Expr::column(column))).collect()))
}

/// Reads `TABLE` or `VIEW`, and says whether it was `VIEW`.
fn is_view(parser: &mut Parser, verb: &str) -> Result<bool> {
    match (parser.parse_one_of_keywords(&[Keyword::TABLE, Keyword::VIEW]), parser.peek_token_ref()) {
        (Some(kind), _) => Ok(kind == Keyword::VIEW),
        (None, next) if matches!(&next.token, Token::Word(word) if word.keyword != Keyword::NoKeyword) => {
            Err(Error::unsupported(format!("{verb} {}", next.token.to_string().to_uppercase())).at(next.span))
        }
        (None, next) => Ok(parser.expected_ref("TABLE or VIEW", next)?),
    }
}

pub(super) fn drop(parser: &mut Parser) -> Result<Statement> {
    let is_view = is_view(parser, "DROP")?;
    let if_exists = parser.parse_keywords(&[Keyword::IF, Keyword::EXISTS]);
    let name = name(parser)?.value;
    let _ = parser.parse_one_of_keywords(&[Keyword::CASCADE, Keyword::RESTRICT]);
    Ok(Statement::Drop { name, is_view, if_exists })
}

/// An empty table with the columns that come next. Constraints are refused, since nothing would enforce them.
fn empty_table(parser: &mut Parser) -> Result<Plan> {
    let place = parser.peek_token_ref().span;
    let (definitions, constraints) = parser.parse_columns()?;
    if let Some(constraint) = constraints.first() {
        return Err(Error::unsupported(format!("the constraint `{constraint}`")).at(place));
    }
    if definitions.is_empty() {
        return Err(Error::invalid("a table needs columns, or AS and a query").at(place));
    }
    check_distinct(definitions.iter().map(|column| &column.name))?;
    let column = |ast::ColumnDef { name, data_type: written, options }: &ast::ColumnDef| {
        if let Some(option) = options.iter().find(|option| option.option != ColumnOption::Null) {
            return Err(Error::unsupported(format!("`{option}` on a column")).at(name.span));
        }
        Ok(Symbol::new(&name.value, data_type(written).at(name.span)?))
    };
    Ok(Plan::Values { columns: definitions.iter().map(column).collect::<Result<_>>()?, rows: Vec::new() })
}

impl Binder<'_> {
    pub(super) fn create(&mut self, parser: &mut Parser, sql: &str) -> Result<Statement> {
        let replace = parser.parse_keywords(&[Keyword::OR, Keyword::REPLACE]);
        let _ = parser.parse_one_of_keywords(&[Keyword::TEMP, Keyword::TEMPORARY]);
        let is_view = is_view(parser, "CREATE")?;
        let keep = !replace && parser.parse_keywords(&[Keyword::IF, Keyword::NOT, Keyword::EXISTS]);
        let if_taken = match (replace, keep) {
            (true, _) => IfTaken::Replace,
            (_, true) => IfTaken::Keep,
            _ => IfTaken::Fail,
        };
        let name = name(parser)?;
        let columns: Vec<_> = column_names(parser)?.into_iter().map(|column| column.value).collect();
        if !is_view && columns.is_empty() && !parser.peek_keyword(Keyword::AS) {
            return Ok(Statement::Create {
                name: name.value,
                definition: Definition::Table(empty_table(parser)?),
                if_taken,
            });
        }
        parser.expect_keyword_is(Keyword::AS)?;
        let start = byte_offset(sql, parser.peek_token_ref().span.start);
        let definition = if is_view {
            rename(self.view_query(&name.value, parser)?, &columns).at(name.span)?;
            Definition::View(View { sql: sql[start..].to_owned(), columns })
        } else {
            Definition::Table(with_distinct_names(rename(self.any_query(parser)?, &columns).at(name.span)?))
        };
        Ok(Statement::Create { name: name.value, definition, if_taken })
    }

    pub(super) fn insert(&mut self, parser: &mut Parser) -> Result<Statement> {
        parser.expect_keyword_is(Keyword::INTO)?;
        let (name, table) = self.target(parser).map(|(name, table)| (name, table.output()))?;
        let mut targets = pick(&table, &column_names(parser)?)?;
        let by_name = parser.parse_keywords(&[Keyword::BY, Keyword::NAME]);
        let query = parse_query(parser)?;
        let is_bare =
            query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
        let rows = match &*query.body {
            SetExpr::Values(values) if is_bare && !by_name => self.values(values, Some(&targets))?,
            _ => self.query(&query)?,
        };
        limits::check_depth(&rows)?;
        let given = rows.output();
        if by_name {
            let names: Vec<_> = given.iter().map(|column| Ident::with_span(name.span, column.name())).collect();
            check_distinct(&names)?;
            targets = pick(&table, &names)?;
        }
        if given.len() != targets.len() {
            let message = format!("the query gives {} columns, where {} are expected", given.len(), targets.len());
            return Err(Error::invalid(message).at(name.span));
        }
        let sources: HashMap<_, _> = targets.iter().zip(&given).collect();
        let column = |column: &Symbol| {
            let value = match sources.get(column) {
                Some(source) => Expr::column(source).cast(column.data_type()).at(name.span)?,
                None => Expr::literal(Scalar::null(column.data_type())),
            };
            Ok((column.fresh(), value))
        };
        Ok(Statement::Insert { rows: rows.project(table.iter().map(column).collect::<Result<_>>()?), name: name.value })
    }
}
