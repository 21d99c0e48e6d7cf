//! The statements that give rows: queries, `DESCRIBE`, `SHOW`, `SUMMARIZE`, `PIVOT` and `UNPIVOT`.

use querna_expr::{Expr, Scalar, Symbol, Type};
use querna_plan::Plan;
use sqlparser::ast::{self, ExprWithAlias};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::take_word;
use crate::bind::{Binder, Pivot, Unpivot, summarize};
use crate::{Result, limits};

impl Binder<'_> {
    /// Parses and binds anything that gives rows.
    pub(crate) fn any_query(&mut self, parser: &mut Parser) -> Result<Plan> {
        let plan = if parser.parse_keywords(&[Keyword::SHOW, Keyword::TABLES]) {
            let names = self.catalog().table_names();
            text_table(&["name"], names.iter().map(|name| vec![Some(name.as_str())]))
        } else if parser.parse_one_of_keywords(&[Keyword::DESCRIBE, Keyword::DESC, Keyword::SHOW]).is_some() {
            describe(&self.table_or_query(parser)?.output())
        } else if take_word(parser, "SUMMARIZE") {
            summarize(self.table_or_query(parser)?)?
        } else if parser.parse_keyword(Keyword::PIVOT) {
            let plan = self.pivot_statement(parser)?;
            self.order_and_limit(parser, plan)?
        } else if parser.parse_keyword(Keyword::UNPIVOT) {
            let plan = self.unpivot_statement(parser)?;
            self.order_and_limit(parser, plan)?
        } else {
            self.query(&*parse_query(parser)?)?
        };
        limits::check_depth(&plan)?;
        Ok(plan)
    }

    fn table_or_query(&mut self, parser: &mut Parser) -> Result<Plan> {
        let _ = parser.parse_keyword(Keyword::TABLE);
        if parser.peek_one_of_keywords(&[Keyword::SELECT, Keyword::FROM, Keyword::WITH, Keyword::VALUES]).is_some() {
            self.query(&*parse_query(parser)?)
        } else {
            self.relation(&parser.parse_table_factor()?)
        }
    }

    /// `source [ON key [IN (value, ...)], ...] [USING aggregate, ...] [GROUP BY key, ...]`
    fn pivot_statement(&mut self, parser: &mut Parser) -> Result<Plan> {
        let source = parser.parse_table_factor()?;
        let keys = list_after(parser, &[Keyword::ON], Parser::parse_expr)?;
        let using = list_after(parser, &[Keyword::USING], Parser::parse_expr_with_alias)?;
        let group_by = list_after(parser, &[Keyword::GROUP, Keyword::BY], Parser::parse_expr)?;
        let split = |key| match key {
            ast::Expr::In { expr, target: ast::InTarget::List(values), negated: false, .. } => {
                (*expr, Some(values.into_iter().map(|expr| ExprWithAlias { expr, alias: None }).collect::<Vec<_>>()))
            }
            key => (key, None),
        };
        let keys: Vec<_> = keys.into_iter().map(split).collect();
        let on = keys.iter().map(|(key, values)| (key, values.as_deref())).collect();
        self.pivot(&Pivot { source: &source, on, using: &using, group_by: &group_by })
    }

    /// `source ON column, ... [INTO NAME name VALUE value]`
    fn unpivot_statement(&mut self, parser: &mut Parser) -> Result<Plan> {
        let source = parser.parse_table_factor()?;
        parser.expect_keyword_is(Keyword::ON)?;
        let columns = parser.parse_comma_separated(Parser::parse_expr_with_alias)?;
        let (mut name, mut value) = ("name".to_owned(), "value".to_owned());
        if parser.parse_keywords(&[Keyword::INTO, Keyword::NAME]) {
            name = parser.parse_identifier()?.value;
            parser.expect_keyword_is(Keyword::VALUE)?;
            value = parser.parse_identifier()?.value;
        }
        self.unpivot(&Unpivot { source: &source, columns: &columns, name: &name, value: &value, keep_nulls: false })
    }

    fn order_and_limit(&mut self, parser: &mut Parser, mut plan: Plan) -> Result<Plan> {
        if let Some(order_by) = parser.parse_optional_order_by()? {
            plan = self.sort(plan, &order_by)?;
        }
        if parser.parse_keyword(Keyword::LIMIT) {
            plan =
                Plan::Limit { input: Box::new(plan), offset: 0, limit: self.row_count(Some(&parser.parse_expr()?))? };
        }
        Ok(plan)
    }
}

/// A word that the parser stops at is a syntax error, and must come before any error of binding the part before it.
pub(super) fn parse_query(parser: &mut Parser) -> Result<Box<ast::Query>> {
    let query = parser.parse_query()?;
    match parser.peek_token_ref() {
        next if matches!(next.token, Token::EOF | Token::SemiColon | Token::RParen) => Ok(query),
        next => Ok(parser.expected_ref("the end of the query", next)?),
    }
}

fn list_after<'a, T>(
    parser: &mut Parser<'a>,
    keywords: &[Keyword],
    item: fn(&mut Parser<'a>) -> Result<T, sqlparser::parser::ParserError>,
) -> Result<Vec<T>> {
    Ok(if parser.parse_keywords(keywords) { parser.parse_comma_separated(item)? } else { Vec::new() })
}

fn describe(columns: &[Symbol]) -> Plan {
    let types: Vec<_> = columns.iter().map(|column| column.data_type().to_string()).collect();
    let rows = columns.iter().zip(&types);
    let rows = rows.map(|(column, name)| vec![Some(column.name()), Some(name.as_str()), Some("YES"), None, None, None]);
    text_table(&["column_name", "column_type", "null", "key", "default", "extra"], rows)
}

fn text_table<'a>(names: &[&str], rows: impl Iterator<Item = Vec<Option<&'a str>>>) -> Plan {
    let value = |text: Option<&str>| Expr::literal(text.map_or_else(|| Scalar::null(Type::Text), Scalar::from));
    Plan::Values {
        columns: names.iter().map(|name| Symbol::new(*name, Type::Text)).collect(),
        rows: rows.map(|row| row.into_iter().map(value).collect()).collect(),
    }
}
