//! Recursive descent, with precedence climbing for operators. Each file reads one part of the grammar.

mod call;
mod change;
mod copy;
mod cursor;
mod definition;
mod from;
mod name;
mod operand;
mod operator;
mod pivot;
mod query;
mod select;
mod statement;
mod table_definition;
mod types;
mod window;

use self::cursor::Parser;
use crate::tree::{ParsedExpr, ParsedStatement};
use crate::{Result, Text};

/// What the parser must be told from outside.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    /// How many `?` came in earlier statements of the same text.
    pub question_marks: u32,
    /// Whether the function of this name takes a lambda. In the arguments of any other, `x -> y` reads JSON.
    pub takes_lambda: fn(&str) -> bool,
}

impl Default for Context {
    fn default() -> Self {
        Self { question_marks: 0, takes_lambda: |_| false }
    }
}

/// Parses one statement, which may end in a semicolon. There is none if `sql` is blank.
pub fn parse_statement(sql: &str, context: Context) -> Result<(Option<ParsedStatement>, Text)> {
    parse(sql, context, |parser| parser.when(!parser.is_at_end(), |parser| parser.statement()))
}

/// Parses one expression.
pub fn parse_expr(sql: &str, context: Context) -> Result<(ParsedExpr, Text)> {
    parse(sql, context, |parser| parser.expr())
}

fn parse<T>(sql: &str, context: Context, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<(T, Text)> {
    let upper = sql.to_ascii_uppercase();
    let mut parser = Parser::new(Text::new(sql, &upper, context.question_marks)?, &upper, context.takes_lambda);
    let tree = read(&mut parser)?;
    Ok((tree, parser.finish()?))
}
