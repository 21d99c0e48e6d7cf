//! From text to sqlparser's tree.

mod dialect;
pub(crate) mod naming;
pub(crate) mod place;
mod prefixes;
mod samples;
pub(crate) mod short_forms;
pub(crate) mod split;
mod tokens;
mod words;

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::{Result, limits};

/// A parser at the start of one statement or expression.
pub(crate) fn parser(sql: &str) -> Result<Parser<'static>> {
    let tokens = tokens::tokenize(sql)?;
    // A level of SQL costs the parser up to two of its own.
    Ok(Parser::new(&dialect::Querna).with_recursion_limit(2 * limits::NESTING + 8).with_tokens_with_locations(tokens))
}

/// Whether a token is this word, unquoted.
pub(crate) fn is_word(token: &Token, text: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text))
}

/// Fails unless nothing is left but a semicolon.
pub(crate) fn expect_end(parser: &mut Parser) -> Result<()> {
    let _ = parser.consume_token(&Token::SemiColon);
    match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(()),
        next => Ok(parser.expected_ref("the end of the statement", next)?),
    }
}
