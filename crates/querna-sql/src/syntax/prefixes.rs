//! Parses the expressions of DuckDB that sqlparser lacks: lambdas, list comprehensions and `name: value`.

use sqlparser::ast::{
    Array, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token};

/// Operators that no user can write. [`super::short_forms`] puts them before `x, y: body` and `name: value`.
pub(super) const LAMBDA: &str = "lambda";
pub(super) const ALIAS: &str = "alias";

type Parsed<T = Expr> = Result<T, ParserError>;

pub(super) fn parse(parser: &mut Parser) -> Option<Parsed> {
    let rest: fn(&mut Parser) -> Parsed = match &parser.peek_token_ref().token {
        Token::CustomBinaryOperator(name) if name == LAMBDA => |parser| {
            let names = parser.parse_comma_separated(Parser::parse_identifier)?;
            parser.expect_token(&Token::Colon)?;
            Ok(lambda(&names, parser.parse_expr()?))
        },
        Token::CustomBinaryOperator(name) if name == ALIAS => |parser| {
            let name = parser.parse_identifier()?;
            parser.expect_token(&Token::Colon)?;
            Ok(Expr::Named { name, expr: Box::new(parser.parse_expr()?) })
        },
        Token::LBracket => list,
        _ => return None,
    };
    parser.advance_token();
    Some(rest(parser))
}

/// What follows `[`: items, or `value FOR x IN list [IF condition]`.
fn list(parser: &mut Parser) -> Parsed {
    let mut elem = Vec::new();
    while !parser.consume_token(&Token::RBracket) {
        let item = parser.parse_expr()?;
        if elem.is_empty() && parser.parse_keyword(Keyword::FOR) {
            return comprehension(parser, item);
        }
        elem.push(item);
        if parser.peek_token_ref().token != Token::RBracket {
            parser.expect_token(&Token::Comma)?;
        }
    }
    Ok(Expr::Array(Array { elem, named: false }))
}

fn comprehension(parser: &mut Parser, value: Expr) -> Parsed {
    let span = parser.get_current_token().span;
    let names = parser.parse_comma_separated(Parser::parse_identifier)?;
    if !parser.consume_token(&Token::CustomBinaryOperator("IN".into())) {
        parser.expect_keyword_is(Keyword::IN)?;
    }
    let mut list = parser.parse_expr()?;
    // After a filter, positions would be those of what is left.
    if names.len() == 1 && parser.parse_keyword(Keyword::IF) {
        list = call("list_filter", span, [list, lambda(&names, parser.parse_expr()?)]);
    }
    parser.expect_token(&Token::RBracket)?;
    Ok(call("list_apply", span, [list, lambda(&names, value)]))
}

fn lambda(names: &[Ident], body: Expr) -> Expr {
    let parameters = names.iter().map(|name| LambdaFunctionParameter { name: name.clone(), data_type: None });
    let params = OneOrManyWithParens::Many(parameters.collect());
    Expr::Lambda(LambdaFunction { params, body: Box::new(body), syntax: LambdaSyntax::LambdaKeyword })
}

fn call(name: &str, span: Span, arguments: [Expr; 2]) -> Expr {
    let args = arguments.map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).into();
    Expr::Function(Function {
        name: vec![Ident::with_span(span, name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}
