//! `UPDATE`, `DELETE`, `TRUNCATE` and `ALTER TABLE`. Each is a query on a table, whose rows take that table's place.

use querna_expr::{Expr, Scalar};
use querna_plan::Plan;
use sqlparser::ast::{self, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::tables::{check_distinct, name, pick};
use super::{Statement, take_word};
use crate::bind::{Binder, data_type, named};
use crate::error::At;
use crate::{Error, Result, limits};

fn replace(name: Ident, rows: Plan) -> Result<Statement> {
    limits::check_depth(&rows)?;
    Ok(Statement::Replace { new_name: name.value.clone(), name: name.value, rows })
}

/// `[[AS] alias]`, or else the table's own name.
fn alias(parser: &mut Parser, table: &Ident) -> Result<Ident> {
    let reserved = [Keyword::SET, Keyword::WHERE, Keyword::USING, Keyword::RETURNING];
    Ok(parser.parse_optional_alias(&reserved)?.unwrap_or_else(|| table.clone()))
}

/// `[WHERE condition]`, to the end of the statement.
fn condition(parser: &mut Parser, verb: &str) -> Result<Option<ast::Expr>> {
    let condition = parser.parse_keyword(Keyword::WHERE).then(|| parser.parse_expr()).transpose()?;
    let place = parser.peek_token_ref().span;
    match parser.parse_one_of_keywords(&[Keyword::FROM, Keyword::USING, Keyword::RETURNING]) {
        Some(clause) => Err(Error::unsupported(format!("{verb} ... {clause:?}")).at(place)),
        None => Ok(condition),
    }
}

impl Binder<'_> {
    /// The table that a statement changes. Unlike a name in a query, it is never taken for a path.
    pub(super) fn target(&mut self, parser: &mut Parser) -> Result<(Ident, Plan)> {
        let (name, catalog) = (name(parser)?, self.catalog());
        if catalog.table(&name.value).is_none() {
            return Err(Error::unknown("table", &name.value, catalog.table_names()).at(name.span));
        }
        self.table(&name.value).map(|table| (name, table))
    }

    pub(super) fn update(&mut self, parser: &mut Parser) -> Result<Statement> {
        let (name, table) = self.target(parser)?;
        let alias = alias(parser, &name)?;
        parser.expect_keyword_is(Keyword::SET)?;
        let assignments = parser.parse_comma_separated(|parser| {
            let column = parser.parse_identifier()?;
            parser.expect_token(&Token::Eq)?;
            Ok((column, parser.parse_expr()?))
        })?;
        check_distinct(assignments.iter().map(|(column, _)| column))?;
        let condition = condition(parser, "UPDATE")?;
        let assignments = assignments.iter().map(|(column, value)| (column, value, None));
        replace(name, self.updated(table, &alias.value, assignments, condition.as_ref())?)
    }

    pub(super) fn delete(&mut self, parser: &mut Parser) -> Result<Statement> {
        parser.expect_keyword_is(Keyword::FROM)?;
        let (name, table) = self.target(parser)?;
        let alias = alias(parser, &name)?;
        match condition(parser, "DELETE")? {
            Some(condition) => replace(name, self.without(table, &alias.value, &condition)?),
            None => replace(name, emptied(&table)),
        }
    }

    pub(super) fn truncate(&mut self, parser: &mut Parser) -> Result<Statement> {
        let _ = parser.parse_keyword(Keyword::TABLE);
        self.target(parser).and_then(|(name, table)| replace(name, emptied(&table)))
    }

    pub(super) fn alter(&mut self, parser: &mut Parser) -> Result<Statement> {
        use Keyword::*;
        let unsupported = |parser: &Parser| Error::unsupported("this form of ALTER").at(parser.peek_token_ref().span);
        if !parser.parse_keyword(TABLE) {
            return Err(unsupported(parser));
        }
        let (table_name, table) = self.target(parser)?;
        if parser.parse_keywords(&[RENAME, TO]) {
            return Ok(Statement::Replace { name: table_name.value, new_name: name(parser)?.value, rows: table });
        }
        let verb = parser.parse_one_of_keywords(&[ADD, DROP, RENAME, ALTER]);
        if verb.is_none() || parser.peek_one_of_keywords(&[IF, CONSTRAINT, PRIMARY, UNIQUE, FOREIGN, CHECK]).is_some() {
            return Err(unsupported(parser));
        }
        let _ = parser.parse_keyword(COLUMN);
        let (column, old) = (parser.parse_identifier()?, table.output());
        let mut columns: Vec<_> = old.iter().map(|old| (Ident::new(old.name()), Expr::column(old))).collect();
        if verb == Some(ADD) {
            let value = Expr::literal(Scalar::null(&data_type(&parser.parse_data_type()?).at(column.span)?));
            if parser.peek_one_of_keywords(&[DEFAULT, NOT, PRIMARY, UNIQUE, CHECK]).is_some() {
                return Err(Error::unsupported("a default or a constraint").at(parser.peek_token_ref().span));
            }
            columns.push((column, value));
        } else {
            let picked = pick(&old, std::slice::from_ref(&column))?;
            let position = old.iter().position(|old| picked.contains(old)).unwrap_or_default();
            match verb {
                Some(DROP) if old.len() == 1 => return Err(Error::invalid("a table needs a column").at(column.span)),
                Some(DROP) => _ = columns.remove(position),
                Some(RENAME) => {
                    parser.expect_keyword_is(TO)?;
                    columns[position].0 = parser.parse_identifier()?;
                }
                _ if parser.parse_keywords(&[SET, DATA, TYPE]) || take_word(parser, "TYPE") => {
                    let to = data_type(&parser.parse_data_type()?).at(column.span)?;
                    let value = if parser.parse_keyword(USING) {
                        parser.parse_expr()?
                    } else {
                        ast::Expr::Identifier(column.clone())
                    };
                    let rows = self.updated(table, &table_name.value, [(&column, &value, Some(&to))], None)?;
                    return replace(table_name, rows);
                }
                _ => return Err(unsupported(parser)),
            }
        }
        check_distinct(columns.iter().map(|(name, _)| name))?;
        replace(table_name, table.project(columns.into_iter().map(|(name, value)| named(name.value, value)).collect()))
    }
}

fn emptied(table: &Plan) -> Plan {
    Plan::Values { columns: table.output(), rows: Vec::new() }
}
