//! Statements. Everything around a query is parsed here, since DuckDB's forms differ from sqlparser's.

mod changes;
mod queries;
mod tables;

use querna_plan::Plan;
use querna_source::{OptionValue, Options};
use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::bind::{Binder, Context};
use crate::error::At;
use crate::{Catalog, Error, Parameters, Result, View, syntax, with_distinct_names};

/// A statement whose names and types are settled.
#[derive(Debug)]
pub enum Statement {
    /// Gives rows. The names of the plan's output symbols are those of the columns.
    Query(Plan),
    /// `EXPLAIN [ANALYZE]`.
    Explain {
        /// The query.
        plan: Plan,
        /// Whether to run it.
        analyze: bool,
    },
    /// `CREATE TABLE` or `CREATE VIEW`.
    Create {
        /// The new name.
        name: String,
        /// What it stands for.
        definition: Definition,
        /// What to do if the name is taken.
        if_taken: IfTaken,
    },
    /// `DROP TABLE` or `DROP VIEW`.
    Drop {
        /// What to drop.
        name: String,
        /// Whether it must be a view, or else a table.
        is_view: bool,
        /// Whether it may be missing.
        if_exists: bool,
    },
    /// `INSERT`.
    Insert {
        /// The table.
        name: String,
        /// The new rows, with all of the table's columns in its types.
        rows: Plan,
    },
    /// `UPDATE`, `DELETE`, `TRUNCATE` or `ALTER TABLE`.
    Replace {
        /// The table, which is the first that the statement asked the catalog for.
        name: String,
        /// Its name from now on.
        new_name: String,
        /// All of its rows and columns from now on.
        rows: Plan,
    },
    /// `COPY ... TO`.
    Copy {
        /// The rows.
        plan: Plan,
        /// Where to write them.
        path: String,
        /// How.
        options: Options,
    },
    /// `SET`, or with no value `RESET`.
    Set {
        /// The setting.
        name: String,
        /// Its new value.
        value: Option<OptionValue>,
    },
}

/// What `CREATE` makes.
#[derive(Debug)]
pub enum Definition {
    /// A table of these rows.
    Table(Plan),
    /// A view.
    View(View),
}

/// What `CREATE` does when its name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfTaken {
    /// It fails.
    Fail,
    /// `OR REPLACE`.
    Replace,
    /// `IF NOT EXISTS`.
    Keep,
}

/// Parses and binds one statement, or gives `None` if `sql` holds only comments and white space.
pub fn bind(sql: &str, parameters: &Parameters, catalog: &dyn Catalog) -> Result<Option<Statement>> {
    syntax::parse(sql, |parser| {
        if syntax::is_at_end(parser) {
            return Ok(None);
        }
        let statement = Context::new(catalog, parameters).binder().statement(parser, sql)?;
        syntax::expect_end(parser)?;
        Ok(Some(statement))
    })
}

/// The table or view of this name. Unlike a name in SQL, it is never taken for a path.
pub fn table(name: &str, catalog: &dyn Catalog) -> Result<Plan> {
    if catalog.table(name).is_none() {
        return Err(Error::unknown("table", name, catalog.table_names()));
    }
    Context::new(catalog, &[]).binder().table(name)
}

/// Takes the next token if it is this word, which need not be one of sqlparser's keywords.
fn take_word(parser: &mut Parser, word: &str) -> bool {
    let found = syntax::is_word(&parser.peek_token_ref().token, word);
    if found {
        parser.advance_token();
    }
    found
}

impl Binder<'_> {
    fn statement(&mut self, parser: &mut Parser, sql: &str) -> Result<Statement> {
        use Keyword::*;
        const UNSUPPORTED: &[Keyword] = &[
            ATTACH, BEGIN, CALL, COMMENT, COMMIT, DETACH, EXECUTE, EXPORT, INSTALL, LOAD, MERGE, PRAGMA, PREPARE,
            ROLLBACK, START, USE, VACUUM,
        ];
        let place = parser.peek_token_ref().span;
        if let Some(keyword) = parser.parse_one_of_keywords(UNSUPPORTED) {
            return Err(Error::unsupported(format!("{keyword:?}")).at(place));
        }
        match parser
            .parse_one_of_keywords(&[CREATE, DROP, INSERT, UPDATE, DELETE, TRUNCATE, ALTER, COPY, SET, RESET, EXPLAIN])
        {
            Some(CREATE) => self.create(parser, sql),
            Some(DROP) => tables::drop(parser),
            Some(INSERT) => self.insert(parser),
            Some(UPDATE) => self.update(parser),
            Some(DELETE) => self.delete(parser),
            Some(TRUNCATE) => self.truncate(parser),
            Some(ALTER) => self.alter(parser),
            Some(COPY) => self.copy(parser),
            Some(SET) => self.set(parser, true),
            Some(RESET) => self.set(parser, false),
            Some(_) => Ok(Statement::Explain { analyze: parser.parse_keyword(ANALYZE), plan: self.any_query(parser)? }),
            None => Ok(Statement::Query(self.any_query(parser)?)),
        }
    }

    fn copy(&mut self, parser: &mut Parser) -> Result<Statement> {
        let plan = if parser.consume_token(&Token::LParen) {
            let plan = self.any_query(parser)?;
            parser.expect_token(&Token::RParen)?;
            plan
        } else {
            let table = tables::name(parser)?;
            let plan = self.table(&table.value).at(table.span)?;
            tables::select(plan, &tables::column_names(parser)?)?
        };
        if parser.peek_keyword(Keyword::FROM) {
            let form = "COPY ... FROM (write INSERT INTO table FROM 'file')";
            return Err(Error::unsupported(form).at(parser.peek_token_ref().span));
        }
        parser.expect_keyword_is(Keyword::TO)?;
        let place = parser.peek_token_ref().span;
        // An expression would take the options for the arguments of a call.
        let path = match self.option_value(&ast::Expr::Value(parser.parse_value()?))? {
            OptionValue::Scalar(path) => path.as_str().map(str::to_owned),
            _ => None,
        };
        let path = path.ok_or_else(|| Error::invalid("COPY needs a path in single quotes").at(place))?;

        let mut options = Options::new();
        let _ = parser.parse_keyword(Keyword::WITH);
        if parser.consume_token(&Token::LParen) {
            for (name, value) in parser.parse_comma_separated(copy_option)? {
                self.set_option(&mut options, &name, value.as_ref())?;
            }
            parser.expect_token(&Token::RParen)?;
        }
        Ok(Statement::Copy { plan: with_distinct_names(plan), path, options })
    }

    fn set(&mut self, parser: &mut Parser, has_value: bool) -> Result<Statement> {
        let _ = parser.parse_one_of_keywords(&[Keyword::GLOBAL, Keyword::SESSION]);
        let name = parser.parse_identifier()?.value;
        if has_value && !parser.parse_keyword(Keyword::TO) {
            parser.expect_token(&Token::Eq)?;
        }
        let has_value = has_value && !parser.parse_keyword(Keyword::DEFAULT);
        Ok(Statement::Set { name, value: has_value.then(|| self.option_value(&parser.parse_expr()?)).transpose()? })
    }
}

/// `NAME`, `NAME value` or `NAME (value, ...)`. A name may be any word, even a reserved one.
fn copy_option(parser: &mut Parser) -> Result<(ast::Ident, Option<ast::Expr>), sqlparser::parser::ParserError> {
    fn value(parser: &mut Parser) -> Result<ast::Expr, sqlparser::parser::ParserError> {
        match parser.peek_tokens() {
            [Token::Word(word), Token::Comma | Token::RParen]
                if !matches!(word.keyword, Keyword::TRUE | Keyword::FALSE | Keyword::NULL) =>
            {
                Ok(ast::Expr::Identifier(parser.parse_identifier()?))
            }
            _ => parser.parse_expr(),
        }
    }
    let name = parser.parse_identifier()?;
    let _ = parser.consume_token(&Token::Eq);
    if matches!(parser.peek_token_ref().token, Token::Comma | Token::RParen) {
        return Ok((name, None));
    }
    if !parser.consume_token(&Token::LParen) {
        return Ok((name, Some(value(parser)?)));
    }
    let mut items = vec![value(parser)?];
    while parser.consume_token(&Token::Comma) {
        items.push(value(parser)?);
    }
    parser.expect_token(&Token::RParen)?;
    Ok((name, if items.len() == 1 { items.pop() } else { Some(ast::Expr::Tuple(items)) }))
}
